// The findings as text: a table for each panel, then the advice.
#pragma once
#include "experiment/experiment.h"

#include <stdio.h>

void findings_print(const Findings *findings, FILE *stream);

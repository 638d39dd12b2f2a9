// The findings as an SVG chart: for each panel, throughput against CPU use.
#pragma once
#include "experiment/experiment.h"

#include <stdio.h>

bool findings_chart(const Findings *findings, FILE *stream, Error *error);

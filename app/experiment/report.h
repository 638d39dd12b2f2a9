// The findings as text, JSON and CSV, and back from the JSON.
#pragma once
#include "experiment/findings.h"

#include <stdio.h>

// A table for each panel, then the recommendation.
void findings_print(const Findings *findings, FILE *stream);

// {"format", "devices": [...], "rows": [...]}. Each device has its advice.
bool findings_json(const Findings *findings, FILE *stream, Error *error);

// A header, and a line for each row, with the keys and values of the JSON.
bool findings_csv(const Findings *findings, FILE *stream, Error *error);

bool findings_read(const char *path, Findings *findings, Error *error);

// The findings as an SVG chart: for each panel, throughput against CPU use.
#pragma once
#include "experiment/findings.h"

#include <stdio.h>

bool findings_chart(const Findings *findings, FILE *stream, Error *error);

// Finding room for the labels of a scatter plot. Lengths are in pixels, with y downwards.

typedef struct Box {
    double x, y, width, height;
} Box;

typedef struct Label {
    double x, y; // of the point that it names
    Box box;     // its size is given, and its place is found
} Label;

// Puts each label within `area`, as near its point as it can be while clear of all points, the
// other labels, and the lines that lead to them.
void labels_place(Label *labels, int count, const Box *area);

// Where the line from a label's point meets its box.
void label_end(const Label *label, double *x, double *y);

// From a label's point.
double label_distance(const Label *label, double x, double y);

// What the findings recommend for a device.
#pragma once
#include "experiment/findings.h"

typedef struct Recommendation {
    const Row *row;       // has the settings: mode, queue, tasks and pin
    bool conclusive;      // else the repeats differed too much to judge by
    char text[1536];      // in plain words, a sentence to a line
    char app_config[512]; // a whole app_config.xml; empty if not conclusive, or if no plan class
                          // fits
} Recommendation;

// Of the settings that are as fast as the best, within the noise, takes the one that uses least
// CPU. Judges over all kernel lengths, with the most busy threads that were tried.
Recommendation recommend(const Findings *findings, int device);

// Reading the findings: panels, comparisons, and the words for them that all outputs share.
#pragma once
#include "experiment/experiment.h"

static inline bool is_users(const Findings *findings) {
    return findings->workunit.text[0] != '\0';
}

// The number of rows in the panel that starts with `first`.
int panel_size(const Findings *findings, const Row *first);

// A row's throughput as a share of the best with the same device, length and busy threads.
double relative_throughput(const Findings *findings, const Row *row);

const char *throughput_unit(const Findings *findings);

// "cuda, kernels of 10.2 µs, 2 tasks, 8 busy threads"
Words panel_title(const Findings *findings, const Row *row);

// "40 ms queued" or "wait after every kernel"
Words queue_words(double queue_seconds);

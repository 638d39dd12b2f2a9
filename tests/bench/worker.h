// What the benchmark's workers share. A worker reads one request per line, as words, and answers
// each with one line of JSON. On any failure it says why on stderr and exits.
#pragma once
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_WORDS = 16 };

typedef struct Words {
    char line[512];
    const char *at[MAX_WORDS]; // "" beyond the last
    int count;
} Words;

// Sends the last answer, then waits for a request. False at the end of the input.
static inline bool next_request(Words *words) {
    fflush(stdout);
    if (!fgets(words->line, sizeof words->line, stdin)) {
        return false;
    }
    words->count = 0;
    for (int i = 0; i < MAX_WORDS; i++) {
        const char *word = strtok(i == 0 ? words->line : NULL, " \n");
        words->count += word != NULL;
        words->at[i] = word ? word : "";
    }
    return true;
}

static inline bool word_is(const Words *words, int place, const char *text) {
    return strcmp(words->at[place], text) == 0;
}

static inline long word_number(const Words *words, int place) {
    return strtol(words->at[place], NULL, 10);
}

static inline double wall_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// The routine behind sorting: where each element of two merged runs comes from.
#pragma once
#include "cpu/opcodes.h"
#include "cpu/routines.h"

#include "common/order.h"

// Signed, as AVX2 compares no other integers.
FUNCTION i64 order_key(T value) {
    return (i64)((u64)key_of_value(value) ^ (u64)1 << 63);
}

// Two neighbouring runs, as places in their line.
typedef struct RunPair {
    int64_t first, middle, end;
} RunPair;

FUNCTION bool comes_first(const Merge *merge, int64_t left, int64_t right) {
    const T *line = merge->from;
    return order_key(line[left * merge->from_stride]) <=
           order_key(line[right * merge->from_stride]);
}

// How many of the merged elements before `place` come from the first run.
FUNCTION int64_t taken_from_first(const Merge *merge, RunPair pair, int64_t place) {
    const int64_t before = place - pair.first;
    const int64_t first_length = pair.middle - pair.first;
    const int64_t second_length = pair.end - pair.middle;
    int64_t low = before > second_length ? before - second_length : 0;
    int64_t high = before < first_length ? before : first_length;
    while (low < high) {
        const int64_t half = (low + high) / 2;
        if (comes_first(merge, pair.first + half, pair.middle + before - 1 - half)) {
            low = half + 1;
        } else {
            high = half;
        }
    }
    return low;
}

// The choice is arithmetic, as no processor can predict it.
FUNCTION void merge_pair(const Merge *merge, RunPair pair, int64_t place, int64_t end) {
    const int64_t taken = taken_from_first(merge, pair, place);
    int64_t left = pair.first + taken;
    int64_t right = pair.middle + (place - pair.first - taken);
    i32 *to = merge->to + (place - merge->first) * merge->to_stride;
    for (; place < end && left < pair.middle && right < pair.end; place++) {
        const int64_t takes_left = comes_first(merge, left, right);
        *to = (i32)(right + ((left - right) & -takes_left));
        to += merge->to_stride;
        left += takes_left;
        right += 1 - takes_left;
    }
    for (int64_t rest = left < pair.middle ? left : right; place < end; place++) {
        *to = (i32)rest++;
        to += merge->to_stride;
    }
}

FUNCTION RunPair pair_around(const Merge *merge, int64_t place) {
    RunPair pair = {.first = place & -(2 * merge->run)};
    pair.middle = pair.first + merge->run < merge->length ? pair.first + merge->run : merge->length;
    pair.end = pair.middle + merge->run < merge->length ? pair.middle + merge->run : merge->length;
    return pair;
}

FUNCTION void merge_line(const Merge *merge) {
    const int64_t end = merge->first + merge->count;
    for (int64_t place = merge->first; place < end;) {
        const RunPair pair = pair_around(merge, place);
        const int64_t stop = merge->any_order ? place + 1 : pair.end < end ? pair.end : end;
        merge_pair(merge, pair, place, stop);
        place = stop;
    }
}

enum { RANKED_LINES = 8, LONGEST_RANKED_RUN = 32 };

// Each element moves by the number of the other run's that it must pass. That takes more
// comparisons than merging does, but none waits for another, and vectors can span the lines.
FUNCTION void rank_pair(const Merge *merge, RunPair pair) {
    i64 keys[2 * LONGEST_RANKED_RUN][RANKED_LINES];
    i64 ranks[2 * LONGEST_RANKED_RUN][RANKED_LINES];
    const int64_t count = pair.end - pair.first;
    for (int64_t i = 0; i < count; i++) {
        const T *from = (const T *)merge->from + (pair.first + i) * merge->from_stride;
        for (int line = 0; line < RANKED_LINES; line++) {
            keys[i][line] = order_key(from[line * merge->from_line_stride]);
            ranks[i][line] = pair.first - merge->first + i;
        }
    }
    for (int64_t left = 0; left < pair.middle - pair.first; left++) {
        i64 passed[RANKED_LINES] = {0};
        for (int64_t right = pair.middle - pair.first; right < count; right++) {
            for (int line = 0; line < RANKED_LINES; line++) {
                const i64 passes = -(i64)(keys[left][line] > keys[right][line]);
                passed[line] -= passes;
                ranks[right][line] += passes;
            }
        }
        for (int line = 0; line < RANKED_LINES; line++) {
            ranks[left][line] += passed[line];
        }
    }
    for (int64_t i = 0; i < count; i++) {
        for (int line = 0; line < RANKED_LINES; line++) {
            merge->to[ranks[i][line] * merge->to_stride + line * merge->to_line_stride] =
                (i32)(pair.first + i);
        }
    }
}

static void merge_runs(const Merge *request) {
    Merge merge = *request; // a copy, which no store can be taken to change
    const int64_t end = merge.first + merge.count;
    const bool has_whole_pairs =
        merge.first % (2 * merge.run) == 0 && pair_around(&merge, end - 1).end == end;
    const bool can_rank = has_whole_pairs && !merge.any_order && merge.run <= LONGEST_RANKED_RUN;
    while (merge.lines > 0) {
        const int64_t lines = can_rank && merge.lines >= RANKED_LINES ? RANKED_LINES : 1;
        for (int64_t place = merge.first; lines > 1 && place < end; place += 2 * merge.run) {
            rank_pair(&merge, pair_around(&merge, place));
        }
        if (lines == 1) {
            merge_line(&merge);
        }
        merge.to += lines * merge.to_line_stride;
        merge.from = (const T *)merge.from + lines * merge.from_line_stride;
        merge.lines -= lines;
    }
}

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

// The places from `place` to `end`, in the lines from `line` on.
FUNCTION void merge_lines(Merge merge, RunPair pair, int64_t place, int64_t end, int64_t line) {
    merge.to += line * merge.to_line_stride;
    merge.from = (const T *)merge.from + line * merge.from_line_stride;
    for (; line < merge.lines; line++) {
        merge_pair(&merge, pair, place, end);
        merge.to += merge.to_line_stride;
        merge.from = (const T *)merge.from + merge.from_line_stride;
    }
}

enum { RANKED_LINES = 8, LONGEST_RANKED_RUN = 32 };

typedef i64 AcrossLines[RANKED_LINES];

FUNCTION void read_keys(AcrossLines keys, const T *from, int64_t stride) {
    for (int line = 0; line < RANKED_LINES; line++) {
        keys[line] = order_key(from[line * stride]);
    }
}

// Each element moves by the number of the other run's that it must pass. That takes more
// comparisons than merging does, but none waits for another, and vectors can span the lines.
FUNCTION void rank_keys(AcrossLines *keys, AcrossLines *ranks, int64_t middle, int64_t count) {
    for (int64_t left = 0; left < middle; left++) {
        AcrossLines passed = {0};
        for (int64_t right = middle; right < count; right++) {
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
}

// Gives, for each place in the pair, the element that belongs there.
FUNCTION void rank_pair(const Merge *merge, RunPair pair, const T *lines,
                        i32 (*sources)[RANKED_LINES]) {
    AcrossLines keys[2 * LONGEST_RANKED_RUN];
    AcrossLines ranks[2 * LONGEST_RANKED_RUN];
    const int64_t count = pair.end - pair.first;
    for (int64_t i = 0; i < count; i++) {
        const T *from = lines + (pair.first + i) * merge->from_stride;
        if (merge->from_line_stride == 1) {
            read_keys(keys[i], from, 1);
        } else {
            read_keys(keys[i], from, merge->from_line_stride);
        }
        for (int line = 0; line < RANKED_LINES; line++) {
            ranks[i][line] = i;
        }
    }
    rank_keys(keys, ranks, pair.middle - pair.first, count);
    for (int64_t i = 0; i < count; i++) {
        // All the loads come first, as each may wait for the address of any store before it.
        i32 *places[RANKED_LINES];
        UNROLL
        for (int line = 0; line < RANKED_LINES; line++) {
            places[line] = &sources[ranks[i][line]][line];
        }
        AS_WRITTEN;
        UNROLL
        for (int line = 0; line < RANKED_LINES; line++) {
            *places[line] = (i32)(pair.first + i);
        }
    }
}

// As merge_lines, for RANKED_LINES of them.
FUNCTION void rank_lines(const Merge *merge, RunPair pair, int64_t place, int64_t end,
                         int64_t first_line) {
    i32 sources[2 * LONGEST_RANKED_RUN][RANKED_LINES];
    rank_pair(merge, pair, (const T *)merge->from + first_line * merge->from_line_stride, sources);
    for (; place < end; place++) {
        i32 *to = merge->to + (place - merge->first) * merge->to_stride +
                  first_line * merge->to_line_stride;
        if (merge->to_line_stride == 1) {
            memcpy(to, sources[place - pair.first], sizeof *sources);
            continue;
        }
        for (int line = 0; line < RANKED_LINES; line++) {
            to[line * merge->to_line_stride] = sources[place - pair.first][line];
        }
    }
}

static void merge_runs(const Merge *request) {
    const Merge merge = *request; // a copy, which no store can be taken to change
    const int64_t end = merge.first + merge.count;
    for (int64_t place = merge.first; place < end;) {
        const RunPair pair = pair_around(&merge, place);
        const int64_t stop = merge.any_order ? place + 1 : pair.end < end ? pair.end : end;
        // Ranking works out the whole pair, so enough of that must be wanted.
        const bool ranks = !merge.any_order && merge.run <= LONGEST_RANKED_RUN &&
                           2 * (stop - place) >= pair.end - pair.first;
        int64_t line = 0;
        for (; ranks && line + RANKED_LINES <= merge.lines; line += RANKED_LINES) {
            rank_lines(&merge, pair, place, stop, line);
        }
        merge_lines(merge, pair, place, stop, line);
        place = stop;
    }
}

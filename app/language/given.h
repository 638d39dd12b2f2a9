// Values that are given before the run: a constant, a loop's index, or a list or loaded matrix,
// followed through casts, slices and other steps that do no arithmetic.
#pragma once
#include "language/contents.h"

enum { MAX_GIVEN_CASTS = 5, SCAN_CACHE_SLOTS = 1024 };

// A block of a Known matrix. Axis 0 is its rows.
typedef struct Submatrix {
    int32_t known;
    int32_t first[2], count[2];
} Submatrix;

typedef enum GivenKind { GIVEN_NONE = 0, GIVEN_RANGE, GIVEN_WINDOW } GivenKind;

// All zeros for a computed value.
typedef struct Given {
    union {
        Extremes range; // of a constant or a loop's index
        Submatrix window;
    };
    int32_t loop; // a loop that takes these values one round after another, or NONE
    uint8_t kind;
    bool transposed, reordered;                 // against the window
    uint8_t cast_count, casts[MAX_GIVEN_CASTS]; // the Types that the window has passed through
} Given;

// Remembers the extremes of windows, so that many uses of a large file read it once. Starts zeroed.
typedef struct ScanCache {
    struct Scan {
        Submatrix window;
        Extremes all, finite;
    } slots[SCAN_CACHE_SLOTS];
} ScanCache;

Given given_constant(Number number);
Given given_loop_index(const Workunit *workunit, int32_t loop);
Given given_matrix(const Workunit *workunit, int32_t known);
Given given_cast(Given given, Type type);

// What a checked subscript, whose own values are `places`, takes from one axis of `length`.
Given given_part(Given whole, int axis, int32_t length, const Node *subscript, Given places);

// Two of the values: the least and the greatest, unless a cast has wrapped. NaNs are left out.
Extremes given_extremes(const Workunit *workunit, ScanCache *cache, Given given, bool finite_only);

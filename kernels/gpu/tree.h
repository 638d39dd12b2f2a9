// Pairwise reduction of a few totals in registers.
#ifndef GPU_TREE_H
#define GPU_TREE_H
#include "gpu/vector.h"

// `count` is a constant power of two, up to 8.
FUNCTION Total tree_of(int reduction, Total *totals, int count) {
    EACH(level, 3) {
        EACH(i, 4) {
            if (i < count >> (level + 1)) {
                totals[i] = total_combine(reduction, totals[2 * i], totals[2 * i + 1]);
            }
        }
    }
    return totals[0];
}

// The same, with one branch for the whole tree in place of one for each pair.
FUNCTION Total reduce_tree(int reduction, Total *totals, int count) {
    switch (reduction) {
    case REDUCE_SUM: return tree_of(REDUCE_SUM, totals, count);
    case REDUCE_MIN: return tree_of(REDUCE_MIN, totals, count);
    default: return tree_of(REDUCE_MAX, totals, count);
    }
}

// Only sums are wider than the elements.
FUNCTION void store_result(GLOBAL void *results, i64 at, int reduction, Total total) {
    if (reduction == REDUCE_SUM) {
        ((GLOBAL Total *)results)[at] = total;
    } else {
        ((GLOBAL T *)results)[at] = (T)total;
    }
}

#endif

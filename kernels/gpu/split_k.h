// Adds up, in order, the runs of a product that were worked out side by side.
#include "gpu/vector.h"

#define RUNS_AT_ONCE 16

KERNEL(split_k, GROUP_SIZE, 1, SplitArguments) {
    u32 element = (arguments.first_group + group_number()) * GROUP_SIZE + thread_number();
    if (element >= arguments.count) {
        return;
    }
    GLOBAL const T *runs = (GLOBAL const T *)buffer_at(BUFFERS, 1) + element;
    const T nothing = (T)total_identity(REDUCE_SUM);
    T total = nothing;
    for (u32 first = 0; first < arguments.runs; first += RUNS_AT_ONCE) {
        T batch[RUNS_AT_ONCE]; // the additions wait for each other, but the loads need not
        EACH(i, RUNS_AT_ONCE) {
            batch[i] =
                first + i < arguments.runs ? runs[(i64)(first + i) * arguments.count] : nothing;
        }
        EACH(i, RUNS_AT_ONCE) {
            total = scalar_add(total, batch[i]);
        }
    }
    ((GLOBAL T *)buffer_at(BUFFERS, 0))[element] = total;
}

// Fills a matrix with random numbers.
#include "common/random.h"
#include "gpu/vector.h"

KERNEL(draw, GROUP_SIZE, 1, DrawArguments) {
    u64 number = arguments.draw + moving_number(BUFFERS, arguments.draw_moving);
    u32 stream = (u32)(arguments.stream + moving_number(BUFFERS, arguments.stream_moving));
    u32 first = (arguments.first_group + group_number()) * GROUP_SIZE * DRAW_QUADS;
    u32 last = (u32)(arguments.count - 1);
    NO_UNROLL
    for (u32 i = 0, four = first + thread_number(); i < DRAW_QUADS && four <= last / QUAD;
         i++, four += GROUP_SIZE) {
        T values[QUAD];
        random_four(arguments.distribution, arguments.seed, number, stream, four, arguments.low,
                    arguments.range, values);
        store_quad((GLOBAL T *)buffer_at(BUFFERS, 0), four * QUAD, quad_count(four * QUAD, last),
                   values);
    }
}

// The tiled product, in the one shape that the build options name.
#include "gpu/tile.h"

#include "gpu/gemm_registers.h"

#include "gpu/gemm_loop.h"

KERNEL(tiled, THREADS, 1, ProductArguments) {
    LOCAL_ARRAY T stages[2 * STAGE_SIZE];
    multiply_by_relay(BUFFERS, &arguments, stages);
}

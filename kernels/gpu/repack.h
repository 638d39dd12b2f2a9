// Copies a factor so that each line's terms lie side by side and start on 16 bytes. The padding is
// written too, as the tiles load whole vectors even at the edge.
#include "gpu/tile.h"

#define REPACK_ROWS_APART (GROUP_SIZE / REPACK_SIDE)

KERNEL(repack, GROUP_SIZE, 4, RepackArguments) {
    LOCAL_ARRAY T block[REPACK_SIDE][REPACK_SIDE + 1];
    const u32 number = arguments.first_group + group_number();
    const u32 member = number / arguments.depth_blocks / arguments.line_blocks;
    const u32 first_line = number / arguments.depth_blocks % arguments.line_blocks * REPACK_SIDE;
    const u32 first_term = number % arguments.depth_blocks * REPACK_SIDE;
    const u32 fast = thread_number() % REPACK_SIDE;
    const u32 slow = thread_number() / REPACK_SIDE;

    // Neighbouring threads follow whichever way the factor lies in memory.
    const Factor factor = arguments.factor;
    const bool along_terms = abs(factor.depth_stride) <= abs(factor.line_stride);
    GLOBAL const T *from = factor_at(buffer_at(BUFFERS, 1), factor, member, first_line, first_term);
    EACH(i, REPACK_SIDE / REPACK_ROWS_APART) {
        u32 line = along_terms ? slow + i * REPACK_ROWS_APART : fast;
        u32 term = along_terms ? fast : slow + i * REPACK_ROWS_APART;
        bool exists = first_line + line < arguments.lines && first_term + term < arguments.depth;
        block[line][term] =
            exists ? from[line * factor.line_stride + term * factor.depth_stride] : 0;
    }
    group_barrier();

    const u32 pitch =
        (arguments.depth + REPACK_PADDED_TO - 1) / REPACK_PADDED_TO * REPACK_PADDED_TO;
    GLOBAL T *to = (GLOBAL T *)buffer_at(BUFFERS, 0) +
                   (((u64)member * arguments.lines + first_line) * pitch + first_term);
    EACH(i, REPACK_SIDE / REPACK_ROWS_APART) {
        u32 line = slow + i * REPACK_ROWS_APART;
        if (first_line + line < arguments.lines && first_term + fast < pitch) {
            to[(u64)line * pitch + fast] = block[line][fast];
        }
    }
}

// Planes of bytes, one for each member of a band and each modulus, as the tensor cores take them.
//
// A factor's plane is [line / tile][term / 16][line % tile][16 terms]. So any stretch of a tile's
// terms is one contiguous copy, which both ldmatrix and wgmma read as it lies. The result's is
// row-major.
#pragma once
#include "gpu/tile.h"

#define CONSTANT_FUNCTION static __host__ __device__ constexpr

// No two share a factor.
CONSTANT_FUNCTION u32 byte_modulus(u32 number) {
    constexpr unsigned short moduli[] = {256, 255, 253, 251, 247, 241, 239, 233, 229,
                                         227, 223, 217, 211, 199, 197, 193, 191, 181};
    return moduli[number];
}

FUNCTION u32 padded_lines(u32 lines) {
    return (lines + PLANE_LINES - 1) / PLANE_LINES * PLANE_LINES;
}

FUNCTION u32 padded_depth(const BandArguments &band) {
    return (band.depth + PLANE_DEPTH - 1) / PLANE_DEPTH * PLANE_DEPTH;
}

// Of each 64 places, a thread of the product gets 8 j + 2 q and the next for one q and every j. The
// right factor's columns are shuffled so that those are 16 neighbours.
FUNCTION u32 column_at_place(u32 place) {
    return place / 64 * 64 + place / 2 % 4 * 16 + place / 8 % 8 * 2 + place % 2;
}

// Of 16 words.
FUNCTION uint4 low_bytes(const u32 *words) {
    u32 packed[4];
    EACH(i, 4) {
        const u32 *four = words + 4 * i;
        packed[i] = __byte_perm(__byte_perm(four[0], four[1], 0x40),
                                __byte_perm(four[2], four[3], 0x40), 0x5410);
    }
    return make_uint4(packed[0], packed[1], packed[2], packed[3]);
}

// A group's part of the product of two planes. Tiles go plane by plane, and so far down before they
// move right that those which run together share their factors in the cache. The height of such a
// stack is even, so tiles 2 i and 2 i + 1 lie one above the other.
struct PlaneTile {
    const char *left, *right;
    char *result;
    u32 pitch, modulus;

    __device__ __forceinline__ PlaneTile(const BandArguments &band, void *planes, u32 number) {
        const u32 rows = padded_lines(band.rows);
        pitch = padded_lines(band.cols);
        const u32 down = rows / PLANE_TILE_ROWS, across = pitch / PLANE_TILE_COLS;
        const u64 plane = number / (down * across);
        const u32 top = number % (down * across) / (band.stack * across) * band.stack;
        const u32 in_stack = number % (down * across) - top * across;
        const u32 height = min(band.stack, down - top);
        const u32 row = (top + in_stack % height) * PLANE_TILE_ROWS;
        const u32 col = in_stack / height * PLANE_TILE_COLS;
        left = (const char *)planes + (plane * rows + row) * padded_depth(band);
        right =
            (const char *)planes + band.right_planes + (plane * pitch + col) * padded_depth(band);
        result = (char *)planes + band.result_planes + (plane * rows + row) * pitch + col;
        modulus = byte_modulus((u32)plane % band.moduli);
    }

    // A warp's 16 x 64 totals, in the order of the instructions' registers. Each is below 2^29.
    __device__ __forceinline__ void store(u32 row, u32 col, const u32 *totals) const {
        const u32 reciprocal = (u32)((((u64)1 << 39) - 1) / modulus + 1);
        const u32 lane = thread_number() % 32;
        EACH(lower, 2) {
            u32 residues[16];
            EACH(i, 16) {
                const u32 total = totals[i / 2 * 4 + 2 * lower + i % 2];
                residues[i] = total - (__umulhi(total, reciprocal) >> 7) * modulus;
            }
            *(uint4 *)(result + (u64)(row + 8 * lower + lane / 4) * pitch + col + lane % 4 * 16) =
                low_bytes(residues);
        }
    }
};

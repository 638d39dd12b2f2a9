// The way into planes of bytes and back: a band's factors as integers modulo numbers up to 256, and
// its entries from their residues by the Chinese remainder theorem. planes.h has the layout.
#pragma once
#include "cuda/planes.h"
#if ELEMENT_IS_FLOAT
#include "common/fixed.h"
#endif

constexpr int MODULI = BYTE_MODULI(ELEMENT_TYPE);
constexpr int TOTAL_LIMBS =
    ELEMENT_TYPE == TYPE_F64 ? 8 : 4; // of 16 bits, in what is kept of a total
using u128 = unsigned __int128;

// Packing

struct Folding {
    u32 weights[2]; // 256^i modulo the modulus, in byte i
    u32 bias;       // makes up for a flipped sign bit
    u32 modulus, reciprocal;
};

struct Foldings {
    Folding of[MODULI];
};

CONSTANT_FUNCTION Foldings make_foldings() {
    Foldings foldings = {};
    for (int i = 0; i < MODULI; i++) {
        Folding &folding = foldings.of[i];
        const u32 modulus = folding.modulus = byte_modulus(i);
        for (u32 byte = 0, power = 1; byte < 8; byte++, power = power * 256 % modulus) {
            folding.weights[byte / 4] |= power << byte % 4 * 8;
        }
        folding.bias = modulus - (u32)(((u64)1 << (8 * ELEMENT_BYTES - 1)) % modulus);
        folding.reciprocal = ~0U / modulus + 1;
    }
    return foldings;
}

// The integer comes with its sign bit flipped, which makes it positive. Folded, it is below 2^20.
FUNCTION u32 residue_of_integer(Bits flipped, const Folding &folding) {
    u32 folded = __dp4a((u32)flipped, folding.weights[0], folding.bias);
    if (ELEMENT_BYTES == 8) {
        folded = __dp4a((u32)((u64)flipped >> 32), folding.weights[1], folded);
    }
    return folded - __umulhi(folded, folding.reciprocal) * folding.modulus;
}

// A thread packs 16 terms of a line. The order of the terms is free, so they lie four apart, and
// four threads read neighbours if the factor lies along its terms.
struct Chunk {
    u32 member, place, number; // its place among the plane's lines, and its number in that line
};

FUNCTION Chunk chunk_of_thread(const BandArguments &band, u32 padded_lines) {
    const u32 thread = thread_number();
    const u32 down = padded_lines / PACK_SIDE, along = padded_depth(band) / PACK_SIDE;
    const u32 group = band.first_group + group_number();
    const u32 block = group % (down * along);
    if (abs(band.factor.depth_stride) <= abs(band.factor.line_stride)) {
        return {group / (down * along), block / along * PACK_SIDE + thread / 32 * 8 + thread % 8,
                block % along * 4 + thread / 8 % 4};
    }
    return {group / (down * along), block % down * PACK_SIDE + thread % PACK_SIDE,
            block / down * 4 + thread / PACK_SIDE};
}

FUNCTION void load_integers(Bits *flipped, const BandArguments &band, Chunk chunk,
                            const void *factor, const int *scales) {
    const u32 line = band.is_left ? chunk.place : column_at_place(chunk.place);
    const u32 term = chunk.number / 4 * PACK_SIDE + chunk.number % 4;
    const bool exists = line < (band.is_left ? band.rows : band.cols);
    const T *from = factor_at(factor, band.factor, chunk.member, line, term);
    T values[16];
    EACH(i, 16) {
        values[i] =
            exists && term + 4 * i < band.depth ? from[4 * i * band.factor.depth_stride] : 0;
    }
#if ELEMENT_IS_FLOAT
    const i64 first = band.is_left ? band.left_scales + (i64)chunk.member * band.all_rows
                                   : band.right_scales + (i64)chunk.member * band.all_cols;
    const int scale = exists ? scales[first + line] : 0;
#endif
    EACH(i, 16) {
#if ELEMENT_IS_FLOAT
        flipped[i] = scaled_integer(values[i], scale) ^ SIGN_BIT;
#else
        flipped[i] = (Bits)values[i] ^ (Bits)SCALAR_LOWEST;
#endif
    }
}

KERNEL(pack_residues, GROUP_SIZE, 3, BandArguments) {
    constexpr Foldings foldings = make_foldings();
    const BandArguments &band = arguments;
    const u32 lines = padded_lines(band.is_left ? band.rows : band.cols);
    const u32 tile = band.is_left ? PLANE_TILE_ROWS : PLANE_TILE_COLS;
    const u32 chunks = padded_depth(band) / 16;
    const Chunk chunk = chunk_of_thread(band, lines);
    Bits flipped[16];
    load_integers(flipped, band, chunk, buffer_at(BUFFERS, 1), (const int *)buffer_at(BUFFERS, 2));

    const u64 plane = (u64)lines * chunks;
    const u32 in_tile = chunk.place & (tile - 1);
    uint4 *to = (uint4 *)((char *)buffer_at(BUFFERS, 0) + (band.is_left ? 0 : band.right_planes)) +
                chunk.member * MODULI * plane + (u64)(chunk.place - in_tile) * chunks +
                chunk.number * tile + in_tile;
    EACH(i, MODULI) {
        u32 residues[16];
        EACH(k, 16) {
            residues[k] = i == 0 ? (u32)flipped[k] : residue_of_integer(flipped[k], foldings.of[i]);
        }
        to[i * plane] = low_bytes(residues);
    }
}

// Joining

// With M the product of the moduli, weight i is the multiple of M / m_i that is 1 modulo m_i. A
// total is the sum of its residues times their weights, less the nearest multiple of M. Each word
// holds 16 bits for two neighbouring moduli. The quotient that the fractions give is off by less
// than 0.04, and no total passes 0.46 M.
struct Weights {
    u32 limbs[TOTAL_LIMBS][(MODULI + 1) / 2];
    u32 fractions[(MODULI + 1) / 2]; // weight / M
    u32 less_product[TOTAL_LIMBS];   // -M
};

CONSTANT_FUNCTION Weights make_weights() {
    Weights weights = {};
    u128 product = 1; // it may wrap, as only its low bits are used
    for (int i = 0; i < MODULI; i++) {
        const u32 modulus = byte_modulus(i);
        u128 others = 1;
        u32 residue = 1;
        for (int k = 0; k < MODULI; k++) {
            others *= k == i ? 1 : byte_modulus(k);
            residue = residue * (k == i ? 1 : byte_modulus(k)) % modulus;
        }
        u32 inverse = 1;
        while (inverse * residue % modulus != 1) {
            inverse++;
        }
        for (int limb = 0; limb < TOTAL_LIMBS; limb++) {
            weights.limbs[limb][i / 2] |= (u32)(others * inverse >> 16 * limb & 0xffff)
                                          << i % 2 * 16;
        }
        weights.fractions[i / 2] |= ((inverse << 16) + modulus / 2) / modulus << i % 2 * 16;
        product *= modulus;
    }
    for (int limb = 0; limb < TOTAL_LIMBS; limb++) {
        weights.less_product[limb] = (u32)((0 - product) >> 16 * limb & 0xffff);
    }
    return weights;
}

// The residues come four to a word.
FUNCTION u32 weighted_sum(const u32 *residues, const u32 *halves, u32 sum) {
    EACH(i, (MODULI + 1) / 2) {
        sum = i % 2 ? __dp2a_hi(halves[i], residues[i / 2], sum)
                    : __dp2a_lo(halves[i], residues[i / 2], sum);
    }
    return sum;
}

FUNCTION u128 total_of_residues(const u32 *residues) {
    constexpr Weights weights = make_weights();
    const u32 quotient = weighted_sum(residues, weights.fractions, 1 << 15) >> 16;
    u128 total = 0;
    EACH(limb, TOTAL_LIMBS) {
        const u32 sum =
            weighted_sum(residues, weights.limbs[limb], quotient * weights.less_product[limb]);
        total += (u128)sum << 16 * limb;
    }
    return total;
}

// Byte `place` of each of four words.
FUNCTION u32 bytes_at(const u32 *words, int place) {
    const u32 pairs = place < 2 ? 0x5140 : 0x7362;
    return __byte_perm(__byte_perm(words[0], words[1], pairs),
                       __byte_perm(words[2], words[3], pairs), place % 2 ? 0x7632 : 0x5410);
}

FUNCTION void store_entries(T *to, T *entries, u32 count, bool adds) {
    if (count >= 4 && !adds && (size_t)to % 16 == 0) {
        EACH(i, 4 / VECTOR) {
            ((Vector *)to)[i] = vector_of(entries + i * VECTOR);
        }
        return;
    }
    EACH(i, 4) {
        if (i < count) {
            to[i] = adds ? scalar_add(to[i], entries[i]) : entries[i];
        }
    }
}

// A group takes JOINED_ROWS rows of PLANE_LINES entries, and a thread four neighbours.
KERNEL(join_residues, GROUP_SIZE, 4, BandArguments) {
    constexpr int WORDS = (MODULI + 3) / 4;
    const BandArguments &band = arguments;
    const u32 pitch = padded_lines(band.cols);
    const u32 across = pitch / PLANE_LINES, down = (band.rows + JOINED_ROWS - 1) / JOINED_ROWS;
    const u32 group = band.first_group + group_number();
    const u32 member = group / across / down;
    const u32 row = group / across % down * JOINED_ROWS + thread_number() / 64;
    const u32 col = group % across * PLANE_LINES + thread_number() % 64 * 4;
    if (row >= band.rows || col >= band.cols) {
        return;
    }
    const u64 plane = (u64)padded_lines(band.rows) * pitch;
    const char *from = (const char *)buffer_at(BUFFERS, 1) + band.result_planes +
                       member * MODULI * plane + (u64)row * pitch + col;
    u32 by_modulus[4 * WORDS] = {};
    EACH(i, MODULI) {
        by_modulus[i] = *(const u32 *)(from + i * plane);
    }
    T entries[4];
    EACH(i, 4) {
        u32 residues[WORDS];
        EACH(k, WORDS) {
            residues[k] = bytes_at(by_modulus + 4 * k, i);
        }
        const u128 total = total_of_residues(residues);
#if ELEMENT_IS_FLOAT
        const int *scales = (const int *)buffer_at(BUFFERS, 2);
        entries[i] = fixed_entry(LongSum{(u64)total, (u64)(total >> 64)},
                                 scales[band.left_scales + (i64)member * band.all_rows + row] +
                                     scales[band.right_scales + (i64)member * band.all_cols +
                                            min(col + i, band.cols - 1)]);
#else
        entries[i] = (T)(u64)total;
#endif
    }
    T *to = (T *)buffer_at(BUFFERS, 0) + band.result +
            ((u64)member * band.all_rows + row) * band.all_cols + col;
    store_entries(to, entries, band.cols - col, band.adds);
}

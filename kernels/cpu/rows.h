// The routines behind work along long rows: sorts, running sums, and Fourier transforms.
#pragma once
#include "cpu/copy.h"

#include "common/order.h"

// Sorting

enum { FIRST_RUN = 16 };

typedef struct __attribute__((packed)) SortItem {
    Bits key;
    u32 col;
} SortItem;

static void load_items(void *items, const void *values, int64_t first_col, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        ((SortItem *)items)[i] =
            (SortItem){key_of_value(((const T *)values)[i]), (u32)(first_col + i)};
    }
}

FUNCTION u32 digit_of(SortItem item, int byte) {
    return (u32)(item.key >> 8 * byte) % SORT_DIGITS;
}

static void count_digits(u32 *counts, const void *items, int64_t count, int byte) {
    memset(counts, 0, SORT_DIGITS * sizeof *counts);
    for (int64_t i = 0; i < count; i++) {
        counts[digit_of(((const SortItem *)items)[i], byte)]++;
    }
}

static void move_items(void *to, u32 *places, const void *items, int64_t count, int byte) {
    for (int64_t i = 0; i < count; i++) {
        const SortItem item = ((const SortItem *)items)[i];
        ((SortItem *)to)[places[digit_of(item, byte)]++] = item;
    }
}

static void store_items(void *to, const void *items, int64_t count, bool gives_places) {
    for (int64_t i = 0; i < count && gives_places; i++) {
        ((i64 *)to)[i] = ((const SortItem *)items)[i].col;
    }
    for (int64_t i = 0; i < count && !gives_places; i++) {
        ((T *)to)[i] = value_of_key(((const SortItem *)items)[i].key);
    }
}

// The choice is arithmetic, as no processor can predict it.
FUNCTION void merge_items(SortItem *to, const SortItem *left, const SortItem *middle,
                          const SortItem *end) {
    const SortItem *right = middle;
    while (left < middle && right < end) {
        const int64_t takes_right = right->key < left->key;
        *to++ = left[(right - left) & -takes_right];
        left += 1 - takes_right;
        right += takes_right;
    }
    for (const SortItem *rest = left < middle ? left : right;
         rest != (left < middle ? middle : end);) {
        AS_WRITTEN;
        *to++ = *rest++;
    }
}

// An item's place in a short run is the number of those that come before it.
FUNCTION void rank_items(SortItem *to, const SortItem *items, int64_t count) {
    i64 keys[FIRST_RUN], ranks[FIRST_RUN] = {0};
    for (int i = 0; i < FIRST_RUN; i++) { // signed, as AVX2 compares no other integers
        keys[i] = i < count ? (i64)((u64)items[i].key ^ (u64)1 << 63) : INT64_MAX;
    }
    for (i64 other = 0; other < count; other++) {
        NO_UNROLL // left whole, the loop is vectorised
        for (i64 i = 0; i < FIRST_RUN; i++) {
            ranks[i] += (keys[other] < keys[i]) | ((keys[other] == keys[i]) & (other < i));
        }
    }
    for (int64_t i = 0; i < count; i++) {
        to[ranks[i]] = items[i];
    }
}

static void *merge_sort(void *items, void *spare, int64_t count) {
    SortItem *from = spare;
    SortItem *to = items;
    for (int64_t at = 0; at < count; at += FIRST_RUN) {
        rank_items(from + at, to + at, smaller(FIRST_RUN, count - at));
    }
    for (int64_t run = FIRST_RUN; run < count; run *= 2) {
        for (int64_t at = 0; at < count; at += 2 * run) {
            merge_items(to + at, from + at, from + smaller(at + run, count),
                        from + smaller(at + 2 * run, count));
        }
        SortItem *merged = to;
        to = from;
        from = merged;
    }
    return from;
}

// Running sums, as in gpu/cumsum.h

FUNCTION void take_in(T *values, T total, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        values[i] = scalar_add(total, values[i]);
    }
}

// The blocks of one length, from `first` on, that take in the one before them.
FUNCTION void sum_level(T *values, int64_t first, int64_t count, int64_t length) {
    for (int64_t at = first + length; at < count; at += 2 * length) {
        take_in(values + at, values[at - 1], smaller(length, count - at));
    }
}

enum { SHORT_BLOCK = 8 };

static void sum_short_blocks(T *to, const T *from, int64_t count) {
    for (int64_t at = 0; at < count; at += SHORT_BLOCK) {
        T block[SHORT_BLOCK];
        memcpy(block, from + at, sizeof block);
        UNROLL
        for (int length = 1; length < SHORT_BLOCK; length *= 2) {
            UNROLL
            for (int i = 0; i < SHORT_BLOCK; i++) {
                block[i] = i & length ? scalar_add(block[(i & -length) - 1], block[i]) : block[i];
            }
        }
        memcpy(to + at, block, sizeof block);
    }
}

static void sum_tile(void *to, const void *from, int64_t count, const void *tree, int64_t tile) {
    const int64_t whole = count / SHORT_BLOCK * SHORT_BLOCK;
    sum_short_blocks(to, from, whole);
    memcpy((T *)to + whole, (const T *)from + whole, (size_t)(count - whole) * sizeof(T));
    for (int64_t length = 1; length < count; length *= 2) {
        sum_level(to, length < SHORT_BLOCK ? whole : 0, count, length);
    }
    for (int64_t end = tile; end > 0; end &= end - 1) {
        take_in(to, ((const T *)tree)[end - 1], count);
    }
}

static void grow_tree(void *tree, const void *sums, int64_t count) {
    T *totals = memcpy(tree, sums, (size_t)count * sizeof(T));
    for (int64_t length = 1; length < count; length *= 2) {
        for (int64_t end = 2 * length; end <= count; end += 2 * length) {
            totals[end - 1] = scalar_add(totals[end - length - 1], totals[end - 1]);
        }
    }
}

// Fourier transforms

#if ELEMENT_IS_FLOAT
#include "common/turns.h"

// All the cosines come first, and then all the sines.
static void fill_turns(void *turns, int64_t length) {
    for (int64_t entry = 2; entry < 2 * length; entry++) {
        const T angle = half_turns_of_entry((u32)entry);
        ((T *)turns)[entry] = scalar_cospi(angle);
        ((T *)turns)[2 * length + entry] = scalar_sinpi(angle);
    }
}

// One of Stockham's stages, which joins transforms that are `done` long in pairs.
FUNCTION void double_length(T *restrict to, const T *restrict real, const T *restrict imaginary,
                            const T *restrict turns, int64_t length, int64_t done) {
    const T *cosines = turns + 2 * done;
    const T *sines = cosines + 2 * length;
    for (int64_t first = 0; first < length / 2; first += done) {
        for (int64_t side = 0; side < 2 * done; side += done) {
            INDEPENDENT
            for (int64_t i = 0; i < done; i++) {
                const int64_t even = first + i;
                const T x = real[even + length / 2];
                const T y = imaginary[even + length / 2];
                const T cosine = cosines[side + i];
                const T sine = sines[side + i];
                to[2 * first + side + i] = turned_real(real[even], x, y, cosine, sine);
                to[length + 2 * first + side + i] =
                    turned_imaginary(imaginary[even], x, y, cosine, sine);
            }
        }
    }
}

// The stages write to the result and the scratch in turn, so that the last one meets the result.
static void transform_row(const Fourier *row) {
    const int64_t length = row->length;
    const T *real = row->real;
    const T *imaginary = row->imaginary;
    T *to = __builtin_ctzll((u64)length) % 2 ? row->to : row->scratch;
    for (int64_t done = 1; done < length; done *= 2) {
        switch (done) { // with a constant, vectors can span several short transforms
        case 1: double_length(to, real, imaginary, row->turns, length, 1); break;
        case 2: double_length(to, real, imaginary, row->turns, length, 2); break;
        case 4: double_length(to, real, imaginary, row->turns, length, 4); break;
        default: double_length(to, real, imaginary, row->turns, length, done); break;
        }
        real = to;
        imaginary = to + length;
        to = to == row->to ? row->scratch : row->to;
    }
}

#endif

// How the threads of a group pass round the ROW_TILE elements of a tile, of which each holds ITEMS.
#ifndef GPU_EXCHANGE_H
#define GPU_EXCHANGE_H
#include "gpu/vector.h"

#define ITEMS (ROW_TILE / GROUP_SIZE)

// A gap after every 32 words puts the blocks of neighbouring threads on different banks.
#define SPACED(place) ((place) + (place) / 32)
#define EXCHANGE_WORDS SPACED(ROW_TILE)

// The places of a thread's items in the tile, with their gaps.
typedef struct Places {
    u32 at[ITEMS];
} Places;

// In stripes, neighbouring threads hold neighbouring elements, which suits loads and stores.
FUNCTION u32 striped(int item) {
    return thread_number() + item * GROUP_SIZE;
}

FUNCTION Places in_stripes(void) {
    Places places;
    EACH(i, ITEMS) {
        places.at[i] = SPACED(thread_number()) + i * SPACED(GROUP_SIZE);
    }
    return places;
}

// In blocks, each thread holds a run of neighbours.
FUNCTION Places in_blocks(void) {
    Places places;
    EACH(i, ITEMS) {
        places.at[i] = SPACED(thread_number() * ITEMS) + SPACED(i);
    }
    return places;
}

// Each thread puts its items at the places `to`, and takes those at `from`.
FUNCTION void exchange_words(LOCAL u32 *space, u32 *items, const Places *to, const Places *from) {
    group_barrier();
    EACH(i, ITEMS) {
        space[to->at[i]] = items[i];
    }
    group_barrier();
    EACH(i, ITEMS) {
        items[i] = space[from->at[i]];
    }
}

// Wide elements go in halves, as a whole tile of them might not fit local memory.
FUNCTION void exchange_bits(LOCAL u32 *space, Bits *items, const Places *to, const Places *from) {
#if ELEMENT_BYTES == 4
    exchange_words(space, items, to, from);
#else
    u32 lows[ITEMS], highs[ITEMS];
    EACH(i, ITEMS) {
        lows[i] = (u32)items[i];
        highs[i] = (u32)(items[i] >> 32);
    }
    exchange_words(space, lows, to, from);
    exchange_words(space, highs, to, from);
    EACH(i, ITEMS) {
        items[i] = (u64)highs[i] << 32 | lows[i];
    }
#endif
}

FUNCTION void exchange_values(LOCAL u32 *space, T *items, const Places *to, const Places *from) {
    Bits bits[ITEMS];
    EACH(i, ITEMS) {
#if ELEMENT_IS_FLOAT
        bits[i] = bits_of(items[i]);
#else
        bits[i] = (Bits)items[i];
#endif
    }
    exchange_bits(space, bits, to, from);
    EACH(i, ITEMS) {
        items[i] = scalar_from_bits(bits[i]);
    }
}

#endif

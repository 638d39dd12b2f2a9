// A stable radix sort of rows, from the lowest digit up. A group sorts a tile by four bits at a
// time. Rows that fit a tile never leave it. A longer one takes a pass for each byte: its tiles
// count their digits, the counts become places, and each tile is sorted by that byte and written
// out in runs.
#include "common/order.h"
#include "gpu/exchange.h"

#define SORT_RESIDENT (ELEMENT_BYTES == 4 ? 3 : 2)
#define COUNTER_ROWS 8 // a word holds the counts of two of the 16 half-bytes
#define SCAN_FAN 16
#define DIGITS_EACH (SORT_DIGITS / GROUP_SIZE)

typedef struct ScanSpace {
    u32 totals[SCAN_FAN];
    u32 values[GROUP_SIZE + GROUP_SIZE / SCAN_FAN];
} ScanSpace;

typedef struct SortSpace {
    u32 counters[COUNTER_ROWS * GROUP_SIZE];
    u32 words[EXCHANGE_WORDS];
    ScanSpace scan;
} SortSpace;

// The cargo is an item's column. In a tile of several rows, its upper half is the row.
typedef struct Items {
    Bits keys[ITEMS];
    u32 cargo[ITEMS];
} Items;

// The sum of the values of all earlier threads.
FUNCTION u32 sum_before(LOCAL ScanSpace *space, u32 value, u32 *total) {
    const u32 thread = thread_number();
    space->values[thread + thread / SCAN_FAN] = value;
    group_barrier();
    if (thread < GROUP_SIZE / SCAN_FAN) {
        u32 values[SCAN_FAN];
        u32 sum = 0;
        EACH(i, SCAN_FAN) {
            values[i] = space->values[thread * (SCAN_FAN + 1) + i];
        }
        EACH(i, SCAN_FAN) {
            space->values[thread * (SCAN_FAN + 1) + i] = sum;
            sum += values[i];
        }
        space->totals[thread] = sum;
    }
    group_barrier();
    u32 before = space->values[thread + thread / SCAN_FAN];
    *total = 0;
    EACH(i, GROUP_SIZE / SCAN_FAN) {
        before += (u32)i < thread / SCAN_FAN ? space->totals[i] : 0;
        *total += space->totals[i];
    }
    return before;
}

// Turns the counts of each thread and half-byte into the place of the first such item.
FUNCTION void place_counters(LOCAL SortSpace *space) {
    LOCAL u32 *own = space->counters + thread_number() * COUNTER_ROWS;
    u32 counts[COUNTER_ROWS];
    u32 sum = 0;
    group_barrier();
    EACH(i, COUNTER_ROWS) {
        counts[i] = own[i];
        sum += counts[i];
    }
    u32 total = 0;
    u32 place = sum_before(&space->scan, sum, &total);
    place += total << 16; // the upper eight half-bytes follow all of the lower eight
    EACH(i, COUNTER_ROWS) {
        own[i] = place;
        place += counts[i];
    }
    group_barrier();
}

FUNCTION u32 half_byte(const Items *items, int item, u32 shift) {
    return (shift < 8 * ELEMENT_BYTES ? (u32)(items->keys[item] >> shift)
                                      : items->cargo[item] >> (shift - 8 * ELEMENT_BYTES + 16)) &
           15;
}

// Which half of its word counts a half-byte. It is no comparison, because PoCL 3.1 may keep those
// across a barrier as a vector of bits, and then read them as bytes.
FUNCTION u32 counter_shift(u32 digit) {
    return digit / COUNTER_ROWS * 16;
}

// Takes items in blocks. A shift past the key goes on to the row.
FUNCTION void sort_by_half_byte(LOCAL SortSpace *space, Items *items, u32 shift, Places from) {
    LOCAL u32 *own = space->counters + thread_number();
    u32 digits[ITEMS];
    Places to;
    EACH(i, COUNTER_ROWS) {
        own[i * GROUP_SIZE] = 0;
    }
    EACH(i, ITEMS) {
        digits[i] = half_byte(items, i, shift);
        LOCAL u32 *counter = own + digits[i] % COUNTER_ROWS * GROUP_SIZE;
        to.at[i] = *counter;
        *counter = to.at[i] + (1U << counter_shift(digits[i]));
    }
    place_counters(space);
    EACH(i, ITEMS) {
        const u32 both = to.at[i] + own[digits[i] % COUNTER_ROWS * GROUP_SIZE];
        const u32 place = both >> counter_shift(digits[i]) & 0xffff;
        to.at[i] = SPACED(place);
    }
    exchange_bits(space->words, items->keys, &to, &from);
    exchange_words(space->words, items->cargo, &to, &from);
}

FUNCTION void store_result(Buffers buffers, const SortArguments *sort, i64 at, Bits key, u32 col) {
    if (sort->gives_places) {
        ((GLOBAL i64 *)buffer_at(buffers, 0))[at] = col;
    } else {
        ((GLOBAL T *)buffer_at(buffers, 0))[at] = value_of_key(key);
    }
}

// Short rows

// Items past the end have the last key and the last row, and so stay there.
KERNEL(sort_tiles, GROUP_SIZE, SORT_RESIDENT, SortArguments) {
    LOCAL_ARRAY SortSpace space;
    const u32 cols = arguments.cols;
    const u32 first_row = (arguments.first_group + group_number()) * (ROW_TILE / cols);
    const u32 rows = min(ROW_TILE / cols, arguments.rows - first_row);
    const i64 first = (i64)first_row * cols;
    GLOBAL const T *from = (GLOBAL const T *)buffer_at(BUFFERS, 1) + first;
    Items items;
    EACH(i, ITEMS) {
        const u32 place = thread_number() * ITEMS + i;
        items.keys[i] = striped(i) < rows * cols ? key_of_value(from[striped(i)]) : LAST_KEY;
        items.cargo[i] = place < rows * cols ? (place / cols << 16) + place % cols : ~0U;
    }
    const Places stripes = in_stripes(), blocks = in_blocks();
    exchange_bits(space.words, items.keys, &stripes, &blocks);
    const u32 last_shift = 8 * ELEMENT_BYTES + (rows > 16 ? 4 : rows > 1 ? 0 : -4);
    NO_UNROLL
    for (u32 shift = 0; shift < last_shift; shift += 4) {
        sort_by_half_byte(&space, &items, shift, blocks);
    }
    sort_by_half_byte(&space, &items, last_shift, stripes);
    EACH(i, ITEMS) {
        if (striped(i) < rows * cols) {
            store_result(BUFFERS, &arguments, first + striped(i), items.keys[i],
                         items.cargo[i] & 0xffff);
        }
    }
}

// Long rows

typedef struct RowTile {
    u32 number, row, col, length;
    i64 row_start;
} RowTile;

FUNCTION RowTile row_tile(const SortArguments *sort) {
    const u32 number = sort->first_group + group_number();
    const u32 row = number / sort->tiles;
    const u32 col = number % sort->tiles * ROW_TILE;
    RowTile tile = {number, row, col, min((u32)ROW_TILE, sort->cols - col), (i64)row * sort->cols};
    return tile;
}

FUNCTION GLOBAL u32 *words_at(Buffers buffers, i64 offset) {
    return (GLOBAL u32 *)((GLOBAL char *)buffer_at(buffers, 2) + offset);
}

FUNCTION GLOBAL u32 *table_at(Buffers buffers, i64 offset, u32 entry) {
    return words_at(buffers, offset) + (i64)entry * SORT_DIGITS;
}

// In an array of items, all the cargo follows all the keys.
FUNCTION GLOBAL u32 *cargo_at(Buffers buffers, const SortArguments *sort, i64 items) {
    return words_at(buffers, items + (i64)sort->rows * sort->cols * ELEMENT_BYTES);
}

FUNCTION void load_keys(Buffers buffers, const SortArguments *sort, RowTile tile, Bits *keys) {
    const i64 first = tile.row_start + tile.col;
    if (sort->shift == 0) {
        GLOBAL const T *from = (GLOBAL const T *)buffer_at(buffers, 1) + first;
        EACH(i, ITEMS) {
            keys[i] = key_of_value(from[min(striped(i), tile.length - 1)]);
        }
    } else {
        GLOBAL const Bits *from = (GLOBAL const Bits *)words_at(buffers, sort->from) + first;
        EACH(i, ITEMS) {
            keys[i] = from[min(striped(i), tile.length - 1)];
        }
    }
    EACH(i, ITEMS) {
        keys[i] = striped(i) < tile.length ? keys[i] : LAST_KEY;
    }
}

FUNCTION u32 digit_of(const SortArguments *sort, Bits key) {
    return (u32)(key >> sort->shift) % SORT_DIGITS;
}

// Each thread has the counts of DIGITS_EACH neighbouring digits, which become their first places.
FUNCTION void place_digits(LOCAL ScanSpace *space, u32 *counts) {
    u32 sum = 0;
    u32 total = 0;
    EACH(i, DIGITS_EACH) {
        sum += counts[i];
    }
    u32 place = sum_before(space, sum, &total);
    EACH(i, DIGITS_EACH) {
        const u32 count = counts[i];
        counts[i] = place;
        place += count;
    }
}

KERNEL(sort_count, GROUP_SIZE, 4, SortArguments) {
    LOCAL_ARRAY u32 counters[SORT_DIGITS];
    LOCAL_ARRAY ScanSpace space;
    const RowTile tile = row_tile(&arguments);
    const u32 first_digit = thread_number() * DIGITS_EACH;
    Bits keys[ITEMS];
    load_keys(BUFFERS, &arguments, tile, keys);
    EACH(i, DIGITS_EACH) {
        counters[first_digit + i] = 0;
    }
    group_barrier();
    EACH(i, ITEMS) {
        if (striped(i) < tile.length) {
            count_atomically(&counters[digit_of(&arguments, keys[i])]);
        }
    }
    group_barrier();
    u32 counts[DIGITS_EACH];
    EACH(i, DIGITS_EACH) {
        counts[i] = counters[first_digit + i];
        table_at(BUFFERS, arguments.tile_counts, tile.number)[first_digit + i] = counts[i];
    }
    place_digits(&space, counts);
    EACH(i, DIGITS_EACH) {
        table_at(BUFFERS, arguments.tile_starts, tile.number)[first_digit + i] = counts[i];
    }
}

// Replaces one digit's count in each of some tables by the sum of those before, and gives the
// total.
FUNCTION u32 accumulate_counts(GLOBAL u32 *counts, u32 length) {
    enum { AT_ONCE = 16 };
    u32 sum = 0;
    for (u32 first = 0; first < length; first += AT_ONCE, counts += AT_ONCE * SORT_DIGITS) {
        u32 batch[AT_ONCE];
        EACH(i, AT_ONCE) {
            batch[i] = first + i < length ? counts[i * SORT_DIGITS] : 0;
        }
        EACH(i, AT_ONCE) {
            if (first + i < length) {
                counts[i * SORT_DIGITS] = sum;
            }
            sum += batch[i];
        }
    }
    return sum;
}

// A group takes the tiles of a segment.
KERNEL(sort_place_tiles, GROUP_SIZE, 1, SortArguments) {
    const u32 segment = arguments.first_group + group_number();
    const u32 first = segment % arguments.segments * SORT_SEGMENT;
    GLOBAL u32 *counts = table_at(BUFFERS, arguments.tile_counts,
                                  segment / arguments.segments * arguments.tiles + first);
    for (u32 digit = thread_number(); digit < SORT_DIGITS; digit += GROUP_SIZE) {
        table_at(BUFFERS, arguments.segment_counts, segment)[digit] =
            accumulate_counts(counts + digit, min((u32)SORT_SEGMENT, arguments.tiles - first));
    }
}

// A group takes the segments of a row.
KERNEL(sort_place_segments, GROUP_SIZE, 1, SortArguments) {
    LOCAL_ARRAY ScanSpace space;
    const u32 row = arguments.first_group + group_number();
    const u32 first_digit = thread_number() * DIGITS_EACH;
    GLOBAL u32 *counts = table_at(BUFFERS, arguments.segment_counts, row * arguments.segments);
    u32 totals[DIGITS_EACH];
    EACH(i, DIGITS_EACH) {
        totals[i] = accumulate_counts(counts + first_digit + i, arguments.segments);
    }
    place_digits(&space, totals);
    EACH(i, DIGITS_EACH) {
        table_at(BUFFERS, arguments.row_starts, row)[first_digit + i] = totals[i];
    }
}

// For each digit, what takes an item from its place in the sorted tile to its place in the row.
FUNCTION void load_moves(Buffers buffers, const SortArguments *sort, RowTile tile,
                         LOCAL u32 *moves) {
    const u32 segment = tile.row * sort->segments + tile.col / ROW_TILE / SORT_SEGMENT;
    EACH(i, DIGITS_EACH) {
        const u32 digit = striped(i);
        moves[digit] = table_at(buffers, sort->row_starts, tile.row)[digit] +
                       table_at(buffers, sort->segment_counts, segment)[digit] +
                       table_at(buffers, sort->tile_counts, tile.number)[digit] -
                       table_at(buffers, sort->tile_starts, tile.number)[digit];
    }
}

FUNCTION void load_cargo(Buffers buffers, const SortArguments *sort, RowTile tile, u32 *cargo) {
    GLOBAL const u32 *from = cargo_at(buffers, sort, sort->from) + (tile.row_start + tile.col);
    const bool is_stored = sort->shift > 0 && sort->gives_places;
    EACH(i, ITEMS) {
        cargo[i] = is_stored && striped(i) < tile.length ? from[striped(i)] : tile.col + striped(i);
    }
}

FUNCTION void store_item(Buffers buffers, const SortArguments *sort, i64 at, Bits key, u32 cargo) {
    if (sort->shift + 8 == 8 * ELEMENT_BYTES) {
        store_result(buffers, sort, at, key, cargo);
        return;
    }
    ((GLOBAL Bits *)words_at(buffers, sort->to))[at] = key;
    if (sort->gives_places) {
        cargo_at(buffers, sort, sort->to)[at] = cargo;
    }
}

KERNEL(sort_move, GROUP_SIZE, SORT_RESIDENT, SortArguments) {
    LOCAL_ARRAY SortSpace space;
    LOCAL_ARRAY u32 moves[SORT_DIGITS];
    const RowTile tile = row_tile(&arguments);
    const Places stripes = in_stripes(), blocks = in_blocks();
    const u32 shift = arguments.shift % (8 * ELEMENT_BYTES) / 8 * 8; // seen to stay in the key
    Items items;
    load_keys(BUFFERS, &arguments, tile, items.keys);
    load_cargo(BUFFERS, &arguments, tile, items.cargo);
    load_moves(BUFFERS, &arguments, tile, moves);
    exchange_bits(space.words, items.keys, &stripes, &blocks);
    exchange_words(space.words, items.cargo, &stripes, &blocks);
    sort_by_half_byte(&space, &items, shift, blocks);
    sort_by_half_byte(&space, &items, shift + 4, stripes);
    EACH(i, ITEMS) {
        const u32 col = moves[digit_of(&arguments, items.keys[i])] + striped(i);
        if (striped(i) < tile.length) {
            store_item(BUFFERS, &arguments, tile.row_start + col, items.keys[i], items.cargo[i]);
        }
    }
}

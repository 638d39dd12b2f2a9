// Stockham's transform of rows that fit a tile. A thread holds ITEMS elements that lie evenly
// spread over its row, and can take them through STAGES_EACH stages before the group must exchange
// them.
#include "common/turns.h"
#include "gpu/exchange.h"

#define STAGES_EACH (ITEMS == 16 ? 4 : ITEMS == 32 ? 5 : ITEMS == 64 ? 6 : 7)

typedef struct __attribute__((aligned(2 * ELEMENT_BYTES))) Turn {
    T cosine, sine;
} Turn;

typedef struct Signal {
    T real[ITEMS], imaginary[ITEMS];
} Signal;

KERNEL_WITH_SCRATCH(fourier_turns, GROUP_SIZE, 1, RowArguments) {
    const u32 entry = (arguments.first_group + group_number()) * GROUP_SIZE + thread_number();
    if (entry > 1 && entry < 2 * arguments.cols) {
        const T angle = half_turns_of_entry(entry);
        const Turn turn = {scalar_cospi(angle), scalar_sinpi(angle)};
        ((GLOBAL Turn *)scratch)[entry] = turn;
    }
}

// The thread holds element `place` of transforms that are `done` long, and has `joined` of each.
FUNCTION void double_length(Signal *signal, GLOBAL const Turn *turns, u32 done, u32 place,
                            int joined) {
    const Signal old = *signal;
    EACH(i, ITEMS) {
        const int even = i / (2 * joined) * joined + i % joined;
        const int odd = even + ITEMS / 2;
        const Turn turn = turns[(2 * joined + i % (2 * joined)) * done + place];
        signal->real[i] =
            turned_real(old.real[even], old.real[odd], old.imaginary[odd], turn.cosine, turn.sine);
        signal->imaginary[i] = turned_imaginary(old.imaginary[even], old.real[odd],
                                                old.imaginary[odd], turn.cosine, turn.sine);
    }
}

// The thread is `member` of the `span` that share a row, which starts at `start` in the tile.
typedef struct Share {
    u32 start, member, span;
} Share;

// After so many stages on transforms that were 2^done_bits long.
FUNCTION void exchange_signal(LOCAL u32 *space, Signal *signal, Share share, u32 done_bits,
                              u32 stages) {
    const u32 place = share.member & ((1U << done_bits) - 1);
    const u32 first = share.start + ((share.member - place) << stages) + place;
    Places to, from;
    EACH(i, ITEMS) {
        const u32 transform = (u32)i >> stages;
        const u32 at =
            first + (transform * share.span << stages) + ((i - (transform << stages)) << done_bits);
        to.at[i] = SPACED(at);
        from.at[i] = SPACED(share.start + share.member + i * share.span);
    }
    exchange_values(space, signal->real, &to, &from);
    exchange_values(space, signal->imaginary, &to, &from);
}

// The stages that are left over come first.
FUNCTION void transform(LOCAL u32 *space, Signal *signal, GLOBAL const Turn *turns, Share share,
                        u32 length_bits) {
    u32 stages = (length_bits - 1) % STAGES_EACH + 1;
    EACH(stage, STAGES_EACH) {
        if ((u32)stage < stages) {
            double_length(signal, turns, 1, 0, 1 << stage);
        }
    }
    NO_UNROLL
    for (u32 done_bits = stages; done_bits < length_bits; done_bits += STAGES_EACH) {
        exchange_signal(space, signal, share, done_bits - stages, stages);
        stages = STAGES_EACH;
        EACH(stage, STAGES_EACH) {
            double_length(signal, turns, 1U << done_bits, share.member & ((1U << done_bits) - 1),
                          1 << stage);
        }
    }
}

KERNEL_WITH_SCRATCH(fourier_rows, GROUP_SIZE, ELEMENT_BYTES == 4 ? 3 : 1, RowArguments) {
    LOCAL_ARRAY u32 space[EXCHANGE_WORDS];
    const u32 cols = arguments.cols;
    const u32 span = cols / ITEMS;
    const u32 row_in_tile = thread_number() * ITEMS >> arguments.length_bits;
    const Share share = {row_in_tile * cols, thread_number() & (span - 1), span};
    const u32 row = (arguments.first_group + group_number()) * (ROW_TILE >> arguments.length_bits) +
                    row_in_tile;
    GLOBAL const T *real = (GLOBAL const T *)buffer_at(BUFFERS, 1) +
                           ((i64)(row % arguments.periods[0]) * cols + share.member);
    GLOBAL const T *imaginary = (GLOBAL const T *)buffer_at(BUFFERS, 2) +
                                ((i64)(row % arguments.periods[1]) * cols + share.member);
    Signal signal;
    EACH(i, ITEMS) {
        signal.real[i] = real[i * span];
        signal.imaginary[i] = imaginary[i * span];
    }
    transform(space, &signal, (GLOBAL const Turn *)scratch, share, arguments.length_bits);
    GLOBAL T *to = (GLOBAL T *)buffer_at(BUFFERS, 0) + ((i64)row * 2 * cols + share.member);
    if (row < arguments.rows) {
        EACH(i, ITEMS) {
            to[i * span] = signal.real[i];
            to[cols + i * span] = signal.imaginary[i];
        }
    }
}

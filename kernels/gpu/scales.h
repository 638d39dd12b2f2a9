// Finds the scale of each line of a fixed product's factor, in each run. A sum of squares in f32
// leaves two candidates, and the exact sum at the larger one decides.
#include "common/fixed.h"
#include "gpu/tile.h"

#define TERMS_AT_ONCE 8

// sum * 4^exponent, where that is the exponent of the largest term's Size.
typedef struct Estimate {
    float sum;
    int exponent;
} Estimate;

// A term that is 2^-63 of another's may be taken for more than it is.
FUNCTION float shrunk(float sum, int exponent, int to) {
    return sum * f32_of_bits((u32)(127 - 2 * min(to - exponent, 63)) << 23);
}

FUNCTION Estimate add_estimates(Estimate a, Estimate b) {
    const int exponent = max(a.exponent, b.exponent);
    const Estimate sum = {shrunk(a.sum, a.exponent, exponent) + shrunk(b.sum, b.exponent, exponent),
                          exponent};
    return sum;
}

FUNCTION Estimate estimate_square(T value) {
    const Size size = size_of(value);
    const float high = ELEMENT_BYTES == 4 ? 0 : (float)(u32)((u64)size.digits >> 32) * 0x1p32F;
    const float digits =
        ELEMENT_BYTES == 4 ? (float)(u32)size.digits : high + (float)(u32)size.digits;
    const Estimate square = {digits * digits, size.exponent};
    return square;
}

// A thread's terms. The threads of one line are `lanes` many, and lie `apart` in the group.
typedef struct Terms {
    GLOBAL const T *line;
    i64 stride;
    u32 lane, lanes, apart, depth;
} Terms;

FUNCTION void load_terms(Terms own, u32 first, T *terms) {
    EACH(i, TERMS_AT_ONCE) {
        const u32 term = first + i * own.lanes;
        terms[i] = term < own.depth ? own.line[term * own.stride] : 0;
    }
}

FUNCTION Estimate estimate_line(Terms own, LOCAL Estimate *space) {
    Estimate sum = {0, LEAST_EXPONENT};
    for (u32 first = own.lane; first < own.depth; first += TERMS_AT_ONCE * own.lanes) {
        T terms[TERMS_AT_ONCE];
        load_terms(own, first, terms);
        EACH(i, TERMS_AT_ONCE) {
            sum = add_estimates(sum, estimate_square(terms[i]));
        }
    }
    LOCAL Estimate *mine = space + thread_number();
    *mine = sum;
    for (u32 lanes = own.lanes / 2; lanes > 0; lanes /= 2) {
        group_barrier();
        if (own.lane < lanes) {
            *mine = add_estimates(*mine, mine[lanes * own.apart]);
        }
    }
    group_barrier();
    return *(mine - own.lane * own.apart);
}

// The first lane gets the whole.
FUNCTION LongSum sum_squares(Terms own, int scale, LOCAL LongSum *space) {
    LongSum sum = {0, 0};
    for (u32 first = own.lane; first < own.depth; first += TERMS_AT_ONCE * own.lanes) {
        T terms[TERMS_AT_ONCE];
        load_terms(own, first, terms);
        EACH(i, TERMS_AT_ONCE) {
            sum = long_add(sum, long_square(integer_size(terms[i], scale)));
        }
    }
    LOCAL LongSum *mine = space + thread_number();
    for (u32 lanes = own.lanes / 2; lanes > 0; lanes /= 2) {
        *mine = sum;
        group_barrier();
        if (own.lane < lanes) {
            sum = long_add(sum, mine[lanes * own.apart]);
        }
        group_barrier();
    }
    return sum;
}

KERNEL(scales, GROUP_SIZE, 4, ScaleArguments) {
    LOCAL_ARRAY Estimate estimates[GROUP_SIZE];
    LOCAL_ARRAY LongSum squares[GROUP_SIZE];
    const u32 lanes = arguments.lanes;
    const u32 in_group = GROUP_SIZE / lanes;
    const u32 all_lines = arguments.count * arguments.lines;
    const u32 groups = (all_lines + in_group - 1) / in_group;
    const u32 group = arguments.first_group + group_number();
    const u32 run = group / groups;
    const u32 thread = thread_number();
    const u32 line =
        group % groups * in_group + (arguments.along_terms ? thread / lanes : thread % in_group);
    const u32 read = min(line, all_lines - 1);
    const Terms own = {factor_at(buffer_at(BUFFERS, 1), arguments.factor, read / arguments.lines,
                                 read % arguments.lines, (i64)run * PRODUCT_RUN),
                       arguments.factor.depth_stride,
                       arguments.along_terms ? thread % lanes : thread / in_group,
                       lanes,
                       arguments.along_terms ? 1 : in_group,
                       min((u32)PRODUCT_RUN, arguments.depth - run * PRODUCT_RUN)};

    const Estimate estimate = estimate_line(own, estimates);
    const int exponent = (int)(bits_of_f32(estimate.sum) >> 23) - 127 + 2 * estimate.exponent;
    const int scale = estimate.sum == 0 ? 0 : trial_scale(exponent);
    const bool is_too_large = exceeds_limit(sum_squares(own, scale, squares));
    if (own.lane == 0 && line < all_lines) {
        const bool is_finite = estimate.exponent < LEAST_EXPONENT + 2 * EXPONENT_BIAS;
        ((GLOBAL int *)buffer_at(BUFFERS, 0))[arguments.scales + (i64)run * all_lines + line] =
            is_finite ? scale - is_too_large : NO_SCALE;
    }
}

// Reduces spans of neighbours in row-major order: quads in registers, the rest in local memory.
#include "gpu/interpreter.h"
#include "gpu/tree.h"

#define SPAN_QUADS (SPAN_ALONG / QUAD)

// A gap after every 32 totals puts the reads of neighbouring threads in different banks.
#define SLOT(four) ((four) + (four) / 32)

// A group starts at one span of one line. If lines are short, it goes on through later ones.
typedef struct Start {
    u32 line, place;
} Start;

FUNCTION Start start_of_group(const AlongArguments *arguments) {
    u32 span = (arguments->first_group + group_number()) * (SPAN_ALONG >> arguments->span_bits);
    Start start = {span / arguments->spans_per_line, span % arguments->spans_per_line * SPAN_ALONG};
    return start;
}

FUNCTION Quad quad_of_span(const AlongArguments *arguments, Start start, u32 number) {
    u32 line = start.line + (number * QUAD >> arguments->span_bits);
    u32 place = start.place + (number * QUAD & ((1U << arguments->span_bits) - 1));
    if (!arguments->wraps_rows) {
        return quad_in_row(&arguments->expression, line, place);
    }
    u32 cols = arguments->expression.last_col + 1;
    int count = line > 0 ? 0 : quad_count(place, arguments->last_in_line);
    Quad four = {place / cols, place % cols, count};
    return four;
}

FUNCTION Total reduce_quad(int reduction, const T *values, int count) {
    Total totals[QUAD];
    EACH(i, QUAD) {
        totals[i] = values[i];
    }
    if (count < QUAD) {
        EACH(i, QUAD) {
            totals[i] = i < count ? totals[i] : total_identity(reduction);
        }
    }
    return reduce_tree(reduction, totals, QUAD);
}

FUNCTION void interpret_quads(Buffers buffers, const AlongArguments *arguments, Start start,
                              u32 quad_total, LOCAL Total *partials) {
    NO_UNROLL
    for (u32 first = thread_number(); first < quad_total; first += GROUP_QUADS) {
        Quad quads[THREAD_QUADS];
        T values[LANES];
        EACH(i, THREAD_QUADS) {
            quads[i] = quad_of_span(arguments, start, first + i * GROUP_SIZE);
        }
        evaluate(buffers, &arguments->expression, quads, values);
        EACH(i, THREAD_QUADS) {
            partials[SLOT(first + i * GROUP_SIZE)] =
                reduce_quad(arguments->expression.reduction, values + i * QUAD, quads[i].count);
        }
    }
}

// A whole span of a dense input, with four times the interpreter's loads in flight.
FUNCTION void read_quads(GLOBAL const T *span, const AlongArguments *arguments,
                         LOCAL Total *partials) {
    NO_UNROLL
    for (u32 first = thread_number(); first < SPAN_QUADS; first += 4 * GROUP_QUADS) {
        T values[4 * LANES];
        EACH(i, 4 * THREAD_QUADS) {
            load_aligned_quad(span + (first + i * GROUP_SIZE) * QUAD, values + i * QUAD);
        }
        if (arguments->shortcut == SHORTCUT_SQUARES) {
            EACH(i, 4 * LANES) {
                values[i] = scalar_multiply(values[i], values[i]);
            }
        }
        EACH(i, 4 * THREAD_QUADS) {
            partials[SLOT(first + i * GROUP_SIZE)] =
                reduce_quad(arguments->expression.reduction, values + i * QUAD, QUAD);
        }
    }
}

// Combines each `count` partials that lie `apart`, into the first of them.
FUNCTION void reduce_level(int reduction, LOCAL Total *partials, u32 quad_total, u32 apart,
                           int count) {
    NO_UNROLL
    for (u32 first = thread_number() * count * apart; first < quad_total;
         first += GROUP_SIZE * count * apart) {
        Total totals[8];
        EACH(i, 8) {
            totals[i] = i < count ? partials[SLOT(first + i * apart)] : 0;
        }
        partials[SLOT(first)] = reduce_tree(reduction, totals, count);
    }
}

KERNEL(reduce_along, GROUP_SIZE, INTERPRETERS_RESIDENT, AlongArguments) {
    LOCAL_ARRAY Total partials[SLOT(SPAN_QUADS)];
    const Start start = start_of_group(&arguments);
    const u32 span_quads = (1U << arguments.span_bits) / QUAD;
    const u32 spans =
        min((u32)SPAN_ALONG >> arguments.span_bits, arguments.last_line - start.line + 1);
    const u32 quad_total = spans * span_quads;
    if (arguments.shortcut != SHORTCUT_NONE &&
        arguments.last_in_line - start.place >= SPAN_ALONG - 1) {
        Access input = arguments.expression.inputs[0];
        i64 at = input.offset + start.line * input.row_stride + start.place;
        read_quads((GLOBAL const T *)buffer_at(BUFFERS, 1) + at, &arguments, partials);
    } else {
        interpret_quads(BUFFERS, &arguments, start, quad_total, partials);
    }
    group_barrier();
    NO_UNROLL
    for (u32 apart = 1; apart < span_quads;) {
        u32 count = min(span_quads / apart, 8U);
        if (count == 8) {
            reduce_level(arguments.expression.reduction, partials, quad_total, apart, 8);
        } else if (count == 4) {
            reduce_level(arguments.expression.reduction, partials, quad_total, apart, 4);
        } else {
            reduce_level(arguments.expression.reduction, partials, quad_total, apart, 2);
        }
        apart *= count;
        group_barrier();
    }

    i64 first_result = (i64)start.line * arguments.spans_per_line + start.place / SPAN_ALONG;
    for (u32 span = thread_number(); span < spans; span += GROUP_SIZE) {
        store_result(buffer_at(BUFFERS, 0), first_result + span, arguments.expression.reduction,
                     partials[SLOT(span * span_quads)]);
    }
}

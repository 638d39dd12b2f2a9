// Reduces spans of neighbours in row-major order: quads in registers, the rest in local memory.
#include "gpu/interpreter.h"
#include "gpu/shortcut.h"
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

FUNCTION void shortcut_quads(GLOBAL const T *span, const AlongArguments *arguments,
                             LOCAL Total *partials) {
    NO_UNROLL
    for (u32 first = thread_number(); first < SPAN_QUADS; first += WIDE_QUADS * GROUP_SIZE) {
        T values[WIDE_QUADS * QUAD];
        take_shortcut(&arguments->shortcut, span + first * QUAD, values);
        EACH(i, WIDE_QUADS) {
            partials[SLOT(first + i * GROUP_SIZE)] =
                reduce_quad(arguments->expression.reduction, values + i * QUAD, QUAD);
        }
    }
}

// Combines up to 8 partials that lie `apart`, into the first of them.
FUNCTION void reduce_level(int reduction, LOCAL Total *partials, u32 span_quads, u32 quad_total,
                           u32 apart) {
    u32 count = min(span_quads / apart, 8U);
    NO_UNROLL
    for (u32 first = thread_number() * count * apart; count > 1 && first < quad_total;
         first += GROUP_SIZE * count * apart) {
        LOCAL Total *level = partials + SLOT(first);
        Total totals[8];
        EACH(i, 8) {
            totals[i] = i < count ? level[SLOT(i * apart)] : total_identity(reduction);
        }
        level[0] = reduce_tree(reduction, totals, 8);
    }
}

KERNEL(reduce_along, GROUP_SIZE, INTERPRETERS_RESIDENT, AlongArguments) {
    LOCAL_ARRAY Total partials[SLOT(SPAN_QUADS)];
    const Start start = start_of_group(&arguments);
    const u32 span_quads = (1U << arguments.span_bits) / QUAD;
    const u32 spans =
        min((u32)SPAN_ALONG >> arguments.span_bits, arguments.last_line - start.line + 1);
    const u32 quad_total = spans * span_quads;
    if (arguments.shortcut.length != NO_SHORTCUT &&
        arguments.last_in_line - start.place >= SPAN_ALONG - 1) {
        Access input = arguments.expression.inputs[0];
        i64 at = input.offset + start.line * input.row_stride + start.place;
        shortcut_quads((GLOBAL const T *)buffer_at(BUFFERS, 1) + at, &arguments, partials);
    } else {
        interpret_quads(BUFFERS, &arguments, start, quad_total, partials);
    }

    // A fixed row of barriers: PoCL 5 aborts on a loop of them whose length varies.
    const int reduction = arguments.expression.reduction;
    group_barrier();
    reduce_level(reduction, partials, span_quads, quad_total, 1);
    group_barrier();
    reduce_level(reduction, partials, span_quads, quad_total, 8);
    group_barrier();
    reduce_level(reduction, partials, span_quads, quad_total, 8 * 8);
    group_barrier();
    reduce_level(reduction, partials, span_quads, quad_total, 8 * 8 * 8);
    group_barrier();

    i64 first_result = (i64)start.line * arguments.spans_per_line + start.place / SPAN_ALONG;
    for (u32 span = thread_number(); span < spans; span += GROUP_SIZE) {
        store_result(buffer_at(BUFFERS, 0), first_result + span, reduction,
                     partials[SLOT(span * span_quads)]);
    }
}

// Reductions, in the language's pairwise order. Each thread combines the neighbours that it holds,
// and the team climbs the rest of the tree level by level, through local memory. Nothing here
// depends on the size of a warp.
#include "base/numbers.h"
#include "codegen/generator.h"

#include <assert.h>

typedef struct Tree {
    const Instruction *reduce;
    Level level;
    Region region; // of the level
    bool is_done;
} Tree;

static Register pairwise(ThreadCode *code, Reduction reduction, const Register *terms,
                         int64_t count) {
    if (count == 1) {
        return terms[0];
    }
    int64_t half = 1;
    while (2 * half < count) {
        half *= 2;
    }
    const Register left = pairwise(code, reduction, terms, half);
    return write_combination(code, reduction, left,
                             pairwise(code, reduction, terms + half, count - half));
}

static Register or_identity(ThreadCode *code, const Instruction *reduce, Register is_term,
                            Register term) {
    return choose(code, is_term, term,
                  write_identity(code, reduce->reduce.reduction, reduce->type));
}

static Place *destination(const Generator *generator, const Tree *tree) {
    return &generator->places[tree->reduce->reduce.array];
}

// Where the total of one of the part's lines goes. A line past the matrix's edge goes nowhere.
static Index total_at(Generator *generator, Axis axis, Index line, Register *condition) {
    ThreadCode *code = generator->code;
    const Tiling *tiling = &generator->kernel->tiling;
    const Index down = index_divide(code, generator->tile, tiling->across);
    const Index across = index_modulo(code, generator->tile, tiling->across);
    switch (axis) {
    case AXIS_ALL: return generator->tile;
    case AXIS_ALONG_ROWS:
        line = index_add(code, line, tiling->rows, down);
        *condition = both(code, *condition, index_below(code, line, generator->stage->rows));
        return index_add(code, across, tiling->across, line);
    case AXIS_DOWN_COLUMNS: break;
    }
    line = index_add(code, line, tiling->cols, across);
    *condition = both(code, *condition, index_below(code, line, generator->stage->cols));
    return index_add(code, line, generator->stage->cols, down);
}

static void store_total(Generator *generator, const Tree *tree, Index line, Register total,
                        Register condition) {
    const Place *place = destination(generator, tree);
    const Index at = total_at(generator, tree->reduce->reduce.axis, line, &condition);
    if (place->home == HOME_VARIABLES) {
        set_variable(generator->code, place->first_variable + (Register)at.constant, total);
    } else {
        store_into(generator, &place->region, at, total, condition);
    }
}

// Neighbouring threads take neighbouring lines of a reduction down columns.
static Index level_at(ThreadCode *code, const Tree *tree, Index line, Index term) {
    return tree->reduce->reduce.axis == AXIS_DOWN_COLUMNS
               ? index_add(code, line, tree->level.lines, term)
               : index_add(code, term, tree->level.length, line);
}

// Combines the terms that a thread holds from this slot on, `stride` slots apart.
static void combine_slots(Generator *generator, const Tree *tree, const Register *values, int slot,
                          int stride) {
    ThreadCode *code = generator->code;
    const Instruction *reduce = tree->reduce;
    const Axis axis = reduce->reduce.axis;
    const int64_t count = terms_in_thread(&generator->layout, axis);
    Register terms[MOST_SLOTS] = {0};
    for (int i = 0, from = slot; i < count; i++, from += stride) {
        terms[i] = or_identity(code, reduce, generator->points[from].in_matrix,
                               write_conversion(code, values[from], reduce->type));
    }
    const Register partial = pairwise(code, reduce->reduce.reduction, terms, count);

    const Point *point = &generator->points[slot];
    const Index line = axis == AXIS_ALL          ? index_constant(0)
                       : axis == AXIS_ALONG_ROWS ? point->part_row
                                                 : point->part_col;
    const Index term = axis == AXIS_ALL          ? point->part_element
                       : axis == AXIS_ALONG_ROWS ? point->part_col
                                                 : point->part_row;
    const Register stores =
        generator->layout.solo ? index_below(code, generator->member, 1) : point->in_part;
    if (tree->is_done) {
        store_total(generator, tree, line, partial, stores);
    } else {
        const Index at = level_at(code, tree, line, index_divide(code, term, count));
        store_into(generator, &tree->region, at, partial, stores);
    }
}

static void write_first_level(Generator *generator, const Tree *tree, const Register *values) {
    const Layout *layout = &generator->layout;
    const Axis axis = tree->reduce->reduce.axis;
    const int64_t count = terms_in_thread(layout, axis);
    const int stride = axis != AXIS_DOWN_COLUMNS ? 1
                       : layout->solo            ? (int)layout->cols
                                                 : layout->width;
    for (int slot = 0; slot < layout_slots(layout); slot++) {
        if (slot / stride % count == 0) {
            combine_slots(generator, tree, values, slot, stride);
        }
    }
}

// One partial result of the next level. Only a line's last may lack terms.
static Register combine_level(Generator *generator, const Tree *tree, Index line, Index place) {
    ThreadCode *code = generator->code;
    const int64_t fan = level_fan(tree->level);
    const int64_t last = next_level(tree->level).length - 1;
    Register terms[16] = {0};
    assert(fan <= COUNT_OF(terms));
    for (int i = 0; i < fan; i++) {
        const Register exists = last * fan + i < tree->level.length
                                    ? generator->always
                                    : index_below(code, place, last);
        const Index term = index_add(code, index_constant(i), fan, place);
        const Register value =
            load_from(generator, &tree->region, level_at(code, tree, line, term), exists);
        terms[i] = or_identity(code, tree->reduce, exists, value);
    }
    return pairwise(code, tree->reduce->reduce.reduction, terms, fan);
}

static void write_partial(Generator *generator, const Tree *tree, const Tree *next, Index item) {
    ThreadCode *code = generator->code;
    const bool goes_down = tree->reduce->reduce.axis == AXIS_DOWN_COLUMNS;
    const int64_t divisor = goes_down ? next->level.lines : next->level.length;
    const Index quotient = index_divide(code, item, divisor);
    const Index rest = index_modulo(code, item, divisor);
    const Index line = next->level.lines == 1 ? index_constant(0) : goes_down ? rest : quotient;
    const Index place = next->level.length == 1 ? index_constant(0) : goes_down ? quotient : rest;
    const Register partial = combine_level(generator, tree, line, place);
    if (next->is_done) {
        store_total(generator, tree, line, partial, generator->always);
    } else {
        store_into(generator, &next->region, item, partial, generator->always);
    }
}

static Region take_room(Region *room, Level level, Type type) {
    Region region = *room;
    region.type = type;
    room->offset += level_bytes(level, type);
    return region;
}

static void climb(Generator *generator, Tree *tree, Region *room) {
    ThreadCode *code = generator->code;
    Tree next = {.reduce = tree->reduce, .level = next_level(tree->level)};
    next.is_done = next.level.length == 1;
    if (next.is_done) {
        announce(generator, destination(generator, tree), FOREIGN_WRITE);
        settle(generator);
    } else {
        next.region = take_room(room, next.level, tree->reduce->type);
    }
    const int64_t items = next.level.lines * next.level.length;
    if (next.is_done && destination(generator, tree)->home == HOME_VARIABLES) {
        write_partial(generator, tree, &next, index_constant(0)); // every thread needs the total
    } else {
        for (int64_t first = 0; first < items; first += generator->teams.size) {
            const Index item = index_add(code, index_constant(first), 1, generator->member);
            begin_if(code, index_below(code, item, items));
            write_partial(generator, tree, &next, item);
            end_if(code);
        }
    }
    *tree = next;
}

static Tree plant(Generator *generator, const Instruction *reduce, Region *room) {
    Tree tree = {.reduce = reduce, .level = first_level(&generator->layout, reduce->reduce.axis)};
    tree.is_done =
        generator->layout.solo ||
        (tree.level.length == 1 && destination(generator, &tree)->home != HOME_VARIABLES);
    if (tree.is_done) {
        announce(generator, destination(generator, &tree), FOREIGN_WRITE);
    } else {
        tree.region = take_room(room, tree.level, reduce->type);
    }
    return tree;
}

static bool are_done(const Tree *trees, int count) {
    return count == 0 || (trees->is_done && are_done(trees + 1, count - 1));
}

// The trees climb together, so that they share their barriers.
void write_reductions(Generator *generator, const Register *values) {
    const Instruction *code = generator->kernel->instructions + generator->stage->first;
    Place *levels = place_of_levels(generator);
    Region room = levels->region;
    Tree trees[MAX_KERNEL_BUFFERS] = {0};
    int count = 0;
    for (int32_t i = 0; i < generator->stage->count; i++) {
        if (code[i].action == ACTION_REDUCE) {
            assert(count < MAX_KERNEL_BUFFERS);
            trees[count++] = plant(generator, &code[i], &room);
        }
    }
    if (!are_done(trees, count)) {
        announce(generator, levels, FOREIGN_WRITE);
    }
    settle(generator);
    for (Tree *tree = trees; tree < trees + count; tree++) {
        write_first_level(generator, tree,
                          values + (ptrdiff_t)MOST_SLOTS * tree->reduce->operands[0]);
    }
    while (!are_done(trees, count)) {
        synchronize(generator);
        for (Tree *tree = trees; tree < trees + count; tree++) {
            if (!tree->is_done) {
                climb(generator, tree, &room);
            }
        }
        announce(generator, levels, FOREIGN_READ);
        settle(generator);
    }
}

// Turns expressions into values of the graph. Equal values are shared, constants are folded, and a
// value that a loop does not change goes into the loop's preamble. Float arithmetic stays as it is
// written.
#include "base/numbers.h"
#include "lower/builder.h"

#include <assert.h>
#include <string.h>

Definition definition_of(ValueKind kind, Type type, int64_t rows, int64_t cols) {
    return (Definition){kind, type, (int32_t)rows, (int32_t)cols, {NONE, NONE, NONE}, .block = 0};
}

Definition definition_like(const Builder *builder, ValueKind kind, int32_t operand) {
    const Definition *model = defined(builder, operand);
    Definition definition = definition_of(kind, model->type, model->rows, model->cols);
    definition.operands[0] = operand;
    return definition;
}

static int32_t append_value(Builder *builder, Definition definition, int level) {
    Compiler *compiler = builder->compiler;
    const bool has_lanes = builder->in_trials && compiler->program->trial_count > 1;
    int32_t index = APPEND(compiler, compiler->values,
                           (Value){.is = definition,
                                   .statement = builder->statement,
                                   .next = NONE,
                                   .level = (uint8_t)level,
                                   .per_lane = has_lanes && level > 0,
                                   .pass = NONE,
                                   .last_reader = NONE,
                                   .visit = NONE});
    if (compiler->failed || definition.block == NONE) {
        return index;
    }
    if (definition.kind == VALUE_COPY) {
        APPEND(compiler, compiler->copies, index);
    }
    Block *block = &compiler->blocks.at[definition.block];
    *(block->last_value == NONE ? &block->first_value
                                : &value_at(compiler, block->last_value)->next) = index;
    block->last_value = index;
    const Value *value = value_at(compiler, index);
    builder->block_values++;
    builder->block_work +=
        (double)value_elements(value_domain(compiler, value)) * (double)value_cost(compiler, value);
    return index;
}

int32_t add_value(Builder *builder, Definition definition) {
    definition.block = builder->block;
    return append_value(builder, definition, builder->level);
}

static int32_t *find_slot(const Builder *builder, const Definition *definition) {
    uint64_t words[sizeof *definition / 8];
    memcpy(words, definition, sizeof words);
    uint64_t hash = 0;
    for (int i = 0; i < COUNT_OF(words); i++) {
        hash = hash_word(hash, words[i]);
    }
    for (;; hash++) {
        int32_t *slot = &builder->table[hash % SHARING_SLOTS];
        if (*slot == 0 || memcmp((const char *)defined(builder, *slot), words, sizeof words) == 0) {
            return slot;
        }
    }
}

static int32_t share_at_level(Builder *builder, Definition definition, int level) {
    Compiler *compiler = builder->compiler;
    if (compiler->options->unfused) {
        return add_value(builder, definition);
    }
    if (builder->table_count == SHARING_SLOTS / 2) {
        memset(builder->table, 0, SHARING_SLOTS * sizeof *builder->table);
        builder->table_count = 0;
    }
    definition.block = level < builder->level ? compiler->loops.at[builder->loops[level]].preamble
                                              : builder->block;
    int32_t *slot = find_slot(builder, &definition);
    if (*slot == 0) {
        *slot = append_value(builder, definition, level);
        builder->table_count++;
    }
    return *slot;
}

int32_t share_value(Builder *builder, Definition definition) {
    int level = 0;
    for (int i = 0; i < 3 && definition.operands[i] != NONE; i++) {
        level = (int)larger(level, value_at(builder->compiler, definition.operands[i])->level);
    }
    return share_at_level(builder, definition, level);
}

int32_t constant_value(Builder *builder, Number number, int64_t rows, int64_t cols) {
    Definition definition = definition_of(VALUE_CONSTANT, number.type, rows, cols);
    definition.bits = number_bits(number);
    return share_value(builder, definition);
}

int32_t integer_value(Builder *builder, int64_t integer, Type type) {
    return constant_value(builder, number_cast(integer_number(integer), type), 1, 1);
}

void affine_add_round(Affine *affine, const Builder *builder, int depth, uint64_t factor) {
    const OpenLoop *loop = &builder->open[depth];
    affine->constant += factor * (uint64_t)loop->offset;
    affine->per_round[depth] += loop->goes_round ? factor : 0;
}

int32_t affine_value(Builder *builder, Affine affine) {
    Compiler *compiler = builder->compiler;
    int level = affine.adds_trial || affine.adds_slot || affine.adds_era;
    for (int open = 0; open < builder->level; open++) {
        level = affine.per_round[compiler->loops.at[builder->loops[open]].depth] ? open + 1 : level;
    }
    if (level == 0) {
        return integer_value(builder, (int64_t)affine.constant, TYPE_I64);
    }
    Definition definition = definition_of(VALUE_AFFINE, TYPE_I64, 1, 1);
    definition.affine = APPEND(compiler, compiler->affines, affine);
    return share_at_level(builder, definition, level);
}

static int32_t loop_index_value(Builder *builder, int depth) {
    Affine index = {.adds_trial = builder->open[depth].clause->kind == CLAUSE_TRIALS};
    if (!index.adds_trial) {
        affine_add_round(&index, builder, depth, 1);
    }
    return affine_value(builder, index);
}

static int32_t preset_value(Builder *builder, int32_t known) {
    if (builder->presets[known] == 0) {
        const Known *source = &builder->compiler->workunit->knowns[known];
        const int64_t entries = source->series ? builder->compiler->program->window : 1;
        Definition definition = definition_of(VALUE_PRESET, source->matrix.type,
                                              entries * source->matrix.rows, source->matrix.cols);
        definition.known = known;
        definition.block = NONE;
        builder->presets[known] = append_value(builder, definition, 0);
    }
    return builder->presets[known];
}

int32_t cast_value(Builder *builder, int32_t operand, Type type) {
    const Definition from = *defined(builder, operand);
    if (from.type == type) {
        return operand;
    }
    if (from.kind == VALUE_CONSTANT) {
        Number number = number_cast(number_of_bits(from.type, from.bits), type);
        return constant_value(builder, number, from.rows, from.cols);
    }
    Definition definition = definition_like(builder, VALUE_CAST, operand);
    definition.type = type;
    return share_value(builder, definition);
}

// Sets an operand, and widens the definition's shape to take it in.
static void broadcast_operand(const Builder *builder, Definition *definition, int place,
                              int32_t operand) {
    definition->operands[place] = operand;
    definition->rows = (int32_t)larger(definition->rows, defined(builder, operand)->rows);
    definition->cols = (int32_t)larger(definition->cols, defined(builder, operand)->cols);
}

int32_t arithmetic_value(Builder *builder, Opcode opcode, int32_t a, int32_t b) {
    Definition definition = definition_like(builder, VALUE_ARITHMETIC, a);
    definition.opcode = opcode;
    if (b != NONE) {
        broadcast_operand(builder, &definition, 1, b);
    }
    const Definition *left = defined(builder, a);
    const Definition *right = defined(builder, b == NONE ? a : b);
    if (left->kind == VALUE_CONSTANT && right->kind == VALUE_CONSTANT) {
        uint64_t bits = opcode_apply(opcode, left->type, left->bits, right->bits, 0);
        return constant_value(builder, number_of_bits(left->type, bits), definition.rows,
                              definition.cols);
    }
    return share_value(builder, definition);
}

int32_t operand_value(Builder *builder, const Node *node, int place) {
    return cast_value(builder, expression_value(builder, node_operand(node, place)),
                      node->shape.type);
}

static int32_t ternary_value(Builder *builder, Definition definition, int32_t a, int32_t b,
                             int32_t c) {
    broadcast_operand(builder, &definition, 0, a);
    broadcast_operand(builder, &definition, 1, b);
    broadcast_operand(builder, &definition, 2, c);
    return share_value(builder, definition);
}

static int32_t elementwise_value(Builder *builder, const Node *node) {
    const Opcode opcode = form_rules[node->form].opcode;
    const int32_t a = operand_value(builder, node, 0);
    const int32_t b = opcode_rules[opcode].operands > 1 ? operand_value(builder, node, 1) : NONE;
    if (opcode_rules[opcode].operands < 3) {
        return arithmetic_value(builder, opcode, a, b);
    }
    Definition definition = definition_like(builder, VALUE_ARITHMETIC, a);
    definition.opcode = opcode;
    return ternary_value(builder, definition, a, b, operand_value(builder, node, 2));
}

static int32_t power_value(Builder *builder, const Node *node) {
    const Shape shape = node->shape;
    int32_t base = expression_value(builder, node->operands);
    int64_t exponent = node_integer(node->operands->next);
    if (exponent == 0) {
        return constant_value(builder, number_cast(integer_number(1), shape.type), shape.rows,
                              shape.cols);
    }
    int32_t power = base;
    for (int64_t factors = 1; factors < exponent; factors++) {
        power = arithmetic_value(builder, OPCODE_MULTIPLY, power, base);
    }
    return power;
}

int32_t selected_value(Builder *builder, int32_t condition, int32_t a, int32_t b) {
    return ternary_value(builder, definition_of(VALUE_SELECT, defined(builder, a)->type, 1, 1),
                         condition, a, b);
}

static int32_t where_value(Builder *builder, const Node *node) {
    const int32_t condition = expression_value(builder, node->operands);
    const int32_t chosen = operand_value(builder, node, 1);
    return selected_value(builder, condition, chosen, operand_value(builder, node, 2));
}

int32_t counting_value(Builder *builder, ValueKind kind, int64_t rows, int64_t cols) {
    return share_value(builder, definition_of(kind, TYPE_I64, rows, cols));
}

static int32_t pattern_value(Builder *builder, const Node *node) {
    const Shape shape = node->shape;
    if (node->form == FORM_ZEROS || node->form == FORM_ONES) {
        Number number = number_cast(integer_number(node->form == FORM_ONES), shape.type);
        return constant_value(builder, number, shape.rows, shape.cols);
    }
    ValueKind kind = node->form == FORM_COL_INDEX ? VALUE_COL : VALUE_ROW;
    int32_t value = counting_value(builder, kind, shape.rows, shape.cols);
    if (node->form == FORM_IDENTITY) {
        int32_t cols = counting_value(builder, VALUE_COL, shape.rows, shape.cols);
        value = arithmetic_value(builder, OPCODE_EQUAL, value, cols);
    }
    return cast_value(builder, value, shape.type);
}

// With its number and stream, a draw is as pure as any other value.
static int32_t draw_value(Builder *builder, const Node *node) {
    Affine number = {.constant = node->draw,
                     .adds_era = builder->in_trials && has_far_trials(builder->compiler)};
    for (int depth = builder->in_trials ? 1 : 0; depth < builder->depth; depth++) {
        affine_add_round(&number, builder, depth, builder->open[depth].clause->draws_per_round);
    }
    const Shape shape = node->shape;
    Definition definition = definition_of(VALUE_DRAW, shape.type, shape.rows, shape.cols);
    definition.draw = node;
    definition.operands[0] = affine_value(builder, number);
    definition.operands[1] = affine_value(
        builder, (Affine){.constant = builder->in_trials, .adds_trial = builder->in_trials});
    return add_value(builder, definition);
}

static Linear without_idle_steps(Linear linear, int64_t rows, int64_t cols) {
    return (Linear){linear.offset, rows == 1 ? 0 : linear.per_row, cols == 1 ? 0 : linear.per_col};
}

static const Linear BY_ROW = {0, 1, 0}, BY_COL = {0, 0, 1};

static int32_t view_value(Builder *builder, int32_t operand, int64_t rows, int64_t cols, Linear row,
                          Linear col) {
    const Definition from = *defined(builder, operand);
    if (from.kind == VALUE_CONSTANT) {
        return constant_value(builder, number_of_bits(from.type, from.bits), rows, cols);
    }
    if (from.rows == 1 && from.cols == 1 && rows == 1 && cols == 1) {
        return operand;
    }
    Definition definition = definition_of(VALUE_VIEW, from.type, rows, cols);
    definition.operands[0] = operand;
    definition.view.row = without_idle_steps(row, rows, cols);
    definition.view.col = without_idle_steps(col, rows, cols);
    return share_value(builder, definition);
}

int32_t transposed_value(Builder *builder, int32_t operand) {
    const Definition *from = defined(builder, operand);
    return view_value(builder, operand, from->cols, from->rows, BY_COL, BY_ROW);
}

int32_t reshaped_value(Builder *builder, int32_t operand, int64_t rows, int64_t cols) {
    const Definition from = *defined(builder, operand);
    if (rows == from.rows) {
        return operand;
    }
    if (rows == from.cols && smaller(rows, cols) == 1) {
        return transposed_value(builder, operand);
    }
    Definition definition = definition_of(VALUE_RESHAPE, from.type, rows, cols);
    definition.operands[0] = operand;
    return share_value(builder, definition);
}

int32_t gathered_value(Builder *builder, int32_t source, int32_t rows, int32_t cols) {
    Definition definition = definition_of(VALUE_GATHER, defined(builder, source)->type, 1, 1);
    definition.operands[0] = source;
    broadcast_operand(builder, &definition, 1, rows);
    broadcast_operand(builder, &definition, 2, cols);
    return share_value(builder, definition);
}

static int32_t rearranged_value(Builder *builder, const Node *node) {
    const int32_t operand = expression_value(builder, node->operands);
    const int32_t rows = node->shape.rows;
    const int32_t cols = node->shape.cols;
    if (node->form == FORM_FLIPUD) {
        return view_value(builder, operand, rows, cols, (Linear){rows - 1, -1, 0}, BY_COL);
    }
    if (node->form == FORM_FLIPLR) {
        return view_value(builder, operand, rows, cols, BY_ROW, (Linear){cols - 1, 0, -1});
    }
    return node->form == FORM_TRANSPOSE ? transposed_value(builder, operand)
                                        : reshaped_value(builder, operand, rows, cols);
}

// Whether a subscript is a slice or a constant, which a view can follow.
static bool as_linear(const Node *subscript, int64_t length, Linear step, Linear *linear) {
    if (subscript->form == FORM_SLICE) {
        *linear = (Linear){(int32_t)subscript->first, step.per_row, step.per_col};
    } else if (node_is_constant(subscript)) {
        *linear = (Linear){(int32_t)((node_integer(subscript) % length + length) % length), 0, 0};
    }
    return subscript->form == FORM_SLICE || node_is_constant(subscript);
}

int32_t subscript_value(Builder *builder, const Node *subscript, ValueKind counted) {
    if (subscript->form != FORM_SLICE) {
        return expression_value(builder, subscript);
    }
    int32_t count = counting_value(builder, counted, subscript->shape.rows, subscript->shape.cols);
    return arithmetic_value(builder, OPCODE_ADD, count,
                            integer_value(builder, subscript->first, TYPE_I64));
}

static int32_t indexed_value(Builder *builder, const Node *node) {
    const Shape shape = node->shape;
    const Node *source = node->operands;
    const int32_t operand = expression_value(builder, source);
    Linear row;
    Linear col;
    if (as_linear(source->next, source->shape.rows, BY_ROW, &row) &&
        as_linear(source->next->next, source->shape.cols, BY_COL, &col)) {
        return view_value(builder, operand, shape.rows, shape.cols, row, col);
    }
    const int32_t rows = subscript_value(builder, source->next, VALUE_ROW);
    return gathered_value(builder, operand, rows,
                          subscript_value(builder, source->next->next, VALUE_COL));
}

int32_t reduce_once(Builder *builder, int32_t operand, Reduction reduction, Axis axis, Type type) {
    enum { MOST_UNTILED_BYTES = 21 << 10 };
    const int64_t rows = defined(builder, operand)->rows;
    const int64_t cols = defined(builder, operand)->cols;
    const bool tiled = rows * cols > TILE_ELEMENTS ||
                       reduction_bytes(axis, type, rows, cols, false) > MOST_UNTILED_BYTES;
    const Tiling tiles =
        tiled ? tiling_for_reduction(axis, rows, cols) : (Tiling){.down = 1, .across = 1};
    Definition definition =
        definition_of(VALUE_REDUCE, type, axis == AXIS_ALONG_ROWS ? rows : tiles.down,
                      axis == AXIS_DOWN_COLUMNS ? cols : tiles.across);
    definition.operands[0] = operand;
    definition.reduce.reduction = reduction;
    definition.reduce.axis = axis;
    definition.reduce.tiled = tiled;
    return share_value(builder, definition);
}

// The pairwise tree over so many terms from the first, as element-wise arithmetic.
static int32_t written_out_tree(Builder *builder, int32_t partials, int32_t first, int32_t count) {
    const Definition from = *defined(builder, partials);
    if (count == 1 && from.reduce.axis == AXIS_DOWN_COLUMNS) {
        return view_value(builder, partials, 1, from.cols, (Linear){first, 0, 0}, BY_COL);
    }
    if (count == 1) {
        return view_value(builder, partials, from.rows, 1, BY_ROW, (Linear){first, 0, 0});
    }
    int32_t half = 1;
    while (2 * half < count) {
        half *= 2;
    }
    const int32_t left = written_out_tree(builder, partials, first, half);
    const int32_t right = written_out_tree(builder, partials, first + half, count - half);
    const Opcode opcode = from.reduce.reduction == REDUCE_MIN   ? OPCODE_MINIMUM
                          : from.reduce.reduction == REDUCE_MAX ? OPCODE_MAXIMUM
                                                                : OPCODE_ADD;
    return arithmetic_value(builder, opcode, left, right);
}

// A few partial results are combined by whatever uses them, which saves a kernel.
int32_t reduce_to(Builder *builder, int32_t value, Reduction reduction, Shape result) {
    enum { FEW_PARTIALS = 8 };
    const Compiler *compiler = builder->compiler;
    const Axis axis = shape_elements(result) == 1 ? AXIS_ALL
                      : result.rows == 1          ? AXIS_DOWN_COLUMNS
                                                  : AXIS_ALONG_ROWS;
    while (value_elements(value_at(compiler, value)) > shape_elements(result)) {
        value = reduce_once(builder, value, reduction, axis, result.type);
        const int64_t terms = value_elements(value_at(compiler, value)) / shape_elements(result);
        if (terms > 1 && terms <= FEW_PARTIALS && !compiler->options->unfused) {
            value = written_out_tree(builder, value, 0, (int32_t)terms);
        }
    }
    return cast_value(builder, value, result.type);
}

static int32_t reduced_value(Builder *builder, Form form, int32_t operand, Shape result) {
    const Definition from = *defined(builder, operand);
    if (form == FORM_TRACE) {
        operand = view_value(builder, operand, 1, from.cols, BY_COL, BY_COL);
    } else if (form == FORM_NORM) {
        operand = arithmetic_value(builder, OPCODE_MULTIPLY, operand, operand);
    }
    Reduction reduction = form == FORM_MIN   ? REDUCE_MIN
                          : form == FORM_MAX ? REDUCE_MAX
                                             : REDUCE_SUM;
    int32_t total = reduce_to(builder, operand, reduction, result);
    if (form == FORM_MEAN) {
        int64_t terms = (int64_t)from.rows * from.cols / shape_elements(result);
        return arithmetic_value(builder, OPCODE_DIVIDE, total,
                                integer_value(builder, terms, result.type));
    }
    return form == FORM_NORM ? arithmetic_value(builder, OPCODE_SQRT, total, NONE) : total;
}

// Whether a value is element-wise work on rows, columns and scalars, so that no matrix of its size
// lies behind it. It then costs the same in either order of its elements.
static bool is_outer_combination(const Builder *builder, int32_t value, int depth) {
    const Definition *is = defined(builder, value);
    if (is->rows == 1 || is->cols == 1) {
        return true;
    }
    bool holds =
        depth > 0 && is->block == builder->block &&
        (is->kind == VALUE_ARITHMETIC || is->kind == VALUE_CAST || is->kind == VALUE_SELECT);
    for (int i = 0; holds && i < 3 && is->operands[i] != NONE; i++) {
        holds = is_outer_combination(builder, is->operands[i], depth - 1);
    }
    return holds;
}

// Reading along memory is faster, so a transpose is moved outside a reduction along an axis. The
// columns of a tall, narrow matrix that need not be read are likewise reduced as long rows.
static int32_t reduction_value(Builder *builder, const Node *node) {
    enum { LOOKED_THROUGH = 3 };
    const Node *operand = node->operands;
    const Shape shape = node->shape;
    const Shape turned = {shape.cols, shape.rows, shape.type, false};
    const bool has_axis = shape_elements(shape) > 1;
    int32_t value = NONE;
    if (has_axis && operand->form == FORM_TRANSPOSE && operand->meaning == MEANING_COMPUTED) {
        value = expression_value(builder, operand->operands);
    } else {
        value = expression_value(builder, operand);
        if (!has_axis || shape.rows > 1 || shape.cols > NARROW_COLUMNS ||
            shape_elements(operand->shape) <= TILE_ELEMENTS ||
            !is_outer_combination(builder, value, LOOKED_THROUGH)) {
            return reduced_value(builder, node->form, value, shape);
        }
        value = transposed_value(builder, value);
    }
    return transposed_value(builder, reduced_value(builder, node->form, value, turned));
}

// Lanes that share the right factor make one tall product, if their rows follow each other. A few
// rows alone would leave most of a tile empty, so a transposed factor is then worth a copy.
static bool wants_dense_left(const Builder *builder, const Value *product) {
    enum { FEW_ROWS = 24 };
    const Value *left = value_at(builder->compiler, product->is.operands[0]);
    const Value *right = value_at(builder->compiler, product->is.operands[1]);
    return left->per_lane && !right->per_lane && left->is.kind == VALUE_VIEW &&
           left->is.view.row.per_col != 0 && product->is.rows > 1 && product->is.rows <= FEW_ROWS &&
           is_tuned(builder->compiler, product);
}

// X @ S is the transpose of S.T @ X.T. The checker has cut S into factors in that sense.
static int32_t sparse_product_value(Builder *builder, const Node *node, bool turned) {
    const Known *knowns = builder->compiler->workunit->knowns;
    int32_t value = operand_value(builder, node, !turned);
    value = turned ? transposed_value(builder, value) : value;
    for (int32_t known = node->matrix; known != NONE; known = knowns[known].factor.next) {
        Definition definition =
            definition_of(VALUE_SPARSE, node->shape.type, knowns[known].factor.rows,
                          defined(builder, value)->cols);
        definition.operands[0] = preset_value(builder, known);
        definition.operands[1] = preset_value(builder, known + 1);
        definition.operands[2] = value;
        definition.sparse = knowns[known].factor.shape;
        value = share_value(builder, definition);
    }
    return turned ? transposed_value(builder, value) : value;
}

static int32_t product_value(Builder *builder, const Node *node) {
    if (sparse_operand(node)) {
        return sparse_product_value(builder, node, sparse_operand(node) != node->operands);
    }
    const Shape shape = node->shape;
    Value product = {.is = definition_of(VALUE_PRODUCT, shape.type, shape.rows, shape.cols),
                     .per_lane = builder->in_trials};
    product.is.fixed = node->form == FORM_FIXED_PRODUCT;
    int32_t *operands = product.is.operands;
    operands[0] = operand_value(builder, node, 0);
    operands[1] = operand_value(builder, node, 1);
    if (wants_dense_left(builder, &product)) {
        operands[0] = share_value(builder, definition_like(builder, VALUE_COPY, operands[0]));
    }
    return share_value(builder, product.is);
}

static int32_t computed_value(Builder *builder, const Node *node) {
    switch (form_rules[node->form].family) {
    case FAMILY_ELEMENTWISE: return elementwise_value(builder, node);
    case FAMILY_POWER: return power_value(builder, node);
    case FAMILY_WHERE: return where_value(builder, node);
    case FAMILY_CAST: return operand_value(builder, node, 0);
    case FAMILY_PATTERN: return pattern_value(builder, node);
    case FAMILY_RANDOM: return draw_value(builder, node);
    case FAMILY_REARRANGEMENT: return rearranged_value(builder, node);
    case FAMILY_INDEX: return indexed_value(builder, node);
    case FAMILY_REDUCTION: return reduction_value(builder, node);
    case FAMILY_PRODUCT: return product_value(builder, node);
    case FAMILY_EXTREME: return extreme_place_value(builder, node);
    case FAMILY_SEQUENCE: return sequence_value(builder, node);
    case FAMILY_JOIN: return joined_value(builder, node);
    case FAMILY_ASSIGNMENT: return assigned_value(builder, node);
    case FAMILY_LIBRARY:
    case FAMILY_OTHER: break; // the checker has given these their meanings
    }
    assert(false);
    return 0;
}

// The window's entries lie one above another.
static int32_t entry_value(Builder *builder, const Node *node) {
    const int32_t slot = affine_value(builder, (Affine){.adds_slot = true});
    const int32_t rows = arithmetic_value(
        builder, OPCODE_ADD, with_integer(builder, OPCODE_MULTIPLY, slot, node->shape.rows),
        counting_value(builder, VALUE_ROW, node->shape.rows, 1));
    const int32_t cols = counting_value(builder, VALUE_COL, 1, node->shape.cols);
    return gathered_value(builder, preset_value(builder, node->matrix), rows, cols);
}

static int32_t variable_value(Builder *builder, int32_t assignment) {
    const Binding *binding = &builder->bindings[assignment];
    return binding->formula_steps > 0
               ? expression_value(builder, builder->clauses[assignment].value)
               : binding->value;
}

int32_t expression_value(Builder *builder, const Node *node) {
    if (builder->compiler->failed) {
        return 0;
    }
    switch ((Meaning)node->meaning) {
    case MEANING_CONSTANT: return constant_value(builder, node_number(node), 1, 1);
    case MEANING_LOOP_INDEX: return loop_index_value(builder, node->loop_depth);
    case MEANING_MATRIX: return preset_value(builder, node->matrix);
    case MEANING_ENTRY: return entry_value(builder, node);
    case MEANING_VARIABLE: return variable_value(builder, node->assignment);
    case MEANING_COMPUTED:
    case MEANING_TYPE:
    case MEANING_SPARSE:
    case MEANING_TEXT: break;
    }
    return computed_value(builder, node);
}

// Fusion: gathers values into passes over memory.
//
// First some values become roots: those that must be stored, and those that would cost too much to
// compute wherever they are read. Each root then takes with it the values between itself and
// earlier roots, its cone, into a pass of its shape. That is an earlier pass where the order
// allows, so one pass may span statements and give several results.
#include "base/numbers.h"
#include "lower/graph.h"

// Weights are machine instructions for one element, counted as if nothing in a cone were shared.
enum {
    LOAD_WEIGHT = 4,
    MOST_PATTERN_WEIGHT = 32,
    MOST_CHEAP_WEIGHT = 10,      // about what storing and loading it would cost
    MOST_SCALAR_WEIGHT = 64,     // which a thread works out once for all its elements
    SPREAD_WEIGHT_PER_BYTE = 25, // the most, for a large matrix that is made from small ones
    MOST_CONE_WEIGHT = 200,      // so it reads at most 50 arrays
    MOST_PASS_WEIGHT = 400,
    MOST_FED_WEIGHT = 1000, // of a pass, if its parts have work in common
    MOST_PASS_ARRAYS = MAX_KERNEL_BUFFERS - 2,
};

static bool is_in_memory(const Value *value) {
    return value->is.kind == VALUE_PRESET || value->is.kind == VALUE_CARRIED ||
           value->is.kind == VALUE_EXIT;
}

static bool reads_stored_views(const Value *value) {
    return reads_whole_lines(value) || value->is.kind == VALUE_RESHAPE;
}

static int operand_count(const Value *value) {
    if (has_operand_twice(value)) {
        return 1;
    }
    int count = 0;
    while (count < 3 && value->is.operands[count] != NONE) {
        count++;
    }
    return count;
}

// The value that is really read for an operand.
static Value *input_of(const Compiler *compiler, const Value *value, int place) {
    int32_t operand = value->is.operands[place];
    if (reads_whole_lines(value)) {
        operand = (int32_t)stored_view(compiler, operand, value->is.block).array;
    }
    return value_at(compiler, operand);
}

// Whether each element of a value needs just the same element of an operand.
static bool reads_own_element(const Compiler *compiler, const Value *value, int place) {
    const Value *operand = value_at(compiler, value->is.operands[place]);
    const Value *domain = value_domain(compiler, value);
    bool rearranges =
        reads_stored_views(value) || value->is.kind == VALUE_VIEW ||
        ((value->is.kind == VALUE_GATHER || value->is.kind == VALUE_SCATTER) && place == 0);
    return !rearranges && operand->is.rows == domain->is.rows &&
           operand->is.cols == domain->is.cols;
}

static void store(const Compiler *compiler, Value *value) {
    value = value_at(compiler, value_home(compiler, (int32_t)(value - compiler->values.at)));
    value->live = value->stored = true;
    value->root = !is_in_memory(value);
}

static void mark_live(Compiler *compiler) {
    for (int32_t i = 0; i < compiler->holdings.count; i++) {
        if (holding_is_kept(compiler, &compiler->holdings.at[i])) {
            store(compiler, value_at(compiler, compiler->holdings.at[i].value));
        }
    }
    for (int32_t i = 0; i < 2 * compiler->program->output_count; i++) {
        store(compiler, value_at(compiler, compiler->output_values[i]));
    }
    for (int32_t i = compiler->values.count - 1; i >= 0; i--) {
        Value *value = value_at(compiler, i);
        const ValueKind kind = value->is.kind;
        if (kind == VALUE_OUTPUT || kind == VALUE_CARRIED ||
            (kind == VALUE_COPY && value->is.carried != 0)) {
            store(compiler, value);
        }
        if (value->live && kind == VALUE_SCATTER) {
            store(compiler, value);
            store(compiler, input_of(compiler, value, 0));
        }
        for (int place = 0; value->live && place < operand_count(value); place++) {
            Value *input = input_of(compiler, value, place);
            input->live = true;
            input->uses++;
            if (is_in_memory(value) || reads_stored_views(value)) {
                store(compiler, input);
            }
        }
    }
}

static bool is_leaf(const Value *value) {
    return is_in_memory(value) || (value->root && !value->pattern);
}

static int32_t weight_as_input(const Value *input) {
    return is_leaf(input) ? LOAD_WEIGHT : input->weight;
}

// A kernel with tiles has no stage of another shape, so there a stored scalar would cost the loop
// its place in the kernel.
static int most_scalar_weight(const Compiler *compiler, const Value *value) {
    const int32_t index = compiler->blocks.at[value->is.block].loop;
    const Loop *loop = index == NONE ? NULL : &compiler->loops.at[index];
    return loop && loop->mode == MODE_LAUNCHED && loop->has_large_value ? MOST_CONE_WEIGHT
                                                                        : MOST_SCALAR_WEIGHT;
}

// Whether computing it many times over, for any elements, costs no more than loading it.
static bool is_light(const Compiler *compiler, const Value *value) {
    int most = value_elements(value) == 1 ? most_scalar_weight(compiler, value) : MOST_CHEAP_WEIGHT;
    return value->pattern || (!value->anchored && value->weight <= most);
}

// Whether it is large, and made from much smaller ones, which stay in cache.
static bool is_spread(const Value *value) {
    return value_elements(value) > larger(TILE_ELEMENTS, 8 * (int64_t)value->largest_input);
}

// A value of an earlier block may rest on what no checkpoint holds any more; but the sources of a
// hoisted value stay live through its loop.
static bool can_be_inlined(const Compiler *compiler, const Value *value, int place) {
    const Value *input = input_of(compiler, value, place);
    if (input->pattern) {
        return true;
    }
    if (compiler->options->unfused) {
        return input->is.kind == VALUE_VIEW && input->is.block == value->is.block;
    }
    if (input->is.block != value->is.block) {
        const int most = is_spread(input) ? MOST_PATTERN_WEIGHT : MOST_CHEAP_WEIGHT;
        return compiler->blocks.at[input->is.block].preamble_of != NONE && !input->anchored &&
               input->weight <= most;
    }
    return reads_own_element(compiler, value, place) || is_light(compiler, input) ||
           (input->uses == 1 && !input->anchored && value_elements(value) <= value_elements(input));
}

static void keep_cone_small(const Compiler *compiler, Value *value) {
    for (;;) {
        Value *heaviest = NULL;
        value->weight =
            operand_count(value) == 0 ? 0 : (int32_t)larger(1, value_cost(compiler, value));
        for (int place = 0; place < operand_count(value); place++) {
            Value *input = input_of(compiler, value, place);
            value->weight += weight_as_input(input);
            if (!is_leaf(input) && !input->pattern &&
                (!heaviest || input->weight > heaviest->weight)) {
                heaviest = input;
            }
        }
        if (value->weight <= MOST_CONE_WEIGHT || !heaviest) {
            return;
        }
        heaviest->root = true;
    }
}

static bool can_be_pattern(const Compiler *compiler, const Value *value) {
    const ValueKind kind = value->is.kind;
    bool is_arithmetic = kind == VALUE_ARITHMETIC || kind == VALUE_CAST || kind == VALUE_SELECT ||
                         kind == VALUE_GATHER;
    return operand_count(value) == 0 || kind == VALUE_VIEW ||
           (is_arithmetic && !compiler->options->unfused);
}

static void classify(const Compiler *compiler, Value *value) {
    value->pattern = can_be_pattern(compiler, value) && value->weight <= MOST_PATTERN_WEIGHT;
    value->anchored = value->is.kind == VALUE_DRAW || reads_whole_lines(value);
    for (int place = 0; place < operand_count(value); place++) {
        const Value *input = input_of(compiler, value, place);
        value->pattern = value->pattern && input->pattern;
        value->anchored |=
            !is_leaf(input) && (input->anchored || (input->uses > 1 && !input->cheap));
        const int64_t read = is_leaf(input) ? value_elements(input) : input->largest_input;
        value->largest_input = (int32_t)smaller(larger(value->largest_input, read), INT32_MAX);
    }
    value->cheap = is_light(compiler, value) ||
                   (is_spread(value) && !value->anchored &&
                    value->weight <= SPREAD_WEIGHT_PER_BYTE * type_size(value->is.type));
}

static void choose_roots(Compiler *compiler) {
    for (Value *value = compiler->values.at; value < compiler->values.at + compiler->values.count;
         value++) {
        if (!value->live || is_in_memory(value)) {
            continue;
        }
        for (int place = 0; place < operand_count(value); place++) {
            Value *input = input_of(compiler, value, place);
            input->root |= !is_in_memory(input) && !can_be_inlined(compiler, value, place);
        }
        keep_cone_small(compiler, value);
        classify(compiler, value);
        if (value->is.kind == VALUE_REDUCE || is_tuned(compiler, value)) {
            store(compiler, value);
        }
    }
}

// Placing

typedef struct Cone {
    int32_t root;
    int32_t earliest; // pass that can take it
    int32_t related;  // the latest pass that computes or reads one of its leaves
    int32_t weight, arrays;
    int32_t members[MOST_CONE_WEIGHT + 1]; // that its pass will be the one to compute
    int32_t leaves[MOST_CONE_WEIGHT];
    int member_count, leaf_count;
} Cone;

static void add_leaf(const Compiler *compiler, Cone *cone, Value *leaf, bool own_element) {
    if (leaf->pass != NONE) {
        const Pass *pass = &compiler->passes.at[leaf->pass];
        bool same_sweep =
            own_element && leaf->is.kind != VALUE_REDUCE && pass->tuned == NONE && !pass->scatters;
        cone->earliest = (int32_t)larger(cone->earliest, leaf->pass + !same_sweep);
    }
    cone->related = (int32_t)larger(cone->related, larger(leaf->pass, leaf->last_reader));
    if (leaf->visit != cone->root) {
        leaf->visit = cone->root;
        cone->leaves[cone->leaf_count++] = (int32_t)(leaf - compiler->values.at);
        cone->weight += LOAD_WEIGHT;
        cone->arrays++;
    }
}

static void add_to_cone(const Compiler *compiler, Cone *cone, Value *value, bool own_element) {
    const int32_t index = (int32_t)(value - compiler->values.at);
    if (own_element && value->visit == cone->root) {
        return;
    }
    value->visit = own_element ? cone->root : value->visit;
    cone->weight += operand_count(value) == 0 ? 0 : (int32_t)larger(1, value_cost(compiler, value));
    if (index == cone->root || (own_element && !value->cheap)) {
        cone->members[cone->member_count++] = index;
        cone->arrays += index == cone->root || value->uses > 1;
    }
    for (int place = 0; place < operand_count(value); place++) {
        Value *input = input_of(compiler, value, place);
        bool is_own = own_element && reads_own_element(compiler, value, place);
        if (reads_stored_views(value) || is_in_memory(input) ||
            (input->pass != NONE && !input->pattern)) {
            add_leaf(compiler, cone, input, is_own);
        } else {
            add_to_cone(compiler, cone, input, is_own);
        }
    }
}

// The pass that a root would have alone.
static Pass pass_for(const Compiler *compiler, const Cone *cone) {
    const Value *root = value_at(compiler, cone->root);
    const Value *domain = value_domain(compiler, root);
    const bool reduces = root->is.kind == VALUE_REDUCE;
    Pass pass = {.rows = domain->is.rows,
                 .cols = domain->is.cols,
                 .block = root->is.block,
                 .per_lane = root->per_lane,
                 .tiled = reduces ? root->is.reduce.tiled : value_elements(domain) > TILE_ELEMENTS,
                 .tuned = is_tuned(compiler, root) ? cone->root : NONE,
                 .scatters = root->is.kind == VALUE_SCATTER,
                 .reduction = reduces && root->is.reduce.tiled ? cone->root : NONE,
                 .weight = cone->weight,
                 .arrays = cone->arrays,
                 .first_statement = root->statement,
                 .last_statement = root->statement,
                 .first_member = NONE};
    if (reduces) {
        pass.exchanged_bytes = (int32_t)reduction_bytes(root->is.reduce.axis, root->is.type,
                                                        pass.rows, pass.cols, pass.tiled);
    }
    for (int i = 0; i < cone->member_count; i++) {
        int32_t statement = value_at(compiler, cone->members[i])->statement;
        pass.first_statement = (int32_t)smaller(pass.first_statement, statement);
    }
    return pass;
}

// What a cone adds to a pass, which may have computed or read some of its leaves.
static Pass addition_to(const Compiler *compiler, int32_t pass, const Cone *cone, Pass alone) {
    for (int i = 0; i < cone->leaf_count; i++) {
        const Value *leaf = value_at(compiler, cone->leaves[i]);
        alone.arrays -= leaf->pass == pass || leaf->last_reader == pass;
        alone.weight -= leaf->pass == pass ? LOAD_WEIGHT : 0;
    }
    return alone;
}

static bool can_join(const Compiler *compiler, int32_t index, const Cone *cone, const Pass *alone) {
    const Pass *pass = &compiler->passes.at[index];
    if (pass->block != alone->block || pass->rows != alone->rows || pass->cols != alone->cols ||
        pass->tiled != alone->tiled || pass->tuned != NONE || alone->tuned != NONE ||
        pass->scatters || alone->scatters) {
        return false;
    }
    const Pass more = addition_to(compiler, index, cone, *alone);
    const bool is_fed = more.weight < alone->weight || (pass->tiled && index == cone->related);
    // Small stages share local memory with the arrays of their kernel.
    const int most_bytes = pass->tiled ? EXCHANGED_BYTES
                           : is_fed    ? EXCHANGED_BYTES * 3 / 4
                                       : EXCHANGED_BYTES / 3;
    const bool same_tiles = pass->reduction == NONE || more.reduction == NONE ||
                            value_at(compiler, pass->reduction)->is.reduce.axis ==
                                value_at(compiler, more.reduction)->is.reduce.axis;
    return same_tiles &&
           pass->weight + more.weight <= (is_fed ? MOST_FED_WEIGHT : MOST_PASS_WEIGHT) &&
           pass->arrays + more.arrays <= MOST_PASS_ARRAYS &&
           (more.exchanged_bytes == 0 ||
            pass->exchanged_bytes + more.exchanged_bytes <= most_bytes);
}

// Joining an early pass makes a value live longer, which is worth it only if that saves reading
// memory, or if the value is small.
static int32_t find_pass(const Compiler *compiler, const Cone *cone, const Pass *alone) {
    enum { LOOK_BACK = 16, SMALL_VALUE = 1 << 18 };
    const int32_t count = compiler->passes.count;
    const bool is_small = (int64_t)alone->rows * alone->cols <= SMALL_VALUE;
    for (int32_t i = (int32_t)larger(cone->earliest, count - LOOK_BACK); i < count; i++) {
        if ((is_small || i == cone->related || i == count - 1) &&
            can_join(compiler, i, cone, alone)) {
            return i;
        }
    }
    return NONE;
}

static void join(Pass *pass, const Pass *other) {
    pass->reduction = (int32_t)larger(pass->reduction, other->reduction);
    pass->weight += other->weight;
    pass->arrays += other->arrays;
    pass->exchanged_bytes += other->exchanged_bytes;
    pass->first_statement = (int32_t)smaller(pass->first_statement, other->first_statement);
    pass->last_statement = (int32_t)larger(pass->last_statement, other->last_statement);
}

// Tuned work on shared matrices is done once for all lanes, wherever it stands.
static bool has_input_per_lane(const Compiler *compiler, const Value *value) {
    return input_of(compiler, value, 0)->per_lane ||
           input_of(compiler, value, value->is.operands[1] != NONE)->per_lane;
}

static void place_root(Compiler *compiler, int32_t root) {
    Value *value = value_at(compiler, root);
    if (is_tuned(compiler, value)) {
        value->per_lane = has_input_per_lane(compiler, value);
    }
    Cone cone;
    cone.root = root;
    cone.related = NONE;
    cone.earliest = cone.weight = cone.arrays = cone.member_count = cone.leaf_count = 0;
    value->visit = NONE;
    add_to_cone(compiler, &cone, value, true);
    const Pass alone = pass_for(compiler, &cone);
    int32_t pass = compiler->options->unfused ? NONE : find_pass(compiler, &cone, &alone);
    if (pass == NONE) {
        pass = APPEND(compiler, compiler->passes, alone);
        APPEND(compiler, compiler->schedule, (Item){ITEM_PASS, pass});
    } else {
        const Pass more = addition_to(compiler, pass, &cone, alone);
        join(&compiler->passes.at[pass], &more);
    }
    for (int i = 0; i < cone.member_count; i++) {
        value_at(compiler, cone.members[i])->pass = pass;
    }
    for (int i = 0; i < cone.leaf_count; i++) {
        value_at(compiler, cone.leaves[i])->last_reader = pass;
    }
    value->visit = NONE;
}

static void schedule_item(Compiler *compiler, Item item) {
    switch (item.kind) {
    case ITEM_BLOCK:
        for (int32_t i = compiler->blocks.at[item.index].first_value;
             i != NONE && !compiler->failed; i = value_at(compiler, i)->next) {
            if (value_at(compiler, i)->root) {
                place_root(compiler, i);
            }
        }
        break;
    case ITEM_CUT:
        compiler->cuts.at[item.index].place = compiler->schedule.count;
        if (compiler->cuts.at[item.index].kept) {
            APPEND(compiler, compiler->schedule, item);
        }
        break;
    case ITEM_LOOP:
        compiler->loops.at[item.index].start = APPEND(compiler, compiler->schedule, item);
        break;
    case ITEM_END:
        compiler->loops.at[item.index].end = APPEND(compiler, compiler->schedule, item);
        break;
    case ITEM_PASS: break;
    }
}

static void list_members(Compiler *compiler) {
    for (int32_t i = compiler->values.count - 1; i >= 0; i--) {
        Value *value = value_at(compiler, i);
        value->visit = NONE;
        if (value->pass != NONE) {
            value->next = compiler->passes.at[value->pass].first_member;
            compiler->passes.at[value->pass].first_member = i;
        }
    }
}

void fuse_values(Compiler *compiler) {
    mark_live(compiler);
    choose_roots(compiler);
    for (int32_t i = 0; i < compiler->outline.count; i++) {
        schedule_item(compiler, compiler->outline.at[i]);
    }
    if (!compiler->failed) {
        list_members(compiler);
    }
}

// Writes a kernel's stages and loops. A stage's code is written out once for each of the thread's
// slots; what the slots have in common becomes one line, as equal lines always do.
#include "base/memory.h"
#include "base/numbers.h"
#include "codegen/generator.h"

#include <stddef.h>
#include <stdlib.h>

// An i32 value is also kept as an index, so that addresses made from it can be compared.
typedef struct Value {
    Register held;
    Index index;
} Value;

static Register argument(ThreadCode *code, size_t offset) {
    Line line = line_of(LINE_ARGUMENT, TYPE_I64);
    line.immediate = (int64_t)offset;
    return code_add(code, line);
}

static Register launch_round(ThreadCode *code, int depth) {
    Line line = line_of(LINE_ROUND, TYPE_I64);
    line.immediate = depth;
    return code_add(code, line);
}

// Points

static void locate_in_part(const Generator *generator, int slot, Point *point) {
    ThreadCode *code = generator->code;
    const Layout *layout = &generator->layout;
    const Index member = layout->solo ? index_constant(0) : generator->member;
    const int run = slot / layout->width;
    const Index in_run = index_constant(slot % layout->width);
    if (layout->stacked) {
        const int64_t across = layout->cols / layout->width;
        point->part_row =
            index_add(code, index_constant(run), layout->runs, index_divide(code, member, across));
        point->part_col =
            index_add(code, in_run, layout->width, index_modulo(code, member, across));
        point->part_element = index_add(code, point->part_col, layout->cols, point->part_row);
        point->in_part = index_below(code, point->part_row, layout->rows);
        return;
    }
    const Index first = index_constant(layout->solo ? run : (int64_t)run * generator->teams.size);
    const Index element = index_add(code, in_run, layout->width, index_add(code, first, 1, member));
    point->part_element = element;
    point->part_row =
        layout->rows == 1 ? index_constant(0) : index_divide(code, element, layout->cols);
    point->part_col = layout->rows == 1 ? element : index_modulo(code, element, layout->cols);
    point->in_part = index_below(code, element, layout->rows * layout->cols);
}

static void locate_in_flat_tile(const Generator *generator, Point *point) {
    ThreadCode *code = generator->code;
    const Stage *stage = generator->stage;
    const Index element =
        index_add(code, point->part_element, generator->kernel->tiling.cols, generator->tile);
    point->element = element;
    point->row = stage->rows == 1 ? index_constant(0) : index_divide(code, element, stage->cols);
    point->col = stage->rows == 1 ? element : index_modulo(code, element, stage->cols);
    point->in_matrix =
        both(code, point->in_part, index_below(code, element, stage->rows * stage->cols));
}

static void locate_in_rectangle(const Generator *generator, Point *point) {
    ThreadCode *code = generator->code;
    const Tiling *tiling = &generator->kernel->tiling;
    const Stage *stage = generator->stage;
    point->row = index_add(code, point->part_row, tiling->rows,
                           index_divide(code, generator->tile, tiling->across));
    point->col = index_add(code, point->part_col, tiling->cols,
                           index_modulo(code, generator->tile, tiling->across));
    point->element = index_add(code, point->col, stage->cols, point->row);
    const Register has_row = both(code, point->in_part, index_below(code, point->row, stage->rows));
    point->in_matrix = both(code, has_row, index_below(code, point->col, stage->cols));
}

static void locate(Generator *generator, int slot) {
    Point *point = &generator->points[slot];
    locate_in_part(generator, slot, point);
    switch (generator->kernel->tiling.kind) {
    case TILES_FLAT: locate_in_flat_tile(generator, point); break;
    case TILES_RECTANGLES: locate_in_rectangle(generator, point); break;
    case TILES_NONE:
        point->element = point->part_element;
        point->row = point->part_row;
        point->col = point->part_col;
        point->in_matrix = point->in_part;
        break;
    }
}

// Values

static Value value_of(const ThreadCode *code, Register held) {
    int64_t constant = 0;
    const bool is_index = kind_of(code, held) == TYPE_I32 && is_constant(code, held, &constant);
    return (Value){held,
                   is_index ? index_constant(constant) : index_of(held, INT32_MIN, INT32_MAX)};
}

static Value value_of_index(ThreadCode *code, Index index) {
    const Register held = index_value(code, index, TYPE_I32);
    return index_fits_i32(&index) ? (Value){held, index} : value_of(code, held);
}

// The divisor of an operation that divides by a positive constant, or 0.
static int64_t constant_divisor(Opcode opcode, const Index *by) {
    const int64_t constant = by->count == 0 ? by->constant : -1;
    if (opcode == OPCODE_AND) {
        return constant >= 0 && (constant & (constant + 1)) == 0 ? constant + 1 : 0;
    }
    if (opcode == OPCODE_SHIFT_RIGHT) {
        return constant >= 0 && constant < 31 ? INT64_C(1) << constant : 0;
    }
    return opcode == OPCODE_MODULO || opcode == OPCODE_FLOOR_DIVIDE ? larger(0, constant) : 0;
}

// False where the result is no sum of multiples, or might overflow.
static bool combine_indices(ThreadCode *code, Opcode opcode, Index a, Index b, Index *result) {
    const int64_t divisor = constant_divisor(opcode, &b);
    if (divisor > 0 && index_high(&a) - index_low(&a) + divisor <= INT32_MAX) {
        const bool wants_rest = opcode == OPCODE_AND || opcode == OPCODE_MODULO;
        *result = wants_rest ? index_modulo(code, a, divisor) : index_divide(code, a, divisor);
    } else if (opcode == OPCODE_ADD || opcode == OPCODE_SUBTRACT) {
        *result = index_add(code, a, opcode == OPCODE_ADD ? 1 : -1, b);
    } else if (opcode == OPCODE_NEGATE) {
        *result = index_scale(a, -1);
    } else if (opcode == OPCODE_MULTIPLY && (a.count == 0 || b.count == 0)) {
        *result = a.count == 0 ? index_scale(b, a.constant) : index_scale(a, b.constant);
    } else {
        return false;
    }
    return index_fits_i32(result);
}

static Value write_arithmetic(ThreadCode *code, const Instruction *instruction,
                              const Value *values) {
    const Opcode opcode = instruction->opcode;
    Register held[3];
    int64_t bits[3] = {0};
    bool folds = !type_is_float(instruction->type);
    for (int i = 0; i < 3; i++) {
        const int operand = instruction->operands[i];
        held[i] = operand == NO_OPERAND ? NO_REGISTER : values[operand].held;
        folds = folds && (operand == NO_OPERAND || is_constant(code, held[i], &bits[i]));
    }
    if (folds) {
        const uint64_t result = opcode_apply(opcode, instruction->type, (uint64_t)bits[0],
                                             (uint64_t)bits[1], (uint64_t)bits[2]);
        return value_of(code, bits_constant(code, instruction->type, result));
    }
    const Value *a = &values[instruction->operands[0]];
    const Value *b = held[1] == NO_REGISTER ? a : &values[instruction->operands[1]];
    Index index;
    if (instruction->type == TYPE_I32 &&
        combine_indices(code, opcode, a->index, b->index, &index)) {
        return value_of_index(code, index);
    }
    return value_of(code, write_opcode(code, opcode, held[0], held[1], held[2]));
}

static Register write_cast(ThreadCode *code, Register a, Type type) {
    int64_t constant = 0;
    return !type_is_float(type) && !type_is_float((Type)kind_of(code, a)) &&
                   is_constant(code, a, &constant)
               ? bits_constant(code, type, (uint64_t)constant)
               : write_conversion(code, a, type);
}

// A slot past the matrix's edge may load whatever lies within an array that no thread is writing.
static Register write_load(Generator *generator, const View *view, int slot) {
    const KernelArray *array = &generator->kernel->arrays[view->array];
    const Index at = view_at(generator, view, slot);
    const bool is_safe = (array->local || !array->written) && index_low(&at) >= 0 &&
                         index_high(&at) < array_length(array);
    return load_element(generator, view->array, slot, at,
                        is_safe ? generator->always : generator->points[slot].in_matrix);
}

static Register write_gather(Generator *generator, const View *view, int slot, Index row,
                             Index col) {
    ThreadCode *code = generator->code;
    const int64_t length = array_length(&generator->kernel->arrays[view->array]);
    const Index at =
        view_element(code, view, index_within(code, row, length / larger(1, view->row_stride)),
                     index_within(code, col, view->row_stride > 0 ? view->row_stride : length));
    return load_element(generator, view->array, slot, at, generator->points[slot].in_matrix);
}

// `ready` is the slot's value of a product or a merge, which is worked out for all slots together.
static Value write_instruction(Generator *generator, const Instruction *instruction, int slot,
                               const Value *values, Register ready) {
    ThreadCode *code = generator->code;
    const Point *point = &generator->points[slot];
    const Value *operands[3];
    for (int i = 0; i < 3; i++) {
        operands[i] = &values[larger(0, instruction->operands[i])];
    }
    Register held = ready;
    switch ((Action)instruction->action) {
    case ACTION_ROW: return value_of_index(code, point->row);
    case ACTION_COL: return value_of_index(code, point->col);
    case ACTION_LANE: return value_of_index(code, generator->lane);
    case ACTION_ARITHMETIC: return write_arithmetic(code, instruction, values);
    case ACTION_CONSTANT: held = bits_constant(code, instruction->type, instruction->bits); break;
    case ACTION_ROUND: held = generator->rounds[instruction->depth]; break;
    case ACTION_FIRST_TRIAL:
        held = argument(code, offsetof(GeneratedArguments, first_trial));
        break;
    case ACTION_CAST: held = write_cast(code, operands[0]->held, instruction->type); break;
    case ACTION_SELECT:
        held = choose(code, write_truth(code, operands[0]->held), operands[1]->held,
                      operands[2]->held);
        break;
    case ACTION_LOAD: held = write_load(generator, &instruction->view, slot); break;
    case ACTION_GATHER:
        held = write_gather(generator, &instruction->view, slot, operands[0]->index,
                            operands[1]->index);
        break;
    case ACTION_DRAW:
        held = write_drawn(code, instruction, operands[0]->held, operands[1]->held, point->element);
        break;
    case ACTION_PRODUCT:
    case ACTION_SPARSE:
    case ACTION_MERGE: break;
    case ACTION_STORE:
    case ACTION_SCATTER:
    case ACTION_REDUCE: return *operands[0];
    }
    return value_of(code, held);
}

// Loops

OpenLoop begin_count(ThreadCode *code, Register first, Register end) {
    const OpenLoop loop = {.counter = new_variable(code, (Type)kind_of(code, first)), .end = end};
    set_variable(code, loop.counter, first);
    begin_do(code);
    return loop;
}

void end_count(ThreadCode *code, const OpenLoop *loop) {
    const Register next = binary_with(code, DO_ADD, get_variable(code, loop->counter), 1);
    set_variable(code, loop->counter, next);
    end_do_while(code, binary(code, DO_LESS, next, loop->end), loop->diverges);
}

static void begin_loop(Generator *generator, const Stage *stage) {
    ThreadCode *code = generator->code;
    const Type type = stage->rounds <= INT32_MAX ? TYPE_I32 : TYPE_I64;
    Register first = bits_constant(code, type, 0);
    Register end = bits_constant(code, type, (uint64_t)stage->rounds);
    if (stage->rounds == 0) {
        first = launch_round(code, stage->depth);
        end =
            binary(code, DO_ADD, first, argument(code, offsetof(GeneratedArguments, round_count)));
    }
    OpenLoop *loop = &generator->loops[generator->open_loops++];
    *loop = begin_count(code, first, end);
    generator->rounds[stage->depth] =
        write_conversion(code, get_variable(code, loop->counter), TYPE_I64);
}

static void end_loop(Generator *generator, const Stage *stage) {
    end_round(generator);
    end_count(generator->code, &generator->loops[--generator->open_loops]);
    generator->rounds[stage->depth] = launch_round(generator->code, stage->depth);
}

// Products

typedef struct Entries {
    const Instruction *product;
    Index rows[MOST_SLOTS], cols[MOST_SLOTS];
    Register *totals;
} Entries;

static void add_terms(Generator *generator, const Entries *entries, Index first, int64_t count) {
    ThreadCode *code = generator->code;
    const View *left = &entries->product->product.left;
    const View *right = &entries->product->product.right;
    for (Index k = first; k.constant < first.constant + count; k.constant++) {
        for (int slot = 0; slot < layout_slots(&generator->layout); slot++) {
            const Index in_left = view_element(code, left, entries->rows[slot], k);
            const Index in_right = view_element(code, right, k, entries->cols[slot]);
            const Register a =
                load_element(generator, left->array, slot, in_left, generator->always);
            const Register b =
                load_element(generator, right->array, slot, in_right, generator->always);
            entries->totals[slot] = write_multiply_add(code, a, b, entries->totals[slot]);
        }
    }
}

static void add_terms_in_loop(Generator *generator, const Entries *entries, int64_t rounds,
                              int64_t unrolled) {
    ThreadCode *code = generator->code;
    const int slots = layout_slots(&generator->layout);
    Register variables[MOST_SLOTS];
    for (int slot = 0; slot < slots; slot++) {
        variables[slot] = new_variable(code, entries->product->type);
        set_variable(code, variables[slot], entries->totals[slot]);
    }
    const Register first = bits_constant(code, TYPE_I32, 0);
    const OpenLoop loop = begin_count(code, first, bits_constant(code, TYPE_I32, (uint64_t)rounds));
    for (int slot = 0; slot < slots; slot++) {
        entries->totals[slot] = get_variable(code, variables[slot]);
    }
    const Index round = index_of(get_variable(code, loop.counter), 0, rounds - 1);
    add_terms(generator, entries, index_scale(round, unrolled), unrolled);
    for (int slot = 0; slot < slots; slot++) {
        set_variable(code, variables[slot], entries->totals[slot]);
    }
    end_count(code, &loop);
    for (int slot = 0; slot < slots; slot++) {
        entries->totals[slot] = get_variable(code, variables[slot]);
    }
}

static void write_product(Generator *generator, const Instruction *product, Register *totals) {
    enum { UNROLLED = 8 };
    ThreadCode *code = generator->code;
    Entries entries = {.product = product, .totals = totals};
    for (int slot = 0; slot < layout_slots(&generator->layout); slot++) {
        entries.rows[slot] =
            index_clamped(code, generator->points[slot].row, generator->stage->rows);
        entries.cols[slot] =
            index_clamped(code, generator->points[slot].col, generator->stage->cols);
        totals[slot] = bits_constant(code, product->type, 0);
    }
    // Variables cannot be indexed at run time.
    const int64_t depth = product->product.depth;
    const bool loops = depth > 2 * (int64_t)UNROLLED &&
                       generator->places[product->product.left.array].home != HOME_VARIABLES &&
                       generator->places[product->product.right.array].home != HOME_VARIABLES;
    const int64_t rounds = loops ? depth / UNROLLED : 0;
    if (loops) {
        add_terms_in_loop(generator, &entries, rounds, UNROLLED);
    }
    add_terms(generator, &entries, index_constant(rounds * UNROLLED), depth - rounds * UNROLLED);
}

// Stages

static void announce_reads(Generator *generator, const Instruction *instruction) {
    if (instruction->action == ACTION_LOAD) {
        announce_view(generator, &instruction->view, false);
    } else if (instruction->action == ACTION_GATHER) {
        announce(generator, &generator->places[instruction->view.array], FOREIGN_READ);
    }
    Instruction copy = *instruction;
    int64_t *arrays[MOST_WHOLE_READS];
    for (int i = instruction_whole_reads(&copy, arrays) - 1; i >= 0; i--) {
        announce(generator, &generator->places[*arrays[i]], FOREIGN_READ);
    }
}

// A compiler moves no load across the branches of a division, so loads from buffers come first, as
// far as registers allow. They are then in flight together.
static void start_loads(Generator *generator, const Instruction *code) {
    enum { MOST_WORDS = 64 };
    int64_t words = 0;
    for (int slot = 0; slot < layout_slots(&generator->layout) && words < MOST_WORDS; slot++) {
        for (const Instruction *at = code; at < code + generator->stage->count; at++) {
            if (at->action == ACTION_LOAD &&
                generator->places[at->view.array].home == HOME_BUFFER) {
                write_load(generator, &at->view, slot);
                words += type_size(at->type) / 4;
            }
        }
    }
}

// `held` has MOST_SLOTS registers for each instruction, and `values` one value.
static void write_values(Generator *generator, const Instruction *code, Register *held,
                         Value *values) {
    const ptrdiff_t count = generator->stage->count;
    for (ptrdiff_t i = 0; i < count; i++) {
        announce_reads(generator, &code[i]);
    }
    settle(generator);
    for (ptrdiff_t i = 0; i < count; i++) {
        if (code[i].action == ACTION_PRODUCT) {
            write_product(generator, &code[i], &held[MOST_SLOTS * i]);
        } else if (code[i].action == ACTION_SPARSE) {
            write_sparse_product(generator, &code[i], &held[MOST_SLOTS * i]);
        } else if (code[i].action == ACTION_MERGE) {
            write_merge(generator, &code[i], &held[MOST_SLOTS * i]);
        }
    }
    start_loads(generator, code);
    for (int slot = 0; slot < layout_slots(&generator->layout); slot++) {
        for (ptrdiff_t i = 0; i < count; i++) {
            Register *result = &held[MOST_SLOTS * i + slot];
            values[i] = write_instruction(generator, &code[i], slot, values, *result);
            *result = values[i].held;
        }
    }
}

static void write_results(Generator *generator, const Instruction *code, const Register *held) {
    for (const Instruction *at = code; at < code + generator->stage->count; at++) {
        const ptrdiff_t value = at->operands[0];
        const ptrdiff_t moved = at->operands[1];
        if (at->action == ACTION_SCATTER) {
            write_scatter(generator, at, &held[MOST_SLOTS * value], &held[MOST_SLOTS * moved]);
        } else if (at->action == ACTION_STORE) {
            announce_view(generator, &at->view, true);
            settle(generator);
            store_slots(generator, at, &held[MOST_SLOTS * value],
                        moved == NO_OPERAND ? NO_REGISTER : held[MOST_SLOTS * moved]);
        }
    }
    write_reductions(generator, held);
}

static void write_stage(Generator *generator, const Stage *stage) {
    ThreadCode *code = generator->code;
    const Instruction *instructions = generator->kernel->instructions + stage->first;
    Register *held = allocate((size_t)stage->count * MOST_SLOTS, sizeof *held, code->error);
    Value *values = allocate((size_t)stage->count, sizeof *values, code->error);
    code->failed = code->failed || !held || !values;
    if (held && values) {
        generator->stage = stage;
        generator->layout =
            layout_of(generator->kernel, generator->teams, stage->rows, stage->cols);
        for (int slot = 0; slot < layout_slots(&generator->layout); slot++) {
            locate(generator, slot);
        }
        write_values(generator, instructions, held, values);
        write_results(generator, instructions, held);
        code->epoch++;
    }
    free(held);
    free(values);
}

// Finds the thread's lane, tile and team.
static void write_prologue(Generator *generator) {
    ThreadCode *code = generator->code;
    const Teams teams = generator->teams;
    const int64_t tiles = kernel_tiles(generator->kernel);
    const Register first = argument(code, offsetof(GeneratedArguments, first_group));
    const Register narrow_first = write_conversion(code, first, TYPE_I32);
    const Index group =
        index_of(binary(code, DO_ADD, narrow_first, special(code, DO_GROUP)), 0, INT32_MAX);
    const Index thread = index_of(special(code, DO_THREAD), 0, code->threads - 1);
    const Index team = index_divide(code, thread, teams.size);
    const Register lane = index_value(
        code, index_add(code, team, teams.per_group, index_divide(code, group, tiles)), TYPE_I32);
    const Register lanes =
        write_conversion(code, argument(code, offsetof(GeneratedArguments, lanes)), TYPE_I32);

    generator->member = index_modulo(code, thread, teams.size);
    generator->tile = index_modulo(code, group, tiles);
    generator->lane = index_of(lane, 0, INT32_MAX);
    generator->always = bits_constant(code, KIND_BOOL, true);
    generator->lane_exists =
        teams.per_group == 1 ? generator->always : binary(code, DO_LESS, lane, lanes);
    for (int depth = 0; depth < MAX_LOOP_DEPTH; depth++) {
        generator->rounds[depth] = launch_round(code, depth);
    }
    place_arrays(generator, team);
}

static void write_kernel(Generator *generator) {
    const Kernel *kernel = generator->kernel;
    write_prologue(generator);
    for (const Stage *stage = kernel->stages; stage < kernel->stages + kernel->stage_count;
         stage++) {
        switch (stage->kind) {
        case STAGE_CODE: write_stage(generator, stage); break;
        case STAGE_LOOP: begin_loop(generator, stage); break;
        case STAGE_END: end_loop(generator, stage); break;
        }
    }
}

bool generate(const Kernel *kernel, const Target *target, Teams teams, ThreadCode *code,
              Error *error) {
    code_start(code, error);
    code->threads = teams.size * teams.per_group;
    code->soft_division = !target->exact_division;
    Generator *generator = allocate(1, sizeof *generator, error);
    Place *places = allocate((size_t)kernel->array_count + 1, sizeof *places, error);
    const bool allocated = generator && places;
    if (allocated) {
        generator->kernel = kernel;
        generator->target = target;
        generator->teams = teams;
        generator->code = code;
        generator->places = places;
        write_kernel(generator);
    }
    free(generator);
    free(places);
    return allocated && code_finish(code);
}

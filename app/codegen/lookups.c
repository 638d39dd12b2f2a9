// Instructions whose accesses follow the data: merges, sparse products and scatters. Each stays
// within its arrays whatever they hold.
#include "base/numbers.h"
#include "codegen/generator.h"

static Register integer(ThreadCode *code, int64_t value) {
    return bits_constant(code, TYPE_I32, (uint64_t)value);
}

static Register lesser(ThreadCode *code, Register a, Register b) {
    return write_opcode(code, OPCODE_MINIMUM, a, b, NO_REGISTER);
}

static Register variable_with(ThreadCode *code, Register value) {
    const Register variable = new_variable(code, (Type)kind_of(code, value));
    set_variable(code, variable, value);
    return variable;
}

// Merges, as in cpu/order.h

// One slot's search among two neighbouring runs. All are i32 but the row.
typedef struct Search {
    Index row;
    Register first, middle, end, before;
    Register low, high; // variables
} Search;

static Register load_key(Generator *generator, const View *view, int slot, Index row, Register col,
                         Register condition) {
    ThreadCode *code = generator->code;
    const Index at = view_element(code, view, row, index_of(col, 0, generator->stage->cols - 1));
    return write_order_key(code, load_element(generator, view->array, slot, at, condition));
}

static Register comes_first(Generator *generator, const View *view, int slot, const Search *search,
                            Register left, Register right, Register condition) {
    const Register a = load_key(generator, view, slot, search->row, left, condition);
    const Register b = load_key(generator, view, slot, search->row, right, condition);
    return binary(generator->code, DO_AT_MOST, a, b);
}

static Register end_of_run(Generator *generator, Register first, int64_t run) {
    ThreadCode *code = generator->code;
    const Register left = binary(code, DO_SUBTRACT, integer(code, generator->stage->cols), first);
    return binary(code, DO_ADD, first, lesser(code, left, integer(code, run)));
}

static Search start_search(Generator *generator, int64_t run, int slot) {
    ThreadCode *code = generator->code;
    const Point *point = &generator->points[slot];
    const Register col =
        index_value(code, index_clamped(code, point->col, generator->stage->cols), TYPE_I32);
    Search search = {.row = index_clamped(code, point->row, generator->stage->rows),
                     .before = binary_with(code, DO_AND, col, 2 * run - 1)};
    search.first = binary(code, DO_SUBTRACT, col, search.before);
    search.middle = end_of_run(generator, search.first, run);
    search.end = end_of_run(generator, search.middle, run);
    const Register second_length = binary(code, DO_SUBTRACT, search.end, search.middle);
    const Register first_length = binary(code, DO_SUBTRACT, search.middle, search.first);
    const Register most_from_second = lesser(code, search.before, second_length);
    search.low = variable_with(code, binary(code, DO_SUBTRACT, search.before, most_from_second));
    search.high = variable_with(code, lesser(code, search.before, first_length));
    return search;
}

// Where the second run goes on, once `taken` elements have come from the first.
static Register place_in_second(ThreadCode *code, const Search *search, Register taken) {
    return binary(code, DO_ADD, search->middle, binary(code, DO_SUBTRACT, search->before, taken));
}

static void halve(Generator *generator, const View *view, int slot, const Search *search) {
    ThreadCode *code = generator->code;
    const Register low = get_variable(code, search->low);
    const Register high = get_variable(code, search->high);
    const Register is_open = binary(code, DO_LESS, low, high);
    const Register half = binary_with(code, DO_SHIFT_RIGHT, binary(code, DO_ADD, low, high), 1);
    const Register next = binary_with(code, DO_ADD, half, 1);
    const Register left = binary(code, DO_ADD, search->first, half);
    const Register right = place_in_second(code, search, next);
    const Register rises =
        both(code, is_open, comes_first(generator, view, slot, search, left, right, is_open));
    set_variable(code, search->low, choose(code, rises, next, low));
    set_variable(code, search->high, choose(code, rises, high, half));
}

static Register end_search(Generator *generator, const View *view, int slot, const Search *search) {
    ThreadCode *code = generator->code;
    const Register taken = get_variable(code, search->low);
    const Register left = binary(code, DO_ADD, search->first, taken);
    const Register right = place_in_second(code, search, taken);
    const Register has_left = binary(code, DO_LESS, left, search->middle);
    const Register has_both = both(code, has_left, binary(code, DO_LESS, right, search->end));
    const Register is_first = comes_first(generator, view, slot, search, left, right, has_both);
    const Register lower = choose(code, is_first, left, right);
    return choose(code, has_both, lower, choose(code, has_left, left, right));
}

// All slots search in one loop, so that their loads are in flight together.
void write_merge(Generator *generator, const Instruction *merge, Register *places) {
    ThreadCode *code = generator->code;
    const int slots = layout_slots(&generator->layout);
    Search searches[MOST_SLOTS];
    for (int slot = 0; slot < slots; slot++) {
        searches[slot] = start_search(generator, merge->merge.run, slot);
    }
    const Register first = integer(code, 0);
    const OpenLoop loop = begin_count(code, first, integer(code, merge_steps(merge->merge.run)));
    for (int slot = 0; slot < slots; slot++) {
        halve(generator, &merge->merge.view, slot, &searches[slot]);
    }
    end_count(code, &loop);
    for (int slot = 0; slot < slots; slot++) {
        places[slot] = end_search(generator, &merge->merge.view, slot, &searches[slot]);
    }
}

// Sparse products, as in cpu/sparse.h

static Register load_at_most(Generator *generator, int64_t array, Index at, int64_t most,
                             Register condition) {
    ThreadCode *code = generator->code;
    const Register value = load_element(generator, array, 0, at, condition);
    const Register limit = integer(code, most);
    return choose(code, binary(code, DO_BELOW, value, limit), value, limit);
}

static Register sparse_term(Generator *generator, const Instruction *sparse, int slot, Index entry,
                            Register total) {
    ThreadCode *code = generator->code;
    const Register always = generator->always;
    const View *right = &sparse->sparse.right;
    const int64_t last_row = sparse->sparse.shape.depth - 1;
    const Index index = index_add(code, index_constant(generator->stage->rows + 1), 1, entry);
    const Register row = load_at_most(generator, sparse->sparse.structure, index, last_row, always);
    const Index col = index_clamped(code, generator->points[slot].col, generator->stage->cols);
    const Index in_right = view_element(code, right, index_of(row, 0, last_row), col);
    const Register a = load_element(generator, sparse->sparse.values, slot, entry, always);
    const Register b = load_element(generator, right->array, slot, in_right, always);
    return write_multiply_add(code, a, b, total);
}

static Register sparse_entry(Generator *generator, const Instruction *sparse, int slot) {
    ThreadCode *code = generator->code;
    const Point *point = &generator->points[slot];
    const int64_t structure = sparse->sparse.structure;
    const int64_t entries = array_length(&generator->kernel->arrays[sparse->sparse.values]);
    const Index row = index_clamped(code, point->row, generator->stage->rows);
    const Index next_row = index_add(code, index_constant(1), 1, row);
    const Register first = load_at_most(generator, structure, row, entries, point->in_matrix);
    const Register next = load_at_most(generator, structure, next_row, entries, point->in_matrix);
    const Register length = binary(code, DO_SUBTRACT, next, first);
    const Register end = binary(code, DO_ADD, first,
                                lesser(code, length, integer(code, sparse->sparse.shape.longest)));
    const Register total = variable_with(code, sparse->sparse.shape.adds_runs
                                                   ? write_identity(code, REDUCE_SUM, sparse->type)
                                                   : bits_constant(code, sparse->type, 0));
    begin_if(code, binary(code, DO_LESS, first, end));
    OpenLoop loop = begin_count(code, first, end);
    loop.diverges = true;
    const Index entry = index_of(get_variable(code, loop.counter), 0, entries - 1);
    set_variable(code, total,
                 sparse_term(generator, sparse, slot, entry, get_variable(code, total)));
    end_count(code, &loop);
    end_if(code);
    return get_variable(code, total);
}

void write_sparse_product(Generator *generator, const Instruction *sparse, Register *totals) {
    for (int slot = 0; slot < layout_slots(&generator->layout); slot++) {
        totals[slot] = sparse_entry(generator, sparse, slot);
    }
}

// Scatters

// OpenCL promises atomics of 32 bits alone, so an i64 is added in halves. Each carry is seen by
// just the thread that causes it.
static void add_atomically(Generator *generator, const Region *region, Register value,
                           Register condition) {
    ThreadCode *code = generator->code;
    const Register low = write_conversion(code, value, TYPE_I32);
    const Register adds_low = both(code, condition, write_truth(code, low));
    const Register old = add_to_word(generator, region, 0, low, adds_low);
    if (region->type == TYPE_I64) {
        const Register carries = binary(code, DO_BELOW, binary(code, DO_ADD, old, low), old);
        Register high = binary_with(code, DO_SHIFT_RIGHT, value, 32);
        high = write_conversion(code, high, TYPE_I32);
        high = choose(code, carries, binary_with(code, DO_ADD, high, 1), high);
        add_to_word(generator, region, 1, high, both(code, condition, write_truth(code, high)));
    }
}

void write_scatter(Generator *generator, const Instruction *scatter, const Register *values,
                   const Register *places) {
    ThreadCode *code = generator->code;
    const int64_t length = array_length(&generator->kernel->arrays[scatter->scatter.array]);
    for (int slot = 0; slot < layout_slots(&generator->layout); slot++) {
        const Region region =
            region_for_store(generator, &generator->places[scatter->scatter.array], places[slot]);
        const Register is_within = binary_with(code, DO_BELOW, places[slot], length);
        const Register condition = both(code, generator->points[slot].in_matrix, is_within);
        if (scatter->scatter.adds) {
            add_atomically(generator, &region, values[slot], condition);
        } else {
            store_into(generator, &region, index_constant(0), values[slot], condition);
        }
    }
}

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

// The entries of one row, and the neighbouring slots that lie in it.
typedef struct SparseRow {
    const Instruction *sparse;
    int first_slot, end_slot;
    Register first, length; // of its entries
    Register *totals;       // by slot
} SparseRow;

static int64_t entry_count(const Generator *generator, const Instruction *sparse) {
    return array_length(&generator->kernel->arrays[sparse->sparse.values]);
}

static void find_entries(Generator *generator, SparseRow *line) {
    ThreadCode *code = generator->code;
    const Point *point = &generator->points[line->first_slot];
    const int64_t structure = line->sparse->sparse.structure;
    const int64_t entries = entry_count(generator, line->sparse);
    const Index row = index_clamped(code, point->row, generator->stage->rows);
    const Index next_row = index_add(code, index_constant(1), 1, row);
    const Register next = load_at_most(generator, structure, next_row, entries, point->in_matrix);
    line->first = load_at_most(generator, structure, row, entries, point->in_matrix);
    line->length = lesser(code, binary(code, DO_SUBTRACT, next, line->first),
                          integer(code, line->sparse->sparse.shape.longest));
}

// An entry of a neighbouring row leaves the totals as they are.
static void add_entry(Generator *generator, const SparseRow *line, Index entry) {
    ThreadCode *code = generator->code;
    const Instruction *sparse = line->sparse;
    const Register always = generator->always;
    const Register place =
        binary(code, DO_SUBTRACT, index_value(code, entry, TYPE_I32), line->first);
    const Register is_own = binary(code, DO_BELOW, place, line->length);
    const int64_t last_row = sparse->sparse.shape.depth - 1;
    const Index columns = index_constant(sparse_columns_start(generator->stage->rows));
    const Register row = load_at_most(generator, sparse->sparse.structure,
                                      index_add(code, columns, 1, entry), last_row, always);
    const Register a = load_element(generator, sparse->sparse.values, 0, entry, always);
    for (int slot = line->first_slot; slot < line->end_slot; slot++) {
        const View *right = &sparse->sparse.right;
        const Index col = index_clamped(code, generator->points[slot].col, generator->stage->cols);
        const Index at = view_element(code, right, index_of(row, 0, last_row), col);
        const Register b = load_element(generator, right->array, slot, at, is_own);
        line->totals[slot] = choose(
            code, is_own, write_multiply_add(code, a, b, line->totals[slot]), line->totals[slot]);
    }
}

static void set_totals(ThreadCode *code, const SparseRow *line, const Register *variables) {
    for (int slot = line->first_slot; slot < line->end_slot; slot++) {
        set_variable(code, variables[slot], line->totals[slot]);
    }
}

static void get_totals(ThreadCode *code, const SparseRow *line, const Register *variables) {
    for (int slot = line->first_slot; slot < line->end_slot; slot++) {
        line->totals[slot] = get_variable(code, variables[slot]);
    }
}

// Each round takes an aligned bunch of entries, whose loads are vectors and are in flight together.
static void multiply_row(Generator *generator, SparseRow *line) {
    ThreadCode *code = generator->code;
    const SparseShape *shape = &line->sparse->sparse.shape;
    const Type type = line->sparse->type;
    const bool is_long = shape->mean_length > SPARSE_PADDED_TO && generator->stage->cols == 1;
    const int bunch = is_long ? SPARSE_PADDED_TO : SPARSE_PADDED_TO / 2;
    Register variables[MOST_SLOTS];
    for (int slot = line->first_slot; slot < line->end_slot; slot++) {
        variables[slot] =
            variable_with(code, shape->adds_runs ? write_identity(code, REDUCE_SUM, type)
                                                 : bits_constant(code, type, 0));
    }
    find_entries(generator, line);
    begin_if(code, binary(code, DO_LESS, integer(code, 0), line->length));
    const Register end =
        binary(code, DO_ADD, line->first, binary_with(code, DO_ADD, line->length, bunch - 1));
    OpenLoop loop = begin_count(code, binary_with(code, DO_DIVIDE, line->first, bunch),
                                binary_with(code, DO_DIVIDE, end, bunch));
    loop.diverges = true;
    const Index round = index_of(get_variable(code, loop.counter), 0,
                                 entry_count(generator, line->sparse) / bunch - 1);
    get_totals(code, line, variables);
    for (Index entry = index_scale(round, bunch); entry.constant < bunch; entry.constant++) {
        add_entry(generator, line, entry);
    }
    set_totals(code, line, variables);
    end_count(code, &loop);
    end_if(code);
    get_totals(code, line, variables);
}

// Of slots in one row, the first is the last to lie beyond the matrix's edge.
static bool share_row(const Generator *generator, int slot, int other) {
    const Index *a = &generator->points[slot].row;
    const Index *b = &generator->points[other].row;
    return index_has_same_terms(a, b) && a->constant == b->constant;
}

void write_sparse_product(Generator *generator, const Instruction *sparse, Register *totals) {
    const int slots = layout_slots(&generator->layout);
    for (SparseRow line = {sparse, .totals = totals}; line.end_slot < slots;) {
        line.first_slot = line.end_slot;
        while (line.end_slot < slots && share_row(generator, line.first_slot, line.end_slot)) {
            line.end_slot++;
        }
        multiply_row(generator, &line);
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

// The team's own totals for a short array, in local memory, from an i32 place on.
static Region tally_at(Generator *generator, Type type, Register place) {
    Region tally = place_of_levels(generator)->region;
    tally.type = type;
    tally.start = binary_with(generator->code, DO_MULTIPLY, place, type_size(type));
    return tally;
}

static Index place_in_turn(const Generator *generator, int64_t first) {
    return index_add(generator->code, index_constant(first), 1, generator->member);
}

static void clear_tally(Generator *generator, Type type, int64_t length) {
    ThreadCode *code = generator->code;
    const Region tally = tally_at(generator, type, integer(code, 0));
    for (int64_t first = 0; first < length; first += generator->teams.size) {
        const Index place = place_in_turn(generator, first);
        store_into(generator, &tally, place, bits_constant(code, type, 0),
                   index_below(code, place, length));
    }
    synchronize(generator);
}

static void hand_in_tally(Generator *generator, const Place *array, int64_t length) {
    ThreadCode *code = generator->code;
    const Region tally = tally_at(generator, array->region.type, integer(code, 0));
    synchronize(generator);
    for (int64_t first = 0; first < length; first += generator->teams.size) {
        const Index place = place_in_turn(generator, first);
        const Register exists = index_below(code, place, length);
        const Region region =
            region_for_store(generator, array, index_value(code, place, TYPE_I64));
        add_atomically(generator, &region, load_from(generator, &tally, place, exists), exists);
    }
}

void write_scatter(Generator *generator, const Instruction *scatter, const Register *values,
                   const Register *places) {
    ThreadCode *code = generator->code;
    const Place *array = &generator->places[scatter->scatter.array];
    const int64_t length = array_length(&generator->kernel->arrays[scatter->scatter.array]);
    const bool tallies = tally_bytes(generator->kernel, scatter) > 0;
    if (tallies) {
        clear_tally(generator, scatter->type, length);
    }
    for (int slot = 0; slot < layout_slots(&generator->layout); slot++) {
        const Region region = tallies ? tally_at(generator, scatter->type,
                                                 write_conversion(code, places[slot], TYPE_I32))
                                      : region_for_store(generator, array, places[slot]);
        const Register is_within = binary_with(code, DO_BELOW, places[slot], length);
        const Register condition = both(code, generator->points[slot].in_matrix, is_within);
        if (scatter->scatter.adds) {
            add_atomically(generator, &region, values[slot], condition);
        } else {
            store_into(generator, &region, index_constant(0), values[slot], condition);
        }
    }
    if (tallies) {
        hand_in_tally(generator, array, length);
    }
}

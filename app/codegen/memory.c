// A thread's accesses to arrays, and the barriers between them.
#include "base/numbers.h"
#include "codegen/generator.h"

#include <assert.h>
#include <stdlib.h>

enum { VECTOR_BYTES = 16 };

// Places

static Region region_in_buffer(Generator *generator, int32_t buffer) {
    const KernelArray *array = &generator->kernel->arrays[buffer];
    const int64_t bytes = array_length(array) * type_size(array->type);
    if (!array->per_lane) {
        return (Region){buffer,      NO_REGISTER,
                        0,           array->written ? generator->lane_exists : generator->always,
                        array->type, true};
    }
    const Register start =
        index_value(generator->code, index_scale(generator->lane, bytes), TYPE_I64);
    return (Region){
        buffer, start, 0, generator->lane_exists, array->type, bytes % VECTOR_BYTES == 0};
}

static Register declare_variables(Generator *generator, const KernelArray *array) {
    const Layout layout = layout_of(generator->kernel, generator->teams, array->rows, array->cols);
    const Register first = new_variable(generator->code, array->type);
    for (int i = 1; i < layout_slots(&layout); i++) {
        new_variable(generator->code, array->type);
    }
    return first;
}

void place_arrays(Generator *generator, Index team) {
    const Kernel *kernel = generator->kernel;
    ThreadCode *code = generator->code;
    const int64_t team_bytes = team_local_bytes(kernel, generator->teams);
    const Register start = index_value(code, index_scale(team, team_bytes), TYPE_I32);
    Region local = {
        LOCAL_MEMORY, team.count > 0 ? start : NO_REGISTER, 0, generator->always, TYPE_I32, true};
    for (int32_t i = 0; i < kernel->array_count; i++) {
        Place *place = &generator->places[i];
        place->home = home_of(kernel, generator->teams, i);
        local.type = kernel->arrays[i].type;
        switch (place->home) {
        case HOME_BUFFER: place->region = region_in_buffer(generator, i); break;
        case HOME_LOCAL_MEMORY: place->region = local; break;
        case HOME_VARIABLES:
            place->first_variable = declare_variables(generator, &kernel->arrays[i]);
            break;
        }
        local.offset += local_array_bytes(kernel, generator->teams, i);
        code->written_buffers |=
            place->home == HOME_BUFFER && kernel->arrays[i].written ? UINT64_C(1) << i : 0;
    }
    *place_of_levels(generator) = (Place){.home = HOME_LOCAL_MEMORY, .region = local};
    code->local_bytes = team_bytes * generator->teams.per_group;
    code->buffer_count = kernel->buffer_count;
}

// Loads and stores

static bool is_known(const ThreadCode *code, Register truth, bool value) {
    int64_t holds = 0;
    return is_constant(code, truth, &holds) && (holds != 0) == value;
}

// The most elements in a vector that is aligned wherever the index's terms put it.
static int vector_width(const Region *region, const Index *at) {
    int64_t width = region->aligned ? VECTOR_BYTES / type_size(region->type) : 1;
    while (index_step(at) % width != 0) {
        width /= 2;
    }
    return (int)width;
}

static Line access_line(Generator *generator, LineForm form, const Region *region, Index at,
                        Register condition) {
    enum { LARGEST_IMMEDIATE = 1 << 26 };
    ThreadCode *code = generator->code;
    const int64_t immediate = llabs(at.constant) < LARGEST_IMMEDIATE ? at.constant : 0;
    at.constant -= immediate;
    condition = both(code, condition, region->exists);

    Line line = line_of(form, region->type);
    line.buffer = region->buffer;
    line.immediate = region->offset + immediate * type_size(region->type);
    line.inputs[0] = region->start;
    if (at.count > 0 || at.constant != 0) {
        line.inputs[1] = index_value(code, at, index_fits_i32(&at) ? TYPE_I32 : TYPE_I64);
    }
    line.inputs[2] = is_known(code, condition, true) ? NO_REGISTER : condition;
    return line;
}

// This loads the whole vector that holds the element. Its neighbours then find the same line, and
// code_finish narrows the loads that nothing shared.
Register load_from(Generator *generator, const Region *region, Index at, Register condition) {
    ThreadCode *code = generator->code;
    const int width = vector_width(region, &at);
    const int wanted = (int)(at.constant & (width - 1));
    at.constant -= wanted;
    Line line = access_line(generator, LINE_LOAD, region, at, condition);
    line.width = (uint8_t)width;
    line.epoch = code->epoch;
    return add_load(code, line, wanted);
}

static void store_vector(Generator *generator, const Region *region, Index at,
                         const Register *values, int width, Register condition) {
    Line line = access_line(generator, LINE_STORE, region, at, condition);
    line.width = (uint8_t)width;
    for (int i = 0; i < width; i++) {
        line.inputs[3 + i] = values[i];
    }
    if (!is_known(generator->code, condition, false)) {
        code_add(generator->code, line);
    }
}

void store_into(Generator *generator, const Region *region, Index at, Register value,
                Register condition) {
    store_vector(generator, region, at, &value, 1, condition);
}

Register add_to_word(Generator *generator, const Region *region, int word, Register value,
                     Register condition) {
    Region words = *region;
    words.type = TYPE_I32;
    Line line = access_line(generator, LINE_ATOMIC_ADD, &words, index_constant(word), condition);
    line.width = 1;
    line.inputs[2] = line.inputs[2] == NO_REGISTER ? generator->always : line.inputs[2];
    line.inputs[3] = value;
    return code_add(generator->code, line);
}

static Register variable_of(const Generator *generator, int64_t array, int slot, Index at) {
    const bool by_slot =
        generator->teams.size > 1 && array_length(&generator->kernel->arrays[array]) > 1;
    assert(by_slot || at.count == 0 || generator->code->failed);
    return generator->places[array].first_variable + (by_slot ? slot : (Register)at.constant);
}

Register load_element(Generator *generator, int64_t array, int slot, Index at, Register condition) {
    const Place *place = &generator->places[array];
    return place->home == HOME_VARIABLES
               ? get_variable(generator->code, variable_of(generator, array, slot, at))
               : load_from(generator, &place->region, at, condition);
}

Index view_element(ThreadCode *code, const View *view, Index row, Index col) {
    const Index row_start = index_add(code, index_constant(view->offset), view->row_stride, row);
    return index_add(code, row_start, view->col_stride, col);
}

static bool stage_gathers(const Generator *generator) {
    const Instruction *code = generator->kernel->instructions + generator->stage->first;
    bool gathers = false;
    for (int32_t i = 0; i < generator->stage->count; i++) {
        gathers |= code[i].action == ACTION_GATHER;
    }
    return gathers;
}

// A flat view needs no row and column, and so no division. But a stencil has them anyway, and can
// share its loads only if it finds them all in the same way.
Index view_at(Generator *generator, const View *view, int slot) {
    const Stage *stage = generator->stage;
    const Point *point = &generator->points[slot];
    const Index offset = index_constant(view->offset);
    if (view_is_flat(view, stage->rows, stage->cols) &&
        !(stage->cols % 4 == 0 && stage_gathers(generator))) {
        const int64_t stride = stage->cols == 1 ? view->row_stride : view->col_stride;
        return index_add(generator->code, offset, stride, point->element);
    }
    return view_element(generator->code, view, point->row, point->col);
}

// How many slots, from this one on, can be stored as one vector.
static int run_of_neighbours(Generator *generator, const Region *region, const View *view,
                             int slot) {
    const Index first = view_at(generator, view, slot);
    int count = 1;
    while (count < vector_width(region, &first) &&
           slot + count < layout_slots(&generator->layout)) {
        const Index next = view_at(generator, view, slot + count);
        if (!index_has_same_terms(&first, &next) || next.constant != first.constant + count) {
            break;
        }
        count++;
    }
    count = count == 3 ? 2 : count;
    while (first.constant % count != 0) {
        count /= 2;
    }
    return count;
}

// A vector that reaches past the matrix's end is stored element by element.
static void store_run(Generator *generator, const Region *region, const View *view, int slot,
                      int width, const Register *values) {
    ThreadCode *code = generator->code;
    const Register whole = generator->points[slot + width - 1].in_matrix;
    store_vector(generator, region, view_at(generator, view, slot), values + slot, width, whole);
    for (int i = slot; i < slot + width; i++) {
        if (generator->points[i].in_matrix != whole) {
            store_into(generator, region, view_at(generator, view, i), values[i],
                       binary(code, DO_XOR, generator->points[i].in_matrix, whole));
        }
    }
}

Region region_for_store(Generator *generator, const Place *place, Register moved) {
    ThreadCode *code = generator->code;
    Region region = place->region;
    if (generator->layout.solo) {
        region.exists = both(code, region.exists, index_below(code, generator->member, 1));
    }
    if (moved != NO_REGISTER) {
        const int64_t size = type_size(region.type);
        moved = binary_with(code, DO_MULTIPLY, moved, size);
        region.start =
            region.start == NO_REGISTER ? moved : binary(code, DO_ADD, region.start, moved);
        region.aligned &=
            generator->stage->rows * generator->stage->cols * size % VECTOR_BYTES == 0;
    }
    return region;
}

void store_slots(Generator *generator, const Instruction *store, const Register *values,
                 Register moved) {
    const View *view = &store->view;
    const Place *place = &generator->places[view->array];
    const int slots = layout_slots(&generator->layout);
    if (place->home == HOME_VARIABLES) {
        for (int slot = 0; slot < slots; slot++) {
            const Index at = view_at(generator, view, slot);
            set_variable(generator->code, variable_of(generator, view->array, slot, at),
                         values[slot]);
        }
        return;
    }
    const Region region = region_for_store(generator, place, moved);
    for (int slot = 0, width = 0; slot < slots; slot += width) {
        width = run_of_neighbours(generator, &region, view, slot);
        store_run(generator, &region, view, slot, width, values);
    }
}

// Barriers

static bool conflicts(unsigned a, unsigned b) {
    const unsigned writes = OWN_WRITE | FOREIGN_WRITE;
    return ((a & FOREIGN_WRITE) && b) || ((b & FOREIGN_WRITE) && a) ||
           ((a & FOREIGN_READ) && (b & writes)) || ((b & FOREIGN_READ) && (a & writes));
}

static void write_barrier(Generator *generator, bool for_buffers) {
    const bool in_warp = generator->teams.size <= generator->target->warp_size;
    add_barrier(generator->code, in_warp       ? BARRIER_WARP
                                 : for_buffers ? BARRIER_GROUP_AND_BUFFERS
                                               : BARRIER_GROUP);
    for (Place *place = generator->places; place <= place_of_levels(generator); place++) {
        place->touches = for_buffers || place->home != HOME_BUFFER ? 0 : place->touches;
    }
    for (int i = 0; i < generator->open_loops; i++) {
        generator->loops[i].has_barrier = true;
        generator->loops[i].has_barrier_for_buffers |= for_buffers;
    }
}

void synchronize(Generator *generator) {
    write_barrier(generator, false);
}

// Two threads can meet only in local memory, and in a buffer that is both read and written.
static bool is_contested(const Generator *generator, const Place *place) {
    if (place->home == HOME_BUFFER) {
        const KernelArray *array = &generator->kernel->arrays[place->region.buffer];
        return generator->teams.size > 1 && array->read && array->written;
    }
    return generator->teams.size > 1 && place->home == HOME_LOCAL_MEMORY;
}

void announce(Generator *generator, Place *place, unsigned touches) {
    place->announced |= is_contested(generator, place) ? touches : 0;
}

void announce_view(Generator *generator, const View *view, bool writes) {
    const bool is_own =
        !generator->layout.solo && view_is_identity(view, &generator->kernel->arrays[view->array],
                                                    generator->stage->rows, generator->stage->cols);
    announce(generator, &generator->places[view->array],
             is_own ? (writes ? OWN_WRITE : OWN_READ) : (writes ? FOREIGN_WRITE : FOREIGN_READ));
}

static void note_announced(const Generator *generator, Place *place) {
    for (int i = 0; i < generator->open_loops; i++) {
        const OpenLoop *loop = &generator->loops[i];
        const bool is_fenced =
            place->home == HOME_BUFFER ? loop->has_barrier_for_buffers : loop->has_barrier;
        place->opening[i] |= is_fenced ? 0 : place->announced;
    }
    place->touches |= place->announced;
    place->announced = 0;
}

void settle(Generator *generator) {
    bool is_needed = false;
    bool for_buffers = false;
    for (const Place *place = generator->places; place <= place_of_levels(generator); place++) {
        const bool clashes = conflicts(place->touches, place->announced);
        is_needed |= clashes;
        for_buffers |= clashes && place->home == HOME_BUFFER;
    }
    if (is_needed) {
        write_barrier(generator, for_buffers);
    }
    for (Place *place = generator->places; place <= place_of_levels(generator); place++) {
        note_announced(generator, place);
    }
}

void end_round(Generator *generator) {
    const int loop = generator->open_loops - 1;
    for (Place *place = generator->places; place <= place_of_levels(generator); place++) {
        if (conflicts(place->touches, place->opening[loop])) {
            write_barrier(generator, place->home == HOME_BUFFER);
        }
        place->opening[loop] = 0;
    }
}

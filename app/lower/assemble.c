#include "lower/assemble.h"

#include "base/numbers.h"
#include "lower/writer.h"

#include <stdlib.h>
#include <string.h>

static const Instruction *code_of(const Compiler *compiler, const Pass *pass) {
    return &compiler->instructions.at[pass->first_instruction];
}

static bool copies_onto_itself(const Compiler *compiler, const Pass *pass,
                               const Instruction *store) {
    const Instruction *source = &code_of(compiler, pass)[store->operands[0]];
    Access from[MOST_WHOLE_READS];
    return store->action == ACTION_STORE && source->action == ACTION_LOAD &&
           instruction_accesses(compiler, pass, source, from) == 1 && from[0].own_element &&
           storage_of(compiler, from[0].value) == storage_of(compiler, (int32_t)store->view.array);
}

static void mark_needed(const Assembler *assembler, const Pass *pass) {
    const Instruction *code = code_of(assembler->compiler, pass);
    bool *needed = assembler->needed + pass->first_instruction;
    for (int32_t i = pass->instruction_count - 1; i >= 0; i--) {
        if (instruction_is_sink(&code[i])) {
            needed[i] = !copies_onto_itself(assembler->compiler, pass, &code[i]);
        }
        for (int k = 0; needed[i] && k < 3 && code[i].operands[k] != NO_OPERAND; k++) {
            needed[code[i].operands[k]] = true;
        }
    }
}

static PassSize measure_pass(const Assembler *assembler, const Pass *pass) {
    const Instruction *code = code_of(assembler->compiler, pass);
    PassSize size = {0};
    for (int32_t i = 0; i < pass->instruction_count; i++) {
        if (assembler->needed[pass->first_instruction + i]) {
            size.cost += instruction_cost(&code[i]);
            size.code += instruction_code(&code[i]);
        }
    }
    return size;
}

void assembler_create(Assembler *assembler, Compiler *compiler) {
    *assembler = (Assembler){
        .compiler = compiler,
        .needed = compiler_allocate(compiler, compiler->instructions.count, sizeof(bool)),
        .sizes = compiler_allocate(compiler, compiler->passes.count, sizeof(PassSize)),
        .use_of = compiler_allocate(compiler, compiler->values.count, sizeof(int32_t))};
    for (int32_t i = 0; !compiler->failed && i < compiler->passes.count; i++) {
        mark_needed(assembler, &compiler->passes.at[i]);
        assembler->sizes[i] = measure_pass(assembler, &compiler->passes.at[i]);
    }
}

void assembler_free(Assembler *assembler) {
    free(assembler->needed);
    free(assembler->sizes);
    free(assembler->use_of);
    free(assembler->uses.at);
    free(assembler->arrays.at);
    free(assembler->stages.at);
    free(assembler->instructions.at);
    free(assembler->places.at);
}

bool pass_is_empty(const Assembler *assembler, const Pass *pass) {
    return !memchr(assembler->needed + pass->first_instruction, true,
                   (size_t)pass->instruction_count);
}

// The pass at a place of the schedule, unless there is none or it does nothing.
static const Pass *pass_at(const Assembler *assembler, int32_t place) {
    const Compiler *compiler = assembler->compiler;
    const Item item = compiler->schedule.at[place];
    const Pass *pass = item.kind == ITEM_PASS ? &compiler->passes.at[item.index] : NULL;
    return pass && !pass_is_empty(assembler, pass) ? pass : NULL;
}

// Surveying

static StorageUse *find_use(const Assembler *assembler, int32_t value) {
    const int32_t storage = storage_of(assembler->compiler, value);
    const int32_t entry = assembler->use_of[storage];
    return entry < assembler->uses.count && assembler->uses.at[entry].storage == storage
               ? &assembler->uses.at[entry]
               : NULL;
}

static void note_access(Assembler *assembler, Access access, int32_t place) {
    if (!find_use(assembler, access.value)) {
        const int32_t storage = storage_of(assembler->compiler, access.value);
        const StorageUse use = {.storage = storage,
                                .first_place = place,
                                .live_in = !access.writes,
                                .live_out = value_at(assembler->compiler, storage)->storage_end >=
                                            2 * assembler->end};
        assembler->use_of[storage] = APPEND(assembler->compiler, assembler->uses, use);
    }
    StorageUse *use = find_use(assembler, access.value);
    if (use) {
        use->read |= !access.writes;
        use->written |= access.writes;
        use->exchanged |= !access.own_element;
    }
}

static void note_accesses(Assembler *assembler, const Pass *pass, int32_t place) {
    const Instruction *code = code_of(assembler->compiler, pass);
    for (int32_t i = 0; i < pass->instruction_count; i++) {
        if (!assembler->needed[pass->first_instruction + i]) {
            continue;
        }
        Access accesses[MOST_WHOLE_READS];
        const int count = instruction_accesses(assembler->compiler, pass, &code[i], accesses);
        for (int k = 0; k < count; k++) {
            note_access(assembler, accesses[k], place);
        }
    }
}

static void list_uses(Assembler *assembler) {
    assembler->uses.count = 0;
    for (int32_t place = assembler->first; place < assembler->end; place++) {
        const Pass *pass = pass_at(assembler, place);
        if (pass) {
            note_accesses(assembler, pass, place);
        }
    }
}

// What a GPU thread would have to do and to hold.
typedef struct Demand {
    double work, code;
    double least_code; // if the team is as large as a group may be
    int64_t reduction_bytes;
    bool has_loop, has_tiled, has_other_shape;
    const Pass *first;
} Demand;

static void survey_pass(Assembler *assembler, const Pass *pass, double rounds, Demand *demand) {
    enum { LARGEST_TEAM = 256, NEVER_SHARED = 4 };
    const PassSize size = assembler->sizes[pass - assembler->compiler->passes.at];
    const int64_t all = pass->tiled ? NEVER_SHARED : (int64_t)pass->rows * pass->cols;
    const int64_t elements = smaller(all, ELEMENTS_PER_THREAD);
    const int64_t fewest = all <= NEVER_SHARED ? all : divide_up(all, LARGEST_TEAM);
    demand->work += (double)(elements * size.cost) * rounds;
    demand->code += (double)(elements * size.code);
    demand->least_code += (double)(fewest * size.code);
    demand->first = demand->first ? demand->first : pass;
    demand->reduction_bytes = larger(demand->reduction_bytes, pass->exchanged_bytes);
    demand->has_tiled |= pass->tiled;
    demand->has_other_shape |=
        pass->rows != demand->first->rows || pass->cols != demand->first->cols;
    assembler->pass_count++;
}

static Demand survey_items(Assembler *assembler) {
    const Compiler *compiler = assembler->compiler;
    Demand demand = {.has_loop = assembler->launched != NULL};
    double rounds = 1;
    for (int32_t place = assembler->first; place < assembler->end; place++) {
        const Item item = compiler->schedule.at[place];
        const Pass *pass = pass_at(assembler, place);
        if (pass) {
            survey_pass(assembler, pass, rounds, &demand);
        } else if (item.kind == ITEM_LOOP || item.kind == ITEM_END) {
            const double count = (double)compiler->loops.at[item.index].count;
            rounds = item.kind == ITEM_LOOP ? rounds * count : rounds / count;
            demand.has_loop = true;
        }
    }
    return demand;
}

static bool reads_down_columns(const Assembler *assembler, const Pass *pass) {
    enum { SHORTEST_SIDE = 16 };
    for (int32_t i = 0; i < pass->instruction_count; i++) {
        const Instruction *load = &code_of(assembler->compiler, pass)[i];
        if (load->action == ACTION_LOAD && llabs(load->view.row_stride) == 1 &&
            llabs(load->view.col_stride) > 1) {
            return smaller(pass->rows, pass->cols) >= SHORTEST_SIDE;
        }
    }
    return false;
}

static bool multiplies(const Assembler *assembler, const Pass *pass) {
    bool found = false;
    for (int32_t i = 0; i < pass->instruction_count; i++) {
        found |= code_of(assembler->compiler, pass)[i].action == ACTION_PRODUCT;
    }
    return found;
}

static bool multiplies_long_sparse_rows(const Assembler *assembler, const Pass *pass) {
    bool found = false;
    for (int32_t i = 0; i < pass->instruction_count; i++) {
        const Instruction *at = &code_of(assembler->compiler, pass)[i];
        found |= at->action == ACTION_SPARSE && at->sparse.shape.mean_length > SPARSE_PADDED_TO;
    }
    return found;
}

static Tiling choose_tiling(const Assembler *assembler, const Demand *demand) {
    enum { LIGHT_CODE = 160 }; // below this a thread needs more elements, to keep loads in flight
    const Pass *pass = demand->first;
    if (!demand->has_tiled) {
        return (Tiling){.down = 1, .across = 1, .kind = TILES_NONE};
    }
    if (pass->reduction != NONE) {
        const Axis axis = value_at(assembler->compiler, pass->reduction)->is.reduce.axis;
        return tiling_for_reduction(axis, pass->rows, pass->cols);
    }
    if (!demand->has_loop && reads_down_columns(assembler, pass)) {
        return tiling_rectangles(pass->rows, pass->cols, TILE_ELEMENTS / 32, 32);
    }
    // In a block of a product, entries share their terms.
    if (multiplies(assembler, pass) && smaller(pass->rows, pass->cols) >= 4) {
        const int64_t widest = TILE_ELEMENTS / smaller(pass->rows, 64) / 4 * 4;
        const int64_t cols = smaller(round_up(pass->cols, 4), widest);
        return tiling_rectangles(pass->rows, pass->cols, TILE_ELEMENTS / cols, cols);
    }
    if (pass->cols == 1 && multiplies_long_sparse_rows(assembler, pass)) {
        return tiling_flat(pass->rows, pass->cols, SMALLEST_TILE);
    }
    if (pass->scatters) { // tiles that add to one array then meet less often
        return tiling_flat(pass->rows, pass->cols, TILE_ELEMENTS);
    }
    const bool is_light = !demand->has_loop && demand->code < LIGHT_CODE;
    return tiling_flat(pass->rows, pass->cols, is_light ? TILE_ELEMENTS / 2 : TILE_ELEMENTS / 4);
}

static KernelArray array_for(const Compiler *compiler, int32_t storage) {
    const Value *value = value_at(compiler, storage);
    KernelArray array = {.rows = value->is.rows,
                         .cols = value->is.cols,
                         .type = value->is.type,
                         .per_lane = value->per_lane};
    if (value->is.kind == VALUE_OUTPUT) {
        array.rows = 1;
        array.cols = written_elements(compiler, value);
    }
    return array;
}

static bool wants_local(const Assembler *assembler, const StorageUse *use, const Demand *demand) {
    enum { TINY = 64 };
    const Value *value = value_at(assembler->compiler, use->storage);
    if (use->spilled) {
        return false;
    }
    if (!use->written) {
        return demand->has_loop && !demand->has_tiled && value->per_lane &&
               value_elements(value) <= TINY;
    }
    if (!use->read) { // only a launch's last round is worth writing to a buffer
        return !use->live_out ||
               (assembler->launched && !use->exchanged && value->is.kind != VALUE_OUTPUT);
    }
    return demand->has_loop || assembler->pass_count > 1;
}

static bool is_copied_out(const StorageUse *use) {
    return use->local != NONE && use->written && use->live_out;
}

static void add_buffer_arrays(Assembler *assembler, const Demand *demand) {
    for (StorageUse *use = assembler->uses.at; use < assembler->uses.at + assembler->uses.count;
         use++) {
        KernelArray array = array_for(assembler->compiler, use->storage);
        use->local = wants_local(assembler, use, demand) ? 0 : NONE;
        array.read = use->local == NONE ? use->read : use->live_in;
        array.written = use->local == NONE ? use->written : is_copied_out(use);
        use->buffer = array.read || array.written
                          ? APPEND(assembler->compiler, assembler->arrays, array)
                          : NONE;
    }
    assembler->buffer_count = assembler->arrays.count;
}

// An earlier local array of the same kind whose storages are all done with, or NONE.
static int32_t find_spent_local(const Assembler *assembler, const StorageUse *use,
                                const KernelArray *wanted) {
    for (int32_t array = assembler->buffer_count; !use->live_in && array < assembler->arrays.count;
         array++) {
        bool is_spent = memcmp(&assembler->arrays.at[array], wanted, sizeof *wanted) == 0;
        for (const StorageUse *other = assembler->uses.at; is_spent && other < use; other++) {
            is_spent =
                other->local != array ||
                value_at(assembler->compiler, other->storage)->storage_end < 2 * use->first_place;
        }
        if (is_spent) {
            return array;
        }
    }
    return NONE;
}

static void add_local_arrays(Assembler *assembler) {
    for (StorageUse *use = assembler->uses.at; use < assembler->uses.at + assembler->uses.count;
         use++) {
        if (use->local == NONE) {
            continue;
        }
        KernelArray array = array_for(assembler->compiler, use->storage);
        array.local = array.read = array.written = true;
        array.exchanged = use->exchanged;
        use->local = find_spent_local(assembler, use, &array);
        if (use->local == NONE) {
            use->local = APPEND(assembler->compiler, assembler->arrays, array);
        }
    }
}

typedef enum Excess { EXCESS_NONE, EXCESS_PRIVATE, EXCESS_EXCHANGED } Excess;

// Gives the storages their arrays, and tells which kind of local array has too little room.
static Excess lay_out_arrays(Assembler *assembler, const Demand *demand) {
    assembler->arrays.count = 0;
    add_buffer_arrays(assembler, demand);
    add_local_arrays(assembler);
    const Tiling *tiling = &assembler->tiling;
    int64_t exchanged = demand->reduction_bytes;
    int64_t private = 0;
    for (int32_t i = assembler->buffer_count; i < assembler->arrays.count; i++) {
        const KernelArray *array = &assembler->arrays.at[i];
        if (demand->has_tiled && array->exchanged) {
            return EXCESS_EXCHANGED;
        }
        int64_t elements = demand->has_tiled ? tiling->rows * tiling->cols : array_length(array);
        *(array->exchanged ? &exchanged : &private) +=
            round_up(elements * type_size(array->type), 16);
    }
    return exchanged > EXCHANGED_BYTES ? EXCESS_EXCHANGED
           : private > PRIVATE_BYTES   ? EXCESS_PRIVATE
                                       : EXCESS_NONE;
}

static void spill_largest(Assembler *assembler, bool exchanged) {
    StorageUse *largest = NULL;
    int64_t most_bytes = 0;
    for (StorageUse *use = assembler->uses.at; use < assembler->uses.at + assembler->uses.count;
         use++) {
        const Value *value = value_at(assembler->compiler, use->storage);
        const int64_t bytes = value_elements(value) * type_size(value->is.type);
        if (use->local != NONE && use->exchanged == exchanged && bytes > most_bytes) {
            largest = use;
            most_bytes = bytes;
        }
    }
    if (largest) {
        largest->spilled = true;
    }
}

static bool is_one_loop(const Assembler *assembler) {
    const Compiler *compiler = assembler->compiler;
    const Item item = compiler->schedule.at[assembler->first];
    return assembler->launched ||
           (item.kind == ITEM_LOOP && compiler->loops.at[item.index].end + 1 == assembler->end);
}

// Straight-line code that does not fit is cut in two at little cost, but a loop would send all its
// state through memory in every round. So a loop may take a large team, and may spill a few arrays
// to buffers, which stay in cache while one team works on them.
bool survey_stretch(Assembler *assembler, int32_t first, int32_t end, const Loop *launched) {
    enum { MOST_SPILLS = 8 };
    assembler->first = first;
    assembler->end = end;
    assembler->launched = launched;
    assembler->pass_count = 0;
    const Demand demand = survey_items(assembler);
    const bool is_single = assembler->pass_count <= 1 && !demand.has_loop;
    const bool is_loop = is_one_loop(assembler);
    if (!is_single && ((demand.has_tiled && demand.has_other_shape) ||
                       (is_loop ? demand.least_code : demand.code) > MOST_THREAD_CODE ||
                       demand.work > 2 * MOST_THREAD_WORK)) {
        return false;
    }
    list_uses(assembler);
    assembler->tiling = choose_tiling(assembler, &demand);
    Excess excess = lay_out_arrays(assembler, &demand);
    for (int spills = is_loop && !demand.has_tiled ? MOST_SPILLS : 0;
         spills > 0 && excess != EXCESS_NONE; spills--) {
        spill_largest(assembler, excess == EXCESS_EXCHANGED);
        excess = lay_out_arrays(assembler, &demand);
    }
    return is_single || (excess == EXCESS_NONE && assembler->buffer_count <= MAX_KERNEL_BUFFERS);
}

bool stretch_writes_buffer(const Assembler *assembler) {
    bool writes = false;
    for (int32_t i = 0; i < assembler->buffer_count; i++) {
        writes |= assembler->arrays.at[i].written;
    }
    return writes;
}

// Assembling

static int64_t array_of(const Assembler *assembler, int64_t value) {
    const StorageUse *use = find_use(assembler, (int32_t)value);
    return use->local != NONE ? use->local : use->buffer;
}

static void name_arrays(const Assembler *assembler, Instruction *instruction) {
    const Action action = instruction->action;
    if (action == ACTION_LOAD || action == ACTION_GATHER || action == ACTION_STORE) {
        instruction->view.array = array_of(assembler, instruction->view.array);
    } else if (action == ACTION_REDUCE) {
        instruction->reduce.array = array_of(assembler, instruction->reduce.array);
    } else if (action == ACTION_SCATTER) {
        instruction->scatter.array = array_of(assembler, instruction->scatter.array);
    }
    int64_t *arrays[MOST_WHOLE_READS];
    for (int i = instruction_whole_reads(instruction, arrays) - 1; i >= 0; i--) {
        *arrays[i] = array_of(assembler, *arrays[i]);
    }
}

static void end_stage(Assembler *assembler, int64_t rows, int64_t cols, int32_t first) {
    APPEND(assembler->compiler, assembler->stages,
           (Stage){.kind = STAGE_CODE,
                   .rows = rows,
                   .cols = cols,
                   .first = first,
                   .count = assembler->instructions.count - first});
}

static void add_pass(Assembler *assembler, const Pass *pass) {
    Compiler *compiler = assembler->compiler;
    const int32_t first = assembler->instructions.count;
    assembler->places.count = 0;
    for (int32_t i = 0; i < pass->instruction_count; i++) {
        APPEND(compiler, assembler->places, (int16_t)(assembler->instructions.count - first));
        if (compiler->failed || !assembler->needed[pass->first_instruction + i]) {
            continue;
        }
        Instruction instruction = code_of(compiler, pass)[i];
        for (int k = 0; k < 3 && instruction.operands[k] != NO_OPERAND; k++) {
            instruction.operands[k] = assembler->places.at[instruction.operands[k]];
        }
        name_arrays(assembler, &instruction);
        APPEND(compiler, assembler->instructions, instruction);
    }
    end_stage(assembler, pass->rows, pass->cols, first);
}

static void add_copy(Assembler *assembler, int32_t from, int32_t to) {
    const KernelArray array = assembler->arrays.at[from];
    const int32_t first = assembler->instructions.count;
    Instruction load = instruction_of(ACTION_LOAD, array.type, NO_OPERAND, NO_OPERAND, NO_OPERAND);
    Instruction store = instruction_of(ACTION_STORE, array.type, 0, NO_OPERAND, NO_OPERAND);
    load.view = store.view = (View){0, array.rows == 1 ? 0 : array.cols, array.cols != 1, from};
    store.view.array = to;
    APPEND(assembler->compiler, assembler->instructions, load);
    APPEND(assembler->compiler, assembler->instructions, store);
    end_stage(assembler, array.rows, array.cols, first);
}

static void open_loop(Assembler *assembler, int depth, int64_t rounds) {
    APPEND(assembler->compiler, assembler->stages,
           (Stage){.kind = STAGE_LOOP, .rounds = rounds, .depth = depth, .partner = NONE});
}

static void close_loop(Assembler *assembler) {
    if (assembler->compiler->failed) {
        return;
    }
    int32_t start = assembler->stages.count - 1;
    while (assembler->stages.at[start].kind != STAGE_LOOP ||
           assembler->stages.at[start].partner != NONE) {
        start--;
    }
    if (start == assembler->stages.count - 1) {
        assembler->stages.count--;
        return;
    }
    Stage end = assembler->stages.at[start];
    end.kind = STAGE_END;
    end.partner = start;
    assembler->stages.at[start].partner = assembler->stages.count;
    APPEND(assembler->compiler, assembler->stages, end);
}

static void add_items(Assembler *assembler) {
    const Compiler *compiler = assembler->compiler;
    for (int32_t place = assembler->first; place < assembler->end; place++) {
        const Item item = compiler->schedule.at[place];
        if (pass_at(assembler, place)) {
            add_pass(assembler, pass_at(assembler, place));
        } else if (item.kind == ITEM_LOOP) {
            const Loop *loop = &compiler->loops.at[item.index];
            open_loop(assembler, loop->depth, loop->count);
        } else if (item.kind == ITEM_END) {
            close_loop(assembler);
        }
    }
}

static void add_stages(Assembler *assembler) {
    const StorageUse *const end = assembler->uses.at + assembler->uses.count;
    assembler->stages.count = assembler->instructions.count = 0;
    for (const StorageUse *use = assembler->uses.at; use < end; use++) {
        if (use->local != NONE && use->live_in) {
            add_copy(assembler, use->buffer, use->local);
        }
    }
    if (assembler->launched) {
        open_loop(assembler, assembler->launched->depth, 0);
    }
    add_items(assembler);
    if (assembler->launched) {
        close_loop(assembler);
    }
    for (const StorageUse *use = assembler->uses.at; use < end; use++) {
        if (is_copied_out(use)) {
            add_copy(assembler, use->local, use->buffer);
        }
    }
}

static void *copy_of(Compiler *compiler, const void *items, int32_t count, size_t item_size) {
    void *copy = compiler_allocate(compiler, count, item_size);
    return copy ? memcpy(copy, items, (size_t)count * item_size) : NULL;
}

#define COPY_OF(compiler, list) copy_of(compiler, (list).at, (list).count, sizeof *(list).at)

Kernel *assemble_kernel(Assembler *assembler) {
    Compiler *compiler = assembler->compiler;
    add_stages(assembler);
    Kernel *kernel = compiler_allocate(compiler, 1, sizeof *kernel);
    if (!kernel) {
        return NULL;
    }
    *kernel = (Kernel){.stages = COPY_OF(compiler, assembler->stages),
                       .instructions = COPY_OF(compiler, assembler->instructions),
                       .arrays = COPY_OF(compiler, assembler->arrays),
                       .stage_count = assembler->stages.count,
                       .instruction_count = assembler->instructions.count,
                       .array_count = assembler->arrays.count,
                       .buffer_count = assembler->buffer_count,
                       .tiling = assembler->tiling,
                       .launch_loop = assembler->launched ? assembler->launched->depth : NO_LOOP};
    if (compiler->failed) {
        kernel_free(kernel);
        return NULL;
    }
    kernel_finish(kernel);
    return kernel;
}

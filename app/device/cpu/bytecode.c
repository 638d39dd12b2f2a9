// Translates a kernel: places its arrays, and takes each stage through the passes of translator.h.
#include "device/cpu/bytecode.h"

#include "base/memory.h"
#include "base/text.h"
#include "device/cpu/groups.h"
#include "device/cpu/interpreter.h"
#include "device/cpu/translator.h"

#include <stdlib.h>

enum { MERGED_TILES = 64 };

// How many of these stages' instructions read an array, or write it.
static int accesses(const Kernel *kernel, const Stage *first, const Stage *end, int64_t array,
                    bool writes) {
    int count = 0;
    for (const Stage *stage = first; stage < end; stage++) {
        for (int32_t i = 0; stage->kind == STAGE_CODE && i < stage->count; i++) {
            const Instruction *instruction = &kernel->instructions[stage->first + i];
            const Action action = instruction->action;
            if (writes) {
                count += action == ACTION_STORE && instruction->view.array == array &&
                         view_is_identity(&instruction->view, &kernel->arrays[array], stage->rows,
                                          stage->cols);
            } else if (instruction_reads_whole(instruction, array)) {
                count++;
            } else {
                count += (action == ACTION_LOAD || action == ACTION_GATHER) &&
                         instruction->view.array == array;
            }
        }
    }
    return count;
}

// Whether a stage only copies a whole local array to one like it, which nothing else reads and
// which is always written anew before this stage.
static bool is_a_move(const Kernel *kernel, const Stage *stage) {
    const Instruction *load = &kernel->instructions[stage->first];
    const Instruction *store = load + 1;
    if (stage->count != 2 || load->action != ACTION_LOAD || store->action != ACTION_STORE) {
        return false;
    }
    const KernelArray *from = &kernel->arrays[load->view.array];
    const KernelArray *to = &kernel->arrays[store->view.array];
    const Stage *start = stage;
    while (start > kernel->stages && start[-1].kind == STAGE_CODE) {
        start--;
    }
    return from->local && to->local && from->per_lane == to->per_lane &&
           view_is_identity(&load->view, from, stage->rows, stage->cols) &&
           view_is_identity(&store->view, to, stage->rows, stage->cols) &&
           accesses(kernel, start, stage, load->view.array, true) > 0 &&
           accesses(kernel, kernel->stages, kernel->stages + kernel->stage_count, load->view.array,
                    false) == 1;
}

static bool translate_move(BlockStage *stage, const Instruction *load, Error *error) {
    stage->ops = allocate(1, sizeof *stage->ops, error);
    if (!stage->ops) {
        return false;
    }
    *stage->ops = (BlockOp){BLOCK_SWAP,
                            .swapped = {(int32_t)load[0].view.array, (int32_t)load[1].view.array}};
    for (Cadence cadence = BEFORE_BLOCKS; cadence < CADENCES; cadence++) {
        stage->ends[cadence] = 1;
    }
    return true;
}

static bool translate_stage(Translator *translator, BlockStage *stage, Error *error) {
    translator->stage = stage;
    translator->instructions = translator->kernel->instructions + stage->stage.first;
    const Kernel *kernel = translator->kernel;
    if (is_a_move(kernel, &kernel->stages[stage - translator->code->stages])) {
        return translate_move(stage, translator->instructions, error);
    }
    select_ops(translator);
    if (!schedule_ops(translator, error) || !fuse_sweeps(translator, error)) {
        return false;
    }
    choose_blocks(translator);
    return true;
}

static void house_arrays(Translator *translator) {
    const Kernel *kernel = translator->kernel;
    const Tiling *tiling = &kernel->tiling;
    const int64_t group = translator->code->group;
    take_bytes(&translator->arrays_end, interpreter_table_bytes(kernel->array_count));
    for (int32_t i = 0; i < kernel->array_count; i++) {
        const KernelArray *array = &kernel->arrays[i];
        ArrayHome *home = &translator->code->arrays[i];
        *home = (ArrayHome){*array, array->local || (group > 1 && is_copied_for_groups(array)), 0};
        if (home->in_workspace) {
            const int64_t elements = tiling->kind == TILES_NONE
                                         ? array_length(array) * (array->per_lane ? group : 1)
                                         : tiling->rows * tiling->cols;
            home->room = take_bytes(&translator->arrays_end, elements * type_size(array->type));
        }
    }
}

// The table of addresses and the scratch follow the rooms.
static void house_the_rest(const Translator *translator) {
    Bytecode *code = translator->code;
    int32_t entries = 0;
    for (BlockStage *stage = code->stages; stage < code->stages + code->stage_count; stage++) {
        stage->first_value = entries + 1;
        entries += 1 + stage->ends[CADENCES - 1];
    }
    code->bytes = larger(translator->arrays_end, translator->rooms_end);
    code->values = take_bytes(&code->bytes, entries * (int64_t)sizeof(void *));
    code->scratch = take_bytes(&code->bytes, translator->scratch_bytes);
}

static bool translate(Bytecode *code, const Kernel *kernel, Error *error) {
    int32_t longest = 0;
    for (int32_t i = 0; i < kernel->stage_count; i++) {
        longest = (int32_t)larger(longest, kernel->stages[i].count);
    }
    const int32_t most_ops = longest * OPS_PER_INSTRUCTION;
    Translator translator = {.kernel = kernel,
                             .code = code,
                             .op_of = allocate((size_t)longest, sizeof(int32_t), error),
                             .ops = allocate((size_t)most_ops, sizeof(BlockOp), error),
                             .notes = allocate((size_t)most_ops, sizeof(OpNotes), error)};
    code->stages = allocate((size_t)kernel->stage_count, sizeof *code->stages, error);
    code->arrays = allocate((size_t)kernel->array_count, sizeof *code->arrays, error);
    bool done =
        translator.op_of && translator.ops && translator.notes && code->stages && code->arrays;
    if (done) {
        house_arrays(&translator);
    }
    while (done && code->stage_count < kernel->stage_count) {
        BlockStage *stage = &code->stages[code->stage_count];
        stage->stage = kernel->stages[code->stage_count++];
        done = stage->stage.kind != STAGE_CODE || translate_stage(&translator, stage, error);
    }
    house_the_rest(&translator);
    free(translator.op_of);
    free(translator.ops);
    free(translator.notes);
    return done;
}

// Flat tiles mean nothing to a single stage without reductions, and they cut its rows.
static bool can_merge_tiles(const Kernel *kernel) {
    return kernel->tiling.kind == TILES_FLAT && kernel->stage_count == 1 &&
           kernel->array_count == kernel->buffer_count && !kernel_has_action(kernel, ACTION_REDUCE);
}

Bytecode *bytecode_create(const Kernel *kernel, const Routines *const *routines, int64_t group,
                          int64_t workspace_bytes, Error *error) {
    for (; group > 0; group = group > SMALLEST_GROUP ? group / 2 : group > 1 ? 1 : 0) {
        Bytecode *code = allocate(1, sizeof *code, error);
        if (!code) {
            return NULL;
        }
        *code = (Bytecode){.routines = routines,
                           .array_count = kernel->array_count,
                           .tiling = kernel->tiling,
                           .merged_tiles = can_merge_tiles(kernel) ? MERGED_TILES : 1,
                           .group = group};
        const bool translated = translate(code, kernel, error);
        if (translated && code->bytes <= workspace_bytes) {
            return code;
        }
        bytecode_free(code);
        if (!translated) {
            return NULL;
        }
    }
    error_set(error, CAUSE_NO_MEMORY, "a kernel needs more than the %s that a CPU thread has",
              size_text((double)workspace_bytes).text);
    return NULL;
}

static void free_stage(BlockStage *stage) {
    for (int32_t i = 0; i < stage->ends[CADENCES - 1]; i++) {
        if (stage->ops[i].action == BLOCK_SWEEP) {
            free(stage->ops[i].sweep.fused);
        }
    }
    free(stage->ops);
}

void bytecode_free(Bytecode *code) {
    if (code) {
        for (int32_t i = 0; i < code->stage_count; i++) {
            free_stage(&code->stages[i]);
        }
        free(code->stages);
        free(code->arrays);
        free(code);
    }
}

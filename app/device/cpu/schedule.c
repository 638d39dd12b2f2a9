// Scheduling: puts a stage's operations in order, and finds the loads and stores that need no copy.
#include "device/cpu/translator.h"

#include "base/memory.h"

#include <stdlib.h>

// Order

// A row that is repeated down the first block of a column serves the blocks below, which are no
// higher.
static Cadence cadence_of(const Translator *translator, const BlockOp *op) {
    const bool repeats_a_row = op->action == BLOCK_EXPAND && !(op->operand_varies[0] & BY_ROW);
    if (op->action == BLOCK_CONSTANT || op->action == BLOCK_ROUND ||
        op->action == BLOCK_FIRST_TRIAL) {
        return ONCE;
    }
    if (op->action == BLOCK_FINISH) {
        return AFTER_BLOCKS;
    }
    if (!(op->varies & BY_ELEMENT)) {
        return BEFORE_BLOCKS;
    }
    return (translator->elements & BY_ROW) && (repeats_a_row || !(op->varies & BY_ROW))
               ? FOR_EACH_COLUMN_OF_BLOCKS
               : FOR_EACH_BLOCK;
}

// Marks the operations that a store or a reduction needs.
static void mark_needed(Translator *translator) {
    for (int32_t i = translator->count - 1; i >= 0; i--) {
        const BlockOp *op = &translator->ops[i];
        translator->notes[i].is_needed |=
            op->action == BLOCK_STORE || op->action == BLOCK_SCATTER || op->action == BLOCK_FINISH;
        for (int k = 0; translator->notes[i].is_needed && k < 3; k++) {
            if (op->operands[k] != NO_OPERAND) {
                translator->notes[op->operands[k]].is_needed = true;
            }
        }
    }
}

// Levels go round in a cycle: one for operations that are never fused, and then one for each kind
// of sweeps that can be fused with each other. An operation takes the first level of its kind that
// its operands allow. Stores stay last, after all reads.
static int32_t level_of(const Translator *translator, const BlockOp *op) {
    enum { KINDS = 2 * DIMENSION_SETS };
    if (op->action == BLOCK_STORE) {
        return INT32_MAX;
    }
    const int kind = are_fusible(op, op) ? 2 * op->varies + (type_size(op->type) == 8) : 0;
    int32_t level = kind;
    for (int k = 0; k < 3; k++) {
        const int32_t operand = op->operands[k];
        if (operand != NO_OPERAND &&
            cadence_of(translator, &translator->ops[operand]) == cadence_of(translator, op)) {
            const int32_t earliest = translator->notes[operand].level;
            level = (int32_t)larger(level, kind + round_up(larger(0, earliest - kind), KINDS));
        }
    }
    return level;
}

typedef struct SortKey {
    Cadence cadence;
    int32_t level, index;
} SortKey;

static int compare_keys(const void *first, const void *second) {
    const SortKey *a = first;
    const SortKey *b = second;
    return a->cadence != b->cadence ? (int)a->cadence - (int)b->cadence
           : a->level != b->level   ? a->level - b->level
                                    : a->index - b->index;
}

static void copy_in_order(Translator *translator, const SortKey *keys, int32_t count) {
    BlockStage *stage = translator->stage;
    for (int32_t i = 0; i < count; i++) {
        BlockOp op = translator->ops[keys[i].index];
        for (int k = 0; k < 3; k++) {
            if (op.operands[k] != NO_OPERAND) {
                op.operands[k] = translator->notes[op.operands[k]].position;
            }
        }
        translator->notes[keys[i].index].position = i;
        stage->ops[i] = op;
        for (Cadence cadence = keys[i].cadence; cadence < CADENCES; cadence++) {
            stage->ends[cadence] = i + 1;
        }
    }
    translator->count = count;
}

// Copies the operations that are needed into the stage, sorted by cadence and then by level.
static bool sort_ops(Translator *translator, Error *error) {
    SortKey *keys = allocate((size_t)translator->count, sizeof *keys, error);
    if (!keys) {
        return false;
    }
    mark_needed(translator);
    int32_t count = 0;
    for (int32_t i = 0; i < translator->count; i++) {
        const BlockOp *op = &translator->ops[i];
        if (translator->notes[i].is_needed) {
            translator->notes[i].level = level_of(translator, op);
            keys[count++] = (SortKey){cadence_of(translator, op), translator->notes[i].level, i};
        }
    }
    qsort(keys, (size_t)count, sizeof *keys, compare_keys);
    translator->stage->ops = allocate((size_t)count, sizeof(BlockOp), error);
    if (translator->stage->ops) {
        copy_in_order(translator, keys, count);
    }
    free(keys);
    return translator->stage->ops != NULL;
}

// A value that is used at a faster cadence than its own must last through all blocks.
static void find_last_uses(Translator *translator) {
    const BlockOp *ops = translator->stage->ops;
    for (int32_t i = 0; i < translator->count; i++) {
        translator->notes[i] = (OpNotes){.last_use = i};
        for (int k = 0; k < 3; k++) {
            const int32_t operand = ops[i].operands[k];
            if (operand != NO_OPERAND) {
                const bool same =
                    cadence_of(translator, &ops[operand]) == cadence_of(translator, &ops[i]);
                translator->notes[operand].last_use = same ? i : translator->count;
            }
        }
    }
}

// Working in place

// Arrays in buffers may share one, if the load is at the element that the stage is at.
static bool may_overwrite(const Translator *translator, const BlockOp *store, const BlockOp *load) {
    if (store->action != BLOCK_STORE || load->action != BLOCK_LOAD) {
        return false;
    }
    const ArrayHome *written = &translator->code->arrays[store->access.view.array];
    const ArrayHome *read = &translator->code->arrays[load->access.view.array];
    return written == read || (!written->in_workspace && !read->in_workspace &&
                               (load->varies & BY_ELEMENT) == translator->elements);
}

static bool reads_array(const BlockOp *op, int64_t array) {
    return ((op->action == BLOCK_GATHER || op->action == BLOCK_SHIFTED_LOAD) &&
            op->access.view.array == array) ||
           ((op->action == BLOCK_SPARSE || op->action == BLOCK_MERGE) &&
            instruction_reads_whole(&op->lookup, array)) ||
           (op->action == BLOCK_PRODUCT &&
            (op->product.left.array == array || op->product.right.array == array));
}

// A value can be written where it will be stored, if nothing reads the old contents after that.
static bool can_store_early(const Translator *translator, int32_t store) {
    const BlockOp *ops = translator->stage->ops;
    const int32_t value = ops[store].operands[0];
    const int64_t array = ops[store].access.view.array;
    if (ops[value].store != NO_OPERAND || ops[value].varies != ops[store].varies ||
        ops[store].operands[1] > value) {
        return false;
    }
    for (int32_t i = 0; i < translator->count; i++) {
        // Only a sweep can write over its own operand.
        const int32_t last_read = translator->notes[i].last_use;
        const bool read_later =
            last_read > value || (last_read == value && ops[value].action != BLOCK_SWEEP);
        if ((may_overwrite(translator, &ops[store], &ops[i]) && read_later) ||
            reads_array(&ops[i], array) ||
            (i != store && ops[i].action == BLOCK_STORE && ops[i].access.view.array == array)) {
            return false;
        }
    }
    return true;
}

static void work_in_place(Translator *translator) {
    BlockOp *ops = translator->stage->ops;
    for (int32_t i = 0; i < translator->count; i++) {
        if (ops[i].action == BLOCK_STORE && can_store_early(translator, i)) {
            ops[ops[i].operands[0]].store = i;
        }
        ops[i].in_place = ops[i].action == BLOCK_LOAD || ops[i].action == BLOCK_SHIFTED_LOAD;
        for (int32_t k = i + 1; ops[i].in_place && k < translator->notes[i].last_use; k++) {
            ops[i].in_place = !may_overwrite(translator, &ops[k], &ops[i]);
        }
    }
}

bool schedule_ops(Translator *translator, Error *error) {
    if (!sort_ops(translator, error)) {
        return false;
    }
    find_last_uses(translator);
    work_in_place(translator);
    return true;
}

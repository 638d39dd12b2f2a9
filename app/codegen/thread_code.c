#include "codegen/thread_code.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

void code_start(ThreadCode *code, Error *error) {
    *code = (ThreadCode){.error = error};
}

void code_free(ThreadCode *code) {
    free(code->lines);
    free(code->table);
    *code = (ThreadCode){0};
}

Line line_of(LineForm form, int kind) {
    Line line = {.form = form, .kind = (uint8_t)kind};
    for (int i = 0; i < MOST_INPUTS; i++) {
        line.inputs[i] = NO_REGISTER;
    }
    return line;
}

static bool has_effect(LineForm form) {
    switch (form) {
    case LINE_OPERATION:
    case LINE_CONSTANT:
    case LINE_ARGUMENT:
    case LINE_ROUND:
    case LINE_LOAD:
    case LINE_LOADED:
    case LINE_VARIABLE:
    case LINE_GET: return false;
    case LINE_STORE:
    case LINE_ATOMIC_ADD:
    case LINE_SET:
    case LINE_IF:
    case LINE_END_IF:
    case LINE_DO:
    case LINE_WHILE:
    case LINE_WHILE_EACH:
    case LINE_BARRIER: break;
    }
    return true;
}

// The slot that holds an equal line, in scope or not; or a free one.
static int32_t *find_slot(const ThreadCode *code, const Line *line) {
    uint64_t words[offsetof(Line, scope) / 8];
    memcpy(words, line, sizeof words);
    uint64_t hash = 0;
    for (int i = 0; i < COUNT_OF(words); i++) {
        hash = hash_word(hash, words[i]);
    }
    for (;; hash++) {
        int32_t *slot = &code->table[hash & (code->table_slots - 1)];
        if (*slot == 0 || memcmp(&code->lines[*slot - 1], words, sizeof words) == 0) {
            return slot;
        }
    }
}

static bool make_room(ThreadCode *code) {
    if (!reserve(&code->lines, &code->capacity, (size_t)code->count + 1, sizeof(Line),
                 code->error)) {
        return false;
    }
    if (2 * (size_t)code->count < code->table_slots) {
        return true;
    }
    free(code->table);
    code->table_slots = (size_t)larger(1024, 4 * (int64_t)code->table_slots);
    code->table = allocate(code->table_slots, sizeof *code->table, code->error);
    for (int32_t i = 0; code->table && i < code->count; i++) {
        *find_slot(code, &code->lines[i]) = i + 1;
    }
    return code->table != NULL;
}

Register code_add(ThreadCode *code, Line line) {
    code->failed = code->failed || !make_room(code);
    if (code->failed) {
        return 0;
    }
    int32_t *slot = find_slot(code, &line);
    if (*slot != 0 && !has_effect(line.form) && line.form != LINE_VARIABLE) {
        const int32_t scope = code->lines[*slot - 1].scope;
        if (scope == 0 || !code->lines[scope - 1].closed) {
            return *slot - 1;
        }
    }
    line.scope = code->scope;
    code->lines[code->count] = line;
    *slot = ++code->count;
    return code->count - 1;
}

Register add_load(ThreadCode *code, Line load, int wanted) {
    Line value = line_of(LINE_LOADED, load.kind);
    value.inputs[0] = code_add(code, load);
    for (; value.immediate < load.width; value.immediate++) {
        code_add(code, value);
    }
    return code->failed ? 0 : value.inputs[0] + 1 + wanted;
}

static bool any_needed(const Line *lines, int count) {
    return count > 0 && (lines->needed || any_needed(lines + 1, count - 1));
}

static void narrow(Line *load) {
    for (int half = load->width / 2; half > 0; half /= 2) {
        const Line *values = load + 1 + load->skipped;
        if (!any_needed(values, half)) {
            load->skipped += half;
            load->immediate += half * type_size(load->kind);
        } else if (any_needed(values + half, half)) {
            return;
        }
        load->width = (uint8_t)half;
    }
}

bool code_finish(ThreadCode *code) {
    for (int32_t i = code->count - 1; i >= 0 && !code->failed; i--) {
        Line *line = &code->lines[i];
        line->needed |= has_effect(line->form);
        if (line->form == LINE_LOAD) {
            narrow(line);
        }
        for (int k = 0; line->needed && k < MOST_INPUTS; k++) {
            if (line->inputs[k] != NO_REGISTER) {
                code->lines[line->inputs[k]].needed = true;
            }
        }
    }
    return !code->failed;
}

bool is_constant(const ThreadCode *code, Register value, int64_t *bits) {
    if (code->failed || code->lines[value].form != LINE_CONSTANT) {
        return false;
    }
    *bits = code->lines[value].immediate;
    return true;
}

static Register operate(ThreadCode *code, Operation operation, int kind, Register a, Register b,
                        Register c) {
    Line line = line_of(LINE_OPERATION, kind);
    line.operation = operation;
    line.inputs[0] = a;
    line.inputs[1] = b;
    line.inputs[2] = c;
    return code_add(code, line);
}

static bool compares(Operation operation) {
    return operation == DO_FLOAT_LESS || operation == DO_FLOAT_AT_MOST ||
           operation == DO_FLOAT_UNEQUAL || operation == DO_LESS || operation == DO_AT_MOST ||
           operation == DO_BELOW || operation == DO_EQUAL || operation == DO_UNEQUAL;
}

Register unary(ThreadCode *code, Operation operation, Register a) {
    return operate(code, operation, kind_of(code, a), a, NO_REGISTER, NO_REGISTER);
}

Register binary(ThreadCode *code, Operation operation, Register a, Register b) {
    return operate(code, operation, compares(operation) ? KIND_BOOL : kind_of(code, a), a, b,
                   NO_REGISTER);
}

Register binary_with(ThreadCode *code, Operation operation, Register a, int64_t integer) {
    bool shifts =
        operation == DO_SHIFT_LEFT || operation == DO_SHIFT_RIGHT || operation == DO_SIGNED_SHIFT;
    int kind = shifts ? TYPE_I32 : kind_of(code, a);
    return binary(code, operation, a, bits_constant(code, kind, (uint64_t)integer));
}

Register fused_multiply_add(ThreadCode *code, Register a, Register b, Register c) {
    return operate(code, DO_FMA, kind_of(code, a), a, b, c);
}

Register choose(ThreadCode *code, Register condition, Register a, Register b) {
    int64_t holds = 0;
    if (is_constant(code, condition, &holds)) {
        return holds ? a : b;
    }
    return operate(code, DO_SELECT, kind_of(code, a), condition, a, b);
}

Register convert(ThreadCode *code, Operation operation, Register a, Type type) {
    return operate(code, operation, type, a, NO_REGISTER, NO_REGISTER);
}

Register special(ThreadCode *code, Operation operation) {
    return operate(code, operation, TYPE_I32, NO_REGISTER, NO_REGISTER, NO_REGISTER);
}

// Integers of 32 bits are kept with their sign, so that `immediate` is their value.
Register bits_constant(ThreadCode *code, int kind, uint64_t bits) {
    Line line = line_of(LINE_CONSTANT, kind);
    line.immediate = kind == TYPE_F32 || kind == TYPE_I32 ? (int32_t)bits : (int64_t)bits;
    return code_add(code, line);
}

Register real_constant(ThreadCode *code, Type type, double value) {
    const float single = (float)value;
    uint32_t narrow = 0;
    uint64_t wide = 0;
    memcpy(&narrow, &single, sizeof narrow);
    memcpy(&wide, &value, sizeof wide);
    return bits_constant(code, type, type == TYPE_F32 ? narrow : wide);
}

Register both(ThreadCode *code, Register a, Register b) {
    int64_t holds = 0;
    if (is_constant(code, a, &holds)) {
        return holds ? b : a;
    }
    if (is_constant(code, b, &holds)) {
        return holds ? a : b;
    }
    return binary(code, DO_AND, a, b);
}

static Register add_with_inputs(ThreadCode *code, LineForm form, int kind, Register a, Register b) {
    Line line = line_of(form, kind);
    line.inputs[0] = a;
    line.inputs[1] = b;
    return code_add(code, line);
}

Register new_variable(ThreadCode *code, Type type) {
    return add_with_inputs(code, LINE_VARIABLE, type, NO_REGISTER, NO_REGISTER);
}

Register get_variable(ThreadCode *code, Register variable) {
    Line line = line_of(LINE_GET, kind_of(code, variable));
    line.inputs[0] = variable;
    line.epoch = code->epoch;
    return code_add(code, line);
}

void set_variable(ThreadCode *code, Register variable, Register value) {
    add_with_inputs(code, LINE_SET, kind_of(code, variable), variable, value);
    code->epoch++;
}

static void open_block(ThreadCode *code, LineForm form, Register condition) {
    code->scope = 1 + add_with_inputs(code, form, KIND_BOOL, condition, NO_REGISTER);
    code->epoch++;
}

static void close_block(ThreadCode *code, LineForm form, Register condition) {
    Line line = line_of(form, KIND_BOOL);
    line.inputs[0] = condition;
    line.immediate = code->scope - 1;
    code_add(code, line);
    if (!code->failed) {
        Line *opener = &code->lines[code->scope - 1];
        opener->closed = true;
        code->scope = opener->scope;
    }
}

void begin_if(ThreadCode *code, Register condition) {
    open_block(code, LINE_IF, condition);
}

void end_if(ThreadCode *code) {
    close_block(code, LINE_END_IF, NO_REGISTER);
}

void begin_do(ThreadCode *code) {
    open_block(code, LINE_DO, NO_REGISTER);
}

void end_do_while(ThreadCode *code, Register condition, bool diverges) {
    close_block(code, diverges ? LINE_WHILE_EACH : LINE_WHILE, condition);
}

void add_barrier(ThreadCode *code, Barrier barrier) {
    Line line = line_of(LINE_BARRIER, KIND_BOOL);
    line.immediate = barrier;
    code_add(code, line);
    code->epoch++;
}

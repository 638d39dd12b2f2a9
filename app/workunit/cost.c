// What a program asks of a device: abilities, operations and memory.
#include "base/memory.h"
#include "base/numbers.h"
#include "workunit/lowering.h"

#include <stdlib.h>

static bool has_code(const Op *op) {
    return op->kind == OP_MAP || op->kind == OP_REDUCE;
}

static unsigned type_needs(Type type) {
    return type == TYPE_F64 ? ABILITY_F64 : type == TYPE_F32 ? ABILITY_F32_SUBNORMALS : 0;
}

static unsigned op_needs(const Op *op) {
    unsigned needs = type_needs(op->type);
    for (int i = 0; i < op->input_count; i++) {
        needs |= type_needs(op->inputs[i].type);
    }
    bool divides = op->kind == OP_RANDOM && op->random.distribution == DRAW_NORMAL;
    for (int i = 0; has_code(op) && i < op->code.length; i++) {
        int opcode = op->code.instructions[i].opcode;
        divides = divides || opcode == CODE_DIVIDE || opcode == CODE_SQRT;
    }
    return needs | (divides && op->type == TYPE_F32 ? ABILITY_F32_DIVISION : 0);
}

// Each operator, function, draw and term of a reduction counts one. Moving data counts nothing.
static double flops_per_element(const Op *op) {
    if (op->kind == OP_PRODUCT) {
        return 2 * (double)op->product.depth;
    }
    int flops = op->kind == OP_RANDOM || op->kind == OP_REDUCE;
    for (int i = 0; has_code(op) && i < op->code.length; i++) {
        const Instruction *instruction = &op->code.instructions[i];
        if (instruction->opcode == CODE_POWER) {
            flops += (int)larger(instruction->argument - 1, 0);
        } else {
            flops += instruction->opcode != CODE_LOAD && instruction->opcode != CODE_PUSH;
        }
    }
    return flops;
}

static void measure_ops(Program *program) {
    double flops[MAX_LOOP_DEPTH + 1] = {0}; // of the whole, then of a round of each open loop
    int depth = 0;
    for (int32_t i = 0; i < program->op_count; i++) {
        const Op *op = &program->ops[i];
        if (op->kind == OP_LOOP) {
            depth = op->loop.depth + 1;
            flops[depth] = 0;
        } else if (op->kind == OP_END) {
            depth = op->loop.depth;
            flops[depth] += flops[depth + 1] * (double)op->loop.count;
        } else {
            flops[depth] += (double)op->rows * (double)op->cols * flops_per_element(op);
            program->needs |= op_needs(op);
        }
    }
    program->flops = flops[0];
    program->trial_flops = program->trials_op >= 0 ? flops[1] : flops[0];
}

static bool measure_variables(Program *program, Error *error) {
    int64_t *changes = allocate((size_t)program->statement_count + 1, sizeof *changes, error);
    if (!changes) {
        return false;
    }
    for (int32_t i = 0; i < program->variable_count; i++) {
        const Variable *variable = &program->variables[i];
        int64_t bytes = variable->rows * variable->cols * type_size(variable->type);
        changes[variable->first_statement] += bytes;
        changes[variable->last_statement + 1] -= bytes;
    }
    int64_t live = 0;
    for (int32_t i = 0; i < program->statement_count; i++) {
        live += changes[i];
        program->variable_bytes = (uint64_t)larger((int64_t)program->variable_bytes, live);
    }
    free(changes);
    return true;
}

bool measure_program(Program *program, Error *error) {
    measure_ops(program);
    program->memory_bytes = WORKING_BYTES;
    for (int32_t i = 0; i < program->buffer_count; i++) {
        program->memory_bytes += (uint64_t)program->buffer_bytes[i];
    }
    for (int32_t i = 0; i < program->preset_count; i++) {
        program->preset_bytes += matrix_bytes(program->presets[i].matrix);
    }
    return measure_variables(program, error);
}

#include "job/debugger.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "engine/execution.h"
#include "language/contents.h"
#include "lower/lower.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Debugger {
    const Workunit *workunit;
    const Clause *clauses;
    const Debugging *debugging;
    Program program;
    Execution *execution;
    int32_t *first_spans; // by statement: the first of the Variables that it assigns, plus 1
    int32_t *next_spans;  // by Variable, likewise
    int32_t boundary;
    int64_t rounds[MAX_LOOP_DEPTH];
} Debugger;

// Values

// An operand or a result. Without data it is one constant, or else not of interest.
typedef struct Seen {
    Shape shape;
    const void *data;
    Number constant;
} Seen;

static Seen see_assignment(const Debugger *debugger, int32_t assignment) {
    Seen seen = {.shape = debugger->clauses[assignment].value->shape};
    for (int32_t span = debugger->first_spans[assignment]; span > 0;
         span = debugger->next_spans[span - 1]) {
        const Variable *variable = &debugger->program.variables[span - 1];
        if (variable->first_boundary <= debugger->boundary &&
            debugger->boundary <= variable->last_boundary) {
            seen.data = execution_host_address(debugger->execution, variable->buffer);
        }
    }
    return seen;
}

static int64_t loop_index(const Debugger *debugger, int depth) {
    const bool is_trial =
        depth == 0 && debugger->program.trials_op != NONE &&
        debugger->program.boundaries[debugger->boundary].statement > debugger->workunit->trials;
    return debugger->rounds[depth] + (is_trial ? debugger->program.first_trial : 0);
}

static Seen see(const Debugger *debugger, const Node *node) {
    if (node->meaning == MEANING_VARIABLE) {
        return see_assignment(debugger, node->assignment);
    }
    return (Seen){.shape = node->shape,
                  .constant = node_is_constant(node) ? node_number(node)
                              : node->meaning == MEANING_LOOP_INDEX
                                  ? integer_number(loop_index(debugger, node->loop_depth))
                                  : integer_number(0)};
}

// It broadcasts.
static Number element_of(const Seen *seen, int64_t row, int64_t col) {
    const Shape shape = seen->shape;
    const int64_t at = (shape.rows == 1 ? 0 : row) * shape.cols + (shape.cols == 1 ? 0 : col);
    return seen->data ? number_at(shape.type, seen->data, at) : seen->constant;
}

// An operation is to blame for a result that is worse than all its operands.
typedef enum Health { FINITE, UNBOUNDED, NOT_A_NUMBER } Health;

static Health health_of(Number number) {
    return !type_is_float(number.type) || isfinite(number.real) ? FINITE
           : isnan(number.real)                                 ? NOT_A_NUMBER
                                                                : UNBOUNDED;
}

static Health worst_in(const Seen *seen) {
    Health worst = FINITE;
    const int64_t count = seen->data ? shape_elements(seen->shape) : 0;
    for (int64_t i = 0; i < count && type_is_float(seen->shape.type); i++) {
        const double value = seen->shape.type == TYPE_F32 ? ((const float *)seen->data)[i]
                                                          : ((const double *)seen->data)[i];
        worst = isfinite(value) ? worst : (Health)larger(worst, health_of(float_number(value)));
    }
    return worst;
}

// Reports

PRINTF_LIKE(3) static void append(char *text, size_t size, const char *format, ...) {
    const size_t used = strlen(text);
    va_list values;
    va_start(values, format);
    vsnprintf(text + used, size - used, format, values);
    va_end(values);
}

// The trial and the rounds, outermost first, each after a comma.
static void append_rounds(const Debugger *debugger, int32_t loop, int depth, char *text,
                          size_t size) {
    if (loop == NONE) {
        return;
    }
    const Clause *clause = &debugger->clauses[loop];
    append_rounds(debugger, clause->loop, depth - 1, text, size);
    if (clause->kind == CLAUSE_TRIALS) {
        append(text, size, ", trial %" PRId64, loop_index(debugger, depth));
    } else {
        append(text, size, ", round %" PRId64 " of the loop on line %d", debugger->rounds[depth],
               clause->line);
    }
}

static void append_place(const Debugger *debugger, int32_t statement, char *text, size_t size) {
    append_rounds(debugger, debugger->clauses[statement].loop,
                  loops_open_at(&debugger->program, statement) - 1, text, size);
}

static bool works_by_element(const Node *node) {
    return form_broadcasts(node->form) || form_rules[node->form].family == FAMILY_CAST;
}

static void append_operand(const Debugger *debugger, const Node *node, const Node *operand,
                           int64_t row, int64_t col, Error *error) {
    const Seen seen = see(debugger, operand);
    const Quote quote = source_quote(&debugger->workunit->source, operand->start, operand->end);
    if (works_by_element(node) || shape_elements(seen.shape) == 1) {
        append(error->message, sizeof error->message, "\n  operand %s is %s", quote.text,
               number_text(element_of(&seen, row, col)).text);
    } else {
        append(error->message, sizeof error->message, "\n  operand %s is %d x %d %s%s", quote.text,
               seen.shape.rows, seen.shape.cols, type_name(seen.shape.type),
               worst_in(&seen) == FINITE ? ", all finite" : ", with an infinity");
    }
}

static void report(const Debugger *debugger, int32_t statement, int64_t row, int64_t col,
                   Error *error) {
    const Clause *clause = &debugger->clauses[statement];
    const Node *node = clause->value;
    const SourceText *source = &debugger->workunit->source;
    const Seen result = see_assignment(debugger, statement);
    const Number value = element_of(&result, row, col);
    error_set(error, CAUSE_INPUT, "%s gives %s", source_quote(source, node->start, node->end).text,
              isnan(value.real) ? "NaN" : number_text(value).text);
    if (!node->shape.scalar) {
        append(error->message, sizeof error->message, " at element [%" PRId64 ", %" PRId64 "]", row,
               col);
    }
    append_place(debugger, statement, error->message, sizeof error->message);
    source_locate(source, node->at, error);
    for (const Node *operand = node->operands; operand; operand = operand->next) {
        if (node_is_constant(operand) || operand->meaning == MEANING_VARIABLE ||
            operand->meaning == MEANING_LOOP_INDEX) {
            append_operand(debugger, node, operand, row, col, error);
        }
    }
    describe_calls(debugger->workunit, clause->call, error);
}

// Inspection

// As in f64(1) / 0, which is how a workunit asks for an infinity.
static bool is_spelt_out(const Debugger *debugger, const Node *node) {
    if (node->form == FORM_NAME) {
        return node_is_constant(node) ||
               (node->meaning == MEANING_VARIABLE && node->name->length == 0 &&
                is_spelt_out(debugger, debugger->clauses[node->assignment].value));
    }
    const bool is_cast = form_rules[node->form].family == FAMILY_CAST;
    bool holds = is_cast || node->form == FORM_DIVIDE || node->form == FORM_NEGATE;
    for (const Node *operand = node->operands; holds && operand;
         operand = is_cast ? NULL : operand->next) {
        holds = is_spelt_out(debugger, operand);
    }
    return holds || node_is_constant(node);
}

static Health worst_operand(const Debugger *debugger, const Node *node, int64_t row, int64_t col) {
    Health worst = FINITE;
    for (const Node *operand = node->operands; operand; operand = operand->next) {
        const Seen seen = see(debugger, operand);
        worst =
            (Health)larger(worst, works_by_element(node) ? health_of(element_of(&seen, row, col))
                                                         : worst_in(&seen));
    }
    return worst;
}

static bool finds_fault(const Debugger *debugger, int32_t statement, Error *error) {
    const Node *node = debugger->clauses[statement].value;
    const Seen result = see_assignment(debugger, statement);
    if (node->meaning == MEANING_MATRIX || node->meaning == MEANING_ENTRY ||
        worst_in(&result) == FINITE || is_spelt_out(debugger, node)) {
        return false;
    }
    const Health of_all = works_by_element(node) ? FINITE : worst_operand(debugger, node, 0, 0);
    for (int64_t row = 0; row < result.shape.rows; row++) {
        for (int64_t col = 0; col < result.shape.cols; col++) {
            const Health health = health_of(element_of(&result, row, col));
            if (health > of_all &&
                (!works_by_element(node) || health > worst_operand(debugger, node, row, col))) {
                report(debugger, statement, row, col, error);
                return true;
            }
        }
    }
    return false;
}

// Before an assignment, its value is a variable, a constant or an index.
static void show_assigned(const Debugger *debugger, int32_t statement) {
    const Clause *clause = &debugger->clauses[statement];
    const Debugging *debugging = debugger->debugging;
    const Meaning meaning =
        clause->kind == CLAUSE_ASSIGNMENT ? clause->value->meaning : MEANING_TEXT;
    if ((meaning != MEANING_VARIABLE && meaning != MEANING_CONSTANT &&
         meaning != MEANING_LOOP_INDEX) ||
        (clause->call > 0 && debugger->workunit->calls[clause->call - 1].is_library) ||
        !debugging->watches(debugging->context, clause->name->text)) {
        return;
    }
    Seen seen = see(debugger, clause->value);
    uint64_t bits = number_bits(seen.constant);
    const Array array = {.name = (char *)clause->name->text,
                         .type = seen.shape.type,
                         .rank = seen.shape.scalar ? 0 : 2,
                         .shape = {seen.shape.rows, seen.shape.cols},
                         .data = seen.data ? (void *)seen.data : &bits};
    char place[512];
    snprintf(place, sizeof place, "line %d", clause->line);
    append_place(debugger, statement, place, sizeof place);
    debugging->show(place, &array);
}

// Looks at the boundaries that stand before an operation.
static bool inspect(Debugger *debugger, int32_t op, Error *error) {
    const Program *program = &debugger->program;
    while (debugger->boundary > 0 && program->boundaries[debugger->boundary - 1].op >= op) {
        debugger->boundary--;
    }
    for (; debugger->boundary < program->boundary_count &&
           program->boundaries[debugger->boundary].op == op;
         debugger->boundary++) {
        const int32_t statement = program->boundaries[debugger->boundary].statement;
        const Clause *before = &debugger->clauses[larger(0, statement - 1)];
        if (before->kind == CLAUSE_ASSIGNMENT && before->is_traced &&
            finds_fault(debugger, statement - 1, error)) {
            return true;
        }
        show_assigned(debugger, statement);
    }
    return false;
}

// The operation that follows a loop's marker.
static int32_t pass_marker(Debugger *debugger, int32_t index) {
    const Op *op = &debugger->program.ops[index];
    int64_t *round = &debugger->rounds[op->loop.depth];
    if (op->kind == OP_END && ++*round < op->loop.count) {
        return op->loop.partner + 1;
    }
    *round = 0;
    return index + 1;
}

static bool walk(Debugger *debugger, bool *found, Error *error) {
    const Program *program = &debugger->program;
    for (int32_t op = 0; !(*found = inspect(debugger, op, error)) && op < program->op_count;) {
        if (op_is_marker(&program->ops[op])) {
            op = pass_marker(debugger, op);
        } else if (!execution_run_op(debugger->execution, op++, debugger->rounds, error)) {
            return false;
        }
    }
    return true;
}

static bool list_spans(Debugger *debugger, Error *error) {
    const Program *program = &debugger->program;
    debugger->first_spans = allocate((size_t)program->statement_count, sizeof(int32_t), error);
    debugger->next_spans = allocate((size_t)program->variable_count, sizeof(int32_t), error);
    const bool allocated = debugger->first_spans && debugger->next_spans;
    for (int32_t i = 0; allocated && i < program->variable_count; i++) {
        int32_t *first = &debugger->first_spans[program->variables[i].statement];
        debugger->next_spans[i] = *first;
        *first = i + 1;
    }
    return allocated;
}

bool debugger_run(const Workunit *workunit, const Debugging *debugging, bool *found, Error *error) {
    const LowerOptions lowering = {debugging->trial, debugging->has_trial, .unfused = true};
    Debugger debugger = {workunit, workunit->syntax.clauses, debugging, .boundary = 0};
    DeviceList list = {0};
    Device *cpu = NULL;
    const bool ran =
        lower_workunit(workunit, &lowering, &debugger.program, error) &&
        list_spans(&debugger, error) && cpu_backend.list(&list, error) &&
        (cpu = cpu_backend.open(&list.devices[0], 0, error)) &&
        (debugger.execution = execution_open(&debugger.program, cpu, &default_settings, error)) &&
        walk(&debugger, found, error);
    execution_close(debugger.execution);
    device_close(cpu);
    free(debugger.first_spans);
    free(debugger.next_spans);
    program_free(&debugger.program);
    return ran;
}

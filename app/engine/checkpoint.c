#include "engine/checkpoint.h"

#include "base/destination.h"
#include "base/memory.h"
#include "engine/cursor.h"
#include "engine/result_file.h"
#include "engine/transfer.h"

#include <stdlib.h>
#include <string.h>

// The loops that are open at a position, outermost first.
typedef struct Nest {
    int depth;
    int32_t first_op[MAX_LOOP_DEPTH], end_op[MAX_LOOP_DEPTH];
} Nest;

// The arrays that a position has, without data, and the buffer of each.
typedef struct Contents {
    Archive *outline;
    int32_t *buffers;
} Contents;

static int32_t op_at(const Program *program, const Position *position) {
    return program->statements[position->statement].first_op;
}

static Nest nest_at(const Program *program, const Position *position) {
    Nest nest = {0};
    int32_t here = op_at(program, position);
    for (int32_t i = 0; i < here; i++) {
        const Op *op = &program->ops[i];
        if (op->kind == OP_LOOP && op->loop.partner >= here) {
            nest.first_op[nest.depth] = i + 1;
            nest.end_op[nest.depth++] = op->loop.partner;
        }
    }
    return nest;
}

static bool is_live(const Variable *variable, const Position *position) {
    return variable->first_statement <= position->statement &&
           position->statement <= variable->last_statement;
}

static int64_t elements_so_far(const Program *program, const Output *output,
                               const Position *position, const Nest *nest) {
    int32_t op = program->statements[output->statement].first_op;
    int64_t count = 0;
    int axis = 0;
    for (; axis < nest->depth && nest->first_op[axis] <= op && op < nest->end_op[axis]; axis++) {
        count = count * output->shape[axis] + position->rounds[axis];
    }
    count += output->statement < position->statement;
    for (; axis < output->rank; axis++) {
        count *= output->shape[axis];
    }
    return count;
}

static bool declare(Contents *contents, const char *kind, const char *name, Type type, int rank,
                    const int64_t *shape, int32_t buffer, Error *error) {
    contents->buffers[contents->outline->count] = buffer;
    char *member = format_text(error, "%s.%s", kind, name);
    bool declared = member && archive_declare(contents->outline, member, type, rank, shape, error);
    free(member);
    return declared;
}

// The caller frees `buffers`.
static bool list_contents(const Program *program, const Position *position, Contents *contents,
                          Error *error) {
    contents->buffers = allocate((size_t)program->variable_count + program->output_count + 1,
                                 sizeof(int32_t), error);
    bool listed = contents->buffers != NULL;
    for (int32_t i = 0; listed && i < program->variable_count; i++) {
        const Variable *variable = &program->variables[i];
        if (is_live(variable, position)) {
            const int64_t shape[] = {variable->rows, variable->cols};
            listed = declare(contents, "variable", variable->name, variable->type, 2, shape,
                             variable->buffer, error);
        }
    }
    const Nest nest = nest_at(program, position);
    for (int32_t i = 0; listed && i < program->output_count; i++) {
        const Output *output = &program->outputs[i];
        int64_t count = elements_so_far(program, output, position, &nest);
        listed = count == 0 || declare(contents, "output", output->name, output->type, 1, &count,
                                       output->buffer, error);
    }
    return listed;
}

static int64_t draws_at(const Program *program, const Position *position) {
    const Affine *draws = &program->affines[program->statements[position->statement].draws];
    return affine_value(draws, position->rounds, program->first_trial);
}

static json_t *rounds_json(const Program *program, const Position *position) {
    json_t *rounds = json_array();
    int depth = nest_at(program, position).depth;
    for (int i = 0; i < depth; i++) {
        if (json_array_append_new(rounds, json_integer(position->rounds[i])) != 0) {
            json_decref(rounds);
            return NULL;
        }
    }
    return rounds;
}

static bool describe(Subject subject, const Position *position, double fraction, Archive *archive,
                     Error *error) {
    archive->manifest = workunit_manifest(subject.workunit, subject.program, error);
    if (!archive->manifest) {
        return false;
    }
    json_t *place =
        json_pack("{s:i, s:o, s:I, s:f}", "statement", (int)position->statement, "rounds",
                  rounds_json(subject.program, position), "draws",
                  (json_int_t)draws_at(subject.program, position), "fraction_done", fraction);
    return json_object_set_new(archive->manifest, "checkpoint", place) == 0 ||
           fail(error, CAUSE_NO_MEMORY, "out of memory: cannot describe a checkpoint");
}

bool checkpoint_capture(Subject subject, Execution *execution, Archive *archive, Error *error) {
    const Position position = execution_position(execution);
    Contents contents = {archive, NULL};
    bool done = describe(subject, &position, execution_fraction_done(execution), archive, error) &&
                list_contents(subject.program, &position, &contents, error);
    for (size_t i = 0; done && i < archive->count; i++) {
        done = transfer_borrow(execution, contents.buffers[i], &archive->arrays[i], error);
    }
    free(contents.buffers);
    return done;
}

bool checkpoint_of_start(Subject subject, Archive *archive, Error *error) {
    return describe(subject, &(Position){0}, 0, archive, error);
}

static bool read_position(const json_t *place, const Program *program, Position *position) {
    const json_t *statement = json_object_get(place, "statement");
    const json_t *rounds = json_object_get(place, "rounds");
    const json_t *draws = json_object_get(place, "draws");
    json_int_t number = json_integer_value(statement);
    if (!json_is_integer(statement) || number < 0 || number >= program->statement_count) {
        return false;
    }
    position->statement = (int32_t)number;
    int depth = nest_at(program, position).depth;
    bool valid = json_is_array(rounds) && json_array_size(rounds) == (size_t)depth;
    for (int i = 0; valid && i < depth; i++) {
        valid = json_is_integer(json_array_get(rounds, i));
        position->rounds[i] = json_integer_value(json_array_get(rounds, i));
    }
    return valid && rounds_are_valid(program, op_at(program, position), position->rounds) &&
           json_is_integer(draws) && json_integer_value(draws) == draws_at(program, position);
}

static bool read_place(Checkpoint *checkpoint, const Program *program, Error *error) {
    const json_t *place =
        json_object_get(archive_outline(checkpoint->reader)->manifest, "checkpoint");
    const json_t *fraction = json_object_get(place, "fraction_done");
    checkpoint->fraction_done = json_number_value(fraction);
    return (read_position(place, program, &checkpoint->position) && json_is_number(fraction) &&
            checkpoint->fraction_done >= 0 && checkpoint->fraction_done <= 1) ||
           fail(error, CAUSE_INPUT, "%s: the workunit has no such position",
                archive_path(checkpoint->reader));
}

static bool is_alike(const Array *found, const Array *wanted) {
    return found && found->type == wanted->type && found->rank == wanted->rank &&
           memcmp(found->shape, wanted->shape, sizeof(int64_t) * wanted->rank) == 0;
}

// Further arrays do no harm: another release may keep a variable that this one can do without.
static bool has_contents(const Checkpoint *checkpoint, const Program *program, Error *error) {
    Archive wanted = {0};
    Contents contents = {&wanted, NULL};
    bool whole = list_contents(program, &checkpoint->position, &contents, error);
    for (size_t i = 0; whole && i < wanted.count; i++) {
        const Array *array = &wanted.arrays[i];
        whole =
            is_alike(archive_find(archive_outline(checkpoint->reader), array->name), array) ||
            fail(error, CAUSE_INPUT, "%s: it lacks `%s` as %s %s", archive_path(checkpoint->reader),
                 array->name, type_name(array->type), tuple_text(array->rank, array->shape).text);
    }
    free(contents.buffers);
    archive_free(&wanted);
    return whole;
}

static bool agree(const json_t *found, const json_t *own, const char *key) {
    return json_equal(json_object_get(found, key), json_object_get(own, key));
}

static const char *stranger(const json_t *found, const json_t *own) {
    if (!json_object_get(found, "checkpoint")) {
        return "is not a checkpoint";
    }
    if (!agree(found, own, "format")) {
        return "is a checkpoint in a format that this release does not know";
    }
    if (!agree(found, own, "digest")) {
        return "is the checkpoint of another job: a statement, param or input differs";
    }
    return agree(found, own, "trials") ? NULL : "is the checkpoint of another range of trials";
}

static Verdict blame(const Error *error) {
    return error->cause == CAUSE_INPUT ? VERDICT_DAMAGED : VERDICT_UNREADABLE;
}

static Verdict judge(Checkpoint *checkpoint, Subject subject, Error *error) {
    json_t *own = workunit_manifest(subject.workunit, subject.program, error);
    if (!own) {
        return VERDICT_UNREADABLE;
    }
    const char *difference = stranger(archive_outline(checkpoint->reader)->manifest, own);
    json_decref(own);
    if (difference) {
        error_set(error, CAUSE_INPUT, "%s %s", archive_path(checkpoint->reader), difference);
        return VERDICT_FOREIGN;
    }
    bool sound = read_place(checkpoint, subject.program, error) &&
                 has_contents(checkpoint, subject.program, error) &&
                 archive_verify(checkpoint->reader, error);
    return sound ? VERDICT_SOUND : blame(error);
}

Verdict checkpoint_open(const char *path, Subject subject, Checkpoint *checkpoint, Error *error) {
    *checkpoint = (Checkpoint){0};
    uint64_t limit = 0;
    if (!checkpoint_size_limit(subject, &limit, error)) {
        return VERDICT_UNREADABLE;
    }
    // Another job's checkpoint may be of any size, and must not pass for a damaged one.
    checkpoint->reader = archive_open(path, limit + file_size(path), error);
    Verdict verdict = checkpoint->reader ? judge(checkpoint, subject, error) : blame(error);
    if (verdict != VERDICT_SOUND) {
        checkpoint_close(checkpoint);
    }
    return verdict;
}

void checkpoint_close(Checkpoint *checkpoint) {
    archive_close(checkpoint->reader);
    *checkpoint = (Checkpoint){0};
}

bool checkpoint_restore(const Checkpoint *checkpoint, const Program *program, Execution *execution,
                        Error *error) {
    Archive wanted = {0};
    Contents contents = {&wanted, NULL};
    bool done = execution_seek(execution, &checkpoint->position, error) &&
                list_contents(program, &checkpoint->position, &contents, error);
    for (size_t i = 0; done && i < wanted.count; i++) {
        done = transfer_to_device(execution, contents.buffers[i], checkpoint->reader,
                                  &wanted.arrays[i], error);
    }
    free(contents.buffers);
    archive_free(&wanted);
    return done;
}

uint64_t checkpoint_data_bytes(const Program *program, const Position *position) {
    uint64_t bytes = 0;
    for (int32_t i = 0; i < program->variable_count; i++) {
        const Variable *variable = &program->variables[i];
        if (is_live(variable, position)) {
            bytes += variable->rows * variable->cols * type_size(variable->type);
        }
    }
    const Nest nest = nest_at(program, position);
    for (int32_t i = 0; i < program->output_count; i++) {
        const Output *output = &program->outputs[i];
        bytes += elements_so_far(program, output, position, &nest) * type_size(output->type);
    }
    return bytes;
}

bool checkpoint_shrinks_soon(const Program *program, const Position *position) {
    enum { HORIZON = 32 }; // operations at memory speed, which together cost about one write
    uint64_t bytes = checkpoint_data_bytes(program, position);
    if (is_short_write(bytes)) {
        return false;
    }
    Cursor cursor = {0};
    memcpy(cursor.rounds, position->rounds, sizeof cursor.rounds);
    cursor_enter(&cursor, program, op_at(program, position));
    for (int i = 0; i < HORIZON && program->ops[cursor.op].kind != OP_PRODUCT; i++) {
        cursor_enter(&cursor, program, cursor.op + 1);
        if (cursor_at_end(&cursor, program)) {
            return false;
        }
        Position later = {.statement = cursor_statement(&cursor, program)};
        memcpy(later.rounds, cursor.rounds, sizeof later.rounds);
        if (cursor_between_statements(&cursor, program) &&
            checkpoint_data_bytes(program, &later) < bytes - bytes / 8) {
            return true;
        }
    }
    return false;
}

bool checkpoint_size_limit(Subject subject, uint64_t *bytes, Error *error) {
    enum { MEMBER_HEADERS = 512 };
    const Program *program = subject.program;
    Archive result = {0};
    bool known = result_outline(subject.workunit, program, &result, error) &&
                 archive_size_limit(&result, bytes, error);
    archive_free(&result);
    *bytes += program->variable_bytes;
    for (int32_t i = 0; i < program->variable_count; i++) {
        *bytes += MEMBER_HEADERS + 2 * strlen(program->variables[i].name);
    }
    return known;
}

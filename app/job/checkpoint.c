#include "job/checkpoint.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/text.h"
#include "job/result.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// An array lies in a buffer, or else with the host's side of an output's window.
typedef enum Home { IN_BUFFER, IN_RESULT, IN_PARTIALS, IN_SCORES } Home;

// Where an array of a checkpoint lies: in pieces of equal length, one for each lane.
typedef struct Spread {
    int32_t buffer;         // or the output
    int64_t offset, stride; // in bytes
    int64_t pieces, piece_bytes;
    Home home;
} Spread;

enum { ARRAYS_OF_OUTPUT = 5 }; // at most

// The arrays that a position has, without data, and the place of each. The variables come first.
typedef struct Contents {
    Archive outline;
    Spread *spreads;
    size_t variable_count;
    int64_t slot; // the caller's to set: the first trial in flight, in the buffers of the outputs
} Contents;

static int64_t elements_from_axis(const Output *output, int axis) {
    int64_t count = 1;
    for (; axis < output->rank; axis++) {
        count *= output->shape[axis];
    }
    return count;
}

// Of an output from outside `trials`; or of one trial, if its round is given as 0.
static int64_t elements_so_far(const Program *program, const Output *output,
                               const Position *position) {
    int32_t shared = program->statements[position->statement].loop;
    while (shared != NONE && (output->statement < program->loops[shared].statement ||
                              output->statement > program->loops[shared].end_statement)) {
        shared = program->loops[shared].outer;
    }
    const int axes = shared == NONE ? 0 : program->loops[shared].depth + 1;
    int64_t count = 0;
    for (int axis = 0; axis < axes; axis++) {
        count = count * output->shape[axis] + position->rounds[axis];
    }
    return (count + (output->statement < position->statement)) * elements_from_axis(output, axes) /
           larger(1, output->top);
}

// The elements that a position has of an output.
typedef struct Shares {
    int64_t front;     // of the result
    int64_t partials;  // entries of the unfinished block
    int64_t in_flight; // of each lane
} Shares;

static Shares shares_of(const Program *program, const Output *output, Position position) {
    if (!output->in_trials) {
        return (Shares){.front = elements_so_far(program, output, &position)};
    }
    if (!statement_is_in_trials(program, position.statement)) {
        return (Shares){0};
    }
    const int64_t done = position.rounds[0];
    const int64_t block = output->summary ? program->block : 1;
    position.rounds[0] = 0;
    return (Shares){done / block * elements_from_axis(output, 1),
                    summary_partials(output, done % block),
                    position.lanes > 0 ? elements_so_far(program, output, &position) : 0};
}

static bool declare(Contents *contents, const char *kind, const char *name, Type type, int rank,
                    const int64_t *shape, Spread spread, Error *error) {
    contents->spreads[contents->outline.count] = spread;
    char *member = format_text(error, "%s.%s", kind, name);
    bool declared = member && archive_declare(&contents->outline, member, type, rank, shape, error);
    free(member);
    return declared;
}

static bool list_variable(const Variable *variable, const Position *position, Contents *contents,
                          Error *error) {
    const int64_t shape[] = {larger(1, position->lanes), variable->rows, variable->cols};
    const int64_t bytes = variable->rows * variable->cols * type_size(variable->type);
    const int rank = variable->per_lane ? 3 : 2;
    const Spread spread = {variable->buffer, 0, bytes, variable->per_lane ? shape[0] : 1, bytes,
                           IN_BUFFER};
    char kind[32] = "variable";
    if (variable->call > 0) {
        snprintf(kind, sizeof kind, "call.%d", (int)variable->call);
    }
    return declare(contents, kind, variable->name, variable->type, rank, shape + 3 - rank, spread,
                   error);
}

static bool list_flat(Contents *contents, const char *kind, const Output *output, Type type,
                      int64_t count, Spread spread, Error *error) {
    spread.pieces = 1;
    spread.stride = spread.piece_bytes = count * type_size(type);
    return count == 0 || declare(contents, kind, output->name, type, 1, &count, spread, error);
}

// So many of each lane's elements, of which a finished trial has `whole`.
static bool list_in_flight(Contents *contents, const char *kind, const Output *output, Type type,
                           const int64_t shape[2], int64_t whole, int32_t buffer, Error *error) {
    const int64_t size = type_size(type);
    const Spread spread = {
        buffer, contents->slot * whole * size, whole * size, shape[0], shape[1] * size, IN_BUFFER};
    return shape[1] == 0 || declare(contents, kind, output->name, type, 2, shape, spread, error);
}

static bool list_output(const Program *program, int32_t index, const Position *position, int format,
                        Contents *contents, Error *error) {
    const Output *output = &program->outputs[index];
    Shares shares = shares_of(program, output, *position);
    if (format == 1) {
        shares = (Shares){.front = shares.front + shares.in_flight};
    }
    const Spread front = output_has_window(program, output) ? (Spread){index, .home = IN_RESULT}
                                                            : (Spread){.buffer = output->buffer};
    const int64_t values[] = {position->lanes, shares.in_flight};
    const int64_t scores[] = {position->lanes,
                              shares.in_flight > 0 && output->score_buffer != output->buffer};
    return list_flat(contents, "output", output, output->type, shares.front, front, error) &&
           list_flat(contents, "block", output, output->type,
                     shares.partials * output->trial_elements, (Spread){index, .home = IN_PARTIALS},
                     error) &&
           list_flat(contents, "block_scores", output, output->score_type,
                     output->top ? shares.partials : 0, (Spread){index, .home = IN_SCORES},
                     error) &&
           list_in_flight(contents, "in_flight", output, output->trial_type, values,
                          output->trial_elements, output->buffer, error) &&
           list_in_flight(contents, "in_flight_scores", output, output->score_type, scores, 1,
                          output->score_buffer, error);
}

static bool is_live(const Variable *variable, int32_t boundary) {
    return variable->first_boundary <= boundary && boundary <= variable->last_boundary;
}

// The contents start as {0} but for their slot, and the caller frees them even on failure.
static bool list_contents(const Program *program, const Position *position, int format,
                          Contents *contents, Error *error) {
    const int32_t boundary = boundary_at(program, position);
    assert(boundary != NONE);
    contents->spreads =
        allocate((size_t)program->variable_count + ARRAYS_OF_OUTPUT * (size_t)program->output_count,
                 sizeof(Spread), error);
    bool listed = contents->spreads != NULL;
    for (int32_t i = 0; listed && i < program->variable_count; i++) {
        listed = !is_live(&program->variables[i], boundary) ||
                 list_variable(&program->variables[i], position, contents, error);
    }
    contents->variable_count = contents->outline.count;
    for (int32_t i = 0; listed && i < program->output_count; i++) {
        listed = list_output(program, i, position, format, contents, error);
    }
    return listed;
}

static void contents_free(Contents *contents) {
    archive_free(&contents->outline);
    free(contents->spreads);
}

static int64_t draws_at(const Program *program, const Position *position) {
    const Statement *statement = &program->statements[position->statement];
    uint64_t draws = statement->draws;
    for (int32_t at = statement->loop; at != NONE; at = program->loops[at].outer) {
        const SourceLoop *loop = &program->loops[at];
        draws += loop->draws_per_round * (uint64_t)position->rounds[loop->depth];
    }
    return (int64_t)draws;
}

static json_t *rounds_json(const Program *program, const Position *position) {
    json_t *rounds = json_array();
    int depth = loops_open_at(program, position->statement);
    for (int i = 0; i < depth; i++) {
        if (json_array_append_new(rounds, json_integer(position->rounds[i])) != 0) {
            json_decref(rounds);
            return NULL;
        }
    }
    return rounds;
}

static bool describe(LoweredJob lowered, const Position *position, double fraction,
                     Archive *archive, Error *error) {
    archive->manifest = workunit_manifest(lowered.workunit, lowered.program, error);
    if (!archive->manifest) {
        return false;
    }
    json_t *place = json_pack("{s:i, s:o, s:I, s:I, s:f}", "statement", (int)position->statement, //
                              "rounds", rounds_json(lowered.program, position),                   //
                              "lanes", (json_int_t)position->lanes,                               //
                              "draws", (json_int_t)draws_at(lowered.program, position),           //
                              "fraction_done", fraction);
    return (json_object_set_new(archive->manifest, "checkpoint", place) == 0 &&
            json_object_set_new(archive->manifest, "format", json_integer(CHECKPOINT_FORMAT)) ==
                0) ||
           fail(error, CAUSE_NO_MEMORY, "out of memory: cannot describe a checkpoint");
}

static int64_t span_bytes(Spread spread) {
    return (spread.pieces - 1) * spread.stride + spread.piece_bytes;
}

static bool has_gaps(Spread spread) {
    return spread.pieces > 1 && spread.piece_bytes < spread.stride;
}

// Of its first byte, if that lies in host memory; else NULL.
static char *address_of(Execution *execution, Spread spread) {
    Windows *windows = execution_windows(execution);
    switch (spread.home) {
    case IN_RESULT: return windows_result(windows, spread.buffer);
    case IN_PARTIALS: return windows_summarizer(windows, spread.buffer)->partials;
    case IN_SCORES: return windows_summarizer(windows, spread.buffer)->scores;
    case IN_BUFFER: break;
    }
    char *start = execution_host_address(execution, spread.buffer);
    return start ? start + spread.offset : NULL;
}

// Pieces with gaps come in one transfer, as there may be a million of them.
static bool capture_array(Execution *execution, Spread spread, bool may_borrow, Array *array,
                          Error *error) {
    Windows *windows = execution_windows(execution);
    char *address = address_of(execution, spread);
    if (spread.home == IN_PARTIALS) {
        summary_pause(windows_summarizer(windows, spread.buffer));
    }
    if (address && !has_gaps(spread) && may_borrow) {
        array->data = address;
        array->borrowed = true;
        return true;
    }
    char *span = array->data = allocate_bulk((size_t)span_bytes(spread), error);
    if (span && address) {
        memcpy(span, address, (size_t)span_bytes(spread));
    } else if (!span || !execution_read(execution, spread.buffer, spread.offset, span,
                                        span_bytes(spread), error)) {
        return false;
    }
    for (int64_t i = 1; i < spread.pieces; i++) {
        memmove(span + i * spread.piece_bytes, span + i * spread.stride,
                (size_t)spread.piece_bytes);
    }
    return true;
}

bool checkpoint_capture(LoweredJob lowered, Execution *execution, Archive *archive, Error *error) {
    const Position position = execution_position(execution);
    Contents contents = {0};
    bool done = execution_collect(execution, &contents.slot, error) &&
                list_contents(lowered.program, &position, CHECKPOINT_FORMAT, &contents, error);
    *archive = contents.outline;
    for (size_t i = 0; done && i < archive->count; i++) {
        // The next window, or the end of this one, changes all else that an output has.
        const bool may_borrow = i < contents.variable_count || lowered.program->window == 0 ||
                                contents.spreads[i].home == IN_RESULT;
        done =
            capture_array(execution, contents.spreads[i], may_borrow, &archive->arrays[i], error);
    }
    free(contents.spreads);
    return done && describe(lowered, &position, execution_fraction_done(execution), archive, error);
}

bool checkpoint_of_start(LoweredJob lowered, Archive *archive, Error *error) {
    return describe(lowered, &(Position){0}, 0, archive, error);
}

static bool read_position(const json_t *place, const Program *program, int format,
                          Position *position) {
    const json_t *statement = json_object_get(place, "statement");
    const json_t *rounds = json_object_get(place, "rounds");
    const json_t *draws = json_object_get(place, "draws");
    const json_t *lanes = json_object_get(place, "lanes");
    json_int_t number = json_integer_value(statement);
    if (!json_is_integer(statement) || number < 0 || number >= program->statement_count) {
        return false;
    }
    position->statement = (int32_t)number;
    int depth = loops_open_at(program, position->statement);
    bool valid = json_is_array(rounds) && json_array_size(rounds) == (size_t)depth;
    for (int i = 0; valid && i < depth; i++) {
        valid = json_is_integer(json_array_get(rounds, i));
        position->rounds[i] = json_integer_value(json_array_get(rounds, i));
    }
    position->lanes = format == 1 ? statement_is_in_trials(program, position->statement)
                                  : json_integer_value(lanes);
    return valid && (format == 1 || json_is_integer(lanes)) &&
           position_is_valid(program, position) && json_is_integer(draws) &&
           json_integer_value(draws) == draws_at(program, position);
}

static bool read_place(Checkpoint *checkpoint, const Program *program, Error *error) {
    const json_t *place =
        json_object_get(archive_outline(checkpoint->reader)->manifest, "checkpoint");
    const json_t *fraction = json_object_get(place, "fraction_done");
    checkpoint->fraction_done = json_number_value(fraction);
    return (read_position(place, program, checkpoint->format, &checkpoint->position) &&
            json_is_number(fraction) && checkpoint->fraction_done >= 0 &&
            checkpoint->fraction_done <= 1) ||
           fail(error, CAUSE_INPUT, "%s: the workunit has no such position",
                archive_path(checkpoint->reader));
}

bool checkpoint_refits(const Checkpoint *checkpoint) {
    return checkpoint->refitted.boundary_count > 0;
}

static bool refit(Checkpoint *checkpoint, LoweredJob lowered, Error *error) {
    const Position *position = &checkpoint->position;
    if (boundary_at(lowered.program, position) != NONE) {
        return true;
    }
    lowered.lowering.boundary_statement = position->statement;
    lowered.lowering.least_lanes = position->lanes;
    return lower_workunit(lowered.workunit, &lowered.lowering, &checkpoint->refitted, error);
}

static bool has_shape(const Array *array, int rank, const int64_t *shape) {
    return array->rank == rank && memcmp(array->shape, shape, sizeof(int64_t) * rank) == 0;
}

// Whether a variable differs between lanes is for each program to find out, so a checkpoint may
// hold it either way.
static bool can_serve(const Array *found, const Array *wanted, bool is_variable, int64_t lanes) {
    if (!found || found->type != wanted->type) {
        return false;
    }
    if (!is_variable) {
        return has_shape(found, wanted->rank, wanted->shape);
    }
    const int64_t *matrix = wanted->shape + wanted->rank - 2;
    return has_shape(found, 2, matrix) ||
           has_shape(found, 3, (const int64_t[]){larger(1, lanes), matrix[0], matrix[1]});
}

// Further arrays do no harm: another release may keep a variable that this one can do without.
static bool has_contents(const Checkpoint *checkpoint, const Program *program, Error *error) {
    Contents wanted = {0};
    bool whole = list_contents(program, &checkpoint->position, checkpoint->format, &wanted, error);
    for (size_t i = 0; whole && i < wanted.outline.count; i++) {
        const Array *array = &wanted.outline.arrays[i];
        whole =
            can_serve(archive_find(archive_outline(checkpoint->reader), array->name), array,
                      i < wanted.variable_count, checkpoint->position.lanes) ||
            fail(error, CAUSE_INPUT, "%s: it lacks `%s` as %s %s", archive_path(checkpoint->reader),
                 array->name, type_name(array->type), tuple_text(array->rank, array->shape).text);
    }
    contents_free(&wanted);
    return whole;
}

static bool agree(const json_t *found, const json_t *own, const char *key) {
    return json_equal(json_object_get(found, key), json_object_get(own, key));
}

// 0 for one that this release does not know.
static int format_of(const json_t *manifest) {
    json_int_t format = json_integer_value(json_object_get(manifest, "format"));
    return format >= 1 && format <= CHECKPOINT_FORMAT ? (int)format : 0;
}

static bool is_of_job(const char *path, const json_t *found, const json_t *own, Error *error) {
    if (!json_object_get(found, "checkpoint")) {
        return fail(error, CAUSE_INPUT, "%s is not a checkpoint", path);
    }
    if (format_of(found) == 0) {
        return fail(error, CAUSE_INPUT,
                    "%s is a checkpoint in a format that this release does not know", path);
    }
    return (agree(found, own, "digest") && agree(found, own, "trials")) ||
           fail(error, CAUSE_INPUT, "%s is the checkpoint of another %s: %s", path,
                agree(found, own, "digest") ? "range of trials" : "job",
                job_difference(found, own).text);
}

static CheckpointStatus blame(const Error *error) {
    return error->cause == CAUSE_INPUT ? CHECKPOINT_DAMAGED : CHECKPOINT_UNREADABLE;
}

static CheckpointStatus judge(Checkpoint *checkpoint, LoweredJob lowered, Error *error) {
    json_t *own = workunit_manifest(lowered.workunit, lowered.program, error);
    if (!own) {
        return CHECKPOINT_UNREADABLE;
    }
    const bool is_ours = is_of_job(archive_path(checkpoint->reader),
                                   archive_outline(checkpoint->reader)->manifest, own, error);
    json_decref(own);
    if (!is_ours) {
        return CHECKPOINT_FOREIGN;
    }
    checkpoint->format = format_of(archive_outline(checkpoint->reader)->manifest);
    bool sound =
        read_place(checkpoint, lowered.program, error) &&
        archive_verify(checkpoint->reader, error) && refit(checkpoint, lowered, error) &&
        has_contents(checkpoint,
                     checkpoint_refits(checkpoint) ? &checkpoint->refitted : lowered.program,
                     error);
    return sound ? CHECKPOINT_SOUND : blame(error);
}

CheckpointStatus checkpoint_open(const char *path, LoweredJob lowered, Checkpoint *checkpoint,
                                 Error *error) {
    *checkpoint = (Checkpoint){0};
    uint64_t limit = 0;
    if (!checkpoint_size_limit(lowered, &limit, error)) {
        return CHECKPOINT_UNREADABLE;
    }
    // Another job's checkpoint may be of any size, and must not pass for a damaged one.
    checkpoint->reader = archive_open(path, limit + file_size(path), error);
    CheckpointStatus status = checkpoint->reader ? judge(checkpoint, lowered, error) : blame(error);
    if (status != CHECKPOINT_SOUND) {
        checkpoint_close(checkpoint);
    }
    return status;
}

void checkpoint_close(Checkpoint *checkpoint) {
    archive_close(checkpoint->reader);
    program_free(&checkpoint->refitted);
    *checkpoint = (Checkpoint){0};
}

typedef struct Restoring {
    ArchiveReader *reader;
    Execution *execution;
    Contents contents;
} Restoring;

// Fills the span from the stored array. If that has one piece for all lanes, each gets a copy.
static bool take_pieces(ArchiveReader *reader, const char *name, Spread spread, char *span,
                        Error *error) {
    const size_t piece = (size_t)spread.piece_bytes;
    const bool shared = array_bytes(archive_find(archive_outline(reader), name)) == piece;
    if (!archive_seek(reader, name, error) ||
        !archive_take(reader, span, shared ? piece : piece * (size_t)spread.pieces, error)) {
        return false;
    }
    for (int64_t i = spread.pieces - 1; i > 0 && (shared || has_gaps(spread)); i--) {
        memmove(span + i * spread.stride, span + (shared ? 0 : i * spread.piece_bytes), piece);
    }
    return true;
}

// The gaps are outputs still to come, so they may get any bytes.
static bool restore_array(Restoring *restoring, size_t index, Error *error) {
    const Spread spread = restoring->contents.spreads[index];
    const char *name = restoring->contents.outline.arrays[index].name;
    char *address = address_of(restoring->execution, spread);
    if (address) {
        return take_pieces(restoring->reader, name, spread, address, error);
    }
    char *span = allocate((size_t)span_bytes(spread), 1, error);
    bool done = span && take_pieces(restoring->reader, name, spread, span, error) &&
                execution_write(restoring->execution, spread.buffer, spread.offset, span,
                                span_bytes(spread), error);
    free(span);
    return done;
}

static bool restore_arrays(Restoring *restoring, size_t first, size_t end, Error *error) {
    bool done = true;
    for (size_t i = first; done && i < end; i++) {
        done = restore_array(restoring, i, error);
    }
    return done;
}

static bool restore_variables(void *context, Error *error) {
    Restoring *restoring = context;
    return restore_arrays(restoring, 0, restoring->contents.variable_count, error);
}

bool checkpoint_restore(const Checkpoint *checkpoint, const Program *program, Execution *execution,
                        Error *error) {
    Restoring restoring = {.reader = checkpoint->reader, .execution = execution};
    Contents *contents = &restoring.contents;
    contents->slot = program->window ? 0 : checkpoint->position.rounds[0];
    bool done =
        list_contents(program, &checkpoint->position, checkpoint->format, contents, error) &&
        execution_resume(execution, &checkpoint->position, restore_variables, &restoring, error) &&
        restore_arrays(&restoring, contents->variable_count, contents->outline.count, error);
    if (done && program->window) {
        Windows *windows = execution_windows(execution);
        windows_resume(windows, windows_collected(windows));
    }
    contents_free(contents);
    return done;
}

uint64_t checkpoint_data_bytes(const Program *program, const Position *position) {
    const int32_t boundary = boundary_at(program, position);
    const int64_t lanes = larger(1, position->lanes);
    uint64_t bytes = 0;
    for (int32_t i = 0; i < program->variable_count; i++) {
        const Variable *variable = &program->variables[i];
        if (is_live(variable, boundary)) {
            bytes += (variable->per_lane ? lanes : 1) * variable->rows * variable->cols *
                     type_size(variable->type);
        }
    }
    for (int32_t i = 0; i < program->output_count; i++) {
        const Output *output = &program->outputs[i];
        const Shares shares = shares_of(program, output, *position);
        bytes +=
            (shares.front + shares.partials * output->trial_elements) * type_size(output->type) +
            lanes * shares.in_flight * type_size(output->trial_type);
    }
    return bytes;
}

bool checkpoint_size_limit(LoweredJob lowered, uint64_t *bytes, Error *error) {
    enum { MEMBER_HEADERS = 512 };
    const Program *program = lowered.program;
    Archive result = {0};
    bool known = result_outline(lowered.workunit, program, &result, error) &&
                 archive_size_limit(&result, bytes, error);
    archive_free(&result);
    *bytes += program->variable_bytes;
    for (int32_t i = 0; i < program->variable_count; i++) {
        *bytes += MEMBER_HEADERS + 2 * strlen(program->variables[i].name);
    }
    for (int32_t i = 0; i < program->output_count; i++) {
        const Output *output = &program->outputs[i];
        const int64_t entries = summary_room(output, program->block) + program->most_lanes;
        *bytes +=
            (output->summary ? ARRAYS_OF_OUTPUT : 1) * (MEMBER_HEADERS + 2 * strlen(output->name));
        *bytes += output->summary ? entries * (output->trial_elements + 1) * sizeof(int64_t) : 0;
    }
    return known;
}

#include "engine/execution.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "engine/cold_code.h"
#include "engine/progress.h"
#include "engine/queue.h"
#include "engine/verify.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static const double PAUSE_POLL = 0.1;
static const double LONGEST_FINISH = 0.5; // for which a stop goes on to reach the next boundary

struct Execution {
    const Program *program;
    Device *device;
    Settings settings;
    bool *cold;  // for each operation
    Plan *plans; // without steps for markers and cold operations
    int64_t planned_lanes;
    Memory **buffers; // and the spare one
    bool lacks_spare;
    bool *is_lent;    // for each buffer
    Windows *windows; // or NULL
    bool is_fed;      // the window has its entries
    Mirror mirror;
    Milestone *milestones;
    Pace pace;
    Queue queue;
    Cursor cursor; // the end of what has been submitted
    int64_t first_trial;
    int64_t turns; // in which some work was begun
    Statistics statistics;
};

int64_t batch_lanes(const Device *device, const Program *program, const Settings *settings) {
    if (program->trials_op == NONE) {
        return 1;
    }
    int64_t lanes =
        settings->lanes > 0 ? settings->lanes : device->info.backend->choose_lanes(device, program);
    assert(lanes >= 1);
    return smaller(lanes, smaller(program->most_lanes, program->trial_count));
}

static bool plan_op(Execution *execution, int32_t index, Error *error) {
    const Op *op = &execution->program->ops[index];
    PlanRequest request = plan_request(execution->device, execution->program, op,
                                       execution->planned_lanes, execution->settings.variant);
    request.lacks_spare |= execution->lacks_spare;
    return device_plan(execution->device, &request, &execution->plans[index], error);
}

static bool plan_ops(Execution *execution, Error *error) {
    const Program *program = execution->program;
    execution->planned_lanes = execution->cursor.full_lanes;
    execution->cold = find_cold_ops(program, execution->device, execution->planned_lanes, error);
    bool planned = execution->cold &&
                   (execution->plans = allocate((size_t)program->op_count, sizeof(Plan), error));
    for (int32_t i = 0; planned && i < program->op_count; i++) {
        planned = execution->cold[i] || plan_op(execution, i, error);
    }
    return planned;
}

// For the last batch, and for one that a checkpoint brings.
static bool plan_other_lanes(Execution *execution, Error *error) {
    const Program *program = execution->program;
    const Cursor *cursor = &execution->cursor;
    const bool was_full = execution->planned_lanes == cursor->full_lanes;
    assert(execution->queue.count == 0);
    bool planned = true;
    execution->planned_lanes = cursor->lanes;
    execution->queue.seed = new_signature_seed();
    for (int32_t i = 0; planned && i < program->op_count; i++) {
        if (program->ops[i].per_lane && execution->plans[i].step_count > 0) {
            device_discard(execution->device, &execution->plans[i]);
            planned = plan_op(execution, i, error);
        }
    }
    return planned && pace_change_lanes(&execution->pace, was_full,
                                        cursor->lanes == cursor->full_lanes, error);
}

static bool allocate_buffers(Execution *execution, Memory *const *lent, Error *error) {
    const Program *program = execution->program;
    Device *device = execution->device;
    double start = clock_seconds();
    execution->buffers = allocate((size_t)program->buffer_count + 1, sizeof(Memory *), error);
    bool allocated =
        execution->buffers &&
        (execution->is_lent = allocate((size_t)program->buffer_count, sizeof(bool), error));
    for (int32_t i = 0; allocated && i < program->buffer_count; i++) {
        execution->is_lent[i] = lent && lent[i];
        execution->buffers[i] =
            lent && lent[i] ? lent[i] : device_allocate(device, program->buffer_bytes[i], error);
        allocated = execution->buffers[i] != NULL;
    }
    execution->statistics.allocate_seconds = clock_seconds() - start;
    return allocated;
}

// It comes last, and the products that would use it are planned anew if it cannot be had.
static bool allocate_spare(Execution *execution, Error *error) {
    const Program *program = execution->program;
    Memory **spare = &execution->buffers[program->buffer_count];
    Error ignored;
    bool is_wanted = false;
    for (int32_t i = 0; i < program->op_count; i++) {
        is_wanted |= execution->plans[i].uses_spare;
    }
    *spare = is_wanted ? device_allocate(execution->device, program->spare_bytes, &ignored) : NULL;
    execution->lacks_spare = *spare == NULL;
    bool planned = true;
    for (int32_t i = 0; planned && !*spare && i < program->op_count; i++) {
        if (execution->plans[i].uses_spare) {
            device_discard(execution->device, &execution->plans[i]);
            planned = plan_op(execution, i, error);
        }
    }
    return planned;
}

static bool test_and_clear(Execution *execution, Error *error) {
    Mirror *mirror = &execution->mirror;
    *mirror = (Mirror){.program = execution->program,
                       .device = execution->device,
                       .device_buffers = execution->buffers,
                       .settings = &execution->settings};
    bool passed =
        execution->settings.skip_verification || verify_kernels(mirror, execution->plans, error);
    mirror_free(mirror); // it may hold large buffers, which cold code does not need
    return passed && clear_cold_arrays(mirror, execution->cold, execution->planned_lanes, error);
}

static bool upload_presets(Execution *execution, Error *error) {
    double start = clock_seconds();
    for (int32_t i = 0; i < execution->program->preset_count; i++) {
        const Preset *preset = &execution->program->presets[i];
        if (!preset->placeholder &&
            !execution_write(execution, preset->buffer, 0, preset->matrix->data,
                             (int64_t)matrix_bytes(preset->matrix), error)) {
            return false;
        }
    }
    execution->statistics.upload_seconds = clock_seconds() - start;
    return true;
}

static bool prepare_queue(Execution *execution, Error *error) {
    execution->queue = (Queue){.device = execution->device,
                               .buffers = execution->buffers,
                               .settings = &execution->settings,
                               .pace = &execution->pace,
                               .statistics = &execution->statistics};
    execution->milestones = milestones_create(execution->program, error);
    return execution->milestones &&
           pace_create(&execution->pace, execution->program, execution->plans, error) &&
           queue_create(&execution->queue, error);
}

static void move_to(Execution *execution, int32_t op) {
    cursor_enter(&execution->cursor, execution->program, op);
    execution->queue.done = execution->cursor;
}

// Starts a window with the cursor's trial.
static void place_window(Execution *execution, Cursor *cursor, bool is_in_trials) {
    const Program *program = execution->program;
    if (program->window == 0) {
        return;
    }
    if (is_in_trials) {
        cursor->skipped = cursor->rounds[0];
        cursor->rounds[0] = 0;
    }
    const int64_t length =
        window_length(program, execution->device, execution->first_trial + cursor->skipped,
                      program->trial_count - cursor->skipped, cursor->full_lanes);
    cursor->window = larger(length, cursor->lanes);
    execution->is_fed = false;
}

// The cursor as a program without a window has it.
static Cursor without_window(const Execution *execution, Cursor cursor) {
    const Program *program = execution->program;
    const bool has_ended = cursor_at_end(&cursor, program);
    cursor.rounds[0] += cursor.skipped + (has_ended ? cursor.window : 0);
    const bool goes_on = has_ended && cursor.window > 0 && cursor.rounds[0] < program->trial_count;
    cursor.skipped = cursor.window = 0;
    if (goes_on) {
        cursor_enter(&cursor, program, program->trials_op);
    }
    return cursor;
}

static void start_trials_at(Execution *execution, int64_t trial) {
    execution->cursor = (Cursor){.rounds = {trial}, .full_lanes = execution->cursor.full_lanes};
    place_window(execution, &execution->cursor, true);
    move_to(execution, execution->program->trials_op);
}

// Once all the work of a window is done.
static bool turn_window(Execution *execution, Error *error) {
    const Cursor *cursor = &execution->cursor;
    const int64_t end = cursor->skipped + cursor->window;
    if (!windows_collect(execution->windows, cursor->skipped, end, error)) {
        return false;
    }
    if (end < execution->program->trial_count) {
        start_trials_at(execution, end);
    }
    return true;
}

static int64_t first_trial_of_window(const Execution *execution) {
    return execution->first_trial + execution->cursor.skipped;
}

static bool open_windows(Execution *execution, Error *error) {
    return execution->program->window == 0 ||
           (execution->windows = windows_open(execution->program, execution->device,
                                              execution->buffers, &execution->settings, error));
}

Execution *execution_open(const Program *program, Device *device, const Settings *settings,
                          Error *error) {
    return execution_open_on(program, device, settings, NULL, error);
}

Execution *execution_open_on(const Program *program, Device *device, const Settings *settings,
                             Memory *const *lent, Error *error) {
    Execution *execution = allocate(1, sizeof *execution, error);
    if (!execution) {
        return NULL;
    }
    *execution = (Execution){.program = program,
                             .device = device,
                             .settings = *settings,
                             .cursor.full_lanes = batch_lanes(device, program, settings),
                             .first_trial = program->first_trial};
    bool opened = plan_ops(execution, error) && allocate_buffers(execution, lent, error) &&
                  test_and_clear(execution, error) && open_windows(execution, error) &&
                  upload_presets(execution, error) && allocate_spare(execution, error) &&
                  prepare_queue(execution, error);
    reset_float_modes();
    if (!opened) {
        execution_close(execution);
        return NULL;
    }
    place_window(execution, &execution->cursor, false);
    move_to(execution, 0);
    return execution;
}

void execution_close(Execution *execution) {
    if (!execution) {
        return;
    }
    Device *device = execution->device;
    queue_free(&execution->queue);
    for (int32_t i = 0; execution->plans && i < execution->program->op_count; i++) {
        device_discard(device, &execution->plans[i]);
    }
    windows_close(execution->windows);
    for (int32_t i = 0; execution->is_lent && i < execution->program->buffer_count; i++) {
        device_release(device, execution->is_lent[i] ? NULL : execution->buffers[i]);
    }
    device_release(device, execution->buffers ? execution->buffers[execution->program->buffer_count]
                                              : NULL);
    mirror_free(&execution->mirror);
    pace_free(&execution->pace);
    free(execution->cold);
    free(execution->milestones);
    free(execution->buffers);
    free(execution->is_lent);
    free(execution->plans);
    free(execution);
}

// Runs cold operations for about as long as one launch may take.
static bool run_cold_code(Execution *execution, Until until, Error *error) {
    Cursor *cursor = &execution->cursor;
    const double end = clock_seconds() + default_settings.kernel_seconds;
    execution->turns++;
    do {
        if (!run_cold_op(&execution->mirror, cursor, first_trial_of_window(execution), error)) {
            return false;
        }
    } while (!cursor_has_reached(cursor, execution->program, until) &&
             execution->cold[cursor->op] && clock_seconds() < end);
    execution->queue.done = *cursor;
    return mirror_flush(&execution->mirror, error);
}

// Begins some more work, or waits for some to end.
static bool take_turn(Execution *execution, Until until, Error *error) {
    Queue *queue = &execution->queue;
    if (cursor_at_end(&execution->cursor, execution->program)) {
        return queue->count > 0 ? queue_retire(queue, error) : turn_window(execution, error);
    }
    if (execution->windows && !execution->is_fed) {
        execution->is_fed = true;
        return windows_feed(execution->windows, first_trial_of_window(execution),
                            execution->cursor.window, error);
    }
    if (!cursor_can_launch(&execution->cursor, &execution->pace)) {
        return queue->count > 0                        ? queue_retire(queue, error)
               : execution->cold[execution->cursor.op] ? run_cold_code(execution, until, error)
                                                       : plan_other_lanes(execution, error);
    }
    if (!queue_wants_more(queue)) {
        return queue_retire(queue, error);
    }
    execution->turns++;
    return queue_submit(queue, &execution->cursor, first_trial_of_window(execution), until, error);
}

static bool rest(Execution *execution, Error *error) {
    if (!queue_drain(&execution->queue, error)) {
        return false;
    }
    double start = clock_seconds();
    clock_sleep(PAUSE_POLL);
    execution->statistics.compute_seconds -= clock_seconds() - start;
    return true;
}

// Where the cursor will stand at the next boundary.
static Cursor next_boundary(const Execution *execution) {
    Cursor cursor = execution->cursor;
    do {
        cursor_enter(&cursor, execution->program, cursor.op + 1);
    } while (!cursor_at_boundary(&cursor, execution->program));
    return cursor;
}

static bool is_worth_finishing(const Execution *execution, const Watcher *watcher,
                               double deadline) {
    double seconds = queue_backlog(&execution->queue) +
                     pace_seconds_to_boundary(&execution->pace, &execution->cursor);
    if (clock_seconds() + seconds > deadline) {
        return false;
    }
    const Cursor next = next_boundary(execution);
    if (!watcher->will_save || cursor_at_end(&next, execution->program)) {
        return true;
    }
    const Position position = cursor_position(&next, execution->program);
    return watcher->will_save(watcher->context, &position, seconds);
}

// The forecast is made again at each turn, as the first launches of a step tell its time.
static bool finish_for_stop(Execution *execution, const Watcher *watcher, Error *error) {
    const double deadline = clock_seconds() + LONGEST_FINISH;
    bool going = true;
    while (going && !execution_is_whole(execution) &&
           is_worth_finishing(execution, watcher, deadline)) {
        going = take_turn(execution, UNTIL_BOUNDARY, error);
    }
    return going;
}

static bool work_until_asked(Execution *execution, const Watcher *watcher, Error *error) {
    const int64_t turns_before = execution->turns;
    bool going = true;
    while (going && !execution_finished(execution)) {
        Until until = UNTIL_END;
        switch (watcher ? watcher->ask(watcher->context, execution_fraction_done(execution))
                        : REQUEST_CONTINUE) {
        case REQUEST_CONTINUE: break;
        case REQUEST_END_OF_BATCH: until = UNTIL_BATCH_END; break;
        case REQUEST_BOUNDARY: until = UNTIL_BOUNDARY; break;
        case REQUEST_PAUSE: going = rest(execution, error); continue;
        case REQUEST_STOP: return finish_for_stop(execution, watcher, error);
        case REQUEST_ABANDON: return true;
        }
        // Some work comes first, or a watcher that always wants a checkpoint would never get any.
        if (execution->turns > turns_before && until != UNTIL_END &&
            cursor_has_reached(&execution->cursor, execution->program, until)) {
            break;
        }
        going = take_turn(execution, until, error);
    }
    return going;
}

bool execution_advance(Execution *execution, const Watcher *watcher, Error *error) {
    assert(execution_is_whole(execution));
    const Program *program = execution->program;
    double start = clock_seconds();
    double cpu_start = process_cpu_seconds();
    bool advanced =
        work_until_asked(execution, watcher, error) && queue_drain(&execution->queue, error);
    if (advanced && cursor_at_end(&execution->cursor, program) && !execution_finished(execution)) {
        advanced = turn_window(execution, error);
    }
    if (advanced && !execution_finished(execution) && execution_is_whole(execution)) {
        move_to(execution, program->boundaries[program->ops[execution->cursor.op].boundary].op);
    }
    reset_float_modes();
    execution->statistics.compute_seconds += clock_seconds() - start;
    execution->statistics.compute_cpu_seconds += process_cpu_seconds() - cpu_start;
    return advanced;
}

bool execution_finished(const Execution *execution) {
    const Program *program = execution->program;
    return cursor_at_end(&execution->cursor, program) &&
           (!execution->windows || windows_collected(execution->windows) == program->trial_count);
}

bool execution_is_whole(const Execution *execution) {
    return !cursor_is_committed(&execution->cursor, execution->program);
}

Position execution_position(const Execution *execution) {
    return cursor_position(&execution->cursor, execution->program);
}

bool execution_overwrites_next(const Execution *execution) {
    const Op *op = &execution->program->ops[execution->cursor.op];
    const Op *end = execution->program->ops + execution->program->op_count;
    while (op + 1 < end && !op_is_marker(op + 1) && op[1].boundary == op->boundary) {
        op++;
    }
    return op->overwrites;
}

static double fraction_at(const Execution *execution, const Cursor *cursor) {
    const Cursor place = without_window(execution, *cursor);
    return fraction_before(&place, execution->program, execution->milestones, execution->plans);
}

double execution_fraction_done(const Execution *execution) {
    return fraction_at(execution, &execution->queue.done);
}

double execution_fraction_after_batch(const Execution *execution) {
    const Program *program = execution->program;
    Cursor cursor = without_window(execution, execution->cursor);
    if (!cursor_between_batches(&cursor, program) && cursor.lanes > 0) {
        cursor = (Cursor){
            .rounds = {cursor.rounds[0]}, .lanes = cursor.lanes, .full_lanes = cursor.full_lanes};
        cursor_enter(&cursor, program, program->ops[program->trials_op].loop.partner);
    }
    return fraction_at(execution, &cursor);
}

const Statistics *execution_statistics(const Execution *execution) {
    return &execution->statistics;
}

// A batch that has not begun must end with the window.
static void place_window_at(Execution *execution, Cursor *cursor, const Position *position) {
    const int64_t lanes = cursor->lanes;
    cursor->lanes = position->lanes;
    place_window(execution, cursor,
                 statement_is_in_trials(execution->program, position->statement));
    cursor->lanes = cursor->window ? smaller(lanes, cursor->window) : lanes;
    if (execution->windows) {
        windows_resume(execution->windows, cursor->skipped);
    }
}

void execution_seek(Execution *execution, const Position *position) {
    cursor_place(&execution->cursor, execution->program, position);
    place_window_at(execution, &execution->cursor, position);
    move_to(execution, execution->cursor.op);
}

// Runs one operation out of its turn, with the rounds and the lanes of `place`.
static bool run_op(Execution *execution, const Cursor *place, int32_t op, Error *error) {
    const int64_t turns_before = execution->turns;
    execution->cursor = *place;
    execution->cursor.op = op;
    bool going = true;
    while (going && (execution->turns == turns_before || !cursor_at_op_start(&execution->cursor))) {
        going = take_turn(execution, UNTIL_OP_END, error);
    }
    return going;
}

bool execution_run_op(Execution *execution, int32_t op, const int64_t *rounds, Error *error) {
    Cursor place = {.lanes = execution->program->ops[op].per_lane, .full_lanes = 1};
    memcpy(place.rounds, rounds, sizeof place.rounds);
    if (execution->windows) { // of one trial
        place.skipped = op > execution->program->trials_op ? rounds[0] : 0;
        place.rounds[0] -= place.skipped;
        place.window = 1;
        execution->is_fed &=
            place.skipped == execution->cursor.skipped && execution->cursor.window == 1;
    }
    return run_op(execution, &place, op, error) && queue_drain(&execution->queue, error);
}

static bool run_preambles(Execution *execution, const Cursor *place, int32_t innermost,
                          Restore restore, void *context, Error *error) {
    if (innermost == NONE) {
        return true;
    }
    const Preamble *preamble = &execution->program->preambles[innermost];
    bool ran = run_preambles(execution, place, preamble->outer, restore, context, error) &&
               restore(context, error);
    for (int32_t op = preamble->first_op; ran && op < preamble->end_op; op++) {
        ran = run_op(execution, place, op, error);
    }
    return ran && queue_drain(&execution->queue, error);
}

bool execution_resume(Execution *execution, const Position *position, Restore restore,
                      void *context, Error *error) {
    const Program *program = execution->program;
    Cursor place = execution->cursor;
    int32_t boundary = cursor_place(&place, program, position);
    place_window_at(execution, &place, position);
    bool resumed = run_preambles(execution, &place, program->boundaries[boundary].preamble, restore,
                                 context, error) &&
                   restore(context, error);
    execution->cursor = place;
    move_to(execution, place.op);
    reset_float_modes();
    return resumed;
}

void execution_repeat_trials(Execution *execution, int64_t first_trial) {
    assert(execution_finished(execution));
    if (execution->program->trials_op != NONE) {
        execution->first_trial = first_trial;
        start_trials_at(execution, 0);
    }
    if (execution->windows) {
        windows_resume(execution->windows, 0);
    }
}

void execution_configure(Execution *execution, const Settings *settings) {
    execution->settings = *settings;
}

bool execution_read(Execution *execution, int32_t buffer, int64_t offset, void *to, int64_t bytes,
                    Error *error) {
    Device *device = execution->device;
    assert(offset + bytes <= execution->program->buffer_bytes[buffer]);
    return bytes == 0 || device_read(device, execution->buffers[buffer], offset, to, bytes, error);
}

bool execution_write(Execution *execution, int32_t buffer, int64_t offset, const void *from,
                     int64_t bytes, Error *error) {
    Device *device = execution->device;
    assert(offset + bytes <= execution->program->buffer_bytes[buffer]);
    return bytes == 0 ||
           device_write(device, execution->buffers[buffer], offset, from, bytes, error);
}

void *execution_host_address(Execution *execution, int32_t buffer) {
    const Backend *backend = execution->device->info.backend;
    return backend->host_address ? backend->host_address(execution->buffers[buffer]) : NULL;
}

Windows *execution_windows(Execution *execution) {
    return execution->windows;
}

bool execution_collect(Execution *execution, int64_t *slot, Error *error) {
    const Cursor *cursor = &execution->cursor;
    *slot = cursor->lanes > 0 ? cursor->rounds[0] : 0;
    return !execution->windows ||
           windows_collect(execution->windows, cursor->skipped, cursor->skipped + *slot, error);
}

void *execution_output_address(Execution *execution, int32_t output) {
    const Output *own = &execution->program->outputs[output];
    return output_has_window(execution->program, own)
               ? windows_result(execution->windows, output)
               : execution_host_address(execution, own->buffer);
}

bool execution_read_output(Execution *execution, int32_t output, void *to, Error *error) {
    const Output *own = &execution->program->outputs[output];
    if (!output_has_window(execution->program, own)) {
        return execution_read(execution, own->buffer, 0, to, output_bytes(own), error);
    }
    memcpy(to, windows_result(execution->windows, output), (size_t)output_bytes(own));
    return true;
}

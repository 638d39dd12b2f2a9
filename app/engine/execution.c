#include "engine/execution.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "engine/fraction.h"
#include "engine/queue.h"

#include <stdlib.h>
#include <string.h>

static const double PAUSE_POLL = 0.1;

struct Execution {
    const Program *program;
    Device *device;
    Settings settings;
    Plan *plans;
    Memory **buffers;
    Milestone *milestones;
    Pace pace;
    Queue queue;
    Cursor cursor; // the end of what has been submitted
    int64_t first_trial;
    Statistics statistics;
};

static bool plan_ops(Execution *execution, Error *error) {
    const Program *program = execution->program;
    execution->plans = allocate((size_t)program->op_count, sizeof(Plan), error);
    bool planned = execution->plans != NULL;
    for (int32_t i = 0; planned && i < program->op_count; i++) {
        planned = device_plan(execution->device, &program->ops[i], execution->settings.variant,
                              &execution->plans[i], error);
    }
    return planned;
}

static bool allocate_buffers(Execution *execution, Error *error) {
    const Program *program = execution->program;
    Device *device = execution->device;
    double start = clock_seconds();
    execution->buffers = allocate((size_t)program->buffer_count, sizeof(Memory *), error);
    bool allocated = execution->buffers != NULL;
    for (int32_t i = 0; allocated && i < program->buffer_count; i++) {
        execution->buffers[i] =
            device->info.backend->allocate(device, program->buffer_bytes[i], error);
        allocated = execution->buffers[i] != NULL;
    }
    execution->statistics.allocate_seconds = clock_seconds() - start;
    return allocated;
}

static bool upload_presets(Execution *execution, Error *error) {
    double start = clock_seconds();
    for (int32_t i = 0; i < execution->program->preset_count; i++) {
        const Preset *preset = &execution->program->presets[i];
        if (!execution_write(execution, preset->buffer, preset->matrix->data,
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

Execution *execution_open(const Program *program, Device *device, const Settings *settings,
                          Error *error) {
    Execution *execution = allocate(1, sizeof *execution, error);
    if (!execution) {
        return NULL;
    }
    *execution = (Execution){.program = program,
                             .device = device,
                             .settings = *settings,
                             .first_trial = program->first_trial};
    bool opened = plan_ops(execution, error) && allocate_buffers(execution, error) &&
                  upload_presets(execution, error) && prepare_queue(execution, error);
    reset_float_modes();
    if (!opened) {
        execution_close(execution);
        return NULL;
    }
    move_to(execution, 0);
    return execution;
}

void execution_close(Execution *execution) {
    if (!execution) {
        return;
    }
    Device *device = execution->device;
    queue_free(&execution->queue);
    for (int32_t i = 0; execution->buffers && i < execution->program->buffer_count; i++) {
        if (execution->buffers[i] && !device->hung) {
            device->info.backend->release(device, execution->buffers[i]);
        }
    }
    pace_free(&execution->pace);
    free(execution->milestones);
    free(execution->buffers);
    free(execution->plans);
    free(execution);
}

// Once an operation has begun to overwrite a variable, its statement cannot start again.
static bool is_committed(const Execution *execution) {
    const Cursor *cursor = &execution->cursor;
    return execution->program->ops[cursor->op].overwrites && (cursor->step > 0 || cursor->unit > 0);
}

static bool take_turn(Execution *execution, bool one_statement, Error *error) {
    Queue *queue = &execution->queue;
    return queue_wants_more(queue) ? queue_submit(queue, &execution->cursor, execution->first_trial,
                                                  one_statement, error)
                                   : queue_retire(queue, error);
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

static bool submit_until_asked(Execution *execution, const Watcher *watcher, Error *error) {
    const int64_t slices_before = execution->statistics.slices;
    Request request = REQUEST_CONTINUE;
    bool going = true;
    while (going && !execution_finished(execution)) {
        if (watcher && request != REQUEST_STOP) {
            request = watcher->ask(watcher->context, execution_fraction_done(execution));
        }
        // Some work comes first, or a watcher that always wants a checkpoint would never get any.
        bool may_return = request == REQUEST_FINISH_STATEMENT &&
                          execution->statistics.slices > slices_before &&
                          cursor_between_statements(&execution->cursor, execution->program);
        if (may_return || (request == REQUEST_STOP && !is_committed(execution))) {
            break;
        }
        going = request == REQUEST_PAUSE ? rest(execution, error)
                                         : take_turn(execution, request != REQUEST_CONTINUE, error);
    }
    return going;
}

bool execution_advance(Execution *execution, const Watcher *watcher, Error *error) {
    double start = clock_seconds();
    double cpu_start = process_cpu_seconds();
    bool advanced =
        submit_until_asked(execution, watcher, error) && queue_drain(&execution->queue, error);
    if (advanced && !execution_finished(execution)) {
        const Program *program = execution->program;
        move_to(execution,
                program->statements[cursor_statement(&execution->cursor, program)].first_op);
    }
    reset_float_modes();
    execution->statistics.compute_seconds += clock_seconds() - start;
    execution->statistics.compute_cpu_seconds += process_cpu_seconds() - cpu_start;
    return advanced;
}

bool execution_finished(const Execution *execution) {
    return cursor_at_end(&execution->cursor, execution->program);
}

Position execution_position(const Execution *execution) {
    Position position = {.statement = cursor_statement(&execution->cursor, execution->program)};
    memcpy(position.rounds, execution->cursor.rounds, sizeof position.rounds);
    return position;
}

double execution_fraction_done(const Execution *execution) {
    return fraction_before(&execution->queue.done, execution->program, execution->milestones,
                           execution->plans);
}

const Statistics *execution_statistics(const Execution *execution) {
    return &execution->statistics;
}

bool execution_seek(Execution *execution, const Position *position, Error *error) {
    const Program *program = execution->program;
    int32_t statement = position->statement;
    if (statement < 0 || statement > program->statement_count) {
        return fail(error, CAUSE_INPUT, "the workunit has no statement %d", (int)statement);
    }
    int32_t op = statement < program->statement_count ? program->statements[statement].first_op
                                                      : program->op_count;
    if (!rounds_are_valid(program, op, position->rounds)) {
        return fail(error, CAUSE_INPUT, "the workunit's loops have no such round");
    }
    memcpy(execution->cursor.rounds, position->rounds, sizeof position->rounds);
    move_to(execution, op);
    return true;
}

void execution_repeat_trials(Execution *execution, int64_t first_trial) {
    if (execution->program->trials_op >= 0) {
        execution->first_trial = first_trial;
        move_to(execution, execution->program->trials_op);
    }
}

void execution_configure(Execution *execution, const Settings *settings) {
    execution->settings = *settings;
}

bool execution_read(Execution *execution, int32_t buffer, void *to, int64_t bytes, Error *error) {
    Device *device = execution->device;
    return bytes == 0 ||
           device->info.backend->read(device, execution->buffers[buffer], to, bytes, error);
}

bool execution_write(Execution *execution, int32_t buffer, const void *from, int64_t bytes,
                     Error *error) {
    Device *device = execution->device;
    return bytes == 0 ||
           device->info.backend->write(device, execution->buffers[buffer], from, bytes, error);
}

void *execution_host_address(Execution *execution, int32_t buffer) {
    const Backend *backend = execution->device->info.backend;
    return backend->host_address ? backend->host_address(execution->buffers[buffer]) : NULL;
}

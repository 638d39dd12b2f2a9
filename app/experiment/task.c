#include "experiment/task.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "engine/execution.h"
#include "lower/lower.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct TaskReply {
    Error error;        // CAUSE_NONE if all went well
    DeviceLabel device; // without the back end, which is a pointer
    char backend[16];
    Sample sample;
} TaskReply;

typedef struct TaskState {
    const Experiment *experiment;
    TaskStart start;
    Device *device;
    double size;
    Workunit *built_in;
    Program program;
    Execution *execution;
    bool pinned, warm;
    Position home; // where each stretch starts, once warm
} TaskState;

// Each statement of the loop is one kernel that needs the one before. It reduces a matrix that is
// never stored, so even a long kernel on a fast card takes little memory; and it works in integers,
// which every device has.
Workunit *built_in_workload(double size, Program *program, Error *error) {
    enum { WIDTH = 1024, SECOND_IN_LOOP = 5 };
    int64_t rows = divide_up((int64_t)size, WIDTH);
    int64_t cols = round_up((int64_t)size / rows, 4);
    char text[512];
    int length = snprintf(text, sizeof text,
                          "lockstep 1\n"
                          "width = %" PRId64 "\n"
                          "X = row_index(%" PRId64 ", 1)\n"
                          "repeat 100000000000\n"
                          "  Y = sum((X + col_index(1, width)) * 2654435761 %% 1000003, axis=1)\n"
                          "  X = sum((Y + col_index(1, width)) * 2654435761 %% 1000003, axis=1)\n"
                          "end\n"
                          "output last = X[0, 0]\n",
                          cols, rows);
    Workunit *workunit =
        workunit_parse("the built-in workload", text, (size_t)length, &(WorkunitOptions){0}, error);
    // A boundary between the two keeps them apart, and their loop out of a kernel.
    const LowerOptions lowering = {.boundary_statement = SECOND_IN_LOOP};
    if (workunit && !lower_workunit(workunit, &lowering, program, error)) {
        workunit_free(workunit);
        return NULL;
    }
    return workunit;
}

static void unload(TaskState *task) {
    if (task->execution) {
        execution_close(task->execution);
    }
    program_free(&task->program);
    if (task->built_in) {
        workunit_free(task->built_in);
    }
    *task = (TaskState){.experiment = task->experiment,
                        .start = task->start,
                        .device = task->device,
                        .pinned = task->pinned};
}

static bool open_device(TaskState *task, Error *error) {
    DeviceSelection *selection =
        select_device_start(&task->experiment->devices[task->start.device], error);
    task->device = selection ? select_device_finish(selection, &task->program,
                                                    &task->experiment->settings, NULL, error)
                             : NULL;
    return task->device != NULL;
}

// After the device is open, so that the driver's threads are not pinned too.
static bool pin(TaskState *task, Error *error) {
    task->pinned =
        task->pinned || task->start.pin == UNPINNED || thread_pin(task->start.pin, error);
    return task->pinned;
}

static bool load(TaskState *task, const TaskRequest *request, Error *error) {
    unload(task);
    task->size = request->size;
    const Workunit *workunit = task->experiment->workunit;
    const bool lowered =
        workunit
            ? lower_workunit(workunit, &(LowerOptions){0}, &task->program, error)
            : (task->built_in = built_in_workload(request->size, &task->program, error)) != NULL;
    if (!lowered || !(task->device || open_device(task, error))) {
        return false;
    }
    task->execution = execution_open(&task->program, task->device, &request->settings, error);
    return task->execution && pin(task, error);
}

static Request until_deadline(void *deadline, double fraction_done) {
    (void)fraction_done;
    return clock_seconds() < *(double *)deadline ? REQUEST_CONTINUE : REQUEST_BOUNDARY;
}

// A workunit that ends starts over. Its inputs may be overwritten by then, which changes values
// that nobody reads, and not the work.
static bool run_for(Execution *execution, double seconds, double *runs, Error *error) {
    double deadline = clock_seconds() + seconds;
    do {
        if (execution_finished(execution)) {
            execution_seek(execution, &(Position){0});
        }
        double before = execution_fraction_done(execution);
        if (!execution_advance(execution, &(Watcher){until_deadline, &deadline, NULL}, error)) {
            return false;
        }
        *runs += execution_fraction_done(execution) - before;
    } while (clock_seconds() < deadline);
    return true;
}

static bool measure(Execution *execution, double seconds, Sample *sample, Error *error) {
    Statistics before = *execution_statistics(execution);
    int64_t switches = process_context_switches();
    double cpu_seconds = process_cpu_seconds();
    double start = clock_seconds();
    if (!run_for(execution, seconds, &sample->runs, error)) {
        return false;
    }
    sample->seconds = clock_seconds() - start;
    sample->cpu_seconds = process_cpu_seconds() - cpu_seconds;
    sample->switches = (double)(process_context_switches() - switches);
    const Statistics *after = execution_statistics(execution);
    sample->busy_seconds = after->busy_seconds - before.busy_seconds;
    sample->launches = (double)(after->launches - before.launches);
    return true;
}

// Stretches that start at one place do the same work, in slices that a back end has recorded.
static void return_home(TaskState *task) {
    if (!task->warm) {
        task->home = execution_finished(task->execution) ? (Position){0}
                                                         : execution_position(task->execution);
        task->warm = true;
    }
    execution_seek(task->execution, &task->home);
}

static bool serve_request(TaskState *task, const TaskRequest *request, TaskReply *reply) {
    Error *error = &reply->error;
    if ((!task->execution || request->size != task->size) && !load(task, request, error)) {
        return false;
    }
    const DeviceInfo *info = &task->device->info;
    reply->device = (DeviceLabel){NULL, printable(info->name), info->vendor, info->is_gpu,
                                  printable(info->driver)};
    snprintf(reply->backend, sizeof reply->backend, "%s", info->backend->name);
    execution_configure(task->execution, &request->settings);
    if (!measure(task->execution, request->seconds, &reply->sample, error)) {
        return false;
    }
    return_home(task);
    return true;
}

// The body of the child. After a TaskStart, answers each TaskRequest with a TaskReply.
static void task_serve(Channel channel, const void *experiment) {
    TaskState task = {.experiment = experiment};
    bool working = channel_receive(channel, &task.start, sizeof task.start);
    if (task.start.quiet) {
        log_set_quiet(true);
    }
    TaskRequest request;
    while (working && channel_receive(channel, &request, sizeof request)) {
        TaskReply reply = {0};
        working = serve_request(&task, &request, &reply);
        if (working) {
            reply.error.cause = CAUSE_NONE; // a device that was passed over may have left one
        }
        working = channel_send(channel, &reply, sizeof reply) && working;
    }
    unload(&task);
    if (task.device) {
        device_close(task.device);
    }
}

void experiment_serve_if_child(const Experiment *experiment) {
    child_resume(task_serve, experiment);
}

// The parent's side

static bool task_lost(Error *error) {
    return fail(error, CAUSE_DEVICE_FAULT, "a task ended without a word: it crashed or was killed");
}

bool processes_start(Processes *processes, int count, const Experiment *experiment, TaskStart start,
                     Error *error) {
    for (*processes = (Processes){0}; processes->count < count; start.quiet = true) {
        Child *task = &processes->tasks[processes->count];
        if (!child_start(task, task_serve, experiment, error)) {
            return false;
        }
        processes->count++;
        if (!channel_send(task->channel, &start, sizeof start)) {
            return task_lost(error);
        }
    }
    return true;
}

void processes_stop(Processes *processes) {
    while (processes->count > 0) {
        child_finish(&processes->tasks[--processes->count]);
    }
}

static void add_rates(Sample *rates, const Sample *sample) {
    rates->cpu_seconds += sample->cpu_seconds / sample->seconds;
    rates->busy_seconds += sample->busy_seconds / sample->seconds;
    rates->launches += sample->launches / sample->seconds;
    rates->switches += sample->switches / sample->seconds;
    rates->runs += sample->runs / sample->seconds;
}

bool processes_measure(Processes *processes, int count, const TaskRequest *request, Sample *rates,
                       Error *error) {
    for (int task = 0; task < count; task++) {
        if (!channel_send(processes->tasks[task].channel, request, sizeof *request)) {
            return task_lost(error);
        }
    }
    *rates = (Sample){.seconds = 1};
    for (int task = 0; task < count; task++) {
        TaskReply reply;
        if (!channel_receive(processes->tasks[task].channel, &reply, sizeof reply)) {
            return task_lost(error);
        }
        if (reply.error.cause != CAUSE_NONE) {
            *error = reply.error;
            return false;
        }
        processes->device = reply.device;
        processes->device.backend = backend_named(reply.backend)->name;
        add_rates(rates, &reply.sample);
    }
    return true;
}

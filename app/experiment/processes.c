#include "experiment/processes.h"

bool processes_start(Processes *processes, int count, const TaskStart *start, Error *error) {
    TaskStart own = *start;
    for (*processes = (Processes){0}; processes->count < count; processes->count++) {
        if (!child_start(&processes->tasks[processes->count], task_serve, &own, error)) {
            return false;
        }
        own.quiet = true;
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

static bool task_lost(Error *error) {
    return fail(error, CAUSE_DEVICE_FAULT, "a task ended without a word: it crashed or was killed");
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
        add_rates(rates, &reply.sample);
    }
    return true;
}

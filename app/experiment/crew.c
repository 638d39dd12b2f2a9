#include "experiment/crew.h"

bool crew_start(Crew *crew, int count, const TaskStart *start, Error *error) {
    TaskStart own = *start;
    for (*crew = (Crew){0}; crew->count < count; crew->count++) {
        if (!child_start(&crew->tasks[crew->count], task_serve, &own, error)) {
            return false;
        }
        own.quiet = true;
    }
    return true;
}

void crew_stop(Crew *crew) {
    while (crew->count > 0) {
        child_finish(&crew->tasks[--crew->count]);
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

bool crew_measure(Crew *crew, int count, const Order *order, Sample *rates, Error *error) {
    for (int task = 0; task < count; task++) {
        if (!channel_send(crew->tasks[task].channel, order, sizeof *order)) {
            return task_lost(error);
        }
    }
    *rates = (Sample){.seconds = 1};
    for (int task = 0; task < count; task++) {
        Reply reply;
        if (!channel_receive(crew->tasks[task].channel, &reply, sizeof reply)) {
            return task_lost(error);
        }
        if (reply.error.cause != CAUSE_NONE) {
            *error = reply.error;
            return false;
        }
        crew->device = reply.device;
        add_rates(rates, &reply.sample);
    }
    return true;
}

// The tasks that share a device, driven together.
#pragma once
#include "experiment/task.h"

typedef struct Processes {
    Child tasks[MAX_TASKS];
    int count;
    DeviceLabel device; // known after the first request
} Processes;

// processes_stop must follow, even if this fails.
bool processes_start(Processes *processes, int count, const TaskStart *start, Error *error);
void processes_stop(Processes *processes);

// Sends the request to the first `count` tasks, which then work at the same time. `rates` is the
// sum of their samples, each scaled to one second.
bool processes_measure(Processes *processes, int count, const TaskRequest *request, Sample *rates,
                       Error *error);

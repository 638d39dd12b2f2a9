// The experiment's tasks: child processes that each hold a device and time a workload on request.
#pragma once
#include "base/system.h"
#include "experiment/experiment.h"

// The range of the built-in workload's size: the elements that each of its kernels works through.
#define SMALLEST_LOAD 4.0
#define LARGEST_LOAD 4e9

// An endless loop of equal kernels of that size, and the workunit that its program points into.
Workunit *built_in_workload(double size, Program *program, Error *error);

// A task's first message.
typedef struct TaskStart {
    int device; // among the experiment's
    int pin;
    bool quiet;
} TaskStart;

// Runs the workload for about `seconds`, after loading it anew if the size has changed.
typedef struct TaskRequest {
    double size;
    Settings settings;
    double seconds;
} TaskRequest;

// What one stretch took, from an idle device to an idle device.
typedef struct Sample {
    double seconds, cpu_seconds, busy_seconds;
    double launches, switches;
    double runs; // of the whole workunit
} Sample;

// The tasks that share a device, driven together.
typedef struct Processes {
    Child tasks[MAX_TASKS];
    int count;
    DeviceLabel device; // known after the first request
} Processes;

// processes_stop must follow, even if this fails.
bool processes_start(Processes *processes, int count, const Experiment *experiment, TaskStart start,
                     Error *error);
void processes_stop(Processes *processes);

// Sends the request to the first `count` tasks, which then work at the same time. `rates` is the
// sum of their samples, each scaled to one second.
bool processes_measure(Processes *processes, int count, const TaskRequest *request, Sample *rates,
                       Error *error);

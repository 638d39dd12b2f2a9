// One task of the experiment: a process that holds a device and times what it is told to.
#pragma once
#include "base/child.h"
#include "experiment/experiment.h"

// The range of the built-in workload's size: the elements that each of its kernels works through.
#define SMALLEST_LOAD 4.0
#define LARGEST_LOAD 4e9

// An endless loop of equal kernels of that size, and the workunit that its program points into.
Workunit *built_in_workload(double size, Program *program, Error *error);

typedef struct TaskStart {
    const Workunit *workunit; // NULL for the built-in workload
    DeviceRequest device;
    Settings settings;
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

typedef struct TaskReply {
    Error error; // CAUSE_NONE if all went well
    DeviceLabel device;
    Sample sample;
} TaskReply;

// The body of the child, given a TaskStart. Answers each TaskRequest with a TaskReply.
void task_serve(Channel channel, const void *start);

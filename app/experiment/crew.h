// The tasks that share a device, driven together.
#pragma once
#include "experiment/task.h"

typedef struct Crew {
    Child tasks[MAX_TASKS];
    int count;
    DeviceLabel device; // known after the first order
} Crew;

// Stop the crew even if this fails.
bool crew_start(Crew *crew, int count, const TaskStart *start, Error *error);
void crew_stop(Crew *crew);

// Has the first `count` tasks obey at the same time. Gives their rates added up: the sample of one
// second.
bool crew_measure(Crew *crew, int count, const Order *order, Sample *rates, Error *error);

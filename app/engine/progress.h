// How much of a program's work lies before a cursor. The measure knows no device, so that progress
// stands still when a job moves to another.
#pragma once
#include "device/device.h"
#include "engine/cursor.h"

typedef struct Milestone Milestone;

// One for each operation and one for the end. Released with free().
Milestone *milestones_create(const Program *program, Error *error);

// From 0 to 1. `plans` has one entry for each operation.
double fraction_before(const Cursor *cursor, const Program *program, const Milestone *milestones,
                       const Plan *plans);

#pragma once

#define LOCKSTEP_VERSION "1.0.0"

// The format version of the language, results and checkpoints.
enum { FORMAT_VERSION = 1 };

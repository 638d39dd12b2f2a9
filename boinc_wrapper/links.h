// A task's logical file names, which may be links from its slot into its project's folder. A link
// that leads anywhere else is refused.
#pragma once
#include "base/error.h"

// `project_dir` is empty if the init data give none; any folder in ../../projects is then allowed.
// Both give the path in new memory, or NULL.
char *link_to_input(const char *name, const char *project_dir, Error *error);
char *link_to_output(const char *name, const char *project_dir, Error *error);

// Whether the slot has this name, even as a link to nothing.
bool slot_has(const char *name);

// The report of a job as --json prints it.
#pragma once
#include "job/job.h"

// `sync_source` is NULL for the default. Gives NULL if memory is short.
json_t *report_json(const Job *job, const Report *report, const char *sync_source);

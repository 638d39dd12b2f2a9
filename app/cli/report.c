#include "cli/report.h"

#include "cli/printing.h"

static json_t *phases_json(const Phases *seconds) {
    return json_pack("{s:f, s:f, s:f, s:f, s:f, s:f, s:f, s:f, s:f, s:f, s:f}", //
                     "read", seconds->read, "context", seconds->context, "build", seconds->build,
                     "self_test", seconds->self_test, "allocate", seconds->allocate, "upload",
                     seconds->upload, "compute", seconds->compute, "checkpoint",
                     seconds->checkpoint, "download", seconds->download, "write", seconds->write,
                     "total", seconds->total);
}

json_t *report_json(const Job *job, const Report *report, const char *sync_source) {
    const Statistics *statistics = &report->statistics;
    const Backend *backend = report->device.backend;
    return json_pack("{s:s?, s:o, s:s, s:s, s:o, s:b, s:b, s:f, s:f, s:i, s:o, s:I, s:I, s:f, s:f, "
                     "s:o, s:{s:f, s:f}}",                                             //
                     "backend", backend ? backend->name : NULL,                        //
                     "device", backend ? json_text(report->device.name) : json_null(), //
                     "sync", sync_name(job->options.settings.sync),                    //
                     "sync_source", sync_source ? sync_source : "default",             //
                     "result", json_text(job->result_path),                            //
                     "finished", report->finished,                                     //
                     "resumed", report->resumed,                                       //
                     "resumed_fraction", report->resumed_fraction,                     //
                     "saved_fraction", report->saved_fraction,                         //
                     "checkpoints", report->checkpoints,                               //
                     "flops", json_count(report->flops),                               //
                     "launches", (json_int_t)statistics->launches,                     //
                     "slices", (json_int_t)statistics->slices,                         //
                     "busy_seconds", statistics->busy_seconds,                         //
                     "longest_launch_seconds", statistics->longest_launch,             //
                     "seconds", phases_json(&report->seconds),                         //
                     "cpu_seconds", "compute", statistics->compute_cpu_seconds, "total",
                     report->cpu_seconds);
}

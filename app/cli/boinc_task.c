#include "cli/boinc_task.h"

#include "boinc_wrapper/links.h"
#include "boinc_wrapper/task.h"
#include "cli/printing.h"
#include "cli/report.h"

enum { CHECKPOINT_SECONDS, RESTART };

static int run(const Options *options, Error *unused) {
    (void)unused; // task_end reports a failure, since the API does not return to main
    Task task = {.job = {.workunit_path = TASK_WORKUNIT,
                         .result_path = options->output ? options->output : TASK_RESULT,
                         .resuming = options->own[RESTART] ? RESUME_NEVER : RESUME_OR_REFUSE,
                         .overwrite = options->overwrite,
                         .options = options->run},
                 .sync_source = options->sync_source,
                 .kernel_given = options->kernel_given,
                 .queue_given = options->queue_given,
                 .notices = &options->notices};
    Error error = {0};
    bool ran = task_run(&task, &error) &&
               (!options->json ||
                print_json(report_json(&task.job, &task.report, task.sync_source), &error));
    return task_end(&task, ran ? NULL : &error);
}

static Command boinc_task = {
    .name = "",
    .summary = "Run as a BOINC task: read the file `workunit` and write `result`.",
    .groups = OPTIONS_DEVICE | OPTIONS_WAITING | OPTIONS_WORKUNIT | OPTIONS_JSON | OPTIONS_OUTPUT |
              OPTIONS_FORCE | OPTIONS_FUSION,
    .own_options = {[CHECKPOINT_SECONDS] = {"checkpoint-seconds", "S",
                                            "has no effect: the client decides"},
                    [RESTART] = {"restart", NULL, "with no client, discard any checkpoint"}},
    .run = run,
    .logs_notices = true,
};

const Command *boinc_task_here(void) {
    boinc_task.forgives_mistakes = api_finds_client();
    return slot_has(TASK_WORKUNIT) ? &boinc_task : NULL;
}

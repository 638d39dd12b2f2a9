#include "engine/job.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/numbers.h"
#include "engine/result.h"
#include "engine/result_file.h"
#include "engine/selftest.h"
#include "engine/supervision.h"

typedef struct Run {
    const Job *job;
    Report *report;
    Workunit *workunit;
    Program program;
    Destination result;
    Generations generations;
    Checkpoint checkpoint;
    Opening *opening;
    Device *device;
    Execution *execution;
} Run;

static Subject subject_of(const Run *run) {
    return (Subject){run->workunit, &run->program, run->job->lowering};
}

static bool read_workunit(Run *run, Error *error) {
    run->workunit = workunit_read(run->job->workunit_path, &run->job->workunit, error);
    if (!run->workunit ||
        !lower_workunit(run->workunit, &run->job->lowering, &run->program, error)) {
        return false;
    }
    run->report->flops = run->program.flops;
    return true;
}

static bool spares(const Run *run, const char *path, const char *role, Error *error) {
    const Destination *newest = &run->generations.newest;
    const char *const written[] = {run->result.path, run->result.aside, newest->path, newest->aside,
                                   run->generations.previous};
    for (int i = 0; i < COUNT_OF(written); i++) {
        if (same_file(written[i], path)) {
            return fail(error, CAUSE_INPUT, "%s: writing the result %s would overwrite this %s",
                        path, run->job->result_path, role);
        }
    }
    return true;
}

static bool claim_files(Run *run, Error *error) {
    bool free_to_write = destination_find(&run->result, run->job->result_path, error) &&
                         generations_find(&run->generations, run->job->checkpoint_path, error) &&
                         spares(run, run->job->workunit_path, "workunit", error);
    for (int i = 0; free_to_write && i < workunit_input_count(run->workunit); i++) {
        free_to_write = spares(run, workunit_input_path(run->workunit, i), "input", error);
    }
    return free_to_write && destination_claim(&run->result, error) &&
           destination_claim(&run->generations.newest, error);
}

static bool result_is_there(const Run *run) {
    Error ignored;
    ArchiveReader *reader = result_open(run->result.path, run->workunit, &run->program, &ignored);
    bool whole = reader && archive_verify(reader, &ignored);
    archive_close(reader);
    return whole;
}

static bool find_progress(Run *run, Error *error) {
    Report *report = run->report;
    if (run->job->keep_result && result_is_there(run)) {
        log_note("%s is already the result of this job", run->job->result_path);
        generations_remove(&run->generations);
        report->resumed = report->finished = true;
        report->resumed_fraction = report->saved_fraction = 1;
        return true;
    }
    if (!generations_load(&run->generations, subject_of(run), run->job->resuming, &run->checkpoint,
                          error)) {
        return false;
    }
    if (checkpoint_refits(&run->checkpoint)) {
        program_free(&run->program);
        run->program = run->checkpoint.refitted;
        run->checkpoint.refitted = (Program){0};
    }
    report->resumed = run->checkpoint.reader != NULL;
    report->resumed_fraction = report->saved_fraction = run->checkpoint.fraction_done;
    return true;
}

// The device opens on its own thread meanwhile.
static bool read_job(Run *run, Error *error) {
    double start = clock_seconds();
    bool read = read_workunit(run, error) && claim_files(run, error) && find_progress(run, error);
    run->report->seconds.read = clock_seconds() - start;
    return read;
}

static bool load_device(Run *run, Error *error) {
    const Settings *settings = &run->job->settings;
    run->device = opening_finish(run->opening, &run->program, settings, error);
    run->opening = NULL;
    if (!run->device) {
        return false;
    }
    run->report->device = run->device->info;
    run->execution = execution_open(&run->program, run->device, settings, error);
    if (!run->execution) {
        return false;
    }
    workunit_drop_inputs(run->workunit);
    double start = clock_seconds();
    bool loaded = !run->checkpoint.reader ||
                  checkpoint_restore(&run->checkpoint, &run->program, run->execution, error);
    checkpoint_close(&run->checkpoint);
    run->report->seconds.upload = clock_seconds() - start;
    return loaded;
}

// The self-test comes after the download, to vouch for that as well.
static bool deliver(Run *run, Error *error) {
    const Job *job = run->job;
    Report *report = run->report;
    Archive result = {0};
    double start = clock_seconds();
    bool done = result_borrow(run->workunit, &run->program, run->execution, &result, error);
    report->seconds.download = clock_seconds() - start;
    done = done && self_test(run->device, &run->program, &job->settings, error);
    start = clock_seconds();
    done = done && archive_write(run->result.path, &result, error);
    if (done) {
        generations_remove(&run->generations);
        report->finished = true;
        report->saved_fraction = 1;
    }
    report->seconds.write = clock_seconds() - start;
    if (done && job->inspect) {
        job->inspect(job->inspect_context, &result);
    }
    archive_free(&result);
    return done;
}

static bool work(Run *run, Error *error) {
    const Supervisor *supervisor = &run->job->supervisor;
    Order order = supervisor->ask(supervisor->context, run->report->resumed_fraction);
    if (order == ORDER_STOP || order == ORDER_ABORT) {
        return true;
    }
    if (!load_device(run, error)) {
        return false;
    }
    const Supervised supervised = {run->job,       subject_of(run),   run->device,
                                   run->execution, &run->generations, run->report};
    return supervise(&supervised, error) &&
           (!execution_finished(run->execution) || deliver(run, error));
}

static void note_times(const Run *run) {
    Report *report = run->report;
    if (run->device) {
        report->seconds.context = run->device->context_seconds;
        report->seconds.build = run->device->build_seconds;
        report->seconds.self_test = run->device->self_test_seconds;
    }
    if (run->execution) {
        report->statistics = *execution_statistics(run->execution);
        report->seconds.allocate = report->statistics.allocate_seconds;
        report->seconds.upload += report->statistics.upload_seconds;
        report->seconds.compute = report->statistics.compute_seconds;
    }
}

static void release(Run *run) {
    execution_close(run->execution);
    device_close(run->device);
    opening_cancel(run->opening);
    checkpoint_close(&run->checkpoint);
    generations_free(&run->generations);
    destination_release(&run->result);
    program_free(&run->program);
    workunit_free(run->workunit);
}

bool job_run(const Job *job, Report *report, Error *error) {
    double start = clock_seconds();
    *report = (Report){0};
    Run run = {.job = job, .report = report, .opening = opening_start(&job->device, error)};
    bool ran = run.opening && read_job(&run, error) && (report->finished || work(&run, error));
    note_times(&run);
    release(&run);
    report->seconds.total = clock_seconds() - start;
    report->cpu_seconds = process_cpu_seconds();
    return ran;
}

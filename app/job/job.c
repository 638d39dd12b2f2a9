#include "job/job.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"
#include "engine/selftest.h"
#include "job/result.h"
#include "job/supervision.h"

typedef struct Run {
    const Job *job;
    Report *report;
    Workunit *workunit;
    Program program;
    Archive outline; // of the result
    OutputFile result;
    CheckpointStore store;
    Checkpoint checkpoint;
    DeviceSelection *selection;
    Device *device;
    Execution *execution;
} Run;

static LoweredJob lowered_job(const Run *run) {
    return (LoweredJob){run->workunit, &run->program, run->job->options.lowering};
}

static bool read_workunit(Run *run, Error *error) {
    run->workunit = workunit_read(run->job->workunit_path, &run->job->options.workunit, error);
    if (!run->workunit ||
        !lower_workunit(run->workunit, &run->job->options.lowering, &run->program, error)) {
        return false;
    }
    run->report->flops = run->program.flops;
    return true;
}

static bool spares_sources(const Run *run, Error *error) {
    const Destination previous = {.path = run->store.previous, .aside = run->store.previous};
    return workunit_protect_files(run->workunit, &run->result.destination, error) &&
           workunit_protect_files(run->workunit, &run->store.newest.destination, error) &&
           workunit_protect_files(run->workunit, &previous, error);
}

static bool claim_files(Run *run, Error *error) {
    const Job *job = run->job;
    run->result.outline = &run->outline;
    return result_outline(run->workunit, &run->program, &run->outline, error) &&
           output_find(&run->result, job->result_path, job->overwrite, error) &&
           checkpoint_store_find(&run->store, job->checkpoint_path, job->overwrite, error) &&
           spares_sources(run, error) && output_claim(&run->result, error) &&
           output_lock(&run->store.newest, error);
}

static bool result_is_there(const Run *run) {
    Error ignored;
    ArchiveReader *reader =
        result_open(run->result.destination.path, run->workunit, &run->program, &ignored);
    bool whole = reader && archive_verify(reader, &ignored);
    archive_close(reader);
    return whole;
}

static bool find_progress(Run *run, Error *error) {
    Report *report = run->report;
    if (run->job->keep_result && result_is_there(run)) {
        log_status("%s is already the result of this job", run->job->result_path);
        checkpoint_store_remove(&run->store);
        report->resumed = report->finished = true;
        report->resumed_fraction = report->saved_fraction = 1;
        return true;
    }
    if (!checkpoint_store_load(&run->store, lowered_job(run), run->job->resuming, &run->checkpoint,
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
    const Settings *settings = &run->job->options.settings;
    run->device =
        select_device_finish(run->selection, &run->program, settings, &run->execution, error);
    run->selection = NULL;
    if (!run->device) {
        return false;
    }
    run->report->device = run->device->info;
    workunit_drop_inputs(run->workunit);
    double start = clock_seconds();
    bool loaded = !run->checkpoint.reader ||
                  checkpoint_restore(&run->checkpoint, &run->program, run->execution, error);
    checkpoint_close(&run->checkpoint);
    run->report->seconds.upload = clock_seconds() - start;
    return loaded;
}

// The checkpoints go last, once nothing else can keep the job from starting.
static bool start_over_if_asked(const Run *run, Error *error) {
    const Job *job = run->job;
    return job->resuming != RESUME_NEVER ||
           ((job->options.pin < 0 || thread_try_pin(job->options.pin, error)) &&
            checkpoint_store_discard(&run->store, error));
}

static bool write_result(Run *run, const Archive *result, Error *error) {
    Error first = {0};
    if (output_write_archive(&run->result, result, &first)) {
        return true;
    }
    if (first.disk_full && checkpoint_store_drop_previous(&run->store)) {
        return output_write_archive(&run->result, result, error);
    }
    *error = first;
    return false;
}

// The self-test comes after the download, to vouch for that as well.
static bool deliver(Run *run, Error *error) {
    const Job *job = run->job;
    Report *report = run->report;
    Archive result = {0};
    double start = clock_seconds();
    bool done = result_borrow(run->workunit, &run->program, run->execution, &result, error);
    report->seconds.download = clock_seconds() - start;
    done = done && self_test(run->device, &run->program, &job->options.settings, error);
    start = clock_seconds();
    // The result's lock ends as it is renamed, so the checkpoints' lock keeps the next run out
    // until they are gone.
    done = done && output_lock(&run->store.newest, error) && write_result(run, &result, error);
    if (done) {
        checkpoint_store_remove(&run->store);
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
    if (!load_device(run, error) || !start_over_if_asked(run, error)) {
        return false;
    }
    const Supervised supervised = {run->job,       lowered_job(run), run->device,
                                   run->execution, &run->store,      run->report};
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
    select_device_cancel(run->selection);
    checkpoint_close(&run->checkpoint);
    checkpoint_store_free(&run->store);
    output_release(&run->result);
    archive_free(&run->outline);
    program_free(&run->program);
    workunit_free(run->workunit);
}

bool job_run(const Job *job, Report *report, Error *error) {
    double start = clock_seconds();
    *report = (Report){0};
    Run run = {.job = job,
               .report = report,
               .selection = select_device_start(&job->options.device, error)};
    bool ran = run.selection && read_job(&run, error) && (report->finished || work(&run, error));
    note_times(&run);
    release(&run);
    report->seconds.total = clock_seconds() - start;
    report->cpu_seconds = process_cpu_seconds();
    return ran;
}

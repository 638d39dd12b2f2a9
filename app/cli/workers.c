// `lockstep run DIR`: a worker that takes the parts of a split folder, one after another. The lock
// on a part's result is all that workers share, and the system lets go of it when one dies.
#include "base/file.h"
#include "base/folder.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/cards.h"
#include "cli/display.h"
#include "cli/printing.h"
#include "cli/terminal_job.h"
#include "parts/merge.h"
#include "parts/split.h"
#include "parts/staging.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Shift {
    const RunRequest *request;
    const char *folder;
} Shift;

typedef struct Worker {
    RunRequest request;
    Order (*ask)(void); // or NULL
    PartIndex index;
    bool *is_done; // by part
    int64_t computed;
    bool has_stopped;
} Worker;

// Its bytes are left to merge, as every worker looks at every result.
static bool has_result(const PartIndex *index, const Part *part) {
    Occupant occupant;
    Range range;
    Error ignored;
    const char *digest = index->record.digest;
    const bool has = occupant_of(part->result_path, &occupant, &ignored) &&
                     occupant.holding == HOLDS_RESULT &&
                     (!*digest || strcmp(digest, archive_digest(occupant.outline)) == 0) &&
                     result_range(occupant.reader, &range, &ignored) &&
                     range.first == part->trials.first && range.count == part->trials.count;
    archive_close(occupant.reader);
    return has;
}

// Spares opening a device for a part that is taken.
static bool is_taken(const Part *part) {
    Destination destination = {0};
    Error error = {0};
    const bool is_free = destination_find(&destination, part->result_path, &error) &&
                         destination_claim(&destination, &error);
    destination_release(&destination);
    return !is_free && error.is_busy;
}

static bool must_stop(Worker *worker) {
    worker->has_stopped |= stop_signal() || (worker->ask && worker->ask() == ORDER_STOP);
    return worker->has_stopped;
}

static bool try_part(Worker *worker, size_t number, Error *error) {
    const Part *part = &worker->index.parts[number];
    if ((worker->is_done[number] = has_result(&worker->index, part)) || is_taken(part)) {
        return true;
    }
    const TerminalJob job = {part->path, part->result_path, .keep_result = true,
                             .ask = worker->ask};
    Report report;
    if (!run_in_terminal(&worker->request, &job, &report, error)) {
        const bool was_taken = error->is_busy;
        *error = was_taken ? (Error){0} : *error;
        return was_taken;
    }
    worker->is_done[number] = report.finished;
    if (report.finished && report.device.backend) {
        worker->computed++;
        log_status("wrote %s in %s", part->result_path, duration_text(report.seconds.total).text);
    }
    return true;
}

// It waits for the parts that others hold, so that none is left if one of those dies.
static bool take_all_parts(Worker *worker, Error *error) {
    enum { PAUSES = 5 };
    bool going = true;
    for (size_t pass = 0, left = 1; going && left > 0 && !must_stop(worker); pass++) {
        left = 0;
        for (size_t i = 0; going && i < worker->index.count && !must_stop(worker); i++) {
            going = worker->is_done[i] || try_part(worker, i, error);
            left += !worker->is_done[i];
        }
        if (going && left > 0 && pass == 0 && !must_stop(worker)) {
            log_status("waiting for %zu part%s that other workers hold", left,
                       left == 1 ? "" : "s");
        }
        for (int pause = 0; going && left > 0 && pause < PAUSES && !must_stop(worker); pause++) {
            clock_sleep(0.1);
        }
    }
    return going;
}

static int64_t work(const void *context, const Options *options, Order (*ask)(void), Error *error) {
    const Shift *shift = context;
    Worker worker = {.request = *shift->request, .ask = ask};
    worker.request.options = options;
    const bool done = part_index_list(shift->folder, &worker.index, error) &&
                      (worker.is_done = allocate(worker.index.count, sizeof(bool), error)) &&
                      take_all_parts(&worker, error);
    part_index_free(&worker.index);
    free(worker.is_done);
    return done ? worker.computed : -1;
}

static bool work_shift(const Crew *crew, int64_t *computed, Error *error) {
    if (crew->options->all_devices) {
        return crew_run(crew, computed, error);
    }
    return stop_signals_watch(error) &&
           (*computed = work(crew->context, crew->options, NULL, error)) >= 0;
}

static int conclude(const Options *options, int64_t computed, Error *error) {
    if (options->json && !print_json(json_pack("{sb sI}", "finished", !stop_signal(),
                                               "computed_parts", (json_int_t)computed),
                                     error)) {
        return error_exit_code(error);
    }
    if (stop_signal()) {
        log_status("stopped; the same command resumes");
    }
    return stop_signal() ? 128 + stop_signal() : 0;
}

int work_through(const RunRequest *request, const char *folder, Error *error) {
    const Shift shift = {request, folder};
    const Crew crew = {request->options, work, &shift};
    int64_t computed = 0;
    crew_resume(&crew);
    if (!work_shift(&crew, &computed, error)) {
        return error_exit_code(error);
    }
    if (!stop_signal()) {
        log_status("every part in %s has its result; `lockstep merge` joins them", folder);
    }
    return conclude(request->options, computed, error);
}

// One workunit on all cards

static bool is_folder_of(const char *folder, const Workunit *workunit, const Program *program,
                         Error *error) {
    PartIndex index = {0};
    const bool is_ours =
        part_index_list(folder, &index, error) &&
        ((strcmp(index.record.digest, workunit_digest(workunit)) == 0 &&
          index.job.first == program->first_trial && index.job.count == program->trial_count) ||
         fail(error, CAUSE_INPUT,
              "%s holds the parts of another job or range; finish that, delete them, or write to "
              "another name",
              folder));
    part_index_free(&index);
    return is_ours;
}

static bool can_write(const Workunit *workunit, const char *result, Overwrite overwrite,
                      Error *error) {
    OutputFile file = {.outline = &(Archive){0}};
    const bool can = output_find(&file, result, overwrite, error) &&
                     workunit_protect_files(workunit, &file.destination, error) &&
                     output_check(&file, error);
    output_release(&file);
    return can;
}

// Enough parts that cards of unequal speed end together.
static bool prepare_parts(const Options *options, const char *folder, const char *result,
                          Error *error) {
    enum { PARTS = 32 };
    Workunit *workunit = workunit_read(options->operands[0], &options->run.workunit, error);
    Program program = {0};
    bool done = workunit && lower_workunit(workunit, &(LowerOptions){0}, &program, error) &&
                can_write(workunit, result, options->overwrite, error);
    if (done && file_exists(folder)) {
        done = is_folder_of(folder, workunit, &program, error);
    } else if (done) {
        const int64_t blocks = program.trial_count / program.block;
        const SplitRequest request = {options->operands[0], folder,
                                      .parts = blocks < PARTS ? blocks : PARTS};
        json_t *report = split_job(workunit, &request, error);
        done = report != NULL;
        json_decref(report);
    }
    program_free(&program);
    workunit_free(workunit);
    return done;
}

static void remove_parts(const char *folder) {
    Listing listing = {0};
    Error ignored;
    const bool listed = folder_list(folder, "", &listing, &ignored);
    for (size_t i = 0; listed && i < listing.count; i++) {
        char *path = format_text(&ignored, "%s/%s", folder, listing.names[i]);
        if (path) {
            file_remove(path);
        }
        free(path);
    }
    listing_free(&listing);
    rmdir(folder);
}

static bool merge_parts(const Options *options, const char *folder, const char *result,
                        Error *error) {
    PartIndex index = {0};
    const bool done = part_index_read(folder, &index, error) &&
                      merge_results(&index, result, options->overwrite, error);
    part_index_free(&index);
    if (done) {
        remove_parts(folder);
        log_status("wrote %s", result);
    }
    return done && (options->json || options->quiet || display_file(result, error));
}

// The parts hold the params and the range, so their workers must not be given those again.
int run_on_all_cards(const RunRequest *request, const char *result, Error *error) {
    char *folder = format_text(error, "%s.parts", result);
    Options of_parts = *request->options;
    of_parts.run.workunit = (WorkunitOptions){0};
    const Shift shift = {request, folder};
    const Crew crew = {&of_parts, work, &shift};
    int64_t computed = 0;
    if (folder) {
        crew_resume(&crew);
    }
    const bool done = folder && prepare_parts(request->options, folder, result, error) &&
                      crew_run(&crew, &computed, error) &&
                      (stop_signal() || merge_parts(request->options, folder, result, error));
    free(folder);
    return done ? conclude(request->options, computed, error) : error_exit_code(error);
}

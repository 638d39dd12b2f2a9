// The worker that times Lockstep's engine: engine BACKEND THREADS
//
//   open FILE VARIANT SYNC KERNEL_MS QUEUE_MS [NAME=VALUE...]   "-" keeps a default
//   run COUNT JOB      digest JOB      close
//
// A workunit with `trials` is run whole, COUNT times, and one without any loop once. Any other has
// one long `repeat` that assigns C, of which the last COUNT rounds are run: so set-up is left out,
// and C is always the same.
#include "base/memory.h"
#include "base/numbers.h"
#include "engine/execution.h"
#include "language/contents.h"
#include "lower/lower.h"
#include "worker.h"

enum { MAX_JOBS = MAX_VARIANTS + 1, FIRST_SETTING = 6 };

typedef struct Job {
    char variant[64];
    Workunit *workunit;
    Program lowered;
    Program program; // what is run: a copy that ends with the timed loop, and owns nothing
    Execution *execution;
    const Op *loop; // NULL for a workunit that is run whole
} Job;

static Device *device;
static Job jobs[MAX_JOBS];
static int job_count;

static bool answer(json_t *object, Error *error) {
    bool written = object && json_dumpf(object, stdout, 0) == 0 && putchar('\n') != EOF;
    json_decref(object);
    return written || fail(error, CAUSE_SYSTEM, "cannot write an answer");
}

static bool open_device(const char *name, int threads, Error *error) {
    static DeviceList list;
    const Backend *backend = backend_named(name);
    if (!backend) {
        return fail(error, CAUSE_INPUT, "no back end '%s'", name);
    }
    if (!backend->list(&list, error)) {
        return false;
    }
    const DeviceInfo *info = &list.devices[0];
    if (info->unusable[0]) {
        return fail(error, CAUSE_NO_DEVICE, "%s: %s", info->name, info->unusable);
    }
    device = device_open(info, threads, error);
    return device && answer(json_pack("{ss ss sb}", "name", info->name, "driver", info->driver,
                                      "gpu", info->is_gpu),
                            error);
}

static const Op *first_of_kind(const Program *program, OpKind kind) {
    for (const Op *op = program->ops; op < program->ops + program->op_count; op++) {
        if (op->kind == kind) {
            return op;
        }
    }
    return NULL;
}

static int32_t first_loop_end(const Workunit *workunit) {
    for (size_t i = 0; i < workunit->syntax.clause_count; i++) {
        if (workunit->syntax.clauses[i].kind == CLAUSE_END) {
            return (int32_t)i;
        }
    }
    return 0;
}

static const Boundary *first_boundary_in(const Job *job) {
    return &job->program.boundaries[job->loop[1].boundary];
}

static bool does_all_work_in_each_round(const Job *job) {
    if (!job->loop || job->loop->loop.kind != LOOP_FIXED || op_is_marker(&job->loop[1])) {
        return false;
    }
    const int32_t hoisted = first_boundary_in(job)->preamble;
    return hoisted == NONE ||
           job->program.preambles[hoisted].first_op == job->program.preambles[hoisted].end_op;
}

// A boundary at the end of each round keeps the loop out of a kernel, so that every round reads its
// operands from memory and stores C. What follows the loop is left out, as it may reuse their
// buffers.
static bool lower_job(Job *job, Error *error) {
    const LowerOptions options = {
        .boundary_statement = job->workunit->trials == NONE ? first_loop_end(job->workunit) : 0};
    if (!lower_workunit(job->workunit, &options, &job->lowered, error)) {
        return false;
    }
    job->program = job->lowered;
    if (options.boundary_statement == 0) {
        return true;
    }
    job->loop = first_of_kind(&job->program, OP_LOOP);
    if (!does_all_work_in_each_round(job)) {
        return fail(error, CAUSE_INPUT, "the compiler has moved work out of the timed loop");
    }
    job->program.op_count = job->loop->loop.partner + 1;
    return true;
}

static Request stop_at_boundary(__attribute__((unused)) void *context,
                                __attribute__((unused)) double fraction_done) {
    return REQUEST_BOUNDARY;
}

static bool run_set_up(Job *job, Error *error) {
    bool ran = true;
    while (ran && job->loop &&
           execution_position(job->execution).statement < first_boundary_in(job)->statement) {
        ran = execution_advance(job->execution, &(Watcher){.ask = stop_at_boundary}, error);
    }
    return ran;
}

static bool read_settings(const Words *words, Job *job, Settings *settings, Error *error) {
    *settings = default_settings;
    settings->skip_verification = true; // the caller compares whole results
    if (!word_is(words, 2, "-")) {
        snprintf(job->variant, sizeof job->variant, "%s", words->at[2]);
        settings->variant = job->variant;
    }
    if (!word_is(words, 4, "-")) {
        settings->kernel_seconds = 1e-3 * (double)word_number(words, 4);
    }
    if (!word_is(words, 5, "-")) {
        settings->queue_seconds = 1e-3 * (double)word_number(words, 5);
    }
    return word_is(words, 3, "-") || sync_parse(words->at[3], &settings->sync, error);
}

static bool find_variant(const Job *job, const Op *product, const Settings *settings, int *variant,
                         Error *error) {
    const int64_t lanes = batch_lanes(device, &job->program, settings);
    const PlanRequest request =
        plan_request(device, &job->program, product, lanes, settings->variant);
    Plan plan;
    const bool planned = device_plan(device, &request, &plan, error);
    *variant = plan.variant;
    device_discard(device, &plan);
    return planned;
}

// Names the variant that the job's first product uses, and the others of its type.
static bool describe(const Job *job, const Settings *settings, Error *error) {
    const Op *op = first_of_kind(&job->program, OP_PRODUCT);
    int variant = ANY_VARIANT;
    if (op && !find_variant(job, op, settings, &variant, error)) {
        return false;
    }
    json_t *names = json_array();
    const Type type = op ? product_variant_type(&op->product) : TYPE_F32;
    for (int i = 0; op && i < device->variant_count[type]; i++) {
        json_array_append_new(names, json_string(device->variants[type][i]));
    }
    const char *used = json_string_value(json_array_get(names, (size_t)variant));
    return answer(json_pack("{si ss so}", "job", (int)(job - jobs), "variant", used ? used : "",
                            "variants", names),
                  error);
}

static bool open_job(const Words *words, Error *error) {
    if (job_count == MAX_JOBS || words->count < FIRST_SETTING) {
        return fail(error, CAUSE_INPUT, "too many jobs, or too few words");
    }
    Job *job = &jobs[job_count++];
    Settings settings;
    WorkunitOptions options = {.settings = words->at + FIRST_SETTING,
                               .setting_count = words->count - FIRST_SETTING};
    job->workunit = workunit_read(words->at[1], &options, error);
    bool ready = job->workunit && read_settings(words, job, &settings, error) &&
                 lower_job(job, error) && device_suits(&device->info, &job->program, error);
    job->execution = ready ? execution_open(&job->program, device, &settings, error) : NULL;
    return job->execution && run_set_up(job, error) && describe(job, &settings, error);
}

static bool run_trials(Job *job, int64_t count, Error *error) {
    for (int64_t i = 0; i < count; i++) {
        if (execution_finished(job->execution)) {
            execution_repeat_trials(job->execution, job->program.first_trial);
        }
        if (!execution_advance(job->execution, NULL, error)) {
            return false;
        }
    }
    return true;
}

static bool run_rounds(Job *job, int64_t count, Error *error) {
    const Position start = {.statement = first_boundary_in(job)->statement,
                            .rounds = {job->loop->loop.count - count}};
    execution_seek(job->execution, &start);
    return execution_advance(job->execution, NULL, error);
}

static bool run_job(Job *job, int64_t count, Error *error) {
    const Statistics *statistics = execution_statistics(job->execution);
    int64_t launches_before = statistics->launches;
    double start = wall_seconds();
    return (job->loop ? run_rounds(job, count, error) : run_trials(job, count, error)) &&
           answer(json_pack("{sf sI sf}", "seconds", wall_seconds() - start, "launches",
                            (json_int_t)(statistics->launches - launches_before), "longest_launch",
                            statistics->longest_launch),
                  error);
}

// Every step of the hash is one to one, so one wrong word always shows. It is used for its speed.
static bool hash_buffer(Job *job, int32_t buffer, int64_t bytes, uint64_t *hash, Error *error) {
    int64_t count = divide_up(bytes, sizeof(uint64_t));
    uint64_t *words = allocate_bulk((size_t)count * sizeof(uint64_t), error);
    if (!words) {
        return false;
    }
    words[count - 1] = 0;
    bool read = execution_read(job->execution, buffer, 0, words, bytes, error);
    uint64_t value = *hash;
    for (int64_t i = 0; read && i < count; i++) {
        value = hash_word(value, words[i]);
    }
    *hash = value;
    free(words);
    return read;
}

static bool hash_outputs(Job *job, uint64_t *hash, Error *error) {
    for (int32_t i = 0; i < job->program.output_count; i++) {
        const Output *output = &job->program.outputs[i];
        const int64_t bytes = output_elements(output) * type_size(output->type);
        if (!hash_buffer(job, output->buffer, bytes, hash, error)) {
            return false;
        }
    }
    return true;
}

static bool hash_result(Job *job, uint64_t *hash, Error *error) {
    const int32_t last = job->program.ops[job->loop->loop.partner].boundary;
    for (int32_t i = 0; i < job->program.variable_count; i++) {
        const Variable *c = &job->program.variables[i];
        if (strcmp(c->name, "C") == 0 && c->first_boundary <= last && last <= c->last_boundary) {
            return hash_buffer(job, c->buffer, c->rows * c->cols * type_size(c->type), hash, error);
        }
    }
    return fail(error, CAUSE_INPUT, "the timed loop leaves no variable C");
}

static bool digest_job(Job *job, Error *error) {
    uint64_t hash = 1;
    return (job->loop ? hash_result(job, &hash, error) : hash_outputs(job, &hash, error)) &&
           answer(json_pack("{sI}", "digest", (json_int_t)hash), error);
}

static void close_jobs(void) {
    for (; job_count > 0; job_count--) {
        Job *job = &jobs[job_count - 1];
        execution_close(job->execution);
        program_free(&job->lowered);
        workunit_free(job->workunit);
        *job = (Job){0};
    }
}

static bool serve(const Words *words, Error *error) {
    if (word_is(words, 0, "open")) {
        return open_job(words, error);
    }
    if (word_is(words, 0, "close")) {
        close_jobs();
        return answer(json_object(), error);
    }
    bool is_run = word_is(words, 0, "run");
    long job = word_number(words, is_run ? 2 : 1);
    if (job < 0 || job >= job_count) {
        return fail(error, CAUSE_INPUT, "no job %ld", job);
    }
    return is_run ? run_job(&jobs[job], word_number(words, 1), error)
                  : digest_job(&jobs[job], error);
}

int main(int argc, char **argv) {
    Error error = {.cause = CAUSE_INPUT, .message = "usage: engine BACKEND THREADS"};
    bool going = argc == 3 && open_device(argv[1], (int)strtol(argv[2], NULL, 10), &error);
    for (Words words; going && next_request(&words);) {
        going = serve(&words, &error);
    }
    if (!going) {
        fprintf(stderr, "%s\n", error.message);
        return error_exit_code(&error);
    }
    close_jobs();
    device_close(device);
    return 0;
}

#include "fake_device.h"

#include "base/clock.h"
#include "base/numbers.h"

#include <ctype.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

// What the host's calls cost, in the order of magnitude of a real driver's.
static const double POLL_SECONDS = 2e-6, SUBMIT_SECONDS = 10e-6, WAKE_SECONDS = 60e-6;

typedef struct Fence {
    const Slice *slice; // NULL once seen done
    int number;
    double start, end;
} Fence;

Fake fake;
static Fence fences[MAX_FENCES];
static double device_free;
static Op ops[FAKE_MAX_OPS];
static int letters[FAKE_MAX_OPS];
static Statement statements[FAKE_MAX_OPS];

double clock_seconds(void) {
    return fake.now;
}

void clock_sleep(double seconds) {
    assert_true(seconds > 0);
    fake.sleeps++;
    seconds += WAKE_SECONDS + fake.oversleep;
    fake.slept += seconds;
    fake.now += seconds;
}

double process_cpu_seconds(void) {
    return fake.now - fake.slept;
}

int64_t process_context_switches(void) {
    return fake.sleeps;
}

int sched_yield(void) {
    fake.yields++;
    return 0;
}

static Memory *allocate_buffer(Device *device, int64_t bytes, Error *error) {
    (void)bytes, (void)error;
    fake.live_buffers++;
    return (Memory *)device;
}

static void release_buffer(Device *device, Memory *memory) {
    (void)device, (void)memory;
    for (int i = 0; i < MAX_FENCES; i++) {
        assert_true(!fences[i].slice || fences[i].end <= fake.now);
    }
    fake.live_buffers--;
}

static bool plan_op(Device *device, const Op *op, int variant, Plan *plan, Error *error) {
    (void)device, (void)variant, (void)error;
    const FakeKernel *kernel = &fake.kernels[letters[op - ops]];
    plan->step_count = kernel->steps;
    for (int i = 0; i < kernel->steps; i++) {
        plan->steps[i] = (Step){kernel->units, kernel->grain, kernel->period,
                                kernel->unit_seconds * kernel->pessimism};
    }
    return true;
}

// A part of a grain takes as long as a whole one.
static double record_launch(const Launch *launch, int repeat) {
    int64_t moving = launch->moving[0] + repeat * launch->moving_step[0];
    int32_t op = (int32_t)(launch->op - ops);
    const FakeKernel *kernel = &fake.kernels[letters[op]];
    double seconds =
        (double)round_up(launch->count, kernel->grain) * kernel->unit_seconds * fake.slowdown;
    assert_in_range(fake.launch_count, 0, FAKE_MAX_LAUNCHES - 1);
    fake.launches[fake.launch_count++] =
        (FakeLaunch){op, launch->step, launch->first, launch->count, moving, seconds};
    return seconds;
}

static void measure_queue(void) {
    int launches = 0;
    int slices = 0;
    for (int i = 0; i < MAX_FENCES; i++) {
        slices += fences[i].slice != NULL;
        launches += fences[i].slice ? fences[i].slice->count : 0;
    }
    fake.most_slices_queued = (int)larger(fake.most_slices_queued, slices);
    fake.most_launches_queued = (int)larger(fake.most_launches_queued, launches);
    fake.most_seconds_queued = fmax(fake.most_seconds_queued, device_free - fake.now);
}

static bool submit(Device *device, const Slice *slice, int fence, Error *error) {
    assert_in_range(fence, 0, MAX_FENCES - 1);
    assert_null(fences[fence].slice);
    assert_in_range(slice->count, 1, device->slice_launches);
    if (fake.slice_count == fake.fails_to_submit) {
        return fail(error, CAUSE_DEVICE_FAULT, "the launch was refused");
    }
    fake.now += SUBMIT_SECONDS;
    int number = fake.slice_count++;
    fake.slices[number] = (FakeSlice){slice->signature, fake.launch_count, slice->count};
    double seconds = 0;
    assert_in_range(slice->repeats, 0, device->slice_repeats);
    for (int i = 0; i < slice->count * (1 + slice->repeats); i++) {
        seconds += record_launch(&slice->launches[i % slice->count], i / slice->count);
    }
    fake.busy += seconds;
    double start = fmax(fake.now, device_free);
    device_free = number == fake.hangs_at ? INFINITY : start + seconds;
    fences[fence] = (Fence){slice, number, start, device_free};
    measure_queue();
    return true;
}

// A CPU back end reads a slice as it goes, so the engine must leave it alone until it is done.
static void assert_unchanged(const Fence *fence) {
    const FakeSlice *submitted = &fake.slices[fence->number];
    assert_int_equal(fence->slice->count, submitted->count);
    for (int i = 0; i < submitted->count; i++) {
        const FakeLaunch *launch = &fake.launches[submitted->first_launch + i];
        assert_int_equal(fence->slice->launches[i].first, launch->first);
        assert_int_equal(fence->slice->launches[i].moving[0], launch->moving);
    }
}

static bool poll_fence(Device *device, int number, FenceState *state, Error *error) {
    Fence *fence = &fences[number];
    assert_false(device->hung);
    assert_non_null(fence->slice);
    fake.polls++;
    fake.now += POLL_SECONDS;
    if (fake.now < fence->end) {
        *state = (FenceState){0};
        return true;
    }
    assert_unchanged(fence);
    *state = (FenceState){true, fence->slice->untimed ? 0 : fence->end - fence->start};
    fence->slice = NULL;
    return fence->number != fake.fails_at_fence ||
           fail(error, CAUSE_DEVICE_FAULT, "the launch faulted");
}

static bool wait_in_driver(Device *device, int fence, Error *error) {
    (void)device, (void)error;
    fake.driver_waits++;
    fake.now = fmax(fake.now, fences[fence].end);
    return true;
}

static const Backend backend = {.name = "fake",
                                .allocate = allocate_buffer,
                                .release = release_buffer,
                                .plan = plan_op,
                                .submit = submit,
                                .poll = poll_fence,
                                .wait = wait_in_driver};

FakeKernel whole_kernel(double seconds) {
    return (FakeKernel){1, 1, 1, 1, seconds, 100};
}

static Op *add_op(OpKind kind, bool starts_statement) {
    Program *program = &fake.program;
    assert_in_range(program->op_count, 0, FAKE_MAX_OPS - 1);
    if (starts_statement) {
        statements[program->statement_count++] = (Statement){.first_op = program->op_count};
    }
    ops[program->op_count] = (Op){.kind = kind, .statement = program->statement_count - 1};
    return &ops[program->op_count++];
}

static void add_kernel(char letter) {
    Op *op = add_op(OP_MAP, islower(letter));
    letters[op - ops] = tolower(letter) - 'a';
    op->rows = 1000;
    op->cols = 1000 + letters[op - ops];
    op->moving_count = 1;
    op->overwrites = isupper(letter);
}

static void add_loop_end(Op *loop) {
    Op *end = add_op(OP_END, true);
    end->loop = loop->loop;
    end->loop.partner = (int32_t)(loop - ops);
    loop->loop.partner = (int32_t)(end - ops);
}

static void build_program(const char *text) {
    int32_t open[MAX_LOOP_DEPTH] = {0};
    int depth = 0;
    for (char *at = (char *)text; *at; at++) {
        if (isdigit(*at)) {
            open[depth] = fake.program.op_count;
            Op *loop = add_op(OP_LOOP, true);
            loop->loop.count = strtoll(at, &at, 10);
            loop->loop.depth = depth++;
        } else if (*at == ')' && depth > 0) {
            add_loop_end(&ops[open[--depth]]);
        } else if (isalpha(*at)) {
            add_kernel(*at);
        }
    }
}

void fake_reset(const char *program) {
    static Affine rounds = {.per_round = {1, 1000, 1000000, 1000000000}};
    static int64_t buffer_bytes[] = {16, 16};
    memset(&fake, 0, offsetof(Fake, launches));
    memset(fences, 0, sizeof fences);
    fake.launch_count = fake.slice_count = 0;
    device_free = 0;
    fake.device = (Device){.info = {.backend = &backend, .name = "Fake GPU", .is_gpu = true},
                           .slice_launches = FAKE_SLICE_LAUNCHES};
    fake.program = (Program){.ops = ops,
                             .affines = &rounds,
                             .statements = statements,
                             .buffer_bytes = buffer_bytes,
                             .buffer_count = COUNT_OF(buffer_bytes),
                             .trials_op = -1};
    fake.slowdown = 1;
    fake.fails_to_submit = fake.fails_at_fence = fake.hangs_at = NEVER;
    for (int i = 0; i < COUNT_OF(fake.kernels); i++) {
        fake.kernels[i] = whole_kernel(1e-3);
    }
    build_program(program);
}

Execution *fake_open(const Settings *settings) {
    Error error = {0};
    Execution *execution = execution_open(&fake.program, &fake.device, settings, &error);
    assert_non_null(execution);
    return execution;
}

static Request follow(void *context, double fraction_done) {
    Script *script = context;
    assert_between(fraction_done, script->fraction, 1);
    script->fraction = fraction_done;
    return fake.now >= script->from && fake.now < script->until ? script->request
                                                                : REQUEST_CONTINUE;
}

void fake_advance(Execution *execution, Script script) {
    Error error = {0};
    assert_true(execution_advance(execution, &(Watcher){follow, &script}, &error));
}

Statistics fake_run(const Settings *settings) {
    Error error = {0};
    Execution *execution = fake_open(settings);
    if (!execution_advance(execution, NULL, &error)) {
        fail_msg("%s\n", error.message);
    }
    assert_true(execution_finished(execution));
    Statistics statistics = *execution_statistics(execution);
    execution_close(execution);
    assert_int_equal(fake.live_buffers, 0);
    return statistics;
}

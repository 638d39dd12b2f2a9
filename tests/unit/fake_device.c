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
    bool is_held;
} Fence;

Fake fake;
static Fence fences[MAX_FENCES];
static double device_free;
static Op ops[FAKE_MAX_OPS];
static int letters[FAKE_MAX_OPS];
static Kernel kernels[FAKE_MAX_OPS];
static Boundary boundaries[FAKE_MAX_OPS + 1];
static Statement statements[FAKE_MAX_OPS];
static SourceLoop loops[FAKE_MAX_OPS];

double clock_seconds(void) {
    return fake.now;
}

void clock_sleep(double seconds) {
    assert_true(seconds > 0);
    fake.sleeps++;
    if (fake.tick > 0) {
        seconds = ceil((fake.now + seconds) / fake.tick) * fake.tick - fake.now;
    }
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

const FakeKernel *fake_kernel_of(int32_t op) {
    return &fake.kernels[letters[op]];
}

static int64_t choose_lanes(const Device *device, const Program *program) {
    (void)device, (void)program;
    return fake.lanes;
}

static bool plan_op(Device *device, const PlanRequest *request, Plan *plan, Error *error) {
    (void)device;
    const FakeKernel *kernel = fake_kernel_of((int32_t)(request->op - ops));
    const int64_t units = kernel->units * request->lanes;
    for (int i = 0; i < kernel->steps; i++) {
        *plan_add_step(plan, error) =
            (Step){units, kernel->grain, kernel->period == kernel->units ? units : kernel->period,
                   kernel->unit_seconds * kernel->pessimism, NULL};
    }
    fake.plans_made++;
    fake.live_plans++;
    return true;
}

static void assert_idle(void) {
    for (int i = 0; i < MAX_FENCES; i++) {
        assert_true(!fences[i].slice || fences[i].end <= fake.now);
    }
}

static void release_buffer(Device *device, Memory *memory) {
    (void)device, (void)memory;
    assert_idle();
    fake.live_buffers--;
}

static void discard_plan(Device *device, Plan *plan) {
    (void)device, (void)plan;
    assert_idle();
    fake.live_plans--;
}

// A part of a grain takes as long as a whole one.
static double record_launch(const Slice *slice, const Launch *launch, int repeat) {
    const int32_t op = (int32_t)(launch->op - ops);
    const FakeKernel *kernel = fake_kernel_of(op);
    const double seconds = (double)(round_up(launch->count, kernel->grain) * launch->round_count) *
                           kernel->unit_seconds * fake.slowdown;
    assert_in_range(fake.launch_count, 0, FAKE_MAX_LAUNCHES - 1);
    FakeLaunch *record = &fake.launches[fake.launch_count++];
    *record =
        (FakeLaunch){op,  launch->step,        launch->first, launch->count, launch->plan->lanes,
                     {0}, launch->round_count, seconds};
    memcpy(record->rounds, launch->rounds, sizeof record->rounds);
    record->rounds[slice->repeat_depth] += repeat * slice->repeat_stride;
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
        seconds += record_launch(slice, &slice->launches[i % slice->count], i / slice->count);
    }
    fake.busy += seconds;
    double start = fmax(fake.now, device_free);
    device_free = number == fake.hangs_at ? INFINITY : start + seconds;
    fences[fence] = (Fence){slice, number, start, device_free, fake.holds_launches};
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
        assert_memory_equal(fence->slice->launches[i].rounds, launch->rounds,
                            sizeof launch->rounds);
    }
}

// Held slices start only now, in their order.
static void release_held_slices(void) {
    double delay = 0;
    for (int i = 0; i < MAX_FENCES; i++) {
        delay = fences[i].is_held ? fmax(delay, fake.now - fences[i].start) : delay;
    }
    for (Fence *fence = fences; fence < fences + MAX_FENCES; fence++) {
        fence->start += fence->is_held ? delay : 0;
        fence->end += fence->is_held ? delay : 0;
        fence->is_held = false;
    }
    device_free += delay;
}

static bool poll_fence(Device *device, int number, FenceState *state, Error *error) {
    Fence *fence = &fences[number];
    assert_false(device->hung);
    assert_non_null(fence->slice);
    release_held_slices();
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
    release_held_slices();
    fake.driver_waits++;
    fake.now = fmax(fake.now, fences[fence].end);
    return true;
}

static const Backend backend = {.name = "fake",
                                .allocate = allocate_buffer,
                                .release = release_buffer,
                                .choose_lanes = choose_lanes,
                                .plan = plan_op,
                                .discard = discard_plan,
                                .submit = submit,
                                .poll = poll_fence,
                                .wait = wait_in_driver};

FakeKernel whole_kernel(double seconds) {
    return (FakeKernel){1, 1, 1, 1, seconds, 100};
}

// Each marker and each small letter is a statement, with a boundary before it.
static void add_boundary(int32_t open_loop) {
    Program *program = &fake.program;
    boundaries[program->boundary_count++] =
        (Boundary){program->statement_count, program->op_count, NONE, {0}};
    statements[program->statement_count++] = (Statement){.loop = open_loop};
}

static Op *add_op(OpKind kind) {
    Program *program = &fake.program;
    assert_in_range(program->op_count, 0, FAKE_MAX_OPS - 1);
    ops[program->op_count] = (Op){.kind = kind, .boundary = program->boundary_count - 1};
    return &ops[program->op_count++];
}

static void add_kernel(char letter) {
    Op *op = add_op(OP_KERNEL);
    const bool loops_itself =
        op > ops && op[-1].kind == OP_LOOP && op[-1].loop.kind == LOOP_IN_KERNEL;
    letters[op - ops] = tolower(letter) - 'a';
    kernels[op - ops] = (Kernel){.launch_loop = loops_itself ? op[-1].loop.depth : NO_LOOP,
                                 .work = 1e6,
                                 .id = {(uint8_t)tolower(letter)}};
    op->kernel = &kernels[op - ops];
    op->per_lane = fake.program.trials_op != NONE;
    op->overwrites = isupper(letter) || loops_itself;
}

// Reads from the count to the bracket, and gives the new innermost loop.
static int32_t open_loop(char **at, int32_t outer) {
    Program *program = &fake.program;
    Op *op = add_op(OP_LOOP);
    op->loop.count = strtoll(*at, at, 10);
    op->loop.stride = **at == '/' ? strtoll(*at + 1, at, 10) : 1;
    op->loop.kind = **at == '{' ? LOOP_OF_TRIALS : **at == '[' ? LOOP_IN_KERNEL : LOOP_FIXED;
    op->loop.depth = outer == NONE ? 0 : loops[outer].depth + 1;
    if (op->loop.kind == LOOP_OF_TRIALS) {
        program->trials_op = (int32_t)(op - ops);
        program->trial_count = program->most_lanes = op->loop.count;
    }
    loops[program->loop_count] = (SourceLoop){.statement = program->statement_count - 1,
                                              .outer = outer,
                                              .depth = op->loop.depth,
                                              .count = op->loop.count};
    return program->loop_count++;
}

static int32_t close_loop(SourceLoop *loop) {
    Op *start = &ops[boundaries[loop->statement].op];
    Op *end = add_op(OP_END);
    end->loop = start->loop;
    end->loop.partner = (int32_t)(start - ops);
    start->loop.partner = (int32_t)(end - ops);
    loop->end_statement = fake.program.statement_count - 1;
    return loop->outer;
}

static void build_program(const char *text) {
    int32_t loop = NONE;
    for (char *at = (char *)text; *at; at++) {
        if (*at != ' ' && !isupper(*at)) {
            add_boundary(loop);
        }
        if (isdigit(*at)) {
            loop = open_loop(&at, loop);
        } else if (isalpha(*at)) {
            add_kernel(*at);
        } else if (*at != ' ' && loop != NONE) {
            loop = close_loop(&loops[loop]);
        }
    }
}

void fake_reset(const char *program) {
    static int64_t buffer_bytes[] = {16, 16};
    memset(&fake, 0, offsetof(Fake, launches));
    memset(fences, 0, sizeof fences);
    fake.launch_count = fake.slice_count = 0;
    device_free = 0;
    fake.device = (Device){.info = {.backend = &backend, .name = "Fake GPU", .is_gpu = true},
                           .slice_launches = FAKE_SLICE_LAUNCHES};
    fake.program = (Program){.ops = ops,
                             .boundaries = boundaries,
                             .statements = statements,
                             .loops = loops,
                             .buffer_bytes = buffer_bytes,
                             .buffer_count = COUNT_OF(buffer_bytes),
                             .trials_op = NONE,
                             .trial_count = 1,
                             .most_lanes = 1};
    fake.slowdown = 1;
    fake.lanes = 1;
    fake.fails_to_submit = fake.fails_at_fence = fake.hangs_at = NEVER;
    for (int i = 0; i < COUNT_OF(fake.kernels); i++) {
        fake.kernels[i] = whole_kernel(1e-3);
    }
    build_program(program);
}

Execution *fake_open(const Settings *settings) {
    Error error = {0};
    Settings unverified = *settings;
    unverified.skip_verification = true;
    Execution *execution = execution_open(&fake.program, &fake.device, &unverified, &error);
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

static bool will_save(void *script, const Position *next, double seconds) {
    (void)seconds;
    assert_true(position_is_valid(&fake.program, next));
    return !((Script *)script)->refuses_to_save;
}

void fake_advance(Execution *execution, Script script) {
    Error error = {0};
    assert_true(execution_advance(execution, &(Watcher){follow, &script, will_save}, &error));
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
    assert_int_equal(fake.live_buffers + fake.live_plans, 0);
    return statistics;
}

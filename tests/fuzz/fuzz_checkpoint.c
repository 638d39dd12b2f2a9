// libFuzzer target for checkpoints: whatever passes for sound is restored and run to the end.
// Checksums stop most changes to a file, so an input that is JSON instead takes the place of the
// position in a true checkpoint.
#include "input_file.h"
#include "job/checkpoint.h"

#include <string.h>

static const char WORKUNIT[] = "lockstep 1\n"
                               "A = uniform(2, 2, f32)\n"
                               "output first = A\n"
                               "trials 2 from 5 as t\n"
                               "  K = randint(1, 2, 0, 9)\n"
                               "  repeat 3 as i\n"
                               "    K = K * 3 + i\n"
                               "    output inner = K\n"
                               "  end\n"
                               "  output last = sum(A) + f32(t + sum(K))\n"
                               "end\n";

static Program program;
static LoweredJob lowered;
static Device *device;
static Archive genuine;
static Error error;

static void demand(bool done) {
    if (!done) {
        fprintf(stderr, "%s\n", error.message);
        abort();
    }
}

static Request halfway(void *context, double fraction_done) {
    (void)context;
    return fraction_done > 0.3 ? REQUEST_BOUNDARY : REQUEST_CONTINUE;
}

static void prepare(void) {
    static DeviceList list;
    static Execution *lender; // stays open, as `genuine` borrows its buffers
    Settings stepwise = default_settings;
    stepwise.queue_seconds = 0;
    lowered.program = &program;
    lowered.lowering.least_lanes = stepwise.lanes = 2;
    lowered.lowering.boundary_statement = 7; // in the inner loop, so that trials are in flight
    lowered.workunit =
        workunit_parse("job.wu", WORKUNIT, strlen(WORKUNIT), &(WorkunitOptions){0}, &error);
    demand(lowered.workunit &&
           lower_workunit(lowered.workunit, &lowered.lowering, &program, &error) &&
           cpu_backend.list(&list, &error));
    device = device_open(&list.devices[0], 1, &error);
    lender = device ? execution_open(&program, device, &stepwise, &error) : NULL;
    demand(lender && execution_advance(lender, &(Watcher){halfway, NULL, NULL}, &error) &&
           checkpoint_capture(lowered, lender, &genuine, &error));
}

static void try_file(const char *path) {
    Checkpoint checkpoint;
    CheckpointStatus status = checkpoint_open(path, lowered, &checkpoint, &error);
    demand(status != CHECKPOINT_UNREADABLE); // that would fail the job, where it should start over
    if (status == CHECKPOINT_SOUND) {
        const Program *fit = checkpoint_refits(&checkpoint) ? &checkpoint.refitted : &program;
        Execution *execution = execution_open(fit, device, &default_settings, &error);
        demand(execution && checkpoint_restore(&checkpoint, fit, execution, &error) &&
               execution_advance(execution, NULL, &error));
        execution_close(execution);
        checkpoint_close(&checkpoint);
    }
}

static void try_position(json_t *place) {
    char path[64];
    snprintf(path, sizeof path, "/tmp/lockstep-fuzz-%d", (int)getpid());
    char *aside = file_aside(path, &error);
    demand(aside && json_object_set_new(genuine.manifest, "checkpoint", place) == 0 &&
           archive_write_aside(path, &genuine, NULL, &error));
    try_file(aside);
    remove(aside);
    free(aside);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!device) {
        prepare();
    }
    json_t *place = json_loadb((const char *)data, size, 0, NULL);
    if (place) {
        try_position(place);
    } else {
        try_file(input_file(data, size));
    }
    return 0;
}

#include "engine/autotune.h"

#include "engine/selftest.h"

#include <math.h>

enum { SMALLEST_SIZE = 256, LARGEST_SIZE = 4096, REPEATS = 3 };

// The product grows until it takes this long, which fills the device and keeps tuning short.
static const double LONG_ENOUGH = 0.02;

// Each variant first runs a product so many times narrower. One that would take TOO_LONG at the
// full size, such as the CPU's without fused multiply-add, is scored by that alone.
enum { SCREENING_SHRINK = 8 };
static const double TOO_LONG = 2;

typedef struct TimedRun {
    double seconds;
    uint32_t checksum;
} TimedRun;

// A square product, and how it went with the kernel that the device takes untuned.
typedef struct Benchmark {
    SampleProduct product;
    TimedRun untuned;
} Benchmark;

static bool time_product(Device *device, const Program *program, const Settings *settings,
                         TimedRun *run, Error *error) {
    Execution *execution = self_test(device, program, settings, error)
                               ? execution_open(program, device, settings, error)
                               : NULL;
    bool ran = execution && execution_advance(execution, NULL, error);
    run->seconds = INFINITY;
    for (int i = 0; ran && i < REPEATS; i++) {
        double before = execution_statistics(execution)->busy_seconds;
        execution_repeat_trials(execution, 0);
        ran = execution_advance(execution, NULL, error);
        run->seconds = fmin(run->seconds, execution_statistics(execution)->busy_seconds - before);
    }
    ran = ran && checksum_outputs(execution, program, &run->checksum, error);
    execution_close(execution);
    return ran;
}

// Replaces the benchmark's product.
static bool set_size(Benchmark *benchmark, Device *device, Type type, int64_t size,
                     Settings settings, Error *error) {
    const ProductShape shape = {1, size, size, size, false};
    settings.variant = NULL;
    sample_product_free(&benchmark->product);
    return sample_product_create(&benchmark->product, type, shape, 0, false, error) &&
           time_product(device, &benchmark->product.program, &settings, &benchmark->untuned, error);
}

static bool may_grow(const Device *device, const Benchmark *benchmark, int64_t size) {
    return size < LARGEST_SIZE && benchmark->untuned.seconds < LONG_ENOUGH &&
           benchmark->product.program.memory_bytes * 8 < device->info.memory_bytes;
}

static bool grow(Benchmark *benchmark, Device *device, Type type, const Settings *settings,
                 int64_t *size, Error *error) {
    *size = SMALLEST_SIZE;
    bool ran = set_size(benchmark, device, type, *size, *settings, error);
    while (ran && may_grow(device, benchmark, *size)) {
        *size *= 2;
        ran = set_size(benchmark, device, type, *size, *settings, error);
    }
    return ran;
}

bool time_large_product(Device *device, Type type, const Settings *settings,
                        double *flops_per_second, Error *error) {
    Benchmark benchmark = {0};
    int64_t size = 0;
    const bool ran = grow(&benchmark, device, type, settings, &size, error);
    *flops_per_second = benchmark.product.program.flops / fmax(benchmark.untuned.seconds, 1e-9);
    sample_product_free(&benchmark.product);
    return ran;
}

// Gives the seconds of the product, or infinity if the variant failed.
static double time_variant(Device *device, const Benchmark *benchmark, const Settings *settings,
                           VariantSpeed *speed) {
    const Program *program = &benchmark->product.program;
    TimedRun run;
    speed->flops_per_second = 0;
    if (!time_product(device, program, settings, &run, &speed->failure)) {
        return INFINITY;
    }
    if (run.checksum != benchmark->untuned.checksum) {
        error_set(&speed->failure, CAUSE_DEVICE_FAULT, "its bits differ from the untuned kernel's");
        return INFINITY;
    }
    speed->flops_per_second = program->flops / fmax(run.seconds, 1e-9);
    return run.seconds;
}

static bool time_variants(Device *device, Type type, Settings settings, const Benchmark *screening,
                          const Benchmark *full, Autotuning *tuning, Error *error) {
    double best = 0;
    for (int i = 0; i < device->variant_count[type]; i++) {
        VariantSpeed *speed = &tuning->speeds[i];
        settings.variant = device->variants[type][i];
        if (time_variant(device, screening, &settings, speed) * pow(SCREENING_SHRINK, 3) <
            TOO_LONG) {
            time_variant(device, full, &settings, speed);
        }
        if (device->hung) {
            return fail(error, CAUSE_DEVICE_FAULT, "%s has hung in the kernel variant %s",
                        device->info.name, settings.variant);
        }
        if (speed->flops_per_second > best) {
            best = speed->flops_per_second;
            tuning->best = i;
        }
    }
    return true;
}

bool autotune(Device *device, Type type, const Settings *settings, Autotuning *tuning,
              Error *error) {
    *tuning = (Autotuning){.best = ANY_VARIANT};
    device->tuned[type] = ANY_VARIANT;
    if (type_abilities(type) & ~device->info.abilities) {
        return true;
    }
    Benchmark full = {0};
    Benchmark screening = {0};
    const bool ran =
        grow(&full, device, type, settings, &tuning->size, error) &&
        set_size(&screening, device, type, tuning->size / SCREENING_SHRINK, *settings, error) &&
        time_variants(device, type, *settings, &screening, &full, tuning, error);
    sample_product_free(&screening.product);
    sample_product_free(&full.product);
    return ran;
}

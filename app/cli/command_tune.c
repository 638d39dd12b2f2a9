// `lockstep tune`: times the product kernels on one device, and remembers the best.
#include "cli/options.h"
#include "cli/printing.h"
#include "device/tuning.h"
#include "engine/autotune.h"

#include <stdio.h>
#include <string.h>

enum { ONLY_TYPE };

static void print_speeds(const Device *device, Type type, const Autotuning *tuning) {
    printf("%s products of size %d\n", type_name(type), (int)tuning->size);
    for (int i = 0; i < device->variant_count[type]; i++) {
        const VariantSpeed *speed = &tuning->speeds[i];
        printf("  %-16s ", device->variants[type][i]);
        if (speed->failure.cause == CAUSE_NONE) {
            printf("%8sFLOP/s%s\n", metric_text(speed->flops_per_second).text,
                   i == tuning->best ? "  best" : "");
        } else {
            printf("failed: %s\n", speed->failure.message);
        }
    }
    fflush(stdout);
}

// NULL if memory is short.
static json_t *speeds_json(const Device *device, Type type, const Autotuning *tuning) {
    json_t *variants = json_object();
    bool whole = true;
    for (int i = 0; whole && i < device->variant_count[type]; i++) {
        const VariantSpeed *speed = &tuning->speeds[i];
        json_t *entry = speed->failure.cause == CAUSE_NONE
                            ? json_pack("{s:f}", "flops_per_second", speed->flops_per_second)
                            : json_pack("{s:o}", "failure", json_text(speed->failure.message));
        whole = json_object_set_new(variants, device->variants[type][i], entry) == 0;
    }
    const char *best = tuning->best == ANY_VARIANT ? NULL : device->variants[type][tuning->best];
    json_t *json = whole ? json_pack("{s:i, s:s?, s:O}", "size", (int)tuning->size, "best", best,
                                     "variants", variants)
                         : NULL;
    json_decref(variants);
    return json;
}

static bool tune_type(Device *device, Type type, const Options *options, json_t *types,
                      Error *error) {
    Autotuning tuning;
    if (!autotune(device, type, &options->run.settings, &tuning, error)) {
        return false;
    }
    if (tuning.size == 0) {
        return true;
    }
    if (!options->json) {
        print_speeds(device, type, &tuning);
    } else if (json_object_set_new(types, type_name(type), speeds_json(device, type, &tuning))) {
        return fail(error, CAUSE_NO_MEMORY, "out of memory");
    }
    device->tuned[type] = tuning.best;
    return tuning.best == ANY_VARIANT || tuning_remember(device, type, error);
}

static bool is_chosen(const Options *options, Type type) {
    return !options->own[ONLY_TYPE] || strcmp(options->own[ONLY_TYPE], type_name(type)) == 0;
}

static bool check_options(const Options *options, Error *error) {
    if (options->run.settings.variant) {
        return fail(error, CAUSE_INPUT, "tune tries every variant, so it takes no --variant");
    }
    for (Type type = 0; type < TYPE_COUNT; type++) {
        if (is_chosen(options, type)) {
            return true;
        }
    }
    return fail(error, CAUSE_INPUT, "--type is one of f32, f64, i32 and i64");
}

static int tune(const Options *options, Error *error) {
    DeviceSelection *selection =
        check_options(options, error) ? select_device_start(&options->run.device, error) : NULL;
    Device *device = selection ? select_device_finish(selection, &(Program){0},
                                                      &options->run.settings, NULL, error)
                               : NULL;
    json_t *types = json_object();
    bool tuned = device != NULL;
    for (Type type = 0; tuned && type < TYPE_COUNT; type++) {
        tuned = !is_chosen(options, type) || tune_type(device, type, options, types, error);
    }
    if (tuned && options->json) {
        tuned = print_json(json_pack("{s:s, s:o, s:O}", "backend", device->info.backend->name,
                                     "device", json_text(device->info.name), "types", types),
                           error);
    }
    json_decref(types);
    device_close(device);
    return tuned ? 0 : error_exit_code(error);
}

const Command tune_command = {
    .name = "tune",
    .operands = "",
    .summary = "Time the product kernels on a device, check their bits, and remember the best.",
    .examples = "lockstep tune\n"
                "lockstep tune --backend opencl --type f32",
    .groups = OPTIONS_DEVICE | OPTIONS_JSON,
    .own_options = {[ONLY_TYPE] = {"type", "TYPE", "tune only f32, f64, i32 or i64"}},
    .run = tune,
};

// `lockstep devices`: every device with its self-test, and why a back end is absent.
#include "base/log.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/options.h"
#include "cli/printing.h"
#include "engine/selftest.h"
#include "experiment/survey.h"
#include "language/workunit.h"

#include <stdio.h>
#include <string.h>

#define REPORT_FILE "lockstep-report.json"

enum { NO_SELF_TEST, REPORT };

typedef struct DeviceEntry {
    const DeviceInfo *info;
    Device *device; // NULL if it was not opened
    bool failed;
    Error failure;
    bool surveyed;
    Survey survey;
} DeviceEntry;

typedef struct Inventory {
    const Options *options;
    json_t *devices, *absent;
    bool out_of_memory;
} Inventory;

static void examine(DeviceEntry *entry, const Options *options) {
    // Without a self-test, only the JSON's variants are a reason to open a device.
    bool testing = !options->own[NO_SELF_TEST];
    if (entry->info->unusable[0] || !(testing || options->json)) {
        return;
    }
    entry->device = device_open(entry->info, 0, &entry->failure);
    entry->failed =
        !entry->device ||
        (testing && !self_test(entry->device, NULL, &options->run.settings, &entry->failure));
    if (options->own[REPORT] && !entry->failed) {
        entry->surveyed = survey_device(entry->device, &entry->survey, &entry->failure);
        entry->failed = !entry->surveyed;
    }
}

static bool has_type(const DeviceInfo *info, Type type) {
    return type == TYPE_F64   ? info->abilities & ABILITY_F64
           : type == TYPE_F32 ? info->abilities & ABILITY_F32_SUBNORMALS
                              : true;
}

static const char *verdict(const DeviceEntry *entry, const Options *options) {
    if (entry->failed) {
        return "failed";
    }
    return entry->device && !options->own[NO_SELF_TEST] ? "passed" : "skipped";
}

static void print_finding(const DeviceEntry *entry, const Options *options) {
    const DeviceInfo *info = entry->info;
    printf("%s %d: %s\n  %s, %s, %s\n  types:", info->backend->name, info->index, info->name,
           info->is_gpu ? "GPU" : "CPU", size_text((double)info->memory_bytes).text, info->driver);
    for (Type type = 0; type < TYPE_COUNT; type++) {
        if (has_type(info, type)) {
            printf(" %s", type_name(type));
        }
    }
    puts(info->abilities & ABILITY_F32_DIVISION ? ""
                                                : "; f32 division and square root in software");
    if (info->unusable[0]) {
        printf("  unusable: %s\n", info->unusable);
    } else {
        printf("  self-test: %s%s%s\n", verdict(entry, options), entry->failed ? ": " : "",
               entry->failure.message);
    }
    fflush(stdout);
}

static void append(Inventory *inventory, json_t *list, json_t *item) {
    inventory->out_of_memory |= json_array_append_new(list, item) != 0;
}

static void set(Inventory *inventory, json_t *object, const char *key, json_t *value) {
    inventory->out_of_memory |= json_object_set_new(object, key, value) != 0;
}

static json_t *types_json(Inventory *inventory, const DeviceInfo *info) {
    json_t *types = json_array();
    for (Type type = 0; type < TYPE_COUNT; type++) {
        if (has_type(info, type)) {
            append(inventory, types, json_string(type_name(type)));
        }
    }
    return types;
}

static json_t *variants_json(Inventory *inventory, const Device *device) {
    json_t *by_type = json_object();
    for (Type type = 0; type < TYPE_COUNT; type++) {
        json_t *names = json_array();
        for (int i = 0; device && i < device->variant_count[type]; i++) {
            append(inventory, names, json_string(device->variants[type][i]));
        }
        set(inventory, by_type, type_name(type), names);
    }
    return by_type;
}

// A driver's message may hold a path, and that a user's name. So a report ends each reason before
// the first word with a slash in it.
static json_t *reason_json(const Inventory *inventory, const char *reason) {
    size_t length = inventory->options->own[REPORT] ? strcspn(reason, "/\\") : strlen(reason);
    const bool is_cut = reason[length] != '\0';
    while (is_cut && length > 0 && reason[length - 1] != ' ') {
        length--;
    }
    Error shown;
    error_set(&shown, CAUSE_NONE, "%.*s%s", (int)length, reason, is_cut ? "..." : "");
    return *reason ? json_text(shown.message) : json_null();
}

static json_t *speeds_json(Inventory *inventory, const Survey *survey) {
    json_t *products = json_object();
    json_t *modes = json_object();
    for (Type type = 0; type < TYPE_COUNT; type++) {
        const double speed = survey->product_flops_per_second[type];
        set(inventory, products, type_name(type), speed > 0 ? json_real(speed) : json_null());
    }
    for (SyncMode mode = 0; mode < SYNC_COUNT; mode++) {
        const ModeSpeed *speed = &survey->modes[mode];
        set(inventory, modes, sync_name(mode),
            json_pack("{s:f, s:f}", "elements_per_second", speed->elements_per_second, "cores",
                      speed->cores));
    }
    return json_pack("{s:o, s:o}", "product_flops_per_second", products, "sync_modes", modes);
}

static json_t *entry_json(Inventory *inventory, const DeviceEntry *entry) {
    const DeviceInfo *info = entry->info;
    json_t *json = json_pack("{s:s, s:i, s:o, s:o, s:b, s:o, s:o, s:o, s:b, s:o, s:s, s:o, s:o}", //
                             "backend", info->backend->name,                                      //
                             "index", info->index,                                                //
                             "name", json_text(info->name),                                       //
                             "driver", json_text(info->driver),                                   //
                             "gpu", info->is_gpu,                                                 //
                             "memory_bytes", json_count((double)info->memory_bytes),              //
                             "largest_buffer_bytes", json_count((double)info->largest_buffer),    //
                             "types", types_json(inventory, info),                                //
                             "exact_f32_division", (info->abilities & ABILITY_F32_DIVISION) != 0, //
                             "unusable", reason_json(inventory, info->unusable),                  //
                             "self_test", verdict(entry, inventory->options),                     //
                             "failure", reason_json(inventory, entry->failure.message),           //
                             "variants", variants_json(inventory, entry->device));
    if (entry->surveyed) {
        set(inventory, json, "speeds", speeds_json(inventory, &entry->survey));
    }
    return json;
}

static void list_backend(Inventory *inventory, const Backend *backend) {
    DeviceList list = {0};
    Error reason = {0};
    if (!backend->list(&list, &reason)) {
        set(inventory, inventory->absent, backend->name, reason_json(inventory, reason.message));
        if (!inventory->options->json) {
            printf("%s: absent: %s\n", backend->name, reason.message);
        }
        return;
    }
    for (int i = 0; i < list.count; i++) {
        DeviceEntry entry = {.info = &list.devices[i]};
        examine(&entry, inventory->options);
        append(inventory, inventory->devices, entry_json(inventory, &entry));
        if (!inventory->options->json) {
            print_finding(&entry, inventory->options);
        }
        device_close(entry.device);
    }
}

// NULL if memory is short.
static json_t *take_inventory(const Options *options) {
    Inventory inventory = {options, json_array(), json_object(), false};
    for (int i = 0; i < BACKEND_COUNT; i++) {
        list_backend(&inventory, backends[i]);
    }
    json_t *json = json_pack("{s:s, s:o, s:o}", "version", LOCKSTEP_VERSION, "devices",
                             inventory.devices, "absent", inventory.absent);
    if (inventory.out_of_memory) {
        json_decref(json);
        return NULL;
    }
    return json;
}

static bool print_report(const void *json, FILE *stream, Error *error) {
    return (json && json_dumpf(json, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(3)) == 0 &&
            fputc('\n', stream) != EOF) ||
           ferror(stream) || fail(error, CAUSE_NO_MEMORY, "out of memory");
}

static const char *report_path(const Options *options) {
    return options->output ? options->output : REPORT_FILE;
}

// The lock is let go again, as Ctrl-C ends the measuring at once and would leave its file.
static bool check_report(const Options *options, OutputFile *file, Error *error) {
    if (!options->own[REPORT]) {
        return !options->output || fail(error, CAUSE_INPUT, "-o names the file of --report");
    }
    if (options->own[NO_SELF_TEST]) {
        return fail(error, CAUSE_INPUT, "a report needs the self-test: leave out --no-self-test");
    }
    const bool fit = output_find(file, report_path(options), options->overwrite, error) &&
                     protect_any_workunit(&file->destination, error) && output_claim(file, error);
    destination_unclaim(&file->destination);
    return fit;
}

static int devices(const Options *options, Error *error) {
    OutputFile file = {0};
    bool done = check_report(options, &file, error);
    json_t *json = done ? take_inventory(options) : NULL;
    if (done && options->own[REPORT] && (done = output_print(&file, print_report, json, error))) {
        log_status("wrote %s", report_path(options));
    }
    done = done && (!options->json || print_json(json_incref(json), error));
    json_decref(json);
    output_release(&file);
    return done ? 0 : error_exit_code(error);
}

const Command devices_command = {
    .name = "devices",
    .operands = "",
    .summary = "List every device with its types and self-test, and why a driver is absent.",
    .examples = "lockstep devices\n"
                "lockstep devices --json --no-self-test\n"
                "lockstep devices --report",
    .groups = OPTIONS_JSON | OPTIONS_OUTPUT | OPTIONS_FORCE | OPTIONS_SUPERVISED,
    .own_options = {[NO_SELF_TEST] = {"no-self-test", NULL, "list only, which is quicker"},
                    [REPORT] = {"report", NULL, "also measure speeds, and write " REPORT_FILE}},
    .run = devices,
};

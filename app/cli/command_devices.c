// `lockstep devices`: every device with its self-test, and why a back end is absent.
#include "base/text.h"
#include "cli/options.h"
#include "cli/printing.h"
#include "engine/selftest.h"

#include <stdio.h>
#include <string.h>

enum { NO_SELF_TEST };

typedef struct DeviceEntry {
    const DeviceInfo *info;
    Device *device; // NULL if it was not opened
    bool failed;
    Error failure;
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
        inventory->out_of_memory |= json_object_set_new(by_type, type_name(type), names) != 0;
    }
    return by_type;
}

static json_t *reason_json(const char *reason) {
    return *reason ? json_text(reason) : json_null();
}

static json_t *entry_json(Inventory *inventory, const DeviceEntry *entry) {
    const DeviceInfo *info = entry->info;
    return json_pack("{s:s, s:i, s:o, s:o, s:b, s:o, s:o, s:b, s:o, s:s, s:o, s:o}",      //
                     "backend", info->backend->name,                                      //
                     "index", info->index,                                                //
                     "name", json_text(info->name),                                       //
                     "driver", json_text(info->driver),                                   //
                     "gpu", info->is_gpu,                                                 //
                     "memory_bytes", json_count((double)info->memory_bytes),              //
                     "types", types_json(inventory, info),                                //
                     "exact_f32_division", (info->abilities & ABILITY_F32_DIVISION) != 0, //
                     "unusable", reason_json(info->unusable),                             //
                     "self_test", verdict(entry, inventory->options),                     //
                     "failure", reason_json(entry->failure.message),                      //
                     "variants", variants_json(inventory, entry->device));
}

static void list_backend(Inventory *inventory, const Backend *backend) {
    DeviceList list = {0};
    Error reason = {0};
    if (!backend->list(&list, &reason)) {
        if (inventory->options->json) {
            inventory->out_of_memory |= json_object_set_new(inventory->absent, backend->name,
                                                            json_text(reason.message)) != 0;
        } else {
            printf("%s: absent: %s\n", backend->name, reason.message);
        }
        return;
    }
    for (int i = 0; i < list.count; i++) {
        DeviceEntry entry = {.info = &list.devices[i]};
        examine(&entry, inventory->options);
        if (inventory->options->json) {
            append(inventory, inventory->devices, entry_json(inventory, &entry));
        } else {
            print_finding(&entry, inventory->options);
        }
        device_close(entry.device);
    }
}

static int devices(const Options *options, Error *error) {
    Inventory inventory = {options, json_array(), json_object(), false};
    for (int i = 0; i < BACKEND_COUNT; i++) {
        list_backend(&inventory, backends[i]);
    }
    bool printed =
        !options->json ||
        print_json(inventory.out_of_memory ? NULL
                                           : json_pack("{s:O, s:O}", "devices", inventory.devices,
                                                       "absent", inventory.absent),
                   error);
    json_decref(inventory.devices);
    json_decref(inventory.absent);
    return printed ? 0 : error_exit_code(error);
}

const Command devices_command = {
    .name = "devices",
    .operands = "",
    .summary = "List every device with its types and self-test, and why a driver is absent.",
    .examples = "lockstep devices\n"
                "lockstep devices --json --no-self-test",
    .groups = OPTIONS_JSON,
    .own_options = {[NO_SELF_TEST] = {"no-self-test", NULL, "list only, which is quicker"}},
    .run = devices,
};

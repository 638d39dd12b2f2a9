#include "experiment/report.h"

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "experiment/findings.h"
#include "experiment/recommendation.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

// Text

static void print_panel(const Findings *findings, const Row *rows, int count, FILE *stream) {
    bool with_busy = rows->setup.busy_threads > 0;
    fprintf(stream, "%s\n  %-8s %8s %11s %8s %7s %11s %8s %11s%s\n",
            panel_title(findings, rows).text, "sync", "queue-ms", throughput_unit(findings),
            "of best", "spread", "device busy", "CPU use", "switches/s",
            with_busy ? " busy threads" : "");
    for (const Row *row = rows; row < rows + count; row++) {
        fprintf(stream, "  %-8s %8g %11s %7.1f%% %6.1f%% %10.1f%% %7.1f%% %11.0f",
                sync_name(row->sync), 1e3 * row->queue_seconds, number_words(row->throughput).text,
                100 * relative_throughput(findings, row), 100 * row->spread, 100 * row->device_busy,
                100 * row->cores, row->switches);
        if (with_busy) {
            fprintf(stream, " %11.1f%%", 100 * row->busy_thread_speed);
        }
        fputc('\n', stream);
    }
    fputc('\n', stream);
}

static void print_provenance(const Findings *findings, FILE *stream) {
    const Provenance *provenance = &findings->provenance;
    if (!provenance->version.text[0]) {
        return;
    }
    fprintf(stream, "Lockstep %s on %s, %s\n", provenance->version.text, provenance->system.text,
            provenance->date.text);
    for (int at = 0; at < findings->device_count; at++) {
        const DeviceLabel *device = &findings->devices[at];
        fprintf(stream, "%s: %s (%s)\n", device->backend, device->name.text, device->driver.text);
    }
    fputc('\n', stream);
}

void findings_print(const Findings *findings, FILE *stream) {
    print_provenance(findings, stream);
    for (const Row *row = findings->rows; row < findings->rows + findings->count;) {
        int count = panel_size(findings, row);
        print_panel(findings, row, count, stream);
        row += count;
    }
    for (int device = 0; device < findings->device_count; device++) {
        Recommendation recommendation = recommend(findings, device);
        fprintf(stream, "%s%s", device > 0 ? "\n" : "", recommendation.text);
        if (recommendation.app_config[0]) {
            fprintf(stream, "As app_config.xml, in the project's folder under BOINC:\n\n%s",
                    recommendation.app_config);
        }
    }
}

// JSON and CSV

enum { RECORD_FORMAT = 1 };

static const char *const VENDORS[] = {[VENDOR_OTHER] = "other",
                                      [VENDOR_NVIDIA] = "nvidia",
                                      [VENDOR_AMD] = "amd",
                                      [VENDOR_INTEL] = "intel"};

static json_t *real_if(bool present, double value) {
    return present ? json_real(value) : json_null();
}

static json_t *pin_json(const Row *row) {
    return row->setup.pin == UNPINNED ? json_null() : json_integer(row->setup.pin);
}

static json_t *row_json(const Findings *findings, const Row *row) {
    const DeviceLabel *device = &findings->devices[row->setup.device];
    // clang-format off
    return json_pack("{ss ss ss? si si so so sf ss sf sf ss sf sf sf sf sf so}",
        "backend", device->backend,
        "device", device->name.text,
        "workunit", has_own_workunit(findings) ? findings->workunit.text : NULL,
        "tasks", row->setup.tasks,
        "busy_threads", row->setup.busy_threads,
        "pin", pin_json(row),
        "length_ms", real_if(!has_own_workunit(findings), 1e3 * row->length),
        "kernel_ms", 1e3 * row->kernel_seconds,
        "sync", sync_name(row->sync),
        "queue_ms", 1e3 * row->queue_seconds,
        "throughput", row->throughput,
        "unit", throughput_unit(findings),
        "of_best", relative_throughput(findings, row),
        "spread", row->spread,
        "device_busy", row->device_busy,
        "cpu_cores", row->cores,
        "switches_per_second", row->switches,
        "busy_thread_speed", real_if(row->setup.busy_threads > 0, row->busy_thread_speed));
    // clang-format on
}

static json_t *device_json(const Findings *findings, int device) {
    const DeviceLabel *label = &findings->devices[device];
    Recommendation recommendation = recommend(findings, device);
    // clang-format off
    return json_pack("{ss ss ss ss sb s{sb ss sf si so ss ss?}}",
        "backend", label->backend,
        "name", label->name.text,
        "driver", label->driver.text,
        "vendor", VENDORS[label->vendor],
        "gpu", label->is_gpu,
        "advice",
            "conclusive", recommendation.conclusive,
            "sync", sync_name(recommendation.row->sync),
            "queue_ms", 1e3 * recommendation.row->queue_seconds,
            "tasks", recommendation.row->setup.tasks,
            "pin", pin_json(recommendation.row),
            "text", recommendation.text,
            "app_config", recommendation.app_config[0] ? recommendation.app_config : NULL);
    // clang-format on
}

static json_t *whole_json(const Findings *findings, Error *error) {
    const Provenance *provenance = &findings->provenance;
    // clang-format off
    json_t *all = json_pack("{si ss ss ss ss ss s[] s[]}",
        "format", RECORD_FORMAT,
        "version", provenance->version.text,
        "system", provenance->system.text,
        "date", provenance->date.text,
        "sync", sync_name(provenance->sync),
        "sync_source", provenance->sync_source.text,
        "devices", "rows");
    // clang-format on
    bool ok = all != NULL;
    for (int at = 0; ok && at < findings->device_count; at++) {
        ok = json_array_append_new(json_object_get(all, "devices"), device_json(findings, at)) == 0;
    }
    for (size_t at = 0; ok && at < findings->count; at++) {
        ok = json_array_append_new(json_object_get(all, "rows"),
                                   row_json(findings, &findings->rows[at])) == 0;
    }
    if (!ok) {
        json_decref(all);
        error_set(error, CAUSE_NO_MEMORY, "out of memory for the findings");
    }
    return ok ? all : NULL;
}

bool findings_json(const Findings *findings, FILE *stream, Error *error) {
    json_t *all = whole_json(findings, error);
    char *text = all ? json_to_text(all, JSON_REAL_PRECISION(7)) : NULL;
    bool ok = all && (text || fail(error, CAUSE_NO_MEMORY, "out of memory for the findings"));
    if (ok) {
        fprintf(stream, "%s\n", text);
    }
    free(text);
    json_decref(all);
    return ok;
}

// An apostrophe keeps a spreadsheet from taking the text for a formula.
static void print_csv_text(const char *text, FILE *stream) {
    fputs(strspn(text, "=+-@") > 0 ? "\"'" : "\"", stream);
    for (; *text; text++) {
        fprintf(stream, *text == '"' ? "\"%c" : "%c", *text);
    }
    fputc('"', stream);
}

static void print_csv_line(json_t *row, bool header, FILE *stream) {
    const char *separator = "";
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(row, key, value) {
        fprintf(stream, "%s%s", separator, header ? key : "");
        if (!header && json_is_string(value)) {
            print_csv_text(json_string_value(value), stream);
        } else if (!header && json_is_number(value)) {
            fprintf(stream, "%.7g", json_number_value(value));
        }
        separator = ",";
    }
    fputc('\n', stream);
}

bool findings_csv(const Findings *findings, FILE *stream, Error *error) {
    json_t *all = whole_json(findings, error);
    if (!all) {
        return false;
    }
    json_t *rows = json_object_get(all, "rows");
    print_csv_line(json_array_get(rows, 0), true, stream);
    for (size_t at = 0; at < json_array_size(rows); at++) {
        print_csv_line(json_array_get(rows, at), false, stream);
    }
    json_decref(all);
    return true;
}

// Empty if the key is absent, as it is in what earlier releases saved.
static Words read_words(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return printable(text ? text : "");
}

static Provenance read_provenance(const json_t *all) {
    Provenance provenance = {read_words(all, "version"), read_words(all, "system"),
                             read_words(all, "date"), read_words(all, "sync_source"),
                             default_settings.sync};
    sync_parse(read_words(all, "sync").text, &provenance.sync, &(Error){0});
    return provenance;
}

static bool read_device(json_t *entry, DeviceLabel *label) {
    const char *backend = NULL;
    const char *name = NULL;
    const char *vendor = NULL;
    int is_gpu = 0;
    if (json_unpack(entry, "{ss ss ss sb}", "backend", &backend, "name", &name, "vendor", &vendor,
                    "gpu", &is_gpu) != 0 ||
        !backend_named(backend)) {
        return false;
    }
    *label = (DeviceLabel){backend_named(backend)->name, printable(name), VENDOR_OTHER, is_gpu,
                           read_words(entry, "driver")};
    for (int at = 0; at < COUNT_OF(VENDORS); at++) {
        label->vendor = strcmp(vendor, VENDORS[at]) == 0 ? (Vendor)at : label->vendor;
    }
    return true;
}

static bool read_row(json_t *entry, const Findings *findings, Row *row) {
    const char *backend = NULL;
    const char *sync = NULL;
    Error ignored;
    *row = (Row){0};
    // clang-format off
    if (json_unpack(entry, "{ss si si sF ss sF sF sF sF sF sF}",
            "backend", &backend,
            "tasks", &row->setup.tasks,
            "busy_threads", &row->setup.busy_threads,
            "kernel_ms", &row->kernel_seconds,
            "sync", &sync,
            "queue_ms", &row->queue_seconds,
            "throughput", &row->throughput,
            "spread", &row->spread,
            "device_busy", &row->device_busy,
            "cpu_cores", &row->cores,
            "switches_per_second", &row->switches) != 0) {
        return false;
    }
    // clang-format on
    json_t *pin = json_object_get(entry, "pin");
    row->setup.pin = json_is_integer(pin) ? (int)json_integer_value(pin) : UNPINNED;
    row->length = json_number_value(json_object_get(entry, "length_ms")) / 1e3;
    row->busy_thread_speed = json_number_value(json_object_get(entry, "busy_thread_speed"));
    row->kernel_seconds /= 1e3;
    row->queue_seconds /= 1e3;
    while (row->setup.device < findings->device_count &&
           strcmp(findings->devices[row->setup.device].backend, backend) != 0) {
        row->setup.device++;
    }
    return row->setup.device < findings->device_count && row->setup.tasks > 0 &&
           sync_parse(sync, &row->sync, &ignored);
}

// As an experiment leaves them: panels of one size, for each device in turn.
static bool is_regular(const Findings *findings) {
    int size = panel_size(findings, findings->rows);
    unsigned devices = 0;
    for (const Row *row = findings->rows; row < findings->rows + findings->count; row += size) {
        if (panel_size(findings, row) != size) {
            return false;
        }
        devices |= 1U << row->setup.device;
    }
    return size > 0 && size <= MAX_PANEL && devices + 1 == 1U << findings->device_count;
}

static bool read_whole(json_t *all, Findings *findings, Error *error) {
    json_t *devices = json_object_get(all, "devices");
    json_t *rows = json_object_get(all, "rows");
    findings->workunit = read_words(json_array_get(rows, 0), "workunit");
    findings->provenance = read_provenance(all);
    bool ok = json_integer_value(json_object_get(all, "format")) == RECORD_FORMAT &&
              json_array_size(devices) <= BACKEND_COUNT && json_array_size(rows) <= MAX_ROWS;
    if (ok && !(findings->rows = allocate(json_array_size(rows), sizeof(Row), error))) {
        return false;
    }
    for (size_t at = 0; ok && at < json_array_size(devices); at++) {
        ok = read_device(json_array_get(devices, at), &findings->devices[findings->device_count++]);
    }
    for (size_t at = 0; ok && at < json_array_size(rows); at++) {
        ok = read_row(json_array_get(rows, at), findings, &findings->rows[findings->count++]);
    }
    return (ok && is_regular(findings)) ||
           fail(error, CAUSE_INPUT, "it has a part missing or changed, or is of a later format");
}

bool findings_read(const char *path, Findings *findings, Error *error) {
    size_t size = 0;
    char *text = file_read(path, (size_t)MAX_ROWS * 1024, &size, error);
    if (!text) {
        return false;
    }
    json_error_t fault;
    json_t *all = json_from_text(text, size, 0, &fault);
    bool ok = all && read_whole(all, findings, error);
    if (!all && errno == ENOMEM) {
        error_set(error, CAUSE_NO_MEMORY, "out of memory");
    } else if (!all) {
        error_set(error, CAUSE_INPUT, "line %d: %s", fault.line, fault.text);
    }
    if (!ok) {
        error_prefix(error, "cannot read %s as the output of `sync-bench --json`: ", path);
    }
    json_decref(all);
    free(text);
    return ok;
}

#include "boinc_wrapper/preferences.h"

#include "base/file.h"
#include "base/log.h"
#include "boinc_wrapper/api.h"
#include "boinc_wrapper/links.h"
#include "formats/decimal.h"

#include <stdlib.h>
#include <string.h>

#define BACKEND_FILE "backend"
#define BLANKS " \t\r\n"

enum { LONGEST_PREFERENCE = 64 };

static const char *trimmed(char *text) {
    text += strspn(text, BYTE_ORDER_MARK BLANKS);
    for (size_t end = strlen(text); end > 0 && strchr(BLANKS, text[end - 1]); end--) {
        text[end - 1] = '\0';
    }
    return text;
}

bool apply_backend_file(Task *task, Error *error) {
    DeviceRequest *request = &task->job.options.device;
    if (request->backend || !slot_has(BACKEND_FILE)) {
        return true;
    }
    char *path = link_to_input(BACKEND_FILE, task->init.project_dir, error);
    size_t size = 0;
    char *text = path ? file_read(path, LONGEST_PREFERENCE, &size, error) : NULL;
    free(path);
    if (!text) {
        return false;
    }
    const char *name = trimmed(text);
    request->backend = backend_named(name);
    bool known = request->backend ||
                 fail(error, CAUSE_INPUT,
                      "the file '" BACKEND_FILE "' must say cuda, opencl or cpu, not '%s'", name);
    free(text);
    return known;
}

// A project's web form leaves an element empty until the volunteer fills it in.
// `rival` is the setting that overrides the preference, or NULL.
static bool preference(const char *element, const char *rival, char text[LONGEST_PREFERENCE]) {
    const bool given = api_preference(element, text, LONGEST_PREFERENCE) && text[0];
    if (given && rival) {
        log_note("%s overrides the preference %s=%s", rival, element, text);
    }
    return given && !rival;
}

static void prefer_sync(Task *task) {
    char text[LONGEST_PREFERENCE];
    Error error;
    if (!preference("lockstep_sync", task->sync_source, text)) {
        return;
    }
    if (sync_parse(text, &task->job.options.settings.sync, &error)) {
        task->sync_source = "project preferences";
    } else {
        log_note("ignoring the preference lockstep_sync: %s", error.message);
    }
}

static void prefer_milliseconds(const char *element, const char *rival, double least,
                                double *seconds) {
    static const double MOST = 1000;
    char text[LONGEST_PREFERENCE];
    if (!preference(element, rival, text)) {
        return;
    }
    Decimal number;
    if (decimal_parse((Span){text, text + strlen(text)}, 0, &number) && number.value >= least &&
        number.value <= MOST) {
        *seconds = number.value / 1000;
    } else {
        log_note("ignoring the preference %s: it takes a number from %g to %g, not '%s'", element,
                 least, MOST, text);
    }
}

void apply_project_preferences(Task *task) {
    Settings *settings = &task->job.options.settings;
    prefer_sync(task);
    prefer_milliseconds("lockstep_kernel_ms", task->kernel_given ? "--kernel-ms" : NULL, 0.001,
                        &settings->kernel_seconds);
    prefer_milliseconds("lockstep_queue_ms", task->queue_given ? "--queue-ms" : NULL, 0,
                        &settings->queue_seconds);
}

#include "experiment/findings.h"

#include "base/file.h"
#include "base/thread.h"
#include "base/version.h"

#include <jansson.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void words_add(Words *words, const char *format, ...) {
    size_t used = strlen(words->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words->text + used, sizeof words->text - used, format, arguments);
    va_end(arguments);
}

Words number_words(double value) {
    Words words = {""};
    words_add(&words, "%.*f", value > 0 && value < 100 ? 2 - (int)floor(log10(value)) : 0, value);
    return words;
}

Words printable(const char *name) {
    Words words = {""};
    words_add(&words, "%s", name);
    json_t *as_utf8 = json_string(words.text);
    for (char *at = words.text; *at; at++) {
        if ((unsigned char)*at < ' ' || (!as_utf8 && (unsigned char)*at > '~')) {
            *at = '?';
        }
    }
    json_decref(as_utf8);
    return words;
}

// Such as "Linux 6.1.0, 8 CPUs". Windows gives its name in the environment.
static Words system_words(void) {
    char release[64] = "";
    Words words = {""};
    if (file_read_start("/proc/sys/kernel/osrelease", release, sizeof release - 1)) {
        words_add(&words, "Linux %.*s", (int)strcspn(release, "\n"), release);
    } else {
        const char *name = getenv("OS");
        words_add(&words, "%s", name ? name : "an unknown system");
    }
    words_add(&words, ", %d CPUs", cpu_count());
#ifdef __aarch64__
    words_add(&words, ", ARM64");
#endif
    return printable(words.text);
}

Provenance provenance_here(const char *sync_source, SyncMode sync) {
    Provenance here = {.version = {LOCKSTEP_VERSION},
                       .system = system_words(),
                       .sync_source = printable(sync_source ? sync_source : ""),
                       .sync = sync};
    const time_t now = time(NULL);
    strftime(here.date.text, sizeof here.date.text, "%Y-%m-%d", gmtime(&now));
    return here;
}

static bool comparable(const Row *a, const Row *b) {
    return a->setup.device == b->setup.device && a->length == b->length &&
           a->setup.busy_threads == b->setup.busy_threads;
}

int panel_size(const Findings *findings, const Row *first) {
    const Row *row = first;
    while (row < findings->rows + findings->count && comparable(row, first) &&
           row->setup.tasks == first->setup.tasks && row->setup.pin == first->setup.pin) {
        row++;
    }
    return (int)(row - first);
}

double relative_throughput(const Findings *findings, const Row *row) {
    double best = 0;
    for (size_t at = 0; at < findings->count; at++) {
        if (comparable(&findings->rows[at], row)) {
            best = fmax(best, findings->rows[at].throughput);
        }
    }
    return best > 0 ? row->throughput / best : 1;
}

const char *throughput_unit(const Findings *findings) {
    return has_own_workunit(findings) ? "runs/hour" : "kernels/s";
}

Words panel_title(const Findings *findings, const Row *row) {
    const Setup *setup = &row->setup;
    bool short_kernel = row->kernel_seconds < 0.9e-3;
    Words title = {""};
    words_add(&title, "%s, kernels of %s %s", findings->devices[setup->device].backend,
              number_words(row->kernel_seconds * (short_kernel ? 1e6 : 1e3)).text,
              short_kernel ? "µs" : "ms");
    if (setup->tasks > 1) {
        words_add(&title, ", %d tasks", setup->tasks);
    }
    if (setup->busy_threads > 0) {
        words_add(&title, ", %d busy thread%s", setup->busy_threads,
                  setup->busy_threads > 1 ? "s" : "");
    }
    if (setup->pin != UNPINNED) {
        words_add(&title, ", on CPU %d", setup->pin);
    }
    return title;
}

Words queue_words(double queue_seconds) {
    Words words = {""};
    if (queue_seconds > 0) {
        words_add(&words, "%g ms queued", 1e3 * queue_seconds);
    } else {
        words_add(&words, "wait after every kernel");
    }
    return words;
}

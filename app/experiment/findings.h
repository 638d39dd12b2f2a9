// What `sync-bench` has measured, and the comparisons and wording that all of its outputs share.
#pragma once
#include "engine/select_device.h"

enum { MAX_CHOICES = 8, MAX_TASKS = 8, MAX_BUSY_THREADS = 1024, MAX_REPEATS = 99, UNPINNED = -1 };
enum { MAX_PANEL = SYNC_COUNT * MAX_CHOICES, MAX_ROWS = 1024 };

// A short text that needs no allocation.
typedef struct Words {
    char text[256];
} Words;

// Cuts off what does not fit.
PRINTF_LIKE(2) void words_add(Words *words, const char *format, ...);

// Three significant digits, or more where they come before the point.
Words number_words(double value);

// A name from a user or a driver as valid UTF-8 on one line: what is not becomes '?'.
Words printable(const char *name);

// What shares the computer while a row is measured.
typedef struct Setup {
    int device; // among the experiment's
    int tasks, busy_threads, pin;
} Setup;

// Each figure covers all tasks together. Throughputs are medians of the repeats. CPU use and
// switches are means, so that a rare cost counts, and a coarse CPU clock evens out.
typedef struct Row {
    Setup setup;
    double length; // asked of a kernel, in seconds; 0 for a user's workunit
    SyncMode sync;
    double queue_seconds;

    double kernel_seconds;    // the mean length of a launch, queued and with the computer to itself
    double throughput;        // in the unit of the findings
    double spread;            // of the throughput: (most - least) / median
    double device_busy;       // share of the time
    double cores;             // CPU time per second
    double switches;          // context switches per second
    double busy_thread_speed; // as a share of their speed with no task running
} Row;

typedef struct DeviceLabel {
    const char *backend;
    Words name;
    Vendor vendor;
    bool is_gpu;
    Words driver;
} DeviceLabel;

// Where and when the rows were measured. The texts are empty if saved findings lack them.
typedef struct Provenance {
    Words version, system, date;
    Words sync_source; // the variable that chose `sync` for a run there, if one did
    SyncMode sync;
} Provenance;

// Starts as {0}. Rows of one setup and length stand together, and are called a panel.
typedef struct Findings {
    Words workunit; // its name, or empty for the built-in workload
    Provenance provenance;
    DeviceLabel devices[BACKEND_COUNT];
    int device_count;
    Row *rows;
    size_t count;
} Findings;

// Of this computer and this moment. `sync_source` may be NULL.
Provenance provenance_here(const char *sync_source, SyncMode sync);

static inline bool has_own_workunit(const Findings *findings) {
    return findings->workunit.text[0] != '\0';
}

// The number of rows in the panel that starts with `first`.
int panel_size(const Findings *findings, const Row *first);

// A row's throughput as a share of the best with the same device, length and busy threads.
double relative_throughput(const Findings *findings, const Row *row);

const char *throughput_unit(const Findings *findings);

// "cuda, kernels of 10.2 µs, 2 tasks, 8 busy threads"
Words panel_title(const Findings *findings, const Row *row);

// "40 ms queued" or "wait after every kernel"
Words queue_words(double queue_seconds);

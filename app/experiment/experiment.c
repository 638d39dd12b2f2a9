// The order of the experiment: setups, within them lengths, and within those the ways of waiting.
#include "experiment/experiment.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "experiment/busy.h"
#include "experiment/calibration.h"
#include "experiment/findings.h"
#include "experiment/task.h"

#include <math.h>
#include <stdlib.h>

// Time for the engine to learn a workload's pace, and for a back end to record its slices.
static const double WARM_UP_SECONDS = 0.25;
static const double PROBE_SECONDS = 0.03;

typedef struct Bench {
    const Experiment *experiment;
    Findings *findings;
    Setup setup;
    Processes processes;
    Load loads[MAX_CHOICES]; // by length; kept for all setups of a device, so that rows compare
    BusyThreads *busy;
    double busy_rate_alone;
} Bench;

// One row's figures in each repeat.
typedef struct Series {
    double throughput[MAX_REPEATS], device_busy[MAX_REPEATS], cores[MAX_REPEATS];
    double switches[MAX_REPEATS], busy_thread_speed[MAX_REPEATS];
} Series;

static TaskRequest request_for(const Experiment *experiment, double size, double seconds) {
    TaskRequest request = {size, experiment->settings, fmin(seconds, experiment->seconds)};
    if (!experiment->workunit) {
        request.settings.kernel_seconds = 10; // never cut, so that each launch is one whole kernel
    }
    return request;
}

// Queued, as a launch that is timed alone includes the cost of starting it.
static bool time_load(void *context, Load *load, Error *error) {
    Bench *bench = context;
    const Experiment *experiment = bench->experiment;
    TaskRequest request =
        request_for(experiment, load->size, experiment->workunit ? WARM_UP_SECONDS : PROBE_SECONDS);
    request.settings.sync = SYNC_BLOCKING;
    request.settings.queue_seconds = default_settings.queue_seconds;
    Sample warm_up;
    Sample rates;
    if (!processes_measure(&bench->processes, 1, &request, &warm_up, error) ||
        !processes_measure(&bench->processes, 1, &request, &rates, error)) {
        return false;
    }
    if (rates.launches == 0) {
        return fail(error, CAUSE_INPUT, "%s launches no kernel, so there is nothing to measure",
                    bench->findings->workunit.text);
    }
    load->kernel_seconds = rates.busy_seconds / rates.launches;
    return true;
}

static bool find_loads(Bench *bench, Error *error) {
    const Choices *lengths = &bench->experiment->lengths;
    if (bench->experiment->workunit) {
        return time_load(bench, &bench->loads[0], error);
    }
    Load *loads = bench->loads;
    for (int at = 0; at < lengths->count; at++) {
        double length = lengths->values[at];
        loads[at].size =
            at == 0 ? 4096 : loads[at - 1].size * length / loads[at - 1].kernel_seconds;
        if (!calibrate(length, time_load, bench, &loads[at], error)) {
            return false;
        }
    }
    return true;
}

static bool run_row(Bench *bench, const Row *row, double size, double seconds, Sample *rates,
                    Error *error) {
    TaskRequest request = request_for(bench->experiment, size, seconds);
    request.settings.sync = row->sync;
    request.settings.queue_seconds = row->queue_seconds;
    return processes_measure(&bench->processes, bench->processes.count, &request, rates, error);
}

static bool measure_row(Bench *bench, const Row *row, double size, Series *series, int repeat,
                        Error *error) {
    Sample rates;
    busy_rate(bench->busy);
    if (!run_row(bench, row, size, bench->experiment->seconds, &rates, error)) {
        return false;
    }
    series->busy_thread_speed[repeat] =
        bench->busy_rate_alone > 0 ? busy_rate(bench->busy) / bench->busy_rate_alone : 0;
    series->throughput[repeat] = bench->experiment->workunit ? 3600 * rates.runs : rates.launches;
    series->device_busy[repeat] = fmin(rates.busy_seconds, 1); // tasks' slices overlap
    series->cores[repeat] = rates.cpu_seconds;
    series->switches[repeat] = rates.switches;
    return true;
}

// Repeats go through the rows forwards and backwards in turn, so that a drift in the device's clock
// speed favours none.
static bool measure_rows(Bench *bench, const Row *rows, int count, double size, Series *series,
                         Error *error) {
    double warm_queue = -1;
    for (int repeat = 0; repeat < bench->experiment->repeats; repeat++) {
        for (int turn = 0; turn < count; turn++) {
            int at = repeat % 2 == 0 ? turn : count - 1 - turn;
            Sample unused;
            if ((rows[at].queue_seconds != warm_queue &&
                 !run_row(bench, &rows[at], size, WARM_UP_SECONDS, &unused, error)) ||
                !measure_row(bench, &rows[at], size, &series[at], repeat, error)) {
                return false;
            }
            warm_queue = rows[at].queue_seconds;
        }
    }
    return true;
}

static int compare_numbers(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Leaves the values sorted.
static double median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare_numbers);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static double mean(const double *values, int count) {
    double sum = 0;
    for (int at = 0; at < count; at++) {
        sum += values[at];
    }
    return sum / count;
}

static void summarise(Row *row, Series *series, int repeats) {
    row->throughput = median(series->throughput, repeats);
    double range = series->throughput[repeats - 1] - series->throughput[0];
    row->spread = row->throughput > 0 ? range / row->throughput : 0;
    row->device_busy = median(series->device_busy, repeats);
    row->cores = mean(series->cores, repeats);
    row->switches = mean(series->switches, repeats);
    row->busy_thread_speed = median(series->busy_thread_speed, repeats);
}

static bool measure_panel(Bench *bench, int length, Error *error) {
    const Experiment *experiment = bench->experiment;
    const Choices *modes = &experiment->modes;
    Findings *findings = bench->findings;
    int count = modes->count * experiment->queues.count;
    Row *rows = findings->rows + findings->count;
    for (int at = 0; at < count; at++) {
        rows[at] = (Row){.setup = bench->setup,
                         .length = experiment->lengths.values[length],
                         .sync = (SyncMode)modes->values[at % modes->count],
                         .queue_seconds = experiment->queues.values[at / modes->count],
                         .kernel_seconds = bench->loads[length].kernel_seconds};
    }
    log_status("timing %s", panel_title(findings, rows).text);
    Series *series = allocate((size_t)count, sizeof *series, error);
    bool ok = series && measure_rows(bench, rows, count, bench->loads[length].size, series, error);
    for (int at = 0; ok && at < count; at++) {
        summarise(&rows[at], &series[at], experiment->repeats);
        findings->count++;
    }
    free(series);
    return ok;
}

static double busy_rate_alone(Bench *bench) {
    double rates[MAX_REPEATS];
    busy_rate(bench->busy);
    for (int repeat = 0; repeat < bench->experiment->repeats; repeat++) {
        clock_sleep(bench->experiment->seconds);
        rates[repeat] = busy_rate(bench->busy);
    }
    return median(rates, bench->experiment->repeats);
}

// The busy threads live in this process, so their time is not counted as the tasks'.
static bool measure_setup(Bench *bench, Error *error) {
    bench->busy = busy_start(bench->setup.busy_threads, error);
    if (!bench->busy) {
        return false;
    }
    bench->busy_rate_alone = bench->setup.busy_threads > 0 ? busy_rate_alone(bench) : 0;
    bool ok = true;
    for (int length = 0; ok && length < bench->experiment->lengths.count; length++) {
        ok = measure_panel(bench, length, error);
    }
    busy_stop(bench->busy);
    return ok;
}

static bool measure_device(const Experiment *experiment, int device, Findings *findings,
                           Error *error) {
    const Choices *tasks = &experiment->tasks;
    const Choices *pins = &experiment->pins;
    const Choices *busy = &experiment->busy_threads;
    Bench bench = {.experiment = experiment, .findings = findings};
    bool ok = true;
    for (int at = 0; ok && at < tasks->count * pins->count * busy->count; at++) {
        bench.setup = (Setup){.device = device,
                              .tasks = (int)tasks->values[at / pins->count % tasks->count],
                              .busy_threads = (int)busy->values[at / pins->count / tasks->count],
                              .pin = (int)pins->values[at % pins->count]};
        TaskStart start = {device, bench.setup.pin, .quiet = at > 0};
        ok = processes_start(&bench.processes, bench.setup.tasks, experiment, start, error);
        if (ok && at == 0) {
            ok = find_loads(&bench, error);
            findings->devices[device] = bench.processes.device;
        }
        ok = ok && measure_setup(&bench, error);
        processes_stop(&bench.processes);
    }
    return ok;
}

bool experiment_run(const Experiment *experiment, Findings *findings, Error *error) {
    int rows = experiment->device_count * experiment->tasks.count * experiment->pins.count *
               experiment->busy_threads.count * experiment->lengths.count *
               experiment->modes.count * experiment->queues.count;
    if (rows > MAX_ROWS) {
        return fail(error, CAUSE_INPUT, "these lists cross to %d rows, and the limit is %d", rows,
                    MAX_ROWS);
    }
    findings->rows = allocate((size_t)rows, sizeof(Row), error);
    if (!findings->rows) {
        return false;
    }
    log_status("%d rows to measure, in about %.0f s", rows,
               ceil(1.2 * rows * experiment->repeats * experiment->seconds));
    findings->device_count = experiment->device_count;
    for (int device = 0; device < experiment->device_count; device++) {
        if (!measure_device(experiment, device, findings, error)) {
            return false;
        }
    }
    return true;
}

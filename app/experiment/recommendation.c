#include "experiment/recommendation.h"

#include "experiment/findings.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

// Smaller differences than these are not worth a change of settings.
static const double SAME_SPEED = 0.01;
static const double SAME_CORES = 0.02;

static const double NOISY = 0.05;     // a spread that the user should hear of
static const double TOO_NOISY = 0.25; // one that allows no verdict

// One choice of settings, as means over the kernel lengths.
typedef struct Score {
    const Row *row;
    double speed, spread, cores, busy_thread_speed;
} Score;

static bool same_conditions(const Row *a, const Row *b) {
    return a->setup.device == b->setup.device && a->setup.busy_threads == b->setup.busy_threads;
}

static Score score_of(const Findings *findings, const Row *row) {
    Score sum = {0};
    int count = 0;
    for (const Row *other = findings->rows; other < findings->rows + findings->count; other++) {
        if (same_conditions(other, row) && other->setup.tasks == row->setup.tasks &&
            other->setup.pin == row->setup.pin && other->sync == row->sync &&
            other->queue_seconds == row->queue_seconds) {
            sum.speed += relative_throughput(findings, other);
            sum.spread += other->spread;
            sum.cores += other->cores;
            sum.busy_thread_speed += other->busy_thread_speed;
            count++;
        }
    }
    return (Score){row, sum.speed / count, sum.spread / count, sum.cores / count,
                   sum.busy_thread_speed / count};
}

static int changes_from_defaults(const Row *row) {
    return (row->sync != default_settings.sync) +
           (fabs(row->queue_seconds - default_settings.queue_seconds) > 1e-9) +
           (row->setup.tasks > 1) + (row->setup.pin != UNPINNED);
}

// The lower the better. On a CPU device, the CPU use is the work and no cost.
static double cpu_cost(const Findings *findings, const Score *score) {
    bool is_gpu = findings->devices[score->row->setup.device].is_gpu;
    return (is_gpu ? score->cores : 0) + SAME_CORES * changes_from_defaults(score->row);
}

static const Row *busiest_row(const Findings *findings, int device) {
    const Row *busiest = findings->rows;
    for (const Row *row = findings->rows; row < findings->rows + findings->count; row++) {
        if (row->setup.device == device &&
            (busiest->setup.device != device ||
             row->setup.busy_threads > busiest->setup.busy_threads)) {
            busiest = row;
        }
    }
    return busiest;
}

static Score fastest_like(const Findings *findings, const Row *example) {
    Score fastest = score_of(findings, example);
    for (const Row *row = findings->rows; row < findings->rows + findings->count; row++) {
        Score score = score_of(findings, row);
        if (same_conditions(row, example) && score.speed > fastest.speed) {
            fastest = score;
        }
    }
    return fastest;
}

static double noise_between(const Score *one, const Score *other) {
    return fmax(SAME_SPEED, (one->spread + other->spread) / 2);
}

static Score lightest_near(const Findings *findings, const Score *fastest) {
    Score lightest = *fastest;
    for (const Row *row = findings->rows; row < findings->rows + findings->count; row++) {
        Score score = score_of(findings, row);
        double noise = noise_between(fastest, &score);
        if (same_conditions(row, fastest->row) && score.speed >= fastest->speed * (1 - noise) &&
            cpu_cost(findings, &score) < cpu_cost(findings, &lightest)) {
            lightest = score;
        }
    }
    return lightest;
}

// What volunteers know as SWAN_SYNC=1, if it was measured.
static Words classic_words(const Findings *findings, const Row *chosen) {
    Words words = {""};
    for (const Row *row = findings->rows; row < findings->rows + findings->count; row++) {
        if (same_conditions(row, chosen) && row->sync == SYNC_SPIN && row->queue_seconds == 0) {
            Score score = score_of(findings, row);
            words_add(&words, "Spinning after every kernel gave %.1f%% for %.1f%% of a core.\n",
                      100 * score.speed, 100 * score.cores);
            break;
        }
    }
    return words;
}

static Words settings_words(const Row *row) {
    Words words = {""};
    words_add(&words, "%s, %s %s", sync_name(row->sync), row->queue_seconds > 0 ? "with" : "and",
              queue_words(row->queue_seconds).text);
    if (row->setup.tasks > 1) {
        words_add(&words, ", %d tasks at once", row->setup.tasks);
    }
    if (row->setup.pin != UNPINNED) {
        words_add(&words, ", pinned to CPU %d", row->setup.pin);
    }
    return words;
}

static Words passed_over_words(const Score *fastest, const Score *chosen) {
    Words words = {""};
    if (fastest->speed > chosen->speed) {
        words_add(
            &words,
            "The fastest was %s: %.1f%% for %.1f%% of a core. Its lead is within the noise of "
            "%.1f%%, so less CPU use and fewer settings decide.\n",
            settings_words(fastest->row).text, 100 * fastest->speed, 100 * fastest->cores,
            100 * noise_between(fastest, chosen));
    }
    return words;
}

static Words other_work_words(const DeviceLabel *device, const Score *score) {
    Words words = {""};
    if (!device->is_gpu) {
        words_add(&words, "This device is a CPU, so its CPU use includes the work itself.\n");
    }
    if (score->row->setup.busy_threads > 0) {
        words_add(&words, "Other CPU work kept %.1f%% of its speed, with --busy %d.\n",
                  100 * score->busy_thread_speed, score->row->setup.busy_threads);
    } else {
        words_add(&words, "Other CPU work loses about %.2f of a core; --busy N measures that.\n",
                  score->cores);
    }
    return words;
}

static Words remarks(const Provenance *provenance, const Score *score) {
    Words words = {""};
    if (score->spread > NOISY) {
        words_add(&words, "Repeats differed by %.0f%%: close other programs, or raise --seconds.\n",
                  100 * score->spread);
    }
    if (provenance->sync_source.text[0] && provenance->sync != score->row->sync) {
        words_add(&words, "%.20s chooses %s here: set LOCKSTEP_SYNC=%s, or use --sync.\n",
                  provenance->sync_source.text, sync_name(provenance->sync),
                  sync_name(score->row->sync));
    } else if (changes_from_defaults(score->row) == 0) {
        words_add(&words, "These are the defaults: you need to set nothing, unless BOINC's client "
                          "has SWAN_SYNC set.\n");
    }
    return words;
}

static void write_text(Recommendation *recommendation, const Findings *findings,
                       const Score *fastest, const Score *score) {
    const DeviceLabel *device = &findings->devices[score->row->setup.device];
    snprintf(recommendation->text, sizeof recommendation->text,
             "On %s (%s), use %s.\n"
             "On average that gave %.1f%% of the best throughput for %.1f%% of a core.\n%s%s%s%s",
             device->name.text, device->backend, settings_words(score->row).text,
             100 * score->speed, 100 * score->cores, passed_over_words(fastest, score).text,
             classic_words(findings, score->row).text, other_work_words(device, score).text,
             remarks(&findings->provenance, score).text);
}

static void write_no_verdict(Recommendation *recommendation, const DeviceLabel *device,
                             double spread) {
    snprintf(recommendation->text, sizeof recommendation->text,
             "On %s (%s) there is no verdict, as repeats differed by %.0f%%.\n"
             "Suspend BOINC, close other programs or raise --seconds, and measure again.\n",
             device->name.text, device->backend, 100 * spread);
}

// As config/ names them.
static const char *plan_class(const DeviceLabel *device) {
    static const char *const opencl[] = {[VENDOR_OTHER] = NULL,
                                         [VENDOR_NVIDIA] = "opencl_nvidia_lockstep",
                                         [VENDOR_AMD] = "opencl_ati_lockstep",
                                         [VENDOR_INTEL] = "opencl_intel_gpu_lockstep"};
    const Backend *backend = backend_named(device->backend);
    if (backend == &opencl_backend) {
        return device->is_gpu ? opencl[device->vendor] : NULL;
    }
    return backend == &cuda_backend ? "cuda_lockstep" : "mt_lockstep";
}

// The findings may come from another computer.
static const char *platform_suffix(const Findings *findings) {
    const char *system = findings->provenance.system.text;
    return strstr(system, "Windows") ? "_win" : strstr(system, "ARM64") ? "_arm" : "";
}

static void write_app_config(Recommendation *recommendation, const DeviceLabel *device,
                             const Score *score, const char *class_suffix) {
    const Row *row = score->row;
    char pin[32] = "";
    char shares[96] = "";
    if (row->setup.pin != UNPINNED) {
        snprintf(pin, sizeof pin, " --pin %d", row->setup.pin);
    }
    if (device->is_gpu) { // rounded so that the tasks fit on one GPU and get enough CPU
        snprintf(shares, sizeof shares, "    <ngpus>%g</ngpus>\n    <avg_ncpus>%g</avg_ncpus>\n",
                 floor(100.0 / row->setup.tasks) / 100,
                 fmin(fmax(ceil(20 * score->cores / row->setup.tasks), 1), 20) / 20);
    }
    snprintf(recommendation->app_config, sizeof recommendation->app_config,
             "<app_config>\n"
             "  <app_version>\n"
             "    <app_name>lockstep</app_name>\n"
             "    <plan_class>%s%s</plan_class>\n"
             "    <cmdline>--sync %s --queue-ms %g%s</cmdline>\n%s"
             "  </app_version>\n"
             "</app_config>\n",
             plan_class(device), class_suffix, sync_name(row->sync), 1e3 * row->queue_seconds, pin,
             shares);
}

Recommendation recommend(const Findings *findings, int device) {
    Score fastest = fastest_like(findings, busiest_row(findings, device));
    Score chosen = lightest_near(findings, &fastest);
    const DeviceLabel *label = &findings->devices[device];
    const double spread = fmax(fastest.spread, chosen.spread);
    Recommendation recommendation = {.row = chosen.row, .conclusive = spread <= TOO_NOISY};
    if (!recommendation.conclusive) {
        write_no_verdict(&recommendation, label, spread);
        return recommendation;
    }
    write_text(&recommendation, findings, &fastest, &chosen);
    if (plan_class(label)) {
        write_app_config(&recommendation, label, &chosen, platform_suffix(findings));
    }
    return recommendation;
}

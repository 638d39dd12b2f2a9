#include "engine/windows.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "engine/leaves.h"
#include "formats/entries.h"

#include <stdlib.h>

typedef struct Collector {
    char *result;
    Summarizer summarizer;
    Leaves *leaves; // or NULL
} Collector;

struct Windows {
    const Program *program;
    Device *device;
    Memory *const *buffers;
    Collector *collectors; // by output
    int64_t collected;

    // Transfers pass through here, unless the buffers lie in host memory.
    char *passage;
    int64_t passage_trials;
};

enum { PASSAGE_BYTES = 8 << 20 };

static bool is_in_host_memory(const Device *device) {
    return device->info.backend->host_address != NULL;
}

static char *host_address(const Windows *windows, int32_t buffer, int64_t offset) {
    return (char *)windows->device->info.backend->host_address(windows->buffers[buffer]) + offset;
}

static bool clear_buffer(const Windows *windows, int32_t buffer, Error *error) {
    return device_clear(windows->device, windows->buffers[buffer],
                        windows->program->buffer_bytes[buffer], error);
}

// Leaves read the whole window, however little of it the trials have filled.
static bool open_collector(Windows *windows, const Output *output, const Settings *settings,
                           Collector *collector, Error *error) {
    const Program *program = windows->program;
    collector->result = allocate_bulk((size_t)output_bytes(output), error);
    if (!collector->result || output->summary == SUMMARY_NONE) {
        return collector->result != NULL;
    }
    if (!summary_open(&collector->summarizer, output, program->block, collector->result, error)) {
        return false;
    }
    if (is_in_host_memory(windows->device) || !leaves_are_worthwhile(program, output)) {
        return true;
    }
    collector->leaves =
        leaves_open(program, output, windows->device, windows->buffers, settings, error);
    return collector->leaves && clear_buffer(windows, output->buffer, error) &&
           (!output->top || clear_buffer(windows, output->score_buffer, error));
}

Windows *windows_open(const Program *program, Device *device, Memory *const *buffers,
                      const Settings *settings, Error *error) {
    Windows *windows = allocate(1, sizeof *windows, error);
    if (!windows) {
        return NULL;
    }
    const int64_t trials =
        smaller(program->window, larger(1, PASSAGE_BYTES / program->window_trial_bytes));
    *windows = (Windows){program, device, buffers, .passage_trials = trials};
    bool opened =
        (windows->collectors = allocate((size_t)program->output_count, sizeof(Collector), error)) &&
        (is_in_host_memory(device) ||
         (windows->passage = allocate_bulk(
              (size_t)(trials * (program->window_trial_bytes + (int64_t)sizeof(int64_t))), error)));
    for (int32_t i = 0; opened && i < program->output_count; i++) {
        opened =
            !program->outputs[i].in_trials ||
            open_collector(windows, &program->outputs[i], settings, &windows->collectors[i], error);
    }
    if (!opened) {
        windows_close(windows);
    }
    return opened ? windows : NULL;
}

void windows_close(Windows *windows) {
    if (!windows) {
        return;
    }
    for (int32_t i = 0; windows->collectors && i < windows->program->output_count; i++) {
        leaves_close(windows->collectors[i].leaves);
        summary_close(&windows->collectors[i].summarizer);
        free_bulk(windows->collectors[i].result);
    }
    free(windows->collectors);
    free_bulk(windows->passage);
    free(windows);
}

// Whole batches need no new plans. A CPU's window is kept within its cache. And all trials of a
// window share the high half of their streams' numbers, which kernels take from the first.
int64_t window_length(const Program *program, const Device *device, int64_t first_trial,
                      int64_t left, int64_t lanes) {
    const int64_t streams = INT64_C(1) << 32;
    const int64_t room = is_in_host_memory(device)
                             ? smaller(program->window, PASSAGE_BYTES / program->window_trial_bytes)
                             : program->window;
    const int64_t length = left <= room ? left : smaller(left, larger(1, room / lanes) * lanes);
    return smaller(length, streams - (first_trial + 1) % streams);
}

static bool fill_feed(Windows *windows, const Feed *feed, int64_t first_trial, int64_t count,
                      Error *error) {
    const int64_t first = first_trial - feed->first_trial;
    if (!windows->passage) {
        return entries_read(feed->entries, first, count, host_address(windows, feed->buffer, 0),
                            error);
    }
    const int64_t bytes = feed->entries->entry_items * type_size(feed->entries->type);
    bool filled = true;
    for (int64_t done = 0; filled && done < count; done += windows->passage_trials) {
        const int64_t piece = smaller(windows->passage_trials, count - done);
        filled = entries_read(feed->entries, first + done, piece, windows->passage, error) &&
                 device_write(windows->device, windows->buffers[feed->buffer], done * bytes,
                              windows->passage, piece * bytes, error);
    }
    return filled;
}

bool windows_feed(Windows *windows, int64_t first_trial, int64_t count, Error *error) {
    reset_float_modes(); // entries are cast
    bool filled = true;
    for (int32_t i = 0; filled && i < windows->program->feed_count; i++) {
        filled = fill_feed(windows, &windows->program->feeds[i], first_trial, count, error);
    }
    return filled;
}

// What so many trials from a slot on have written, each so many bytes. It is copied to `room`
// unless it lies in host memory. NULL after a failure.
static const char *look_at(const Windows *windows, int32_t buffer, int64_t slot, int64_t count,
                           int64_t bytes, int64_t room, Error *error) {
    if (!windows->passage) {
        return host_address(windows, buffer, slot * bytes);
    }
    char *to = windows->passage + room;
    return device_read(windows->device, windows->buffers[buffer], slot * bytes, to, count * bytes,
                       error)
               ? to
               : NULL;
}

static bool summarize_on_host(const Windows *windows, Summarizer *summarizer, int64_t skipped,
                              int64_t end, Error *error) {
    const Output *output = summarizer->output;
    const int64_t bytes = output->trial_elements * type_size(output->trial_type);
    while (summarizer->done < end) {
        const int64_t slot = summarizer->done - skipped;
        const int64_t count = smaller(windows->passage_trials, end - summarizer->done);
        const char *values = look_at(windows, output->buffer, slot, count, bytes,
                                     count * (int64_t)sizeof(int64_t), error);
        const char *scores = values && output->top
                                 ? look_at(windows, output->score_buffer, slot, count,
                                           type_size(output->score_type), 0, error)
                                 : values;
        if (!scores) {
            return false;
        }
        reset_float_modes();
        summary_add(summarizer, values, scores, count);
    }
    return true;
}

static bool collect_output(const Windows *windows, int32_t index, int64_t skipped, int64_t end,
                           Error *error) {
    const Output *output = &windows->program->outputs[index];
    Collector *collector = &windows->collectors[index];
    Summarizer *summarizer = &collector->summarizer;
    const int64_t first = windows->collected;
    if (output->summary == SUMMARY_NONE) {
        const int64_t bytes = output->trial_elements * type_size(output->type);
        return device_read(windows->device, windows->buffers[output->buffer],
                           (first - skipped) * bytes, collector->result + first * bytes,
                           (end - first) * bytes, error);
    }
    const int64_t leaf =
        collector->leaves ? first + trials_before_leaf(collector->leaves, first) : end;
    return summarize_on_host(windows, summarizer, skipped, smaller(leaf, end), error) &&
           (leaf >= end || leaves_add(collector->leaves, summarizer, skipped, end, error)) &&
           summarize_on_host(windows, summarizer, skipped, end, error);
}

bool windows_collect(Windows *windows, int64_t skipped, int64_t end, Error *error) {
    const Program *program = windows->program;
    bool done = true;
    for (int32_t i = 0; done && end > windows->collected && i < program->output_count; i++) {
        done = !program->outputs[i].in_trials || collect_output(windows, i, skipped, end, error);
    }
    windows->collected = end;
    return done;
}

int64_t windows_collected(const Windows *windows) {
    return windows->collected;
}

void windows_resume(Windows *windows, int64_t collected) {
    windows->collected = collected;
    for (int32_t i = 0; i < windows->program->output_count; i++) {
        if (windows->collectors[i].summarizer.output) {
            summary_resume(&windows->collectors[i].summarizer, collected);
        }
    }
}

char *windows_result(const Windows *windows, int32_t output) {
    return windows->collectors[output].result;
}

Summarizer *windows_summarizer(const Windows *windows, int32_t output) {
    return &windows->collectors[output].summarizer;
}

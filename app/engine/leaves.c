#include "engine/leaves.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/text.h"
#include "engine/execution.h"
#include "lower/lower.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// The workunit's inputs, which it loads by their numbers.
enum { PLACE, VALUES, SCORES, INPUT_COUNT };

struct Leaves {
    int64_t block, length, per_block;
    Matrix inputs[INPUT_COUNT]; // without data
    Workunit *workunit;
    Program program;
    Execution *execution;
    char *results[2]; // of its outputs: the values, and for `top` the scores
};

// The host takes the trials before the first whole leaf and after the last, and one entry for each
// leaf. So the best length is about the root of the window's. It is a power of two, or a block.
static int64_t leaf_length(const Program *program) {
    enum { LONGEST = 1024 };
    int64_t length = 1;
    while (length < LONGEST && length * length < program->window) {
        length *= 2;
    }
    return smaller(length, program->block);
}

bool leaves_are_worthwhile(const Program *program, const Output *output) {
    enum { FEWEST_ELEMENTS = 1 << 18, LEAST_SHRINKING = 8 };
    return (double)program->trial_count * (double)output->trial_elements >= FEWEST_ELEMENTS &&
           leaf_length(program) >= LEAST_SHRINKING * larger(1, output->top);
}

// Those that end a block early are padded with what changes nothing: -0, the last trial again, or
// the lowest score.
static char *statements_for(const Output *output, Error *error) {
    const bool is_float = type_is_float(output->score_type);
    switch (output->summary) {
    case SUMMARY_MIN: return format_text(error, "output values = min(V[trial, :], axis=0)");
    case SUMMARY_MAX: return format_text(error, "output values = max(V[trial, :], axis=0)");
    case SUMMARY_TOP:
        return format_text(error,
                           "S = load(\"2\")\n"
                           "keys = where(i <= last, %sS[trial, 0], %s)\n"
                           "best = trial[argsort(keys)[:%" PRId64 ", :], 0]\n"
                           "output values = V[best, :]\n"
                           "output scores = S[best, 0]",
                           is_float ? "-" : "~",
                           is_float                         ? "astype(0, S.dtype) / 0"
                           : output->score_type == TYPE_I32 ? "2147483647"
                                                            : "9223372036854775807",
                           output->top);
    case SUMMARY_NONE:
    case SUMMARY_SUM:
    case SUMMARY_MEAN: break;
    }
    return format_text(error, "output values = sum(where(i <= last, V[trial, :], %s), axis=0)",
                       type_is_float(output->type) ? "-0.0" : "0");
}

// PLACE holds the number of the first leaf, and that of the window's first trial. Leaves beyond
// the window wrap round, and are not read.
static char *text_for(const Leaves *leaves, int64_t window, const Output *output, Error *error) {
    const int64_t count =
        window / leaves->length + (leaves->block % leaves->length ? window / leaves->block + 1 : 0);
    char *statements = statements_for(output, error);
    char *text =
        statements
            ? format_text(error,
                          "lockstep 1\n"
                          "length = %" PRId64 "\nblock = %" PRId64 "\n"
                          "per_block = %" PRId64 "\n"
                          "place = load(\"0\")\nV = load(\"1\")\n"
                          "trials %" PRId64 " as t\n"
                          "leaf = place[0, 0] + t\n"
                          "start = leaf %% per_block * length\n"
                          "last = i32(minimum(block - start, length) - 1)\n"
                          "i = row_index(length, 1, i32)\n"
                          "first = leaf // per_block * block + start - place[0, 1]\n"
                          "trial = i32(first) + minimum(i, last)\n"
                          "%s\nend\n",
                          leaves->length, leaves->block, leaves->per_block, count, statements)
            : NULL;
    free(statements);
    return text;
}

static int input_of(const Leaves *leaves, const Preset *preset) {
    return (int)(preset->placeholder - leaves->inputs);
}

static bool open_execution(Leaves *leaves, Device *device, Memory *const *windows,
                           Settings settings, Error *error) {
    const Program *program = &leaves->program;
    Memory **lent = allocate((size_t)program->buffer_count, sizeof(Memory *), error);
    for (int32_t i = 0; lent && i < program->preset_count; i++) {
        lent[program->presets[i].buffer] = windows[input_of(leaves, &program->presets[i])];
    }
    settings.lanes = program->most_lanes;
    leaves->execution = lent ? execution_open_on(program, device, &settings, lent, error) : NULL;
    free(lent);
    bool opened = leaves->execution != NULL;
    for (int32_t i = 0; opened && i < program->output_count; i++) {
        leaves->results[i] = allocate_bulk((size_t)output_bytes(&program->outputs[i]), error);
        opened = leaves->results[i] != NULL;
    }
    return opened;
}

Leaves *leaves_open(const Program *program, const Output *output, Device *device,
                    Memory *const *buffers, const Settings *settings, Error *error) {
    Leaves *leaves = allocate(1, sizeof *leaves, error);
    if (!leaves) {
        return NULL;
    }
    *leaves = (Leaves){
        .block = program->block,
        .length = leaf_length(program),
        .per_block = divide_up(program->block, leaf_length(program)),
        .inputs = {[PLACE] = {TYPE_I64, 1, 2, NULL},
                   [VALUES] = {output->trial_type, program->window, output->trial_elements, NULL},
                   [SCORES] = {output->score_type, program->window, 1, NULL}}};
    Memory *const windows[INPUT_COUNT] = {[VALUES] = buffers[output->buffer],
                                          [SCORES] =
                                              output->top ? buffers[output->score_buffer] : NULL};
    const WorkunitOptions reading = {.placeholders = leaves->inputs};
    char *text = text_for(leaves, program->window, output, error);
    const bool opened =
        text &&
        (leaves->workunit = workunit_parse("leaves", text, strlen(text), &reading, error)) &&
        lower_workunit(leaves->workunit, &(LowerOptions){0}, &leaves->program, error) &&
        open_execution(leaves, device, windows, *settings, error);
    free(text);
    if (!opened) {
        leaves_close(leaves);
    }
    return opened ? leaves : NULL;
}

void leaves_close(Leaves *leaves) {
    if (leaves) {
        execution_close(leaves->execution);
        program_free(&leaves->program);
        workunit_free(leaves->workunit);
        free_bulk(leaves->results[0]);
        free_bulk(leaves->results[1]);
        free(leaves);
    }
}

// From a trial to the end of its leaf.
static int64_t rest_of_leaf(const Leaves *leaves, int64_t trial) {
    const int64_t place = trial % leaves->block;
    return smaller(leaves->length - place % leaves->length, leaves->block - place);
}

int64_t trials_before_leaf(const Leaves *leaves, int64_t trial) {
    return trial % leaves->block % leaves->length == 0 ? 0 : rest_of_leaf(leaves, trial);
}

static bool reduce_leaves(Leaves *leaves, int64_t first, int64_t skipped, Error *error) {
    const Program *program = &leaves->program;
    const int64_t place[] = {first / leaves->block * leaves->per_block +
                                 first % leaves->block / leaves->length,
                             skipped};
    bool done = true;
    for (const Preset *preset = program->presets;
         done && preset < program->presets + program->preset_count; preset++) {
        done = input_of(leaves, preset) != PLACE ||
               execution_write(leaves->execution, preset->buffer, 0, place, sizeof place, error);
    }
    execution_seek(leaves->execution, &(Position){0});
    done = done && execution_advance(leaves->execution, NULL, error);
    for (int32_t i = 0; done && i < program->output_count; i++) {
        done = execution_read_output(leaves->execution, i, leaves->results[i], error);
    }
    return done;
}

bool leaves_add(Leaves *leaves, Summarizer *summarizer, int64_t skipped, int64_t end,
                Error *error) {
    if (rest_of_leaf(leaves, summarizer->done) > end - summarizer->done) {
        return true;
    }
    if (!reduce_leaves(leaves, summarizer->done, skipped, error)) {
        return false;
    }
    const Output *values = leaves->program.outputs;
    const int64_t value_bytes = values->trial_elements * type_size(values->type);
    const int64_t score_bytes = summarizer->output->top * type_size(summarizer->output->score_type);
    int64_t count = 0;
    for (int64_t leaf = 0;
         (count = rest_of_leaf(leaves, summarizer->done)) <= end - summarizer->done; leaf++) {
        summary_add_leaf(summarizer, leaves->results[0] + leaf * value_bytes,
                         score_bytes ? leaves->results[1] + leaf * score_bytes : NULL, count);
    }
    return true;
}

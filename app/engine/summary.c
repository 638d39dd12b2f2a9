#include "engine/summary.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int64_t entry_bytes(const Output *output) {
    return output->trial_elements * type_size(output->type);
}

static int64_t place_in_block(const Summarizer *summarizer) {
    return summarizer->done % summarizer->block;
}

static char *block_result(const Summarizer *summarizer) {
    const Output *output = summarizer->output;
    return summarizer->result +
           summarizer->done / summarizer->block * larger(1, output->top) * entry_bytes(output);
}

int64_t summary_partials(const Output *output, int64_t trials) {
    return output->summary == SUMMARY_TOP ? smaller(output->top, trials)
                                          : __builtin_popcountll((uint64_t)trials);
}

// Sums, least and greatest

// One level of the tree: entries 2i and 2i + 1 become entry i, which may lie where the first did.
typedef void Level(void *to, const void *from, int64_t pairs, int64_t elements);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define DEFINE_LEVEL(name, T, combined)                                                            \
    static void name(void *to, const void *from, int64_t pairs, int64_t elements) {                \
        for (int64_t i = 0; i < pairs * elements; i += elements) {                                 \
            for (int64_t k = 0; k < elements; k++) {                                               \
                const T a = ((const T *)from)[2 * i + k];                                          \
                const T b = ((const T *)from)[2 * i + elements + k];                               \
                ((T *)to)[i + k] = combined;                                                       \
            }                                                                                      \
        }                                                                                          \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define LEAST (a != a || a < b || (a == b && signbit(a)) ? a : b)
#define GREATEST (a != a || a > b || (a == b && !signbit(a)) ? a : b)
DEFINE_LEVEL(add_f32, float, a + b)
DEFINE_LEVEL(add_f64, double, a + b)
DEFINE_LEVEL(add_i64, uint64_t, a + b)
DEFINE_LEVEL(least_f32, float, LEAST)
DEFINE_LEVEL(least_f64, double, LEAST)
DEFINE_LEVEL(least_i32, int32_t, a < b ? a : b)
DEFINE_LEVEL(least_i64, int64_t, a < b ? a : b)
DEFINE_LEVEL(greatest_f32, float, GREATEST)
DEFINE_LEVEL(greatest_f64, double, GREATEST)
DEFINE_LEVEL(greatest_i32, int32_t, a > b ? a : b)
DEFINE_LEVEL(greatest_i64, int64_t, a > b ? a : b)

static Level *level_for(const Output *output) {
    static Level *const levels[TYPE_COUNT][3] = {[TYPE_F32] = {add_f32, least_f32, greatest_f32},
                                                 [TYPE_F64] = {add_f64, least_f64, greatest_f64},
                                                 [TYPE_I32] = {NULL, least_i32, greatest_i32},
                                                 [TYPE_I64] = {add_i64, least_i64, greatest_i64}};
    return levels[output->type][output->summary == SUMMARY_MIN   ? 1
                                : output->summary == SUMMARY_MAX ? 2
                                                                 : 0];
}

static void divide_by_block(const Summarizer *summarizer, void *values) {
    for (int64_t i = 0; i < summarizer->output->trial_elements; i++) {
        if (summarizer->output->type == TYPE_F32) {
            ((float *)values)[i] /= (float)summarizer->block;
        } else {
            ((double *)values)[i] /= (double)summarizer->block;
        }
    }
}

// Totals combine as the carries of a binary counter do, and all of them at the block's end.
static void push_total(Summarizer *summarizer, const char *total, int64_t count) {
    const Output *output = summarizer->output;
    const int64_t bytes = entry_bytes(output);
    const int64_t after = place_in_block(summarizer) + count;
    int64_t held = summary_partials(output, place_in_block(summarizer));
    memcpy(summarizer->partials + held++ * bytes, total, (size_t)bytes);
    for (; held > (after == summarizer->block ? 1 : summary_partials(output, after)); held--) {
        char *pair = summarizer->partials + (held - 2) * bytes;
        level_for(output)(pair, pair, 1, output->trial_elements);
    }
    if (after == summarizer->block) {
        memcpy(block_result(summarizer), summarizer->partials, (size_t)bytes);
        if (output->summary == SUMMARY_MEAN) {
            divide_by_block(summarizer, block_result(summarizer));
        }
    }
    summarizer->done += count;
}

// The trials whose tree is worked out at once, in the cache.
static int64_t largest_piece(const Output *output) {
    return larger(1, SUMMARY_SCRATCH_BYTES / entry_bytes(output));
}

// Of a power of two of trials.
static const char *total_of(const Summarizer *summarizer, const char *values, int64_t count) {
    const Output *output = summarizer->output;
    if (output->trial_type != output->type) {
        for (int64_t i = 0; i < count * output->trial_elements; i++) {
            ((int64_t *)summarizer->scratch)[i] = ((const int32_t *)values)[i];
        }
        values = summarizer->scratch;
    }
    for (; count > 1; count /= 2, values = summarizer->scratch) {
        level_for(output)(summarizer->scratch, values, count / 2, output->trial_elements);
    }
    return values;
}

// Gives the number of trials that it took.
static int64_t add_piece(Summarizer *summarizer, const char *values, int64_t count) {
    const int64_t most = smaller(count, largest_piece(summarizer->output));
    int64_t piece = 1;
    while (2 * piece <= most && (place_in_block(summarizer) & piece) == 0) {
        piece *= 2;
    }
    push_total(summarizer, total_of(summarizer, values, piece), piece);
    return piece;
}

// The best

struct Contender {
    int64_t key, arrival;
    int64_t slot; // of its value
    char score[8];
};

// An integer that rises with the score. NaN is lowest, and +0 is above -0.
static int64_t key_of(Type type, const char *score) {
    const bool is_wide = type_size(type) == 8;
    const int64_t bits = is_wide ? *(const int64_t *)score : *(const int32_t *)score;
    if (!type_is_float(type)) {
        return bits;
    }
    const int64_t size = bits & (is_wide ? INT64_MAX : INT32_MAX);
    const int64_t infinity = is_wide ? INT64_C(0x7ff0000000000000) : 0x7f800000;
    return size > infinity ? INT64_MIN : bits < 0 ? ~size : size;
}

static bool is_worse(const Contender *a, const Contender *b) {
    return a->key != b->key ? a->key < b->key : a->arrival > b->arrival;
}

static int worst_first(const void *a, const void *b) {
    return is_worse(b, a) - is_worse(a, b);
}

// An array in that order is a heap too.
static void sort_contenders(Summarizer *summarizer) {
    qsort(summarizer->heap, (size_t)summarizer->contenders, sizeof(Contender), worst_first);
}

static void replace_worst(Summarizer *summarizer, Contender newcomer) {
    Contender *heap = summarizer->heap;
    int64_t at = 0;
    for (int64_t child = 1; child < summarizer->contenders; at = child, child = 2 * child + 1) {
        child += child + 1 < summarizer->contenders && is_worse(&heap[child + 1], &heap[child]);
        if (!is_worse(&heap[child], &newcomer)) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = newcomer;
}

static void admit(Summarizer *summarizer, const char *value, const char *score, int64_t key) {
    const Output *output = summarizer->output;
    const bool is_full = summarizer->contenders == output->top;
    Contender newcomer = {key, summarizer->arrivals++,
                          .slot = is_full ? summarizer->heap->slot : summarizer->contenders};
    memcpy(newcomer.score, score, (size_t)type_size(output->score_type));
    memcpy(summarizer->scratch + newcomer.slot * entry_bytes(output), value,
           (size_t)entry_bytes(output));
    if (is_full) {
        replace_worst(summarizer, newcomer);
        return;
    }
    summarizer->heap[summarizer->contenders++] = newcomer;
    if (summarizer->contenders == output->top) {
        sort_contenders(summarizer);
    }
}

static void compete(Summarizer *summarizer, const char *values, const char *scores, int64_t count) {
    const Output *output = summarizer->output;
    const int64_t size = type_size(output->score_type);
    for (int64_t i = 0; i < count; i++) {
        const int64_t key = key_of(output->score_type, scores + i * size);
        if (summarizer->contenders < output->top || key > summarizer->heap->key) {
            admit(summarizer, values + i * entry_bytes(output), scores + i * size, key);
        }
    }
}

static void list_best(Summarizer *summarizer, char *values) {
    const int64_t bytes = entry_bytes(summarizer->output);
    const int64_t size = type_size(summarizer->output->score_type);
    sort_contenders(summarizer);
    for (int64_t rank = 0; rank < summarizer->contenders; rank++) {
        const Contender *contender = &summarizer->heap[summarizer->contenders - 1 - rank];
        memcpy(values + rank * bytes, summarizer->scratch + contender->slot * bytes, (size_t)bytes);
        memcpy(summarizer->scores + rank * size, contender->score, (size_t)size);
    }
}

// The entries are the best of so many trials of one block, or all of them.
static void add_contenders(Summarizer *summarizer, const char *values, const char *scores,
                           int64_t entries, int64_t trials) {
    compete(summarizer, values, scores, entries);
    if (place_in_block(summarizer) + trials == summarizer->block) {
        list_best(summarizer, block_result(summarizer));
        summarizer->contenders = 0;
    }
    summarizer->done += trials;
}

// Both kinds

bool summary_open(Summarizer *summarizer, const Output *output, int64_t block, void *result,
                  Error *error) {
    const size_t bytes = (size_t)entry_bytes(output);
    const size_t top = (size_t)output->top;
    *summarizer = (Summarizer){output, block, .result = result};
    return (summarizer->partials = allocate((size_t)summary_room(output, block), bytes, error)) &&
           (summarizer->scratch =
                allocate(top ? top : (size_t)largest_piece(output), bytes, error)) &&
           (summarizer->scores = allocate(top, sizeof(int64_t), error)) &&
           (summarizer->heap = allocate(top, sizeof(Contender), error));
}

void summary_close(Summarizer *summarizer) {
    free(summarizer->partials);
    free(summarizer->scratch);
    free(summarizer->scores);
    free(summarizer->heap);
}

void summary_add(Summarizer *summarizer, const char *values, const char *scores, int64_t count) {
    const Output *output = summarizer->output;
    for (int64_t done = 0, taken = 0; done < count; done += taken) {
        const char *next = values + done * output->trial_elements * type_size(output->trial_type);
        taken = smaller(count - done, summarizer->block - place_in_block(summarizer));
        if (output->summary == SUMMARY_TOP) {
            add_contenders(summarizer, next, scores + done * type_size(output->score_type), taken,
                           taken);
        } else {
            taken = add_piece(summarizer, next, taken);
        }
    }
}

void summary_add_leaf(Summarizer *summarizer, const char *values, const char *scores,
                      int64_t count) {
    if (summarizer->output->summary == SUMMARY_TOP) {
        add_contenders(summarizer, values, scores, smaller(summarizer->output->top, count), count);
    } else {
        push_total(summarizer, values, count);
    }
}

void summary_pause(Summarizer *summarizer) {
    if (summarizer->output->summary == SUMMARY_TOP) {
        list_best(summarizer, summarizer->partials);
    }
}

void summary_resume(Summarizer *summarizer, int64_t done) {
    summarizer->done = done;
    summarizer->contenders = 0;
    if (summarizer->output->summary == SUMMARY_TOP) {
        compete(summarizer, summarizer->partials, summarizer->scores,
                summary_partials(summarizer->output, place_in_block(summarizer)));
    }
}

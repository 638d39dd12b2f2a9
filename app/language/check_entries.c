// Checks load_each, and loads of the arrays in an .npz: both go along an array's first axis.
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "language/checker.h"

#include <inttypes.h>
#include <string.h>

static bool fold_into_matrix(Checker *checker, const Entries *entries, const char *member,
                             Known *known) {
    const NpyHeader *header = &entries->header;
    const int64_t rows = header->rank < 2 ? 1 : entries->count;
    const int64_t cols = entries->count * entries->entry_items / rows;
    if (!matrix_create(&known->matrix, entries->type, rows, cols, checker->error)) {
        error_prefix(checker->error, "%s: ", entries->name);
        return false;
    }
    if (header->rank > 2 && !checker->workunit->is_traced) {
        log_note("%s: \"%s\" has the shape %s, and is read as %" PRId64 " x %" PRId64,
                 entries->name, member, tuple_text(header->rank, header->shape).text, rows, cols);
    }
    note_loading(checker->workunit, matrix_bytes(&known->matrix), entries_memory(entries));
    known->one_dimensional = header->rank == 1;
    known->boolean = header->kind == 'b';
    return entries_read(entries, 0, entries->count, known->matrix.data, checker->error);
}

bool read_member(Checker *checker, const Reading *reading, Known *known) {
    Entries entries = {0};
    const bool done = entries_open(&entries, reading->path, reading->name, reading->member,
                                   reading->type, reading->table, checker->error) &&
                      fold_into_matrix(checker, &entries, reading->member, known);
    entries_close(&entries);
    return done;
}

static bool check_entry_shape(Checker *checker, const Entries *entries, Known *known) {
    const NpyHeader *header = &entries->header;
    const int64_t cols = header->rank > 1 ? header->shape[header->rank - 1] : 1;
    known->matrix = (Matrix){entries->type, entries->entry_items / cols, cols, NULL};
    known->one_dimensional = header->rank == 2;
    known->boolean = header->kind == 'b';
    if (header->rank < 1 || header->rank > 3) {
        return fail(
            checker->error, CAUSE_INPUT,
            "%s: load_each needs one to three axes, with the trials first, not the shape %s",
            entries->name, tuple_text(header->rank, header->shape).text);
    }
    return entries->entry_items <= MAX_DIMENSION ||
           fail(checker->error, CAUSE_INPUT, "%s: an entry has more than 2^31-1 elements",
                entries->name);
}

// Known before the file is read through, which may take minutes.
static bool check_coverage(Checker *checker, const Series *series) {
    const Workunit *workunit = checker->workunit;
    const int64_t end = series->first + series->entries.count;
    const int64_t last = workunit->first_trial + workunit->trial_count - 1;
    return workunit->trials == NONE || (series->first <= workunit->first_trial && last < end) ||
           fail(checker->error, CAUSE_INPUT,
                "%s has entries for the trials %" PRId64 " to %" PRId64
                ", but none for trial %" PRId64,
                series->entries.name, series->first, end - 1,
                workunit->first_trial < series->first ? workunit->first_trial
                                                      : larger(end, workunit->first_trial));
}

// A part has a slice of the array, and takes the hash of the whole on trust.
static bool check_hash(Checker *checker, const Reading *reading, Known *known) {
    Series *series = known->series;
    if (!digest_series(series, series->first, series->entries.count, known->digest, &series->range,
                       checker->error)) {
        return false;
    }
    if (reading->slice && strcmp(reading->slice, known->digest->text) != 0) {
        return fail(checker->error, CAUSE_INPUT, "%s is not the data that this part was made with",
                    reading->name);
    }
    if (reading->whole) {
        memcpy(known->digest->text, reading->whole, DIGEST_DIGITS);
    }
    return true;
}

bool read_series(Checker *checker, const Reading *reading, Known *known) {
    Series *series = known->series = allocate(1, sizeof *series, checker->error);
    if (!series || !entries_open(&series->entries, reading->path, reading->name, reading->member,
                                 reading->type, reading->table, checker->error)) {
        return false;
    }
    series->first = reading->first;
    note_loading(checker->workunit, entries_memory(&series->entries), series->entries.extra_bytes);
    return check_entry_shape(checker, &series->entries, known) && check_coverage(checker, series) &&
           (checker->workunit->is_traced || check_hash(checker, reading, known));
}

bool check_entry_place(Checker *checker, const Node *load) {
    const Workunit *workunit = checker->workunit;
    if (workunit->trials == NONE && !checker->in_def) {
        return refuse(checker, load->at,
                      "load_each gives each trial its own entry, so it stands inside 'trials'; "
                      "load gives the whole");
    }
    if (load->meaning == MEANING_ENTRY &&
        !check_coverage(checker, workunit->knowns[load->matrix].series)) {
        source_locate(checker->source, load->operands->start, checker->error);
        return false;
    }
    return true;
}

// Matrix Market files as inputs: a banner, a size line, then entries.
//
// Entries add up in f64 or i64 and are then cast once. For f32 and i32 they go straight into a
// matrix of that type, in half the memory; if that could change a bit, the file is read again.
#include "base/numbers.h"
#include "formats/cast.h"
#include "formats/cells.h"
#include "formats/readers.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORDS = 6, BATCH = 64 };

typedef enum Field { FIELD_REAL, FIELD_INTEGER, FIELD_PATTERN } Field;
typedef enum Symmetry { GENERAL, SYMMETRIC, SKEW } Symmetry;

typedef struct Market {
    Lines *lines;
    Error *error;
    Matrix *matrix; // without data, if the entries go to `sparse`
    Sparse *sparse;
    const Type *narrow; // f32 or i32 to store the entries in, or NULL for the file's own type
    bool rounded;       // some entry has lost digits there
    bool needs_wide;    // the reading has stopped, with no error set, to start again without it
    bool coordinate;
    Field field;
    Symmetry symmetry;
    int64_t entries;
    TextCell words[MAX_WORDS]; // of the present line
    int word_count;            // 0 at the end of the file
} Market;

#define refuse(market, ...) fail((market)->error, CAUSE_INPUT, __VA_ARGS__)

// Moves to the next line that has words, which end at a `%` if that starts a comment.
static bool next_words(Market *market, bool comments) {
    Span line;
    do {
        if (!lines_next(market->lines, &line, market->error)) {
            return false;
        }
        Span rest = line;
        TextCell *word = market->words;
        while (word < market->words + MAX_WORDS &&
               cell_next(&rest, BLANKS, ALLOW_D_EXPONENT, word) &&
               !(comments && !word->quoted && *word->text.start == '%')) {
            word++;
        }
        market->word_count = (int)(word - market->words);
    } while (line.start && market->word_count == 0);
    return true;
}

typedef struct Choice {
    const char *word;
    int meaning;
} Choice;

static bool choose(Market *market, int place, const Choice *choices, const char *expected,
                   int *meaning) {
    for (; choices->word; choices++) {
        if (span_is(market->words[place].text, choices->word)) {
            *meaning = choices->meaning;
            return true;
        }
    }
    return refuse(market, "`%s` is not supported: expected %s",
                  cell_excerpt(&market->words[place]).text, expected);
}

static bool read_banner(Market *market) {
    static const Choice objects[] = {{"matrix", 0}, {0}};
    static const Choice layouts[] = {{"array", false}, {"coordinate", true}, {0}};
    static const Choice fields[] = {{"real", FIELD_REAL},
                                    {"double", FIELD_REAL},
                                    {"float", FIELD_REAL},
                                    {"integer", FIELD_INTEGER},
                                    {"unsigned-integer", FIELD_INTEGER},
                                    {"pattern", FIELD_PATTERN},
                                    {0}};
    static const Choice symmetries[] = {
        {"general", GENERAL}, {"symmetric", SYMMETRIC}, {"skew-symmetric", SKEW}, {0}};
    if (!next_words(market, false)) {
        return false;
    }
    Span first = market->words[0].text;
    if (market->word_count != 5 ||
        !(span_is(first, "%%MatrixMarket") || span_is(first, "%MatrixMarket"))) {
        return refuse(market, "expected a banner like `%s`",
                      "%%MatrixMarket matrix coordinate real general");
    }
    int object, layout, field, symmetry;
    if (!choose(market, 1, objects, "matrix", &object) ||
        !choose(market, 2, layouts, "array or coordinate", &layout) ||
        !choose(market, 3, fields, "real, integer or pattern", &field) ||
        !choose(market, 4, symmetries, "general, symmetric or skew-symmetric", &symmetry)) {
        return false;
    }
    market->coordinate = layout;
    market->field = (Field)field;
    market->symmetry = (Symmetry)symmetry;
    return market->coordinate || field != FIELD_PATTERN ||
           refuse(market, "a pattern needs the coordinate format");
}

static inline bool read_number(Market *market, int place, bool is_real, Widest *value) {
    const TextCell *word = &market->words[place];
    if (!word->is_number) {
        return refuse(market, "`%s` is not a number", cell_excerpt(word).text);
    }
    if (is_real && word->number.overflows) {
        return refuse(market, "`%s` is too large for f64; in the file, write inf for an infinity",
                      cell_excerpt(word).text);
    }
    value->real = word->number.value;
    return is_real || decimal_to_integer(&word->number, &value->integer) ||
           refuse(market, "`%s` is not an integer that i64 can hold", cell_excerpt(word).text);
}

static bool read_size(Market *market) {
    if (!next_words(market, true)) {
        return false;
    }
    if (market->word_count != 2 + market->coordinate) {
        return refuse(market, "expected the size line, `ROWS COLUMNS%s`",
                      market->coordinate ? " ENTRIES" : "");
    }
    Widest size[3] = {{0}};
    for (int i = 0; i < 2 + market->coordinate; i++) {
        if (!read_number(market, i, false, &size[i])) {
            return false;
        }
    }
    int64_t rows = size[0].integer, cols = size[1].integer;
    if (market->symmetry != GENERAL && rows != cols) {
        return refuse(market, "a symmetric or skew-symmetric matrix must be square");
    }
    if (size[2].integer < 0 || size[2].integer > MAX_ELEMENTS) {
        return refuse(market, "the number of entries is beyond the limits: 0 to 2^32");
    }
    Type own = market->field == FIELD_REAL ? TYPE_F64 : TYPE_I64;
    *market->matrix = (Matrix){own, rows, cols, NULL};
    if (market->sparse ? !sparse_start(market->sparse, own, rows, cols, market->error)
                       : !matrix_create(market->matrix, market->narrow ? *market->narrow : own,
                                        rows, cols, market->error)) {
        return false;
    }
    market->entries = market->coordinate              ? size[2].integer
                      : market->symmetry == GENERAL   ? rows * cols
                      : market->symmetry == SYMMETRIC ? rows * (rows + 1) / 2
                                                      : rows * (rows - 1) / 2;
    return true;
}

static inline void *address_of(const Market *market, int64_t row, int64_t col) {
    const Matrix *matrix = market->matrix;
    return (char *)matrix->data + (row * matrix->cols + col) * (market->narrow ? 4 : 8);
}

// An element, in the file's own type.
static inline Widest element(const Market *market, int64_t row, int64_t col) {
    const void *at = address_of(market, row, col);
    if (!market->narrow) {
        return *(const Widest *)at;
    }
    double value = *market->narrow == TYPE_F32 ? (double)*(const float *)at : *(const int32_t *)at;
    return market->field == FIELD_REAL ? (Widest){.real = value}
                                       : (Widest){.integer = (int64_t)value};
}

static bool give_up_narrow(Market *market) {
    market->needs_wide = true;
    return false;
}

static inline bool set_element(Market *market, int64_t row, int64_t col, Widest value) {
    void *at = address_of(market, row, col);
    if (!market->narrow) {
        *(Widest *)at = value;
        return true;
    }
    if (market->field != FIELD_REAL) {
        bool exact = *market->narrow == TYPE_I32 ||
                     (value.integer >= -(1 << FLT_MANT_DIG) && value.integer <= 1 << FLT_MANT_DIG);
        return (exact && store_integer(*market->narrow, at, 0, value.integer)) ||
               give_up_narrow(market);
    }
    if (!store_real(*market->narrow, at, 0, value.real)) {
        return give_up_narrow(market);
    }
    double stored = element(market, row, col).real;
    market->rounded |= stored != value.real;
    return stored != 0 || value.real == 0 || give_up_narrow(market); // 0 must mean "not listed"
}

static bool mirror_value(Market *market, Widest *value) {
    if (market->symmetry == SKEW && market->field == FIELD_REAL) {
        value->real = value->real == 0 ? 0 : -value->real;
    } else if (market->symmetry == SKEW &&
               __builtin_sub_overflow(0, value->integer, &value->integer)) {
        return refuse(market, "i64 cannot hold the mirror of -2^63");
    }
    return true;
}

static bool mirror(Market *market, int64_t row, int64_t col) {
    Widest value = element(market, row, col);
    return mirror_value(market, &value) && set_element(market, col, row, value);
}

static bool next_entry(Market *market) {
    if (!next_words(market, true)) {
        return false;
    }
    if (market->word_count == 0) {
        return refuse(market, "the file ends after %" PRId64 " of its %" PRId64 " entries",
                      market->lines->values, market->entries);
    }
    int expected = !market->coordinate ? 1 : market->field == FIELD_PATTERN ? 2 : 3;
    static const char *const forms[] = {"one value a line, column by column", "`ROW COLUMN`",
                                        "`ROW COLUMN VALUE`"};
    market->lines->values++;
    return market->word_count == expected || refuse(market, "expected %s", forms[expected - 1]);
}

static bool read_array(Market *market) {
    for (int64_t col = 0; col < market->matrix->cols; col++) {
        int64_t row = market->symmetry == GENERAL ? 0 : col;
        if (market->symmetry == SKEW) {
            set_element(market, row++, col, (Widest){0});
        }
        for (; row < market->matrix->rows; row++) {
            Widest value;
            if (!next_entry(market) ||
                !read_number(market, 0, market->field == FIELD_REAL, &value) ||
                !set_element(market, row, col, value) ||
                (market->symmetry != GENERAL && !mirror(market, row, col))) {
                return false;
            }
        }
    }
    return true;
}

static inline bool read_index(Market *market, int place, int64_t count, int64_t *index) {
    Widest number;
    if (!read_number(market, place, false, &number)) {
        return false;
    }
    if (number.integer < 1 || number.integer > count) {
        return refuse(market, "%s %" PRId64 " is outside 1 to %" PRId64, place ? "column" : "row",
                      number.integer, count);
    }
    *index = number.integer - 1;
    return true;
}

// Either triangle may give an entry. Were both to, it could mean their sum or a repetition.
static bool refuse_both_triangles(Market *market, int64_t row, int64_t col) {
    return refuse(market,
                  "both (%" PRId64 ", %" PRId64 ") and its mirror are listed; list one triangle, "
                  "or write `general` in the banner",
                  row + 1, col + 1);
}

static bool check_symmetry(Market *market, int64_t row, int64_t col, Widest value) {
    if (market->symmetry == GENERAL ||
        (market->field == FIELD_REAL ? value.real == 0 : value.integer == 0)) {
        return true;
    }
    if (row == col) {
        return market->symmetry == SYMMETRIC ||
               refuse(market, "a skew-symmetric matrix has only zeros on its diagonal");
    }
    return market->sparse || element(market, col, row).integer == 0 ||
           refuse_both_triangles(market, row, col);
}

typedef struct Entry {
    int64_t row, col, line;
    Widest value;
} Entry;

static bool read_entry(Market *market, Entry *entry) {
    entry->value.integer = 1;
    if (!next_entry(market) || !read_index(market, 0, market->matrix->rows, &entry->row) ||
        !read_index(market, 1, market->matrix->cols, &entry->col)) {
        return false;
    }
    entry->line = market->lines->number;
    return market->field == FIELD_PATTERN ||
           read_number(market, 2, market->field == FIELD_REAL, &entry->value);
}

static bool add_entry(Market *market, const Entry *entry) {
    Widest value = entry->value, total = element(market, entry->row, entry->col);
    market->lines->number = entry->line;
    if (!check_symmetry(market, entry->row, entry->col, value)) {
        return false;
    }
    if (market->rounded && total.integer != 0) {
        return give_up_narrow(market);
    }
    if (market->field == FIELD_REAL) {
        total.real += value.real;
    } else if (__builtin_add_overflow(total.integer, value.integer, &total.integer)) {
        return refuse(market, "i64 cannot hold the sum of this entry and its duplicates");
    }
    return set_element(market, entry->row, entry->col, total);
}

// A total that starts at +0 is never -0, so for both types "zero" is "no bit set".
static bool mirror_all(Market *market) {
    for (int64_t row = 0; row < market->matrix->rows; row++) {
        for (int64_t col = 0; col < market->matrix->cols; col++) {
            if (element(market, row, col).integer != 0 && !mirror(market, row, col)) {
                return false;
            }
        }
    }
    return true;
}

static bool read_coordinates(Market *market) {
    memset(market->matrix->data, 0, matrix_bytes(market->matrix));
    // Entries land all over the matrix. Fetching a batch's places ahead halves the time.
    Entry batch[BATCH];
    for (int64_t left = market->entries; left > 0; left -= BATCH) {
        int64_t count = smaller(left, BATCH);
        for (int i = 0; i < count; i++) {
            if (!read_entry(market, &batch[i])) {
                return false;
            }
            __builtin_prefetch(address_of(market, batch[i].row, batch[i].col));
            if (market->symmetry != GENERAL) {
                __builtin_prefetch(address_of(market, batch[i].col, batch[i].row));
            }
        }
        for (int i = 0; i < count; i++) {
            if (!add_entry(market, &batch[i])) {
                return false;
            }
        }
    }
    return market->symmetry == GENERAL || mirror_all(market);
}

static bool read_sparse_entries(Market *market) {
    bool read = market->coordinate ||
                refuse(market, "the array format is dense; read it with load, not load_sparse");
    for (int64_t i = 0; read && i < market->entries; i++) {
        Entry entry;
        read = read_entry(market, &entry) &&
               check_symmetry(market, entry.row, entry.col, entry.value) &&
               sparse_add(market->sparse, entry.row, entry.col, entry.value, market->error);
    }
    return read;
}

static bool read_market(Market *market) {
    return read_banner(market) && read_size(market) &&
           (market->sparse       ? read_sparse_entries(market)
            : market->coordinate ? read_coordinates(market)
                                 : read_array(market)) &&
           next_words(market, true) &&
           (market->word_count == 0 ||
            refuse(market, "more than the %" PRId64 " entries that the size line gives",
                   market->entries));
}

bool mtx_read(Lines *lines, const Type *type, Matrix *matrix, FileTraits *traits, Error *error) {
    const Market wide = {.lines = lines, .error = error, .matrix = matrix};
    Market market = wide;
    market.narrow = type && type_size(*type) == 4 ? type : NULL;
    bool done = read_market(&market);
    if (market.needs_wide) {
        traits->extra_bytes = matrix_bytes(matrix);
        matrix_free(matrix);
        market = wide;
        done = lines_rewind(lines, error) && read_market(&market);
    }
    if (!done) {
        return false;
    }
    lines->number = 0;
    return !type || matrix_cast(matrix, *type, error);
}

static int by_place(const void *first, const void *second) {
    const SparseEntry *a = first;
    const SparseEntry *b = second;
    return a->row != b->row ? a->row - b->row : a->col - b->col;
}

static bool mirror_entries(Market *market) {
    Sparse *sparse = market->sparse;
    const size_t listed = sparse->count;
    for (size_t i = 0; i < listed; i++) {
        const SparseEntry entry = sparse->entries[i];
        SparseEntry image = {entry.col, entry.row, entry.value};
        if (entry.row == entry.col) {
            continue;
        }
        if (bsearch(&image, sparse->entries, listed, sizeof image, by_place)) {
            return refuse_both_triangles(market, entry.row, entry.col);
        }
        if (!mirror_value(market, &image.value) ||
            !sparse_add(sparse, image.row, image.col, image.value, market->error)) {
            return false;
        }
    }
    return sparse_gather(sparse, market->error);
}

bool mtx_read_sparse(Lines *lines, Sparse *sparse, Error *error) {
    Market market = {.lines = lines, .error = error, .matrix = &(Matrix){0}, .sparse = sparse};
    if (!read_market(&market)) {
        return false;
    }
    lines->number = 0;
    return sparse_gather(sparse, error) && (market.symmetry == GENERAL || mirror_entries(&market));
}

// Checks products with a sparse factor, and lays that factor out in the arrays that kernels read.
#include "base/memory.h"
#include "base/numbers.h"
#include "language/checker.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

// The arrays of one ACTION_SPARSE, as they are filled.
typedef struct Layout {
    int32_t known; // of the structure; the values follow
    int32_t *starts, *columns;
    Matrix values;
    int64_t rows, entries;
} Layout;

static bool add_row_known(Checker *checker, Type type, int64_t length, Matrix *matrix) {
    Known *known = add_known(checker);
    if (!known || !matrix_create(&known->matrix, type, 1, length, checker->error)) {
        return false;
    }
    known->is_input = true;
    note_loading(checker->workunit, matrix_bytes(&known->matrix), 0);
    *matrix = known->matrix;
    memset(matrix->data, 0, matrix_bytes(matrix));
    return true;
}

// No array is empty, so a matrix with no entries gets some that no row has.
static bool start_layout(Checker *checker, Type type, int64_t rows, int64_t entries,
                         Layout *layout) {
    const int64_t padded = round_up(larger(1, entries), SPARSE_PADDED_TO);
    Matrix structure;
    *layout = (Layout){.known = (int32_t)checker->workunit->known_count};
    if (!add_row_known(checker, TYPE_I32, sparse_columns_start(rows) + padded, &structure) ||
        !add_row_known(checker, type, padded, &layout->values)) {
        return false;
    }
    layout->starts = structure.data;
    layout->columns = layout->starts + sparse_columns_start(rows);
    return true;
}

static void add_entry(Layout *layout, int32_t column, Widest value) {
    layout->columns[layout->entries] = column;
    store_exactly(layout->values.type, layout->values.data, layout->entries++, value);
}

static void end_row(Layout *layout) {
    layout->starts[++layout->rows] = (int32_t)layout->entries;
}

static void finish_layout(Checker *checker, const Layout *layout, int64_t depth, int32_t next) {
    assert(layout->rows > 0);
    SparseShape shape = {.depth = (int32_t)depth,
                         .mean_length = (int32_t)divide_up(layout->entries, layout->rows)};
    for (int64_t row = 0; row < layout->rows; row++) {
        shape.longest =
            (int32_t)larger(shape.longest, layout->starts[row + 1] - layout->starts[row]);
    }
    checker->workunit->knowns[layout->known].factor =
        (SparseFactor){(int32_t)layout->rows, shape, next};
}

// A sparse matrix or its transpose, with the entries in row-major order.
typedef struct Oriented {
    const SparseEntry *entries;
    int64_t count, rows, cols;
    Type type;
    bool turned;
} Oriented;

// Of the row that starts at the entry `first`.
static int64_t row_length(const Oriented *matrix, int64_t row, int64_t first) {
    const SparseEntry *entries = matrix->entries;
    int64_t end = first;
    while (end < matrix->count && (matrix->turned ? entries[end].col : entries[end].row) == row) {
        end++;
    }
    return end - first;
}

static int64_t runs_in(int64_t length) {
    return larger(1, divide_up(length, PRODUCT_RUN));
}

// Each run of a long row becomes a row of its own.
static void lay_out_runs(const Oriented *matrix, Layout *layout) {
    for (int64_t row = 0; row < matrix->rows; row++) {
        const int64_t length = row_length(matrix, row, layout->entries);
        for (int64_t k = 0; k < length; k++) {
            const SparseEntry *entry = &matrix->entries[layout->entries];
            if (k > 0 && k % PRODUCT_RUN == 0) {
                end_row(layout);
            }
            add_entry(layout, matrix->turned ? entry->row : entry->col, entry->value);
        }
        end_row(layout);
    }
}

// A second factor, of ones, adds up the runs of each row from first to last.
static bool add_joining_factor(Checker *checker, const Oriented *matrix, int64_t runs) {
    const Widest one = type_is_float(matrix->type) ? (Widest){.real = 1} : (Widest){.integer = 1};
    Layout layout;
    if (!start_layout(checker, matrix->type, matrix->rows, runs, &layout)) {
        return false;
    }
    for (int64_t row = 0, first = 0; row < matrix->rows; row++) {
        const int64_t length = row_length(matrix, row, first);
        for (int64_t run = 0; run < runs_in(length); run++) {
            add_entry(&layout, (int32_t)layout.entries, one);
        }
        end_row(&layout);
        first += length;
    }
    finish_layout(checker, &layout, runs, NONE);
    checker->workunit->knowns[layout.known].factor.shape.adds_runs = true;
    return true;
}

static bool add_factors(Checker *checker, const Oriented *matrix) {
    int64_t runs = 0;
    for (int64_t row = 0, first = 0; row < matrix->rows; row++) {
        const int64_t length = row_length(matrix, row, first);
        runs += runs_in(length);
        first += length;
    }
    Layout layout;
    if (!start_layout(checker, matrix->type, runs, matrix->count, &layout)) {
        return false;
    }
    lay_out_runs(matrix, &layout);
    const bool has_long_row = runs > matrix->rows;
    finish_layout(checker, &layout, matrix->cols,
                  has_long_row ? (int32_t)checker->workunit->known_count : NONE);
    return !has_long_row || add_joining_factor(checker, matrix, runs);
}

// Each way round is laid out when it is first needed.
static bool find_factors(Checker *checker, int32_t known, bool turned, int32_t *first) {
    *first = checker->workunit->knowns[known].factors[turned];
    if (*first != NONE) {
        return true;
    }
    *first = checker->workunit->knowns[known].factors[turned] =
        (int32_t)checker->workunit->known_count;
    const Sparse *sparse = checker->workunit->knowns[known].sparse;
    SparseEntry *by_columns = turned ? sparse_by_columns(sparse, checker->error) : NULL;
    const Oriented matrix = {turned ? by_columns : sparse->entries,
                             (int64_t)sparse->count,
                             turned ? sparse->cols : sparse->rows,
                             turned ? sparse->rows : sparse->cols,
                             sparse->type,
                             turned};
    const bool added = (!turned || by_columns) && add_factors(checker, &matrix);
    free(by_columns);
    return added;
}

bool check_sparse_product(Checker *checker, Node *node) {
    const Node *sparse = sparse_operand(node);
    const bool is_left = sparse == node->operands;
    const Node *dense = is_left ? sparse->next : node->operands;
    const Type type = sparse->shape.type;
    if (dense->meaning == MEANING_SPARSE) {
        return refuse(checker, node->at,
                      "one factor must be dense; multiply by each in turn, as in S @ (T @ X)");
    }
    if (dense->shape.type != type) {
        return refuse(checker, node->at,
                      "'@' needs one type, not a sparse %s and %s; give load_sparse the type %s",
                      type_name(type), type_name(dense->shape.type), type_name(dense->shape.type));
    }
    return set_shape(checker, node, node->operands->shape.rows, node->operands->next->shape.cols,
                     type) &&
           find_factors(checker, sparse->matrix, sparse->transposed == is_left, &node->matrix);
}

#include "cli/display.h"

#include "base/numbers.h"
#include "cli/quantiles.h"
#include "job/result.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EDGE = 3, LINE_WIDTH = 100, SMALL_RESULT = 40 };
enum { MOST_CORNERS = 8 * EDGE * EDGE * EDGE };
_Static_assert((int)MOST_CORNERS >= (int)SMALL_OUTPUT, "a small output's averages must fit");

// An array, or its average over trials, as a stack of grids.
typedef struct Table {
    Values *values;
    bool averaged, exact;
    Summary combined;           // how its blocks are, unless they are averaged or shown one by one
    const Quantiles *quantiles; // of all cells, to show in place of their averages; or NULL
    int rank;
    const int64_t *shape;
    int64_t grids, rows, cols;
    bool corners_only;
    int width;                      // of the widest cell
    Average averages[MOST_CORNERS]; // of the cells that are shown
    int average_count;
} Table;

typedef struct Cell {
    char text[80];
} Cell;

// A NaN that the host made has a sign, which means nothing.
static double unsigned_nan(double value) {
    return isnan(value) ? NAN : value;
}

// The mean goes as far as the error's second digit.
static Cell average_cell(Average average) {
    Cell cell;
    double mean = unsigned_nan(average.mean);
    double error = unsigned_nan(average.standard_error);
    double decimals = 1 - floor(log10(error));
    if (decimals > -6 && decimals < 10 && fabs(mean) < 1e15) {
        int places = (int)fmax(decimals, 0);
        snprintf(cell.text, sizeof cell.text, "%.*f +/- %.*f", places, mean, places, error);
    } else {
        double digits = floor(log10(fabs(mean))) + 1 + decimals;
        snprintf(cell.text, sizeof cell.text, "%.*g +/- %.2g", (int)fmin(fmax(digits, 2), 15), mean,
                 error);
    }
    return cell;
}

static Cell combined_cell(const Table *table, Average total) {
    Cell cell;
    if (type_is_float(table->values->array->type)) {
        snprintf(cell.text, sizeof cell.text, "%.7g", unsigned_nan((double)total.sum));
    } else {
        snprintf(cell.text, sizeof cell.text, "%" PRId64, total.integer);
    }
    return cell;
}

static Cell cell_at(const Table *table, int64_t index) {
    Cell cell;
    if (table->quantiles) {
        const double *at = table->quantiles[index].at;
        snprintf(cell.text, sizeof cell.text, "%.5g [%.5g, %.5g]", unsigned_nan(at[MEDIAN]),
                 unsigned_nan(at[0]), unsigned_nan(at[QUANTILE_COUNT - 1]));
    } else if (table->averaged || table->combined) {
        const Average *average = table->averages;
        while (average->index != index) {
            average++;
        }
        cell = table->averaged ? average_cell(*average) : combined_cell(table, *average);
    } else if (table->exact || !type_is_float(table->values->array->type)) {
        snprintf(cell.text, sizeof cell.text, "%s", exact_text(table->values, index).text);
    } else {
        snprintf(cell.text, sizeof cell.text, "%.7g", value_at(table->values, index));
    }
    return cell;
}

static int64_t next_shown(const Table *table, int64_t index, int64_t length) {
    return table->corners_only && index + 1 == EDGE ? larger(EDGE, length - EDGE) : index + 1;
}

static bool skips_after(const Table *table, int64_t index, int64_t length) {
    return next_shown(table, index, length) != index + 1;
}

static void list_average(Table *table, int64_t index) {
    table->averages[table->average_count++].index = index;
}

static void widen_for_cell(Table *table, int64_t index) {
    table->width = (int)larger(table->width, (int64_t)strlen(cell_at(table, index).text));
}

static void visit_shown(Table *table, void (*visit)(Table *, int64_t index)) {
    for (int64_t grid = 0; grid < table->grids; grid = next_shown(table, grid, table->grids)) {
        for (int64_t row = 0; row < table->rows; row = next_shown(table, row, table->rows)) {
            for (int64_t col = 0; col < table->cols; col = next_shown(table, col, table->cols)) {
                visit(table, (grid * table->rows + row) * table->cols + col);
            }
        }
    }
}

// A long row goes on in lines that are indented further.
static void print_row(const Table *table, int64_t first) {
    int64_t each_line = larger(LINE_WIDTH / (table->width + 2), 1);
    int64_t printed = 0;
    for (int64_t col = 0; col < table->cols; col = next_shown(table, col, table->cols)) {
        if (printed > 0 && printed % each_line == 0) {
            fputs(table->rank > 1 ? "\n  " : "\n", stdout);
        }
        printf("  %*s%s", table->width, cell_at(table, first + col).text,
               skips_after(table, col, table->cols) ? "  ..." : "");
        printed++;
    }
    putchar('\n');
}

static void print_grid_index(const Table *table, int64_t grid) {
    int64_t stride = table->grids;
    printf("  [");
    for (int axis = 0; axis < table->rank - 2; axis++) {
        stride /= table->shape[axis];
        printf("%" PRId64 ", ", grid / stride % table->shape[axis]);
    }
    puts(":, :]");
}

static void print_grids(Table *table) {
    if (table->combined) {
        visit_shown(table, list_average);
        values_combine(table->values, table->combined, table->averages, table->average_count);
    } else if (table->averaged && !table->quantiles) {
        visit_shown(table, list_average);
        values_average(table->values, table->averages, table->average_count);
    }
    visit_shown(table, widen_for_cell);
    for (int64_t grid = 0; grid < table->grids; grid = next_shown(table, grid, table->grids)) {
        if (table->grids > 1) {
            print_grid_index(table, grid);
        }
        for (int64_t row = 0; row < table->rows; row = next_shown(table, row, table->rows)) {
            print_row(table, (grid * table->rows + row) * table->cols);
            fputs(skips_after(table, row, table->rows) ? "  ...\n" : "", stdout);
        }
        fputs(skips_after(table, grid, table->grids) ? "  ...\n" : "", stdout);
    }
}

static void print_range(Values *values) {
    int64_t count = array_elements(values->array);
    int64_t nans = 0;
    double low = INFINITY;
    double high = -INFINITY;
    long double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = value_at(values, i);
        if (isnan(value)) {
            nans++;
        } else {
            low = value < low ? value : low;
            high = value > high ? value : high;
            sum += value;
        }
    }
    if (nans < count) {
        printf(", all values from %.10g to %.10g with mean %.7g", low, high,
               unsigned_nan((double)(sum / (count - nans))));
    }
}

static Table table_of(Values *values, int64_t trials, Summary summary, Detail detail) {
    const Array *array = values->array;
    Table table = {.values = values,
                   .exact = detail == DETAIL_ALL,
                   .rank = array->rank,
                   .shape = array->shape,
                   .grids = 1,
                   .rows = 1,
                   .cols = 1};
    if ((trials > 0 || (summary && summary != SUMMARY_TOP)) && detail != DETAIL_ALL) {
        table.averaged = array->shape[0] > 1 && (trials > 0 || summary == SUMMARY_MEAN);
        table.combined = array->shape[0] > 1 && !table.averaged ? summary : SUMMARY_NONE;
        table.rank--;
        table.shape++;
    }
    for (int axis = 0; axis < table.rank; axis++) {
        int from_end = table.rank - 1 - axis;
        *(from_end == 0   ? &table.cols
          : from_end == 1 ? &table.rows
                          : &table.grids) *= table.shape[axis];
    }
    table.corners_only =
        detail != DETAIL_ALL && table.grids * table.rows * table.cols > SMALL_OUTPUT;
    return table;
}

static void print_nans(const Archive *result, Values *values, bool has_rows) {
    const Nans nans = count_nans(values);
    if (nans.count > 0) {
        printf(", %" PRId64 " NaN", nans.count);
    }
    if (nans.count > 0 && has_rows) {
        printf(" (first in %strial %" PRId64 ")",
               summary_of(result, values->array) ? "the block from " : "",
               trial_of_row(result, values->array, nans.first_row));
    }
}

static void print_kind(const Archive *result, const Table *table, Summary summary) {
    const Array *array = table->values->array;
    if (!summary && table->averaged) {
        printf(", mean +/- standard error over %" PRId64 " trials", array->shape[0]);
    } else if (summary) {
        printf(", %s%s %s %" PRId64 " block%s of %" PRId64 " trials", summary_words[summary],
               table->averaged ? " +/- standard error" : "",
               table->rank == array->rank && array->shape[0] > 1 ? "of each of" : "over",
               array->shape[0], array->shape[0] == 1 ? "" : "s", result_block(result));
    }
    fputs(summary == SUMMARY_TOP ? ", best first" : "", stdout);
}

static void print_quantiles(Table *table) {
    Error error = {0};
    Quantiles *quantiles = values_quantiles(table->values, &error);
    printf("  median [2.5%%, 97.5%%]%s%s\n", quantiles ? "" : ": ", error.message);
    table->quantiles = quantiles;
    if (quantiles) {
        print_grids(table);
    }
    free(quantiles);
}

void display_output(const Archive *result, const Array *array, Values *values, Detail detail) {
    const int64_t trials = trials_of(result, array);
    const Summary summary = summary_of(result, array);
    values_select(values, array);
    printf("%s: %s", array->name, type_name(array->type));
    if (array->rank > 0) {
        printf(" %s", tuple_text(array->rank, array->shape).text);
    }
    if (array_elements(array) == 0) {
        putchar('\n');
        return;
    }
    Table table = table_of(values, trials, summary, detail);
    if (table.corners_only) {
        print_range(values);
    }
    if (table.corners_only || trials > 0 || summary) {
        print_nans(result, values, trials > 0 || summary);
    }
    if (table.corners_only && detail == DETAIL_SMALL) {
        putchar('\n');
        return;
    }
    print_kind(result, &table, summary);
    if (table.rank == 0 && !table.averaged && !table.combined) {
        printf(" = %s\n", exact_text(values, 0).text);
    } else {
        putchar('\n');
        print_grids(&table);
    }
    if (trials > 1 && detail == DETAIL_CORNERS && !table.corners_only) {
        print_quantiles(&table);
    }
}

void display_outputs(const Archive *result, Values *values, Detail detail) {
    for (size_t i = 0; i < result->count; i++) {
        if (detail == DETAIL_SMALL && i == SMALL_RESULT) {
            printf("and %zu more outputs, which `lockstep show` prints\n", result->count - i);
            break;
        }
        display_output(result, &result->arrays[i], values, detail);
    }
}

bool display_file(const char *path, Error *error) {
    ArchiveReader *reader = archive_open_unknown(path, true, error);
    Values values = {0};
    const bool opened = reader && values_in_file(&values, reader, error);
    if (opened) {
        display_outputs(archive_outline(reader), &values, DETAIL_SMALL);
    }
    values_free(&values);
    archive_close(reader);
    return opened && !values.failed;
}

// NumPy's .npy as an input.
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/cast.h"
#include "formats/npy_header.h"
#include "formats/readers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Items converted at a time. Column-major data needs many columns at once to fill cache lines.
enum { PIECE_ITEMS = 1 << 19 };

static double half_value(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31);
    double fraction = (double)(bits & 1023);
    double magnitude = exponent == 0   ? fraction * 0x1p-24
                       : exponent < 31 ? (1024 + fraction) * (1 << exponent) * 0x1p-25
                       : fraction == 0 ? INFINITY
                                       : NAN;
    return bits >> 15 ? -magnitude : magnitude;
}

// `item` has 8 readable bytes, whatever its size.
static inline Widest item_value(const NpyHeader *header, const char *item) {
    uint64_t word;
    memcpy(&word, item, sizeof word);
    int spare = 64 - 8 * header->item_size;
    uint64_t high = header->big_endian ? __builtin_bswap64(word) : word << spare;
    uint64_t bits = high >> spare;
    switch (header->kind) {
    case 'i': return (Widest){.integer = (int64_t)high >> spare};
    case 'b': return (Widest){.integer = bits != 0};
    case 'f':
        if (header->item_size == 4) {
            float single;
            memcpy(&single, &bits, sizeof single);
            return (Widest){.real = single};
        }
        if (header->item_size == 2) {
            return (Widest){.real = half_value(bits)};
        }
    }
    return (Widest){.integer = (int64_t)bits}; // unsigned, or the bits of an f64
}

static inline bool store_item(const NpyHeader *header, const char *item, Matrix *matrix,
                              int64_t index, Error *error) {
    Widest value = item_value(header, item);
    if (header->kind == 'u' && value.integer < 0) {
        return fail(error, CAUSE_INPUT, "%" PRIu64 " is beyond i64, the type that u64 is read as",
                    (uint64_t)value.integer);
    }
    return store_widest(matrix, index, header->kind == 'f', value, error);
}

// The file is a series of runs, rows or columns. A piece is `runs` whole runs, or a part of one.
typedef struct Piece {
    int64_t first_run, runs, first_item, items;
} Piece;

static bool convert_piece(NpyHeader header, const char *bytes, Piece piece, Matrix *matrix,
                          Error *error) {
    int64_t item_step = header.fortran_order ? matrix->cols : 1;
    for (int64_t item = 0; item < piece.items; item++) {
        int64_t index = (piece.first_item + item) * item_step + piece.first_run;
        for (int64_t run = 0; run < piece.runs; run++) {
            const char *from = bytes + (run * piece.items + item) * header.item_size;
            if (!store_item(&header, from, matrix, index + run, error)) {
                return false;
            }
        }
    }
    return true;
}

bool npy_convert(const NpyHeader *header, const char *bytes, Matrix *matrix, Error *error) {
    NpyHeader in_order = *header;
    in_order.fortran_order = false;
    return convert_piece(in_order, bytes, (Piece){0, 1, 0, matrix->rows * matrix->cols}, matrix,
                         error);
}

static bool read_converting(ReadExactly *read, void *context, const NpyHeader *header,
                            Matrix *matrix, Error *error) {
    int64_t runs = header->fortran_order ? matrix->cols : 1; // row-major data is one long run
    int64_t length = matrix->rows * matrix->cols / runs;
    int64_t room = smaller(runs * length, PIECE_ITEMS);
    int64_t runs_at_once = larger(room / length, 1);
    char *bytes = allocate((size_t)room + NPY_SPARE_ITEMS, (size_t)header->item_size, error);
    bool done = bytes != NULL;
    for (int64_t run = 0; done && run < runs; run += runs_at_once) {
        for (int64_t item = 0; done && item < length; item += room) {
            Piece piece = {run, smaller(runs_at_once, runs - run), item,
                           smaller(room, length - item)};
            size_t size = (size_t)(piece.runs * piece.items * header->item_size);
            done = read(context, bytes, size, error) &&
                   convert_piece(*header, bytes, piece, matrix, error);
        }
    }
    free(bytes);
    return done;
}

bool npy_expect_end(Source *source, Error *error) {
    char byte;
    size_t got = 0;
    return source_read(source, &byte, 1, &got, error) &&
           (got == 0 || fail(error, CAUSE_INPUT, "more data follows the array"));
}

Type npy_own_type(const NpyHeader *header) {
    Type own;
    npy_native_type(header, &own);
    return header->kind == 'u' && header->item_size == 4 ? TYPE_I64 : own;
}

bool npy_read_values(ReadExactly *read, void *context, const NpyHeader *header, const Type *type,
                     Matrix *matrix, Error *error) {
    if (header->rank > 2) {
        return fail(error, CAUSE_INPUT, "the shape %s is not a matrix; reshape it to two axes",
                    tuple_text(header->rank, header->shape).text);
    }
    int64_t rows = header->rank == 2 ? header->shape[0] : 1;
    int64_t cols = header->rank > 0 ? header->shape[header->rank - 1] : 1;
    if (!matrix_create(matrix, type ? *type : npy_own_type(header), rows, cols, error)) {
        return false;
    }
    Type native;
    return npy_native_type(header, &native) && matrix->type == native && !header->fortran_order
               ? read(context, matrix->data, matrix_bytes(matrix), error)
               : read_converting(read, context, header, matrix, error);
}

bool npy_read(Source *source, const Type *type, Matrix *matrix, FileTraits *traits, Error *error) {
    NpyHeader header;
    if (!npy_header_read(source_read_exactly, source, &header, error)) {
        return false;
    }
    *traits = (FileTraits){.one_dimensional = header.rank == 1, .boolean = header.kind == 'b'};
    return npy_read_values(source_read_exactly, source, &header, type, matrix, error) &&
           npy_expect_end(source, error);
}

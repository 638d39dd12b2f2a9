// What a Workunit holds. Private to this folder.
#pragma once
#include "formats/entries.h"
#include "formats/sparse.h"
#include "language/syntax.h"
#include "language/workunit.h"

// Below this trial, t + 1 fits the one word of the counter that is the stream's own.
#define NEAR_TRIALS INT64_C(4294967295)

enum { DIGEST_DIGITS = 64 };

typedef struct Digest {
    char text[DIGEST_DIGITS + 1];
} Digest;

// What a Known of a sparse matrix's structure adds to it. The next Known has the values.
typedef struct SparseFactor {
    int32_t rows;
    SparseShape shape;
    int32_t next; // the factor that multiplies this one's result, or NONE
} SparseFactor;

typedef struct Extremes {
    Number low, high;
} Extremes;

// The array of a load_each.
typedef struct Series {
    Entries entries;
    int64_t first;  // the trial that takes its first entry
    Extremes range; // of its finite values
} Series;

// A loaded file, a literal, or an array of a sparse factor.
typedef struct Known {
    Matrix
        matrix; // without data for a sparse file or a placeholder; for a series, one entry's shape
    Digest *digest; // of a file's values; else NULL
    bool is_input;  // it comes from a file

    const Matrix *placeholder; // or NULL
    Series *series;            // or NULL
    Sparse *sparse;            // or NULL
    int32_t factors[2];        // the first for a product with it, and with its transpose; or NONE
    SparseFactor factor;

    bool one_dimensional;  // a 1-D .npy, which is read as a row
    bool boolean;          // a .npy of bools, whatever type it is cast to
    Form load_form;        // of the call that read the file,
    const Node *arguments; // and its arguments after the name
    int32_t earlier;       // the Known that was read from the same file before, or NONE
} Known;

typedef struct Input {
    const Name *name;
    char *path;
    int32_t last_known; // the latest matrix that was read from it, or NONE
} Input;

// A call that has been written out.
typedef struct Call {
    const Name *function;
    int32_t at;
    int32_t outer;   // the call whose body holds it, from 1; or 0
    bool is_library; // its body is a text of the library
} Call;

struct Workunit {
    SourceText source;
    Syntax syntax;
    Syntax library; // parsed at its first use
    Call *calls;
    size_t call_count, call_capacity;
    bool is_traced;
    Known *knowns;
    size_t known_count, known_capacity;
    Input *inputs;
    size_t input_count, input_capacity;
    uint64_t loaded_bytes, loading_bytes; // of all loaded files, and the peak on the way there
    int64_t seed;
    int32_t trials; // its clause, or NONE
    int64_t first_trial, trial_count, block;
    Digest digest;
};

bool require_trial_range(int64_t first, int64_t count, Error *error);

// Sets the digests of the loaded files and of the whole.
void digest_workunit(Workunit *workunit);

// The hash of the entries of so many trials. `range` may be NULL.
bool digest_series(const Series *series, int64_t first, int64_t count, Digest *digest,
                   Extremes *range, Error *error);

// Adds the calls that led to a statement, from its own on, to a message.
void describe_calls(const Workunit *workunit, int32_t call, Error *error);

// What a Workunit holds. Private to this folder.
#pragma once
#include "language/syntax.h"
#include "language/workunit.h"

// Trial numbers stay below this, so that t + 1 fits the 32 bits of a random stream.
#define TRIAL_LIMIT INT64_C(4294967295)

enum { DIGEST_DIGITS = 64, OWN_TYPE = TYPE_COUNT };

typedef struct Digest {
    char text[DIGEST_DIGITS + 1];
} Digest;

// A loaded file or a literal.
typedef struct Known {
    Matrix matrix;
    int32_t last_use; // the last clause that needs its values, or NONE
    Digest *digest;   // of a file's values; NULL for a literal

    bool one_dimensional; // a 1-D .npy, which is read as a row
    bool boolean;         // a .npy of bools, whatever type it is cast to
    const Node *load;     // the call that read the file
    int32_t earlier;      // the Known that was read from the same file before, or NONE
} Known;

typedef struct Input {
    const Name *name;
    char *path;
    int32_t last_known; // the latest matrix that was read from it, or NONE
} Input;

struct Workunit {
    SourceText source;
    Syntax syntax;
    Known *knowns;
    size_t known_count, known_capacity;
    Input *inputs;
    size_t input_count, input_capacity;
    uint64_t loaded_bytes, loading_bytes; // of all loaded files, and the peak on the way there
    int64_t seed;
    int32_t trials; // its clause, or NONE
    int64_t first_trial, trial_count;
    Digest digest;
};

bool require_trial_range(int64_t first, int64_t count, Error *error);

// Sets the digests of the loaded files and of the whole.
void digest_workunit(Workunit *workunit);

// Whether two archives hold the same, bit for bit. The first difference is an error of CAUSE_INPUT.
#pragma once
#include "formats/archive_reader.h"

// The manifest, and each array's name, type and shape. `source` says where `expected` comes from,
// to complete "but ... has".
bool same_outline(const Archive *found, const Archive *expected, const char *source, Error *error);

// A stretch of an array, counted in row-major elements.
typedef struct Stretch {
    const Array *array;
    int64_t first, count;
} Stretch;

// Both pointers are to the stretch's first element.
bool same_elements(Stretch stretch, const void *found, const void *expected, const char *source,
                   Error *error);

// The whole of an array in a file that has it in this type and shape.
bool same_stored_array(ArchiveReader *reader, const Array *expected, const char *source,
                       Error *error);

// Two files, in constant memory. Either may be malformed, which is CAUSE_INPUT too. `any_size` is
// as for archive_open_unknown.
bool same_files(const char *first_path, const char *second_path, bool any_size, Error *error);

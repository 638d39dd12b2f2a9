// The fields of a zip's records, read so that a short record cannot lead astray.
#pragma once
#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

typedef struct Fields {
    const unsigned char *at;
    size_t left;
    bool overrun; // a field was not there, and read as empty
} Fields;

static inline Fields take_fields(Fields *fields, size_t size) {
    fields->overrun |= size > fields->left;
    Fields taken = {fields->at, fields->overrun ? 0 : size, false};
    fields->at += taken.left;
    fields->left -= taken.left;
    return taken;
}

static inline uint64_t take_number(Fields *fields, size_t width) {
    Fields bytes = take_fields(fields, width);
    uint64_t number = 0;
    while (bytes.left > 0) {
        number = number << 8 | bytes.at[--bytes.left];
    }
    return number;
}

// A file that ends too soon is CAUSE_INPUT, and one that cannot be read CAUSE_SYSTEM.
static inline bool read_fully(FILE *file, void *to, size_t size, Error *error) {
    return fread(to, 1, size, file) == size ||
           (ferror(file) ? fail_errno(error, CAUSE_SYSTEM, "read", "the file")
                         : fail(error, CAUSE_INPUT, "damaged or cut short"));
}

// The offset must lie within the file, or a refusal to seek would pass for the system's fault.
static inline bool move_within(FILE *file, uint64_t offset, Error *error) {
    return fseeko(file, (off_t)offset, SEEK_SET) == 0 ||
           fail_errno(error, CAUSE_SYSTEM, "read", "the file");
}

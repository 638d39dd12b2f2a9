#include "formats/npy_header.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays are stored as they lie");

enum { MAGIC_SIZE = 6, PREFIX_SIZE = 10, ALIGNMENT = 64, MAX_TEXT = UINT16_MAX };
typedef enum HeaderKey { HAS_DESCR = 1, HAS_ORDER = 2, HAS_SHAPE = 4 } HeaderKey;
enum { HAS_ALL = HAS_DESCR | HAS_ORDER | HAS_SHAPE };

static const char MAGIC[] = "\x93NUMPY";

static bool accept(const char **at, const char *word) {
    *at += strspn(*at, " \t\r\n");
    bool found = strncmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

static bool parse_string(const char **at, Excerpt *string) {
    if (!accept(at, "'") && !accept(at, "\"")) {
        return false;
    }
    const char *end = strchr(*at, (*at)[-1]);
    if (!end) {
        return false;
    }
    *string = excerpt(*at, (size_t)(end - *at));
    *at = end + 1;
    return true;
}

static bool parse_descr(const char **at, NpyHeader *header, Error *error) {
    Excerpt descr;
    if (!parse_string(at, &descr)) {
        return fail(error, CAUSE_INPUT, "a structured array; save a plain array of numbers");
    }
    const char *item = descr.text + strspn(descr.text, "<>|=");
    item = strcmp(item, "?") == 0 ? "b1" : item;
    if (strlen(item) != 2 || !isalpha((unsigned char)item[0]) || !isdigit((unsigned char)item[1]) ||
        !strstr("f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 b1", item)) {
        return fail(error, CAUSE_INPUT,
                    "the type '%s' is not supported; save real numbers, integers or bools of up to "
                    "64 bits",
                    descr.text);
    }
    header->kind = item[0];
    header->item_size = item[1] - '0';
    header->big_endian = descr.text[0] == '>';
    return true;
}

static bool malformed(Error *error) {
    return fail(error, CAUSE_INPUT, "the .npy header is malformed");
}

static bool parse_shape(const char **at, NpyHeader *header, Error *error) {
    if (!accept(at, "(")) {
        return malformed(error);
    }
    for (bool more = true; !accept(at, ")"); more = accept(at, ",")) {
        if (!more || !isdigit((unsigned char)**at)) {
            return malformed(error);
        }
        if (header->rank == MAX_RANK) {
            return fail(error, CAUSE_INPUT, "the array has more than %d axes", MAX_RANK);
        }
        char *end = NULL;
        header->shape[header->rank++] = strtoll(*at, &end, 10);
        *at = end + (*end == 'L'); // from Python 2
    }
    return true;
}

static bool parse_entry(const char **at, NpyHeader *header, unsigned *seen, Error *error) {
    Excerpt key;
    if (!parse_string(at, &key) || !accept(at, ":")) {
        return malformed(error);
    }
    unsigned entry = strcmp(key.text, "descr") == 0           ? HAS_DESCR
                     : strcmp(key.text, "fortran_order") == 0 ? HAS_ORDER
                     : strcmp(key.text, "shape") == 0         ? HAS_SHAPE
                                                              : 0;
    entry &= ~*seen;
    *seen |= entry;
    switch ((HeaderKey)entry) {
    case HAS_DESCR: return parse_descr(at, header, error);
    case HAS_SHAPE: return parse_shape(at, header, error);
    case HAS_ORDER:
        header->fortran_order = accept(at, "True");
        return header->fortran_order || accept(at, "False") || malformed(error);
    }
    return malformed(error); // an unknown key, or one given twice
}

static bool parse_dictionary(const char *at, const char *end, NpyHeader *header, Error *error) {
    unsigned seen = 0;
    if (!accept(&at, "{")) {
        return malformed(error);
    }
    for (bool more = true; !accept(&at, "}"); more = accept(&at, ",")) {
        if (!(more ? parse_entry(&at, header, &seen, error) : malformed(error))) {
            return false;
        }
    }
    return (seen == HAS_ALL && accept(&at, "") && at == end) || malformed(error);
}

// An axis of 0 does not excuse the others: every partial product must fit.
static bool count_bytes(NpyHeader *header, Error *error) {
    int64_t bytes = header->item_size;
    bool empty = false;
    for (int axis = 0; axis < header->rank; axis++) {
        empty |= header->shape[axis] == 0;
        if (header->shape[axis] && __builtin_mul_overflow(bytes, header->shape[axis], &bytes)) {
            return fail(error, CAUSE_INPUT, "the shape %s is beyond the limits",
                        tuple_text(header->rank, header->shape).text);
        }
    }
    header->data_bytes = empty ? 0 : (uint64_t)bytes;
    return true;
}

bool npy_header_read(ReadExactly *read, void *context, NpyHeader *header, Error *error) {
    unsigned char start[MAGIC_SIZE + 2];
    if (!read(context, start, sizeof start, error)) {
        return false;
    }
    if (memcmp(start, MAGIC, MAGIC_SIZE) != 0) {
        return fail(error, CAUSE_INPUT, "not in NumPy's .npy format");
    }
    int version = start[MAGIC_SIZE];
    if (version < 1 || version > 3 || start[MAGIC_SIZE + 1] != 0) {
        return fail(error, CAUSE_INPUT, "version %d.%d of .npy is not supported, only 1.0 to 3.0",
                    version, start[MAGIC_SIZE + 1]);
    }
    uint32_t length = 0;
    size_t length_size = version == 1 ? 2 : 4;
    char text[MAX_TEXT + 1];
    if (!read(context, &length, length_size, error) || !(length <= MAX_TEXT || malformed(error)) ||
        !read(context, text, length, error)) {
        return false;
    }
    text[length] = '\0';
    *header = (NpyHeader){.size = sizeof start + length_size + length};
    return parse_dictionary(text, text + length, header, error) && count_bytes(header, error);
}

bool npy_native_type(const NpyHeader *header, Type *type) {
    bool wide = header->item_size == 8;
    *type = header->kind == 'f' ? (wide ? TYPE_F64 : TYPE_F32) : (wide ? TYPE_I64 : TYPE_I32);
    return (header->kind == 'f' || header->kind == 'i') && header->item_size >= 4 &&
           !header->big_endian;
}

size_t npy_header_write(const Array *array, char header[NPY_HEADER_ROOM]) {
    int length = snprintf(header + PREFIX_SIZE, NPY_HEADER_ROOM - PREFIX_SIZE,
                          "{'descr': '<%c%d', 'fortran_order': False, 'shape': %s, }",
                          type_is_float(array->type) ? 'f' : 'i', (int)type_size(array->type),
                          tuple_text(array->rank, array->shape).text);
    size_t used = PREFIX_SIZE + (size_t)length;
    size_t size = (used / ALIGNMENT + 1) * ALIGNMENT;
    memset(header + used, ' ', size - used);
    header[size - 1] = '\n';
    const unsigned char version_and_length[] = {1, 0, (size - PREFIX_SIZE) & 0xff,
                                                (size - PREFIX_SIZE) >> 8};
    memcpy(header, MAGIC, MAGIC_SIZE);
    memcpy(header + MAGIC_SIZE, version_and_length, sizeof version_and_length);
    return size;
}

#include "formats/difference.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool same_entry(const char *key, const json_t *found, const json_t *expected,
                       const char *source, Error *error) {
    Excerpt name = excerpt(key, strlen(key));
    if (!found || !expected) {
        return fail(error, CAUSE_INPUT, "%s %s `%s`, unlike %s", MANIFEST_NAME,
                    found ? "has the entry" : "lacks the entry", name.text, source);
    }
    char *found_text = manifest_text(found), *expected_text = manifest_text(expected);
    bool same = ((found_text && expected_text) || fail(error, CAUSE_NO_MEMORY, "out of memory")) &&
                (strcmp(found_text, expected_text) == 0 ||
                 fail(error, CAUSE_INPUT, "`%s` in %s is %.200s, but %s has %.200s", name.text,
                      MANIFEST_NAME, found_text, source, expected_text));
    free(found_text);
    free(expected_text);
    return same;
}

static bool same_manifest(json_t *found, json_t *expected, const char *source, Error *error) {
    const char *key;
    json_t *value;
    json_object_foreach(expected, key, value) {
        if (!same_entry(key, json_object_get(found, key), value, source, error)) {
            return false;
        }
    }
    json_object_foreach(found, key, value) {
        if (!json_object_get(expected, key)) {
            return same_entry(key, value, NULL, source, error);
        }
    }
    return true;
}

static bool same_type_and_shape(const Array *found, const Array *expected, const char *source,
                                Error *error) {
    if (!found) {
        return fail(error, CAUSE_INPUT, "`%.80s` is missing, but %s has it", expected->name,
                    source);
    }
    if (found->type != expected->type) {
        return fail(error, CAUSE_INPUT, "`%.80s` has the type %s, but %s has %s", found->name,
                    type_name(found->type), source, type_name(expected->type));
    }
    return (found->rank == expected->rank &&
            memcmp(found->shape, expected->shape, found->rank * sizeof *found->shape) == 0) ||
           fail(error, CAUSE_INPUT, "`%.80s` has the shape %s, but %s has %s", found->name,
                tuple_text(found->rank, found->shape).text, source,
                tuple_text(expected->rank, expected->shape).text);
}

bool same_outline(const Archive *found, const Archive *expected, const char *source, Error *error) {
    if (!same_manifest(found->manifest, expected->manifest, source, error)) {
        return false;
    }
    for (size_t i = 0; i < expected->count; i++) {
        const Array *array = &expected->arrays[i];
        if (!same_type_and_shape(archive_find(found, array->name), array, source, error)) {
            return false;
        }
    }
    for (size_t i = 0; i < found->count; i++) {
        if (!archive_find(expected, found->arrays[i].name)) {
            return fail(error, CAUSE_INPUT, "`%.80s` is an extra member, which %s does not have",
                        found->arrays[i].name, source);
        }
    }
    return true;
}

typedef struct ElementText {
    char text[40];
} ElementText;

// Elements whose bits differ give different texts.
static ElementText element_text(Type type, const char *element) {
    union {
        float f32;
        double f64;
        int32_t i32;
        int64_t i64;
        uint64_t bits;
    } value = {.bits = 0};
    memcpy(&value, element, (size_t)type_size(type));
    double real = type == TYPE_F32 ? value.f32 : value.f64;
    ElementText text;
    if (!type_is_float(type)) {
        snprintf(text.text, sizeof text.text, "%" PRId64, type == TYPE_I32 ? value.i32 : value.i64);
    } else if (isnan(real)) {
        snprintf(text.text, sizeof text.text, "nan (0x%" PRIx64 ")", value.bits);
    } else {
        snprintf(text.text, sizeof text.text, "%.*g", type == TYPE_F32 ? 9 : 17, real);
    }
    return text;
}

// "[2, 0, 5]", or nothing for a scalar.
static TupleText index_text(const Array *array, int64_t element) {
    int64_t index[MAX_RANK];
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        index[axis] = element % array->shape[axis];
        element /= array->shape[axis];
    }
    TupleText text = {""};
    for (int axis = 0; axis < array->rank; axis++) {
        size_t used = strlen(text.text);
        snprintf(text.text + used, sizeof text.text - used, "%s%" PRId64 "%s", axis ? ", " : "[",
                 index[axis], axis + 1 < array->rank ? "" : "]");
    }
    return text;
}

bool same_elements(Stretch stretch, const void *found, const void *expected, const char *source,
                   Error *error) {
    const Array *array = stretch.array;
    size_t size = (size_t)type_size(array->type);
    if (memcmp(found, expected, (size_t)stretch.count * size) == 0) {
        return true;
    }
    const char *a = found, *b = expected;
    int64_t element = stretch.first;
    for (; memcmp(a, b, size) == 0; a += size, b += size) {
        element++;
    }
    return fail(error, CAUSE_INPUT, "%.80s%s is %s, but %s has %s", array->name,
                index_text(array, element).text, element_text(array->type, a).text, source,
                element_text(array->type, b).text);
}

static bool prefix_with_path(const ArchiveReader *reader, Error *error) {
    error_prefix(error, "%s: ", archive_path(reader));
    return false;
}

// The expected data comes from `other` if there is one, or else from memory.
static bool same_pieces(ArchiveReader *reader, ArchiveReader *other, const Array *array,
                        const char *source, Error *error) {
    int64_t size = type_size(array->type), elements = array_elements(array);
    char *found = allocate_bulk(2 * (size_t)ARCHIVE_PIECE, error);
    bool same = found && archive_seek(reader, array->name, error) &&
                (!other || archive_seek(other, array->name, error));
    for (int64_t first = 0; same && first < elements; first += ARCHIVE_PIECE / size) {
        Stretch piece = {array, first, smaller(ARCHIVE_PIECE / size, elements - first)};
        size_t bytes = (size_t)(piece.count * size);
        char *expected = other ? found + ARCHIVE_PIECE : (char *)array->data + first * size;
        same = archive_take(reader, found, bytes, error) &&
               (!other || archive_take(other, expected, bytes, error)) &&
               (same_elements(piece, found, expected, source, error) ||
                prefix_with_path(reader, error));
    }
    free_bulk(found);
    return same;
}

bool same_stored_array(ArchiveReader *reader, const Array *expected, const char *source,
                       Error *error) {
    return same_pieces(reader, NULL, expected, source, error);
}

bool same_files(const char *first_path, const char *second_path, bool any_size, Error *error) {
    ArchiveReader *readers[2] = {NULL};
    bool same =
        archive_open_pair((const char *[]){first_path, second_path}, any_size, readers, error) &&
        (same_outline(archive_outline(readers[0]), archive_outline(readers[1]), second_path,
                      error) ||
         prefix_with_path(readers[0], error));
    for (size_t i = 0; same && i < archive_outline(readers[0])->count; i++) {
        same = same_pieces(readers[0], readers[1], &archive_outline(readers[0])->arrays[i],
                           second_path, error);
    }
    archive_close(readers[0]);
    archive_close(readers[1]);
    return same;
}

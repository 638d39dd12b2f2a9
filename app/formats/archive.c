// An archive in memory, and writing it as an .npz file whose every byte its contents fix.
#include "formats/archive.h"

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"
#include "formats/npy_header.h"
#include "formats/zip.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int64_t array_elements(const Array *array) {
    int64_t elements = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        elements *= array->shape[axis];
    }
    return elements;
}

size_t array_bytes(const Array *array) {
    return (size_t)(array_elements(array) * type_size(array->type));
}

TupleText tuple_text(int rank, const int64_t *numbers) {
    TupleText tuple = {"("};
    size_t used = 1;
    for (int i = 0; i < rank; i++) {
        used += (size_t)snprintf(tuple.text + used, sizeof tuple.text - used, "%s%" PRId64,
                                 i ? ", " : "", numbers[i]);
    }
    snprintf(tuple.text + used, sizeof tuple.text - used, "%s)", rank == 1 ? "," : "");
    return tuple;
}

bool array_allocate(Array *array, Error *error) {
    double bytes = (double)type_size(array->type);
    for (int axis = 0; axis < array->rank; axis++) {
        bytes *= (double)array->shape[axis];
    }
    enum { SURELY_FITS = 1 << 20 }; // spares two system calls for each small array
    if (bytes > SURELY_FITS && bytes > (double)host_memory_limit()) {
        return fail(error, CAUSE_NO_MEMORY, "`%s` needs %s, but the memory here is %s", array->name,
                    size_text(bytes).text, size_text((double)host_memory_limit()).text);
    }
    array->data = allocate_bulk(array_bytes(array), error);
    return array->data != NULL;
}

static bool note_place(Archive *archive, const char *name, Error *error) {
    if (!archive->places) {
        archive->places = json_object();
    }
    json_t *place = json_integer((json_int_t)archive->count);
    return json_object_set_new_nocheck(archive->places, name, place) == 0 ||
           fail(error, CAUSE_NO_MEMORY, "out of memory: cannot list the array `%s`", name);
}

Array *archive_declare(Archive *archive, const char *name, Type type, int rank,
                       const int64_t *shape, Error *error) {
    if (archive_find(archive, name)) {
        error_set(error, CAUSE_INPUT, "two arrays are named `%s`", name);
        return NULL;
    }
    Array array = {.type = type, .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        array.shape[axis] = shape[axis];
    }
    if (!reserve(&archive->arrays, &archive->capacity, archive->count + 1, sizeof array, error)) {
        return NULL;
    }
    array.name = format_text(error, "%s", name);
    if (!array.name || !note_place(archive, name, error)) {
        free(array.name);
        return NULL;
    }
    archive->arrays[archive->count] = array;
    return &archive->arrays[archive->count++];
}

Array *archive_add(Archive *archive, const char *name, Type type, int rank, const int64_t *shape,
                   Error *error) {
    Array *array = archive_declare(archive, name, type, rank, shape, error);
    return array && array_allocate(array, error) ? array : NULL;
}

const Array *archive_find(const Archive *archive, const char *name) {
    const json_t *place = json_object_get(archive->places, name);
    return place ? &archive->arrays[json_integer_value(place)] : NULL;
}

void archive_free(Archive *archive) {
    for (size_t i = 0; i < archive->count; i++) {
        free(archive->arrays[i].name);
        if (!archive->arrays[i].borrowed) {
            free_bulk(archive->arrays[i].data);
        }
    }
    free(archive->arrays);
    json_decref(archive->manifest);
    json_decref(archive->places);
    *archive = (Archive){0};
}

const char *archive_digest(const Archive *archive) {
    enum { DIGITS = 64 };
    const char *digest = json_string_value(json_object_get(archive->manifest, "digest"));
    return digest && strspn(digest, "0123456789abcdef") == DIGITS && !digest[DIGITS] ? digest
                                                                                     : NULL;
}

// Writing

enum { STREAM_BUFFER = 1 << 20 };

static bool write_array(ZipWriter *zip, const Array *array, Error *error) {
    char header[NPY_HEADER_ROOM];
    size_t header_size = npy_header_write(array, header);
    char *name = format_text(error, "%s.npy", array->name);
    bool done = name && zip_add(zip, name, header, header_size, array->data, array_bytes(array));
    free(name);
    return done;
}

static bool write_manifest(ZipWriter *zip, const json_t *manifest) {
    char *text = manifest_text(manifest);
    bool done = text && zip_add(zip, MANIFEST_NAME, text, strlen(text), "\n", 1);
    free(text);
    return done;
}

// On failure errno has the cause, unless it was a lack of memory.
static bool write_zip(FILE *file, const Archive *archive, const Deadline *deadline, Error *error) {
    ZipWriter zip = {.file = file, .deadline = deadline};
    bool done = write_manifest(&zip, archive->manifest);
    for (size_t i = 0; done && i < archive->count; i++) {
        done = write_array(&zip, &archive->arrays[i], error);
    }
    done = done && zip_finish(&zip);
    free(zip.directory);
    return done;
}

static bool write_file(const char *aside, const Archive *archive, const Deadline *deadline,
                       Error *error) {
    char *buffer = allocate_bulk(STREAM_BUFFER, error);
    FILE *file = buffer ? file_open_to_write(aside) : NULL;
    bool done = file && setvbuf(file, buffer, _IOFBF, STREAM_BUFFER) == 0 &&
                write_zip(file, archive, deadline, error);
    done = file && fclose(file) == 0 && done;
    free_bulk(buffer);
    return done;
}

// `path` is the name that the user knows.
static bool write_or_remove(const char *file, const char *path, const Archive *archive,
                            const Deadline *deadline, Error *error) {
    errno = 0;
    bool done = write_file(file, archive, deadline, error);
    if (!done) {
        errno = errno ? errno : ENOMEM;
        error_from_errno(error, CAUSE_SYSTEM, "write", path);
        file_remove(file);
    }
    return done;
}

bool archive_write_aside(const char *path, const Archive *archive, const Deadline *deadline,
                         Error *error) {
    char *aside = file_aside(path, error);
    bool done = aside && write_or_remove(aside, path, archive, deadline, error);
    free(aside);
    return done;
}

bool archive_write_in_place(const char *path, const Archive *archive, Error *error) {
    // A commit to the same name syncs the file and its folder.
    return write_or_remove(path, path, archive, NULL, error) && file_commit(path, path, error);
}

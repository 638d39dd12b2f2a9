#include "formats/manifest.h"

#include "base/memory.h"
#include "formats/decimal.h"
#include "formats/long_decimal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Writer {
    char *text;
    size_t length, capacity;
    bool failed;
} Writer;

// For pieces of up to a number's length.
PRINTF_LIKE(2) static void put(Writer *writer, const char *format, ...) {
    enum { ROOM = 40 };
    Error ignored;
    writer->failed = writer->failed ||
                     !reserve(&writer->text, &writer->capacity, writer->length + ROOM, 1, &ignored);
    if (!writer->failed) {
        va_list arguments;
        va_start(arguments, format);
        writer->length += (size_t)vsnprintf(writer->text + writer->length, ROOM, format, arguments);
        va_end(arguments);
    }
}

// Jansson holds only valid UTF-8.
static unsigned next_code_point(const char **at) {
    unsigned code = (unsigned char)*(*at)++;
    int more = (code >= 0xc0) + (code >= 0xe0) + (code >= 0xf0);
    for (code &= more ? 0x3fU >> more : 0x7f; more > 0; more--) {
        code = code << 6 | (*(*at)++ & 0x3f);
    }
    return code;
}

static void put_string(Writer *writer, const char *text) {
    static const char ESCAPED[] = "\"\\\b\f\n\r\t", LETTERS[] = "\"\\bfnrt";
    put(writer, "\"");
    while (*text) {
        unsigned code = next_code_point(&text);
        const char *escaped = code < 0x80 ? strchr(ESCAPED, (int)code) : NULL;
        if (escaped) {
            put(writer, "\\%c", LETTERS[escaped - ESCAPED]);
        } else if (code >= 0x10000) {
            put(writer, "\\u%04X\\u%04X", 0xd800 | (code - 0x10000) >> 10, 0xdc00 | (code & 0x3ff));
        } else {
            put(writer, code < ' ' || code >= 0x80 ? "\\u%04X" : "%c", code);
        }
    }
    put(writer, "\"");
}

// The exponent has no plus sign and no leading zero, and a whole number ends in ".0".
static void put_real(Writer *writer, double value) {
    RealText real = real_text(value, 17);
    const char *exponent = strchr(real.text, 'e');
    if (exponent) {
        put(writer, "%.*se%ld", (int)(exponent - real.text), real.text,
            strtol(exponent + 1, NULL, 10));
    } else {
        put(writer, "%s%s", real.text, strchr(real.text, '.') ? "" : ".0");
    }
}

static void put_value(Writer *writer, const json_t *value);

static int by_bytes(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void put_object(Writer *writer, const json_t *object) {
    Error ignored;
    const char **keys = allocate(json_object_size(object), sizeof *keys, &ignored), *key = NULL;
    if (!keys) {
        writer->failed = true;
        return;
    }
    size_t count = 0;
    json_t *member = NULL;
    json_object_foreach((json_t *)object, key, member) {
        keys[count++] = key;
    }
    qsort(keys, count, sizeof *keys, by_bytes);
    put(writer, "{");
    for (size_t i = 0; i < count; i++) {
        put(writer, "%s", i > 0 ? "," : "");
        put_string(writer, keys[i]);
        put(writer, ":");
        put_value(writer, json_object_get(object, keys[i]));
    }
    put(writer, "}");
    free(keys);
}

static void put_array(Writer *writer, const json_t *array) {
    put(writer, "[");
    for (size_t i = 0; i < json_array_size(array); i++) {
        put(writer, "%s", i > 0 ? "," : "");
        put_value(writer, json_array_get(array, i));
    }
    put(writer, "]");
}

static void put_value(Writer *writer, const json_t *value) {
    switch (json_typeof(value)) {
    case JSON_OBJECT: put_object(writer, value); break;
    case JSON_ARRAY: put_array(writer, value); break;
    case JSON_STRING: put_string(writer, json_string_value(value)); break;
    case JSON_INTEGER: put(writer, "%lld", (long long)json_integer_value(value)); break;
    case JSON_REAL: put_real(writer, json_real_value(value)); break;
    case JSON_TRUE: put(writer, "true"); break;
    case JSON_FALSE: put(writer, "false"); break;
    case JSON_NULL: put(writer, "null"); break;
    }
}

char *manifest_text(const json_t *value) {
    if (!value) {
        return NULL;
    }
    Writer writer = {0};
    put_value(&writer, value);
    if (writer.failed) {
        free(writer.text);
        return NULL;
    }
    return writer.text;
}

// The text is valid JSON, and has another number.
static double next_number(Span *text) {
    bool in_string = false;
    for (; in_string || !(*text->start == '-' || is_numeral(*text->start)); text->start++) {
        in_string ^= *text->start == '"';
        text->start += *text->start == '\\';
    }
    Decimal number;
    text->start = decimal_scan_any(*text, 0, &number);
    return number.value;
}

// Jansson reads reals with strtod, so each is read again. It keeps members in the text's order.
static void reread_reals(json_t *value, Span *text) {
    if (json_is_number(value)) {
        json_real_set(value, next_number(text)); // leaves an integer as it is
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        reread_reals(json_array_get(value, i), text);
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        reread_reals(json_object_iter_value(at), text);
    }
}

json_t *manifest_parse(const char *text, size_t size) {
    json_t *manifest = json_from_text(text, size, JSON_REJECT_DUPLICATES, NULL);
    reread_reals(manifest, &(Span){text, text + size});
    return manifest;
}

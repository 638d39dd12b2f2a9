#include "experiment/words.h"

#include <jansson.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void words_add(Words *words, const char *format, ...) {
    size_t used = strlen(words->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words->text + used, sizeof words->text - used, format, arguments);
    va_end(arguments);
}

Words number_words(double value) {
    Words words = {""};
    words_add(&words, "%.*f", value > 0 && value < 100 ? 2 - (int)floor(log10(value)) : 0, value);
    return words;
}

Words printable(const char *name) {
    Words words = {""};
    words_add(&words, "%s", name);
    json_t *as_utf8 = json_string(words.text);
    for (char *at = words.text; *at; at++) {
        if ((unsigned char)*at < ' ' || (!as_utf8 && (unsigned char)*at > '~')) {
            *at = '?';
        }
    }
    json_decref(as_utf8);
    return words;
}

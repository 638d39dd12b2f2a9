// Turns a position in a workunit into "file:line:column", the source line and a caret.
#include "language/source_text.h"

#include <stdio.h>
#include <string.h>

enum { CONTEXT_CHARACTERS = 48, MAX_CAUSE_BYTES = 1200 };

int decode_character(const char *text, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *code = bytes[0];
    if (bytes[0] < 0x80) {
        return 1;
    }
    int length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    *code &= 0x7fU >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool valid = bytes[0] >= 0xc0 && bytes[0] < 0xf8 && *code >= least[length] &&
                 *code <= 0x10ffff && (*code < 0xd800 || *code > 0xdfff);
    return valid ? length : 0;
}

int32_t source_start(const SourceText *source) {
    return strncmp(source->text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

static bool ends_line(char byte) {
    return byte == '\n' || byte == '\r' || byte == '\0';
}

int source_line(const SourceText *source, int32_t at) {
    int line = 1;
    for (const char *byte = source->text; byte < source->text + at; byte++) {
        line += byte[0] == '\n' || (byte[0] == '\r' && byte[1] != '\n');
    }
    return line;
}

static const char *next_character(const char *text) {
    uint32_t code = 0;
    int length = decode_character(text, &code);
    return text + (length ? length : 1);
}

// Copies up to `count` characters of a line, made safe for a terminal. Returns where it stopped.
static const char *copy_printable(char *to, const char *from, int count) {
    for (; count > 0 && !ends_line(*from); count--, from = next_character(from)) {
        uint32_t code = 0;
        int length = decode_character(from, &code);
        if (length == 0 || code < ' ' || (code >= 0x7f && code < 0xa0)) {
            *to++ = *from == '\t' ? ' ' : '?';
        } else {
            memcpy(to, from, (size_t)length);
            to += length;
        }
    }
    *to = '\0';
    return from;
}

void source_locate(const SourceText *source, int32_t at, Error *error) {
    const char *place = source->text + at;
    const char *start = place;
    while (start > source->text + source_start(source) && !ends_line(start[-1])) {
        start--;
    }
    int before = 0;
    for (const char *text = start; text < place; text = next_character(text)) {
        before++;
    }
    int caret = before;
    for (; caret > CONTEXT_CHARACTERS; caret--) {
        start = next_character(start);
    }
    char shown[4 * 2 * CONTEXT_CHARACTERS + 1];
    const char *rest = copy_printable(shown, start, 2 * CONTEXT_CHARACTERS);
    const char *lead = caret < before ? "..." : "";

    error->message[MAX_CAUSE_BYTES] = '\0';
    size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof error->message - used, "\n    %s%s%s\n    %*s^", lead,
             shown, ends_line(*rest) ? "" : "...", caret + (int)strlen(lead), "");
    error_prefix(error, "%s:%d:%d: ", source->path, source_line(source, at), before + 1);
}

Quote source_quote(const SourceText *source, int32_t start, int32_t end) {
    Quote quote = {"..."};
    for (int32_t i = start; i < end; i++) {
        unsigned char byte = (unsigned char)source->text[i];
        if (byte < ' ' || byte > '~' || i - start + 1 >= (int)sizeof quote.text) {
            return quote;
        }
    }
    snprintf(quote.text, sizeof quote.text, "%.*s", end - start, source->text + start);
    return quote;
}

#include "formats/look_ahead.h"

#include <string.h>

enum { PIECE = 32 << 10, SUSPECT_RATIO = 50 };

// A fixed length and no branch, so that it vectorises.
static int count_line_starts(const unsigned char *text) {
    int starts = 0;
    for (int i = 0; i < PIECE; i++) {
        starts += ((text[i] == '\n') | (text[i] == '\r')) & (text[i + 1] > '\r');
    }
    return starts;
}

bool count_rows_ahead(Source *source, int64_t enough, int64_t *rows, Error *error) {
    z_off_t position = gztell(source->file);
    *rows = 0;
    if (position < SUSPECT_RATIO * gzoffset(source->file)) {
        return true;
    }
    unsigned char text[PIECE + 1] = {0};
    for (size_t got = PIECE; got == PIECE && *rows < enough;) {
        text[0] = text[PIECE];
        if (!source_read(source, text + 1, PIECE, &got, error)) {
            return false;
        }
        memset(text + 1 + got, 0, PIECE - got);
        *rows += count_line_starts(text);
    }
    return gzseek(source->file, position, SEEK_SET) == position ||
           fail_errno(error, source->unreadable, "reread", "the file");
}

#include "formats/source.h"

#include <errno.h>
#include <string.h>

bool source_open(Source *source, const char *path, Cause unreadable, Error *error) {
    errno = ENOMEM; // zlib leaves errno alone when it runs out
    *source = (Source){.file = gzopen(path, "rbe"), .unreadable = unreadable};
    if (!source->file) {
        return fail_errno(error, unreadable, "open", "the file");
    }
    gzbuffer(source->file, 64 << 10);
    return true;
}

void source_close(Source *source) {
    gzclose_r(source->file);
}

bool source_is_gzipped(const Source *source) {
    return !gzdirect(source->file);
}

bool source_rewind(Source *source, Error *error) {
    source->unread = (Span){0};
    return gzrewind(source->file) == 0 ||
           fail_errno(error, source->unreadable, "reread", "the file");
}

bool source_read(Source *source, void *to, size_t size, size_t *got, Error *error) {
    size_t kept = span_length(source->unread) < size ? span_length(source->unread) : size;
    if (kept > 0) {
        memcpy(to, source->unread.start, kept);
        source->unread.start += kept;
    }
    *got = kept + gzfread((char *)to + kept, 1, size - kept, source->file);
    int status = Z_OK;
    gzerror(source->file, &status);
    switch (status) {
    case Z_OK: return true;
    case Z_ERRNO: return fail_errno(error, source->unreadable, "read", "the file");
    case Z_MEM_ERROR: return fail(error, CAUSE_NO_MEMORY, "out of memory while reading");
    case Z_BUF_ERROR: return fail(error, CAUSE_INPUT, "the gzip data is cut short");
    default: return fail(error, CAUSE_INPUT, "the gzip data is damaged");
    }
}

bool source_read_exactly(void *source, void *to, size_t size, Error *error) {
    size_t got = 0;
    return source_read(source, to, size, &got, error) &&
           (got == size || fail(error, CAUSE_INPUT, "the file is cut short"));
}

bool source_peek(Source *source, Span *start, Error *error) {
    size_t got = 0;
    bool done = source_read(source, source->head, sizeof source->head - 1, &got, error);
    *start = source->unread = (Span){source->head, source->head + got};
    return done;
}

enum { PIECE = 32 << 10, SUSPECT_RATIO = 50 };

// A fixed length and no branch, so that it vectorises.
static int count_line_starts(const unsigned char *text) {
    int starts = 0;
    for (int i = 0; i < PIECE; i++) {
        starts += ((text[i] == '\n') | (text[i] == '\r')) & (text[i + 1] > '\r');
    }
    return starts;
}

bool source_count_lines_ahead(Source *source, int64_t enough, int64_t *rows, Error *error) {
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

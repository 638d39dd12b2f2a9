// Lets minizip work on a stream that its caller opens, checks for errors and closes.
#pragma once
#include <zlib.h>

#include <minizip/ioapi.h>
#include <stdio.h>

static inline voidpf zip_stream_open(voidpf file, const void *path, int mode) {
    (void)path, (void)mode;
    return file;
}

static inline int zip_stream_close(voidpf file, voidpf stream) {
    (void)file, (void)stream;
    return 0;
}

static inline zlib_filefunc64_def zip_stream(FILE *file) {
    zlib_filefunc64_def functions;
    fill_fopen64_filefunc(&functions);
    functions.zopen64_file = zip_stream_open;
    functions.zclose_file = zip_stream_close;
    functions.opaque = file;
    return functions;
}

// Kernels built into the program by make/embed: CUDA images and OpenCL sources.
#pragma once
#include <string.h>

typedef struct Embedded {
    const char *name;
    const char *content; // with a NUL after it
} Embedded;

extern const Embedded embedded_files[]; // up to a NULL name

// The version of the toolkit that built the images, as 1000 * major + 10 * minor; 0 for none.
extern const int embedded_cuda_version;

// The generations that have machine code, such as 75 for sm_75, from the oldest and up to a 0.
extern const int embedded_cuda_targets[];

static inline const char *embedded_file(const char *name) {
    const Embedded *file = embedded_files;
    while (file->name && strcmp(file->name, name) != 0) {
        file++;
    }
    return file->content;
}

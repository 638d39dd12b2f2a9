// Many small allocations that are freed together.
#pragma once
#include "base/error.h"

#include <stddef.h>

// Starts as {0}.
typedef struct Arena {
    struct ArenaBlock *newest;
} Arena;

// Zeroed memory that never moves, aligned to 8 bytes.
void *arena_allocate(Arena *arena, size_t bytes, Error *error);
void arena_free(Arena *arena);

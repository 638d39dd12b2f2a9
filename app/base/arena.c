#include "base/arena.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <stdlib.h>

enum { BLOCK_BYTES = 64 << 10 };

typedef struct ArenaBlock {
    struct ArenaBlock *older;
    size_t used, size;
    char bytes[];
} ArenaBlock;

void *arena_allocate(Arena *arena, size_t bytes, Error *error) {
    bytes = (size_t)round_up((int64_t)bytes, sizeof(uint64_t));
    ArenaBlock *block = arena->newest;
    if (!block || block->size - block->used < bytes) {
        size_t size = (size_t)larger((int64_t)bytes, BLOCK_BYTES);
        block = allocate(1, sizeof *block + size, error);
        if (!block) {
            return NULL;
        }
        *block = (ArenaBlock){.older = arena->newest, .size = size};
        arena->newest = block;
    }
    block->used += bytes;
    return block->bytes + block->used - bytes;
}

void arena_free(Arena *arena) {
    while (arena->newest) {
        ArenaBlock *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
}

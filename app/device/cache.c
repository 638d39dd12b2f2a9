#include "device/cache.h"

#include "base/file.h"
#include "base/memory.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A file is its content, then the SHA-256 of its key and content: drivers crash on damaged code.
enum { SEAL_BYTES = SHA256_DIGEST_SIZE, NAME_BYTES = 12, LARGEST_FILE = 64 << 20 };

static void seal(CacheKey key, const void *content, size_t size, uint8_t digest[SEAL_BYTES]) {
    const char *parts[] = {key.info->backend->name, key.info->name, key.info->driver, key.subject};
    struct sha256_ctx hash;
    sha256_init(&hash);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        sha256_update(&hash, strlen(parts[i]) + 1, (const uint8_t *)parts[i]);
    }
    sha256_update(&hash, size, content);
    sha256_digest(&hash, SEAL_BYTES, digest);
}

static char *path_of(CacheKey key, Error *error) {
    uint8_t digest[SEAL_BYTES];
    char digits[2 * NAME_BYTES + 1] = "";
    char name[64];
    seal(key, "", 0, digest);
    base16_encode_update(digits, NAME_BYTES, digest);
    snprintf(name, sizeof name, "%s-%s", key.kind, digits);
    return cache_path(name, error);
}

char *cache_fetch(CacheKey key, size_t *size) {
    Error ignored;
    char *path = path_of(key, &ignored);
    char *content = path ? file_read(path, LARGEST_FILE, size, &ignored) : NULL;
    free(path);
    if (content && *size >= SEAL_BYTES) {
        uint8_t digest[SEAL_BYTES];
        *size -= SEAL_BYTES;
        seal(key, content, *size, digest);
        if (memcmp(digest, content + *size, SEAL_BYTES) == 0) {
            content[*size] = '\0';
            return content;
        }
    }
    free(content);
    return NULL;
}

bool cache_store(CacheKey key, const void *content, size_t size, Error *error) {
    char *path = path_of(key, error);
    uint8_t *sealed = path ? allocate(size + SEAL_BYTES, 1, error) : NULL;
    bool stored = false;
    if (sealed) {
        memcpy(sealed, content, size);
        seal(key, content, size, sealed + size);
        stored = file_write(path, sealed, size + SEAL_BYTES, error);
    }
    free(sealed);
    free(path);
    return stored;
}

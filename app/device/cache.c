#include "device/cache.h"

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/system.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

typedef struct CachedFile {
    char *path;
    int64_t bytes, written;
} CachedFile;

static int newest_first(const void *a, const void *b) {
    const int64_t left = ((const CachedFile *)a)->written;
    const int64_t right = ((const CachedFile *)b)->written;
    return (left < right) - (left > right);
}

static void remove_oldest(CachedFile *files, size_t count) {
    enum { MOST_FILES = 1000, MOST_BYTES = 64 << 20 };
    qsort(files, count, sizeof *files, newest_first);
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += files[i].bytes;
        if (i >= MOST_FILES || bytes > MOST_BYTES) {
            file_remove(files[i].path);
        }
        free(files[i].path);
    }
}

static void bound_cached_code(void) {
    Error ignored;
    Listing listing = {0};
    char *folder = cache_path(".", &ignored);
    CachedFile *files = folder && folder_list(folder, "", &listing, &ignored)
                            ? allocate(listing.count + 1, sizeof *files, &ignored)
                            : NULL;
    size_t count = 0;
    for (size_t i = 0; files && i < listing.count; i++) {
        const bool is_code = strncmp(listing.names[i], CACHED_CODE "-", sizeof CACHED_CODE) == 0;
        char *path = is_code ? path_beside(folder, listing.names[i], &ignored) : NULL;
        struct stat status;
        if (path && stat(path, &status) == 0) {
            files[count++] = (CachedFile){path, status.st_size, status.st_mtime};
        } else {
            free(path);
        }
    }
    if (files) {
        remove_oldest(files, count);
    }
    free(files);
    listing_free(&listing);
    free(folder);
}

bool cache_store(CacheKey key, const void *content, size_t size, Error *error) {
    bound_cached_code();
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

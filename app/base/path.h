// Paths, and where Lockstep keeps its cache. Strings that are returned belong to the caller.
#pragma once
#include "base/error.h"

// The part after the last separator.
const char *path_name(const char *path);

// `name` as seen from the folder that holds `file`; an absolute name stays as it is.
char *path_beside(const char *file, const char *name, Error *error);

// Follows symbolic links. Unlike realpath, it follows one to a file that is not there yet.
char *path_follow_links(const char *path, Error *error);

// Puts the cache in this folder, unless LOCKSTEP_CACHE is set. The text is not copied. Call it
// before any thread uses the cache.
void cache_prefer_folder(const char *folder);

// A file in Lockstep's cache folder, which is created.
char *cache_path(const char *name, Error *error);

#include "boinc_wrapper/links.h"

#include "base/file.h"
#include "base/path.h"
#include "base/system.h"
#include "base/text.h"
#include "boinc_wrapper/api.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_PATH = 1024, DEEPEST_FOLDER = 16 };

// Folders are compared as files, not as names, so neither ".." nor a linked folder misleads it.
static bool check_place(const char *name, const char *path, const char *project_dir, Error *error) {
    const char *project = project_dir[0] ? project_dir : "../../projects";
    char *folder = path_beside(path, ".", error);
    for (int depth = 0; folder && depth < DEEPEST_FOLDER; depth++) {
        if (same_file(folder, ".") || same_file(folder, project)) {
            free(folder);
            return true;
        }
        char *parent = format_text(error, "%s/..", folder);
        free(folder);
        folder = parent;
    }
    if (folder) {
        error_set(error, CAUSE_INPUT,
                  "%s is a link to %s, which is neither in the slot nor in the project's folder",
                  name, path);
    }
    free(folder);
    return false;
}

// `target` is where the links end, and `place` is the step on the way that must be ours.
static bool check_input(const char *name, const char *place, const char *target,
                        const char *project_dir, Error *error) {
    if (strcmp(target, name) != 0 && !file_exists(target)) {
        return fail(error, CAUSE_INPUT, "%s is a link to %s, which does not exist", name, target);
    }
    return strcmp(place, name) == 0 || check_place(name, place, project_dir, error);
}

// A symbolic link may lead an input anywhere: a server can make none, so the volunteer did.
char *link_to_input(const char *name, const char *project_dir, Error *error) {
    char path[LONGEST_PATH];
    api_resolve(name, path, sizeof path);
    char *target = path_follow_links(path, error);
    bool allowed = target && check_input(name, path, target, project_dir, error);
    free(target);
    return allowed ? format_text(error, "%s", path) : NULL;
}

// Under a client the result replaces whatever is there, so symbolic links are held to the rule too.
char *link_to_output(const char *name, const char *project_dir, Error *error) {
    char path[LONGEST_PATH];
    api_resolve(name, path, sizeof path);
    char *target =
        api_has_client() ? path_follow_links(path, error) : format_text(error, "%s", path);
    if (target && strcmp(target, name) != 0 && !check_place(name, target, project_dir, error)) {
        free(target);
        return NULL;
    }
    return target;
}

bool slot_has(const char *name) {
    char *target = path_follow_links(name, &(Error){0});
    bool is_link = target && strcmp(target, name) != 0;
    free(target);
    return is_link || file_exists(name);
}

#include "cli/printing.h"

#include "base/json.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

bool print_json(json_t *object, Error *error) {
    char *text = object ? json_to_text(object, JSON_INDENT(2)) : NULL;
    json_decref(object);
    if (!text) {
        return fail(error, CAUSE_NO_MEMORY, "out of memory: cannot build the JSON report");
    }
    puts(text);
    free(text);
    return true;
}

json_t *json_text(const char *text) {
    json_t *string = json_string(text);
    char *plain = string ? NULL : format_text(&(Error){0}, "%s", text);
    for (char *at = plain; at && *at; at++) {
        *at = (unsigned char)*at < 128 ? *at : '?';
    }
    string = plain ? json_string(plain) : string;
    free(plain);
    return string;
}

json_t *json_output(const char *name, const char *type, int rank, const int64_t *shape,
                    bool per_trial, const char *summary) {
    json_t *axes = json_array();
    for (int axis = 0; axis < rank; axis++) {
        if (json_array_append_new(axes, json_integer(shape[axis])) != 0) {
            json_decref(axes);
            return NULL;
        }
    }
    return json_pack("{s:s, s:s, s:o, s:b, s:s*}", "name", name, "type", type, "shape", axes,
                     "per_trial", per_trial, "summary", summary);
}

ShortText duration_text(double seconds) {
    ShortText duration;
    double whole = round(seconds);
    if (whole < 60) {
        snprintf(duration.text, sizeof duration.text, "%.*f s", seconds < 1 ? 2 : seconds < 10,
                 seconds);
    } else if (whole < 3600) {
        snprintf(duration.text, sizeof duration.text, "%.0f min %02.0f s", floor(whole / 60),
                 fmod(whole, 60));
    } else if (whole < 100 * 3600) {
        snprintf(duration.text, sizeof duration.text, "%.0f h %02.0f min", floor(whole / 3600),
                 floor(fmod(whole, 3600) / 60));
    } else {
        snprintf(duration.text, sizeof duration.text, "%.3g days", whole / 86400);
    }
    return duration;
}

ShortText metric_text(double count) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t prefix = 0;
    while (count >= 999.5 && prefix + 1 < sizeof prefixes / sizeof *prefixes) {
        count /= 1000;
        prefix++;
    }
    ShortText metric;
    snprintf(metric.text, sizeof metric.text, "%.3g %s", count, prefixes[prefix]);
    return metric;
}

#include "validator/verdict.h"

#include "cli/printing.h"

#include <stdio.h>

int give_verdict(const Options *options, bool valid, const char *reason, json_t *details,
                 Error *error) {
    bool printed = true;
    if (options->json) {
        json_t *report = json_pack("{s:b, s:o}", "valid", valid, "reason", json_text(reason));
        if (json_object_update(report, details) != 0) {
            json_decref(report);
            report = NULL;
        }
        printed = print_json(report, error);
    } else if (!valid || !options->quiet) {
        printf("%s: %s\n", valid ? "valid" : "invalid", reason);
    }
    json_decref(details);
    return !printed ? EXIT_OWN_FAULT : valid ? EXIT_VALID : EXIT_INVALID;
}

int judge_error(const Options *options, Error *error) {
    if (error->cause != CAUSE_INPUT) {
        return EXIT_OWN_FAULT;
    }
    const Error reason = *error;
    *error = (Error){0};
    return give_verdict(options, false, reason.message, json_object(), error);
}

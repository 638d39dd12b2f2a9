// `lockstep split`: a job as parts that can run anywhere.
#include "cli/options.h"
#include "cli/printing.h"
#include "parts/split.h"

#include <stdio.h>

enum { PARTS, FLOPS, WORK };

static bool read_request(const Options *options, SplitRequest *request, Error *error) {
    const char *parts = options->own[PARTS], *flops = options->own[FLOPS],
               *work = options->own[WORK];
    *request = (SplitRequest){.path = options->operands[0],
                              .folder = options->output,
                              .by_work = work != NULL,
                              .overwrite = options->overwrite};
    if (!options->output) {
        return fail(error, CAUSE_INPUT, "split needs a folder for the parts: -o DIR");
    }
    if ((parts != NULL) + (flops != NULL) + (work != NULL) != 1) {
        return fail(error, CAUSE_INPUT, "split needs one of --parts N, --work W and --flops F");
    }
    return parts ? option_integer("parts", parts, 1, MAX_PARTS, &request->parts, error)
                 : option_number(work ? "work" : "flops", work ? work : flops, 1, 1e300,
                                 &request->most, error);
}

static void print_text(const char *folder, const json_t *report) {
    const json_t *parts = json_object_get(report, "parts"), *largest = json_array_get(parts, 0);
    size_t count = json_array_size(parts);
    size_t inputs = json_array_size(json_object_get(report, "inputs"));
    json_int_t trials = json_integer_value(json_object_get(largest, "count"));
    printf("wrote %zu part%s and %zu input%s to %s; the largest has %" JSON_INTEGER_FORMAT
           " trial%s and takes %sflop, or %.3g of work\n",
           count, count == 1 ? "" : "s", inputs, inputs == 1 ? "" : "s", folder, trials,
           trials == 1 ? "" : "s",
           metric_text(json_number_value(json_object_get(largest, "flops"))).text,
           json_number_value(json_object_get(largest, "work")));
}

static int split(const Options *options, Error *error) {
    SplitRequest request;
    if (!read_request(options, &request, error)) {
        return error_exit_code(error);
    }
    Workunit *workunit = workunit_read(request.path, &options->run.workunit, error);
    json_t *report = workunit ? split_job(workunit, &request, error) : NULL;
    bool done = report != NULL;
    if (done && options->json) {
        done = print_json(json_incref(report), error);
    } else if (done && !options->quiet) {
        print_text(request.folder, report);
    }
    json_decref(report);
    workunit_free(workunit);
    return done ? 0 : error_exit_code(error);
}

const Command split_command = {
    .name = "split",
    .operands = "FILE.wu",
    .summary = "Cut a job, by trials, into workunits with their inputs beside them.",
    .examples = "lockstep split examples/wigner.wu -o parts --parts 2\n"
                "lockstep split examples/wigner.wu -o parts --work 1e12 --set samples=1000",
    .min_operands = 1,
    .max_operands = 1,
    .groups = OPTIONS_WORKUNIT | OPTIONS_RANGE | OPTIONS_JSON | OPTIONS_OUTPUT | OPTIONS_FORCE |
              OPTIONS_INPUTS | OPTIONS_SUPERVISED,
    .own_options =
        {
            [PARTS] = {"parts", "N",
                       "so many parts, or one for each trial or block if that is fewer"},
            [FLOPS] = {"flops", "F", "as few parts as keep each within F operations"},
            [WORK] = {"work", "W", "the same for the estimate of time that `check` gives"},
        },
    .run = split,
};

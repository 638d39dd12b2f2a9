// `lockstep-validator compare`: two results, bit for bit.
#include "formats/difference.h"
#include "validator/verdict.h"

enum { ANY_SIZE };

static int compare(const Options *options, Error *error) {
    if (!same_files(options->operands[0], options->operands[1], options->own[ANY_SIZE], error)) {
        return judge_error(options, error);
    }
    return give_verdict(options, true, "the two results are the same, bit for bit", json_object(),
                        error);
}

const Command compare_command = {
    .name = "compare",
    .operands = "A.npz B.npz",
    .summary = "Compare two results bit for bit, and name the first difference.",
    .examples = "lockstep-validator compare from-cuda.npz from-cpu.npz",
    .min_operands = 2,
    .max_operands = 2,
    .groups = OPTIONS_JSON,
    .own_options = {[ANY_SIZE] = {"any-size", NULL, "unpack compressed files to any size"}},
    .run = compare,
    .unwritten_code = EXIT_OWN_FAULT,
};

// What the command line changes in a workunit. --set NAME=VALUE replaces the value of a param,
// keeping its type, and --input NAME=PATH the file of an input.
#include "base/path.h"
#include "base/system.h"
#include "base/text.h"
#include "language/checker.h"
#include "language/lexer.h"

#include <stdio.h>
#include <string.h>

// What follows "NAME=", or NULL if the setting is for another name.
static const char *value_after(const Name *name, const char *setting) {
    const bool matches =
        strncmp(setting, name->text, (size_t)name->length) == 0 && setting[name->length] == '=';
    return matches ? setting + name->length + 1 : NULL;
}

static const char *value_for(const Clause *clause, const char *setting) {
    return clause->kind == CLAUSE_PARAM ? value_after(clause->name, setting) : NULL;
}

static bool check_setting(Checker *checker, const char *setting) {
    if (!strchr(setting, '=')) {
        return fail(checker->error, CAUSE_INPUT, "--set %s: expected NAME=VALUE", setting);
    }
    char params[400] = "";
    size_t used = 0;
    for (size_t i = 0; i < checker->workunit->syntax.written_count; i++) {
        const Clause *clause = &checker->workunit->syntax.written[i];
        if (value_for(clause, setting)) {
            return true;
        }
        if (clause->kind == CLAUSE_PARAM && used < sizeof params) {
            used += (size_t)snprintf(params + used, sizeof params - used, "%s%s", used ? ", " : "",
                                     clause->name->text);
        }
    }
    return fail(checker->error, CAUSE_INPUT, "--set %s: %s has no param '%.*s'; it has %s%s",
                setting, checker->source->path, (int)strcspn(setting, "="), setting,
                used ? params : "none", used < sizeof params ? "" : "...");
}

bool check_settings(Checker *checker) {
    for (int i = 0; i < checker->options->setting_count; i++) {
        if (!check_setting(checker, checker->options->settings[i])) {
            return false;
        }
    }
    return true;
}

static bool set_number(Checker *checker, const Clause *param, const char *setting,
                       const char *text) {
    Node *value = param->value;
    const char *digits = text + (*text == '-' || *text == '+');
    bool is_float = false;
    int32_t length = number_length(digits, &is_float);
    bool wants_float = value->shape.type == TYPE_F64;
    Number number = integer_number(0);
    if (length == 0 || digits[length] != '\0' ||
        (!wants_float && !parse_whole_number(text, &number.integer))) {
        return refuse(checker, value->start, "--set %s: '%s' is %s", setting, param->name->text,
                      wants_float ? "a float, so the value must be a number such as 0.5 or 1e-3"
                                  : "an integer, so the value must be a whole number that i64 "
                                    "holds, such as 12 or 1e4");
    }
    const char *problem = wants_float ? read_float(text, (int32_t)strlen(text), &number) : NULL;
    node_set_number(value, number);
    return !problem || refuse(checker, value->start, "--set %s: '%s' cannot hold a number so %s",
                              setting, param->name->text, problem);
}

static bool set_text(Checker *checker, Node *value, const char *text) {
    size_t length = strlen(text);
    size_t quoted = length >= 2 && text[0] == '"' && text[length - 1] == '"';
    value->text = name_intern(&checker->workunit->syntax.names, text + quoted, length - 2 * quoted,
                              checker->error);
    return value->text != NULL;
}

bool apply_settings(Checker *checker, Clause *param) {
    for (int i = 0; i < checker->options->setting_count; i++) {
        const char *setting = checker->options->settings[i];
        const char *text = value_for(param, setting);
        if (text &&
            !(param->value->meaning == MEANING_TEXT ? set_text(checker, param->value, text)
                                                    : set_number(checker, param, setting, text))) {
            return false;
        }
    }
    return true;
}

char *locate_input(Checker *checker, const Name *name) {
    const WorkunitOptions *options = checker->options;
    for (int i = options->input_count; i-- > 0;) {
        const char *path = value_after(name, options->inputs[i]);
        if (path) {
            return format_text(checker->error, "%s", path);
        }
    }
    const bool has_root = path_root_length(name->text) > 0;
    if (options->plain_names && (has_root || strpbrk(name->text, "/\\"))) {
        error_set(checker->error, CAUSE_INPUT,
                  "an input must be a plain file name here, with no folder");
        return NULL;
    }
    if (options->locate) {
        return options->locate(options->locate_context, name->text, checker->error);
    }
    return options->input_folder && !has_root
               ? format_text(checker->error, "%s/%s", options->input_folder, name->text)
               : path_beside(checker->source->path, name->text, checker->error);
}

// Were a misspelt name passed over, the job would read another file than was meant.
static bool check_input_is_used(Checker *checker, const char *setting) {
    const Workunit *workunit = checker->workunit;
    char names[400] = "";
    size_t used = 0;
    for (size_t i = 0; i < workunit->input_count; i++) {
        const Name *name = workunit->inputs[i].name;
        if (value_after(name, setting)) {
            return true;
        }
        if (used < sizeof names) {
            used += (size_t)snprintf(names + used, sizeof names - used, "%s\"%s\"",
                                     used ? ", " : "", name->text);
        }
    }
    return strchr(setting, '=')
               ? fail(checker->error, CAUSE_INPUT,
                      "--input: %s does not load \"%.*s\"; it loads %s%s", checker->source->path,
                      (int)strcspn(setting, "="), setting, used ? names : "nothing",
                      used < sizeof names ? "" : "...")
               : fail(checker->error, CAUSE_INPUT, "--input %s: expected NAME=PATH", setting);
}

bool check_inputs_are_used(Checker *checker) {
    for (int i = 0; i < checker->options->input_count; i++) {
        if (!check_input_is_used(checker, checker->options->inputs[i])) {
            return false;
        }
    }
    return true;
}

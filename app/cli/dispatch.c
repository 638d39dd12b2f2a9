// Finds the command that the words name, runs it, and reports how it ended.
#include "base/log.h"
#include "base/memory.h"
#include "base/terminal.h"
#include "base/thread.h"
#include "base/version.h"
#include "cli/parsing.h"
#include "device/driver_watch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

static void print_commands(FILE *to, const char *program, const char *summary,
                           const Command *const *commands, int count) {
    fprintf(to, "%s\n\nUsage: %s COMMAND [OPTIONS]\n\nCommands:\n", summary, program);
    for (int i = 0; i < count; i++) {
        const char *text = commands[i]->summary;
        fprintf(to, "  %-11s %.*s\n", commands[i]->name, (int)strcspn(text, "\n"), text);
    }
    fprintf(to,
            "\n`%s COMMAND --help` gives its options and examples, `%s --version` the version.\n",
            program, program);
}

static void print_examples(const char *examples) {
    for (const char *line = examples; line && *line;) {
        line += strspn(line, " ");
        size_t length = strcspn(line, "\n");
        printf("  %.*s\n", (int)length, line);
        line += length + (line[length] == '\n');
    }
}

static void print_help(const char *program, const Command *command) {
    const char *operands = command->operands ? command->operands : "";
    printf("Usage: %s %s %s%s[OPTIONS]\n\n%s\n\nOptions:\n", program, command->name, operands,
           *operands ? " " : "", command->summary);
    options_print(command);
    if (command->examples) {
        printf("\nExamples:\n");
        print_examples(command->examples);
    }
}

// A message about an input opens with its file and line, where editors look for them.
static void print_error(const char *program, const Error *error) {
    if (error->cause == CAUSE_INPUT) {
        fprintf(stderr, "%s\n", error->message);
    } else if (error->cause != CAUSE_NONE) {
        fprintf(stderr, "%s: %s\n", program, error->message);
    }
}

// A reader that has left, as `head` does, wanted no more, and that is no failure.
static int check_stdout(const char *program, const Command *command, int code) {
    if ((fflush(stdout) == 0 && !ferror(stdout)) || code != EXIT_SUCCESS || stdout_reader_left()) {
        return code;
    }
    Error error;
    error_from_errno(&error, CAUSE_SYSTEM, "write", "the standard output");
    print_error(program, &error);
    return command->unwritten_code ? command->unwritten_code : error_exit_code(&error);
}

static void end_after_hang(void *command, const Error *hang) {
    const int own_code = ((const Command *)command)->unwritten_code;
    log_always("%s", hang->message);
    _Exit(own_code ? own_code : error_exit_code(hang));
}

static int run_command(const char *program, const Command *command, bool named, int argc,
                       char **argv) {
    Error error = {0};
    Options options;
    const char **words = allocate(2 * (size_t)argc, sizeof *words, &error);
    int code = EXIT_SUCCESS;
    switch (words ? options_parse(command, argc, argv, &(Repeated){words, words + argc}, &options,
                                  &error)
                  : PARSED_BADLY) {
    case PARSED_HELP: print_help(program, command); break;
    case PARSED_BADLY:
        fprintf(stderr, "%s: %s\nSee `%s%s%s --help`.\n", program, error.message, program,
                named ? " " : "", named ? command->name : "");
        code = error_exit_code(&error);
        break;
    case PARSED_WELL:
        log_set_quiet(options.quiet);
        log_set_tagged(options.supervised);
        if (!command->logs_notices) {
            notices_log(&options.notices);
        }
        driver_watch_enable(options.run.settings.deadline_seconds, end_after_hang, (void *)command);
        code = !options.supervised || stop_on_word_from_stdin(&error)
                   ? command->run(&options, &error)
                   : error_exit_code(&error);
        print_error(program, &error);
        break;
    }
    free(words);
    code = check_stdout(program, command, code);
    pass_on_interrupt();
    return code;
}

static const Command *find_command(const Command *const *commands, int count, const char *name) {
    for (int i = 0; i < count; i++) {
        if (strcmp(commands[i]->name, name) == 0) {
            return commands[i];
        }
    }
    return NULL;
}

static int refuse_command(const char *program, const Command *const *commands, int count,
                          const char *word) {
    if (word[0] == '-') {
        fprintf(stderr, "%s: expected a command before %.60s;", program, word);
    } else {
        fprintf(stderr, "%s: unknown command '%.60s';", program, word);
    }
    for (int i = 0; i < count; i++) {
        fprintf(stderr, "%s %s", i ? "," : " the commands are", commands[i]->name);
    }
    fprintf(stderr, "\nSee `%s --help`.\n", program);
    return EXIT_USAGE;
}

int command_line_run(const char *program, const char *summary, const Command *const *commands,
                     int count, const Command *fallback, int argc, char **argv) {
    reset_float_modes(); // loading Debian's libboinc turns on flush-to-zero
    occupy_standard_streams();
    survive_failed_writes();
    const char *word = argc > 1 ? argv[1] : "";
    const Command *command = find_command(commands, count, word);
    if (command) {
        return run_command(program, command, true, argc - 1, argv + 1);
    }
    if (strcmp(word, "--version") == 0) {
        printf("%s %s (format %d)\n", program, LOCKSTEP_VERSION, FORMAT_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        command = argc > 2 ? find_command(commands, count, argv[2]) : NULL;
        if (command) {
            print_help(program, command);
        } else {
            print_commands(stdout, program, summary, commands, count);
        }
        return EXIT_SUCCESS;
    }
    if (fallback && (argc == 1 || word[0] == '-')) {
        return run_command(program, fallback, false, argc, argv);
    }
    if (argc > 1) {
        return refuse_command(program, commands, count, word);
    }
    print_commands(stderr, program, summary, commands, count);
    return EXIT_USAGE;
}

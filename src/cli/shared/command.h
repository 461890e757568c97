// Commands and their options, each described once: parsing, help, the manual pages and completion all read these
// descriptions. A new command is a file in src/cli and a row in commands.c.
#pragma once

#include "base/regex.h"
#include "cli/shared/console.h"

enum exit_status { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_TRIPPED = 3 };

struct call;

// A word that completion offers. `help` may be null.
struct choice {
    const char *word, *help;
};

// Gives each choice in turn, and a null word past the last. The call has the words that were typed before.
typedef struct choice chooser(const struct call *call, size_t index);

// Options of one name agree on whether they take a value, whatever their command, since they may stand before it.
struct option {
    const char *name;  // without the dashes
    char letter;       // may be 0
    const char *value; // what to call it in help; null for a flag
    const char *help;
    bool repeats;     // it may be given many times
    chooser *choices; // may be null
};

struct option_group {
    const char *title;
    const struct option *const *options; // ends in null
    const struct option_group *next;     // may be null: a group that comes with this one
};

struct given_option {
    const struct option *option;
    const char *value;
    const char *next_operand; // the word after it, if that is an operand
};

// One use of a command.
struct call {
    struct heap *heap;
    struct console *console;
    const struct command *command;
    struct texts operands;
    VEC(struct given_option) given;
    struct cluster *cluster; // null unless the program is one rank of many
    enum exit_status status; // what to exit with if the command returns no error
};

struct command {
    const char *name;
    const char *operands; // as help shows them
    const char *purpose;  // one line
    const char *about;    // a paragraph; may be null
    const struct option_group *groups[4];
    const char *examples[6][2]; // a command line, and what it is for
    size_t least_operands;
    chooser *choices;                                  // may be null: of the first operand
    const struct command *(*subcommand)(size_t index); // may be null: named by this one's name and a word more
    struct error *(*run)(struct call *call);
};

// Null past the last. The first is the one that runs when none is named.
const struct command *command_at(size_t index);
const struct command *command_named(const char *name);

extern const struct option help_option, version_option;

// Finds the command, and sorts the other words into its operands and options. `*named` is whether a word named it.
// A call that has its command already keeps it, and all the words are its own.
MUST_USE struct error *call_parse(struct call *call, struct texts words, bool *named);

// Runs one of our own command lines, which ends in null.
MUST_USE struct error *run_command_line(struct heap *heap, struct console *console, const char *const *words);

// The option's value, "" for a flag, or null if it was not given.
const char *call_value(const struct call *call, const struct option *option);
struct texts call_values(const struct call *call, const struct option *option);
// These leave the result as it is if the option was not given.
MUST_USE struct error *call_integer(const struct call *call, const struct option *option, int64_t least, int64_t most,
                                    int64_t *value);
// Above 0 or, with `or_zero`, at least 0.
MUST_USE struct error *call_real(const struct call *call, const struct option *option, bool or_zero, double *value);
// With a unit: ns, us, ms, s, min or h.
MUST_USE struct error *call_duration(const struct call *call, const struct option *option, int64_t *ns);
MUST_USE struct error *call_ranges(const struct call *call, const struct option *option, struct ranges *ranges);
MUST_USE struct error *call_pattern(const struct call *call, const struct option *option, const struct regex **pattern);
MUST_USE struct error *call_size(const struct call *call, const struct option *option, size_t *size_bytes);
MUST_USE struct error *call_choice(const struct call *call, const struct option *option, struct texts choices,
                                   int *index);

// A usage error about a word that is none of the known ones, with the nearest of them.
MUST_USE struct error *error_unknown(struct heap *heap, const char *what, struct bytes word, struct texts known);

// The lists of words that several commands complete.
chooser choose_command, choose_table, choose_column, choose_row_format, choose_export_format;

// ---- The text of --help, from help.c

void help_write_overview(struct buffer *out, struct style style);
void help_write_command(struct buffer *out, struct style style, const struct command *command);

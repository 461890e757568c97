// The `help` command, and the text of --help.
#include "cli/command.h"

const char help_purpose[] = "tells you why a program is slow, from the traces that you already have";
const char help_paths[] = "A PATH is a file, a folder that is searched at any depth, or - for standard input. "
                          "Formats and compression are recognised by content.";
const char help_statuses[] = "0 done, perhaps with warnings; 1 failed; 2 wrong usage; 3 --fail-above tripped.";

static const struct option man_option = {"man", 0, "DIR", "Write the manual pages of all commands into this folder.",
                                         false};
static const struct option_group own_options = {"Output", (const struct option *const[]){&man_option, NULL}};

static void write_title(struct buffer *out, struct style style, const char *title)
{
    buffer_add_char(out, '\n');
    style_ink(style, INK_BOLD, out);
    buffer_format(out, "%s:", title);
    style_ink(style, INK_PLAIN, out);
    buffer_add_char(out, '\n');
}

static void write_entry(struct buffer *out, struct style style, const char *term, int width, const char *text)
{
    buffer_format(out, "  %-*s  ", width, term);
    text_add_wrapped(out, style, bytes_of(text), (size_t)width + 4);
}

static void write_options(struct buffer *out, struct style style, const struct option_group *group)
{
    enum { TERM_WIDTH = 22 };
    write_title(out, style, group->title);
    for (const struct option *const *each = group->options; *each; each++) {
        const struct option *option = *each;
        const char *letter = option->letter ? heap_format(out->heap, "-%c, ", option->letter) : "";
        write_entry(out, style,
                    heap_format(out->heap, "%s--%s %s", letter, option->name, option->value ? option->value : ""),
                    TERM_WIDTH, option->help);
    }
}

static void write_example(struct buffer *out, struct style style, const char *const example[2])
{
    buffer_format(out, "  %s\n      ", example[0]);
    text_add_wrapped(out, style, bytes_of(example[1]), 6);
}

static struct style readable(struct style style)
{
    enum { WIDEST = 100 };
    style.width = style.width ? min_size(style.width, WIDEST) : WIDEST;
    return style;
}

void help_write_overview(struct buffer *out, struct style style)
{
    style = readable(style);
    buffer_format(out, "tracelode %s.\n", help_purpose);
    write_title(out, style, "Usage");
    buffer_add_text(out, "  tracelode PATH...\n  tracelode COMMAND [ARGUMENTS] [OPTIONS]\n\n");
    text_add_wrapped(out, style, bytes_of(help_paths), 0);
    write_title(out, style, "Commands");
    for (size_t i = 0; command_at(i); i++)
        write_entry(out, style, command_at(i)->name, 10, command_at(i)->purpose);
    write_title(out, style, "Examples");
    for (size_t i = 0; command_at(i); i++)
        write_example(out, style, command_at(i)->examples[0]);
    buffer_format(out, "\nExit status: %s\n", help_statuses);
}

void help_write_command(struct buffer *out, struct style style, const struct command *command)
{
    style = readable(style);
    text_add_wrapped(out, style, bytes_of(command->purpose), 0);
    write_title(out, style, "Usage");
    buffer_format(out, "  tracelode %s %s%s\n", command->name, command->operands,
                  command->groups[0] ? " [OPTIONS]" : "");
    if (command->about) {
        buffer_add_char(out, '\n');
        text_add_wrapped(out, style, bytes_of(command->about), 0);
    }
    for (size_t i = 0; i < COUNT_OF(command->groups) && command->groups[i]; i++)
        for (const struct option_group *group = command->groups[i]; group; group = group->next)
            write_options(out, style, group);
    write_title(out, style, "Examples");
    for (size_t i = 0; i < COUNT_OF(command->examples) && command->examples[i][0]; i++)
        write_example(out, style, command->examples[i]);
}

static struct error *run(struct call *call)
{
    struct console *console = call->console;
    if (call_value(call, &man_option))
        return manual_write(call->heap, call_value(call, &man_option));
    const struct command *command = call->operands.count ? command_named(call->operands.items[0]) : NULL;
    VEC(const char *) names = {0};
    for (size_t i = 0; command_at(i); i++)
        vec_push(call->heap, &names, command_at(i)->name);
    if (call->operands.count && !command)
        return error_unknown(call->heap, "command", bytes_of(call->operands.items[0]),
                             (struct texts){names.items, names.count});
    if (command)
        help_write_command(&console->out.text, console->style, command);
    else
        help_write_overview(&console->out.text, console->style);
    return NULL;
}

const struct command help_command = {
    .name = "help",
    .operands = "[COMMAND]",
    .purpose = "Explains a command, with examples.",
    .groups = {&own_options},
    .examples = {{"tracelode help table", "The options of `table`. So does `tracelode table --help`."},
                 {"tracelode help --man ~/.local/share/man/man1", "Makes `man tracelode` work, where no package did."}},
    .choices = choose_command,
    .run = run,
};

// The `help` command: the text of --help and the manual pages, both made from the commands' descriptions.
#include "base/outfile.h"
#include "cli/shared/command.h"

static const char help_purpose[] = "tells you why a program is slow, from the traces that you already have";
static const char help_paths[] = "A PATH is a file, a folder that is searched at any depth, or - for standard input. "
                                 "Formats and compression are recognised by content.";
static const char help_statuses[] =
    "0 success, perhaps with warnings; 1 failure; 2 wrong usage; 3 --fail-above exceeded.";

// ---- Help on the terminal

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

// ---- Manual pages, in the man(7) macros

struct man_pages {
    const struct command **items;
    size_t count, capacity;
};

// Escapes the text so that none of it is taken for a roff request, and dashes and quotes stay ASCII. `Code` is bold.
static void add_text(struct buffer *out, const char *text)
{
    bool in_code = false;
    for (; *text; text++) {
        const char *escape = *text == '-'    ? "\\-"
                             : *text == '\\' ? "\\e"
                             : *text == '\'' ? "\\(aq"
                             : *text == '~'  ? "\\(ti"
                             : *text == '^'  ? "\\(ha"
                             : *text == '`'  ? (in_code ? "\\fR" : "\\fB")
                                             : NULL;
        in_code ^= *text == '`';
        if (*text == '.' && bytes_ends(buffer_bytes(out), "\n"))
            buffer_add_text(out, "\\&");
        if (escape)
            buffer_add_text(out, escape);
        else
            buffer_add_char(out, *text);
    }
}

// A line of text, after the roff requests that format it.
static void add_line(struct buffer *out, const char *requests, const char *text)
{
    buffer_add_text(out, requests);
    add_text(out, text);
    buffer_add_char(out, '\n');
}

static void add_entry(struct buffer *out, const char *term, const char *text)
{
    add_line(out, ".TP\n", term);
    add_line(out, "", text);
}

static const char *page_name(struct heap *heap, const struct command *command)
{
    struct buffer name = {.heap = heap};
    buffer_add_text(&name, "tracelode-");
    for (const char *c = command->name; *c; c++)
        buffer_add(&name, *c == ' ' ? BYTES("-") : (struct bytes){c, 1});
    return buffer_text(&name);
}

// It has no date, so that a build gives the same bytes on any day.
static void add_head(struct buffer *out, const char *name, const char *purpose)
{
    buffer_add_text(out, ".TH ");
    for (const char *c = name; *c; c++)
        buffer_add_char(out, (char)(*c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c));
    buffer_add_text(out, " 1 \"\" tracelode \"User Commands\"\n.nh\n.ad l\n");
    add_line(out, ".SH NAME\n", heap_format(out->heap, "%s - %s", name, purpose));
}

static void add_option(struct buffer *out, const struct option *option)
{
    buffer_add_text(out, ".TP\n");
    if (option->letter)
        buffer_format(out, "\\fB\\-%c\\fR, ", option->letter);
    add_text(out, heap_format(out->heap, "`--%s`", option->name));
    if (option->value) {
        buffer_add_text(out, " \\fI");
        add_text(out, option->value);
        buffer_add_text(out, "\\fR");
    }
    add_line(out, "\n", option->help);
}

static void add_example(struct buffer *out, const char *const example[2])
{
    add_entry(out, heap_format(out->heap, "`%s`", example[0]), example[1]);
}

static void add_subcommands(struct buffer *out, const struct command *command)
{
    for (size_t i = 0; command->subcommand && command->subcommand(i); i++)
        add_entry(out, heap_format(out->heap, "`%s`(1)", page_name(out->heap, command->subcommand(i))),
                  command->subcommand(i)->purpose);
}

// Lists what the first operand may be, if the choices have help.
static void add_choices(struct buffer *out, const struct command *command)
{
    struct call call = {.heap = out->heap, .command = command};
    struct choice choice;
    for (size_t i = 0; command->choices && (choice = command->choices(&call, i)).word && choice.help; i++)
        add_entry(out, heap_format(out->heap, "`%s`", choice.word), choice.help);
}

static void man_write_command(struct buffer *out, const struct command *command)
{
    add_head(out, page_name(out->heap, command), command->purpose);
    add_line(out, ".SH SYNOPSIS\n",
             heap_format(out->heap, "`tracelode %s` %s%s", command->name, command->operands,
                         command->groups[0] ? " [OPTIONS]" : ""));
    add_line(out, ".SH DESCRIPTION\n", command->purpose);
    if (command->about)
        add_line(out, ".PP\n", command->about);
    if (strstr(command->operands, "PATH"))
        add_line(out, ".PP\n", help_paths);
    add_choices(out, command);
    add_subcommands(out, command);
    buffer_add_text(out, command->groups[0] ? ".SH OPTIONS\n" : "");
    for (size_t i = 0; i < COUNT_OF(command->groups) && command->groups[i]; i++) {
        for (const struct option_group *group = command->groups[i]; group; group = group->next) {
            add_line(out, ".SS ", group->title);
            for (const struct option *const *option = group->options; *option; option++)
                add_option(out, *option);
        }
    }
    buffer_add_text(out, ".SH EXAMPLES\n");
    for (size_t i = 0; i < COUNT_OF(command->examples) && command->examples[i][0]; i++)
        add_example(out, command->examples[i]);
    add_line(out, ".SH SEE ALSO\n", "`tracelode`(1)");
}

static void man_write_overview(struct buffer *out, struct man_pages pages)
{
    add_head(out, "tracelode", help_purpose);
    add_line(out, ".SH SYNOPSIS\n", "`tracelode` PATH...");
    add_line(out, ".br\n", "`tracelode` COMMAND [ARGUMENTS] [OPTIONS]");
    add_line(out, ".SH DESCRIPTION\n", heap_format(out->heap, "`tracelode` %s.", help_purpose));
    add_line(out, ".PP\n", help_paths);
    buffer_add_text(out, ".SH COMMANDS\n");
    VEC_EACH (page, &pages)
        add_entry(out, heap_format(out->heap, "`%s`, see `%s`(1)", (*page)->name, page_name(out->heap, *page)),
                  (*page)->purpose);
    buffer_add_text(out, ".SH OPTIONS\n");
    add_option(out, &help_option);
    add_option(out, &version_option);
    add_line(out, ".SH EXIT STATUS\n", help_statuses);
    buffer_add_text(out, ".SH EXAMPLES\n");
    VEC_EACH (page, &pages)
        add_example(out, (*page)->examples[0]);
    add_line(out, ".SH SEE ALSO\n", "The full manual is in share/doc/tracelode, under the installation prefix.");
}

static struct error *save_page(struct buffer *page, const char *folder, const char *name)
{
    const char *path = heap_format(page->heap, "%s/%s.1", folder, name);
    struct error *err = heap_failed(page->heap) ? error_no_memory() : outfile_write(path, buffer_bytes(page));
    page->count = 0;
    return err;
}

// Writes tracelode.1 and a page for each command into the folder.
static struct error *manual_write(struct heap *heap, const char *folder)
{
    if (!folder[0])
        return error_usage("--man needs a folder");
    struct man_pages pages = {0};
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)); i++) {
        vec_push(heap, &pages, command);
        for (size_t p = 0; command->subcommand && command->subcommand(p); p++)
            vec_push(heap, &pages, command->subcommand(p));
    }
    struct buffer page = {.heap = heap};
    man_write_overview(&page, pages);
    struct error *err = outfile_make_folders(folder);
    err = err ? err : save_page(&page, folder, "tracelode");
    for (size_t i = 0; !err && i < pages.count; i++) {
        man_write_command(&page, pages.items[i]);
        err = save_page(&page, folder, page_name(heap, pages.items[i]));
    }
    return err;
}

// ---- The command

static const struct option man_option = {"man", 0, "DIR", "Write the manual pages of all commands into this folder.",
                                         false};
static const struct option_group own_options = {"Output", (const struct option *const[]){&man_option, NULL}};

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
    .examples = {{"tracelode help table", "The options of `table`; the same as `tracelode table --help`."},
                 {"tracelode help --man ~/.local/share/man/man1",
                  "Makes `man tracelode` work if no package installed the pages."}},
    .choices = choose_command,
    .run = run,
};

// The `compat` command: finds the tool, and rewrites what Python's argparse allowed into what our parser takes.
#include "compat/command.h"

#define TOOLS(X) X(esmf_profiler) X(rbperf)

#define DECLARE(name) extern const struct command name##_command;
TOOLS(DECLARE)

// A tool's name is "compat " and then what its users type.
#define LIST(name) &name##_command,
static const struct command *const tools[] = {TOOLS(LIST)};

static const struct command *tool_at(size_t index) { return index < COUNT_OF(tools) ? tools[index] : NULL; }

static const char *own_name(const struct command *tool) { return strrchr(tool->name, ' ') + 1; }

static const struct command *tool_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (strcmp(own_name(tools[i]), name) == 0)
            return tools[i];
    return NULL;
}

// The option with this letter or, for letter 0, the only one whose name starts so.
static const struct option *option_for(const struct command *tool, char letter, struct bytes start)
{
    const struct option *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(tool->groups) && tool->groups[i]; i++) {
        for (const struct option *const *option = tool->groups[i]->options; *option; option++) {
            if (letter ? (*option)->letter == letter : bytes_is(start, (*option)->name))
                return *option;
            if (!letter && strncmp((*option)->name, start.data, start.size) == 0 && !count++)
                found = *option;
        }
    }
    return count == 1 ? found : NULL;
}

struct argument_list {
    const char **items;
    size_t count, capacity;
};

// Writes "-vs" as "-v -s", and "--trace" as "--tracedir". Returns whether the next word is the option's value.
static bool write_out(struct heap *heap, const struct command *tool, const char *word, struct argument_list *out)
{
    const struct option *option;
    if (word[1] == '-') {
        struct bytes start = {word + 2, strcspn(word + 2, "=")};
        option = option_for(tool, 0, start);
        vec_push(heap, out, option ? heap_format(heap, "--%s%s", option->name, start.data + start.size) : word);
        return option && option->value && !start.data[start.size];
    }
    for (word++; (option = option_for(tool, word[0], BYTES(""))) && !option->value && word[1]; word++)
        vec_push(heap, out, heap_format(heap, "-%c", word[0]));
    vec_push(heap, out, heap_format(heap, "-%s", word));
    return option && option->value && !word[1];
}

const struct command *compat_tool(struct heap *heap, const char *program, struct texts *words)
{
    const char *slash = strrchr(program, '/');
    const struct command *tool = tool_named(slash ? slash + 1 : program);
    size_t at = 0;
    if (!tool && words->count >= 2 && strcmp(words->items[0], "compat") == 0 && (tool = tool_named(words->items[1])))
        at = 2;
    if (!tool)
        return NULL;
    struct argument_list own = {0};
    for (bool is_value = false, ended = false; at < words->count; at++) {
        const char *word = words->items[at];
        ended |= !is_value && strcmp(word, "--") == 0;
        if (is_value || ended || word[0] != '-' || !word[1]) {
            vec_push(heap, &own, word);
            is_value = false;
        } else {
            is_value = write_out(heap, tool, word, &own);
        }
    }
    *words = (struct texts){own.items, own.count};
    return tool;
}

// It is reached only when no tool's name follows directly.
static struct error *run(struct call *call)
{
    const char *names[COUNT_OF(tools)], *word = call->operands.items[0];
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        names[i] = own_name(tools[i]);
    if (tool_named(word))
        return error_usage("`compat %s` must come before any option", word);
    return error_unknown(call->heap, "tool", bytes_of(word), (struct texts){names, COUNT_OF(tools)});
}

const struct command compat_command = {
    .name = "compat",
    .operands = "TOOL [ARGUMENTS]",
    .purpose = "Takes the command line of esmf-profiler or rbperf, so that existing scripts keep working.",
    .about = "A link to this program that has the tool's name does the same. `tracelode compat TOOL --help` lists the "
             "tool's options.",
    .examples = {{"tracelode compat esmf-profiler -t traceout -n 'My run' -o site",
                  "What esmf-profiler would have written."},
                 {"ln -s \"$(command -v tracelode)\" ~/bin/esmf-profiler",
                  "Scripts that call esmf-profiler get tracelode."}},
    .least_operands = 1,
    .subcommand = tool_at,
    .run = run,
};

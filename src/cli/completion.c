// The `completion` command. A shell's script only hands the words typed so far back to the program, which parses them
// as it would to run them, so no script knows a command or an option.
//
// The answer has a line for each word that fits, with its explanation after a tab, and ":files" if files fit too.
#include "cli/shared/command.h"

static const char bash_script[] =
    "_tracelode() {\n"
    "    local words=() word line i files=\n"
    "    # bash breaks words at = and :, which the program does not.\n"
    "    for ((i = 1; i <= COMP_CWORD; i++)); do\n"
    "        word=${COMP_WORDS[i]}\n"
    "        if ((i > 1)) && [[ $word == [=:] || ${COMP_WORDS[i - 1]} == [=:] ]]; then\n"
    "            words[${#words[@]} - 1]+=$word\n"
    "        else\n"
    "            words+=(\"$word\")\n"
    "        fi\n"
    "    done\n"
    "    COMPREPLY=()\n"
    "    while IFS=$'\\t' read -r line _; do\n"
    "        if [[ $line == :files ]]; then files=1; else COMPREPLY+=(\"${line##*[=:]}\"); fi\n"
    "    done < <(\"${1/#\\~\\//$HOME/}\" completion bash -- \"${words[@]}\" 2>/dev/null)\n"
    "    if [[ $files && ${#COMPREPLY[@]} == 0 ]]; then\n"
    "        compopt -o default 2>/dev/null\n"
    "    elif [[ $files ]]; then\n"
    "        compopt -o filenames 2>/dev/null\n"
    "        while IFS= read -r line; do COMPREPLY+=(\"$line\"); done < <(compgen -f -- \"$2\")\n"
    "    fi\n"
    "}\n"
    "complete -F _tracelode tracelode tracelode-mpi\n";

static const char zsh_script[] =
    "#compdef tracelode tracelode-mpi\n"
    "_tracelode() {\n"
    "    local line program=${(Q)words[1]} failed=1\n"
    "    local -a lines choices\n"
    "    lines=(${(f)\"$(${program/#\\~\\//$HOME/} completion zsh -- \"${(@Q)words[2,CURRENT-1]}\" \"$PREFIX\" "
    "2>/dev/null)\"})\n"
    "    for line in ${lines:#:files}; do\n"
    "        choices+=(\"${${line//:/\\\\:}/$'\\t'/:}\")\n"
    "    done\n"
    "    _describe tracelode choices && failed=0\n"
    "    if (( ${lines[(Ie):files]} )); then\n"
    "        compset -P 1 '--*='\n"
    "        _files && failed=0\n"
    "    fi\n"
    "    return failed\n"
    "}\n"
    "if [[ $funcstack[1] == _tracelode ]]; then _tracelode \"$@\"; else compdef _tracelode tracelode tracelode-mpi; "
    "fi\n";

static const char fish_script[] = "function __tracelode_complete\n"
                                  "    set -l words (commandline -opc)\n"
                                  "    set -l current (commandline -ct)\n"
                                  "    set -l program (string replace -r '^~/' \"$HOME/\" -- $words[1])\n"
                                  "    set -e words[1]\n"
                                  "    command -q $program; or return\n"
                                  "    for line in ($program completion fish -- $words \"$current\" 2>/dev/null)\n"
                                  "        if test \"$line\" = :files\n"
                                  "            # The completion of a command that does not exist is that of files.\n"
                                  "            complete -C \"__tracelode_files $current\"\n"
                                  "        else\n"
                                  "            printf '%s\\n' $line\n"
                                  "        end\n"
                                  "    end\n"
                                  "end\n"
                                  "complete -c tracelode -c tracelode-mpi -f -a '(__tracelode_complete)'\n";

static const char *const shells[] = {"bash", "zsh", "fish"};
static const char *const scripts[] = {bash_script, zsh_script, fish_script};

struct completion {
    struct buffer *out;
    struct bytes kept, typed; // the word so far: its start, which stays, and the part that a choice must start with
};

static void offer(const struct completion *completion, struct choice choice)
{
    if (strncmp(choice.word, completion->typed.data, completion->typed.size) != 0)
        return;
    buffer_add(completion->out, completion->kept);
    buffer_format(completion->out, "%s%s%s\n", choice.word, choice.help ? "\t" : "", choice.help ? choice.help : "");
}

static void offer_all(const struct completion *completion, const struct call *call, chooser *choices)
{
    struct choice choice;
    for (size_t i = 0; choices && (choice = choices(call, i)).word; i++)
        offer(completion, choice);
}

static void offer_files(const struct completion *completion) { buffer_add_text(completion->out, ":files\n"); }

static void offer_option(const struct completion *completion, const struct call *call, const struct option *option)
{
    offer(completion, (struct choice){heap_format(call->heap, "--%s", option->name), option->help});
}

static void offer_options(const struct completion *completion, const struct call *call)
{
    const struct command *command = call->command;
    for (size_t i = 0; i < COUNT_OF(command->groups) && command->groups[i]; i++)
        for (const struct option_group *group = command->groups[i]; group; group = group->next)
            for (const struct option *const *option = group->options; *option; option++)
                if ((*option)->repeats || !call_value(call, *option))
                    offer_option(completion, call, *option);
    offer_option(completion, call, &help_option);
    offer_option(completion, call, &version_option);
}

// `word` ends in what there is of the value, which starts at `value`. In a list, its last item is completed.
static void offer_values(struct buffer *out, const struct call *call, const struct option *option, const char *word,
                         const char *value)
{
    const char *comma = strrchr(value, ','), *item = comma ? comma + 1 : value;
    struct completion completion = {out, bytes_between(word, item), bytes_of(item)};
    offer_all(&completion, call, option->choices);
    if (strstr(option->value, "FILE") || strstr(option->value, "DIR") || strstr(option->value, "PATH"))
        offer_files(&completion);
}

static const char *last_word(const struct command *subcommand) { return strrchr(subcommand->name, ' ') + 1; }

// The call's last operand is the one being typed.
static void offer_operands(const struct completion *completion, const struct call *call, bool named)
{
    const struct command *command = call->command;
    bool is_first = call->operands.count == 1, has_words = command->choices || command->subcommand;
    if (is_first)
        offer_all(completion, call, named ? command->choices : choose_command);
    for (size_t i = 0; is_first && command->subcommand && command->subcommand(i); i++)
        offer(completion, (struct choice){last_word(command->subcommand(i)), command->subcommand(i)->purpose});
    if (!has_words || (!is_first && strstr(command->operands, "PATH")))
        offer_files(completion);
}

// The subcommand that the first two words name, which are then dropped; or null.
static const struct command *take_subcommand(struct texts *words)
{
    const struct command *command = words->count > 2 ? command_named(words->items[0]) : NULL;
    for (size_t i = 0; command && command->subcommand && command->subcommand(i); i++) {
        if (strcmp(last_word(command->subcommand(i)), words->items[1]) == 0) {
            *words = (struct texts){words->items + 2, words->count - 2};
            return command->subcommand(i);
        }
    }
    return NULL;
}

// The last word is the one being typed. It is parsed as an empty word, to see what it would be taken for.
static void complete(struct heap *heap, struct texts words, struct buffer *out)
{
    static const char blank[] = "";
    struct call call = {.heap = heap, .command = take_subcommand(&words)};
    const char *word = words.items[words.count - 1],
               *equals = bytes_starts(bytes_of(word), "--") ? strchr(word, '=') : NULL;
    VEC(const char *) parsed = {0};
    bool options_ended = false, named;
    for (size_t i = 0; i + 1 < words.count; i++) {
        vec_push(heap, &parsed, words.items[i]);
        options_ended |= strcmp(words.items[i], "--") == 0;
    }
    if (equals && !options_ended)
        vec_push(heap, &parsed, heap_text(heap, bytes_between(word, equals)));
    vec_push(heap, &parsed, (const char *)blank);
    struct error *err = call_parse(&call, (struct texts){parsed.items, parsed.count}, &named);
    const struct given_option *last = call.given.count ? &call.given.items[call.given.count - 1] : NULL;
    struct completion completion = {out, BYTES(""), bytes_of(word)};
    if (err)
        offer_files(&completion);
    else if (last && last->option->value && last->value == blank)
        offer_values(out, &call, last->option, word, equals ? equals + 1 : word);
    else if (word[0] == '-' && !options_ended)
        offer_options(&completion, &call);
    else
        offer_operands(&completion, &call, named);
    error_destroy(err);
}

static struct choice choose_shell(const struct call *call, size_t index)
{
    (void)call;
    return (struct choice){index < COUNT_OF(shells) ? shells[index] : NULL, NULL};
}

static struct error *run(struct call *call)
{
    struct texts operands = call->operands;
    size_t shell = 0;
    while (shell < COUNT_OF(shells) && strcmp(shells[shell], operands.items[0]) != 0)
        shell++;
    if (shell == COUNT_OF(shells))
        return error_unknown(call->heap, "shell", bytes_of(operands.items[0]),
                             (struct texts){shells, COUNT_OF(shells)});
    if (operands.count == 1)
        buffer_add_text(&call->console->out.text, scripts[shell]);
    else
        complete(call->heap, (struct texts){operands.items + 1, operands.count - 1}, &call->console->out.text);
    return heap_failed(call->heap) ? error_no_memory() : NULL;
}

const struct command completion_command = {
    .name = "completion",
    .operands = "SHELL",
    .purpose = "Prints a tab-completion script for bash, zsh or fish.",
    .about = "It completes commands, options, formats, tables and columns. Packages install it; otherwise put one of "
             "these lines in the shell's start-up file.",
    .examples = {{"eval \"$(tracelode completion bash)\"", "For ~/.bashrc."},
                 {"eval \"$(tracelode completion zsh)\"", "For ~/.zshrc, after compinit."},
                 {"tracelode completion fish | source", "For ~/.config/fish/config.fish."}},
    .least_operands = 1,
    .choices = choose_shell,
    .run = run,
};

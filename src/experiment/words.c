#include "experiment/words.h"

#include "output/style.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// Returns what follows the word, or null if a quote is left open.
static const char *take_word(const char *at, struct buffer *word, bool *needs_shell)
{
    char quote = 0;
    for (; *at && (quote || !strchr(" \t\n", *at)); at++) {
        if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = quote ? 0 : *at;
            continue;
        }
        if (*at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\"\\$`", at[1]))))
            *needs_shell |= *++at == '\n';
        else if (quote != '\'')
            *needs_shell |= strchr(quote ? "$`\n" : "$`|&;<>()*?[~#", *at) != NULL;
        buffer_add_char(word, *at);
    }
    return quote ? NULL : at;
}

const char *const *words_split(struct heap *heap, const char *line, bool *needs_shell)
{
    VEC(const char *) words = {0};
    *needs_shell = strchr(line, '\n');
    while (*(line += strspn(line, " \t\n"))) {
        struct buffer word = {.heap = heap};
        if (!(line = take_word(line, &word, needs_shell)))
            return NULL;
        vec_push(heap, &words, buffer_text(&word));
    }
    return words.count && vec_push(heap, &words, NULL) ? words.items : NULL;
}

const char *shell_word(struct heap *heap, const char *text)
{
    struct buffer word = {.heap = heap};
    text_add_shell_word(&word, bytes_of(text));
    return buffer_text(&word);
}

static const char *if_runnable(struct heap *heap, const char *folder, const char *path)
{
    struct stat status;
    path = *path == '/' ? path : heap_format(heap, "%s/%s", folder, path);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? path : NULL;
}

const char *program_find(struct heap *heap, const char *folder, const char *program)
{
    if (strchr(program, '/'))
        return if_runnable(heap, folder, program);
    const char *path = getenv("PATH"), *found = NULL;
    for (struct bytes rest = bytes_of(path ? path : "/bin:/usr/bin"), part; !found && bytes_split(&rest, ':', &part);)
        found =
            if_runnable(heap, folder, heap_format(heap, "%.*s%s%s", BYTES_ARG(part), part.size ? "/" : "", program));
    return found;
}

// Goes by the errno value that a notice or an error carries.
#include "pipeline/shortage.h"

#include <errno.h>

static bool is_shortage(int code) { return code == ENOMEM || code == EMFILE || code == ENFILE; }

static struct error *shortage_error(const char *file, const char *reason, int code)
{
    return error_new("%s: %s; raise %s, or leave the file out with --exclude", file, reason,
                     code == ENOMEM ? "`ulimit -v` and `ulimit -d`" : "`ulimit -n`");
}

const struct notice *shortage_find(const struct notices *notices)
{
    VEC_EACH (notice, notices)
        if (is_shortage(notice->code))
            return notice;
    return NULL;
}

struct error *shortage_check(const struct notices *notices)
{
    const struct notice *notice = shortage_find(notices);
    return notice ? shortage_error(notice->file, notice->detail, notice->code) : NULL;
}

struct error *shortage_check_discovery(const struct discovery *discovery)
{
    VEC_EACH (input, &discovery->inputs)
        if (input->problem && is_shortage(input->problem->code))
            return shortage_error(input->files->file.path, input->problem->message, input->problem->code);
    return NULL;
}

// A notice's detail ends with its cause, in the words of base/error.h. That is all that is left of the cause once a
// notice has come from discovery or from another rank.
#include "pipeline/shortage.h"

#include <errno.h>

static bool lacked_descriptors(struct bytes detail)
{
    return bytes_ends(detail, strerror(EMFILE)) || bytes_ends(detail, strerror(ENFILE));
}

static bool lacked_memory(struct bytes detail)
{
    return bytes_ends(detail, error_no_memory()->message) || bytes_ends(detail, strerror(ENOMEM));
}

const struct notice *shortage_find(const struct notices *notices)
{
    VEC_EACH (notice, notices) {
        bool is_failure = notice->kind == NOTICE_input_unreadable || notice->kind == NOTICE_input_damaged ||
                          notice->kind == NOTICE_input_replaced;
        if (is_failure && notice->detail &&
            (lacked_memory(bytes_of(notice->detail)) || lacked_descriptors(bytes_of(notice->detail))))
            return notice;
    }
    return NULL;
}

struct error *shortage_check(const struct notices *notices)
{
    const struct notice *notice = shortage_find(notices);
    if (!notice)
        return NULL;
    return error_new("%s: %s; raise %s, or leave the file out with --exclude", notice->file, notice->detail,
                     lacked_memory(bytes_of(notice->detail)) ? "`ulimit -v` and `ulimit -d`" : "`ulimit -n`");
}

struct error *shortage_check_discovery(const struct discovery *discovery)
{
    struct error *err = NULL;
    VEC_EACH (input, &discovery->inputs) {
        struct notice notice = {NOTICE_input_unreadable, .file = input->files->file.path, .detail = input->problem};
        err = err ? err : shortage_check(&(struct notices){.items = &notice, .count = 1});
    }
    return err;
}

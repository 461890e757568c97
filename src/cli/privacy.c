#include "cli/privacy.h"

#include "base/units.h"

const struct option keep_private_option = {
    "keep-private", 0, NULL, "Keep credentials, user names, host names and folders as the traces have them.", false};
const struct option no_args_option = {"no-args", 0, NULL, "Leave out the arguments of all events.", false};

void note_removals(struct console *console, const struct removals *removals)
{
    static const char *const nouns[REMOVAL_KINDS] = {[REMOVED_CREDENTIAL] = "credential",
                                                     [REMOVED_USER] = "user name",
                                                     [REMOVED_FOLDER] = "private folder",
                                                     [REMOVED_HOST] = "host name"};
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer list = {.heap = &heap};
    size_t left = removals->hashes.count;
    for (int kind = 0; kind < REMOVAL_KINDS; kind++) {
        if (!removals->counts[kind])
            continue;
        left -= removals->counts[kind];
        buffer_add_text(&list, !list.count ? "" : left ? ", " : " and ");
        add_counted(&list, (int64_t)removals->counts[kind], nouns[kind]);
    }
    if (list.count)
        console_note(console, "removed %s; --keep-private keeps everything", buffer_text(&list));
}

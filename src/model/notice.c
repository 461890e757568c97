// Notices are few, so they are kept in a sorted array that is searched from the start.
#include "model/notice.h"

#include "base/arith.h"

const struct notice_type notice_types[NOTICE_KINDS] = {
#define X(word, severity, explanation) {#word, explanation, SEVERITY_##severity},
    NOTICES(X)
#undef X
};

const char *severity_word(enum severity severity)
{
    return severity == SEVERITY_LOSS ? "loss" : severity == SEVERITY_REPAIR ? "repair" : "note";
}

void notices_add(struct notices *notices, struct notice notice)
{
    if (!notice.count)
        return;
    size_t at = 0;
    for (; at < notices->count && notices->items[at].kind <= notice.kind; at++) {
        struct notice *known = &notices->items[at];
        if (known->kind == notice.kind && known->file == notice.file) {
            known->count += notice.count;
            if (notice.first_offset != UNKNOWN && notice.first_offset < known->first_offset)
                known->first_offset = notice.first_offset;
            return;
        }
    }
    if (notice.detail)
        notice.detail = heap_text(notices->heap, bytes_of(notice.detail));
    if (vec_reserve(notices->heap, notices, 1)) {
        memmove(&notices->items[at + 1], &notices->items[at], (notices->count++ - at) * sizeof notice);
        notices->items[at] = notice;
    }
}

bool notices_have(const struct notices *notices, enum notice_kind kind)
{
    VEC_EACH (notice, notices)
        if (notice->kind == kind)
            return true;
    return false;
}

const char *notice_message(struct heap *heap, const struct notice *notice)
{
    const char *explanation = notice_types[notice->kind].explanation;
    return notice->detail ? heap_format(heap, "%s. %s", notice->detail, explanation) : explanation;
}

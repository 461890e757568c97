#include "analyze/findings/kinds.h"

#define KIND(word, title, explanation) {#word, title},
static const struct {
    const char *word, *title;
} kinds[] = {FINDING_KINDS(KIND)};

const char *finding_word(enum finding_kind kind) { return kinds[kind].word; }

const char *finding_title(struct bytes word)
{
    for (size_t i = 0; i < FINDING_KIND_COUNT; i++)
        if (bytes_is(word, kinds[i].word))
            return kinds[i].title;
    return "";
}

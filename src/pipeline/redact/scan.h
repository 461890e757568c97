// One pass over one text, and the rules that it applies. Private to this folder.
#pragma once

#include "pipeline/redact/redactor.h"

// The rules see text with its escapes decoded. A quote that was escaped, once or more, is one of these, so that a value
// ends at the same kind of quote as it began with.
enum { QUOTE_ESCAPED = 1, QUOTE_ESCAPED_TWICE = 2, QUOTE_ESCAPED_MORE = 3, SPACE_IN_URL = 4 };

// Where an escape ends in the decoded text, and in the text as it was given.
struct escape_shift {
    size_t decoded, written;
};

struct text_scan {
    const struct redactor *redactor;
    struct redactor *learner; // if set, it is told of users and hosts
    enum text_kind kind;
    const char *start, *end; // of the decoded text
    struct bytes written;    // the text as it was given
    const struct escape_shift *shifts;
    size_t shift_count;
    const char *done; // what comes before this is in `out`
    bool in_path;     // the place in hand is inside an absolute path or a URL
    bool changed;
    ptrdiff_t *lookahead_left; // how many more bytes the rules may look ahead at
    struct buffer *out;        // null if nothing is to be written
    struct removals *removals;
};

// Places must rise from one call to the next.
void scan_replace(struct text_scan *scan, struct bytes part, enum removal_kind kind, const char *stand_in);
// Likewise, with the stand-in between quotes that are spelled as the one at `quote` is.
void scan_replace_quoted(struct text_scan *scan, struct bytes part, enum removal_kind kind, const char *stand_in,
                         const char *quote);

// 0 outside the text.
static inline char scan_char(const struct text_scan *scan, const char *at, ptrdiff_t offset)
{
    return offset >= scan->start - at && offset < scan->end - at ? at[offset] : '\0';
}

static inline struct bytes scan_rest(const struct text_scan *scan, const char *at)
{
    return bytes_between(at, scan->end);
}
static inline struct bytes scan_before(const struct text_scan *scan, const char *at)
{
    return bytes_between(scan->start, at);
}

// A rule that has looked ahead says how far, since a text could be made to have every word look at all the rest.
static inline const char *scan_looked(const struct text_scan *scan, const char *from, const char *to)
{
    *scan->lookahead_left -= to - from;
    return to;
}

// ---- Characters and words

static inline bool is_letter(char c) { return (unsigned char)((c | 0x20) - 'a') < 26; }
static inline bool is_upper(char c) { return (unsigned char)(c - 'A') < 26; }
static inline bool is_alphanumeric(char c) { return is_letter(c) || is_digit(c) || (unsigned char)c >= 0x80; }
static inline bool is_word_char(char c) { return is_alphanumeric(c) || c == '_' || c == '-' || c == '.'; }
static inline bool is_separator(char c) { return c == '/' || c == '\\'; }
static inline bool is_quote(char c) { return c == '"' || c == '\'' || (c >= QUOTE_ESCAPED && c <= QUOTE_ESCAPED_MORE); }
static inline char to_lower(char c) { return is_upper(c) ? (char)(c | 0x20) : c; }

static inline struct bytes scan_word_at(const struct text_scan *scan, const char *at)
{
    const char *end = at;
    while (end < scan->end && is_word_char(*end))
        end++;
    return bytes_between(at, scan_looked(scan, at, end));
}

static inline const char *end_of(struct bytes text) { return text.data + text.size; }
// Whether the word, in any case, is in the list, which has a space before and after each.
bool is_listed(const char *list, struct bytes word);

// ---- Triggers: the rules are tried only on words that have one of a set of trigrams, in any case. Nearly all text
// has none, and is passed over at the cost of one look-up in a hashed filter for each byte.

enum { TRIGGER_BITS = 15 };
enum trigger { TRIGGER_NONE, TRIGGER_AT_WORD_END, TRIGGER_ANYWHERE };

struct triggers {
    unsigned char by_hash[1 << TRIGGER_BITS];
};

// For the last three bytes of the text, which has at least two.
void triggers_add(struct triggers *triggers, struct bytes text, enum trigger trigger);
// Likewise for one redactor.
void redactor_add_trigger(struct redactor *redactor, struct bytes text);
void add_credential_triggers(struct triggers *triggers);
void add_identity_triggers(struct triggers *triggers);

// ---- The rules. Each replaces what it recognises. The pass goes on from `done`, if that has moved past its place.

// credentials.c
// At the start of a word, or of a part of one: a token that is known by its form.
void redact_token(struct text_scan *scan, const char *at);
// After a word that may name a secret, a user or a host: the value that follows it.
void redact_value_of(struct text_scan *scan, struct bytes word);

// identities.c
// At a slash or a backslash that does not follow a scheme.
void redact_path(struct text_scan *scan, const char *at);
// After "scheme://".
void redact_authority(struct text_scan *scan, const char *at);
// A known user or host, or a folder that is named after a user, at the start of a word or of a part of one.
void redact_known_name(struct text_scan *scan, const char *at);
// A word that is followed by '@', or that follows '~'.
void redact_address(struct text_scan *scan, struct bytes word);
void redact_user(struct text_scan *scan, struct bytes name);
void redact_host(struct text_scan *scan, struct bytes name);

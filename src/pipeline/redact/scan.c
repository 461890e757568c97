// The pass over a text: it decodes escapes, finds the words and paths, and lets the rules replace them.
#include "pipeline/redact/scan.h"

#include "base/utf8.h"

#include <pthread.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

// ---- Counting

static void add_hash(struct removals *removals, uint64_t hash)
{
    uint64_t *is_seen = map_at(&removals->seen, hash);
    if (!*is_seen && vec_push(removals->seen.heap, &removals->hashes, hash))
        removals->counts[hash % REMOVAL_KINDS]++;
    *is_seen = true;
}

void removals_add(struct removals *removals, enum removal_kind kind, struct bytes text)
{
    if (removals)
        add_hash(removals, XXH3_64bits(text.data, text.size) / REMOVAL_KINDS * REMOVAL_KINDS + kind);
}

void removals_merge(struct removals *removals, const struct removals *more)
{
    VEC_EACH (hash, &more->hashes)
        add_hash(removals, *hash);
}

// ---- Escapes

struct decoded_text {
    struct buffer text;
    VEC(struct escape_shift) shifts;
};

static void decoded_deinit(struct decoded_text *decoded)
{
    vec_free(decoded->text.heap, &decoded->shifts);
    buffer_deinit(&decoded->text);
}

static bool read_hex(struct bytes text, size_t at, size_t digits, uint32_t *value)
{
    *value = 0;
    for (size_t i = at; i < at + digits; i++) {
        char c = i < text.size ? to_lower(text.data[i]) : '\0';
        if (!is_digit(c) && (c < 'a' || c > 'f'))
            return false;
        *value = *value << 4 | (uint32_t)(is_digit(c) ? c - '0' : c - 'a' + 10);
    }
    return true;
}

// The text starts with backslashes. There are more of them the more often it has been put in a string. Returns how many
// bytes spell the character.
static size_t decode_backslashes(struct bytes text, bool is_json, uint32_t *character)
{
    size_t count = 0;
    while (count < text.size && text.data[count] == '\\')
        count++;
    char next = count < text.size ? text.data[count] : '\0';
    if (next == '"' && count % 2) {
        *character = count % 4 == 1 ? QUOTE_ESCAPED : count % 8 == 3 ? QUOTE_ESCAPED_TWICE : QUOTE_ESCAPED_MORE;
        return count + 1;
    }
    if (next == 'u' && read_hex(text, count + 1, 4, character)) {
        *character = *character == '"' ? QUOTE_ESCAPED : *character;
        return count + 5;
    }
    if (is_json && count % 2 && next && strchr("bfnrt", next)) {
        *character = next == 't' ? ' ' : '\n';
        return count + 1;
    }
    bool escapes_next = next && strchr("/*?[.+(){|^$", next); // JSON's slash, and what a pattern escapes
    *character = escapes_next ? (uint32_t)next : '\\';
    return count + escapes_next;
}

// Only what separates the parts of a URL or a path inside another. An escaped '&' is part of a value.
static bool decode_percent(struct bytes text, uint32_t *character)
{
    if (!read_hex(text, 1, 2, character) || !*character || !strchr("/=?:@[] \"", (int)*character))
        return false;
    *character = *character == ' ' ? SPACE_IN_URL : *character == '"' ? QUOTE_ESCAPED_MORE : *character;
    return true;
}

static const char *find_char(const char *at, const char *end, char c)
{
    const char *found = memchr(at, c, (size_t)(end - at));
    return found ? found : end;
}

// Leaves `decoded` empty if the text has no escapes.
static void decode(struct bytes text, bool is_json, struct decoded_text *decoded)
{
    const char *at = text.data, *end = end_of(text);
    const char *backslash = find_char(at, end, '\\'), *percent = find_char(at, end, '%');
    while (backslash < end || percent < end) {
        struct bytes escape = bytes_between(backslash < percent ? backslash : percent, end);
        uint32_t character;
        escape.size = escape.data == backslash             ? decode_backslashes(escape, is_json, &character)
                      : decode_percent(escape, &character) ? 3
                                                           : 0;
        if (escape.size) {
            buffer_add(&decoded->text, bytes_between(at, escape.data));
            utf8_add(&decoded->text, character);
            at = end_of(escape);
            vec_push(decoded->text.heap, &decoded->shifts,
                     (struct escape_shift){decoded->text.count, (size_t)(at - text.data)});
        }
        if (escape.data == backslash)
            backslash = find_char(at, end, '\\');
        else
            percent = find_char(percent + 1, end, '%');
    }
    if (at > text.data)
        buffer_add(&decoded->text, bytes_between(at, end));
}

// ---- Writing

static const char *written_place(const struct text_scan *scan, const char *at)
{
    size_t offset = (size_t)(at - scan->start), low = 0, high = scan->shift_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (scan->shifts[middle].decoded <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    struct escape_shift shift = low ? scan->shifts[low - 1] : (struct escape_shift){0};
    return scan->written.data + shift.written + (offset - shift.decoded);
}

static struct bytes as_written(const struct text_scan *scan, const char *from, const char *to)
{
    return bytes_between(written_place(scan, from), written_place(scan, to));
}

void scan_replace_quoted(struct text_scan *scan, struct bytes part, enum removal_kind kind, const char *stand_in,
                         const char *quote)
{
    if (end_of(part) <= scan->done)
        return;
    if (scan->out) {
        struct bytes mark = quote ? as_written(scan, quote, quote + 1) : BYTES("");
        if (!scan->changed)
            scan->out->count = 0;
        scan->changed = true;
        if (part.data > scan->done)
            buffer_add(scan->out, as_written(scan, scan->done, part.data));
        buffer_add(scan->out, mark);
        buffer_add_text(scan->out, stand_in);
        buffer_add(scan->out, mark);
        removals_add(scan->removals, kind, kind == REMOVED_HOST ? bytes_of(stand_in) : part);
    }
    scan->done = end_of(part);
}

void scan_replace(struct text_scan *scan, struct bytes part, enum removal_kind kind, const char *stand_in)
{
    scan_replace_quoted(scan, part, kind, stand_in, NULL);
}

// ---- Triggers

// A multiplicative hash of the first three of four bytes, without their case.
static inline size_t trigger_hash(const char *bytes)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the multiplier shifts out the last byte");
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return (word | 0x20202020) * (0x9e3779u << 8) >> (32 - TRIGGER_BITS);
}

void triggers_add(struct triggers *triggers, struct bytes text, enum trigger trigger)
{
    char bytes[4] = {0};
    bool is_short = text.size < 3; // then it is the two and whatever follows
    memcpy(bytes, end_of(text) - 3 + is_short, 3 - is_short);
    for (int next = 0; next < (is_short ? 256 : 1); next++) {
        bytes[is_short ? 2 : 3] = (char)next;
        unsigned char *entry = &triggers->by_hash[trigger_hash(bytes)];
        *entry = *entry > trigger ? *entry : (unsigned char)trigger;
    }
}

static struct triggers rules_triggers;

static void fill_rules_triggers(void)
{
    add_credential_triggers(&rules_triggers);
    add_identity_triggers(&rules_triggers);
}

static const struct triggers *triggers_of(const struct redactor *redactor)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (redactor->triggers)
        return redactor->triggers;
    pthread_once(&once, fill_rules_triggers);
    return &rules_triggers;
}

void redactor_add_trigger(struct redactor *redactor, struct bytes text)
{
    if (!redactor->own_triggers) {
        if (!(redactor->own_triggers = HEAP_ARRAY(redactor->heap, struct triggers, 1)))
            return;
        *redactor->own_triggers = *triggers_of(redactor);
        redactor->triggers = redactor->own_triggers;
    }
    triggers_add(redactor->own_triggers, text, TRIGGER_ANYWHERE);
}

void redactor_retire(struct redactor *redactor)
{
    if (redactor->own_triggers)
        heap_free(redactor->heap, redactor->own_triggers);
    redactor->triggers = redactor->own_triggers = NULL;
}

// The middle byte of the first trigger that has it at `at` or later, or the end. `at` is past the text's first byte.
static const char *next_trigger(const struct triggers *triggers, const char *at, const char *end)
{
    const unsigned char *table = triggers->by_hash;
    for (; at < end; at++) {
        while (end - at > 6 && !(table[trigger_hash(at - 1)] | table[trigger_hash(at)] | table[trigger_hash(at + 1)] |
                                 table[trigger_hash(at + 2)]))
            at += 4;
        char bytes[4] = {at[-1], at[0], end - at > 1 ? at[1] : '\0', end - at > 2 ? at[2] : '\0'};
        enum trigger trigger = table[trigger_hash(bytes)];
        if (trigger == TRIGGER_ANYWHERE || (trigger && !is_word_char(bytes[3])))
            return at;
    }
    return end;
}

// ---- The pass

bool is_listed(const char *list, struct bytes word)
{
    char wanted[32] = " ";
    if (!word.size || word.size > sizeof wanted - 3)
        return false;
    for (size_t i = 0; i < word.size; i++)
        wanted[i + 1] = word.data[i] > ' ' ? to_lower(word.data[i]) : '?';
    wanted[word.size + 1] = ' ';
    return strstr(list, wanted);
}

enum char_class { CHAR_ENDS_PATH, CHAR_OTHER, CHAR_SEPARATOR, CHAR_JOINS_WORD, CHAR_OF_WORD };

static enum char_class class_of(char c)
{
    static const unsigned char classes[256] = {['0' ... '9'] = CHAR_OF_WORD, ['A' ... 'Z'] = CHAR_OF_WORD,
                                               ['a' ... 'z'] = CHAR_OF_WORD, [0x80 ... 0xff] = CHAR_OF_WORD,
                                               ['_'] = CHAR_JOINS_WORD,      ['-'] = CHAR_JOINS_WORD,
                                               ['.'] = CHAR_JOINS_WORD,      ['/'] = CHAR_SEPARATOR,
                                               ['\\'] = CHAR_SEPARATOR,      ['='] = CHAR_OTHER,
                                               ['+'] = CHAR_OTHER,           ['@'] = CHAR_OTHER,
                                               ['%'] = CHAR_OTHER,           ['~'] = CHAR_OTHER,
                                               [SPACE_IN_URL] = CHAR_OTHER};
    return classes[(unsigned char)c];
}

// No token is shorter.
enum { SHORTEST_TOKEN = 10 };

// Returns the word's end.
static const char *scan_word(struct text_scan *scan, const char *start)
{
    const char *end = scan->end, *at = start;
    bool has_parts = false;
    for (enum char_class class; at < end && (class = class_of(*at)) >= CHAR_JOINS_WORD; at++)
        has_parts |= class == CHAR_JOINS_WORD;
    struct bytes word = bytes_between(start, at);
    if (word.size < 2)
        return at;
    if (UNLIKELY((at < end && *at == '@') || (start > scan->start && start[-1] == '~')))
        redact_address(scan, word);
    for (const char *part = start; part + 1 < at && *scan->lookahead_left > 0; part++) {
        if (at - part >= SHORTEST_TOKEN && part >= scan->done)
            redact_token(scan, part);
        if (part >= scan->done)
            redact_known_name(scan, part);
        if (!has_parts)
            break;
        while (part + 1 < at && class_of(*part) == CHAR_OF_WORD)
            part++;
    }
    if ((!is_digit(at[-1]) || *start == '-') && at >= scan->done)
        redact_value_of(scan, word);
    return at;
}

// Takes the word or the separator at `at`, and returns what comes next. A word that ends before `trigger` is skipped.
static const char *scan_step(struct text_scan *scan, const char *at, const char *trigger)
{
    enum char_class class = class_of(*at);
    if (class < CHAR_SEPARATOR) {
        scan->in_path &= class != CHAR_ENDS_PATH;
        return at + 1;
    }
    if (class != CHAR_SEPARATOR) {
        const char *end = at;
        while (end <= trigger && class_of(*end) >= CHAR_JOINS_WORD)
            end++;
        return end > trigger ? scan_word(scan, at) : end;
    }
    if (scan_char(scan, at, -1) == ':' && bytes_starts(scan_rest(scan, at), "//")) {
        redact_authority(scan, at + 2);
        return at + 2;
    }
    redact_path(scan, at);
    return at + 1;
}

static void scan_text(struct text_scan *scan)
{
    const char *at = scan->start, *end = scan->end;
    const char *sign = find_char(at, end, '@'), *tilde = find_char(at, end, '~');
    for (const char *trigger = at, *found = at; *scan->lookahead_left > 0;) {
        // The rules go through the path that the trigger is in from its start.
        const char *start = trigger;
        while (start > at && class_of(start[-1]) != CHAR_ENDS_PATH)
            start--;
        scan->in_path &= start == at;
        for (at = start; at <= trigger; at = at > scan->done ? at : scan->done)
            at = scan_step(scan, at, trigger);
        if (at == end)
            return;
        // The words before '@' and after '~' are triggers too.
        sign = sign <= at ? find_char(at + 1, end, '@') : sign;
        tilde = tilde < at - 1 ? find_char(at - 1, end, '~') : tilde;
        found = found < at ? next_trigger(triggers_of(scan->redactor), at, end) : found;
        trigger = sign < end && sign - 1 < found ? sign - 1 : found;
        trigger = tilde < end && tilde + 1 < trigger ? tilde + 1 : trigger;
        if (trigger == end)
            return;
    }
}

// No real text makes the rules look at each of its bytes this often. One that does is removed whole.
enum { MOST_LOOKS = 256 };

static struct bytes run_scan(struct text_scan scan, struct heap *heap)
{
    struct bytes text = scan.written;
    CLEANUP(decoded_deinit) struct decoded_text decoded = {.text.heap = heap};
    decode(text, scan.kind == TEXT_ARGUMENTS, &decoded);
    if (heap_failed(heap))
        return BYTES("");
    if (decoded.text.count)
        text = buffer_bytes(&decoded.text);
    scan.shifts = decoded.shifts.items;
    scan.shift_count = decoded.shifts.count;
    ptrdiff_t lookahead_left = MOST_LOOKS * (ptrdiff_t)text.size;
    scan.lookahead_left = &lookahead_left;
    scan.start = scan.done = text.data;
    scan.end = end_of(text);
    scan_text(&scan);
    if (lookahead_left <= 0) {
        removals_add(scan.removals, REMOVED_CREDENTIAL, text);
        return scan.kind == TEXT_ARGUMENTS ? BYTES("\"" REDACTED_SECRET "\"") : BYTES(REDACTED_SECRET);
    }
    if (!scan.changed)
        return scan.written;
    buffer_add(scan.out, as_written(&scan, scan.done, scan.end));
    return buffer_bytes(scan.out);
}

struct bytes redact(const struct redactor *redactor, enum text_kind kind, struct bytes text, struct buffer *out,
                    struct removals *removals)
{
    struct text_scan scan = {.redactor = redactor, .kind = kind, .written = text, .out = out, .removals = removals};
    scan.learner = removals ? removals->learner : NULL;
    return text.size ? run_scan(scan, out->heap) : text;
}

void redactor_learn(struct redactor *redactor, enum text_kind kind, struct bytes text)
{
    if (text.size)
        run_scan((struct text_scan){redactor, redactor, kind, .written = text}, redactor->heap);
}

// ---- The arguments of many events: results are memoised by outline

// Stands for a number in an outline.
enum { NUMBER_MARK = '\0' };

struct arguments_redactor arguments_redactor_of(const struct redactor *redactor, struct removals *removals,
                                                struct heap *heap)
{
    return (struct arguments_redactor){redactor, removals, {heap}, .outline.heap = heap, .out.heap = heap};
}

// The next number that is the value of a member; empty at the end if there is none. `at` is not the text's first byte.
static ALWAYS_INLINE struct bytes next_number(const char *at, const char *end)
{
    while ((at = memchr(at, ':', (size_t)(end - at)))) {
        if (at++ [-1] != '"')
            continue;
        const char *start = at + (at < end && *at == ' ');
        for (at = start; at < end && (is_digit(*at) || *at == '.');)
            at++;
        if (at > start && at < end && (*at == ',' || *at == '}' || *at == '\n' || *at == ' '))
            return bytes_between(start, at);
    }
    return (struct bytes){end, 0};
}

// Returns how many numbers it left out.
static size_t write_outline(struct bytes json, struct buffer *out)
{
    out->count = 0;
    if (!json.size || !vec_reserve(out->heap, out, json.size))
        return 0;
    const char *at = json.data, *end = json.data + json.size;
    for (size_t count = 0;; count++) {
        struct bytes number = next_number(at + (at == json.data), end);
        memcpy(out->items + out->count, at, (size_t)(number.data - at));
        out->count += (size_t)(number.data - at);
        if (!number.size)
            return count;
        out->items[out->count++] = NUMBER_MARK;
        at = number.data + number.size;
    }
}

// The outline with the numbers of `json`.
static struct bytes fill_outline(struct bytes outline, struct bytes json, struct buffer *out)
{
    struct bytes number = {json.data, 1}, part;
    out->count = 0;
    while (bytes_split(&outline, NUMBER_MARK, &part)) {
        buffer_add(out, part);
        number = next_number(number.data + number.size, json.data + json.size);
        buffer_add(out, number);
    }
    return buffer_bytes(out);
}

struct bytes redact_arguments(struct arguments_redactor *arguments, struct bytes json)
{
    struct heap *heap = arguments->out.heap;
    size_t number_count = write_outline(json, &arguments->outline);
    uint32_t id = strpool_intern(&arguments->outlines, buffer_bytes(&arguments->outline));
    const struct outline_outcome *known =
        id && id <= arguments->outcomes.count ? &arguments->outcomes.items[id - 1] : NULL;
    if (known && known->kind == OUTCOME_SAME)
        return json;
    if (known && known->kind == OUTCOME_OUTLINE)
        return fill_outline(known->outline, json, &arguments->out);
    struct bytes left = redact(arguments->redactor, TEXT_ARGUMENTS, json, &arguments->out, arguments->removals);
    if (known || !id)
        return left;
    struct outline_outcome outcome = {left.data == json.data ? OUTCOME_SAME : OUTCOME_VARIES};
    if (outcome.kind != OUTCOME_SAME && !memchr(json.data, NUMBER_MARK, json.size) &&
        write_outline(left, &arguments->outline) == number_count) {
        const char *copy = heap_text(heap, buffer_bytes(&arguments->outline));
        outcome = (struct outline_outcome){OUTCOME_OUTLINE, {copy, heap_failed(heap) ? 0 : arguments->outline.count}};
    }
    vec_push(heap, &arguments->outcomes, outcome);
    return left;
}

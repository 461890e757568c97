// The events of one stretch of text, decoded on any thread and later added to the worker. Private to this folder.
//
// A batch has strings, categories and tracks of its own, which it keeps from one stretch to the next. So decoding
// shares nothing, and adding costs an array lookup for each id.
#pragma once

#include "model/builder.h"
#include "read/pytorch/merged.h"
#include "read/trace_event/fields.h"
#include "read/trace_event/stack_samples.h"

// What every batch of one file shares.
struct loading {
    struct worker *worker; // not to be touched while decoding
    struct account *account;
    const struct json_scanner *scanner;
    unsigned needs;
    struct fields fields;
    size_t span_count;
    unsigned roles;
    struct merge_clues clues;
    struct stack_samples samples;
};

enum item_kind { ITEM_SPAN, ITEM_BEGIN, ITEM_ENDLESS, ITEM_END };

struct item {
    int64_t start_ns;
    int64_t end_ns; // for all but ITEM_SPAN, the event's offset instead
    int64_t correlation;
    uint32_t name, attrs;
    uint32_t category : 24, role : 8; // as in a span
    uint32_t kind : 2, track : 30;
};

// A metadata event.
struct naming {
    uint32_t track, name;
    int64_t order; // or UNKNOWN
    bool of_process;
};

struct batch_track {
    uint32_t pid, tid;
    uint32_t in_worker; // its index there, plus 1
    bool legacy;
};

// An event that holds stack samples. It is understood only in file order, so its text is kept until then.
struct sample_event {
    size_t start, size; // in the batch's `sample_text`
    uint64_t offset;
};

struct tally {
    int64_t count, first_offset;
};

enum { RECENT_TRACKS = 64 };

struct batch {
    struct heap heap;
    const struct loading *loading;

    struct strpool strings, categories;
    VEC(uint8_t) traits;      // by string
    struct strpool spellings; // of arrays, as the file has them
    VEC(uint32_t) strings_by_spelling;
    VEC(struct batch_track) tracks;
    struct map tracks_by_id, devices_by_id;
    struct recent_track {
        uint64_t pid, tid; // their text, if it is short
        uint32_t track;    // plus 1
    } recent[RECENT_TRACKS];
    VEC(uint32_t) strings_in_worker, categories_in_worker;
    struct buffer scratch;

    // Emptied for each stretch.
    VEC(struct item) items;
    VEC(struct attr) attrs;
    VEC(struct memory_event) memory;
    VEC(struct mark) marks;
    VEC(struct naming) namings;
    VEC(struct sample_event) sample_events;
    struct buffer sample_text;
    struct args_store_draft arguments;
    struct tally tallies[NOTICE_KINDS];
    int64_t event_count, mark_count;
};

struct event_handler batch_handler(struct loading *loading);

// ---- decode.c

void batch_add(void *own, const struct event *event);
void batch_notice(struct batch *batch, enum notice_kind kind, const struct event *event);
// The batch's id for a string's contents, or for any other value's text.
uint32_t batch_text(struct batch *batch, const struct json_token *token);
uint32_t batch_track(struct batch *batch, const struct json_record *record);
// 0 if it has none.
uint32_t batch_name(struct batch *batch, const struct json_record *record);
unsigned batch_traits(struct batch *batch, uint32_t name);
// The list of the event's attributes among the inner slots `wanted`, with its arguments if they are needed.
uint32_t batch_attrs(struct batch *batch, const struct json_record *record, uint64_t wanted);

// ---- marks.c: the phases that give no span

void batch_add_metadata(struct batch *batch, const struct event *event);
void batch_add_instant(struct batch *batch, const struct event *event, uint32_t category);
void batch_add_counter(struct batch *batch, const struct event *event, uint32_t category);
void batch_add_samples(struct batch *batch, const struct event *event);
// An async or flow event.
void batch_add_paired(struct batch *batch, const struct event *event, uint32_t category, enum mark_kind kind);

// The instant nearest to an exact time.
static inline int64_t rounded_ns(struct fine_time time) { return time.ns + (time.ps >= 500); }

// speedscope's JSON. Keys come in any order, so one pass reads the frames and what each profile is, and a second the
// samples and events.
#include "read/outline.h"
#include "read/stacks/common.h"
#include "read/stacks/json_file.h"
#include "read/stacks/memo.h"

#include <math.h>

// How far below the innermost open frame the one that an event closes may lie.
enum { MOST_FRAMES_REOPENED = 256 };

struct speedscope_profile {
    uint32_t name;
    enum weight_unit unit;
    int64_t scale;
    bool evented;
};

struct speedscope_parser {
    struct worker *worker;
    struct memo memo;
    struct json_file file;
    VEC(uint32_t) frames;
    bool has_frames;
    VEC(struct speedscope_profile) profiles;
    struct fractions fractions;

    // The profile in hand.
    const struct speedscope_profile *profile;
    uint32_t thread;
    VEC(uint32_t) stacks, sample_frames;
    struct integers weights;
    struct integers open_frames; // as the file numbers them
    uint32_t open_stack;
    size_t misnested_depth; // if not 0, the open frame at this depth has outlived its caller
    int64_t at, first_at;
    int64_t stepped_back; // by how much events were earlier than those before them, in all
};

static bool sniff(struct probe *probe)
{
    const struct json_outline *outline = probe_outline(probe);
    // py-spy and rbspy write the frames last, and a file that is cut before them deserves a message that says so.
    bool is_cut = !outline->is_json && bytes_find(probe->head, "speedscope.app");
    if (!outline_has(outline, "profiles") || !(outline_has(outline, "shared") || is_cut))
        return false;
    probe_add_candidate(probe);
    return true;
}

// ---- The first pass

static void read_frames(struct speedscope_parser *s)
{
    struct json_file *file = &s->file;
    struct json_token key;
    JSON_EACH_ELEMENT (file) {
        struct stack_frame frame = {0};
        JSON_EACH_MEMBER (key, file)
            json_file_frame_member(file, &key, &frame);
        vec_push(&s->memo.heap, &s->frames, samples_frame(s->worker, frame));
    }
    s->has_frames = file->status == JSON_OK;
}

static void read_description(struct speedscope_parser *s)
{
    struct json_file *file = &s->file;
    struct json_token key;
    uint32_t unit = 0, type = 0, name = 0;
    JSON_EACH_MEMBER (key, file) {
        if (json_string_is(&key, BYTES("name")))
            name = json_file_text(file);
        else if (json_string_is(&key, BYTES("unit")))
            unit = json_file_text(file);
        else if (json_string_is(&key, BYTES("type")))
            type = json_file_text(file);
        else
            json_file_skip(file);
    }
    int64_t ns = ns_per_unit(worker_text(s->worker, unit));
    struct speedscope_profile profile = {name, ns ? WEIGHT_NS : WEIGHT_SAMPLES, max_i64(ns, 1),
                                         bytes_is(worker_text(s->worker, type), "evented")};
    if (bytes_is(worker_text(s->worker, unit), "bytes"))
        profile.unit = WEIGHT_BYTES;
    if (!profile.evented && !bytes_is(worker_text(s->worker, type), "sampled"))
        json_file_fail(file, "a profile's type is neither sampled nor evented");
    if (file->status == JSON_OK || (type && unit))
        vec_push(&s->memo.heap, &s->profiles, profile);
}

static void read_descriptions(struct speedscope_parser *s)
{
    struct json_file *file = &s->file;
    struct json_token key, inner;
    JSON_EACH_MEMBER (key, file) {
        if (json_string_is(&key, BYTES("profiles"))) {
            JSON_EACH_ELEMENT (file)
                read_description(s);
        } else if (json_string_is(&key, BYTES("shared"))) {
            JSON_EACH_MEMBER (inner, file) {
                if (json_string_is(&inner, BYTES("frames")))
                    read_frames(s);
                else
                    json_file_skip(file);
            }
        } else {
            json_file_skip(file);
        }
    }
}

// ---- The second pass

static void notice(struct speedscope_parser *s, enum notice_kind kind, const char *detail)
{
    worker_notice(s->worker, kind, 1, (int64_t)json_stream_offset(&s->file.stream), detail);
}

// In the unit of the tables, rounded.
static bool to_amount(struct speedscope_parser *s, const struct json_token *token, int64_t *amount)
{
    double real;
    if (json_to_integer(token, amount))
        *amount = multiply_saturating(*amount, s->profile->scale);
    else if (json_to_real(token, &real) && fabs(real *= (double)s->profile->scale) < 0x1p62)
        *amount = (int64_t)floor(real + 0.5);
    else
        *amount = TIME_LIMIT_NS;
    if (*amount <= -TIME_LIMIT_NS || *amount >= TIME_LIMIT_NS)
        json_file_fail(&s->file, "a weight or a time is not a number, or is out of range");
    return s->file.status == JSON_OK;
}

static bool read_amount(struct speedscope_parser *s, int64_t *amount)
{
    struct json_token token;
    return json_file_value(&s->file, &token) && to_amount(s, &token, amount);
}

static bool is_frame(struct speedscope_parser *s, int64_t index)
{
    if (index < 0 || (uint64_t)index >= s->frames.count)
        json_file_fail(&s->file, "the index of a frame is out of range");
    return s->file.status == JSON_OK;
}

static void read_sample(struct speedscope_parser *s)
{
    s->sample_frames.count = 0;
    int64_t index;
    JSON_EACH_ELEMENT (&s->file)
        if (json_file_integer(&s->file, &index) && is_frame(s, index))
            vec_push(&s->memo.heap, &s->sample_frames, s->frames.items[index]);
    if (s->file.status == JSON_OK)
        vec_push(&s->memo.heap, &s->stacks, memo_stack_of(&s->memo, s->sample_frames.items, s->sample_frames.count));
}

static void read_weight(struct speedscope_parser *s)
{
    struct json_token token;
    int64_t weight;
    double real = 0;
    if (!json_file_value(&s->file, &token) || !to_amount(s, &token, &weight))
        return;
    bool is_real = token.whole_digits != token.size && json_to_real(&token, &real);
    if (weight < 0 || real < 0) {
        notice(s, NOTICE_duration_wrapped, "a sample's weight is negative");
        weight = 0;
    } else if (s->profile->unit == WEIGHT_SAMPLES) {
        weight = is_real ? fractions_weigh(&s->fractions, real) : fractions_weigh_whole(&s->fractions, weight);
    }
    vec_push(&s->memo.heap, &s->weights, weight);
}

// What is open gets the time up to `at`.
static void advance(struct speedscope_parser *s, int64_t at)
{
    if (at <= s->at)
        return;
    if (s->misnested_depth)
        notice(s, NOTICE_profile_repaired, "a frame is closed before one inside it, which stays open");
    s->misnested_depth = 0;
    if (s->open_stack)
        samples_add(s->worker, (struct stack_sample){s->profile->unit == WEIGHT_NS ? s->at : UNKNOWN, at - s->at,
                                                     s->open_stack, s->thread, -1, false});
    s->at = at;
}

// .NET's tools close frames that end at the same instant in any order. Those inside the closed one stay open.
static void close_frame(struct speedscope_parser *s, int64_t frame)
{
    struct samples *samples = &s->worker->samples;
    int64_t *open = s->open_frames.items;
    size_t count = s->open_frames.count, depth = count;
    while (depth && count - depth <= MOST_FRAMES_REOPENED && open[depth - 1] != frame)
        depth--;
    if (!depth || open[depth - 1] != frame) {
        json_file_fail(&s->file, depth ? "an event closes a frame that is far from the innermost open one"
                                       : "an event closes a frame that is not open");
        return;
    }
    for (size_t i = depth; i <= count; i++)
        s->open_stack = samples_caller(samples, s->open_stack);
    for (size_t i = depth; i < count; i++)
        s->open_stack = samples_push(samples, s->open_stack, s->frames.items[open[i - 1] = open[i]]);
    s->open_frames.count--;
    if (depth < count && (!s->misnested_depth || depth < s->misnested_depth))
        s->misnested_depth = depth;
    else if (s->misnested_depth > s->open_frames.count)
        s->misnested_depth = 0;
}

static void apply_event(struct speedscope_parser *s, bool opens, int64_t frame, int64_t at)
{
    if (!is_frame(s, frame) || heap_failed(&s->worker->heap))
        return;
    if (s->first_at == UNKNOWN)
        s->first_at = at;
    if (at < s->at) {
        notice(s, NOTICE_duration_wrapped, "an event is earlier than the one before it");
        accumulate(&s->stepped_back, s->at - at);
    }
    advance(s, at);
    if (!opens)
        close_frame(s, frame);
    else if (vec_push(&s->memo.heap, &s->open_frames, frame))
        s->open_stack = samples_push(&s->worker->samples, s->open_stack, s->frames.items[frame]);
}

static void read_event(struct speedscope_parser *s)
{
    struct json_file *file = &s->file;
    struct json_token key, value;
    int64_t frame = -1, at = UNKNOWN;
    bool opens = false, closes = false;
    JSON_EACH_MEMBER (key, file) {
        if (json_string_is(&key, BYTES("frame"))) {
            json_file_integer(file, &frame);
        } else if (json_string_is(&key, BYTES("at"))) {
            read_amount(s, &at);
        } else if (!json_string_is(&key, BYTES("type"))) {
            json_file_skip(file);
        } else if (json_file_value(file, &value)) {
            opens = json_string_is(&value, BYTES("O"));
            closes = json_string_is(&value, BYTES("C"));
        }
    }
    if (at == UNKNOWN || opens == closes)
        json_file_fail(file, "an event needs `at`, and the type O or C");
    apply_event(s, opens, frame, at);
}

// rbspy gives each process the weights of all. Which are whose cannot be told, unless it makes no difference.
static bool has_spare_weights(const struct speedscope_parser *s)
{
    if (s->weights.count <= s->stacks.count)
        return false;
    VEC_EACH (weight, &s->weights)
        if (*weight != s->weights.items[0])
            return false;
    return true;
}

static void end_profile(struct speedscope_parser *s, int64_t end)
{
    struct json_file *file = &s->file;
    if (s->stepped_back && s->stepped_back > (s->at - s->first_at) / 10)
        json_file_fail(file, "events are earlier than those before them, by over a tenth of the profile's length");
    if (file->status == JSON_OK && has_spare_weights(s))
        notice(s, NOTICE_profile_repaired, "a profile has more weights than samples, and all are equal");
    else if (s->stacks.count != s->weights.count)
        json_file_fail(file, "a profile's samples and weights differ in number");
    for (size_t i = 0; i < min_size(s->stacks.count, s->weights.count); i++)
        samples_add(s->worker,
                    (struct stack_sample){UNKNOWN, s->weights.items[i], s->stacks.items[i], s->thread, -1, false});
    if (file->status != JSON_OK)
        return;
    advance(s, end);
    worker_notice(s->worker, NOTICE_span_never_ended, (int64_t)s->open_frames.count,
                  (int64_t)json_stream_offset(&file->stream), NULL);
}

static void read_profile(struct speedscope_parser *s, const struct speedscope_profile *profile)
{
    struct json_file *file = &s->file;
    struct json_token key;
    int64_t end = s->at = s->first_at = UNKNOWN;
    s->stepped_back = 0;
    s->misnested_depth = 0;
    s->profile = profile;
    s->thread = samples_thread(s->worker, UNKNOWN, UNKNOWN, profile->name);
    s->stacks.count = s->weights.count = s->open_frames.count = s->open_stack = 0;
    JSON_EACH_MEMBER (key, file) {
        void (*read_element)(struct speedscope_parser *) = NULL;
        if (profile->evented && json_string_is(&key, BYTES("events")))
            read_element = read_event;
        else if (!profile->evented && json_string_is(&key, BYTES("samples")))
            read_element = read_sample;
        else if (!profile->evented && json_string_is(&key, BYTES("weights")))
            read_element = read_weight;
        if (read_element) {
            JSON_EACH_ELEMENT (file)
                read_element(s);
        } else if (profile->evented && json_string_is(&key, BYTES("endValue"))) {
            read_amount(s, &end);
        } else {
            json_file_skip(file);
        }
    }
    end_profile(s, end);
}

static void read_profiles(struct speedscope_parser *s)
{
    struct json_file *file = &s->file;
    struct json_token key;
    size_t index = 0;
    JSON_EACH_MEMBER (key, file) {
        if (!json_string_is(&key, BYTES("profiles"))) {
            json_file_skip(file);
            continue;
        }
        JSON_EACH_ELEMENT (file) {
            const struct speedscope_profile *profile = index < s->profiles.count ? &s->profiles.items[index++] : NULL;
            if (profile && profile->unit == s->profiles.items->unit) {
                read_profile(s, profile);
                continue;
            }
            worker_notice(s->worker, NOTICE_unit_differs, profile != NULL, (int64_t)json_stream_offset(&file->stream),
                          "a profile's unit differs from that of the file's first profile");
            json_file_skip(file);
        }
    }
}

static struct error *read_weights(struct speedscope_parser *s, const struct input_file *input,
                                  const struct read_options *options)
{
    json_file_deinit(&s->file);
    struct error *err = json_file_open(&s->file, input, options, s->worker, !s->fractions.scaled);
    if (err || heap_failed(&s->memo.heap))
        return err;
    read_profiles(s);
    return json_file_keep_part(&s->file);
}

static struct error *read_passes(struct speedscope_parser *s, const struct input_file *input,
                                 const struct read_options *options)
{
    struct error *err = json_file_open(&s->file, input, options, s->worker, false);
    if (err)
        return err;
    read_descriptions(s);
    if (!s->has_frames)
        json_file_fail(&s->file, "it has no shared.frames");
    if (!s->has_frames || s->file.problem)
        return json_file_error(&s->file);
    s->worker->samples.unit = s->profiles.count ? s->profiles.items->unit : WEIGHT_SAMPLES;
    err = read_weights(s, input, options);
    return !err && fractions_start_scaling(&s->fractions, s->worker) ? read_weights(s, input, options) : err;
}

static struct error *read_speedscope(const struct input_file *input, const struct read_options *options,
                                     struct worker *worker)
{
    struct speedscope_parser s = {.worker = worker};
    memo_init(&s.memo, worker);
    struct error *err = read_passes(&s, input, options);
    json_file_deinit(&s.file);
    memo_deinit(&s.memo);
    return err;
}

const struct reader speedscope_reader = {.format = "speedscope", .sniff = sniff, .read = read_speedscope};

// stackprof's JSON, with or without its raw stacks.
#include "base/text.h"
#include "read/outline.h"
#include "read/stacks/common.h"
#include "read/stacks/json_file.h"
#include "read/stacks/memo.h"

struct counted_frame {
    uint32_t frame;
    int64_t self, total;
};

struct stackprof {
    struct worker *worker;
    struct memo memo;
    struct json_file file;
    struct map places; // of frames, by id, from 1
    VEC(struct counted_frame) frames;
    bool has_frames;
    struct integers raw; // runs of equal samples: a depth, so many ids from the root, and a count
    struct integers times_us;
    int64_t sample_count, interval;
};

static bool is_marshal(struct bytes head) { return bytes_starts(head, "\x04\x08{"); }

static bool sniff(struct probe *probe)
{
    // Any Ruby hash is dumped with this start, so one that was not asked for needs a key of stackprof's too.
    if (is_marshal(probe->head)
            ? !probe->given && !bytes_find(probe->head, "missed_samples")
            : !outline_has(probe_outline(probe), "frames") || !outline_has(probe_outline(probe), "mode"))
        return false;
    struct candidate *candidate = probe_add_candidate(probe);
    if (candidate)
        candidate->input.position = is_marshal(probe->head);
    return true;
}

static void read_frame(struct stackprof *s, int64_t id)
{
    struct json_file *file = &s->file;
    struct json_token key;
    struct stack_frame frame = {0};
    struct counted_frame counted = {0};
    JSON_EACH_MEMBER (key, file) {
        if (json_string_is(&key, BYTES("samples")))
            counted.self = max_i64(json_file_integer_or(file, 0), 0);
        else if (json_string_is(&key, BYTES("total_samples")))
            counted.total = max_i64(json_file_integer_or(file, 0), 0);
        else
            json_file_frame_member(file, &key, &frame);
    }
    counted.frame = samples_frame(s->worker, frame);
    if (file->status == JSON_OK && vec_push(&s->memo.heap, &s->frames, counted))
        *map_at(&s->places, (uint64_t)id) = s->frames.count;
}

static void read_frames(struct stackprof *s)
{
    struct json_token key;
    JSON_EACH_MEMBER (key, &s->file) {
        int64_t id;
        if (text_to_integer(json_bytes(&key), &id))
            read_frame(s, id);
        else
            json_file_fail(&s->file, "a frame's id is not a number");
    }
    s->has_frames = s->file.status == JSON_OK;
}

static void read_members(struct stackprof *s)
{
    struct json_file *file = &s->file;
    struct sample_origin *origin = &s->worker->samples.origin;
    struct json_token key;
    JSON_EACH_MEMBER (key, file) {
        if (json_string_is(&key, BYTES("frames")))
            read_frames(s);
        else if (json_string_is(&key, BYTES("raw")))
            json_file_integers(file, &s->raw);
        else if (json_string_is(&key, BYTES("raw_sample_timestamps")))
            json_file_integers(file, &s->times_us);
        else if (json_string_is(&key, BYTES("mode")))
            origin->event = json_file_text(file);
        else if (json_string_is(&key, BYTES("interval")))
            s->interval = json_file_integer_or(file, 0);
        else if (json_string_is(&key, BYTES("samples")))
            s->sample_count = json_file_integer_or(file, 0);
        else if (json_string_is(&key, BYTES("missed_samples")))
            origin->lost_count = max_i64(json_file_integer_or(file, 0), 0);
        else
            json_file_skip(file);
    }
    struct bytes mode = worker_text(s->worker, origin->event);
    if (bytes_is(mode, "cpu") || bytes_is(mode, "wall"))
        origin->period_ns = max_i64(time_of_us(s->interval), 0);
}

// A run's samples are added one by one as long as they have times.
static void add_run(struct stackprof *s, uint32_t stack, int64_t count, size_t *next_time)
{
    struct stack_sample sample = {UNKNOWN, 1, stack, 0, -1, false};
    for (; count && *next_time < s->times_us.count; count--) {
        sample.time_ns = time_of_us(s->times_us.items[(*next_time)++]);
        samples_add(s->worker, sample);
    }
    samples_add(s->worker, (struct stack_sample){UNKNOWN, count, stack, 0, -1, false});
}

static struct error *add_raw(struct stackprof *s)
{
    VEC(uint32_t) frames = {0};
    const int64_t *raw = s->raw.items;
    for (size_t at = 0, next_time = 0; at < s->raw.count;) {
        int64_t depth = raw[at++];
        if (depth < 0 || (uint64_t)depth >= s->raw.count - at)
            return s->file.status == JSON_OK ? error_new("element %zu of `raw` is not a valid stack depth", at - 1)
                                             : NULL;
        for (frames.count = 0; depth--; at++) {
            uint64_t place = map_get(&s->places, (uint64_t)raw[at]);
            if (!place)
                return error_new("element %zu of `raw` is the frame %lld, which the file lacks", at,
                                 (long long)raw[at]);
            vec_push(&s->memo.heap, &frames, s->frames.items[place - 1].frame);
        }
        if (raw[at] < 0)
            return error_new("element %zu of `raw` is a negative count", at);
        add_run(s, memo_stack_of(&s->memo, frames.items, frames.count), raw[at++], &next_time);
    }
    return NULL;
}

// Several ids may share a name and a stack, so their totals cannot be added: the largest is a lower bound. Old releases
// count recursion twice, and can pass the number of samples.
static void add_counts(struct stackprof *s)
{
    struct worker *worker = s->worker;
    struct samples *samples = &worker->samples;
    size_t name_count = strpool_size(&worker->strings);
    int64_t *selves = HEAP_ARRAY(&s->memo.heap, int64_t, name_count);
    int64_t *sums = HEAP_ARRAY(&s->memo.heap, int64_t, name_count); // of the totals, which is their upper bound
    samples->stackless = true;
    if (!selves || !sums || !vec_extend(&worker->heap, &samples->stackless_totals, name_count) ||
        heap_failed(&worker->heap))
        return;
    VEC_EACH (counted, &s->frames) {
        uint32_t name = samples->frames.items[counted->frame].name;
        int64_t *total = &samples->stackless_totals.items[name];
        samples_add(worker, (struct stack_sample){UNKNOWN, counted->self, samples_push(samples, 0, counted->frame), 0,
                                                  -1, false});
        accumulate(&selves[name], counted->self);
        *total = max_i64(max_i64(*total, counted->total), selves[name]);
        *total = s->sample_count > 0 ? min_i64(*total, s->sample_count) : *total;
        accumulate(&sums[name], counted->total);
    }
    for (uint32_t name = 0; name < name_count; name++)
        if (samples->stackless_totals.items[name] <
            min_i64(sums[name], s->sample_count > 0 ? s->sample_count : INT64_MAX))
            worker_notice(worker, NOTICE_total_too_low, 1, UNKNOWN,
                          heap_format(&s->memo.heap, "several frames are named %s; `raw: true` records stacks",
                                      worker_text(worker, name).data));
}

static struct error *read_profile(struct stackprof *s, const struct input_file *input,
                                  const struct read_options *options)
{
    struct error *err = json_file_open(&s->file, input, options, s->worker, true);
    if (err)
        return err;
    read_members(s);
    if (!s->has_frames || s->file.problem)
        return json_file_error(&s->file);
    samples_thread(s->worker, UNKNOWN, UNKNOWN, 0);
    if (!s->raw.count)
        add_counts(s);
    return (err = add_raw(s)) ? err : json_file_keep_part(&s->file);
}

static struct error *read_stackprof(const struct input_file *input, const struct read_options *options,
                                    struct worker *worker)
{
    if (input->position)
        return error_new(
            "it is a Ruby Marshal dump. Run `stackprof --json FILE > out.json`, and give that to tracelode");
    struct stackprof s = {.worker = worker};
    memo_init(&s.memo, worker);
    s.places.heap = &s.memo.heap;
    struct error *err = read_profile(&s, input, options);
    vec_free(&worker->heap, &s.raw);
    vec_free(&worker->heap, &s.times_us);
    json_file_deinit(&s.file);
    memo_deinit(&s.memo);
    return err;
}

const struct reader stackprof_reader = {.format = "stackprof", .sniff = sniff, .read = read_stackprof};

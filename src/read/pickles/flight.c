// The dumps of PyTorch's flight recorder, pickled or as JSON: a rank's process groups, and the calls it issued last.
#include "base/sort.h"
#include "base/text.h"
#include "frameworks/pytorch/distributed.h"
#include "frameworks/pytorch/flight_recorder.h"
#include "read/outline.h"
#include "read/pickles/common.h"
#include "read/stacks/common.h"

// Of a call's input tensors, and of a tensor's dimensions.
enum { MOST_LISTED = 8 };

// clang-format off
#define DUMP_KEYS(X) \
    X(collective_seq_id) X(frames) X(input_dtypes) X(input_sizes) X(is_p2p) X(process_group) X(profiling_name) \
    X(record_id) X(retired) X(seq_id) X(state) X(time_created_ns)
// clang-format on

struct dump {
    struct pickled file;
    struct worker *worker;
    struct {
#define X(key) struct value_key key;
        DUMP_KEYS(X)
#undef X
    } keys;
    struct map places; // of process groups, by name
    struct buffer text;
};

#define MEMBER(d, dict, key) value_member(&(d)->file.values, (dict), (d)->keys.key)
#define INTEGER(d, dict, key) value_integer(&(d)->file.values, MEMBER(d, dict, key))

// An input's position is twice its rank plus 2, or 0 without one; and 1 more for JSON.
static bool is_json(const struct input_file *input) { return input->position % 2; }
static int64_t rank_of(const struct input_file *input)
{
    return input->position > 1 ? input->position / 2 - 1 : UNKNOWN;
}

// A dump does not say whose it is. The last digits in its name do.
static int64_t rank_in_name(struct bytes name)
{
    while (name.size && !is_digit(name.data[name.size - 1]))
        name.size--;
    int64_t rank;
    bool is_number = text_to_integer(bytes_after(name, name.size - bytes_trailing_digits(name)), &rank);
    return is_number && rank < INT32_MAX ? rank : UNKNOWN;
}

static bool is_dump(struct probe *probe)
{
    if (pickle_starts(probe->head))
        return pickle_mentions(probe->head, "pg_config") || pickle_mentions(probe->head, "pg_status") ||
               pickle_mentions(probe->head, "collective_seq_id");
    const struct json_outline *outline = probe_outline(probe);
    // The keys are sorted, so one that is cut short shows only its entries.
    return !outline->is_trace &&
           (outline_has(outline, "pg_config") || outline_has(outline, "pg_status") ||
            (outline_has(outline, "entries") && bytes_find(probe->head, "\"collective_seq_id\"")));
}

static bool sniff(struct probe *probe)
{
    if (!is_dump(probe))
        return false;
    struct candidate *candidate = probe_add_candidate(probe);
    if (!candidate)
        return true;
    int64_t rank = candidate->rank = rank_in_name(pickled_stem(probe));
    candidate->input.position = (rank == UNKNOWN ? 0 : 2 * rank + 2) + !pickle_starts(probe->head);
    candidate->input.preference = is_json(&candidate->input); // only pickles have stacks
    if (rank == UNKNOWN) {
        candidate->worker = heap_text(probe->heap, pickled_stem(probe));
    } else {
        candidate->worker = heap_format(probe->heap, "rank%lld", (long long)rank);
        candidate->identity =
            path_beside(probe->heap, probe->file.path, heap_format(probe->heap, "/%s", candidate->worker));
    }
    return true;
}

static int64_t count_ranks(struct bytes list)
{
    int64_t count = 0;
    for (int64_t rank; distributed_next_rank(&list, &rank);)
        count++;
    return count ? count : UNKNOWN;
}

// Sibling folders are one run only if their dumps state one world size.
static void find_rank(struct candidate *candidate, const struct json_scanner *scanner)
{
    CLEANUP(values_deinit) struct values values;
    values_init(&values, NULL);
    struct values_input input = {candidate->input.file};
    struct error *err =
        is_json(&candidate->input) ? values_read_json(&values, input, scanner) : values_read_pickle(&values, input);
    struct value_items groups = value_dict(&values, value_named(&values, values.root, "pg_config"));
    for (size_t i = 1; !err && i < groups.count; i += 2)
        if (bytes_is(value_text(&values, value_named(&values, groups.ids[i], "desc")), FLIGHT_WHOLE_GROUP))
            candidate->world_size = count_ranks(value_text(&values, value_named(&values, groups.ids[i], "ranks")));
    error_destroy(err);
}

// The group's index. It is added if it is new.
static uint32_t group_of(struct dump *d, uint32_t name_value, uint32_t description_value, uint32_t ranks_value)
{
    struct worker *worker = d->worker;
    uint32_t name = pickled_text(&d->file, name_value);
    uint64_t *place = map_at(&d->places, name);
    if (*place)
        return (uint32_t)*place - 1;
    struct bytes description = value_text(&d->file.values, description_value);
    struct process_group group = {
        .name = name,
        .description = bytes_is(description, FLIGHT_NO_DESCRIPTION) ? 0 : pickled_text(&d->file, description_value),
        .size = count_ranks(value_text(&d->file.values, ranks_value)),
    };
    group.ranks = group.size == UNKNOWN ? 0 : pickled_text(&d->file, ranks_value);
    if (!vec_push(&worker->heap, &worker->trace.process_groups, group))
        return 0;
    *place = worker->trace.process_groups.count;
    if (bytes_is(description, FLIGHT_WHOLE_GROUP)) {
        worker->trace.call_log.whole_group = (uint32_t)*place;
        worker->world_size = group.size;
    }
    return (uint32_t)*place - 1;
}

// Such as "Float[1024, 16], Long[8]".
static uint32_t describe_inputs(struct dump *d, uint32_t entry)
{
    struct values *values = &d->file.values;
    uint32_t tensors = MEMBER(d, entry, input_sizes), types = MEMBER(d, entry, input_dtypes), tensor, size;
    d->text.count = 0;
    for (size_t i = 0; i <= MOST_LISTED && (tensor = value_at(values, tensors, i)); i++) {
        buffer_repeat(&d->text, ", ", i > 0);
        if (i == MOST_LISTED) {
            buffer_add_text(&d->text, "...");
            break;
        }
        buffer_add(&d->text, value_text(values, value_at(values, types, i)));
        buffer_add_char(&d->text, '[');
        for (size_t k = 0; k < MOST_LISTED && (size = value_at(values, tensor, k)); k++) {
            buffer_repeat(&d->text, ", ", k > 0);
            buffer_add_integer(&d->text, max_i64(value_integer(values, size), 0));
        }
        buffer_add_text(&d->text, value_at(values, tensor, MOST_LISTED) ? ", ...]" : "]");
    }
    return worker_intern(d->worker, buffer_bytes(&d->text));
}

static bool read_entry(struct dump *d, uint32_t entry, int64_t place)
{
    struct values *values = &d->file.values;
    uint32_t group = MEMBER(d, entry, process_group), name = MEMBER(d, entry, profiling_name);
    struct bytes text = value_text(values, name);
    int64_t time_ns = INTEGER(d, entry, time_created_ns), order = INTEGER(d, entry, record_id);
    int64_t number = max_i64(INTEGER(d, entry, collective_seq_id), INTEGER(d, entry, seq_id)); // its older name
    int64_t peer = distributed_message_address(d->worker, 0, text).peer;
    bool is_message = peer != UNKNOWN || INTEGER(d, entry, is_p2p) > 0;
    if (!text.size || !value_at(values, group, 0) || (number < 0 && !is_message))
        return false;
    struct logged_call call = {
        .time_ns = time_ns > 0 && time_ns < TIME_LIMIT_NS ? time_ns : UNKNOWN,
        .order = order < 0 ? place : order,
        .number = is_message ? UNKNOWN : number,
        .peer = peer,
        .name = pickled_text(&d->file, name),
        .inputs = describe_inputs(d, entry),
        .group = group_of(d, value_at(values, group, 0), value_at(values, group, 1), 0),
        .stack = pickled_stack(&d->file, MEMBER(d, entry, frames)),
        .is_finished =
            INTEGER(d, entry, retired) > 0 || bytes_is(value_text(values, MEMBER(d, entry, state)), "completed"),
        .needs_all = flight_needs_all(text),
        .needs_equal_inputs = flight_needs_equal_inputs(text),
    };
    vec_push(&d->worker->heap, &d->worker->trace.call_log.calls, call);
    return true;
}

// On the timeline, each call is an instant on its group's track.
static void place_in_time(struct worker *worker, const struct logged_call *call)
{
    struct interval *extent = &worker->extent;
    extent->start_ns = extent->start_ns == UNKNOWN ? call->time_ns : min_i64(extent->start_ns, call->time_ns);
    extent->end_ns = max_i64(extent->end_ns, call->time_ns);
    worker->trace.mark_count++;
    if (!(worker->needs & NEED_TIMELINE))
        return;
    const struct process_group *group = &worker->trace.process_groups.items[call->group];
    struct mark mark = {
        .time_ns = call->time_ns,
        .track = worker_track(worker, worker_intern(worker, BYTES("groups")), group->name),
        .name = call->name,
        .category = worker_category(worker, call->is_finished ? BYTES("finished") : BYTES("unfinished")),
        .kind = MARK_INSTANT,
        .scope = 't',
    };
    if (vec_push(&worker->heap, &worker->trace.timeline.marks, mark) && !heap_failed(&worker->heap))
        worker->trace.tracks.items[mark.track].name = group->description;
}

static bool call_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct logged_call *)a)->order < ((const struct logged_call *)b)->order;
}

static struct error *read_values(struct dump *d)
{
    struct values *values = &d->file.values;
    struct worker *worker = d->worker;
    if (values->fault.kind)
        return error_prefix(values_fault_error(values), "an incomplete dump would make its rank seem behind");
#define X(key) d->keys.key = value_key(values, #key);
    DUMP_KEYS(X)
#undef X
    uint32_t config = value_named(values, values->root, "pg_config");
    struct value_items groups = value_dict(values, config);
    struct value_items entries = value_list(values, value_named(values, values->root, "entries"));
    if (!config && !entries.count && !value_named(values, values->root, "pg_status"))
        return error_new("it looks like a flight recorder dump, but has no entries or process groups");
    for (size_t i = 1; i < groups.count; i += 2)
        if (value_text(values, groups.ids[i - 1]).size) // gloo leaves its one group blank
            group_of(d, groups.ids[i - 1], value_named(values, groups.ids[i], "desc"),
                     value_named(values, groups.ids[i], "ranks"));
    int64_t malformed_count = 0;
    for (size_t i = 0; i < entries.count; i++)
        malformed_count += !read_entry(d, entries.ids[i], (int64_t)i);
    worker_notice(worker, NOTICE_entry_malformed, malformed_count, UNKNOWN, NULL);
    if (worker->world_size != UNKNOWN && worker->rank >= worker->world_size)
        worker->rank = UNKNOWN;
    worker_notice(worker, NOTICE_rank_unknown, worker->rank == UNKNOWN, UNKNOWN, NULL);
    worker->event_count = (int64_t)entries.count;
    worker->trace.call_log.exists = true;
    vec_sort(&worker->heap, &worker->trace.call_log.calls, call_before, NULL);
    VEC_EACH (call, &worker->trace.call_log.calls)
        if (call->time_ns != UNKNOWN && !heap_failed(&worker->heap))
            place_in_time(worker, call);
    return values_error(values);
}

static struct error *read_dump(const struct input_file *input, const struct read_options *options,
                               struct worker *worker)
{
    struct dump d = {.worker = worker, .places.heap = &d.file.values.heap, .text.heap = &d.file.values.heap};
    pickled_init(&d.file, worker);
    worker->rank = rank_of(input);
    struct error *err = pickled_load(&d.file, input, options, is_json(input) ? options->scanner : NULL);
    err = err ? err : read_values(&d);
    pickled_deinit(&d.file);
    return err;
}

const struct reader flight_recorder_reader = {.format = "flight-recorder",
                                              .sniff = sniff,
                                              .read = read_dump,
                                              .find_rank = find_rank,
                                              .warns_of_duplicates = true};

// The tables of who talks to whom: each rank's place in the job (`layout`), its `groups`, and its `messages`.
#include "analyze/collectives/job_tables.h"

// ---- `layout`

// As "0-3,8"; a member without a rank is named.
static int64_t ranks_cell(const struct run_context *run, struct table *table, const struct job *job, uint32_t index)
{
    if (index == NO_INDEX)
        return UNKNOWN;
    const struct group *group = &job->groups.items[index];
    CLEANUP(buffer_deinit) struct buffer text = {.heap = run->heap};
    for (size_t i = 0, last; i < group->members.count; i = last + 1) {
        const struct job_member *first = &job->members.items[group->members.items[i]];
        for (last = i; first->rank >= 0 && last + 1 < group->members.count &&
                       job->members.items[group->members.items[last + 1]].rank ==
                           add_saturating(first->rank, (int64_t)(last + 1 - i));)
            last++;
        buffer_repeat(&text, ",", i > 0);
        if (first->rank < 0)
            buffer_add(&text, first->name);
        else
            buffer_add_integer(&text, first->rank);
        if (last > i)
            buffer_format(&text, "-%lld", (long long)job->members.items[group->members.items[last]].rank);
    }
    return table_intern(table, buffer_bytes(&text));
}

static const char *const parallelism_names[] = {NULL, "data", "tensor", "pipeline", "expert"};

static int64_t layout_cell(const struct run_context *run, struct table *table, const struct job *job)
{
    static const enum parallelism order[] = {PARALLEL_TENSOR, PARALLEL_PIPELINE, PARALLEL_EXPERT, PARALLEL_DATA};
    CLEANUP(buffer_deinit) struct buffer text = {.heap = run->heap};
    for (const enum parallelism *kind = order; kind < order + COUNT_OF(order); kind++) {
        int64_t degree = *kind == PARALLEL_PIPELINE ? job->stage_count : 0;
        VEC_EACH (member, &job->members)
            if (member->groups[*kind] != NO_INDEX)
                degree = max_i64(degree, job->groups.items[member->groups[*kind]].size);
        if (degree > 1)
            buffer_format(&text, "%s%s %lld", text.count ? " x " : "", parallelism_names[*kind], (long long)degree);
    }
    return table_intern(table, buffer_bytes(&text));
}

static void add_members(const struct run_context *run, struct table *table, const struct job *job)
{
    int64_t layout = layout_cell(run, table, job), *ranks = HEAP_ARRAY(run->heap, int64_t, job->groups.count);
    if (!ranks)
        return;
    VEC_EACH (member, &job->members) {
        int64_t cells[COUNT_OF(member->groups)];
        for (size_t i = 0; i < COUNT_OF(cells); i++) {
            uint32_t group = member->groups[i];
            if (group != NO_INDEX && !ranks[group])
                ranks[group] = ranks_cell(run, table, job, group);
            cells[i] = group == NO_INDEX ? UNKNOWN : ranks[group];
        }
        struct layout_row *row = table_add(table);
        row->worker = table_intern(table, member->name);
        row->rank = member->rank;
        row->host = table_intern(table, member->host);
        row->stage = job->stage_count > 1 ? member->stage : UNKNOWN;
        row->tensor_group = cells[PARALLEL_TENSOR];
        row->data_group = cells[PARALLEL_DATA];
        row->expert_group = cells[PARALLEL_EXPERT];
        row->micro_batches = job->micro_batches ? job->micro_batches : UNKNOWN;
        row->clock_offset_ns = member->clock_ns;
        row->layout = layout;
        row->cycle = job->cycle;
    }
}

static void conclude_layout(const struct run_context *run, struct table *table) { add_jobs(run, table, add_members); }

static const struct column layout_columns[] = {LAYOUT_COLUMNS(COLUMN)};

const struct analysis layout_analysis = {
    .table = {"layout", "Each rank's place in tensor, pipeline, data and expert parallelism, and its clock offset.",
              "A group lists only the ranks whose traces were read.", TABLE_COLUMNS(layout_columns),
              .when_empty = "collective ops or communication kernels"},
    .conclude = conclude_layout,
    JOB_INPUTS,
};

// ---- `groups`

#define GROUPS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(process_group, TEXT, KEY, "Its name, if the trace states it.") \
    X(ranks, TEXT, KEY, "The group's ranks whose traces were read.") \
    X(group_size, COUNT, SAME, "How many ranks the group has in all. Null if that is not known.") \
    X(parallelism, TEXT, SAME, "`data`, `tensor`, `pipeline` or `expert`; null if it is none of these.") \
    X(calls, COUNT, SUM, \
      "How many collectives it ran: the count of the rank with the most, over all that rank's devices.") \
    X(bytes, BYTES, SUM, "The size of a rank's inputs, as a mean over the ranks.") \
    X(transfer_ns, DURATION, SUM, "A rank's time in transfers, as a mean over the ranks.") \
    X(wait_ns, DURATION, SUM, "A rank's time waiting for the others, as a mean over the ranks.") \
    X(inferred, FLAG, MAX, "Whether the group was inferred from threads or timing, because its calls do not name it.") \
    X(cycle, NUMBER, KEY, "Which recording, if each process wrote several; see `workers`.")

struct groups_row {
    GROUPS_COLUMNS(ROW_FIELD)
};

struct group_totals {
    int64_t most_calls, calls, bytes, transfer_ns, wait_ns, members;
    uint32_t member; // whose `calls` they are
};

static void add_groups(const struct run_context *run, struct table *table, const struct job *job)
{
    struct group_totals *all = HEAP_ARRAY(run->heap, struct group_totals, job->groups.count);
    if (!all)
        return;
    VEC_EACH (call, &job->calls) {
        if (call->group == NO_INDEX || job->groups.items[call->group].is_pair)
            continue;
        struct group_totals *totals = &all[call->group];
        bool is_new = !totals->members || totals->member != call->member;
        totals->members += is_new;
        totals->member = call->member;
        totals->calls = is_new ? 1 : totals->calls + 1;
        totals->most_calls = max_i64(totals->most_calls, totals->calls);
        accumulate(&totals->bytes, max_i64(call->bytes, 0));
        accumulate(&totals->transfer_ns, call->meeting == NO_INDEX ? 0 : call->transfer_ns);
        accumulate(&totals->wait_ns, call->wait_ns);
    }
    for (uint32_t i = 0; i < job->groups.count; i++) {
        const struct group *group = &job->groups.items[i];
        if (!all[i].members)
            continue;
        struct groups_row *row = table_add(table);
        row->process_group = table_intern(table, group->name);
        row->ranks = ranks_cell(run, table, job, i);
        row->group_size = group->size;
        row->parallelism = table_intern_text(table, parallelism_names[group->parallelism]);
        row->calls = all[i].most_calls;
        row->bytes = all[i].bytes ? all[i].bytes / all[i].members : UNKNOWN;
        row->transfer_ns = all[i].transfer_ns ? all[i].transfer_ns / all[i].members : UNKNOWN;
        row->wait_ns = all[i].transfer_ns ? all[i].wait_ns / all[i].members : UNKNOWN;
        row->inferred = group->inferred;
        row->cycle = job->cycle;
    }
}

static void conclude_groups(const struct run_context *run, struct table *table) { add_jobs(run, table, add_groups); }

static const struct column groups_columns[] = {GROUPS_COLUMNS(COLUMN)};

const struct analysis groups_analysis = {
    .table = {"groups", "The process groups that ran collectives, and what each is for.", TABLE_COLUMNS(groups_columns),
              .when_empty = "collectives that state their group, or the same ones on two or more ranks"},
    .conclude = conclude_groups,
    JOB_INPUTS,
};

// ---- `messages`

#define MESSAGES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(receiver, TEXT, KEY, "The worker that it sent them to.") \
    X(messages, COUNT, SUM, "How many sends were matched with a receive.") \
    X(bytes, BYTES, SUM, "Their size; null if the trace does not say.") \
    X(transfer_ns, DURATION, SUM, \
      "The total transfer time. A message's transfer lasts from when both calls have started until either ends.") \
    X(send_wait_ns, DURATION, SUM, "The total time that sends waited for their receives to be posted.") \
    X(receive_wait_ns, DURATION, SUM, "The total time that receives waited for their sends to be posted.")

struct messages_row {
    MESSAGES_COLUMNS(ROW_FIELD)
};

static void add_messages(const struct run_context *run, struct table *table, const struct job *job)
{
    CLEANUP(map_deinit) struct map numbers = {.heap = run->heap};
    VEC_EACH (message, &job->messages) {
        const struct job_call *send = &job->calls.items[message->send], *receive = &job->calls.items[message->receive];
        uint64_t *number = map_at(&numbers, map_pair(send->member, receive->member));
        struct messages_row *row = *number ? table_row(table, *number - 1) : table_add(table);
        if (!*number) {
            row->worker = table_intern(table, job->members.items[send->member].name);
            row->receiver = table_intern(table, job->members.items[receive->member].name);
            row->messages = row->transfer_ns = row->send_wait_ns = row->receive_wait_ns = 0;
            *number = table->row_count;
        }
        row->messages++;
        if (message->bytes != UNKNOWN)
            row->bytes = add_saturating(max_i64(row->bytes, 0), message->bytes);
        accumulate(&row->transfer_ns, message->transfer_ns);
        accumulate(&row->send_wait_ns, send->awaited == message->receive ? send->wait_ns : 0);
        accumulate(&row->receive_wait_ns, receive->awaited == message->send ? receive->wait_ns : 0);
    }
}

static void conclude_messages(const struct run_context *run, struct table *table)
{
    add_jobs(run, table, add_messages);
    table_sort(table, (const struct sort_key[]){{1}, {2}}, 2);
}

static const struct column messages_columns[] = {MESSAGES_COLUMNS(COLUMN)};

const struct analysis messages_analysis = {
    .table = {"messages", "Point-to-point messages between workers, and which side waited.",
              "A batch that both sends and receives counts its time for each direction.",
              TABLE_COLUMNS(messages_columns), .when_empty = "sends and receives, with the traces of both ends"},
    .conclude = conclude_messages,
    JOB_INPUTS,
};

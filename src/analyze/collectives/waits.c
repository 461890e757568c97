// The tables of calls that are matched across ranks: `waits` splits time into transfer and waiting, `transfers` gives
// the bandwidth, and `stragglers` names the workers that keep the others waiting.
#include "analyze/collectives/job_tables.h"

// ---- Whole collectives

// The calls of one, as a stretch of the job's arrivals. That of a rooted one spans its chain of meetings.
struct collective {
    const struct arrival *first, *end;
    int64_t workers;
    uint32_t last; // the call that came last
};

struct collectives {
    VEC(struct collective) all;
    // By call. A worker with several devices has joined when the last has, so only its shortest call stands for it.
    bool *passed_over;
};

static void choose_calls(const struct job *job, struct collective *collective, uint32_t *shortest, bool *passed_over)
{
    for (const struct arrival *arrival = collective->first; arrival < collective->end; arrival++)
        shortest[job->calls.items[arrival->call].member] = NO_INDEX;
    for (const struct arrival *arrival = collective->first; arrival < collective->end; arrival++) {
        const struct job_call *call = &job->calls.items[arrival->call];
        uint32_t *best = &shortest[call->member];
        collective->workers += *best == NO_INDEX;
        bool is_best = *best == NO_INDEX || job_call_length(call) < job_call_length(&job->calls.items[*best]);
        if (*best != NO_INDEX)
            passed_over[is_best ? *best : arrival->call] = true;
        *best = is_best ? arrival->call : *best;
    }
    collective->last = job->calls.items[collective->end[-1].call].awaited;
}

static struct collectives collectives_of(struct heap *heap, const struct job *job)
{
    struct collectives found = {.passed_over = HEAP_ARRAY(heap, bool, job->calls.count)};
    uint32_t *places = HEAP_ARRAY(heap, uint32_t, job->meetings.count);
    uint32_t *shortest = HEAP_ARRAY(heap, uint32_t, job->members.count);
    for (size_t i = 0; i < job->meetings.count && !heap_failed(heap); i++) {
        const struct meeting *meeting = &job->meetings.items[i];
        const struct arrival *first = &job->arrivals.items[meeting->first_arrival];
        if (job->calls.items[first->call].pattern->between_two)
            continue;
        places[i] = meeting->earlier == NO_INDEX ? (uint32_t)found.all.count : places[meeting->earlier];
        if (meeting->earlier == NO_INDEX)
            vec_push(heap, &found.all, (struct collective){first});
        if (places[i] < found.all.count)
            found.all.items[places[i]].end = first + meeting->arrival_count;
    }
    VEC_EACH (collective, &found.all)
        choose_calls(job, collective, shortest, found.passed_over);
    heap_free(heap, places);
    heap_free(heap, shortest);
    return found;
}

// A message on its caller's thread lasts until the caller asks for it, so only its start tells of the exchange.
static bool outlasts_exchange(const struct job *job, const struct job_call *call)
{
    return call->pattern->between_two && job->kinds.items[call->kind].place == CALL_IN_CALLER;
}

// The row with this key. A new one has only nulls.
static void *row_with_key(struct strpool *keys, struct table *table, size_t first_row, const int64_t *key, size_t count)
{
    size_t number = strpool_intern(keys, (struct bytes){(const char *)key, count * sizeof *key});
    return number && first_row + number <= table->row_count ? table_row(table, first_row + number - 1)
                                                            : table_add(table);
}

static void add_to(int64_t *cell, int64_t amount)
{
    if (amount != UNKNOWN)
        *cell = add_saturating(max_i64(*cell, 0), amount);
}

static struct bytes group_name_of(const struct job *job, const struct job_call *call)
{
    struct bytes stated = job->kinds.items[call->kind].group_name;
    return stated.size || call->group == NO_INDEX ? stated : job->groups.items[call->group].name;
}

// ---- `waits`

#define WAITS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(step, LABEL, KEY, "The step that issued the calls; null outside the steps.") \
    X(name, TEXT, KEY, "The collective op or, where there is none, the kernel.") \
    X(process_group, TEXT, KEY, "The group's name, if the trace states it.") \
    X(calls, COUNT, SUM, "How many there were.") \
    X(total_ns, DURATION, SUM, "The total time of the calls. The next three columns add up to it.") \
    X(transfer_ns, DURATION, SUM, "The time in matched calls after the last rank that they needed had arrived.") \
    X(wait_ns, DURATION, SUM, "The time in matched calls spent waiting for the last rank to arrive.") \
    X(unmatched_ns, DURATION, SUM, "The time in calls that could not be matched across ranks.") \
    X(bytes, BYTES, SUM, "The size of their inputs; null if the trace does not say.")

struct waits_row {
    WAITS_COLUMNS(ROW_FIELD)
};

static void add_waits(const struct run_context *run, struct table *table, const struct job *job)
{
    struct collectives collectives = collectives_of(run->heap, job);
    int64_t *moving_ns = HEAP_ARRAY(run->heap, int64_t, job->messages.count ? job->calls.count : 0);
    if (heap_failed(run->heap))
        return;
    VEC_EACH (message, &job->messages)
        moving_ns[message->send] = moving_ns[message->receive] = message->transfer_ns;
    struct strpool keys = {.heap = run->heap};
    size_t first_row = table->row_count;
    for (size_t i = 0; i < job->calls.count; i++) {
        const struct job_call *call = &job->calls.items[i];
        if (collectives.passed_over[i])
            continue;
        const int64_t key[] = {call->member, call->step, table_intern(table, job->kinds.items[call->kind].name),
                               table_intern(table, group_name_of(job, call))};
        struct waits_row *row = row_with_key(&keys, table, first_row, key, COUNT_OF(key));
        if (row->calls == UNKNOWN) {
            row->worker = table_intern(table, job->members.items[call->member].name);
            row->step = call->step == NO_INDEX ? UNKNOWN : table_label(table, job->steps.items[call->step].label);
            row->name = key[2];
            row->process_group = key[3];
        }
        bool matched = call->meeting != NO_INDEX;
        int64_t rest_ns = matched && outlasts_exchange(job, call) ? moving_ns[i] : call->transfer_ns;
        add_to(&row->calls, 1);
        add_to(&row->total_ns, call->wait_ns + rest_ns);
        add_to(&row->bytes, call->bytes);
        add_to(matched ? &row->transfer_ns : &row->unmatched_ns, rest_ns);
        add_to(&row->wait_ns, matched ? call->wait_ns : UNKNOWN);
    }
}

static void conclude_waits(const struct run_context *run, struct table *table) { add_jobs(run, table, add_waits); }

static const struct column waits_columns[] = {WAITS_COLUMNS(COLUMN)};

const struct analysis waits_analysis = {
    .table = {"waits", "Time in collectives and messages, split into transfer and waiting for other ranks.",
              "Merged rows are sums over the workers. The calls of a process group are matched across ranks by their "
              "sequence numbers or, without those, by their order in a step. A send is matched with its receive. A "
              "send or receive on the caller's thread counts only until either of the two has ended.",
              TABLE_COLUMNS(waits_columns), .when_empty = "collective ops or communication kernels"},
    .conclude = conclude_waits,
    JOB_INPUTS,
};

// ---- `transfers`

#define TRANSFERS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(type, TEXT, KEY, "Such as `all_reduce`; the call's own name if it is of no known type.") \
    X(process_group, TEXT, KEY, "The group's name, if the trace states it.") \
    X(group_size, COUNT, KEY, "How many ranks the group has, if the trace says or all ranks of the job were read.") \
    X(message_bytes, BYTES, KEY, "The size of one rank's input; for a gather, of all ranks' inputs together.") \
    X(calls, COUNT, SUM, "How often it ran. A call counts once, not once per rank.") \
    X(transfer_ns, DURATION, SUM, \
      "The total time of the calls after the last rank arrived, among the ranks that were read.") \
    X(wait_ns, DURATION, SUM, \
      "A rank's mean wait in a call, summed over the calls. Null if no two ranks could be compared.") \
    X(algorithm_gbps, REAL, SAME, "Algorithm bandwidth in GB/s: the messages' bytes divided by `transfer_ns`.") \
    X(bus_gbps, REAL, SAME, "Bus bandwidth in GB/s: what each link carries, to compare with the hardware's peak.") \
    X(ranks_read, COUNT, MIN, "The fewest ranks whose traces were read for any of these calls.")

struct transfers_row {
    TRANSFERS_COLUMNS(ROW_FIELD)
};

// Adds one exchange, which `call` is a part of. `figures` has its message_bytes as a rank's input.
static void add_transfer(struct strpool *keys, struct table *table, const struct job *job, const struct job_call *call,
                         struct transfers_row figures)
{
    int64_t size = call->group == NO_INDEX ? UNKNOWN : job->groups.items[call->group].size,
            bytes = figures.message_bytes;
    if (call->pattern->gathers && bytes != UNKNOWN)
        bytes = size == UNKNOWN ? UNKNOWN : multiply_saturating(bytes, size);
    const int64_t key[] = {
        table_intern(table, call->pattern->type ? bytes_of(call->pattern->type) : job->kinds.items[call->kind].name),
        table_intern(table, group_name_of(job, call)), call->pattern->between_two ? 2 : size, bytes};
    struct transfers_row *row = row_with_key(keys, table, 0, key, COUNT_OF(key));
    row->ranks_read = row->calls == UNKNOWN ? figures.ranks_read : min_i64(row->ranks_read, figures.ranks_read);
    row->type = key[0];
    row->process_group = key[1];
    row->group_size = key[2];
    row->message_bytes = key[3];
    add_to(&row->calls, 1);
    add_to(&row->transfer_ns, figures.transfer_ns);
    add_to(&row->wait_ns, figures.wait_ns);
}

static struct transfers_row figures_of(const struct job *job, const struct collectives *collectives,
                                       const struct collective *collective)
{
    struct transfers_row figures = {.message_bytes = UNKNOWN, .ranks_read = collective->workers};
    for (const struct arrival *arrival = collective->first; arrival < collective->end; arrival++) {
        const struct job_call *call = &job->calls.items[arrival->call];
        figures.message_bytes = max_i64(figures.message_bytes, call->bytes);
        figures.transfer_ns = max_i64(figures.transfer_ns, call->transfer_ns);
        accumulate(&figures.wait_ns, collectives->passed_over[arrival->call] ? 0 : call->wait_ns);
    }
    figures.wait_ns = collective->workers > 1 ? figures.wait_ns / collective->workers : UNKNOWN;
    return figures;
}

// Whether no trace that was read could have shown how much of the call was waiting.
static bool stands_alone(const struct job *job, const struct job_call *call)
{
    if (call->meeting != NO_INDEX || job->kinds.items[call->kind].place == CALL_ENQUEUED)
        return false;
    return job->members.count == 1 || call->pattern->between_two ||
           (call->group != NO_INDEX && job->groups.items[call->group].members.count == 1);
}

static void add_transfers(struct strpool *keys, struct table *table, const struct job *job)
{
    struct collectives collectives = collectives_of(keys->heap, job);
    if (heap_failed(keys->heap))
        return;
    VEC_EACH (collective, &collectives.all)
        add_transfer(keys, table, job, &job->calls.items[collective->last], figures_of(job, &collectives, collective));
    VEC_EACH (message, &job->messages) {
        const struct job_call *send = &job->calls.items[message->send], *receive = &job->calls.items[message->receive];
        add_transfer(keys, table, job, send,
                     (struct transfers_row){.message_bytes = message->bytes,
                                            .transfer_ns = message->transfer_ns,
                                            .wait_ns = (send->wait_ns + receive->wait_ns) / 2,
                                            .ranks_read = 2});
    }
    VEC_EACH (call, &job->calls)
        if (stands_alone(job, call))
            add_transfer(keys, table, job, call,
                         (struct transfers_row){.message_bytes = call->bytes,
                                                .transfer_ns = call->transfer_ns,
                                                .wait_ns = UNKNOWN,
                                                .ranks_read = 1});
}

static void conclude_transfers(const struct run_context *run, struct table *table)
{
    const struct jobs *jobs = run_jobs(run);
    if (!jobs)
        return;
    table->note = jobs->note;
    struct strpool keys = {.heap = run->heap};
    VEC_EACH (job, jobs)
        add_transfers(&keys, table, job);
    TABLE_EACH (struct transfers_row, row, table) {
        double gbps = row->message_bytes == UNKNOWN || !row->transfer_ns
                          ? NAN
                          : (double)row->message_bytes * (double)row->calls / (double)row->transfer_ns;
        row->algorithm_gbps = real_cell(gbps);
        row->bus_gbps = real_cell(
            gbps * collective_bus_factor(collective_pattern_of(table_text(table, row->type)), row->group_size));
    }
}

static const struct column transfers_columns[] = {TRANSFERS_COLUMNS(COLUMN)};

const struct analysis transfers_analysis = {
    .table = {"transfers", "The bandwidth of collectives, by process group, type and message size.",
              "Calls are matched as for `waits`; a call whose other ranks were not read counts in full as transfer. In "
              "a group of n ranks, bus bandwidth is algorithm bandwidth times 2(n-1)/n for an all-reduce, times "
              "(n-1)/n for a gather, a scatter or an all-to-all, and the same for the rest, as in NCCL's own tests.",
              TABLE_COLUMNS(transfers_columns), .largest_first = "transfer_ns",
              .when_empty = "collectives, and " NCCL_TRANSFERS_NEED},
    .conclude = conclude_transfers,
    JOB_INPUTS,
};

// ---- `stragglers`

#define STRAGGLERS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(caused_ns, DURATION, SUM, \
      "The waiting that it caused: the other ranks' mean wait, summed over the calls at which it arrived last.") \
    X(share_pct, PERCENT, NONE, "`caused_ns` as a share of its counted steps.") \
    X(came_last, COUNT, SUM, "At how many matched calls it arrived last.") \
    X(collective_ns, DURATION, SUM, \
      "Its own time in collectives, overlapped or not. A straggler has the least, as it does not wait.") \
    X(communication_ns, DURATION, SUM, "The part of `collective_ns` that did not overlap computation.") \
    X(rank, NUMBER, SAME, "As in `workers`.") \
    X(host, TEXT, KEY, "As in `layout`. With --merge there is a row for each host.") \
    X(cycle, NUMBER, KEY, "Which recording, if each process wrote several; see `workers`.")

struct stragglers_row {
    STRAGGLERS_COLUMNS(ROW_FIELD)
};

static bool is_counted(const struct job *job, const struct job_call *call)
{
    return call->step != NO_INDEX && job->steps.items[call->step].counted;
}

// Returns whether any two workers could be compared.
static bool assign_blame(const struct job *job, const struct collectives *collectives, struct stragglers_row *rows)
{
    bool compared = false;
    VEC_EACH (collective, &collectives->all) {
        if (collective->workers < 2 || !is_counted(job, &job->calls.items[collective->last]))
            continue;
        compared = true;
        rows[job->calls.items[collective->last].member].came_last++;
        int64_t waited_ns = 0;
        for (const struct arrival *arrival = collective->first; arrival < collective->end; arrival++) {
            const struct job_call *call = &job->calls.items[arrival->call];
            if (!collectives->passed_over[arrival->call])
                accumulate(&waited_ns, call->wait_ns - job_wait_from_start(job, call));
            if (arrival + 1 < collective->end && job->calls.items[arrival[1].call].awaited == call->awaited)
                continue;
            accumulate(&rows[job->calls.items[call->awaited].member].caused_ns, waited_ns / (collective->workers - 1));
            waited_ns = 0;
        }
    }
    return compared;
}

static void add_stragglers(const struct run_context *run, struct table *table, const struct job *job)
{
    struct collectives collectives = collectives_of(run->heap, job);
    struct stragglers_row *totals = HEAP_ARRAY(run->heap, struct stragglers_row, job->members.count);
    if (heap_failed(run->heap) || !assign_blame(job, &collectives, totals))
        return;
    VEC_EACH (call, &job->calls)
        if (is_counted(job, call) && !collectives.passed_over[call - job->calls.items] && !outlasts_exchange(job, call))
            accumulate(&totals[call->member].collective_ns, job_call_length(call));
    for (size_t i = 0; i < job->members.count; i++) {
        const struct job_member *member = &job->members.items[i];
        const struct call_lists_row *steps = table_row(run->input(run, &call_lists_analysis, false), member->row);
        struct stragglers_row *row = table_add(table);
        row->worker = table_intern(table, member->name);
        row->caused_ns = totals[i].caused_ns;
        row->share_pct = percent_cell(row->caused_ns, steps->counted_ns);
        row->came_last = totals[i].came_last;
        row->collective_ns = totals[i].collective_ns;
        // The steps' share also has the ops that only launch the kernels.
        row->communication_ns = min_i64(steps->communication_ns, row->collective_ns);
        row->rank = member->rank;
        row->host = table_intern(table, member->host);
        row->cycle = job->cycle;
    }
}

static void conclude_stragglers(const struct run_context *run, struct table *table)
{
    add_jobs(run, table, add_stragglers);
}

static const struct column stragglers_columns[] = {STRAGGLERS_COLUMNS(COLUMN)};

const struct analysis stragglers_analysis = {
    .table = {"stragglers", "Which workers keep the others waiting in collectives.",
              "It covers the counted steps. Calls are matched as for `waits`. Sends and receives are left out, and so "
              "are waits that come from the profilers starting at different times.",
              TABLE_COLUMNS(stragglers_columns), .largest_first = "caused_ns",
              .when_empty = "the same collective calls on two or more ranks"},
    .conclude = conclude_stragglers,
    JOB_INPUTS,
};

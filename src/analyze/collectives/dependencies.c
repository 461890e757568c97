// The table `dependencies`: single calls, each with the call on another worker that it needed. The timeline draws them
// as arrows.
#include "analyze/collectives/job_tables.h"
#include "stats/cutoff.h"

enum { MOST_ROWS = 65536 }; // which the run's workers share equally

#define DEPENDENCIES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(step, LABEL, KEY, "The step that issued the call; null outside the steps.") \
    X(kind, TEXT, KEY, "`collective` or `message`.") \
    X(name, TEXT, KEY, "The collective op or, where there is none, the kernel.") \
    X(start_ns, TIME, MIN, "When the call started.") \
    X(wait_ns, DURATION, SUM, "How long it waited for the other worker.") \
    X(from_worker, TEXT, KEY, "The worker that came last to the collective, or that sent the message.") \
    X(from_start_ns, TIME, MIN, "When that worker's call started, on its own clock.") \
    X(from_wait_ns, DURATION, SUM, "How long that call waited for this one, as a send may for its receive.") \
    X(call, NUMBER, SAME, "The call's place among the worker's collectives and messages, from 0.") \
    X(from_call, NUMBER, SAME, "The same for the other worker's call.") \
    X(partial, FLAG, MAX, "The table has only the worker's longest waits.")

struct dependencies_row {
    DEPENDENCIES_COLUMNS(ROW_FIELD)
};

struct dependency {
    uint32_t from, to; // calls
};

struct dependency_lister {
    const struct run_context *run;
    const struct job *job;
    struct table *table;
    uint32_t *first_message, *next_message; // those that each call receives, as lists of indexes plus 1

    // Of one member:
    VEC(struct dependency) found;
    VEC(double) waits_ns;
};

static int64_t wait_for(const struct job *job, uint32_t call, uint32_t other)
{
    return job->calls.items[call].awaited == other ? job->calls.items[call].wait_ns : 0;
}

static double longer_wait(const struct job *job, struct dependency each)
{
    return (double)max_i64(wait_for(job, each.to, each.from), wait_for(job, each.from, each.to));
}

static void add_found(struct dependency_lister *lister, struct dependency each)
{
    const struct job_call *calls = lister->job->calls.items;
    if (calls[each.from].member != calls[each.to].member && vec_push(lister->run->heap, &lister->found, each))
        vec_push(lister->run->heap, &lister->waits_ns, longer_wait(lister->job, each));
}

static void add_row(const struct dependency_lister *lister, struct dependency each, bool partial)
{
    const struct job *job = lister->job;
    const struct job_call *from = &job->calls.items[each.from], *to = &job->calls.items[each.to];
    const struct job_member *source = &job->members.items[from->member], *member = &job->members.items[to->member];
    struct table *table = lister->table;
    struct dependencies_row *row = table_add(table);
    row->worker = table_intern(table, member->name);
    row->step = to->step == NO_INDEX ? UNKNOWN : table_label(table, job->steps.items[to->step].label);
    row->kind = table_intern_text(table, to->pattern->between_two ? "message" : "collective");
    row->name = table_intern(table, job->kinds.items[to->kind].name);
    row->start_ns = job_time_cell(lister->run, to->start_ns);
    row->wait_ns = wait_for(job, each.to, each.from);
    row->from_worker = table_intern(table, source->name);
    row->from_start_ns = job_time_cell(lister->run, from->start_ns);
    row->from_wait_ns = wait_for(job, each.from, each.to);
    row->call = each.to - member->first_call;
    row->from_call = each.from - source->first_call;
    row->partial = partial;
}

static void list_member(struct dependency_lister *lister, const struct job_member *member)
{
    const struct job *job = lister->job;
    lister->found.count = lister->waits_ns.count = 0;
    for (uint32_t index = member->first_call; index < member->first_call + member->call_count; index++) {
        const struct job_call *call = &job->calls.items[index];
        if (!call->pattern->between_two && call->meeting != NO_INDEX && call->wait_ns > 0)
            add_found(lister, (struct dependency){call->awaited, index});
        for (uint32_t message = lister->first_message[index]; message; message = lister->next_message[message - 1])
            add_found(lister, (struct dependency){job->messages.items[message - 1].send, index});
    }
    struct cutoff cutoff = cutoff_of(lister->run->heap, lister->waits_ns.items, lister->waits_ns.count,
                                     max_size(MOST_ROWS / max_size(lister->run->worker_count, 1), 1));
    VEC_EACH (each, &lister->found)
        if (cutoff_keeps(&cutoff, longer_wait(job, *each)))
            add_row(lister, *each, cutoff.drops_any);
}

static void add_dependencies(const struct run_context *run, struct table *table, const struct job *job)
{
    struct dependency_lister lister = {run, job, table, HEAP_ARRAY(run->heap, uint32_t, job->calls.count),
                                       HEAP_ARRAY(run->heap, uint32_t, job->messages.count)};
    if (heap_failed(run->heap))
        return;
    for (uint32_t i = (uint32_t)job->messages.count; i-- > 0;) {
        uint32_t *first = &lister.first_message[job->messages.items[i].receive];
        lister.next_message[i] = *first;
        *first = i + 1;
    }
    VEC_EACH (member, &job->members)
        list_member(&lister, member);
    heap_free(run->heap, lister.first_message);
    heap_free(run->heap, lister.next_message);
}

static void conclude(const struct run_context *run, struct table *table) { add_jobs(run, table, add_dependencies); }

static const struct column columns[] = {DEPENDENCIES_COLUMNS(COLUMN)};

const struct analysis dependencies_analysis = {
    .table = {"dependencies", "Each call that needed another worker: a receive, or a collective that waited.",
              "Calls are matched as for `waits`. The workers share 65,536 rows equally, and one that has more calls "
              "keeps those with the longest waits.",
              TABLE_COLUMNS(columns), .largest_first = "wait_ns",
              .when_empty = "the same collective calls on two or more ranks, or messages between them"},
    .conclude = conclude,
    JOB_INPUTS,
};

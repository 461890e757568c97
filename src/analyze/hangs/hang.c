// The rule for the finding that a job hangs. It puts the verdicts of `last_calls` into words.
#include "analyze/findings/rule.h"
#include "analyze/hangs/last_calls.h"
#include "base/numbers.h"
#include "frameworks/pytorch/flight_recorder.h"

enum { MOST_DESCRIBED = 3 };

struct hang {
    struct heap *heap;
    const struct table *calls;
    struct map rows; // by the cell of a worker's name: its row's index plus 1
    struct buffer message;
};

static const char *text_of(const struct hang *hang, int64_t cell)
{
    return say_name(hang->heap, table_text(hang->calls, cell));
}

static const struct last_calls_row *row_of(const struct hang *hang, int64_t worker)
{
    uint64_t number = map_get(&hang->rows, (uint64_t)worker);
    return number ? table_row(hang->calls, number - 1) : table_first_row(hang->calls);
}

static bool has_verdict(const struct hang *hang, const struct last_calls_row *row, const char *verdict)
{
    return bytes_is(table_text(hang->calls, row->verdict), verdict);
}

// Such as "all_reduce number 12 of group 3 (tensor), at step (train.py:40)".
static const char *say_call(const struct hang *hang, const struct last_calls_row *row, bool with_inputs)
{
    struct buffer text = {.heap = hang->heap};
    buffer_add_text(&text, text_of(hang, row->call));
    if (with_inputs && row->inputs != UNKNOWN)
        buffer_format(&text, " of %s,", text_of(hang, row->inputs));
    if (row->number != UNKNOWN) {
        buffer_add_text(&text, " number ");
        add_count(&text, row->number);
    }
    buffer_format(&text, " of group %s", text_of(hang, row->process_group));
    if (row->description != UNKNOWN)
        buffer_format(&text, " (%s)", text_of(hang, row->description));
    if (row->location != UNKNOWN)
        buffer_format(&text, ", at %s", text_of(hang, row->location));
    return buffer_text(&text);
}

// Gives the advice for it.
static const char *describe(struct hang *hang, const struct last_calls_row *row)
{
    const struct last_calls_row *waiter = row_of(hang, row->awaited_by);
    const char *name = text_of(hang, row->worker), *waiter_name = text_of(hang, waiter->worker);
    if (has_verdict(hang, row, VERDICT_DEADLOCKED)) {
        buffer_format(&hang->message, " %s waits for %s in %s.", name, text_of(hang, row->waits_for),
                      say_call(hang, row, false));
        return FLIGHT_ADVICE_ORDER;
    }
    if (has_verdict(hang, row, VERDICT_MISMATCHED)) {
        buffer_format(&hang->message, " %s issued %s, but %s issued %s%s%s.", name, say_call(hang, row, true),
                      waiter_name, text_of(hang, waiter->call), waiter->inputs == UNKNOWN ? "" : " of ",
                      text_of(hang, waiter->inputs));
        return FLIGHT_ADVICE_ORDER;
    }
    buffer_format(&hang->message, " %s %s for %s in %s.", waiter_name, waiter->finished == true ? "waited" : "waits",
                  name, say_call(hang, waiter, false));
    if (!row->has_dump) {
        buffer_format(&hang->message, " There is no dump of %s.", name);
        return FLIGHT_ADVICE_NO_DUMP;
    }
    if (row->finished == false) {
        buffer_format(&hang->message, " %s has not finished %s, though it is not waiting for any other rank.", name,
                      say_call(hang, row, false));
        return FLIGHT_ADVICE_DEVICE;
    }
    buffer_format(&hang->message, " %s has not issued %s, and has no unfinished call.", name,
                  waiter->number == UNKNOWN ? "its side" : "it");
    if (row->call != UNKNOWN)
        buffer_format(&hang->message, " Its last call was %s.", say_call(hang, row, false));
    return FLIGHT_ADVICE_HOST;
}

// Those with a dump come first, as a rank without one may only be waiting.
static void describe_causes(struct hang *hang, struct finding *finding)
{
    size_t count = 0;
    for (int has_dump = true; has_dump >= false; has_dump--) {
        TABLE_EACH (const struct last_calls_row, row, hang->calls) {
            if (row->verdict == UNKNOWN || has_verdict(hang, row, VERDICT_WAITING) || row->has_dump != has_dump ||
                count++ >= (has_verdict(hang, row, VERDICT_DEADLOCKED) ? MOST_DESCRIBED : 1))
                continue;
            finding->advice = describe(hang, row);
            if (count == 1)
                finding->subject = table_text(hang->calls, has_verdict(hang, row, VERDICT_CULPRIT)
                                                               ? row_of(hang, row->awaited_by)->call
                                                               : row->call);
        }
    }
}

// "a,b,c" as "a, b and c".
static void add_list(struct buffer *out, const char *list)
{
    for (const char *last = strrchr(list, ','); *list; list++) {
        if (*list == ',')
            buffer_add_text(out, list == last ? " and " : ", ");
        else
            buffer_add_char(out, *list);
    }
}

static void conclude(const struct run_context *run, struct table *table)
{
    struct heap *heap = run->heap;
    struct hang hang = {heap, run->input(run, &last_calls_analysis, false), {.heap = heap}, {.heap = heap}};
    VEC(struct bytes) causes = {0};
    int64_t waiting_count = 0, missing_count = 0;
    const struct last_calls_row *odd = NULL; // in a cycle, the rank that most others did not follow
    uint64_t number = 0;
    TABLE_EACH (const struct last_calls_row, row, hang.calls) {
        *map_at(&hang.rows, (uint64_t)row->worker) = ++number;
        if (has_verdict(&hang, row, VERDICT_WAITING))
            waiting_count++;
        else if (row->verdict != UNKNOWN)
            vec_push(heap, &causes, table_text(hang.calls, row->worker));
        missing_count += !row->has_dump;
        if (has_verdict(&hang, row, VERDICT_DEADLOCKED) && (!odd || row->waits_for_ranks > odd->waits_for_ranks))
            odd = row;
    }
    if (!causes.count)
        return;
    struct finding finding = {.kind = FINDING_hang,
                              .worker = odd ? table_text(hang.calls, odd->worker) : causes.items[0],
                              .evidence = {"last_calls"}};
    bool are_missing = (size_t)missing_count == causes.count;
    buffer_repeat(&hang.message, "As far as the dumps show, ", are_missing);
    add_list(&hang.message, say_name(heap, bytes_of(say_workers(heap, causes.items, &causes.count))));
    if (odd)
        buffer_format(&hang.message, " wait for each other%s", waiting_count ? ", and" : "");
    if (waiting_count)
        buffer_format(&hang.message, " %s up %s", causes.count > 1 ? "hold" : "holds",
                      say_counted(heap, waiting_count, "other rank"));
    buffer_add_text(&hang.message, odd || waiting_count ? "." : " do not agree on a collective.");
    describe_causes(&hang, &finding);
    if (missing_count && causes.count > 1)
        buffer_format(&hang.message,
                      " There is no dump for %lld of these %zu ranks, and a rank without a dump may itself be waiting.",
                      (long long)missing_count, causes.count);
    finding.workers = causes.items;
    finding.worker_count = causes.count;
    finding.message = buffer_text(&hang.message);
    finding_add(table, &finding);
}

const struct analysis hang_rule = {
    RULE(hang),
    .conclude = conclude,
    .inputs = (const struct analysis *const[]){&last_calls_analysis, NULL},
};

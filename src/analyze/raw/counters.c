// The raw table `counters`: a row for each value of a counter, and then for each level of a device's memory.
#include "analyze/raw/raw.h"

#define COUNTERS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(process, TEXT, NONE, "The pid that it was recorded under.") \
    X(name, TEXT, NONE, "The counter; `[memory]` for what PyTorch and XLA have allocated.") \
    X(series, TEXT, NONE, "Which of its values this is; for `[memory]`, the device.") \
    X(time_ns, TIME, NONE, "When it took the value.") \
    X(value, REAL, NONE, "The value; for `[memory]`, bytes.")

enum { COUNTERS_COLUMNS(COLUMN_INDEX) };

struct counter_value {
    int64_t time_ns;
    double value;
    uint32_t track, name, series; // the name is 0 for memory
};

static void open_counters(struct raw_rows *rows)
{
    const struct worker *worker = rows->ctx->worker;
    VEC(struct counter_value) counters = {0};
    struct map levels = {.heap = &rows->heap};
    VEC_EACH (mark, &worker->trace.timeline.marks)
        if (mark->kind == MARK_COUNTER && mark->name && isfinite(mark->value))
            vec_push(&rows->heap, &counters,
                     (struct counter_value){mark->time_ns, mark->value, mark->track, mark->name, mark->series});
    VEC_EACH (event, &worker->trace.memory) {
        int64_t *level_bytes = (int64_t *)map_at(&levels, event->device);
        if (event->refused)
            continue;
        *level_bytes = memory_level_after(event, *level_bytes);
        vec_push(&rows->heap, &counters,
                 (struct counter_value){event->time_ns, (double)*level_bytes, event->track, 0, event->device});
    }
    rows->index = counters.items;
    rows->count = counters.count;
}

static struct value get(struct raw_rows *rows, size_t row, size_t column)
{
    const struct counter_value *counter = (const struct counter_value *)rows->index + row;
    const struct worker *worker = rows->ctx->worker;
    switch (column) {
    case AT_process:
        return raw_text(rows, worker->trace.tracks.items[counter->track].pid);
    case AT_name:
        return counter->name ? raw_text(rows, counter->name) : value_of_text(BYTES("[memory]"), 0);
    case AT_series:
        return raw_text(rows, counter->series);
    case AT_time_ns:
        return raw_time(rows, counter->time_ns);
    default:
        return (struct value){VALUE_REAL, .real = counter->value};
    }
}

static unsigned needs(uint64_t used) { return NEED_TIMELINE | (used >> AT_time_ns & 1 ? NEED_RUN_START : 0); }

static const struct column columns[] = {COUNTERS_COLUMNS(COLUMN)};

const struct raw_table counters_table = {{"counters", "Every value of every counter; only in `query` and Parquet.",
                                          TABLE_COLUMNS(columns), .when_empty = "counters, or memory events"},
                                         needs,
                                         open_counters,
                                         get};

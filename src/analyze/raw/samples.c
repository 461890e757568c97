// The raw table `samples`: a row for each stack sample, in the order of the file.
#include "analyze/raw/raw.h"

#define SAMPLES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(time_ns, TIME, NONE, "When it was taken, if the profile says.") \
    X(pid, NUMBER, NONE, "Its process.") \
    X(tid, NUMBER, NONE, "Its thread.") \
    X(thread, TEXT, NONE, "The thread's name.") \
    X(cpu, NUMBER, NONE, "The CPU that it ran on.") \
    X(weight, COUNT, NONE, "How much it counts, in `unit`.") \
    X(unit, TEXT, NONE, "The unit of the weight: samples, ns, bytes or count.") \
    X(name, TEXT, NONE, "The function that was running.") \
    X(file, TEXT, NONE, "Its file.") \
    X(line, NUMBER, NONE, "Its line.") \
    X(stack, TEXT, NONE, "The functions from the outermost in, joined by `;`.")

enum { SAMPLES_COLUMNS(COLUMN_INDEX) };

static void open_samples(struct raw_rows *rows) { rows->count = rows->ctx->worker->samples.list.count; }

// Written backwards from its end, as the tree leads from the leaf to the root.
static struct value stack_text(struct raw_rows *rows, uint32_t stack)
{
    const struct worker *worker = rows->ctx->worker;
    size_t size = 0;
    for (uint32_t at = stack; at; at = samples_caller(&worker->samples, at))
        size += worker_text(worker, samples_leaf(&worker->samples, at)->name).size + 1;
    rows->scratch.count = 0;
    if (!size || !vec_reserve(&rows->heap, &rows->scratch, size))
        return (struct value){VALUE_NULL};
    char *out = rows->scratch.items + size;
    for (uint32_t at = stack; at; at = samples_caller(&worker->samples, at)) {
        struct bytes name = worker_text(worker, samples_leaf(&worker->samples, at)->name);
        *--out = ';';
        for (size_t i = name.size; i-- > 0;)
            *--out = (char)(name.data[i] == ';' ? ':' : name.data[i]);
    }
    return value_of_text((struct bytes){out, size - 1}, 0);
}

static struct value get(struct raw_rows *rows, size_t row, size_t column)
{
    const struct samples *samples = &rows->ctx->worker->samples;
    const struct stack_sample *sample = &samples->list.items[row];
    const struct sample_thread *thread = &samples->threads.items[sample->thread];
    const struct stack_frame *leaf = samples_leaf(samples, sample->stack);
    switch (column) {
    case AT_time_ns:
        return raw_time(rows, sample->time_ns);
    case AT_pid:
    case AT_tid:
        return value_of_integer(column == AT_pid ? thread->pid : thread->tid);
    case AT_thread:
        return raw_text(rows, thread->name);
    case AT_cpu:
        return value_of_integer(sample->cpu < 0 ? UNKNOWN : sample->cpu);
    case AT_weight:
        return value_of_integer(sample->weight);
    case AT_unit:
        return value_of_text(bytes_of(weight_unit_word(samples->unit)), 1);
    case AT_name:
    case AT_file:
        return raw_text(rows, column == AT_name ? leaf->name : leaf->file);
    case AT_line:
        return value_of_integer(leaf->line ? leaf->line : UNKNOWN);
    default:
        return stack_text(rows, sample->stack);
    }
}

static unsigned needs(uint64_t used) { return NEED_SAMPLES | (used >> AT_time_ns & 1 ? NEED_RUN_START : 0); }

static const struct column columns[] = {SAMPLES_COLUMNS(COLUMN)};

const struct raw_table samples_table = {{"samples", "Every stack sample; only in `query` and Parquet.",
                                         TABLE_COLUMNS(columns), .when_empty = "stack samples"},
                                        needs,
                                        open_samples,
                                        get};

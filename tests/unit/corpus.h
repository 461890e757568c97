// Files of ../shared/corpus, for unit tests. Without them a test is skipped.
#pragma once

#include "io/csv.h"
#include "io/source.h"
#include "unit.h"

#include <math.h>
#include <unistd.h>

static inline const char *corpus_path(struct heap *heap, const char *name)
{
    return heap_format(heap, "%.*s/../shared/corpus/%s", (int)(sizeof FIXTURES - sizeof "/tests/fixtures"), FIXTURES,
                       name);
}

// Call it before allocating anything, as skipping leaves at once.
static inline void need_corpus(void)
{
    struct heap heap = {0};
    bool is_there = access(corpus_path(&heap, ""), F_OK) == 0;
    heap_deinit(&heap);
    if (!is_there)
        skip();
}

static inline struct bytes corpus_text(struct heap *heap, const char *name)
{
    struct buffer text = {.heap = heap};
    assert_null(small_file_read((struct file_ref){corpus_path(heap, name), 0}, &text));
    return buffer_bytes(&text);
}

static inline struct csv corpus_csv(struct heap *heap, const char *name)
{
    struct csv csv;
    csv_init(&csv, heap, corpus_text(heap, name));
    return csv;
}

static inline struct bytes field_of(const struct csv *csv, const char *column)
{
    assert_true(csv_column(csv, column) >= 0);
    return csv_field(csv, csv_column(csv, column));
}

// NaN for an empty field.
static inline double real_of(const struct csv *csv, const char *column)
{
    double value = NAN;
    assert_true(!field_of(csv, column).size || csv_real(csv, csv_column(csv, column), &value));
    return value;
}

static inline void assert_near(double value, double expected, const char *what)
{
    if (isnan(expected) ? !isnan(value) : !(fabs(value - expected) <= (expected == 0 ? 1e-12 : 1e-9 * fabs(expected))))
        fail_msg("%s is %.15g, not %.15g", what, value, expected);
}

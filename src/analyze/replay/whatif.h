// `whatif`: the steps of a run, replayed with the changes of its settings. Two internal tables have the answer.
#pragma once

#include "analyze/analysis.h"

#define WHATIF_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(step, LABEL, KEY, "A counted step.") \
    X(before_ns, DURATION, MEAN, "The step's measured length, as a mean over the workers.") \
    X(after_ns, DURATION, MEAN, "The step's predicted length.") \
    X(workers, COUNT, SUM, "How many workers count this step.")

struct whatif_row {
    WHATIF_COLUMNS(ROW_FIELD)
};

enum whatif_fact {
    FACT_UNKNOWN_NAME,  // `name` matches nothing; `text` is the nearest that would, or null
    FACT_UNKNOWN_RANKS, // `--on` selects no worker
    FACT_LIMIT, // `name`, of the kind `text`, is on the replayed critical path for `ns` of a mean step, most of it on
                // `on_worker` if that is set, which has more such work than the others. The longest come first. The
                // name is null for time that no op covers
    FACT_CROSSINGS, // a mean step's replayed path passes `count` times to another thread, stream or worker
    FACT_INFERRED,  // and `count` of those are inferred
    FACT_CAVEAT,    // `text` is a sentence on why the answer is partial
};

#define WHATIF_FACTS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(fact, NUMBER, NONE, "") \
    X(name, TEXT, NONE, "") \
    X(text, TEXT, NONE, "") \
    X(on_worker, TEXT, NONE, "") \
    X(ns, DURATION, NONE, "") \
    X(count, COUNT, NONE, "")

struct whatif_facts_row {
    WHATIF_FACTS_COLUMNS(ROW_FIELD)
};

extern const struct analysis whatif_analysis, whatif_facts_analysis;

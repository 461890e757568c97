// What remains of a worker once it has been analysed: its rows of each planned table, and its notices.
// Private to this folder.
#pragma once

#include "analyze/workers/recordings.h"
#include "io/wire.h"
#include "pipeline/request.h"

struct digest {
    struct heap heap;
    struct notices notices;
    struct table *tables;   // by entry of the plan; null if the worker was not analysed
    int64_t rank;           // or UNKNOWN
    VEC(int64_t) summed_up; // of a file that sums up the run: the ranks that it names
    unsigned traits;
    bool has_data;
    bool unselected;         // its rank or its threads, known only once it was read, are not among those asked for
    const char *weight_unit; // of its stack samples, or null
    const char *event;       // that they sampled, or null
    int64_t start_ns;        // on the shared clock; UNKNOWN without spans
    struct recording_outline recording; // zeroed if no table is planned
};

// The digest must not move afterwards.
void digest_init(struct digest *digest);
void digest_deinit(struct digest *digest);
// Check both the worker's heap and the digest's afterwards.
void digest_worker(struct digest *digest, const struct plan *plan, struct worker_context *ctx);
// Adds a notice that only the run can give, to the `notices` table too.
void digest_add_notice(struct digest *digest, const struct plan *plan, const struct identity *identity,
                       struct notice notice);
// Fills in the columns `run` and, if `worker` is set, `worker`, and those that are derived.
void table_complete(struct table *table, const char *run, const char *worker);
// Fills the two empty tables of an analysis that concludes.
void plan_entry_conclude(const struct plan_entry *entry, const struct run_context *run, struct table *rows,
                         struct table *merged);

// For the same program, with the same plan. Decoding does what digest_init does.
void digest_encode(const struct digest *digest, const struct plan *plan, struct buffer *out);
void digest_decode(struct digest *digest, const struct plan *plan, struct pb_reader *reader);
// These are part of the saved format too.
void notices_encode(const struct notices *notices, struct buffer *out);
void notices_decode(struct notices *notices, struct pb_reader *reader);

// What a format provides. A new format is a folder here and a row in registry.c.
#pragma once

#include "io/json/scanner.h"
#include "io/source.h"
#include "model/worker.h"

struct read_options {
    struct thread_pool *pool;
    const struct json_scanner *scanner;
    size_t chunk_bytes;               // 0 for the tuned size
    _Atomic uint64_t *progress_bytes; // for a source's field of that name
    struct sample_filter samples;
};

// A file that can give a worker.
struct input_file {
    struct file_ref file;
    const struct reader *reader;
    uint64_t file_bytes;
    int preference;     // of a worker's inputs the least is tried first, and then the first by path
    int64_t position;   // the reader's own: where in the file, or which of its workers
    const void *parsed; // likewise, or null: what sniffing has read of it already, on the probe's heap
};

// What sniffing tells discovery about one worker in a file. Texts are static or on the probe's heap.
struct candidate {
    struct input_file input;
    const char *worker; // its name
    // Offers in one run with the same identity are inputs of one worker. The default is the path less ".gz" or ".zst".
    const char *identity;
    // A spare repeats whatever else was recorded in its folder, so it is dropped if an offer there replaces spares.
    bool is_spare, replaces_spares;
    // May be null. It was merged from the workers of its folder whose names start so: only it or they are read.
    const char *merged_from;
    const char *covers; // may be null: a folder whose files belong to this worker, and are no workers of their own
    bool keeps_name;    // even if another worker of the run has it too
    int64_t rank, world_size; // UNKNOWN if the file's first bytes do not say
};

enum { PROBE_HEAD_BYTES = 4096 };

// One file, while discovery asks the readers about it. Probes of several files run at the same time.
struct probe {
    struct heap *heap;    // lasts as long as the run's units
    struct heap *scratch; // lasts as long as the probe
    const struct json_scanner *scanner;
    struct file_ref file;
    const char *name; // the path's last component
    uint64_t file_bytes;
    bool given;        // as a PATH, rather than found in a folder
    struct bytes head; // its first bytes, decompressed
    const struct reader *reader;
    const struct json_outline *outline; // see outline.h
    VEC(struct candidate) candidates;
};

// Adds an offer of the whole file, named after it, for the caller to adjust. Null when the heap fails.
struct candidate *probe_add_candidate(struct probe *probe);
// A file's name less ".gz" or ".zst", and then less its format's suffix.
struct bytes name_without_suffixes(struct bytes name);

struct reader {
    const char *format;
    // Whether the file is of this format. If it is, this offers each worker in it; there may be none.
    bool (*sniff)(struct probe *probe);
    // Adds the input to a new worker. Damage is a notice; an error means that nothing of it can be used.
    struct error *(*read)(const struct input_file *input, const struct read_options *options, struct worker *worker);
    // May be null. Looks further than sniffing may for the rank and world size, where they would decide the runs.
    void (*find_rank)(struct candidate *candidate, const struct json_scanner *scanner);
    // May be null. Among the other offers of the folder, finds those that were converted from this one. It gives them
    // this one's identity, and each a preference.
    void (*find_conversions)(struct candidate *candidate, struct candidate *const *others, size_t count);
    // Whether it chooses among a file's events by the filter's `event`.
    bool chooses_event;
    // Whether an input that gives anything wins even if it is not whole.
    bool part_will_do;
    // Whether files of different names can have one worker, so that passing over one of them deserves a warning.
    bool warns_of_duplicates;
};

// In the order in which they are asked. Null past the last.
const struct reader *reader_at(size_t index);
static inline enum notice_kind fault_notice(struct fault fault)
{
    return fault.kind == FAULT_CUT ? NOTICE_input_cut_short : NOTICE_input_damaged;
}

// Records that reading ended at a fault, if it did.
void worker_notice_fault(struct worker *worker, struct fault fault, uint64_t offset);

// What readers share while they sniff and read: default names and identities of candidates, and notices of faults.
#include "read/reader.h"

static struct bytes without_compression(struct bytes name)
{
    if (!bytes_drop_suffix(&name, ".gz"))
        bytes_drop_suffix(&name, ".zst");
    return name;
}

struct bytes name_without_suffixes(struct bytes name)
{
    static const char *const suffixes[] = {".pt.trace.json", ".trace.json", ".xplane.pb", ".jsonl", ".json", ".log"};
    struct bytes stem = without_compression(name);
    for (size_t i = 0; i < COUNT_OF(suffixes) && !bytes_drop_suffix(&stem, suffixes[i]); i++)
        continue;
    return stem.size ? stem : name;
}

struct candidate *probe_add_candidate(struct probe *probe)
{
    struct candidate candidate = {
        .input = {.file = probe->file, .reader = probe->reader, .file_bytes = probe->file_bytes},
        .worker = heap_text(probe->heap, name_without_suffixes(bytes_of(probe->name))),
        .identity = heap_text(probe->heap, without_compression(bytes_of(probe->file.path))),
        .rank = UNKNOWN,
        .world_size = UNKNOWN,
    };
    return vec_push(probe->heap, &probe->candidates, candidate) ? vec_last(&probe->candidates) : NULL;
}

struct candidate *probe_add_part(struct probe *probe, struct file_ref file)
{
    if (!probe->candidates.count)
        return NULL;
    struct candidate part = *vec_last(&probe->candidates);
    part.input = (struct input_file){.file = file, .reader = probe->reader, .part = part.input.part + 1};
    return vec_push(probe->heap, &probe->candidates, part) ? vec_last(&probe->candidates) : NULL;
}

void worker_notice_fault(struct worker *worker, struct fault fault, uint64_t offset)
{
    // A worker keeps the reason of only its first fault.
    if (fault.kind == FAULT_SYSTEM && !notices_have(&worker->notices, NOTICE_input_cut_short) &&
        !notices_have(&worker->notices, NOTICE_input_damaged))
        worker->builder->watch.failure_is_reported = true;
    if (fault.kind)
        worker_notice(worker, fault_notice(fault), 1, (int64_t)offset, fault.reason);
}

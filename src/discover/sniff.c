#include "discover/candidates.h"
#include "read/saved/reader.h"

struct sniffing {
    const struct search *search;
    const struct read_options *options;
    struct probe *probes;
    const char **problems;
};

// Such a file is surely meant to be read, so passing over it deserves a warning.
static bool is_expected(const struct found_file *file)
{
    struct bytes name = bytes_of(file->name);
    return file->given || bytes_ends(name, ".pt.trace.json") || bytes_ends(name, ".pt.trace.json.gz") ||
           bytes_ends(name, ".pt.trace.json.zst");
}

static const char *describe_unknown(struct bytes head, struct fault fault)
{
    size_t zeros = 0;
    while (zeros < head.size && !head.data[zeros])
        zeros++;
    if (fault.kind)
        return fault.reason;
    if (zeros == head.size)
        return zeros ? "it starts with nothing but zero bytes, as after a full disk" : "it is empty";
    return "it is in no format that tracelode reads";
}

// Gives what is wrong with the file, or null.
static const char *ask_readers(const struct found_file *file, struct probe *probe)
{
    char head[PROBE_HEAD_BYTES];
    CLEANUP(source_deinit) struct source source = {0};
    struct error *err = source_open(&source, probe->file, SOURCE_BINARY);
    if (err) {
        const char *problem =
            probe->file.watch->failure || is_expected(file) ? heap_text(probe->heap, bytes_of(err->message)) : NULL;
        error_destroy(err);
        return problem;
    }
    probe->head = (struct bytes){head, source_read(&source, head, sizeof head)};
    probe->file_bytes = source.file_bytes;
    bool known = false;
    for (size_t i = 0; !known && (probe->reader = reader_at(i)); i++)
        known = probe->reader->sniff(probe);
    const char *problem = known || !is_expected(file) ? NULL : describe_unknown(probe->head, source.fault);
    probe->head = BYTES("");
    if (!probe->file.watch->failure)
        return problem;
    probe->candidates.count = 0;
    return heap_format(probe->heap, "cannot read it: %s", strerror(probe->file.watch->failure));
}

static void sniff_file(void *argument, size_t index)
{
    const struct sniffing *sniffing = argument;
    const struct found_file *file = &sniffing->search->files.items[index];
    CLEANUP(heap_deinit) struct heap scratch = {0};
    struct probe *probe = &sniffing->probes[index];
    *probe = (struct probe){.heap = sniffing->search->heap,
                            .scratch = &scratch,
                            .scanner = sniffing->options->scanner,
                            .file = file->file,
                            .name = file->name,
                            .given = file->given};
    struct file_watch watch = {0};
    probe->file.watch = &watch;
    if ((sniffing->problems[index] = file->problem ? file->problem : ask_readers(file, probe)))
        probe_add_candidate(probe);
    probe->file.watch = NULL;
    VEC_EACH (candidate, &probe->candidates)
        candidate->input.file.watch = NULL;
    if (heap_failed(&scratch))
        heap_fail(probe->heap);
    probe->scratch = NULL;
}

static void drop_spares(struct heap *heap, struct candidates *candidates)
{
    CLEANUP(map_deinit) struct map replaced = {.heap = heap};
    VEC_EACH (placed, candidates)
        if (placed->candidate.replaces_spares)
            *map_at(&replaced, placed->folder) = true;
    size_t kept = 0;
    VEC_EACH (placed, candidates)
        if (!placed->candidate.is_spare || !map_get(&replaced, placed->folder))
            candidates->items[kept++] = *placed;
    candidates->count = kept;
}

static bool is_part_of(const struct placed_candidate *part, const struct placed_candidate *merged)
{
    return part->folder == merged->folder && !part->problem && !part->candidate.merged_from &&
           bytes_starts(bytes_of(part->candidate.worker), merged->candidate.merged_from);
}

// Keeps the ranks' own files rather than the one that was merged from them, unless some are known to be missing.
static void drop_merged(struct heap *heap, struct candidates *candidates)
{
    bool *dropped = HEAP_ARRAY(heap, bool, candidates->count);
    for (size_t i = 0; dropped && i < candidates->count; i++) {
        const struct placed_candidate *merged = &candidates->items[i];
        if (!merged->candidate.merged_from)
            continue;
        int64_t part_count = 0, world_size = 1;
        VEC_EACH (part, candidates) {
            part_count += is_part_of(part, merged) && !part->candidate.input.part;
            world_size = is_part_of(part, merged) ? max_i64(world_size, part->candidate.world_size) : world_size;
        }
        dropped[i] = part_count >= world_size;
        for (size_t part = 0; !dropped[i] && part < candidates->count; part++)
            dropped[part] |= is_part_of(&candidates->items[part], merged);
    }
    size_t kept = 0;
    for (size_t i = 0; dropped && i < candidates->count; i++)
        if (!dropped[i])
            candidates->items[kept++] = candidates->items[i];
    candidates->count = kept;
    heap_free(heap, dropped);
}

static bool is_covered(const struct strpool *folders, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        if (strpool_find(folders, bytes_between(path, slash)))
            return true;
    return false;
}

static void drop_covered(struct heap *heap, struct candidates *candidates)
{
    struct strpool folders = {.heap = heap};
    VEC_EACH (placed, candidates)
        if (placed->candidate.covers)
            strpool_intern(&folders, bytes_of(placed->candidate.covers));
    if (!folders.strings.count)
        return;
    size_t kept = 0;
    VEC_EACH (placed, candidates)
        if (!is_covered(&folders, placed->candidate.input.file.path))
            candidates->items[kept++] = *placed;
    candidates->count = kept;
}

static void join_conversions(struct heap *heap, struct candidates *candidates)
{
    VEC(struct candidate *) others = {0};
    VEC_EACH (original, candidates) {
        if (original->problem || !original->candidate.input.reader->find_conversions)
            continue;
        others.count = 0;
        VEC_EACH (other, candidates)
            if (other != original && other->folder == original->folder && !other->problem)
                vec_push(heap, &others, &other->candidate);
        original->candidate.input.reader->find_conversions(&original->candidate, others.items, others.count);
    }
    vec_free(heap, &others);
}

void candidates_sniff(struct search *search, const struct read_options *options, struct candidates *candidates)
{
    struct heap *heap = search->heap;
    size_t count = search->files.count;
    struct sniffing sniffing = {search, options, HEAP_ARRAY(heap, struct probe, count),
                                HEAP_ARRAY(heap, const char *, count)};
    if (heap_failed(heap))
        return;
    parallel_for(options->pool, count, sniff_file, &sniffing);
    for (size_t i = 0; i < count; i++) {
        search->files.items[i].is_trace =
            sniffing.probes[i].candidates.count && sniffing.probes[i].reader != &saved_reader;
        VEC_EACH (candidate, &sniffing.probes[i].candidates)
            vec_push(heap, candidates,
                     (struct placed_candidate){.candidate = *candidate,
                                               .problem = sniffing.problems[i],
                                               .folder = search->files.items[i].folder});
        vec_free(heap, &sniffing.probes[i].candidates);
    }
    drop_spares(heap, candidates);
    drop_covered(heap, candidates);
    join_conversions(heap, candidates);
    drop_merged(heap, candidates);
    heap_free(heap, sniffing.probes);
    heap_free(heap, sniffing.problems);
}

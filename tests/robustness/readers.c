// Loads workers as the pipeline does, and checks what analyses rely on.
#include "readers.h"

#include "discover/load.h"

#include <assert.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t mix(uint64_t hash, int64_t number) { return XXH3_64bits_withSeed(&number, sizeof number, hash); }
static uint64_t mix_text(uint64_t hash, struct bytes text) { return XXH3_64bits_withSeed(text.data, text.size, hash); }

static uint64_t check_track(const struct worker *worker, const struct track *track, uint64_t hash)
{
    int64_t previous_ns = INT64_MIN;
    VEC_EACH (span, &track->spans) {
        assert(previous_ns <= span->start_ns && span->start_ns <= span->end_ns);
        assert(worker->extent.start_ns <= span->start_ns && span->end_ns <= worker->extent.end_ns);
        assert(span->role < ROLE_COUNT && span->attrs <= worker->trace.attrs.count);
        struct span_ref launch = worker_launch(worker, span);
        assert(launch.index == NO_SPAN || worker_span(worker, launch)->role == ROLE_CALL);
        previous_ns = span->start_ns;
        hash = mix_text(mix(mix(mix(hash, span->start_ns), span->end_ns), span->role), worker_text(worker, span->name));
    }
    return hash;
}

// A hash of what was read, in which no id has a part. 0 if memory ran out.
static uint64_t load_and_check(const struct worker_input *input, unsigned needs, const struct read_options *options)
{
    struct budget budget;
    struct account account;
    struct worker worker;
    budget_init(&budget, 256 * MIB);
    account_open(&account, &budget, 0);
    worker_input_load(input, needs, options, &account, &worker);
    uint64_t hash = 0;
    if (!heap_failed(&worker.heap)) {
        hash = mix(mix(1, worker.event_count), worker.samples.whole);
        VEC_EACH (track, &worker.trace.tracks)
            hash = check_track(&worker, track, hash);
        VEC_EACH (weight, &worker.samples.weights)
            assert(weight->stack && weight->stack < pathtree_size(&worker.samples.stacks));
        VEC_EACH (notice, &worker.notices)
            hash = mix(mix(mix(hash, notice->kind), notice->count), notice->first_offset);
    }
    worker_deinit(&worker);
    account_close(&account);
    budget_deinit(&budget);
    return hash;
}

void read_in_memory(const struct memory_file *files, size_t count, size_t choice)
{
    static const unsigned needs[] = {0, NEED_SHAPES | NEED_STACKS | NEED_DEVICE_DETAILS | NEED_FLOWS,
                                     NEED_TIMELINE | NEED_ARGS | NEED_SAMPLES | NEED_SPANS | NEED_LAUNCH_FLOWS};
    struct memory_files memory = memory_files_of(files, count);
    struct read_options options = {.files = &memory.system, .scanner = json_scanner_at(0), .chunk_bytes = 4 * KIB};
    struct read_options other = {.files = &memory.system, .scanner = json_scanner_named("scalar"), .chunk_bytes = 200};
    CLEANUP(discovery_deinit) struct discovery discovery = {0};
    struct error *err =
        discover(&discovery, (struct texts){&(const char *){"in"}, 1}, &(struct selection){0}, &options);
    for (size_t i = 0; !err && i < discovery.inputs.count; i++) {
        unsigned wanted = needs[choice % COUNT_OF(needs)];
        uint64_t hash = load_and_check(&discovery.inputs.items[i], wanted, &options);
        uint64_t again = choice % 4 ? 0 : load_and_check(&discovery.inputs.items[i], wanted, &other);
        assert(!hash || !again || hash == again);
    }
    error_destroy(err);
}

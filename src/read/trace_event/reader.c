#include "read/trace_event/reader.h"

#include "read/outline.h"
#include "read/pytorch/metadata.h"
#include "read/trace_event/batch.h"
#include "read/xla/json.h"

static bool sniff(struct probe *probe)
{
    const struct json_outline *outline = probe_outline(probe);
    struct offer *offer = outline->is_trace ? probe_offer(probe) : NULL;
    if (offer) {
        offer->rank = outline->rank;
        offer->world_size = outline->world_size;
        xla_adjust_json_offer(probe, offer);
    }
    return outline->is_trace;
}

static struct error *read_trace(const struct input *input, const struct read_options *options, struct worker *worker)
{
    CLEANUP(source_deinit) struct source source = {0};
    struct error *err = source_open(&source, input->file, SOURCE_TEXT);
    if (err)
        return err;
    source.progress_bytes = options->progress_bytes;
    struct loading loading = {
        .worker = worker, .account = worker->heap.account, .scanner = options->scanner, .needs = worker->needs};
    fields_init(&loading.fields, worker->needs);
    struct event_handler handler = batch_handler(&loading);
    struct document_outcome outcome;
    if ((err = document_read(&source, &handler, options, &outcome)))
        return err;
    worker_notice_fault(worker, outcome.fault, outcome.fault_offset);
    worker_notice(worker, NOTICE_json_repaired, outcome.repairs, (int64_t)outcome.first_repair_offset, NULL);
    worker->format = loading.roles & ROLES_WORK ? "pytorch" : "chrome";
    if (!(loading.roles & ROLES_WORK))
        xla_adopt_json(worker);
    return NULL;
}

const struct reader trace_event_reader = {
    .format = "chrome", .sniff = sniff, .read = read_trace, .find_rank = pytorch_find_rank};

// Finds the outermost ops that have a formula in one pass over the host's tracks, gives them their kernels in one pass
// over the devices', and works out each distinct cost once.
#include "analyze/device/costs.h"

#include "analyze/device/streams.h"
#include "analyze/kernels/counted.h"
#include "analyze/operators/op_tree.h"
#include "analyze/operators/row_groups.h"
#include "frameworks/framework.h"
#include "frameworks/op_cost.h"

// One call of an op on the host.
struct costed_op {
    const struct span *span;
    uint32_t attrs;             // with the inputs that its formula reads
    bool is_partial;            // some of its time is not in the trace, so it would seem fast
    const struct track *stream; // of its last device event
    int64_t total_ns, kernel_ns, counted_ns;
    struct costed_kernel longest;
};

// What is kept beside each item of the result until its cost is known.
struct cost_source {
    uint32_t attrs;
    const struct track *stream;
};

enum { NAME_JUDGED = 1, NAME_HAS_FORMULA = 2, NAME_READS_PARENT = 4, NAME_ALWAYS_LAUNCHES = 8 };

struct cost_finder {
    struct worker_context *ctx;
    const struct op_tree *tree; // null for compiled ops
    struct op_costs *costs;
    uint8_t *names;   // by string
    uint32_t *owners; // by launch number: a place in `ops`, from 1
    VEC(struct costed_op) ops;
    struct strpool keys;             // of the result's items
    VEC(struct cost_source) sources; // likewise
    struct map stated_by_attrs;      // places in the result, from 1; NO_COST for attributes that state none
};

#define NO_COST UINT64_MAX

static NEVER_INLINE unsigned judge_anew(struct cost_finder *f, const struct span *span)
{
    struct bytes name = worker_text(f->ctx->worker, span->name);
    const struct op_formula *formula = op_formula_named(name);
    return f->names[span->name] = NAME_JUDGED | (formula ? NAME_HAS_FORMULA : 0) |
                                  (formula && op_formula_reads_parent(formula) ? NAME_READS_PARENT : 0) |
                                  (name_is(name, NAME_LAUNCH_CALL) ? NAME_ALWAYS_LAUNCHES : 0);
}

static unsigned judge(struct cost_finder *f, const struct span *span)
{
    return LIKELY(f->names[span->name]) ? f->names[span->name] : judge_anew(f, span);
}

// Null when the heap fails. `stream` is null without a device.
static struct costed_calls *calls_of(struct cost_finder *f, uint32_t name, uint32_t attrs, const struct track *stream)
{
    const struct worker *worker = f->ctx->worker;
    uint32_t key[] = {
        name, stream ? stream->pid : 0, f->tree ? worker_attr_text(worker, attrs, ATTR_INPUT_DIMS) : attrs,
        worker_attr_text(worker, attrs, ATTR_INPUT_TYPES), worker_attr_text(worker, attrs, ATTR_INPUT_VALUES)};
    uint32_t number = strpool_intern(&f->keys, KEY_OF(key));
    if (number > f->costs->ops.count && vec_push(f->ctx->heap, &f->sources, (struct cost_source){attrs, stream}))
        vec_push(f->ctx->heap, &f->costs->ops, (struct costed_calls){.name = name});
    return number && number <= f->costs->ops.count ? &f->costs->ops.items[number - 1] : NULL;
}

static void add_calls(struct costed_calls *sum, double calls, int64_t total_ns, int64_t kernel_ns, int64_t counted_ns)
{
    sum->calls += calls;
    accumulate(&sum->total_ns, total_ns);
    sum->counted_calls += counted_ns ? calls * (double)counted_ns / (double)kernel_ns : 0;
    accumulate(&sum->counted_ns, counted_ns);
}

static void keep_longer(struct costed_kernel *longest, struct costed_kernel kernel)
{
    if (kernel.length_ns > longest->length_ns)
        *longest = kernel;
}

// ---- The host's ops

static void claim_launch(struct cost_finder *f, struct costed_op *op, const struct span *span)
{
    uint32_t launch = span->role == ROLE_CALL ? links_launch(&f->ctx->worker->trace.links, span->link) : NO_SPAN;
    if (launch == NO_SPAN)
        return;
    f->owners[launch] = (uint32_t)f->ops.count;
    op->is_partial |= !f->tree->launched_ns[launch] && judge(f, span) & NAME_ALWAYS_LAUNCHES;
}

// Returns the index of the first span after the op and all that lies in it.
static size_t add_op(struct cost_finder *f, const struct track *track, size_t index)
{
    const struct worker *worker = f->ctx->worker;
    const struct span *spans = track->spans.items, *span = &spans[index];
    struct span_ref ref = span_ref_in(worker, track, span);
    ref = judge(f, span) & NAME_READS_PARENT ? op_tree_parent(f->tree, ref) : ref;
    uint32_t attrs = ref.index == NO_SPAN ? 0 : worker_span(worker, ref)->attrs;
    if (!worker_attr_text(worker, attrs, ATTR_INPUT_DIMS) ||
        !vec_push(f->ctx->heap, &f->ops, (struct costed_op){span, attrs, span_is_clipped(f->ctx, span)}))
        return index + 1;
    // A call with the op's very interval may sort before it.
    for (size_t i = index; i-- > 0 && spans[i].role == ROLE_CALL && spans[i].start_ns == span->start_ns &&
                           spans[i].end_ns == span->end_ns;)
        claim_launch(f, vec_last(&f->ops), &spans[i]);
    for (index++; index < track->spans.count && spans[index].start_ns < span->end_ns; index++)
        if (span_contains(span, &spans[index]))
            claim_launch(f, vec_last(&f->ops), &spans[index]);
    return index;
}

static void find_ops(struct cost_finder *f)
{
    VEC_EACH (track, &f->ctx->worker->trace.tracks) {
        const struct span *spans = track->spans.items;
        for (size_t i = 0; track->roles & ROLES(ROLE_OP) && i < track->spans.count;)
            i = spans[i].attrs && spans[i].role == ROLE_OP && judge(f, &spans[i]) & NAME_HAS_FORMULA
                    ? add_op(f, track, i)
                    : i + 1;
    }
}

static void sum_ops(struct cost_finder *f)
{
    // Beside a device the host's time is only that of launching, so an op whose kernels are missing has none.
    bool has_device = f->ctx->worker->trace.roles & (ROLES_DEVICE | ROLES(ROLE_CALL));
    VEC_EACH (op, &f->ops) {
        int64_t total_ns = has_device ? op->total_ns : span_length(op->span);
        struct costed_calls *sum =
            total_ns && !op->is_partial ? calls_of(f, op->span->name, op->attrs, op->stream) : NULL;
        if (!sum)
            continue;
        add_calls(sum, 1, total_ns, op->kernel_ns, op->counted_ns);
        keep_longer(&sum->longest, op->longest);
    }
}

// ---- The devices' events

static NEVER_INLINE uint64_t place_of_stated(struct cost_finder *f, const struct track *stream,
                                             const struct span *kernel)
{
    const struct worker *worker = f->ctx->worker;
    uint32_t name = worker_attr_text(worker, kernel->attrs, f->tree ? ATTR_CAPTURED_OP : ATTR_OPERATOR);
    bool has_cost = f->tree ? op_formula_named(worker_text(worker, name)) &&
                                  worker_attr_text(worker, kernel->attrs, ATTR_INPUT_DIMS)
                            : worker_attr_real(worker, kernel->attrs, ATTR_FLOPS) > 0;
    int64_t shared = worker_attr_integer(worker, kernel->attrs, ATTR_SHARED);
    const struct costed_calls *sum =
        has_cost ? calls_of(f, name ? name : kernel->name, shared == UNKNOWN ? kernel->attrs : (uint32_t)shared, stream)
                 : NULL;
    return sum ? (uint64_t)(sum - f->costs->ops.items) + 1 : NO_COST;
}

// A kernel that itself says what it computes: a compiled op, or one of a graph whose capture was read.
static void add_stated(struct cost_finder *f, const struct track *stream, const struct span *kernel, int64_t counted_ns)
{
    uint64_t key = map_pair(stream->pid, kernel->attrs), place = map_get(&f->stated_by_attrs, key);
    if (!place) {
        place = place_of_stated(f, stream, kernel);
        *map_at(&f->stated_by_attrs, key) = place;
    }
    if (place == NO_COST || span_is_clipped(f->ctx, kernel))
        return;
    int64_t parts = f->tree ? worker_attr_integer(f->ctx->worker, kernel->attrs, ATTR_CAPTURED_PARTS) : 1;
    add_calls(&f->costs->ops.items[place - 1], 1 / (double)parts, span_length(kernel), span_length(kernel), counted_ns);
    keep_longer(&f->costs->ops.items[place - 1].longest, (struct costed_kernel){stream, kernel, span_length(kernel)});
}

// Returns the time of its computing kernels in the counted steps.
static int64_t add_stream(struct cost_finder *f, const struct track *stream, const struct counted_steps *steps)
{
    const struct trace *trace = &f->ctx->worker->trace;
    struct step_cursor cursor = {steps};
    int64_t sum_ns = 0;
    VEC_EACH (event, &stream->spans) {
        if (!span_is(event, ROLES_DEVICE))
            continue;
        bool computes = event->role == ROLE_KERNEL;
        int64_t counted_ns = computes ? step_cursor_time(&cursor, event) : 0;
        accumulate(&sum_ns, counted_ns);
        uint32_t launch = f->ops.count ? links_launch(&trace->links, event->link) : NO_SPAN;
        if (launch != NO_SPAN && f->owners[launch]) {
            struct costed_op *op = &f->ops.items[f->owners[launch] - 1];
            op->stream = stream;
            op->is_partial |= span_is_clipped(f->ctx, event);
            accumulate(&op->total_ns, span_length(event));
            accumulate(&op->kernel_ns, computes ? span_length(event) : 0);
            accumulate(&op->counted_ns, counted_ns);
            keep_longer(&op->longest, (struct costed_kernel){stream, event, computes ? span_length(event) : 0});
        } else if (computes && event->attrs && (!f->tree || trace->has_captured_ops)) {
            add_stated(f, stream, event, counted_ns);
        }
    }
    return sum_ns;
}

static void add_streams(struct cost_finder *f)
{
    const struct trace *trace = &f->ctx->worker->trace;
    const struct counted_steps *steps = trace->roles & ROLES_DEVICE ? context_steps_or_all(f->ctx) : NULL;
    CLEANUP(map_deinit) struct map devices = {.heap = f->ctx->heap};
    VEC_EACH (track, &trace->tracks) {
        int64_t counted_ns = steps && track->roles & ROLES_DEVICE ? add_stream(f, track, steps) : 0;
        accumulate(&f->costs->counted_kernel_ns, counted_ns);
        f->costs->device_count += counted_ns && !(*map_at(&devices, track->pid))++;
    }
}

// ---- Costs and peaks

// ROCm numbers the streams' devices otherwise than their properties. That does not matter while all are of one model.
static const struct device *common_device(const struct worker *worker)
{
    const struct device *first = worker->trace.devices.items;
    VEC_EACH (device, &worker->trace.devices)
        if (device->name != first->name || device->multiprocessors != first->multiprocessors)
            return NULL;
    return worker->trace.devices.count ? first : NULL;
}

static struct op_cost stated_cost(const struct worker *worker, uint32_t attrs)
{
    double bytes = worker_attr_real(worker, attrs, ATTR_OFF_CHIP_BYTES);
    return (struct op_cost){.kind = worker_text(worker, worker_attr_text(worker, attrs, ATTR_OP_CATEGORY)).data,
                            .type = BYTES(""),
                            .number_type = NUMBER_TYPE_OTHER,
                            .flops = worker_attr_real(worker, attrs, ATTR_FLOPS),
                            .bytes = isnan(bytes) ? worker_attr_real(worker, attrs, ATTR_BYTES_ACCESSED) : bytes};
}

static void work_out_costs(struct cost_finder *f)
{
    const struct worker *worker = f->ctx->worker;
    const struct settings *settings = &f->ctx->settings;
    struct costed_calls *ops = f->costs->ops.items;
    if (!ops || !f->sources.items)
        return;
    struct known_outputs known = {.shapes.heap = f->ctx->heap};
    for (size_t i = 0; f->tree && i < f->costs->ops.count; i++)
        known_outputs_learn(&known, worker, op_formula_named(worker_text(worker, ops[i].name)),
                            f->sources.items[i].attrs);
    CLEANUP(buffer_deinit) struct buffer shapes = {.heap = f->ctx->heap};
    const struct device *common = common_device(worker), *latest = NULL;
    struct device_peaks peaks = {0};
    for (size_t i = 0; i < f->costs->ops.count; i++) {
        const struct cost_source *source = &f->sources.items[i];
        const struct device *device = source->stream ? stream_device(worker, source->stream) : NULL;
        device = device || !source->stream ? device : common;
        peaks = device == latest ? peaks : device_peaks_of(worker, device);
        latest = device;
        shapes.count = 0;
        struct op_cost cost = f->tree ? op_cost_of(worker, op_formula_named(worker_text(worker, ops[i].name)),
                                                   source->attrs, &known, &shapes)
                                      : stated_cost(worker, source->attrs);
        ops[i].shapes = bytes_of(heap_text(f->ctx->heap, buffer_bytes(&shapes)));
        ops[i].type = cost.type;
        ops[i].kind = bytes_of(cost.kind);
        ops[i].flops = cost.flops;
        ops[i].bytes = cost.bytes;
        ops[i].peak_tflops = settings->peak_tflops > 0 ? settings->peak_tflops : peaks.tflops[cost.number_type];
        ops[i].peak_gbps = settings->peak_gbps > 0 ? settings->peak_gbps : peaks.gbps;
    }
}

static void build_op_costs(struct worker_context *ctx, void *value)
{
    const struct worker *worker = ctx->worker;
    bool stated = worker->trace.conventions.ops_stated;
    if (!worker_has_attr(worker, stated ? ATTR_FLOPS : ATTR_INPUT_DIMS))
        return;
    struct cost_finder f = {.ctx = ctx, .costs = value, .keys.heap = ctx->heap, .stated_by_attrs.heap = ctx->heap};
    if (!stated) {
        f.tree = context_op_tree(ctx);
        f.names = HEAP_ARRAY(ctx->heap, uint8_t, strpool_size(&worker->strings));
        f.owners = HEAP_ARRAY(ctx->heap, uint32_t, worker->trace.links.call_count);
        if (heap_failed(ctx->heap))
            return;
        find_ops(&f);
    }
    if (stated || f.ops.count || worker->trace.has_captured_ops)
        add_streams(&f);
    sum_ops(&f);
    if (!heap_failed(ctx->heap))
        work_out_costs(&f);
    heap_free(ctx->heap, f.names);
    heap_free(ctx->heap, f.owners);
    vec_free(ctx->heap, &f.ops);
    vec_free(ctx->heap, &f.sources);
    map_deinit(&f.stated_by_attrs);
}

const struct op_costs *context_op_costs(struct worker_context *ctx)
{
    static const struct cached key = {sizeof(struct op_costs), build_op_costs};
    return context_cached(ctx, &key);
}

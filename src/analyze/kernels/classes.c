// Judges each name once, joins the verdicts on a kernel's names, and sums the classes' time.
#include "analyze/kernels/classes.h"

#include "analyze/kernels/counted.h"
#include "analyze/operators/op_tree.h"

struct judged {
    struct kernel_verdict verdict;
    bool known;
};

struct classifier {
    struct worker_context *ctx;
    const struct op_tree *tree;
    uint32_t *places; // by string: its place in `names`, from 1
    VEC(struct judged_name { struct judged as[SUBJECT_COUNT]; }) names;
    uint32_t **around; // by track and op: of the names at and above it, the one whose verdict comes first, plus 1
    VEC(uint32_t) chain;
};

static struct kernel_verdict judge_anew(struct classifier *c, enum rule_subject subject, uint32_t name)
{
    if (!c->places[name] && vec_push(c->ctx->heap, &c->names, (struct judged_name){0}))
        c->places[name] = (uint32_t)c->names.count;
    if (!c->places[name] || !c->names.items)
        return (struct kernel_verdict){0};
    struct kernel_verdict verdict =
        kernel_judge(c->ctx->settings.kernel_rules, subject, worker_text(c->ctx->worker, name));
    c->names.items[c->places[name] - 1].as[subject] = (struct judged){verdict, true};
    return verdict;
}

static ALWAYS_INLINE struct kernel_verdict judge(struct classifier *c, enum rule_subject subject, uint32_t name)
{
    const struct judged *judged = c->places[name] ? &c->names.items[c->places[name] - 1].as[subject] : NULL;
    return LIKELY(judged && judged->known) ? judged->verdict : judge_anew(c, subject, name);
}

// Of the op and all above it. Each op is visited once.
static struct kernel_verdict judge_around(struct classifier *c, struct span_ref op)
{
    const struct track *track = &c->ctx->worker->trace.tracks.items[op.track];
    if (!c->around[op.track] && !(c->around[op.track] = HEAP_ARRAY(c->ctx->heap, uint32_t, track->spans.count)))
        return (struct kernel_verdict){0};
    uint32_t *around = c->around[op.track], at = op.index;
    for (c->chain.count = 0; at != NO_SPAN && !around[at]; at = c->tree->tracks[op.track].parents[at])
        vec_push(c->ctx->heap, &c->chain, at);
    uint32_t first_name = at == NO_SPAN ? 0 : around[at] - 1;
    struct kernel_verdict first = judge(c, SUBJECT_WITHIN, first_name);
    while (c->chain.count) {
        at = c->chain.items[--c->chain.count];
        struct kernel_verdict own = judge(c, SUBJECT_WITHIN, track->spans.items[at].name);
        if (own.weight > first.weight) {
            first = own;
            first_name = track->spans.items[at].name;
        }
        around[at] = first_name + 1;
    }
    return first;
}

static struct classed_kernel classify(struct classifier *c, const struct span *event)
{
    const struct worker *worker = c->ctx->worker;
    struct kernel_verdict verdict = judge(c, SUBJECT_KERNEL, event->name);
    uint32_t op = 0;
    if (worker->trace.conventions.ops_stated) {
        op = worker_attr_text(worker, event->attrs, ATTR_OPERATOR);
        uint32_t scope = worker_attr_text(worker, event->attrs, ATTR_SCOPE);
        uint32_t category = worker_attr_text(worker, event->attrs, ATTR_OP_CATEGORY);
        verdict = verdicts_join(verdict, judge(c, SUBJECT_WITHIN, scope));
        verdict = verdicts_join(verdict, judge(c, SUBJECT_CATEGORY, category));
    } else if ((op = captured_op_name(worker, event))) {
        verdict = verdicts_join(verdict, judge(c, SUBJECT_WITHIN, op));
    } else {
        struct span_ref owner = op_tree_parent(c->tree, worker_launch(worker, event));
        if (owner.index != NO_SPAN) {
            op = worker_span(worker, owner)->role == ROLE_STEP ? 0 : worker_span(worker, owner)->name;
            verdict = verdicts_join(verdict, judge_around(c, owner));
        }
    }
    verdict = verdicts_join(verdict, judge(c, SUBJECT_OP, op));
    if (event->role == ROLE_KERNEL)
        return (struct classed_kernel){op, verdict.signs, verdict.class};
    return (struct classed_kernel){op, 0, event->role == ROLE_COMM_KERNEL ? KERNEL_communication : KERNEL_copy};
}

// The ops around a launch lie just before it, far from those of the last launch. Waiting for them took most of the
// time.
static ALWAYS_INLINE void prefetch_ops(const struct classifier *c, const struct span *event)
{
    enum { SPANS_BEFORE = 8, SPANS_IN_A_LINE = 2 };
    struct span_ref launch = c->tree ? worker_launch(c->ctx->worker, event) : (struct span_ref){0, NO_SPAN};
    if (launch.index == NO_SPAN || launch.index < SPANS_BEFORE || !c->around[launch.track])
        return;
    for (uint32_t back = 1; back < SPANS_BEFORE; back += SPANS_IN_A_LINE)
        __builtin_prefetch(worker_span(c->ctx->worker, launch) - back);
    __builtin_prefetch(&c->tree->tracks[launch.track].parents[launch.index]);
    __builtin_prefetch(&c->around[launch.track][launch.index - 1]);
}

static void build_classes(struct worker_context *ctx, void *value)
{
    const struct trace *trace = &ctx->worker->trace;
    struct kernel_classes *classes = value;
    classes->by_track = HEAP_ARRAY(ctx->heap, struct classed_kernel *, trace->tracks.count);
    if (!(trace->roles & ROLES_DEVICE))
        return;
    struct classifier c = {.ctx = ctx,
                           .tree = trace->conventions.ops_stated ? NULL : context_op_tree(ctx),
                           .places = HEAP_ARRAY(ctx->heap, uint32_t, strpool_size(&ctx->worker->strings)),
                           .around = HEAP_ARRAY(ctx->heap, uint32_t *, trace->tracks.count)};
    for (size_t t = 0; t < trace->tracks.count && !heap_failed(ctx->heap); t++) {
        const struct track *track = &trace->tracks.items[t];
        if (!(track->roles & ROLES_DEVICE))
            continue;
        struct classed_kernel *classed = HEAP_ARRAY(ctx->heap, struct classed_kernel, track->spans.count);
        for (size_t i = 0; classed && i < track->spans.count; i++) {
            enum { EVENTS_AHEAD = 8 };
            prefetch_ops(&c, &track->spans.items[min_size(i + EVENTS_AHEAD, track->spans.count - 1)]);
            if (span_is(&track->spans.items[i], ROLES_DEVICE))
                classed[i] = classify(&c, &track->spans.items[i]);
        }
        classes->by_track[t] = classed;
    }
    for (size_t t = 0; c.around && t < trace->tracks.count; t++)
        heap_free(ctx->heap, c.around[t]);
    heap_free(ctx->heap, c.around);
    heap_free(ctx->heap, c.places);
    vec_free(ctx->heap, &c.names);
    vec_free(ctx->heap, &c.chain);
}

const struct kernel_classes *context_kernel_classes(struct worker_context *ctx)
{
    static const struct cached key = {sizeof(struct kernel_classes), build_classes};
    return context_cached(ctx, &key);
}

// ---- `kernel_classes`

static void digest_kernel_classes(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    const struct kernel_classes *classes = worker->trace.roles & ROLES_KERNELS ? context_kernel_classes(ctx) : NULL;
    const struct counted_steps *steps = classes ? context_steps_or_all(ctx) : NULL;
    if (!steps)
        return;
    struct kernel_classes_row sums[KERNEL_CLASS_COUNT] = {0};
    VEC_EACH (track, &worker->trace.tracks) {
        struct step_cursor cursor = {steps};
        for (size_t i = 0; track->roles & ROLES_KERNELS && i < track->spans.count; i++) {
            const struct span *kernel = &track->spans.items[i];
            if (!span_is(kernel, ROLES_KERNELS))
                continue;
            struct kernel_classes_row *sum = &sums[kernel_classed(classes, worker, track, kernel)->class];
            sum->calls++;
            accumulate(&sum->total_ns, span_length(kernel));
            accumulate(&sum->step_ns, step_cursor_time(&cursor, kernel));
        }
    }
    int64_t all_ns = 0;
    for (enum kernel_class class = 0; class < KERNEL_CLASS_COUNT; class ++)
        accumulate(&all_ns, sums[class].step_ns);
    for (enum kernel_class class = 0; class < KERNEL_CLASS_COUNT; class ++) {
        sums[class].class = table_intern_text(table, kernel_class_word(class));
        sums[class].share_pct = percent_cell(sums[class].step_ns, all_ns);
        sums[class].step_ns /= steps->count;
        *(struct kernel_classes_row *)table_add(table) = sums[class];
    }
}

static const struct column columns[] = {KERNEL_CLASSES_COLUMNS(COLUMN)};

const struct analysis kernel_classes_analysis = {
    .table = {"kernel_classes", "Kernel time by class, such as matrix products, attention or elementwise.",
              "The class is inferred from a kernel's name and the op that launched it; `--kernel-rules` adds rules. "
              "Times are summed over a worker's streams and devices.",
              TABLE_COLUMNS(columns), .largest_first = "step_ns",
              .when_empty = "kernels: record with ProfilerActivity.CUDA"},
    .digest = digest_kernel_classes,
};

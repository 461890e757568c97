// What a fix shortens is read off the model, so it needs no help from the rule that proposed the fix.
#include "analyze/causes/evidence.h"

#include "base/sort.h"

enum { MOST_PARTS = 12 };

// ---- Snapshots

struct snapshot snapshot_take(const struct search *search)
{
    const struct model *model = search->model;
    struct snapshot snapshot = {search->step_ns, HEAP_ARRAY(search->heap, double, model->uses.count),
                                HEAP_ARRAY(search->heap, double, model->uses.count)};
    if (heap_failed(search->heap))
        return snapshot;
    for (size_t use = 0; use < model->uses.count; use++) {
        snapshot.critical_ns[use] = search->criticality.by_use_ns[use];
        snapshot.own_ns[use] = model->uses.items[use].own_ns;
    }
    criticality_clip(model, &(struct criticality){snapshot.critical_ns}, snapshot.step_ns);
    return snapshot;
}

void snapshot_deinit(const struct search *search, struct snapshot *snapshot)
{
    heap_free(search->heap, snapshot->critical_ns);
    heap_free(search->heap, snapshot->own_ns);
}

// Of the steps that lose nearly most to it, the longest: a report that cannot keep all steps starts with that one.
const struct model_step *telling_step(const struct search *search, const struct proposal *cause)
{
    const double nearly = 0.8;
    const struct model *model = search->model;
    const struct member *member = &model->members.items[cause->worst];
    double *saved_ns = HEAP_ARRAY(search->heap, double, member->end_step - member->first_step), most_ns = 0;
    if (!saved_ns)
        return NULL;
    EACH_NODE (node, model, member)
        if (node_is_counted(model, node))
            EACH_PART (part, node)
                saved_ns[node->step - member->first_step] +=
                    model->parts_ns[part] * fmax(1 - part_factor(model, &cause->change, part), 0);
    for (uint32_t i = member->first_step; i < member->end_step; i++)
        most_ns = fmax(most_ns, saved_ns[i - member->first_step]);
    const struct model_step *best = NULL;
    for (uint32_t i = member->first_step; i < member->end_step; i++) {
        const struct model_step *step = &model->steps.items[i];
        if (step->counted && saved_ns[i - member->first_step] >= nearly * most_ns &&
            (!best || step->length_ns > best->length_ns))
            best = step;
    }
    heap_free(search->heap, saved_ns);
    return best;
}

// ---- What the cause is

enum side { SIDE_HOST, SIDE_DEVICE, SIDE_TRANSFERS, SIDE_COUNT };

static enum side side_of(const struct model *model, uint32_t use)
{
    enum work_kind kind = path_of_use(model, use)->kind;
    return work_is_on_host(kind) ? SIDE_HOST : kind == WORK_TRANSFER ? SIDE_TRANSFERS : SIDE_DEVICE;
}

struct cause_view {
    const struct model *model;
    const struct mended_cause *mended;
    bool *in_subject; // by path; null if no span has the subject's name
    enum side side;   // on which the fix saves most
    bool shortens;    // or else it only takes waits away
    bool is_subject;  // the subject is the cause, and what else gets shorter is noise
};

static double saved_ns(const struct cause_view *view, uint32_t use)
{
    return fmax(view->mended->before->own_ns[use] - view->mended->after->own_ns[use], 0);
}

static bool is_in_subject(const struct cause_view *view, uint32_t use)
{
    return view->in_subject && view->in_subject[view->model->uses.items[use].path] &&
           side_of(view->model, use) == view->side;
}

static bool is_cause(const struct cause_view *view, uint32_t use)
{
    const double least_share = 0.01;
    const struct mended_cause *mended = view->mended;
    if (mended->cause->change.dropped) // without those waits, work is hidden rather than shorter
        return 2 * mended->after->critical_ns[use] < mended->before->critical_ns[use];
    if (!view->shortens || (view->is_subject && !is_in_subject(view, use)))
        return is_in_subject(view, use);
    return saved_ns(view, use) > least_share * mended->before->own_ns[use];
}

static struct cause_view view_of(const struct model *model, const struct mended_cause *mended)
{
    const double nearly_all = 0.85;
    struct cause_view view = {model, mended};
    bool found = false;
    bool *paths = mended->subject.size ? paths_within_name(model, mended->subject, &found) : NULL;
    double sides_ns[SIDE_COUNT] = {0}, all_ns = 0;
    for (uint32_t use = 0; use < model->uses.count; use++) {
        all_ns += saved_ns(&view, use);
        sides_ns[side_of(model, use)] += !found || paths[model->uses.items[use].path] ? saved_ns(&view, use) : 0;
    }
    for (enum side side = 0; side < SIDE_COUNT; side++)
        view.side = sides_ns[side] > sides_ns[view.side] ? side : view.side;
    view.in_subject = found ? paths : NULL;
    view.shortens = all_ns > 0;
    view.is_subject = found && sides_ns[view.side] >= nearly_all * all_ns;
    return view;
}

// ---- `finding_path`

struct path_part {
    struct bytes name;
    const char *kind;
    double measured_ns, before_ns, after_ns;
    double cause_ns; // of `before_ns`
    bool is_cause;
    uint32_t member, most_member; // the one whose uses are being added, and the one with most of `cause_ns`
    double member_ns, most_ns;
};

struct path_parts {
    struct path_part *items;
    size_t count, capacity;
};

static void add_use(const struct cause_view *view, struct path_part *part, uint32_t use)
{
    const struct mended_cause *mended = view->mended;
    uint32_t member = view->model->uses.items[use].member;
    double before_ns = mended->before->critical_ns[use];
    part->measured_ns += mended->measured->critical_ns[use];
    part->before_ns += before_ns;
    part->after_ns += mended->after->critical_ns[use];
    if (!is_cause(view, use))
        return;
    part->cause_ns += before_ns;
    part->is_cause = true;
    part->member_ns = before_ns + (member == part->member ? part->member_ns : 0);
    part->member = member;
    if (part->member_ns > part->most_ns) {
        part->most_ns = part->member_ns;
        part->most_member = member;
    }
}

static bool part_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct path_part *a = left, *b = right;
    return fmax(fmax(a->measured_ns, a->before_ns), a->after_ns) >
           fmax(fmax(b->measured_ns, b->before_ns), b->after_ns);
}

// The longest first.
static struct path_parts parts_of(const struct cause_view *view)
{
    static const enum segment_kind side_kinds[] = {SEGMENT_host, SEGMENT_compute, SEGMENT_communication};
    const struct model *model = view->model;
    const struct mended_cause *mended = view->mended;
    struct segment_name *names = segment_names(model);
    CLEANUP(map_deinit) struct map numbers = {.heap = model->heap};
    struct path_parts parts = {0};
    for (uint32_t use = 0; names && use < model->uses.count; use++) {
        if (!mended->measured->critical_ns[use] && !mended->before->critical_ns[use] &&
            !mended->after->critical_ns[use])
            continue;
        struct segment_name name = names[model->uses.items[use].path];
        struct path_part *part =
            is_in_subject(view, use)
                ? map_item(&numbers, UINT64_MAX, &parts,
                           (struct path_part){mended->subject, segment_words[side_kinds[view->side]]})
                : map_item(&numbers, map_pair(name.name, name.kind), &parts,
                           (struct path_part){model_name(model, name.name), segment_words[name.kind]});
        if (part)
            add_use(view, part, use);
    }
    VEC_EACH (part, &parts)
        part->is_cause &= 2 * part->cause_ns > part->before_ns && part->after_ns < part->before_ns;
    heap_free(model->heap, names);
    vec_sort(model->heap, &parts, part_before, NULL);
    return parts;
}

// No replay can take a bubble away, so the step has just two parts.
static struct path_parts parts_of_bubble(const struct model *model, const struct proposal *cause)
{
    struct path_parts parts = {0};
    double bubble_ns = cause->figures[0];
    vec_push(
        model->heap, &parts,
        (struct path_part){BYTES(""), "bubble", bubble_ns, bubble_ns, bubble_ns - cause->gain_ns, .is_cause = true});
    return parts;
}

// What is `left` of the three steps shrinks by it, so that the rows add up to them.
static void add_part(struct table *table, const struct cause_view *view, const struct path_part *part,
                     struct finding_path_row *left)
{
    struct finding_path_row *row = table_add(table);
    row->priority = view->mended->candidate;
    row->kind = table_intern_text(table, part->kind);
    row->name = table_intern(table, part->name);
    row->is_cause = part->is_cause;
    if (part->is_cause && view->mended->cause->members && 2 * part->most_ns > part->before_ns &&
        view->model->members.count > 1)
        row->on_worker = table_intern(table, view->model->members.items[part->most_member].name);
    left->measured_ns -= row->measured_ns = min_i64(duration_cell(part->measured_ns), left->measured_ns);
    left->before_ns -= row->before_ns = min_i64(duration_cell(part->before_ns), left->before_ns);
    left->after_ns -= row->after_ns = min_i64(duration_cell(part->after_ns), left->after_ns);
}

static void add_path(struct table *table, const struct cause_view *view)
{
    const struct mended_cause *mended = view->mended;
    struct path_parts parts =
        mended->cause->kind == FINDING_pipeline_bubble ? parts_of_bubble(view->model, mended->cause) : parts_of(view);
    struct finding_path_row left = {.measured_ns = duration_cell(mended->measured->step_ns),
                                    .before_ns = duration_cell(mended->before->step_ns),
                                    .after_ns = duration_cell(fmax(mended->after->step_ns, 0))};
    struct path_part smaller = {BYTES(""), "other", .is_cause = true};
    for (size_t i = 0; i < parts.count; i++) {
        const struct path_part *part = &parts.items[i];
        if (part->is_cause && i < MOST_PARTS) {
            add_part(table, view, part, &left);
        } else if (part->is_cause) {
            smaller.measured_ns += part->measured_ns;
            smaller.before_ns += part->before_ns;
            smaller.after_ns += part->after_ns;
        }
    }
    if (smaller.before_ns > 0)
        add_part(table, view, &smaller, &left);
    for (size_t i = 0; i < min_size(parts.count, MOST_PARTS); i++)
        if (!parts.items[i].is_cause)
            add_part(table, view, &parts.items[i], &left);
    if (left.measured_ns || left.before_ns || left.after_ns)
        add_part(table, view, &(struct path_part){BYTES(""), "other", INFINITY, INFINITY, INFINITY}, &left);
    vec_free(view->model->heap, &parts);
}

// ---- `finding_workers`

static bool is_counted(const struct cause_view *view, uint32_t use)
{
    return view->in_subject
               ? is_in_subject(view, use)
               : side_of(view->model, use) == view->side && path_of_use(view->model, use)->kind != WORK_GAP;
}

// The span in which the fix saves most on the member: the outermost of the subject, if there is one.
static struct bytes span_of(const struct cause_view *view, const struct member *member)
{
    const struct model *model = view->model;
    uint32_t path = 0;
    double most_ns = 0;
    for (uint32_t use = member->first_use; use < member->end_use; use++) {
        double ns = view->shortens ? saved_ns(view, use) : view->mended->before->own_ns[use];
        if (is_counted(view, use) && ns > most_ns) {
            most_ns = ns;
            path = model->uses.items[use].path;
        }
    }
    while (view->in_subject && view->in_subject[model->paths.items[path].parent])
        path = model->paths.items[path].parent;
    return model_name(model, model->paths.items[path].name);
}

static void add_worker(struct table *table, const struct cause_view *view, uint32_t index)
{
    static const char *const side_words[] = {"host", "device", "transfers"};
    const struct mended_cause *mended = view->mended;
    const struct member *member = &view->model->members.items[index];
    double before_ns = 0, after_ns = 0;
    for (uint32_t use = member->first_use; use < member->end_use; use++) {
        before_ns += is_counted(view, use) ? mended->before->own_ns[use] : 0;
        after_ns += is_counted(view, use) ? mended->after->own_ns[use] : 0;
    }
    struct finding_workers_row *row = table_add(table);
    row->worker = table_intern(table, member->name);
    row->priority = mended->candidate;
    row->is_cause = !mended->cause->members || mended->cause->members[index];
    row->rank = member->rank;
    if (index == mended->cause->worst && mended->step)
        row->step = table_label(table, model_name(view->model, mended->step->label));
    if (!view->shortens && !view->in_subject)
        return;
    row->kind = table_intern_text(table, side_words[view->side]);
    row->name = view->in_subject ? table_intern(table, mended->subject) : UNKNOWN;
    row->before_ns = duration_cell(before_ns);
    row->after_ns = duration_cell(after_ns);
    row->span = index == mended->cause->worst ? table_intern(table, span_of(view, member)) : UNKNOWN;
}

void evidence_add(struct evidence_tables *tables, const struct search *search, const struct mended_cause *mended)
{
    if (heap_failed(search->heap))
        return;
    struct cause_view view = view_of(search->model, mended);
    add_path(&tables->path, &view);
    for (uint32_t i = 0; i < search->model->members.count; i++)
        if (search->model->members.items[i].counted_steps)
            add_worker(&tables->workers, &view, i);
    heap_free(search->heap, view.in_subject);
}

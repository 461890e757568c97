// Unpacks the skeletons of a job into one graph. Their heads are read in turn, as they share names and paths, and their
// nodes side by side. A saved run may be damaged, so every number is checked.
#include "analyze/replay/model.h"

#include "frameworks/framework.h"
#include "io/wire.h"

// ---- Finding the skeletons

struct packed_worker {
    const struct skeleton_row *rows; // the graph, and then its names
    size_t row_count;
    bool in_job;
};

struct skeletons {
    const struct table *table;
    VEC(struct packed_worker) workers;
    struct map by_name; // by cell
};

static void find_skeletons(struct skeletons *skeletons, struct heap *heap)
{
    TABLE_EACH (const struct skeleton_row, row, skeletons->table) {
        if (row->graph != UNKNOWN && vec_push(heap, &skeletons->workers, (struct packed_worker){row}))
            *map_at(&skeletons->by_name, (uint64_t)row->worker) = skeletons->workers.count;
        if (skeletons->workers.count && vec_last(&skeletons->workers)->rows->worker == row->worker)
            vec_last(&skeletons->workers)->row_count++;
    }
}

// ---- The heads

struct unpacker {
    struct pb_reader reader;
    const struct packed_worker *packed;
    uint32_t node_count, edge_count, part_count, first_edge, first_part;
    VEC(uint32_t) uses;        // by the worker's path
    VEC(int64_t) calls_before; // by step
    double *waits_ns;          // by call: how long its end waited for its meeting. Below 0, that came so much earlier
};

struct model_builder {
    struct model *model;
    const struct skeletons *skeletons;
    struct unpacker *unpackers; // by member
    struct map names, step_labels, path_names, children;
    VEC(uint32_t) latest_use; // by path, plus 1
    uint32_t next_path;       // after the one that was interned last
    uint64_t edge_count, part_count, node_count;
};

static uint32_t read_name(struct model_builder *builder, struct unpacker *unpacker)
{
    size_t place = wire_index(&unpacker->reader, unpacker->packed->row_count);
    int64_t cell = place ? unpacker->packed->rows[place].name : UNKNOWN;
    uint64_t *name = cell == UNKNOWN ? NULL : map_at(&builder->names, (uint64_t)cell);
    if (name && !*name)
        *name = strpool_intern(&builder->model->names, table_text(builder->skeletons->table, cell));
    return name ? (uint32_t)*name : 0;
}

static ALWAYS_INLINE int64_t read_duration(struct pb_reader *reader) { return max_i64(wire_number(reader), 0); }

static void read_steps(struct model_builder *builder, struct unpacker *unpacker, struct member *member)
{
    struct model *model = builder->model;
    struct pb_reader *reader = &unpacker->reader;
    for (size_t i = 0, count = wire_count(reader); i < count; i++) {
        struct model_step step = {(uint32_t)(member - model->members.items), read_name(builder, unpacker)};
        uint64_t *index = map_at(&builder->step_labels, step.label);
        step.index = (uint32_t)(*index ? *index : (*index = ++model->step_label_count)) - 1;
        step.counted = wire_index(reader, 2);
        step.length_ns = read_duration(reader);
        int64_t gap_ns = wire_number(reader);
        step.start = member->first_node + (uint32_t)wire_index(reader, unpacker->node_count);
        step.end = member->first_node + (uint32_t)wire_index(reader, unpacker->node_count);
        bool has_gap = i && gap_ns >= 0 && model->steps.count;
        step.from = has_gap ? vec_last(&model->steps)->end : step.start;
        step.timed_ns = add_saturating(step.length_ns, has_gap ? gap_ns : 0);
        member->counted_steps += step.counted;
        vec_push(model->heap, &unpacker->calls_before, read_duration(reader));
        vec_push(model->heap, &model->steps, step);
    }
    member->end_step = (uint32_t)model->steps.count;
    model->counted_steps += member->counted_steps;
}

static bool same_path(const struct model_path *a, const struct model_path *b)
{
    return a->parent == b->parent && a->name == b->name && a->kind == b->kind && a->remedy.kind == b->remedy.kind &&
           a->remedy.saved_pct == b->remedy.saved_pct;
}

// Members list their paths in much the same order, which is the one in which they were made.
static uint32_t intern_path(struct model_builder *builder, struct model_path path)
{
    struct model *model = builder->model;
    if (builder->next_path && builder->next_path < model->paths.count &&
        same_path(&model->paths.items[builder->next_path], &path))
        return builder->next_path++;
    uint32_t rest = (uint32_t)path.kind << 16 | (uint32_t)path.remedy.kind << 8 | path.remedy.saved_pct;
    uint64_t *name = map_at(&builder->path_names, map_pair(path.name, rest));
    *name = *name ? *name : builder->path_names.count + 1;
    const struct model_path *found =
        map_item(&builder->children, map_pair(path.parent, (uint32_t)*name), &model->paths, path);
    uint32_t index = found ? (uint32_t)(found - model->paths.items) : 0;
    builder->next_path = index + 1;
    return index;
}

static void add_use(struct model_builder *builder, struct unpacker *unpacker, const struct member *member,
                    uint32_t path, int64_t calls)
{
    struct model *model = builder->model;
    if (!vec_extend(model->heap, &builder->latest_use, (size_t)path + 1))
        return;
    uint32_t *latest = &builder->latest_use.items[path];
    if (*latest <= member->first_use) {
        if (!vec_push(model->heap, &model->uses, (struct use){path, (uint32_t)(member - model->members.items)}))
            return;
        *latest = (uint32_t)model->uses.count;
    }
    model->uses.items[*latest - 1].calls += (double)calls / fmax(member->end_step - member->first_step, 1);
    vec_push(model->heap, &unpacker->uses, *latest - 1);
}

static void read_paths(struct model_builder *builder, struct unpacker *unpacker, struct member *member)
{
    struct model *model = builder->model;
    struct pb_reader *reader = &unpacker->reader;
    add_use(builder, unpacker, member, 0, 0);
    for (size_t i = 1, count = wire_count(reader); i <= count && !heap_failed(model->heap); i++) {
        size_t distance = max_size(wire_index(reader, i + 1), 1);
        struct model_path path = {model->uses.items[unpacker->uses.items[i - distance]].path,
                                  read_name(builder, unpacker)};
        path.kind = (uint8_t)wire_index(reader, WORK_KIND_COUNT);
        path.remedy.kind = (uint8_t)wire_index(reader, UINT8_MAX + 1);
        path.remedy.saved_pct = (uint8_t)wire_index(reader, 101);
        add_use(builder, unpacker, member, intern_path(builder, path), read_duration(reader));
    }
    member->end_use = (uint32_t)model->uses.count;
}

// Returns how many of them have both nodes and a meeting.
static uint32_t read_calls(struct model_builder *builder, struct unpacker *unpacker, uint32_t index)
{
    struct model *model = builder->model;
    struct pb_reader *reader = &unpacker->reader;
    const struct job_member *member = model->job ? &model->job->members.items[index] : NULL;
    size_t count = wire_count(reader);
    uint32_t matched = 0, first_node = model->members.items[index].first_node;
    unpacker->waits_ns = HEAP_ARRAY(model->heap, double, count);
    for (size_t i = 0; unpacker->waits_ns && i < count; i++) {
        int64_t end = (int64_t)wire_index(reader, unpacker->node_count), distance = wire_number(reader);
        double before_ns = (double)wire_number(reader);
        if (!member || member->call_count != count || !end || distance > end || distance <= end - unpacker->node_count)
            continue;
        const struct job_call *call = &model->job->calls.items[member->first_call + i];
        model->calls[member->first_call + i] =
            (struct model_call){first_node + (uint32_t)(end - distance), first_node + (uint32_t)end, NO_INDEX};
        unpacker->waits_ns[i] = (double)call->wait_ns - before_ns;
        matched += call->meeting != NO_INDEX;
    }
    return matched;
}

static void read_head(struct model_builder *builder, uint32_t index, const struct packed_worker *packed)
{
    struct model *model = builder->model;
    struct member *member = &model->members.items[index];
    struct unpacker *unpacker = &builder->unpackers[index];
    member->first_node = member->end_node = (uint32_t)builder->node_count;
    member->first_use = member->end_use = (uint32_t)model->uses.count;
    member->first_step = member->end_step = (uint32_t)model->steps.count;
    member->last_meeting = NO_NODE;
    member->place = packed ? (size_t)(packed - builder->skeletons->workers.items) : SIZE_MAX;
    if (!packed)
        return;
    *unpacker =
        (struct unpacker){pb_reader_of(table_binary_at(builder->skeletons->table, packed->rows->graph)), packed,
                          .first_edge = (uint32_t)builder->edge_count, .first_part = (uint32_t)builder->part_count};
    struct pb_reader *reader = &unpacker->reader;
    member->flags = (unsigned)wire_index(reader, UINT16_MAX);
    member->framework = (unsigned)wire_index(reader, framework_count());
    member->rank = wire_number(reader);
    unpacker->node_count = (uint32_t)wire_count(reader);
    unpacker->edge_count = (uint32_t)wire_count(reader);
    unpacker->part_count = (uint32_t)wire_count(reader);
    if (!unpacker->node_count)
        wire_fail(reader);
    read_steps(builder, unpacker, member);
    read_paths(builder, unpacker, member);
    unpacker->edge_count += read_calls(builder, unpacker, index);
    member->end_node = (uint32_t)(builder->node_count += unpacker->node_count);
    builder->edge_count += unpacker->edge_count;
    builder->part_count += unpacker->part_count;
}

// ---- The nodes

struct node_reader {
    struct model *model;
    struct member *member;
    const struct unpacker *unpacker;
    struct pb_reader reader; // a copy of the unpacker's, which can stay in registers
    uint32_t first_call;
    uint32_t *call_at, *next_call; // the matched calls that end at each node, as lists of indexes plus 1
    uint32_t *messages_before;     // in a pipeline: by call, and after the last
    uint32_t call_count, last_call;
    uint32_t edge, part;
};

static void list_calls(struct node_reader *from, const struct job_member *member)
{
    const struct model *model = from->model;
    from->first_call = member->first_call;
    from->call_at = HEAP_ARRAY(model->heap, uint32_t, from->unpacker->node_count);
    from->next_call = HEAP_ARRAY(model->heap, uint32_t, member->call_count);
    for (uint32_t i = 0; from->call_at && from->next_call && i < member->call_count; i++) {
        uint32_t end = model->calls[member->first_call + i].end;
        if (end == NO_NODE || model->job->calls.items[member->first_call + i].meeting == NO_INDEX)
            continue;
        from->next_call[i] = from->call_at[end - from->member->first_node];
        from->call_at[end - from->member->first_node] = i + 1;
    }
}

static void count_messages(struct node_reader *from, const struct job_member *member)
{
    const struct job *job = from->model->job;
    from->call_count = member->call_count;
    from->messages_before = HEAP_ARRAY(from->model->heap, uint32_t, (size_t)member->call_count + 1);
    for (uint32_t i = 0; from->messages_before && i < member->call_count; i++)
        from->messages_before[i + 1] =
            from->messages_before[i] + job->calls.items[member->first_call + i].pattern->between_two;
}

// In a pipeline only the messages count, so that a section is the work on one micro-batch.
static uint32_t section_of(const struct node_reader *from, int64_t calls, int64_t before_step)
{
    if (from->messages_before) {
        calls = from->messages_before[min_i64(calls, from->call_count)];
        before_step = from->messages_before[min_i64(before_step, from->call_count)];
    }
    return (uint32_t)max_i64(calls - before_step, 0);
}

// What a call spent before its meeting was complete is no work of its own, but slack on its other edges.
static void join_meetings(struct node_reader *from, const struct node *node, uint32_t first)
{
    struct model *model = from->model;
    double *transfer_ns = &model->parts_ns[from->part - 1], waited_ns = 0;
    for (uint32_t call = first; call; call = from->next_call[call - 1])
        waited_ns = fmax(waited_ns, from->unpacker->waits_ns[call - 1]);
    waited_ns = fmin(waited_ns, *transfer_ns);
    *transfer_ns -= waited_ns;
    for (uint32_t i = node->first_edge; i < from->edge; i++)
        model->edges[i].slack_ns += waited_ns;
    for (uint32_t call = first; call; call = from->next_call[call - 1]) {
        if (from->edge == from->unpacker->first_edge + from->unpacker->edge_count) {
            wire_fail(&from->reader);
            return;
        }
        uint32_t meeting = model->job->calls.items[from->first_call + call - 1].meeting;
        model->calls[from->first_call + call - 1].edge = from->edge;
        model->edges[from->edge++] =
            (struct edge){fmax(waited_ns - from->unpacker->waits_ns[call - 1], 0), 0, model->first_meeting + meeting,
                          EDGE_MEETING, model->job->meetings.items[meeting].inferred};
    }
    if (node->step == from->member->first_step && first > from->last_call) {
        from->last_call = first;
        from->member->last_meeting = (uint32_t)(node - model->nodes);
    }
}

static ALWAYS_INLINE size_t read_index(struct pb_reader *reader, size_t bound)
{
    uint64_t index = (uint64_t)wire_number(reader);
    if (LIKELY(index < bound))
        return index;
    wire_fail(reader);
    return 0;
}

static void read_edges_and_parts(struct node_reader *from, uint32_t index)
{
    struct model *model = from->model;
    const struct unpacker *unpacker = from->unpacker;
    struct pb_reader *reader = &from->reader;
    for (size_t count = read_index(reader, unpacker->first_edge + unpacker->edge_count - from->edge + 1); count--;) {
        struct edge *edge = &model->edges[from->edge++];
        uint64_t source = index - (uint64_t)wire_number(reader);
        size_t kind = read_index(reader, 2 * (size_t)EDGE_KIND_COUNT);
        *edge =
            (struct edge){0, (double)read_duration(reader), from->member->first_node, (uint8_t)(kind / 2), kind % 2};
        edge->slack_ns = (double)read_duration(reader);
        edge->from += source < unpacker->node_count ? (uint32_t)source : 0;
    }
    for (size_t count = read_index(reader, unpacker->first_part + unpacker->part_count - from->part + 1); count--;) {
        model->part_uses[from->part] = unpacker->uses.items[read_index(reader, unpacker->uses.count)];
        model->parts_ns[from->part++] = (double)read_duration(reader);
    }
}

// Adds a node's parts, which end at `end`, to their uses.
static void sum_parts(struct model *model, const struct node *node, uint32_t end)
{
    if (node_is_counted(model, node))
        for (uint32_t part = node->first_part; part < end; part++)
            model->uses.items[model->part_uses[part]].own_ns += model->parts_ns[part];
}

static void average_uses(struct model *model, const struct member *member)
{
    for (uint32_t use = member->first_use; use < member->end_use; use++)
        model->uses.items[use].own_ns /= member->counted_steps ? member->counted_steps : 1;
}

static void read_nodes(void *argument, size_t index)
{
    const struct model_builder *builder = argument;
    struct model *model = builder->model;
    struct unpacker *unpacker = &builder->unpackers[index];
    struct member *member = &model->members.items[index];
    struct node_reader from = {
        model, member, unpacker, unpacker->reader, .edge = unpacker->first_edge, .part = unpacker->first_part};
    if (model->job)
        list_calls(&from, &model->job->members.items[index]);
    if (model->job && model->job->stage_count > 1)
        count_messages(&from, &model->job->members.items[index]);
    uint64_t step = 0, calls = 0;
    for (uint32_t i = 0; i < unpacker->node_count && !heap_failed(model->heap); i++) {
        struct node *node = &model->nodes[member->first_node + i];
        step += (uint64_t)wire_number(&from.reader);
        calls += (uint64_t)wire_number(&from.reader);
        *node = (struct node){from.edge, from.part, NO_INDEX};
        if (step - 1 < unpacker->calls_before.count) {
            node->step = member->first_step + (uint32_t)step - 1;
            node->section = section_of(&from, (uint32_t)calls, unpacker->calls_before.items[step - 1]);
        }
        read_edges_and_parts(&from, i);
        if (from.call_at && from.call_at[i] && from.part > node->first_part)
            join_meetings(&from, node, from.call_at[i]);
        sum_parts(model, node, from.part);
    }
    average_uses(model, member);
    if (from.edge != unpacker->first_edge + unpacker->edge_count ||
        from.part != unpacker->first_part + unpacker->part_count)
        wire_fail(&from.reader);
    unpacker->reader = from.reader;
    heap_free(model->heap, from.call_at);
    heap_free(model->heap, from.next_call);
    heap_free(model->heap, from.messages_before);
}

static void add_meetings(struct model_builder *builder)
{
    struct model *model = builder->model;
    uint32_t edge = (uint32_t)builder->edge_count;
    for (uint32_t i = model->first_meeting; i <= model->node_count; i++) {
        model->nodes[i] = (struct node){edge, (uint32_t)builder->part_count, NO_INDEX};
        if (i == model->node_count)
            break;
        const struct meeting *meeting = &model->job->meetings.items[i - model->first_meeting];
        for (uint32_t at = 0; at < meeting->arrival_count; at++) {
            const struct arrival *arrival = &model->job->arrivals.items[meeting->first_arrival + at];
            if (model->calls[arrival->call].arrival != NO_NODE)
                model->edges[edge++] = (struct edge){(double)max_i64(arrival->lead_ns, 0), 0,
                                                     model->calls[arrival->call].arrival, EDGE_ORDER};
        }
        if (meeting->earlier != NO_INDEX)
            model->edges[edge++] = (struct edge){(double)max_i64(meeting->earlier_lead_ns, 0), 0,
                                                 model->first_meeting + meeting->earlier, EDGE_ORDER};
    }
}

// ---- A whole model

static bool is_whole(const struct model_builder *builder)
{
    for (size_t i = 0; i < builder->model->members.count; i++)
        if (builder->unpackers[i].reader.fault)
            return false;
    return !heap_failed(builder->model->heap);
}

static void read_heads(struct model_builder *builder, const struct job *job)
{
    struct model *model = builder->model;
    const struct skeletons *skeletons = builder->skeletons;
    for (size_t i = 0; i < job->calls.count; i++)
        model->calls[i] = (struct model_call){NO_NODE, NO_NODE, NO_INDEX};
    for (uint32_t i = 0; i < model->members.count && !heap_failed(model->heap); i++) {
        struct member *member = &model->members.items[i];
        const struct job_member *known = &job->members.items[i];
        uint64_t number = map_get(&skeletons->by_name, strpool_find(&skeletons->table->strings, known->name));
        *member = (struct member){known->name, .rank = known->rank, .peers = known->peers, .stage = known->stage};
        read_head(builder, i, number ? &skeletons->workers.items[number - 1] : NULL);
    }
}

static bool build_model(struct model *model, const struct skeletons *skeletons, const struct packed_worker *alone)
{
    struct heap *heap = model->heap;
    const struct job *job = model->job;
    size_t member_count = job ? job->members.count : 1, meeting_count = job ? job->meetings.count : 0;
    struct model_builder builder = {model,
                                    skeletons,
                                    HEAP_ARRAY(heap, struct unpacker, member_count),
                                    .names.heap = heap,
                                    .step_labels.heap = heap,
                                    .path_names.heap = heap,
                                    .children.heap = heap};
    model->calls = HEAP_ARRAY(heap, struct model_call, job ? job->calls.count : 0);
    if (!vec_extend(heap, &model->members, member_count) || !vec_extend(heap, &model->paths, 1) || heap_failed(heap))
        return false;
    if (job) {
        read_heads(&builder, job);
    } else if (alone) {
        model->members.items->name = table_text(skeletons->table, alone->rows->worker);
        read_head(&builder, 0, alone);
    }
    uint64_t most_edges = builder.edge_count + meeting_count;
    for (size_t i = 0; i < meeting_count; i++)
        most_edges += job->meetings.items[i].arrival_count;
    if (builder.node_count + meeting_count >= UINT32_MAX || most_edges >= UINT32_MAX ||
        builder.part_count >= UINT32_MAX)
        heap_fail(heap);
    if (!is_whole(&builder))
        return false;
    model->first_meeting = (uint32_t)builder.node_count;
    model->node_count = (uint32_t)(builder.node_count + meeting_count);
    model->nodes = heap_resize(heap, NULL, (size_t)model->node_count + 1, sizeof *model->nodes);
    model->edges = heap_resize(heap, NULL, most_edges + 1, sizeof *model->edges);
    model->part_uses = heap_resize(heap, NULL, builder.part_count + 1, sizeof *model->part_uses);
    model->parts_ns = heap_resize(heap, NULL, builder.part_count + 1, sizeof *model->parts_ns);
    if (heap_failed(heap))
        return false;
    parallel_for(model->pool, member_count, read_nodes, &builder);
    if (!is_whole(&builder))
        return false;
    add_meetings(&builder);
    model_order(model);
    return !heap_failed(heap);
}

struct model_visitor {
    const struct run_context *run;
    void (*visit)(void *context, struct model *model);
    void *context;
    struct skeletons skeletons;
    bool damaged;
};

static void visit_model(struct model_visitor *visitor, const struct job *job, const struct packed_worker *alone)
{
    struct heap heap = {.spills = true};
    struct model model = {&heap, visitor->run->pool, job, .names.heap = &heap};
    if (build_model(&model, &visitor->skeletons, alone))
        visitor->visit(visitor->context, &model);
    else
        visitor->damaged = true;
    if (heap_failed(&heap))
        heap_fail(visitor->run->heap);
    heap_deinit(&heap);
}

bool each_model(const struct run_context *run, void (*visit)(void *context, struct model *model), void *context)
{
    struct model_visitor visitor = {
        run, visit, context, {run->input(run, &skeleton_analysis, false), .by_name.heap = run->heap}};
    struct skeletons *skeletons = &visitor.skeletons;
    find_skeletons(skeletons, run->heap);
    const struct jobs *jobs = skeletons->workers.count ? run_jobs(run) : NULL;
    for (size_t i = 0; jobs && i < jobs->count && !heap_failed(run->heap); i++) {
        VEC_EACH (member, &jobs->items[i].members) {
            uint64_t number = map_get(&skeletons->by_name, strpool_find(&skeletons->table->strings, member->name));
            if (number)
                skeletons->workers.items[number - 1].in_job = true;
        }
        visit_model(&visitor, &jobs->items[i], NULL);
    }
    VEC_EACH (worker, &skeletons->workers)
        if (!worker->in_job && !heap_failed(run->heap))
            visit_model(&visitor, NULL, worker);
    vec_free(run->heap, &skeletons->workers);
    map_deinit(&skeletons->by_name);
    return !visitor.damaged;
}

// ---- Queries

void model_sum_member(struct model *model, const struct member *member)
{
    for (uint32_t use = member->first_use; use < member->end_use; use++)
        model->uses.items[use].own_ns = 0;
    EACH_NODE (node, model, member)
        sum_parts(model, node, node[1].first_part);
    average_uses(model, member);
}

uint32_t model_member_of(const struct model *model, uint32_t node)
{
    uint32_t low = 0, high = (uint32_t)model->members.count - 1;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (model->members.items[middle].end_node <= node)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const char *model_caveat(const struct model *model)
{
    struct buffer text = {.heap = model->heap};
    if (model->job && model->job->note)
        buffer_add_text(&text, model->job->note);
    if (model->dropped_edges)
        buffer_format(&text,
                      "%sThe times in the traces contradict each other, so the replay ignores %u of their waits.",
                      text.count ? ". " : "", model->dropped_edges);
    return text.count ? buffer_text(&text) : NULL;
}

// V8's .cpuprofile: a list of nodes that refer to each other or, in the old layout, a nested tree.
#include "read/outline.h"
#include "read/stacks/common.h"
#include "read/stacks/json_file.h"
#include "read/v8/nodes.h"

// A node whose text has begun and not ended.
struct open_node {
    uint32_t place;
    bool in_children, first;
};

struct v8 {
    struct worker *worker;
    struct heap *heap;
    struct json_file file;
    struct v8_nodes nodes;
    VEC(struct open_node) open;
    bool has_nodes;
    struct integers samples, deltas_us, times_us;
    int64_t start_us;
};

static bool sniff(struct probe *probe)
{
    const struct json_outline *outline = probe_outline(probe);
    // A tree that is cut short, or nests deeper than other JSON may, hides the keys that follow it.
    bool hidden = !outline->is_json && bytes_find(probe->head, "\"functionName\"");
    if (!(outline_has(outline, "nodes") || outline_has(outline, "head")) ||
        !(outline_has(outline, "startTime") || hidden))
        return false;
    probe_add_candidate(probe);
    return true;
}

static void read_frame_member(struct json_file *file, const struct json_token *key, struct v8_node *node)
{
    if (json_string_is(key, BYTES("functionName")))
        node->function = json_file_text(file);
    else if (json_string_is(key, BYTES("url")))
        node->url = json_file_text(file);
    else if (json_string_is(key, BYTES("lineNumber")))
        node->line = add_saturating(json_file_integer_or(file, -1), 1);
    else
        json_file_skip(file);
}

static void read_node_member(struct json_file *file, const struct json_token *key, struct v8_node *node)
{
    struct json_token inner;
    if (json_string_is(key, BYTES("id"))) {
        json_file_integer(file, &node->id);
    } else if (json_string_is(key, BYTES("parent"))) {
        node->parent_id = json_file_integer_or(file, UNKNOWN);
    } else if (json_string_is(key, BYTES("hitCount"))) {
        node->hit_count = max_i64(json_file_integer_or(file, 0), 0);
    } else if (json_string_is(key, BYTES("callFrame"))) {
        JSON_EACH_MEMBER (inner, file)
            read_frame_member(file, &inner, node);
    } else {
        read_frame_member(file, key, node);
    }
}

static void open_node(struct v8 *v8, uint32_t parent)
{
    if (!json_file_enter(&v8->file, '{'))
        return;
    if (v8->nodes.list.count >= UINT32_MAX ||
        !vec_push(v8->heap, &v8->nodes.list, (struct v8_node){.id = UNKNOWN, .parent_id = UNKNOWN, .parent = parent}) ||
        !vec_push(v8->heap, &v8->open, (struct open_node){(uint32_t)v8->nodes.list.count, false, true}))
        json_file_fail(&v8->file, "there is not enough memory for its nodes");
}

static void read_child(struct v8 *v8, uint32_t parent)
{
    int64_t id;
    if (json_stream_peek(&v8->file.stream) == '{')
        open_node(v8, parent);
    else if (json_file_integer(&v8->file, &id))
        vec_push(v8->heap, &v8->nodes.links, (struct v8_link){parent, id});
}

// Reads a node, and those that are nested in it.
static void read_tree(struct v8 *v8)
{
    struct json_file *file = &v8->file;
    for (open_node(v8, 0); v8->open.count && file->status == JSON_OK;) {
        struct open_node *open = vec_last(&v8->open);
        struct json_token key;
        bool first = open->first;
        open->first = false;
        if (open->in_children) {
            if ((open->in_children = json_stream_element(&file->stream, first, &file->status)))
                read_child(v8, open->place);
        } else if (!json_stream_member(&file->stream, first, &key, &file->status)) {
            v8->open.count--;
        } else if (json_string_is(&key, BYTES("children"))) {
            open->first = open->in_children = json_file_enter(file, '[');
        } else {
            read_node_member(file, &key, &v8->nodes.list.items[open->place - 1]);
        }
    }
}

static void read_members(struct v8 *v8)
{
    struct json_file *file = &v8->file;
    struct json_token key;
    JSON_EACH_MEMBER (key, file) {
        if (json_string_is(&key, BYTES("nodes"))) {
            JSON_EACH_ELEMENT (file)
                read_tree(v8);
            v8->has_nodes = file->status == JSON_OK;
        } else if (json_string_is(&key, BYTES("head"))) {
            read_tree(v8);
            v8->has_nodes = file->status == JSON_OK;
        } else if (json_string_is(&key, BYTES("samples"))) {
            json_file_integers(file, &v8->samples);
        } else if (json_string_is(&key, BYTES("timeDeltas"))) {
            json_file_integers(file, &v8->deltas_us);
        } else if (json_string_is(&key, BYTES("timestamps"))) {
            json_file_integers(file, &v8->times_us);
        } else if (json_string_is(&key, BYTES("startTime"))) {
            v8->start_us = json_file_integer_or(file, 0);
        } else {
            json_file_skip(file);
        }
    }
}

static struct error *add_samples(struct v8 *v8)
{
    uint32_t thread = samples_thread(v8->worker, UNKNOWN, UNKNOWN, 0);
    int64_t time_us = v8->start_us;
    for (size_t i = 0; i < v8->samples.count; i++) {
        const struct v8_node *node = v8_nodes_find(&v8->nodes, v8->samples.items[i]);
        if (!node)
            return v8_missing_node("a sample", v8->samples.items[i]);
        time_us = i < v8->deltas_us.count  ? add_saturating(time_us, v8->deltas_us.items[i])
                  : i < v8->times_us.count ? v8->times_us.items[i]
                                           : UNKNOWN;
        samples_add(v8->worker, (struct stack_sample){time_of_us(time_us), 1, node->stack, thread, -1, false});
    }
    for (size_t i = 0; !v8->samples.count && i < v8->nodes.list.count; i++) {
        const struct v8_node *node = &v8->nodes.list.items[i];
        samples_add(v8->worker, (struct stack_sample){UNKNOWN, node->hit_count, node->stack, thread, -1, false});
    }
    return NULL;
}

static struct error *read_profile(struct v8 *v8, const struct input_file *input, const struct read_options *options)
{
    struct error *err = json_file_open(&v8->file, input, options, v8->worker, true);
    if (err)
        return err;
    read_members(v8);
    if (!v8->has_nodes || v8->file.problem)
        return json_file_error(&v8->file);
    err = v8_nodes_resolve(&v8->nodes, v8->worker);
    err = err ? err : add_samples(v8);
    return err ? err : json_file_keep_part(&v8->file);
}

static struct error *read_v8(const struct input_file *input, const struct read_options *options, struct worker *worker)
{
    CLEANUP(heap_deinit) struct heap scratch = {.account = worker->heap.account};
    struct v8 v8 = {.worker = worker, .heap = &scratch, .nodes.places.heap = &scratch};
    struct error *err = read_profile(&v8, input, options);
    if (heap_failed(&scratch))
        heap_fail(&worker->heap);
    vec_free(&worker->heap, &v8.samples);
    vec_free(&worker->heap, &v8.deltas_us);
    vec_free(&worker->heap, &v8.times_us);
    json_file_deinit(&v8.file);
    return err;
}

const struct reader v8_reader = {.format = "v8", .sniff = sniff, .read = read_v8};

#include "compat/load_balance.h"

#include "analyze/spans/regions.h"
#include "base/sort.h"
#include "base/text.h"
#include "output/escape.h"

// A name past this is taken for no PET, or its gap from the others would be written out in zeros.
enum { MOST_PETS = 1 << 24 };

struct share {
    int64_t pet, total_ns;
};

struct region {
    VEC(struct share) shares;
    VEC(uint32_t) children;
    int64_t first_pet, last_pet, sum_ns;
    bool has_pets;
};

static void widen(struct region *region, int64_t pet)
{
    region->first_pet = region->has_pets ? min_i64(region->first_pet, pet) : pet;
    region->last_pet = region->has_pets ? max_i64(region->last_pet, pet) : pet;
    region->has_pets = true;
}

static void gather(const struct table *table, struct heap *heap, struct region *regions)
{
    int64_t worker = UNKNOWN, pet = -1;
    TABLE_EACH (const struct regions_row, row, table) {
        int64_t number;
        if (row->worker != worker)
            pet = text_to_integer(table_text(table, row->worker), &number) && number >= 0 && number < MOST_PETS
                      ? number
                      : pet + 1;
        worker = row->worker;
        struct region *region = &regions[row->path],
                      *parent = &regions[pathtree_node(&table->paths, (uint32_t)row->path).parent];
        if (!region->shares.count)
            vec_push(heap, &parent->children, (uint32_t)row->path);
        vec_push(heap, &region->shares, (struct share){pet, row->total_ns});
        accumulate(&region->sum_ns, row->total_ns);
        widen(region, pet);
        widen(parent, pet);
    }
}

static bool is_greater(const void *a, const void *b, const void *context)
{
    const struct region *regions = context;
    return regions[*(const uint32_t *)a].sum_ns > regions[*(const uint32_t *)b].sum_ns;
}

// To five decimals, without the zeros that end them.
static void add_seconds(struct buffer *out, int64_t ns)
{
    int64_t units = ns / 10000 + (ns % 10000 >= 5000);
    buffer_format(out, "%lld.%05lld", (long long)(units / 100000), (long long)(units % 100000));
    while (out->count > 2 && out->items[out->count - 1] == '0' && out->items[out->count - 2] != '.')
        out->count--;
}

static void add_key(const struct table *table, const struct strpool *names, struct heap *heap, uint32_t path,
                    struct buffer *out)
{
    CLEANUP(buffer_deinit) struct buffer key = {.heap = heap};
    buffer_add_text(&key, path ? "/TOP/" : "/TOP");
    if (path)
        pathtree_write(&table->paths, names, path, &key);
    VEC_EACH (c, &key)
        *c = *c == ';' ? '/' : *c;
    add_json_string(out, buffer_bytes(&key));
}

static void add_children(const struct table *table, const struct strpool *names, struct heap *heap,
                         const struct region *regions, struct region *parent, struct buffer *out)
{
    size_t count = (size_t)(parent->last_pet - parent->first_pet) + 1;
    int64_t *totals_ns = HEAP_ARRAY(heap, int64_t, count);
    if (!totals_ns)
        return;
    buffer_add_text(out, ": {\"xvals\": [");
    for (size_t i = 0; i < count; i++)
        buffer_format(out, "%s%lld", i ? ", " : "", (long long)parent->first_pet + (long long)i);
    buffer_add_text(out, "], \"yvals\": [");
    vec_sort(heap, &parent->children, is_greater, regions);
    VEC_EACH (child, &parent->children) {
        memset(totals_ns, 0, count * sizeof *totals_ns);
        VEC_EACH (share, &regions[*child].shares)
            accumulate(&totals_ns[share->pet - parent->first_pet], share->total_ns);
        buffer_add_text(out, child == parent->children.items ? "{\"name\": " : ", {\"name\": ");
        add_json_string(out, strpool_get(names, pathtree_node(&table->paths, *child).name));
        buffer_add_text(out, ", \"data\": [");
        for (size_t i = 0; i < count; i++) {
            buffer_repeat(out, ", ", i > 0);
            add_seconds(out, totals_ns[i]);
        }
        buffer_add_text(out, "]}");
    }
    buffer_add_text(out, "]}");
    heap_free(heap, totals_ns);
}

void load_balance_write(const struct table *table, const struct renaming *renaming, struct buffer *out)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct strpool names = renaming_apply_all(renaming, &table->strings, &heap);
    struct region *regions = heap_failed(&heap) ? NULL : HEAP_ARRAY(&heap, struct region, pathtree_size(&table->paths));
    if (regions)
        gather(table, &heap, regions);
    buffer_add_char(out, '{');
    for (uint32_t path = 0, written = 0; regions && path < pathtree_size(&table->paths); path++) {
        if (!regions[path].children.count)
            continue;
        buffer_repeat(out, ", ", written++ > 0);
        add_key(table, &names, &heap, path, out);
        add_children(table, &names, &heap, regions, &regions[path], out);
    }
    buffer_add_text(out, "}\n");
    if (heap_failed(&heap))
        heap_fail(out->heap);
}

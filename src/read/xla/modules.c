#include "base/sort.h"
#include "read/xla/meaning.h"

void xla_modules_clear(struct xla_builder *builder) { builder->modules.count = builder->modules_started = 0; }

void xla_modules_add(struct xla_builder *builder, const struct track *track)
{
    VEC_EACH (span, &track->spans)
        vec_push(&builder->heap, &builder->modules, (struct xla_module){span->start_ns, span->end_ns, span->name, 0});
}

static bool module_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct xla_module *a = left, *b = right;
    return a->start_ns != b->start_ns ? a->start_ns < b->start_ns : a->end_ns > b->end_ns;
}

void xla_modules_close(struct xla_builder *builder)
{
    vec_sort(&builder->heap, &builder->modules, module_before, NULL);
    struct xla_module *modules = builder->modules.items;
    for (uint32_t i = 0, outer = NO_SPAN; i < builder->modules.count; outer = i++) {
        while (outer != NO_SPAN && modules[outer].end_ns <= modules[i].end_ns)
            outer = modules[outer].outer;
        modules[i].outer = outer;
    }
}

uint32_t xla_module_at(struct xla_builder *builder, int64_t time_ns)
{
    const struct xla_module *modules = builder->modules.items;
    size_t low = builder->modules_started, high = builder->modules.count;
    // The answer for the previous op is nearly always still right.
    if ((low && modules[low - 1].start_ns > time_ns) || (low < high && modules[low].start_ns <= time_ns)) {
        for (low = 0; low < high;) {
            size_t middle = low + (high - low) / 2;
            if (modules[middle].start_ns <= time_ns)
                low = middle + 1;
            else
                high = middle;
        }
        builder->modules_started = low;
    }
    uint32_t at = (uint32_t)low - 1;
    while (at != NO_SPAN && modules[at].end_ns < time_ns)
        at = modules[at].outer;
    return at == NO_SPAN ? 0 : modules[at].name;
}

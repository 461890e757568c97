#include "analyze/steps/name_times.h"

#include "base/text.h"

struct bytes name_times_largest(const struct name_times *times)
{
    struct bytes largest = BYTES("");
    int64_t most_ns = 0;
    for (uint32_t id = 0; id < times->times_ns.count; id++) {
        int64_t ns = times->times_ns.items[id];
        struct bytes name = worker_text(times->ctx->worker, id);
        if (ns > most_ns || (ns == most_ns && text_compare_natural(name, largest) < 0)) {
            largest = name;
            most_ns = ns;
        }
    }
    return largest;
}

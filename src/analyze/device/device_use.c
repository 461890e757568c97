#include "analyze/device/device_use.h"

struct device_use device_use_of(const struct activity *activity, struct interval extent)
{
    const struct intervals *sets[] = {&activity->of[ROLE_KERNEL], &activity->of[ROLE_COMM_KERNEL],
                                      &activity->of[ROLE_MEMCPY], &activity->of[ROLE_MEMSET]};
    int64_t shares_ns[COUNT_OF(sets)], communication_ns = intervals_length(sets[1]);
    intervals_share_out(sets, COUNT_OF(sets), extent, shares_ns);
    struct device_use use = {.span_ns = interval_length(extent),
                             .compute_ns = shares_ns[0],
                             .non_compute_ns = shares_ns[1] + shares_ns[2] + shares_ns[3],
                             .overlap_pct = percent_cell(communication_ns - shares_ns[1], communication_ns)};
    use.idle_ns = use.span_ns - use.compute_ns - use.non_compute_ns;
    return use;
}

#include "read/esmf/esmf.h"

#include "base/text.h"

struct offer *offer_pet(struct probe *probe, int64_t pet, enum source_rank rank)
{
    struct offer *offer = probe_offer(probe);
    if (offer) {
        // No path holds two slashes and no more, so this is no other file's identity.
        offer->identity = heap_format(probe->heap, "//%lld", (long long)pet);
        offer->worker = *offer->identity ? offer->identity + 2 : "";
        offer->keeps_name = true;
        offer->rank = offer->input.position = pet;
        offer->input.preference = (int)rank;
    }
    return offer;
}

int64_t pet_in_name(const char *name, const char *prefix)
{
    struct bytes stem = name_without_suffixes(bytes_of(name));
    int64_t pet;
    if (!bytes_starts(stem, prefix) || bytes_trailing_digits(stem) != stem.size - strlen(prefix))
        return UNKNOWN;
    return text_to_integer(bytes_after(stem, strlen(prefix)), &pet) && pet <= UINT32_MAX ? pet : UNKNOWN;
}

uint32_t region_path(struct worker *worker, uint32_t parent, uint32_t name)
{
    uint32_t path = pathtree_child(&worker->totals.paths, parent, name);
    return vec_extend(&worker->heap, &worker->totals.own, (size_t)path + 1) ? path : 0;
}

void notice_wrapped(struct worker *worker, int64_t count, int64_t offset)
{
    worker_notice(worker, NOTICE_duration_wrapped, count, offset, NULL);
    worker->totals.partial |= count > 0;
}

// A PET's identity is its number, so that its stream, its profile and its log are alternatives for one worker.
#include "read/esmf/esmf.h"

#include "base/text.h"

struct candidate *add_pet_candidate(struct probe *probe, int64_t pet, enum source_rank rank)
{
    struct candidate *candidate = probe_add_candidate(probe);
    if (candidate) {
        // No path holds two slashes and no more, so this is no other file's identity.
        candidate->identity = heap_format(probe->heap, "//%lld", (long long)pet);
        candidate->worker = *candidate->identity ? candidate->identity + 2 : "";
        candidate->keeps_name = true;
        candidate->rank = candidate->input.position = pet;
        candidate->input.preference = (int)rank;
    }
    return candidate;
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

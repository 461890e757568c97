// Finds torch.distributed's ops and attributes in a worker's trace, by their names.
#include "frameworks/pytorch/distributed.h"

#include "frameworks/pytorch/tensor.h"

int64_t distributed_message_bytes(const struct worker *worker, uint32_t attrs)
{
    struct bytes type = worker_text(worker, worker_attr_text(worker, attrs, ATTR_ELEMENT_TYPE));
    int64_t elements = worker_attr_integer(worker, attrs, ATTR_IN_ELEMENTS);
    return elements > 0 ? multiply_saturating(elements, scalar_type_bytes(type)) : 0;
}

int64_t distributed_count_host_ops(const struct worker *worker)
{
    int64_t count = 0;
    VEC_EACH (ref, &worker->trace.steps_and_collectives)
        count += bytes_starts(worker_text(worker, worker_span(worker, *ref)->name), DISTRIBUTED_HOST_BACKEND ":");
    return count;
}

bool distributed_has_single_process_wrapper(const struct worker *worker)
{
    return strpool_find(&worker->strings, BYTES(DISTRIBUTED_SINGLE_PROCESS_WRAPPER ".forward"));
}

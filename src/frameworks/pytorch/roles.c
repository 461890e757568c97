// Matches categories and names against lists of those that the profiler has written.
#include "frameworks/pytorch/roles.h"

#include "frameworks/framework.h"

static bool ends_caseless(struct bytes text, const char *suffix)
{
    return text.size >= strlen(suffix) && bytes_is_caseless(bytes_after(text, text.size - strlen(suffix)), suffix);
}

enum role pytorch_category_role(struct bytes category)
{
    static const struct {
        const char *category;
        enum role role;
    } known[] = {
        {"cpu_op", ROLE_OP},         {"user_annotation", ROLE_OP}, {"operator", ROLE_OP},
        {"python", ROLE_OP},         {"runtime", ROLE_CALL},       {"kernel", ROLE_KERNEL},
        {"gpu_memcpy", ROLE_MEMCPY}, {"memcpy", ROLE_MEMCPY},      {"gpu_memset", ROLE_MEMSET},
        {"memset", ROLE_MEMSET},     {"cuda_sync", ROLE_SYNC},     {"python_function", ROLE_FRAME},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (bytes_is_caseless(category, known[i].category))
            return known[i].role;
    return ends_caseless(category, "_runtime") || ends_caseless(category, "_driver") ? ROLE_CALL : ROLE_NONE;
}

bool pytorch_is_legacy_process(struct bytes pid) { return bytes_is(pid, "CPU functions"); }

// A kernel's name without its template arguments and parameters, whose types may be called anything.
static struct bytes function_of(struct bytes name)
{
    static const char unnamed[] = "(anonymous namespace)";
    size_t size = 0;
    while (size < name.size && name.data[size] != '<' &&
           (name.data[size] != '(' || bytes_starts(bytes_after(name, size), unnamed)))
        size++;
    return (struct bytes){name.data, size};
}

// Whether the text has one of the words in any case, and not as the tail of a longer one: "small_reduce" is no
// "all_reduce". The words are in lower case.
static bool has_word(struct bytes text, const char *const *words, size_t count)
{
    bool after_letter = false;
    for (size_t i = 0; i < text.size; i++) {
        char lower = (char)(text.data[i] | 0x20);
        bool is_letter = lower >= 'a' && lower <= 'z';
        if (is_letter && (!after_letter || lower != text.data[i]))
            for (const char *const *word = words; word < words + count; word++)
                if (**word == lower && strlen(*word) <= text.size - i &&
                    strncasecmp(text.data + i, *word, strlen(*word)) == 0)
                    return true;
        after_letter = is_letter;
    }
    return false;
}

// Besides NCCL and its kin there are the collectives of inference servers, of PyTorch's symmetric memory, and of
// DeepEP.
static bool names_communication(struct bytes name)
{
    static const char *const words[] = {
        "cross_device_reduce", "all_reduce", "allreduce", "all_gather", "allgather", "reduce_scatter",
        "reducescatter",       "all_to_all", "alltoall",  "deep_ep::",  "nvshmem"};
    if (bytes_find(name, "nccl") || bytes_find(name, "rccl") || bytes_find(name, "msccl"))
        return true;
    struct bytes function = function_of(name);
    // torch.compile names a kernel after the ops around it, a product that is fused with a collective mostly computes,
    // and DeepEP works out its layout on one device.
    static const char *const computing[] = {"triton_", "gemm", "matmul", "get_dispatch_layout"};
    return has_word(function, words, COUNT_OF(words)) && !has_word(function, computing, COUNT_OF(computing));
}

uint8_t pytorch_name_traits(struct bytes name)
{
    static const char *const backends[] = {"nccl:", "gloo:", "xccl:", "hccl:", "ucc:", "mpi:"};
    unsigned traits = NAME_KNOWN;
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        traits |= bytes_starts(name, backends[i]) ? NAME_COLLECTIVE : 0;
    traits |= step_marker_number(name).size ? NAME_STEP : 0;
    traits |=
        bytes_starts(name, "enumerate(DataLoader)#") || bytes_starts(name, "enumerate(DataPipe)#") ? NAME_LOADER : 0;
    traits |= names_communication(name) ? NAME_COMMUNICATION : 0;
    traits |= bytes_is(name, "record_param_comms") ? NAME_DESCRIBES_COLLECTIVE : 0;
    traits |= bytes_is(name, "[memory]") ? NAME_MEMORY : 0;
    traits |= bytes_is(name, "[OutOfMemory]") ? NAME_OUT_OF_MEMORY : 0;
    return (uint8_t)traits;
}

void pytorch_name_device(int64_t type, int64_t id, struct buffer *out)
{
    static const char *const kinds[] = {[1] = "cuda", [6] = "hip", [12] = "xpu", [13] = "mps"}; // c10::DeviceType
    if (type == 0)
        buffer_add_text(out, "cpu");
    else if ((uint64_t)type < COUNT_OF(kinds) && kinds[type])
        buffer_format(out, "%s:%lld", kinds[type], (long long)id);
    else
        buffer_format(out, "type%lld:%lld", (long long)type, (long long)id);
}

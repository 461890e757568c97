// The names of CUDA's calls, copies and kernels, and of HIP's, which follow them.
#include "base/compiler.h"
#include "base/text.h"
#include "frameworks/framework.h"

// "Memcpy HtoD (Pinned -> Device)" or "MemcpyH2D".
static enum copy_kind read_copy_kind(struct bytes name)
{
    static const char *const directions[][2] = {
        [COPY_H_TO_D] = {"HtoD", "H2D"}, [COPY_D_TO_H] = {"DtoH", "D2H"}, [COPY_D_TO_D] = {"DtoD", "D2D"},
        [COPY_P_TO_P] = {"PtoP", "P2P"}, [COPY_H_TO_H] = {"HtoH", "H2H"},
    };
    name = bytes_trim(bytes_after(name, bytes_starts(name, "Memcpy") ? strlen("Memcpy") : 0));
    for (enum copy_kind kind = 0; name.size && kind < COUNT_OF(directions); kind++)
        if (name.data[0] == directions[kind][0][0] &&
            (bytes_starts(name, directions[kind][0]) || bytes_starts(name, directions[kind][1])))
            return kind;
    return COPY_OTHER;
}

// ---- Tensor cores

// These two words mark the variants of a kernel that run on the ordinary cores.
static bool avoids_plain_cores(struct bytes name) { return !bytes_find(name, "simt") && !bytes_find(name, "ffma"); }

// The libraries of AMD name a kernel's matrix instruction, as in "Cijk_Ailk_Bljk_MT64x64x32_MI16x16x1".
static bool names_matrix_instruction(struct bytes name)
{
    struct bytes rest = name;
    for (const char *found; (found = bytes_find(rest, "_MI"));) {
        rest = bytes_after(rest, (size_t)(found - rest.data) + strlen("_MI"));
        if (rest.size && is_digit(rest.data[0]))
            return avoids_plain_cores(name);
    }
    return false;
}

#define SIGN(text) \
    { \
        MATCH_ANYWHERE, text, avoids_plain_cores \
    }

// AMD's devices state a compute capability too, which means something else; their calls start with "hip".
static enum tensor_core_kind tensor_cores_by_capability(int64_t compute_major, struct bytes call)
{
    enum { VOLTA = 7, AMPERE = 8 };
    if (compute_major < VOLTA || !bytes_starts(call, "cu"))
        return TENSOR_CORES_UNKNOWN;
    return compute_major >= AMPERE ? TENSOR_CORES_TF32 : TENSOR_CORES_FP16;
}

const struct framework cuda_framework = {
    .names[NAME_SYNC_CALL] = PATTERNS({MATCH_ANYWHERE, "Synchronize"}),
    .names[NAME_COPY_CALL] = PATTERNS({MATCH_ANYWHERE, "Memcpy"}),
    .names[NAME_LAUNCH_CALL] = PATTERNS({MATCH_ANYWHERE, "Launch"}),
    .names[NAME_PAGEABLE_COPY] = PATTERNS({MATCH_ANYWHERE, "Pageable"}),
    .names[NAME_COPY_TO_HOST] = PATTERNS({MATCH_ANYWHERE, "DtoH"}),
    .names[NAME_TENSOR_CORE_KERNEL] =
        PATTERNS({MATCH_ANYWHERE, "_MI", names_matrix_instruction}, SIGN("h884"), SIGN("s884"), SIGN("h1688"),
                 SIGN("s1688"), SIGN("c1688"), SIGN("i8816"), SIGN("16816"), SIGN("hmma"), SIGN("gmma"), SIGN("wmma"),
                 SIGN("tensorop"), SIGN("xmma_gemm"), SIGN("implicit_gemm"), SIGN("nvjet"), SIGN("flash_fwd"),
                 SIGN("flash_bwd"), SIGN("fmha"), SIGN("xdlops")),
    .copy_kind = read_copy_kind,
    .tensor_cores = tensor_cores_by_capability,
};

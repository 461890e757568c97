"""Classes of kernel, the findings about a busy device, shortened names, and `diff` between two kinds of device."""

import json
import shlex

import pytest

from support.program import cells, run, table
from support.traces import call, kernel, kineto, label, op, span, step, write
from support.xspace import Line, Plane, event, tpu_op, write_xspace

US = 1000
KINDS = {
    "unfused_elementwise",
    "unfused_attention",
    "misaligned_matmul",
    "layout_changes",
    "no_tensor_cores",
    "exposed_copy",
}


def eager(functor, wrapper="gpu_kernel_impl_nocast"):
    inner = f"at::native::{wrapper}<at::native::{functor} >(at::TensorIteratorBase&)::{{lambda(int)#1}}"
    return f"void at::native::elementwise_kernel<128, 4, {inner}>(int, {inner})"


MUL = eager(
    "BinaryFunctor<c10::BFloat16, c10::BFloat16, c10::BFloat16, at::native::binary_internal::MulFunctor<float> >"
)
ADD = eager("CUDAFunctor_add<float>")
CAST = eager(
    "direct_copy_kernel_cuda(at::TensorIteratorBase&)::{lambda()#3}::operator()() const::{lambda(c10::Half)#1}"
)
GEMM = (
    "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1"
    "_execute_segment_k_off_kernel__5x_cublas"
)
AMD_GEMM = "Cijk_Alik_Bljk_BBS_BH_Bias_HA_S_SAV_UserArgs_MT256x192x64_MI16x16x1_SN_LDSB1_AFC1_AFEM1_AFEM1_ASEM1_CLR1"
SOFTMAX = "void at::native::cunn_SoftMaxForward<8, float, at::native::SoftMaxForwardEpilogue>(float*)"
CONVOLUTION = "sm90_xmma_fprop_implicit_gemm_bf16bf16_bf16f32_f32_nhwckrsc_nhwc"
PINNED = "Memcpy HtoD (Pinned -> Device)"


def cutlass(alignment, kind="tensorop_bf16_s1688gemm_bf16"):
    return f"void cutlass::Kernel2<cutlass_80_{kind}_256x128_32x3_tn_align{alignment}>(Params)"


def job(path, work, device="H100", major=9, around=(), steps=1, graph=False):
    """Steps in which the host soon launches each (ops, kernel, microseconds), and the device runs them back to back."""
    events, now, correlation = [], 0, 0
    for number in range(steps):
        start, now = now, now + 10
        events += [span(name, start + 0.5, 9, cat) for name, cat in around]
        for index, (ops, name, dur, *shapes) in enumerate(work):
            at = start + 1 + index / 4
            if not graph or not index:
                correlation += 1
                launch = "cudaGraphLaunch" if graph else "cudaMemcpyAsync" if "Memcpy" in name else "cudaLaunchKernel"
                arguments = {"Input Dims": shapes[0]} if shapes else {}
                names = [] if graph else ops.split()
                events += [op(each, at + i / 100, 0.2 - i / 50, **arguments) for i, each in enumerate(names)]
                events += [call(at + 0.05, 0.05, correlation, launch)]
            events += [kernel(name, now, dur, correlation, cat="gpu_memcpy" if "Memcpy" in name else "kernel")]
            now += dur
        events += [call(start + 9.6, now - start - 9.6, 10**6 + number, "cudaDeviceSynchronize")]
        events += [step(number, start, now - start)]
    properties = [{"id": 0, "name": device, "computeMajor": major, "computeMinor": 0}]
    return write(path if path.suffix else path / "trainer.json", kineto(events, deviceProperties=properties))


def tpu(folder, ops, module="jit_f(1)"):
    """A step of ops back to back, each (name, category, scope, microseconds), perhaps with its own program."""
    events, modules, now = [], [], 0
    for name, category, scope, dur, *own in ops:
        events += [tpu_op(name, now, dur, category, tf_op=f"{scope}:")]
        modules += [event(own[0] if own else module, now, dur)]
        now += dur
    lines = [Line("XLA Ops", events), Line("XLA Modules", modules), Line("Steps", [event("0", 0, now)])]
    return write_xspace(folder, [Plane("/device:TPU:0", lines)])


def found(path):
    """(kind, subject, microseconds saved) of the findings of this file, whose commands must show rows."""
    rows = [row for row in table("findings", path) if row["kind"] in KINDS]
    for row in rows:
        assert "The gain assumes" in row["message"]
        assert row["advice"].endswith(".")
        words = [path if word == "PATH" else word for word in shlex.split(row["command"])]
        assert run(*words[1:]).out
    return [(row["kind"], row["subject"], row["at_stake_ns"] // US) for row in rows]


# ---- Classes

BY_NAME = {
    GEMM: "matmul",
    AMD_GEMM: "matmul",
    "nvjet_tst_256x128_64x5_2x1_v_bz_TNT": "matmul",
    "triton_tem_fused_addmm_relu_3": "matmul",
    "triton_tem_fused_flex_attention_0": "attention",
    "triton_poi_fused_addmm_convolution_gelu_4": "elementwise",
    "triton_red_fused_add_mean_mul_pow_rsqrt_0": "norm",
    "triton_per_fused__softmax_1": "reduction",
    "triton_for_fused_2": "optimizer",
    "cudnn_generated_fort_native_sdpa_sm100_flash_fprop_f16_knob_7": "attention",
    "attn_fwd": "attention",
    "void vllm::reshape_and_cache_flash_kernel<float>(float*)": "copy",
    "_ZN5aiter24add_rmsnorm_quant_kernelIDF16bLi64EEEvPT0_": "norm",
    CONVOLUTION: "convolution",
    "igemm_fwd_gtcx2_nhwc_bf16_bx0": "convolution",
    "void cudnn::ops::nchwToNhwcKernel<float>(float*)": "copy",
    "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float> >(int)": "reduction",
    "void at::native::multi_tensor_apply_kernel<FusedAdamMathFunctor<float> >(int)": "optimizer",
    "ncclDevKernel_AllReduce_Sum_f32_RING_LL": "communication",
    "loop_add_fusion_3": "elementwise",
    "input_reduce_fusion": "reduction",
    "gemm_fusion_dot_7": "matmul",
    MUL: "elementwise",
    CAST: "copy",
    "x": "other",
    "y" * 10_000: "other",
}


def test_the_kernels_of_a_graph_are_classed_by_name(tmp_path):
    path = job(tmp_path, [("", name, 10) for name in BY_NAME], graph=True)
    assert dict(cells("kernels", "name class", path)) == BY_NAME


def test_the_op_decides_where_a_name_serves_several(tmp_path):
    work = [("aten::mm", "volta_sgemm", 10), ("aten::cudnn_convolution", "volta_sgemm", 30), ("aten::bmm", "new", 5)]
    path = job(tmp_path, work)
    assert cells("kernel_details", "op class", path) == [
        ("aten::cudnn_convolution", "convolution"),
        ("aten::mm", "matmul"),
        ("aten::bmm", "matmul"),
    ]
    assert cells("kernels", "name class", path) == [("volta_sgemm", "convolution"), ("new", "matmul")]


def test_the_split_is_of_the_counted_steps(tmp_path):
    events = []
    for number, (start, product) in enumerate([(0, 9000), (10_000, 300), (11_000, 300), (12_000, 300)]):
        events += [step(number, start, 1000 if number else 10_000)]
        events += [call(start + 1, 1, 2 * number + 1), kernel(GEMM, start + 10, product, 2 * number + 1)]
        events += [call(start + 3, 1, 2 * number + 2), kernel(ADD, start + 10 + product, 100, 2 * number + 2)]
    path = write(tmp_path / "t.json", kineto(events))
    rows = cells("kernel_classes", "class step_ns share_pct calls total_ns", path)
    assert rows[:2] == [("matmul", 300 * US, 75, 4, 9900 * US), ("elementwise", 100 * US, 25, 4, 400 * US)]
    assert {row[1:] for row in rows[2:]} == {(0, 0, 0, 0)}
    assert "\nKernels  matrix products 75%, elementwise 25%\n" in run(path).out


def test_a_tpu_has_classes_by_category_and_scope(tmp_path):
    ops = [
        ("convolution_add_fusion", "convolution fusion", "jit(f)/dot_general", 40),
        ("fusion.1", "convolution fusion", "jit(f)/conv_general_dilated", 30),
        ("fusion.2", "loop fusion", "jit(f)/mul", 20),
        ("copy.3", "data formatting", "jit(f)/transpose", 10),
    ]
    assert cells("kernels", "class", tpu(tmp_path, ops)) == [("matmul",), ("convolution",), ("elementwise",), ("copy",)]


def test_the_users_rules_come_first_and_in_their_order(tmp_path):
    work = [("aten::mm", GEMM, 40), ("my::scale", "k1", 30), ("aten::add", ADD, 20), ("my::scale", "ring fwd", 10)]
    path = job(tmp_path, work, around=[("update weights", "user_annotation")])
    text = "# Ours\r\n\r\nattention kernel ^ring (fwd|bwd)$\r\n norm\top  ^my::\n"
    text += "reduction kernel xmma\noptimizer within e w"
    rules = write(tmp_path / "rules.txt", text)
    assert cells("kernels", "class", path) == [("matmul",), ("other",), ("elementwise",), ("other",)]
    expected = [("reduction",), ("norm",), ("optimizer",), ("attention",)]
    assert cells("kernels", "class", path, "--kernel-rules", rules) == expected


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("gemm kernel x", "'gemm' is not a valid class; use one of other, matmul"),
        ("norm name x", "'name' is not a valid name to look at; use one of kernel, op, within, category"),
        ("norm kernel", "a rule is a class"),
        ("norm kernel (", "the pattern is wrong"),
        ("norm kernel a\0b", "this is not text"),
    ],
)
def test_a_wrong_rule_is_named_by_file_and_line(tmp_path, line, words):
    rules = write(tmp_path / "rules.txt", f"# Ours\nnorm kernel a\n{line}\n")
    assert f"{rules}:3: {words}" in run(job(tmp_path, [("", "k", 5)]), "--kernel-rules", rules, status=2).err


def test_a_missing_file_of_rules(tmp_path):
    assert "absent.txt: " in run(job(tmp_path, [("", "k", 5)]), "--kernel-rules", tmp_path / "absent.txt", status=1).err


# ---- Findings

PRODUCT = ("aten::mm", GEMM, 1000)
CHAIN = [("aten::copy_", CAST, 200), ("aten::mul", MUL, 400), ("aten::mul", MUL, 200), ("aten::add", ADD, 200)]


@pytest.mark.parametrize(
    ("work", "options", "expected"),
    [
        ([PRODUCT, *CHAIN], {}, ("aten::mul", 600)),
        ([PRODUCT, *CHAIN], {"around": [("nn.Module: RMSNorm_3", "python_function")]}, ("RMSNorm", 600)),
        ([PRODUCT, *CHAIN], {"graph": True}, (MUL, 600)),
        ([PRODUCT, *[("aten::mul", MUL, 100)] * 16], {}, ("aten::mul", 1408)),  # two kernels are left
        ([PRODUCT, *CHAIN], {"around": [("Optimizer.step#SGD.step", "user_annotation")]}, None),
        ([each for link in CHAIN for each in (("aten::mm", GEMM, 100), link)], {}, None),
        ([PRODUCT, *[("", f"triton_poi_fused_mul_{i}", 300) for i in range(4)]], {}, None),
        ([("aten::mm", GEMM, 6000), *CHAIN], {}, None),
    ],
)
def test_unfused_elementwise(tmp_path, work, options, expected):
    assert found(job(tmp_path, work, **options)) == ([("unfused_elementwise", *expected)] if expected else [])


@pytest.mark.parametrize("jitted", [False, True])
def test_ops_outside_jit_are_unfused(tmp_path, jitted):
    names = ["mul", "add", "tanh", "sub"]
    ops = [(name, "loop fusion", name, 250, "jit_f(1)" if jitted else f"jit_{name}(1)") for name in names]
    assert found(tpu(tmp_path, ops)) == ([] if jitted else [("unfused_elementwise", "jit_add/add", 750)])


def attention(product="aten::bmm", name=GEMM, softmax=SOFTMAX):
    return [(product, name, 300), ("aten::mul", MUL, 50), ("aten::_softmax", softmax, 400), (product, name, 300)]


@pytest.mark.parametrize(
    ("work", "graph", "expected"),
    [
        (attention(), False, ("aten::_softmax", 450)),
        (attention(), True, (SOFTMAX, 450)),
        (attention(name=cutlass(2)), False, ("aten::_softmax", 750)),
        (attention(product="aten::mm"), False, None),
        (attention(softmax=SOFTMAX.replace("::SoftMax", "::LogSoftMax")), True, None),
        (attention()[:3], False, None),
        ([PRODUCT, ("aten::_flash_attention_forward", "flash_fwd_kernel<softmax>", 900), PRODUCT], True, None),
    ],
)
def test_unfused_attention(tmp_path, work, graph, expected):
    assert found(job(tmp_path, work, graph=graph)) == ([("unfused_attention", *expected)] if expected else [])


@pytest.mark.parametrize(("scope", "fires"), [("jit(f)/attention", True), ("jit(f)/head", False)])
def test_unfused_attention_in_a_compiled_program(tmp_path, scope, fires):
    ops = [
        ("fusion.1", "convolution fusion", f"{scope}/dot_general", 300),
        ("fusion.2", "loop fusion", f"{scope}/exp", 400),
        ("fusion.3", "convolution fusion", f"{scope}/dot_general", 300),
    ]
    assert found(tpu(tmp_path, ops)) == [("unfused_attention", scope, 400)] * fires


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        (cutlass(1), 670),
        (cutlass(2), 500),
        (cutlass(4), 250),
        ("volta_fp16_sgemm_fp16_128x64_nn", 670),
        (cutlass(8), 0),
        (cutlass(16, "tensorop_i16832gemm_s8"), 0),
        (cutlass(4, "tensorop_s1688gemm"), 0),
        (cutlass(1, "tensorop_d884gemm"), 0),
    ],
)
def test_misaligned_matmul(tmp_path, name, saved):
    path = job(tmp_path, [PRODUCT, ("aten::addmm", name, 1000)])
    assert found(path) == [("misaligned_matmul", "aten::addmm", saved)] * bool(saved)


@pytest.mark.parametrize(
    ("ops", "name", "fires"),
    [
        ("aten::cudnn_convolution", "void cudnn::ops::nchwToNhwcKernel<float>(float*)", True),
        ("aten::miopen_convolution", "batched_transpose_32x32_half", True),
        ("my::shuffle", "batched_transpose_32x32_half", False),
        ("aten::cudnn_convolution", CONVOLUTION, False),
    ],
)
def test_layout_changes(tmp_path, ops, name, fires):
    path = job(tmp_path, [(ops, name, 300), ("aten::cudnn_convolution", CONVOLUTION, 700)])
    assert found(path) == [("layout_changes", ops, 300)] * fires


@pytest.mark.parametrize(
    ("name", "options", "fires"),
    [
        ("ampere_sgemm_128x64_nn", {}, True),
        (cutlass(1, "simt_sgemm"), {}, True),
        ("sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize128x128x8_stage3_warpsize2x2x1_ffma_aligna4", {}, True),
        ("volta_sgemm_128x64_nn", {"device": "GeForce GTX 1660", "major": 7}, False),
        ("maxwell_sgemm_128x64_nn", {"major": 6}, False),
        ("cudnn_generated_fort_native_sdpa_sm100_flash_fprop_f16_knob_7", {"major": 10}, False),
        ("triton_tem_fused_mm_0", {}, False),
        ("void gemv2T_kernel_val<int, float>(float)", {}, False),
    ],
)
def test_no_tensor_cores_under_a_compiler(tmp_path, name, options, fires):
    path = job(tmp_path, [PRODUCT, ("CompiledFunction", name, 900)], **options)
    assert found(path) == [("no_tensor_cores", "CompiledFunction", 603)] * fires
    assert dict(cells("tensor_cores", "name missed_ns", path))["CompiledFunction"] == 900 * US * (
        "sgemm" in name or fires
    )


@pytest.mark.parametrize(
    ("name", "fires"),
    [(PINNED, True), ("Memcpy DtoD (Device -> Device)", True), ("Memcpy HtoD (Pageable -> Device)", False)],
)
def test_exposed_copy(tmp_path, name, fires):
    path = job(tmp_path, [("aten::copy_", name, 400), PRODUCT], steps=2)
    assert found(path) == [("exposed_copy", "aten::copy_", 800)] * fires


@pytest.mark.parametrize(("start", "device", "saved"), [(10, 0, 0), (410, 0, 400), (10, 1, 498)])
def test_only_its_own_devices_kernels_hide_a_copy(tmp_path, start, device, saved):
    events = [step(1, 0, 1020), call(1, 1, 1), kernel(GEMM, start, 510 - start, 1)]
    events += [
        label("fetch", 2, 3),
        call(3, 1, 2, "cudaMemcpyAsync"),
        kernel(PINNED, 10, 500, 2, 8, "gpu_memcpy", device),
    ]
    events += [call(6, 1, 3), kernel(GEMM, 510, 500, 3, 8, device=device), call(8, 1004, 4, "cudaDeviceSynchronize")]
    assert found(write(tmp_path / "t.json", kineto(events))) == [("exposed_copy", "fetch", saved)] * bool(saved)


def test_copies_that_outlast_the_kernels_cannot_all_be_hidden(tmp_path):
    rows = table("findings", job(tmp_path, [("aten::copy_", PINNED, 3000), PRODUCT]))
    assert "could hide only 1.00 ms a step" in next(row["message"] for row in rows if row["kind"] == "exposed_copy")


# ---- Names


def shown_names(tmp_path, names, columns):
    path = job(tmp_path, [("", name, 100 - i) for i, name in enumerate(names)])
    lines = run("table", "kernels", path, "--columns", "name", env={"COLUMNS": columns}).out.splitlines()
    return [line.rstrip().replace("…", "...") for line in lines[1:]]


def test_short_names_keep_the_op_and_its_type(tmp_path):
    assert shown_names(tmp_path, [MUL, ADD, CAST], 60) == [
        "elementwise_kernel<MulFunctor, BFloat16>",
        "elementwise_kernel<CUDAFunctor_add, float>",
        "elementwise_kernel<direct_copy_kernel_cuda, Half>",
    ]
    assert shown_names(tmp_path, [MUL, CAST], 32) == ["MulFunctor<BFloat16>", "direct_copy_kernel_cuda<Half>"]


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        (GEMM, "128x128x64"),
        (AMD_GEMM, "MT256x192x64"),
        (cutlass(2), "_align2"),
        ("triton_red_fused__to_copy_add_addmm_div_empty_like_mean_mul_pow_rsqrt_17", "_17"),
        ("_ZN5aiter24add_rmsnorm_quant_kernelIDF16bDF16bLi256ELi16ELb1EEEvPT0_PT_PfS4_", "quant_kernel<256, 16>"),
        ("std::enable_if<(8)>(0), void>::type vllm::fused_norm<c10::Half, 8>(c10::Half*, long, int)", "fused_norm<"),
        ("_ZN99999999999999999999999999999999999999999999999999999999999999999999x", "_ZN999"),
    ],
)
def test_short_names_keep_what_differs(tmp_path, name, kept):
    [shown] = shown_names(tmp_path, [name], 58)
    assert kept in shown
    assert len(shown.replace("...", ".")) <= 58


# ---- diff


def two_devices(tmp_path, after_device="MI300X", shapes=True):
    def side(name, device, product, convolution, times):
        work = [
            ("aten::linear aten::mm", product, times[0], [[8, 64]]),
            ("aten::linear aten::mm", product, times[1], [[8, 128]]),
            (f"aten::conv2d aten::{convolution}_convolution", convolution, times[2], [[2, 3]]),
            ("CompiledFunction", product, 50, []),
        ]
        return job(tmp_path / name, [each if shapes else each[:3] for each in work], device, steps=3)

    before = side("a.json", "H100", GEMM, "cudnn", [100, 200, 300])
    return before, side("b.json", after_device, AMD_GEMM, "miopen", [100, 500, 250])


def device_changes(*args):
    rows = json.loads(run("diff", *args, "--format", "json").out)
    on_host = ("operators", "outside_ops")
    return [(row["table"], row["name"], row["change_ns"] // US) for row in rows if row["table"] not in on_host]


def test_two_kinds_of_device_are_compared_by_operator_and_shape(tmp_path):
    sides = two_devices(tmp_path)
    assert device_changes(*sides) == [
        ("device_shapes", "aten::linear [[8,128]]", 300),
        ("device_shapes", "CompiledFunction (matmul)", 0),
        ("device_shapes", "aten::linear [[8,64]]", 0),
        ("device_shapes", "aten::conv2d [[2,3]]", -50),
    ]
    assert device_changes(*sides, "-t", "kernel_classes") == [
        ("kernel_classes", "matmul", 300),
        ("kernel_classes", "convolution", -50),
    ]
    text = " ".join(run("diff", *sides).out.split())
    assert "The devices differ (H100 before, MI300X after)" in text
    assert "Kernels by class" in text
    run("save", sides[0], "-o", tmp_path / "a.tlode")
    assert device_changes(tmp_path / "a.tlode", sides[1]) == device_changes(*sides)


def test_without_shapes_they_are_compared_by_operator(tmp_path):
    sides = two_devices(tmp_path, shapes=False)
    rows = json.loads(run("diff", *sides, "--format", "json").out)
    assert [rows[0][key] for key in ("table", "name", "before_ns", "calls_after", "noise_ns")] == [
        "device_operators",
        "aten::linear",
        300 * US,
        2,
        0,
    ]
    assert "needs kernels and recorded shapes" in run("diff", *sides, "-t", "device_shapes", status=1).err


def test_one_kind_of_device_is_compared_by_kernel(tmp_path):
    assert {row[0] for row in device_changes(*two_devices(tmp_path, "H100"))} == {"kernels"}

"""FLOPs, bytes and speed by shape. The expected costs are worked out by hand."""

import pytest

from support.program import cells
from support.traces import call, kernel, kineto, op, write
from support.views import inputs, rows
from support.xspace import tpu_capture, write_xspace

FLASH = "aten::_scaled_dot_product_flash_attention"
QUERY, KEY, VALUE = (2, 4, 16, 8), (2, 2, 32, 8), (2, 2, 32, 6)
IMAGE, WEIGHT, RESULT = (2, 6, 9, 9), (4, 3, 3, 3), (2, 4, 5, 5)  # two groups, stride 2, padding 1
FILTERING = 2 * 2 * 25 * 108
PAIRS = 2 * 4 * 16 * 32


def convolution(image, weight, stride, padding, transposed=False, groups=1):
    return inputs(image, weight, None, stride, padding, [1], transposed, [1 if transposed else 0], groups)


def convolution_backward(mask):
    return inputs(RESULT, IMAGE, WEIGHT, [0], [2, 2], [1, 1], [1, 1], False, [0, 0], 2, mask)


# An op, its inputs, its FLOPs, and the elements that it moves.
COSTS = [
    ("aten::mm", inputs((2, 3), (3, 5)), 60, 6 + 15 + 10),
    ("aten::addmm", inputs((5,), (2, 3), (3, 5), 1, 1), 60, 5 + 6 + 15 + 10),
    ("aten::bmm", inputs((7, 2, 3), (7, 3, 5)), 420, 7 * 31),
    ("aten::baddbmm", inputs((7, 2, 5), (7, 2, 3), (7, 3, 5)), 420, 7 * 41),
    ("aten::addbmm", inputs((2, 5), (7, 2, 3), (7, 3, 5)), 420, 10 + 7 * 21 + 10),
    ("aten::convolution", convolution(IMAGE, WEIGHT, [2, 2], [1, 1], groups=2), FILTERING, 972 + 108 + 200),
    ("aten::convolution", convolution((1, 2, 10), (3, 2, 4), [3], [0]), 2 * 3 * 24, 20 + 24 + 9),
    ("aten::convolution", convolution(RESULT, WEIGHT, [2], [1], True, 2), FILTERING, 200 + 108 + 2 * 6 * 100),
    ("aten::convolution_backward", convolution_backward([True, True, False]), 2 * FILTERING, 200 + 2 * 1080),
    ("aten::convolution_backward", convolution_backward([False, True, True]), FILTERING, 200 + 1080),
    (FLASH, inputs(QUERY, KEY, VALUE, 0, False), 2 * PAIRS * (8 + 6), 1024 + 1024 + 768 + 768),
    (FLASH, inputs(QUERY, QUERY, QUERY, 0, True), 2 * (2 * 4 * 136) * 16, 4 * 1024),
    (FLASH + "_backward", inputs((2, 4, 16, 6), QUERY, KEY, VALUE), 2 * PAIRS * (24 + 12), 2 * 3584),
    ("aten::_flash_attention_forward", inputs((2, 16, 4, 8), *[(2, 32, 4, 8)] * 2), 2 * PAIRS * 16, 6 * 1024),
]


@pytest.mark.parametrize(("name", "arguments", "flops", "elements"), COSTS)
def test_cost(tmp_path, name, arguments, flops, elements):
    assert rows(tmp_path, "throughput", "flops bytes", [op(name, 0, 9, **arguments)]) == [(flops, 4 * elements)]


def test_odd_inputs_give_no_figure(tmp_path):
    odd = [
        ("aten::mm", {"Input Dims": [[2], [[3]]]}),
        ("aten::bmm", {"Input Dims": [[1] * 40, [1] * 40]}),
        ("aten::addmm", {"Input Dims": "no list"}),
        ("aten::convolution", convolution(IMAGE, WEIGHT, [0, 0], [1, 1])),
        ("aten::convolution_backward", inputs(RESULT)),
        ("aten::_flash_attention_forward", inputs(*[(99, 4, 8)] * 3)),
    ]
    events = [op(name, 10 * i, 9, **arguments) for i, (name, arguments) in enumerate(odd)]
    assert rows(tmp_path, "throughput", "flops tflops best_pct", events) == [(None, None, None)] * len(odd)


def test_work_counts_once_and_is_timed_on_the_device(tmp_path):
    arguments = convolution(IMAGE, WEIGHT, [2], [1], groups=2)
    events = [op(name, i, 20 - 2 * i, **arguments) for i, name in enumerate(["aten::conv2d", "aten::convolution"])]
    events += [op("aten::_convolution", 3, 9, **arguments), call(4, 1, 1), kernel("k", 50, 2, 1)]
    events += [call(6, 1, 4, name="cudaStreamIsCapturing")]
    # The trace ends before the second kernel of this one.
    events += [op("aten::convolution", 30, 9, **arguments), call(31, 1, 2), kernel("k", 60, 1, 2), call(33, 1, 3)]
    assert rows(tmp_path, "throughput", "name shapes calls total_ns flops", events) == [
        ("aten::convolution", "2x6x9x9 4x3x3x3", 1, 2, FILTERING)
    ]


def test_an_old_trace_has_its_output_sizes_from_the_backward_pass(tmp_path):
    def dims(*shapes):
        return {"Input Dims": shapes}

    events = [op("aten::convolution", 0, 9, **dims(IMAGE, WEIGHT)), op("aten::convolution", 10, 8, **dims(KEY, KEY))]
    events += [op("aten::cudnn_convolution_backward", 20, 9, **dims(IMAGE, RESULT, WEIGHT))]
    events += [op("aten::cudnn_convolution_backward_weight", 21, 7, **dims([], RESULT, IMAGE))]
    assert rows(tmp_path, "throughput", "kind flops bytes", events) == [
        ("convolution", FILTERING, None),
        ("convolution", None, None),
        ("convolution backward", FILTERING, None),
    ]


def products(square_us=1000):
    half = "c10::Half"
    return [
        op("aten::mm", 0, square_us, **inputs((1000, 1000), (1000, 1000), dtype=half)),
        op("aten::mm", 5000, 100, **inputs((1, 1000), (1000, 1000), dtype=half)),
    ]


@pytest.mark.parametrize(
    ("options", "square", "thin"),
    [
        ((), (None, None), (None, None)),
        (("--peak-tflops", 4), (50, None), (0.5, None)),
        (("--peak-tflops", 4, "--peak-gbps", 100), (50, "compute"), (20.04, "memory")),
    ],
)
def test_shares_of_the_best_and_of_the_roofline(tmp_path, options, square, thin):
    assert rows(tmp_path, "throughput", "dtype tflops gbps best_pct roofline_pct bound", products(), *options) == [
        ("Half", 2, 6, 100, *square),
        ("Half", 0.02, 20.04, 1, *thin),
    ]


def test_merged_speed_is_all_the_work_over_all_the_time(tmp_path):
    for rank, square_us in enumerate([1000, 3000]):
        write(tmp_path / f"rank{rank}.json", kineto(products(square_us), rank=rank))
    assert cells("throughput", "calls tflops best_pct", tmp_path, "--merge")[0] == (2, 1, 50)


def test_what_a_time_limit_cuts_through_has_no_rate(tmp_path):
    events = [kernel("Memcpy HtoD", 0, 100, cat="gpu_memcpy", bytes=1000)]
    for i in (1, 2):
        events += [op("aten::mm", 20 * i, 9, **inputs((2, 2), (2, 2))), call(20 * i + 1, 1, i)]
        events += [kernel("k", 100 * i, 50, i)]
    limits = ("--from", "10us", "--to", "201us")
    assert rows(tmp_path, "throughput", "calls total_ns", events, *limits) == [(1, 50)]
    assert rows(tmp_path, "copies", "total_ns gbps", events, *limits) == [(90, None)]


def test_a_tpu_states_its_costs_and_its_peaks(tmp_path):
    path = write_xspace(tmp_path, tpu_capture())
    columns = "name kind calls flops bytes ideal_ns bound"  # the loop around the fusions has no row
    assert cells("throughput", columns, path) == [("jit_f/fusion.1", "loop fusion", 8, 8000, 512, 1, "memory")]
    assert cells("throughput", "roofline_pct bound", path, "--peak-tflops", "0.00001") == [(50, "compute")]

"""Kernels, launches, queues and copies, on traces small enough to work out by hand."""

import re

import pytest

from support.program import cells, run
from support.traces import call, kernel, kineto, label, op, step, write
from support.views import rows
from support.xspace import gpu_capture, tpu_capture, write_xspace


def launched_as(blocks_per_sm, occupancy, grid=8):
    figures = {"blocks per SM": blocks_per_sm, "est. achieved occupancy %": occupancy}
    return {"grid": [grid, 1, 1], "block": [32, 1, 1], "registers per thread": 40, "shared memory": 64, **figures}


def copy(name, ts, dur, size=None, stream=7):
    category = "gpu_memset" if name.startswith("Memset") else "gpu_memcpy"
    return kernel(name, ts, dur, cat=category, stream=stream, **({} if size is None else {"bytes": size}))


def test_kernel_details_weigh_by_duration(tmp_path):
    events = [op("mm", 0, 9), call(1, 1, 1), call(3, 1, 2), call(5, 1, 3), kernel("k", 90, 1)]
    events += [kernel("k", 10, 30, 1, **launched_as(2, 100)), kernel("k", 40, 10, 2, **launched_as(6, 20))]
    events += [kernel("k", 50, 5, 3, **launched_as(-1, -1, grid=9))]
    columns = "op grid registers shared_bytes calls mean_ns min_ns blocks_per_sm occupancy_pct"
    assert rows(tmp_path, "kernel_details", columns, events) == [
        ("mm", "[8,1,1]", 40, 64, 2, 20, 10, 3, 80),
        ("mm", "[9,1,1]", 40, 64, 1, 5, 5, None, None),
        (None, None, None, None, 1, 1, 1, None, None),
    ]


def test_each_instant_has_one_combination_of_types(tmp_path):
    events = [kernel("k", 0, 70), kernel("ncclKernel", 40, 50, stream=8), copy("Memcpy DtoD", 60, 40, stream=9)]
    events += [copy("Memset", 0, 5, stream=9)]
    assert dict(rows(tmp_path, "kernel_types", "active total_ns", events)) == {
        "compute": 35,
        "compute+copy": 5,
        "compute+communication": 20,
        "compute+communication+copy": 10,
        "communication+copy": 20,
        "copy": 10,
        "communication": 0,
    }


def test_gpu_summary_covers_the_steps_by_device(tmp_path):
    events = [step(1, 100, 100), kernel("early", 0, 110, **launched_as(4, 100))]
    events += [
        kernel("hmma", 120, 40, **launched_as(0.5, 50)),
        kernel("b", 150, 30, stream=8, **launched_as(0.75, 0)),
        kernel("rocm", 100, 25, device=1),
    ]
    devices = [{"id": 0, "name": "A100", "totalGlobalMem": 9, "computeMajor": 8, "computeMinor": 0, "numSms": 108}]
    columns = "device name capability window_ns utilization_pct sm_efficiency_pct occupancy_pct tensor_core_pct"
    assert rows(tmp_path, "gpu_summary", columns, events, deviceProperties=devices) == [
        (0, "A100", "8.0", 100, 70, 10 + 15 + 10 + 15, 37.5, 50),
        (1, None, None, 100, 25, None, None, 0),
    ]


def test_tensor_cores_are_guessed_from_names(tmp_path):
    uses = {
        "ampere_fp16_s16816gemm": True,
        "nvjet_tst_128x256": True,
        "Cijk_MIX_MT64_MI16x16": True,
        "Cijk_MT64_MIWT4": False,
        "cutlass_simt_implicit_gemm": False,
        "sm80_xmma_gemm_f32_ffma": False,
        "volta_sgemm_128x64_nn": False,
    }
    events = [kernel(name, 10 * i, 5) for i, name in enumerate(uses)]
    assert dict(rows(tmp_path, "kernel_details", "name tensor_cores", events)) == uses


def test_an_op_inside_an_eligible_one_is_eligible(tmp_path):
    events = [op("aten::linear", 0, 20), op("inner", 1, 9), call(2, 1, 1), call(4, 1, 2)]
    events += [op("aten::convert", 30, 9), call(31, 1, 3)]
    events += [kernel("hmma", 50, 30, 1), kernel("sgemm", 80, 10, 2), kernel("cast", 90, 5, 3)]
    assert rows(tmp_path, "tensor_cores", "name kernel_ns share_pct eligible_ns missed_ns", events) == [
        ("inner", 40, 75, 40, 10),
        ("aten::convert", 5, 0, 0, 0),
    ]


def test_the_events_of_a_graph_share_its_call(tmp_path):
    events = [call(0, 90, 1), kernel("a", 100, 40, 1), kernel("a", 140, 40, 1), kernel("b", 180, 10, 1)]
    assert rows(tmp_path, "launches", "name call_ns short_events slow_calls", events) == [
        ("a", 60, 0, 0),
        ("b", 30, 1, 0),
    ]
    assert rows(tmp_path, "launch_events", "call_ns", events) == [(30,)] * 3


def test_launches_count_the_short_the_slow_and_the_late(tmp_path):
    events = [call(0, 50, 1), kernel("k", 150, 50, 1), call(200, 51, 2), kernel("k", 352, 2, 2)]
    events += [call(400, 4, 3), kernel("k", 399, 9, 3), kernel("k", 500, 9, 77)]
    columns = "launches call_ns device_ns short_events slow_calls late_starts mean_delay_ns max_delay_ns"
    assert rows(tmp_path, "launches", columns, events) == [(3, 105, 61, 1, 1, 1, 67, 101)]
    assert rows(tmp_path, "launch_events", "time_ns call_ns delay_ns device_ns stream", events) == [
        (0, 50, 100, 50, 7),
        (200, 51, 101, 2, 7),
        (400, 4, 0, 9, 7),
    ]


def test_a_queue_is_never_below_zero(tmp_path):
    events = [call(0, 1, 1), call(10, 1, 2), kernel("a", 30, 5, 1), kernel("b", 40, 5, 2)]
    events += [kernel("skewed", 90, 5, 3), call(100, 1, 3), kernel("unlinked", 50, 1)]
    columns = "launches max_length mean_length empty_ns full_ns window_ns"
    assert rows(tmp_path, "queues", columns, events) == [(3, 2, 0.6, 60, 0, 100)]


def test_a_queue_is_full_from_1024(tmp_path):
    events = [event for i in range(1025) for event in (call(i, 1, i + 1), kernel("k", 2000 + i, 1, i + 1))]
    assert rows(tmp_path, "queues", "max_length full_ns", events) == [(1025, 2001 - 1023)]


def test_a_curve_keeps_a_brief_peak_and_drops_flat_stretches(tmp_path):
    events = [op("all", 0, 5000), call(1002, 1, 1), kernel("k", 1004, 1, 1)]
    assert rows(tmp_path, "queue_curve", "time_ns max_length mean_length", events) == [
        (0, 0, 0),
        (990, 0, 0),
        (1000, 1, 0.2),
        (1010, 0, 0),
        (4990, 0, 0),
    ]


def test_bandwidth_counts_only_copies_of_known_size(tmp_path):
    events = [copy("Memcpy HtoD (Pageable -> Device)", 0, 30, 60000), copy("Memcpy HtoD (Pinned -> Device)", 30, 10, 0)]
    events += [copy("Memcpy HtoD", 40, 99), copy("MemcpyD2H", 200, 8), copy("Memset (Device)", 300, 2, 1000)]
    events += [copy("Memcpy AtoA", 400, 1)]
    assert rows(tmp_path, "copies", "kind calls bytes total_ns gbps pageable_ns", events) == [
        ("HtoD", 3, 60000, 139, 1.5, 30),
        ("DtoH", 1, None, 8, None, 0),
        ("memset", 1, 1000, 2, 0.5, 0),
        ("other", 1, None, 1, None, 0),
    ]


def test_running_copies_add_up(tmp_path):
    events = [copy("Memcpy DtoD", 0, 300, 600000), copy("Memcpy DtoD", 200, 300, 300000, stream=8)]
    expected = [(0, 2), (199, 2), (200, 3), (299, 3), (300, 1), (499, 1)]
    assert rows(tmp_path, "copy_curve", "time_ns mean_gbps", events) == expected


def launching(name, ts, kernels):
    """An op that launches the kernels in order, on two streams. They run in the opposite order."""
    events = [op(name, ts, 20), op("inner", ts + 1, 10)]
    for i, each in enumerate(kernels):
        events += [call(ts + 2 + i, 1, ts + i + 1), kernel(each, 1000 + ts - 2 * i, 2, ts + i + 1, stream=i % 2)]
    return events


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((), [("norm", "c;b;a", 2, 12, 40), ("norm", "d;b;a", 1, 6, 20)]),
        (("--sequence-op", "orwar"), [("forward", "c;b;a;c;b;a;d;b;a;b;a", 1, 22, 400)]),
        (("--sequence-op", "absent"), []),
    ],
)
def test_equal_sequences_of_three_are_grouped(tmp_path, options, expected):
    events = [step(1, 0, 500), label("forward", 0, 400)]
    for i, kernels in enumerate(["abc", "abc", "abd", "ab"]):
        events += launching("norm", 100 * i, kernels)
    assert rows(tmp_path, "kernel_sequences", "name sequence calls device_ns host_ns", events, *options) == expected


def test_a_sequence_that_does_not_fit_has_its_names_shortened(tmp_path):
    names = [f"void at::native::{word}_kernel<4, true>(int, float const*, float*)" for word in ("c", "b", "a")]
    path = write(tmp_path / "t.json", kineto(launching("norm", 0, names)))
    text = run("table", "kernel_sequences", path, "--columns", "sequence", env={"COLUMNS": 80}).out
    assert re.fullmatch(r"a_kernel[^;(]*;b_kernel[^;(]*;c_kernel[^;(]*", text.splitlines()[1])


def test_the_views_serve_jax(tmp_path):
    gpu, tpu = write_xspace(tmp_path / "gpu", gpu_capture()), write_xspace(tmp_path / "tpu", tpu_capture())
    assert cells("kernel_details", "op grid occupancy_pct", gpu)[0] == ("jit_f/dot.1", "[8,2,1]", 50)
    assert cells("copies", "kind bytes", gpu) == [("HtoD", 8192), ("memset", 128)]
    assert cells("launches", "name mean_delay_ns", gpu) == [("gemm", 70000)]
    assert cells("gpu_summary", "name utilization_pct tensor_core_pct", tpu) == [("TPU v0", 73.17, None)] * 2
    assert cells("tensor_cores", "name", tpu) == []

"""The devices' peaks, and the share of them that the counted steps use."""

import pytest

from support.program import cells, run
from support.traces import call, kernel, kineto, op, step, write
from support.xspace import tpu_capture, write_xspace

US = 1000
GIB = 2**30
BF16, FP8, FP4 = "c10::BFloat16", "c10::Float8_e4m3fn", "c10::Float4_e2m1fn_x2"
A100 = {"name": "NVIDIA A100-SXM4-80GB", "totalGlobalMem": 79 * GIB, "numSms": 108}
H100 = {"name": "NVIDIA H100 80GB HBM3", "numSms": 132}


def product(ts, dur, dims=((1000, 1000), (1000, 1000)), dtype=BF16, name="aten::mm", device=0):
    """2 GFLOP unless it has other shapes."""
    inputs = {"Input Dims": dims, "Input type": [dtype] * len(dims)}
    return [op(name, ts, 4, **inputs), call(ts + 1, 2, ts + 1), kernel("gemm", ts + 5, dur, ts + 1, device=device)]


def trace(tmp_path, events, device=A100, rank=0):
    devices = [{"id": number, **device} for number in range(2)]
    return write(tmp_path / f"rank{rank}.json", kineto(events, rank=rank, deviceProperties=devices))


@pytest.mark.parametrize(
    ("device", "dtype", "peak"),
    [
        (A100, BF16, 312),
        (A100, "float", 156),
        (A100, FP8, None),
        (H100, FP8, 1978.9),
        ({"name": "NVIDIA H100 PCIe", "numSms": 114}, BF16, 756),
        ({"name": "NVIDIA GB200"}, BF16, 2500),
        ({"name": "NVIDIA B200"}, FP4, 9000),
        ({"name": "NVIDIA L40S"}, BF16, 362.05),
        ({"name": "NVIDIA L4"}, BF16, 121),
        ({"name": "NVIDIA RTX A4000"}, BF16, None),
        ({"name": "NVIDIA H100 80GB HBM3 MIG 3g.40gb"}, BF16, None),
        ({"name": "AMD Instinct MI300X", "numSms": 38}, BF16, None),
        ({"name": "", "computeMajor": 9, "computeMinor": 4, "numSms": 304, "totalGlobalMem": 191 * GIB}, BF16, 1307.4),
    ],
)
def test_the_peak_is_that_of_the_model_and_the_type(tmp_path, device, dtype, peak):
    path = trace(tmp_path, product(0, 9000, [[10000, 10000]] * 2, dtype), device)
    assert cells("utilisation", "peak_tflops", path) == [(peak and pytest.approx(peak, rel=1e-4),)]


def test_the_memory_tells_two_models_apart(tmp_path):
    small = {"name": "NVIDIA A100-PG509-200", "totalGlobalMem": 39 * GIB}
    paths = [trace(tmp_path / str(i), product(0, 10), device) for i, device in enumerate([small, A100])]
    assert [cells("devices", "peak_tflops peak_gbps", path) for path in paths] == [[(312, 1555)], [(312, 2039)]]


def training():
    """A slow first step, and three of 100 us: a product of 20 us, an addition of 60, and a collective."""
    events = [step(0, 0, 1000), *product(10, 500)]
    for number in (1, 2, 3):
        t = 900 + 100 * number
        events += [step(number, t, 100), *product(t, 20)]
        events += [op("aten::add", t + 10, 4), call(t + 11, 2, t + 11), kernel("add", t + 25, 60, t + 11)]
        events += [call(t + 20, 2, t + 20), kernel("ncclDevKernel_AllReduce", t + 30, 50, t + 20, stream=9)]
    return events


def test_only_the_counted_steps_count(tmp_path):
    path = trace(tmp_path, training())
    assert cells("utilisation", "flops device_ns tflops peak_pct covered_pct", path) == [(6e9, 300 * US, 20, 6.41, 25)]
    assert cells("utilisation", "peak_pct", path, "--peak-tflops", 40) == [(50,)]
    assert (
        "Utilisation  at least 6.4% of the peak, 20.0 TFLOP/s per device; FLOPs are known for 25.0%"
        in run("summary", path).out
    )


def test_each_type_counts_against_its_own_peak_and_each_device_adds_its_time(tmp_path):
    path = trace(tmp_path, [step(0, 0, 100), *product(0, 20), *product(10, 40, dtype="float", device=1)])
    assert cells("utilisation", "device_ns ideal_ns", path) == [(200 * US, round(2e6 / 312 + 2e6 / 156))]


def test_one_unknown_device_leaves_the_run_without_a_share(tmp_path):
    trace(tmp_path, training())
    trace(tmp_path, training(), {"name": "Made-up GPU"}, rank=1)
    assert cells("utilisation", "tflops peak_pct", tmp_path) == [(20, 6.41), (20, None)]
    assert cells("utilisation", "tflops peak_pct", tmp_path, "--merge") == [(20, None)]
    assert "Utilisation  at least 20.0 TFLOP/s" in run("summary", tmp_path).out


def test_streams_numbered_otherwise_have_the_model_that_all_devices_share(tmp_path):
    assert cells("throughput", "ideal_ns bound", trace(tmp_path, product(0, 20, device=9))) == [(6410, "compute")]


def test_without_shapes_there_is_no_line(tmp_path):
    path = trace(tmp_path, [op("aten::mm", 0, 4), call(1, 2, 1), kernel("gemm", 5, 20, 1)])
    assert "Utilisation" not in run("summary", path).out


def test_a_tpu_states_its_flops(tmp_path):
    path = write_xspace(tmp_path, tpu_capture())
    assert cells("utilisation", "flops device_ns covered_pct", path) == [(8000, 2 * 2 * 820 * US, 100)]


@pytest.mark.parametrize(
    ("name", "dims", "dtype", "flops", "size"),
    [
        ("_scaled_mm_v2", [[4, 16], [16, 8]], FP8, 1024, 64 + 128 + 64),
        ("_scaled_mm_v2", [[4, 8], [8, 8]], FP4, 1024, 32 + 64 + 64),
        ("_grouped_mm", [[3, 4, 16], [3, 16, 8]], BF16, 3072, 2 * (192 + 384 + 96)),
        ("_grouped_mm", [[4, 16], [3, 16, 8], [3]], BF16, 1024, 2 * (64 + 384 + 32)),
        ("_grouped_mm", [[3, 4, 16], [16, 8], [3]], BF16, 1024, 2 * (192 + 128 + 32)),
        ("_grouped_mm", [[4, 16], [16, 8], [3]], BF16, 1024, 2 * (64 + 128 + 96)),
        ("_scaled_grouped_mm", [[4, 16], [16, 8], [12], [24], [3]], FP8, 1024, 64 + 128 + 2 * 96),
    ],
)
def test_scaled_and_grouped_products(tmp_path, name, dims, dtype, flops, size):
    path = trace(tmp_path, product(0, 10, dims, dtype, f"aten::{name}"))
    assert cells("throughput", "flops bytes", path) == [(flops, size)]

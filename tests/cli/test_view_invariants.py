"""The views of a worker add up to the tables that they split, on random traces and on real ones."""

import random
from collections import Counter

import pytest

from support.program import CORPUS, needs_corpus, run, table
from support.traces import call, kernel, kineto, label, op, write
from support.views import frame, gradient_arrow, inputs, memory_event

OP_FIGURES = ["calls", "host_total_ns", "host_self_ns", "device_total_ns", "device_self_ns"]


def random_trace(seed):
    """Spans at few instants, so that they often tie and overlap."""
    pick = random.Random(seed)
    events, live, total = [], {}, 5000
    for i in range(1, 200):
        ts, dur, tid = pick.randrange(300), pick.choice([0, 1, 3, 10, 40]), pick.choice([1, 2])
        shape = (pick.randrange(1, 3), 2)
        events += [op(pick.choice(["aten::mm", "a", "b"]), ts, dur, tid, **inputs(shape, (2, 2)))]
        events += [call(ts + pick.randrange(2), pick.randrange(2), i, tid=tid)]
        name, cat = pick.choice([("hmma", "kernel"), ("nccl", "kernel"), ("Memcpy DtoD", "gpu_memcpy")])
        events += [kernel(name, ts + pick.randrange(-5, 50), pick.randrange(4), i, pick.choice([7, 8]), cat, bytes=i)]
        name = pick.choice(["f", "nn.Module: A_0", "nn.Module: B_0"])
        events += [frame(name, pick.choice([ts, pick.randrange(300)]), dur, tid), *gradient_arrow(i, ts, ts + 9)]
        address = pick.randrange(9)
        size = -live.pop(address) if address in live else live.setdefault(address, pick.randrange(1, 99))
        total += size
        events.append(memory_event(i, size, address, total, tid=tid))
    return kineto([label("l", 20, 200), *events])


@pytest.fixture(
    params=[1, 2, 3, *(pytest.param(name, marks=needs_corpus) for name in ("torch-h100-llm", "torch-rocm-ddp"))]
)
def trace(request, tmp_path):
    if isinstance(request.param, str):
        return CORPUS / request.param / "input"
    return write(tmp_path / "t.json", random_trace(request.param))


def sums(rows, key, figures):
    totals = Counter()
    for row in rows:
        totals.update({(row[key], figure): row[figure] for figure in figures})
    assert totals
    return totals


def test_operator_views_add_up(trace):
    operators = table("operators", trace)
    whole = sums(operators, "name", OP_FIGURES)
    assert sums(table("shapes", trace), "name", OP_FIGURES) == whole
    assert sums(table("operator_stacks", trace), "name", OP_FIGURES) == whole
    assert all(row in operators for row in table("labels", trace))


def test_a_module_is_itself_and_its_children(trace):
    modules = {row["path"]: row for row in table("modules", trace)}
    inner_ns = Counter()
    for path, row in modules.items():
        inner_ns[path.rpartition(";")[0]] += row["device_total_ns"]
    assert len(modules) > 3
    for path, row in modules.items():
        assert row["device_total_ns"] == row["device_self_ns"] + inner_ns[path]
        assert 0 <= row["host_self_ns"] <= row["host_total_ns"]


def test_device_views_add_up(trace):
    kernels, [gpu] = table("kernels", trace), table("gpu", trace)
    figures = ["calls", "total_ns"]
    assert sums(table("kernel_details", trace), "name", figures) == sums(kernels, "name", figures)
    assert sum(row["kernel_ns"] for row in table("tensor_cores", trace)) == sum(row["total_ns"] for row in kernels)
    types = table("kernel_types", trace)
    assert sum(row["total_ns"] for row in types) == gpu["span_ns"] - gpu["idle_ns"]
    assert sum(row["total_ns"] for row in types if "compute" in row["active"]) == gpu["compute_ns"]


def test_launch_views_agree(trace):
    figures = ["call_ns", "device_ns", "delay_ns"]
    assert sums(table("launches", trace), "name", figures) == sums(table("launch_events", trace), "name", figures)
    curve = table("queue_curve", trace)
    for queue in table("queues", trace):
        lengths = [row["max_length"] for row in curve if row["stream"] == queue["stream"]]
        assert max(lengths) == queue["max_length"]
        assert len(lengths) <= 500


def test_memory_views_reach_the_peak(trace):
    peaks = {row["device"]: row["peak_bytes"] for row in table("memory", trace)}
    if not peaks:
        pytest.skip("the trace has no memory events")
    curve, live = table("memory_curve", trace), sums(table("memory_at_peak", trace), "device", ["live_bytes"])
    for device, peak in peaks.items():
        assert max(row["allocated_bytes"] for row in curve if row["device"] == device) == peak
        assert live[device, "live_bytes"] == peak
    allocated = sum(row["size_bytes"] for row in table("allocations", trace))
    assert sum(row["self_allocated_bytes"] for row in table("operator_memory", trace)) == allocated


@pytest.mark.parametrize(
    ("option", "names"),
    [
        ("record_shapes=True", "shapes throughput"),
        ("with_stack=True", "operator_stacks modules"),
        ("record_function", "labels"),
        ("profile_memory=True", "memory_curve memory_at_peak operator_memory allocations"),
        ("CUDA", "kernel_details kernel_types kernel_sequences tensor_cores gpu_summary"),
        ("CUDA", "launches launch_events queues queue_curve copies copy_curve"),
    ],
)
def test_an_empty_view_names_the_option_that_fills_it(tmp_path, option, names):
    path = write(tmp_path / "t.json", kineto([op("aten::mm", 0, 9)]))
    for name in names.split():
        result = run("table", name, path, "--format", "csv")
        assert result.out.count("\n") == 1
        assert option in result.err

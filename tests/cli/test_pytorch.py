"""The tables of PyTorch traces, on traces small enough to work out by hand."""

import pytest

from support.program import cells, run
from support.traces import call, kernel, kineto, kineto_event, label, op, span, step, write

OPERATORS = "name calls host_total_ns host_self_ns device_total_ns device_self_ns"
SHARES = "kernel_ns memcpy_ns memset_ns communication_ns runtime_ns dataloader_ns cpu_ns other_ns"


def rows(tmp_path, name, columns, events, **members):
    """With times in microseconds."""
    found = cells(name, columns, write(tmp_path / "t.pt.trace.json", kineto(events, **members)))
    is_time = [column.endswith("_ns") for column in columns.split()]
    return [tuple(cell / 1000 if time and cell else cell for cell, time in zip(row, is_time)) for row in found]


def allocation(ts, size, device=0, **args):
    args = {"Device Type": 1, "Device Id": device, "Bytes": size, **args}
    return {"ph": "i", "name": "[memory]", "pid": 1, "tid": 1, "ts": ts, "args": args}


def test_device_time_follows_correlation_even_before_the_launch(tmp_path):
    events = [op("linear", 100, 50), op("addmm", 110, 20), call(115, 5, 1), call(140, 2, 2)]
    events += [
        kernel("gemm", 90, 30, 1),
        kernel("bias", 200, 3, 2),
        kernel("bias", 210, 4, 2),
        kernel("lost", 0, 9, 77),
    ]
    assert rows(tmp_path, "operators", OPERATORS, events) == [
        ("linear", 1, 50, 28, 37, 7),
        ("addmm", 1, 20, 15, 30, 30),
    ]
    assert rows(tmp_path, "kernels", "name calls total_ns min_ns max_ns", events) == [
        ("gemm", 1, 30, 30, 30),
        ("lost", 1, 9, 9, 9),
        ("bias", 2, 7, 3, 4),
    ]


def test_the_categories_of_2021_mean_the_same(tmp_path):
    events = [span("mm", 0, 9, "Operator"), span("cudaLaunchKernel", 1, 2, "Runtime", correlation=4)]
    events += [kernel("gemm", 5, 30, 4, stream="stream 7", cat="Kernel")]
    assert rows(tmp_path, "operators", OPERATORS, events) == [("mm", 1, 9, 7, 30, 30)]


def test_each_instant_of_a_step_has_one_share(tmp_path):
    events = [
        step(3, 0, 100),
        span("ProfilerStep#3", 0, 500, "gpu_user_annotation", pid=0, tid=7),
        label("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 0, 10),
        op("forward", 12, 60),
        call(20, 6, 1),
        kernel("copy", 24, 8, 1, cat="gpu_memcpy"),
        kernel("fill", 30, 5, cat="gpu_memset", stream=8),
        kernel("ncclKernel_AllReduce", 80, 15, stream=9),
        kernel("gemm", 90, 30, 1),
        step(4, 100, 100),
    ]
    assert rows(tmp_path, "steps", f"step total_ns {SHARES}", events) == [
        (3, 120, 30, 8, 3, 10, 4, 10, 45, 10),
        (4, 80, 0, 0, 0, 0, 0, 0, 0, 80),
    ]
    assert rows(tmp_path, "gpu", "span_ns idle_ns compute_ns non_compute_ns overlap_pct", events) == [
        (96, 45, 30, 21, 33.33)
    ]


def test_warm_up_and_a_last_stub_are_left_out_of_the_mean(tmp_path):
    events = [step(0, 0, 900), step(1, 900, 100), step(2, 1000, 120), step(3, 1120, 110), step(4, 1230, 2)]
    assert rows(tmp_path, "step_means", "steps total_ns", events) == [(3, 110)]


def test_without_markers_all_is_one_step(tmp_path):
    assert rows(tmp_path, "steps", "step total_ns cpu_ns", [op("a", 5, 10), op("b", 25, 10)]) == [(0, 30, 20)]


def test_collectives_take_the_time_of_their_kernels(tmp_path):
    inputs = {"Input Dims": [[10, 3], [], [[2], [2]]], "Input type": ["c10::Half", "double", "TensorList"]}
    events = [
        label("gloo:broadcast", 0, 40, tid=2, **inputs),
        op("record_param_comms", 0, 10, **{"In msg nelems": 25, "dtype": "Float"}),
        label("nccl:all_reduce", 1, 8),
        call(2, 1, 5),
        kernel("ncclDevKernel", 50, 20, 5),
        kernel("rccl_main", 80, 3, 6),
    ]
    assert rows(tmp_path, "collectives", "name calls bytes total_ns", events) == [
        ("gloo:broadcast", 1, 68, 40),
        ("nccl:all_reduce", 1, 100, 20),
        ("(unattributed)", 1, None, 3),
    ]


def test_memory_peaks_go_by_time(tmp_path):
    events = [op("a", 0, 9), allocation(3, 50), allocation(1, 100), allocation(2, -100)]
    events += [allocation(1, 8, device=1, **{"Total Allocated": 4000})]
    assert rows(tmp_path, "memory", "device peak_bytes", events) == [("cuda:1", 4000), ("cuda:0", 100)]


def test_workers_share_a_clock(tmp_path):
    for rank in (0, 1):
        members = {"baseTimeNanoseconds": 1700000000000000000 + rank * 5000, "deviceProperties": [{"name": "H100"}]}
        write(tmp_path / f"node{rank}_77.1700000000123.pt.trace.json", kineto([op("a", 0, 9)], rank, **members))
    assert cells("workers", "format rank host cycle start_ns end_ns", tmp_path) == [
        ("pytorch", 0, "node0", 1, 0, 9000),
        ("pytorch", 1, "node1", 1, 5000, 14000),
    ]
    assert cells("workers", "origin", tmp_path)[0][0].startswith("2023-11-14T22:13:20")


def broken(old, new):
    return kineto_event(op("NAME", 10, 5, note="VALUE")).replace(old, new)


@pytest.mark.parametrize(
    ("event", "name"),
    [
        (broken('"VALUE"', "N/A"), "NAME"),
        (broken('"VALUE"', "0x7f3a5c001200"), "NAME"),
        (broken("VALUE", 'a "quoted" value'), "NAME"),
        (broken("NAME", 'say "hi"'), 'say "hi"'),
        (broken("NAME", 'two\n"lines'), 'two\n"lines'),
    ],
)
def test_invalid_json_of_the_profiler_is_repaired(tmp_path, event, name):
    events = [op("before", 0, 7), event, op("after", 20, 3)]
    assert rows(tmp_path, "operators", "name host_total_ns", events) == [("before", 7), (name, 5), ("after", 3)]
    assert run(tmp_path, "--strict").err.count("json_repaired") == 1


def test_broken_metadata_does_not_hide_the_events(tmp_path):
    path = write(tmp_path / "t.json", kineto([op("a", 0, 7)], rank=1, user="X").replace('"X",\n', '{"oops: [,\n', 1))
    assert cells("workers", "rank events", path) == [(1, 1)]

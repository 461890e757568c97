"""The tables of PyTorch traces, on traces small enough to work out by hand."""

import json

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


def with_argument(text):
    """A launch whose kernel has `text` among its arguments, before its correlation."""
    event = kineto_event(span("gemm", 20, 300, "kernel", 0, 7, first=1, note="X", correlation=4, last=[1, 2]))
    return [op("mm", 0, 9), call(1, 2, 4), event.replace('"note": "X"', text)]


@pytest.mark.parametrize("after", [[], [op("after", 30, 1)]], ids=["last", "inner"])
@pytest.mark.parametrize(
    ("text", "members"),
    [
        ('"blocks per SM": 2,5, "note": 0,0125', {"blocks per SM": 2.5, "note": 0.0125}),
        ('"note": ', {"note": None}),
        ('"note": : 1', {"note": ": 1"}),
        ('"note": "a "b", c", "x": 1,5, "y": ', {"note": 'a "b", c', "x": 1.5, "y": None}),
        ('"note": [1, 2', {"note": "[1, 2"}),
        ('"note": {"a": 1, "b": 2} "x": 3', {"note": {"a": 1, "b": 2}, "x": 3}),
    ],
)
def test_a_broken_argument_costs_no_other(tmp_path, text, members, after):
    assert rows(tmp_path, "operators", "name device_self_ns", with_argument(text) + after)[0] == ("mm", 300)
    for chunk_bytes in ("", 3):
        env = {"TRACELODE_CHUNK_BYTES": chunk_bytes}
        assert cells("notices", "kind count", tmp_path, env=env) == [("json_repaired", 1)]
        exported = json.loads(run("export", tmp_path, "-f", "chrome", "--strict", env=env).out)["traceEvents"]
        found = [event["args"] for event in exported if event["name"] == "gemm"]
        assert found == [{"first": 1, **members, "correlation": 4, "last": [1, 2]}]


def test_a_broken_name_and_a_broken_argument_in_one_event(tmp_path):
    events = with_argument('"note": 2,5')
    events[-1] = events[-1].replace("gemm", 'say "hi"')
    assert rows(tmp_path, "operators", "device_self_ns", events) == [(300,)]
    assert cells("kernels", "name", tmp_path, "--strict") == [('say "hi"',)]


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ('"correlation": 4', '"correlation": ', "arguments_lost"),
        ('"correlation": 4', '"correlation": 1,234', "arguments_lost"),
        ('"args": {', '"args": {correlation 4, ', "arguments_lost"),
        ('"args": {', '"args" {', "arguments_lost"),
        ('"ts": 20', '"ts" 20', "event_malformed"),
        ("  {\n", "  @\n", "event_malformed"),
    ],
)
def test_strict_fails_where_a_repair_lost_something(tmp_path, old, new, kind):
    *launch, event = with_argument('"note": 1')
    write(tmp_path / "t.json", kineto([*launch, event.replace(old, new), op("after", 30, 1)]))
    assert cells("notices", "kind count", tmp_path) == [(kind, 1), ("json_repaired", 1)]
    assert f"[{kind}]" in run(tmp_path, "--strict", status=1).err


def test_an_empty_value_does_not_cost_the_rank(tmp_path):
    path = write(tmp_path / "t.json", kineto([op("a", 0, 7)], rank=1).replace('"nccl"', ""))
    assert cells("workers", "rank", path, "--strict") == [(1,)]


def test_the_flows_of_early_2020_lack_a_quote(tmp_path):
    flow = '{"name": "mul", "ph": "f", "ts": 12, tid": 0, "pid": "CUDA functions", "id": 0, "args": {}}'
    first, second = (json.dumps(span(name, ts, 5, pid="CPU functions")) for name, ts in [("mul", 0), ("sum", 9)])
    path = write(tmp_path / "t.json", f"[{first}, {flow}, {second}]")
    assert cells("operators", "name", path, "--strict") == [("mul",), ("sum",)]


@pytest.mark.parametrize(
    ("name", "communicates"),
    [
        ("void vllm::cross_device_reduce_2stage<half, 8>(vllm::RankData*)", True),
        ("void (anonymous namespace)::multimem_all_reduce_kernel<c10::BFloat16, 16>(int)", True),
        ("void tensorrt_llm::kernels::oneShotAllReduceKernel<half, 2>(Params)", True),
        ("void deep_ep::intranode::combine<half>(float*)", True),
        ("void deep_ep::layout::get_dispatch_layout<256>(long const*)", False),
        ("void at::native::reduce_kernel<512, AllReduceOp>(int)", False),
        ("triton_poi_fused_add_all_reduce_3", False),
        ("small_reduce_kernel", False),
        ("fused_all_gather_matmul", False),
    ],
)
def test_which_kernels_communicate(tmp_path, name, communicates):
    assert rows(tmp_path, "gpu", "compute_ns", [kernel(name, 0, 10)]) == [(0 if communicates else 10,)]


EPOCH = 1_700_000_000_000_000


@pytest.mark.parametrize("dur", [0, EPOCH + 450])
def test_a_device_event_without_a_time_is_left_out(tmp_path, dur):
    events = [op("mm", EPOCH, 50), call(EPOCH + 1, 2, 1), call(0, 0, 2), kernel("gemm", EPOCH + 100, 300, 1)]
    events += [kernel("relu", 0, dur, 1), kernel("add", EPOCH + 500, 100, 2)]
    assert rows(tmp_path, "gpu", "span_ns idle_ns compute_ns", events) == [(500, 100, 400)]
    assert rows(tmp_path, "steps", "total_ns", events) == [(600,)]
    assert cells("notices", "kind count", tmp_path) == [("time_missing", 2)]
    run(tmp_path, "--strict", status=1)


def test_a_kernel_cannot_outlast_the_later_ones_of_its_stream(tmp_path):
    events = [step(1, 0, 1000), call(1, 1, 1), call(2, 1, 2), call(3, 1, 3)]
    events += [kernel("relu", 400, 2_000_000, 1), kernel("add", 420, 100, 2), kernel("gemm", 600, 300, 3)]
    assert rows(tmp_path, "kernels", "name total_ns", events) == [("gemm", 300), ("add", 100), ("relu", 20)]
    assert rows(tmp_path, "steps", "total_ns", events) == [(1000,)]
    assert "[kernel_overrun]" in run(tmp_path, "--strict", status=1).err


@pytest.mark.parametrize(
    "events",
    [
        [kernel("long", 0, 5000, 1), kernel("other stream", 10, 5, 2, stream=8)],
        [kernel("long", 0, 5000, 1), kernel("same graph", 10, 5, 1)],
        [kernel("long", 0, 5000, 1), kernel("launched early", 4990, 5, 2)],
    ],
)
def test_kernels_that_do_overlap_keep_their_time(tmp_path, events):
    assert rows(tmp_path, "kernels", "name total_ns", events)[0] == ("long", 5000)
    assert run(tmp_path, "--strict").err == ""


def test_steps_whose_number_comes_again_are_all_steps(tmp_path):
    events = [step(0, 0, 100), step(1, 100, 100), step(2, 200, 1), step(0, 5000, 200), step(1, 5200, 200)]
    events += [label("ProfilerStep#1", 5210, 50, tid=2), step(0, 9000, 150)]
    assert rows(tmp_path, "steps", "step total_ns counted", events) == [
        (0, 100, True),
        (1, 100, True),
        (2, 1, False),
        ("0 (2)", 200, True),
        ("1 (2)", 200, True),
        ("0 (3)", 150, True),
    ]
    assert cells("steps", "step", tmp_path, "--step", 1) == [(1,), ("1 (2)",)]


def test_broken_metadata_does_not_hide_the_events(tmp_path):
    path = write(tmp_path / "t.json", kineto([op("a", 0, 7)], rank=1, user="X").replace('"X",\n', '{"oops: [,\n', 1))
    assert cells("workers", "rank events", path) == [(1, 1)]

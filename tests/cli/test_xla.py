"""What the tables say of JAX captures."""

import gzip
import json

import pytest

from support.program import CORPUS, cells, needs_corpus, run, table
from support.traces import call, kernel, kineto, write
from support.xspace import (
    Event,
    Line,
    Plane,
    Ref,
    encode,
    event,
    gpu_capture,
    tpu_capture,
    tpu_op,
    write_json,
    write_xspace,
)

US = 1000
SAME_IN_JSON = ["spans", "regions", "operators", "kernels", "steps", "gpu", "collectives", "hlo_ops", "scopes"]


def host(*events, **line):
    return Plane("/host:CPU", [Line("python", list(events), **line)])


def assert_same_tables(first, second):
    for name in SAME_IN_JSON:
        rows = [[{**row, "run": 0, "start_ns": 0} for row in table(name, path)] for path in (first, second)]
        assert rows[0] == rows[1], name


@pytest.mark.parametrize("capture", [gpu_capture, tpu_capture])
def test_the_protobuf_and_its_json_give_the_same_tables(tmp_path, capture):
    assert_same_tables(write_xspace(tmp_path, capture()), write_json(tmp_path, capture()))


def test_a_step_number_that_comes_back_is_another_step(tmp_path):
    marks = [event("train", 100 * i, 90, step_num=number) for i, number in enumerate([0, 1, 1, 0, 1])]
    found = cells("steps", "step total_ns", write_xspace(tmp_path, [host(*marks, event("dot", 1, 5, hlo_op="dot"))]))
    assert found == [(0, 90 * US), (1, 190 * US), ("0 (2)", 90 * US), ("1 (2)", 90 * US)]


@needs_corpus
@pytest.mark.parametrize("cases", [("jax-cpu-all", "jax-cpu-all"), ("jax-tpu-v6e", "jax-tpu-v6e-json")])
def test_so_do_real_ones(cases):
    assert_same_tables(next((CORPUS / cases[0]).rglob("*.pb")), next((CORPUS / cases[1]).rglob("host0.trace.json.gz")))


def test_gpu_capture(tmp_path):
    path = write_xspace(tmp_path, gpu_capture())
    assert cells("workers", "format device", path) == [("xla", "Made-up GPU")]
    assert cells("kernels", "name calls total_ns", path) == [
        ("gemm", 2, 600 * US),
        ("NCCLKernel_AllReduce", 2, 400 * US),
    ]
    assert cells("operators", "name calls host_self_ns device_self_ns", path) == [
        ("jit_f/dot.1", 2, 40 * US, 600 * US),
        ("jit_f/all-reduce-start", 2, 0, 400 * US),
    ]
    shares = "step total_ns kernel_ns memcpy_ns memset_ns communication_ns runtime_ns other_ns"
    assert cells("steps", shares, path) == [(i, *(t * US for t in (900, 300, 30, 10, 100, 20, 440))) for i in (0, 1)]
    assert cells("gpu", "span_ns compute_ns overlap_pct", path) == [(1460 * US, 600 * US, 50)]
    assert cells("devices", "events idle_ns memory_bytes", path) == [(6, 680 * US, 2**30), (2, 800 * US, 2**30)]
    assert cells("collectives", "name calls bytes", path) == [("NCCLKernel_AllReduce", 2, None)]
    assert cells("memory", "device peak_bytes absolute", path) == [("GPU_0_bfc", 4000, True)]
    assert cells("hlo_categories", "category self_ns", path) == [("dot", 600 * US), ("all-reduce-start", 400 * US)]
    assert cells("scopes", "path total_ns self_ns", path) == [
        ("jit(f)", 600 * US, 0),
        ("jit(f);jvp(a/b)", 600 * US, 0),
        ("jit(f);jvp(a/b);dot_general", 600 * US, 600 * US),
        ("(no scope)", 400 * US, 400 * US),
    ]


def test_tpu_capture(tmp_path):
    path = write_xspace(tmp_path, tpu_capture())
    assert cells("kernels", "name calls", path) == [("fusion.1", 8), ("psum", 4)]
    assert cells("operators", "name device_total_ns device_self_ns", path, "--sort", "device_self_ns") == [
        ("jit_f/fusion.1", 1600 * US, 1600 * US),
        ("jit_f/psum", 800 * US, 800 * US),
        ("jit_f/while", 2000 * US, 400 * US),
    ]
    assert cells("steps", "step total_ns kernel_ns communication_ns", path) == [
        (i, 820 * US, 440 * US, 220 * US) for i in (0, 1)
    ]
    assert cells("hlo_ops", "category flops accessed_bytes scope source", path) == [
        ("loop fusion", 8000, 512, "jit(f)/layer/mul", "model.py:7"),
        ("all-reduce", None, None, None, None),
        ("while", None, None, None, None),
    ]
    assert cells("collectives", "name bytes total_ns", path) == [("psum", 4 * (4 * 32 + 2 * 3), 440 * US)]
    assert cells("devices", "name peak_tflops peak_gbps", path) == [("TPU v0", 100, 800)] * 2
    assert "copy-start" not in {name for (name,) in cells("spans", "name", path)}


def test_the_views_of_launches_and_copies_serve_a_gpu(tmp_path):
    planes = gpu_capture()
    planes[0].lines[1].events.append(event("CopyDeviceToHost", 600, 1, memcpy_details="size:8"))
    path = write_xspace(tmp_path, planes)
    details = "op grid block registers shared_bytes blocks_per_sm occupancy_pct"
    assert cells("kernel_details", details, path)[0] == ("jit_f/dot.1", "[8,2,1]", "[128,1,1]", 32, 64, 4, 50)
    assert cells("copies", "kind bytes", path) == [("HtoD", 8192), ("memset", 128), ("DtoH", 8)]
    assert cells("launches", "name call max_delay_ns", path) == [("gemm", "cuLaunchKernel", 70 * US)]
    assert set(cells("memory_curve", "allocated_bytes", path)) == {(100,), (101,)}


def test_throughput_and_transfers_serve_a_tpu(tmp_path):
    for name in "ab":
        write_xspace(tmp_path, tpu_capture(), name)
    assert cells("throughput", "name flops bytes", tmp_path, "--worker", "a") == [("jit_f/fusion.1", 8000, 512)]
    assert cells("transfers", "type message_bytes calls", tmp_path) == [("all_reduce", 4 * 32 + 2 * 3, 2)]


def test_devices_of_a_pytorch_worker(tmp_path):
    events = [call(0, 1, 1), kernel("a", 10, 10, 1), kernel("b", 15, 25, stream=8), kernel("nccl", 50, 5, device=1)]
    path = write(tmp_path / "w.pt.trace.json", kineto(events, deviceProperties=[{"id": 1, "name": "second"}]))
    assert cells("devices", "device name events span_ns compute_ns non_compute_ns", path) == [
        (0, None, 2, 30 * US, 30 * US, 0),
        (1, "second", 1, 5 * US, 0, 5 * US),
    ]


def test_an_op_belongs_to_the_last_module_that_holds_its_start(tmp_path):
    modules = [event("inner(2)", 10, 10), event("outer(1)", 0, 100), event("odd(x)", 200, 10)]
    ops = [tpu_op(f"at{t}", t, 1, "custom") for t in (200, 5, 10, 20, 21, 100, 101)]
    path = write_xspace(tmp_path, [Plane("/device:TPU:0", [Line("XLA Ops", ops), Line("XLA Modules", modules)])])
    expected = {"outer/at5", "inner/at10", "inner/at20", "outer/at21", "outer/at100", "at101", "odd(x)/at200"}
    assert {name for (name,) in cells("operators", "name", path)} == expected


def test_an_op_inside_itself_counts_once(tmp_path):
    events = [event("a", 0, 100, hlo_op="a"), event("between", 10, 50), event("a", 20, 10, hlo_op="a")]
    path = write_xspace(tmp_path, [host(*events)])
    assert cells("operators", "name calls host_total_ns host_self_ns", path) == [("a", 2, 100 * US, 60 * US)]
    assert table("steps", path) == []


def test_names_and_what_is_no_span(tmp_path):
    events = [
        Event("long", 0, 1, display_name="short"),
        Event("long", 2, 1, {"step_name": Ref("own")}, {"step_name": "shared"}, "short"),
        Event("plain", 4, 1, {}, {"step_name": 7}),
        encode(1, 999) + encode(2, 6_000_000) + encode(99, "an unknown field"),
        encode(1, 1) + encode(5, 3) + encode(3, 1000),
        event("backwards", 8, -1),
        *(event(name, 10, 1) for name in ("PrefetchProduce", "MapAndBatchConsume", "MemoryDeallocation", "Produce")),
    ]
    path = write_xspace(tmp_path, [Plane("/host:CPU", [Line("python", events)], id_step=-(2**40))])
    assert {name for (name,) in cells("spans", "name", path)} == {"short", "own", "7", "(unnamed)", "Produce"}
    assert cells("notices", "kind count", path) == [("duration_negative", 1)]


def test_times_round_from_picoseconds_and_lines_merge(tmp_path):
    epoch_ns = 1_700_000_000_000_000_001
    lines = [
        Line("t", [event("outer", -0.000501, 0.010)], id=1, display_id=9, timestamp_ns=epoch_ns),
        Line("t", [event("inner", 0.000499, 0.000001)], id=9, timestamp_ns=epoch_ns + 2),
        Line("far", [event("never", 0, 1)], timestamp_ns=2**62),
    ]
    environment = Plane("Task Environment", stats={"profile_start_time": epoch_ns})
    path = write_xspace(tmp_path, [Plane("/host:CPU", lines), environment])
    assert cells("regions", "path total_ns", path) == [("outer", 10), ("outer;inner", 1)]
    assert cells("notices", "kind", path) == [("event_malformed",)]
    assert "2023-11-14" in run("table", "workers", path).out


def test_hosts_share_a_clock(tmp_path):
    for name, start_ns in (("a", 0), ("b", 5000)):
        environment = Plane("Task Environment", stats={"profile_start_time": 1_700_000_000 * 10**9 + start_ns})
        write_xspace(tmp_path, [host(event("x", 1, 1)), environment], name)
    assert cells("workers", "worker start_ns", tmp_path) == [("a", 0), ("b", 5000)]


def test_the_timeline_has_arguments_async_ops_and_arrows(tmp_path):
    stats = {"n": -3, "real": 0.5, "nan": float("nan"), "text": 'a "b"\n', "ref": Ref("é"), "raw": b"\xff"}
    lines = [
        Line("one", [Event("long", 0, 5, {**stats, "_pt": 1, "_p": -7}, {"n": 1, "kept": 2}, "producer")]),
        Line("two", [event("consumer", 10, 5, _ct=1, _c=-7), event("unrelated", 20, 5, _ct=2, _c=-7)]),
    ]
    device = Plane("/device:TPU:0", [Line("Async XLA Ops", [tpu_op("copy-start", 2, 30, "copy-start")])])
    path = write_xspace(tmp_path, [device, Plane("/host:CPU", lines)])
    events = json.loads(run("export", path, "--format", "chrome", "-o", "-").out)["traceEvents"]
    (producer,) = (e for e in events if e.get("name") == "producer")
    expected = {**stats, "nan": None, "raw": "<opaque bytes>", "kept": 2, "long_name": "long", "_pt": 1, "_p": -7}
    assert producer["args"] == expected
    assert [(e["ph"], e["ts"]) for e in events if e.get("name") == "copy-start"] == [("b", 2), ("e", 32)]
    assert [(e["ph"], e["ts"]) for e in events if e["ph"] in "sf"] == [("s", 0), ("f", 10)]


@pytest.mark.parametrize("writer", [write_xspace, write_json])
def test_a_launch_has_an_arrow_to_its_kernel(tmp_path, writer):
    text = run("export", writer(tmp_path, gpu_capture(1)), "--format", "chrome", "-o", "-").out
    events = json.loads(text)["traceEvents"]
    start, finish = (e["ts"] for e in events if e["ph"] in "sf")
    assert finish - start == 90
    assert [e["args"]["hlo_op"] for e in events if e.get("name") == "gemm"] == ["dot.1"]


def test_summary(tmp_path):
    on_tpu = run(write_xspace(tmp_path, tpu_capture())).out
    assert all(text in on_tpu for text in ("JAX/XLA", "TPU v0", "mean of 2 steps", "jit_f/fusion.1", "loop fusion"))
    assert "Top kernels" not in on_tpu
    assert "gemm" in run(write_xspace(tmp_path, gpu_capture())).out
    assert (
        "$time sleep"
        in run(write_xspace(tmp_path, [host(event("$time sleep", 0, 9), event("a", 9, 1, hlo_op="a"))])).out
    )


def test_other_json_is_not_taken_for_xlas(tmp_path):
    text = (
        gzip.decompress(write_json(tmp_path, gpu_capture()).read_bytes())
        .replace(b"/device:", b"")
        .replace(b"/host", b"")
    )
    path = write(tmp_path / "other.json", text)
    assert cells("workers", "format", path) == [("chrome",)]
    assert table("operators", path) == []

"""`--step`, `--from`, `--to` and `--step-marker`."""

import json

import pytest

from support.program import EXAMPLES, cells, run, table
from support.traces import call, kernel, kineto, label, op, span, step, write


@pytest.fixture
def lagging(tmp_path):
    """Four steps of 100 µs. The kernel of step n lasts 10 (n + 1) µs, and runs when the host is in the next step."""
    events = [label("epoch", 0, 400)]
    for n in range(4):
        events += [step(n, 100 * n, 100), op("mm", 100 * n + 10, 50), call(100 * n + 20, 5, n + 1)]
        events += [kernel("gemm", 100 * n + 120, 10 * (n + 1), n + 1)]
        events += [
            {"ph": phase, "id": n, "pid": pid, "tid": tid, "ts": 100 * n + ts, "cat": "ac2g", "name": "ac2g", "bp": "e"}
            for phase, pid, tid, ts in [("s", 1, 1, 20), ("f", 0, 7, 120)]
        ]
    return write(tmp_path / "t.json", kineto(events))


def test_a_step_keeps_what_it_launched(lagging):
    assert cells("operators", "name calls host_total_ns device_self_ns", lagging, "--step", "0,2") == [
        ("mm", 2, 100000, 40000),
        ("epoch", 2, 200000, 0),
    ]
    assert cells("operators", "name calls", lagging, "--step", "1-2") == [("mm", 2), ("epoch", 1)]
    assert table("steps", lagging, "--step", "1", "--step", "3") == table("steps", lagging)[1::2]
    assert cells("workers", "start_ns end_ns", lagging, "--step", 2) == [(200000, 350000)]


def test_arrows_follow_their_spans(lagging):
    events = json.loads(run("export", lagging, "-f", "chrome", "--step", 2).out)["traceEvents"]
    assert [(event["ph"], event["ts"]) for event in events if event["name"] == "ac2g"] == [("s", 220), ("f", 320)]


def test_a_stretch_cuts_spans_at_its_edges(lagging):
    stretch = ["--from", "0.125ms", "--to", "230 µs"]
    assert cells("kernels", "calls total_ns", lagging, *stretch) == [(2, 15000)]
    assert cells("operators", "name host_total_ns device_self_ns", lagging, *stretch, "-m", "mm") == [
        ("mm", 55000, 15000)
    ]
    assert cells("steps", "step total_ns kernel_ns", lagging, *stretch) == [(0, 5000, 5000), (1, 100000, 10000)]


def test_an_op_keeps_the_work_that_it_launched_before_the_stretch(lagging):
    columns = "name calls host_total_ns device_total_ns device_self_ns"
    assert cells("operators", columns, lagging, "--from", "410us") == [
        ("epoch", 0, 0, 40000, 0),
        ("mm", 0, 0, 40000, 40000),
    ]
    assert cells("labels", columns, lagging, "--from", "410us") == [("epoch", 0, 0, 40000, 0)]
    assert cells("notices", "kind", lagging, "--from", "410us") == [("launched_earlier",)]
    assert ("incomplete_trace",) not in cells("findings", "kind", lagging, "--from", "125us")
    for edge in ("22us", "100us", "125us", "225us", "330us"):
        parts = [cells("operators", "device_self_ns", lagging, side, edge, "-m", "mm") for side in ("--from", "--to")]
        assert parts[0][0][0] + parts[1][0][0] == 100000


def test_earlier_work_has_its_shapes_but_no_module(tmp_path):
    events = []
    for n in range(2):
        events += [span("nn.Module: Linear_0", 100 * n, 50, "python_function"), call(100 * n + 20, 5, n + 1)]
        events += [op("mm", 100 * n + 10, 30, **{"Input Dims": [[n]]}), kernel("gemm", 100 * n + 120, 10, n + 1)]
    path = write(tmp_path / "t.json", kineto(events))
    assert sorted(cells("shapes", "shapes calls device_self_ns", path, "--from", "90us")) == [
        ("[[0]]", 0, 10000),
        ("[[1]]", 1, 10000),
    ]
    assert sum(row["device_self_ns"] for row in table("operator_stacks", path, "--from", "90us")) == 20000
    assert cells("modules", "calls device_total_ns", path, "--from", "90us") == [(1, None)]
    assert cells("modules", "calls device_total_ns", path, "--from", "5us") == [(2, 20000)]


def test_time_counts_from_the_start_of_the_run(tmp_path):
    write(tmp_path / "early.json", [span("a", 1000, 10)])
    write(tmp_path / "late.json", [span("a", 1020, 30)])
    assert cells("workers", "worker start_ns end_ns", tmp_path, "--from", "25us") == [("late", 25000, 50000)]
    assert "nothing lies in" in run(tmp_path, "--from", "1s", status=1).err


def test_two_stretches_add_up_to_the_whole():
    def self_times(*options):
        return {(r["worker"], r["name"]): r["self_ns"] for r in table("spans", EXAMPLES / "straggler", *options)}

    first, second = self_times("--to", "333.3ms"), self_times("--from", "333.3ms")
    assert first and second and {key: first.get(key, 0) + second.get(key, 0) for key in first | second} == self_times()


def test_any_span_can_mark_steps(tmp_path):
    events = [
        span("request /a", 0, 30),
        span("request retry", 5, 10),
        span("request /b", 20, 50, tid=2),
        span("gc", 40, 9),
    ]
    path = write(tmp_path / "t.json", events)
    assert cells("steps", "step total_ns", path, "--step-marker", "^request") == [(0, 30000), (1, 50000)]
    assert cells("spans", "name total_ns", path, "--step-marker", "^request", "--step", 1, "-m", "/") == [
        ("request /b", 50000),
        ("request /a", 10000),
    ]


def test_a_label_that_marks_steps_is_not_work(tmp_path):
    events = [label("decode", 0, 40), op("mm", 0, 10), call(1, 2, 1), kernel("gemm", 30, 20, 1)]
    events += [span("decode", 30, 20, "gpu_user_annotation", pid=0, tid=7)]
    path = write(tmp_path / "t.json", kineto(events))
    assert cells("steps", "total_ns cpu_ns other_ns", path, "--step-marker", "decode") == [(50000, 8000, 20000)]


@pytest.mark.parametrize(
    "options", [["--from", "5"], ["--from", "1,5s"], ["--from", "2s", "--to", "1s"], ["--step", "x"]]
)
def test_a_time_needs_its_unit(lagging, options):
    assert options[0] in run(lagging, *options, status=2).err


def test_samples_are_cut_by_their_times_and_totals_cannot_be(tmp_path):
    samples = [
        f"app 7 {10 + i}.000000: 1 cpu-clock:\n\t1000 {name}+0x1 (/bin/app)\n\n" for i, name in enumerate("abbc")
    ]
    write(tmp_path / "timed.txt", "".join(samples))
    assert [row["self_pct"] for row in table("functions", tmp_path, "--from", "1s", "--to", "3.5s")] == [66.67, 33.33]
    assert "input_untimed" in run(write(tmp_path / "t.folded", "a;b 3\n"), "--from", "1s", status=1).err

"""Where steps lie, and what ran in a typical one. Times are microseconds."""

import re

import pytest

from support.program import cells, run
from support.traces import call, kernel, kineto, op, step, write
from support.views import rows
from support.xspace import tpu_capture, tpu_op, write_xspace


def queued(delay):
    """Three steps that the host launches in 2 ms each, and that take the device 5 ms each, from `delay` on."""
    events = []
    for n in range(3):
        events += [step(n, 2000 * n, 2000), op("aten::mm", 2000 * n + 10, 50), call(2000 * n + 20, 10, n + 1)]
        events += [kernel("gemm", delay + 5000 * n, 5000, n + 1)]
    return events


@pytest.mark.parametrize(("delay", "first"), [(40, 5040), (8000, 5000)])
def test_a_backlog_that_the_trace_lacks_is_in_no_step(tmp_path, delay, first):
    assert rows(tmp_path, "steps", "total_ns", queued(delay)) == [(first,), (5000,), (5000,)]


def test_a_wait_for_the_steps_own_unrecorded_kernel_is_its_time(tmp_path):
    assert rows(tmp_path, "steps", "total_ns", [*queued(8000), call(2, 3, 99)])[0] == (13_000,)


def test_a_late_launch_is_no_backlog(tmp_path):
    events = [step(0, 0, 9000), call(7000, 10, 1), kernel("gemm", 7600, 1000, 1)]
    assert rows(tmp_path, "steps", "total_ns", events) == [(9000,)]


def job(gemm=400):
    """A warm-up of 10 ms, and three steps of 1 ms in which an exchange runs beside the end of a product."""
    events = [step(0, 0, 10_000), op("aten::empty", 5, 2), op("aten::mm", 10, 5000), call(20, 10, 100)]
    events += [kernel("gemm", 100, 9000, 100)]
    for n in range(1, 4):
        at = 9000 + 1000 * n
        events += [step(n, at, 1000), op("aten::mm", at + 10, 50), call(at + 20, 10, n), call(at + 70, 10, 10 + n)]
        events += [kernel("gemm", at + 100, gemm, n), kernel("ncclKernel", at + gemm + 50, 200, 10 + n, stream=9)]
    return events


def test_a_typical_step_leaves_out_warm_up(tmp_path):
    assert rows(tmp_path, "step_kernels", "name step_ns calls mean_ns", job()) == [
        ("gemm", 400, 3, 400),
        ("ncclKernel", 200, 3, 200),
    ]
    assert rows(tmp_path, "step_operators", "name device_self_ns host_self_ns calls", job()) == [
        ("aten::mm", 400, 40, 3),
        ("cudaLaunchKernel", 200, None, 3),
    ]
    assert rows(tmp_path, "step_gpu", "total_ns idle_pct overlap_pct", job()) == [(1000, 45, 25)]


def test_work_without_a_launch_is_cut_at_the_steps_edge(tmp_path):
    events = [*job(), kernel("stray", 12_700, 900, 77, stream=11)]
    assert ("stray", 100) in rows(tmp_path, "step_kernels", "name step_ns", events)
    assert ("(launch not recorded)", 100) in rows(tmp_path, "step_operators", "name device_self_ns", events)


def test_a_stretch_keeps_the_ops_of_earlier_launches(tmp_path):
    found = rows(tmp_path, "step_operators", "name device_self_ns", queued(8000), "--from", "8ms")
    assert found == [("aten::mm", 5000)]


def test_the_summary_tells_of_one_step_on_one_worker(tmp_path):
    for rank, gemm in enumerate([400, 600]):
        write(tmp_path / f"rank{rank}.json", kineto(job(gemm), rank=rank))
    assert cells("step_kernels", "step_ns", tmp_path, "--merge", "-m", "gemm") == [(1_000_000,)]
    out = re.sub(" +", " ", run(tmp_path).out).replace("µ", "u")
    assert "\n kernels 500 us 50.0%" in out and "idle 35.0% of the step" in out
    assert "Top kernels by device time in a step, mean over 2 workers\n" in out
    assert "\n 500 us 71.4% 500 us 1 gemm\n" in out and "\n 500 us 71.4% 40.0 us 1 aten::mm\n" in out


def test_compiled_ops_count_by_their_self_time_on_one_device(tmp_path):
    planes = tpu_capture()
    planes[0].lines[0].events.append(tpu_op("fusion.1", 5000, 900, "loop fusion"))  # after the last step
    path = write_xspace(tmp_path, planes)
    assert cells("step_categories", "category self_ns calls", path) == [
        ("loop fusion", 800_000, 8),
        ("all-reduce", 400_000, 4),
        ("while", 200_000, 4),
    ]
    out = re.sub(" +", " ", run(path).out).replace("µ", "u")
    assert "in a step, mean over 2 devices\n" in out and "\n 400 us 57.1% 0 2 jit_f/fusion.1\n" in out


def open_sends(work=300):
    """Each step posts two sends, works on, and waits 100 us for both. The first is posted inside `forward`."""
    events = []
    for n in range(3):
        at = 1000 * n
        events += [step(n, at, 1000), op("forward", at, 100), op("gloo:recv", at + 10, 40)]
        events += [op("gloo:send", at + 90, 410 + work), op("aten::mm", at + 100, 300)]
        events += [op("gloo:send", at + 400, 101 + work), op("aten::add", at + 400, work), call(at + 410, 20, 0)]
    return events


def test_open_sends_have_only_the_time_in_which_their_thread_waits(tmp_path):
    before = write(tmp_path / "before.json", kineto(open_sends()))
    assert dict(cells("step_operators", "name host_self_ns", before)) == {
        "forward": 60_000,
        "gloo:recv": 40_000,
        "aten::mm": 300_000,
        "aten::add": 280_000,
        "gloo:send": 101_000,
    }
    compared = run("diff", before, write(tmp_path / "after.json", kineto(open_sends(450)))).out
    assert "aten::add" in compared and "gloo:send" not in compared

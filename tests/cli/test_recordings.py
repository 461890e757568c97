"""Several recordings in one folder: a profiler's cycles, and launches of a program. Times are microseconds."""

import pytest

from support.mpi import needs_mpi, run_ranks
from support.pages import caveats_of, packs_of
from support.program import RELEASE, cells, run
from support.traces import call, kernel, kineto, label, op, step, write

LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
SECOND = 1_000_000


def steps(first, count, at, length=10_000, launches=0):
    events = []
    for n in range(count):
        start = at + n * length
        events += [step(first + n, start, length), label(LOADER, start, length // 5)]
        events += [op("aten::mm", start + length // 5, length // 2)]
        for i in range(launches):
            link, launch = 100 * n + i + 1, start + length // 5 + 20 * i
            events += [call(launch + 1, 5, link), kernel("gemm", launch + 10, 10, link)]
    return events


def stub(number, at, length=80):
    return [step(number, at, length), label(LOADER, at + 10, 30), op("aten::select", at + 15, 5)]


def record(folder, events, pid=4000, host="node", name=None, rank=None):
    stamp = 1_700_000_000_000 + events[0]["ts"]
    events = [event if event["cat"] == "kernel" else {**event, "pid": pid} for event in events]
    name = (name or "{host}_{pid}.{stamp}.pt.trace").format(
        host=host, pid=pid, stamp=stamp, step=events[0]["name"][13:]
    )
    write(folder / f"{name}.json", kineto(events, rank))
    return folder


def cycles(folder, last, launches=0, **options):
    for events in [steps(2, 5, 0, launches=launches), steps(9, 5, 2 * SECOND, launches=launches), last]:
        record(folder, events, **options)
    return folder


def counted(*words):
    return [flag for (flag,) in cells("steps", "counted", *words)]


def on_page(*words):
    packs = packs_of(run("report", *words, "-o", "-").out)
    return " ".join(text for text, _ in caveats_of(packs["index"], packs["0/contents"]))


# ---- A last cycle that is only a stub


def test_a_stub_cycle_is_in_no_figure_and_is_named(tmp_path):
    folder = cycles(tmp_path / "a", stub(16, 4 * SECOND))
    summary = run(folder, "--strict")
    assert "Step  10.0 ms  mean of 5 steps" in summary.out and "falls from 10.0 ms" in summary.out
    assert "2 workers share this" in " ".join(summary.out.split())
    assert summary.err.count("[cycle_incomplete]") == 1 and "80.0 us, against 10.0 ms" in summary.err
    assert "falls from 10.0 ms" in run("whatif", folder, "--scale", "aten::mm=0").out
    assert "[cycle_incomplete]" in on_page(folder)
    assert cells("notices", "kind", folder) == [("cycle_incomplete",)]
    run("save", folder, "-o", tmp_path / "saved")
    assert counted(folder) == counted(tmp_path / "saved") == [True] * 10 + [False]


def test_diff_takes_a_stub_cycle_for_neither_a_step_nor_warm_up(tmp_path):
    with_stub, plain = cycles(tmp_path / "a", stub(16, 4 * SECOND)), record(tmp_path / "b", steps(2, 5, 0))
    for sides in [(with_stub, plain), (plain, with_stub)]:
        out = run("diff", *sides, "--fail-above", "1").out
        assert "means per step" in out and "5 steps on 2 workers" in out and "warm" not in out.lower()


@pytest.mark.parametrize(
    ("last", "options", "counts"),
    [
        (stub(16, 4 * SECOND, 5000), {}, False),  # the loader's processes take a while to stop
        (stub(16, 4 * SECOND), {"name": "trace_{step}"}, False),
        (steps(16, 1, 4 * SECOND, 500), {}, False),
        (steps(16, 1, 4 * SECOND, launches=2), {"launches": 10}, False),
        (steps(16, 1, 4 * SECOND, launches=10), {"launches": 10}, True),
        (steps(16, 1, 4 * SECOND, 4000), {}, True),
        (steps(2, 1, 4 * SECOND, 500), {}, True),  # another profiler, around other code
    ],
)
def test_which_last_cycles_are_stubs(tmp_path, last, options, counts):
    assert counted(cycles(tmp_path, last, **options)) == [True] * 10 + [counts]


def test_the_kernels_of_a_stub_are_in_no_mean(tmp_path):
    cycles(tmp_path, steps(16, 1, 4 * SECOND, launches=2), launches=10)
    for table in ["step_kernels", "step_gpu", "kernel_classes"]:
        assert len(set(cells(table, "worker", tmp_path))) == 2


def test_cycles_of_one_step_count_after_a_slow_first_one(tmp_path):
    for events in [steps(2, 1, 0, 500_000), steps(5, 1, SECOND), steps(8, 1, 2 * SECOND), stub(11, 3 * SECOND)]:
        record(tmp_path, events)
    assert counted(tmp_path) == [True, True, True, False]


def test_a_stub_counts_only_if_it_is_asked_for(tmp_path):
    cycles(tmp_path, stub(16, 4 * SECOND))
    assert counted(tmp_path, "--step", "16") == [True]
    assert counted(tmp_path, "--from", "1s") == [True] * 5 + [False]


def test_each_rank_is_measured_against_its_own_cycles(tmp_path):
    cycles(tmp_path, stub(16, 4 * SECOND), rank=0)
    cycles(tmp_path, stub(16, 4 * SECOND), rank=1, pid=4001)
    record(tmp_path, steps(16, 1, 4 * SECOND, 500), pid=4002)
    assert counted(tmp_path) == ([True] * 10 + [False]) * 2 + [True]
    assert "several_launches" not in run(tmp_path).err


@needs_mpi
def test_mpi_gives_the_same(tmp_path):
    cycles(tmp_path, stub(16, 4 * SECOND))
    record(tmp_path, steps(2, 5, 20 * SECOND), pid=4100)
    assert run_ranks(2, tmp_path) == run(tmp_path, program=RELEASE)


# ---- Several launches


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"pid": 4100}),
        ({}, {"pid": 3000}),
        ({"rank": 0}, {"rank": 0, "host": "other"}),
        ({"name": "w.{stamp}.pt.trace"}, {"name": "w.{stamp}.pt.trace", "pid": 4100}),
    ],
)
def test_a_second_launch_is_warned_of(tmp_path, first, second):
    record(tmp_path, steps(2, 5, 0), **first)
    record(tmp_path, steps(2, 5, 20 * SECOND), **second)
    assert run(tmp_path).err.count("[several_launches]") == 1


@pytest.mark.parametrize(
    ("first", "second", "number", "at"),
    [
        ({}, {}, 2, 20 * SECOND),  # one process profiles twice
        ({}, {"pid": 4001}, 2, 1000),  # side by side
        ({}, {"pid": 4001}, 2, SECOND // 2),
        ({}, {"pid": 4001, "host": "other"}, 2, 20 * SECOND),  # clocks may differ
        ({"rank": 0}, {"rank": 1, "pid": 4001}, 2, 20 * SECOND),
        ({"rank": 0}, {"rank": 0, "pid": 4100}, 500, 20 * SECOND),  # a restart that counts on
        ({"name": "actor"}, {"name": "learner", "pid": 4001}, 2, 20 * SECOND),
    ],
)
def test_one_launch_is_not(tmp_path, first, second, number, at):
    record(tmp_path, steps(2, 5, 0), **first)
    record(tmp_path, steps(number, 5, at), **second)
    assert run(tmp_path).err == ""


def test_two_launches_are_on_the_page_and_pass_no_gate(tmp_path):
    once, twice = record(tmp_path / "once", steps(2, 5, 0)), record(tmp_path / "twice", steps(2, 5, 0))
    record(twice, steps(2, 5, 20 * SECOND), pid=4100)
    assert "[several_launches]" in on_page(twice)
    assert cells("notices", "kind", twice) == [("several_launches",)]
    run("save", twice, "-o", tmp_path / "saved")
    for sides in [(once, twice), (twice, once), (once, tmp_path / "saved")]:
        assert "holds several launches" in run("diff", *sides, "--fail-above", "5", status=1).err
    assert run("diff", once, twice, "--fail-above", "5", "--one-run").err == ""

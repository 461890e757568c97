"""`diff`: the time of a step that lies outside every op."""

import json

import pytest

from support.program import FIXTURES, run, table
from support.traces import call, kernel, kineto, label, op, span, step, write

UNNAMED = "(outside every op)"


def frame(name, ts, dur, tid=1):
    return span(name, ts, dur, "python_function", tid=tid)


def scoring(ts, length, line=9):
    """A function that spends most of its time in a built-in one."""
    return [frame(f"train.py({line}): top5", ts, length), frame("<built-in function sorted>", ts + 2, length - 4)]


def loop(lengths_us, between=lambda ts, length: [], marked=True, **members):
    """Each step has an op of 100 µs, then so much time outside ops, and then an op of 10 µs."""
    events, ts = [], 0
    for number, length in enumerate(lengths_us):
        events += [step(number, ts, length + 110)] if marked else []
        events += [op("aten::mm", ts, 100), *between(ts + 100, length), op("aten::add", ts + 100 + length, 10)]
        ts += length + 110
    return kineto([*events, span("PyTorch Profiler (0)", 0, ts, "Trace", tid=9)], **members)


@pytest.fixture
def sides(tmp_path):
    def write_sides(before, after):
        for side, workers in (("before", before), ("after", after)):
            for number, content in enumerate(workers):
                write(tmp_path / side / f"rank{number}.json", content)
        return tmp_path / "before", tmp_path / "after"

    return write_sides


def rows(paths, *options):
    found = json.loads(run("diff", *paths, "-f", "json", *options).out)
    return [(row["name"], row["before_ns"] / 1000, row["after_ns"] / 1000, row["verdict"]) for row in found]


def outside(paths):
    return rows(paths, "-t", "outside_ops")


def test_without_stacks_it_is_one_row_that_leads(sides):
    paths = sides([loop([20] * 4)], [loop([50, 70, 60, 60])])
    assert rows(paths)[0] == (UNNAMED, 20, 60, "grew")
    assert "with_stack=True" in run("diff", *paths, "--fail-above", 5, status=3).out


def test_with_stacks_the_function_leads_though_its_line_moved(sides):
    def with_idle_thread(ts, length):
        return [*scoring(ts, length, line=12), frame("queue.py(154): get", ts + 1, length - 2, tid=2)]

    paths = sides([loop([300] * 4, scoring)], [loop([20] * 4, with_idle_thread)])
    assert outside(paths) == [("train.py(12): top5", 300, 20, "shrank")]
    out = run("diff", *paths).out
    assert "top5" in out.split("Shrank")[1].splitlines()[2] and "with_stack" not in out
    saved = paths[0].with_suffix(".tracelode")
    run("save", paths[0], "-o", saved)
    assert run("diff", saved, paths[1]).out == out


def test_a_run_that_was_saved_without_these_rows_has_the_unnamed_one(sides):
    saved = FIXTURES / "stored/1/graphs.tracelode"
    other_us = max(row["other_ns"] for row in table("step_means", saved)) / 1000
    _, after = sides([], [loop([900_000] * 4, scoring)])
    assert outside((saved, after)) == [(UNNAMED, pytest.approx(other_us, abs=0.002), 900_000, "grew")]
    assert "save any saved run again" in " ".join(run("diff", saved, after).out.split())


def test_totals_have_it_too(sides):
    paths = sides([loop([20] * 4, scoring, marked=False)], [loop([60] * 4, scoring, marked=False)])
    assert rows(paths)[0] == ("train.py(9): top5", 80, 240, "grew")


@pytest.mark.parametrize("before", [[loop([20] * 4)], [loop([20] * 4, scoring), loop([20] * 4)]])
def test_stacks_on_only_some_workers_are_no_change(sides, before):
    assert outside(sides(before, [loop([20] * 4, scoring)] * len(before))) == [(UNNAMED, 20, 20, "same")]


def test_what_ops_labels_and_the_device_cover_is_not_counted(sides):
    def covered(ts, length):
        launch = [call(ts - 5, 2, ts), kernel("gemm", ts, 30, ts)]
        return [*scoring(ts, length), *launch, label("log", ts + 40, 10), call(ts + 60, 15, 0, name="cudaFree")]

    paths = sides([loop([20] * 4, scoring)], [loop([100] * 4, covered)])
    assert outside(paths) == [("train.py(9): top5", 20, 45, "grew"), ("cudaFree", 0, 15, "grew")]


def test_functions_of_one_name_claim_no_line(sides):
    def twice(ts, length):
        return [frame("net.py(5): forward", ts, 10), frame("net.py(50): forward", ts + 10, length - 10)]

    assert outside(sides([loop([20] * 4, twice)], [loop([50] * 4, twice)])) == [("net.py: forward", 20, 50, "grew")]


def test_noise_is_not_called_change(sides):
    def once(ts, length):
        return scoring(ts, length) + ([frame("log.py(1): flush", ts + 3, 8)] if ts == 100 else [])

    paths = sides([loop([20, 60, 30, 50], scoring)], [loop([60, 30, 70, 40], once)])
    assert outside(paths) == [("train.py(9): top5", 40, 48, "noise"), ("log.py(1): flush", 0, 2, "noise")]


def test_slight_rows_are_shown_only_when_asked_for(sides):
    def slight(ts, length):
        return [frame("a.py(1): long", ts, length - 1), frame("a.py(7): brief", ts + length - 1, 1)]

    paths = sides([loop([5000] * 4, slight)], [loop([6000] * 4, slight)])
    assert "brief" not in str(rows(paths)) and "brief" in str(outside(paths))


def test_a_rank_that_waits_outside_ops_does_not_outrank_the_cause(sides):
    def waiting(ts, length):
        return [frame("train.py(3): sync", ts, length), frame("<built-in method wait of Work>", ts, length)]

    def late(ts, length):
        return scoring(ts, length - 5) + waiting(ts + length - 5, 5)

    paths = sides([loop([20] * 4, waiting), loop([20] * 4, late)], [loop([90] * 4, waiting), loop([90] * 4, late)])
    assert outside(paths) == [("train.py(9): top5", 15, 85, "grew"), ("<built-in method wait of Work>", 5, 5, "same")]


def test_spans_leave_out_the_profilers_own_and_match_across_addresses(sides):
    def method(address):
        return lambda ts, length: [frame(f"<built-in method tolist of Tensor object at {address}>", ts, length)]

    found = rows(sides([loop([20] * 4, method("0x7f10"))], [loop([60] * 4, method("0x7e88"))]), "-t", "spans")
    assert [row for row in found if row[3] != "same"] == [
        ("<built-in method tolist of Tensor object at 0x7e88>", 20, 60, "grew")
    ]

"""`diff`: figures for a step, the worker that counts, noise, and the gate."""

import json
import statistics

import pytest

from support.program import run
from support.traces import call, kernel, kineto, label, op, span, step, write


def training(forward_us, wait_us=10, dims=(8,)):
    """A step for each duration of `forward`."""
    events, ts = [], 0
    for number, length in enumerate(forward_us):
        events += [step(number, ts, length + wait_us), op("forward", ts, length, **{"Input Dims": [dims]})]
        events += [call(ts, 2, number + 1), kernel("gemm", ts + 3, 20, number + 1)]
        events += [label("gloo:all_reduce", ts + length, wait_us, tid=2)]
        ts += length + wait_us
    return kineto(events)


def sides(tmp_path, before, after):
    for side, workers in (("before", before), ("after", after)):
        for number, content in enumerate(workers):
            write(tmp_path / side / f"rank{number}.json", content)
    return tmp_path / "before", tmp_path / "after"


def rows(paths, columns, *options):
    found = json.loads(run("diff", *paths, "-f", "json", *options).out)
    return [tuple(row[column] for column in columns.split()) for row in found]


def test_figures_are_for_a_step_however_many_there_are(tmp_path):
    before, after = [100, 104, 96], [150, 150, 151, 149, 150]
    paths = sides(tmp_path, [training([900, *before])], [training(after, dims=(16,))])
    noise_ns = 3000 * sum(statistics.variance(each) / len(each) for each in (before, after)) ** 0.5
    assert rows(paths, "table name before_ns after_ns noise_ns calls_after verdict shape_after") == [
        ("operators", "forward", 98000, 148000, round(noise_ns), 1, "grew", "[[16]]"),
        ("kernels", "gemm", 20000, 20000, 0, 1, "same", None),
        ("operators", "gloo:all_reduce", 10000, 10000, 0, 1, "same", None),
    ]
    assert rows(paths, "name", "--table", "kernels") == [("gemm",)]
    assert run("diff", *paths).out.startswith("A step is slower: +50.0 µs (+45.5%)  110 µs → 160 µs")


def test_those_who_wait_do_not_outrank_the_cause(tmp_path):
    paths = sides(tmp_path, [training([100] * 3)], [training([100] * 3, wait_us=210), training([300] * 3)])
    assert rows(paths, "name change_ns", "-t", "operators") == [("forward", 200000), ("gloo:all_reduce", 0)]


@pytest.mark.parametrize(
    ("after", "threshold", "status"),
    [([120] * 4, 5, 3), ([120] * 4, "20%", 0), ([60, 200, 70, 190], 5, 0), ([50] * 4, 0, 0), ([120], 5, 3)],
)
def test_the_gate_needs_both_the_threshold_and_the_noise(tmp_path, after, threshold, status):
    paths = sides(tmp_path, [training([100] * 4)], [training(after)])
    assert run("diff", *paths, "--fail-above", threshold, status=status).out.startswith("A step ")


def test_the_gate_never_passes_on_nothing(tmp_path):
    paths = sides(tmp_path, [[span("a", 0, 0)]], [[span("a", 0, 0)]])
    assert "no figure" in run("diff", *paths, "--fail-above", 5, status=1).err
    paths = sides(tmp_path, [training([100])], [training([100])])
    write(tmp_path / "after/rank1.pt.trace.json", "")
    assert "could not be read" in run("diff", *paths, "--fail-above", 5, status=1).err
    assert "a number of 0 or more" in run("diff", *paths, "--fail-above", "1,5", status=2).err


def test_without_steps_on_both_sides_totals_of_spans_are_compared(tmp_path):
    after = [span("forward", 0, 70), span("<b>|new", 50, 30, tid=2)]
    paths = sides(tmp_path, [training([100, 100])], [after])
    assert rows(paths, "table name change_ns noise_ns verdict", "-m", "forward|new|gemm") == [
        ("spans", "<b>|new", 30000, None, "appeared"),
        ("spans", "gemm", -40000, None, "vanished"),
        ("spans", "forward", -126000, None, "shrank"),
    ]
    comment = run("diff", *paths, "-f", "markdown").out
    assert "220 µs → 80.0 µs" in comment and "must do the same work" in comment and r"| \<b\>\|new |" in comment


def test_versions_in_paths_do_not_make_new_names(tmp_path):
    def trace(release, version, layer):
        names = [
            f"run - /srv/releases/{release}/app.rb",
            f"call - /gems/rack-{version}/lib/rack.rb",
            f"f/layer{layer}/dot",
        ]
        return [[span(name, 10 * i, 5) for i, name in enumerate(names)]]

    paths = sides(tmp_path, trace("20240131", "2.2.8", "1.0"), trace("20240207", "3.0.1.beta", "1.1"))
    assert rows(paths, "verdict") == [("appeared",), ("same",), ("same",), ("vanished",)]


def test_stack_samples_are_compared_by_share(tmp_path):
    paths = sides(tmp_path, ["main;a 900\nmain;b 100\n"], ["main;a 1400\nmain;b 600\n"])
    noise_pct = round(300 * (0.1 * 0.9 / 1000 + 0.3 * 0.7 / 2000) ** 0.5, 2)
    assert rows(paths, "name before_pct after_pct change_pct noise_pct")[0] == ("b", 10, 30, 20, noise_pct)
    assert "the share of b grew by +20.0 points" in run("diff", *paths, "--fail-above", 15, status=3).err
    run("diff", *paths, "--fail-above", 25)
    write(tmp_path / "trace.json", training([100]))
    assert "before has stack samples" in run("diff", paths[0], tmp_path / "trace.json", status=1).err


def test_a_change_cannot_hide_behind_another_run_or_kind(tmp_path):
    for side, length_us in (("before", 100), ("after", 200)):
        write(tmp_path / side / "small/rank0.json", training([length_us] * 4))
        write(tmp_path / side / "large/rank0.json", training([900] * 4))
    paths = (tmp_path / "before", tmp_path / "after")
    assert "holds 2 runs" in run("diff", *paths).err
    assert "holds 2 runs" in run("diff", *paths, "--fail-above", 5, status=1).err
    run("diff", *paths, "--run", "small", "--fail-above", 5, status=3)
    run("diff", *paths, "--run", "large", "--fail-above", 5)
    write(tmp_path / "after/large/app.folded", "main;work 5\n")
    assert "several kinds" in run("diff", *paths, "--run", "large", "--fail-above", 5, status=1).err


def test_a_step_marker_that_matches_nothing_is_a_warning(tmp_path):
    path = write(tmp_path / "rank0.json", training([100] * 4))
    assert "marker_unmatched" in run("table", "steps", path, "--step-marker", "backward").err
    assert run("table", "steps", path, "--step-marker", "forward").err.count("warning") == 0

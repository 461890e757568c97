"""`diff`: figures for a step, the worker that counts, noise, and the gate."""

import json
import statistics

import pytest

from support.program import run
from support.stacks import message, pprof, stackprof
from support.traces import call, kernel, kineto, label, op, span, step, write


def training(forward_us, wait_us=10, dims=(8,), pause_us=0, **members):
    """A step for each duration of `forward`."""
    events, ts = [], 0
    for number, length in enumerate(forward_us):
        events += [step(number, ts, length + wait_us), op("forward", ts, length, **{"Input Dims": [dims]})]
        events += [call(ts, 2, number + 1), kernel("gemm", ts + 3, 20, number + 1)]
        events += [label("gloo:all_reduce", ts + length, wait_us, tid=2)]
        ts += length + wait_us + pause_us
    return kineto(events, **members)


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
    [([120] * 4, 5, 3), ([120] * 4, "20%", 0), ([60, 200, 70, 190], 5, 3), ([50] * 4, 0, 0), ([120], 5, 3)],
)
def test_the_gate_needs_both_the_threshold_and_the_noise(tmp_path, after, threshold, status):
    paths = sides(tmp_path, [training([100] * 4)], [training(after)])
    assert run("diff", *paths, "--fail-above", threshold, status=status).out.startswith("A step ")


def test_the_gate_never_passes_on_nothing(tmp_path):
    paths = sides(tmp_path, [[span("a", 0, 0)]], [[span("a", 0, 0)]])
    assert "has nothing to compare" in run("diff", *paths, "--fail-above", 5, status=1).err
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


def test_stack_samples_can_be_compared_by_share(tmp_path):
    paths = sides(tmp_path, ["main;a 900\nmain;b 100\n"], ["main;a 1400\nmain;b 600\n"])
    noise_pct = round(300 * (0.1 * 0.9 / 1000 + 0.3 * 0.7 / 2000) ** 0.5, 2)
    assert rows(paths, "name before_pct after_pct change_pct noise_pct", "--shares")[0] == ("b", 10, 30, 20, noise_pct)
    assert "the share of b grew by +20.0 points" in run("diff", *paths, "--shares", "--fail-above", 15, status=3).err
    run("diff", *paths, "--shares", "--fail-above", 25)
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


def gate(paths, status, *options):
    """The gate at 5% gives this status, from the traces and from saved runs. Returns the first result."""
    result = run("diff", *paths, "--fail-above", 5, *options, status=status)
    saved = [path.with_suffix(".tracelode") for path in paths]
    for path, file in zip(paths, saved, strict=True):
        run("save", path, "-o", file)
    assert run("diff", *saved, "--fail-above", 5, *options, status=status).out == result.out
    return result


def test_a_stall_cannot_excuse_itself_or_hide_its_cure(tmp_path):
    steady = [100, 101, 99, 100] * 5
    paths = sides(tmp_path, [training(steady)], [training([100, 101, 99, 5000] * 5)])
    out = gate(paths, 3).out
    assert out.startswith("A step is slower") and "in some steps" in out
    ((change_ns, noise_ns, baseline_noise_ns),) = rows(paths, "change_ns noise_ns baseline_noise_ns", "-m", "forward")
    assert baseline_noise_ns < change_ns < noise_ns
    assert gate(paths[::-1], 0).out.startswith("A step is faster")


def test_growth_within_the_baselines_noise_passes_with_a_warning(tmp_path):
    paths = sides(tmp_path, [training([60, 140, 70, 130])], [training([120] * 4)])
    assert "passes only because the baseline's steps vary" in gate(paths, 0).err


@pytest.mark.parametrize(
    ("before", "after", "status", "named"),
    [
        ([], [5000] * 3, 3, "After, steps 0 to 2 (15.0 ms) look like warm-up"),
        ([900], [900, 900], 3, "After, step 1 (910 µs) looks like warm-up"),
        ([400], [9000], 3, "After, step 0 (9.01 ms) looks like warm-up"),
        ([900], [], 0, "Before, step 0 (910 µs) looks like warm-up"),
        ([900], [300], 0, "the remaining warm-up"),
        ([300], [330], 0, "After, step 0 (340 µs) looks like warm-up"),
        ([900], [1200], 0, None),
    ],
)
def test_warm_up_is_dropped_alike_on_both_sides(tmp_path, before, after, status, named):
    paths = sides(tmp_path, [training(before + [100] * 9)], [training(after + [100] * 9)])
    out = gate(paths, status).out
    assert out.startswith("A step is slower") == (status == 3)
    assert named in out if named else "warm-up" not in out
    if named:
        assert named in run("diff", *paths, "-f", "csv").err


def test_a_shorter_warm_up_of_more_steps_passes(tmp_path):
    paths = sides(tmp_path, [training([3000] + [100] * 19)], [training([400, 400] + [100] * 18)])
    assert "counts in the total" not in gate(paths, 0).out


def test_time_between_steps_cannot_hide_a_slowdown(tmp_path):
    paths = sides(tmp_path, [training([100] * 5, pause_us=10)], [training([100] * 5, pause_us=130)])
    result = gate(paths, 3)
    assert "a step changed by +120 µs (+100.0%)" in result.out and "time between steps" in result.err
    run("diff", *paths, "--step-marker", "forward", "--fail-above", 5)


@pytest.mark.parametrize("side", [0, 1])
def test_the_gate_refuses_damaged_input(tmp_path, side):
    whole = json.dumps({"traceEvents": [span("a", 10 * i, 10) for i in range(100)]})
    contents = [[whole], [whole]]
    contents[side] = [whole[: len(whole) // 2]]
    paths = sides(tmp_path, *contents)
    assert "is damaged [input_cut_short]" in gate(paths, 1).err
    assert run("diff", *paths, "-f", "markdown").out.startswith("**Take care:**")


def test_the_gate_misses_no_rank(tmp_path):
    ranks = [training([100] * 4, rank=rank) for rank in range(2)]
    paths = sides(tmp_path, ranks, ranks[:1])
    assert "only 1 of the job's 2 ranks" in gate(paths, 1).err
    run("diff", *paths, "--rank", 0, "--fail-above", 5)


def test_totals_that_are_cut_at_one_time_do_not_pass(tmp_path):
    paths = sides(tmp_path, [[span("a", 0, 100)]], [[span("a", 0, 900)]])
    assert "--to cuts both" in run("diff", *paths, "--to", "50us", "--fail-above", 5, status=1).err


def jobs(tmp_path, names, before, after, content=lambda length: [span("Frontend", 0, length)]):
    for side, lengths in (("before", before), ("after", after)):
        for name, length in zip(names, lengths, strict=False):
            write(tmp_path / side / f"{name}.json", content(length))
    return tmp_path / "before", tmp_path / "after"


@pytest.mark.parametrize("names", [("main", "node2", "util"), ("f1", "f2", "f3"), ("app/a", "lib/a", "lib/b")])
def test_the_files_of_a_build_are_summed(tmp_path, names):
    paths = jobs(tmp_path, names, [900, 200, 200], [900, 800, 800])
    assert "1.30 ms → 2.50 ms" in gate(paths, 3).out
    assert rows(paths, "name before_ns after_ns calls_after") == [("Frontend", 1300000, 2500000, 3)]
    assert gate(paths[::-1], 0).out.startswith("The run is faster")


def test_a_file_that_is_split_is_no_faster_and_is_named(tmp_path):
    paths = jobs(tmp_path, ("a", "b", "c"), [900], [400, 400, 400])
    assert "Only the total after includes b, c." in gate(paths, 3).out


@pytest.mark.parametrize(
    ("names", "content"),
    [
        (("rank0", "rank1"), lambda length: [span("work", 0, length)]),
        (("left", "right"), lambda length: training([length] * 3)),
        (("box_11.1700000000001", "box_12.1700000000002"), lambda length: kineto([op("f", 0, length)])),
    ],
)
def test_ranks_are_not_summed(tmp_path, names, content):
    assert "is unchanged" in gate(jobs(tmp_path, names, [900], [900, 900], content), 0).out


def test_separate_programs_with_steps_are_summed(tmp_path):
    def content(length):
        return kineto([step(i, i * length, length) for i in range(3)] + [op("f", 0, 5)])

    assert "1.00 ms → 1.40 ms" in gate(jobs(tmp_path, ("bert", "resnet"), [900, 100], [900, 500], content), 3).out


def test_a_fix_leads_a_diff_of_stacks_and_passes(tmp_path):
    paths = sides(tmp_path, ["main;parse;scan 900\nmain;draw 100\n"], ["main;parse;scan 90\nmain;draw 103\n"])
    out = gate(paths, 0).out
    assert out.startswith("The profile is lighter: -807 samples (-80.7%)")
    assert out.index("Shrank") < out.index("scan") < out.index("Grew") < out.index("With callees") < out.index("parse")
    assert rows(paths, "name self_before self_after self_change total_change after_pct unit verdict") == [
        ("draw", 100, 103, 3, 3, 53.37, "samples", "noise"),
        ("main", 0, 0, 0, -807, 0, "samples", "same"),
        ("parse", 0, 0, 0, -810, 0, "samples", "same"),
        ("scan", 900, 90, -810, -810, 46.63, "samples", "shrank"),
    ]


def test_a_uniform_slowdown_of_stacks_trips(tmp_path):
    paths = sides(tmp_path, ["main;a 900\nmain;b 100\n"], ["main;a 1530\nmain;b 170\n"])
    assert "the profile grew by +700 samples (+70.0%)" in gate(paths, 3).err
    gate(paths, 0, "--shares")


def test_shares_see_growth_that_is_spread_over_callees(tmp_path):
    def profile(weight):
        return "main;rest 9000\n" + "".join(f"main;render;part{i} {weight}\n" for i in range(20))

    paths = sides(tmp_path, [profile(50)], [profile(200)])
    assert "the share of render with its callees grew" in gate(paths, 3, "--shares").err


def test_idle_samples_cannot_hide_a_slowdown(tmp_path):
    paths = sides(tmp_path, ["main;work 100\n(idle) 900\n"], ["main;work 300\n(idle) 700\n"])
    assert "Idle samples are left out" in gate(paths, 3).out
    gate(paths[::-1], 0, "--shares")


def timed(count, period_ns, event="cpu"):
    """A pprof profile of so many samples. Its strings are "", "work", "samples", "count", and then these two."""
    period = [(6, event), (6, "nanoseconds"), (11, message((1, 4), (2, 5))), (12, period_ns)]
    return pprof([(("work",), count)]) + message(*period)


def test_samples_are_weighed_by_their_periods(tmp_path):
    paths = sides(tmp_path, [timed(1000, 10**6)], [timed(200, 10**7)])
    assert gate(paths, 3).out.startswith("The profile is slower: +1.00 s (+100.0%)")
    assert rows(paths, "self_before self_after unit") == [(10**9, 2 * 10**9, "ns")]
    gate(paths[::-1], 0)
    paths = sides(tmp_path, [timed(1000, 10**6)], [pprof([(("work",), 10**9)], types=(("cpu", "nanoseconds"),))])
    assert "is unchanged" in gate(paths, 0).out


@pytest.mark.parametrize(("count", "lost", "status"), [(1000, 10, 0), (600, 900, 1), (2000, 900, 3)])
def test_lost_samples_do_not_make_a_run_quick(tmp_path, count, lost, status):
    before, after = (json.loads(stackprof([(("work",), each)])) for each in (1000, count))
    gate(sides(tmp_path, [json.dumps(before)], [json.dumps({**after, "missed_samples": lost})]), status)


def test_profiles_of_different_events_are_not_judged(tmp_path):
    paths = sides(tmp_path, [timed(1000, 10**6, "wall")], [timed(500, 10**6)])
    assert "different things: wall and cpu" in gate(paths, 1).err


def test_options_for_other_inputs_are_refused(tmp_path):
    paths = sides(tmp_path, [training([100])], [training([100])])
    assert "needs stack samples" in run("diff", *paths, "--shares", status=2).err
    assert "two experiments" in run("diff", *paths, "--metric", "wall_ns", status=2).err


def test_a_heading_counts_the_noise_of_only_the_rows_that_are_not_shown(tmp_path):
    def trace(**lengths_us):
        events = [step(i, 1000 * i, 1000) for i in range(4)]
        for tid, (name, lengths) in enumerate(lengths_us.items(), 2):
            events += [op(name, 1000 * i, length, tid=tid) for i, length in enumerate(lengths)]
        return [kineto([*events, *(op("all", 1000 * i, 1000) for i in range(4))])]

    before = trace(wild=[100, 500, 100, 500], steady=[10] * 4, mild=[10, 30, 10, 30])
    paths = sides(tmp_path, before, trace(wild=[150, 550, 150, 550], steady=[20] * 4, mild=[11, 31, 11, 31]))
    assert "Grew  the top 1 of 3; not shown: 1 beyond noise, 1 within\n" in run("diff", *paths, "--limit", 1).out
    assert "Grew  the top 2 of 3; not shown: 1 within noise\n" in run("diff", *paths, "--limit", 2).out

"""Experiment folders as an input, and their statistics."""

import gzip
import json
from collections import defaultdict

import pytest

from support.program import CORPUS, cells, needs_corpus, run, table
from support.results import HEADER, read_csv, write_results

MS = 1_000_000
OLD = [100 * MS + i * MS for i in (3, 0, 4, 1, 5, 2)]
NEW = [value + 10 * MS for value in OLD]


def near(text):
    return None if text == "" else pytest.approx(float(text), rel=1e-9, abs=1e-12 if float(text) == 0 else 0)


def test_a_clear_difference_is_found(tmp_path):
    write_results(tmp_path, {"old": OLD, "new": NEW})
    (row,) = table("comparisons", tmp_path)
    assert (row["baseline"], row["subject"], row["verdict"], row["effect"]) == ("old", "new", "differs", "large")
    assert (row["p"], row["shift"], row["ratio"]) == (pytest.approx(2 / 924), 10 * MS, 112.5 / 102.5)
    assert 1 < row["ratio_low"] < row["ratio"] < row["ratio_high"]
    out = run(tmp_path).out
    assert "2 subjects · 12 runs" in out
    assert "differs  1.098" in out


def test_three_runs_are_too_few_whatever_the_gap(tmp_path):
    write_results(tmp_path, {"old": [1, 2, 3], "new": [100, 200, 300]})
    assert cells("comparisons", "verdict enough_runs ratio_low", tmp_path) == [("no difference shown", False, None)]
    assert "Too few runs: 3 against 3" in run(tmp_path).out


def test_p_is_adjusted_for_all_comparisons(tmp_path):
    write_results(tmp_path / "two", {"a": [1, 2, 3, 4], "b": [5, 6, 7, 8]})
    write_results(tmp_path / "three", {"a": [1, 2, 3, 4], "b": [5, 6, 7, 8], "c": [1, 2, 3, 4]})
    assert cells("comparisons", "run subject verdict p_adjusted", tmp_path) == [
        ("three", "b", "no difference shown", pytest.approx(4 / 70)),
        ("three", "c", "no difference shown", 1),
        ("two", "b", "differs", pytest.approx(2 / 70)),
    ]


def test_failed_runs_are_counted_and_outliers_are_kept(tmp_path):
    write_results(tmp_path, {"a": [900 * MS, None, *OLD]})
    assert cells("metrics", "runs failed outliers slow_first max", tmp_path) == [(7, 1, 1, True, 900 * MS)]
    assert cells("runs", "status outlier", tmp_path)[:3] == [("ok", True), ("failed", None), ("ok", False)]
    out = run(tmp_path).out
    assert "of which 1 failed" in out
    assert "the first run is far above the rest" in out


def test_drift_is_mentioned(tmp_path):
    write_results(tmp_path, {"warming": [(100 + i) * MS for i in range(20)], "steady": OLD * 3})
    assert cells("metrics", "drift", tmp_path)[0] == (1,)
    out = run(tmp_path).out
    assert "warming: its values rise" in out
    assert "steady:" not in out


def test_browsers_and_devices_are_compared_for_the_first_subject(tmp_path):
    arms = [(d, s, b) for d in ("p1", "p2") for s in ("x", "y") for b in ("chrome", "opera")]
    rows = [f"{i},{i + 1},{d},{s},{b},1,ok,android,cpu_pct,5" for i, (d, s, b) in enumerate(arms)]
    (tmp_path / "runs.csv").write_text("\n".join([HEADER, *rows, "0,1,p1,x,chrome,1,ok,conditions,level,9"]))
    assert cells("comparisons", "device subject browser baseline", tmp_path) == [
        ("p1", "x", "opera", "chrome"),
        ("p1", "y", "chrome", "x"),
        ("p1", "y", "opera", "x"),
        ("p2", "x", "chrome", "p1"),
        ("p2", "x", "opera", "chrome"),
        ("p2", "y", "chrome", "x"),
        ("p2", "y", "opera", "x"),
    ]


def test_diff_compares_each_subject_across_two_experiments(tmp_path):
    before = write_results(tmp_path / "before", {"same": OLD, "slowed": OLD, "gone": OLD})
    after = write_results(tmp_path / "after", {"same": OLD, "slowed": NEW})
    rows = json.loads(run("diff", before, after, "--format", "json").out)
    assert [(row["name"], row["after"], row["verdict"]) for row in rows] == [
        ("slowed: wall_ns", 112.5 * MS, "differs"),
        ("same: wall_ns", 102.5 * MS, "no difference shown"),
    ]
    assert "wall_ns of slowed grew" in run("diff", before, after, "--fail-above", 5, status=3).err
    assert "102 ms  112 ms" in run("diff", before, after, "--fail-above", 10).out
    run("diff", after, before, "--fail-above", 0)
    few = write_results(tmp_path / "few", {"slowed": NEW[:1]})
    assert "too few" in run("diff", before, few, "--fail-above", 5, status=1).err
    assert "no metric in common" in run("diff", before, write_results(tmp_path / "other", {"x": OLD}), status=1).err


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "semicolons": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "capitals": lambda text: text.replace(HEADER, HEADER.upper()).encode(),
    "reals": lambda text: text.replace(",1,ok,", ",1.0,ok,").replace(",2,ok,", ",2E+00,ok,").encode(),
    "moved": lambda text: "".join(",".join(line.partition(",")[::-2]) + "\n" for line in text.splitlines()).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "sorted": lambda text: "\n".join([HEADER, *sorted(text.splitlines()[1:], reverse=True)]).encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_results_read_the_same_however_they_were_saved(tmp_path, way):
    path = write_results(tmp_path, {'é "a"': [1.5, 2.5, 2], "'=b": [4.25, 3, 7]}) / "runs.csv"
    clean = table("metrics", tmp_path)
    assert [row["subject"] for row in clean] == ['é "a"', "=b"]
    path.write_bytes(SAVED[way](path.read_text()))
    assert table("metrics", tmp_path) == clean


@pytest.mark.parametrize(
    "row", ["2,3,local,a,,3,ok,time,wall_ns,1,5", "2,3,local,a,,3,ok,ti", "0,1,local,a,,1,ok,time,wall_ns,9"]
)
def test_a_bad_row_is_skipped_with_a_warning(tmp_path, row):
    path = write_results(tmp_path, {"a": [1, 2]}) / "runs.csv"
    size = path.stat().st_size
    path.write_text(path.read_text() + row)
    assert cells("metrics", "runs max", tmp_path) == [(2, 2)]
    assert f"runs.csv: byte {size}: " in run(tmp_path, "--strict", status=1).err


def test_what_profilers_left_is_no_run_of_its_own(tmp_path):
    write_results(tmp_path, {"a": [1]})
    (tmp_path / "data/local/a/traces").mkdir(parents=True)
    (tmp_path / "data/local/a/traces/t.json").write_text('[{"ph":"X","name":"f","ts":1,"dur":2,"pid":1,"tid":1}]')
    assert cells("workers", "format", tmp_path) == [("experiment",)]
    assert cells("workers", "format", tmp_path / "data") == [("chrome",)]


def test_android_runner_files_are_matched_with_runs_by_time(tmp_path):
    runs = "".join(
        f'<run runId="{i}"><device>p</device><path>https://a.b/?x&amp;y</path><browser>chrome</browser>'
        f"<runCount>{i + 1}</runCount></run>"
        for i in (1, 0)
    )
    (tmp_path / "progress.xml").write_text(
        f"<experiment><configHash>0</configHash><runsToRun/><runsDone>{runs}</runsDone></experiment>"
    )
    folder = tmp_path / "data/p/https-a-b-x-y/chrome/android"
    folder.mkdir(parents=True)
    (folder / "Aggregated.csv").write_text("android_cpu\n99\n")
    (folder / "B_2023.07.02_100000.csv").write_text("datetime,cpu\nMon,10\nMon,20\n")
    (folder / "A_2023.07.02_110000.csv").write_text("datetime,cpu\nMon,40\n")
    assert cells("runs", "run_id metric value", tmp_path) == [(1, "cpu_pct", 15), (0, "cpu_pct", 40)]
    (folder / "A_2023.07.02_120000.csv").write_text("datetime,cpu\nMon,40\n")
    assert "has 3 files for 2 runs" in run(tmp_path).err


@needs_corpus
def test_statistics_match_the_corpus(tmp_path):
    samples = defaultdict(lambda: defaultdict(list))
    for row in read_csv(CORPUS / "statistics/samples.csv"):
        samples[row["case"]][row["group"]].append(row["value"])
    for case, groups in samples.items():
        write_results(tmp_path / case, groups)
    metrics = {(row["run"], row["subject"]): row for row in table("metrics", tmp_path)}
    for expected in read_csv(CORPUS / "statistics/summary.csv"):
        row = metrics[expected.pop("case"), expected.pop("group")]
        assert {name: row[{"n": "runs"}.get(name, name)] for name in expected} == {
            name: near(value) for name, value in expected.items()
        }
    comparisons = {row["run"]: row for row in table("comparisons", tmp_path)}
    for file, columns in {
        "welch": "difference t:welch_t df:welch_df p:welch_p low:difference_low high:difference_high",
        "pairs": "n_a:baseline_runs n_b:runs u_a:u p cliffs_delta shift",
        "bootstrap": "median_ratio:ratio low:ratio_low high:ratio_high",
    }.items():
        for expected in read_csv(CORPUS / f"statistics/{file}.csv"):
            for column in columns.split():
                names = column.split(":")
                assert comparisons[expected["case"]][names[-1]] == near(expected[names[0]]), (expected["case"], column)


@needs_corpus
@pytest.mark.parametrize("name", ["pixel3", "galaxyj7-milliamps"])
def test_android_runner_folders_match_the_corpus(name):
    folder = CORPUS / "android/results" / name
    found = defaultdict(list)
    for row in table("runs", folder):
        found[row["subject"].replace(".", "-"), row["metric"]].append(row["value"])
    expected = [row for row in read_csv(CORPUS / "android/expected/batterymanager.csv") if row["file"].startswith(name)]
    assert len(expected) == 50
    for row in sorted(expected, key=lambda row: row["file"]):
        for metric in ("avg_power_w", "energy_simple_j", "energy_trapz_j"):
            assert found[row["file"].split("/")[3], metric].pop(0) == near(row[metric])
    assert ("taken as mA" in run(folder).err) == (name != "pixel3")


def test_the_gate_misses_no_subject_and_takes_a_saved_baseline(tmp_path):
    before = write_results(tmp_path / "before", {"a": OLD, "b": OLD})
    run("save", before, "-o", tmp_path / "saved")
    run("diff", tmp_path / "saved", before, "--fail-above", 5)
    run("diff", tmp_path / "saved", write_results(tmp_path / "slow", {"a": OLD, "b": NEW}), "--fail-above", 0, status=3)
    after = write_results(tmp_path / "after", {"a": OLD})
    with (after / "runs.csv").open("a") as file:
        file.write("99,99,local,b,,1,failed,time,,\n")
    assert "b has no successful run" in run("diff", before, after, "--fail-above", 5, status=1).err


def experiments(tmp_path, before, after):
    """Two experiments of the subject `app`, from a list of values for each "profiler/metric"."""
    for side, metrics in (("before", before), ("after", after)):
        lines = [
            f"{i},{i + 1},local,app,,{i + 1},{'timeout' if value is None else 'ok'},"
            f"{name.replace('/', ',', 1)},{value or 0}"
            for name, values in metrics.items()
            for i, value in enumerate(values)
        ]
        (tmp_path / side).mkdir(exist_ok=True)
        (tmp_path / side / "runs.csv").write_text("\n".join([HEADER, *lines, ""]))
    return tmp_path / "before", tmp_path / "after"


def gate(paths, status, *options):
    return run("diff", *paths, "--fail-above", 5, *options, status=status)


def times(factor, values=OLD):
    return [value * factor for value in values]


DIRECTIONS = {
    "higher": "throughput tokens_per_s requestsPerSecond ops/s mb_s bytes_per_s qps GFLOPS hit_pct accuracy ops_per_j "
    "instructions_per_cycle throughput_mb widgets_higher_is_better",
    "lower": "wall_ns p99_ms latency ns_per_op time_per_step_ms bytes_per_op errors_per_s cache_misses instructions "
    "cost_per_hour gc_per_s cycles_per_instruction peak_rss_bytes energy_j loss seconds score_lower_is_better",
    None: "widgets battery_life_s processed_bytes hit_ns error_score",
}


def test_a_metrics_name_gives_its_direction(tmp_path):
    expected = {name: better for better, names in DIRECTIONS.items() for name in names.split()}
    values = {f"metrics/{name}": [1] for name in expected}
    rows = json.loads(run("diff", *experiments(tmp_path, values, values), "-f", "json").out)
    assert {row["metric"]: row["better"] for row in rows} == expected
    assert [row["unit"] for row in rows if row["metric"] in ("tokens_per_s", "mb_s")] == [None, None]


def test_the_gate_fails_halved_throughput_and_passes_doubled(tmp_path):
    paths = experiments(tmp_path, {"metrics/throughput": OLD}, {"metrics/throughput": times(0.5)})
    result = gate(paths, 3)
    assert "throughput of app fell" in result.err and "worse" in result.out
    assert "better" in gate(paths[::-1], 0).out
    gate(paths, 0, "--lower-is-better", "thr*")
    run("save", paths[0], "-o", tmp_path / "saved")
    gate((tmp_path / "saved", paths[1]), 3)


def test_the_gate_does_not_guess_a_direction(tmp_path):
    paths = experiments(tmp_path, {"metrics/widgets": OLD}, {"metrics/widgets": times(2)})
    for each in (paths, paths[::-1]):
        assert "--higher-is-better" in gate(each, 1).err
    gate(paths, 0, "--higher-is-better", "widgets")
    gate(paths, 3, "--lower-is-better", "metrics/*")
    gate((paths[0], paths[0]), 0)


def test_the_gate_judges_the_chosen_metrics(tmp_path):
    before = {"time/wall_ns": OLD, "time/peak_rss_bytes": OLD}
    paths = experiments(tmp_path, before, {"time/wall_ns": times(0.5), "time/peak_rss_bytes": times(2)})
    gate(paths, 3)
    assert "peak_rss" not in gate(paths, 0, "--metric", "wall_ns").out
    assert "no metric matches 'wall'" in gate(paths, 1, "--metric", "wall").err


def test_a_fix_may_use_more_cores_or_more_of_the_kernel(tmp_path):
    names = ("time/wall_ns", "time/user_ns", "time/system_ns", "process/cpu_pct")
    before, after = (dict(zip(names, map(times, row), strict=True)) for row in ((9, 8, 1, 1), (2, 3, 2, 4)))
    paths = experiments(tmp_path, before, after)
    gate(paths, 0)
    gate(paths, 3, "--metric", "system_ns")


def test_stalls_in_some_runs_trip_and_one_wild_run_does_not(tmp_path):
    paths = experiments(tmp_path, {"time/wall_ns": OLD * 3}, {"time/wall_ns": OLD * 2 + OLD[:3] + [5000 * MS] * 3})
    assert "the mean wall_ns of app grew" in gate(paths, 3).err
    gate(experiments(tmp_path, {"time/wall_ns": OLD * 3}, {"time/wall_ns": [*OLD * 3, 5000 * MS]}), 0)


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        ({"time/wall_ns": [*OLD, None], "metrics/qps": OLD}, "1 of the 7 runs of app failed or timed out"),
        ({"time/wall_ns": OLD}, "qps of app has no value afterwards"),
        ({"time/wall_ns": OLD, "metrics/qps": [1]}, "qps of app fell, and the runs are too few"),
    ],
)
def test_the_gate_does_not_pass_what_was_not_measured(tmp_path, after, reason):
    assert reason in gate(experiments(tmp_path, {"time/wall_ns": OLD, "metrics/qps": OLD}, after), 1).err


def test_the_gate_refuses_damaged_results(tmp_path):
    paths = experiments(tmp_path, {"time/wall_ns": OLD}, {"time/wall_ns": OLD})
    with (paths[1] / "runs.csv").open("a") as file:
        file.write("9,10,local,app,,10,ok,ti")
    assert "is damaged [row_malformed]" in gate(paths, 1).err


def test_doubled_throughput_is_better(tmp_path):
    write_results(tmp_path, {"old": [1, *OLD], "new": times(2)}, "tokens_per_s")
    assert cells("comparisons", "verdict better outcome", tmp_path) == [("differs", "higher", "better")]
    out = run(tmp_path).out
    assert "better" in out and "tokens_per_s" in out and "the first run is far below the rest" in out

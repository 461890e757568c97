"""What is compared with what, and how the verdicts are told: in words, and as Markdown."""

import json
import signal

import pytest

from support.experiments import listed, start, values, write, write_config
from support.program import EXAMPLES, cells, run
from support.results import read_csv, write_results

MS = 1_000_000
TIMES = [(100 + i) * MS for i in (3, 0, 4, 1, 5, 2, 6)]


def times(factor):
    return [value * factor for value in TIMES]


def compare(folder, *words):
    return run("run", "--compare", *words, "--repetitions", 1, "-o", "out", cwd=folder)


def baselines(folder):
    rows = cells("comparisons", "metric subject baseline", folder / "out")
    return {subject: baseline for metric, subject, baseline in rows if metric == "wall_ns"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], {"a n=6": "a n=1", "b n=1": "a n=1", "b n=6": "a n=6"}),
        (["--baseline", "b"], {"b n=6": "b n=1", "a n=1": "b n=1", "a n=6": "b n=6"}),
        (["--baseline", "2"], {"b n=6": "b n=1", "a n=1": "b n=1", "a n=6": "b n=6"}),
        (["--baseline", "n=6"], {"a n=1": "a n=6", "b n=1": "a n=1", "b n=6": "a n=6"}),
        (["--baseline", "b n=6"], {"b n=1": "b n=6", "a n=1": "b n=1", "a n=6": "b n=6"}),
    ],
)
def test_like_is_compared_with_like(tmp_path, options, expected):
    compare(tmp_path, "true {n}", "true x {n}", "--name", "a", "-n", "b", "--parameter", "n=1,6", *options)
    assert baselines(tmp_path) == expected


def test_one_parameter_differs_at_a_time_also_around_exclusions(tmp_path):
    keys = {"subjects": {"a{m}{n}": "true", "b{m}{n}": "true"}, "parameters": {"m": [1, 2], "n": [1, 2]}}
    exclude = [{"subject": "a{m}{n}", "m": 1, "n": 2}]
    run("run", write_config(tmp_path, type="local", repetitions=1, exclude=exclude, **keys), "-o", tmp_path / "out")
    assert baselines(tmp_path) == {"a21": "a11", "a22": "a21", "b11": "a11", "b12": "b11", "b21": "a21", "b22": "a22"}


def test_parameters_are_columns_and_may_hold_commas(tmp_path):
    done = compare(tmp_path, "printf '%s\\n' {v} >> log", "-n", "p", "--parameter", r"v=a\,b,c\d\\,=e\,")
    expected = ["a,b", "c\\d\\", "=e,"]
    assert sorted((tmp_path / "log").read_text().split()) == sorted(expected)
    rows = cells("metrics", "command parameters", tmp_path / "out")[:3]
    assert [(command, json.loads(text)) for command, text in rows] == [("p", {"v": value}) for value in expected]
    assert read_csv(tmp_path / "out/subjects.csv")[0]["parameter_v"] == "a,b"
    heading, first = done.out.partition("Measurements")[2].splitlines()[1:3]
    assert (heading.split()[-2:], first.split()[-2:]) == (["subject", "v"], ["p", "a,b"])


@pytest.mark.parametrize(
    ("given", "warning"),
    [
        ("n=1, 2", "its spaces are kept"),
        ("n=1..3,8", "'1..3' is used as a single value"),
        ("n =1", "no command has {n }"),
    ],
)
def test_a_likely_slip_in_a_parameter_is_named(given, warning):
    assert warning in run("run", "--compare", "echo {n}", "--parameter", given, "--dry-run").err
    assert "warning" not in run("run", "--compare", "echo {n}", "--parameter", "n=a..b,c d", "--dry-run").err


def test_causes_are_against_the_subjects_own_baseline(tmp_path):
    for n in (1, 2, 3):
        write(tmp_path / f"{n}.json", json.dumps([{"ph": "X", "name": "f", "ts": 0, "dur": n, "pid": 1, "tid": 1}]))
    line = 'cp {n}.json "$TRACELODE_TRACES"'
    compare(tmp_path, line, "-n", "{n}s", "--parameter", "n=1..3", "--baseline", "n=2", "--profiler", "traces")
    assert cells("causes", "subject baseline change_ns", tmp_path / "out") == [("3s", "2s", 1000), ("1s", "2s", -1000)]


def test_a_baseline_without_values_is_replaced_and_an_unknown_one_is_named(tmp_path):
    write_results(tmp_path, {"a": TIMES, "b": TIMES, "c": [None]})
    write(tmp_path / "subjects.csv", "subject,baseline\na,c\nb,c\nc,\n")
    assert cells("comparisons", "subject baseline", tmp_path) == [("b", "a")]
    write(tmp_path / "subjects.csv", "subject,baseline,parameter_n\na,c,1\nb,c,2\nc,,1\n")
    assert cells("comparisons", "subject baseline", tmp_path) == []
    write(tmp_path / "subjects.csv", "subject,baseline\na,B\nb,\nc,\n")
    assert "the baseline 'B' is none of its subjects" in run(tmp_path).err
    write(tmp_path / "subjects.csv", "Subject;Baseline;Parameter n\na;;1\nc;a;2\n")
    assert "subjects.csv lacks 'b'" in run(tmp_path).err
    assert cells("metrics", "parameters", tmp_path)[0] == ('{"n":"1"}',)


def test_a_command_that_exits_with_an_error_is_timed_and_one_that_crashes_is_not(tmp_path):
    lines = "true", "exit 1", "exit 255", "kill -TERM $$", "./none"
    out = compare(tmp_path, *lines, "--ignore-failure").out
    assert cells("metrics", "runs nonzero failed", tmp_path / "out")[:5] == [
        (1, 0, 0),
        *[(1, 1, 0)] * 2,
        *[(0, 0, 1)] * 2,
    ]
    assert baselines(tmp_path) == {"exit 1": "true", "exit 255": "true"}
    assert "exit 1: 1 of 1 runs exited with a status other than 0" in out
    assert len(read_csv(tmp_path / "out/Aggregated_Results_Time.csv")) == 3


def test_the_gate_takes_no_new_error_for_a_gain(tmp_path):
    before, after = (write_results(tmp_path / name, {"a": TIMES}) for name in ("before", "after"))
    write(after / "runs.csv", (after / "runs.csv").read_text().replace(",ok,", ",nonzero,"))
    assert "7 of the 7 runs of a exited with an error" in run("diff", before, after, "--fail-above", 5, status=1).err
    run("diff", after, after, "--fail-above", 5)


@pytest.mark.parametrize(
    ("metric", "other", "sentence"),
    [
        ("wall_ns", times(2.8), "a is 2.8 times as fast as b (95% interval 2.7 to 2.9)."),
        ("wall_ns", times(0.8), "b is 1.25 times as fast as a (95% interval 1.2"),
        ("wall_ns", TIMES, "No difference in time is shown between b and a (95% interval -2.9% to +"),
        ("energy_j", times(0.25), "a has 4.0 times the energy of b"),
        ("widgets", times(30), "b has 30 times the widgets of a"),
        ("widgets", times(0), "b has less widgets than a."),
    ],
)
def test_a_verdict_is_told_in_words(tmp_path, metric, other, sentence):
    assert sentence in run(write_results(tmp_path, {"a": TIMES, "b": other}, metric)).out


def test_markdown_is_fit_for_a_pull_request(tmp_path):
    write_results(tmp_path, {"x|y 1": times(2), "`z` 1": TIMES, "x|y 2": times(2)})
    rows = "x|y 1,,x|y {n},1", "`z` 1,x|y 1,`z` {n},1", "x|y 2,x|y 1,x|y {n},2"
    write(tmp_path / "subjects.csv", "\n".join(["subject,baseline,command,parameter_n", *rows]))
    assert run(tmp_path, "--format", "markdown").out.splitlines()[:10] == [
        "- `` `z` 1 `` is 2.0 times as fast as `x|y 1` (95% interval 1.9 to 2.1).",
        "- No difference in time is shown between `x|y 2` and `x|y 1` (95% interval -2.9% to +3.0%).",
        "- Of all 3, `` `z` 1 `` has the lowest median time, 103 ms.",
        "",
        "| Subject | n | Median wall | Mean ± σ | Min … max | Runs | Ratio (95% interval) | Verdict |",  # noqa: RUF001
        "|---|---|--:|--:|--:|--:|--:|---|",
        r"| `x\|y {n}` | `1` | 206 ms | 206 ms ± 4.32 ms | 200 ms … 212 ms | 7 |  | baseline |",
        r"| `` `z` {n} `` | `1` | 103 ms | 103 ms ± 2.16 ms | 100 ms … 106 ms | 7 | 0.50 (0.49 to 0.51) | **faster** |",
        r"| `x\|y {n}` | `2` | 206 ms | 206 ms ± 4.32 ms | 200 ms … 212 ms | 7 | 1.000 (0.971 to 1.030) "
        "| no difference shown |",
        "",
    ]
    assert "is not an experiment" in run(EXAMPLES / "straggler", "--format", "markdown", status=2).err


def test_run_prints_the_markdown_of_its_folder(tmp_path):
    out = compare(tmp_path, "true", "true x", "--format", "markdown").out
    assert out == run("out", "-f", "markdown", cwd=tmp_path).out
    assert "Median wall" in out.partition("<details>")[0] and "Median user" in out.partition("<details>")[2]


# ---- The journal

# Each run notes which file progress.xml is. The fourth kills tracelode, once.
WATCHER = "ls -i out/*.xml >> seen; test $(wc -l < seen) != 4 || kill -KILL $PPID"


@pytest.fixture
def killed(tmp_path):
    config = write_config(tmp_path, type="local", subjects={"a": WATCHER}, repetitions=6, profilers={"process": {}})
    with start(config, "-o", tmp_path / "out") as process:
        process.communicate()
    assert process.returncode == -signal.SIGKILL
    return tmp_path / "out"


def test_runs_are_committed_without_rewriting_the_plan(killed):
    assert len(set((killed.parent / "seen").read_text().splitlines())) == 1
    assert "<runsDone>\n  </runsDone>" in (killed / "progress.xml").read_text()
    before = values(killed, "wall_ns")
    with (killed / ".progress-log").open("a") as log:
        log.write("4 3 clo")
    run("run", "--resume", killed)
    assert len(before) == 3 and values(killed, "wall_ns")[:3] == before
    assert (listed(killed), len((killed.parent / "seen").read_text().splitlines())) == (list(range(6)), 7)
    assert not (killed / ".progress-log").exists()


def test_a_log_that_progress_xml_has_overtaken_does_no_harm(killed):
    log = (killed / ".progress-log").read_text()
    run("run", "--resume", killed)
    before = values(killed, "wall_ns")
    write(killed / ".progress-log", log)
    run("run", "--resume", killed)
    assert values(killed, "wall_ns") == before


def test_a_log_of_another_plan_is_refused(killed):
    write(killed / ".progress-log", "3 5 closed\n")
    assert "does not fit the progress.xml" in run("run", "--resume", killed, status=1).err

"""`whatif` against simulated jobs in which the change was really made, and its answers to bad questions."""

import csv
import functools
import io
import json
import random
import re

import pytest

from support.job_faults import SCENARIOS
from support.job_simulator import GEMM, LOADER, Change
from support.mpi import needs_mpi, run_ranks
from support.program import EXAMPLES, FIXTURES, RELEASE, run, table
from support.saved_files import Graphs
from support.traces import call, kernel, kineto, op, span, step, write

STRAGGLER = EXAMPLES / "straggler"
STATED_AND_SKEWED = {"sync_events": True, "skew_us": 250_000, "ranks_per_host": 1}


@functools.cache
def saved(folder):
    run("save", folder, "-o", folder.with_suffix(".tracelode"))
    return folder.with_suffix(".tracelode")


def steps(*words):
    return json.loads(run("whatif", *words, "--format", "json").out)


def assert_predicts(rows, before, after):
    """Each step is right to within a point of the measured one."""
    assert [row["before_ns"] for row in rows] == pytest.approx(before.steps_ns, rel=0.001)
    assert [row["after_ns"] for row in rows] == pytest.approx(after.steps_ns, abs=before.step_ns / 100)


def text(*words, **options):
    return " ".join(run("whatif", *words, **options).out.split())


# ---- Against the truth

CHANGES = [
    ("healthy-ddp", Change({"feed_forward": 0.5, "attention": 1.5})),
    ("healthy-ddp", Change({GEMM: 2}, on=(1, 3))),
    ("healthy-ddp", Change({"attention": 0.2}, on=(0,))),  # the others hold it back
    ("healthy-ddp", Change({LOADER: 100})),
    ("healthy-ddp", Change({"aten::_fused_adamw_": 40}, on=(1,))),  # after the step's last meeting
    ("healthy-ddp", Change(network=60)),  # hidden until then
    ("healthy-ddp", Change(device=0.02)),  # the host takes over
    ("healthy-ddp", Change(host=40)),
    ("decoy-one-rank-logs", Change({"log_metrics": 0})),
    ("decoy-one-rank-logs", Change(device=0.5)),  # which uncovers the logging
    ("healthy-tensor", Change(device=1.5, on=(2,))),
    ("healthy-tensor", Change(host=2, device=0.5, network=0)),
    ("healthy-1f1b", Change({"aten::mm": 2}, on=(0,))),
    ("healthy-1f1b", Change(network=20)),
    ("pageable-copy", Change(device=0.5)),  # copies stay as they are
    ("host-sync", Change(host=0.25)),
]


@pytest.mark.parametrize("fields", [{}, STATED_AND_SKEWED], ids=["inferred", "stated-and-skewed"])
@pytest.mark.parametrize(("name", "change"), CHANGES, ids=[f"{n} {' '.join(c.arguments())[-30:]}" for n, c in CHANGES])
def test_it_predicts_the_changed_job(job, name, change, fields):
    rows = steps(saved(job(name, **fields)), *change.arguments())
    assert_predicts(rows, SCENARIOS[name].run(**fields), SCENARIOS[name].changed(change, **fields))


@pytest.mark.parametrize(
    "name",
    [
        "slow-op",
        "slow-host",
        "uneven-sequences",
        "heavy-last-stage",
        "slow-step",
        "exposed-all-reduce",
        "small-kernels",
    ],
)
def test_it_predicts_the_mended_twin(job, name):
    scenario = SCENARIOS[name]
    assert scenario.gain_pct() > 5
    assert_predicts(steps(job(name), *scenario.whatif), scenario.run(), scenario.run(mended=True))


def test_every_form_of_a_run_gives_the_same(job, tmp_path):
    folder, change = job("healthy-tensor", **STATED_AND_SKEWED), ["--scale", "attention=3", "--on", "1", "--network", 2]
    merged = tmp_path / folder.name / "merged.json"
    merged.parent.mkdir()
    run("export", folder, "-f", "chrome", "-o", merged)
    expected = run("whatif", folder, *change, "-j", 1)
    assert "a loss of" in expected.out
    assert run("whatif", saved(folder), *change, "-j", 3) == expected
    assert steps(merged, *change) == steps(folder, *change)


@needs_mpi
def test_mpi_gives_the_same(job):
    for words in ([job("healthy-tensor"), "--even", "--device", 0.5], [saved(job("healthy-ddp")), "--host=9", "-fcsv"]):
        assert run_ranks(3, "whatif", *words) == run("whatif", *words, program=RELEASE)


def test_a_findings_command_shows_its_gain(job):
    finding = table("findings", job("slow-op"))[0]
    rows = steps(job("slow-op"), *finding["command"].split()[3:])
    gain_ns = sum(row["before_ns"] - row["after_ns"] for row in rows) / len(rows)
    assert gain_ns == pytest.approx(finding["gain_ns"], rel=0.02)


# ---- What it prints


def write_plain(path, count=3, name="a=b"):
    """Steps of 1 ms on one thread, with 600 us in one op and 300 us in another."""
    events = [
        event
        for n in range(count)
        for event in (step(n, 1000 * n, 1000), op(name, 1000 * n, 600), op("rest", 1000 * n + 600, 300))
    ]
    return write(path / "t.json", kineto(events)).parent


def test_text(tmp_path):
    folder = write_plain(tmp_path / "plain")
    assert text(folder, "--scale", "a=b=0.25") == (
        "plain 3 steps of 1 worker, replayed "
        "A step falls from 1.00 ms to 550 µs: a gain of 450 µs (45.0%). "
        "What limits it after the change the longest parts of the replayed critical path "
        "300 µs 54.5% host rest 150 µs 27.3% host a=b 100 µs 18.2% gap (outside every op) "
        "How far to trust it "
        "The critical path of a typical step stays on one thread, so no wait had to be inferred."
    )
    assert "rises from 1.00 ms to 1.90 ms: a loss of 900 µs (90.0%)" in text(folder, "--scale=rest=2", "--scale=rest=2")
    assert "stays at 1.00 ms: no gain and no loss" in text(folder, "--network", 0)
    assert "a gain of 1.00 ms (100.0%)" in text(folder, "--host", 0)


def test_names_cannot_act_on_the_terminal(tmp_path):
    folder = write_plain(tmp_path / "\x1b[2J", name="\x1b[31m")
    assert "\x1b" not in text(folder, "--host", 2) + run("whatif", folder, "--scale=[31m=1", status=1).err


def test_formats_have_every_step(tmp_path):
    folder = write_plain(tmp_path / "=plain", count=25)
    words = ["whatif", folder, "--scale", "rest=0", "--format"]
    rows = list(csv.reader(io.StringIO(run(*words, "csv", "--verbatim").out)))
    assert rows[0] == ["run", "step", "before_ns", "after_ns", "workers"]
    assert rows[1:] == [["=plain", str(n), "1000000", "700000", "1"] for n in range(25)]
    assert "'=plain" in run(*words, "csv").out
    assert run(*words, "markdown").out.count("700 µs") == 25
    assert [row["step"] for row in steps(folder, "--host", 2, "--step", "3-4")] == [3, 4]


def test_it_says_what_is_inferred(job):
    def inferred(**fields):
        found = re.search(r"(\d+) of them (is|are) inferred", text(saved(job("healthy-tensor", **fields)), "--host", 1))
        return int(found[1]) if found else 0

    assert inferred() > inferred(**STATED_AND_SKEWED)
    assert "inferred" in run("whatif", saved(job("healthy-tensor")), "--host=1", "-f", "csv").err


def test_missing_ranks_are_a_caveat(job):
    words = [job("healthy-ddp"), "--rank", "0-2", "--device", 0.5]
    assert "The run has traces of 3 of the 4 ranks" in text(*words)
    result = run("whatif", *words, "-f", "json")
    assert re.search("warning: .*3 of the 4 ranks", result.err)
    assert {row["workers"] for row in json.loads(result.out)} == {3}


def test_ranks_of_a_saved_run_are_replayed_alone_and_without_a_note(job):
    words = ["--rank", "0-2", "--device", 0.5, "-f", "json"]
    result = run("whatif", saved(job("healthy-ddp")), *words)
    assert {row["workers"] for row in json.loads(result.out)} == {3}
    assert "all its workers" not in result.err


def test_a_limit_is_mostly_on_a_rank_only_if_that_has_more_of_it():
    def rank_of(name, *words):
        (line,) = (line for line in run("whatif", STRAGGLER, *words).out.splitlines() if f" {name}" in line)
        return line.partition("mostly on ")[2]

    assert rank_of("augment", "--host", 1) == "rank1"
    assert rank_of("augment", "--scale", "augment=0", "--on", 1) == "rank0"
    assert rank_of("aten::convolution_backward", "--scale", "augment=0", "--on", 1) == ""
    assert rank_of("aten::convolution_backward", "--scale", "aten::convolution_backward=9", "--on", 1) == "rank1"


def test_several_runs(tmp_path):
    for name in "abc":
        write_plain(tmp_path / name, name=f"op_{name}")
    assert text(tmp_path, "--host", 0.5).count("a gain of 500 µs") == 3
    result = run("whatif", tmp_path, "--scale", "op_b=0", "-f", "json")
    assert {row["run"] for row in json.loads(result.out)} == {"b"}
    assert re.findall(r"warning: (\w) is left out", result.err) == ["a", "c"]
    assert "none of the runs" in run("whatif", tmp_path, "--scale", "op_x=0", status=1).err
    write_plain(tmp_path / "d")
    assert text(tmp_path, "--host", 1.5).count("1.00 ms 1.50 ms -50.0%") == 4
    assert "a loss of" in text(tmp_path, "--host", 1.5, "--run", "d")


# ---- Questions without an answer


def test_factors_as_people_type_them(tmp_path):
    folder = write_plain(tmp_path)
    for scale in ("rest=.5", "rest=5e-1", "rest=+0.50 ", "rest = 0.5"):
        assert steps(folder, "--scale", scale)[0]["after_ns"] == 850_000


@pytest.mark.parametrize(
    "factor", ["-1", "-0", "nan", "inf", "0,5", "1000001", "1e999", "", "2x", "50%", "0x2", "1.2.3"]
)
def test_bad_factors(factor):
    for words in ([f"--device={factor}"], ["--scale", f"augment={factor}"]):
        message = run("whatif", STRAGGLER, *words, status=2).err
        assert "needs a factor from 0 to 1000000" in message and f"not '{factor}'" in message
        assert ("no comma" in message) == ("," in factor)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "needs a change"),
        (["--on", "1"], 2, "needs a change"),
        (["--scale", "augment"], 2, "needs NAME=FACTOR"),
        (["--scale", "=2"], 2, "needs NAME=FACTOR"),
        (["--even", "--on", "3-1"], 2, "--on needs numbers"),
        (["--even", "--on", "2-7"], 1, "--on selects none"),
        (["--scale", "augment=0", "--scale", "aten:addmm=0"], 1, "'aten:addmm'; did you mean 'aten::addmm'?"),
        (["--scale", "xyzzy=0"], 1, "'xyzzy'. The nearest is '"),
    ],
)
def test_bad_questions(words, status, message):
    result = run("whatif", STRAGGLER, *words, "-f", "csv", status=status)
    assert message in result.err and not result.out


def test_nothing_to_replay(tmp_path):
    for path in (write(tmp_path / "a.json", [span("a", 0, 5)]), write(tmp_path / "a.folded", "main;f 3\n")):
        assert "nothing to replay" in run("whatif", path, "--scale", "a=0", status=1).err


def test_a_run_that_an_earlier_release_saved():
    assert "save the run again" in run("whatif", FIXTURES / "stored/1/run.tracelode", "--even", status=1).err


def test_damaged_graphs(job, tmp_path):
    """The checksum is made right, so that the damage reaches the replay. Some of it only changes a figure."""
    original = saved(job("healthy-tensor", steps=2, layers=1)).read_bytes()
    graphs, chance, path = Graphs(original), random.Random(1), tmp_path / "x.tracelode"
    words = ["--even", "--scale", "attention=0.5", "--host", 3]
    assert len(graphs.places) == 4
    assert text(write(path, graphs.file_with({})), *words) == text(write(path, original), *words)
    outcomes = set()
    for attempt in range(40):
        graph = chance.choice(graphs.places)
        places = chance.sample(graph[:80] if attempt % 4 == 0 else graph, 1 + attempt % 3)
        write(path, graphs.file_with({at: graphs.contents[at] ^ 1 << chance.randrange(8) for at in places}))
        result = run("whatif", path, *words, status=None)
        assert (result.status, "damaged" in result.err) == (1, True) or "A step" in result.out, result.err
        outcomes.add(result.status)
    assert outcomes == {0, 1}


def test_completion_knows_it():
    assert run("completion", "bash", "--", "whatif", "--net").out.startswith("--network")


def test_the_time_before_the_main_thread_starts_is_no_host_work(tmp_path):
    """Starting the profiler takes a second here, and another thread is the first to launch."""
    start = 1_000_000
    events = [span("start_trace", 0, start - 10, "python_function", tid=3)]
    events += [op("aten::copy_", start, 20, tid=2), call(start + 5, 5, 1, tid=2), kernel("copy", start + 15, 10, 1)]
    events += [op("aten::add", start + 100 * i, 90) for i in range(1, 10)]
    [row] = steps(write(tmp_path / "w.json", kineto(events)), "--host", "2")
    assert row["before_ns"] < row["after_ns"] <= 2 * row["before_ns"]

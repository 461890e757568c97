"""A page has the warnings and notes that the terminal gives about the figures. web/test has how it shows them."""

import json
import re

import pytest

from support.jobs import simulate
from support.pages import caveats_of, everything_in, packs_of, runs_in, serving
from support.program import run
from support.results import write_results
from support.traces import kineto, span, write

SPANS = [span(f"f{i}", 10 * i, 9) for i in range(20)]


def on_page(done):
    packs = packs_of(done.out)
    return [text for text, _ in caveats_of(packs["index"], packs["0/contents"])]


def plain(message):
    """The page names a file by its last part and a side by its title, and writes whole sentences."""
    return re.sub(r"^take care: |^\S*/| \((before|after)\)|\.$", "", message.lower())


def assert_says_the_same(done, shown, count):
    said = [
        plain(line) for line in re.findall(r"^tracelode: (?:\w+: )?(?!removed )(?!note: )(.*)", done.err, re.MULTILINE)
    ]
    assert len(said) == count, done.err
    assert [line for line in said if line not in map(plain, shown)] == []


def write_job(folder, ranks=2, written=2, **options):
    for rank in simulate(ranks, **options)[:written]:
        write(folder / f"rank{rank.number}.json", kineto(rank.events, rank.number, ranks))
    return folder


def test_losses_and_repairs_in_a_file_and_from_a_server(tmp_path):
    for i in range(22):
        write(tmp_path / f"w{i}.json", json.dumps(SPANS)[:-20])
    write(tmp_path / "open.json", [*SPANS, {"ph": "B", "name": "open", "ts": 1, "pid": 1, "tid": 2}])
    done = run("report", tmp_path, "-o", "-")
    assert_says_the_same(done, on_page(done), 22)
    with serving("serve", tmp_path) as server:
        [(run_id, _)] = runs_in(index := server.get("index")).values()
        assert [text for text, _ in caveats_of(index, server.get(f"{run_id}/contents"))] == on_page(done)


def test_a_run_of_which_nothing_was_read(tmp_path):
    write(tmp_path / "a/w.json", SPANS)
    write(tmp_path / "b/w.json", '{"traceEvents": [{"ph": "X", "na')
    done = run("report", tmp_path, "-o", "-")
    assert_says_the_same(done, on_page(done), 1)
    assert [about for _, about in caveats_of(packs_of(done.out)["index"])] == ["b is not on this page"]


def test_what_had_no_room(tmp_path):
    limit = len(run("report", write(tmp_path / "small.json", SPANS), "-o", "-").raw) + 20_000
    path = write(tmp_path / "wide.json", [span(f"n{i * 7919}", i * 10, 1 + i % 9) for i in range(20_000)])
    done = run("report", path, "--max-size", f"{limit // 1024}K", "-o", "-")
    assert len(done.raw) <= limit
    assert_says_the_same(done, on_page(done), 2)


def test_a_saved_run_that_is_narrowed(tmp_path):
    run("save", write_job(tmp_path / "job"), "-o", tmp_path / "job.tracelode")
    done = run("report", tmp_path / "job.tracelode", "--rank", 1, "-o", "-")
    assert_says_the_same(done, on_page(done), 1)


def test_missing_ranks_and_the_note_of_a_table(tmp_path):
    shown = on_page(run("report", write_job(tmp_path, ranks=4), "-o", "-"))
    assert "2 workers of 4 ranks" in run(tmp_path).out and "2 workers of 4 ranks" in shown[0]
    assert_says_the_same(run("table", "critical_path", tmp_path, "--format", "csv"), shown, 1)
    assert len(shown) == 2


def test_options_that_select_are_named_without_their_patterns(tmp_path):
    words = write_job(tmp_path), "--step", "1-2", "--exclude", "secret*"
    [note] = on_page(run("report", *words, "-o", "-"))
    assert note.endswith(": --step 1-2, --exclude.")
    with serving("serve", *words) as server:
        assert caveats_of(server.get("index")) == [(note, "")]
    assert on_page(run("report", tmp_path, "-o", "-")) == []


@pytest.mark.parametrize(("after", "status"), [("slower", 3), ("several", 1)])
def test_the_answer_of_the_gate(tmp_path, after, status):
    for name in ("job", "several/a", "several/b"):
        write_job(tmp_path / name)
    write_job(tmp_path / "slower", compute=lambda rank, step: 9000)
    done = run("diff", "job", after, "--fail-above", 5, "--format", "html", cwd=tmp_path, status=status)
    assert_says_the_same(done, on_page(done), 1)
    assert len(on_page(done)) == 1


def test_what_run_warned_of(tmp_path):
    words = "--compare", "true", "--repetitions", 1, "--profiler", "metrics", "--output", tmp_path / "out"
    [warning] = re.findall(r"warning: (.*)", run("run", *words, cwd=tmp_path).err)
    assert any(text.startswith(warning) for text in on_page(run("report", tmp_path / "out", "-o", "-")))


def test_caveats_and_verdicts_are_redacted(tmp_path):
    names = "/home/zqalice/bin/old --token=hunter2hunter2", "/home/zqalice/bin/new"
    write_results(tmp_path, {names[0]: [5e7, 6e7, None], names[1]: [1e7, 2e7]})
    write(tmp_path / "experiment.log", f"2026-01-05 10:00:00 warning: {names[0]} has changed\n")
    done = run("report", tmp_path, "-o", "-")
    assert sum("bin/old" in text for text in on_page(done)) == 2
    assert not re.search("zqalice|hunter2", everything_in(done.out))
    assert sum(names[0] in text for text in on_page(run("report", tmp_path, "--keep-private", "-o", "-"))) == 2

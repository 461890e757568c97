"""Tables that outgrow `--memory` go to a file, and no output can tell."""

import json
import resource

import pytest

from support.mpi import needs_mpi, run_ranks
from support.program import ASAN, run

RANKS, NAMES = 24, 1500
TINY = ["--memory", "4M"]  # a worker fits, and the run's tables are many times that
DATE = {"SOURCE_DATE_EPOCH": 0}


def write_ranks(folder, name_of, ranks, count):
    folder.mkdir()
    for rank in range(ranks):
        events = [
            {"ph": "X", "name": name_of(rank, i), "pid": 1, "tid": 1, "ts": 100 * i, "dur": 1 + (7 * i + rank) % 90}
            for i in range(count)
        ]
        (folder / f"rank{rank}.json").write_text(json.dumps(events))
    return folder


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Most names are a rank's own. Every hundredth is long, and on all ranks."""

    def name_of(rank, i):
        return f"op_{rank}_{i}" if i % 100 else f"k{i}<{'Foo<int, 3>, ' * 200}int>"

    return write_ranks(tmp_path_factory.mktemp("memory") / "job", name_of, RANKS, NAMES)


COMMANDS = {
    "summary": ["summary"],
    "merged": ["table", "spans", "--merge", "-f", "csv"],
    "sorted": ["table", "spans", "--sort", "name", "-f", "csv"],
    "save": ["save", "-o", "-"],
    "report": ["report", "-o", "-"],
    "query": ["query", "SELECT count(*), sum(length(name)) FROM spans", "-f", "csv"],
}


@pytest.mark.parametrize("words", COMMANDS.values(), ids=COMMANDS)
def test_output_is_the_same_and_no_file_is_left(job, tmp_path, words):
    free = run(*words, job, "--strict", env=DATE)
    assert free.raw and run(*words, job, "--strict", *TINY, "-j", 3, env={**DATE, "TMPDIR": tmp_path}) == free
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["merged", "sorted", "save", "report"])
def test_tables_that_can_neither_fit_nor_spill_are_refused_by_name(job, tmp_path, command):
    missing = tmp_path / "missing"
    err = run(*COMMANDS[command], job, "--memory", "3M", status=1, env={"TMPDIR": missing}).err
    assert "the tables need more memory than the limit of 3.0 MiB, which --memory sets" in err
    assert f"cannot be kept in {missing}" in err and "warning" not in err


def test_a_file_that_cannot_grow_is_an_error_and_not_a_signal(job, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9 * 2**20, 9 * 2**20))

    done = run(*COMMANDS["report"], job, *TINY, status=1, env={"TMPDIR": tmp_path}, preexec_fn=limit_files)
    assert "File too large" in done.err and "TMPDIR" in done.err


def test_a_saved_run_spills_too(job, tmp_path):
    saved = tmp_path / "job.tracelode"
    run("save", job, "-o", saved)
    assert run(*COMMANDS["merged"], saved, "--memory", "100K") == run(*COMMANDS["merged"], job)
    assert "--memory" in run(*COMMANDS["merged"], saved, *TINY, status=1, env={"TMPDIR": tmp_path / "missing"}).err


def test_tables_share_a_long_name(tmp_path):
    """The names take 2 MB, and there is no folder to spill to. A copy for each table would not fit."""
    job = write_ranks(tmp_path / "job", lambda _, i: f"k{i}_{'x' * 50_000}", 2, 40)
    words = ["save", job, "-o", "-", "--strict", "-j", 1]
    assert run(*words, "--memory", "12M", env={"TMPDIR": tmp_path / "missing"}) == run(*words)


@needs_mpi
def test_ranks_spill_too(job, tmp_path):
    run("save", job, "-o", tmp_path / "alone")
    run_ranks(2, "save", job, "-o", tmp_path / "together", *TINY, program=ASAN)
    assert (tmp_path / "together").read_bytes() == (tmp_path / "alone").read_bytes()

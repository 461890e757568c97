"""A saved run gives what its traces give."""

import gzip

import pytest

from support.mixed import mixed_runs, table_names
from support.program import EXAMPLES, RELEASE, cells, run
from support.traces import write


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The folder of the traces, and one in which the same PATH is their saved file."""
    traces, elsewhere = tmp_path_factory.mktemp("traces"), tmp_path_factory.mktemp("saved")
    mixed_runs(traces / "logs")
    run("save", "logs", "-o", elsewhere / "logs", cwd=traces)
    return traces, elsewhere


def assert_same(saved, *words, **options):
    from_traces, from_file = (run(*words, cwd=folder, **options) for folder in saved)
    assert from_file == from_traces
    return from_file


def test_every_table_is_the_same(saved):
    filled = 0
    for name in table_names():
        found = run("table", name, "logs", "-f", "csv", cwd=saved[1], status=None, program=RELEASE)
        if "raw events" not in found.err:
            assert_same(saved, "table", name, "logs", "-f", "csv", program=RELEASE)
            assert_same(saved, "table", name, "logs", "-f", "csv", "--merge", program=RELEASE)
            filled += found.out.count("\n") > 1
    assert filled > 25


@pytest.mark.parametrize(
    "words",
    [
        ["logs"],
        ["logs", "--run", "straggler"],
        ["logs", "--run", "model"],
        ["logs", "--run", "mixed"],
        ["table", "regions", "logs"],
        ["diff", "logs", "logs", "--run", "gpu", "-f", "csv"],
        ["diff", "logs", "logs", "--run", "mixed", "-f", "csv"],
    ],
)
def test_commands_print_the_same(saved, words):
    assert assert_same(saved, *words).out.count("\n") > 3


def test_its_tables_are_listed(saved):
    from_traces, from_file = (set(run("tables", "logs", "-f", "csv", cwd=folder).out.splitlines()) for folder in saved)
    assert len(from_file) > 200 and from_file < from_traces


def test_losses_are_remembered(saved):
    assert "input_cut_short" in assert_same(saved, "logs", "--strict", status=1).err


@pytest.mark.parametrize("name", ["kernels", "steps"])
@pytest.mark.parametrize("options", [[], ["--merge"]])
def test_workers_can_be_selected(saved, name, options):
    words = ["table", name, "logs", "-f", "csv", "--run", "gpu", "--rank", "0,3", *options]
    from_traces, from_file = (run(*words, cwd=folder) for folder in saved)
    assert from_file.out == from_traces.out and "still cover all its workers" in from_file.err


@pytest.mark.parametrize("words", [["export", "-f", "chrome"], ["--step", 1], ["table", "launch_events"]])
def test_what_needs_events_says_so(saved, words):
    done = run(*words, saved[1] / "logs", status=1)
    assert "not the raw events" in done.err and done.out == ""


def test_it_does_not_repeat_the_traces_beside_it(tmp_path):
    write(tmp_path / "rank0.json.gz", next((EXAMPLES / "straggler").glob("rank0*")).read_bytes())
    run("save", tmp_path, "-o", tmp_path / "run.tracelode")
    assert (
        cells("workers", "worker", tmp_path) == cells("workers", "worker", tmp_path / "run.tracelode") == [("rank0",)]
    )
    run("save", tmp_path, "-o", tmp_path / "run.tracelode")
    assert (
        "one of the inputs" in run("save", tmp_path / "run.tracelode", "-o", tmp_path / "run.tracelode", status=1).err
    )


def test_damage_is_never_read(saved, tmp_path):
    data = (saved[1] / "logs").read_bytes()
    assert run("-", stdin=gzip.compress(data)).out == run("-", stdin=data).out
    middle = len(data) // 2
    for content, message in [
        (data[:-1], "checksum"),
        (data[:12], "checksum"),
        (data[:middle] + bytes([data[middle] ^ 4]) + data[middle + 1 :], "checksum"),
        (data.replace(b"\r\n", b"\n"), "line endings"),
        (data[:14] + b"\x05" + data[15:], "version 2"),
    ]:
        failed = run(write(tmp_path / "x.tracelode", content), status=1)
        assert "x.tracelode: " in failed.err and message in failed.err


def test_the_help_names_every_command_that_reads_it():
    out = run("save", "--help").out
    assert all(f"`{name}`" in out for name in ("summary", "table", "whatif", "diff", "query", "report"))

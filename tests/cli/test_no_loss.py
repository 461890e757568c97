"""An output replaces an earlier output, and never a trace, a part of an input or a folder of the user's."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from support.program import ASAN, ENVIRONMENT, FIXTURES, run
from support.traces import span, write

STORED = FIXTURES / "stored/1"
WRITERS = [["report"], ["save"], *(["export", "-f", name] for name in ("chrome", "folded", "pprof", "speedscope"))]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refused(folder, *args):
    before = contents(folder)
    message = run(*args, status=1).err
    assert "not replaced" in message and contents(folder) == before
    return message


@pytest.fixture
def ranks(tmp_path):
    return [write(tmp_path / f"w/rank{rank}.json", [span("a", 0, 5 + rank)]) for rank in range(3)]


@pytest.mark.parametrize("writer", WRITERS, ids=" ".join)
def test_a_trace_is_not_replaced(tmp_path, ranks, writer):
    assert "first of the inputs" in refused(tmp_path, *writer, "-o", *ranks)
    assert "holds a trace" in refused(tmp_path, *writer, ranks[1], "-o", ranks[0])
    (link := tmp_path / "link").symlink_to(ranks[0])
    refused(tmp_path, *writer, ranks[1], "-o", link)


def test_a_diff_and_a_recording_replace_no_trace(tmp_path, ranks):
    refused(tmp_path, "diff", "-o", *ranks)
    refused(tmp_path, "record", "-o", ranks[0], "--", "touch", tmp_path / "started")


@pytest.mark.parametrize(
    ("writer", "suffix", "text"),
    [(["export", "-f", "folded"], "folded", "a;b 3\n"), (["report"], "json", "\0\0 damaged past knowing")],
)
def test_a_forgotten_name_costs_no_file_of_any_kind(tmp_path, writer, suffix, text):
    files = [write(tmp_path / f"a.{suffix}", text), write(tmp_path / f"b.{suffix}", "a;b 3\n")]
    refused(tmp_path, *writer, "-o", *files)


@pytest.mark.parametrize("name", ["p.speedscope.json", "p.folded", "p.pb.gz"])
def test_a_forgotten_name_costs_none_of_our_own_files(tmp_path, name):
    files = [write(tmp_path / node / name, "") for node in ("n0", "n1")]
    for file in files:
        run("export", STORED / "recording.rbperf", "-o", file)
    refused(tmp_path, "export", "-o", *files)


def test_a_recording_does_not_replace_its_command(tmp_path):
    script = write(tmp_path / "work.sh", "exit 0\n")
    refused(tmp_path, "record", "-o", script, "--", "sh", script)


def test_a_forgotten_name_costs_no_saved_run(tmp_path):
    refused(tmp_path, "save", "-o", *(shutil.copy(STORED / "run.tracelode", tmp_path / f"{n}.tracelode") for n in "ab"))


def test_no_part_of_an_experiment_is_replaced(tmp_path):
    folder = shutil.copytree(STORED / "experiment", tmp_path / "experiment")
    for part in contents(folder):
        refused(tmp_path, "report", folder, "-o", folder / part)
    refused(tmp_path, "save", folder / "runs.csv", "-o", folder / "config.json")
    for _ in range(2):
        run("report", folder, "-o", folder / "report.html")


def test_the_metadata_of_esmf_is_not_replaced(tmp_path, ranks):
    metadata = write(tmp_path / "traceout/metadata", '/* CTF 1.8 */\nenv { esmf_trace_version = "0.6"; };\n')
    assert "part of an ESMF trace" in refused(tmp_path, "report", ranks[0], "-o", metadata)


@pytest.mark.parametrize(
    "writer",
    [
        *WRITERS,
        *(["export", "-f", name] for name in ("flamegraph", "readable", "rbperf", "rbperf-streaming", "events-csv")),
    ],
    ids=" ".join,
)
def test_an_earlier_output_is_replaced(tmp_path, ranks, writer):
    of_spans = writer[-1] in ("chrome", "events-csv")
    source = ranks[0] if of_spans else shutil.copy(STORED / "recording.rbperf", tmp_path / "w/in.json")
    output = write(tmp_path / "w/out.json", "")
    for _ in range(2):
        earlier = output.stat().st_ino
        run(*writer, source, "-o", output)
        assert output.stat().st_ino != earlier


# ---- Parquet


def test_parquet_replaces_only_what_it_wrote(tmp_path, ranks):
    def is_refused(folder):
        before = contents(tmp_path)
        message = run("export", ranks[0], "-f", "parquet", "-o", folder, status=1).err
        return "not just an earlier export" in message and contents(tmp_path) == before

    write(tmp_path / "theirs/lr/run-1.parquet", "PAR1 theirs PAR1")
    assert is_refused(tmp_path / "theirs")
    (ours := tmp_path / "ours").mkdir()
    for _ in range(2):
        run("export", ranks[0], "-f", "parquet", "-o", ours)
    unmarked = shutil.copytree(ours, tmp_path / "unmarked", ignore=shutil.ignore_patterns("_*"))
    assert is_refused(unmarked)
    write(ours / "events/run-mine.parquet", "PAR1 theirs PAR1")
    assert is_refused(ours)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_parquet_export_leaves_nothing(tmp_path, number):
    # It warns of the damage on a full pipe, and so stays in the middle of its work.
    write(tmp_path / "in/w.json", '[{"ph":"X","name":"a","ts":0,"dur":5,"pid":1,"tid":1},{"ph"')
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(writer, b"x")
    os.set_blocking(writer, True)
    with subprocess.Popen(
        [ASAN, "export", tmp_path / "in", "-o", tmp_path / "out.parquet"],
        env=ENVIRONMENT,
        stderr=writer,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as exporter:
        while exporter.poll() is None and not list(tmp_path.glob("out.parquet.partial-*/events")):
            time.sleep(0.01)
        exporter.send_signal(number)
        assert exporter.wait() == -number
    os.close(reader)
    os.close(writer)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]

"""Parquet exports, as DuckDB, pyarrow and, under `make test-spark`, Spark read them."""

import json
import os
import resource
import subprocess
from collections import Counter

import pytest

from support.mixed import mixed_runs
from support.mpi import needs_mpi, run_ranks
from support.program import RELEASE, ROOT, run, table
from support.traces import span, write

PYTHONS = {"duckdb": "readers", "pyarrow": "readers", "spark": "spark"}


@pytest.fixture(params=PYTHONS if "TRACELODE_TEST_SPARK" in os.environ else ["duckdb", "pyarrow"])
def read(request):
    prefix = ROOT / "build" / PYTHONS[request.param]
    if not prefix.exists():
        pytest.skip(f"there is no {request.param}; scripts/install-deps takes it from conda-forge")

    def read_folder(folder):
        command = [prefix / "bin/python", ROOT / "tests/support/readers.py", request.param, folder]
        env = {**os.environ, "TZ": "UTC", "JAVA_HOME": f"{prefix}/lib/jvm", "SPARK_LOCAL_IP": "127.0.0.1"}
        env["PATH"] = f"{prefix}/bin:{env['PATH']}"
        done = subprocess.run(command, capture_output=True, text=True, env=env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return read_folder


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = mixed_runs(tmp_path_factory.mktemp("parquet") / "logs")
    write(folder / "_odd: é*/[a] b%20.json", [span("x", 0, 1)])
    return folder


def comparable(rows, labels):
    """In any order. Labels are text in Parquet, and dates have microseconds."""

    def cell(name, value):
        return value[:26] if name == "origin" and value else str(value) if name in labels else value

    return Counter(tuple(cell(*item) for item in row.items()) for row in rows)


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_table_reads_the_same(logs, tmp_path, read):
    run("export", logs, "-o", tmp_path / "out.parquet")
    found = read(tmp_path / "out.parquet")
    assert len(found) > 30
    columns = json.loads(run("tables", "-f", "json").out)
    for name, rows in found.items():
        raw = name in ("events", "samples", "counters")
        words = ["query", f"SELECT * FROM {name}"] if raw else ["table", name]
        labels = {row["column"] for row in columns if row["table"] == name and row["type"] == "label"}
        expected = json.loads(run(*words, logs, "-f", "json", program=RELEASE).out)
        assert comparable(rows, labels) == comparable(expected, labels), name
    self_ns = sum(row["self_ns"] for row in table("spans", logs / "straggler"))
    assert sum(row["self_ns"] for row in found["events"] if row["run"] == "straggler") == self_ns


def test_many_rows_and_more_names_than_a_dictionary_holds(tmp_path, read):
    events = [
        span(f"{i:0300}" if i % 2 else "same", i, i % 1000 / 1000, **({"i": i} if i % 3 else {}))
        for i in range(140_000)
    ]
    run("export", write(tmp_path / "t.json", events), "-o", tmp_path / "out.parquet", "-j", 3, program=RELEASE)
    (tmp_path / "only").mkdir()
    (tmp_path / "out.parquet/events").rename(tmp_path / "only/events")
    rows = sorted(read(tmp_path / "only")["events"], key=lambda row: row["id"])
    assert [(row["name"], row["start_ns"], json.loads(row["args"] or "null")) for row in rows] == [
        (event["name"], event["ts"] * 1000, event.get("args")) for event in events
    ]


@needs_mpi
def test_each_rank_writes_the_same_parts(logs, tmp_path):
    run("export", logs, "-o", tmp_path / "alone.parquet", program=RELEASE)
    run_ranks(3, "export", logs, "-o", tmp_path / "together.parquet")
    assert files_of(tmp_path / "together.parquet") == files_of(tmp_path / "alone.parquet")


def test_only_an_earlier_export_is_replaced_and_only_by_a_whole_one(logs, tmp_path):
    out = tmp_path / "out.parquet"
    run("export", logs / "gpu", "-o", out)
    run("export", logs / "model", "-o", f"{out}/", "-f", "parquet")
    before = files_of(out)
    assert not (out / "kernels").exists() and (out / "components").exists()
    small = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))  # noqa: E731
    assert "File too large" in run("export", logs / "straggler", "-o", out, status=1, preexec_fn=small).err
    assert files_of(out) == before and list(tmp_path.iterdir()) == [out]
    write(out / "notes.txt", "mine")
    assert "name a new folder" in run("export", logs / "gpu", "-o", out, status=1).err

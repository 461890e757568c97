"""Bad input costs what is bad and no more, and the message says where."""

import gzip
import json
import random
import subprocess

import pytest

from support.program import RELEASE, cells, run, table
from support.traces import call, kernel, kineto, kineto_event, op, span, write

EVENTS = [op("é\\", 0, 9, **{"Input Dims": [[1, 2], []]}), call(1, 2, 1), kernel("k", 4.5, 1e1, 1), op("b", 20, 1)]


def calls_by_worker(folder, **options):
    counts = {}
    for row in table("spans", folder, **options):
        counts[row["worker"]] = counts.get(row["worker"], 0) + row["calls"]
    return counts


@pytest.mark.parametrize("chunk_bytes", ["", 5])
def test_every_prefix_gives_its_whole_events(tmp_path, chunk_bytes):
    text = kineto(EVENTS, rank=0)
    ends = [text.index(kineto_event(event)) + len(kineto_event(event)) for event in EVENTS]
    for size in range(len(text) + 1):
        write(tmp_path / f"{size}.pt.trace.json", text[:size])
    env = {"TRACELODE_CHUNK_BYTES": chunk_bytes}
    whole = {str(size): sum(end <= size for end in ends) for size in range(ends[0], len(text) + 1)}
    assert calls_by_worker(tmp_path, env=env) == whole
    warned = {
        worker for worker, severity in cells("notices", "worker severity", tmp_path, env=env) if severity == "loss"
    }
    assert warned == {str(size) for size in range(len(text.rstrip()))}


@pytest.mark.parametrize("packer", ["gzip", "zstd"])
def test_every_prefix_of_a_compressed_file_is_a_loss(tmp_path, packer):
    data = subprocess.run([packer, "-c"], input=kineto(EVENTS).encode(), capture_output=True, check=True).stdout
    for size in range(len(data) + 1):
        write(tmp_path / f"{size}.pt.trace.json", data[:size])
    assert {worker for (worker,) in cells("notices", "worker", tmp_path)} == set(map(str, range(len(data))))


def test_mutations_read_the_same_in_any_chunks(tmp_path):
    rng = random.Random(4)
    for number in range(600):
        data = bytearray(kineto(EVENTS * 4).encode())
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(3)] = rng.choice(
                [b"", b'"', b"\\", b"{", b"}", b"[", b"]", b",", b"\0", b"e9"]
            )
        write(tmp_path / f"{number}.pt.trace.json", bytes(data))
    for name in ("operators", "notices"):
        expected = run("table", name, tmp_path, "-f", "csv", env={"TRACELODE_SCANNER": "scalar"})
        for chunk_bytes in (13, 300):
            assert run("table", name, tmp_path, "-f", "csv", env={"TRACELODE_CHUNK_BYTES": chunk_bytes}) == expected


def test_a_corrupt_worker_is_named_and_the_others_load(tmp_path):
    write(tmp_path / "rank0.pt.trace.json", kineto(EVENTS))
    write(tmp_path / "rank1.pt.trace.json", bytes(5000))
    text = json.dumps(EVENTS)
    at = text.index('{"ph": "X", "cat": "kernel"')
    write(tmp_path / "rank2.json", text[:at] + "@" + text[at:])
    assert calls_by_worker(tmp_path) == {"rank0": 4, "rank2": 2}
    lenient, strict = run(tmp_path), run(tmp_path, "--strict", status=1)
    assert "rank1.pt.trace.json: " in lenient.err and f"rank2.json: byte {at}: " in lenient.err
    assert strict.out == lenient.out
    assert run(tmp_path, "--quiet").err == ""


def test_a_wrong_checksum_is_a_loss(tmp_path):
    data = bytearray(gzip.compress(kineto(EVENTS).encode()))
    data[-6] ^= 1
    assert "checksum" in run(write(tmp_path / "t.json.gz", bytes(data)), "--strict", status=1).err


def test_nothing_readable_names_what_was_tried(tmp_path):
    assert "there is no file" in run(tmp_path, status=1).err
    assert "No such file" in run(tmp_path / "gone", status=1).err
    for number in range(25):
        write(tmp_path / f"{number:02}.json", '[{"directory": "/src", "command": "cc"}]')
    failed = run(tmp_path, status=1)
    assert failed.out == "" and "19.json\n  and 5 more" in failed.err


@pytest.mark.parametrize(("depth", "calls"), [(253, 2), (254, 1)])
def test_limit_on_nesting(tmp_path, depth, calls):
    deep = json.dumps(span("a", 5, 1, x=0)).replace('"x": 0', '"x": ' + "[" * depth + "]" * depth)
    path = write(tmp_path / "t.json", f"[{json.dumps(span('a', 0, 1))}, {deep}]")
    assert calls_by_worker(path) == {"t": calls}
    assert ("256" in run(path).err.replace(str(path), "")) == (calls == 1)


@pytest.mark.parametrize(("start", "filler", "limit"), [(b',{"ph":"X","name":"', b"x", "64 MiB"), (b"", b" ", "1 GiB")])
def test_limits_stop_a_file_that_expands(tmp_path, start, filler, limit):
    head = gzip.compress(b"[" + json.dumps(span("a", 0, 1)).encode() + start)
    noise = bytes(random.Random(1).choices(b"\t\n\r ", k=2**19)) if filler == b" " else b""  # or it is refused sooner
    path = write(tmp_path / "t.json.gz", head + gzip.compress(noise + filler * 2**24) * 70)
    done = run("table", "spans", path, "-f", "csv", program=RELEASE)
    assert f"limit of {limit}" in done.err and ",a,1," in done.out


def test_a_worker_that_cannot_fit_is_refused_alone(tmp_path):
    write(tmp_path / "large.json", [span(f"{i:0200}", i, 1) for i in range(100_000)])
    write(tmp_path / "small.json", EVENTS)
    done = run("table", "workers", tmp_path, "-f", "csv", "-c", "worker", "--memory", "16M")
    assert done.out.split() == ["worker", "small"]
    assert "large.json: it needs more memory than the limit of 16.0 MiB" in done.err


def test_workers_that_fit_only_one_at_a_time_are_all_read(tmp_path):
    text = json.dumps([span(f"{i:0200}", i, 1) for i in range(30_000)])
    for number in range(6):
        write(tmp_path / f"{number}.json", text)
    assert cells("workers", "events", tmp_path, "--memory", "32M", "-j", 6, "--strict") == [(30_000,)] * 6

"""Threads, chunk sizes, compression and scanners change no result."""

import gzip
import json
import platform
import random
import subprocess

import pytest

from support.program import ASAN, EXAMPLES, RELEASE, TSAN, run
from support.traces import call, kernel, kineto, kineto_event, op, step, write

TABLES = ["spans", "operators", "steps", "notices"]
# Each looks like the start of an event to a chunk that begins inside it.
DECOY = json.dumps(op("decoy", 0, 1000))
DECOYS = [f"}},{DECOY},{{", f"}},\n  {{\n    {DECOY[1:]}", '\\", "pid": 1},{"ph":"X"', "]}"]


def training_events(count, seed=3):
    rng = random.Random(seed)
    for i in range(count):
        ts = 10 * i + rng.randrange(1000) / 1000
        if i % 50 == 0:
            yield step(i // 50, 10 * i, 500)
        dims = [[rng.randrange(10 ** rng.randrange(1, 5)) for _ in range(rng.randrange(4))] for _ in range(i % 3)]
        yield op(f"op{rng.randrange(9)}", ts, 8, tid=1 + i % 2, **{"Input Dims": dims})
        yield call(ts + 1, rng.choice([1, 2.5, 0.001]), i + 1, tid=1 + i % 2)
        yield kernel("k" * rng.randrange(1, 80), ts + 30, rng.randrange(12), i + 1)
        if i % 7 == 0:
            yield op(rng.choice(DECOYS), ts, 1, tid=3, text=rng.choice(DECOYS), nested=[json.loads(DECOY)] * 2)


def with_damage(events):
    """Invalid JSON to repair, an event to skip, and a cut."""
    events[40:40] = [kineto_event(op("NAME", 5, 1)).replace("NAME", 'say "hi"'), op("negative", 5, -1)]
    return kineto(events)[:-60]


TEXTS = {
    "kineto": lambda events: kineto(events),
    "minified": lambda events: json.dumps({"traceEvents": events}, separators=(",", ":")),
    "lines": lambda events: "".join(json.dumps(event) + "\n" for event in events),
    "damaged": with_damage,
}


def results(folder, *options, **settings):
    return [run("table", name, ".", "-f", "csv", *options, cwd=folder, **settings) for name in TABLES]


def has_avx2():
    with open("/proc/cpuinfo") as cpus:
        return " avx2 " in cpus.read()


@pytest.mark.parametrize("form", TEXTS)
def test_chunks_threads_and_scanners(tmp_path, form):
    write(tmp_path / "t.json", TEXTS[form](list(training_events(120))))
    expected = results(tmp_path, "-j", 1, env={"TRACELODE_SCANNER": "scalar"})
    assert "\nrun" not in expected[0].out and ",decoy," not in expected[0].out and ",op8," in expected[0].out
    for chunk_bytes, threads in [(1, 3), (7, 1), (61, 4), (500, 2), (4096, 8)]:
        assert results(tmp_path, "-j", threads, env={"TRACELODE_CHUNK_BYTES": chunk_bytes}) == expected


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
@pytest.mark.parametrize("chunk_bytes", [3, 1000, ""])
def test_compression(tmp_path, pack, chunk_bytes):
    text = with_damage(list(training_events(60))).encode()
    write(tmp_path / "t.json", text)
    expected = results(tmp_path)
    write(tmp_path / "t.json", pack(text[:1001]) + pack(text[1001:]))
    assert results(tmp_path, env={"TRACELODE_CHUNK_BYTES": chunk_bytes}) == expected


@pytest.mark.parametrize("program", [RELEASE, ASAN, TSAN], ids=["release", "asan", "tsan"])
def test_workers_that_are_analysed_on_many_threads(tmp_path, program):
    text = kineto(list(training_events(8000))).encode()
    write(tmp_path / "plain.json", text)
    write(tmp_path / "packed.json", gzip.compress(text, 1))
    for example in (EXAMPLES / "straggler").glob("*.json*"):
        (tmp_path / example.name).symlink_to(example)
    settings = {"program": program, "env": {"TRACELODE_CHUNK_BYTES": 50_000}}
    assert results(tmp_path, "-j", 6, **settings) == results(tmp_path, "-j", 1, program=RELEASE)
    assert run(tmp_path, "-j", 6, **settings) == run(tmp_path, "-j", 1, program=RELEASE)


def test_the_vector_scanner_is_there_to_be_compared():
    scanner = "neon" if platform.machine() == "aarch64" else "avx2" if has_avx2() else pytest.skip("this CPU has none")
    run(EXAMPLES / "straggler", env={"TRACELODE_SCANNER": scanner})
    assert "no such scanner" in run(EXAMPLES, env={"TRACELODE_SCANNER": "abacus"}, status=2).err

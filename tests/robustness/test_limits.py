"""Limits on memory, files and threads. They need the optimised program, as a sanitizer reserves terabytes.

Small files that expand without end are refused by name, in 1 GB of address space. bench/limits.py times them."""

import gzip
import importlib.util
import json
import os
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import seeds
from support.pages import Pack, contents_of, runs_in, serving
from support.program import EXAMPLES, RELEASE, ROOT, run
from support.traces import kineto, op, step, write

MB = 1 << 20

_spec = importlib.util.spec_from_file_location("bombs", ROOT / "bench/bombs.py")
bombs = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(bombs)


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (bombs.CAP_BYTES, bombs.CAP_BYTES))


# The readers see the same bytes from either packer, so gzip gets one file for each kind of refusal.
CASES = [(bomb, "zstd") for bomb in bombs.BOMBS]
CASES += [(bomb, "gzip") for bomb in {bomb.refusal: bomb for bomb in reversed(bombs.BOMBS)}.values()]


@pytest.mark.parametrize(("bomb", "packer"), CASES, ids=lambda value: getattr(value, "name", value))
def test_it_is_refused(tmp_path, bomb, packer):
    path = bombs.write_bomb(tmp_path, bomb, packer)
    done = run(path, "--strict", "--memory", bombs.MEMORY, "-j", 2, status=1, program=RELEASE, preexec_fn=cap_memory)
    assert bomb.refusal in done.err and path.name in done.err


# ---- Limits of the process cost time, never workers


def limits(**values):
    """Options for `run` that set these of RLIMIT_*, soft and hard."""

    def apply():
        for name, value in values.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))
        # The limit on threads does not bind root. This user runs nothing else, so all its threads are the program's.
        if "NPROC" in values and os.getuid() == 0:
            os.setuid(3_000_000 + os.getpid())

    return {"preexec_fn": apply}


@pytest.fixture(scope="module")
def folder():
    """One that any user may read and write, with the program and 48 ranks in it."""
    with tempfile.TemporaryDirectory() as name:
        path = Path(name)
        shutil.copy(RELEASE, path / "tracelode")
        (path / "in").mkdir()
        for rank in range(48):
            events = [step(n, 4000 * n, 4000) for n in range(3)] + [op(f"op{i % 7}", 4 * i, 3) for i in range(3000)]
            text = write(path / "plain", kineto(events)).read_bytes()
            write(path / "in" / f"rank{rank}.json.gz", gzip.compress(text, 1))
        subprocess.run(["chmod", "-R", "a+rwX", path], check=True)
        yield path


COMMANDS = {
    "summary": ["summary"],
    "table": ["table", "operators", "-f", "csv"],
    "query": [
        "query",
        "SELECT worker, name, sum(dur_ns), sum(calls) FROM events JOIN spans USING (worker, name) GROUP BY 1, 2",
        "-f",
        "csv",
    ],
    "diff": ["diff", "in"],
    "report": ["report", "-o", "out"],
    "save": ["save", "-o", "out"],
    "parquet": ["export", "-f", "parquet", "-o", "out"],
}
LIMITS = [
    {"AS": 1000 * MB},
    {"AS": 150 * MB},
    {"AS": 1000 * MB, "STACK": 500 * MB},
    {"DATA": 100 * MB},
    {"NOFILE": 32},
    {"NOFILE": 8},
    {"NPROC": 24},
    {"NPROC": 1},
]


def outcome(folder, words, **options):
    done = run(
        *words, "in", "-j", 64, program=folder / "tracelode", cwd=folder, env={"SOURCE_DATE_EPOCH": 0}, **options
    )
    out = folder / "out"
    files = {path: path.read_bytes() for path in [out, *out.rglob("*")] if path.is_file()}
    shutil.rmtree(out) if out.is_dir() else out.unlink(missing_ok=True)
    return done.raw, done.err, files


@pytest.mark.parametrize("command", COMMANDS)
def test_limits_change_no_output(folder, command):
    free = outcome(folder, COMMANDS[command])
    assert free[0] or free[2]
    for values in LIMITS:
        assert outcome(folder, COMMANDS[command], **limits(**values)) == free, values


def test_too_few_descriptors_for_one_file_is_an_error(folder):
    out, err, files = outcome(folder, COMMANDS["report"], status=1, **limits(NOFILE=5))
    assert "ulimit -n" in err and not out and not files


def write_spans(path, count):
    event = b'{"ph":"X","name":"a","pid":1,"tid":1,"ts":1,"dur":0}'
    return write(path, seeds.zstd(b"[" + b",".join([event] * count) + b"]"))


def test_a_worker_may_take_more_than_half_of_the_address_space(tmp_path):
    for name in ("large1", "large2"):
        write_spans(tmp_path / f"{name}.json.zst", 2_000_000)
    write_spans(tmp_path / "small.json.zst", 5)
    words = ["table", "workers", tmp_path, "-f", "csv", "-j", 4]
    assert "more memory than the limit" in run(*words, "--memory", "60M", program=RELEASE).err
    limited = run(*words, program=RELEASE, **limits(AS=120 * MB))
    assert (limited.out, limited.err) == (run(*words, program=RELEASE).out, "")


def test_a_worker_that_the_system_has_no_room_for_fails_the_command(tmp_path):
    write_spans(tmp_path / "in/large.json.zst", 2_000_000)
    write_spans(tmp_path / "in/small.json.zst", 5)
    done = run("save", tmp_path / "in", "-o", tmp_path / "out", status=1, program=RELEASE, **limits(AS=50 * MB))
    assert "large.json.zst: out of memory" in done.err and "ulimit -v" in done.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("values", [{"AS": 300 * MB}, {"NOFILE": 24}, {"NPROC": 12}], ids=str)
def test_a_server_keeps_room_for_itself(folder, values):
    if "NPROC" in values and os.getuid():
        pytest.skip("this user's other processes count too")
    with serving("serve", folder / "in", "-j", 64, program=folder / "tracelode", **limits(**values)) as server:
        [(run_id, _)] = runs_in(server.get("index")).values()
        assert len(contents_of(server.get(f"{run_id}/contents"))[1]) == 48
        answer = Pack(server.get(f"{run_id}/query", "SELECT count(*) FROM workers"))
        assert (answer.text(), answer.list("text")) == ("", [("count(*)",)])
        assert (answer.count(), answer.count(), answer.count(), answer.integer()) == (0, 1, 1, 48)


# ---- Patterns and SQL stay within their limits

HUGE_PATTERN = "((a{200}){200}){200}"


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["table", "spans", "--match", HUGE_PATTERN], 2),
        (["table", "steps", "--step-marker", HUGE_PATTERN], 2),
        (["query", f"SELECT 'a' REGEXP '{HUGE_PATTERN}'"], 1),
    ],
)
def test_a_huge_pattern_is_refused(words, status):
    done = run(*words, EXAMPLES / "straggler", status=status, program=RELEASE, preexec_fn=cap_memory)
    assert "it is too large" in done.err


@pytest.mark.parametrize(
    ("pattern", "fits"),
    [
        ("a{1000}", True),
        ("[]{(]{9}[[:alpha:]{]{9}\\{9999}", True),
        ("|".join(f"name{i}" for i in range(1000)), True),
        ("(a)\\1", True),
        ("a{40}{40}", False),
        ("(a{,40}b){40,}", False),
        ("([)]a{40}){1,40}", False),
        ("a{99999999999999999999}", False),
        ("(" * 30 + "a" + "+)" * 30, False),
        ("(" * 20000, False),
    ],
    ids=range(10),
)
def test_the_size_of_a_pattern_counts_its_repeats(pattern, fits):
    done = run("table", "steps", EXAMPLES / "straggler", "--rank", 0, "--match", pattern, status=0 if fits else 2)
    assert fits or "it is too large" in done.err


def test_a_served_pattern_cannot_take_all_memory():
    # Each takes the C library some 3 MB, which it keeps until the query ends.
    sql = "SELECT " + " + ".join(f"('a' REGEXP '(a*){{1,300}}{i}')" for i in range(400)) + " FROM events"
    with serving("serve", EXAMPLES / "straggler", "--memory", "32M", "--query-seconds", 250, program=RELEASE) as server:
        [(run_id, _)] = runs_in(server.get("index")).values()
        assert "--memory" in Pack(server.get(f"{run_id}/query", sql)).text()


def test_an_experiment_refuses_a_huge_pattern(tmp_path):
    config = {"type": "native", "run_stopping_condition": {"logcat_regex": {"regex": HUGE_PATTERN}}}
    config |= {"devices": {"phone": {}}, "apps": ["org.example"]}
    done = run(
        "run",
        write(tmp_path / "config.json", json.dumps(config)),
        status=None,
        cwd=tmp_path,
        program=RELEASE,
        preexec_fn=cap_memory,
    )
    assert done.status and "it is too large" in done.err


COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT length(hex(zeroblob(100000000)))",
        "SELECT zeroblob(100000000 + id) FROM events LIMIT 1",
        COUNTING + "SELECT median(i) FROM n",
        COUNTING + "SELECT length(group_concat(hex(zeroblob(5000)))) FROM (SELECT i FROM n LIMIT 10000)",
        COUNTING + "SELECT length(json_group_array(hex(zeroblob(5000)))) FROM (SELECT i FROM n LIMIT 10000)",
        COUNTING + "SELECT i || hex(zeroblob(1000000)) FROM n LIMIT 100",
    ],
    ids=["value", "column", "median", "text", "json", "result"],
)
def test_sql_stays_within_the_memory_limit(sql):
    words = ["query", sql, EXAMPLES / "straggler", "--memory", "32M", "--limit", 0]
    assert "that --memory sets" in run(*words, status=1, program=RELEASE, preexec_fn=cap_memory).err


def test_large_rows_stream_within_the_memory_limit():
    sql = COUNTING + "SELECT i || hex(zeroblob(500000)) FROM n LIMIT 50"
    assert (
        run("query", sql, EXAMPLES / "straggler", "--memory", "32M", "-f", "csv", program=RELEASE).raw.count(b"\n")
        == 51
    )

"""`export` as events-csv, against Python's own json and csv, and as a Chrome trace; and how output files appear."""

import csv
import gzip
import io
import json
import random
import resource
import struct

import pytest

from support.program import cells, run, table
from support.traces import call, kernel, kineto, op, span, step, write

KEYS = ["pid", "tid", "ts", "dur", "ph", "name"]


def as_python_writes(text):
    out = io.StringIO()
    rows = csv.writer(out)
    rows.writerow([*KEYS, "args"])
    for event in json.loads(text)["traceEvents"]:
        rows.writerow([*(event.get(key) for key in KEYS), json.dumps(event["args"]) if "args" in event else None])
    return out.getvalue().encode()


def assert_as_python(tmp_path, events):
    text = '{"traceEvents": [' + ",\n".join(events) + "]}"
    write(tmp_path / "host.trace.json.gz", gzip.compress(text.encode()))
    done = run("export", f"{tmp_path}/", "--format", "events-csv", "--verbatim", env={"TRACELODE_CHUNK_BYTES": 5000})
    assert done.out == f"Trace events written to: {tmp_path}/trace_events.csv\n"
    assert (tmp_path / "trace_events.csv").read_bytes().split(b"\n") == as_python_writes(text).split(b"\n")


def test_numbers_are_spelled_as_python_spells_them(tmp_path):
    rng = random.Random(5)
    numbers = [
        "-0",
        "-0.0",
        "0e7",
        "1E3",
        "1e16",
        "9999999999999998.0",
        "1e-5",
        "0.0001",
        "1e400",
        "-1e400",
        "5e-324",
        "1e-400",
        "NaN",
        "-Infinity",
    ]
    numbers += ["9" * 40, "0." + "3" * 40, "0.99999999999999999", "9.9999999999999995e-07", "1.7976931348623157e308"]
    for _ in range(6000):
        decimal = rng.randrange(10 ** rng.randrange(1, 18)) / 10 ** rng.randrange(25)
        anything = struct.unpack("d", struct.pack("Q", rng.randrange(0x7FF << 52)))[0]
        numbers += [f"{decimal:.17g}", f"{-decimal:.18e}", f"{decimal:.3f}", f"{anything:.17g}"]
    assert_as_python(tmp_path, [f'{{"ph":"X","ts":{number},"args":[{number}]}}' for number in numbers])


def test_other_values_too(tmp_path):
    texts = ['"a,b"', r'"q\"\\\/"', r'"\n\r\t\b\f\u0001\u007f"', '"é 矩 😀"', r'"\ud83d\ude00\u00E9"', '""']
    many = "{" + ",".join(f'"k{i % 40}":{i}' for i in range(50)) + "}"
    values = [*texts, "true", "false", "null", "7"]
    nested = ["{}", "[ ]", "[1]", r'{"a":1, "b" : {"c":[1,[]],"c":"\ud83d\u0000"},"\u0061":[2.50]}', many]
    events = [f'{{"ph":"M","name":{value},"pid":{value}}}' for value in values]
    assert_as_python(tmp_path, events + [f'{{"args":{value},"cat":"other"}}' for value in values + nested] + ["{}"])


def test_the_first_trace_by_name_is_taken_and_a_cut_one_gives_its_whole_events(tmp_path):
    write(tmp_path / "a/first.trace.json.gz", gzip.compress(json.dumps([span("deeper", 0, 1)]).encode()))
    write(tmp_path / "z.trace.json.gz", gzip.compress(json.dumps([span("=1", 0, 1), span("b", 1, 1)])[:-5].encode()))
    done = run("export", tmp_path, "-f", "events-csv", "-o", "-")
    assert done.out == "pid,tid,ts,dur,ph,name,args\r\n1,1,0,1,X,'=1,\r\n"
    assert all(words in done.err for words in ["there are 2 traces", "input_cut_short", "spreadsheet"])
    assert "deeper" in run("export", tmp_path, "-f", "events-csv", "-o", "-", "--worker", "first").out


@pytest.mark.parametrize("from_spans", [[], ["--from", "0us"]])
def test_a_spreadsheet_evaluates_no_cell(tmp_path, from_spans):
    names = ["=1+1", "+a", "-a,b", "@a", "\t=a", "\r=a"]
    events = [{**span(name, at, 1), "pid": -1, "tid": "=t"} for at, name in enumerate(names)]
    path = write(tmp_path / "t.json", json.dumps(events))
    for options, guard in [([], "'"), (["--verbatim"], "")]:
        done = run("export", path, "-f", "events-csv", "-o", "-", *from_spans, *options)
        rows = [(row["pid"], row["tid"], row["name"]) for row in csv.DictReader(io.StringIO(done.out, newline=""))]
        assert rows == [("-1", guard + "=t", guard + name) for name in names]
        assert ("in 12 of the cells; --verbatim" in done.err) == bool(guard)


def test_minus_infinity_is_guarded_too(tmp_path):
    path = write(tmp_path / "t.json", '[{"ph":"X","ts":-1e400,"dur":-Infinity,"pid":-2.5,"args":-Infinity}]')
    assert run("export", path, "-f", "events-csv", "-o", "-").out.split()[1] == "-2.5,,'-inf,'-inf,X,,'-Infinity"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.txt", "nothing", "No trace file found."),
        ("h.trace.json.gz", "not JSON", "Error reading trace file: "),
        ("h.trace.json.gz", '{"traceEvents": []}', "No trace events found in the data"),
        ("h.trace.json.gz", '{"other": 1}', "No trace events found in the data"),
    ],
)
def test_a_failure_writes_no_file(tmp_path, name, content, message):
    write(tmp_path / name, gzip.compress(content.encode()))
    assert message in run("export", tmp_path, "-f", "events-csv", status=1).err
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.fixture
def ranks(tmp_path):
    for rank in (0, 1):
        events = [step(1, 10, 100), op('m"m', 11, 20.001, dims=[1, 2]), call(12, 2, 1), kernel("gemm", 20, 95, 1)]
        events += [{"ph": "s", "id": 1, "pid": 1, "tid": 1, "ts": 12, "cat": "ac2g", "name": "ac2g"}]
        events += [{"ph": "f", "id": 1, "pid": 0, "tid": 7, "ts": 20, "cat": "ac2g", "name": "ac2g", "bp": "e"}]
        base_ns = 1700000000000000000 - rank * 7000
        write(tmp_path / f"run/rank{rank}.json", kineto(events, rank, baseTimeNanoseconds=base_ns))
    return tmp_path / "run"


def test_a_chrome_export_reads_back_the_same(ranks, tmp_path):
    run("export", ranks, "--rank", 0, "-o", tmp_path / "out/../rank0.json", status=1)
    run("export", ranks, "--rank", 0, "-o", tmp_path / "rank0.json")
    for name in ("operators", "steps", "regions"):
        before, after = (table(name, path) for path in (ranks / "rank0.json", tmp_path / "rank0.json"))
        assert [{**row, "run": ""} for row in before] == [{**row, "run": ""} for row in after] != []
    assert cells("workers", "origin", ranks / "rank0.json") == cells("workers", "origin", tmp_path / "rank0.json")


def test_workers_share_a_clock_but_no_id(ranks):
    events = json.loads(run("export", ranks, "-f", "chrome").out)["traceEvents"]
    first, second = (event for event in events if event["name"] == 'm"m')
    assert (first["ts"] - second["ts"], first["dur"], first["args"]) == (7, 20.001, {"dims": [1, 2]})
    names = [event["args"]["name"] for event in events if event["name"] == "process_name"]
    assert names == ["rank0: 0", "rank0: 1", "rank1: 0", "rank1: 1"]
    assert [event["id"] for event in events if event["ph"] in "sf"] == [1, 1, 2, 2]


def test_marks_and_relaxed_arguments_become_valid_json(tmp_path):
    text = """[{"ph":"B","name":"a","ts":1,"args":{"x":1,"y":NaN,}}, {"ph":"E","ts":5,"args":{"x":"C:\\d"}},
        {"ph":"C","name":"heap","ts":2,"args":{"used":1.5}}, {"ph":"i","name":"tick","ts":3,"s":"g"},
        {"ph":"b","name":"get","cat":"net","id":"k","ts":3}, {"ph":"e","name":"get","cat":"net","id":"k","ts":9}]"""
    events = json.loads(run("export", write(tmp_path / "t.json", text), "-f", "chrome").out)["traceEvents"]
    assert [(event["ph"], event["ts"], event.get("args")) for event in events if event["ph"] != "M"] == [
        ("X", 1, {"x": "C:\\d", "y": "NaN"}),
        ("C", 2, {"used": 1.5}),
        ("i", 3, None),
        ("b", 3, None),
        ("e", 9, None),
    ]


def test_an_input_is_never_replaced(ranks, tmp_path):
    (tmp_path / "link.json").symlink_to(ranks / "rank1.json")
    before = (ranks / "rank1.json").read_bytes()
    assert "one of the inputs" in run("export", ranks, "--rank", 0, "-o", tmp_path / "link.json", status=1).err
    assert (ranks / "rank1.json").read_bytes() == before


def test_a_failed_write_leaves_what_was_there(ranks, tmp_path):
    out = write(tmp_path / "out/old.json", "old")
    small = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))  # noqa: E731
    assert "File too large" in run("export", ranks, "-o", out, status=1, preexec_fn=small).err
    assert [path.read_text() for path in out.parent.iterdir()] == ["old"]


def test_an_export_among_its_inputs_is_a_warning(tmp_path):
    write(tmp_path / "in/a.json", [span("a", 0, 5)])
    assert run("export", tmp_path / "in", "-o", tmp_path / "in.json").err == ""
    assert "count twice" in run("export", tmp_path / "in", "-o", tmp_path / "in/all.json").err

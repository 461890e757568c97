"""Stack samples inside Trace Event JSON: V8's profiles, and the format's own lists."""

import json

import pytest

from support.program import cells, run
from support.traces import span, write


def node(number, name, parent=None, **frame):
    return {"id": number, "callFrame": {"functionName": name, **frame}, **({"parent": parent} if parent else {})}


def start(ts, pid=1, tid=1):
    return {
        "ph": "P",
        "name": "Profile",
        "id": "0x1",
        "pid": pid,
        "tid": tid,
        "ts": ts,
        "args": {"data": {"startTime": ts}},
    }


def chunk(ts, nodes, samples, pid=1):
    data = {"cpuProfile": {"nodes": nodes, "samples": samples}, "timeDeltas": [100] * len(samples)}
    return {"ph": "P", "name": "ProfileChunk", "id": "0x1", "pid": pid, "tid": 99, "ts": ts, "args": {"data": data}}


def functions(path, *options, **settings):
    return sorted(cells("functions", "name self total", path, *options, **settings))


ROOT = node(1, "(root)")
DEVTOOLS = [
    span("RunTask", 0, 1000),
    chunk(900, [node(3, "sort", 2, url="a.js", lineNumber=4)], [3, 3, 3]),
    start(0),
    chunk(300, [ROOT, node(2, "tick", 1)], [2, 2]),
    start(0, pid=2, tid=5),
    chunk(300, [ROOT, node(2, "paint", 1)], [2], pid=2),
    {"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": "CrRendererMain"}},
]


@pytest.mark.parametrize("chunk_bytes", ["", 1, 200])
def test_the_chunks_of_devtools_are_samples_of_the_thread_that_started_them(tmp_path, chunk_bytes):
    path = write(tmp_path / "t.json", DEVTOOLS)
    env = {"TRACELODE_CHUNK_BYTES": chunk_bytes}
    assert functions(path, "--strict", env=env) == [("paint", 1, 1), ("sort - a.js", 3, 3), ("tick", 2, 5)]
    assert cells("threads", "pid tid name", path, env=env) == [(1, 1, "CrRendererMain"), (2, 5, None)]
    assert cells("spans", "name", path, env=env) == [("RunTask",)]


def test_samples_are_timed_in_the_order_of_their_chunks(tmp_path):
    assert functions(write(tmp_path / "t.json", DEVTOOLS), "--from", "250us") == [("sort - a.js", 3, 3), ("tick", 0, 3)]


def test_a_second_recording_has_nodes_of_its_own(tmp_path):
    events = [start(0), chunk(1, [ROOT, node(2, "a", 1)], [2]), start(9), chunk(10, [ROOT, node(2, "b", 1)], [2, 2])]
    assert functions(write(tmp_path / "t.json", events)) == [("a", 1, 1), ("b", 2, 2)]


def test_the_whole_profile_of_older_devtools(tmp_path):
    profile = {
        "nodes": [{**ROOT, "children": [2]}, node(2, "a")],
        "samples": [2, 2],
        "timeDeltas": [1, 1],
        "startTime": 0,
    }
    event = {"ph": "I", "name": "CpuProfile", "pid": 1, "tid": 1, "ts": 5, "args": {"data": {"cpuProfile": profile}}}
    assert functions(write(tmp_path / "t.json", [event])) == [("a", 2, 2)]


def test_missing_nodes_are_a_loss_and_the_rest_is_kept(tmp_path):
    events = [span("task", 0, 1), chunk(1, [node(5, "orphan", 4)], [5, 5, 4])]
    events += [chunk(1, [node(1, "a", 2), node(2, "b", 1)], [1, 2], pid=2)]
    path = write(tmp_path / "t.json", events)
    assert functions(path) == [("orphan", 2, 2)]
    assert cells("notices", "kind count", path) == [("stack_malformed", 3), ("stack_incomplete", 2)]
    run(path, "--strict", status=1)


FRAMES = {"7": {"name": "measure", "parent": "top"}, "top": {"name": "app"}}


def listed(samples, events=()):
    return json.dumps({"samples": samples, "traceEvents": list(events), "stackFrames": FRAMES})


@pytest.mark.parametrize("chunk_bytes", ["", 1])
def test_listed_samples_and_their_frames(tmp_path, chunk_bytes):
    samples = [{"sf": 7, "ts": "10", "tid": "1", "weight": "1"}, {"sf": "top"}, {"stack": ["app", "draw"]}]
    path = write(tmp_path / "t.json", listed(samples, [{"ph": "P", "name": "tick", "ts": 3, "sf": "7"}]))
    found = functions(path, "--strict", env={"TRACELODE_CHUNK_BYTES": chunk_bytes})
    assert found == [("app", 1, 4), ("draw", 1, 1), ("measure", 2, 2)]


def test_listed_samples_have_weights(tmp_path):
    path = write(tmp_path / "t.json", listed([{"sf": 7, "weight": 1000}, {"sf": "top", "weight": 5}]))
    assert sorted(cells("functions", "name self unit", path)) == [("app", 5, "count"), ("measure", 1000, "count")]


def test_a_list_of_samples_may_be_of_any_size(tmp_path):
    path = write(tmp_path / "t.json", listed([{"sf": 7, "name": "x" * 2000}] * 10_000))
    assert functions(path, "--strict") == [("app", 0, 10_000), ("measure", 10_000, 10_000)]

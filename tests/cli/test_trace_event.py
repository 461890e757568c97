"""Trace Event JSON from any producer: its forms, its times, and how events become spans."""

import gzip
import json

import pytest

from support.program import cells, run
from support.traces import span, write

A, B = json.dumps(span("a", 0, 10)), json.dumps(span("b", 2, 3))
A_AND_B = [("a", 1, 10000, 7000), ("b", 1, 3000, 3000)]


def spans(tmp_path, content):
    return cells("spans", "name calls total_ns self_ns", write(tmp_path / "t.json", content))


def notices(tmp_path):
    return cells("notices", "kind count", tmp_path / "t.json")


def edge(phase, ts, name=None, tid=1):
    return {"ph": phase, "ts": ts, "pid": 1, "tid": tid, **({"name": name} if name else {})}


@pytest.mark.parametrize(
    "content",
    [
        f"[{A},{B}]",
        f"[{A},\n{B},\n",
        f"[,,{A} {B},,{{}},]",
        f"{A}\r\n{B}\r\n",
        f"[{A}][{B}]",
        f'{{"displayTimeUnit":"ns","metadata":{{"traceEvents":[1]}},"traceEvents":[{B},{A}],"samples":[NaN,]}}',
        f'{{"traceEvents":[{A}]}}{{"traceEvents":[{B}]}}',
        f"\ufeff[{A},{B}]",
        f"\ufeff[{A},{B}]".encode("utf-16-le"),
        f"\ufeff[{A},{B}]".encode("utf-16-be"),
        gzip.compress(f"[{A},{B[:9]}".encode()) + gzip.compress(f"{B[9:]}]".encode()) + b"\0\0\0",
        f'[{A},{{"dur":9,"dur":"3","tid":"1","pid":"1","ts":0.2e1,"n\\u0061me":"b","ph":"X","args":7,}}]',
    ],
    ids=range(12),
)
def test_every_form_gives_the_same_spans(tmp_path, content):
    assert spans(tmp_path, content) == A_AND_B
    assert notices(tmp_path) == []


@pytest.mark.parametrize(
    ("ts", "dur", "length_ns"),
    [
        ("44.456000000000003", "9.9999999999999995e-07", 0),
        ("1.0005", "0.0005", 0),
        ("1.0004", "0.0002", 1),
        ('"1700000000000000.001"', "2e3", 2000000),
        ("1700000000000000.001", "0.001", 1),
        ("-5.5", "1.25E+1", 12500),
        ("0", "0.00000000000000000000000000001e30", 10000),
    ],
)
def test_times_come_from_the_digits(tmp_path, ts, dur, length_ns):
    assert spans(tmp_path, f'[{{"ph":"X","name":"a","ts":{ts},"dur":{dur}}}]') == [("a", 1, length_ns, length_ns)]


@pytest.mark.parametrize(
    ("written", "name"),
    [
        (rb'"C:\dir"', r"C:\dir"),
        (rb'"\ud83d\ude00 \ud83d \u0000"', "\U0001f600 \ufffd \ufffd"),
        (b'"a\xff\tb"', "a\ufffd\tb"),
        (b'""', "(unnamed)"),
        (b"7", "(unnamed)"),
    ],
)
def test_names(tmp_path, written, name):
    assert spans(tmp_path, b'[{"ph":"X","ts":0,"dur":1,"name":' + written + b"}]")[0][0] == name


def test_an_end_closes_the_latest_begin_of_its_name(tmp_path):
    events = [edge("E", 9), edge("B", 0, "a"), edge("B", 1, "b"), edge("E", 5, "a"), edge("E", 20, "c")]
    assert spans(tmp_path, events) == [("b", 1, 8000, 8000), ("a", 1, 5000, 5000)]
    assert notices(tmp_path) == [("end_without_begin", 1), ("span_overlap", 1)]


def test_an_open_span_ends_with_its_own_track(tmp_path):
    events = [edge("B", 0, "open"), edge("X", 1, "running"), span("last", 4, 2), span("elsewhere", 0, 99, tid=2)]
    assert spans(tmp_path, events)[1:] == [("running", 1, 5000, 3000), ("last", 1, 2000, 2000), ("open", 1, 6000, 1000)]
    assert notices(tmp_path) == [("span_never_ended", 2)]


def test_bad_events_are_counted_and_the_rest_kept(tmp_path):
    bad = [7, {"ph": 3}, edge("X", None, "x"), edge("B", 2**62, "x"), span("x", 0, "long"), span("x", 0, -1)]
    skipped = [edge("P", 0, "Profile"), span("Total Frontend", 0, 5, **{"avg ms": 1})]
    assert spans(tmp_path, [span("a", 0, 10), *bad, *skipped, span("b", 2, 3)]) == A_AND_B
    assert notices(tmp_path) == [
        ("event_malformed", 5),
        ("duration_negative", 1),
        ("phase_skipped", 1),
        ("summary_skipped", 1),
    ]
    warnings = run(tmp_path / "t.json").err.splitlines()
    assert len(warnings) == 2 and f"t.json: byte {len(A) + 3}: " in warnings[0] and "5 times" in warnings[0]


def test_markers_and_counters_add_no_time(tmp_path):
    marks = [
        edge("i", 1, "tick"),
        {**edge("C", 1, "heap"), "args": {"used": 3}},
        *({**edge(phase, ts, "fetch"), "id": "0x1", "cat": "net"} for phase, ts in [("b", 1), ("e", 50), ("s", 1)]),
    ]
    assert spans(tmp_path, [span("a", 0, 10), *marks, span("b", 2, 3)]) == A_AND_B
    assert notices(tmp_path) == [("timeline_event_skipped", 1)]  # the flow has no finish


def test_recursion_counts_once_and_steps_add_up(tmp_path):
    events = [span("ProfilerStep#1", 0, 10), span("ProfilerStep#2", 10, 10), span("f;g", 10, 10), span("f;g", 11, 4)]
    assert spans(tmp_path, events) == [("f;g", 2, 10000, 10000), ("ProfilerStep", 2, 20000, 10000)][::-1]
    assert cells("regions", "path calls min_ns", tmp_path) == [
        ("ProfilerStep", 2, 10000),
        ("ProfilerStep;f:g", 1, 10000),
        ("ProfilerStep;f:g;f:g", 1, 4000),
    ]


def test_depth_has_no_limit(tmp_path):
    depth = 100_000
    assert spans(tmp_path, [span("f", i, 2 * (depth - i)) for i in range(depth)]) == [("f", depth, *[depth * 2000] * 2)]


def test_balance_leaves_out_workers_without_the_path(tmp_path):
    for name, events in {"w1": [span("a", 0, 4)], "w2": [span("b", 0, 1)], "w10": [span("a", 0, 9)]}.items():
        write(tmp_path / f"{name}.json", events)
    assert cells("balance", "path workers mean_ns min_worker max_worker", tmp_path) == [
        ("a", 2, 6500, "w1", "w10"),
        ("b", 1, 1000, "w2", "w2"),
    ]

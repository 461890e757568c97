"""The inputs of the timeline's tests."""

from support.traces import call, kernel, kineto, op, span, step, write


def marker(name, ts, pid=1, tid=1):
    return {"ph": "i", "name": name, "ts": ts, "pid": pid, "tid": tid}


def deep_launches(start):
    """Two steps of 1 ms, each with a kernel that is launched 32 levels down. A marker's process would sort first."""
    events = [marker("Record Window End", start + 2000, pid="", tid="")]
    for number, leaf in ((1, 700), (2, 800)):
        ts = start + 1000 * (number - 1)
        events += [step(number, ts, 1000), *(op(f"level {i}", ts + 1 + i, 990 - 2 * i) for i in range(30))]
        events += [op("leaf", ts + 100, leaf), call(ts + 200, 200, number), kernel("gemm", ts + 500, 400, number)]
    order = {"ph": "M", "name": "process_sort_index", "pid": 0, "tid": 0, "args": {"sort_index": 9}}
    return kineto([order, *events])


def devtools():
    """A browser with two threads and a stray marker, and then a renderer whose JavaScript was sampled."""
    names = [("process_name", 1, "Browser"), ("process_name", 2, "Renderer"), ("thread_name", 2, "Main")]
    nodes = [
        {"id": 1, "callFrame": {"functionName": "(root)"}},
        {"id": 2, "parent": 1, "callFrame": {"functionName": "render"}},
    ]
    chunk = {"cpuProfile": {"nodes": nodes, "samples": [2] * 9}, "timeDeltas": [10] * 9}
    profile = {"ph": "P", "pid": 2, "id": "0x1", "ts": 0}
    return [
        *({"ph": "M", "name": key, "pid": pid, "tid": 1, "args": {"name": name}} for key, pid, name in names),
        marker("started", 0, tid=0),
        *(span("RunTask", 0, 100, pid=pid, tid=tid) for pid, tid in ((1, 1), (1, 2), (2, 1))),
        {**profile, "name": "Profile", "tid": 1, "args": {"data": {"startTime": 0}}},
        {**profile, "name": "ProfileChunk", "tid": 9, "args": {"data": chunk}},
    ]


def write_inputs(folder):
    request = [
        {"ph": ph, "name": "request", "cat": "c", "id": 1, "ts": ts, "pid": 1} for ph, ts in (("b", 30), ("e", 70))
    ]
    ties = [span("whole", 0, 100), span("tie outer", 10, 20), span("tie inner", 10, 10)]
    ties += [marker("tie first marker", 10), marker("tie second marker", 10)]
    for name, start in (("a", 0), ("b", 1000)):
        write(folder / f"launches/{name}.json", deep_launches(start))
        write(folder / f"ties/{name}.json", ties + request)
    write(folder / "devtools/w.json", devtools())

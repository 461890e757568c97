"""What the tests of a worker's views share. Times are microseconds."""

from support.program import cells
from support.traces import kineto, span, write


def rows(tmp_path, name, columns, events, *options, **members):
    """Some columns of a table of these events."""
    found = cells(name, columns, write(tmp_path / "t.pt.trace.json", kineto(events, **members)), *options)
    is_time = [column.endswith("_ns") for column in columns.split()]
    return [tuple(cell / 1000 if time and cell else cell for cell, time in zip(row, is_time)) for row in found]


def frame(name, ts, dur, tid=1):
    return span(name, ts, dur, "python_function", tid=tid)


def memory_event(ts, size, address=None, total=None, device=0, name="[memory]", tid=1, **args):
    args |= {"Device Type": 1, "Device Id": device, "Bytes": size}
    args |= {key: value for key, value in (("Addr", address), ("Total Allocated", total)) if value is not None}
    return {"ph": "i", "name": name, "pid": 1, "tid": tid, "ts": ts, "args": args}


def gradient_arrow(number, forward_ts, backward_ts, backward_tid=2):
    common = {"id": number, "pid": 1, "cat": "fwdbwd", "name": "fwdbwd"}
    return [
        {"ph": "s", "tid": 1, "ts": forward_ts, **common},
        {"ph": "f", "tid": backward_tid, "ts": backward_ts, "bp": "e", **common},
    ]


def inputs(*values, dtype="float"):
    """An op's arguments. A tuple is a tensor's shape, None is no input, and anything else is a recorded value."""
    return {
        "Input Dims": [list(value) if isinstance(value, tuple) else [] for value in values],
        "Input type": [dtype if isinstance(value, tuple) else "" if value is None else "Scalar" for value in values],
        "Concrete Inputs": ["" if value is None or isinstance(value, tuple) else str(value) for value in values],
    }

"""Small traces, written as their producers write them. Times are microseconds."""

import json


def span(name, ts, dur, cat=None, pid=1, tid=1, **args):
    event = {"ph": "X", **({"cat": cat} if cat else {}), "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur}
    return {**event, "args": args} if args else event


def op(name, ts, dur, tid=1, **args):
    return span(name, ts, dur, "cpu_op", tid=tid, **args)


def label(name, ts, dur, tid=1, **args):
    return span(name, ts, dur, "user_annotation", tid=tid, **args)


def step(number, ts, dur):
    return label(f"ProfilerStep#{number}", ts, dur)


def call(ts, dur, correlation, name="cudaLaunchKernel", tid=1):
    return span(name, ts, dur, "cuda_runtime", tid=tid, correlation=correlation)


def kernel(name, ts, dur, correlation=0, stream=7, cat="kernel", device=0, **args):
    return span(name, ts, dur, cat, pid=device, tid=stream, correlation=correlation, **args)


def kineto_event(event):
    """One event in the layout of PyTorch's profiler."""
    members = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in event.items()]
    return "  {\n    " + ", ".join(members) + "\n  }"


def kineto(events, rank=None, world_size=2, **members):
    """The text of a PyTorch trace. An event that is a string is written as it is."""
    if rank is not None:
        members["distributedInfo"] = {"backend": "nccl", "rank": rank, "world_size": world_size}
    head = "".join(f"  {json.dumps(key)}: {json.dumps(value)},\n" for key, value in members.items())
    body = ",\n".join(event if isinstance(event, str) else kineto_event(event) for event in events)
    return f'{{\n  "schemaVersion": 1,\n{head}  "traceEvents": [\n{body}\n  ]\n}}\n'


def write(path, content):
    """Writes text, bytes, or a list of events as a plain JSON array. Returns the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = json.dumps(content) if isinstance(content, list) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path

"""Small captures, written as XLA's profiler writes them: as an XSpace, or as its JSON. Times are microseconds."""

import gzip
import json
import struct
from dataclasses import dataclass, field

from support.stacks import varint
from support.traces import write


def encode(number, value):
    """One field; nothing for None."""
    if value is None:
        return b""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


class Ref(str):
    """A string that is stored as the name of a stat."""


@dataclass
class Event:
    name: str
    ts: float
    dur: float
    stats: dict = field(default_factory=dict)
    shared: dict = field(default_factory=dict)  # the stats of its type
    display_name: str = ""

    @property
    def picoseconds(self):
        return round(self.ts * 1e6), round(self.dur * 1e6)


@dataclass
class Line:
    name: str
    events: list  # an event that is bytes is written as it is
    id: int = 0  # 0 for its place in the plane
    timestamp_ns: int = 0
    display_id: int = 0


@dataclass
class Plane:
    name: str
    lines: list = field(default_factory=list)
    stats: dict = field(default_factory=dict)
    id_step: int = 1  # between the ids of its types


def event(name, ts, dur, /, **stats):
    return Event(name, ts, dur, stats)


def tpu_op(name, ts, dur, category, text=None, **shared):
    return Event(text or f"%{name} = f32[] op()", ts, dur, {}, {"hlo_category": category, **shared}, name)


def plane_message(plane, number):
    stat_ids, event_ids = {}, {}

    def id_of(ids, key):
        return ids.setdefault(key, (len(ids) + 1) * plane.id_step)

    def stats(tag, values):
        def value_field(value):
            if isinstance(value, Ref):
                return encode(7, id_of(stat_ids, value))
            return encode({float: 2, int: 4, str: 5, bytes: 6}[type(value)], value)

        return b"".join(encode(tag, encode(1, id_of(stat_ids, k)) + value_field(v)) for k, v in values.items())

    def event_message(e):
        kind = id_of(event_ids, encode(2, e.name) + encode(4, e.display_name or None) + stats(5, e.shared))
        return encode(1, kind) + encode(2, e.picoseconds[0]) + encode(3, e.picoseconds[1]) + stats(4, e.stats)

    out = encode(1, number) + encode(2, plane.name)
    for place, line in enumerate(plane.lines, 1):
        events = b"".join(encode(4, e if isinstance(e, bytes) else event_message(e)) for e in line.events)
        head = encode(1, line.id or place) + encode(2, line.name) + encode(3, line.timestamp_ns)
        out += encode(3, head + events + encode(10, line.display_id or None))
    own_stats = stats(6, plane.stats)
    out += b"".join(encode(4, encode(1, i) + encode(2, encode(1, i) + rest)) for rest, i in event_ids.items())
    out += b"".join(encode(5, encode(1, i) + encode(2, encode(1, i) + encode(2, k))) for k, i in stat_ids.items())
    return out + own_stats


def xspace(planes):
    return b"".join(encode(1, plane_message(plane, number)) for number, plane in enumerate(planes))


def converted(planes):
    """The gzipped JSON of the same capture, with what the conversion loses left out."""
    events = []
    for number, plane in enumerate(planes):
        pid = 701 if plane.name == "/host:CPU" else 1 + number
        events.append({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": plane.name}})
        for place, line in enumerate(plane.lines, 1):
            where = {"pid": pid, "tid": (line.display_id or line.id or place) % 2**32}
            events.append({"ph": "M", **where, "name": "thread_name", "args": {"name": line.name}})
            for e in line.events:
                if line.name == "Async XLA Ops" or e.name.startswith("Memory"):
                    continue
                args = {k: str(v) for k, v in {**e.shared, **e.stats}.items() if k != "flops" and k[0] != "_"}
                args |= {"long_name": e.name} if e.display_name else {}
                start_ps, length_ps = e.picoseconds
                times = {"ts": line.timestamp_ns / 1e3 + start_ps / 1e6, "dur": max(length_ps, 1) / 1e6}
                name = args.get("step_name", e.display_name or e.name)
                events.append({"ph": "X", **where, **times, "name": name, "args": args})
    return gzip.compress(json.dumps({"displayTimeUnit": "ns", "traceEvents": [*events, {}]}).encode())


def write_xspace(folder, planes, host="host"):
    return write(folder / f"{host}.xplane.pb", xspace(planes))


def write_json(folder, planes, host="host"):
    return write(folder / f"{host}.trace.json.gz", converted(planes))


def gpu_capture(steps=2):
    """A host and two GPUs. Each step has a copy, a fill, a product, and an all-reduce that it partly hides."""
    dot = {"hlo_module": Ref("jit_f"), "hlo_op": "dot.1", "name": "jit(f)/jvp(a/b)/dot_general"}
    details = Ref("regs:32 static_shared:16 dynamic_shared:48 grid:8,2,1 block:128,1,1 occ_pct:50")
    host, compute, copies, other = [], [], [], []
    for step in range(steps):
        t, c = 1000 * step, 10 * step
        host += [
            event("train", t, 900, step_num=step),
            event("eval", t + 910, 10, step_num=77),
            event("cuLaunchKernel", t + 10, 20, correlation_id=c + 1, **dot),
            event("MemoryAllocation", t + 5, 0, allocator_name=Ref("GPU_0_bfc"), bytes_allocated=100 + step,
                  allocation_bytes=50, peak_bytes_in_use=4000, addr=64),
        ]  # fmt: skip
        compute += [
            event("gemm", t + 100, 300, correlation_id=c + 1, kernel_details=details, **dot),
            event("Memset", t + 80, 10, correlation_id=c + 2, Memset_details="num_bytes:64"),
        ]
        copies += [event("MemcpyH2D", t + 40, 30, correlation_id=c + 3, memcpy_details="kind_src:pinned size:4096")]
        other += [event("NCCLKernel_AllReduce", t + 300, 200, hlo_module="jit_f", hlo_op="all-reduce-start")]
    derived = Line("XLA Ops", [event("dot.1", 100, 300, **dot)])
    gpu = {"gpu_device_name": "Made-up GPU", "core_count": 4, "memory_size": 2**30}
    return [
        Plane("/device:GPU:0", [Line("Stream #7(Compute)", compute), Line("Stream #8", copies), derived], gpu),
        Plane("/device:GPU:3", [Line("Stream #7(Compute)", other)], gpu),
        Plane("/host:CPU", [Line("python", host, id=-5)]),
    ]


def tpu_capture(steps=2):
    """Two TPUs, the second 20 us late. Each step has a loop around two fusions, and then an all-reduce."""
    reduce = "%psum = (f32[4]{0}, pred[]) all-reduce(f32[4,8]{1,0:T(8,128)} %a, bf16[3]{0} %b), to_apply=%add"
    cost = {"flops": 1000, "model_flops": 1000, "bytes_accessed": 64}
    origin = {"tf_op": "jit(f)/layer/mul:", "source": "model.py:7"}
    planes = []
    for device in range(2):
        marks, modules, ops, hidden = [], [], [], []
        for step in range(steps):
            t = 1000 * step + 20 * device
            marks += [event(str(step), t, 800)]
            modules += [event("jit_f(123)", t, 800)]
            hidden += [tpu_op("copy-start", t, 700, "copy-start")]
            ops += [tpu_op("fusion.1", t + at, 200, "loop fusion", **cost, **origin) for at in (10, 250)]
            ops += [tpu_op("while", t, 500, "while", **cost), tpu_op("psum", t + 600, 200, "all-reduce", reduce)]
        lines = [
            Line("XLA Ops", ops),
            Line("Steps", marks),
            Line("XLA Modules", modules),
            Line("Async XLA Ops", hidden),
        ]
        peaks = {"peak_teraflops_per_second": 100.0, "peak_hbm_bw_gigabytes_per_second": 800.0}
        planes.append(Plane(f"/device:TPU:{device}", lines, {"device_type_string": "TPU v0", **peaks}))
    return [*planes, Plane("/host:CPU", [Line("python", [event("train", 0, 30, step_num=40)])])]

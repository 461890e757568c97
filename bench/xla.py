"""JAX captures: `summary` beside protobuf's own decoder, and beside inflating the same bytes."""

from __future__ import annotations

import random
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from harness import Bench
from stacks import field

MEGABYTES = 100
STEP_EVENTS = 2000
STATS = ["step_num", "correlation_id", "hlo_op", "hlo_module", "name", "kernel_details", "hlo_category", "flops"]
STATS += ["device_offset_ps", "device_duration_ps"]
# The fields that the generators write.
SCHEMA = """
syntax = "proto3";
message Space { repeated Plane planes = 1; }
message Plane { string name = 2; repeated Line lines = 3; map<int64, Type> events = 4; map<int64, Type> stats = 5; }
message Line { int64 id = 1; string name = 2; repeated Event events = 4; }
message Event { int64 type = 1; int64 offset = 2; int64 duration = 3; repeated Stat stats = 4; }
message Stat { int64 type = 1; oneof value { int64 number = 4; string text = 5; } }
message Type { int64 id = 1; string name = 2; string display_name = 4; repeated Stat stats = 5; }
"""


def text(number: int, value: str) -> bytes:
    return field(number, value.encode())


def stat(name: str, value: int | str, tag: int = 4) -> bytes:
    return field(tag, field(1, STATS.index(name) + 1) + (field(4, value) if isinstance(value, int) else text(5, value)))


def line(name: str, events: Iterable[bytes]) -> bytes:
    return field(3, field(1, sum(name.encode())) + text(2, name) + b"".join(field(4, event) for event in events))


def plane(name: str, lines: bytes, event_types: list[bytes]) -> bytes:
    """The id of an event type is its place in the list, from 1."""
    maps = [field(4, field(1, i) + field(2, field(1, i) + rest)) for i, rest in enumerate(event_types, 1)]
    maps += [field(5, field(1, i) + field(2, field(1, i) + text(2, key))) for i, key in enumerate(STATS, 1)]
    return field(1, text(2, name) + lines + b"".join(maps))


def times(index: int, rng: random.Random) -> bytes:
    return field(2, index * 10_000_000 + rng.randrange(1_000_000)) + field(3, rng.randrange(8_000_000))


def step_marks(type_id: int, count: int) -> list[bytes]:
    length_ps = STEP_EVENTS * 10_000_000
    starts = range(count // STEP_EVENTS)
    return [field(1, type_id) + field(2, i * length_ps) + field(3, length_ps) + stat("step_num", i) for i in starts]


def python_frames(rng: random.Random) -> bytes:
    """One thread of short events without stats, as the Python tracer gives."""
    count = MEGABYTES * 10**6 // 18
    types = [text(2, f"$module.py:{i} function") for i in range(STEP_EVENTS)] + [text(2, "train")]
    events = [field(1, 1 + i % STEP_EVENTS) + times(i, rng) for i in range(count)]
    return plane("/host:CPU", line("python", events + step_marks(len(types), count)), types)


def gpu_kernels(rng: random.Random) -> bytes:
    """Launches and their kernels, which spell out their op, scope and launch parameters."""
    count = MEGABYTES * 10**6 // 180
    details = stat("kernel_details", "regs:32 static_shared:0 dynamic_shared:0 grid:1280,1,1 block:256,1,1")
    stats = [
        stat("hlo_op", f"fusion.{i}") + stat("hlo_module", "jit_step") + stat("name", f"jit(step)/layer{i // 50}/mul")
        for i in range(STEP_EVENTS)
    ]
    kernels = (
        field(1, 1 + i % STEP_EVENTS)
        + times(i + 1, rng)
        + stat("correlation_id", i + 1)
        + stats[i % STEP_EVENTS]
        + details
        for i in range(count)
    )
    launches = [field(1, 1) + times(i, rng) + stat("correlation_id", i + 1) for i in range(count)]
    device = plane("/device:GPU:0", line("Stream #7", kernels), [text(2, f"fusion_{i}") for i in range(STEP_EVENTS)])
    host_types = [text(2, "cuLaunchKernel"), text(2, "train")]
    return device + plane("/host:CPU", line("python", launches + step_marks(2, count)), host_types)


def tpu_ops(rng: random.Random) -> bytes:
    """Eight TPUs. What describes an op is in its type, and each event has two numbers."""
    count = MEGABYTES * 10**6 // 8 // 37
    described = stat("hlo_category", "loop fusion", 5) + stat("flops", 10**9, 5)
    types = [
        text(2, f"%fusion.{i} = f32[8]{{0}} fusion()") + text(4, f"fusion.{i}") + described for i in range(STEP_EVENTS)
    ]
    types.append(text(2, "jit_step(1)"))
    ops = (
        field(1, 1 + i % STEP_EVENTS)
        + times(i, rng)
        + stat("device_offset_ps", i * 10**7)
        + stat("device_duration_ps", 10**6)
        for i in range(count)
    )
    marks = step_marks(len(types), count)
    lines = line("Steps", marks) + line("XLA Modules", marks) + line("XLA Ops", ops)
    return b"".join(plane(f"/device:TPU:{device}", lines, types) for device in range(8))


def write_capture(make: Callable[[random.Random], bytes], folder: Path) -> None:
    path = folder / "host.xplane.pb"
    path.write_bytes(make(random.Random(1)))
    subprocess.run(["igzip", "-k", path], check=True)


def generate(make: Callable[[random.Random], bytes], folder: Path) -> None:
    """In a process of its own, as the commands that are timed would inherit this one's peak of memory."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_capture, make, folder).result()


def measure(bench: Bench) -> None:
    if not shutil.which("protoc"):
        sys.exit("The topic xla needs protoc, which is in protobuf-compiler")
    schema = bench.input("xla-schema", lambda folder: (folder / "space.proto").write_text(SCHEMA))
    rows = []
    for title, make in {"Python frames": python_frames, "GPU kernels": gpu_kernels, "Eight TPUs": tpu_ops}.items():
        plain = bench.input(f"xla-{make.__name__}-{MEGABYTES}", partial(generate, make)) / "host.xplane.pb"
        packed = plain.with_suffix(".pb.gz")
        timings = bench.race(
            {
                "ours": [bench.program, plain],
                "one": [bench.program, plain, "-j", 1],
                "packed": [bench.program, packed],
                "igzip": ["igzip", "-t", packed],
                "protoc": ["sh", "-c", 'exec protoc -I "$1" --decode Space space.proto < "$0"', plain, schema],
            }
        )
        one_s, igzip_s = (f"{timings[name].wall_s:.3g} s" for name in ("one", "igzip"))
        rows.append(
            [title, *timings["ours"].cells(), one_s, *timings["packed"].cells(), igzip_s, *timings["protoc"].cells()]
        )
    headings = ["Capture", "`summary`", "Memory", "`-j 1`", "Gzipped", "Memory", "`igzip -t`", "`protoc`", "Memory"]
    bench.report(f"JAX captures of {MEGABYTES} MB", headings, rows)

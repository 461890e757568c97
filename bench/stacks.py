"""Reading profiles of stacks: folded text, rbperf's two kinds of file, and `perf script`."""

from __future__ import annotations

import random
import struct
from collections.abc import Callable, Iterator
from itertools import accumulate, islice
from pathlib import Path

from harness import Bench, size_of

FUNCTIONS = 20_000
SAMPLES = 1_000_000
WORDS = [
    "parse",
    "render",
    "fetch",
    "encode",
    "merge",
    "visit",
    "resolve",
    "flush",
    "index",
    "lookup",
    "build",
    "emit",
    "scan",
    "route",
    "check",
]

Stack = tuple[int, ...]


def method_of(function: int) -> str:
    return f"{WORDS[function % 15]}_{WORDS[function // 15 % 15]}_{function}"


def path_of(function: int) -> str:
    return f"app/{WORDS[function // 7 % 15]}/m{function // 20}.rb"


def distinct_stacks() -> Iterator[Stack]:
    """The leaves of an endless call tree, depth first: 20 to 60 frames, of which the last 1 to 8 are new."""
    rng = random.Random(1)
    stack: list[int] = []
    while True:
        del stack[max(0, len(stack) - rng.randint(1, 8)) if rng.random() > 0.001 else rng.randint(0, 20) :]
        stack += (rng.randrange(FUNCTIONS) for _ in range(max(20 - len(stack), rng.randint(1, 8))))
        del stack[60:]
        yield tuple(stack)


def sampled_stacks(count: int) -> list[Stack]:
    """Samples in time order: 100,000 distinct stacks, the nth of which is 1/n as likely as the first."""
    rng = random.Random(2)
    stacks = list(islice(distinct_stacks(), 100_000))
    rng.shuffle(stacks)
    return rng.choices(stacks, cum_weights=list(accumulate(1 / n for n in range(1, len(stacks) + 1))), k=count)


def write_folded(path: Path, stacks: Iterator[Stack]) -> None:
    names = [f"{method_of(function)} - {path_of(function)}" for function in range(FUNCTIONS)]
    with path.open("w") as out:
        size = 0
        while size < 1_000_000_000:
            size += out.write(f"{';'.join(map(names.__getitem__, next(stacks)))} 1\n")


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def write_compact(path: Path) -> None:
    frames = [field(8, field(1, 2 * f + 1) + field(2, 2 * f + 2) + field(3, f % 300 + 1)) for f in range(FUNCTIONS)]
    head = field(4, 4100) + field(5, b"ruby")
    with path.open("wb") as out:
        out.write(b"rbperf\1\0")
        for stack in sampled_stacks(SAMPLES):
            out.write(field(8, head + b"".join(map(frames.__getitem__, stack))))
        for function in range(FUNCTIONS):
            for key, text in enumerate((path_of(function), method_of(function)), 2 * function + 1):
                out.write(field(9, field(1, key) + field(2, text.encode())))


def write_streaming(path: Path) -> None:
    frames = [
        field(7, field(1, path_of(f).encode()) + field(2, method_of(f).encode()) + field(3, f % 300 + 1))
        for f in range(FUNCTIONS)
    ]
    head = field(4, 4100) + field(5, b"ruby")
    with path.open("wb") as out:
        out.write(b"rbperf\0\0\0\0\0\0")
        for number, stack in enumerate(sampled_stacks(SAMPLES), 1):
            record = field(1, number * 1_000_000) + head + b"".join(map(frames.__getitem__, stack))
            out.write(struct.pack("<I", len(record)) + record)


def write_perf(path: Path) -> None:
    frames = [f"\t{0x401000 + 64 * f:16x} {method_of(f)}+0x2a (/opt/app/server)\n" for f in range(FUNCTIONS)]
    with path.open("w") as out:
        for number, stack in enumerate(sampled_stacks(SAMPLES // 5)):
            out.write(f"server {4100 + number % 8} [001] {700 + number / 1000:.6f}:    1000000 cpu-clock:u: \n")
            out.write("".join(map(frames.__getitem__, reversed(stack))) + "\n")


INPUTS: dict[str, tuple[str, Callable[[Path], None]]] = {
    "folded-sums": ("Folded, no stack twice", lambda path: write_folded(path, distinct_stacks())),
    "folded-samples": ("Folded, a line a sample", lambda path: write_folded(path, iter(sampled_stacks(SAMPLES)))),
    "rbperf-compact": ("rbperf COMPACT, a million samples", write_compact),
    "rbperf-streaming": ("rbperf STREAMING, a million samples", write_streaming),
    "perf-script": ("`perf script`, 200,000 samples", write_perf),
}


def measure_one(bench: Bench, name: str) -> list[str]:
    title, write = INPUTS[name]
    folder = bench.input(f"stacks-{name}", lambda into: write(into / "profile"))
    timings = bench.race({"table": [bench.program, "table", "functions", folder], "summary": [bench.program, folder]})
    size_mb, table = size_of(folder) / 1e6, timings["table"]
    rate = f"{size_mb / table.cpu_s:,.0f} MB/s"
    return [
        title,
        f"{size_mb:,.0f} MB",
        f"{table.cpu_s:.3g} s",
        rate,
        f"{timings['summary'].cpu_s:.3g} s",
        table.cells()[1],
    ]


def measure(bench: Bench) -> None:
    headings = ["Input", "Size", "`table functions`, CPU", "Rate", "`summary`, CPU", "Memory"]
    bench.report("Stack samples", headings, [measure_one(bench, name) for name in INPUTS])

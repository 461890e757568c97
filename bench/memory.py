"""How closely `--memory` bounds the process, and what spilling costs: on many ranks, and on long kernel names."""

from __future__ import annotations

import json
from pathlib import Path

from harness import Bench, size_of
from ranks import job

RANKS, KERNELS = 256, 1000


def write_long_names(folder: Path) -> None:
    """Each kernel has a name of its own, of 99 KB."""
    with (folder / "rank0.json").open("w") as file:
        file.write('{"schemaVersion": 1, "traceEvents": [')
        for i in range(KERNELS):
            name = f"void k{i}<{'cutlass::Foo<int, 3>, ' * 4500}int>(float*)"
            link = {"correlation": i + 1}
            events = [
                {"cat": "cpu_op", "name": "aten::mm", "tid": 1, "ts": 20 * i, "dur": 8},
                {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "tid": 1, "ts": 20 * i + 1, "dur": 3, "args": link},
                {"cat": "kernel", "name": name, "tid": 7, "ts": 20 * i + 5, "dur": 6, "args": link},
            ]
            file.write(("," if i else "") + ",".join(json.dumps({"ph": "X", "pid": 0, **event}) for event in events))
        file.write("]}")


def measure(bench: Bench) -> None:
    cases = [
        (f"{RANKS} ranks", job(bench, RANKS), "16M", ["table waits", "save -o -", "report -o -"]),
        (f"{KERNELS:,} long kernel names", bench.input("long-names", write_long_names), "800M", ["save -o -"]),
    ]
    for title, folder, limit, commands in cases:
        rows = []
        for command in commands:
            words: list[object] = [bench.program, *command.split(), folder, "--strict"]
            timings = bench.race({"default": words, "limited": [*words, "--memory", limit]})
            rows.append([f"`{command}`", *timings["default"].cells(), *timings["limited"].cells()])
        headings = ["Command", "Time", "Memory", f"With `--memory {limit}`", "Memory"]
        bench.report(f"{title}, {size_of(folder) / 1e6:,.0f} MB", headings, rows)

"""Time by the size of a file, and memory by the number of ranks. It needs 12 GB of disk, and of page cache."""

from __future__ import annotations

from pathlib import Path

from harness import Bench, size_of
from pytorch import plain_trace, sixteen_ranks


def link_ranks(folder: Path, sources: list[Path], count: int) -> None:
    for rank in range(count):
        (folder / f"rank{rank}.pt.trace.json.gz").symlink_to(sources[rank % len(sources)].resolve())


def measure(bench: Bench) -> None:
    few = sixteen_ranks(bench)
    inputs = {
        "1 GB": plain_trace(bench, 1000),
        "10 GB": plain_trace(bench, 10000),
        "16 ranks of 60 MB, gzipped": few,
        "160 ranks: each of those ten times": bench.input(
            "torch-160", lambda to: link_ranks(to, sorted(few.iterdir()), 160)
        ),
    }
    # Not in turn: each input's first run brings it into the page cache, where the others may not leave room for it.
    timings = {name: bench.race({name: [bench.program, path]})[name] for name, path in inputs.items()}
    rows = [
        [
            name,
            *timing.cells(),
            f"{timing.wall_s / size_of(inputs[name]) * 1e9:.3f} s" if inputs[name].is_file() else "",
        ]
        for name, timing in timings.items()
    ]
    bench.report("Growth", ["Input", "`summary`", "Memory", "For each GB"], rows)

"""How soon each limit stops a small file that expands without end, in 1 GB of address space."""

from __future__ import annotations

import tempfile
from pathlib import Path

from bombs import BOMBS, CAP_BYTES, MEMORY, write_bomb
from harness import Bench, time_once


def measure(bench: Bench) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for packer in ("gzip", "zstd"):
            command = ["prlimit", f"--as={CAP_BYTES}", bench.program, "--strict", "--memory", MEMORY]
            timings = [time_once([*command, write_bomb(Path(folder), bomb, packer)], expected=1) for bomb in BOMBS]
            slowest_s, name = max((timing.wall_s, bomb.name) for timing, bomb in zip(timings, BOMBS))
            rows.append([packer, f"{slowest_s:.2g} s, for `{name}`", f"{max(t.peak_mb for t in timings):,.0f} MB"])
    bench.report(f"{len(BOMBS)} files that expand without end", ["Packed by", "Slowest refusal", "Most memory"], rows)

"""Two small runs: one with kernels and ranks, and one with only spans."""

import shutil

from support.traces import span, write


def write_inputs(folder):
    shutil.copytree(folder / "job", folder / "two-runs/gpu")
    write(folder / "two-runs/plain/w.json", [span(f"n{i}", i * 10, 1 + i % 9) for i in range(200)])

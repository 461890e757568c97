"""How often `run` sees a difference that is not there, whether it finds one that is, and its cost beside hyperfine."""

from __future__ import annotations

import json
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import Bench

SELF_COMPARISONS = 200
PLANTED_COMPARISONS = 5
RUNS_OF_TRUE = 2000

# `render` is a quarter of the work, so 140 in place of 100 makes the whole 10% longer.
PROGRAM = """
#include <stdlib.h>
#define WORK(name) __attribute__((noinline)) unsigned long name(unsigned long x, long turns) \\
    { while (turns--) x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9 + __LINE__; return x; }
WORK(parse)
WORK(layout)
WORK(render)
WORK(save)
int main(int count, char **words) {
    long turns = atol(words[1]);
    return !save(render(layout(parse(count, 100 * turns), 100 * turns), atol(words[2]) * turns), 100 * turns);
}
"""


def compile_program(folder: Path) -> None:
    (folder / "work.c").write_text(PROGRAM)
    subprocess.run(["cc", "-O1", "-g", "-o", folder / "work", folder / "work.c"], check=True)


def rows_of(*command: object) -> Any:
    words = [*map(str, command), "--format", "json", "--quiet"]
    return json.loads(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)


def measure_false_alarms(bench: Bench, work: Path, scratch: Path) -> list[str]:
    command, alarms = f"{work} 10000 100", 0
    for i in range(SELF_COMPARISONS):
        rows = rows_of(
            bench.program, "run", "--compare", command, command, "--repetitions", 10, "-o", scratch / f"same{i}"
        )
        alarms += any(row["verdict"] == "differs" for row in rows)
    return ["A command against itself, 10 runs each: any metric differs", f"{alarms} of {SELF_COMPARISONS}"]


def measure_planted(bench: Bench, work: Path, scratch: Path) -> list[list[str]]:
    ratios, found, named = [], 0, 0
    for i in range(PLANTED_COMPARISONS):
        commands, folder = [f"{work} 200000 {share}" for share in (100, 140)], scratch / f"planted{i}"
        wall = rows_of(bench.program, "run", "--compare", *commands, "--profiler", "stacks", "-o", folder)[0]
        ratios.append(wall["ratio"])
        found += wall["verdict"] == "differs" and wall["ratio"] > 1
        named += rows_of(bench.program, "table", "causes", folder)[0]["name"].startswith("render")
    return [
        ["A planted 10% slowdown: wall time differs", f"{found} of {PLANTED_COMPARISONS}"],
        ["Its function is the first cause", f"{named} of {PLANTED_COMPARISONS}"],
        ["The ratios reported", f"{min(ratios):.3f} to {max(ratios):.3f}"],
    ]


def time_true(bench: Bench, tool: str, result: Path) -> tuple[float, float]:
    """The median that the tool reports, and its own time for each run, in seconds."""
    start = time.perf_counter()
    if tool == "hyperfine":
        words = [
            "hyperfine",
            "-N",
            "--runs",
            str(RUNS_OF_TRUE),
            "--style",
            "none",
            "--export-json",
            str(result),
            "true",
        ]
        subprocess.run(words, check=True, stderr=subprocess.DEVNULL)
        median_s = json.loads(result.read_text())["results"][0]["median"]
    else:
        rows = rows_of(bench.program, "run", "--compare", "true", "--repetitions", RUNS_OF_TRUE, "-o", result)
        median_s = rows[0]["median"] / 1e9
    return median_s, (time.perf_counter() - start) / RUNS_OF_TRUE


def measure_overhead(bench: Bench, scratch: Path) -> None:
    times: dict[str, list[tuple[float, float]]] = {
        "tracelode": [],
        **({"hyperfine": []} if shutil.which("hyperfine") else {}),
    }
    for turn in range(bench.runs):
        for tool, each in times.items():
            each.append(time_true(bench, tool, scratch / f"{tool}{turn}"))
    rows = [
        [tool, *(f"{statistics.median(column) * 1e6:.0f} µs" for column in zip(*each))] for tool, each in times.items()
    ]
    bench.report(f"{RUNS_OF_TRUE} runs of `true`", ["Tool", "Median reported", "Whole time for each run"], rows)


def measure(bench: Bench) -> None:
    work = bench.input("experiment-work", compile_program) / "work"
    with tempfile.TemporaryDirectory() as scratch:
        measure_overhead(bench, Path(scratch))
        rows = [measure_false_alarms(bench, work, Path(scratch)), *measure_planted(bench, work, Path(scratch))]
    bench.report("Verdicts", ["Trial", "Result"], rows)

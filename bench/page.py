"""The page: `report` beside `summary`, and how quickly Chromium opens, pans and zooms."""

from __future__ import annotations

import json
import random
import subprocess
import tempfile
from pathlib import Path

from esmf import trace as esmf_trace
from harness import ROOT, Bench
from pytorch import plain_trace

THREADS, DEPTH = 8, 5


def write_spans(folder: Path, count: int, names: int) -> None:
    """Calls that nest five deep, on eight threads."""
    chance = random.Random(1)
    with open(folder / "spans.json", "w") as file:
        file.write("[")
        for call in range(count // DEPTH):
            start, length = call // THREADS * 200 + chance.randrange(20), chance.randrange(20, 180)
            for depth in range(DEPTH):
                number = call * DEPTH + depth
                file.write(
                    f'{"," if number else ""}\n{{"ph":"X","name":"f{number * 7919 % names}","pid":1,'
                    f'"tid":{call % THREADS},"ts":{start + depth},"dur":{length - 3 * depth}}}'
                )
        file.write("]")


def in_browser(bench: Bench, name: str, what: str, path: Path) -> list[str]:
    command = [str(word) for word in (ROOT / "scripts/drive-page", "measure", bench.program, what, path)]
    figures = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    memory = f"{figures['tab_mb']:.0f} MB" if "tab_mb" in figures else ""
    return [name, f"{figures['median_ms']:.0f} ms", f"{figures['p95_ms']:.0f} ms", memory]


def measure(bench: Bench) -> None:
    trace = plain_trace(bench, 1000)
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        timings = bench.race(
            {"`summary`": [bench.program, trace], "`report`": [bench.program, "report", trace, "-o", page]}
        )
        rows = [
            [name, *timing.cells(), f"{timing.cpu_s:.3g} s", f"{timing.wall_s / timings['`summary`'].wall_s:.2f}"]
            for name, timing in timings.items()
        ]
        bench.report("A report of the 1 GB trace", ["Command", "Time", "Memory", "CPU", "Times `summary`"], rows)
        opening = in_browser(
            bench, f"Opening that report ({page.stat().st_size / 1e6:.1f} MB), until the overview", "open", page
        )
    spans = bench.input("spans-10m", lambda to: write_spans(to, 10_000_000, 500))
    names = bench.input("spans-100k-names", lambda to: write_spans(to, 100_000, 100_000))
    rows = [
        opening,
        in_browser(bench, "A pan or a zoom under `serve`, 10 million spans", "pan", spans),
        in_browser(
            bench, "A zoom or a descent of the balance chart, 10,000 PETs", "balance", esmf_trace(bench, 10_000, 1)
        ),
        in_browser(bench, "A scroll of a table of 100,000 rows", "table", names),
    ]
    bench.report("In Chromium", ["Action", "Median", "95% within", "The tab's memory"], rows)

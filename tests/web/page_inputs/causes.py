"""A job of tensor, pipeline and data parallelism with a slow rank 5, a trace without steps, and findings' titles."""

import json
import re

from support.job_simulator import Change, Job, Run
from support.program import ROOT
from support.traces import call, kernel, kineto, op, write


def unmarked():
    """The host only just keeps the device busy, with products that use no tensor cores. One kernel has no launch."""
    events = [kernel("earlier", 1, 2, 99)]
    for i in range(4):
        events += [op("aten::mm", 1000 * i, 1000), call(1000 * i + 1, 2, i + 1)]
        events += [kernel("volta_sgemm", 1000 * i + 5, 930, i + 1)]
    return kineto(events, deviceProperties=[{"id": 0, "name": "Tesla V100", "computeMajor": 7, "computeMinor": 0}])


def write_inputs(folder):
    slow = Change({"attention": 3}, (5,))
    job = Job(data=2, tensor=2, stages=2, microbatches=4, layers=1, steps=3, changes=(slow,), skew_us=50_000)
    Run(job).write(folder / "grid")
    write(folder / "unmarked.json", unmarked())
    titles = re.findall(r'X\((\w+), "(.*?)"', (ROOT / "src/analyze/findings/kinds.h").read_text())
    assert titles
    (folder / "finding_titles.json").write_text(json.dumps(titles))

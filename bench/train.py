"""Gathers the counts for profile-guided optimisation, as a step of the build: train.py TRAINER COUNTING GUIDED

The trainer leaves its counts beside its objects, in COUNTING. The compiler looks for them beside those of GUIDED."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import ROOT
from torch_trace import write_rank
from views import DetailedStep


def main() -> None:
    trainer, counting, guided = (Path(word).resolve() for word in sys.argv[1:])
    for stale in counting.rglob("*.gcda"):
        stale.unlink()
    with tempfile.TemporaryDirectory() as folder:
        write_rank(Path(folder), 30, 0, 2)
        write_rank(Path(folder), 15, 1, 2, step=DetailedStep())
        # On one thread, as the counters are not atomic.
        subprocess.run(
            [trainer, "-j1", "-q", folder, ROOT / "examples/straggler"], stdout=subprocess.DEVNULL, check=True
        )
    for counts in counting.rglob("*.gcda"):
        copy = guided / counts.relative_to(counting)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(counts, copy)


if __name__ == "__main__":
    main()

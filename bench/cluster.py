"""A run of 1,024 ranks: from its traces, from its saved file, and under MPI."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from pathlib import Path

from harness import Bench, size_of
from torch_trace import write_rank

RANKS = 1024


def write_ranks(folder: Path) -> None:
    for rank in range(RANKS):
        write_rank(folder, 4, rank, RANKS, compress=True)


def measure(bench: Bench) -> None:
    traces = bench.input("torch-1024", write_ranks)
    with tempfile.TemporaryDirectory() as out:
        saved = Path(out, "run.tracelode")
        commands: dict[str, list[object]] = {
            "`summary`": [bench.program, traces],
            "`save`": [bench.program, "save", traces, "-o", saved],
            "`summary` of the saved file": [bench.program, saved],
        }
        if shutil.which("mpirun") and Path(f"{bench.program}-mpi").exists():
            os.environ |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
            os.environ |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader", "OMPI_MCA_oob_tcp_if_include": "lo"}
            for ranks in (1, 2):
                launch = ["mpirun", "--oversubscribe", "-n", ranks, f"{bench.program}-mpi"]
                commands[f"`summary -j 1`, `mpirun -n {ranks}`"] = [*launch, traces, "-j", 1]
        else:
            print("Skipping MPI: there is no mpirun or no tracelode-mpi", file=sys.stderr)
        rows = [[name, *timing.cells()] for name, timing in bench.race(commands).items()]
        title = f"{RANKS:,} ranks: {size_of(traces) / 1e6:.0f} MB gzipped, saved in {size_of(saved) / 1e6:.1f} MB"
        bench.report(title, ["Command", "Time", "Memory"], rows)

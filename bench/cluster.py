"""A run of 1,024 ranks: from its traces, from its saved file, and under MPI."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Bench, size_of
from torch_trace import write_rank

RANKS = 1024


def write_ranks(folder: Path) -> None:
    for rank in range(RANKS):
        write_rank(folder, 4, rank, RANKS, compress=True)


def under_mpi(bench: Bench, ranks: int, traces: Path) -> list[object]:
    return ["mpirun", "--oversubscribe", "-n", ranks, f"{bench.program}-mpi", traces, "-j", 1]


def output_of(*command: object, **variables: str) -> str:
    return subprocess.check_output([str(word) for word in command], text=True, env=os.environ | variables)


def measure_merging(bench: Bench, traces: Path, recording: Path) -> None:
    """Open MPI counts the bytes, and our recorder the milliseconds. Of two ranks' digests, half are sent."""
    command = under_mpi(bench, 2, traces)
    counting = {"OMPI_MCA_pml_monitoring_enable": "2", "OMPI_MCA_pml_monitoring_enable_output": "1"}
    counts = output_of(*command, OMPI_MCA_pml="ob1,monitoring", **counting)
    sent = sum(map(int, re.findall(r"^E\t\d\t\d\t(\d+) bytes", counts, re.M)))
    output_of(bench.program, "record", "-q", "--children", "-r", 1000, "-o", recording, "--", *command)
    functions = json.loads(output_of(bench.program, "table", "functions", recording, "-q", "--format", "json"))
    total_ms = {row["name"].partition(" - ")[0]: row["total"] for row in functions}
    rows = [
        ["A digest on the wire", f"{sent / (RANKS / 2) / 1e3:.1f} kB"],
        ["Merging digests into blocks, on all ranks", f"{total_ms['send_block']} ms"],
        ["Merging the blocks and concluding, on rank 0", f"{total_ms['tally_run']} ms"],
    ]
    bench.report("What MPI adds", ["Of that run", "Measured"], rows)


def measure(bench: Bench) -> None:
    traces = bench.input("torch-1024", write_ranks)
    with tempfile.TemporaryDirectory() as out:
        saved = Path(out, "run.tracelode")
        commands: dict[str, list[object]] = {
            "`summary`": [bench.program, traces],
            "`save`": [bench.program, "save", traces, "-o", saved],
            "`summary` of the saved file": [bench.program, saved],
        }
        if has_mpi := shutil.which("mpirun") and Path(f"{bench.program}-mpi").exists():
            os.environ |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
            os.environ |= {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader", "OMPI_MCA_oob_tcp_if_include": "lo"}
            commands |= {f"`summary -j 1`, `mpirun -n {ranks}`": under_mpi(bench, ranks, traces) for ranks in (1, 2)}
        else:
            print("Skipping MPI: there is no mpirun or no tracelode-mpi", file=sys.stderr)
        rows = [[name, *timing.cells()] for name, timing in bench.race(commands).items()]
        title = f"{RANKS:,} ranks: {size_of(traces) / 1e6:.0f} MB gzipped, saved in {size_of(saved) / 1e6:.1f} MB"
        bench.report(title, ["Command", "Time", "Memory"], rows)
        if has_mpi:
            measure_merging(bench, traces, Path(out, "merging.rbperf"))

"""Findings and the tables across ranks, on a job with many ranks and many collectives."""

from __future__ import annotations

import json
from pathlib import Path

from harness import Bench, size_of

STEPS, CALLS, GROUP = 5, 400, 8
WORK_US, LATE_US, TRANSFER_US = 300, 100, 50


def write_rank(folder: Path, rank: int, ranks: int) -> Path:
    """Rank 3 is late to every call. Calls alternate between a group of neighbours and one of all ranks."""
    events: list[dict[str, object]] = []

    def add(cat: str, name: str, tid: int, ts: int, dur: int, args: dict[str, object]) -> None:
        events.append({"ph": "X", "cat": cat, "name": name, "pid": 0, "tid": tid, "ts": ts, "dur": dur, "args": args})

    period_us, work_us = WORK_US + LATE_US + TRANSFER_US, WORK_US + LATE_US * (rank == 3)
    for call in range(STEPS * CALLS):
        now, link = call * period_us, {"correlation": call + 1}
        group, size = ("all", ranks) if call % 2 else (f"tp{rank // GROUP}", GROUP)
        stated = {"Process Group Name": group, "Group size": size, "In msg nelems": 1 << 20, "dtype": "Float"}
        if call % CALLS == 0:
            add("user_annotation", f"ProfilerStep#{call // CALLS}", 1, now, CALLS * period_us, {})
        add("cpu_op", "aten::mm", 1, now, work_us, {})
        add("cpu_op", "record_param_comms", 1, now + work_us, 9, {**stated, "Seq": call // 2})
        add("user_annotation", "nccl:all_reduce", 1, now + work_us, 8, {})
        add("cuda_runtime", "cudaLaunchKernel", 1, now + work_us, 5, {**link})
        add("kernel", "ncclDevKernel", 20, now + work_us, period_us - work_us, {**link})
    trace = {"schemaVersion": 1, "distributedInfo": {"rank": rank, "world_size": ranks}, "traceEvents": events}
    path = folder / f"rank{rank}.pt.trace.json"
    path.write_text(json.dumps(trace))
    return path


def job(bench: Bench, ranks: int) -> Path:
    return bench.input(
        f"collectives-{ranks}", lambda folder: [write_rank(folder, rank, ranks) for rank in range(ranks)]
    )


def measure(bench: Bench) -> None:
    for ranks in (64, 512):
        folder = job(bench, ranks)
        commands: dict[str, list[object]] = {"summary": [bench.program, folder]}
        for table in ("steps", "stragglers", "transfers", "waits"):
            commands[f"table {table}"] = [bench.program, "table", table, folder, "-q"]
        rows = [[f"`{name}`", *timing.cells()] for name, timing in bench.race(commands).items()]
        title = f"{ranks} ranks with {STEPS * CALLS:,} collectives each, {size_of(folder) / 1e6:,.0f} MB"
        bench.report(title, ["Command", "Time", "Memory"], rows)

"""A folder with a run of each kind, for tests that compare two ways to the same results."""

import shutil

from support.esmf import MS, coupled_run, summary_lines, write_lines, write_trace
from support.program import EXAMPLES, run
from support.traces import call, kernel, kineto, label, op, span, step, write


def gpu_rank(rank, ranks=7):
    events = []
    for number in range(6):
        ts, link, late = 100 * number + rank, 2 * number + 1, 30 * (rank == 3)
        shapes = {"Input Dims": [[64, 32], [32, 7 + rank]], "Input type": ["float", "float"]}
        details = {"grid": [8, 1, 1], "blocks per SM": 0.1 * (rank + 1), "est. achieved occupancy %": 33.3 + rank}
        memory = {"Device Type": 1, "Device Id": 0, "Addr": number, "Bytes": 512}
        events += [step(number, ts, 100), op("aten::mm", ts + 1, 10 + late, **shapes), call(ts + 2, 3, link)]
        events += [kernel("gemm", ts + 8, 20 + rank % 3, link, **details), label("nccl:all_reduce", ts + 45, 5)]
        events += [call(ts + 46, 2, link + 1), kernel("ncclKernel", ts + 50 + late, 40 - late, link + 1, stream=9)]
        events += [{"ph": "i", "name": "[memory]", "pid": 1, "tid": 1, "ts": ts + 6, "args": memory}]
    return kineto(events, rank, ranks, baseTimeNanoseconds=1700000000000000000)


def mixed_runs(folder):
    shutil.copytree(EXAMPLES / "straggler", folder / "straggler")
    for rank in range(7):
        write(folder / f"gpu/rank{rank}.pt.trace.json", gpu_rank(rank))
    pets = coupled_run(
        [[{"OCN" if pet > 8 else "ATM": {"work": (400 if pet > 8 else 90 + pet) * MS}}] * 4 for pet in range(11)]
    )
    write_trace(folder / "model", pets)
    write_lines(folder / "model/ESMF_Profile.summary", summary_lines(pets))
    write(folder / "mixed/cut.pt.trace.json", gpu_rank(0)[:-500])
    write(folder / "mixed/empty.pt.trace.json", "")
    write(folder / "mixed/tool.json", [span("pärse; <b>", 0, 50), span("lex", 5, 20)])
    write(folder / "mixed/server.folded", "main;handle;render 70\nmain;handle 25\nmain;gc 5\n")
    write(folder / "unread/rank0.pt.trace.json", "")
    return folder


def table_names():
    return [line.split()[0] for line in run("tables").out.splitlines() if line[:1].isalpha() and "`query`" not in line]

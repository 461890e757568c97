"""The inputs that any browser test may open."""

import random
import shutil

from support.esmf import MS, coupled_run, summary_lines, write_lines, write_trace
from support.job_faults import pause
from support.job_simulator import Job, Run
from support.jobs import simulate
from support.program import EXAMPLES, FIXTURES
from support.results import write_results
from support.stacks import perf_script
from support.traces import kineto, span, write
from support.xspace import tpu_capture, write_xspace


def write_chrome_traces(folder):
    chance = random.Random(3)
    write(folder / "wide/w.json", [span(f"n{i}", i * 10, 1 + i % 9) for i in range(100_000)])
    write(folder / "deep/w.json", [span(f"f{i % 3}", i, 10_000 - 2 * i) for i in range(3000)])
    short = [span(f"s{i % 2}", i * 50 + 1, chance.randint(1, 48)) for i in range(30_000)]
    write(folder / "long/w.json", [span("whole", 0, 1_500_000), *short])
    names = ["</script><img src=x onerror=alert(1)>", "=1+1", 'a,"b"\nc', "__proto__", "<!--"]
    for run in ("0", "<img src=x onerror=alert(2)>"):
        write(folder / "markup" / run / "w.json", [span(name, 10 * i, 9 - i) for i, name in enumerate(names)])
    on_thread = {"pid": 1, "tid": 1, "cat": "c"}
    marks = [
        span("outer", 0, 100, id=18446744073709551557, note='a "b", c: }', list=[1, {"x": 2}]),
        {"ph": "b", "name": "request", "id": 1, "ts": 30, **on_thread},
        {"ph": "i", "name": "tick", "ts": 50, **on_thread},
        {"ph": "e", "name": "request", "id": 1, "ts": 70, **on_thread},
        *({"ph": "C", "name": "queue", "ts": ts, "args": {"length": n}, **on_thread} for ts, n in ((10, 2), (60, 7))),
    ]
    write(folder / "marks/w.json", marks)


def write_other_families(folder):
    for name, ranks in (
        ("job", simulate(2)),
        ("slower", simulate(2, compute=lambda rank, step: 9000)),
        ("many", simulate(40, 2)),
    ):
        for rank in ranks:
            write(folder / name / f"rank{rank.number}.json", kineto(rank.events, rank.number, len(ranks)))
    Run(Job(data=2, layers=2, before_step=pause("warm_up", 9000, steps=[0]))).write(folder / "warming")
    write_xspace(folder / "jax", tpu_capture())
    air = {"ATM": {"radiation": 30 * MS, "MPI_Allreduce": 2 * MS, "write_history": MS}}
    pets = coupled_run([[air if pet < 5 else {"OCN": {"mixing": 90 * MS}}] * 4 for pet in range(8)])
    write_trace(folder / "esmf", pets)
    write_lines(folder / "ESMF_Profile.summary", summary_lines(pets))
    for name, drawing in (("before", 10), ("after", 110)):
        profile = [
            (("main", "parse", "alloc"), 40),
            (("main", "parse"), 30),
            (("main", "draw", "alloc"), 20),
            (("main", "draw"), drawing),
        ]
        write(folder / "stacks" / name / "perf.txt", perf_script(profile))
    chance = random.Random(4)
    write_results(
        folder / "experiment",
        {name: [round(chance.gauss(ms, 2) * 1e6) for _ in range(12)] for name, ms in (("old", 50), ("new", 40))},
    )


def write_inputs(folder):
    shutil.copytree(EXAMPLES / "straggler", folder / "straggler")
    shutil.copy(FIXTURES / "stored/1/run.tracelode", folder / "saved-1.tracelode")
    write_chrome_traces(folder)
    write_other_families(folder)

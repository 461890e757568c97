"""Runs that the terminal warns of, each with what it says; and runs whose comparison is easy to get wrong."""

import json

from support.esmf import MS, coupled_run, write_trace
from support.program import run
from support.results import write_results
from support.stacks import folded
from support.traces import span, write


def model(ocean_pets):
    """Six PETs. Each component takes twice as long on half as many."""
    air, ocean = {"ATM": {"radiation": 40 * MS // (6 - ocean_pets)}}, {"OCN": {"mixing": 200 * MS // ocean_pets}}
    return coupled_run([[ocean if pet < ocean_pets else air] * 2 for pet in range(6)])


def write_runs(folder):
    write_trace(folder / "balanced", model(4))
    write_trace(folder / "slow-ocean", model(2))
    killed = model(2)
    for pet in killed:
        del pet.events[len(pet.events) // 2 :]
    write_trace(folder / "killed", killed)

    spans = [span(f"f{i % 3}", 10 * i, 9) for i in range(150)]
    write(folder / "quiet/whole/a.json", spans)
    write(folder / "quiet/short/a.json", spans[:5])
    write(folder / "quiet/cut/a.json", spans)
    write(folder / "quiet/cut/b.json", json.dumps(spans)[:-40])
    write(folder / "quiet/empty/a.json", '{"traceEvents": [{"ph": "X", "na')

    for name, length in (("one/a", 10), ("two/a", 10), ("two/b", 50)):
        write(folder / name / "w.json", [span("work", 0, length)])
    stacks = [(("main", "parse", "alloc"), 40), (("main", "parse"), 30), (("main", "draw", "alloc"), 20)]
    write(folder / "calls/w.folded", folded([*stacks, (("main", "parse", "parse"), 8), (("main",), 2)]))


def write_experiments(folder):
    write_results(folder / "few", {"old": [59e6, 60e6, 61e6, None], "new": [10e6, 10.1e6, 10.3e6]})
    write(folder / "few/experiment.log", "2026-01-05 10:00:00 warning: tool has changed since earlier runs\n")
    write_results(
        folder / "explained", {"old": [50e6 + i * 1e5 for i in range(8)], "new": [40e6 + i * 1e5 for i in range(8)]}
    )
    write(
        folder / "explained/causes.csv",
        "baseline,subject,profiler,kind,name,baseline_ns,subject_ns,noise_ns\n"
        "old,new,stacks,functions,parse,30000000,20000000,1000000\n"
        "old,new,stacks,functions,draw,20000000,20100000,1000000\n",
    )


def write_inputs(folder):
    folder /= "caveats"
    write_runs(folder)
    write_experiments(folder)
    said = {
        "killed": run("diff", "slow-ocean", "killed", cwd=folder).err,
        "cut": run("quiet/cut", cwd=folder).err,
        "few": run("few", cwd=folder).out,
        "explained": run("explained", cwd=folder).out,
    }
    write(folder / "said.json", json.dumps(said))

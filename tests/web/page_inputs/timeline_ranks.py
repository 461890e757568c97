"""Jobs whose ranks wait for each other."""

from support.job_simulator import Job, Run
from support.jobs import only, simulate, write_job


def write_inputs(folder):
    write_job(folder / "skewed", simulate(3, 2, compute=only([1], 9000), jitter=0))
    Run(Job(stages=2, schedule="gpipe", microbatches=2, layers=1, steps=2)).write(folder / "stages")

"""A job with tensor, pipeline and data parallelism, in which rank 5 is slow."""

from support.job_simulator import Change, Job, Run


def write_inputs(folder):
    slow = Change({"attention": 3}, (5,))
    job = Job(data=2, tensor=2, stages=2, microbatches=4, layers=1, steps=3, changes=(slow,), skew_us=50_000)
    Run(job).write(folder / "grid")

"""The summary says how a table that it offers differs from its own list."""

import pytest

from support.program import run, table
from support.traces import kineto, op, step, write


@pytest.mark.parametrize(
    ("workers", "steps", "caveat"),
    [
        (2, 3, "# sums over the 2 workers, not means; its calls are totals of all steps"),
        (2, 1, "# sums over the 2 workers, not means"),
        (1, 3, "# its calls are totals of the 3 steps"),
        (1, 1, None),
    ],
)
def test_sums_are_not_offered_as_means(tmp_path, workers, steps, caveat):
    events = [event for i in range(steps) for event in (step(i, 100 * i, 100), op("aten::mm", 100 * i, 90))]
    for rank in range(workers):
        write(tmp_path / f"rank{rank}.json", kineto(events))
    (row,) = table("step_operators", tmp_path, "--merge")
    assert (row["host_self_ns"], row["calls"]) == (90_000 * workers, workers * steps)
    following = run(tmp_path).out.partition("table step_operators")[2].splitlines()[1].strip()
    assert following == caveat if caveat else following.startswith("tracelode ")

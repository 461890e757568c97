"""Single waits between ranks, and the job's critical path through them."""

import itertools

from support.job_simulator import Job, Run
from support.jobs import Rank, exchange, only, simulate, write_job
from support.program import cells, run, table
from support.traces import span, write

MS = 1_000_000
SKEW_NS = 77_777_000  # of each rank's clock from the one before


def slow_in_turn(rank, step):
    return 9000 if rank == step + 1 else 0


def test_a_wait_names_the_rank_that_came_last(tmp_path):
    write_job(tmp_path, simulate(3, 2, compute=slow_in_turn, jitter=0))
    assert sorted(cells("dependencies", "step worker from_worker kind wait_ns call from_call", tmp_path)) == [
        (0, "rank0", "rank1", "collective", 9 * MS, 0, 0),
        (0, "rank2", "rank1", "collective", 9 * MS, 0, 0),
        (1, "rank0", "rank2", "collective", 9 * MS, 1, 1),
        (1, "rank1", "rank2", "collective", 9 * MS, 1, 1),
    ]
    first = "worker start_ns from_start_ns"
    assert ("rank0", 55_530_000, 64_530_000 + SKEW_NS) in cells("dependencies", first, tmp_path)


def test_the_path_goes_through_each_slow_rank(tmp_path):
    write_job(tmp_path, simulate(3, 2, compute=slow_in_turn, jitter=0))
    long = [row for row in table("critical_ranks", tmp_path) if row["dur_ns"] > 10 * MS]
    assert [(row["worker"], row["step"], row["name"], row["top_ns"]) for row in long] == [
        ("rank1", 0, "gemm", 64 * MS),
        ("rank2", 1, "gemm", 64 * MS),
    ]
    assert long[0]["start_ns"] == SKEW_NS


def test_the_path_of_a_pipeline_fills_its_steps_on_aligned_clocks(tmp_path):
    job = tmp_path / "job"
    Run(Job(stages=3, microbatches=3, layers=1, steps=2, ranks_per_host=1, skew_us=5000)).write(job)
    clocks = dict(cells("layout", "worker clock_offset_ns", job))

    def aligned(name, length):
        rows = cells(name, f"worker start_ns {length}", job)
        return [(start + clocks[worker], start + clocks[worker] + ns) for worker, start, ns in rows]

    path, steps = aligned("critical_ranks", "dur_ns"), aligned("steps", "total_ns")
    assert {worker for (worker,) in cells("critical_ranks", "worker", job)} == set(clocks)
    assert max(abs(after[0] - before[1]) for before, after in itertools.pairwise(path)) < 20_000
    assert abs(path[0][0] - min(steps)[0]) < MS and path[-1][1] == max(end for _, end in steps)

    messages = [row for row in table("dependencies", job) if row["kind"] == "message"]
    for pair in table("messages", job):
        own = [row for row in messages if (row["from_worker"], row["worker"]) == (pair["worker"], pair["receiver"])]
        assert len(own) == pair["messages"]
        assert sum(row["wait_ns"] for row in own) == pair["receive_wait_ns"]
        assert sum(row["from_wait_ns"] for row in own) == pair["send_wait_ns"]

    run("save", job, "-o", tmp_path / "job.tracelode")
    for name in ("dependencies", "critical_ranks"):
        assert table(name, tmp_path / "job.tracelode") == table(name, job)


def test_among_many_workers_each_keeps_its_longest_waits(tmp_path):
    ranks = [Rank(0), Rank(1)]
    for number in range(300):
        ranks[1].host("work", 100 + number // 3)
        exchange(ranks, 10)
    for rank in ranks:
        rank.end_step(0)
    write_job(tmp_path, ranks)
    assert set(cells("dependencies", "partial", tmp_path)) == {(False,)}
    for number in range(254):
        write(tmp_path / f"other{number}.json", [span("idle", 0, 1)])
    kept = cells("dependencies", "wait_ns partial", tmp_path)
    assert sorted(kept) == [((100 + number // 3) * 1000, True) for number in range(300 - 256, 300)]


def test_one_rank_has_no_path_across_ranks(tmp_path):
    write_job(tmp_path, simulate(2, 2, compute=only([1], 9000))[:1], world_size=2)
    assert table("critical_ranks", tmp_path) == table("dependencies", tmp_path) == []

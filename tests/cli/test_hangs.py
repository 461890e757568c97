"""The dumps of PyTorch's flight recorder, and who is behind a hang."""

import json
import random

import pytest

from support.pickles import as_json, as_pickle, collective, dump, frames, write_job
from support.program import cells, run, table
from support.traces import write

GROUPS = {"0": [0, 1, 2, 3], "a": [0, 1], "b": [2, 3], "c": [1, 3]}
DONE = collective("0", 1, done=True)
STUCK = [DONE, collective("0", 2)]


def hang(folder):
    return cells("findings", "kind worker workers", folder)


@pytest.mark.parametrize("encode", [as_pickle, as_json])
@pytest.mark.parametrize("groups", [GROUPS, None])
def test_a_rank_that_never_arrives(tmp_path, encode, groups):
    write_job(tmp_path, [STUCK, STUCK, [], STUCK], groups, encode)
    assert hang(tmp_path) == [("hang", "rank2", "rank2")]
    assert cells("workers", "worker rank world_size", tmp_path) == [(f"rank{n}", n, groups and 4) for n in range(4)]


def test_waits_are_followed_to_their_end(tmp_path):
    stack = frames("main", "step:train.py:40", "all_reduce:/env/site-packages/c10d.py:9")
    entries = [[DONE, collective("a", 7)], [DONE, collective("c", 3, frames=stack, sizes=(4, 2))], STUCK, [DONE]]
    write_job(tmp_path, entries, GROUPS)
    assert cells("last_calls", "worker verdict waits_for waits_for_ranks process_group finished", tmp_path) == [
        ("rank0", "waiting", "rank1", 1, "a", False),
        ("rank1", "waiting", "rank3", 1, "c", False),
        ("rank2", "waiting", "rank0", 3, "0", False),
        ("rank3", "culprit", None, 0, "0", True),
    ]
    [(subject, message)] = cells("findings", "subject message", tmp_path)
    assert subject == "nccl:all_reduce" and message.startswith("rank3 holds up 3 other ranks.")
    assert cells("logged_calls", "id inputs location", tmp_path, "--worker", "rank1") == [
        (0, "Float[8]", None),
        (1, "Float[4, 2]", "step (train.py:40)"),
    ]
    run("save", tmp_path, "-o", tmp_path.parent / "hang.tracelode")
    out = run(tmp_path.parent / "hang.tracelode").out
    assert "rank3 holds up" in out and "waits for rank0 +2" in out


def test_a_device_that_stopped_after_its_host_issued_as_much_as_its_peers(tmp_path):
    late = [collective("0", 2), collective("b", 6)]
    write_job(tmp_path, [STUCK, STUCK, [collective("b", 5), *late], late], GROUPS)
    [finding] = table("findings", tmp_path)
    assert finding["workers"] == "rank2" and "Xid" in finding["advice"]
    assert "rank2 has not finished nccl:all_reduce number 5 of group b" in finding["message"]


def test_a_message_names_a_place_in_its_group(tmp_path):
    write_job(tmp_path, [[], [collective("c", 0, "recv 0<-1")], [], []], GROUPS)
    assert hang(tmp_path) == [("hang", "rank3", "rank3")]


def test_a_rank_without_a_dump(tmp_path):
    write_job(tmp_path, [STUCK, None, STUCK, None], GROUPS)
    assert hang(tmp_path) == [("hang", "rank1", "rank1,rank3")]
    assert "There is no dump of rank1" in table("findings", tmp_path)[0]["message"]


def test_a_cycle_names_the_rank_that_went_its_own_way(tmp_path):
    write_job(tmp_path, [STUCK, STUCK, [DONE, collective("1", 1)], STUCK], {"0": range(4), "1": range(4)})
    assert hang(tmp_path) == [("hang", "rank2", "rank0,rank2")]
    assert "rank0 and rank2 wait for each other, and hold up 2" in table("findings", tmp_path)[0]["message"]


@pytest.mark.parametrize(
    ("odd", "ranks", "expected"),
    [({"name": "broadcast"}, 4, "rank1"), ({"sizes": (9,)}, 4, "rank1"), ({"sizes": (9,)}, 2, "rank0-1")],
)
def test_calls_that_do_not_agree(tmp_path, odd, ranks, expected):
    write_job(tmp_path, [STUCK, [DONE, collective("0", 2, **odd)], STUCK, STUCK][:ranks])
    assert cells("findings", "workers", tmp_path) == [(expected,)]


def test_timeouts_that_were_caught(tmp_path):
    timed_out = [DONE, collective("0", 2, done=True)]
    assert hang(write_job(tmp_path / "all", [timed_out, [DONE], timed_out])) == [("hang", "rank1", "rank1")]
    # Rank 1 gave up on rank 3, and rank 0 still waits for rank 1.
    entries = [[collective("a", 1)], [collective("c", 1, done=True)], [], []]
    assert hang(write_job(tmp_path / "some", entries, GROUPS)) == [("hang", "rank3", "rank3")]


def test_no_false_alarms(tmp_path):
    assert hang(write_job(tmp_path / "ended", [[DONE]] * 4, GROUPS)) == []
    uneven = [[collective("0", 1, "all_to_all", sizes=(rank,))] for rank in range(4)]
    out = run(write_job(tmp_path / "together", uneven, GROUPS)).out
    assert "Findings  none" in out and "suspect the network" in out
    # Rank 1's log has dropped its call of group a.
    write(tmp_path / "ring/trace_0", as_pickle(dump([collective("a", 1, done=True), DONE], GROUPS)))
    write(tmp_path / "ring/trace_1", as_pickle(dump([DONE], GROUPS, first_id=1)))
    assert hang(tmp_path / "ring") == []


def culprits_by_definition(entries, groups):
    def front(rank):
        return next(((e["process_group"][0], e["collective_seq_id"]) for e in entries[rank] if not e["retired"]), None)

    def is_past(rank, group, number):
        own = [(e["collective_seq_id"], e["retired"]) for e in entries[rank] if e["process_group"][0] == group]
        return any(n >= number for n, _ in own) and all(done for n, done in own if n <= number)

    waits = {
        rank: {other for other in groups[at[0]] if front(other) != at and not is_past(other, *at)}
        for rank in range(len(entries))
        if (at := front(rank))
    }
    return waits, {other for others in waits.values() for other in others if not waits.get(other)}


def test_random_jobs_against_the_definition(tmp_path):
    rng, expected = random.Random(1), {}
    for job in range(60):
        groups = {name: sorted(rng.sample(range(6), rng.randint(2, 5))) for name in "xyz"}
        entries = []
        for rank in range(6):
            names = [name for name in rng.choices("xyz", k=rng.randint(0, 7)) if rank in groups[name]]
            done = rng.randint(0, len(names))
            entries.append([collective(g, names[: i + 1].count(g), "scatter", i < done) for i, g in enumerate(names)])
        waits, culprits = culprits_by_definition(entries, groups)
        if waits:
            write_job(tmp_path / f"job{job}", entries, groups)
            expected |= {(f"job{job}", f"rank{n}"): (len(waits.get(n, ())), n in culprits) for n in range(6)}
    found = cells("last_calls", "run worker waits_for_ranks verdict", tmp_path)
    assert {row[:2]: (row[2], row[3] == "culprit") for row in found} == expected and len(expected) > 300


def test_files_of_a_job(tmp_path):
    for rank in range(4):
        write(tmp_path / f"job/node{rank // 2}/fr2_rank{rank}.pkl", as_pickle(dump(STUCK[: 1 + (rank > 0)], GROUPS)))
    write(tmp_path / "job/node0/fr2_rank0.json", as_json(dump([DONE], GROUPS)))
    assert cells("findings", "run workers", tmp_path / "job") == [("job", "rank0")]
    for name in ("dump", "dump_20240101"):
        path = write(tmp_path / name, as_pickle(dump(STUCK, GROUPS)))
        assert cells("notices", "kind", path) == [("rank_unknown",)] and hang(path) == []


@pytest.mark.parametrize("encode", [as_pickle, as_json])
def test_a_dump_that_is_cut_is_not_believed(tmp_path, encode):
    write_job(tmp_path, [STUCK] * 3, encode=encode)
    write(tmp_path / "trace_1", (tmp_path / "trace_1").read_bytes()[:-150])
    result = run(tmp_path)
    assert "Findings  none" in result.out and "trace_1: an incomplete dump" in result.err


def test_calls_are_on_the_timeline(tmp_path):
    write_job(tmp_path, [[*STUCK, {"profiling_name": 5}]])
    events = json.loads(run("export", tmp_path, "-f", "chrome").out)["traceEvents"]
    assert [event["cat"] for event in events if event["ph"] == "i"] == ["finished", "unfinished"]
    assert cells("notices", "kind", tmp_path) == [("entry_malformed",)]


def test_shared_references_cannot_expand_without_end(tmp_path):
    ranks = str(list(range(100_000)))
    config = {str(name): {"desc": "", "ranks": ranks} for name in range(5000)}
    path = write(tmp_path / "trace_0", as_pickle({"pg_config": config}))
    assert "limit of 64 times its size" in run(path, status=1).err

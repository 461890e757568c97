"""Who talks to whom: groups, messages, the layout and the hosts' clocks."""

import itertools
import json

import pytest

from support.job_simulator import Job, Run
from support.jobs import Rank, exchange, write_job
from support.program import cells, run, table
from support.traces import call, kernel, kineto, label, op, step, write

US = 1000


def write_ranks(folder, ranks, groups=None, hosts=None, world_size=None):
    """`groups` are lists of ranks, in the order in which the job made them."""
    for number, events in enumerate(ranks):
        info = {"backend": "gloo", "rank": number, "world_size": world_size or len(ranks)}
        if groups:
            info["pg_config"] = [
                {"pg_name": str(name), "backend_config": "cpu:gloo", "pg_size": len(group), "ranks": group}
                for name, group in enumerate(groups)
                if number in group
            ]
        members = {"host_name": hosts[number]} if hosts else {}
        write(folder / f"rank{number}.json", kineto(events, distributedInfo=info, **members))
    return folder


def notes(name, path):
    return run("table", name, path).err


# ---- Groups that are stated


def test_siblings_with_one_name_differ_in_their_ranks(tmp_path):
    ranks = [Rank(number) for number in range(4)]
    exchange(ranks[:2], 100, **{"Process Group Ranks": "[0, 1]"})
    exchange(ranks[2:], 400, **{"Process Group Ranks": "[2, 3]"})
    assert cells("groups", "process_group ranks transfer_ns wait_ns inferred", write_job(tmp_path, ranks)) == [
        ("0", "0-1", 100 * US, 0, False),
        ("0", "2-3", 400 * US, 0, False),
    ]


def test_a_group_never_has_more_members_than_its_size(tmp_path):
    ranks = [Rank(number) for number in range(4)]
    exchange(ranks[:2], 1000)
    exchange(ranks[2:], 9000)
    for rank in ranks:
        rank.end_step(0)
    write_ranks(tmp_path, [rank.events for rank in ranks])
    assert cells("groups", "ranks wait_ns inferred", tmp_path) == [("0-1", 0, True), ("2-3", 0, True)]


def test_calls_of_unequal_size_are_not_the_same_call(tmp_path):
    ranks = [Rank(0), Rank(1)]
    for transfer, elements, who in ((20, 1, ranks[1:]), (5000, 10**6, ranks), (30, 1, ranks[:1])):
        exchange(who, transfer, elements=elements, **{"Group size": 2})
    assert cells("waits", "worker transfer_ns unmatched_ns", write_job(tmp_path, ranks)) == [
        ("rank0", 5000 * US, 30 * US),
        ("rank1", 5000 * US, 20 * US),
    ]
    assert "different sizes" in notes("waits", tmp_path)


def test_a_coalesced_op_is_what_its_description_says(tmp_path):
    ranks = [Rank(0), Rank(1)]
    ranks[1].compute("aten::mm", 290)
    exchange(ranks, 100, "nccl:coalesced", **{"Collective name": "reduce_scatter"})
    assert cells("transfers", "type transfer_ns wait_ns", write_job(tmp_path, ranks)) == [
        ("reduce_scatter", 100 * US, 150 * US)
    ]


def test_a_list_has_the_size_of_all_its_tensors(tmp_path):
    events = [
        op("record_param_comms", 0, 10, **{"In msg nelems": 800, "dtype": "Float"}),
        label("nccl:all_to_all", 1, 8, **{"Input Dims": [[100]], "Input type": ["float"]}),
    ]
    assert cells("collectives", "bytes", write(tmp_path / "t.json", kineto(events))) == [(3200,)]


# ---- Blame


def test_senders_leave_a_reduce_before_the_late_rank_comes(tmp_path):
    starts, ends = [100, 100, 50_000, 300], [51_000, 900, 51_000, 1300]
    ranks = [[step(0, 0, 60_000), label("gloo:reduce", start, end - start)] for start, end in zip(starts, ends)]
    for number, events in enumerate(ranks):
        events.append(label("gloo:barrier", 55_000, 100 + (number != 2)))
    write_ranks(tmp_path, ranks)
    caused = dict(cells("stragglers", "worker caused_ns", tmp_path))
    assert (caused["rank2"] // 1000**2, caused["rank0"], caused["rank1"]) == (16, 0, 0)
    assert ("rank0", "gloo:reduce", 49_900 * US) in cells("waits", "worker name wait_ns", tmp_path)


def test_a_profiler_that_starts_late_is_not_to_blame(tmp_path):
    early = [step(0, 0, 9000), label("gloo:all_reduce", 1000, 7100), label("gloo:all_reduce", 8200, 500)]
    late = [step(0, 5000, 4000), label("gloo:all_reduce", 8000, 100), label("gloo:all_reduce", 8600, 100)]
    write_ranks(tmp_path, [early, late])
    assert cells("waits", "wait_ns", tmp_path) == [(7400 * US,), (0,)]
    assert cells("stragglers", "worker caused_ns", tmp_path)[0] == ("rank1", 2400 * US)


def test_each_collective_has_its_hidden_and_exposed_time(tmp_path):
    events = [kernel("gemm", 10, 40), label("nccl:all_reduce", 1, 3), call(2, 1, 9), kernel("nccl", 40, 30, 9, 8)]
    events += [label("nccl:broadcast", 5, 3), call(6, 1, 10), kernel("nccl", 12, 5, 10, 8)]
    assert cells("collectives", "name hidden_ns exposed_ns", write(tmp_path / "t.json", kineto(events))) == [
        ("nccl:all_reduce", 10 * US, 20 * US),
        ("nccl:broadcast", 5 * US, 0),
    ]


def test_exposed_time_is_part_of_the_time_in_collectives(tmp_path):
    ranks = [Rank(0), Rank(1)]
    exchange(ranks, 5)
    assert cells("stragglers", "collective_ns communication_ns", write_job(tmp_path, ranks)) == [(5 * US, 5 * US)] * 2


# ---- Groups that are not stated


def graph_ranks(lengths, starts=None):
    """Each rank's three steps launch a graph with an all-reduce."""
    return [
        [
            event
            for at in (0, 100_000, 200_000)
            for event in (
                step(at // 100_000, at, 100_000),
                call(at + 10, 5, at + 1, "cudaGraphLaunch"),
                kernel("ncclDevKernel_AllReduce", at + start, length, at + 1),
            )
        ]
        for start, length in zip(starts or itertools.repeat(1000), lengths)
    ]


def test_calls_that_end_together_are_a_group(tmp_path):
    write_ranks(tmp_path, graph_ranks([9000, 40_000, 7000, 40_000], [1000, 1000, 3000, 1000]))
    assert cells("groups", "ranks wait_ns inferred", tmp_path) == [("0,2", 3000 * US, True), ("1,3", 0, True)]
    assert "do not state the process groups" in notes("groups", tmp_path)


def test_calls_that_end_apart_blame_nobody(tmp_path):
    write_ranks(tmp_path, graph_ranks([9000, 20_000, 30_000, 40_000]))
    assert table("stragglers", tmp_path) == []
    assert "which ranks are in their process group" in notes("waits", tmp_path)


def gloo_ranks(*collectives):
    """Each collective is its ranks, the thread that runs it, each rank's start, and its end."""
    ranks = [[step(number, 100_000 * number, 100_000) for number in range(4)] for _ in range(4)]
    for number, (members, thread, starts, end) in itertools.product(range(4), collectives):
        for rank, start in zip(members, starts):
            at = 100_000 * number + start
            ranks[rank] += [
                op("c10d::allreduce_", at - 20, 10, **{"Input Dims": [[[64]], []]}),
                label("gloo:all_reduce", at, end - start, thread + number % 2, **{"Input Dims": [[64]]}),
            ]
    return ranks


MESH = [[0, 1, 2, 3], [0, 2], [1, 3], [0, 1], [2, 3]]
ROWS = [([0, 1], 100, [1000, 2000], 2100), ([2, 3], 100, [5000, 5000], 5100)]


@pytest.mark.parametrize(
    ("collectives", "expected"),
    [
        ([([0, 1, 2, 3], 98, [50_000, 51_000, 52_000, 53_000], 54_000)], {"0-3"}),
        ([([0, 2], 98, [50_000, 51_000], 52_000), ([1, 3], 98, [70_000, 71_000], 72_000)], {"0,2", "1,3"}),
        ([([0, 2], 98, [50_000, 51_000], 52_000), ([1, 3], 98, [50_000, 51_000], 53_000)], {"0,2", "1,3"}),
    ],
    ids=["all ranks", "siblings apart", "siblings that keep pace"],
)
def test_threads_tell_the_groups_of_gloo(tmp_path, collectives, expected):
    write_ranks(tmp_path, gloo_ranks(*collectives, *ROWS), MESH, ["host"] * 4)
    assert {ranks for (ranks,) in cells("groups", "ranks", tmp_path)} == expected | {"0-1", "2-3"}
    assert notes("groups", tmp_path) == ""


# ---- Messages


def gloo_message(way, peer, ts, dur, tag=0):
    inputs = {"Concrete Inputs": ["", "", str(peer), str(tag)]}
    return [
        op("c10d::send" if way == "send" else "c10d::recv_", ts - 5, 8, **inputs),
        label(f"gloo:{way}", ts, dur, **{"Input Dims": [[25]], "Input type": ["float"]}),
    ]


def test_a_peer_of_gloo_is_a_place_in_its_group(tmp_path):
    first, second = gloo_message("send", 1, 500, 9000), gloo_message("recv", 0, 100, 450)
    write_ranks(tmp_path, [first, first, second, second], MESH, ["host"] * 4)
    assert cells("messages", "worker receiver bytes transfer_ns receive_wait_ns", tmp_path) == [
        ("rank0", "rank2", 100, 50 * US, 400 * US),
        ("rank1", "rank3", 100, 50 * US, 400 * US),
    ]
    assert cells("layout", "stage", tmp_path) == [(0,), (0,), (1,), (1,)]
    assert cells("waits", "total_ns", tmp_path)[0] == (50 * US,)


def test_tags_keep_messages_apart(tmp_path):
    sender = gloo_message("send", 1, 100, 30, tag=1) + gloo_message("send", 1, 1000, 30, tag=2)
    receiver = gloo_message("recv", 0, 20, 1010, tag=2) + gloo_message("recv", 0, 50, 80, tag=1)
    write_ranks(tmp_path, [sender, receiver], hosts=["host"] * 2)
    assert cells("messages", "messages transfer_ns receive_wait_ns", tmp_path) == [(2, 60 * US, 1030 * US)]
    assert notes("messages", tmp_path) == ""


def test_a_receive_that_ends_before_its_send_blames_nobody(tmp_path):
    write_ranks(tmp_path, [gloo_message("send", 1, 90_000, 30), gloo_message("recv", 0, 20, 30)], hosts=["host"] * 2)
    assert cells("messages", "receive_wait_ns", tmp_path) == [(0,)]
    assert "end before their counterparts begin" in notes("messages", tmp_path)


def test_messages_without_shapes_have_no_peer(tmp_path):
    write_ranks(tmp_path, [[label("gloo:send", 0, 9)], [label("gloo:recv", 0, 9)], [label("gloo:recv", 0, 9)]])
    assert table("messages", tmp_path) == []
    assert "record_shapes" in notes("messages", tmp_path)


def test_ranks_in_a_ring_are_not_stages(tmp_path):
    ranks = [
        gloo_message("send", (number + 1) % 4, 100 + 200 * (number % 2), 50)
        + gloo_message("recv", (number - 1) % 4, 300 - 200 * (number % 2), 50)
        for number in range(4)
    ]
    write_ranks(tmp_path, ranks, MESH[:1])
    assert len(table("messages", tmp_path)) == 4
    assert set(cells("layout", "stage layout", tmp_path)) == {(None, None)}


# ---- Layout and clocks


@pytest.mark.parametrize("schedule", ["1f1b", "gpipe"])
def test_the_layout_of_a_job(tmp_path, schedule):
    Run(Job(tensor=2, data=2, stages=3, microbatches=4, layers=1, steps=2, schedule=schedule)).write(tmp_path)
    rows = {row["rank"]: row for row in table("layout", tmp_path)}
    assert [rows[rank]["stage"] for rank in range(12)] == [0] * 4 + [1] * 4 + [2] * 4
    assert (rows[5]["tensor_group"], rows[5]["data_group"], rows[5]["micro_batches"]) == ("4-5", "5,7", 4)
    assert set(cells("messages", "messages", tmp_path)) == {(8,)}
    assert notes("layout", tmp_path) == ""
    assert "(tensor 2 x pipeline 3 x data 2)" in " ".join(run(tmp_path).out.split())


@pytest.mark.parametrize(("job", "layout"), [({"tensor": 2}, "tensor 2"), ({"data": 2, "buckets": 3}, "data 2")])
def test_when_calls_come_tells_what_an_undescribed_group_is_for(tmp_path, job, layout):
    Run(Job(steps=3, **job)).write(tmp_path)
    for path in tmp_path.iterdir():
        path.write_text(path.read_text().replace("Process Group Description", "x").replace("pg_desc", "x"))
    assert set(cells("layout", "layout", tmp_path)) == {(layout,)}


def test_a_stage_without_a_trace_leaves_a_gap(tmp_path):
    Run(Job(stages=4, microbatches=4, layers=1, steps=2)).write(tmp_path)
    assert cells("layout", "rank stage", tmp_path, "--rank", "0,2,3") == [(0, 0), (2, 2), (3, 3)]


def test_hosts_clocks_are_aligned(tmp_path):
    Run(Job(data=4, layers=2, steps=2, ranks_per_host=2, skew_us=7000)).write(tmp_path / "run")
    offsets = [offset for (offset,) in cells("layout", "clock_offset_ns", tmp_path / "run")]
    assert offsets == pytest.approx([0, 0, -7000 * US, -7000 * US], abs=10 * US)

    events = json.loads(run("export", tmp_path / "run", "--format", "chrome").out)["traceEvents"]
    ends = sorted(event["ts"] + event["dur"] for event in events if event["name"].startswith("ncclDevKernel"))
    assert ends[3] - ends[0] < 20


def test_ranks_of_one_host_may_have_different_clocks(tmp_path):
    write_ranks(tmp_path, [[label("gloo:barrier", at, 50)] for at in (0, 70_000)], hosts=["host"] * 2)
    assert cells("layout", "host clock_offset_ns", tmp_path) == [("host", 0), ("host", -70_000 * US)]


def test_calls_that_cannot_have_met_are_left_out(tmp_path):
    write_ranks(tmp_path, [[label("gloo:barrier", at, 50) for at in (0, 100, last)] for last in (200, 900_000)])
    assert cells("waits", "transfer_ns unmatched_ns", tmp_path) == [(100 * US, 50 * US)] * 2
    assert "end before their counterparts begin" in notes("waits", tmp_path)


def test_a_saved_run_has_the_same_matches(tmp_path):
    Run(Job(data=2, stages=2, microbatches=2, layers=1, steps=2)).write(tmp_path / "run")
    run("save", tmp_path / "run", "-o", tmp_path / "run.tracelode")
    for name in ("layout", "groups", "messages", "waits"):
        assert table(name, tmp_path / "run.tracelode") == table(name, tmp_path / "run") != []

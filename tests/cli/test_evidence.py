"""The tables behind the page's pictures of causes, against simulated jobs whose faults are known."""

from collections import defaultdict

import pytest

from support.job_faults import SCENARIOS
from support.job_simulator import Change
from support.pages import Pack, runs_in, serving
from support.program import EXAMPLES, FIXTURES, run, table

STRAGGLER = EXAMPLES / "straggler"


def total(rows, column):
    return sum(row[column] for row in rows)


# ---- Evidence


@pytest.mark.parametrize(
    "name", ["slow-op", "slow-host", "slow-link", "host-sync", "slow-step", "small-kernels", "few-microbatches"]
)
def test_a_findings_parts_add_up_to_the_step_and_differ_by_its_gain(job, name):
    finding = table("findings", job(name))[0]
    parts = [row for row in table("finding_path", job(name)) if row["priority"] == 1]
    assert total(parts, "measured_ns") == pytest.approx(SCENARIOS[name].run().step_ns, rel=0.001)
    assert total(parts, "before_ns") - total(parts, "after_ns") == pytest.approx(finding["gain_ns"], abs=2)
    causes = [row for row in parts if row["is_cause"]]
    assert total(causes, "before_ns") - total(causes, "after_ns") >= 0.9 * finding["gain_ns"]


def test_a_stragglers_evidence_names_the_slow_op():
    words = table("findings", STRAGGLER)[0]["evidence"].replace("PATH", str(STRAGGLER)).split()
    slow, other = table(*words[2:])
    assert (slow["worker"], slow["name"], slow["span"], slow["is_cause"]) == ("rank1", "augment", "augment", True)
    assert slow["before_ns"] > 30 * other["before_ns"] and slow["after_ns"] == pytest.approx(other["before_ns"], 0.01)
    causes = [(row["name"], row["on_worker"]) for row in table("finding_path", STRAGGLER) if row["is_cause"]]
    assert causes == [("augment", "rank1")]


def test_the_evidence_of_a_rank_that_is_slow_outside_every_op_has_rows(tmp_path):
    def dawdle(rank):
        rank.work(30_000 * (rank.number == 1))

    SCENARIOS["healthy-ddp"].write(tmp_path, before_step=dawdle)
    words = table("findings", tmp_path)[0]["evidence"].replace("PATH", str(tmp_path)).split()
    assert [(row["rank"], row["kind"]) for row in table(*words[2:]) if row["is_cause"]] == [(1, "host")]


def test_the_step_to_look_at_is_one_that_has_the_cause(job):
    [worst] = [row for row in table("finding_workers", job("slow-step")) if row["step"] is not None]
    slowest = max(table("steps", job("slow-step"), "--worker", worst["worker"]), key=lambda row: row["total_ns"])
    assert (worst["step"], worst["span"]) == (slowest["step"], table("findings", job("slow-step"))[0]["subject"])


def test_a_later_finding_starts_where_the_earlier_one_ends(tmp_path):
    slow = (Change({"attention": 3}, (0,)), Change({"feed_forward": 1.7}, (3,)))
    SCENARIOS["healthy-ddp"].write(tmp_path, changes=slow)
    parts = defaultdict(list)
    for row in table("finding_path", tmp_path):
        parts[row["priority"]].append(row)
    assert total(parts[2], "measured_ns") == total(parts[1], "measured_ns") == total(parts[1], "before_ns")
    assert total(parts[2], "before_ns") == total(parts[1], "after_ns")
    assert [[row["name"] for row in parts[n] if row["is_cause"]] for n in (1, 2)] == [["attention"], ["feed_forward"]]


# ---- Curves


def curves_of(path):
    curves = defaultdict(dict)
    for row in table("whatif_curves", path):
        curves[row["change"], row["name"], row["ranks"]][row["factor"]] = row["step_ns"]
    return curves


def between(points, factor):
    low, high = max(each for each in points if each <= factor), min(each for each in points if each > factor)
    return points[low] + (points[high] - points[low]) * (factor - low) / (high - low)


def test_curves_agree_with_the_job_in_which_the_change_was_made(job):
    scenario, op = SCENARIOS["slow-op"], "aten::_flash_attention_forward"
    curves, step_ns = curves_of(job("slow-op")), scenario.run().step_ns
    changes = {
        ("op", op, "2"): lambda factor: Change({op: factor}, (2,)),
        ("network", None, None): lambda factor: Change(network=factor),
        ("device", None, None): lambda factor: Change(device=factor),
        ("work", None, "1"): lambda factor: Change(on=(1,), host=factor, device=factor),
    }
    for target, change in changes.items():
        assert (min(curves[target]), max(curves[target])) == (0, 2)
        for factor in (0.15, 0.3, 1.65):
            truth_ns = scenario.changed(change(factor)).step_ns
            assert between(curves[target], factor) == pytest.approx(truth_ns, abs=step_ns / 100), (target, factor)


def test_a_server_replays_a_saved_run_and_refuses_bad_questions(tmp_path):
    run("save", STRAGGLER, "-o", tmp_path / "s.tracelode")
    with serving("serve", tmp_path / "s.tracelode") as server:
        [(run_id, _)] = runs_in(server.get("index")).values()
        pack = Pack(server.get(f"{run_id}/whatif/100/100/100/25", b"1\naugment"))
        points = curves_of(STRAGGLER)["op", "augment", "1"]
        assert [pack.integer(), pack.integer()] == pytest.approx([points[1], points[0.25]], abs=2)
        for factors, body, status, words in [
            ("100/100/100/0", b"\naugmant", 422, b"did you mean 'augment'"),
            ("0/100/100/100", b"7\n", 422, b"none of the workers"),
            ("0/100/100/100", b"3-1\n", 400, b"such as 0-7"),
            ("0/100/100/100", b"", 400, b"needs its factors"),
            ("-1/100/100/100", b"\n", 400, b"needs its factors"),
            ("100/100", b"\n", 400, b"needs its factors"),
        ]:
            answer = server.request(f"{run_id}/whatif/{factors}", body)
            assert answer[0] == status and words in answer[1]


def test_a_server_says_that_a_run_without_graphs_cannot_be_replayed():
    with serving("serve", FIXTURES / "stored/1/run.tracelode") as server:
        run_id = next(iter(runs_in(server.get("index")).values()))[0]
        status, message = server.request(f"{run_id}/whatif/0/100/100/100", b"\n")
        assert status == 422 and b"nothing to replay" in message


# ---- The job


@pytest.mark.parametrize(
    "name", ["healthy-tensor", "decoy-one-rank-logs", "slow-tensor-partner", "slow-rank-of-stage", "heavy-last-stage"]
)
def test_only_the_slow_ranks_cause_a_delay_and_it_is_what_mending_them_gains(job, name):
    delays = {row["rank"]: row["delay_pct"] for row in table("delays", job(name))}
    assert tuple(sorted(rank for rank, share in delays.items() if share >= 2)) == SCENARIOS[name].ranks
    if SCENARIOS[name].ranks:
        assert max(delays.values()) == pytest.approx(SCENARIOS[name].gain_pct(), abs=3)


def test_a_schedule_has_each_micro_batch_after_the_stage_before_though_clocks_differ(job):
    fields = {"skew_us": 250_000, "ranks_per_host": 1}
    blocks, planned = defaultdict(list), SCENARIOS["healthy-gpipe"].job()
    for row in table("schedule", job("healthy-gpipe", **fields)):
        blocks[row["stage"], row["name"]].append((row["start_ns"], row["start_ns"] + row["dur_ns"]))
    for stage in range(1, planned.stages):
        for name, earlier, later in (("forward", stage - 1, stage), ("backward", stage, stage - 1)):
            assert len(blocks[earlier, name]) == len(blocks[later, name]) == planned.microbatches
            pauses = [start - end for (_, end), (start, _) in zip(blocks[earlier, name], blocks[later, name])]
            assert min(pauses) >= 0 and pauses[0] < 1e6
    assert table("schedule", job("slow-op")) == []

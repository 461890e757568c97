"""Each rule about one worker on a run with its fault and on one without, and what becomes of several findings."""

import json

import pytest

from support.findings import found
from support.jobs import LOADER, Rank, only, simulate, write_job
from support.program import EXAMPLES, cells, run, table
from support.traces import call, kernel, kineto, label, op, span, step, write

V100 = [{"id": 0, "name": "V100", "totalGlobalMem": 1000, "computeMajor": 7, "computeMinor": 0}]


def trace(tmp_path, events, **members):
    return write(tmp_path / "trainer.json", kineto(events, **members))


def busy_step(dur, kernel_name="gemm", start=0):
    """A step of 1000 us whose kernel takes `dur`."""
    return [step(1, 0, 1000), op("aten::mm", start, 5), call(start + 1, 2, 1), kernel(kernel_name, start + 5, dur, 1)]


# ---- Slow steps


def stepping(tmp_path, extras, name="save"):
    rank = Rank(0)
    for number, extra in enumerate(extras):
        rank.host("work", 10_000)
        rank.host(name, 10 + extra)
        rank.end_step(number)
    return trace(tmp_path, rank.events)


def test_slow_steps_are_listed(tmp_path):
    path = stepping(tmp_path, [0, 0, 40_000, 0, 0, 25_000, 0])
    assert found(path, "kind subject at_stake_ns") == [("slow_step", "save", 65_000_000)]
    assert table("findings", path)[0]["message"].startswith("Steps 2 and 5 of trainer take up to 50.0 ms")


@pytest.mark.parametrize(
    "extras",
    [[90_000, 0, 0, 0, 0, 0], [0, 0, 14_000, 0, 0], [0, 0, 90_000, 0], [0, 9000, 50_000, 0, 18_000, 9000]],
    ids=["warm-up", "under two and a half times", "too few steps", "all vary"],
)
def test_steps_that_are_not_slow(tmp_path, extras):
    assert found(stepping(tmp_path, extras)) == []


def test_what_merely_outlasts_or_awaits_a_slow_step_is_not_its_cause(tmp_path):
    windows = [(0, 1000), (1000, 1000), (2000, 10_000), (12_000, 1000), (13_000, 1000)]
    events = [span("PyTorch Profiler (0)", 0, 14_000, "Trace", tid=3), label("stall", 2600, 8900)]
    for number, (start, dur) in enumerate(windows):
        events += [step(number, start, dur), label("part", start, 500), label("queue.get", start + 1, dur - 2, tid=2)]
    assert found(trace(tmp_path, events), "subject") == [("stall",)]


def test_a_span_is_cut_at_the_edges_of_a_step(tmp_path):
    windows = [(0, 1000), (1000, 1000), (2000, 10_000), (12_000, 1000), (13_000, 1000)]
    events = [step(number, start, dur) for number, (start, dur) in enumerate(windows)]
    events += [label("part", start, dur) for start, dur in windows[:2]] + [label("part", 2000, 4000)]
    events += [label("stall", 6000, 6500), label("background", 6000, 90_000, tid=2)]
    [(subject, message)] = found(trace(tmp_path, events), "subject message")
    assert subject == "stall"
    assert "In a slow step, stall takes 6.00 ms, against 125 us" in message


def test_a_loader_that_stalls_every_few_steps_is_the_loader(tmp_path):
    assert found(stepping(tmp_path, [0, 0, 40_000] * 3, LOADER)) == [("data_loader", "trainer", LOADER)]


# ---- One worker


@pytest.mark.parametrize(("dur", "expected"), [(49, []), (51, [("data_loader", 51_000, 5.1)])])
def test_data_loader(tmp_path, dur, expected):
    path = trace(tmp_path, [step(1, 0, 1000), label(LOADER, 0, dur)])
    assert found(path, "kind at_stake_ns at_stake_pct") == expected


@pytest.mark.parametrize(("dur", "expected"), [(900, []), (700, [("gpu_idle", 298_000)])])
def test_gpu_idle(tmp_path, dur, expected):
    assert found(trace(tmp_path, busy_step(dur)), "kind at_stake_ns") == expected


def test_short_kernels_are_told_to_fuse(tmp_path):
    events = [event for i in range(1, 30) for event in (call(i * 30, 5, i), kernel("add", i * 30 + 6, 3, i))]
    [(message, advice)] = found(trace(tmp_path, [step(1, 0, 1000), *events]), "message advice")
    assert "29 kernels a step, averaging 3.00 us each" in message
    assert "torch.compile" in advice


def syncing(count, outer):
    """A step that launches a kernel of 100 us, waits for it, and works for 100 us; and so `count` times."""
    events = [step(1, 0, 210 * count)]
    for i in range(count):
        events += [
            op("aten::mm", 210 * i, 105),
            call(210 * i + 100, 5, 2 * i + 1),
            kernel("gemm", 210 * i + 110, 98, 2 * i + 1),
        ]
        events += [op(outer, 210 * i + 105, 105)] if outer else []
        events.append(call(210 * i + 106, 103, 2 * i + 2, "cudaStreamSynchronize"))
    return events


@pytest.mark.parametrize(
    ("count", "outer", "fires"),
    [(4, "aten::item", True), (1, "aten::item", False), (4, None, False), (8, None, True)],
    ids=["reads", "the last of a step", "a few for timing", "many explicit ones"],
)
def test_host_sync(tmp_path, count, outer, fires):
    gains = dict(found(trace(tmp_path, syncing(count, outer)), "kind gain_ns"))
    assert ("host_sync" in gains) == fires
    if fires:  # all kernels but the last are hidden behind the host's work
        assert gains["host_sync"] == pytest.approx((count - 1) * 105_000, rel=0.03)
    assert sum(gains.values()) < 210_000 * count


@pytest.mark.parametrize(
    ("memory", "stream", "expected"),
    [("Pageable", 7, [("pageable_copy", 148_000)]), ("Pageable", 8, []), ("Pinned", 8, [])],
)
def test_pageable_copy(tmp_path, memory, stream, expected):
    start = 160 if stream == 7 else 10  # on another stream, the kernel hides it
    events = [step(1, 0, 20), call(0, 5, 1, "cudaMemcpyAsync"), call(5, 2, 2), kernel("gemm", start, 840, 2)]
    events.append(kernel(f"Memcpy HtoD ({memory} -> Device)", 10, 150, 1, stream=stream, cat="gpu_memcpy"))
    assert found(trace(tmp_path, events), "kind gain_ns") == expected


def test_faster_kernels_gain_nothing_while_the_host_is_the_limit(tmp_path):
    events = [step(1, 0, 4000)]
    for i in range(4):
        events += [
            op("aten::mm", 1000 * i, 1000),
            call(1000 * i + 1, 2, i + 1),
            kernel("volta_sgemm", 1000 * i + 5, 500, i + 1),
        ]
    assert found(trace(tmp_path, events, deviceProperties=V100), "kind") == [("gpu_idle",)]


def test_those_of_a_mostly_busy_device_come_after_the_host(tmp_path):
    events = [step(1, 0, 4000)]
    for i in range(4):
        events += [
            op("aten::mm", 1000 * i, 1000),
            call(1000 * i + 1, 2, i + 1),
            kernel("volta_sgemm", 1000 * i + 5, 800, i + 1),
        ]
    rows = found(trace(tmp_path, events, deviceProperties=V100), "kind message")
    assert [kind for kind, _ in rows] == ["gpu_idle", "no_tensor_cores"]
    assert 'once "Idle device" is fixed' in rows[1][1]


def test_those_of_a_device_that_the_host_only_just_keeps_busy_say_so(tmp_path):
    events = [step(1, 0, 4000)]
    for i in range(4):
        events += [
            op("aten::mm", 1000 * i, 1000),
            call(1000 * i + 1, 2, i + 1),
            kernel("volta_sgemm", 1000 * i + 5, 930, i + 1),
        ]
    [(kind, gain_pct, message)] = found(trace(tmp_path, events, deviceProperties=V100), "kind gain_pct message")
    assert (kind, gain_pct, "provided that the host launches work fast enough" in message) == (
        "no_tensor_cores",
        pytest.approx(62, abs=1),
        True,
    )


def test_startup(tmp_path):
    events = [
        op("aten::mm", 0, 90_000),
        call(10, 89_000, 1, "cudaFree"),
        call(89_500, 5, 2),
        kernel("gemm", 89_510, 10_000, 2),
    ]
    assert found(trace(tmp_path, events), "kind subject gain_ns") == [("startup", "cudaFree", 89_000_000)]


def test_a_launch_that_waits_for_the_queue_is_no_startup(tmp_path):
    events = [
        event for i in range(1, 11) for event in (call(10 * i, 5, i), kernel("copy", 10_000 * i - 9000, 10_000, i))
    ]
    events += [
        call(200, 81_000, 11),
        kernel("gemm", 101_000, 100, 11),
        call(81_300, 19_900, 12, "cudaDeviceSynchronize"),
    ]
    path = trace(tmp_path, events)
    [row] = table("slack", path, "--match", "cudaLaunchKernel")
    assert row["own_ns"] < 1_000_000


def test_without_launches_a_stream_that_waits_for_another_is_not_idle(tmp_path):
    events = [kernel("k", 1000 * i, 400, stream=7 + i % 2) for i in range(10)]
    assert cells("findings", "kind gain_ns", trace(tmp_path, events))[0] == ("gpu_idle", 9 * 600_000)


def test_the_thread_of_the_backward_pass_is_not_taken_for_the_main_one(tmp_path):
    events = [op("aten::mm", 0, 90_000, tid=5), call(10, 89_000, 1, "cudaFree", tid=5)]
    for i in range(10):
        events += [op("autograd::engine::evaluate_function: MmBackward0", 90_100 + 100 * i, 90, tid=6)]
        events += [call(90_110 + 100 * i, 5, i + 2, tid=6), kernel("gemm", 90_120 + 100 * i, 99, i + 2)]
    events.append(op("aten::add_", 91_200, 10, tid=5))
    assert found(trace(tmp_path, events), "kind") == [("startup",)]


def test_an_event_without_a_launch_moves_with_the_host(tmp_path):
    events = [step(1, 0, 10_000), call(0, 5, 1), kernel("a", 10, 100, 1), label("prepare", 10, 9000), call(9010, 5, 2)]
    events += [kernel("b", 9020, 100, 2), kernel("unlaunched", 9500, 100, stream=8)]
    assert found(trace(tmp_path, events), "kind gain_ns")[0] == ("host_work", pytest.approx(9_000_000, rel=0.02))


def test_a_graph_without_its_kernels(tmp_path):
    events = [step(1, 0, 30), call(0, 5, 1, "cudaGraphLaunch"), call(10, 5, 2), kernel("gemm", 60_000, 1000, 2)]
    [(kind, message)] = found(trace(tmp_path, events), "kind message")
    assert (kind, "launch 1 graph, but the trace has no kernels for it" in message) == ("incomplete_trace", True)


@pytest.mark.parametrize(
    ("name", "major", "launch", "fires"),
    [
        ("volta_sgemm", 7, "cudaLaunchKernel", True),
        ("volta_h884gemm", 7, "cudaLaunchKernel", False),
        ("maxwell_sgemm", 6, "cudaLaunchKernel", False),
        ("Cijk", 9, "hipLaunchKernel", False),
    ],
)
def test_no_tensor_cores(tmp_path, name, major, launch, fires):
    events = [step(1, 0, 1000), op("aten::mm", 0, 5), call(1, 2, 1, launch), kernel(name, 5, 990, 1)]
    path = trace(tmp_path, events, deviceProperties=[V100[0] | {"computeMajor": major}])
    assert found(path, "kind gain_ns") == [("no_tensor_cores", pytest.approx(663_300, abs=100))] * fires


@pytest.mark.parametrize(("device", "peak", "fires"), [(1, 901, True), (1, 900, False), (0, 2000, False)])
def test_memory_full(tmp_path, device, peak, fires):
    arguments = {"Device Type": device, "Device Id": 0, "Bytes": 1, "Total Allocated": peak}
    allocation = {"ph": "i", "name": "[memory]", "pid": 1, "tid": 1, "ts": 3, "args": arguments}
    path = trace(tmp_path, [*busy_step(990, "h884gemm"), allocation], deviceProperties=V100)
    assert found(path, "kind subject") == [("memory_full", "cuda:0")] * fires


@pytest.mark.parametrize(
    ("events", "advice"),
    [
        ([label("DataParallel.forward", 10, 5), call(11, 1, 2), kernel("k", 20, 5, 2, device=1)], "Distributed"),
        ([label("DataParallel.forward", 10, 5)], None),
        ([label("gloo:all_reduce", 10, 5, tid=2)], "nccl"),
        ([label("gloo:barrier", 10, 5, tid=2), call(11, 1, 2), kernel("nccl", 20, 5, 2, stream=8)], None),
    ],
)
def test_wrong_wrapper(tmp_path, events, advice):
    rows = found(trace(tmp_path, busy_step(990) + events), "kind advice")
    assert [(kind, advice in text) for kind, text in rows] == [("wrong_wrapper", True)] * bool(advice)


@pytest.mark.parametrize(
    ("events", "words"),
    [
        ([kernel("k", 20, 5, stream=8)], "50% have no recorded launch"),
        ([call(30, 1, 2), kernel("k", 20, 5, 2, 8)], "clock"),
    ],
)
def test_incomplete_trace(tmp_path, events, words):
    [(kind, message)] = found(trace(tmp_path, busy_step(990) + events), "kind message")
    assert kind == "incomplete_trace"
    assert words in message


# ---- Together


def test_ranking_puts_those_without_a_figure_last(tmp_path):
    events = [*busy_step(100, start=200), label(LOADER, 0, 200), label("gloo:all_reduce", 210, 5, tid=2)]
    assert cells("findings", "priority kind", trace(tmp_path, events, deviceProperties=V100)) == [
        (1, "gpu_idle"),
        (2, "data_loader"),
        (3, "wrong_wrapper"),
    ]


@pytest.mark.parametrize(
    ("model", "own_us", "name", "expected"),
    [
        ("aten::mm", 4000, "metrics", [("host_work", "metrics", 4_000_000)]),
        ("aten::mm", 4000, None, [("host_work", None, 4_000_000)]),
        ("aten::mm", 1500, None, []),
        ("Attention", 4000, "mlp", []),  # the label may be a part of the model
        ("Attention", 4000, None, []),
    ],
)
def test_time_outside_ops_is_host_work_where_the_model_runs_in_ops(tmp_path, model, own_us, name, expected):
    events = []
    for start in range(0, 30_000, 10_000):
        events += [step(start // 10_000, start, 10_000), op(model, start, 10_000 - own_us)]
        events += [label(name, start + 10_000 - own_us, own_us)] if name else []
    assert found(trace(tmp_path, events), "kind subject gain_ns") == expected


def test_a_slow_ranks_gain_is_the_one_that_its_command_gives():
    [finding] = table("findings", EXAMPLES / "straggler")
    words = finding["command"].replace("PATH", str(EXAMPLES / "straggler")).split()[1:]
    steps = json.loads(run(*words, "--format", "json").out)
    gain_ns = sum(row["before_ns"] - row["after_ns"] for row in steps) / len(steps)
    assert finding["gain_ns"] == pytest.approx(gain_ns, abs=10)


def test_equal_findings_keep_the_worst(tmp_path):
    for rank, dur in {1: 100, 2: 300, 3: 200, 4: 0, 10: 100}.items():
        write(tmp_path / f"rank{rank}.json", kineto([step(1, 0, 1000), label(LOADER, 0, dur)]))
    [row] = table("findings", tmp_path)
    assert (row["worker"], row["workers"], row["at_stake_ns"]) == ("rank2", "rank1-3,rank10", 300_000)
    assert row["message"].endswith("4 workers share this.")


def test_odd_names_survive_the_command_and_the_terminal(tmp_path):
    events = [*busy_step(490, start=500), label("wait(a|b)=1\n\x1b[2J'$x", 0, 500)]
    write(tmp_path / "it's [a] $rank*.json", kineto(events))
    assert found(tmp_path, "kind") == [("host_work",)]
    assert "\x1b" not in run(tmp_path).out


def test_findings_lead_the_summary(tmp_path):
    lines = run(write_job(tmp_path, simulate(2, compute=only([1], 30_000)))).out.splitlines()
    assert lines[2] == "Findings"
    assert lines[3].startswith("  1  Slow worker: fixing it saves 3")
    assert any(line.startswith(f"     tracelode whatif {tmp_path} --scale aten::mm=0.6") for line in lines)
    assert "\nFindings  none\n" in run(write(tmp_path / "t.json", [span("a", 0, 1)])).out


def test_threads_change_nothing(tmp_path):
    write_job(tmp_path, simulate(16, compute=only([4, 5], 30_000), tensor_parallel=2), per_host=4)
    for name in ("findings", "waits", "transfers", "stragglers"):
        assert table(name, tmp_path, "-j", 1) == table(name, tmp_path, "-j", 7)


def test_a_narrow_table_of_findings_has_all_their_words():
    (finding,) = table("findings", EXAMPLES / "straggler")
    shown = run("table", "findings", EXAMPLES / "straggler", env={"COLUMNS": 80}).out
    assert max(map(len, shown.splitlines())) <= 80
    assert " ".join(finding[part] for part in ("message", "advice", "command")) in " ".join(shown.split())

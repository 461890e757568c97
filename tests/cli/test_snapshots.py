"""PyTorch's memory snapshots, and the pickles that hold them."""

import gzip
import pickle

import pytest

from support.pickles import MB, NATIVE, Allocator, frames, snapshot, training
from support.program import cells, run, table
from support.traces import op, write
from support.views import memory_event, rows

AT_PEAK = [
    ("main - app.py;forward - model.py", 5000),
    ("(allocated earlier)", 1000),
    ("main - app.py;load - model.py", 1000),
]


def written(folder, *allocators, name="snapshot.pickle", protocol=4):
    return write(folder / name, pickle.dumps(snapshot(*allocators), protocol))


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_levels_are_worked_out_from_the_end(tmp_path, protocol):
    path = written(tmp_path, training(1), protocol=protocol)
    assert cells("memory", "worker device peak_bytes reserved_bytes absolute", path, "--strict") == [
        ("snapshot", "cuda:1", 7000, 6 * MB, True)
    ]


def test_what_is_alive_at_the_peak(tmp_path):
    path = written(tmp_path, training())
    assert cells("memory_at_peak", "path live_bytes", path) == AT_PEAK
    assert sorted(run("export", path, "-f", "folded").out.splitlines()) == sorted(f"{p} {n}" for p, n in AT_PEAK)
    assert cells("memory_curve", "allocated_bytes reserved_bytes", path)[-1] == (1700, 2 * MB)
    assert cells("allocations", "size_bytes time_ns lifetime_ns", path) == [
        (3000, 20_000, 60_000),
        (2000, 10_000, 50_000),
        (1000, None, None),
        (600, None, None),
        (100, 100_000, None),
    ]
    assert cells("memory", "peak_bytes", path, "--from", "85us") == [(1700,)]
    out = run(path).out
    assert "Findings  none" in out and "In use at the peak" in out  # though one function has 71%


def test_devices_ranks_saved_runs_and_diff(tmp_path):
    written(tmp_path / "a", training(0), training(2), name="job2_rank_03.pkl")
    assert cells("threads", "name total", tmp_path / "a") == [("cuda:0", 7000), ("cuda:2", 7000)]
    assert cells("workers", "worker rank format", tmp_path / "a") == [("rank3", 3, "memory-snapshot")]
    run("save", tmp_path / "a", "-o", tmp_path / "a.tracelode")
    assert table("segments", tmp_path / "a.tracelode") == table("segments", tmp_path / "a") != []
    assert "+7.00 kB" in run("diff", written(tmp_path / "b", training()), tmp_path / "a").out


def test_old_and_partial_forms(tmp_path):
    path = written(tmp_path, training(timed=False))
    assert cells("memory_at_peak", "path live_bytes", path) == AT_PEAK
    assert cells("notices", "kind", path) == [("times_missing",)]
    segments = snapshot(training())["segments"]
    for block in segments[0]["blocks"]:
        block.pop("address", None)
        block["history"] = [{"frames": block.pop("frames")}]
    write(path, pickle.dumps(segments))
    assert cells("memory_at_peak", "path live_bytes", path) == [
        ("main - app.py;load - model.py", 1000),
        ("(allocated earlier)", 600),
        ("main - app.py;log - app.py", 100),
    ]


def test_the_backward_pass_is_named_by_its_node(tmp_path):
    allocator = Allocator()
    allocator.grow(MB)
    node = "torch::autograd::generated::MulBackward0::apply(std::vector<at::Tensor>&&)"
    allocator.allocate(20, [NATIVE, {"name": node, "filename": "", "line": 0}])
    allocator.allocate(10, [NATIVE])
    found = cells("memory_at_peak", "path", written(tmp_path, allocator))
    assert found == [("(backward);MulBackward0",), ("(no Python frames)",)]


@pytest.mark.parametrize(
    ("size", "advice"), [(30 * MB, "in one piece"), (60 * MB, "smaller batch"), (200 * MB, "This one request")]
)
def test_out_of_memory(tmp_path, size, advice):
    allocator = Allocator()
    allocator.grow(100 * MB)
    allocator.allocate(80 * MB, frames("main"))
    allocator.fail(MB, frames("main", "probe"), 0)
    allocator.fail(size, frames("main", "attend:model.py:9", "softmax:/env/site-packages/f.py:2"), 15 * MB)
    [finding] = table("findings", written(tmp_path, allocator))
    assert (finding["kind"], finding["subject"]) == ("out_of_memory", "softmax") and advice in finding["advice"]
    assert finding["message"].endswith(
        "on cuda:0, called from attend (model.py:9). 83.9 MB was in use, and the allocator held another 21.0 MB in "
        "fragments. The device had 15.7 MB free. It is the last of 2 failures."
    )


def test_a_full_device_is_not_called_fragmented(tmp_path):
    allocator = Allocator()
    allocator.grow(100 * MB)
    allocator.allocate(95 * MB)
    allocator.fail(8 * MB, [], 4 * MB)
    assert "smaller batch" in table("findings", written(tmp_path, allocator))[0]["advice"]


def test_out_of_memory_in_a_profilers_trace(tmp_path):
    events = [op("mm", 0, 9), memory_event(2, 999, name="[OutOfMemory]"), memory_event(3, 10)]
    assert rows(tmp_path, "findings", "kind message", events) == [
        (
            "out_of_memory",
            "The program could not allocate 999 B on cuda:0. The program went on, with 1 allocation more.",
        )
    ]


@pytest.mark.parametrize(
    ("segment_mb", "used_mb", "kind", "fires"),
    [
        (400, 260, {}, True),
        (400, 270, {}, False),  # under a third
        (80, 1, {}, False),  # under 256 MiB
        (400, 0, {}, False),  # it can be returned
        (400, 1, {"is_expandable": True}, False),
        (400, 1, {"segment_pool_id": (0, 1)}, False),
    ],
)
def test_fragmentation(tmp_path, segment_mb, used_mb, kind, fires):
    allocator = Allocator()
    for _ in range(3):
        allocator.grow(segment_mb * MB, **kind)
        if used_mb:
            allocator.allocate(used_mb * MB, frames("keep:serve.py:33", "empty:/env/site-packages/t.py:1"))
    found = cells("findings", "kind at_stake_pct message", written(tmp_path, allocator))
    assert [row[:2] for row in found] == [("fragmentation", 35)] * fires
    assert all("3 segments" in row[2] and "keep (serve.py:33) hold 100%" in row[2] for row in found)


class Runs:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.parametrize("protocol", [2, 4])
def test_nothing_is_run(tmp_path, protocol):
    data = {**snapshot(training()), "more": Runs(tmp_path / "made")}
    path = write(tmp_path / "a.pickle", pickle.dumps(data, protocol))
    assert "names a class or calls a function" in run(path, status=1).err
    assert not (tmp_path / "made").exists()


def test_other_pickles(tmp_path):
    written(tmp_path, training())
    other = write(tmp_path / "words.pkl", pickle.dumps({"segments": "of speech", "more": [1.5, (), b"x", -(2**70)]}))
    assert run(tmp_path).err == ""
    assert "neither a memory snapshot" in run(other, status=1).err


def test_cut_and_damaged(tmp_path):
    whole, path = pickle.dumps(snapshot(training()), 4), tmp_path / "a.pickle"
    middle = whole.index(b"segment_unmap") - 2
    for data, kind in ((whole[:middle], "input_cut_short"), (whole[:middle] + b"\xff" * 9, "input_damaged")):
        write(path, gzip.compress(data))
        assert cells("memory", "peak_bytes", path) == [(1700,)]
        [(found, message)] = cells("notices", "kind message", path)
        assert found == kind and "only the state at the end" in message
    assert "ends before its data does, at byte" in run(write(path, whole[:200]), status=1).err


def test_entries_that_cannot_be_right(tmp_path):
    allocator = training()
    allocator.history += [{"action": "alloc"}, 5, {"action": "alloc", "size": MB, "addr": 1}]
    found = cells("notices", "kind count", written(tmp_path, allocator))
    assert found == [("entry_malformed", 2), ("history_incomplete", 1)]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"]r\xff\xff\xff\x7f.", "skips places in its memo"),
        (b"h\x05.", "has not stored"),
        (b"X\xff\xff\xff\xff", "limit of 64 MiB"),
        (b"K\x01K\x02a.", "cannot hold them"),
        (b"}(K\x01u.", "cannot hold them"),
        (b"]e.", "lacks its mark"),
        (b"](\x86.", "lacks its operands"),
        (b"]" * 200_000 + b"a" * 199_999 + b".", "neither a memory snapshot"),  # nothing recurses
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_pickles(tmp_path, body, reason):
    assert reason in run(write(tmp_path / "a.pickle", b"\x80\x02" + body), status=1).err


def test_shared_references_cannot_expand_without_end(tmp_path):
    block = {"size": 1, "state": "inactive"}
    entry = {"action": "alloc", "size": 0}
    for data in (
        {"segments": [{"total_size": 1, "blocks": [block] * 20_000}] * 20_000},
        {"segments": [], "device_traces": [[entry] * 20_000] * 20_000},
    ):
        assert "limit of 64 times its size" in run(write(tmp_path / "a.pickle", pickle.dumps(data)), status=1).err


def test_real_sharing_and_cycles_are_read(tmp_path):
    allocator, stack = Allocator(), frames(*(f"f{depth}" for depth in range(500)))
    stack.append(stack)
    allocator.grow(MB)
    allocator.allocate(1, stack)
    pair = [{"action": action, "size": 9, "addr": 1, "frames": stack} for action in ("alloc", "free_completed")]
    allocator.history += [dict(entry) for entry in pair * 3000]
    assert cells("memory", "peak_bytes", written(tmp_path, allocator), "--strict") == [(10,)]

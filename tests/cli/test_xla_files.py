"""Which of a JAX capture's files is read, and what happens when they are damaged."""

import gzip
import random
import subprocess

import pytest

from support.program import TSAN, cells, run
from support.traces import write
from support.xspace import Line, Plane, converted, encode, event, gpu_capture, tpu_capture, xspace


def capture(name):
    return [Plane("/host:CPU", [Line("python", [event(name, 0, 1)])])]


FILES = {
    "h.xplane.pb": xspace(capture("protobuf")),
    "h.xplane.pb.gz": gzip.compress(xspace(capture("packed"))),
    "h.trace.json.gz": converted(capture("json")),
    "perfetto_trace.json.gz": converted(capture("perfetto")),
}


@pytest.mark.parametrize(
    ("first", "expected"),
    [(0, ("h", "protobuf")), (1, ("h", "packed")), (2, ("h", "json")), (3, ("perfetto_trace", "perfetto"))],
)
def test_a_capture_counts_once(tmp_path, first, expected):
    paths = [write(tmp_path / name, FILES[name]) for name in list(FILES)[first:]]
    assert cells("spans", "worker name", *paths) == [expected]
    write(tmp_path / "jit_f.hlo_proto.pb", xspace(capture("cache")))
    assert cells("spans", "worker name", tmp_path) == [expected]
    assert run("table", "spans", tmp_path, "--strict").err == ""


def test_captures_in_other_folders_replace_nothing(tmp_path):
    write(tmp_path / "a/h.xplane.pb", FILES["h.xplane.pb"])
    write(tmp_path / "b/perfetto_trace.json.gz", FILES["perfetto_trace.json.gz"])
    assert cells("spans", "run name", tmp_path) == [("a", "protobuf"), ("b", "perfetto")]


def test_it_is_recognised_without_its_suffix(tmp_path):
    write(tmp_path / "renamed", FILES["h.xplane.pb"])
    write(tmp_path / "other", encode(1, encode(2, "no plane")))
    assert cells("spans", "worker name", tmp_path) == [("renamed", "protobuf")]
    assert cells("spans", "name", "-", stdin=FILES["h.xplane.pb.gz"]) == [("packed",)]


def test_a_damaged_protobuf_gives_way_to_its_json(tmp_path):
    write(tmp_path / "h.xplane.pb", xspace(gpu_capture()).decode(errors="replace"))
    assert "converted as if it were text" in run(tmp_path, status=1).err
    write(tmp_path / "h.trace.json.gz", FILES["h.trace.json.gz"])
    result = run("table", "spans", tmp_path)
    assert "json" in result.out
    assert "h.xplane.pb" in result.err
    write(tmp_path / "h.xplane.pb", xspace(gpu_capture())[:-1])
    assert cells("spans", "name", tmp_path) == [("json",)]


@pytest.mark.parametrize(("count", "warns"), [(1_000_000, True), (1_000_001, False)])
def test_a_capped_json_gets_a_warning(tmp_path, count, warns):
    head = '[{"ph":"M","pid":701,"name":"process_name","args":{"name":"/host:CPU"}},'
    path = write(tmp_path / "h.trace.json", head + '{"ph":"X","pid":701,"ts":1,"dur":0},' * count + "{}]")
    assert ("probably cut" in run("table", "workers", path).err) == warns


def test_the_profilers_own_warnings_are_shown(tmp_path):
    path = write(
        tmp_path / "h.xplane.pb", FILES["h.xplane.pb"] + encode(2, "No CUPTI.") + encode(3, "Dropped 9 events")
    )
    assert "No CUPTI; Dropped 9 events" in run(path).err
    run(path, "--strict", status=1)


def ends_of(planes):
    return [len(xspace(planes[:count])) for count in range(1, len(planes) + 1)]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_prefix_gives_its_whole_planes(tmp_path, pack):
    planes = gpu_capture(1)
    data, ends = xspace(planes), ends_of(planes)
    for size in range(len(data) + 1):
        write(tmp_path / f"{size}.xplane.pb", pack(data[:size]))
    counts = [sum(len(line.events) for line in plane.lines) for plane in planes]
    whole = {str(size): sum(n for n, end in zip(counts, ends) if end <= size) for size in range(ends[0], len(data) + 1)}
    assert dict(cells("workers", "worker events", tmp_path)) == whole
    warned = {worker for worker, severity in cells("notices", "worker severity", tmp_path) if severity == "loss"}
    assert warned == {str(size) for size in range(len(data)) if size not in ends}


@pytest.mark.parametrize("bad", [b"\x00\x00", encode(4, b"\x08"), b"\x10" + b"\xff" * 11])
def test_a_damaged_event_costs_its_plane_and_those_after_it(tmp_path, bad):
    planes = gpu_capture()
    planes[1].lines[0].events.append(bad)
    path = write(tmp_path / "h.xplane.pb", xspace(planes))
    assert cells("kernels", "name calls", path) == [("gemm", 2)]
    offset = path.read_bytes().index(encode(4, bad))
    assert cells("notices", "kind first_offset", path)[0] == ("input_damaged", offset)


def test_an_endless_field_is_refused(tmp_path):
    huge = b"\xff" * 5 + b"\x01"
    path = write(tmp_path / "h.xplane.pb", FILES["h.xplane.pb"] + b"\x0a\xff" + huge + b"\x12" + huge)
    assert "limit of 64 MiB" in run(path).err


def outputs(folder, *options, **settings):
    commands = [("table", name, "-f", "csv") for name in ("regions", "hlo_ops", "steps", "memory", "notices")]
    commands.append(("export", "--format", "chrome", "-o", "-"))
    return [run(*command, ".", *options, cwd=folder, **settings).raw for command in commands]


def test_mutations_read_the_same_in_any_pieces(tmp_path):
    rng = random.Random(5)
    originals = [xspace(gpu_capture(1)), xspace(tpu_capture(1))]
    for number in range(400):
        data = bytearray(originals[number % 2])
        for _ in range(rng.randrange(1, 4)):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 0x7F, 0x80, 0xFF, rng.randrange(256)])
        write(tmp_path / f"{number}.xplane.pb", bytes(data))
    assert outputs(tmp_path, env={"TRACELODE_CHUNK_BYTES": 1}) == outputs(tmp_path)


def test_threads_pieces_and_compression_change_nothing(tmp_path):
    data = xspace(gpu_capture(1800) + tpu_capture(300)[:1])
    path = write(tmp_path / "h.xplane.pb", data)
    expected = outputs(tmp_path, "-j", 1)
    assert outputs(tmp_path, "-j", 5, env={"TRACELODE_CHUNK_BYTES": 999}) == expected
    write(path, subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout)
    assert outputs(tmp_path, "-j", 3) == expected


@pytest.mark.skipif(not TSAN.exists(), reason="there is no build with the thread sanitizer")
def test_threads_share_nothing_unguarded(tmp_path):
    write(tmp_path / "h.xplane.pb", gzip.compress(xspace(gpu_capture(4000))))
    outputs(tmp_path, "-j", 4, program=TSAN, env={"TRACELODE_CHUNK_BYTES": 4000})

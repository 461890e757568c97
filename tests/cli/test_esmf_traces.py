"""ESMF's binary traces."""

import gzip
import json
import random
import re
import resource
import shutil
import struct
import subprocess

import pytest

from support.esmf import MS, Pet, regions, spent, write_trace, writer
from support.program import RELEASE, cells, run, table

NAMES = ["[ATM] RunPhase1", "a;b", "x" * 230, "step 2", '<i>"é"</i>', "MPI_Wait"]


def random_pet(number, **options):
    chance, pet = random.Random(number), Pet(number, host="n" * (number + 1), **options)

    def call(depth):
        with pet.region(chance.choice(NAMES)):
            for _ in range(chance.randrange(4) if depth < 4 else 0):
                pet.now += chance.randrange(1, 999)
                call(depth + 1)
            pet.now += chance.randrange(1, 10**7)

    for _ in range(20):
        pet.event(writer.MEMORY, struct.pack("<II", 9000, chance.randrange(5000)))
        call(0)
    return pet


def small_pet(number=0, **options):
    pet = Pet(number, **options)
    with pet.region("outer"):
        pet.spend("inner", 3 * MS)
        pet.spend("inner", 5 * MS)
        pet.now += MS
    return pet


def notices(*args):
    return cells("notices", "worker kind", *args)


def chrome_events(path):
    return json.loads(run("export", path, "--format", "chrome", "-o", "-").out)["traceEvents"]


def babeltrace_events(folder):
    text = subprocess.run(["babeltrace2", "--clock-cycles", folder], capture_output=True, text=True, check=True).stdout
    for time, kind, pet, rest in re.findall(r"^\[(\d+)\] \S+ (\w+): \{.*? pet = (\d+) \}, \{ (.*) \}$", text, re.M):
        fields = dict(re.findall(r'(\w+) = (\d+|"(?:[^"\\]|\\.)*")', rest))
        yield int(pet), int(time), kind, {key: json.loads(value) for key, value in fields.items()}


@pytest.mark.skipif(not shutil.which("babeltrace2"), reason="babeltrace2 is not installed")
def test_babeltrace_decodes_the_same(tmp_path):
    events = list(babeltrace_events(write_trace(tmp_path, [random_pet(n).finalize() for n in range(8)])))
    names, paths, stated, stacks, lengths = {}, {}, {}, {}, []
    for pet, time, kind, fields in events:
        if kind == "define_region":
            names[pet, fields["id"]] = fields["name"].replace(";", ":")
        elif kind == "regionid_enter":
            stacks.setdefault(pet, []).append(time)
        elif kind == "regionid_exit":
            lengths.append(time - stacks[pet].pop())
        elif kind == "region_profile" and fields["id"] != writer.ROOT_ID:
            path = paths[pet, fields["id"]] = [*paths.get((pet, fields["parentid"]), []), names[pet, fields["id"]]]
            stated[pet, ";".join(path)] = tuple(fields[key] for key in ("count", "total", "self", "min", "max"))
    assert len(stated) > 500
    assert regions(tmp_path) == stated
    assert sum(row["events"] for row in table("workers", tmp_path)) == len(events)
    assert sorted(round(e["dur"] * 1000) for e in chrome_events(tmp_path) if e["ph"] == "X") == sorted(lengths)
    peak = max(fields["physMem"] for _, _, kind, fields in events if kind == "mem")
    assert cells("memory", "peak_bytes", tmp_path, "--merge") == [(peak * 1024,)]


def test_totals_and_replayed_calls_give_the_same(tmp_path):
    pets = [random_pet(0).finalize(), random_pet(2, full=False).finalize(), random_pet(10)]
    write_trace(tmp_path / "traceout", pets)
    assert regions(tmp_path) == regions(tmp_path, "-j", 1) == spent(*pets)
    assert cells("workers", "worker rank host", tmp_path) == [("0", 0, "n"), ("2", 2, "nnn"), ("10", 10, "n" * 11)]
    assert notices(tmp_path) == [("10", "stream_incomplete")]


def test_profile_without_spans_fills_every_table_of_totals(tmp_path):
    slow = Pet(3, full=False)
    slow.spend("outer", 20 * MS)
    write_trace(tmp_path, [small_pet(full=False).finalize(), slow.finalize()])
    assert cells("spans", "name calls self_ns", tmp_path, "--merge") == [("outer", 2, 21 * MS), ("inner", 2, 8 * MS)]
    assert cells("balance", "path workers mean_ns min_worker max_worker", tmp_path) == [
        ("outer", 2, 14_500_000, "0", "3"),
        ("outer;inner", 1, 8 * MS, "0", "0"),
    ]


def test_timeline_has_spans_memory_and_the_models_clock(tmp_path):
    pet = Pet(4)
    pet.event(writer.MEMORY, struct.pack("<II", 2**32 - 1, 7))
    pet.event(writer.CLOCK, struct.pack("<H5B", 2031, 2, 3, 4, 5, 6))
    pet.spend("[ATM] Run 1", MS)
    events = chrome_events(write_trace(tmp_path, [pet.finalize()]))
    assert [(e["name"], e["cat"], e["dur"]) for e in events if e["ph"] == "X"] == [("[ATM] Run 1", "phase", 1000)]
    assert [e["args"] for e in events if e["ph"] == "C" and e["name"] == "memory"] == [{"resident bytes": 7168}]
    assert [e["name"] for e in events if e["ph"] in "iI"] == ["2031-02-03 04:05:06"]


def test_version_0_4_nests_by_the_order_of_events(tmp_path):
    pet = Pet(0, version="0.4")
    pet.define(1, "solve")
    pet.event(writer.COMPONENT, struct.pack("<HH", 1, 2) + b"OCN\0old=1||IPD=1||x=2\0\0\0")
    for method in (0, 1):
        phase = struct.pack("<HHBB", 1, 2, method, 1)
        for kind, payload in [(2, phase), (7, b"\1\0"), (8, b"\1\0"), (3, phase)]:
            pet.event(kind, payload)
            pet.now += MS
    assert {path: row[1] for (_, path), row in regions(write_trace(tmp_path, [pet])).items()} == {
        "[OCN] IPD": 3 * MS,
        "[OCN] IPD;solve": MS,
        "[OCN] Run 1": 3 * MS,
        "[OCN] Run 1;solve": MS,
    }
    assert notices(tmp_path) == []


def test_killed_run_closes_open_regions_at_the_last_event(tmp_path):
    pets = [small_pet(number) for number in range(7)]
    for pet in pets:
        del pet.events[-2:]
    result = run("table", "regions", write_trace(tmp_path, pets))
    assert result.err.count("it ends inside outer;inner") == 5
    assert "2 more files" in result.err
    assert regions(tmp_path, "--rank", 0) == {
        (0, "outer"): (1, 3 * MS, 0, 3 * MS, 3 * MS),
        (0, "outer;inner"): (2, 3 * MS, 3 * MS, 0, 3 * MS),
    }
    run(tmp_path, "--strict", status=1)


def test_exits_that_do_not_match(tmp_path):
    pet = Pet(0)
    pet.define(2, "outer")
    pet.define(3, "")
    for kind, number in [(8, 3), (7, 2), (7, 3), (8, 2), (7, 9), (8, 9)]:
        pet.event(kind, struct.pack("<H", number))
        pet.now += MS
    assert {path: row[1] for (_, path), row in regions(write_trace(tmp_path, [pet])).items()} == {
        "outer": 2 * MS,
        "outer;UNKNOWN_USER_REGION": MS,
        "UNKNOWN_ESMF_PHASE": MS,
    }
    assert {kind for _, kind in notices(tmp_path)} == {"end_without_begin", "region_never_left", "stream_incomplete"}


@pytest.mark.parametrize("finalized", [False, True])
def test_clock_that_steps_back_reads_as_zero(tmp_path, finalized):
    pet = Pet(0)
    pet.spend("solve", -MS)
    assert regions(write_trace(tmp_path, [pet.finalize() if finalized else pet])) == {(0, "solve"): (1, 0, 0, 0, 0)}
    assert ("0", "duration_wrapped") in notices(tmp_path)


def test_twins_add_up(tmp_path):
    pet = small_pet()
    pet.root.children["twin"] = pet.root.children.pop("outer")
    pet.spend("outer", 2 * MS)
    assert regions(write_trace(tmp_path, [pet.finalize()]))[0, "outer"] == (2, 11 * MS, 3 * MS, 2 * MS, 9 * MS)


def test_killed_profile_fails_and_says_how_to_record(tmp_path):
    error = run(write_trace(tmp_path, [small_pet(full=False)]), status=1).err
    assert "ESMF_Finalize" in error and "ESMF_RUNTIME_TRACE=ON" in error


@pytest.mark.parametrize(
    ("at", "damage", "message"),
    [
        (0, b"\0", "byte 512: a packet does not start with the magic number"),
        (44, b"\xff\xff", "byte 512: a packet's sizes contradict each other"),
        (40, b"\xf8\xff\xff\xff", "byte 512: a packet is larger than the limit"),
        (44, struct.pack("<I", 70 * 8), "byte 576: an event runs past the end of its packet"),
        (64, b"\x63", "byte 576: an event is of no known kind"),
        (79, b"\xff", "byte 576: an event's time is out of range"),
    ],
)
def test_damage_costs_only_the_tail_of_its_stream(tmp_path, at, damage, message):
    pet, other = Pet(0), small_pet(1).finalize()
    for _ in range(30):
        pet.spend("solve", MS)
    data = bytearray(pet.finalize().stream(512))
    data[512 + at : 512 + at + len(damage)] = damage
    (write_trace(tmp_path, [other]) / "esmf_stream_0000").write_bytes(data)
    assert f"esmf_stream_0000: {message}" in run(tmp_path).err
    # The first packet ends just after the ninth call has begun.
    assert regions(tmp_path) == {(0, "solve"): (9, 8 * MS, 8 * MS, 0, MS), **spent(other)}


def test_every_prefix_is_safe_and_keeps_its_whole_events(tmp_path):
    pet = small_pet()
    pet.events.insert(0, (writer.COMPONENT, writer.START_NS, b"\1\0\1\0a\0b\0c\0d\0"))
    data = pet.finalize().stream(256)
    for size in range(len(data) + 1):
        (write_trace(tmp_path / f"{size}", [pet]) / "esmf_stream_0000").write_bytes(data[:size])
    events = {int(size): count for size, count in cells("workers", "run events", tmp_path)}
    assert sorted(events) == list(range(min(events), len(data) + 1))
    assert sorted(set(events.values())) == list(range(3, len(pet.events) + 1))
    assert {int(size) for (size,) in cells("notices", "run", tmp_path)} >= set(range(min(events), len(data)))
    run(tmp_path)


def test_random_damage_is_safe(tmp_path):
    chance, pet = random.Random(5), small_pet().finalize()
    for case in range(300):
        pet.version = chance.choice(["0.6", "0.6", "0.4"])
        data = bytearray(pet.stream(256))
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 2, 3, 6, 7, 8, 9, 13, 127, 255])
        (write_trace(tmp_path / f"{case}", [pet]) / "esmf_stream_0000").write_bytes(data)
    assert len(table("workers", tmp_path)) > 100
    for name in ("findings", "components", "run_regions", "notices"):
        table(name, tmp_path)


def test_metadata(tmp_path):
    pet = small_pet().finalize()
    metadata = write_trace(tmp_path, [pet]) / "metadata"
    metadata.write_text(writer.metadata("0.9"))
    assert '"0.9"' in run(tmp_path, status=1).err
    metadata.write_text("/* CTF 1.8 */ env { tracer_name = lttng; };")
    assert "not ESMF's trace" in run(tmp_path, status=1).err
    metadata.unlink()
    assert regions(tmp_path) == regions("-", stdin=pet.stream()) == spent(pet)
    assert notices(tmp_path) == [("0", "metadata_missing")]


def test_the_header_names_the_pet_and_the_first_stream_wins(tmp_path):
    first, second = small_pet(5).finalize(), random_pet(5).finalize()
    write_trace(tmp_path, [second])
    (tmp_path / "copy").write_bytes(gzip.compress(first.stream()))
    assert regions(tmp_path) == spent(first)
    assert "esmf_stream_0005: An earlier file has the same worker" in run(tmp_path).err


def test_more_pets_than_open_files(tmp_path):
    write_trace(tmp_path, [small_pet(number).finalize() for number in range(300)])
    few_files = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)), "program": RELEASE}
    assert cells("balance", "workers", tmp_path, "-j", 8, "--strict", **few_files) == [(300,), (300,)]

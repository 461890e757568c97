"""Writes what ESMF writes: binary traces of both versions, and text. The benchmarks and the tests share it."""

from __future__ import annotations

import struct
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

MS = 10**6
START_NS = 1_750_000_000 * 10**9
UUIDS = {"0.6": "21c4e078-a5c7-11e8-8529-34f39aeaad30", "0.4": "0f3ce8ba-e1e6-11e7-b5ca-34f39aeaad30"}
PHASE_ENTER, PHASE_EXIT, DEFINE, ENTER, EXIT, COMPONENT, MEMORY, CLOCK, PROFILE = 2, 3, 6, 7, 8, 9, 10, 11, 13
STALE = b"\xa7"  # ESMF never clears its padding
ROOT_ID = 1

PHASE_FIELDS = "u16 vmid; u16 baseid; u8 method; u8 phase;"
EVENTS = {
    PHASE_ENTER: ("phase_enter", PHASE_FIELDS),
    PHASE_EXIT: ("phase_exit", PHASE_FIELDS),
    DEFINE: ("define_region", f"u16 id; u8 type; {PHASE_FIELDS} string name;"),
    ENTER: ("regionid_enter", "u16 regionid;"),
    EXIT: ("regionid_exit", "u16 regionid;"),
    COMPONENT: ("comp", "u16 vmid; u16 baseid; string name; string IPM; string RPM; string FPM;"),
    MEMORY: ("mem", "u32 virtMem; u32 physMem;"),
    CLOCK: ("clk", "u16 year; u8 month; u8 day; u8 hour; u8 minute; u8 second;"),
    PROFILE: (
        "region_profile",
        "u16 id; u16 parentid; u64 total; u64 self; u32 count; u64 max; u64 min; f64 mean; f64 stddev;",
    ),
}


def metadata(version: str = "0.6") -> str:
    """Describes the streams of version 0.6 in the Common Trace Format's own language."""
    lines = [
        "/* CTF 1.8 */",
        *(f"typealias integer {{ size = {n}; align = {n}; signed = false; }} := u{n};" for n in (8, 16, 32, 64)),
        "typealias floating_point { exp_dig = 11; mant_dig = 53; align = 64; } := f64;",
        f'trace {{ major = 1; minor = 8; byte_order = le; uuid = "{UUIDS.get(version, UUIDS["0.6"])}";',
        "  packet.header := struct { u32 magic; u8 uuid[16]; }; };",
        f'env {{ esmf_trace_version = "{version}"; }};',
        "clock { name = sys_clock; freq = 1000000000; };",
        "typealias integer { size = 64; align = 64; signed = false; map = clock.sys_clock.value; } := stamp;",
        "stream { event.header := struct { u8 id; stamp timestamp; };",
        "  packet.context := struct { stamp timestamp_begin; stamp timestamp_end;",
        "    u32 packet_size; u32 content_size; string nodename; u32 pet; }; };",
        *(
            f'event {{ name = "{name}"; id = {n}; fields := struct {{ {fields} }}; }};'
            for n, (name, fields) in EVENTS.items()
        ),
    ]
    return "\n".join(lines) + "\n"


def padded(data: bytes, unit: int) -> bytes:
    return data + STALE * (-len(data) % unit)


@dataclass
class Node:
    id: int
    name: str
    parent: Node | None
    durations: list[int] = field(default_factory=list)
    children: dict[str, Node] = field(default_factory=dict)

    def total_ns(self) -> int:
        return sum(self.durations)

    def self_ns(self) -> int:
        return self.total_ns() - sum(child.total_ns() for child in self.children.values())

    def below(self, depth: int = 1) -> Iterator[tuple[int, Node]]:
        for child in self.children.values():
            yield depth, child
            yield from child.below(depth + 1)


class Pet:
    """One PET as it runs. With `full` off it writes no calls, as a run that is only profiled."""

    def __init__(self, number: int, *, version: str = "0.6", full: bool = True, host: str = "node7") -> None:
        self.number, self.version, self.full, self.host = number, version, full, host
        self.now = START_NS
        self.events: list[tuple[int, int, bytes]] = []
        self.root = self.current = Node(ROOT_ID, "", None)
        self.last_id = ROOT_ID

    def event(self, kind: int, payload: bytes) -> None:
        self.events.append((kind, self.now, payload))

    def define(self, number: int, name: str) -> None:
        fields = struct.pack("<BcHHBB", not name.startswith("["), STALE, 0, 0, 1, 1) if self.version == "0.6" else b""
        self.event(DEFINE, struct.pack("<H", number) + fields + name.encode(errors="surrogateescape") + b"\0")

    @contextmanager
    def region(self, name: str) -> Iterator[None]:
        parent, start = self.current, self.now
        if name not in parent.children:
            self.last_id += 1
            parent.children[name] = Node(self.last_id, name, parent)
            self.define(self.last_id, name)
        node = self.current = parent.children[name]
        if self.full:
            self.event(ENTER, struct.pack("<H", node.id))
        yield
        if self.full:
            self.event(EXIT, struct.pack("<H", node.id))
        node.durations.append(self.now - start)
        self.current = parent

    def spend(self, name: str, ns: int) -> None:
        with self.region(name):
            self.now += ns

    def finalize(self) -> Pet:
        """Writes the totals."""
        layout = "<HH4sQQI4sQQdd"
        self.event(PROFILE, struct.pack(layout, ROOT_ID, 0, STALE * 4, 0, 2**64 - 5, 0, STALE * 4, 0, 2**64 - 1, 0, 0))
        for _, node in self.root.below():
            times = [ns % 2**64 for ns in (node.total_ns(), node.self_ns(), max(node.durations), min(node.durations))]
            ids = (node.id, node.parent.id if node.parent else 0, STALE * 4)
            self.event(PROFILE, struct.pack(layout, *ids, *times[:2], len(node.durations), STALE * 4, *times[2:], 0, 0))
        return self

    def stream(self, packet_bytes: int = 4096) -> bytes:
        context = padded(self.host.encode() + b"\0", 4) + struct.pack("<I", self.number)
        room = packet_bytes - 48
        packets: list[tuple[bytearray, list[int]]] = []
        for kind, time, payload in self.events:
            event = struct.pack("<B7sQ", kind, STALE * 7, time) + payload
            if not packets or len(packets[-1][0]) + 7 + len(event) > room:
                packets.append((bytearray(context), []))
            body, times = packets[-1]
            body += STALE * (-len(body) % 8) + event
            times.append(time)
        start = struct.pack("<I16s4s", 0xC1FC1FC1, uuid.UUID(UUIDS[self.version]).bytes, STALE * 4)
        return b"".join(
            start
            + struct.pack("<QQII", times[0], times[-1], packet_bytes * 8, (48 + len(body)) * 8)
            + body.ljust(room, STALE)
            for body, times in packets
        )

    def table(self) -> list[str]:
        lines = [f"{'Region':32} Count  Total (s)   Self (s)    Mean (s)    Min (s)     Max (s)"]
        for depth, node in self.root.below():
            calls = node.durations
            times = (node.total_ns(), node.self_ns(), node.total_ns() // len(calls), min(calls), max(calls))
            lines.append(f"{'  ' * depth + node.name:32} {len(calls):<6} " + " ".join(map(seconds, times)))
        return lines

    def log(self) -> list[str]:
        messages = ["Running with ESMF", "**************** Region Timings *******************", *self.table(), "Done"]
        return [f"20250615 101500.123 INFO             PET{self.number:02d} {message}" for message in messages]


def seconds(ns: int) -> str:
    return f"{ns % 2**64 / 1e9:<11.4f}"


def write_trace(folder: Path, pets: Sequence[Pet]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "metadata").write_text(metadata(pets[0].version))
    for pet in pets:
        (folder / f"esmf_stream_{pet.number:04d}").write_bytes(pet.stream())
    return folder


def run_step(pet: Pet, work: dict[str, dict[str, int]], length_ns: int) -> None:
    """Spends the time of each component's regions, and waits for the rest of the step in a connector."""
    end = pet.now + length_ns
    for component, regions in work.items():
        with pet.region(f"[{component}] RunPhase1"), pet.region("physics"):
            for name, ns in regions.items():
                pet.spend(name, ns)
    pet.spend("[OCN-TO-ATM] RunPhase1", end - pet.now)


def coupled_run(work: Sequence[Sequence[dict[str, dict[str, int]]]], *, full: bool = True) -> list[Pet]:
    """`work[pet][step]` is the time of each component's regions. A step lasts 1 ms longer than its slowest PET."""
    lengths = [
        MS + max(sum(sum(regions.values()) for regions in each.values()) for each in step) for step in zip(*work)
    ]
    pets = [Pet(number, full=full, host=f"node{number // 4}") for number in range(len(work))]
    for pet, steps in zip(pets, work):
        with pet.region("[ESMF]"):
            pet.spend("[earth] Init 1", 50 * MS)
            with pet.region("[earth] RunPhase1"):
                for hour, (each, length_ns) in enumerate(zip(steps, lengths)):
                    if full:
                        pet.event(CLOCK, struct.pack("<H5B", 2030, 1, 1 + hour // 24 % 28, hour % 24, 0, 0))
                    run_step(pet, each, length_ns)
            pet.spend("[earth] FinalizePhase1", 5 * MS)
        pet.finalize()
    return pets

"""ESMF traces beside Babeltrace, and time by the number of PETs."""

from __future__ import annotations

import re
import shutil
from array import array
from itertools import zip_longest
from pathlib import Path

from esmf_trace import MS, START_NS, Pet, coupled_run, metadata
from harness import Bench, Timing, size_of

REGIONS = 12
PACKET_WORDS, PET_WORD = 512, 7  # of 8 bytes


def two_kinds(steps: int) -> list[Pet]:
    """A PET of the atmosphere and the ice, and one of a slow ocean."""
    work = [
        {name: {f"scheme {n}": ms * MS for n in range(REGIONS // len(names))} for name in names}
        for names, ms in ((["ATM", "ICE"], 2), (["OCN"], 8))
    ]
    return coupled_run([[each] * steps for each in work])


def write_streams(folder: Path, count: int, steps: int) -> None:
    """Copies those two. Each copy's clock is shifted, since equal times would slow Babeltrace's merging."""
    (folder / "metadata").write_text(metadata())
    streams = [array("Q", pet.stream()) for pet in two_kinds(steps)]
    times = [[at for at, word in enumerate(words) if 0 <= word - START_NS < 10**15] for words in streams]
    for at in times[1]:
        streams[1][at] += 1
    for number in range(count):
        kind = number >= count * 2 // 3
        words = streams[kind]
        for at in times[kind]:
            words[at] += 2
        for at in range(PET_WORD, len(words), PACKET_WORDS):
            words[at] = number
        (folder / f"esmf_stream_{number:04d}").write_bytes(words.tobytes())


def write_log(folder: Path, count: int) -> None:
    """One log, in which the lines of all the PETs alternate."""
    with open(folder / "ESMF_LogFile", "w") as file:
        for lines in zip_longest(*(pet.log() for pet in two_kinds(20))):
            for number in range(count):
                if line := lines[number >= count * 2 // 3]:
                    file.write(re.sub(r"PET\d+", f"PET{number:05d}", line) + "\n")


def trace(bench: Bench, count: int, steps: int) -> Path:
    return bench.input(f"esmf-{count}x{steps}", lambda to: write_streams(to, count, steps))


def log(bench: Bench, count: int) -> Path:
    return bench.input(f"esmf-log-{count}", lambda to: write_log(to, count))


def row(name: str, path: Path, timing: Timing) -> list[str]:
    return [name, f"{size_of(path) / 1e6:,.1f} MB", *timing.cells(), f"{timing.cpu_s:.3g} s"]


def measure(bench: Bench) -> None:
    headings = ["Size", "Time", "Memory", "CPU"]
    folder = trace(bench, 256, 250)
    commands: dict[str, list[object]] = {"`tracelode summary`": [bench.program, folder]}
    if shutil.which("babeltrace2"):
        commands["`babeltrace2`, only decoding"] = ["babeltrace2", folder, "--output-format=dummy"]
    rows = [row(name, folder, timing) for name, timing in bench.race(commands).items()]
    bench.report("ESMF: a full trace of 256 PETs", ["Program", *headings], rows)

    inputs = {f"{count:,} streams": trace(bench, count, 20) for count in (1000, 10000)}
    inputs |= {f"One log of {count:,} PETs": log(bench, count) for count in (1000, 10000)}
    few_files = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", bench.program]
    timings = bench.race({name: [*few_files, path] for name, path in inputs.items()})
    rows = [row(name, inputs[name], timing) for name, timing in timings.items()]
    bench.report("ESMF: `summary` by the number of PETs, under `ulimit -n 256`", ["Input", *headings], rows)

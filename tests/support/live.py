"""Processes for the recorder to sample, and what it wrote. Only processes that a test started are ever sampled."""

import ctypes
import functools
import os
import platform
import re
import shutil
import struct
import subprocess
import sys
import time
from collections import Counter, namedtuple
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.program import ASAN, ENVIRONMENT, FIXTURES, run

PROGRAMS = FIXTURES / "record"
PATIENCE_S = 240
Frame = namedtuple("Frame", "method path line")
Sample = namedtuple("Sample", "pid tid thread incomplete frames")


@functools.cache
def may_read_siblings():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    level = int(scope.read_text()) if scope.exists() else 0
    capabilities = int(re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[1], 16)
    return level == 0 or (level < 3 and bool(capabilities >> 19 & 1))


def kernel_gives_event(kind, config=0, breakpoint_type=0, address=0, size=0):
    """Asks the kernel itself, so that a fault of the recorder cannot pass for a reason to skip."""
    user_only = 1 | 1 << 5 | 1 << 6
    attributes = struct.pack(
        "IIQQQQQIIQQ", kind, 72, config, 1000000, 0, 0, user_only, 0, breakpoint_type, address, size
    )
    fd = ctypes.CDLL(None).syscall(298, attributes, 0, -1, -1, ctypes.c_ulong(0))
    return fd >= 0 and not os.close(fd)


SUPPORTED = sys.platform == "linux" and platform.machine() == "x86_64"
needs_ptrace = pytest.mark.skipif(
    not SUPPORTED or not may_read_siblings(), reason="this is not Linux on x86-64, or Yama forbids reading a process"
)
needs_perf = pytest.mark.skipif(not SUPPORTED or not kernel_gives_event(1), reason="the kernel forbids perf events")
needs_breakpoints = pytest.mark.skipif(
    not SUPPORTED or not kernel_gives_event(5, 0, 4, 0x10000, 8), reason="the kernel gives no hardware breakpoints"
)


def needs_program(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"{name} is not installed")


@contextmanager
def ended_afterwards(process):
    with process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def started(*command, **options):
    """A process that has printed its first line, which is in `first_line`. Its input stays open."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": ENVIRONMENT}
    with ended_afterwards(subprocess.Popen([str(word) for word in command], **{**pipes, **options})) as process:
        process.first_line = process.stdout.readline()
        assert process.first_line
        yield process


@contextmanager
def recorder(*args, **options):
    """The program, once it has said that it is recording."""
    command = [ASAN, *map(str, args)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": ENVIRONMENT}
    with ended_afterwards(subprocess.Popen(command, **pipes, **options)) as process:
        line = process.stderr.readline()
        assert "recording" in line, line
        yield process


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def status_of(pid, key):
    return re.search(rf"^{key}:\s*(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def line_of(path, word):
    """The number of the line that ends in a comment of this word."""
    (number,) = (n for n, line in enumerate(path.read_text().splitlines(), 1) if re.search(rf"(#|//) {word}$", line))
    return number


def compiled(folder, source, *flags, name="program", language="c"):
    """`source` is a path, or text."""
    if isinstance(source, str):
        (folder / f"{name}.src").write_text(source)
        source = folder / f"{name}.src"
    compiler = "cc" if language == "c" else "c++"
    subprocess.run([compiler, "-O2", "-g", "-pthread", "-x", language, source, *flags, "-o", folder / name], check=True)
    return folder / name


def fields(data):
    """A protobuf message as pairs of a number and a value. It shares no code with the program's reader."""
    at = 0

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
            if data[at - 1] < 128:
                return value

    while at < len(data):
        number, kind = divmod(varint(), 8)
        if kind == 0:
            yield number, varint()
        else:
            size = {1: lambda: 8, 2: varint}[kind]()
            at += size
            assert at <= len(data)
            yield number, data[at - size : at]


def records_of(path, whole):
    data, at, records = path.read_bytes(), 8, []
    assert data[:8] == b"rbperf\0\0"
    while at + 4 <= len(data) and (end := at + 4 + struct.unpack_from("<I", data, at)[0]) <= len(data):
        records.append(data[at + 4 : end])
        at = end
    assert at == len(data) or not whole
    return records


def read_stream(path, whole=True):
    """The header's fields, and the samples. With `whole` false the file may still be growing."""
    records = records_of(path, whole)

    @functools.cache
    def frame(message):
        parts = dict(fields(message))
        return Frame(parts.get(2, b"").decode(), parts.get(1, b"").decode(), parts.get(3, 0))

    def sample(message):
        pairs = list(fields(message))
        head = dict(pairs)
        frames = [frame(value) for number, value in pairs if number == 7]
        return Sample(head.get(4), head.get(2), head.get(5, b"").decode(), head.get(6, 0) == 1, frames)

    return dict(fields(records[0])), [sample(record) for record in records[1:]]


def samples_of(path, whole=True):
    return read_stream(path, whole)[1]


def record(folder, *args, **options):
    """The samples of one `record`."""
    run("record", "-q", "-o", folder / "stacks", *args, **options)
    return samples_of(folder / "stacks")


def leaves(samples):
    return Counter(sample.frames[-1].method for sample in samples if sample.frames)


def methods(sample):
    return [frame.method for frame in sample.frames]


def assert_shares(samples, source, truth):
    """`truth` gives each leaf its percentage and its line. 3 points are about four standard errors."""
    ours = [sample.frames[-1] for sample in samples if sample.frames[-1].method in truth]
    assert len(ours) >= 4000
    for method, (percent, line) in truth.items():
        frames = [frame for frame in ours if frame.method == method]
        assert 100 * len(frames) / len(ours) == pytest.approx(percent, abs=3), method
        assert sum(frame[1:] == (str(source), line) for frame in frames) > 0.95 * len(frames), method


def record_at_least(count, folder, pid, *args):
    """Records until there are so many samples, however long that takes on a busy machine."""
    with recorder("record", "-p", pid, "-o", folder / "stacks", *args) as process:
        wait_until(lambda: time.sleep(0.2) or len(records_of(folder / "stacks", whole=False)) > count)
        process.terminate()
        assert process.wait() == 0, process.stderr.read()
    return samples_of(folder / "stacks")


def snapshot(pid, *args, **options):
    """The lines of each thread, the innermost first, by its name. Threads of one name are joined."""
    threads = {}
    for block in run("snapshot", "-p", pid, *args, **options).out.split("\n\n"):
        heading, *lines = block.splitlines()
        name = re.search(r'"(.*)"', heading)
        threads.setdefault(name[1] if name else "", []).extend(line.strip() for line in lines)
    return threads

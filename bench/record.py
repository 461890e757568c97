"""What recording costs the target and the recorder, beside rbspy (if it is in PATH) and perf."""

from __future__ import annotations

import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness import Bench

WINDOW_S = 1.0
SETTLE_S = 0.4

# Each target prints the clock after every piece of equal work, which takes some tens of milliseconds.
RUBY_LOOP = """
$stdout.sync = true
loop do
  piece
  puts Process.clock_gettime(Process::CLOCK_MONOTONIC)
end
"""
SOURCES = {
    "shallow.rb": "def piece(left = 1_000_000, sum = 0)\n  sum = (sum + left) % 997 while (left -= 1) > 0\nend\n"
    + RUBY_LOOP,
    # 60 frames that stay, as those of a web framework do, and up to 20 that change all the time.
    "deep.rb": "class Layers\n"
    + "".join(f"  def layer{n}; [1].each {{ layer{n + 1} }}; end\n" for n in range(20))
    + "  def layer20; 12.times { branch(20) }; end\n"
    + "  def branch(n); n < 2 ? n : branch(n - 1) + branch(n - 2); end\nend\n"
    + "def piece; 2.times { Layers.new.layer0 }; end\n"
    + RUBY_LOOP,
    "native.c": """
#include <stdio.h>
#include <time.h>
static volatile long sum;
__attribute__((noinline)) static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        for (long left = 6000000; left; left--)
            sum = (sum + left) % 997;
    sum++;
}
int main(void)
{
    for (struct timespec now;; fflush(stdout)) {
        descend(20);
        clock_gettime(CLOCK_MONOTONIC, &now);
        printf("%ld.%09ld\\n", now.tv_sec, now.tv_nsec);
    }
}
""",
    "events.rb": """
def seconds
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  20_000.times { yield }
  (Process.clock_gettime(Process::CLOCK_MONOTONIC) - start) / 20_000
end
puts seconds { Process.ppid }, seconds { (raise "no" rescue nil) }
""",
}


def make_targets(folder: Path) -> None:
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    subprocess.run(["cc", "-O2", "-g", "-fomit-frame-pointer", "native.c", "-o", "native"], cwd=folder, check=True)


@contextmanager
def running(command: Sequence[object], log: Path, ending: int) -> Iterator[int]:
    with log.open("w") as output:
        child = subprocess.Popen([str(word) for word in command], stdout=output, stderr=output, cwd=log.parent)
        try:
            yield child.pid
        finally:
            child.send_signal(ending)
            child.wait()


def cpu_s(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def piece_s(log: Path) -> float:
    """The median time of a piece of work during the next window."""
    start = time.monotonic()
    time.sleep(WINDOW_S)
    times = [when for when in map(float, log.read_text().split("\n")[:-1]) if when > start]
    return statistics.median(later - earlier for earlier, later in zip(times, times[1:]))


def compare(bench: Bench, target: Sequence[object], tools: Mapping[str, str], rate: int) -> dict[str, list[str]]:
    """Windows with each recorder alternate with windows without any, so that both share the machine's drift."""
    slowdowns: dict[str, list[float]] = {name: [] for name in tools}
    costs: dict[str, list[float]] = {name: [] for name in tools}
    with tempfile.TemporaryDirectory() as folder, running(target, log := Path(folder, "log"), signal.SIGKILL) as pid:
        time.sleep(SETTLE_S)
        before = piece_s(log)
        for _ in range(bench.runs):
            for name, line in tools.items():
                command = [word.format(us=bench.program, pid=pid, rate=rate) for word in line.split()]
                with running(command, Path(folder, "messages"), signal.SIGINT) as recorder:
                    time.sleep(SETTLE_S)
                    cpu_before = cpu_s(recorder)
                    during = piece_s(log)
                    costs[name].append((cpu_s(recorder) - cpu_before) / (rate * WINDOW_S))
                after = piece_s(log)
                slowdowns[name].append(2 * during / (before + after) - 1)
                before = after
    return {
        name: [f"{statistics.median(slowdowns[name]):+.1%}", f"{statistics.median(costs[name]) * 1e6:,.0f} µs"]
        for name in tools
    }


def held(bench: Bench, target: Sequence[object], seconds: int = 5) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, running(target, Path(folder, "log"), signal.SIGKILL) as pid:
        time.sleep(SETTLE_S)
        command = [str(bench.program), "record", f"-p{pid}", "-r1000", f"-d{seconds}", "-o", f"{folder}/stacks"]
        counts = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return re.findall(r"([\d,]+) (?:samples taken|lost|incomplete|late)", counts)[:4]


def event_costs(bench: Bench, script: Path) -> list[list[str]]:
    def seconds(*recorder: str) -> list[float]:
        command = [*recorder, "ruby", str(script)]
        runs = [subprocess.check_output(command, text=True).split() for _ in range(min(bench.runs, 3))]
        return [min(map(float, column)) for column in zip(*runs)]

    plain = seconds()
    cases = [
        ("`--syscall`, a call that was not chosen", "--syscall=mknod", 0),
        ("`--syscall`, a call that was", "--syscall=getppid", 0),
        ("`--uprobe`, a call", "--uprobe=c:getppid", 0),
        ("`--usdt`, a hit", "--usdt=raise", 1),
    ]
    recorder = [str(bench.program), "record", "-q", "-o", "/dev/null"]
    return [[name, f"{(seconds(*recorder, option, '--')[i] - plain[i]) * 1e6:.0f} µs"] for name, option, i in cases]


def measure(bench: Bench) -> None:
    folder = bench.input("record-targets", make_targets)
    ours = {"`tracelode record`": "{us} record -q -p {pid} -r {rate} -o stacks"}
    rbspy = "rbspy record --silent --pid {pid} --rate {rate} --raw-file raw.gz --file out --format collapsed"
    peers = {
        "rbspy": {"rbspy": rbspy, "rbspy `--nonblocking`": f"{rbspy} --nonblocking"},
        "perf": {
            "`perf record --call-graph dwarf`": "perf record -q -N -e cpu-clock -F {rate} --call-graph dwarf -p {pid}"
        },
    }
    for missing in [name for name in peers if not shutil.which(name)]:
        print(f"{missing} is not in PATH, so it is left out", file=sys.stderr)
        peers[missing] = {}
    targets: dict[str, tuple[list[object], str]] = {
        "Ruby, 4 frames": (["ruby", folder / "shallow.rb"], "rbspy"),
        "Ruby, 70 to 90 frames": (["ruby", folder / "deep.rb"], "rbspy"),
        "C, 25 frames": ([folder / "native"], "perf"),
    }
    rows = [
        [f"{name}: {tool}", *cells]
        for name, (target, peer) in targets.items()
        for tool, cells in compare(bench, target, {**ours, **peers[peer]}, 100).items()
    ]
    bench.report("Recording at 100 Hz", ["Target and recorder", "The target's time", "Recorder CPU for a sample"], rows)
    rows = [[name, *held(bench, target)] for name, (target, _) in targets.items()]
    bench.report("Five seconds at 1,000 Hz", ["Target", "Taken", "Lost", "Incomplete", "Late"], rows)
    bench.report("Stacks on events", ["Event", "The thread loses"], event_costs(bench, folder / "events.rb"))

"""The recorder's memory over ten minutes, on a program that never stops making code, threads and children."""

from __future__ import annotations

import re
import subprocess
import tempfile
import time
from pathlib import Path

from harness import Bench

MINUTES = (1, 2, 5, 10)
CHURN = """
module Made; end
stop = Time.now + Float(ARGV[0])
1.step do |n|
  eval "def Made.step#{n}; [1].each { sleep 0.02 }; end"
  Thread.new { Made.send("step#{n}") }.join
  Made.singleton_class.send(:remove_method, "step#{n}")
  Process.wait(fork { sleep 0.2; exit! }) if n % 50 == 0
  break if Time.now > stop
end
"""


def resident_mb(pid: int) -> str:
    found = re.search(r"^VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)
    return f"{int(found[1]) * 1024 / 1e6:.1f} MB" if found else "ended"


def measure(bench: Bench) -> None:
    modes = {"Ruby, wall time": ["--wall"], "Native, on CPU at 1,000 Hz": ["--native", "--rate", "1000"]}
    command = ["ruby", "-e", CHURN, str(60 * MINUTES[-1] + 5)]
    with tempfile.TemporaryDirectory() as folder:
        recorders = {
            name: subprocess.Popen(
                [str(bench.program), "record", "-q", "--children", "-o", f"{folder}/{i}", *options, "--", *command]
            )
            for i, (name, options) in enumerate(modes.items())
        }
        start = time.monotonic()
        rows = {name: [name] for name in modes}
        for minute in MINUTES:
            time.sleep(start + 60 * minute - time.monotonic())
            for name, recorder in recorders.items():
                rows[name].append(resident_mb(recorder.pid))
        for recorder in recorders.values():
            recorder.wait()
    bench.report("The recorder's memory", ["Recording", *(f"{minute} min" for minute in MINUTES)], rows.values())

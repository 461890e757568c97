"""Python and Ruby that a wrapper starts, as a version manager's shim does, are sampled from their first lines."""

import shlex
import sys

import pytest

from support.live import compiled, methods, needs_perf, needs_program, needs_ptrace, record

pytestmark = [needs_ptrace, needs_perf, needs_program("ruby")]
PYTHON = [sys.executable, "-I", "-S", "-c"]
RUBY = ["ruby", "--disable-gems", "-e"]
# Each job is brief, and lasts in the kind of time that is sampled, so a busy machine does not take its samples away.
JOBS = {
    "cpu": [
        [
            *PYTHON,
            "import time\ndef job(stop):\n while time.process_time() < stop: pass\njob(time.process_time() + .1)",
        ],
        [*RUBY, "def job; stop = Process.times.utime + 0.1; 1 while Process.times.utime < stop; end; job"],
    ],
    "wall": [[*PYTHON, "import time\ndef job(): time.sleep(0.15)\njob()"], [*RUBY, "def job; sleep 0.15; end; job"]],
}
each_clock = pytest.mark.parametrize("clock", JOBS)


def record_wrapper(folder, clock, *command):
    return record(folder, "--rate", 1000, *["--wall"] * (clock == "wall"), "--", *command)


def processes_in(samples, *names):
    return {sample.pid for sample in samples if set(names) & set(methods(sample))}


@each_clock
def test_an_interpreter_is_noticed_however_old_its_wrapper_is(tmp_path, clock):
    jobs = JOBS[clock] * 3
    lines = [f"(sleep {1.8 + 0.15 * i:.2f}; exec env {shlex.join(job)}) &" for i, job in enumerate(jobs)]
    (tmp_path / "shim").write_text("\n".join([*lines, "wait"]))
    samples = record_wrapper(tmp_path, clock, "sh", tmp_path / "shim")
    assert len(processes_in(samples, "job")) == len(processes_in(samples, "Object#job")) == 3
    assert sum("Py_BytesMain" in methods(sample) for sample in samples) < 30  # Python, taken for native code


WRAPPER = r"""
#include <time.h>
#include <unistd.h>
__asm__(".pushsection .debug_macinfo; .zero 128 << 20; .popsection");
int main(int count, char **words)
{
    while (clock() < CLOCKS_PER_SEC / 25);
    execvp(words[1], words + 1);
}
"""


@pytest.fixture(scope="module")
def wrapper_that_is_slow_to_name(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("wrapper"), WRAPPER, "-Wl,--compress-debug-sections=zlib")


@each_clock
def test_an_interpreter_is_sampled_while_its_wrappers_debug_data_is_read(tmp_path, clock, wrapper_that_is_slow_to_name):
    for job in JOBS[clock]:
        samples = record_wrapper(tmp_path, clock, wrapper_that_is_slow_to_name, *job)
        assert processes_in(samples, "job", "Object#job")
        if clock == "cpu":  # the wrapper's samples are read only once it has become the interpreter
            assert any(sample.thread == "program" and "main" in methods(sample) for sample in samples)

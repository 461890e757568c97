"""Stacks on system calls and probes, and that the process comes through every kind of recording unharmed."""

import fcntl
import os
import select
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support.live import (
    compiled,
    ended_afterwards,
    methods,
    needs_breakpoints,
    needs_perf,
    needs_program,
    needs_ptrace,
    read_stream,
    record,
    recorder,
    samples_of,
    started,
    status_of,
    wait_until,
)
from support.program import ASAN, ENVIRONMENT, run

pytestmark = [needs_ptrace, needs_program("ruby")]
RUBY = ["ruby", "--disable-gems", "-e"]
LIBRUBIES = sorted(Path("/usr/lib").glob("*/libruby*.so.*"))
needs_probes = pytest.mark.skipif(
    not any(b"stapsdt" in path.read_bytes() for path in LIBRUBIES),
    reason="the system's Ruby has no USDT probes",
)
SCRIPT = """def save; File.open("/dev/null", "w") { |file| file.syswrite("x") }; end
def fail_once; raise "no" rescue nil; end
def ask; Process.ppid; end
3.times { save }
Thread.new { 5.times { fail_once; ask } }.join
Process.wait(fork { 7.times { fail_once } })
"""


def places(samples, method):
    """How often each stack ended below the method, by the method's line."""
    return Counter(
        (frame.line, methods(sample)[-1]) for sample in samples for frame in sample.frames if frame.method == method
    )


def test_each_system_call_has_its_line(tmp_path):
    assert places(record(tmp_path, "--syscall", "write", "--", *RUBY, SCRIPT), "Object#save") == {(1, "IO#syswrite"): 3}
    samples = record(tmp_path, "--syscall", " write, OPENAT", "--", *RUBY, SCRIPT)
    assert places(samples, "Object#save") == {(1, "write"): 3, (1, "openat"): 3}
    header, _ = read_stream(tmp_path / "stacks")
    assert (header[1], header[102], 101 in header) == (1, b"write, OPENAT", False)


@needs_breakpoints
@needs_probes
@pytest.mark.parametrize(
    ("options", "count"), [(["--usdt", "raise", "--no-children"], 5), (["--usdt", "ruby:raise"], 12)]
)
def test_each_raise_has_its_line(tmp_path, options, count):
    assert places(record(tmp_path, *options, "--", *RUBY, SCRIPT), "Object#fail_once") == {
        (2, "Object#fail_once"): count
    }


@needs_breakpoints
@needs_probes
@pytest.mark.skipif(
    os.geteuid() != 0 or not Path("/sys/bus/event_source/devices/uprobe").exists(), reason="uprobes need root"
)
def test_a_probe_with_more_sites_than_breakpoints(tmp_path):
    samples = record(tmp_path, "--usdt", "string-create", "--", *RUBY, 'def make; "a" * 50; end; 9.times { make }')
    assert places(samples, "Object#make")[1, "Object#make"] == 9


# It embeds Ruby after many events and a pause, by when a recorder that went by the clock would seldom look for one.
HOST = """#include <dlfcn.h>
    #include <stddef.h>
    #include <unistd.h>
    static int is_booting, slowed;
    void *__libc_malloc(size_t size);
    void *malloc(size_t size)
    {
        if (is_booting && slowed++ < SLOW_CALLS) { usleep(2500); getppid(); }
        return __libc_malloc(size);
    }
    int main(int count, char **words)
    {
        if (LOADS_FIRST) dlopen(words[1], RTLD_NOW);
        for (int i = 0; i < 600; i++) getppid();
        usleep(PAUSE_MS * 1000);
        getppid();
        void *ruby = dlopen(words[1], RTLD_NOW);
        is_booting = 1;
        ((void (*)(void))dlsym(ruby, "ruby_init"))();
        ((long (*)(const char *))dlsym(ruby, "rb_eval_string"))("def ask; Process.ppid; end; ask; ask; ask");
        _exit(0);
    }"""


@pytest.mark.skipif(not LIBRUBIES, reason="the system's Ruby is no shared library")
@pytest.mark.parametrize(
    ("loads_first", "pause_ms", "slow_calls"),
    [
        pytest.param(0, 600, 0, id="loaded late"),
        pytest.param(1, 600, 0, id="started late"),
        pytest.param(1, 2200, 0, id="started after it was given up"),
        pytest.param(0, 0, 1200, id="slow to start"),
    ],
)
def test_the_first_event_of_a_script_is_ruby(tmp_path, loads_first, pause_ms, slow_calls):
    flags = [f"-DLOADS_FIRST={loads_first}", f"-DPAUSE_MS={pause_ms}", f"-DSLOW_CALLS={slow_calls}", "-ldl"]
    host = compiled(tmp_path, HOST, *flags)
    result = run("record", "-q", "-o", tmp_path / "stacks", "--syscall", "getppid", "--", host, LIBRUBIES[0])
    assert places(samples_of(tmp_path / "stacks"), "Object#ask") == {(1, "Process.ppid"): 3}
    assert loads_first or "no VM" not in result.err


@needs_breakpoints
def test_each_call_of_a_function_has_its_line(tmp_path):
    samples = record(tmp_path, "--uprobe", "c:getppid", "--", *RUBY, SCRIPT)
    assert len(samples) == 5 and places(samples, "Object#ask") == {(3, "Process.ppid"): 5}


@needs_breakpoints
def test_a_native_function_of_a_library_that_is_loaded_later(tmp_path):
    library = compiled(tmp_path, "int late(int n) { return n + 1; }", "-shared", "-fPIC", name="liblate.so")
    source = f"""#include <dlfcn.h>
        int main(void)
        {{ int (*late)(int) = dlsym(dlopen("{library}", RTLD_NOW), "late"); return late(late(late(0))) - 3; }}"""
    samples = record(tmp_path, "--uprobe", "late:late", "--", compiled(tmp_path, source, "-ldl"))
    assert [methods(sample)[-2:] for sample in samples] == [["main", "late"]] * 3


@needs_breakpoints
@needs_probes
@pytest.mark.parametrize(
    ("option", "words"),
    [("--usdt=rise", "gc__mark__begin"), ("--uprobe=c:nothing", "no function 'nothing'"), ("--uprobe=pq:f", "'pq'")],
)
def test_a_probe_that_is_not_there(tmp_path, option, words):
    with started(*RUBY, 'puts "ready"; $stdout.flush; $stdin.read') as target:
        assert words in run("record", "-p", target.pid, option, "-o", tmp_path / "stacks", status=1).err
        assert target.communicate() == ("", None) and target.returncode == 0
    assert words in run("record", option, "-o", tmp_path / "stacks", "--", *RUBY, "1", status=1).err
    assert list(tmp_path.iterdir()) == []


# It signals itself, forks, and starts threads until its input ends, and fails if a signal or a child goes missing.
RESTLESS = """
    $stdout.sync = true
    caught = sent = 0
    trap("USR1") { caught += 1 }
    reader = Thread.new { $stdin.read }
    puts "ready"
    while reader.alive?
      Process.kill("USR1", $$)
      sent += 1
      Thread.pass until caught == sent
      Thread.new { Process.ppid; raise "no" rescue nil }.join
      exit 5 if sent % 20 == 0 && Process.wait2(fork { exit!(3) })[1].exitstatus != 3
    end
    puts "well"
"""
MODES = [
    pytest.param([], id="ruby"),
    pytest.param(["--native"], id="native", marks=needs_perf),
    pytest.param(["--native", "--wall", "--rate=1000"], id="wall"),
    pytest.param(["--syscall=all"], id="syscall"),
    pytest.param(["--uprobe=c:getppid"], id="uprobe", marks=needs_breakpoints),
    pytest.param(["--usdt=raise"], id="usdt", marks=[needs_breakpoints, needs_probes]),
]


@pytest.mark.parametrize("mode", MODES)
def test_the_process_outlives_its_recorders(tmp_path, mode):
    with started(*RUBY, RESTLESS) as target:
        for number, ending in enumerate([signal.SIGKILL, signal.SIGINT, signal.SIGKILL]):
            path = tmp_path / str(number)
            with recorder("record", "-p", target.pid, "--children", "-o", path, *mode) as process:
                wait_until(lambda path=path: samples_of(path, whole=False))
                process.send_signal(ending)
                assert process.wait() == (0 if ending == signal.SIGINT else -ending), process.stderr.read()
            wait_until(lambda: status_of(target.pid, "TracerPid") == "0")
            assert run("table", "functions", path).out.count("\n") > 1
        assert target.communicate(timeout=120)[0] == "well\n"


@pytest.mark.parametrize("mode", MODES)
def test_the_process_may_end_at_any_moment(tmp_path, mode):
    with (
        started(*RUBY, RESTLESS) as target,
        recorder("record", "-p", target.pid, "-o", tmp_path / "stacks", *mode) as process,
    ):
        wait_until(lambda: samples_of(tmp_path / "stacks", whole=False))
        target.kill()
        assert target.wait(120) == -signal.SIGKILL
        assert process.wait(120) == 0, process.stderr.read()


def test_job_control_works_on_a_traced_process(tmp_path):
    with (
        started(*RUBY, 'puts "ready"; $stdout.flush; puts $stdin.gets') as target,
        recorder("record", "-p", target.pid, "--syscall=write", "-o", tmp_path / "stacks") as process,
    ):
        assert "already traced" in run("record", "-p", target.pid, "--syscall=read", "-o", tmp_path / "b", status=1).err
        target.send_signal(signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(target.pid, os.WUNTRACED)[1])
        print("go", file=target.stdin, flush=True)
        time.sleep(0.2)
        assert target.poll() is None
        target.send_signal(signal.SIGCONT)
        assert target.communicate(timeout=120)[0] == "go\n" and process.wait(120) == 0


# For each line of its input it causes every kind of event, and answers.
ECHO = """$stdout.sync = true
    def serve(line); Process.ppid; raise "no" rescue nil; puts line; end
    puts $$
    while line = $stdin.gets do serve(line) end"""
EVENT_MODES = MODES[3:]


def answers(process):
    print("hello", file=process.stdin, flush=True)
    return select.select([process.stdout], [], [], 60)[0] and process.stdout.readline() == "hello\n"


def suspend(process, number, kill=os.kill):
    kill(process.pid, number)
    assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == number


def served(path):
    return sum("Object#serve" in methods(sample) for sample in samples_of(path, whole=False))


@pytest.mark.parametrize("mode", EVENT_MODES)
def test_a_suspended_recorder_lets_go_and_takes_hold_again(tmp_path, mode):
    path = tmp_path / "stacks"
    with (
        started(*RUBY, ECHO) as target,
        recorder("record", "-p", target.pid, "-o", path, *mode, preexec_fn=os.setpgrp) as process,
    ):
        for number in (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
            suspend(process, number)
            assert status_of(target.pid, "TracerPid") == "0" and answers(target)
            before = served(path)
            process.send_signal(signal.SIGCONT)
            wait_until(lambda before=before: answers(target) and served(path) > before)
        suspend(process, signal.SIGTSTP)
        assert target.communicate(timeout=120)[0] == "" and target.returncode == 0
        process.send_signal(signal.SIGCONT)
        assert process.wait(120) == 0
        assert "the recorder was suspended" in process.stderr.read()


@pytest.mark.parametrize("mode", MODES[2:])
def test_a_recorder_that_gets_sigstop_lets_go_and_stays_stopped(tmp_path, mode):
    path = tmp_path / "stacks"
    with started(*RUBY, ECHO) as target, recorder("record", "-p", target.pid, "-o", path, *mode) as process:
        wait_until(lambda: answers(target) and samples_of(path, whole=False))
        suspend(process, signal.SIGSTOP)
        assert answers(target)
        wait_until(lambda: status_of(target.pid, "TracerPid") == "0" and status_of(process.pid, "Threads") == "1")
        wait_until(lambda: status_of(process.pid, "State") == "T")
        before = len(samples_of(path, whole=False))
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: answers(target) and len(samples_of(path, whole=False)) > before + 10)
        process.terminate()
        assert process.wait(120) == 0


@pytest.mark.parametrize("mode", MODES)
def test_a_command_is_suspended_and_continued_with_its_recorder(tmp_path, mode):
    command = [ASAN, "record", "-q", "-o", tmp_path / "stacks", *mode, "--", *RUBY, f"{ECHO}; exit 7"]
    with started(*command, preexec_fn=os.setpgrp) as process:
        try:
            suspend(process, signal.SIGTSTP, os.killpg)
            wait_until(lambda: status_of(int(process.first_line), "State") == "T")
        finally:
            os.killpg(process.pid, signal.SIGCONT)
        assert answers(process)
        process.stdin.close()
        assert process.wait(120) == 7


def test_a_suspended_wall_recorder_holds_no_thread(tmp_path):
    with (
        started(*RUBY, 'puts "ready"; $stdout.flush; loop {}') as target,
        recorder(
            "record", "-p", target.pid, "--native", "--wall", "-r", 10000, "-o", tmp_path / "a", preexec_fn=os.setpgrp
        ) as process,
    ):
        wait_until(lambda: samples_of(tmp_path / "a", whole=False))
        for _ in range(30):
            suspend(process, signal.SIGTSTP)
            wait_until(lambda: status_of(target.pid, "TracerPid") == "0")
            process.send_signal(signal.SIGCONT)
            time.sleep(0.005)


def test_top_does_not_hold_the_process_while_nobody_reads_its_output():
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    with started(*RUBY, ECHO) as target, open(reading), open(writing, "w") as output:
        command = [ASAN, "top", "-p", str(target.pid), "--syscall=all", "--interval=1ms"]
        with ended_afterwards(subprocess.Popen(command, stdout=output, env=ENVIRONMENT)):
            wait_until(lambda: select.select([reading], [], [], 0)[0])
            for _ in range(30):  # in which its tables would fill the pipe several times
                assert answers(target)
                time.sleep(0.05)

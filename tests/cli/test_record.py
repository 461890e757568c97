"""The commands around the sampler: a command's life, files, refusals, `top`, rbperf's command lines, and a server."""

import http.client
import os
import pty
import re
import select
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.live import (
    PROGRAMS,
    compiled,
    ended_afterwards,
    leaves,
    methods,
    needs_perf,
    needs_program,
    needs_ptrace,
    read_stream,
    record,
    record_at_least,
    recorder,
    samples_of,
    snapshot,
    started,
    wait_until,
)
from support.program import ASAN, ENVIRONMENT, RELEASE, cells, run

pytestmark = [needs_ptrace, needs_program("ruby")]
RUBY = ["ruby", "--disable-gems"]
BUSY = [*RUBY, PROGRAMS / "shares.rb"]
HALF = f"Object#half - {PROGRAMS / 'shares.rb'}"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")


@pytest.mark.parametrize("mode", ["--wall", "--syscall=write"])
def test_a_command_keeps_its_streams_and_its_status(tmp_path, mode):
    script = "print $stdin.read.upcase, ARGV; $stdout.flush; sleep 0.2; exit 42"
    command = [*RUBY, "-e", script, "--", "a b", "--rate"]
    result = run("record", mode, "-o", tmp_path / "stacks", "--", *command, stdin=b"in", status=42)
    assert result.out == 'IN["a b", "--rate"]'
    taken = len(samples_of(tmp_path / "stacks"))
    assert re.search(rf"^{taken} samples? taken, 0 lost, \d+ incomplete, \d+ late; written to ", result.err, re.M)
    assert "Hot functions" in result.err
    run("record", mode, "-o", tmp_path / "stacks", "--", "sh", "-c", "kill -PIPE $$", status=128 + signal.SIGPIPE)


def test_a_signal_for_the_recorder_goes_to_the_command(tmp_path):
    script = 'trap("TERM") { exit 9 }; puts "ready"; $stdout.flush; sleep'
    with started(ASAN, "record", "-q", "-o", tmp_path / "stacks", "--", *RUBY, "-e", script) as process:
        process.terminate()
        assert process.wait(120) == 9


class Terminal:
    """The program on a terminal of its own."""

    def __init__(self, *args):
        self.fd, child = pty.openpty()
        command = ["setsid", "--ctty", ASAN, *map(str, args)]
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], child)
        self.process = subprocess.Popen(command, env={**ENVIRONMENT, "TERM": "xterm"}, **streams)
        self.child, self.text = child, b""

    def expect(self, text):
        while text.encode() not in self.text:
            assert select.select([self.fd], [], [], 120)[0], self.text
            self.text += os.read(self.fd, 65536)
        self.text = self.text.partition(text.encode())[2]

    def type(self, keys):
        os.write(self.fd, keys)


def test_a_command_has_the_terminal_and_gets_ctrl_c_once(tmp_path):
    script = 'n = 0; trap("INT") { n += 1 }; puts "tty #{$stdin.tty?}"; sleep 0.01 until n > 0; sleep 0.3; exit 10 + n'
    terminal = Terminal("record", "-q", "-o", tmp_path / "stacks", "--", *RUBY, "-e", script)
    with ended_afterwards(terminal.process):
        terminal.expect("tty true")
        terminal.type(b"\x03")
        assert terminal.process.wait(120) == 11


def test_a_command_outlives_the_duration(tmp_path):
    command = [*RUBY, "-e", 'sleep 1; print "done"']
    assert run("record", "--wall", "-d", "200ms", "-o", tmp_path / "stacks", "--", *command).out == "done"
    assert len(samples_of(tmp_path / "stacks")) <= 21


@pytest.mark.parametrize("mode", ["--wall", "--syscall=write"])
def test_a_command_that_cannot_run_leaves_the_last_recording(tmp_path, mode):
    (tmp_path / "stacks").write_text("earlier")
    result = run("record", mode, "-o", tmp_path / "stacks", "--", tmp_path / "absent", status=1)
    assert f"cannot run {tmp_path}/absent: No such file" in result.err
    assert (tmp_path / "stacks").read_text() == "earlier"


def test_nothing_runs_if_the_output_cannot_be_written(tmp_path):
    for name in ("stacks", "stacks.svg"):
        result = run("record", "-o", tmp_path / "absent" / name, "--", "touch", tmp_path / "ran", status=1)
        assert "cannot write to" in result.err
    assert list(tmp_path.iterdir()) == []


def test_the_file_has_the_period_and_survives_a_kill(tmp_path):
    path = tmp_path / "stacks"
    with started(*BUSY, 1000) as first, started(*BUSY, 1000) as second:
        pids = {first.pid, second.pid}
        with recorder("record", "-p", f"{first.pid}, {second.pid}\n", "-r", 250, "-o", path) as process:
            wait_until(lambda: {sample.pid for sample in samples_of(path, whole=False)} == pids)
            process.kill()
    header, samples = read_stream(path, whole=False)
    assert (header[101], header[102], 5 in header) == (4_000_000, b"cpu", False)
    assert struct.unpack("<q", header[103])[0] < 10
    assert sum(count for (count,) in cells("functions", "self", path)) == len(samples)


@pytest.mark.parametrize(
    "options", [["out.folded"], ["out.pb.gz"], ["out", "-f", "rbperf"], ["out", "-f", "speedscope"]]
)
def test_exports_are_written_directly(tmp_path, options):
    run("record", "-r", 500, "-o", *options, "--", *BUSY, 0.15, cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [options[0]]
    assert (HALF,) in cells("functions", "name", tmp_path / options[0])


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("record", "needs --pid PID, or -- and a command"),
        ("record -p 12x", "process ids"),
        ("record --rate 0 -- true", "from 1 to 10000"),
        ("record -d 0 -- true", "more than 0"),
        ("record -d soon -- true", "a time with a unit"),
        ("record --wall --syscall write -- true", "--wall and --syscall exclude each other"),
        ("record --rate 5 --usdt raise -- true", "--rate does not apply"),
        ("record --syscall wrte -- true", "did you mean 'write'"),
        ("record --uprobe malloc -- true", "LIB:SYMBOL"),
        ("record --ruby-version 3.10 -- true", "from 2.6 to 4.0"),
        ("record --stack-size 1M -- true", "63K at most"),
        ("record --format chrome -- true", "flamegraph"),
        ("record --children --no-children -- true", "exclude each other"),
        ("top", "needs --pid"),
        ("snapshot 12", "needs --pid"),
        ("compat rbperf record cpu", "needs --pid"),
        ("compat rbperf report --input a", "needs all three"),
    ],
)
def test_wrong_usage(tmp_path, args, words):
    assert words in run(*args.split(), status=2, cwd=tmp_path).err
    assert list(tmp_path.iterdir()) == []


def test_a_process_that_is_not_there(tmp_path):
    beyond_the_greatest = 2**22 + 1
    assert f"no process {beyond_the_greatest}" in run("record", "-p", beyond_the_greatest, status=1, cwd=tmp_path).err


def test_an_unknown_ruby_is_refused_by_name_unless_a_version_is_assumed(tmp_path):
    ask = 'print RUBY_VERSION, " ", File.read("/proc/self/maps")[%r{/\\S*libruby\\S*}]'
    version, _, library = subprocess.check_output([*RUBY, "-e", ask], text=True).partition(" ")
    if not library:
        pytest.skip("the system's Ruby is a static build")
    image = Path(library).read_bytes().replace(f"\0{version}\0".encode(), f"\x009{version[1:]}\0".encode())
    (copy := tmp_path / "libruby-future.so").write_bytes(image)
    with started(*BUSY, 1000, env={**ENVIRONMENT, "LD_PRELOAD": str(copy)}) as target:
        copy.unlink()  # as an upgrade does
        assert f"it is Ruby 9{version[1:]}" in run("snapshot", "-p", target.pid, status=1).err
        assert any(line.startswith("<main>") for line in snapshot(target.pid, "--ruby-version", version)["ruby"])


def test_a_vm_of_garbage_harms_nobody(tmp_path):
    """It passes for Ruby 3.1, and every pointer behind its thread leads to noise, or to more such pointers."""
    source = r"""
        #include <stdio.h>
        #include <stdlib.h>
        const char ruby_version[] = "3.1.0";
        enum { WORDS = 4096 };
        volatile long *volatile vm, thread[16], ec[16], noise[WORDS];
        int main(void)
        {
            static const long flags[] = {5, 0x2005, 7, 0x2007, 0x701a, 0x601a, 0x201a,
                                         0x55550003, 0x11110003, 1, 3, -1};
            vm = calloc(16, 8);
            vm[5] = thread[0] = thread[1] = ec[6] = (long)thread, thread[4] = (long)vm, thread[5] = (long)ec;
            ec[0] = (long)noise, ec[1] = WORDS, ec[2] = (long)(noise + WORDS - 16);
            puts("ready"), fflush(stdout);
            for (;;) {
                noise[rand() % WORDS] = rand() % 2 ? (long)(noise + rand() % WORDS) : flags[rand() % 12];
                vm[1 + rand() % 4] = thread[rand() % 2] = (long)(noise + rand() % WORDS);
            }
        }"""
    with started(compiled(tmp_path, source, "-rdynamic")) as target:
        with recorder("record", "-p", target.pid, "-r", 5000, "-o", tmp_path / "stacks") as process:
            wait_until(lambda: struct.unpack("<q", read_stream(tmp_path / "stacks", whole=False)[0][103])[0] > 2000)
            process.terminate()
            assert process.wait(120) == 0, process.stderr.read()
        assert target.poll() is None


def test_a_process_in_a_container(tmp_path):
    enter = ["unshare", "--user", "--map-root-user", "--pid", "--mount", "--mount-proc", "--kill-child"]
    if subprocess.run([*enter, "true"], capture_output=True).returncode:
        pytest.skip("the kernel forbids new namespaces")
    script = "def work; loop {}; end; Thread.new { work }; puts $$; $stdout.flush; sleep"
    with started(*enter, *RUBY, "-e", script) as target:
        assert target.first_line == "1\n"
        samples = record_at_least(20, tmp_path, target.pid, "--children")
        last = [sample for sample in samples if "Object#work" in methods(sample)][-1]
        assert last.tid != last.pid and Path(f"/proc/{last.pid}/task/{last.tid}").exists()


@pytest.fixture
def nobody():
    """How to run a copy of the program as a user without privileges."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield {"program": shutil.copy(RELEASE, folder), "cwd": folder, "user": 65534, "group": 65534}


@needs_root
def test_own_processes_need_no_root_and_others_name_the_capability(nobody):
    script = "def nap; sleep 0.3; end; nap"
    assert "Kernel#sleep" in leaves(record(Path(nobody["cwd"]), "--wall", "--", *RUBY, "-e", script, **nobody))
    with started(*BUSY, 1000) as target:
        result = run("record", "-p", target.pid, status=1, **nobody)
    assert "belongs to user 0" in result.err and "CAP_SYS_PTRACE" in result.err


@needs_perf
def test_forbidden_perf_events_name_the_setting_and_do_not_matter_to_ruby_or_python(tmp_path):
    source = """
        #include <errno.h>
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(int count, char **words)
        {
            struct sock_filter rules[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
                BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EACCES), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) ||
                   execv(words[1], words + 1);
        }"""
    options = {"program": compiled(tmp_path, source), "cwd": tmp_path}
    for args in (["--", "true"], ["--native", "--", *BUSY, 0.15]):
        assert "kernel.perf_event_paranoid" in run(ASAN, "record", "-o", "stacks", *args, status=1, **options).err
    run(ASAN, "record", "-o", "stacks", "-r", 500, "--", *BUSY, 0.15, **options)
    assert "Object#half" in leaves(samples_of(tmp_path / "stacks"))
    python = [sys.executable, "-c", "import time\nwhile time.process_time() < 0.3: pass"]
    run(ASAN, "record", "-o", "stacks", "--native", "--", *python, **options)
    assert any("<module>" in methods(sample) for sample in samples_of(tmp_path / "stacks"))


def test_top_prints_tables_and_takes_keys():
    with started(*BUSY, 1000) as target:
        out = run("top", "-p", target.pid, "-r", 500, "-d", 1, "--interval", "300ms", "-n", 3, env={"COLUMNS": 500}).out
        tables = out.split(f"Process {target.pid}")[1:]
        rows = re.findall(r"^ *([\d.]+)% +([\d.]+)% +(.*)", tables[-1], re.M)
        assert len(tables) > 1 and len(rows) == 3 and HALF in [name for _, _, name in rows]
        assert 80 < sum(float(share) for share, _, _ in rows) < 100.2

        terminal = Terminal("top", "-p", target.pid, "--interval", 0.1)
        with ended_afterwards(terminal.process):
            terminal.expect("Object#half")
            terminal.type(b"s")
            terminal.expect("sort by self")
            terminal.type(b"q")
            terminal.expect("\033[?1049l")
            assert terminal.process.wait(120) == 0


@pytest.mark.parametrize(
    ("kind", "leaf"),
    [
        (["cpu", "--period", "2000000"], "Object#work"),
        (["event", "--tracepoint", "syscalls:sys_enter_getppid"], "Process.ppid"),
    ],
)
def test_rbperf_command_lines(tmp_path, kind, leaf):
    script = (
        'def work(n = 99_999); 1 while (n -= 1) > 0; Process.ppid; end; puts "ready"; $stdout.flush; work while true'
    )
    with started(*RUBY, "-e", script) as first, started(*RUBY, "-e", script) as second:
        pids = {first.pid, second.pid}
        with recorder("compat", "rbperf", "record", "--pid", *pids, "--bpf-progs", 3, *kind, cwd=tmp_path) as process:
            (growing,) = tmp_path.iterdir()
            wait_until(lambda: {s.pid for s in samples_of(growing, whole=False) if methods(s)[-1] == leaf} == pids)
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == 0
    (profile,) = tmp_path.iterdir()
    assert re.fullmatch(r"rbperf-\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.data", profile.name)
    assert profile.read_bytes()[:8] == b"rbperf\1\0"
    (link := tmp_path / "rbperf").symlink_to(ASAN)
    for name, pattern in {
        "folded": rf"^<main> - -e;.*{leaf} - \S+ \d+$",
        "flamegraph": rf"(?s)<svg.*{leaf}",
        "readable": rf"^\[ruby\]\[{first.pid}\] -e:1 `<main>`\n(.*\n)?.* `{leaf}`\n\n",
    }.items():
        run("report", "--input", profile, "--output", tmp_path / name, "--format", name, program=link)
        assert re.search(pattern, (tmp_path / name).read_text(), re.M), name


@needs_program("puma")
def test_a_server_with_workers(tmp_path):
    (tmp_path / "config.ru").write_text("""
        module Shop
          class App
            def call(env); [200, {}, [render.to_s]]; end
            def render(left = 400_000); 1 while (left -= 1) > 0; Process.pid; end
          end
        end
        run Shop::App.new""")
    path = tmp_path / "stacks"
    command = [
        ASAN,
        "record",
        "-q",
        "--children",
        "-o",
        path,
        "--",
        "puma",
        "-w",
        2,
        "-t",
        "2:2",
        "-b",
        "tcp://127.0.0.1:0",
    ]
    with started(*command, cwd=tmp_path) as process:
        try:
            port = next(found[1] for line in process.stdout if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))

            def both_workers_rendered():
                connections = [http.client.HTTPConnection("127.0.0.1", int(port), timeout=120) for _ in range(6)]
                for connection in connections:
                    connection.request("GET", "/")
                for connection in connections:
                    assert connection.getresponse().status == 200
                    connection.close()
                found = [s for s in samples_of(path, whole=False) if methods(s)[-1:] == ["Shop::App#render"]]
                return len({sample.pid for sample in found}) == 2 and found

            samples = wait_until(both_workers_rendered)
        finally:
            process.terminate()
            process.wait(120)
    chain = ["Puma::Server#process_client", "Puma::Request#handle_request", "Shop::App#call"]
    assert all([name for name in methods(sample) if name in chain] == chain for sample in samples)


@needs_perf
def test_no_command_is_suggested_on_samples_that_are_not_kept(tmp_path):
    busy = "i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done"
    said = run("record", "-r", 1000, "-o", tmp_path / "a.svg", "--", "sh", "-c", busy).err
    assert "Hot functions" in said and ".rbperf" not in said


def test_wall_is_advised_for_a_program_that_mostly_waits(tmp_path):
    def is_advised(script, *options):
        spin = "def spin(seconds); 1 while Process.times.utime < seconds; end"
        said = run("record", "-r", 500, *options, "-o", tmp_path / "stacks", "--", *RUBY, "-e", f"{spin}; {script}").err
        return "record with --wall to see where it waits" in said

    assert is_advised("start = Time.now; spin(0.1); sleep 1 + 2 * (Time.now - start)")
    assert not is_advised("spin(0.6)")
    assert not is_advised("sleep 0.6", "--wall")

"""Ruby stacks, on the system's Ruby; or, as `make test-rubies` does it, on each in the folder TRACELODE_RUBIES."""

import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.live import (
    PROGRAMS,
    assert_shares,
    compiled,
    leaves,
    line_of,
    methods,
    needs_perf,
    needs_ptrace,
    record,
    record_at_least,
    samples_of,
    snapshot,
    started,
)
from support.program import ASAN, CORPUS, needs_corpus, run

pytestmark = needs_ptrace
FOLDER = os.environ.get("TRACELODE_RUBIES")
RUBIES = sorted(Path(FOLDER).resolve().glob("*/bin/ruby")) if FOLDER else [shutil.which("ruby")]
assert RUBIES, f"there is no Ruby in {FOLDER}"


@pytest.fixture(params=RUBIES, ids=lambda path: Path(path).parents[1].name if path else "none")
def ruby(request):
    if not request.param:
        pytest.skip("ruby is not installed")
    return [request.param, "--disable-gems"]


def version_of(ruby):
    return tuple(map(int, subprocess.check_output([*ruby, "-e", "print RUBY_VERSION"]).split(b".")[:2]))


def test_every_thread_has_its_classes_methods_and_lines(ruby):
    shop = PROGRAMS / "shop.rb"
    with started(*ruby, shop) as target:
        threads = snapshot(target.pid)
    assert threads["cart"][:7] == [
        "Kernel#sleep - <cfunc>",
        f"block (2 levels) in Shop::Cart#total - {shop}:{line_of(shop, 'sleep')}",
        f"Shop::Taxed#tax - {shop}:{line_of(shop, 'tax')}",
        f"block in Shop::Cart#total - {shop}:{line_of(shop, 'taxed')}",
        "Array#each - <cfunc>",
        f"Shop::Cart#total - {shop}:{line_of(shop, 'each')}",
        f"Shop::Cart.open - {shop}:{line_of(shop, 'open')}",
    ]
    assert sum(line.startswith("Object#descend - ") for line in threads["deep"]) == 2001
    assert threads["long"][1] == "Object#long_method - made.rb:402"
    assert threads["fiber"][1].startswith("Object#größe - ")
    assert threads["anonymous"][1].startswith("nameless - ")
    assert f"<main> - {shop}:{line_of(shop, 'main')}" in threads["ruby"]
    in_ractor = any(line.startswith("Object#in_ractor") for lines in threads.values() for line in lines)
    assert in_ractor == (version_of(ruby) >= (3, 0))


def test_shares_and_lines_on_the_cpu(ruby, tmp_path):
    source = PROGRAMS / "shares.rb"
    with started(*ruby, source, 1000) as target:
        samples = record_at_least(8400, tmp_path, target.pid, "--rate", 4000)
    shares = {"half": 50, "three_tenths": 30, "fifth": 20}
    assert_shares(samples, source, {f"Object#{name}": (share, line_of(source, name)) for name, share in shares.items()})
    assert sum("Object#doze" in methods(sample) for sample in samples) < 100


@needs_corpus
def test_shares_of_the_corpus_program(ruby, tmp_path):
    source = CORPUS / "producers/ruby/split.rb"
    loops = [n for n, line in enumerate(source.read_text().splitlines(), 1) if line.startswith("  sum = (sum")]
    shares = {"parse_input": 50, "escape_text": 10, "render_page": 20, "walk_tree": 20}
    with started(*ruby, source, 1000, stderr=subprocess.STDOUT) as target:
        samples = record_at_least(8400, tmp_path, target.pid, "--rate", 4000)
    assert_shares(samples, source, {f"Object#{name}": (shares[name], line) for name, line in zip(shares, loops)})


def test_wall_time_has_the_thread_that_sleeps(ruby, tmp_path):
    with started(*ruby, PROGRAMS / "shares.rb", 1000) as target:
        samples = record_at_least(200, tmp_path, target.pid, "--rate", 500, "--wall")
    asleep = [sample for sample in samples if methods(sample)[-2:] == ["Object#doze", "Kernel#sleep"]]
    assert {sample.tid for sample in samples} - {sample.tid for sample in asleep} == {target.pid}
    assert len(asleep) > len(samples) / 10


SPIN = """
def spin(seconds)
  stop = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + seconds
  1 while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < stop
end
"""


def test_forked_workers_and_their_threads_are_followed(ruby, tmp_path):
    script = f"""{SPIN}
        def in_worker; spin(0.15); end
        def in_thread; spin(0.1); end
        2.times {{ fork {{ sleep 0.3; in_worker; Thread.new {{ in_thread }}.join }} }}
        Process.waitall"""
    samples = record(tmp_path, "--rate", 500, "--", *ruby, "-e", script)
    for method, is_main in (("Object#in_worker", True), ("Object#in_thread", False)):
        threads = {(sample.pid, sample.tid) for sample in samples if method in methods(sample)}
        assert [pid == tid for pid, tid in threads] == [is_main] * 2
    alone = record(tmp_path, "--wall", "--no-children", "--", *ruby, "-e", script)
    assert len({sample.pid for sample in alone}) == 1


def test_brief_forks_are_sampled(ruby, tmp_path):
    script = f"{SPIN}def job; spin(0.015); end; 30.times {{ Process.wait(fork {{ job; exit! }}) }}"
    samples = record(tmp_path, "--rate", 500, "--", *ruby, "-e", script)
    assert len({sample.pid for sample in samples if "Object#job" in methods(sample)}) >= 20


@needs_perf
def test_brief_native_children_of_ruby_are_sampled(ruby, tmp_path):
    program = compiled(tmp_path, "#include <time.h>\nint main(void) { while (clock() < CLOCKS_PER_SEC / 100); }")
    samples = record(tmp_path, "--rate", 500, "--", *ruby, "-e", f"sleep 0.2; 30.times {{ system('{program}') }}")
    assert len({sample.pid for sample in samples if "main" in methods(sample)}) >= 20


def test_a_shell_that_becomes_ruby_that_becomes_another(ruby, tmp_path):
    (tmp_path / "second.rb").write_text(f"{SPIN}def second; spin(0.3); end; second")
    (tmp_path / "first.rb").write_text(f"{SPIN}def first; spin(0.3); end; first; exec(*ARGV)")
    command = ["sh", "-c", 'sleep 0.1; exec "$@"', "sh", *ruby, "first.rb", *ruby, "second.rb"]
    samples = record(tmp_path, "--rate", 500, "--", *command, cwd=tmp_path)
    order = [name for sample in samples for name in methods(sample) if name in ("Object#first", "Object#second")]
    assert order == sorted(order) and len(set(order)) == 2


def test_reused_addresses_do_not_keep_their_old_names(ruby, tmp_path):
    script = """
        300.times do |n|
          eval "class C#{n}; def m#{n}; Process.ppid; end; end; C#{n}.new.m#{n}", nil, "f#{n}.rb", n + 1
          Object.send(:remove_const, "C#{n}")
          GC.start if n % 3 == 0
        end"""
    samples = record(tmp_path, "--syscall", "getppid", "--", *ruby, "-e", script)
    assert [sample.frames[-2] for sample in samples] == [(f"C{n}#m{n}", f"f{n}.rb", n + 1) for n in range(300)]
    assert {sample.frames[-1] for sample in samples} == {("Process.ppid", "<cfunc>", 0)}


@pytest.mark.parametrize("jit", [False, True], ids=["interpreted", "yjit"])
def test_stacks_that_change_as_they_are_read_stay_possible(ruby, jit, tmp_path):
    if jit and subprocess.run([*ruby, "-e", "exit defined?(RubyVM::YJIT) && RUBY_VERSION > '3.2' ? 0 : 1"]).returncode:
        pytest.skip("this Ruby has no YJIT that is fit for use")
    script = """
        def fib(n); n < 2 ? n : fib(n - 1) + fib(n - 2); end
        def churn; Fiber.new { fib(12); Fiber.yield }.resume; Thread.new { fib(12) }.join; end
        puts "ready"; $stdout.flush
        loop { fib(23); churn }"""
    with started(*ruby, *["--yjit"] * jit, "-e", script) as target:
        samples = record_at_least(1000, tmp_path, target.pid, "--rate", 2000)
        assert target.poll() is None
    assert leaves(samples)["Object#fib"] > len(samples) / 3
    assert max(methods(sample).count("Object#fib") for sample in samples) <= 23
    assert {frame.path for sample in samples for frame in sample.frames} <= {"-e", "<cfunc>", "<internal:kernel>"}


def test_waiting_for_a_cpu_is_not_cpu_time(ruby, tmp_path):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0)), *ruby]
    rival = [*pinned, "-e", 'puts "ready"; $stdout.flush; loop {}']
    with started(*rival), started(*rival):
        samples = record(tmp_path, "--", *pinned, PROGRAMS / "shares.rb", 0.5)
    assert 15 < len(samples) < 90  # 50 for its CPU time, and 150 or more for the time that it was ready to run


# Each does a millisecond or two of work and then blocks, and prints the CPU time of the work and of the process.
WORK = """
def cpu; Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID); end
def work; start = cpu; i = 0; i += 1 while i < 80_000; $worked += cpu - start; end
$worked = 0
at_exit { print $worked, " ", Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) }
"""
BLOCKERS = {
    "sleep": "4.times.map { Thread.new { 100.times { work; sleep 0.002 } } }.each(&:join)",
    "pipe": 'peer = IO.popen(["cat"], "r+"); 400.times { work; peer.puts 1; peer.gets }',
}


@pytest.mark.parametrize("blocker", BLOCKERS)
@pytest.mark.parametrize("place", [min, max], ids=["on the same CPU", "on another CPU"])
def test_cpu_time_is_not_charged_to_the_next_blocking_call(ruby, tmp_path, blocker, place):
    cpus = os.sched_getaffinity(0)
    pinned = ["taskset", "-c", min(cpus), *ruby]
    command = ["record", "-q", "--no-children", "-r", 500, "-o", tmp_path / "stacks", "--", *pinned, "-e"]
    with ExitStack() as rivals:
        for _ in range(2):
            rivals.enter_context(started(*pinned, "-e", 'puts "ready"; $stdout.flush; loop {}'))
        out = run("-c", place(cpus), ASAN, *command, WORK + BLOCKERS[blocker], program=shutil.which("taskset")).out
    worked_s, total_s = map(float, out.split())
    samples = samples_of(tmp_path / "stacks")
    share = sum("Object#work" in methods(sample) for sample in samples) / len(samples)
    assert share > worked_s / total_s - 0.12
    assert len(samples) / 500 == pytest.approx(total_s, rel=0.5)

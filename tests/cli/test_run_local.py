"""`run` on this machine: commands, profilers, plugins, and being killed."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest

from support.experiments import (
    is_running,
    listed,
    start,
    traced_calls,
    values,
    wait_for,
    write,
    write_config,
    write_tracers,
)
from support.program import EXAMPLES, cells, run, table
from support.results import read_csv

PYTHON = [sys.executable, "-S", "-c"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def run_local(out, status=0, **keys):
    config = write_config(out.parent, **{"type": "local", "subjects": {"a": ["true"]}, "repetitions": 1, **keys})
    return run("run", config, "-o", out, status=status)


def test_compare_needs_no_config(tmp_path):
    done = run("run", "--compare", "true", "sleep 0.05", "true", "--repetitions", 8, cwd=tmp_path)
    (out,) = (tmp_path / "output").iterdir()
    assert done.out == run(f"output/{out.name}", cwd=tmp_path).out
    assert json.loads((out / "config.json").read_text())["subjects"] == {
        "true": ["true"],
        "sleep 0.05": ["sleep", "0.05"],
        "true (2)": ["true"],
    }
    assert [
        row[1] >= 50e6 for row in cells("metrics", "subject min metric", out) if row[::2] == ("sleep 0.05", "wall_ns")
    ] == [True]
    assert sorted(listed(out)) == list(range(24))
    assert len(read_csv(out / "Aggregated_Results_Time.csv")) == 3


def test_one_shell_line_gives_all_commands_a_shell(out):
    words = "--compare", "true", "echo {n} >> log", "--parameter", "n=1..5..2", "--order", "sequential"
    done = run("run", *words, "--repetitions", 1, "-o", out, "--format", "json", cwd=out.parent)
    assert json.loads((out / "config.json").read_text())["subjects"]["true"] == "true"
    assert (out.parent / "log").read_text().split() == ["1", "3", "5"]
    assert json.loads(done.out) == table("comparisons", out)


def test_steps_come_in_order_and_only_runs_are_recorded(out):
    lines = {key: f"echo {key}$X >> log" for key in ("setup", "prepare", "cleanup")}
    subjects = {"a": {"command": "echo run$X$Y >> log; echo noise", "environment": {"X": 1}}}
    done = run_local(out, subjects=subjects, warmup=1, repetitions=2, environment={"X": 0, "Y": "y"}, **lines)
    assert (out.parent / "log").read_text().split() == ["setup1", *["prepare1", "run1y"] * 3, "cleanup1"]
    assert len(values(out, "wall_ns")) == 2
    assert "noise" not in done.out + done.err


def test_hooks_and_plugins_come_in_the_same_order_as_on_android(out):
    run_local(out, **write_tracers(out.parent))
    assert [call.split()[1].partition("(")[0] for call in traced_calls(out)] == [
        "dependencies",
        "load",
        "before_experiment",
        "set_output",
        "before_run",
        "after_launch",
        "start_profiling",
        "interaction",
        "stop_profiling",
        "before_close",
        "after_run",
        "collect_results",
        "aggregate_subject",
        "after_experiment",
        "stop_profiling",
        "unload",
        "aggregate_end",
    ]


@pytest.mark.parametrize("order", ["blocks", "random", "sequential"])
def test_short_commands_are_repeated_until_the_least_time(out, order):
    run_local(
        out, subjects={"a": ["true"], "b": ["true"]}, repetitions=2, min_time=1000, order=order, time_between_run=10
    )
    rows = [
        (row["subject"], int(row["repetition"])) for row in read_csv(out / "runs.csv") if row["metric"] == "wall_ns"
    ]
    assert sorted(listed(out)) == list(range(len(rows)))
    assert len(set(rows)) == len(rows) > 4
    assert order != "sequential" or rows == sorted(rows)


def test_a_failure_stops_the_experiment_unless_it_is_ignored(out):
    keys = {"subjects": {"a": "echo >> n; test $(wc -l < n) != 2"}, "repetitions": 3, "cleanup": "rm n"}
    assert "a, run 2: the command failed with status 1" in run_local(out, status=1, **keys).err
    assert listed(out) == [0]
    shutil.rmtree(out)
    run_local(out, ignore_failure=True, **keys)
    assert cells("metrics", "runs nonzero failed", out)[0] == (3, 1, 0)


def test_a_program_that_is_missing_is_an_error(out):
    assert (
        "cannot run ./none: No such file"
        in run_local(out, status=1, subjects={"a": ["./none"]}, ignore_failure=True).err
    )


SLEEPER = "sleep 600 & echo $! > pid.new; mv pid.new pid; wait"


def test_a_timeout_kills_the_whole_group(out):
    run_local(out, subjects={"a": SLEEPER}, timeout=1000, ignore_failure=True)
    assert {row["status"] for row in read_csv(out / "runs.csv")} == {"timeout"}
    wait_for(lambda: not is_running(int((out.parent / "pid").read_text())))


def test_an_interrupt_kills_the_command_and_cleans_up(out):
    config = write_config(out.parent, type="local", subjects={"a": SLEEPER}, cleanup="touch cleaned")
    with start(config, "-o", out) as process:
        wait_for((out.parent / "pid").exists)
        assert "still running in another process" in run("run", "--resume", out, status=1).err
        process.send_signal(signal.SIGTERM)
        assert "interrupted" in process.communicate()[1]
    assert (process.returncode, (out.parent / "cleaned").exists()) == (1, True)
    wait_for(lambda: not is_running(int((out.parent / "pid").read_text())))


def test_a_server_is_ended_after_its_interaction(out):
    write(out.parent / "client.py", "def main(device, experiment):\n    experiment.stop_run()")
    run_local(
        out,
        subjects={"a": ["sleep", "600"]},
        scripts={"interaction": "client.py"},
        run_stopping_condition={"function": {}},
    )
    assert {row["status"] for row in read_csv(out / "runs.csv")} == {"ok"}


def test_resource_use_is_that_of_the_whole_tree(out):
    # It holds its memory until the sampler has had time to see it.
    child = f"{' '.join(PYTHON)} 'import time; x = b\"x\" * 150_000_000; time.sleep(1)'"
    run_local(out, subjects={"a": f"{child} & {child}; wait"}, profilers={"process": {"sample_interval": 50}})
    peaks = {row[0]: row[2] for row in cells("runs", "profiler metric value", out) if row[1] == "peak_rss_bytes"}
    assert 150e6 < peaks["time"] < 200e6 < 300e6 < peaks["process"] < 400e6
    assert values(out, "most_processes") == [3]


def test_counters_count_or_say_that_they_cannot(out):
    subjects = {"small": ["true"], "large": [*PYTHON, "x = b'x' * 50_000_000"]}
    done = run_local(
        out, subjects=subjects, order="sequential", profilers={"counters": {"events": ["page_faults", "cycles"]}}
    )
    for event in ("page_faults", "cycles"):
        counts = values(out, event)
        assert 0 < counts[0] < counts[1] if counts else f"{event}" in done.err and "unavailable" in done.err


def test_rapl_adds_sockets_through_a_wrap_and_is_never_zero(out):
    zones = {"0": ("package-0", 900_000), "1": ("package-1", 0), "0:0": ("dram", 5)}
    for zone, (name, energy) in zones.items():
        for file, text in {"name": name, "energy_uj": energy, "max_energy_range_uj": 1_000_000}.items():
            write(out.parent / f"cap/intel-rapl:{zone}/{file}", f"{text}\n")
    command = "echo 150000 > cap/intel-rapl:0/energy_uj; echo 500000 > cap/intel-rapl:1/energy_uj"
    run_local(out, subjects={"a": command}, profilers={"rapl": {"folder": str(out.parent / "cap")}})
    assert (values(out, "package_j"), values(out, "dram_j")) == ([0.75], [])
    assert "rapl: unavailable" in run_local(out.with_name("none"), profilers={"rapl": {"folder": "/none"}}).err


def test_a_command_reports_its_own_metrics(out):
    line = r'printf "rows per second = 1.5e3\r\n-loss 2\n" > "$TRACELODE_METRICS"'
    run_local(out, subjects={'=a, "b" ': line}, profilers={"metrics": {}})
    assert [row[1:] for row in cells("runs", "profiler subject metric value", out) if row[0] == "metrics"] == [
        ('=a, "b" ', "rows per second", 1500),
        ('=a, "b" ', "-loss", 2),
    ]
    assert ",'-loss," in (out / "runs.csv").read_text()
    bad = {"a": 'echo "x 1,5" > "$TRACELODE_METRICS"'}
    assert (
        "line 1 is not a new name and a number"
        in run_local(out.with_name("bad"), 1, subjects=bad, profilers={"metrics": {}}).err
    )


def test_a_warm_up_has_the_variables_of_a_run_and_leaves_nothing(out):
    line = 'echo >> n; echo "n $(wc -l < n)" >> "$TRACELODE_METRICS" && mkdir "${TRACELODE_TRACES:?}/t"'
    run_local(out, subjects={"a": line}, warmup=2, repetitions=2, profilers={"metrics": {}, "traces": {}})
    assert values(out, "n") == [3, 4]
    assert (len(list(out.rglob("t"))), len(list(out.rglob("metrics")))) == (2, 1)


def test_the_limit_of_metrics_is_named(out):
    def write_metrics(count):
        return {"subjects": {"a": f'seq -f "m%g 1" {count} > "$TRACELODE_METRICS"'}, "profilers": {"metrics": {}}}

    run_local(out, **write_metrics(1024))
    assert values(out, "m1024") == [1]
    assert (
        "line 1025 is past the limit of 1,024 metrics" in run_local(out.with_name("more"), 1, **write_metrics(1025)).err
    )
    write(out.parent / "hook.py", "def main(device): return {f'm{i}': i for i in range(1025)}")
    errors = run_local(out.with_name("hook"), 1, scripts={"after_run": "hook.py"}).err
    assert "hook after_run: it is past the limit of 1,024 metrics" in errors
    twice = {"a": 'printf "x 1\\nx 2" > "$TRACELODE_METRICS"'}
    errors = run_local(out.with_name("twice"), 1, subjects=twice, profilers={"metrics": {}}).err
    assert "line 2 repeats the name of an earlier metric" in errors


def test_traces_are_collected_and_explain_the_verdict(out):
    def trace(load_us):
        spans = [("load", 0, load_us), ("compute", 9000, 500)]
        return json.dumps(
            [{"ph": "X", "name": name, "ts": ts, "dur": dur, "pid": 1, "tid": 1} for name, ts, dur in spans]
        )

    write(out.parent / "fast.json", trace(1000))
    write(out.parent / "slow.json", trace(4000))
    subjects = {"old": "cp fast.json logs/t.json; date > logs/notes", "new": 'cp slow.json "$TRACELODE_TRACES"'}
    run_local(out, subjects=subjects, setup="mkdir -p logs", repetitions=3, profilers={"traces": {}})
    assert (
        sorted(file.name for file in (out / "data").rglob("*") if file.is_file()) == ["slow.json"] * 3 + ["t.json"] * 3
    )
    assert cells("causes", "subject name change_ns noise_ns", out) == [
        ("new", "load", 3000000, 0),
        ("new", "compute", 0, 0),
    ]


SPINNER = """
#include <stdlib.h>
#include <time.h>
static long used_ms(void) { return clock() / (CLOCKS_PER_SEC / 1000); }
#define SPIN(name) __attribute__((noinline)) void name(long ms) { \\
    for (long end = used_ms() + ms; used_ms() < end;) for (volatile int i = 0; i < 100000; i++); }
SPIN(parse) SPIN(render)
int main(int count, char **words) { parse(20); render(atol(words[1])); }
"""


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_stacks_name_the_function_behind_a_verdict(out):
    subprocess.run(["cc", "-O0", "-g", "-o", out.parent / "spin", write(out.parent / "spin.c", SPINNER)], check=True)
    words = "--compare", "./spin 10", "./spin 100", "--profiler", "stacks", "--repetitions", 6
    done = run("run", *words, "-o", out, cwd=out.parent, status=None)
    if done.status and "ptrace" in done.err:
        pytest.skip("this machine does not let stacks be sampled")
    assert cells("causes", "name", out)[0][0].startswith("render")
    assert "render" in done.out.partition("where the time is lost")[2].splitlines()[1]


def test_the_example_and_its_plugin_run(tmp_path):
    folder = shutil.copytree(EXAMPLES / "experiments/local", tmp_path / "local")
    run("run", folder / "config.json")
    assert ("size_bytes", "gzip -9", "differs") in cells("comparisons", "metric subject verdict", folder / "output")


HELLO = """read -r line; echo '{"protocol": 1}'; """


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("""read -r line; echo '{"protocol": 2}'""", 'hello: it must answer with {"protocol": 1}'),
        (HELLO + "read -r line; exit 7", "dependencies: the program ended without an answer, with status 7"),
        (HELLO + "read -r line; echo starting", "its answer is not a JSON object: 'starting'"),
        (HELLO + """read -r line; echo '{"error": "no cable"}'""", "profiler p: dependencies: no cable"),
        (HELLO + "sleep 600", "there was no answer within 2 s"),
        (HELLO + """while read -r line; do echo '{"metrics": {"x": "5"}}'; done""", "'x' is neither a number nor null"),
    ],
)
def test_a_plugin_that_breaks_the_protocol_is_named(out, script, message):
    assert message in run_local(out, status=1, profilers={"p": {"plugin": script, "plugin_timeout": 2000}}).err


def test_a_plugin_is_told_of_each_step(out):
    script = """while read -r line; do printf '%s\\n' "$line" >> calls; echo '{"protocol": 1}'; done"""
    run_local(
        out, subjects={"a": "echo $$ > pid"}, parameters={"n": [4]}, profilers={"p": {"plugin": script, "own": 1}}
    )
    lines = (out.parent / "calls").read_text().splitlines()
    assert all(line.startswith('{"call": "') for line in lines)
    calls = {call["call"]: call for call in map(json.loads, lines)}
    assert calls["hello"]["parameters"]["own"] == 1
    assert calls["set_output"]["folder"] == str(out / "data/local/a-n-4/p")
    assert calls["spawned"]["pid"] == int((out.parent / "pid").read_text())
    assert calls["collect_results"]["run"]["parameters"] == {"n": "4"}
    assert calls["aggregate_end"]["file"] == str(out / "Aggregated_Results_P.csv")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def main(:", "SyntaxError"),
        ("x = 1", "hook.py does not define main"),
        ("import os\ndef main(device): os._exit(3)", "hook.py ended with status 3"),
        ("def main(device):\n    raise ValueError('bad luck')", 'hook before_run: ValueError: bad luck\n  File "'),
    ],
)
def test_a_broken_script_is_named(out, code, message):
    write(out.parent / "hook.py", code)
    assert message in run_local(out, status=1, scripts={"before_run": "hook.py"}).err


def test_aggregation_that_failed_is_made_up_for_on_resuming(out):
    write(
        out.parent / "subject.py",
        "def main(_, folder):\n    open(folder + '/../../../../../ok')\n    open(folder + '/sum', 'w')",
    )
    write(out.parent / "end.py", "def main(_, data, file):\n    open(file, 'w').write(data)")
    run_local(
        out, status=1, profilers={"time": {"subject_aggregation": "subject.py", "experiment_aggregation": "end.py"}}
    )
    write(out.parent / "ok", "")
    run("run", "--resume", out)
    assert (len(values(out, "wall_ns")), (out / "data/local/a/time/sum").exists()) == (1, True)
    assert (out / "Aggregated_Results_Time.csv").read_text() == str(out / "data")


def test_a_changed_config_is_refused_and_its_copy_is_not(out):
    run_local(out, status=1, subjects={"a": "test -e ok"})
    write_config(out.parent, type="local", subjects={"a": "true"})
    assert "is not the config that the experiment began with" in run("run", "--resume", out, status=1).err
    write(out.parent / "ok", "")
    run("run", out / "config.json", "--resume", out)
    assert "is not empty" in run_local(out, status=1).err


def test_a_full_disk_keeps_the_finished_runs(out):
    config = write_config(out.parent, type="local", subjects={"a": ["true"]}, repetitions=20, profilers={"process": {}})
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))  # noqa: E731
    assert "runs.csv: File too large" in run("run", config, "-o", out, status=1, preexec_fn=limit).err
    assert 0 < len(listed(out)) == len(values(out, "wall_ns")) == len(list(out.rglob("local_*.csv"))) < 20
    run("run", "--resume", out)
    assert len(values(out, "wall_ns")) == len(list(out.rglob("local_*.csv"))) == 20


# It leaves a new file for each run, and also adds to one that all of a subject's runs share.
SCRIBBLER = r"""
while read -r line; do
    case $line in
    '{"call": "set_output"'*) folder=${line##*'"folder": "'}; folder=${folder%'"}'}; n=$((n + 1)) ;;
    '{"call": "start_profiling"'*) mkdir "$folder/$$-$n"; : > "$folder/$$-$n/file"; echo run >> "$folder/shared" ;;
    esac
    echo '{"protocol": 1}'
done
"""


def await_runs(process, log, count):
    wait_for(lambda: process.poll() is not None or (log.exists() and log.read_text().count(" run ") >= count))


@pytest.mark.parametrize("leaves_files", [True, False])
def test_each_run_is_there_exactly_once_however_often_it_is_killed(out, leaves_files):
    each = 60 if leaves_files else 150
    profilers = {"p": {"plugin": SCRIBBLER}} if leaves_files else {}
    config = write_config(
        out.parent, type="local", subjects={"a": ["true"], "b": ["true"]}, repetitions=each, profilers=profilers
    )
    seeded, log, kills = random.Random(7), out / "experiment.log", 0
    while kills < 30:
        begun = log.read_text().count(" run ") if kills else 0
        with start("--resume", out) if kills else start(config, "-o", out) as process:
            # Mostly some way into a run, and otherwise while the folder is being taken up.
            if not kills or seeded.random() < 0.8:
                await_runs(process, log, begun + seeded.randint(1, 3))
            time.sleep(seeded.random() * 0.01)
            process.kill()
            process.communicate()
        assert process.returncode in (0, -signal.SIGKILL)
        kills += 1
    run("run", "--resume", out)
    rows = [row for row in read_csv(out / "runs.csv") if row["metric"] == "wall_ns"]
    assert [int(row["run_id"]) for row in rows] == listed(out)
    assert sorted(listed(out)) == [int(row["position"]) - 1 for row in rows] == list(range(2 * each))
    assert log.read_text().count(" run ") > 2 * each, "no run was cut short"
    for subject in "ab" * leaves_files:
        folder = out / f"data/local/{subject}/p"
        assert len(os.listdir(folder)) - 1 == len((folder / "shared").read_text().split()) == each

"""What local commands leave running, and the time limits of the untimed ones."""

import pytest

from support.experiments import is_running, start, values, wait_for, write, write_config
from support.program import run

# Fails if a process that the file lists is running.
GONE = """
gone() { for p in $(cat $1 2>/dev/null); do
    case $(cut -d' ' -f3 /proc/$p/stat 2>/dev/null) in ''|Z) ;; *) return 1;; esac; done; }
await_gone() { until gone $1; do sleep 0.01; done; }
"""


def run_local(folder, status=0, **keys):
    config = write_config(folder, **{"type": "local", "subjects": {"a": ["true"]}, "repetitions": 2, **keys})
    return run("run", config, "-o", folder / "out", status=status)


def await_none_running(file, count):
    pids = [int(word) for word in file.read_text().split()]
    assert len(pids) == count
    wait_for(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize(
    "line",
    [
        "sleep 600 & echo $! >> pids",
        # It leaves the command's group and session, and has a child of its own.
        "rm -f up; setsid sh -c 'sleep 600 & echo $! >> pids; touch up; wait' & until [ -e up ]; do sleep 0.01; done",
    ],
    ids=["background", "daemon"],
)
def test_no_child_of_a_run_or_warm_up_lives_in_the_next(tmp_path, line):
    done = run_local(tmp_path, subjects={"a": f"{GONE}gone pids || exit 1; {line}"}, warmup=1)
    await_none_running(tmp_path / "pids", 3)
    assert done.err.count("a left processes running") == 1


def test_a_command_that_waits_for_its_children_gets_no_warning(tmp_path):
    line = f"{GONE}(true & echo $! > pid); await_gone pid; sleep 0.01 & wait"
    assert "left processes" not in run_local(tmp_path, subjects={"a": line}).err


def test_a_command_sees_its_own_daemon_go(tmp_path):
    line = "(sleep 600 & echo $! > pid); kill $(cat pid); while kill -0 $(cat pid); do sleep 0.01; done"
    run_local(tmp_path, subjects={"a": line}, timeout=60000)


def test_what_setup_and_prepare_start_lasts_as_long_as_it_is_needed(tmp_path):
    line = f"{GONE}! gone setup && ! gone prepare && await_gone earlier && cat prepare >> earlier"
    steps = {step: f"sleep 600 & echo $! > {step}" for step in ("setup", "prepare")}
    cleanup = f"{GONE}! gone setup && cat setup >> earlier && {{ sleep 600 & echo $! >> earlier; }}"
    run_local(tmp_path, subjects={"a": line, "b": line}, order="sequential", cleanup=cleanup, timeout=60000, **steps)
    await_none_running(tmp_path / "earlier", 8)


def test_subjects_that_alternate_may_share_a_server(tmp_path):
    line = f"{GONE}sleep 0.05; ! gone pid"
    run_local(tmp_path, subjects={"a": line, "b": line}, setup="[ -e pid ] || { sleep 600 & echo $! > pid; }", seed=1)
    await_none_running(tmp_path / "pid", 1)


def test_a_server_behind_a_shell_has_time_to_end(tmp_path):
    write(
        tmp_path / "server",
        """
        trap 'sleep 0.2; echo "served 5" > "$TRACELODE_METRICS"; exit' TERM
        touch up; sleep 600 & wait
        """,
    )
    write(
        tmp_path / "client.py",
        """
        import os, paths, time
        def main(device, experiment):
            while not os.path.exists(os.path.join(paths.CONFIG_DIR, "up")):
                time.sleep(0.01)
            experiment.stop_run()
        """,
    )
    keys = {"scripts": {"interaction": "client.py"}, "run_stopping_condition": {"function": {}}, "repetitions": 1}
    run_local(tmp_path, subjects={"a": "sh server; true"}, profilers={"metrics": {}}, **keys)
    assert values(tmp_path / "out", "served") == [5]


def test_sigkill_leaves_nothing_running(tmp_path):
    keys = {step: "sleep 600 & echo $! >> pids" for step in ("setup", "prepare")}
    line = "sleep 600 & echo $! $$ >> pids; sleep 0.2; touch up; wait"
    with start(write_config(tmp_path, type="local", subjects={"a": line}, **keys)) as process:
        wait_for((tmp_path / "up").exists)
        process.kill()
    await_none_running(tmp_path / "pids", 4)


@pytest.mark.parametrize("step", ["setup", "prepare", "cleanup"])
def test_the_timeout_holds_for_untimed_commands(tmp_path, step):
    words = "--compare", "true", f"--{step}", "sleep 600 & echo $! > pid; wait", "--repetitions", 1, "--timeout", 1
    assert f"{step}: it was killed at its timeout of 1 s" in run("run", *words, cwd=tmp_path, status=1).err
    await_none_running(tmp_path / "pid", 1)


def test_they_may_have_a_limit_of_their_own(tmp_path):
    words = "run", "--compare", "true", "--setup", "sleep 0.3", "--repetitions", 1, "--ignore-failure"
    run(*words, "--timeout", 0.1, "--setup-timeout", 0, cwd=tmp_path, status=0)
    assert "timeout of 0.1 s" in run(*words, "--setup-timeout", 0.1, cwd=tmp_path, status=1).err

"""All runs of a subject measure one version of it, also across an interruption."""

import os
import shutil

import pytest

from support.experiments import listed, write, write_config
from support.program import ENVIRONMENT, FIXTURES, run

# The hook fails before the third run, until the file `ok` is there.
HOOK = """
import os, paths
def main(device):
    os.chdir(paths.CONFIG_DIR)
    with open("count", "a") as file:
        file.write("x")
    assert os.path.getsize("count") != 3 or os.path.exists("ok")
"""
CHANGED = "has changed since earlier runs, so the results would mix two versions"


def write_program(path, version=1):
    write(path, f"#!/bin/sh\n: version {version}\n").chmod(0o755)


def interrupt(folder, command, env=None, **keys):
    write(folder / "hook.py", HOOK)
    keys = {"subjects": {"a": command}, "repetitions": 4, "scripts": {"before_run": "hook.py"}, **keys}
    run("run", write_config(folder, type="local", **keys), "-o", folder / "output/x", status=1, env=env)
    assert len(listed(folder / "output/x")) == 2
    write(folder / "ok", "")


def resume(folder, *options, status=0, env=None):
    errors = run("run", "--resume", folder / "output/x", *options, status=status, env=env).err
    assert len(listed(folder / "output/x")) == (2 if status else 4)
    return errors


@pytest.mark.parametrize(
    ("command", "keys"),
    [
        (["bin/my prog"], {}),
        (["sh", "bin/my prog"], {}),
        (["true", "--script=bin/my prog"], {}),
        ("true&&sh<'bin/my prog'>/dev/null", {}),
        ("cd bin && ./my\\ prog", {}),
        ("sh -c 'sh \"bin/{f}\"'", {"parameters": {"f": ["my prog"]}}),
        ('"$DIR/my prog"', {"environment": {"DIR": "bin"}}),
        ('sh "$SCRIPT"', {"environment": {"SCRIPT": "bin/my prog"}}),
        ("'my prog'", {"environment": {"PATH": "bin"}}),
        (["./built"], {"prepare": "cp 'bin/my prog' built"}),
        (["./built"], {"setup": "cp bin/my* built", "cleanup": "rm built"}),
        (["true"], {"setup": "'bin/my prog' &"}),
    ],
)
def test_resuming_refuses_a_changed_program_or_script(tmp_path, command, keys):
    program = tmp_path / "bin/my prog"
    write_program(program)
    interrupt(tmp_path, command, **keys)
    before = program.stat()
    write_program(program, 2)
    os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert CHANGED in resume(tmp_path, status=1)
    write_program(program)
    assert "changed" not in resume(tmp_path)


def test_another_program_of_the_name_in_path_is_a_change(tmp_path):
    write_program(tmp_path / "old/prog")
    write_program(tmp_path / "new/prog", 2)
    paths = {name: {"PATH": f"{tmp_path / name}:{ENVIRONMENT['PATH']}"} for name in ("old", "new")}
    interrupt(tmp_path, ["prog"], env=paths["old"])
    assert f"prog {CHANGED}" in resume(tmp_path, status=1, env=paths["new"])
    assert "prog has changed since earlier runs, so the results mix" in resume(
        tmp_path, "--allow-changes", env=paths["new"]
    )
    assert "results mix two versions" in (tmp_path / "output/x/experiment.log").read_text()


def test_a_subject_that_is_finished_is_checked_too(tmp_path):
    write_program(tmp_path / "prog")
    interrupt(tmp_path, None, subjects={"a": "./prog 1", "b": "./prog 2"}, repetitions=2, order="sequential")
    write_program(tmp_path / "prog", 2)
    assert f"./prog {CHANGED}" in resume(tmp_path, status=1)


def test_outputs_and_a_moved_project_are_no_change(tmp_path):
    write_program(tmp_path / "here/prog")
    write(tmp_path / "here/log", "old\n")
    interrupt(tmp_path / "here", "./prog /proc/uptime; date +%N | tee -a log new > other", setup="date +%N | tee notes")
    moved = shutil.move(tmp_path / "here", tmp_path / "there")
    for name in ("log", "new", "other", "notes"):
        write(moved / name, "edited")
    assert "changed" not in resume(moved)


@pytest.mark.parametrize(("hook", "status"), [("interaction", 1), ("after_run", 0)])
def test_a_changed_interaction_is_refused_and_another_hook_is_named(tmp_path, hook, status):
    write(tmp_path / "other.py", "def main(*args): pass")
    interrupt(tmp_path, ["true"], scripts={"before_run": "hook.py", hook: "other.py"})
    write(tmp_path / "other.py", "def main(*args): return None")
    assert f"the {hook} script other.py has changed" in resume(tmp_path, status=status)


def test_a_program_that_is_rebuilt_meanwhile_stops_the_experiment(tmp_path):
    write_program(tmp_path / "prog")
    write(tmp_path / "rebuild", "echo >> count; [ $(wc -l < count) != 3 ] || echo : >> prog")
    words = "--compare", "./prog", "--prepare", "sh rebuild", "--repetitions", 4, "-o", "out"
    assert f"run 3: ./prog {CHANGED}" in run("run", *words, cwd=tmp_path, status=1).err
    assert len(listed(tmp_path / "out")) == 2


def test_one_subjects_setup_may_not_replace_anothers_program(tmp_path):
    setup = "echo : {n} > prog"
    words = "run", "--compare", "sh prog", "--parameter", "n=1,2", "--repetitions", 3, "--setup"
    assert "has replaced ./prog, which this subject uses too" in run(*words, setup, cwd=tmp_path, status=1).err
    assert not run(*words, setup, "--order", "sequential", cwd=tmp_path).err
    assert "has replaced" not in run(*words, "echo : $$ > prog", cwd=tmp_path, status=0).err


def test_a_folder_without_digests_goes_on_and_says_so(tmp_path):
    folder = shutil.copytree(FIXTURES / "stored/1/experiment", tmp_path / "output/experiment")
    assert "a change since then cannot be detected" in run("run", "--resume", folder, cwd=tmp_path).err
    assert len(listed(folder)) == 8


def test_damaged_digests_are_an_error(tmp_path):
    interrupt(tmp_path, ["true"])
    write(tmp_path / "output/x/.versions.json", "{")
    assert ".versions.json: " in resume(tmp_path, status=1)

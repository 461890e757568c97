"""A parameter's value is one word of literal text, wherever its placeholder stands."""

import json
import shutil

import pytest

from support.experiments import write, write_config
from support.program import run

VALUES = ["a;touch X", "my  file.txt", "$(touch X)`touch X`", "it's \"q\" \\ '$HOME", "*", "", "a=b", "7", "{f}", "~"]
# Each gives the script `say` the one word <VALUE>.
LINES = [
    "./say \\<{f}\\>",
    "./say '<{f}>'",
    './say "<{f}>"',
    './say "it\'s" >/dev/null; sed -i \\$d log; ./say "<"{f}\'>\'',
    './say "<$(printf %s {f})>"',
    "./say \"<$(printf %s '{f}')>\"",
    './say "<`printf %s "{f}"`>"',
    './say "<${unset:-{f}}>"',
    'v={f}; f() { ./say "<$v>"; }; (f) # it\'s {f}',
    "# it's a comment\n./say '<'{f}'>'",
    'printf %s {f}>value; ./say "<$(cat value)>"',
    'cat <<END >value\nit\'s <{f}>\nEND\n./say "$(cut -c6- value)"',
    "cat <<-'END' >value; : \"'\"\n\t<{f}>\n\tEND\n./say \"$(cat value)\"; : '{f}'",
    ": $((1 << (2))); ./say '<{f}>'",
    "sh -c './say \"<{f}>\"'",
    "env -i /bin/sh -ec \"./say '<'{f}'>'\" && :",
    "sh -c 'sh -c \"./say \\<{f}\\>\"'",
    ["./say", "<{f}>"],
    ["sh", "-c", './say "<$1>"', "sh", "{f}"],
    ["env", "sh", "-c", "./say '<'{f}'>'"],
    *[["bash", "-o", "pipefail", "-c", "./say '<{f}>'"]] * bool(shutil.which("bash")),
]


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "say", '#!/bin/sh\nprintf "%s\\n" "$@" >> log\n').chmod(0o755)
    return tmp_path


def said(folder):
    assert not (folder / "X").exists()
    return (folder / "log").read_text().splitlines()


def compare(folder, *words, status=0):
    return run("run", "--compare", *words, "--repetitions", 1, "--order", "sequential", cwd=folder, status=status)


@pytest.mark.parametrize("line", LINES, ids=range(len(LINES)))
def test_a_value_is_one_word_in_every_context(folder, line):
    keys = {"subjects": {"a": line}, "parameters": {"f": VALUES}, "repetitions": 1, "order": "sequential"}
    run("run", write_config(folder, type="local", **keys))
    assert said(folder) == [f"<{value}>" for value in VALUES]


@pytest.mark.parametrize("command", ["./say {f}", "./say {f} | cat"])
def test_the_options_keep_it_one_word_too(folder, command):
    steps = [word for step in ("setup", "prepare", "cleanup") for word in (f"--{step}", "./say {f}")]
    compare(folder, command, "--parameter", "f=a;touch X,my file.txt", *steps)
    assert said(folder) == ["a;touch X"] * 4 + ["my file.txt"] * 4


def test_a_special_value_starts_no_shell(folder):
    compare(folder, "./say {f}", "--parameter", "f=a b", "-o", "out")
    assert json.loads((folder / "out/config.json").read_text())["subjects"] == {"./say {f}": ["./say", "{f}"]}


def test_raw_asks_for_shell_code(folder):
    done = compare(folder, "./say 0 {f:raw}", "--parameter", "f=a b,,c; ./say d")
    assert said(folder) == ["0", "a", "b", "0", "0", "c", "d"]
    assert "f=" not in done.out


def test_numbers_work_in_arithmetic_and_the_shells_variables_are_its_own(folder):
    compare(folder, 'n=own; ./say $(({n} * 2)) ${n} "{other}"', "--parameter", "n=-4")
    assert said(folder) == ["-8", "own", "{other}"]


@pytest.mark.parametrize(
    ("line", "place"),
    [
        ("echo $(({f}))", "in arithmetic"),
        ('sh -c "echo $HOME {f}"', "in code for `sh -c`"),
        ("echo \\{f} | cat", "after a backslash"),
    ],
)
def test_a_value_that_cannot_stay_a_word_is_refused(folder, line, place):
    errors = compare(folder, line, "--parameter", "f=a;touch X", status=2).err
    assert f"the value 'a;touch X' of {{f}} cannot be kept as one word {place}" in errors
    assert [file.name for file in folder.iterdir()] == ["say"]

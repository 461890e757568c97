"""No export sends a trace's control characters to a terminal."""

import json
import os
import pty
import re

import pytest

from support import stacks
from support.program import run
from support.traces import span, write

NAME = "\x1b]0;title\x07 \x9b2J \x7f"


def on_terminal(*args, **options):
    """What a terminal gets. It must fit the terminal's buffer."""
    ours, theirs = pty.openpty()
    with open(ours, "rb", 0) as screen:
        result = run(*args, stdout=theirs, **options)
        os.close(theirs)
        with pytest.raises(OSError):  # how Linux says that the other side is closed
            while True:
                result.raw += screen.read(65536)
    return result


@pytest.mark.parametrize(
    "options",
    [
        ["folded"],
        ["folded", "-o", "/dev/stdout"],
        ["events-csv", "-o", "-"],
        ["events-csv", "-o", "-", "--verbatim"],
        ["events-csv", "-o", "-", "--from", "0us"],
        ["chrome"],
        ["speedscope"],
        ["readable"],
    ],
)
def test_names_are_escaped(tmp_path, options):
    events = json.dumps([{**span(NAME, 0, 5, note=NAME), "tid": NAME}], ensure_ascii=False)
    path = write(tmp_path / "t.json", stacks.folded([((NAME,), 1)]) if options == ["readable"] else events)
    shown = on_terminal("export", path, "-f", *options).out
    assert "title" in shown and not re.search("[\x07\x1b\x7f\x9b]", shown)


def test_a_pipe_gets_names_as_they_are_and_a_terminal_nothing_binary(tmp_path):
    path = write(tmp_path / "t.json", [span(NAME, 0, 5)])
    assert run("export", path, "-f", "folded").out == NAME.replace(";", ":") + " 5000\n"
    for output in ("-", "/dev/stdout"):
        done = on_terminal("export", path, "-f", "pprof", "-o", output, status=2)
        assert "is not text" in done.err and not done.raw

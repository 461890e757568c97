"""Options, formats, and what reaches a terminal, a pipe or a spreadsheet."""

import csv
import io
import os
import pty
import re
import subprocess
import unicodedata

import pytest

from support.program import ASAN, ENVIRONMENT, EXAMPLES, cells, run, table
from support.traces import call, kernel, kineto, op, span, step, write

HOSTILE = ["\x1b]0;title\x07", "\x9b2J", "a\u202eb", "=1+1", "@x", '-"q",\r\n', "|<b>`*"]


@pytest.fixture
def two_workers(tmp_path):
    write(tmp_path / "w1.json", [span("load", 0, 30), span("step", 30, 10), span("step", 40, 10)])
    write(tmp_path / "w2.json", [span("step", 0, 50)])
    return tmp_path


@pytest.fixture
def hostile(tmp_path):
    write(tmp_path / "\x1b[2J.json", [span(name, 10 * i, 9 - i) for i, name in enumerate(HOSTILE)] + [7])
    return tmp_path


def width_of(line):
    return sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in line)


def on_terminal(*args, env=None):
    """All that a terminal gets."""
    ours, theirs = pty.openpty()
    environment = {**ENVIRONMENT, "TERM": "xterm", **(env or {})}
    with subprocess.Popen([ASAN, *args], stdout=theirs, stderr=theirs, env=environment), open(ours, "rb", 0) as screen:
        os.close(theirs)
        text = b""
        with pytest.raises(OSError):  # how Linux says that the other side is closed
            while True:
                text += screen.read(65536)
    return text.decode()


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ([], [("w1", "load", 1), ("w1", "step", 2), ("w2", "step", 1)]),
        (["--limit", 2], [("w2", "step", 1), ("w1", "load", 1)]),
        (["--sort", "calls,worker:desc"], [("w1", "step", 2), ("w2", "step", 1), ("w1", "load", 1)]),
        (["--match=^l"], [("w1", "load", 1)]),
        (["--merge"], [(None, "step", 3), (None, "load", 1)]),
    ],
)
def test_row_options(two_workers, options, rows):
    assert cells("spans", "worker name calls", two_workers, *options) == rows


def test_formats(two_workers):
    def printed(form):
        return run("-f", form, "table", "spans", "-c", "name,self_ns", two_workers, "--merge").out

    assert printed("csv").splitlines() == ["name,self_ns", "step,70000", "load,30000"]
    assert printed("text").split() == ["name", "self", "step", "70.0", "µs", "load", "30.0", "µs"]
    assert "| step | 70.0 µs |" in printed("markdown")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tabel", "spans", "."], "did you mean the command 'table'"),
        (["table", "kernals", "."], "'kernels'"),
        (["table", "spans", ".", "--sort", "slef_ns"], "'self_ns'"),
        (["table", "spans", ".", "--fromat", "csv"], "--format"),
        (["table", "spans", ".", "--format", "jsno"], "'json'"),
        (["table", "spans", ".", "--limit", "-1"], "--limit"),
        (["table", "spans", ".", "--match", "("], "not a valid regular expression"),
        (["table", "spans"], "needs NAME PATH"),
        ([".", "--rank", "7-3"], "rising ranges"),
        ([".", "--memory", "lots"], "--memory"),
        ([".", "-j"], "-j needs a value"),
    ],
)
def test_wrong_usage(two_workers, words, message):
    done = run(*words, cwd=two_workers, status=2)
    assert message in done.err and done.out == ""


def test_help_and_version():
    assert run().out == run("--help").out and "Examples:" in run().out
    assert run("table", "--help").out == run("help", "table").out
    assert re.fullmatch(r"tracelode \d+\.\d+\.\d+\n", run("--version").out)


def test_a_table_that_does_not_apply_has_a_header_and_a_note(two_workers):
    done = run("table", "kernels", two_workers, "-f", "csv")
    assert done.out.startswith("run,worker,name,calls,") and done.out.count("\n") == 1
    assert "kernels has no rows" in done.err
    listed = re.findall(r"^(\w+) ", run("tables", two_workers).out, re.M)
    assert "spans" in listed and "kernels" not in listed


def test_names_stay_text(hostile):
    assert [row["name"] for row in table("spans", hostile)] == HOSTILE
    for words in [[], ["table", "spans"], ["table", "notices"], ["table", "regions", "-f", "markdown"]]:
        done = run(*words, hostile)
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", done.out + done.err)
    assert "<b>" not in run("table", "spans", hostile, "-f", "markdown").out
    for form in ("csv", "json"):
        shown = on_terminal("table", "spans", hostile, "-f", form, env={"NO_COLOR": "1"})
        assert "title" in shown and not re.search("[\x07\x1b\x9b\u202e]", shown)


def test_a_spreadsheet_evaluates_nothing(hostile):
    def names(*options):
        done = run("table", "spans", hostile, "-f", "csv", *options)
        return [row["name"] for row in csv.DictReader(io.StringIO(done.out, newline=""))], "--verbatim" in done.err

    assert names() == (["'" + name if name[0] in "=@-" else name for name in HOSTILE], True)
    assert names("--verbatim") == (HOSTILE, False)


def test_colour_only_on_a_terminal(two_workers):
    assert "\x1b[1m" in on_terminal(two_workers)
    assert "\x1b" not in on_terminal(two_workers, env={"NO_COLOR": "1"}) + run(two_workers).out
    assert run(two_workers, env={"LANG": "C"}).out.isascii()


def test_a_closed_pipe_is_quiet_and_a_full_disk_is_loud(two_workers):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "wb") as closed, open("/dev/full", "wb") as full:
        for words in [[], ["table", "spans", "-f", "csv"]]:
            assert run(*words, two_workers, stdout=closed).err == ""
            assert "No space left on device" in run(*words, two_workers, stdout=full, status=1).err


@pytest.mark.parametrize("columns", [60, 80, 200])
def test_the_summary_of_many_workers_is_one_screen(tmp_path, columns):
    name = (
        "void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<float, float, float, "
        "at::native::binary_internal::MulFunctor<float> >, at::detail::Array<char*, 3> >(int, float*)"
    )
    folder = tmp_path / ("run_" * 20)
    for rank in range(1000):
        events = [step(1, 0, 100), op("矩阵" * 60, 0, 50), call(1, 2, 1), kernel(name, 5, 60 + (rank == 617), 1)]
        write(folder / f"rank{rank}.json", kineto(events, rank, 1000))
    shown = run(".", cwd=folder, env={"COLUMNS": columns}).out
    assert len(shown.splitlines()) < (40 if columns >= 80 else 45) and max(map(width_of, shown.splitlines())) <= columns
    assert "1,000 workers" in shown and "at::native" not in shown
    assert columns < 80 or ("rank617" in shown and "MulFunctor" in shown)


def test_the_suggested_commands_run():
    suggested = re.findall(r"^  tracelode (.*?)(?: +#.*)?$", run(".", cwd=EXAMPLES / "straggler").out, re.M)
    assert len(suggested) > 2
    for words in suggested:
        assert run(*words.split(), cwd=EXAMPLES / "straggler").out.count("\n") > 1

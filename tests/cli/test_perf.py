"""perf's periods and events, its text as people pass it on, and a perf.data beside that text."""

import shutil
import subprocess
import sys

import pytest

from support.program import cells, run
from support.stacks import functions, saved


def sample(stack, at=0, period=1000, event="cycles", tid=7, object_name="/opt/app"):
    """`stack` is names with spaces between, root first. `at` is in microseconds, or None for no time."""
    time = "" if at is None else f" 10.{at:06d}:"
    frames = [f"\t    {0x401000 + len(name):x} {name}+0x1c ({object_name})\n" for name in reversed(stack.split())]
    return f"app {tid}{time} {period:10} {event}: \n{''.join(frames)}\n"


def notices(*args, **options):
    return dict(cells("notices", "kind count", *args, **options))


def test_profiles_of_different_events_are_not_added_up(tmp_path):
    for name, event in (("a", "cycles:P"), ("b", "cache-misses"), ("c", "cycles:u")):
        (tmp_path / name).write_text(sample("main", event=event))
    assert cells("functions", "name self", tmp_path) == [("main", 2)]
    assert cells("notices", "worker kind", tmp_path) == [("b", "unit_differs")]


# ---- Periods


@pytest.mark.parametrize(("event", "unit"), [("cycles:P", "count"), ("cpu-clock", "ns")])
def test_samples_weigh_their_periods_where_those_vary(tmp_path, event, unit):
    periods = [("wake", 2), ("wake", 2), ("solve", 500), ("wake", 2)]
    path = saved(tmp_path, "".join(sample(f"main {name}", at, n, event) for at, (name, n) in enumerate(periods)))
    assert functions(path) == {"solve": (500, 500), "wake": (6, 6), "main": (0, 506)}
    assert cells("profiles", "total unit samples period_ns", path) == [(506, unit, 4, None)]
    assert cells("profiles", "total samples", path, "--from", "1us") == [(504, 3)]
    weights = run("query", "SELECT weight FROM samples", path, "--format", "csv").out
    assert weights.split() == ["weight", "2", "2", "500", "2"]
    assert run("export", path, "-f", "readable").out.count("`main`") == 4


def test_findings_count_samples_rather_than_periods(tmp_path):
    def kinds(count, lost):
        text = "".join(sample("start main solve", at, 10**6 + at) for at in range(count))
        return cells("findings", "kind", saved(tmp_path, f"{text}app 7 11.000000: PERF_RECORD_LOST lost {lost}\n"))

    assert kinds(20, 1) == [("thin_profile",)]
    assert sorted(kinds(200, 50)) == [("broken_stacks",), ("dominant_function",)]


# ---- Events


@pytest.mark.parametrize(
    ("small", "big", "name"),
    [
        ("cpu_atom/cycles/P", "cpu_core/cycles/P", "cycles"),
        ("cpu_atom/cycles:upp/", "cpu_core/cycles:uppp/", "cycles:u"),
        ("armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/", "cycles"),
    ],
)
def test_an_event_counts_on_every_kind_of_core(tmp_path, small, big, name):
    text = sample("load", 0, 10, small) + sample("solve", 1, 30, big) + sample("other", 2, 5, "cpu_core/branches/")
    path = saved(tmp_path, text)
    assert functions(path) == functions(path, "--event", "cycles") == {"load": (10, 10), "solve": (30, 30)}
    assert f"{name} was read, but not branches" in run(path).err
    assert functions(path, "--event", big) == {"solve": (1, 1)}


def test_the_user_chooses_the_event(tmp_path):
    events = ["cycles:u", "cycles:k", "page-faults/period=3/", "cycles", "cycles-t", "branches:u", "branches:k"]
    path = saved(tmp_path, "".join(sample(f"f{at}", at, 5, event) for at, event in enumerate(events)))
    assert notices(path) == {"other_events_skipped": 6}
    for wanted, name in [("cycles:k", "f1"), ("page-faults", "f2"), ("cycles", "f3")]:
        assert functions(path, "--event", wanted, "--strict") == {name: (1, 1)}
    assert "branches:u was read, but not branches:k." in run(path, "--event", "branches").err
    assert "no event cache, only cycles:u, cycles:k" in run(path, "--event", "cache", status=1).err
    assert "--event cycles" in run(path, "--event", "cycles").out


def test_an_event_cannot_be_chosen_where_there_is_no_choice(tmp_path):
    path = saved(tmp_path, "main;f 3\n")
    assert "does not say what was sampled" in run(path, "--event", "cycles", status=1).err
    run("save", saved(tmp_path, sample("f")), "-o", tmp_path / "a.tracelode")
    assert "these options need" in run(tmp_path / "a.tracelode", "--event", "branches", status=None).err


def test_pid_says_when_it_cannot_tell_a_processs_threads(tmp_path):
    path = saved(tmp_path, sample("a") + sample("b", 1, tid=8))
    assert notices(path, "--pid", 7) == {"process_unknown": 1}
    assert notices(path, "--thread", 7) == {}


# ---- Text


def test_inlined_java_methods_are_frames(tmp_path):
    jit = "/tmp/perf-8.map"
    text = sample("Interpreter Lex/Db;::get->ex.Key::hash->ex.Key::id", object_name=jit)
    text += sample("Ptr::operator-> RegExp:a->b", object_name=jit) + sample("decltype(a->b)f<int>()")
    assert sorted(cells("stacks", "path", saved(tmp_path, text))) == [
        ("Interpreter;Lex/Db:::get;ex.Key::hash;ex.Key::id",),
        ("Ptr::operator->;RegExp:a->b",),
        ("decltype(a->b)f<int>()",),
    ]


@pytest.mark.parametrize("at", [0, None])
@pytest.mark.parametrize("indent", ["\t", "    ", ""])
def test_warnings_and_lost_tabs(tmp_path, at, indent):
    warning = "Warning:\n1 out of order events recorded.\nFailed to open 5 files:\n"
    text = sample("main send", at).replace("\t    ", indent)
    assert notices(saved(tmp_path, text)) == {}
    path = saved(tmp_path, warning + text + warning + text)
    assert cells("stacks", "path self", tmp_path) == [("main;send", 2)]
    assert notices(path) == {"stack_malformed": 6}


def test_a_warning_before_samples_without_call_graphs(tmp_path):
    path = saved(tmp_path, "Warning:\n      dd 7 1.000000:   5 cycles:  401136 grind+0x1 (/a)\n")
    assert functions(path) == {"grind": (1, 1)}


def test_a_log_is_not_taken_for_perf(tmp_path):
    log = saved(tmp_path, "Starting\nworker 3 12.500000: loss: 5 of 7 done\nstage 2 failed:\n  12 files (of 20) left\n")
    assert "in no format" in run(log, status=1).err


def test_lost_frames_are_noticed(tmp_path):
    text = sample("main work add") * 2
    assert notices(saved(tmp_path, text.rstrip())) == {}
    assert notices(saved(tmp_path, text[: text.rindex("\t")])) == {"input_cut_short": 1}
    assert notices(saved(tmp_path, text + "\t401000 stray (/a)\n")) == {"stack_malformed": 1}
    assert notices(saved(tmp_path, text.replace("401003 ", "", 1))) == {"stack_malformed": 1}
    assert cells("stacks", "path self", saved(tmp_path, text.replace(": \n", ":\n\n"))) == [("main;work;add", 2)]


# ---- A perf.data beside text

RECORDED = [sample(f"main {'f' * (1 + at % 5)}", at) for at in range(300)]
PRINTED = "".join(RECORDED)


@pytest.fixture
def beside_data(tmp_path):
    """Gives each worker's total in a folder of a perf.data and a text. `printed` is what perf makes of the former."""

    def totals(text, printed=PRINTED):
        for folder in ("run", "tools"):
            (tmp_path / folder).mkdir(exist_ok=True)
        saved(tmp_path / "run", b"PERFILE2" + bytes(100), "perf.data")
        saved(tmp_path / "run", text, "out.txt")
        saved(tmp_path / "tools", f"#!{sys.executable}\nprint({printed!r})", "perf").chmod(0o755)
        return dict(cells("profiles", "worker total", tmp_path / "run", env={"PATH": tmp_path / "tools"}))

    return totals


def test_a_perf_data_and_its_own_text_count_once(beside_data, tmp_path):
    untimed = [sample(f"main {'f' * (1 + at % 5)}", None) for at in range(300)]
    for text in (RECORDED, RECORDED[:10], RECORDED[280:], untimed):
        assert beside_data("".join(text)) == {"perf.data": 300}
    assert notices(tmp_path / "run", env={"PATH": tmp_path / "tools"}) == {"input_duplicate": 1}


def test_the_text_of_another_recording_counts_too(beside_data):
    for text in (sample("main f", 900), sample("main f", 0, tid=8), sample("main f", None)):
        assert beside_data(text) == {"perf.data": 300, "out.txt": 1}


def test_the_text_is_read_if_it_is_whole_and_has_the_names(beside_data):
    unnamed = PRINTED.replace("main+0x1c", "[unknown]")
    assert beside_data(PRINTED, unnamed) == {"out.txt": 300}
    assert beside_data("".join(RECORDED[:290]), unnamed) == {"perf.data": 300}


@pytest.mark.parametrize("options", [[], ["--header", "--ns"], ["-F", "comm,tid,period,event,ip,sym,dso"]])
def test_a_real_recording_of_two_events(tmp_path, options):
    def perf(*words):
        return subprocess.run(["perf", *words], capture_output=True, cwd=tmp_path, env={"PATH": "/usr/bin:/bin"})

    events = ["-e", "cpu-clock:u", "-e", "page-faults:u"]
    work = [sys.executable, "-c", "sum(range(10**6))"]
    if not shutil.which("perf") or perf("record", "-q", "-N", *events, "-g", "-o", "perf.data", "--", *work).returncode:
        pytest.skip("perf is missing, or may not record here")
    text = saved(tmp_path, perf("script", "-i", "perf.data", *options).stdout, "out.perf")
    lines = perf("script", "-i", "perf.data", "-F", "period,event").stdout.decode().splitlines()
    periods = [int(line.split()[0]) for line in lines if "page-faults" in line]
    total = sum(periods) if len(set(periods)) > 1 else len(periods)
    for path in (tmp_path, text):
        assert cells("profiles", "total samples", path, "--event", "page-faults") == [(total, len(periods))]

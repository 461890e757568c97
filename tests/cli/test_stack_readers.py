"""Reading profiles of stacks: what all formats share, and then each one's quirks."""

import gzip
import json
import random
import shutil
import subprocess
import sys

import pytest

from support import stacks
from support.program import cells, run, table
from support.stacks import expected_functions, functions, message, random_profile, records, saved

SMALL = [(("main", "parse"), 2), (("main", "walk", "walk"), 1)]


def refusal(path):
    """What is said of a file that gives nothing."""
    err = run("table", "functions", path, status=1).err
    assert path.name in err
    return err


def notices(path):
    return dict(cells("notices", "kind count", path))


@pytest.mark.parametrize("write", stacks.WRITERS)
def test_every_format_gives_the_same_functions_however_it_is_saved(tmp_path, write):
    profile = random_profile(1)
    data = write(profile)
    forms = [data, gzip.compress(data)]
    if write in stacks.TEXT_WRITERS:
        forms.append(data.replace(b"\n", b"\r"))
        text = data.decode().replace("\n", "\r\n").rstrip()
        forms += [text.encode("utf-8-sig"), text.encode("utf-16"), b"\xfe\xff" + text.encode("utf-16-be")]
    for number, form in enumerate(forms):
        saved(tmp_path, form, f"{number}.txt")
    assert functions(tmp_path) == expected_functions(profile * len(forms))
    assert notices(tmp_path) == {}
    assert functions("-", stdin=data) == expected_functions(profile)


@pytest.mark.parametrize("write", stacks.WRITERS)
def test_no_cut_and_no_changed_byte_is_unsafe(tmp_path, write):
    data, rng = write(SMALL), random.Random(3)
    for size in range(len(data)):
        changed = bytearray(data)
        changed[size] = rng.choice([0, 0x7F, 0xFF, ord("9"), ord("-"), changed[size] ^ 1, rng.randrange(256)])
        saved(tmp_path, data[:size], f"cut{size}")
        saved(tmp_path, bytes(changed), f"changed{size}")
    totals = cells("profiles", "worker total", *sorted(tmp_path.iterdir()), "--quiet")
    # The first words of perf's text are a valid folded line.
    assert all(
        total <= 3
        for worker, total in totals
        if worker.startswith("cut") and (write != stacks.perf_script or int(worker[3:]) > 40)
    )
    run(tmp_path, "--quiet")


@pytest.mark.parametrize(
    "write", [stacks.folded, stacks.perf_script, stacks.rbperf_streaming, stacks.speedscope_evented]
)
def test_a_cut_gzip_keeps_only_whole_samples(tmp_path, write):
    profile = [(("main", f"f{number}", "leaf"), 1) for number in range(3000)]
    packed = gzip.compress(write(profile))
    path = saved(tmp_path, packed[: len(packed) * 3 // 4])
    found = functions(path)
    assert 0 < found["leaf"][0] < 3000
    assert found == expected_functions(profile[: found["leaf"][0]])
    assert notices(path) == {"input_cut_short": 1}


@pytest.mark.parametrize("write", [stacks.folded, stacks.speedscope_evented, stacks.pprof, stacks.stackprof])
def test_depth_has_no_limit(tmp_path, write):
    path = saved(tmp_path, write([(("a", "b") * 15_000, 2)]))
    assert functions(path) == {"a": (0, 2), "b": (2, 2)}
    assert "Hottest path" in run(path).out


def test_many_distinct_stacks(tmp_path):
    profile = [(("main", f"f{number // 300}", f"g{number % 300}"), 1) for number in range(30_000)] * 2
    path = saved(tmp_path, stacks.folded(profile))
    assert functions(path) == expected_functions(profile)
    assert "more memory than the limit" in run(path, "--memory", "300K", status=1).err


def test_units_are_never_added(tmp_path):
    saved(tmp_path, stacks.folded(SMALL), "a")
    saved(tmp_path, stacks.speedscope_sampled(SMALL, "bytes"), "b")
    assert functions(tmp_path) == expected_functions(SMALL)
    assert cells("notices", "worker kind", tmp_path) == [("b", "unit_differs")]
    assert "its unit is bytes" in run(tmp_path, "--strict", status=1).err


def test_notes_and_other_files_are_passed_over(tmp_path):
    saved(tmp_path, stacks.folded(SMALL))
    notes = saved(tmp_path, "epoch 1\nepoch 2\n", "notes.txt")
    saved(tmp_path, "took 1.5: fine\n", "log.txt")
    saved(tmp_path, '{"nodes": [], "frames": 3}', "graph.json")
    saved(tmp_path, b"\x04\x08{\x00", "cache.dump")
    saved(tmp_path, message((1, 7), (2, "model")), "weights.pb")
    assert run("table", "workers", tmp_path, "--format", "csv", "--columns", "worker").out.split() == [
        "worker",
        "profile",
    ]
    assert notices(tmp_path) == {}
    assert functions(notes) == {"epoch": (3, 3)}


# ---- Folded


def test_folded_quirks(tmp_path):
    lines = [
        "# a comment 5",
        "// another 5",
        "#",
        "",
        "#<Class:Foo>;step 2\t3",
        " a ; ;b  1.5 ",
        "7",
        "none 0",
        "no count",
    ]
    lines += [
        "hash<[u8; 32]>;x 1",
        "hash<[u8;x 1",
        "hash<[u8; 32]>; y 1",
        "f - a.rb:3 1",
        "f - a.rb:4 1",
        "g (b.py:9) 1",
        "h:12 1",
    ]
    path = saved(tmp_path, "\n".join(lines))
    assert dict(cells("stacks", "path self", path)) == {
        "#<Class:Foo>;step 2": 3,
        "a;b": 2,
        "[no stack]": 7,
        "hash<[u8: 32]>;x": 1,
        "hash<[u8;x": 1,
        "hash<[u8: 32]>;y": 1,
        "f - a.rb": 2,
        "g (b.py)": 1,
        "h:12": 1,
    }
    assert cells("lines", "name file line", path) == [
        ("f - a.rb", "a.rb", 3),
        ("f - a.rb", "a.rb", 4),
        ("g (b.py)", "b.py", 9),
    ]
    assert notices(path) == {"stack_malformed": 1}


def test_json_that_is_cut_after_a_number_is_not_folded(tmp_path):
    assert "in no format" in refusal(saved(tmp_path, '{"mode": "cpu", "interval": 100'))


def test_folded_line_over_the_limit(tmp_path):
    path = saved(tmp_path, gzip.compress(b"a;b 1\n" + b"c" * (65 << 20) + b" 1\n", 1))
    result = run("table", "functions", path, "--format", "csv", "--columns", "name")
    assert result.out.split() == ["name", "b", "a"]
    assert "byte 6: a line is longer than the limit of 64 MiB" in result.err


def test_folded_java_names_keep_their_semicolons(tmp_path):
    lines = ["Lex/App;::main;Lex/Db;::get->Lex/Key;::hash 1", "Lex/App;:x 2", "Lex/App;.run;main;::free;.L1 4"]
    assert functions(saved(tmp_path, "\n".join(lines))) == expected_functions(
        [
            (("Lex/App;::main", "Lex/Db;::get->Lex/Key;::hash"), 1),
            (("Lex/App", ":x"), 2),
            (("Lex/App;.run", "main", "::free", ".L1"), 4),
        ]
    )


@pytest.mark.parametrize(
    ("counts", "weights", "unit"),
    [
        ("6. 2.0 1.5e+03", [6, 2, 1500], "samples"),
        ("10 20 2.5", [10, 20, 3], "samples"),
        ("90000.4 80000.5 70000.1", [90000, 80001, 70000], "samples"),
        ("0.4 .4 2e-07", [400_000_000, 400_000_000, 200], "count"),
        ("11.4 12.6 3", [11_400_000_000, 12_600_000_000, 3_000_000_000], "count"),
    ],
)
@pytest.mark.parametrize("write", [stacks.folded, stacks.speedscope_sampled])
def test_fractions_are_rounded_only_where_that_is_harmless(tmp_path, write, counts, weights, unit):
    numbers = counts.split() if write is stacks.folded else map(float, counts.split())
    path = saved(tmp_path, write([(("main", name), count) for name, count in zip("abc", numbers)]))
    found = sorted(cells("functions", "name self unit", path))
    assert found == [(name, weight, unit) for name, weight in zip(["a", "b", "c", "main"], [*weights, 0])]
    assert notices(path) == ({"counts_scaled": 1} if unit == "count" else {})


def test_folded_lines_with_two_counts(tmp_path):
    path = saved(tmp_path, "main;parse 30 50\nmain;Worker 7 5\t10\nmain;gone 4 0\n")
    assert functions(path) == {"main": (0, 60), "parse": (50, 50), "Worker 7": (10, 10)}
    assert notices(path) == {"counts_paired": 1}


@pytest.mark.parametrize(
    "profile",
    [
        [(("main", "Worker 1"), 3), (("main", "Worker 2"), 4)],
        [*((("main", f"f{number} 1"), 2) for number in range(150)), (("main", "plain"), 1)],
    ],
)
def test_folded_names_that_end_in_a_number_are_no_counts(tmp_path, profile):
    path = saved(tmp_path, stacks.folded(profile))
    assert functions(path) == expected_functions(profile)
    assert notices(path) == {}


@pytest.mark.parametrize("gap", ["    ", "\t", " "])
def test_a_report_with_columns_is_not_folded(tmp_path, gap):
    rows = ["CENTRE MODULE entries %time %alloc", "main Main 1 12.5 30.1", "go;loop Main 5000 87.5 69.9"]
    assert "in no format" in refusal(saved(tmp_path, "\n".join(rows).replace(" ", gap)))


def test_folded_counts_may_be_aligned(tmp_path):
    assert functions(saved(tmp_path, "main;a       4\nmain;long   12\n"))["main"] == (0, 16)


# ---- perf


@pytest.mark.parametrize(
    ("header", "thread"),
    [
        ("db: 7 x 311/314 [001] 714.687512:    1003009 cpu-clock:u: ", ("db: 7 x", 311, 314)),
        ("[pool 0] 314 714.687512001: cycles:ppp: ", ("[pool 0]", None, 314)),
        ("              dd   314 [000] 1.000001: sched:sched_switch: prev_comm=dd", ("dd", None, 314)),
        ("v1.2: -1/-1 1.000001: ", ("v1.2:", None, None)),
        ("io worker 2 314 cpu-clock: ", ("io worker 2", None, 314)),
        ("mill 311/314 250000 cpu-clock: ", ("mill", 311, 314)),
        ("mill   314     250000 cpu-clock: ", ("mill", None, 314)),
    ],
)
def test_perf_headers(tmp_path, header, thread):
    path = saved(
        tmp_path, f"# captured on a machine\n{header}\n\t11d3 leaf+0x2a (/opt/mill)\n\t127b root (/opt/mill)\n"
    )
    assert cells("threads", "name pid tid", path) == [thread]
    assert cells("stacks", "path self", path) == [("root;leaf", 1)]


def test_perf_frames(tmp_path):
    frames = {
        "f(int, char) const+0x1 (/a/b.so (deleted))": "f(int, char) const",
        "g(int)": "g(int)",
        "Lorg/App;::run ([JIT app cache])": "Lorg/App;::run",
        "small (inlined)": "small",
        "[unknown] (/lib/libc.so.6)": "[libc.so.6]",
        "[unknown] ([kernel.kallsyms])": "[kernel.kallsyms]",
        "": "[unknown]",
    }
    text = "".join(f"a 1 1.000000: cycles: \n\tffab {frame}\n  file.c:12\n" for frame in frames)
    assert functions(saved(tmp_path, text)) == dict.fromkeys(frames.values(), (1, 1))


def test_perf_without_call_graphs_and_with_other_records(tmp_path):
    path = saved(
        tmp_path,
        "    a 1 1.000000:   5 cycles:  401136 grind+0x1 (/a)\n"
        "    a 1 1.000001: PERF_RECORD_MMAP2 1/1: [0x1(0x2) @ 0]: r-xp /a\n"
        "    a 1 1.000002: PERF_RECORD_LOST lost 12\n"
        "    a 1 1.000003:   5 page-faults:  401136 other (/a)\n"
        "    a 1 1.000004:   5 cycles: \n"
        "Warning:\n",
    )
    assert functions(path) == {"grind": (1, 1), "[no stack]": (1, 1)}
    assert notices(path) == {"other_events_skipped": 1, "samples_lost": 12, "stack_malformed": 1}
    assert "cycles was read, but not page-faults" in run(path).err


def test_perf_data_goes_through_the_users_perf(tmp_path):
    data = saved(tmp_path, b"PERFILE2" + bytes(100), "perf.data")
    tools = tmp_path / "tools"
    tools.mkdir()
    assert "Run `perf script -i FILE > out.perf`" in run(data, env={"PATH": tools}, status=1).err

    def fake_perf(status, text):
        script = f"import sys\nassert sys.argv[-1] == {str(data)!r}\nsys.stderr.write('no symbols\\n' * 20000)\n"
        saved(
            tools, f"#!{sys.executable}\n{script}sys.stdout.buffer.write({text!r})\nsys.exit({status})", "perf"
        ).chmod(0o755)

    fake_perf(0, stacks.perf_script(SMALL))
    assert functions(data, env={"PATH": tools}) == expected_functions(SMALL)
    fake_perf(3, stacks.perf_script(SMALL))
    assert "status 3: no symbols" in run(data, env={"PATH": tools}).err
    fake_perf(3, b"")
    assert "status 3: no symbols" in run(data, env={"PATH": tools}, status=1).err
    assert "only as a plain file" in refusal(saved(tmp_path, gzip.compress(data.read_bytes()), "perf.data.gz"))


def test_a_real_perf_data_reads_as_its_script_does(tmp_path):
    data = tmp_path / "perf.data"
    record = [
        "perf",
        "record",
        "-q",
        "-N",
        "-e",
        "cpu-clock:u",
        "-g",
        "-o",
        data,
        "--",
        sys.executable,
        "-c",
        "sum(range(10**7))",
    ]
    if not shutil.which("perf") or subprocess.run(record, capture_output=True).returncode:
        pytest.skip("perf is missing, or may not record here")
    script = subprocess.run(
        ["perf", "script", "-i", data], capture_output=True, check=True, env={"PATH": "/usr/bin:/bin"}
    )
    assert functions(data) == functions(saved(tmp_path, script.stdout))
    assert all(row["pid"] for row in table("threads", data))


# ---- rbperf


def test_rbperf_keys_and_order_of_fields(tmp_path):
    frame = message((1, -5), (2, 700), (3, 3))
    samples = [
        message((8, frame), (4, 7), (8, frame)),
        message((8, frame), (4, 8), (8, frame)),
        message((8, message((1, -5), (2, 9)))),
        b"",
    ]
    texts = [message((1, 700), (2, "old")), message((1, -5), (2, "a.rb")), message((1, 700), (2, "f"))]
    path = saved(tmp_path, b"rbperf\1\0" + message(*((8, each) for each in samples), *((9, each) for each in texts)))
    assert functions(path) == {"f - a.rb": (2, 2), "[unknown] - a.rb": (1, 1), "[no stack]": (1, 1)}
    assert cells("threads", "pid total", path) == [(None, 2), (7, 1), (8, 1)]
    assert notices(path) == {"name_missing": 1}


def test_rbperf_damage(tmp_path):
    good = message((7, message((2, "f"))))
    path = saved(tmp_path, records(b"", good, b"\x3a\x7f", good + message((6, 1)), good)[:-1])
    assert functions(path) == {"f": (2, 2)}
    assert notices(path) == {"input_cut_short": 1, "stack_malformed": 1, "stack_incomplete": 1}
    compact = stacks.rbperf_compact(SMALL)
    assert notices(saved(tmp_path, compact[:-2])) == {"input_cut_short": 1, "name_missing": 1}
    assert "before the names of its frames" in refusal(saved(tmp_path, compact[:30]))
    assert "was killed" in refusal(saved(tmp_path, compact[:8]))
    assert "its header is incomplete" in refusal(saved(tmp_path, records(b"abc")[:-1]))
    assert "no storage type 2" in refusal(saved(tmp_path, b"rbperf\2\0"))


# ---- pprof


def test_pprof_chooses_its_value(tmp_path):
    def chosen(types, *more):
        path = saved(tmp_path, stacks.pprof(SMALL[:1], types, lambda count: [count, -10 * count], more))
        return cells("functions", "self unit", path, "--match", "parse")[0]

    assert chosen([("samples", "count"), ("cpu", "milliseconds")]) == (2, "samples")
    assert chosen([("samples", "count"), ("cpu", "milliseconds")], (14, "cpu")) == (-20_000_000, "ns")
    assert chosen([("objects", "count"), ("space", "bytes")]) == (-20, "bytes")
    assert chosen([("objects", "count"), ("space", "bytes")], (14, "objects")) == (2, "count")


def test_pprof_inlining_and_code_without_symbols(tmp_path):
    inlined = message((1, 2**63), (4, message((1, 2))), (4, message((1, 1))))
    more = message((2, message((1, 50), (1, 2**63), (2, 4))), (4, inlined), (4, message((1, 50), (2, 9))))
    more += message((3, message((1, 9), (5, 5))), (6, "/lib/libm.so"))
    assert cells("stacks", "path self", saved(tmp_path, stacks.pprof(SMALL[:1]) + more))[0] == (
        "main;parse;[libm.so]",
        4,
    )


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        (message((2, message((1, 77), (2, 1)))), "a location that the file lacks"),
        (message((2, message((1, 1), (2, 1), (2, 1)))), "one value for each"),
        (message((4, message((1, 1), (4, message((1, 77)))))), "a function that the file lacks"),
        (message((5, message((1, 1), (2, 77)))), "a string that the file lacks"),
    ],
)
def test_pprof_errors(tmp_path, more, problem):
    assert problem in refusal(saved(tmp_path, stacks.pprof(SMALL) + more))


@pytest.mark.parametrize("time", [b"", message((9, 10**18))])
def test_concatenated_pprofs_are_refused(tmp_path, time):
    parts = [gzip.compress(stacks.pprof(profile) + time) for profile in (SMALL, [(("other",), 5)])]
    assert "concatenated" in refusal(saved(tmp_path, b"".join(parts)))


def test_event_chooses_the_value_of_a_pprof(tmp_path):
    path = saved(tmp_path, stacks.pprof(SMALL[:1], [("samples", "count"), ("cpu", "milliseconds")], lambda n: [n, 20]))
    assert cells("profiles", "event total unit", path, "--event", "cpu") == [("cpu", 20_000_000, "ns")]
    assert "no event heap, only samples, cpu" in run(path, "--event", "heap", status=1).err


def test_pprof_cut_before_its_names(tmp_path):
    assert "names of its frames are lost" in refusal(saved(tmp_path, stacks.pprof(SMALL)[:20]))


# ---- speedscope


def evented(*events):
    listed = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events]
    return {"events": listed, "endValue": 9, "unit": "microseconds", "type": "evented"}


def test_speedscope_rounds_and_closes(tmp_path):
    sampled = {"weights": [0.0000025, 0], "samples": [[], [0]], "type": "sampled", "unit": "milliseconds"}
    other = {**sampled, "unit": "bytes"}
    path = saved(
        tmp_path, stacks.speedscope_file("ab", evented(("O", 0, 1), ("O", 1, 2.0004), ("C", 1, 3)), sampled, other)
    )
    assert functions(path) == {"a": (7000, 8000), "b": (1000, 1000), "[no stack]": (3, 3)}
    assert notices(path) == {"span_never_ended": 1, "unit_differs": 1}


@pytest.mark.parametrize(
    ("profile", "problem"),
    [
        (evented(("O", 2, 1)), "out of range"),
        (evented(("O", 0, 2), ("C", 0, 1)), "earlier than"),
        (evented(("O", 0, 1), ("C", 1, 2)), "not open"),
        (evented(("O", 0, 1), *[("O", 1, 1)] * 300, ("C", 0, 2)), "far from the innermost"),
        ({"type": "sampled", "samples": [[0]], "weights": []}, "differ in number"),
        ({"type": "sampled", "samples": [[0]], "weights": [1, 2]}, "differ in number"),
        ({"type": "counted"}, "neither sampled nor evented"),
    ],
)
def test_speedscope_errors(tmp_path, profile, problem):
    assert problem in refusal(saved(tmp_path, stacks.speedscope_file("ab", profile)))


def sampled(*weights):
    return {"type": "sampled", "unit": "microseconds", "samples": [[0], [0, 1]], "weights": weights}


@pytest.mark.parametrize(
    ("profile", "found", "notice"),
    [
        (evented(("O", 0, 0), ("O", 1, 2), ("C", 0, 6), ("C", 1, 6)), {"a": (2000, 6000), "b": (4000, 4000)}, None),
        (
            evented(("O", 0, 0), ("O", 1, 2), ("C", 0, 6), ("C", 1, 7)),
            {"a": (2000, 6000), "b": (5000, 5000)},
            "profile_repaired",
        ),
        (
            evented(("O", 0, 0), ("C", 0, 5), ("O", 1, 4.999), ("C", 1, 8)),
            {"a": (5000, 5000), "b": (3000, 3000)},
            "duration_wrapped",
        ),
        (sampled(3, -0.00001), {"a": (3000, 3000)}, "duration_wrapped"),
        (sampled(2, 2, 2), {"a": (2000, 4000), "b": (2000, 2000)}, "profile_repaired"),
    ],
)
def test_speedscope_repairs(tmp_path, profile, found, notice):
    path = saved(tmp_path, stacks.speedscope_file("ab", profile))
    assert functions(path) == found
    assert notices(path) == ({notice: 1} if notice else {})


@pytest.mark.parametrize("write", [stacks.speedscope_sampled, stacks.stackprof, stacks.v8])
def test_a_second_profile_in_a_json_file_is_a_loss(tmp_path, write):
    path = saved(tmp_path, write(SMALL) + b"\n" + write(SMALL))
    assert functions(path) == expected_functions(SMALL)
    assert "concatenated" in run(path, "--strict", status=1).err


# ---- stackprof


def test_stackprof_without_raw_has_counts_but_no_stacks(tmp_path):
    counts = [("<main>", 0, 10), ("<main>", 0, 9), ("f", 6, 25), ("g", 2, 2), ("g", 2, 3)]
    frames = {
        n: {"name": name, "file": "a.rb", "samples": own, "total_samples": total}
        for n, (name, own, total) in enumerate(counts)
    }
    path = saved(tmp_path, json.dumps({"frames": frames, "mode": "cpu", "samples": 10}))
    assert functions(path) == {"<main> - a.rb": (0, 10), "f - a.rb": (6, 10), "g - a.rb": (4, 4)}
    assert table("stacks", path) == table("hot_path", path) == []
    assert notices(path) == {"total_too_low": 1}
    assert "several frames are named g - a.rb" in run(path).err
    assert "raw: true" in run("export", path, "--format", "folded", status=1).err


def test_stackprof_errors(tmp_path):
    assert "stackprof --json" in refusal(saved(tmp_path, b"\x04\x08{\x0c"))
    for raw, problem in [([1, 5, 1], "the frame 5"), ([3, 1, 1], "not a valid stack depth"), ([1, 1, -1], "negative")]:
        assert problem in refusal(saved(tmp_path, json.dumps({"mode": "cpu", "frames": {1: {}}, "raw": raw})))


# ---- V8


def test_v8_old_layout_nests_to_any_depth(tmp_path):
    node = '{"functionName": "", "url": "a.js", "lineNumber": 4, "hitCount": 1, "children": ['
    text = '{"head": {"functionName": "(root)", "children": [' + node * 5000 + "]}" * 5001 + ', "startTime": 1}'
    assert functions(saved(tmp_path, text)) == {"(anonymous:5) - a.js": (5000, 5000)}


@pytest.mark.parametrize(
    ("nodes", "problem"),
    [
        ([{"id": 2}], "the node 1, which the file lacks"),
        ([{"id": 1, "parent": 2}, {"id": 2, "parent": 1}], "its own callers"),
    ],
)
def test_v8_errors(tmp_path, nodes, problem):
    assert problem in refusal(saved(tmp_path, json.dumps({"nodes": nodes, "startTime": 0, "samples": [1]})))

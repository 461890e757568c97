"""Naming the frame to edit: calls of libraries, their findings, --focus and --hide, and flame graphs of both."""

import xml.etree.ElementTree as ET

import pytest

from support import stacks
from support.program import cells, run, table
from support.stacks import saved

FLAT = "".join(f"main;own{number} 20\n" for number in range(10))


def findings(tmp_path, text):
    return cells("findings", "kind subject at_stake_pct", saved(tmp_path, text))


def name_of(frame):
    return frame.replace(":7", "")


@pytest.mark.parametrize(
    ("caller", "callee"),
    [
        ("load - /app/views.py:7", "safe_load - /app/.venv/lib/python3.12/site-packages/yaml/__init__.py:9"),
        ("load (views.py:7)", "loads (json/__init__.py:3)"),
        ("Page#template - srv.rb:7", "Liquid::Template.parse - /var/lib/gems/3.1.0/gems/liquid-5/lib/template.rb:9"),
        ("Page#slug - srv.rb:7", "String#gsub - <cfunc>"),
        ("wanted - file:///app/a.js:7", "minimatch - file:///app/node_modules/minimatch/index.js:9"),
        ("pack - file:///app/a.js:7", "gzipSync - node:zlib"),
        ("core::parse - /app/log.cpp:7", "match - /usr/include/c++/12/bits/regex.h:9"),
        ("app::parse(int)", "bool std::regex_search<char const*>(char const*)"),
        ("app::read - src/main.rs:7", "serde_json::from_str - /home/u/.cargo/registry/src/x/serde_json-1/de.rs:9"),
        ("main.handle", "encoding/json.Unmarshal"),
        ("main.handle - /app/main.go:7", "github.com/a/b.Parse - github.com/a/b@v1.2.0/parse.go:9"),
        ("com.shop.Cart.total", "java.lang.String.format"),
        ("com/shop/Cart.total_[j]", "com/fasterxml/jackson/ObjectMapper.readValue_[j]"),
    ],
)
def test_the_call_of_a_library_is_found_in_each_language_across_roots(tmp_path, caller, callee):
    path = saved(tmp_path, f"{FLAT}a;{caller};{callee} 100\nb;c;{caller};{callee};memcmp 100\n")
    [row] = [row for row in table("library_calls", path) if row["caller"] == name_of(caller)]
    assert (row["total"], row["line"]) == (200, 7 if ":7" in caller else None)
    assert ("library_call", name_of(caller), 50) in cells("findings", "kind subject at_stake_pct", path)


def test_a_finding_names_the_line_and_its_command_shows_the_call(tmp_path):
    parse = "Template.parse - /gems/t/lib/t.rb:1"
    text = f"main - a.rb:1;page - a.rb:12;{parse} 150\nmain - a.rb:1;page - a.rb:30;{parse} 10\nmain - a.rb:2 40\n"
    path = saved(tmp_path, text)
    [finding] = table("findings", path)
    assert finding["message"] == "page (a.rb:12) spends 80% of 200 samples in calls to Template.parse."
    assert finding["command"] == "tracelode table library_calls PATH --match page"
    assert cells("library_calls", "line total", path, "--match", "page") == [(12, 160)]


def test_the_summary_never_skips_the_call_on_the_hottest_path(tmp_path):
    own = [f"own{number} - a.rb" for number in range(6)]
    frames = own + [f"lib{number} - /gems/t.rb" for number in range(12)]
    text = "".join(f"{';'.join(frames[:depth])} 20\n" for depth in range(9, 19))
    calls, path = run(saved(tmp_path, text)).out.split("Library calls")[1].split("Hottest path")
    assert "own5 - a.rb  lib0" in calls and "own5" in path and "lib0" in path and "own4" not in path


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("main;f;qsort 130\n", [("dominant_function", "qsort", 39.39)]),
        ("main;f;qsort 140\n", [("library_call", "f", 41.18)]),
        ("main;f;qsort 900\nmain;g;strlen 800\n", []),
        # A framework that calls back, one that is the whole program, and code without a name.
        ("main;std::each 110\nmain;std::each;std::next 110\nmain;std::each;visit 100\n", []),
        ("main;io.netty.Loop.run 300\nmain;io.netty.Loop.run;io.netty.Loop.read 300\n", []),
        ("python;_start;_PyEval_EvalFrame 300\npython;_start;PyObject_Call 300\n", []),
        ("java;enter_vm;io/netty/Loop.read_[j] 300\njava;enter_vm;io/netty/Loop.read_[j];write 300\n", []),
        ("main;f;[libz.so] 300\n", [("broken_stacks", "unnamed frames", None)]),
        ("(garbage collector) 45\n", []),
        ("(garbage collector) 200\n", [("garbage_collection", None, 50)]),
        ("main.f;runtime.mallocgc;runtime.gcAssistAlloc 50\n", [("garbage_collection", "main.f", 20)]),
        ("main;f;malloc 45\nmain;g;free 45\n", []),
        ("main;f;malloc 90\nmain;g;free 110\n", [("allocation", "f", 50)]),
        ("main;f;ns::Row::Row(ns::Row const&);__memmove_avx_unaligned_erms 200\n", [("allocation", "f", 50)]),
        ("main;f;<app::Index as core::clone::Clone>::clone 200\n", [("allocation", "f", 50)]),
        ("main;f;malloc;__lll_lock_wait 200\n", [("allocation", "f", 50)]),
        ("main;f;std::parse 100\nmain;f;std::parse;malloc 200\n", [("library_call", "f", 60)]),
        ("main;f;pthread_mutex_lock;__lll_lock_wait;futex_wait_[k] 50\n", [("lock_wait", "f", 20)]),
        ("f - a.rb;Thread::Mutex#synchronize - <cfunc> 50\n", [("lock_wait", "f - a.rb", 20)]),
        ("f - a.rb;Thread::Mutex#synchronize - <cfunc>;String#* - <cfunc> 50\n", []),
        (
            "main;f;malloc 400\nmain;g;pthread_mutex_lock 500\n",
            [("lock_wait", "g", 45.45), ("allocation", "f", 36.36)],
        ),
        # Threads that wait hide nothing, and the user's own `free` is no allocator.
        ("main;f;qsort 200\na;epoll_wait 300\nb;nanosleep 300\n", [("library_call", "f", 20)]),
        ("main;free - pool.c 60\nmain;malloc - pool.c 60\n", []),
    ],
)
def test_findings_and_their_healthy_twins(tmp_path, text, expected):
    assert findings(tmp_path, FLAT + text) == expected


def test_too_few_samples_and_bytes_name_no_call(tmp_path):
    assert findings(tmp_path, "main;f;qsort 99\n") == [("thin_profile", None, None)]
    path = saved(tmp_path, stacks.speedscope_sampled([(("f", "malloc"), 500)], "bytes"))
    assert cells("findings", "kind subject", path) == [("dominant_function", "malloc")]


def test_a_dominant_function_gets_its_line(tmp_path):
    [finding] = table("findings", saved(tmp_path, "m - a.py:1;f - a.py:8 150\nm - a.py:1;f - a.py:9 50\n"))
    assert "Line 8 has 75% of that." in finding["message"]


# ---- --focus and --hide

TREE = "a;parse;lib1;scan 5\nb;c;parse;parse;lib2 3\nb;draw 2\nlib1;lib2 1\n"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--focus", "parse"], "parse;lib1;scan 5\nparse;parse;lib2 3\n"),
        (["--focus", "scan", "--focus", "^dr"], "draw 2\nscan 5\n"),
        (["--hide", "lib"], "[hidden] 1\na;parse;scan 5\nb;c;parse;parse 3\nb;draw 2\n"),
        (["--focus", "parse", "--hide", "parse|scan"], "lib1 5\nlib2 3\n"),
    ],
)
def test_focus_and_hide_change_exports_and_tables_alike(tmp_path, options, expected):
    path = saved(tmp_path, TREE)
    assert run("export", path, "--format", "folded", *options).out == expected
    rows = cells("stacks", "path self", path, *options)
    assert sorted(f"{stack} {weight}" for stack, weight in rows) == expected.splitlines()


def test_focus_and_hide_say_when_they_cannot_apply(tmp_path):
    path = saved(tmp_path, TREE)
    assert "what --focus can match" in run(path, "--focus", "absent", status=1).err
    assert "--hide '('" in run(path, "--hide", "(", status=2).err
    spans = saved(tmp_path, '[{"ph":"X","name":"a","ts":1,"dur":1,"pid":1,"tid":1}]', "spans.json")
    assert "no sampled stacks" in run(spans, "--hide", "a", status=1).err


# ---- Flame graphs


def boxes(*arguments):
    """The depth, width, title and colour of each, from left to right."""
    frames = ET.fromstring(run("export", *arguments, "--format", "flamegraph").out).find("{*}g")
    top = int(frames[0].get("y"))
    return [
        ((int(box.get("y")) - top) // 18, float(box.get("width")[:-1]), box[0].text, box[1].get("fill"))
        for box in frames
    ]


def test_an_inverted_graph_starts_from_the_leaves(tmp_path):
    drawn = boxes(saved(tmp_path, "m;a;x 5\nm;b;x 3\nm;a 2\n"), "--inverted")
    assert [(depth, width, title.split()[0]) for depth, width, title, _ in drawn] == [
        (0, 100, "all"),
        (1, 20, "a"),
        (2, 20, "m"),
        (1, 80, "x"),
        (2, 50, "a"),
        (3, 50, "m"),
        (2, 30, "b"),
        (3, 30, "m"),
    ]


@pytest.mark.parametrize("options", [[], ["--inverted"]])
def test_a_differential_graph_shows_what_is_gone_and_what_grew(tmp_path, options):
    before, after = saved(tmp_path, "m;gone 4\nm;same 2\n", "a.txt"), saved(tmp_path, "m;new 2\nm;same 2\n", "b.txt")
    drawn = {title: (width, fill) for _, width, title, fill in boxes(after, "--baseline", before, *options)}

    def width_and_redness(title):
        width, fill = drawn[title]
        red, _, blue = bytes.fromhex(fill[1:])
        return width, (red > blue) - (red < blue)

    assert width_and_redness("gone (4 samples before, 0 samples after)") == (40, -1)
    assert width_and_redness("new (0 samples before, 2 samples after)") == (20, 1)
    assert width_and_redness("same (2 samples before, 2 samples after)") == (40, 0)


def test_a_baseline_needs_a_flame_graph_and_the_same_unit_and_is_never_replaced(tmp_path):
    path = saved(tmp_path, TREE, "a.txt")
    other = saved(tmp_path, stacks.speedscope_sampled([(("f",), 5)], "bytes"), "b.json")
    assert "only for flame graphs" in run("export", path, "-f", "folded", "--inverted", status=2).err
    assert "unit" in run("export", path, "-f", "flamegraph", "--baseline", other, status=1).err
    assert "not replaced" in run("export", other, "-f", "flamegraph", "--baseline", path, "-o", path, status=1).err
    assert path.read_text() == TREE


# ---- Rust's v0 names


def test_rust_names_are_demangled_and_bad_ones_kept(tmp_path):
    def reference(place):
        digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
        return f"B{digits[(place - 1) // 62]}{digits[(place - 1) % 62]}_"

    doubling, last = "INvC1a1fTuuE", 8  # each tuple holds the one before it twice
    for _ in range(60):
        doubling, last = f"{doubling}T{reference(last) * 2}E", len(doubling)
    kept = ["_RNvC3app9short", "_Run", f"_R{doubling}E", "_RNvMINvC1a1fFGzzzzzzzzz_EuEu1g"]
    text = "_RNvNtCs1234_3app5index6lookup - a.rs:3;_RNCNvC3app4main0B3_.llvm.42 1\n"
    path = saved(tmp_path, text + "".join(f"m;{name} 1\n" for name in kept))
    names = {name for name, _ in cells("functions", "name self", path)}
    assert names == {"app::index::lookup - a.rs", "app::main::{closure#0}", "m", *kept}

"""Exports of stacks, read back by us and opened by programs that we did not write."""

import gzip
import html
import json
import re
import shutil
import struct
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import stacks
from support.program import EXAMPLES, FIXTURES, ROOT, cells, run
from support.stacks import expected_functions, functions, random_profile, records, saved

RBPERF_PROTO = FIXTURES / "rbperf.proto"
PPROF_PROTO = Path("/usr/share/gocode/src/github.com/google/pprof/proto/profile.proto")
SPEEDSCOPE_SCHEMA = ROOT / "build/tools/node_modules/speedscope/dist/release/file-format-schema.json"
SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = ["</text><script>alert(1)</script>", 'a & b ]]> "c"', "bell\a\uffff"]

needs_protoc = pytest.mark.skipif(not shutil.which("protoc"), reason="protoc is missing")


def export(form, *args):
    return run("export", *args, "--format", form).raw


def protoc(action, proto, data):
    return subprocess.run(
        ["protoc", action, "-I", proto.parent, proto], input=data, capture_output=True, check=True
    ).stdout


def decoded(proto, kind, data):
    return " ".join(protoc(f"--decode={kind}", proto, data).decode().split())


def split_records(data):
    at = 8
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at)
        yield data[at + 4 : at + 4 + size]
        at += 4 + size


@pytest.mark.parametrize("form", ["folded", "pprof", "speedscope", "rbperf", "rbperf-streaming"])
def test_reads_back_to_the_same_functions(tmp_path, form):
    profile = random_profile(4)
    saved(tmp_path, stacks.perf_script(profile[:100]), "a")
    saved(tmp_path, stacks.pprof(profile[100:]), "b")
    saved(tmp_path, "f - a.rb:3;g (b.py:4);x - y - z 1\n" * 2 + "5\n", "c")
    expected = expected_functions([*profile, (("f - a.rb", "g (b.py)", "x - y - z"), 2), (("[no stack]",), 5)])
    data = export(form, tmp_path)
    assert functions("-", stdin=data) == expected
    assert export(form, tmp_path, "-j", 1) == data


@pytest.mark.parametrize("form", ["folded", "pprof", "speedscope"])
def test_spans_weigh_their_self_time(form):
    expected = {path: own for path, own in cells("regions", "path self_ns", EXAMPLES / "straggler", "--merge") if own}
    rows = cells("stacks", "path self unit", "-", stdin=export(form, EXAMPLES / "straggler"))
    assert {path: own for path, own, _ in rows} == expected
    assert {unit for _, _, unit in rows} == {"samples" if form == "folded" else "ns"}


def test_the_suffix_chooses_the_format(tmp_path):
    for name, form in [
        ("a.folded", "folded"),
        ("a.pb.gz", "pprof"),
        ("a.speedscope.json", "speedscope"),
        ("a.data", "rbperf"),
    ]:
        run("export", "-", "-o", tmp_path / name, stdin=b"a;b 1\n")
        assert cells("workers", "format", tmp_path / name) == [(form,)]


def test_folded_is_sorted_and_has_a_line_for_each_stack(tmp_path):
    profile = [*random_profile(5), (("x;y\nz",), 1), (("x:y z",), 2)]
    sums = Counter()
    for stack, count in profile:
        sums[";".join(name.replace(";", ":").replace("\n", " ") for name in stack)] += count
    lines = export("folded", saved(tmp_path, stacks.pprof(profile))).splitlines()
    assert lines == sorted(f"{path} {count}".encode() for path, count in sums.items())


def test_what_a_format_cannot_hold_is_refused(tmp_path):
    def refusal(form, source):
        err = run("export", source, "--format", form, "-o", tmp_path / "out", status=1).err
        assert not (tmp_path / "out").exists()
        return err

    negative = saved(tmp_path, stacks.pprof([(("a",), -3)]), "negative")
    assert "only single samples" in refusal("rbperf", EXAMPLES / "straggler")
    assert "over a billion" in refusal("rbperf-streaming", saved(tmp_path, "a;b 5000000000\n"))
    assert "negative weights" in refusal("flamegraph", negative)
    assert functions("-", stdin=export("pprof", negative)) == {"a": (-3, -3)}
    assert "neither stack samples nor spans" in refusal("speedscope", saved(tmp_path, '[{"ph":"i","ts":1,"name":"a"}]'))


@needs_protoc
def test_rbperf_to_rbperf_loses_no_field(tmp_path):
    header = 'type: 2 created_at: 1715366588 hostname: "web7" kernel: "6.1" version: "0.1" '
    header += 'extension: 1 period_ns: 1000000 event: "cpu" lost: 4'
    samples = [
        'time: 900 tid: 8 cpu: 3 pid: 7 comm: "ruby" incomplete: 1 '
        'frames { path: "a - b.rb" method: "<main>" line: 3 } '
        'frames { path: "c.rb" line: -1 } frames { method: "x - y" }',
        "",
        'time: 800 tid: -2 pid: 7 comm: "other" frames { path: "a - b.rb" method: "<main>" line: 4 } frames { }',
    ]
    original = records(
        protoc("--encode=Profile", RBPERF_PROTO, header.encode()),
        *(protoc("--encode=Sample", RBPERF_PROTO, sample.encode()) for sample in samples),
    )
    path = saved(tmp_path, original)
    assert cells("profiles", "event period_ns lost incomplete traced", path) == [("cpu", 1_000_000, 4, 1, True)]
    compact = saved(tmp_path, export("rbperf", path), "compact")
    text = decoded(RBPERF_PROTO, "Profile", compact.read_bytes()[8:])
    assert text.startswith(header.partition(" extension")[0])
    assert "keyed { path: 2 method: 3 line: 3 }" in text
    assert 'texts { key: 2 text: "a - b.rb" } texts { key: 3 text: "<main>" }' in text
    assert export("rbperf-streaming", path) == export("rbperf-streaming", compact) == original


@needs_protoc
def test_rbperf_has_valid_text_and_all_workers_losses(tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    for name in "ab":
        saved(folder, b"a 1 1.000000: cycles: \n\t1 bad\xff\n\na 1 1.000001: PERF_RECORD_LOST lost 3\n", name)
    run("export", folder, "--format", "rbperf-streaming", "-o", tmp_path / "out")
    header, first, _ = split_records((tmp_path / "out").read_bytes())
    assert decoded(RBPERF_PROTO, "Profile", header) == 'extension: 1 event: "cycles" lost: 6'
    assert decoded(RBPERF_PROTO, "Sample", first).endswith(r'frames { method: "bad\357\277\275" }')


@needs_protoc
@pytest.mark.skipif(not PPROF_PROTO.exists(), reason="pprof's profile.proto is missing")
def test_pprof_decodes_with_its_own_definition(tmp_path):
    data = gzip.decompress(export("pprof", saved(tmp_path, "f - a.rb:3;f - a.rb:4 5\n")))
    assert decoded(PPROF_PROTO, "perftools.profiles.Profile", data) == (
        "sample_type { type: 4 unit: 5 } sample { location_id: 2 location_id: 1 value: 5 } "
        "location { id: 1 line { function_id: 1 line: 3 } } location { id: 2 line { function_id: 1 line: 4 } } "
        "function { id: 1 name: 1 filename: 3 } "
        + " ".join(f'string_table: "{text}"' for text in ["", "f - a.rb", "f", "a.rb", "samples", "count"])
    )


def test_a_large_pprof_is_one_gzip_stream(tmp_path):
    profile = [((*(f"f{(number * depth) % 997}" for depth in range(40)), f"g{number}"), 1) for number in range(8000)]
    data = gzip.decompress(export("pprof", saved(tmp_path, stacks.folded(profile))))
    assert len(data) > 600_000
    assert functions("-", stdin=data) == expected_functions(profile)


@pytest.mark.skipif(not SPEEDSCOPE_SCHEMA.exists(), reason="speedscope's schema is missing")
def test_speedscope_fits_its_schema(tmp_path):
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads(SPEEDSCOPE_SCHEMA.read_text())
    for source in (EXAMPLES / "straggler", saved(tmp_path, "f - a.rb:3;g 2\nh 1\n3\n")):
        document = json.loads(export("speedscope", source))
        jsonschema.validate(document, schema)
    del document["profiles"][0]["weights"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, schema)


def test_speedscope_has_a_profile_for_each_thread_in_time_order(tmp_path):
    samples = [(1, "a"), (2, "b"), (1, "a"), (1, "b"), (1, "a")]
    text = "".join(f"app 1/{tid} 1.00000{at}: cycles: \n\t1 {name}\n" for at, (tid, name) in enumerate(samples))
    profiles = json.loads(export("speedscope", saved(tmp_path, text)))["profiles"]
    assert [(each["name"], each["samples"], each["weights"]) for each in profiles] == [
        ("app 1/1", [[0], [1], [0]], [2, 1, 1]),
        ("app 1/2", [[1]], [1]),
    ]


def test_flame_graph_has_each_stack_in_its_place(tmp_path):
    profile = [(("main", "b", "c"), 25), (("main", "a"), 50), (("main",), 24), (tuple(AWKWARD), 1)]
    boxes = ElementTree.fromstring(export("flamegraph", saved(tmp_path, stacks.pprof(profile)))).find(f"{SVG}g")
    places = {box.findtext(f"{SVG}text"): (float(box.get("x")[:-1]), float(box.get("width")[:-1])) for box in boxes}
    assert places == {
        "all": (0, 100),
        **dict.fromkeys([*AWKWARD[:2], "bell\\x07\ufffd"], (0, 1)),
        "main": (1, 99),
        "a": (1, 50),
        "b": (51, 25),
        "c": (51, 25),
    }
    assert boxes[-1].findtext(f"{SVG}title") == "c (25 samples, 25.0%)"


DRIVER = """<iframe src="flame.svg" width="1000" height="400" style="border: 0"></iframe><pre></pre><script>
onload = () => {
  const svg = frames[0].document, seen = {};
  const boxes = [...svg.querySelectorAll('#frames > svg')];
  const box = (name) => boxes.find((each) => each.querySelector('text').textContent === name).querySelector('rect');
  const widths = () => ['main', 'a', 'b', 'c'].map((name) => Math.round(box(name).getBoundingClientRect().width));
  const send = (target, type, more) => target.dispatchEvent(Object.assign(new Event(type, { bubbles: true }), more));
  seen.scripts = svg.querySelectorAll('script').length;
  seen.before = widths();
  send(box('b'), 'mouseover');
  seen.details = svg.getElementById('details').textContent;
  send(box('b'), 'click');
  seen.zoomed = widths();
  svg.getElementById('search').value = '^[bc]$';
  send(svg.getElementById('search'), 'input');
  seen.found = [svg.querySelectorAll('.found').length, svg.getElementById('matched').textContent];
  send(svg.documentElement, 'keydown', { key: 'Escape' });
  seen.after = [...widths(), svg.querySelectorAll('.found').length];
  document.querySelector('pre').textContent = JSON.stringify(seen);
};
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is missing")
def test_flame_graph_zooms_and_searches_in_chromium(tmp_path):
    profile = [(("main", "b", "c"), 10), (("main", "b"), 30), (("main", "a"), 50), (tuple(AWKWARD), 10)]
    run("export", saved(tmp_path, stacks.pprof(profile)), "-o", tmp_path / "flame.svg")
    options = "--headless --no-sandbox --disable-gpu --allow-file-access-from-files --dump-dom"
    options += " --disable-background-networking"
    command = [
        "chromium",
        *options.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path / 'user'}",
    ]
    page = subprocess.run(
        [*command, saved(tmp_path, DRIVER, "driver.html").as_uri()], capture_output=True, text=True, timeout=300
    )
    assert json.loads(html.unescape(re.search("<pre>(.*)</pre>", page.stdout)[1])) == {
        "scripts": 1,
        "before": [900, 500, 400, 100],
        "details": "b (40 samples, 40.0%)",
        "zoomed": [1000, 0, 1000, 250],
        "found": [2, "40.0% match"],
        "after": [900, 500, 400, 100, 0],
    }

"""What a report's file holds. tests/web has what the page makes of it."""

import gzip
import random
import re

from support.pages import Pack, contents_of, everything_in, lanes_of, packs_of
from support.program import EXAMPLES, run
from support.traces import kineto, op, span, step, write

STEP_US = 100_000


def report(*args, **options):
    return run("report", *args, "-o", "-", **options).out


def training(rank, steps=8, ops=4200, slow=5):
    chance = random.Random(rank)
    events, start = [], 0
    for number in range(steps):
        length = STEP_US + 500 * (number == slow)
        events.append(step(number, start, length))
        events += [
            op(f"op{i % 7}", start + 20 * i + 1, chance.randint(1, 19), salt=chance.random()) for i in range(ops)
        ]
        start += length
    return kineto(events, rank)


def test_a_small_run_is_there_whole(tmp_path):
    result = run("report", EXAMPLES / "straggler", cwd=tmp_path)
    assert "wrote report.html" in result.err and "max-size" not in result.err
    tables, workers = contents_of(packs_of((tmp_path / "report.html").read_text())["0/contents"])
    assert {"findings", "steps", "operators", "regions"} <= set(tables) and "kernels" not in tables
    assert workers == {"rank0": ("0", "whole"), "rank1": ("1", "whole")}


def test_the_file_is_the_same_on_any_number_of_threads(tmp_path):
    trace = write(tmp_path / "a.json", training(0, steps=6))
    assert report(trace, "-j", 1, "--max-size", "500K") == report(trace, "-j", 3, "--max-size", "500K")


def test_the_critical_path_is_drawn_in_every_step(tmp_path):
    chance = random.Random(1)
    ops = [(STEP_US * (i // 37) + 9 * (i % 37) + 1, chance.randint(1, 8), f"op{i % 7}") for i in range(5 * 37)]
    steps = [step(number, number * STEP_US, STEP_US) for number in range(5)]
    packs = packs_of(report(write(tmp_path / "a.json", kineto(steps + [op(n, at, us) for at, us, n in ops], 0))))
    assert lanes_of(packs["0/0/scene/0"])[-1] == [(at * 1000, (at + us) * 1000, name, 1) for at, us, name in ops]


def test_beyond_the_size_whole_steps_are_kept_from_the_slowest(tmp_path):
    for rank in range(2):
        write(tmp_path / f"rank{rank}.json", training(rank))
    result = run("report", tmp_path, "-o", "-", "--max-size", "800K")
    assert len(result.raw) <= 800 * 1024
    assert "complete for 0 of 2 workers and has only some steps of 2" in result.err
    packs = packs_of(result.out)
    for worker in "01":
        parts = Pack(packs[f"0/{worker}/parts"]).list("integer", "integer", "count")
        assert 1 <= len(parts) < 8 and parts[0][0] == 5 * STEP_US * 1000
        assert {count for _, _, count in parts} == {4201}
        assert sum(piece[3] == 1 for piece in lanes_of(packs[f"0/{worker}/scene/0"])[1]) == 4200


def test_tables_that_cannot_fit_keep_their_merged_rows_and_then_the_first(tmp_path):
    for rank in range(3):
        chance = random.Random(rank)
        write(tmp_path / f"w{rank}.json", [span(f"n{i}", i * 999, chance.randint(1, 999)) for i in range(4000)])
    refusal = run("report", tmp_path, "-o", "-", "--max-size", "10K", status=1)
    assert "more than --max-size" in refusal.err and not refusal.out
    least_bytes = int(float(re.search(r"takes ([\d.]+) MB", refusal.err)[1]) * 1e6)
    result = run("report", tmp_path, "-o", "-", "--max-size", f"{(least_bytes + 20_000) // 1024}K")
    assert len(result.raw) <= least_bytes + 20_000
    assert "only the merged rows" in result.err and "only the first rows" in result.err
    packs = packs_of(result.out)
    tables, _ = contents_of(packs["0/contents"])
    assert not tables["spans"] and tables["workers"]
    assert re.search(rb"room only for the first \d+ of the 4000 rows", gzip.decompress(packs["0/merged/spans"]))


def test_it_names_no_folder_of_this_machine(tmp_path):
    home = tmp_path / "home/some-login"
    events = [
        span(f"{home}/src/train.py(3): main", 0, 9, where=f"{home}/data"),
        span("/usr/lib/a.py", 1, 2),
    ]
    write(home / "runs/a/w.json", events)
    write(
        home / "runs/a/cut.json",
        '{"traceEvents": [{"ph": "X", "name": "a", "ts": 1, "dur": 1, "pid": 1, "tid": 1}, {"p',
    )
    page = report(home / "runs/a", env={"HOME": home}, cwd="/")
    text = everything_in(page)
    assert "~/src/train.py(3): main" in text and "~/data" in text and "/usr/lib/a.py" in text
    assert "some-login" not in text


def test_a_title_is_text():
    page = report(EXAMPLES / "straggler", "--name", "</title><script>alert(1)</script>")
    assert "<title>&#60;/title&#62;&#60;script&#62;" in page and "alert(1)</script>" not in page


def test_a_failure_leaves_no_file_and_an_input_is_not_replaced(tmp_path):
    trace = write(tmp_path / "in/a.json", [span("a", 0, 1)])
    assert "one of the inputs" in run("report", trace, "-o", trace, status=1).err
    run("report", write(tmp_path / "in/b.txt", "no trace\n"), "-o", tmp_path / "out.html", status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_standard_input_and_a_time_range():
    trace = training(0, steps=3, ops=10).encode()
    names = {piece[2] for piece in lanes_of(packs_of(report("-", "--step", 1, stdin=trace))["0/0/scene/0"])[0]}
    assert names == {"ProfilerStep#1"}


def test_diff_writes_a_page_and_still_gates(tmp_path):
    before, after = (
        write(tmp_path / f"{name}.json", [span("a", 0, length)]) for name, length in (("b", 10), ("a", 20))
    )
    run("diff", before, after, "--format", "html", "-o", tmp_path / "d.html", "--fail-above", 5, status=3)
    assert {"1/rows/diff", "0/rows/regions"} <= set(packs_of((tmp_path / "d.html").read_text()))
    assert "-o is for --format html" in run("diff", before, after, "-f", "csv", "-o", "x", status=2).err
    assert "one of the inputs" in run("diff", before, after, "-o", before, status=1).err


def test_a_saved_run_has_tables_and_no_timeline(tmp_path):
    run("save", EXAMPLES / "straggler", "-o", tmp_path / "saved")
    tables, workers = contents_of(packs_of(report(tmp_path / "saved"))["0/contents"])
    assert {"findings", "operators"} <= set(tables) and {depth for _, depth in workers.values()} == {"none"}

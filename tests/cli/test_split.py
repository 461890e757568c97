"""`whatif` for coupled models: against models that were run on the new split, and its answers to bad requests."""

import csv
import io
import itertools
import json
import random
import shlex

import pytest

from support.esmf import MS, coupled_run, summary_lines, write_lines, write_trace
from support.program import EXAMPLES, cells, run, table


def model(*groups):
    """Each group is its number of PETs, and the milliseconds that each of its components would take on one PET."""
    return coupled_run(
        [
            [{name: {"work": ms * MS // count} for name, ms in work.items()}] * 2
            for count, work in groups
            for _ in range(count)
        ]
    )


def earth(atm=12, ocn=4, wav=8):
    return model((atm, {"ATM": 2160, "MED": 720}), (ocn, {"OCN": 2880}), (wav, {"WAV": 720}))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return write_trace(tmp_path_factory.mktemp("whole") / "earth", earth())


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return write_trace(tmp_path_factory.mktemp("sample") / "earth", earth()[::4])


def split(*words):
    return json.loads(run("whatif", *words, "--format", "json").out)


def counts(*words):
    return list({row["group"]: row["pets_after"] for row in split(*words)}.values())


def text(*words):
    return " ".join(run("whatif", *words).out.split())


def test_prediction_is_what_the_new_split_takes(whole, tmp_path):
    rows = split(whole, "--total", 36)
    assert [(row["pets_before"], row["pets_after"], row["petlist_bounds"], row["pet_list"]) for row in rows] == [
        (12, 16, "ATM_petlist_bounds: 0 15", "[0-15]"),
        (12, 16, "MED_petlist_bounds: 0 15", "[0-15]"),
        (4, 16, "OCN_petlist_bounds: 16 31", "[16-31]"),
        (8, 4, "WAV_petlist_bounds: 32 35", "[32-35]"),
    ]
    assert (rows[0]["before_ns"],) == cells("stages", "total_ns", whole)[0]
    assert (rows[0]["after_ns"],) == cells("stages", "total_ns", write_trace(tmp_path, earth(16, 16, 4)))[0]


def test_text_has_the_lines_and_the_assumption(whole):
    out = run("whatif", whole, "--total", 36, env={"COLUMNS": 20}).out
    assert "\n  OCN_petlist_bounds: 16 31\n" in out and "\n  petList: [16-31]  # OCN\n" in out
    for words in ("on 24 PETs, predicted for 36", "falls from 1.44 s to 362 ms", "ATM + MED 12 16", "scales perfectly"):
        assert words in text(whole, "--total", 36)
    assert "rises from 1.44 s to 5.76 s" in text(whole, "--total", 3)
    result = run("whatif", whole, "--total", 36, "--format", "csv")
    assert [row["pets_after"] for row in csv.DictReader(io.StringIO(result.out))] == ["16", "16", "16", "4"]
    assert "scales perfectly" in result.err


def test_sample_with_its_real_counts_gives_what_the_whole_does(whole, sample):
    limits = ["--total", 50, "--min", "WAV=10", "--multiple", "ATM=6"]
    assert split(sample, "--pets", "MED=12,OCN=4", "--pets", "WAV=8", *limits) == split(whole, *limits)
    assert "The 6 recorded PETs stand for all 24" in text(sample, "--pets", "ATM=12,OCN=4,WAV=8")
    assert "add --pets ATM=COUNT,WAV=COUNT\n" in run("whatif", sample, "--pets", "OCN=4", status=1).err
    assert "No PET seems to be missing" in text(whole, "--pets", "WAV=80")


@pytest.mark.parametrize("name", ["whole", "sample"])
def test_the_findings_command_gives_the_split(request, whole, name):
    folder = request.getfixturevalue(name)
    (finding,) = table("findings", folder)
    program, command, _, *options = shlex.split(finding["command"])
    assert (program, command) == ("tracelode", "whatif")
    assert [row["petlist_bounds"] for row in split(folder, *options)] == [
        row["petlist_bounds"] for row in table("components", whole)
    ]


def test_split_is_the_best_of_all_within_the_limits(whole):
    chance = random.Random(5)
    names, work = ("ATM", "OCN", "WAV"), (2880, 2880, 720)
    for _ in range(12):
        total = chance.randint(36, 60)
        least, steps = [chance.randint(1, 8) for _ in names], [chance.randint(1, 5) for _ in names]
        allowed = [[n for n in range(low, total) if n % step == 0] for low, step in zip(least, steps)]

        def longest(sizes):
            return max(ms / size for ms, size in zip(work, sizes))

        options = [f"--min={name}={n}" for name, n in zip(names, least)]
        options += [f"--multiple={name}={n}" for name, n in zip(names, steps)]
        found = counts(whole, "--total", total, *options)
        assert all(size in sizes for size, sizes in zip(found, allowed))
        assert 0 <= total - sum(found) < min(steps)
        assert longest(found) == min(longest(sizes) for sizes in itertools.product(*allowed) if sum(sizes) <= total)


def test_components_on_the_same_pets_get_the_limits_of_both(whole):
    assert counts(whole, "--total", 40, "--multiple", "ATM=4,MED=6", "--min", "ATM=2,MED=13") == [24, 13, 3]
    assert "leave 2 of the 26 PETs unused" in text(whole, "--total", 26, "--multiple", "ATM=4,OCN=4,WAV=4")


def test_split_that_cannot_be_bettered_stays(tmp_path):
    write_trace(tmp_path, model((1, {"ATM": 100}), (2, {"OCN": 200}), (2, {"WAV": 2}), (1, {"ICE": 100})))
    assert counts(tmp_path, "--total", 6) == [1, 2, 2, 1]
    assert "stays at" in text(tmp_path, "--total", 6)
    assert counts(tmp_path, "--min", "ICE=2") == [1, 2, 1, 2]


def test_nested_components_are_counted_as_the_configuration_does(tmp_path):
    forecast = {"ATM": {"[fcst] Run 1": 90 * MS}, "MED": {"map": 10 * MS}}
    work = [forecast] * 3 + [{"ATM": {"[writer] Run 1": MS}}] + [{"OCN": {"mixing": 10 * MS}}] * 2
    pets = coupled_run([[work[pet // 4]] for pet in range(24)])
    words = [write_trace(tmp_path, pets[::4]), "--pets", "ATM=14,MED=12,OCN=10", "--min", "writer=2"]
    assert [(row["component"], row["part_of"], row["pets_before"], row["petlist_bounds"]) for row in split(*words)] == [
        ("fcst", "ATM", 12, "ATM_petlist_bounds: 0 21"),
        ("MED", "MED", 12, "MED_petlist_bounds: 0 19"),
        ("writer", "ATM", 2, None),
        ("OCN", "OCN", 10, "OCN_petlist_bounds: 22 23"),
    ]
    assert "fcst (in ATM) + MED 12 20" in text(*words)


def test_component_on_several_groups(tmp_path):
    pets = model((8, {"ATM": 800, "MED": 80}), (2, {"ATM": 20}), (4, {"OCN": 100}))
    write_trace(tmp_path, pets[::2])
    words = [tmp_path, "--pets", "ATM=10,MED=8,OCN=4"]
    assert [(row["component"], row["pets_before"], row["petlist_bounds"]) for row in split(*words)] == [
        ("ATM", 8, "ATM_petlist_bounds: 0 11"),
        ("MED", 8, "MED_petlist_bounds: 0 10"),
        ("ATM", 2, None),
        ("OCN", 4, "OCN_petlist_bounds: 12 13"),
    ]
    assert "ATM runs on several groups" in text(*words)
    assert counts(*words, "--min", "ATM=13,group2=3") == [10, 3, 1]
    assert table("findings", tmp_path)[0]["command"].endswith("--pets MED=8,group2=2,OCN=4")
    assert "give it at least 9" in run("whatif", tmp_path, "--pets", "MED=8,ATM=8", status=1).err


def test_component_that_would_not_be_one_range_gets_no_lines(tmp_path):
    write_trace(tmp_path, model((1, {"ATM": 9, "MED": 1}), (1, {"OCN": 9}), (1, {"WAV": 9, "MED": 1}), (1, {})))
    assert {row["petlist_bounds"] for row in split(tmp_path, "--total", 9)} == {None}
    assert all(words in text(tmp_path, "--total", 9) for words in ("no configuration lines", "run no component"))


def test_saved_run_and_several_runs(sample, tmp_path):
    words = ["--pets", "ATM=12,OCN=4,WAV=8", "--total", 36]
    run("save", sample, "-o", tmp_path / "a.tracelode")
    assert split(tmp_path / "a.tracelode", *words) == split(sample, *words)
    assert "all its workers" in run("whatif", tmp_path / "a.tracelode", "--rank", 0, *words).err
    result = run("whatif", sample, EXAMPLES / "straggler", *words, "--format", "json")
    assert json.loads(result.out) == split(sample, *words)
    assert "straggler is left out: there are no PETs to split" in result.err


@pytest.mark.parametrize("typed", ["atm=12, ocn=4, wav=8", "ATM = 12 OCN = 4 WAV = 8", " ATM=012;OCN=4;\r\nWAV=8,"])
def test_counts_as_people_type_them(sample, typed):
    assert split(sample, "--pets", typed) == split(sample, "--pets", "ATM=12,OCN=4,WAV=8")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--min ATM=20,OCN=4", 1, "at least 25 PETs (ATM 20, OCN 4, WAV 1), but the total is 24"),
        ("--total 2", 1, "at least 3 PETs"),
        ("--multiple ATM=7,MED=5", 1, "a multiple of 35, but the total is 24"),
        ("--min OCM=2", 1, "no component 'OCM'. There are: ATM, MED, OCN, WAV; did you mean 'OCN'?"),
        ("--multiple group4=2", 1, "no component 'group4'"),
        ("--pets ATM=24,MED=36", 1, "gives MED 36 PETs, but the other counts give it 24"),
        ("--pets OCN=2", 1, "4 of its PETs were recorded"),
        ("--pets ATM=10000000", 1, "the most is 10000000"),
        ("--host 0", 1, "give --total or --pets"),
        ("--total 30 --host 0.5", 2, "--total splits a coupled model's PETs and --host changes a replay"),
        ("--on 1 --min ATM=2", 2, "cannot be given together"),
        ("--total 0", 2, "--total needs a whole number"),
        ("--min ATM=2 --min ATM=3", 2, "both 2 and 3"),
        *((f"--pets={typed}", 2, "NAME=COUNT") for typed in ("", "ATM", "=3", "ATM=0", "ATM=1,152,OCN=4", "ATM=1.5")),
    ],
)
def test_impossible_requests(whole, words, status, message):
    result = run("whatif", whole, *words.split(), status=status)
    assert message in result.err and not result.out


def test_summary_file_cannot_be_split(tmp_path):
    summary = write_lines(tmp_path / "ESMF_Profile.summary", summary_lines(earth()))
    assert "does not say which PETs run what" in run("whatif", summary, "--total", 30, status=1).err

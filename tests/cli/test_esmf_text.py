"""ESMF's profiles, summaries and logs."""

import gzip
from itertools import zip_longest

import pytest

from support.esmf import MS, Pet, regions, spent, summary_lines, write_lines, write_trace
from support.program import cells, run


def pet_of(number, scale=1, **options):
    pet = Pet(number, **options)
    with pet.region("[ATM] RunPhase1"):
        pet.spend("step 2", (number + 1) * scale * MS)
        with pet.region("a name that overflows its column; 1 2.0"):
            pet.spend("inner", 1_234_567 * 1000 * MS)
    pet.spend("output", 100_000)
    return pet


def test_profile_is_of_the_pet_in_its_name(tmp_path):
    write_lines(tmp_path / "ESMF_Profile.0012", pet_of(12).table())
    write_lines(tmp_path / "renamed.txt", [*pet_of(0).table(), "", "  late 1 1.0 1.0 1.0 1.0 1.0"])
    assert regions(tmp_path) == spent(pet_of(0), pet_of(12))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.rstrip().encode(),
    ],
)
def test_however_it_was_saved(tmp_path, save):
    pets = [pet_of(number) for number in range(3)]
    (tmp_path / "ESMF_Profile.0").write_bytes(save("\n".join(pets[0].table()) + "\n"))
    (tmp_path / "ESMF_LogFile").write_bytes(save("\n".join(pets[1].log() + pets[2].log()[:-1]) + "\n"))
    assert regions(tmp_path, "--strict") == spent(*pets)


def test_one_log_follows_each_pet_separately(tmp_path):
    pets = [pet_of(number) for number in range(200)]
    lines = [line for each in zip_longest(*(pet.log() for pet in pets)) for line in (*each, "no line of a log")]
    log = write_lines(tmp_path / "ESMF_LogFile", lines)
    assert regions(tmp_path) == regions("-", stdin=log.read_bytes()) == spent(*pets)
    assert regions(tmp_path, "--rank", 7) == spent(pets[7])


def test_last_table_of_a_log_wins(tmp_path):
    write_lines(tmp_path / "PET3.ESMF_LogFile", pet_of(3, scale=9).log() + pet_of(3).log())
    write_lines(tmp_path / "PET4.ESMF_LogFile", pet_of(4).log()[:1])
    assert regions(tmp_path) == spent(pet_of(3))
    assert cells("notices", "worker kind", tmp_path) == [("3", "table_superseded")]


def test_wrapped_duration_reads_as_zero(tmp_path):
    write_lines(tmp_path / "p", [pet_of(0).table()[0], "  open 0 0.0000 18446743552.0000 -nan 18446743552.0000 0.0000"])
    assert regions(tmp_path) == {(0, "open"): (0, 0, 0, 0, 0)}
    assert cells("notices", "kind count", tmp_path) == [("duration_wrapped", 2)]


def test_first_source_of_each_pet_wins(tmp_path):
    write_trace(tmp_path / "traceout", [pet_of(0).finalize(), pet_of(1, full=False)])
    for number in range(3):
        write_lines(tmp_path / f"PET{number}.ESMF_LogFile", pet_of(number, scale=3).log())
    for number in range(2):
        write_lines(tmp_path / f"ESMF_Profile.{number}", pet_of(number, scale=2).table())
    assert regions(tmp_path) == spent(pet_of(0), pet_of(1, scale=2), pet_of(2, scale=3))


@pytest.mark.parametrize("cores", [False, True])
def test_summary_counts_only_if_it_names_a_pet_that_is_missing(tmp_path, cores):
    def step():
        return cells("balance", "workers mean_ns min_worker max_ns max_worker", tmp_path, "--match", "step 2")

    banner = ["********", "Some words", "********", ""]
    write_lines(tmp_path / "archived.123", banner + summary_lines([pet_of(n) for n in range(3)], cores))
    assert step() == [(3, 2 * MS, "0", 3 * MS, "2")]
    assert regions(tmp_path) == {}
    write_lines(tmp_path / "ESMF_Profile.0", pet_of(0).table())
    assert step() == [(3, 2 * MS, "0", 3 * MS, "2")]
    write_lines(tmp_path / "ESMF_Profile.2", pet_of(2).table())
    assert step() == [(2, 2 * MS, "0", 3 * MS, "2")]
    assert cells("workers", "worker", tmp_path) == [("0",), ("2",)]


@pytest.mark.parametrize("form", ["table", "log"])
def test_no_prefix_gives_a_wrong_figure(tmp_path, form):
    pet = pet_of(0)
    text = "\n".join(getattr(pet, form)()) + "\n"
    for size in range(len(text) + 1):
        (tmp_path / f"{size}").mkdir()
        (tmp_path / f"{size}" / "text").write_text(text[:size])
    assert regions(tmp_path) == spent(pet)
    assert set(cells("regions", "calls total_ns self_ns min_ns max_ns", tmp_path)) == set(spent(pet).values())
    assert "the file ends inside a row" in run(tmp_path / f"{text.index('output') + 30}").err


def test_every_prefix_of_a_summary_is_safe(tmp_path):
    text = "\n".join(summary_lines([pet_of(0), pet_of(1)]))
    for size in range(len(text) + 1):
        (tmp_path / f"{size}").mkdir()
        (tmp_path / f"{size}" / "text").write_text(text[:size])
    assert {workers for (workers,) in cells("balance", "workers", tmp_path)} == {2}
    run(tmp_path)


@pytest.mark.parametrize(("name", "form"), [("ESMF_Profile.0", Pet.table), ("ESMF_LogFile", Pet.log)])
def test_rows_after_a_garbled_one_are_not_lost_in_silence(tmp_path, name, form):
    lines = [line.replace("0.0010", "******") if "step 2" in line else line for line in form(pet_of(0))]
    write_lines(tmp_path / name, lines)
    assert "a line inside the table is not a valid row" in run(tmp_path, "--strict", status=1).err

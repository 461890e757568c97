"""The diagnosis of coupled models, and their `diff`."""

import json
import shlex

import pytest

from support.esmf import MS, Pet, coupled_run, summary_lines, write_lines, write_trace
from support.program import cells, run, table

STEPS = 6
CONVECTION = "[ESMF];[earth] RunPhase1;[ATM] RunPhase1;physics;convection"


def model(atm=6, ocn=2, ocean_ms=100, convection_ms=lambda pet, step: 20, extra=lambda pet: {}, **options):
    """ATM and ICE share the first PETs, and have 100 ms of work in a step."""

    def work(pet, step):
        if pet >= atm:
            return {"OCN": {"mixing": ocean_ms * MS}}
        regions = {"radiation": 60 * MS, "convection": convection_ms(pet, step) * MS, **extra(pet)}
        return {"ATM": regions, "ICE": {"melt": 20 * MS}}

    return coupled_run([[work(pet, step) for step in range(STEPS)] for pet in range(atm + ocn)], **options)


def slow_pet(pet, step):
    return 80 if pet == 2 else 20


def findings(*args):
    return cells("findings", "kind worker subject at_stake_ns", *args)


def test_balanced_run_has_no_finding(tmp_path):
    assert findings(write_trace(tmp_path, model())) == []
    assert cells("components", "better_count saving_ns petlist_bounds", tmp_path) == [(n, 0, None) for n in (6, 6, 2)]
    assert cells("stages", "stage total_ns driver", tmp_path) == [
        ("run", 606 * MS, "[earth] RunPhase1"),
        ("initialize", 50 * MS, None),
        ("finalize", 5 * MS, None),
    ]


def test_slow_component_gets_the_pets_that_it_needs(tmp_path):
    write_trace(tmp_path, model(atm=4, ocean_ms=400))
    assert cells("components", "component pets work_ns waiting_ns better_count petlist_bounds", tmp_path) == [
        ("ATM", "0-3", 480 * MS, 1806 * MS, 2, "ATM_petlist_bounds: 0 1"),
        ("ICE", "0-3", 120 * MS, 1806 * MS, 2, "ICE_petlist_bounds: 0 1"),
        ("OCN", "4-5", 2400 * MS, 6 * MS, 4, "OCN_petlist_bounds: 2 5"),
    ]
    assert cells("findings", "kind workers subject at_stake_ns", tmp_path) == [
        ("slow_component", "4-5", "[ESMF];[earth] RunPhase1;[OCN] RunPhase1", 1200 * MS)
    ]
    screen = run(tmp_path).out
    for text in (" OCN_petlist_bounds: 2 5\n", "Run phase  2.41 s", "+ ICE", "[OCN] RunPhase1;physics;mixing"):
        assert text in screen
    assert "-TO-" not in screen


def test_sample_of_the_pets_gets_no_bounds(tmp_path):
    write_trace(tmp_path, model(atm=8, ocn=4, ocean_ms=400)[::2])
    assert cells("components", "better_count petlist_bounds", tmp_path) == [(2, None), (2, None), (4, None)]
    (finding,) = table("findings", tmp_path)
    assert "put the real PET counts" in finding["advice"] and "from 2 to 4" not in finding["advice"]
    assert finding["command"] == "tracelode whatif PATH --pets ATM=8,OCN=4"


def test_component_in_two_groups_gets_one_range(tmp_path):
    work = [{"ATM": 10, "MED": 10}] * 3 + [{"OCN": 130, "MED": 20}, {"WAV": 30}, {}]
    pets = coupled_run([[{name: {"work": ms * MS} for name, ms in each.items()}] for each in work])
    assert cells("components", "component group petlist_bounds", write_trace(tmp_path, pets)) == [
        ("ATM", 1, "ATM_petlist_bounds: 0 0"),
        ("MED", 1, "MED_petlist_bounds: 0 3"),
        ("OCN", 2, "OCN_petlist_bounds: 1 3"),
        ("MED", 2, None),
        ("WAV", 3, "WAV_petlist_bounds: 4 4"),
        (None, 4, None),
    ]


@pytest.mark.parametrize("wait", ["halo", "MPI_Allreduce"])
def test_slow_pet_is_named_and_not_those_who_wait_for_it(tmp_path, wait):
    write_trace(
        tmp_path, model(ocean_ms=150, convection_ms=slow_pet, extra=lambda pet: {wait: 0 if pet == 2 else 60 * MS})
    )
    assert findings(tmp_path)[0] == ("slow_worker", "2", CONVECTION, 300 * MS)
    finding, *others = table("findings", tmp_path)
    assert "node0" in finding["message"]
    assert all(other["kind"] == "slow_component" for other in others)
    words = shlex.split(finding["command"])[1:]
    assert "convection" in run(*(tmp_path if word == "PATH" else word for word in words)).out


def test_waiting_inside_a_component_is_not_its_work(tmp_path):
    write_trace(tmp_path, model(extra=lambda pet: {"Leading Barrier": 70 * MS}))
    assert cells("components", "work_ns waiting_ns", tmp_path, "--match", "ATM") == [(480 * MS, 426 * MS)]


def test_ramp(tmp_path):
    write_trace(tmp_path, model(convection_ms=lambda pet, step: 70 - 10 * pet))
    assert findings(tmp_path) == [("ramp", "0", CONVECTION, 150 * MS)]


def test_serial_section(tmp_path):
    write_trace(tmp_path, model(extra=lambda pet: {"history": 60 * MS} if pet == 0 else {}))
    assert findings(tmp_path) == [("serial_section", "0", CONVECTION.replace("convection", "history"), 300 * MS)]


@pytest.mark.parametrize(
    ("full", "text"), [(True, "step 4, at the model's time 2030-01-01 03:00"), (False, "TRACE=ON")]
)
def test_one_slow_step(tmp_path, full, text):
    write_trace(tmp_path, model(convection_ms=lambda *call: 320 if call == (1, 3) else 20, full=full))
    assert findings(tmp_path) == [("slow_step", "1", CONVECTION, 250 * MS)]
    assert text in table("findings", tmp_path)[0]["message"]


def test_incomplete_pet_does_not_make_the_others_look_slow(tmp_path):
    pets = model(atm=2)
    del pets[1].events[len(pets[1].events) // 4 :]
    assert findings(write_trace(tmp_path, pets)) == []
    assert "without 1 incomplete PET" in run(tmp_path).out


def test_killed_run_is_diagnosed_and_called_partial(tmp_path):
    pets = model(convection_ms=slow_pet)
    for pet in pets:
        pet.events = [event for event in pet.events if event[1] < pet.now - 170 * MS]
    (finding,) = table("findings", write_trace(tmp_path, pets))
    assert (finding["kind"], finding["worker"]) == ("slow_worker", "2")
    assert "partial" in finding["message"]


def test_program_without_a_driver(tmp_path):
    pets = [Pet(number) for number in range(4)]
    for pet in pets:
        pet.spend("solve", (500 if pet.number == 3 else 100) * MS)
    assert findings(write_trace(tmp_path, [pet.finalize() for pet in pets])) == [
        ("slow_worker", "3", "solve", 300 * MS)
    ]
    assert table("components", tmp_path) == []
    assert "Whole run  500 ms" in run(tmp_path).out


def test_summary_alone_names_the_component_or_the_pet(tmp_path):
    summary = write_lines(tmp_path / "ESMF_Profile.summary", summary_lines(model(ocean_ms=400)))
    assert findings(summary) == [("slow_component", None, "[ESMF];[earth] RunPhase1;[OCN] RunPhase1", None)]
    assert cells("components", "component pet_count work_ns", summary)[0] == ("OCN", 2, 2400 * MS)
    assert "do not add up" in run(summary).out
    write_lines(summary, summary_lines(model(convection_ms=slow_pet)))
    assert findings(summary) == [("slow_worker", "2", CONVECTION, 300 * MS)]


@pytest.mark.parametrize("summed_up", [False, True])
def test_diff_puts_the_cause_before_those_who_wait(tmp_path, summed_up):
    before, after = write_trace(tmp_path / "before", model(atm=4)), tmp_path / "after"
    slower = model(convection_ms=slow_pet)
    write_lines(after, summary_lines(slower)) if summed_up else write_trace(after, slower)
    rows = json.loads(run("diff", before, after, "--format", "json").out)
    assert [(row["name"], row["change_ns"]) for row in rows if row["change_ns"] and row["name"]] == [
        (CONVECTION.partition(";")[2], 360 * MS)
    ]
    run("diff", before, after, "--fail-above", 59, status=3)
    run("diff", before, after, "--fail-above", 60)


def test_gate_does_not_pass_a_killed_run(tmp_path):
    killed = model()
    for pet in killed:
        del pet.events[len(pet.events) // 2 :]
    folders = write_trace(tmp_path / "before", model()), write_trace(tmp_path / "after", killed)
    assert "was killed" in run("diff", *folders, "--fail-above", 5, status=1).err

"""Figures in Android Runner's folders that cannot be taken as they stand."""

import pytest

from support.experiments import write
from support.program import cells, run

BATTERY = "Timestamp,BATTERY_PROPERTY_CURRENT_NOW,EXTRA_VOLTAGE\n"


def import_run(folder, profiler, **files):
    """The metrics of one run with these files, and the kinds of its notices."""
    done = '<run runId="0"><device>p</device><path>a</path><runCount>1</runCount></run>'
    write(folder / "progress.xml", f"<experiment><configHash>0</configHash><runsDone>{done}</runsDone></experiment>")
    for name, text in files.items():
        write(folder / f"data/p/a/{profiler}/{name}_X_2023.07.02_100000.csv", text)
    metrics = {metric: value for metric, value in cells("runs", "metric value", folder) if metric}
    return metrics, {kind for (kind,) in cells("notices", "kind", folder)}


@pytest.mark.parametrize(
    ("current", "voltages", "notices"),
    [
        (-500000, [4000] * 3, set()),
        (-500000, [4] * 3, {"voltage_rescaled"}),
        (-500000, [3.9, 4, 4.1], {"voltage_rescaled"}),
        (-500000, [4000000] * 3, {"voltage_rescaled"}),
        (-500000, [4000, 4, 4000], {"voltage_rescaled"}),
        (-250000, [8] * 3, {"voltage_rescaled"}),
        (500, [4] * 3, {"voltage_rescaled", "current_in_milliamps"}),
        (-500000, [4000, 0, 4000], {"battery_sample_invalid"}),
    ],
)
def test_two_watts_for_two_seconds_in_any_unit(tmp_path, current, voltages, notices):
    rows = "".join(f"{1000 * i},{current},{voltage}\n" for i, voltage in enumerate(voltages))
    metrics, found = import_run(tmp_path, "batterymanager", logcat=BATTERY + rows)
    assert [metrics[name] for name in ("energy_trapz_j", "energy_simple_j", "avg_power_w")] == pytest.approx([4, 4, 2])
    assert found == notices


def test_samples_without_current_do_not_decide_its_unit(tmp_path):
    rows = "0,0,4000\n1000,0,4000\n2000,-750000,4000\n"
    assert import_run(tmp_path, "batterymanager", logcat=BATTERY + rows)[0]["avg_power_w"] == pytest.approx(1)


@pytest.mark.parametrize(("start", "is_misread"), [(314856660755044, False), (27432918, True)])
def test_frames_from_the_wrong_columns_are_left_out(tmp_path, start, is_misread):
    end = 314856680755044
    frames = f"frame_start,frame_end,frame_time,is_delayed\n{start},{end},{end - start},True\n"
    assert import_run(tmp_path, "frametimes", frame_times=frames, delayed="delayed_frames_count\n1\n") == (
        ({}, {"frame_times_invalid"}) if is_misread else ({"frame_time_ns": 20e6, "delayed_frames": 1}, set())
    )


def test_columns_past_the_limit_are_a_loss(tmp_path):
    text = ",".join(f"m{i}" for i in range(1030)) + "\n" + ",".join("1" * 1030)
    assert import_run(tmp_path, "own", wide=text)[1] == {"metrics_capped"}
    run(tmp_path, "--strict", status=1)

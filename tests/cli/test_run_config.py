"""What `run` makes of a config, before it touches anything."""

import json
import shutil

import pytest

from support.experiments import HOOKS, write, write_config
from support.program import CORPUS, needs_corpus, run

NATIVE = {"type": "native", "devices": {"phone": {}}, "apps": ["a", "b"]}
LOCAL = {"type": "local", "subjects": {"a": "true", "b": ["true"]}}


def plan(config, columns, *options, **settings):
    rows = json.loads(run("run", config, "--dry-run", "--format", "json", *options, **settings).out)
    return [tuple(row[column] for column in columns.split()) if " " in columns else row[columns] for row in rows]


def test_the_plan_nests_device_subject_browser_and_repetition(tmp_path):
    keys = {"devices": {"z": {}, "y": {}}, "paths": ["U"], "apps": ["V"], "browsers": ["opera", "chrome"]}
    config = write_config(tmp_path, type="web", replications=2, **keys)
    assert plan(config, "device subject browser repetition") == [
        (d, s, b, r) for d in "zy" for s in "UV" for b in ("opera", "chrome") for r in (1, 2)
    ]
    assert plan(config, "run_id") == list(range(16))
    assert [file.name for file in tmp_path.iterdir()] == ["config.json"]


def test_orders_follow_the_seed(tmp_path):
    config = write_config(tmp_path, **NATIVE, repetitions=5, randomization=True, seed=42)
    assert plan(config, "run_id") == [0, 9, 5, 8, 6, 4, 7, 2, 1, 3]
    assert plan(config, "run_id", "--seed", 1) == [4, 2, 8, 1, 9, 3, 0, 6, 7, 5]
    subjects = plan(write_config(tmp_path, **LOCAL, seed=3), "subject")
    assert {tuple(subjects[i : i + 2]) for i in range(0, 20, 2)} == {("a", "b"), ("b", "a")}


def test_parameters_are_crossed_less_exclusions(tmp_path):
    config = write_config(
        tmp_path,
        type="local",
        subjects={"x{n}": "true", "=": "true"},
        parameters={"n": {"from": 0.1, "to": 0.3, "step": 0.1}, "m": ["p", True]},
        exclude=[{"n": 0.2}, {"subject": "=", "m": "p"}, {"m": True, "n": 0.1}],
        repetitions=1,
        order="sequential",
    )
    assert plan(config, "subject") == ["x0.1 m=p", "x0.3 m=p", "x0.3 m=true", "= n=0.3 m=true"]


@pytest.mark.parametrize(
    ("base", "keys", "message"),
    [
        (NATIVE, {"repetitons": 3}, "repetitons: there is no such key; did you mean 'repetitions'?"),
        (NATIVE, {"type": "nativ"}, "type: there is no 'nativ'; did you mean 'native'?"),
        (LOCAL, {"type": "benchmark"}, "type: 'benchmark' is none of: native, web, plugintest, local"),
        ({}, {"type": "shell", "profilers": {"stacks": {}}}, "type: 'shell' is none of"),
        (LOCAL, {"run_stopping_condition": {"post_request": {"origins": ["a.b"]}}}, "origins: 'a.b' is not an origin"),
        ({"type": "web"}, {"device": {}}, "device: there is no such key; did you mean 'devices'?"),
        (
            NATIVE,
            {"duration": "10s"},
            'duration: it must be a whole number of milliseconds, from 0 to a year, not "10s"',
        ),
        (NATIVE, {"duration": 1.5}, "not 1.5"),
        (NATIVE, {"repetitions": 0}, "repetitions: it must be a whole number from 1"),
        (NATIVE, {"randomization": "no"}, "randomization: it must be true or false"),
        (NATIVE, {"apps": "a"}, "apps: it must be a list"),
        (NATIVE, {"apps": ["a", "a"]}, "'a' is listed twice"),
        (NATIVE, {"apps": []}, "there is nothing to run"),
        (NATIVE, {"paths": ["x.apk"]}, "paths: there is no file 'x.apk'"),
        (NATIVE, {"devices": {"../x": {}}}, "'../x' cannot be the name of a folder"),
        (NATIVE, {"devices": {"p": {"logcat_buffer_size": 63}}}, "devices.p.logcat_buffer_size: it must be"),
        (NATIVE, {"devices": {"p": {"power_device": {}}}}, "devices.p.power_device.script_path: it is required"),
        (NATIVE, {"devices": {"p": {"root_disable_charging": True}}}, "usb_charging_disabled_file: it is required"),
        (NATIVE, {"devices_spec": "none.json"}, "devices_spec: there is no file 'none.json'"),
        (NATIVE, {"type": "web", "browsers": ["crome"]}, "did you mean 'chrome'?"),
        (NATIVE, {"profilers": {"Andriod": {}}}, "there is no Plugins/Andriod.py; the nearest is 'android'"),
        (NATIVE, {"profilers": {"Monsoon": {}}}, "profilers.Monsoon: the Monsoon power monitor is hardware"),
        (NATIVE, {"profilers": {"perfume_js": {"metrics": ["fpc"]}}}, "profilers.perfume_js.metrics: "),
        (NATIVE, {"profilers": {"stacks": {}}}, "that profiler is for experiments on this machine"),
        (
            NATIVE,
            {"profilers": {"android": {"sample_intervall": 1}}},
            "profilers.android.sample_intervall: there is no",
        ),
        (NATIVE, {"profilers": {"android": {"data_points": ["gpu"]}}}, "did you mean 'cpu'?"),
        (NATIVE, {"profilers": {"batterystats": {}}, "powerprofile_path": "config.json"}, "config.json: line 1: "),
        (NATIVE, {"scripts": {"before_runs": "x.py"}}, "did you mean 'before_run'?"),
        (NATIVE, {"scripts": {"after_run": "x.py"}}, "scripts.after_run: there is no file 'x.py'"),
        (NATIVE, {"scripts": {"interaction": [{"type": "monkeyreplay"}]}}, "type 'monkeyreplay' are not supported"),
        (NATIVE, {"run_stopping_condition": {"logcat_regex": {"regex": "("}}}, "it is not a valid regular expression"),
        (NATIVE, {"usb_handler": {"enable_command": "x"}}, "usb_handler.disable_command: it is required"),
        (
            LOCAL,
            {"baseline": "bb"},
            "baseline: 'bb' is neither a subject nor a parameter's NAME=VALUE; the nearest is 'b'",
        ),
        (LOCAL, {"subjects": {"a": []}}, "subjects.a: it must be a line for the shell, or a list of words"),
        (LOCAL, {"parameters": {"n": {"from": 2, "to": 1}}}, "parameters.n: the range must have"),
        (LOCAL, {"parameters": {"n": [1]}, "exclude": [{"n": 2}]}, "exclude[0].n: that is none of"),
        (LOCAL, {"profilers": {"x": {"plugin": ["./none"]}}}, "there is no program './none'"),
    ],
)
def test_a_fault_is_named_and_nothing_is_touched(tmp_path, base, keys, message):
    config = write_config(tmp_path, **{**base, **keys})
    assert message in run("run", config, status=1, env={"PATH": ""}).err
    assert not (tmp_path / "output").exists()


def test_an_unknown_key_is_a_warning(tmp_path):
    config = write_config(tmp_path, **NATIVE, comment="x", _apps=["c"])
    warnings = run("run", config, "--dry-run").err
    assert "comment: there is no such key, so it is ignored" in warnings
    assert "_apps: there is no such key, so it is ignored; the nearest is 'apps'" in warnings


def test_android_runners_other_types_launch_nothing(tmp_path):
    config = write_config(tmp_path, **{**NATIVE, "type": "custom"})
    assert "so nothing will be launched" in run("run", config, "--dry-run").err


def test_invalid_json_is_placed(tmp_path):
    config = write(tmp_path / "c.json", '{"type": "web",\n "type": "native"}')
    assert "c.json: line 2, column 7: invalid JSON: duplicate" in run("run", config, status=1).err
    write(tmp_path / "devices.json", '{"phone": 5}')
    assert (
        "devices.json: phone: it must be text"
        in run("run", write_config(tmp_path, **NATIVE), "--dry-run", status=1).err
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_may_come_from_windows(tmp_path, encoding):
    config = write_config(tmp_path, **NATIVE)
    config.write_bytes(config.read_text().replace("\n", "\r\n").encode(encoding))
    assert plan(config, "subject") == ["a", "b"]


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["--compare"],
        ["c.json", "--warmup", "1"],
        ["--compare", "true", "--profiler", "stack"],
        ["--resume", "x", "-o", "y"],
        ["--compare", "true", "--name", "a", "--name", "b"],
        ["--compare", "true", "false", "--name", "a", "--name", "a"],
        ["--compare", "true", "--name", " "],
        ["--compare", " ", "--name", "a"],
        ["--compare", "true", "--baseline", "2"],
        ["--compare", "true", "--baseline", "n=1"],
    ],
)
def test_wrong_usage(words, tmp_path):
    run("run", *words, status=2, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


@needs_corpus
def test_android_runners_configs_plan_their_runs(tmp_path):
    shutil.copytree(CORPUS / "android/configs", tmp_path / "c", copy_function=shutil.copyfile).chmod(0o755)
    for name in [
        *HOOKS,
        "aggregate_android",
        "aggregate_android_plugin",
        "aggregate_trepn",
        "../Plugins/AndroidPlugin",
    ]:
        write((tmp_path / f"c/Scripts/{name}.py").resolve(), "")
    write(tmp_path / "examples/perfetto/memory_perfetto.bin", "")
    counts = {"native-batterymanager": 2, "native-perfetto": 5, "native-performance": 4, "plugintest": 0}
    counts.update({"web-custom-plugin": 3, "web-root": 3, "made-web-awkward": 3})
    assert {name: len(plan(f"c/{name}.json", "run_id", cwd=tmp_path)) for name in counts} == counts
    assert [folder.split("/")[2] for folder in plan(tmp_path / "c/made-web-awkward.json", "folder")] == [
        "https-example-com-a-1-b-2",
        "https-example-com-it-s-error",
        "https-example-com-a-1-b-2-2",
    ]
    assert "profilers.trepn: Trepn is discontinued" in run("run", tmp_path / "c/web-trepn.json", status=1).err

"""`run` on Android: the real adb, against a test device on loopback."""

import contextlib
import hashlib
import http.client
import json
import re
import shutil
import signal
import threading
import urllib.request
import zipfile

import pytest

from support import pftrace
from support.adb_wire import Dropped, Server, free_port
from support.experiments import HOOKS, listed, start, traced_calls, values, wait_for, write, write_config, write_tracers
from support.phone import BATTERY_APP, BATTERY_FILE, CHARGING_FILE, Phone, capture
from support.program import CORPUS, EXAMPLES, FIXTURES, cells, needs_corpus, run
from support.results import read_csv

pytestmark = pytest.mark.skipif(not shutil.which("adb"), reason="there is no adb")
APPS = ["com.example.a", "com.example.b"]
ROOTED = {"root_disable_charging": "True", "charging_disabled_value": 0, "usb_charging_disabled_file": CHARGING_FILE}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("adb"))
    yield server
    server.stop()


class Lab:
    def __init__(self, server, folder):
        self.server, self.folder, self.out, self.phones = server, folder, folder / "out", {}
        self.env = {**server.env, "TRACELODE_SLEEP_SCALE": "0"}

    def add_phone(self, name="phone", **options):
        self.phone = self.phones[name] = Phone(**options)
        write(self.folder / "devices.json", json.dumps({name: phone.serial for name, phone in self.phones.items()}))
        return self.phone

    def configure(self, **keys):
        return write_config(self.folder, **{"type": "native", "devices": {"phone": {}}, "apps": APPS[:1], **keys})

    def run(self, status=0, **keys):
        return run("run", self.configure(**keys), "-o", self.out, env=self.env, status=status)

    def resume(self, status=0):
        return run("run", "--resume", self.out, env=self.env, status=status)


@pytest.fixture
def bare_lab(server, tmp_path):
    lab = Lab(server, tmp_path)
    yield lab
    for phone in lab.phones.values():
        server.adb("disconnect", phone.serial)
        phone.close()
        assert phone.refused == []


@pytest.fixture
def lab(bare_lab):
    bare_lab.add_phone()
    return bare_lab


def order(name):
    return (CORPUS / "android/order" / name).read_text().replace("(Experiment, Device)", "(Device)").splitlines()


@needs_corpus
def test_native_calls_come_in_android_runners_order(lab):
    lab.run(apps=APPS, repetitions=2, **write_tracers(lab.folder))
    assert traced_calls(lab.out) == order("native.txt")


@needs_corpus
def test_web_calls_come_in_android_runners_order(lab):
    lab.run(type="web", apps=[], paths=["https://example.com/a_b?x=1"], **write_tracers(lab.folder))
    assert traced_calls(lab.out) == order("web.txt")


@needs_corpus
def test_a_failure_and_its_resume_come_in_android_runners_order(lab):
    write(lab.folder / "fail-1", "")
    lab.run(status=1, apps=APPS, repetitions=2, **write_tracers(lab.folder))
    assert traced_calls(lab.out) == order("native-fails-in-run-2.txt")
    (lab.folder / "fail-1").unlink()
    lab.resume()
    assert traced_calls(lab.out) == order("native-resumed.txt")


def test_a_native_run_sends_these_commands(lab):
    lab.run(clear_cache=True, devices={"phone": {"device_settings_reqs": {APPS[0]: ["location_high_accuracy"]}}})
    assert lab.phone.said("logcat -G", "logcat -c", "dumpsys battery ", "settings put", "monkey", "am", "pm clear") == [
        "logcat -G 57344K",
        "dumpsys battery unplug",
        "logcat -c",
        "settings put secure location_providers_allowed +gps",
        "settings put secure location_providers_allowed +network",
        "monkey -p com.example.a 1",
        "am force-stop com.example.a",
        "pm clear com.example.a",
        "settings put secure location_providers_allowed -gps",
        "settings put secure location_providers_allowed -network",
        "dumpsys battery reset",
        "logcat -G 256K",
    ]
    assert values(lab.out, "battery_level_pct") + values(lab.out, "battery_celsius") == [62, 30.4]


@pytest.mark.parametrize(("api", "shell_v2"), [(22, False), (33, True)])
def test_a_url_reaches_the_device_as_one_word(bare_lab, api, shell_v2):
    phone = bare_lab.add_phone(api=api, shell_v2=shell_v2)
    urls = [
        "https://example.com/?a=1&b=2",
        "https://example.com/it's;error",
        "https://example.com/a/1/b/2",
        "x:$(a) `b`",
    ]
    bare_lab.run(type="web", apps=[], paths=urls)
    starts = [words for words in phone.commands if words[:2] == ["am", "start"]]
    assert [words[-1] for words in starts[1::2]] == urls
    assert ("about:blank" in starts[0], starts[1][5].endswith("IntentDispatcher")) == (api == 33, api == 33)
    assert phone.said("dumpsys battery ")[0].endswith("set usb 0" if api == 22 else "unplug")
    assert phone.said("pm clear") == []
    assert (bare_lab.out / "data/phone/https-example-com-a-1-b-2-2/chrome").is_dir()


def test_built_in_profilers_measure_and_leave_nothing(lab):
    before = lab.phone.condition()
    write(lab.folder / "trace.cfg", "buffers {}")
    profilers = {
        "Android": {"sample_interval": 20},
        "batterymanager": {"persistency_strategy": ["adb_log", "csv"]},
        "batterystats": {},
        "Frametimes": {"sample_interval": 20},
        "garbagecollection": {},
        "perfetto": {"config_file": "trace.cfg"},
    }
    lab.phone.files[BATTERY_FILE] = b"1,2,3\n"
    done = lab.run(repetitions=2, profilers=profilers, powerprofile_path=str(FIXTURES / "android/power_profile.xml"))
    assert lab.phone.condition() == before
    expected = {
        **{"cpu_pct": 40, "mem_kb": 5000, "energy_trapz_j": 4.64699, "avg_power_w": 1.08638},
        **{"energy_j": 104.4, "app_mah": 1.75, "gps_mah": 0.3, "screen_mah": 1.2 + 1 + 3.6},
        **{"frames": 3, "frame_time_ns": 20e6, "delayed_frames": 1, "past_deadline_frames": 2, "frames_missed": 2},
        **{"collections": 3, "paused_ns": 6830000, "total_ns": 1333000000},
    }
    assert {name: values(lab.out, name) for name in expected} == {k: pytest.approx([v, v]) for k, v in expected.items()}
    assert values(lab.out, "flashlight_mah") == []
    for warning in ("taken as mA", "not a measurement", "frames were missed"):
        assert done.err.count(warning) == 1
    data = lab.out / "data/phone/com-example-a"
    assert (data / "android/Aggregated.csv").read_text() == "android_cpu,android_mem\n40,5000\n"
    assert (data / "frametimes/all_frame_times.csv").read_text().split() == [
        "frame_time",
        *["10000000", "16000000", "34000000"] * 2,
    ]
    assert (
        data / "garbagecollection/all_garbage_collection_counts.csv"
    ).read_text() == "garbage_collection_count\n3\n3\n"
    assert [file.read_bytes() for file in (data / "perfetto").iterdir()] == [
        b"trace of buffers {}" + bytes(range(256)) * 40
    ] * 2
    rows = read_csv(lab.out / "Aggregated_Results_Batterymanager.csv")
    assert [(row["subject"], row["run"], row["Energy trapz (J)"][:7]) for row in rows] == [
        ("com-example-a", run_number, "4.64699") for run_number in "01"
    ]
    assert not [file for file in data.rglob("*") if ":" in file.name]


def rails_trace(*readings):
    """Each reading is a time in ms, and the microwatt-seconds of two rails."""
    polls = [pftrace.rails(values=[(0, ms, cpu), (1, ms, display)]) for ms, cpu, display in readings]
    return b"".join([pftrace.rails({0: "S2M_VDD_CPUCL2", 1: "DISP-1"}), *polls, pftrace.span("draw", 1, 5)])


def test_perfetto_gives_the_energy_of_power_rails(lab):
    before, configs = lab.phone.condition(), []
    trace = rails_trace((1000, 9_000_000, 50), (101_000, 10_000_000, 50), (201_000, 12_000_000, 1_000_050))
    lab.phone.trace_of = lambda config: configs.append(config.decode()) or trace
    done = lab.run(repetitions=2, profilers={"perfetto": {"sample_interval": 100}})
    assert lab.phone.condition() == before and "perfetto:" not in done.err
    expected = {"energy_j": 4, "avg_power_w": 0.02, "rail_s2m_vdd_cpucl2_j": 3, "rail_disp_1_j": 1}
    assert {name: values(lab.out, name) for name in expected} == {k: pytest.approx([v, v]) for k, v in expected.items()}
    for setting in ("collect_power_rails: true", "battery_poll_ms: 100", "sched_switch", 'apps: "com.example.a"'):
        assert setting in configs[0]
    assert cells("spans", "name calls", lab.out / "data/phone/com-example-a/perfetto") == [("draw", 1)] * 2


@pytest.mark.parametrize(
    ("trace", "warning", "power"),
    [
        (pftrace.span("draw", 1, 5), "has no power rails", []),
        (rails_trace((0, 5, 5), (90_000, 9, 4)), "decreased", []),
        (rails_trace((0, 5, 5)), "only once", []),
        (rails_trace((0, 5, 5), (90_000, 5, 5)), "did not change", []),
        (rails_trace((0, 5, 5), (90_000, 9, 9))[:-1], "cannot be read whole", []),
        (rails_trace((0, 0, 0), (1, 2000, 0)), "only part of a run", [2]),
    ],
    ids=["none", "reset", "once", "still", "cut", "part"],
)
def test_rails_that_cannot_tell_the_energy_give_none(lab, trace, warning, power):
    configs = []
    lab.phone.trace_of = lambda config: configs.append(config) or trace
    done = lab.run(duration=1100 if power else 0, profilers={"perfetto": {"data_points": ["power"]}})
    assert warning in done.err and b"ftrace" not in configs[0]
    assert values(lab.out, "energy_j") == [] and values(lab.out, "avg_power_w") == power


def test_what_is_missing_is_not_zero(lab):
    lab.phone.replies = {
        "dumpsys meminfo": "No process found for: com.example.a\n",
        "dumpsys gfxinfo": "No process found for: com.example.a\n",
        "pidof": ("", 1),
        "cat /proc/stat": ("Permission denied\n", 1),
        "dumpsys cpuinfo": "CPU usage from 9ms to 5ms ago:\n  80% 1/init\n9.5% TOTAL: 5% user\n",
    }
    done = lab.run(profilers={"android": {}, "frametimes": {}, "garbagecollection": {}})
    assert [row[1:] for row in cells("runs", "profiler metric value", lab.out) if row[0] != "conditions"] == [
        ("cpu_pct", 9.5)
    ]
    assert "whose window may lie before the run" in done.err


def test_batterymanager_keeps_the_voltage_live_and_warns_of_charging_and_heat(lab):
    lab.phone.replies = {
        "dumpsys battery": "  USB powered: true\n  status: 2\n",
        "dumpsys thermal": "Thermal Status: 2\n",
    }
    done = lab.run(profilers={"batterymanager": {"current_unit": "uA"}})
    assert lab.phone.said("dumpsys battery unplug") == []
    assert values(lab.out, "energy_trapz_j") == pytest.approx([4.64699e-3])
    assert "phone is charging" in done.err
    assert "throttled by heat" in done.out


@pytest.mark.parametrize(("voltage", "charge"), [("4", 1875), ("4.0", 1875000), ("4000000", 1875000), ("4000", 1875)])
def test_voltage_and_charge_may_come_in_any_unit(lab, voltage, charge):
    lab.phone.battery_log = re.sub(r",\d{4}\n", f",{voltage}\n", lab.phone.battery_log)
    lab.phone.replies = {
        "dumpsys batterystats": capture("batterystats.txt").replace("volt=4000", f"volt={voltage}"),
        "dumpsys battery": f"  level: 62\n  Charge counter: {charge}\n  voltage: {voltage}\n",
    }
    done = lab.run(profilers={"batterymanager": {}, "batterystats": {}})
    # 230 mA for 1 s, 285 for 1.5, 360 for 0.6 and 290 for 1, at 4 V.
    expected = {"energy_trapz_j": 4.654, "energy_j": 104.4, "battery_voltage_mv": 4000, "battery_charge_uah": 1875000}
    assert {name: values(lab.out, name)[0] for name in expected} == pytest.approx(expected)
    assert done.err.count("voltage is in V or uV") == (voltage != "4000")


@pytest.mark.parametrize("row", ["-200,0", "-200,400", "0,4000"])
def test_a_battery_that_measures_nothing_gives_no_energy(lab, row):
    lab.phone.battery_log = re.sub(r"-\d+,\d{4}\n", f"{row}\n", lab.phone.battery_log)
    assert "were left out" in lab.run(profilers={"batterymanager": {}}).err
    assert values(lab.out, "energy_trapz_j") == values(lab.out, "avg_power_w") == []


def test_resuming_refuses_a_changed_apk(lab):
    apk = write(lab.folder / "org.new.apk", "org.new")
    write(lab.folder / "fail-1", "")
    lab.run(status=1, apps=[], paths=[apk.name], repetitions=2, **write_tracers(lab.folder))
    (lab.folder / "fail-1").unlink()
    apk.write_text("org.newer")
    assert "org.new.apk has changed since earlier runs" in lab.resume(status=1).err
    apk.write_text("org.new")
    lab.resume()


@pytest.mark.parametrize(
    ("package", "keys"), [(APPS[0], {}), ("com.android.chrome", {"type": "web", "apps": [], "paths": ["http://a.b"]})]
)
def test_resuming_refuses_an_app_or_browser_that_was_updated(lab, package, keys):
    write(lab.folder / "fail-1", "")
    lab.run(status=1, repetitions=3, **keys, **write_tracers(lab.folder))
    (lab.folder / "fail-1").unlink()
    lab.phone.installs[package] = 2, b"newer"
    assert f"{package} on phone has changed since earlier runs" in lab.resume(status=1).err
    assert listed(lab.out) == [0]
    lab.phone.installs[package] = 3, b""
    lab.resume()


def test_files_are_installed_when_needed_and_removed(lab):
    before = lab.phone.condition()
    write(lab.folder / "old/org.new.apk", "org.new")
    write(lab.folder / "new/org.new.apk", "org.new")
    with zipfile.ZipFile(lab.folder / "org.parts.xapk", "w") as bundle:
        for name in ("base.apk", "config.en.apk", "icon.png"):
            bundle.writestr(name, "org.parts" if name.endswith("apk") else "x")
    lab.run(apps=[], paths=["old/org.new.apk", "new/org.new.apk", "org.parts.xapk"], repetitions=2)
    assert [words[2] for words in lab.phone.commands if words[0] == "cmd"] == [
        *["install", "uninstall"] * 2,
        *["install-create", "install-write", "install-write", "install-commit", "uninstall"],
    ]
    assert lab.phone.condition() == before


def test_a_file_that_is_not_named_after_its_package_is_an_error(lab):
    write(lab.folder / "app-debug.apk", "org.new")
    assert "there is no package app-debug" in lab.run(status=1, apps=[], paths=["app-debug.apk"]).err


def busy_experiment(lab, interaction):
    """It changes all it can on the device. The second run's interaction is the given code, unless there is `ok`."""
    write(lab.folder / "org.new.apk", "org.new")
    write(lab.folder / "trace.cfg", "x")
    write(
        lab.folder / "hook.py",
        f"""
        import os, time, paths
        def main(device, experiment):
            open(os.path.join(paths.OUTPUT_DIR, "left-%d" % time.time_ns()), "w").close()
            os.chdir(paths.CONFIG_DIR)
            if experiment.get_experiment()["runCount"] == 2 and not os.path.exists("ok"):
                open("reached", "w").close()
                {interaction}
        """,
    )
    return lab.configure(
        apps=[],
        paths=["org.new.apk"],
        repetitions=3,
        devices={"phone": {**ROOTED, "device_settings_reqs": {"org.new": ["location_gps_only"]}}},
        profilers={"batterymanager": {"persistency_strategy": ["csv"]}, "perfetto": {"config_file": "trace.cfg"}},
        scripts={"interaction": "hook.py"},
        usb_handler={
            "disable_command": f"touch '{lab.folder}/usb off'",
            "enable_command": f"rm '{lab.folder}/usb off'",
        },
    )


@pytest.mark.parametrize("ending", ["exception", "SIGINT", "SIGKILL"])
def test_however_it_ends_the_device_is_put_back_and_runs_are_kept(lab, ending):
    before = lab.phone.condition()
    config = busy_experiment(lab, "1 / 0" if ending == "exception" else "time.sleep(600)")
    with start(config, "-o", lab.out, env=lab.env) as process:
        wait_for((lab.folder / "reached").exists)
        if ending != "exception":
            assert lab.phone.files[CHARGING_FILE] == b"0\n"
            process.send_signal(getattr(signal, ending))
        errors = process.communicate()[1]
    assert listed(lab.out) == [0]
    if ending != "SIGKILL":
        assert process.returncode == 1
        assert ("ZeroDivisionError" if ending == "exception" else "interrupted") in errors
        assert "1 of 3 runs are done and kept" in errors
        assert lab.phone.condition() == before
        assert not (lab.folder / "usb off").exists()
    write(lab.folder / "ok", "")
    lab.resume()
    assert lab.phone.condition() == before
    assert len(values(lab.out, "energy_trapz_j")) == len(list(lab.out.rglob("left-*"))) == 3


def test_one_failed_step_of_the_clean_up_does_not_stop_the_others(lab):
    lab.phone.replies = {"dumpsys battery reset": ("no\n", 1), "am force-stop": ("no\n", 1)}
    done = run("run", busy_experiment(lab, "pass"), "-o", lab.out, env=lab.env, status=1)
    assert "while cleaning up: phone: `dumpsys battery reset` failed" in done.err
    assert (lab.phone.files, lab.phone.providers, "org.new" in lab.phone.packages) == (
        {CHARGING_FILE: b"1\n"},
        set(),
        False,
    )


def test_a_connection_that_is_lost_in_mid_command_is_a_failure(lab):
    def vanish():
        if len(lab.phone.said("monkey")) == 2:
            lab.phone.state = "offline"
            raise Dropped

    lab.phone.replies = {"monkey": vanish}
    assert "`monkey -p com.example.a 1`" in lab.run(status=1, repetitions=3).err
    assert listed(lab.out) == [0]


def test_a_device_that_stalls_is_given_up(lab):
    released = threading.Event()
    lab.phone.replies = {"monkey": lambda: str(released.wait())}
    assert "did not end within 3 s" in lab.run(status=1, adb_timeout=3000).err
    released.set()
    assert not lab.phone.is_unplugged


def test_what_is_not_there_is_named_before_any_run(bare_lab):
    lab = bare_lab
    lab.add_phone("locked", state="unauthorized")
    lab.add_phone().packages -= {BATTERY_APP}
    lab.server.adb("connect", lab.phone.serial)
    for keys, message in [
        ({"devices": {"phone": {}, "ABC": {}}}, "the device ABC (ABC) is not attached: adb lists 127.0.0.1"),
        ({"devices": {"locked": {}}}, "is unauthorized; allow USB debugging"),
        (
            {"type": "web", "browsers": ["opera"], "profilers": {"batterymanager": {}}},
            f"{BATTERY_APP} com.opera.browser",
        ),
    ]:
        assert message in run("run", lab.configure(**keys), env=lab.env, status=1).err
    assert lab.phone.said("monkey", "am", "dumpsys") == []
    assert "org.absent cannot be launched" in lab.run(status=1, apps=["org.absent"]).err


def test_each_device_is_loaded_once_and_the_server_may_be_restarted(lab):
    lab.add_phone("second")
    # Forgetting the devices is what a restart does to them; the tests' own server must stay.
    adb = write(lab.folder / "adb", '#!/bin/sh\ncase $1 in kill-server) exec adb disconnect;; esac\nexec adb "$@"\n')
    adb.chmod(0o755)
    keys = {"adb_path": "./adb", "reset_adb_among_runs": True, "randomization": True, **write_tracers(lab.folder)}
    lab.run(devices={"phone": {}, "second": {}}, repetitions=2, **keys)
    calls = traced_calls(lab.out)
    once = "profiler load(Device)", "profiler unload(Device)", *(f"script {HOOKS[i]}(Device)" for i in (0, -1))
    assert [calls.count(call) for call in once] == [2] * 4
    assert [(len(phone.said("monkey")), len(phone.links) > 2) for phone in lab.phones.values()] == [(2, True)] * 2


FOR_EVER = "import time\ndef main(device, experiment, **kwargs):\n    {}\n    time.sleep(600)\n"


@pytest.mark.parametrize(
    ("first", "script", "keys"),
    [
        ("pass", {"timeout": 100}, {}),
        ("pass", {"logcat_regex": r"GC freed \d+"}, {}),
        ("experiment.stop_run()", {}, {"duration": 600000, "run_stopping_condition": {"function": {}}}),
        ("pass", {}, {"duration": 600000, "run_stopping_condition": {"logcat_regex": {"regex": r"(?:GC) freed \d+"}}}),
    ],
)
def test_an_interaction_can_be_ended_early(lab, first, script, keys):
    write(lab.folder / "hook.py", FOR_EVER.format(first))
    lab.run(scripts={"interaction": [{"type": "python3", "path": "hook.py", **script}]}, repetitions=2, **keys)
    assert listed(lab.out) == [0, 1]


def test_a_post_request_ends_the_run_and_is_saved(lab):
    port = free_port()
    write(lab.folder / "hook.py", FOR_EVER.format(f"open({str(lab.folder / 'reached')!r}, 'w')"))
    config = lab.configure(scripts={"interaction": "hook.py"}, run_stopping_condition={"post_request": {"port": port}})
    with start(config, "-o", lab.out, env=lab.env) as process:
        wait_for((lab.folder / "reached").exists)
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/", b'{"load": 5}', {"Content-Type": "application/json"}
        )
        with contextlib.closing(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)) as reply:
            assert reply.status == 200
        assert process.wait() == 0
    (saved,) = (lab.out / "data/phone/com-example-a/http_post_request_payloads").glob("*.json")
    assert saved.read_text() == '{"load": 5}'


def send(port, method, origin):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, "/", origin, {"Origin": origin})
        reply = connection.getresponse()
        return reply.status, reply.getheader("Access-Control-Allow-Origin")


WEB = {"type": "web", "apps": [], "paths": ["http://user@Shop.example:80/cart?next=https://other.example"]}
STRANGERS = [
    *("https://other.example", "null", "http://shop.example.other.example", "http://shop.example:81"),
    *("http://ads.shop.example", "http://localhost:3000"),
]


@pytest.mark.parametrize(
    ("keys", "listed_origins", "allowed"),
    [
        (WEB, [], ["http://shop.example", "https://www.shop.example"]),
        (WEB, ["https://login.example:443/"], ["https://login.example"]),
        ({}, [], ["https://appassets.androidplatform.net", "https://localhost"]),
    ],
)
def test_only_the_page_under_test_may_post(lab, keys, listed_origins, allowed):
    port = free_port()
    write(lab.folder / "hook.py", FOR_EVER.format(f"open({str(lab.folder / 'reached')!r}, 'w')"))
    condition = {"post_request": {"port": port, **({"origins": listed_origins} if listed_origins else {})}}
    config = lab.configure(scripts={"interaction": "hook.py"}, run_stopping_condition=condition, **keys)
    with start(config, "-o", lab.out, env=lab.env) as process:
        wait_for((lab.folder / "reached").exists)
        refused = {send(port, method, origin) for origin in STRANGERS for method in ("POST", "OPTIONS")}
        asked = [send(port, "OPTIONS", origin) for origin in allowed]
        posted = send(port, "POST", allowed[0])
        if posted[0] != 200:
            process.terminate()
        errors = process.communicate()[1]
    assert (refused, asked, posted) == ({(403, None)}, [(200, origin) for origin in allowed], (200, allowed[0]))
    assert [file.read_text() for file in lab.out.rglob("http_post_request_payloads/*")] == allowed[:1]
    assert errors.count("a page from 'https://other.example' was refused") == 1


def perfume_report(**data):
    entries = [{"metricName": name, "data": value, "eventProperties": {}} for name, value in data.items()]
    return "{'perfumeResults':" + json.dumps(entries) + "}"


def run_pages(lab, posts, **parameters):
    """The hook stands in for the page. `posts` has a list of origins and bodies for each run."""
    port = free_port()
    hook = f"""
        import http.client
        def main(device, experiment, **_):
            for origin, body in {posts!r}[experiment.get_experiment()["runCount"] - 1]:
                connection = http.client.HTTPConnection("127.0.0.1", {port})
                connection.request("POST", "/", body, {{"Origin": origin}})
                connection.getresponse()
        """
    write(lab.folder / "page.py", hook)
    keys = {"scripts": {"interaction": "page.py"}, "profilers": {"Perfume_js": {"port": port, **parameters}}}
    return lab.run(**WEB, **keys, repetitions=len(posts), clear_cache=True).err


def test_perfume_js_takes_what_the_page_reports(lab):
    page, timing = "http://shop.example", {"fetchTime": 20.5, "headerSize": 300, "workerTime": None}
    network = {"downlink": 10, "effectiveType": "4g", "rtt": 50}
    errors = run_pages(
        lab,
        [
            [(page, perfume_report(fp=90, fcp=101.5, navigationTiming=timing, networkInformation=network, cls=0.25))],
            [(page, perfume_report(FCP=120)), ("https://other.example", perfume_report(fcp=1)), (page, "a beacon")],
            [],
            [(page, perfume_report(fcp=2)[:-9])],
        ],
        metrics=["fcp", "cls", "navigationTiming", "networkInformation"],
    )
    assert [row[1:] for row in cells("runs", "profiler run_id metric value", lab.out) if row[0] == "perfume_js"] == [
        (0, "fcp_ms", 101.5),
        (0, "cls", 0.25),
        (0, "fetch_ms", 20.5),
        (0, "header_bytes", 300),
        (1, "fcp_ms", 120),
    ]
    assert values(lab.out, "rtt_ms") == [50]
    (file,) = lab.out.rglob("networkInformation_results_*.csv")
    assert file.read_text() == "downlink,effectiveType,rtt\n10,4g,50\n"
    assert "posted nothing in a run" in errors and "way to 127.0.0.1, port" in errors
    assert "no valid JSON list" in errors and "several reports" not in errors
    assert "perfume_js: a page from 'https://other.example' was refused" in errors


def test_power_device_runs_before_the_device_is_touched(lab):
    power = {"script_path": "power.py", "py_path": "python3", "vout": 3.8, "serial_num": "23171"}
    write(lab.folder / "power.py", "import sys; sys.exit('no monitor is attached')")
    errors = lab.run(status=1, devices={"phone": {"power_device": power}}).err
    assert "phone: power_device: " in errors and "no monitor is attached" in errors
    assert lab.phone.commands == []
    write(lab.folder / "power.py", f"import sys; print(*sys.argv[1:], file=open({str(lab.folder / 'calls')!r}, 'a'))")
    lab.resume()
    assert ((lab.folder / "calls").read_text(), listed(lab.out)) == ("3.8 23171\n", [0])


def test_scripts_get_android_runners_device_and_modules(lab):
    write(lab.folder / "org.new.apk", "org.new")
    write(
        lab.folder / "hook.py",
        """
        import os, paths
        from AndroidRunner import Tests, util
        from AndroidRunner.Device import Device
        from AndroidRunner.Experiment import Experiment
        def main(device: Device, experiment: Experiment):
            os.chdir(paths.paths_dict()["CONFIG_DIR"])
            print("printing is harmless")
            assert str(device) == f"phone ({device.id}, Android 11, API level 30)"
            assert device.current_activity() == {"type": "standard", "name": "com.example.a2"}
            assert device.shell("cat /none") == "cat: /none: No such file or directory"
            device.install("org.new.apk")
            assert device.is_installed(["org.new", "org"]) == {"org.new": True, "org": False}
            device.uninstall("org.new")
            device.push("org.new.apk", "/sdcard/x")
            device.pull("/sdcard/x", "back")
            device.launch_activity("p", "A", data_uri="a&b c", force_stop=True)
            device.logcat_to_file("logs")
            assert len(device.logcat_regex("Explicit").splitlines()) == 2
            assert experiment.pre_installed_apps == util.load_json(paths.ORIGINAL_CONFIG_DIR)["apps"]
            assert experiment.get_experiment() == dict(runId="0", device="phone", path="com.example.a", runCount=1)
            return {"score": Tests.is_integer(7)}
        """,
    )
    assert "harmless" not in lab.run(scripts={"interaction": "hook.py"}).out
    assert (lab.folder / "back").read_text() == "org.new"
    assert ["am", "start", "-S", "-n", "p/A", "-d", "a&b c"] in lab.phone.commands
    assert values(lab.out, "score") == [7]
    assert len(list((lab.folder / "logs").iterdir())) == 1


def test_plugintest_lists_what_failed(lab):
    write(
        lab.folder / "Plugins/Half.py",
        """
        from .Profiler import Profiler, ProfilerException
        class Half(Profiler):
            def load(self, device):
                raise ProfilerException("no cable")
            def __getattr__(self, name):
                return lambda *args, **kwargs: None
        """,
    )
    assert "1 of the calls failed" in lab.run(status=1, type="plugintest", profilers={"Half": {}, "android": {}}).err
    report = (lab.out / "Test_results.txt").read_text()
    assert "no cable" in report
    assert report.count(": ok") == 19


def test_a_folder_that_android_runner_began_is_resumed(lab):
    config = lab.configure(repetitions=3, profilers={"android": {"data_points": ["cpu"]}})
    runs = [
        f'<run runId="{i}"><device>phone</device><path>{APPS[0]}</path><runCount>{i + 1}</runCount></run>'
        for i in range(3)
    ]
    digest = hashlib.md5(config.read_text().replace("\n", "").encode()).hexdigest()
    out = lab.folder / "output/2023.07.02_100000"
    progress = write(
        out / "progress.xml",
        f"<experiment><configHash>{digest}</configHash><outputDir>/elsewhere/</outputDir>"
        f"<runsToRun>{runs[0]}{runs[2]}</runsToRun><runsDone>{runs[1]}</runsDone></experiment>",
    )
    shutil.copy(config, out)
    data = out / "data/phone/com-example-a/android"
    write(data / "X_2023.07.02_100100.csv", "datetime,cpu\nMon,10\n")
    write(data / "X_2023.07.02_100200.csv", "datetime,cpu\nMon,99\n")
    run("run", "--progress", progress, env=lab.env)
    assert (listed(out), values(out, "cpu_pct")) == ([1, 0, 2], [10, 40, 40])
    assert (data / "Aggregated.csv").read_text() == "android_cpu\n30\n"
    assert [file.name for file in (out / "unfinished").rglob("*.csv")] == ["X_2023.07.02_100200.csv"]


def test_the_example_runs(lab):
    shutil.copytree(
        EXAMPLES / "experiments/android", lab.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("devices.json")
    )
    lab.phone.replies = {"input": "", "cat /proc/loadavg": "1.5 1 1\n"}
    lab.run(
        **{
            **json.loads((lab.folder / "config.json").read_text()),
            "apps": [],
            "repetitions": 1,
            "duration": 0,
            "time_between_run": 0,
        }
    )
    assert values(lab.out, "load") == [1.5, 1.5]
    assert len(read_csv(lab.out / "Aggregated_Results_Loadaverage.csv")) == 2


@needs_corpus
@pytest.mark.parametrize("name", ["pixel3", "galaxyj7-milliamps"])
def test_android_runners_own_folders_resume_to_its_aggregates(name, tmp_path):
    out = shutil.copytree(CORPUS / "android/results" / name, tmp_path / "output/x", copy_function=shutil.copyfile)
    for folder in [out, *out.rglob("*/")]:
        folder.chmod(0o755)
    for hook in HOOKS:
        write(tmp_path / f"Scripts/{hook}.py", "def main(): pass")
    file = out / "Aggregated_Results_Batterymanager.csv"
    theirs = sorted(float(row["Energy trapz (J)"]) * (1 if name == "pixel3" else 1000) for row in read_csv(file))
    run("run", "--resume", out, env={"PATH": "/usr/bin", "ANDROID_ADB_SERVER_PORT": "invalid"})
    assert sorted(float(row["Energy trapz (J)"]) for row in read_csv(file)) == pytest.approx(theirs, rel=1e-9)

"""Runs Android Runner's hook scripts, or one of its plugins, on tracelode's plugin protocol.

The build embeds this file in the program. It needs Python 3.6, and only the standard library.
"""

import contextlib
import csv
import importlib.machinery
import importlib.util
import json
import logging
import math
import numbers
import os
import re
import select
import shlex
import signal
import subprocess
import sys
import threading
import time
import traceback
import types
from collections import OrderedDict
from typing import Any, Dict, List, Optional, Tuple

# ruff: noqa: UP006, UP007, UP021, UP022, UP035, UP045
Message = Dict[str, Any]

PROTOCOL = 1
STATUS_MARK = "tracelode-status="
ADB_LIMIT_S = 1800


class AdbError(Exception):
    pass


class ConfigError(Exception):
    pass


class ProfilerException(Exception):
    pass


class Device:
    """It runs adb itself, so that threads and forks share no pipe. Without adb it is this machine."""

    def __init__(self, name: str, serial: str, adb: Optional[str]) -> None:
        self.name, self.id, self._program = name, serial, adb
        self.logger = logging.getLogger("Device")

    def _adb(self, *words: str) -> Tuple[int, str, str]:
        if not self._program:
            raise AdbError(f"there is no `adb {words[0]}` in a local experiment")
        return run_program([self._program, "-s", self.id, *words])

    def _must(self, *words: str) -> str:
        status, out, errors = self._adb(*words)
        if status != 0 or re.search(r"^Failure", out, re.MULTILINE):
            raise AdbError(f"adb {words[0]} failed on {self.name}: {(out + errors).strip()}")
        return out.rstrip()

    def shell(self, cmd: str) -> str:
        if not self._program:
            return "".join(run_program(["/bin/sh", "-c", cmd])[1:]).rstrip()
        # adb exits with 0 when the connection is lost half way, so only the mark shows that the command ended.
        joint = "\n" if re.search(r"[#\n]|[&;]\s*$|^\s*$", cmd) else "; "
        _, out, errors = self._adb("shell", f'{cmd}{joint}echo "{STATUS_MARK}$?"')
        marks = list(re.finditer(STATUS_MARK + r"\d+\n", out))
        if marks:
            return (out[: marks[-1].start()] + out[marks[-1].end() :] + errors).rstrip()
        if re.search(r"\b(exit|exec|reboot)\b", cmd) and not errors.startswith(("error:", "adb:")):
            return (out + errors).rstrip()
        raise AdbError(f"{self.name} did not finish `{cmd}`: {errors.strip() or 'the connection was lost'}")

    def get_version(self) -> str:
        return self.shell("getprop ro.build.version.release")

    def get_api_level(self) -> str:
        return self.shell("getprop ro.build.version.sdk")

    def get_app_list(self) -> List[str]:
        return re.findall(r"^package:(\S+)", self.shell("pm list packages"), re.MULTILINE)

    def is_installed(self, apps: List[str]) -> Dict[str, bool]:
        installed = self.get_app_list()
        return {app: app in installed for app in apps}

    def install(self, apk: str) -> None:
        if not os.path.isfile(apk):
            raise AdbError(f"there is no file {apk}")
        self._must("install", "-r", "-g", "-t", os.path.abspath(apk))

    def uninstall(self, name: str) -> None:
        self.shell("pm uninstall " + shlex.quote(name))

    def push(self, local: str, remote: str) -> str:
        return self._must("push", str(local), remote)

    def pull(self, remote: str, local: str) -> str:
        return self._must("pull", remote, str(local))

    def force_stop(self, name: str) -> None:
        self.shell("am force-stop " + shlex.quote(name))

    def clear_app_data(self, name: str) -> None:
        self.shell("pm clear " + shlex.quote(name))

    def launch_package(self, package: str) -> None:
        if "monkey aborted" in self.shell(f"monkey -p {shlex.quote(package)} 1"):
            raise AdbError(f"{package} cannot be launched on {self.name}")

    def launch_activity(
        self,
        package: str,
        activity: str,
        action: str = "",
        data_uri: str = "",
        from_scratch: bool = False,
        force_stop: bool = False,
    ) -> str:
        words = ["am", "start"] + ["-S"] * force_stop + ["-a", action] * bool(action) + ["-n", f"{package}/{activity}"]
        words += ["-d", data_uri] * bool(data_uri) + ["--activity-clear-task"] * from_scratch
        return self.shell(" ".join(map(shlex.quote, words)))

    def current_activity(self) -> Dict[str, Optional[str]]:
        recent = re.search(r"Recent #0.*", self.shell("dumpsys activity recents") if self._program else "")
        kind = recent and re.search(r"\btype=(\w+)", recent.group())
        name = recent and re.search(r"\b[AI]=(?:\d+:)?([\w.]+)", recent.group())
        return {"type": kind.group(1) if kind else None, "name": name.group(1) if name else None}

    def logcat_regex(self, regex: str) -> str:
        return "\n".join(line for line in self.shell("logcat -d").splitlines() if re.search(regex, line))

    def logcat_to_file(self, path: str) -> None:
        makedirs(path)
        name = f"{self.id.replace(':', '_')}_{time.strftime('%Y.%m.%d_%H%M%S')}.txt"
        with open(os.path.join(path, name), "w", encoding="utf-8") as file:
            file.write(self.shell("logcat -d") + "\n")

    def __str__(self) -> str:
        if not self._program:
            return self.name
        return f"{self.name} ({self.id}, Android {self.get_version()}, API level {self.get_api_level()})"


def run_program(argv: List[str]) -> Tuple[int, str, str]:
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, timeout=ADB_LIMIT_S
        )
    except subprocess.TimeoutExpired:
        raise AdbError(f"{argv[0]} did not end within {ADB_LIMIT_S} s") from None
    out, errors = (text.decode(errors="replace").replace("\r\n", "\n") for text in (done.stdout, done.stderr))
    return done.returncode, out, errors


class Browser:
    def __init__(self, name: str, package: str) -> None:
        self.name, self.package_name = name, package

    def to_string(self) -> str:
        return self.package_name


class Experiment:
    def __init__(self, request: Message, apps: List[str], outcome: int) -> None:
        self._request, self.pre_installed_apps, self._outcome = request, apps, outcome

    def get_experiment(self) -> Message:
        run = self._request["run"]
        current = {"runId": str(run["id"]), "device": self._request["device"]["name"], "path": run["subject"]}
        extras = {"browser": self._request.get("browser"), "parameters": run["parameters"]}
        return {**current, "runCount": run["count"], **{key: value for key, value in extras.items() if value}}

    def stop_run(self) -> None:
        finish_script(self._outcome, {"stopped": True})


class Profiler:
    def __init__(self, config: Message, paths: Dict[str, str]) -> None:
        self.logger = logging.getLogger(type(self).__name__)


def makedirs(path: str) -> None:
    os.makedirs(path, exist_ok=True)


def list_subdir(folder: str) -> List[str]:
    return sorted(name for name in os.listdir(folder) if os.path.isdir(os.path.join(folder, name)))


def load_json(path: str) -> Any:
    with open(path, encoding="utf-8-sig") as file:
        return json.load(file, object_pairs_hook=OrderedDict)


def write_to_file(filename: str, rows: List[Message]) -> None:
    with open(filename, "w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]) if rows else [], lineterminator="\n")
        table.writeheader()
        table.writerows(rows)


def is_integer(number: Any, minimum: int = 0) -> int:
    if not isinstance(number, int) or number < minimum:
        raise ConfigError(f"{number!r} is not a whole number of at least {minimum}")
    return number


def add_module(name: str, *members: Any, **values: Any) -> Any:
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update({member.__name__: member for member in members}, **values)
    parent, _, own_name = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], own_name, module)
    return module


def add_android_runner(paths: Dict[str, str], plugin_folders: List[str]) -> Any:
    """Registers the modules that scripts and plugins import, and returns `paths`."""
    module = add_module("paths", **paths)
    module.paths_dict = lambda: {name: getattr(module, name) for name in paths}
    add_module("AndroidRunner", __path__=[])
    add_module("AndroidRunner.Plugins", __path__=plugin_folders)
    add_module("AndroidRunner.Plugins.Profiler", Profiler, ProfilerException)
    add_module("Profiler", Profiler, ProfilerException)
    add_module("AndroidRunner.Adb", AdbError)
    add_module("AndroidRunner.Device", Device, AdbError)
    add_module("AndroidRunner.Experiment", Experiment)
    add_module("AndroidRunner.Tests", is_integer)
    add_module("AndroidRunner.util", write_to_file, list_subdir, load_json, makedirs, ConfigError)
    sys.path += [paths["CONFIG_DIR"], *plugin_folders]
    return module


def import_file(name: str, path: str, member: str) -> Any:
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    if not callable(getattr(module, member, None)):
        raise ConfigError(f"{path} does not define {member}")
    return getattr(module, member)


def failure() -> Message:
    """The exception in hand, with the lines of the user's code that led to it."""
    kind, value, trace = sys.exc_info()
    frames = [frame for frame in traceback.extract_tb(trace) if not frame.filename.startswith("<")]
    *context, what = traceback.format_exception_only(kind, value)
    where = "".join(traceback.format_list(frames[-8:]) + context).rstrip()
    return {"error": f"{what.strip()}\n{where}".rstrip().encode(errors="replace").decode().replace("\0", "")}


def metrics_in(result: Any) -> Message:
    items = result.items() if isinstance(result, dict) else ()
    found = {str(name): float(value) for name, value in items if isinstance(value, numbers.Real)}
    return {"metrics": {name: value for name, value in found.items() if math.isfinite(value)}} if found else {}


def send(fd: int, message: Message) -> None:
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
    with open(fd, "wb", closefd=False) as file:
        file.write(json.dumps(message).encode() + b"\n")


def finish_script(outcome: int, message: Message) -> None:
    send(outcome, message)
    os._exit(0)


class Lines:
    def __init__(self, fd: int) -> None:
        self.fd, self.held = fd, b""

    def is_ready(self) -> bool:
        return b"\n" in self.held or bool(select.select([self.fd], [], [], 0)[0])

    def take(self) -> Optional[Message]:
        """None at the end."""
        while b"\n" not in self.held:
            piece = os.read(self.fd, 65536)
            if not piece:
                return None
            self.held += piece
        line, _, self.held = self.held.partition(b"\n")
        message: Message = json.loads(line)
        return message


class Host:
    def __init__(self) -> None:
        # Scripts print freely, so the protocol moves to descriptors of its own.
        self.requests, self.replies = Lines(os.dup(0)), os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self.devices: Dict[str, Device] = {}
        self.scripts: Dict[str, Any] = {}

    def serve(self) -> None:
        for request in iter(self.requests.take, None):
            if request["call"] == "cancel":  # the script had ended already
                continue
            try:
                reply = self.answer(request)
            except BaseException:
                reply = failure()
            send(self.replies, reply)

    def answer(self, request: Message) -> Message:
        if request["call"] == "hello":
            return self.hello(request)
        if "run" in request:
            self.paths.OUTPUT_DIR = request["run"]["folder"]
        return self.run_script(request) if request["call"] == "run_script" else self.call_plugin(request)

    def hello(self, request: Message) -> Message:
        file = request.get("python_file")
        self.adb, self.apps = request["adb"], request.get("apps") or []
        self.paths = add_android_runner(request["paths"], [os.path.dirname(file)] if file else [])
        log = logging.FileHandler(os.path.join(self.paths.BASE_OUTPUT_DIR, "experiment.log"), encoding="utf-8")
        logging.basicConfig(
            level=logging.INFO, format="%(asctime)s %(name)s: %(message)s", datefmt="%Y-%m-%d %H:%M:%S", handlers=[log]
        )
        for path in request.get("scripts", []):
            if path not in self.scripts:
                self.scripts[path] = import_file(f"tracelode_script_{len(self.scripts)}", path, "main")
        if file:
            self.plugin_paths = self.paths.paths_dict()
            name = request["name"]
            self.plugin = import_file("AndroidRunner.Plugins." + name, file, name)(
                request["parameters"], self.plugin_paths
            )
        return {"protocol": PROTOCOL}

    def device_of(self, request: Message) -> Device:
        name, serial = request["device"]["name"], request["device"]["serial"]
        return self.devices.setdefault(name, Device(name, serial, self.adb))

    @staticmethod
    def web_keywords(request: Message) -> Message:
        if "browser" not in request:
            return {}
        return {"browser": Browser(request["browser"], request["app"]), "app": request["app"]}

    def call_plugin(self, request: Message) -> Message:
        call = request["call"]
        method = getattr(self.plugin, call)
        if call == "dependencies":
            return {"packages": list(method() or [])}
        if call == "collect_results":
            return metrics_in(method(self.device_of(request)))
        if call == "set_output":
            self.plugin_paths["OUTPUT_DIR"] = request["folder"]
            method(request["folder"])
        elif call == "aggregate_subject":
            method()
        elif call == "aggregate_end":
            method(request["folder"], request["file"])
        elif call in ("load", "unload"):
            method(self.device_of(request))
        else:
            app = {"app": request["app"]} if call == "start_profiling" and "app" in request else {}
            method(self.device_of(request), **(self.web_keywords(request) or app))
        return {}

    def call_script(self, request: Message, outcome: int) -> Any:
        main, hook = self.scripts[request["path"]], request.get("hook")
        if not hook:
            return main(None, *request["arguments"])
        device = self.device_of(request)
        arguments: List[Any] = []
        if hook in ("after_launch", "before_close"):
            arguments = [device.id, device.current_activity()]
        elif hook == "interaction":
            arguments = [Experiment(request, self.apps, outcome)]
        return main(device, *arguments, **self.web_keywords(request))

    def watch_logcat(self, request: Message, outcome: int) -> None:
        try:
            while not self.device_of(request).logcat_regex(request["logcat_regex"]):
                time.sleep(1)
            finish_script(outcome, {"ended_early": True})
        except Exception:
            finish_script(outcome, failure())

    def be_script(self, request: Message, outcome: int) -> None:
        try:
            os.setpgid(0, 0)
            os.close(self.requests.fd)
            os.close(self.replies)
            if request.get("logcat_regex"):
                threading.Thread(target=self.watch_logcat, args=(request, outcome), daemon=True).start()
            finish_script(outcome, metrics_in(self.call_script(request, outcome)))
        except SystemExit as leaving:
            finish_script(outcome, failure() if leaving.code else {})
        except BaseException:
            finish_script(outcome, failure())
        finally:
            os._exit(1)

    def run_script(self, request: Message) -> Message:
        """In a fork, so that it can be ended at any moment with all that it has started."""
        readable, writable = os.pipe()
        pid = os.fork()
        if not pid:
            self.be_script(request, writable)
        os.close(writable)
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        outcome = Lines(readable)
        if not self.requests.is_ready():
            select.select([readable, self.requests.fd], [], [], request.get("timeout_s") or None)
        reply = outcome.take() if outcome.is_ready() else {"ended_early": True}
        if reply is None or not reply.keys() <= {"metrics"}:  # a script that returned may leave servers behind
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
        os.close(readable)
        status = os.waitpid(pid, 0)[1]
        if reply is None:
            how = f"signal {os.WTERMSIG(status)}" if os.WIFSIGNALED(status) else f"status {os.WEXITSTATUS(status)}"
            return {"error": f"{request['path']} ended with {how}"}
        return reply


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    with contextlib.suppress(BrokenPipeError):
        Host().serve()
    os._exit(0)  # whatever threads a plugin has left

"""The page in Chromium and Firefox. The tests are in web/test; this writes their inputs and runs each as a case.

The tests of web/test/NAME.test.ts get what page_inputs/common.py writes, and page_inputs/NAME.py if there is one.
"""

import json
import os
import re
import runpy
import subprocess
from functools import cache

import pytest

from support.program import ASAN, CORPUS, ENVIRONMENT, RELEASE, ROOT, needs_corpus

TESTS = {
    name: path.name.split(".")[0]
    for path in sorted((ROOT / "web/test").glob("*.test.ts"))
    for name in re.findall(r'^test\(\s*"(.*?)",', path.read_text(), re.MULTILINE)
}


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def ask(request, tmp_path_factory):
    """Has one browser run a test, and fails as that does."""
    folder = tmp_path_factory.mktemp("inputs")

    @cache
    def write_inputs(subject):
        if (writer := ROOT / f"tests/web/page_inputs/{subject}.py").exists():
            runpy.run_path(writer)["write_inputs"](folder)

    write_inputs("common")
    subprocess.run([ROOT / "scripts/build-page", "--tools"], check=True)
    command = [ROOT / "scripts/drive-page", "runner", request.param, ASAN, RELEASE, folder]
    env = ENVIRONMENT | {
        name: os.environ[name] for name in ("CHROMIUM", "FIREFOX", "PATIENCE_MS") if name in os.environ
    }
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, text=True) as runner:

        def run(**asked):
            write_inputs(asked.get("subject", "common"))
            print(json.dumps(asked), file=runner.stdin, flush=True)
            failure = json.loads(runner.stdout.readline() or '"the runner has ended"')
            if failure:
                pytest.fail(failure, pytrace=False)

        yield run


@pytest.mark.parametrize("name", TESTS)
def test_in_browser(ask, name):
    ask(test=name, subject=TESTS[name])


@pytest.mark.parametrize(
    ("name", "views"),
    [
        ("job", ["Timeline", "Operators", "Kernels", "Devices", "Distributed", "Critical path", "Load balance"]),
        ("jax", ["Timeline", "Operators", "Devices"]),
        ("esmf", ["Timeline", "Flame graph", "Load balance"]),
        ("stacks/before", ["Flame graph", "Functions"]),
        ("experiment", ["Experiment"]),
    ],
)
def test_every_view_agrees_with_the_command_line(ask, name, views):
    ask(sweep=name, views=views)


@needs_corpus
@pytest.mark.parametrize(
    ("case", "views"),
    [
        ("torch-cpu-stacks", ["Operators", "Modules", "Memory"]),
        ("chrome-node", ["Timeline", "Flame graph"]),
        ("jax-tpu-v6e", ["Timeline", "Modules"]),
        ("esmf-text-summary", ["Load balance"]),
        ("esmf-slow-ocean", ["Load balance", "Timeline"]),
        ("stacks-pprof-go-cpu", ["Flame graph", "Functions"]),
    ],
)
def test_every_view_of_a_real_trace(ask, case, views):
    ask(sweep=str(CORPUS / case / "input"), views=views)

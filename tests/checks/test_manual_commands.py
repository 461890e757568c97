"""Every `tracelode` command line of the README, the manual and `--help` is run, beside the files that it names."""

import gzip
import os
import re
import shlex
import shutil
import signal
import subprocess
from contextlib import ExitStack

import pytest

from support import esmf, live, pickles, seeds, stacks, xspace
from support.archives import members_of, tar_of, zip_of
from support.experiments import write_config
from support.mixed import gpu_rank
from support.program import ENVIRONMENT, EXAMPLES, RELEASE, ROOT, run
from support.stores import WEED, seaweed
from support.traces import write

# test_guides.py runs the walk-throughs, whose commands build on each other.
MANUAL = [page for page in sorted((ROOT / "docs").rglob("*.md")) if page.parent.name != "guides"]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL]
PLACEHOLDERS = {
    r"^build/": "",
    r"git@example.org:team/reports.git": "site.git",
    r"\b(PATH(\.\.\.)?|BEFORE|AFTER)": "examples/straggler",
    r"--compare COMMAND\.\.\.": "--compare true",
    r"\bCOMMAND\b": "table",
    r"\bNAME\b": "steps",
    r"\bSQL\b": "'SELECT count(*) FROM events'",
    r"\bF\b": "folded",
    r"\bFILE\b": "out",
    r"\bSHELL\b": "bash",
    r"\bDIR\b": "output/2024.03.02_101500",
    r"\bEXPERIMENT.json": "config.json",
    r" \\?\| source": "",
    r"^tracelode run --compare ": "tracelode run --repetitions 2 --compare ",
    r"\b30s\b": "1s",
    r" python train.py": " python3 train.py",
}
SERVER_PID = "812"
BUSY_RUBY = "$stdout.sync = true; puts; loop { File.write('/dev/null', 'x' * 9999); 50_000.times { } }"


def commands_in(text):
    """Each is a line of a block, with any further lines of a quoted argument, or is quoted in a sentence."""
    in_blocks = "".join(re.findall(r"^```.*?\n(.*?)^```", text, re.M | re.S))
    lines = re.findall(r'^(?:\$ |  )?((?:build/)?tracelode (?:[^"\n]|"[^"]*")*)$', in_blocks, re.M)
    return [re.sub(r"\s+# .*", "", line) for line in lines] + re.findall(r"`(tracelode [^`]*)`", text)


def all_commands():
    if not RELEASE.exists():
        return []
    overview = run(program=RELEASE).out
    names = re.findall(r"^  (\w+)  ", overview.partition("Commands:")[2].partition("Examples:")[0], re.M)
    examples = "".join(run("help", name, program=RELEASE).out.partition("Examples:")[2] for name in names)
    found = {(page.name, line) for page in PAGES for line in commands_in(page.read_text())}
    found |= {("help", line) for line in commands_in(f"```\n{examples}```")}
    # A bare command's name is a mention, as in "what `tracelode run` writes".
    mention = re.compile(rf"tracelode ({'|'.join(set(names) - {'tables', 'help'})}|compat rbperf|summary -j 1)")
    return sorted((page, line) for page, line in found if not mention.fullmatch(line))


def handles(pid, number):
    return any(int(live.status_of(pid, key), 16) >> (number - 1) & 1 for key in ("SigCgt", "SigBlk"))


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stage")
    for name in (
        "examples/straggler",
        "runs/a",
        "runs/new",
        "runs/before",
        "runs/after",
        "baseline",
        "traces",
        "before",
        "after",
    ):
        shutil.copytree(EXAMPLES / "straggler", folder / name)
    for rank in range(7):
        write(folder / f"runs/llama/rank{rank}.pt.trace.json", gpu_rank(rank))
    llama = {f"logs/{name}": content for name, content in members_of(folder / "runs/llama").items()}
    write(folder / "run.tar.gz", gzip.compress(tar_of(llama)))
    for name in ("before", "after"):
        write(folder / f"{name}.zip", zip_of(members_of(folder / name)))
    write(folder / "train.py", "sum(i * i for i in range(5_000_000))\n")
    for name in ("model", "model/before", "model/after", "traceout"):
        esmf.write_trace(folder / name, esmf.coupled_run([[{"ATM": {"convection": esmf.MS}}] * 2] * 4))
    ufs = [{"ATM": {"[fv3_fcst] Run 1": esmf.MS}, "MED": {"map": esmf.MS}}, {"ATM": {"[wrtComp_01] Run 1": esmf.MS}}]
    ufs += [{name: {"step": esmf.MS}} for name in ("OCN", "ICE", "WAV")]
    esmf.write_trace(folder / "model/ufs", esmf.coupled_run([[work] for work in ufs]))
    xspace.write_xspace(folder / "logs/jax", xspace.gpu_capture())
    write(folder / "slow.sql", "SELECT max(dur_ns) FROM events")
    profiles = {"app.folded": stacks.folded, "perf.data": stacks.perf_script, "cpu.pb.gz": stacks.pprof}
    profiles |= {
        "rbperf-1.data": stacks.rbperf_compact,
        "before.data": stacks.rbperf_compact,
        "after.data": stacks.rbperf_compact,
        "app.json": stacks.speedscope_sampled,
        "CPU.1.cpuprofile": stacks.v8,
    }
    for name, writer in profiles.items():
        write(folder / name, writer([(("main", "parse"), 2)]).replace(b"app 7", b"io 7"))
    for name, make in {
        "release/.ninja_log": seeds.ninja,
        "job.prof": seeds.cprofile,
        "rank0.pickle": seeds.memory_snapshot,
        "train.sqlite": seeds.gpu_database,
        "app.pftrace": seeds.perfetto,
    }.items():
        write(folder / name, make()[0])
    pickles.write_job(folder / "dumps", [[pickles.collective("0", 1)]] * 2)
    write(folder / "import.rb", "2_000_000.times { }\n")
    write(folder / "numbers.txt", "1\n2\n")
    write(folder / "Makefile", "all clean:\n")
    for name in ("old", "new"):
        write(folder / name, "#!/bin/sh\n").chmod(0o755)
    write_config(folder, type="local", subjects={"a": "true"}, repetitions=2)
    run("run", "config.json", "-o", "output/2024.03.02_101500", cwd=folder, program=RELEASE)
    run("save", "examples/straggler", "-o", "straggler.tracelode", cwd=folder, program=RELEASE)
    subprocess.run(["git", "init", "-q", "--bare", folder / "site.git"], check=True)
    return folder


@pytest.fixture(scope="module")
def store(stage, tmp_path_factory):
    """The address of a server on loopback, which stands in for every bucket and host of the manual."""
    if not WEED:
        pytest.skip("there is no SeaweedFS")
    with seaweed(tmp_path_factory.mktemp("s3")) as server:
        for name, content in members_of(stage / "before").items():
            server.put(f"public/{name}", content)
            server.put(f"public/llama/run7/{name}", content)
        server.put("public/after.zip", (stage / "after.zip").read_bytes())
        yield server.url


def test_the_commands_are_found():
    assert len(all_commands()) > 100


@pytest.mark.parametrize(("page", "line"), all_commands())
def test_command_works(request, stage, tmp_path, page, line):
    for pattern, stand_in in PLACEHOLDERS.items():
        line = re.sub(pattern, stand_in, line)
    endpoints = {}
    if "://" in line:
        url = request.getfixturevalue("store")
        endpoints = {"AWS_ENDPOINT_URL": url, "STORAGE_EMULATOR_HOST": url, "HOME": str(tmp_path)}
        line = re.sub(r"\b(s3|gs)://[^/]+", r"\1://public", re.sub(r"https?://[^/]+", f"{url}/public", line))
        line = line.replace("…", "1")
    words = shlex.split(line)
    records = words[1] in ("record", "top", "snapshot") or "stacks" in words or "rbperf" in words[:3]
    for need in (
        (live.needs_ptrace, live.needs_perf, live.needs_breakpoints, live.needs_program("ruby")) if records else ()
    ):
        if need.args[0]:
            pytest.skip(need.kwargs["reason"])
    shutil.copytree(stage, tmp_path, dirs_exist_ok=True)
    endless = words[1] in ("serve", "top") or (words[1] == "record" and SERVER_PID in words and "-d" not in words)
    with ExitStack() as stack:
        if SERVER_PID in words:
            line = line.replace(SERVER_PID, str(stack.enter_context(live.started("ruby", "-e", BUSY_RUBY)).pid))
        process = subprocess.Popen(
            ["sh", "-c", f"exec {line}{' --port 0' if words[1] == 'serve' and '--port' not in words else ''}"],
            cwd=tmp_path / ("model" if page == "coupled-models.md" else ""),
            env={**ENVIRONMENT, **endpoints, "PATH": f"{RELEASE.parent}:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        stack.enter_context(live.ended_afterwards(process))
        if endless:
            assert process.stdout.readline()
            live.wait_until(lambda: handles(process.pid, signal.SIGTERM))
            process.terminate()
        said = process.communicate(timeout=120)[0]
    assert process.returncode == 0, said


def test_output_that_the_manual_shows_is_what_is_printed():
    shown = re.findall(
        r"^\$ tracelode (.*examples/.*)\n((?s:.*?))^```", "".join(page.read_text() for page in PAGES), re.M
    )
    assert shown
    for line, text in shown:
        assert text in run(*shlex.split(line), cwd=ROOT).out

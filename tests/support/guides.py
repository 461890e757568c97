"""Runs the commands of the README and the walk-throughs. As a program, it writes their present output into the pages.

In a `console` block, a line that starts with "$ " is a command, and the lines after it are all that it prints. In an
`sh` block of a walk-through, each `tracelode` command is run and its output is not shown. All must exit with 0.
"""

import gzip
import os
import re
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from support.job_simulator import Job, Run
from support.program import ENVIRONMENT, EXAMPLES, RELEASE, ROOT
from support.traces import write

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs/guides").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)

FIXED_JOB = Job(layers=12, layer_us=1000, op_us=150)
GPU_JOBS = {"before": replace(FIXED_JOB, loader_us=20_000, after_block=lambda rank: rank.item()), "after": FIXED_JOB}


def simulate_gpu_step():
    for name, job in GPU_JOBS.items():
        trace = re.sub(r'"NVIDIA [^"]*"', '"Simulated GPU"', Run(job).ranks[0].trace()).encode()
        path = EXAMPLES / f"gpu-step/{name}/trainer.pt.trace.json.gz"
        # Another zlib would pack the same trace differently.
        if not path.exists() or gzip.decompress(path.read_bytes()) != trace:
            write(path, gzip.compress(trace, mtime=0))


def printed_by(command, folder):
    done = subprocess.run(
        ["sh", "-c", command],
        cwd=folder,
        env={**ENVIRONMENT, "PATH": f"{RELEASE.parent}:{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout


def with_present_output(page):
    """The page's text, after its commands were run from top to bottom in one folder that has only the examples."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "examples").symlink_to(EXAMPLES)

        def run_block(block):
            if block[1] == "console":
                commands = re.findall(r"^\$ (.*)", block[2], re.M)
                return "```console\n" + "".join(f"$ {line}\n{printed_by(line, folder)}" for line in commands) + "```"
            if block[1] == "sh" and page != README:
                for line in re.findall(r"^tracelode .*", block[2], re.M):
                    printed_by(line, folder)
            return block[0]

        return BLOCK.sub(run_block, page.read_text())


if __name__ == "__main__":
    simulate_gpu_step()
    for page in PAGES:
        page.write_text(with_present_output(page))

"""Runs tests/scanner here, and built for 64-bit Arm under qemu."""

import platform
import shutil
import subprocess

import pytest

from support.program import ASAN, ROOT

CROSS_COMPILER = "aarch64-linux-gnu-gcc"
SCANNER = ["cursor", "record", "scanner", "scanner_neon", "scanner_scalar", "token"]
BASE = ["budget", "buffer", "heap", "error", "machine", "pages", "spill", "utf8", "vec"]


def agreeing(*command):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_scanners_of_this_cpu():
    assert agreeing(ASAN.parent / "tests/unit/compare_scanners")[-1] == "scalar"


@pytest.mark.skipif(platform.machine() == "aarch64", reason="NEON is this CPU's own scanner")
@pytest.mark.skipif(not shutil.which(CROSS_COMPILER), reason=f"there is no {CROSS_COMPILER}")
def test_neon(tmp_path):
    sources = [f"src/io/json/{name}.c" for name in SCANNER] + [f"src/base/{name}.c" for name in BASE]
    options = ["-O2", "-static", "-Wall", "-Werror", "-D_GNU_SOURCE", "-Isrc", "-o", tmp_path / "compare"]
    subprocess.run([CROSS_COMPILER, *options, "tests/scanner/compare.c", *sources, "-lm"], cwd=ROOT, check=True)
    assert agreeing("qemu-aarch64", tmp_path / "compare") == ["neon", "scalar"]

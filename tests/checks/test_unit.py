"""Runs the programs of tests/unit, as built with the address and undefined-behaviour sanitizers."""

import subprocess

import pytest

from support.program import ASAN, ROOT


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests/unit").glob("*_test.c")))
def test_unit(name, tmp_path):
    program = ASAN.parent / "tests/unit" / name
    done = subprocess.run([program], cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr

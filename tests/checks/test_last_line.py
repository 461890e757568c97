"""The last line of a test run, and the skips that CI accepts."""

import shutil
import subprocess
import sys

import pytest

from support.program import ROOT

SAMPLE = """import pytest
def test_passes(): pass
def test_skips(): pytest.skip("the trace has no memory events")
@pytest.mark.skipif(True, reason="there is no adb")
def test_lacks_a_tool(): pass
"""


@pytest.mark.parametrize(
    ("options", "status", "line"),
    [
        ([], 0, "1 passed, 0 failed, 2 skipped"),
        ([f"--expected-skips={ROOT}/tests/expected_skips.txt", "-n1"], 1, "1 passed, 1 failed, 1 skipped"),
    ],
)
def test_skips_are_counted_and_an_unexpected_one_fails(tmp_path, options, status, line):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    done = subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (status, line)

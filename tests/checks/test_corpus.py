"""Real traces against values from independent programs, where the corpus lies beside the project."""

import subprocess
import sys

import pytest

from support.program import ASAN, ENVIRONMENT, SHARED, needs_corpus


@needs_corpus
@pytest.mark.parametrize(
    ("cases", "checks"),
    [
        ("torch-*", "tables"),
        ("torch-*", "findings"),
        ("chrome-*", "tables"),
        ("stacks-*", "tables"),
        ("esmf-*", "tables"),
        ("esmf-*", "findings"),
        ("jax-*", "tables"),
        ("jax-*", "findings"),
        ("*", "events-csv"),
        ("*", "diff"),
    ],
)
def test_corpus(cases, checks):
    command = [sys.executable, SHARED / "check-corpus", ASAN, cases, "--only", checks]
    done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT)
    assert done.returncode == 0, done.stdout + done.stderr

"""The linters."""

import os
import subprocess

import pytest

from support.program import ROOT

UNITS = sorted(str(path.relative_to(ROOT)) for folder in ("src", "tests") for path in (ROOT / folder).rglob("*.c"))
TIDY_SHARES = 8


def lint(tool, *files):
    command = [ROOT / "scripts/lint", "--only", tool, *files]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "JOBS": "1"})
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("tool", ["clang-format", "ruff", "mypy", "shellcheck", "prettier", "tsc", "eslint"])
def test_linter_finds_nothing(tool):
    lint(tool)


@pytest.mark.parametrize("share", range(TIDY_SHARES))
def test_clang_tidy_finds_nothing(share):
    lint("clang-tidy", *UNITS[share::TIDY_SHARES])

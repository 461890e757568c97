"""The linters, and the rules of the source that no linter knows."""

import os
import re
import subprocess

import pytest

from support.program import ROOT

# A folder may include those of earlier lines, and itself.
LAYERS = [
    ["base"],
    ["io"],
    ["model", "table"],
    ["read", "analyze"],
    ["pipeline"],
    ["compare", "timeline", "mpi"],
    ["output"],
    ["sql"],
    ["serve", "record"],
    ["experiment"],
    ["cli"],
]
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


def test_includes_point_one_way():
    level = {folder: index for index, folders in enumerate(LAYERS) for folder in folders}
    wrong = [
        f"{path.relative_to(ROOT)} includes {other}/"
        for path in (ROOT / "src").rglob("*.[ch]")
        for own in [path.relative_to(ROOT / "src").parts[0]]
        for other in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)
        if other != own and level[other] >= level[own]
    ]
    assert not wrong

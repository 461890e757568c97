"""What the checks of the packages share."""

import os
import shutil
import subprocess

import pytest

EXAMPLE = "share/doc/tracelode/examples/straggler"
# Less what the Makefile and a developer have set, as a user would have it.
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "TRACELODE", "PYTHON"))}

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
needs_conda = pytest.mark.skipif(
    not any(map(shutil.which, ("micromamba", "mamba", "conda"))), reason="there is no micromamba, mamba or conda"
)


def shell(*command, env=CLEAN, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, errors="replace", env=env, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def check_program(command, example, **options):
    """Between them, these use the libraries for gzip, SQL and the page."""
    assert "rank1" in shell(*command, "table", "findings", example, "--format=csv", "--columns=worker", **options)
    assert shell(*command, "query", "SELECT count(*) AS n FROM steps", example, "--format=csv", **options) == "n\n10\n"
    assert "uplot" in shell(*command, "report", example, "-o", "-", **options)


def check_python(command, example, program, **options):
    code = f"import tracelode as t; print(t.program(), len(t.table('steps', '{example}')))"
    assert shell(*command, "-c", code, cwd="/", **options) == f"{program} 10\n"


def check_prefix(prefix, python=None, env=None):
    check_program([prefix / "bin/tracelode"], prefix / EXAMPLE, env={})
    assert (prefix / "share/man/man1/tracelode.1").is_file()
    assert (prefix / "share/bash-completion/completions/tracelode").is_file()
    if python:
        check_python([python], prefix / EXAMPLE, prefix / "bin/tracelode", env=env or {})

"""Running the program as a user does."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
CORPUS = SHARED / "corpus"
FIXTURES = ROOT / "tests" / "fixtures"
EXAMPLES = ROOT / "examples"
RELEASE = ROOT / "build" / "tracelode"
ASAN = ROOT / "build" / "asan" / "tracelode"
TSAN = ROOT / "build" / "tsan" / "tracelode"

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="there is no ../shared/corpus")

# A sanitizer's report must not pass for one of the program's own exit statuses.
SANITIZER_STATUS = 99
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "LANG": "C.UTF-8",
    **{name: f"exitcode={SANITIZER_STATUS}" for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS")},
}


@dataclass
class Result:
    status: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()


def run(*args, status=0, program=ASAN, env=None, stdin=b"", **options):
    """Runs the program and checks its exit status; None accepts any of its own."""
    options.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run(
        [program, *(arg if isinstance(arg, bytes) else str(arg) for arg in args)],
        input=stdin,
        stderr=subprocess.PIPE,
        env={**ENVIRONMENT, **{name: str(value) for name, value in (env or {}).items()}},
        timeout=300,
        **options,
    )
    result = Result(done.returncode, done.stdout or b"", done.stderr.decode())
    assert result.status in ((0, 1, 2, 3) if status is None else (status,)), result.err
    return result


def table(name, *args, **options):
    """The rows of a table, as dictionaries."""
    return json.loads(run("table", name, *args, "--format", "json", **options).out)


def cells(name, columns, *args, **options):
    """The rows of a table, as tuples of the columns, which are separated by spaces."""
    return [tuple(row[column] for column in columns.split()) for row in table(name, *args, **options)]

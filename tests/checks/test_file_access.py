"""Discovery and the readers reach files only through io/file.h, so that they work on any file system."""

import re

import pytest

from support.program import ROOT

# Whatever takes a path, or maps or seeks in an open file. Reading the pipe of a child process is allowed.
CALLS = [
    "open",
    "openat",
    "creat",
    "fopen",
    "freopen",
    "fdopen",
    "stat",
    "lstat",
    "fstat",
    "fstatat",
    "statx",
    "access",
    "faccessat",
    "opendir",
    "fdopendir",
    "readdir",
    "scandir",
    "nftw",
    "ftw",
    "glob",
    "realpath",
    "readlink",
    "readlinkat",
    "pread",
    "lseek",
    "mmap",
    "json_load_file",
]
CALL = re.compile(rf"(?<![\w.>])({'|'.join(CALLS)})(?:64)?\s*\(")
COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)


def calls_in(path):
    return CALL.findall(COMMENT_OR_LITERAL.sub(" ", path.read_text()))


@pytest.mark.parametrize("folder", ["read", "discover"])
def test_no_file_is_reached_directly(folder):
    paths = sorted((ROOT / "src" / folder).rglob("*.[ch]"))
    assert paths and [f"{path.relative_to(ROOT)}: {call}" for path in paths for call in calls_in(path)] == []


def test_the_check_sees_the_calls_of_the_local_file_system():
    assert {"openat", "fstatat", "readdir", "pread"} <= set(calls_in(ROOT / "src/io/file.c"))

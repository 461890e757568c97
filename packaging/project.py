"""What every package is made from: the project's facts, a build installed into a folder, and an archive of one."""

from __future__ import annotations

import contextlib
import gzip
import os
import re
import shutil
import subprocess
import tarfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, cast

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build/packages"
SUMMARY = "Tells you why a program is slow, from the traces that you already have"
VERSION: str = re.findall(r"project\(tracelode VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text("utf-8"))[0]
PYTHON_DIR = "share/tracelode/python"


class PackagingError(Exception):
    """Its text is all that the user needs to see."""


def run(*command: object, capture: bool = False, cwd: Path = ROOT, env: Mapping[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, cwd=cwd, env=env, stdout=subprocess.PIPE if capture else None)
    except FileNotFoundError:
        raise PackagingError(f"{words[0]} is not installed") from None
    if done.returncode:
        raise PackagingError(f"`{' '.join(words)}` failed")
    return os.fsdecode(done.stdout or b"")


def emptied(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


def conda_environment(name: str, *packages: str) -> Path:
    """A folder with these packages from conda-forge. It is made once."""
    run(ROOT / "scripts/install-deps-conda", "--into", WORK / name, *packages)
    return WORK / name


def configure(name: str, *options: str, env: Mapping[str, str] | None = None) -> None:
    """No package has tracelode-mpi, which must be built against the MPI of the cluster that it runs on."""
    try:
        run("cmake", "-S", ROOT, "-B", WORK / name, "-DTRACELODE_MPI=OFF", *options, env=env)
    except PackagingError:
        (WORK / name / "CMakeCache.txt").unlink(missing_ok=True)  # or it would remember what it did not find
        raise


def build_and_install(name: str, prefix: Path, env: Mapping[str, str] | None = None) -> Path:
    """Builds what was configured under this name, and installs it in `prefix`, which is emptied first."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    run("cmake", "--build", WORK / name, "-j", os.environ.get("JOBS") or min(cpus, 16), env=env)
    run("cmake", "--install", WORK / name, "--strip", "--prefix", emptied(prefix), capture=True, env=env)
    return prefix


def files_in(folder: Path) -> dict[str, Path]:
    """By their path inside it."""
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}


def mode_of(path: Path) -> int:
    """Whatever the umask was."""
    return 0o755 if path.stat().st_mode & 0o100 else 0o644


def timestamp() -> int:
    """The date of every file in a package, chosen so that one commit gives the same bytes each time."""
    if stated := os.environ.get("SOURCE_DATE_EPOCH"):
        return int(stated)
    if (ROOT / ".git").exists() and shutil.which("git"):
        return int(run("git", "log", "-1", "--format=%ct", capture=True))
    return int(min((ROOT / "CMakeLists.txt").stat().st_mtime, time.time()))


@contextlib.contextmanager
def whole(path: Path) -> Iterator[Path]:
    """A name to write to, which becomes `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{path.name}")
    try:
        yield unfinished
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_tarball(folder: Path, name: str, files: Mapping[str, Path]) -> Path:
    """Writes NAME.tar.gz, which unpacks into the folder NAME."""
    path, mtime = folder / f"{name}.tar.gz", timestamp()
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(stack.enter_context(whole(path)).open("wb"))
        packed = stack.enter_context(gzip.GzipFile("", "wb", fileobj=file, mtime=0))
        archive = stack.enter_context(tarfile.open(fileobj=cast(IO[bytes], packed), mode="w"))
        for inside, source in sorted(files.items()):
            entry = tarfile.TarInfo(f"{name}/{inside}")
            entry.size, entry.mode, entry.mtime = source.stat().st_size, mode_of(source), mtime
            with source.open("rb") as content:
                archive.addfile(entry, content)
    return path


def python_metadata() -> str:
    return (
        f"Metadata-Version: 2.2\nName: tracelode\nVersion: {VERSION}\nSummary: {SUMMARY}\nLicense: MIT\n"
        "Classifier: Typing :: Typed\nRequires-Python: >=3.9\n"
        'Provides-Extra: pandas\nRequires-Dist: pandas; extra == "pandas"\n'
        f"Description-Content-Type: text/markdown\n\n{(ROOT / 'README.md').read_text('utf-8')}"
    )

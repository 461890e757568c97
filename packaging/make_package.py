"""Makes packages in build/dist: `python3 packaging/make_package.py KIND...`, or `make KIND`."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import deb
import portable
import wheels
from project import (
    ROOT,
    VERSION,
    WORK,
    PackagingError,
    conda_environment,
    emptied,
    files_in,
    python_metadata,
    run,
    write_tarball,
)

PAGE = "web/dist/page.html"


def tarball(folder: Path) -> Path:
    return write_tarball(folder, f"tracelode-{VERSION}-linux-{portable.MACHINE}", files_in(portable.install()))


def wheel(folder: Path) -> Path:
    # The second tag is the older name of the first, which is all that pip knew before 20.3.
    tags = (f"{name}_{portable.MACHINE}" for name in ("manylinux_2_17", "manylinux2014"))
    return wheels.write(folder, portable.install(), *tags)


def _source_names() -> list[str]:
    if (ROOT / ".git").exists():
        return run("git", "ls-files", "-z", capture=True).split("\0")
    if (ROOT / "MANIFEST").exists():
        return (ROOT / "MANIFEST").read_text("utf-8").splitlines()
    raise PackagingError("a source tarball is made from a git clone, or from another source tarball")


def source(folder: Path) -> Path:
    """It has the page ready built, so that it needs no Node.js. It is also Python's source distribution."""
    files = {name: ROOT / name for name in _source_names() if (ROOT / name).is_file()}
    made = emptied(WORK / "source")
    if PAGE not in files:
        files[PAGE] = made / "page.html"
        run(ROOT / "scripts/build-page", files[PAGE])
    files |= {name: made / name for name in ("PKG-INFO", "MANIFEST")}
    files["PKG-INFO"].write_text(python_metadata(), "utf-8")
    files["MANIFEST"].write_text("".join(f"{name}\n" for name in sorted(files)), "utf-8")
    return write_tarball(folder, f"tracelode-{VERSION}", files)


def conda(folder: Path) -> Path:
    """A channel with the packages of conda/recipe.yaml."""
    builder = shutil.which("rattler-build") or conda_environment("rattler", "rattler-build") / "bin/rattler-build"
    env = {**os.environ, "TRACELODE_SOURCE": str(source(folder)), "TRACELODE_VERSION": VERSION}
    made = emptied(WORK / "conda")
    run(
        builder,
        "build",
        "--recipe",
        ROOT / "packaging/conda",
        "--channel",
        "conda-forge",
        "--output-dir",
        made,
        env=env,
    )
    channel = emptied(folder / "conda")
    for index in made.glob("*/repodata.json"):
        shutil.copytree(index.parent, channel / index.parent.name)
    return channel


KINDS: dict[str, Callable[[Path], Path]] = {
    "tarball": tarball,
    "wheel": wheel,
    "source": source,
    "deb": deb.write,
    "conda": conda,
}


def main(kinds: list[str]) -> None:
    if not kinds or not set(kinds) <= set(KINDS):
        sys.exit(f"usage: make_package.py KIND...   where KIND is one of {', '.join(KINDS)}")
    try:
        for kind in kinds:
            print(f"Made {KINDS[kind](ROOT / 'build/dist')}", flush=True)
    except PackagingError as error:
        sys.exit(f"make_package: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])

"""What pip calls to install from source (PEP 517). It needs nothing from a package index.

The setting `program` chooses what the wheel has: `native`, built with this machine's compiler and libraries;
`portable`, with conda-forge's; or `none`. The default is native where that is possible, and otherwise portable.
"""

from __future__ import annotations

import re
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path

import make_package
import wheels
from project import ROOT, WORK, PackagingError, build_and_install, configure

ADVICE = (
    "Building tracelode needs a C compiler, CMake and the libraries of docs/install.md; or else micromamba, mamba or "
    "conda on PATH, to take them from conda-forge."
)


def _configure_native() -> None:
    if not (ROOT / make_package.PAGE).exists() and not shutil.which("npm"):
        raise PackagingError("npm is not installed")
    # The libraries may be those of a module or an environment, which need not be loaded when the program runs.
    configure("native", "-DCMAKE_INSTALL_RPATH_USE_LINK_PATH=ON")


def _build(folder: Path, program: str) -> Path:
    if program == "none":
        return wheels.write(folder, None, "any")
    if program == "portable":
        return make_package.wheel(folder)
    try:
        _configure_native()
    except PackagingError as error:
        if program == "native" or not any(map(shutil.which, ("micromamba", "mamba", "conda"))):
            raise PackagingError(f"{error}. {ADVICE}") from None
        print(f"{error}, so the tools and libraries are taken from conda-forge", file=sys.stderr, flush=True)
        return make_package.wheel(folder)
    platform = re.sub(r"[-.]", "_", sysconfig.get_platform())
    return wheels.write(folder, build_and_install("native", WORK / "native-tree"), platform)


def build_wheel(
    wheel_directory: str, config_settings: Mapping[str, str] | None = None, metadata_directory: str | None = None
) -> str:
    program = (config_settings or {}).get("program", "")
    try:
        if program not in ("", "native", "portable", "none"):
            raise PackagingError(f"the setting `program` is native, portable or none, and not {program!r}")
        return _build(Path(wheel_directory), program).name
    except PackagingError as error:
        sys.exit(f"tracelode: {error}")


def build_sdist(sdist_directory: str, config_settings: Mapping[str, str] | None = None) -> str:
    try:
        return make_package.source(Path(sdist_directory)).name
    except PackagingError as error:
        sys.exit(f"tracelode: {error}")

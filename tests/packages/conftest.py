"""Every check here starts from a clone of the last commit, outside the checkout."""

import pytest

from support.packages import shell
from support.program import ROOT


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone") / "tracelode"
    shell("git", "clone", "-q", f"file://{ROOT}", folder)
    return folder


@pytest.fixture(scope="session")
def make(clone):
    def made(target, pattern):
        shell("make", "-C", clone, target)
        (path,) = (clone / "build/dist").glob(pattern)
        return path

    return made

"""The source tarball, pip from a git address, and a clone without root."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from support.packages import CLEAN, check_prefix, check_program, needs_conda, needs_root, shell
from support.program import ROOT

NOBODY = 65534


@needs_root
def test_source_tarball_needs_no_node_and_no_network(make, tmp_path):
    (tmp_path / "source").mkdir()
    shell("tar", "xf", make("source", "tracelode-*[0-9].tar.gz"), "-C", tmp_path / "source", "--strip-components=1")
    for name in ("node", "npm"):
        (tmp_path / name).symlink_to(shutil.which("false"))
    env = {**CLEAN, "PATH": f"{tmp_path}:{CLEAN['PATH']}"}
    shell("unshare", "--net", "make", "-C", tmp_path / "source", "install", f"PREFIX={tmp_path}/prefix", env=env)
    shutil.rmtree(tmp_path / "source")
    check_prefix(tmp_path / "prefix", sys.executable, {"PYTHONPATH": f"{tmp_path}/prefix/share/tracelode/python"})


def test_pip_from_git(tmp_path):
    shell(sys.executable, "-m", "venv", tmp_path)
    shell(tmp_path / "bin/pip", "install", "--no-index", f"git+file://{ROOT}")
    check_prefix(tmp_path, tmp_path / "bin/python")


@needs_root
@needs_conda
def test_demo_without_root():
    with tempfile.TemporaryDirectory() as home:  # pytest's own folders are closed to other users
        clone = Path(home, "tracelode")
        shell("git", "clone", "-q", f"file://{ROOT}", clone)
        shell("chown", "-R", f"{NOBODY}:{NOBODY}", home)
        env = {name: value for name, value in CLEAN.items() if not name.startswith(("MAMBA_ROOT", "XDG_", "CMAKE_"))}
        # This machine has Debian's packages by now, with which nothing would be missing.
        env |= {"HOME": home, "TRACELODE_DEPS": "conda"}
        as_nobody = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "env": env, "cwd": clone}
        assert "straggler" in shell("make", "demo", **as_nobody)
        check_program([clone / "build/tracelode"], clone / "examples/straggler", **as_nobody)
        assert os.path.realpath(clone / "build/env/lib") in shell("ldd", clone / "build/tracelode")

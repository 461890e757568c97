"""The tarball, the wheel and the conda packages."""

import os
import re
import shutil
import sys

import pytest

from portable import GLIBC, MACHINE, OF_GLIBC
from support.packages import EXAMPLE, check_prefix, check_program, needs_conda, needs_root, shell

pytestmark = needs_conda


@pytest.fixture(scope="module")
def unpacked(make, tmp_path_factory):
    folder = tmp_path_factory.mktemp("another place")
    shell("tar", "xf", make("tarball", "*-linux-*.tar.gz"), "-C", folder, "--strip-components=1")
    return folder


def test_tarball(unpacked, tmp_path):
    check_prefix(unpacked, sys.executable, {"PYTHONPATH": f"{unpacked}/share/tracelode/python"})
    (tmp_path / "tracelode").symlink_to(unpacked / "bin/tracelode")
    for library in (unpacked / "lib/tracelode").iterdir():
        (tmp_path / library.name).write_text("another library of the same name")
    check_program([tmp_path / "tracelode"], unpacked / EXAMPLE, env={"LD_LIBRARY_PATH": str(tmp_path)})


def test_tarball_has_what_it_loads_and_its_licences(unpacked):
    loaded = dict(re.findall(r"(\S+) => (.+) \(", shell("ldd", unpacked / "bin/tracelode")))
    carried = [name for name in loaded if not OF_GLIBC.fullmatch(name)]
    assert sorted(carried) == sorted(os.listdir(unpacked / "lib/tracelode"))
    licences = unpacked / "share/doc/tracelode/licenses"
    for name in carried:
        assert loaded[name].startswith(str(unpacked))
        assert name in (licences / "README").read_text()
    for path in [unpacked / "bin/tracelode", *(unpacked / "lib/tracelode").iterdir()]:
        searched = re.findall(r"R(?:UN)?PATH\s+(\S+)", shell("objdump", "-p", path))
        assert all(folder.startswith("$ORIGIN") for line in searched for folder in line.split(":"))
    assert "Intel" in (licences / "isa-l/LICENSE").read_text()


@needs_root
def test_tarball_with_nothing_but_the_oldest_glibc(unpacked, clone, tmp_path):
    sysroot = clone / f"build/packages/tools/{MACHINE}-conda-linux-gnu/sysroot"
    shutil.copytree(
        sysroot / "lib64",
        tmp_path / "root/lib64",
        symlinks=True,
        ignore=shutil.ignore_patterns("*.a", "locale"),
    )
    shutil.copytree(unpacked, tmp_path / "root/opt")
    for folder in ("root", "root/opt"):
        (tmp_path / folder).chmod(0o755)
    inside = [shutil.which("chroot"), "--userspec=65534:65534", tmp_path / "root"]
    assert f"version {GLIBC}," in shell(*inside, "/lib64/libc.so.6")
    # Without /proc, this is how the loader learns where the program is.
    check_program([*inside, "/opt/bin/tracelode"], f"/opt/{EXAMPLE}", env={"LD_ORIGIN_PATH": "/opt/bin"})


def test_wheel(make, tmp_path):
    shell(sys.executable, "-m", "venv", tmp_path)
    shell(tmp_path / "bin/pip", "install", "--no-index", make("wheel", "*manylinux*.whl"))
    check_prefix(tmp_path, tmp_path / "bin/python")


def test_conda(make, tmp_path):
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))))
    channels = ["--override-channels", "-c", make("conda", "conda"), "-c", "conda-forge"]
    shell(installer, "create", "-q", "-y", "-p", tmp_path / "env", *channels, "python-tracelode")
    check_prefix(tmp_path / "env", tmp_path / "env/bin/python")

"""The parts of packaging that need no build of their own. tests/packages has the rest."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import portable
import wheels
from project import PackagingError
from support.program import EXAMPLES, RELEASE, ROOT

COUNT_STEPS = f"import tracelode as t; print(t.program(), len(t.table('steps', '{EXAMPLES}/straggler', frame=False)))"


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", RELEASE.parent, "--prefix", folder)
    return folder


def test_installed_tree(prefix):
    assert "2 workers" in output(prefix / "bin/tracelode", prefix / "share/doc/tracelode/examples/straggler")
    assert (prefix / "share/man/man1/tracelode-table.1").read_text().startswith(".TH TRACELODE-TABLE 1")
    scripts = {
        "bash": "bash-completion/completions/tracelode",
        "zsh": "zsh/site-functions/_tracelode",
        "fish": "fish/vendor_completions.d/tracelode.fish",
    }
    for shell, path in scripts.items():
        assert (prefix / "share" / path).read_text() == output(RELEASE, "completion", shell)
    env = {"PYTHONPATH": f"{prefix}/share/tracelode/python"}
    assert output(sys.executable, "-BSc", COUNT_STEPS, env=env) == f"{prefix}/bin/tracelode 10\n"


def test_pip_installs_and_removes_a_wheel(prefix, tmp_path):
    wheel = wheels.write(tmp_path, prefix, "any")
    assert wheel.read_bytes() == wheels.write(tmp_path / "again", prefix, "any").read_bytes()
    output(sys.executable, "-m", "venv", "--without-pip", "--system-site-packages", tmp_path / "env")
    python = tmp_path / "env/bin/python"
    output(python, "-m", "pip", "install", "--no-index", wheel)
    assert output(python, "-c", COUNT_STEPS, env={}) == f"{tmp_path}/env/bin/tracelode 10\n"
    assert output(python, "-m", "tracelode", "--version", env={}) == output(RELEASE, "--version")
    output(python, "-m", "pip", "uninstall", "-y", "tracelode")
    assert [path for path in tmp_path.glob("env/**/tracelode*") if path.is_file()] == []


def test_a_library_that_needs_a_newer_glibc_is_refused(tmp_path):
    """A stand-in for glibc gives the symbol its version, so that the machine's own does not matter."""
    (tmp_path / "versions").write_text("GLIBC_2.25 { recent; };")
    chain = [
        ("int recent(void) { return 0; }", "libutil.so.1", "-Wl,--version-script=versions"),
        ("int recent(void); int inner(void) { return recent(); }", "libinner.so", "libutil.so.1"),
        ("int inner(void); int outer(void) { return inner(); }", "program", "libinner.so"),
    ]
    for code, name, link in chain:
        output("cc", "-shared", "-fPIC", "-xc", "-", "-xnone", link, "-o", name, input=code, cwd=tmp_path)
    with pytest.raises(PackagingError, match="libinner.so needs glibc 2.25"):
        portable.carry_libraries("objdump", tmp_path / "program", tmp_path, tmp_path / "carried")


def test_a_library_without_its_licence_is_refused(tmp_path):
    package = {"name": "a", "version": "1", "license": "MIT", "files": ["lib/liba.so"]}
    (tmp_path / "conda-meta").mkdir()
    (tmp_path / "conda-meta/a.json").write_text(json.dumps({**package, "extracted_package_dir": str(tmp_path)}))
    with pytest.raises(PackagingError, match="the licence of a is not"):
        portable.carry_licences(tmp_path, ["liba.so"], tmp_path / "first")
    with pytest.raises(PackagingError, match="libb.so, so its licence is unknown"):
        portable.carry_licences(tmp_path, ["libb.so"], tmp_path / "second")


def test_without_a_conda_program_the_message_names_them(tmp_path):
    for tool in ("dirname", "grep", "printenv"):
        os.symlink(shutil.which(tool), tmp_path / tool)
    command = [ROOT / "scripts/install-deps-conda", "--into", tmp_path / "env", "cmake"]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 1 and "micromamba, mamba or conda on PATH" in done.stderr

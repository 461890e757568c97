"""The Dockerfile's steps, in folders from debootstrap that stand for its images. They make and install the .deb."""

import json
import os
import shlex
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from support.esmf import MS, coupled_run, write_trace
from support.packages import EXAMPLE, check_program, check_python, needs_root, shell
from support.program import ROOT

pytestmark = [needs_root, pytest.mark.skipif(not shutil.which("debootstrap"), reason="there is no debootstrap")]
BASE = "debian:12-slim"
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


@dataclass
class Image:
    root: Path
    env: dict = field(default_factory=lambda: {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"})
    folder: str = "/"
    command: list = field(default_factory=list)

    @property
    def inside(self):
        return [shutil.which("chroot"), self.root, "env", "-C", self.folder]

    def run(self, line):
        # The network may be reached through a proxy, with a certificate that this machine trusts.
        proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
        env = {**self.env, **proxies, "NODE_EXTRA_CA_CERTS": "/host.crt"}
        return shell(*self.inside, "sh", "-c", line, env=env, input="")


def build(context, base, folder):
    stages, image = {}, None
    lines = (context / "Dockerfile").read_text().replace("\\\n", " ").splitlines()
    for word, _, rest in (line.partition(" ") for line in lines if line and not line.startswith("#")):
        words = shlex.split(rest)
        if word == "FROM":
            assert words[0] == BASE
            image = stages[words[-1]] = Image(folder / f"stage{len(stages)}")
            shell("cp", "-a", base, image.root)
        elif word == "RUN":
            image.run(rest)
        elif word == "COPY":
            source = stages[words[0].removeprefix("--from=")].root if len(words) == 3 else context
            left_out = shutil.ignore_patterns(*(context / ".dockerignore").read_text().split())
            shutil.copytree(f"{source}/{words[-2]}", f"{image.root}/{words[-1]}", ignore=left_out)
        elif word == "ENV":
            image.env.update(each.split("=") for each in words)
        elif word == "WORKDIR":
            image.folder = rest
        else:
            assert word == "CMD"
            image.command = json.loads(rest)
    return image


@pytest.fixture(scope="module")
def image(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docker")
    shell("debootstrap", "--variant=minbase", "bookworm", folder / "base")
    shutil.copy(os.environ.get("SSL_CERT_FILE", CERTIFICATES), folder / "base/host.crt")
    shutil.copy("/etc/hosts", folder / "base/etc")
    shell("git", "clone", "-q", clone, folder / "context")
    return build(folder / "context", folder / "base", folder)


def test_esmf_profilers_line(image):
    write_trace(image.root / "home/traces", coupled_run([[{"ATM": {"dynamics": 5 * MS}}] * 2] * 2))
    (line,) = [
        line for line in (ROOT / "docs/install.md").read_text().splitlines() if line.startswith("docker run -it")
    ]
    image.run(line.partition("esmf-profiler-image ")[2])
    site = image.root / "home/traces/output"
    assert "profilename" in (site / "index.html").read_text()
    assert json.loads((site / "data/load_balance.json").read_text())
    assert "Usage" in image.run(shlex.join(image.command))


def test_deb(image):
    check_program([*image.inside, "tracelode"], f"/usr/{EXAMPLE}", env=image.env)
    assert image.run("dpkg --verify tracelode") == ""
    assert (image.root / "usr/share/man/man1/tracelode.1.gz").is_file()
    image.run("apt-get update && apt-get install -y --no-install-recommends python3")
    check_python([*image.inside, "python3"], f"/usr/{EXAMPLE}", "/usr/bin/tracelode", env=image.env)
    image.run("dpkg --purge tracelode")
    assert list(image.root.glob("usr/**/tracelode*")) == []

"""Nothing vanishes in silence: bytes after compressed data, and traces far down a tree of folders."""

import gzip
import json
import os

import pytest

from support import seeds, stacks
from support.program import cells, run
from support.seeds import zstd
from support.traces import span, write


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_a_damaged_member_is_a_loss(tmp_path, pack):
    first, second = pack(b"main;a 10\n"), pack(b"main;b 5\n")
    tails = [second[:1], b"\0" * 200_000 + second, b"\n"]
    tails += [second[:at] + bytes([second[at] ^ 1]) + second[at + 1 :] for at in (0, 1)]
    for tail in tails:
        path = stacks.saved(tmp_path, first + tail)
        assert stacks.functions(path) == {"a": (10, 10), "main": (0, 10)}
        assert f"{path}: byte 10" in run(path, "--strict", status=1).err
    path = stacks.saved(tmp_path, first + second + b"\0" * 200_000)
    assert stacks.functions(path, "--strict")["main"] == (0, 15)


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_bytes_after_the_last_member_are_a_loss_in_every_format(tmp_path, pack):
    files = {each.__name__: each(seeds.PROFILE) for each in stacks.WRITERS}
    files |= {"trace.json": seeds.small_rank(0).encode(), "host.xplane.pb": seeds.xplane()[0]}
    files |= {"esmf_stream_0000": seeds.esmf_stream()[2], "ESMF_Profile.summary": seeds.esmf_text()[2]}
    for folder, tail in [("padded", bytes(700)), ("damaged", b"more text")]:
        for number, (name, data) in enumerate(files.items()):
            write(tmp_path / folder / str(number) / name, pack(data) + tail)

    def damaged(folder):
        found = cells("notices", "run kind", tmp_path / folder)
        return sorted(int(name) for name, kind in found if kind.startswith("input_"))

    assert damaged("padded") == []
    assert damaged("damaged") == list(range(len(files)))
    assert cells("workers", "run events", tmp_path / "damaged") == cells("workers", "run events", tmp_path / "padded")
    (trace,) = tmp_path.glob("damaged/*/trace.json")
    assert "the rest of the file is lost" in run("export", trace, "-f", "events-csv", "-o", "-").err


def test_a_trace_is_found_at_any_depth(tmp_path):
    depth = 300  # with these names the path is over twice as long as the system takes
    name = "d" * 30
    folders = [os.open(tmp_path, os.O_RDONLY)]
    for _ in range(depth):
        os.mkdir(name, dir_fd=folders[-1])
        folders.append(os.open(name, os.O_RDONLY, dir_fd=folders[-1]))
    with open(os.open("deep.json", os.O_WRONLY | os.O_CREAT, 0o644, dir_fd=folders[-1]), "w") as file:
        json.dump([span("work", 0, 1)], file)
    for folder in folders:
        os.close(folder)
    assert cells("spans", "run worker name", tmp_path, "--strict") == [("/".join([name] * depth), "deep", "work")]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may enter any folder")
def test_a_folder_that_cannot_be_entered_is_a_loss(tmp_path):
    stacks.saved(tmp_path, "main;a 1\n")
    (tmp_path / "outer/inner").mkdir(parents=True)
    (tmp_path / "outer").chmod(0o444)
    err = run(tmp_path, "--strict", status=1).err
    (tmp_path / "outer").chmod(0o755)
    assert "outer/inner: cannot list this folder" in err

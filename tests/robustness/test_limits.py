"""Small files that expand without end are refused by name, in 1 GB of address space. bench/limits.py times them."""

import importlib.util
import resource

import pytest

from support.program import RELEASE, ROOT, run

_spec = importlib.util.spec_from_file_location("bombs", ROOT / "bench/bombs.py")
bombs = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(bombs)


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (bombs.CAP_BYTES, bombs.CAP_BYTES))


# The readers see the same bytes from either packer, so gzip gets one file for each kind of refusal.
CASES = [(bomb, "zstd") for bomb in bombs.BOMBS]
CASES += [(bomb, "gzip") for bomb in {bomb.refusal: bomb for bomb in reversed(bombs.BOMBS)}.values()]


@pytest.mark.parametrize(("bomb", "packer"), CASES, ids=lambda value: getattr(value, "name", value))
def test_it_is_refused(tmp_path, bomb, packer):
    path = bombs.write_bomb(tmp_path, bomb, packer)
    done = run(path, "--strict", "-j", 2, status=1, program=RELEASE, preexec_fn=cap_memory)
    assert bomb.refusal in done.err and path.name in done.err

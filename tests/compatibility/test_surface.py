"""Nothing leaves the public surface, and whatever joins it is written down: `make docs` adds it to surface.txt."""

import json

import pytest

from support import surface
from support.program import FIXTURES, run

CONFIGS = sorted((FIXTURES / "configs").glob("*.config.json"))


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    return surface.current(tmp_path_factory.mktemp("surface"))


def test_nothing_has_left_the_surface(current):
    assert sorted(surface.promised() - current) == [], "programs that use these would break"


def test_all_that_is_new_is_written_down(current):
    assert sorted(current - surface.promised()) == [], "run `make docs`"


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.name)
def test_every_config_key_is_still_known(config):
    assert "warning" not in run("run", config, "--dry-run").err


def test_the_configs_hold_every_key():
    def keys(value):
        children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
        return {*(value if isinstance(value, dict) else ()), *(key for child in children for key in keys(child))}

    used = keys([json.loads(config.read_text()) for config in CONFIGS])
    assert len(surface.config_keys()) > 50
    assert sorted(surface.config_keys() - used) == [], "add these to a config of tests/fixtures/configs"

"""Fixtures that several files of tests share."""

import functools

import pytest

from support.job_faults import SCENARIOS


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """Gives a scenario's folder of traces."""

    @functools.cache
    def folder_of(name, **fields):
        folder = tmp_path_factory.mktemp("job") / name
        SCENARIOS[name].write(folder, **fields)
        return folder

    return folder_of

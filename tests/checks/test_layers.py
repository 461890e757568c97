"""Includes point one way, at every level of folder."""

import graphlib
import re
from collections import defaultdict

import pytest

from support.program import ROOT

SOURCE = ROOT / "src"

# A folder may include those of earlier lines, and itself. Within any other folder the order is free, but has no cycle.
LAYERS = {
    "": [
        "base",
        "stats io",
        "model table",
        "frameworks",
        "read analyze",
        "discover",
        "pipeline",
        "compare timeline mpi",
        "output",
        "sql",
        "serve record",
        "experiment",
        "cli",
        "compat",
        "main",
    ],
    "experiment": ["core", "profiler", "android local plugin", "runner"],
}


def includes():
    """Each include as two modules. A module is the parts of its path; a .c file and its header are one."""
    for path in sorted(SOURCE.rglob("*.[ch]")):
        for other in re.findall(r'^#include "([\w/]+)\.h"', path.read_text(), re.MULTILINE):
            yield path.relative_to(SOURCE).with_suffix("").parts, tuple(other.split("/"))


def graphs():
    """By folder: which of its modules and subfolders includes which, with an example of each."""
    found = defaultdict(lambda: defaultdict(dict))
    for own, other in includes():
        depth = next((i for i, (a, b) in enumerate(zip(own, other)) if a != b), None)
        if depth is not None:
            found["/".join(own[:depth])][own[depth]][other[depth]] = f"{'/'.join(own)} includes {'/'.join(other)}"
    return found


GRAPHS = graphs()


@pytest.mark.parametrize("folder", LAYERS)
def test_includes_follow_the_layers(folder):
    level = {name: index for index, names in enumerate(LAYERS[folder]) for name in names.split()}
    edges = [(own, other, why) for own, others in GRAPHS[folder].items() for other, why in others.items()]
    assert edges and [why for own, other, why in edges if level[other] >= level[own]] == []


@pytest.mark.parametrize("folder", sorted(GRAPHS))
def test_no_folder_has_a_cycle(folder):
    try:
        graphlib.TopologicalSorter(GRAPHS[folder]).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        pytest.fail("\n".join(GRAPHS[folder][own][other] for other, own in zip(cycle, cycle[1:])))


def test_every_file_says_what_it_is_for():

    silent = [path for path in SOURCE.rglob("*.[ch]") if not path.read_text().startswith("// ")]
    assert sorted(str(path.relative_to(SOURCE)) for path in silent) == []

"""Analyses see only finished workers: the builder is out of their reach, even through other headers."""

import re

from support.program import ROOT

SOURCE = ROOT / "src"
BUILDER = "model/builder.h"


def way_to_builder(start):
    """The shortest chain of includes from a file to the builder, or None."""
    chains, seen = [[start]], {start}
    for chain in chains:
        if chain[-1] == BUILDER:
            return chain
        for name in re.findall(r'^#include "([\w/]+\.h)"', (SOURCE / chain[-1]).read_text(), re.MULTILINE):
            if name not in seen:
                seen.add(name)
                chains.append([*chain, name])
    return None


def files(pattern):
    found = sorted(str(path.relative_to(SOURCE)) for path in SOURCE.glob(pattern))
    assert found
    return found


def test_no_analysis_reaches_the_builder():
    chains = [way_to_builder(name) for name in files("analyze/**/*.[ch]")]
    assert [" includes ".join(chain) for chain in chains if chain] == []


def test_readers_reach_the_builder():
    assert [name for name in files("read/*/reader.c") if not way_to_builder(name)] == []

"""The README and the walk-throughs show what the program prints today."""

import re

import pytest

from support.guides import BLOCK, PAGES, README, with_present_output

FIGURE = r"\d+(?:\.\d+)?(?:%| [mµ]?s\b)"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_output_is_current(page):
    assert "```console\n$ " in page.read_text()
    assert page.read_text() == with_present_output(page), "run `make guides`"


@pytest.mark.parametrize("page", [page for page in PAGES if page != README], ids=lambda page: page.name)
def test_figures_in_the_text_are_in_the_output(page):
    text = page.read_text()
    printed = "".join(block for kind, block in BLOCK.findall(text) if kind == "console")
    cited = set(re.findall(FIGURE, BLOCK.sub("", text)))
    assert cited
    assert cited - set(re.findall(FIGURE, printed)) == set()

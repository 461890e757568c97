"""The manual against the program."""

import re

from support.program import ROOT, run

PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").rglob("*.md"))]


def test_table_reference_is_current():
    assert (ROOT / "docs/tables.md").read_text() == run("tables", "--format", "markdown").out, "run `make docs`"


def test_every_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES if page.name != "CHANGELOG.md")
    commands = re.findall(r"^  (\w+)  ", run().out.partition("Commands:")[2].partition("Examples:")[0], re.MULTILINE)
    options = {
        option for name in commands for option in re.findall(r"^  (?:-\w, )?(--[\w-]+)", run("help", name).out, re.M)
    }
    assert len(options) > 10
    assert sorted(option for option in options if f"`{option}" not in manual) == []


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def anchors_of(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose, re.M)}


def test_links_to_sections_lead_to_a_heading():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([^:)#]*)#([^)]+)", page.read_text())]
    assert links
    assert [
        (page.name, path, anchor)
        for page, path, anchor in links
        if anchor not in anchors_of(page.parent / path if path else page)
    ] == []


def test_paths_of_the_source_exist():
    paths = [path for page in PAGES for path in re.findall(r"`((?:src|tests|web)/[\w./]*)`", page.read_text())]
    tour = (ROOT / "docs/architecture.md").read_text()
    for folder, starts in re.findall(r"^\| `(\w+)` \|.*\| (`.*`) \|$", tour, re.M):
        paths += [f"src/{folder}/{name}" for name in re.findall(r"`(.*?)`", starts)]
    assert len(paths) > 50
    assert [path for path in paths if not (ROOT / path).exists() and not path.startswith("web/dist")] == []

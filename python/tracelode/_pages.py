"""The commands whose output is to be looked at, as objects that a notebook displays."""

from __future__ import annotations

import html
from pathlib import Path

from ._program import Option, PathLike, Paths, execute, path_words


class Text(str):
    """Text that a prompt or a notebook shows as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


class Report:
    """The page of `tracelode report`. `html` is all of it, and `height` that of its frame in a notebook, in pixels."""

    def __init__(self, html: str, height: int) -> None:
        self.html = html
        self.height = height

    def save(self, path: PathLike) -> None:
        """Writes the page as one file that opens offline."""
        Path(path).expanduser().write_bytes(self.html.encode())

    def __repr__(self) -> str:
        return f"<tracelode report of {len(self.html) / 1e6:.1f} MB: display it in a notebook, or call save(path)>"

    def _repr_html_(self) -> str:
        # The page travels inside the notebook, so it needs no file that a remote kernel would have to serve.
        # The sandbox keeps it from the notebook's own page and session.
        return (
            '<iframe title="tracelode report" sandbox="allow-scripts allow-downloads" allow="clipboard-write" '
            f'style="width:100%;height:{self.height:d}px;border:0" srcdoc="{html.escape(self.html)}"></iframe>'
        )


def summary(*paths: Paths, **options: Option) -> Text:
    """One screen: what was read, where the time went, and the findings."""
    return Text(execute("summary", path_words(paths), options).rstrip("\n"))


def report(*paths: Paths, height: int = 720, **options: Option) -> Report:
    """The page with the findings, charts, tables, timeline and flame graph. With `output`, it is saved there too."""
    output = options.pop("output", None)
    if output is None:
        return Report(execute("report", path_words(paths), {**options, "output": "-"}), height)
    path = Path(str(output)).expanduser().absolute()
    execute("report", path_words(paths), {**options, "output": path})
    return Report(path.read_bytes().decode(), height)

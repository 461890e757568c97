"""A handler for `torch.profiler`. It does not import torch."""

from __future__ import annotations

import os
import shlex
import socket
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol, TextIO

from ._program import Error, Option, PathLike, TraceWarning, program
from ._tables import table


class Profile(Protocol):
    def export_chrome_trace(self, path: str, /) -> Any: ...


def _wrapped(text: str, lead: str) -> str:
    printable = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    if text.startswith(" "):  # it is there to be copied
        return lead + printable
    return textwrap.fill(printable, 100, initial_indent=lead, subsequent_indent=" " * len(lead), break_long_words=False)


def _describe(path: Path, options: dict[str, Option]) -> Iterator[str]:
    findings = table("findings", path, frame=False, **options)
    yield f"tracelode: {len(findings) or 'no'} finding{'' if len(findings) == 1 else 's'} in {path}"
    for number, finding in enumerate(findings, 1):
        lines = f"{finding['message']}\n{finding['advice'] or ''}".splitlines()
        for place, line in enumerate(lines):
            yield _wrapped(line, "    " if place else f"{number:2}  ")
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized() and distributed.get_rank() == 0:
        yield f"    To compare the ranks, once all have written: tracelode {shlex.quote(str(path.parent))}"


def trace_handler(
    dir_name: PathLike,
    worker_name: str | None = None,
    use_gzip: bool = False,
    *,
    file: TextIO | None = None,
    **options: Option,
) -> Callable[[Profile], None]:
    """A function for `on_trace_ready` that saves each trace in `dir_name` and prints its findings to `file`.

    The first three arguments and the files' names are those of `torch.profiler.tensorboard_trace_handler`.
    If a trace cannot be saved or analysed it says so, and the job goes on.
    """
    program()  # a missing program is better known now than after the first cycle

    def handle(profile: Profile) -> None:
        worker = worker_name or f"{socket.gethostname()}_{os.getpid()}"
        path = Path(dir_name).expanduser() / f"{worker}.{time.time_ns()}.pt.trace.json{'.gz' if use_gzip else ''}"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            profile.export_chrome_trace(str(path))
            # One write, so that the lines of several ranks do not mix.
            print("\n".join(_describe(path, options)) + "\n", end="", file=file, flush=True)
        except (Error, TraceWarning, OSError) as error:
            print(f"tracelode: {path} was not {'analysed' if path.exists() else 'saved'}: {error}", file=sys.stderr)

    return handle

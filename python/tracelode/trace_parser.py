"""Stands in for the script trace_parser.py of JAX users: `from tracelode.trace_parser import TraceParser`."""

from __future__ import annotations

import gzip
import json
import os
import sys
import zlib
from typing import Any

from ._program import Error, PathLike, execute, program

NOT_FOUND = "No trace file found."


class TraceParser:
    """Turns the trace of a folder into trace_events.csv. As in the script, a failure is printed and not raised."""

    def __init__(self, trace_dir: PathLike) -> None:
        self.trace_dir = trace_dir

    def set_trace_dir(self, new_dir: PathLike) -> None:
        self.trace_dir = new_dir

    def find_trace_file(self) -> str | None:
        """The first `*.trace.json.gz` by name, a folder's files coming before its subfolders."""
        for folder, subfolders, names in os.walk(self.trace_dir):
            subfolders.sort(key=os.fsencode)
            # macOS leaves a "._" file of attributes beside each file that it copies.
            traces = [name for name in names if name.endswith(".trace.json.gz") and not name.startswith("._")]
            if traces:
                return os.path.join(folder, min(traces, key=os.fsencode))
        return None

    def read_trace_json(self) -> Any:
        """That file as Python objects, or None. They take several times the memory of its text."""
        path = self.find_trace_file()
        if path is None:
            print(NOT_FOUND, file=sys.stderr)
            return None
        try:
            with gzip.open(path) as stream:
                return json.loads(stream.read())
        except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
            print(f"Error reading trace file: {path}: {error}", file=sys.stderr)
            return None

    def parse_trace_csv(self) -> None:
        """Writes trace_events.csv in `trace_dir`, with a row for each event. The trace is never held in memory."""
        program()  # its absence is no fault of the trace, and is raised
        path = self.find_trace_file()
        if path is None:
            print(NOT_FOUND, "Failed to read trace data", sep="\n", file=sys.stderr)
            return
        output = os.path.join(self.trace_dir, "trace_events.csv")
        try:
            written = execute("export", [os.fspath(path)], {"format": "events-csv", "output": output, "verbatim": True})
            print(written, end="")
        except Error as error:
            print(error, file=sys.stderr)

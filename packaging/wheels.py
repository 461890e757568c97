"""Wheels. An installed tree goes into the environment as it is, so `tracelode` there is the program and no script."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import time
import zipfile
from pathlib import Path

from project import PYTHON_DIR, ROOT, VERSION, files_in, mode_of, python_metadata, timestamp, whole

NAME = f"tracelode-{VERSION}"
ZIP_EPOCH = 315532800


def _contents(prefix: Path | None) -> dict[str, Path]:
    package = files_in(ROOT / "python")
    contents = {name: path for name, path in package.items() if name.endswith((".py", "py.typed"))}
    for name, path in files_in(prefix).items() if prefix else ():
        if name.startswith("bin/"):
            contents[f"{NAME}.data/scripts/{path.name}"] = path
        elif not name.startswith(PYTHON_DIR):
            contents[f"{NAME}.data/data/{name}"] = path
    contents[f"{NAME}.dist-info/LICENSE"] = ROOT / "LICENSE"
    return contents


def _record(entries: dict[str, tuple[bytes, int]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for name, (data, _) in entries.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        writer.writerow([name, f"sha256={digest}", len(data)])
    writer.writerow([f"{NAME}.dist-info/RECORD", "", ""])
    return text.getvalue().encode()


def write(folder: Path, prefix: Path | None, *platforms: str) -> Path:
    """Writes a wheel of the Python package and, if there is one, of the tree installed in `prefix`."""
    entries = {name: (path.read_bytes(), mode_of(path)) for name, path in _contents(prefix).items()}
    tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
    about = f"Wheel-Version: 1.0\nGenerator: tracelode\nRoot-Is-Purelib: {'false' if prefix else 'true'}\n{tags}"
    entries[f"{NAME}.dist-info/METADATA"] = python_metadata().encode(), 0o644
    entries[f"{NAME}.dist-info/WHEEL"] = about.encode(), 0o644
    entries[f"{NAME}.dist-info/RECORD"] = _record(entries), 0o644
    path, date = folder / f"{NAME}-py3-none-{'.'.join(platforms)}.whl", time.gmtime(max(timestamp(), ZIP_EPOCH))[:6]
    with whole(path) as unfinished, zipfile.ZipFile(unfinished, "w") as archive:
        for name, (data, mode) in entries.items():
            entry = zipfile.ZipInfo(name, date)
            entry.external_attr = (0o100000 | mode) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path

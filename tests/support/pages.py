"""Reports and servers, read as the page reads them."""

import base64
import gzip
import http.client
import re
import signal
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

from support.program import ASAN, ENVIRONMENT

DEPTHS = ["none", "outline", "part", "whole", "left out"]


class Pack:
    def __init__(self, packed):
        self.data, self.at = gzip.decompress(packed), 0

    def count(self):
        value = shift = 0
        while True:
            byte = self.data[self.at]
            value, shift, self.at = value | (byte & 127) << shift, shift + 7, self.at + 1
            if byte < 128:
                return value

    def integer(self):
        code = self.count()
        return code >> 1 ^ -(code & 1)

    def text(self):
        size = self.count()
        self.at += size
        return self.data[self.at - size : self.at].decode(errors="replace")

    def list(self, *fields):
        return [tuple(getattr(self, field)() for field in fields) for _ in range(self.count())]


def packs_of(page):
    """The compressed packs of a report's text, by name."""
    found = re.findall(r'^<script type="text/plain" id="([^"]+)">([^<]*)</script>$', page, re.MULTILINE)
    return {name: base64.b64decode(data, validate=True) for name, data in found}


def runs_in(index):
    """Each run's id and version, by its name."""
    pack = Pack(index)
    pack.count(), pack.text(), pack.text(), pack.count(), pack.count()
    return {name: (run, version) for name, run, version in pack.list("text", "text", "text")}


def contents_of(contents):
    """The tables, each with whether it has its own rows; and each worker's id and how much of its timeline there is."""
    pack = Pack(contents)
    pack.count()
    tables = {row[0]: bool(row[3]) for row in pack.list("text", "text", "count", "count", "count")}
    pack.list("count", "text", "text", "text")  # the caveats
    return tables, {name: (worker, DEPTHS[depth]) for name, worker, depth in pack.list("text", "text", "count")}


def caveats_of(index, contents=None):
    """The caveats of the whole page, and then those of a run: each one's text, and what it is about."""
    pack = Pack(index)
    pack.count(), pack.text(), pack.text(), pack.count(), pack.count(), pack.list("text", "text", "text")
    found = pack.list("count", "text", "text", "text")
    if contents:
        pack = Pack(contents)
        pack.count(), pack.list("text", "text", "count", "count", "count")
        found += pack.list("count", "text", "text", "text")
    return [(text, about) for _, text, about, _ in found]


def lanes_of(scene):
    """The lanes of all strips, each a list of (start, end, name, count)."""
    pack, names, lanes = Pack(scene), [], []
    pack.integer(), pack.integer(), pack.integer(), pack.count()
    for _ in range(pack.count()):
        for _ in range(pack.count()):
            lane, end = [], 0
            for gap, length in pack.list("integer", "count"):
                start, end = end + gap, end + gap + length
                number = pack.count() or names.append(pack.text()) or len(names)
                lane.append((start, end, names[number - 1], (pack.count() >> 5) + 1))
                pack.count()
            lanes.append(lane)
    return lanes


def arguments_of(details):
    """The text of each span's arguments, in the order of the file."""
    pack, found = Pack(details), []
    for _ in range(pack.count()):
        pack.count(), pack.integer(), pack.count() or pack.text()
        found.append(pack.text() + pack.text())
    return found


def everything_in(page):
    """A report's text and all its packs, decoded, without the page's own code."""
    packs = (gzip.decompress(pack).decode(errors="replace") for pack in packs_of(page).values())
    return "\n".join([page[: page.index("<noscript>")], *packs])


class Server:
    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().strip()
        assert self.address, process.stderr.read()
        self.port, self.prefix = urlsplit(self.address).port, urlsplit(self.address).path

    def request(self, path, body=None, method=None, **headers):
        """The status and the body. A path that starts with a slash gets no token."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            target = path if path.startswith("/") else self.prefix + path
            connection.request(method or ("GET" if body is None else "POST"), target, body, headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def get(self, path, body=None):
        status, content = self.request(path, body)
        assert status == 200, content
        return content


@contextmanager
def serving(*args, program=ASAN, env=ENVIRONMENT, **options):
    """Runs a command that serves, on a free port. It must end cleanly when it is told to."""
    command = [program, *map(str, args), "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=env, text=True, **options
    ) as process:
        try:
            server = Server(process)
            server.request("/")  # once it answers, it also handles signals
            yield server
            process.send_signal(signal.SIGTERM)
            server.messages = process.communicate(timeout=120)[1]
            assert process.returncode == 0, server.messages
        finally:
            process.kill()

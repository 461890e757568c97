"""`git http-backend` behind a small server on loopback, as a git host has it."""

import base64
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.program import ENVIRONMENT


class Handler(BaseHTTPRequestHandler):
    def body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def reply(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", len(body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        server, body = self.server, self.body()
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if server.login and login != server.login:
            return self.reply(401, [("WWW-Authenticate", 'Basic realm="git"')])
        if server.is_read_only and "git-receive-pack" in self.path:
            return self.reply(403, [("Content-Type", "text/plain")], b"You may not push here.\n")
        path, _, query = self.path.partition("?")
        request = {
            "GIT_PROJECT_ROOT": server.folder,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "someone",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "HTTP_GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=body, env=ENVIRONMENT | request, capture_output=True)
        head, _, answer = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        headers.pop("Content-Length", None)
        return self.reply(int(headers.pop("Status", "200")[:3]), headers.items(), answer)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def serving_git(folder, login=None, is_read_only=False):
    """Gives the host and port at which the folder's repositories are. `login` is "user:password"."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.login, server.is_read_only = str(folder), login, is_read_only
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

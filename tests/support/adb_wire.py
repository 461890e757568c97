"""The device's side of adb's wire protocol, on loopback, and an adb server that can see nothing else."""

import contextlib
import itertools
import os
import queue
import socket
import struct
import subprocess
import threading
import time

LARGEST_PAYLOAD = 4096


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """On a port of its own, and blind to USB, emulators and the network."""

    def __init__(self, home):
        port = free_port()
        self.env = {"HOME": str(home), "TMPDIR": str(home), "ANDROID_ADB_SERVER_PORT": str(port)}
        self.env.update(ADB_USB="0", ADB_EMU="0", ADB_MDNS="0", PATH=os.environ["PATH"])
        self.process = subprocess.Popen(
            ["adb", "nodaemon", "server"], env=self.env, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while self.process.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return
            time.sleep(0.02)
        raise RuntimeError("the adb server did not start")

    def adb(self, *words):
        return subprocess.run(["adb", *words], env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    def stop(self):
        self.process.kill()
        self.process.wait()


class Dropped(Exception):
    """Raised by a service to lose the connection in mid-command."""


class Stream:
    def __init__(self, link, own_id, host_id):
        self.link, self.ids = link, (own_id, host_id)
        self.pieces, self.acknowledgements, self.held = queue.Queue(), queue.Queue(), b""

    def write(self, data):
        for start in range(0, len(data), LARGEST_PAYLOAD):
            self.link.send(b"WRTE", *self.ids, data[start : start + LARGEST_PAYLOAD])
            if not self.acknowledgements.get():
                raise EOFError

    def read(self, size):
        while len(self.held) < size:
            piece = self.pieces.get()
            if piece is None:
                raise EOFError
            self.held += piece
        data, self.held = self.held[:size], self.held[size:]
        return data

    def end(self):
        self.pieces.put(None)
        self.acknowledgements.put(False)


class Link:
    """One connection from the server."""

    def __init__(self, device, connection):
        self.device, self.connection, self.lock, self.streams = device, connection, threading.Lock(), {}
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, command, first, second, payload=b""):
        (code,) = struct.unpack("<I", command)
        with self.lock:
            header = struct.pack("<6I", code, first, second, len(payload), sum(payload), code ^ 0xFFFFFFFF)
            self.connection.sendall(header + payload)

    def drop(self):
        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def greet(self):
        if self.device.state == "unauthorized":
            self.send(b"AUTH", 1, 0, bytes(20))
        elif self.device.state == "device":
            features = "shell_v2,cmd" if self.device.shell_v2 else "cmd"
            banner = f"device::ro.product.name=x;ro.product.model=x;ro.product.device=x;features={features}"
            self.send(b"CNXN", 0x01000000, LARGEST_PAYLOAD, banner.encode())

    def serve(self):
        ids = itertools.count(1)
        with contextlib.suppress(OSError, struct.error), self.connection, self.connection.makefile("rb") as incoming:
            while True:
                command, first, second, size, _, _ = struct.unpack("<4s5I", incoming.read(24))
                payload, stream = incoming.read(size), self.streams.get(second)
                if command == b"CNXN" or (command == b"AUTH" and first == 2):
                    self.greet()
                elif command == b"OPEN":
                    own_id = next(ids)
                    stream = self.streams[own_id] = Stream(self, own_id, first)
                    self.send(b"OKAY", *stream.ids)
                    threading.Thread(
                        target=self.run, args=(stream, payload.rstrip(b"\0").decode()), daemon=True
                    ).start()
                elif stream and command == b"WRTE":
                    self.send(b"OKAY", *stream.ids)
                    stream.pieces.put(payload)
                elif stream and command == b"OKAY":
                    stream.acknowledgements.put(True)
                elif stream and command == b"CLSE":
                    stream.end()
        for stream in list(self.streams.values()):
            stream.end()

    def run(self, stream, service):
        try:
            self.device.serve(stream, service)
        except Dropped:
            self.drop()
        except (EOFError, OSError):
            pass
        finally:
            with contextlib.suppress(OSError):
                self.send(b"CLSE", *stream.ids)


class Listener:
    """What a device is to adb. A subclass has `files`, and `shell`, which gives output, errors and status."""

    def __init__(self, shell_v2=True, state="device"):
        self.shell_v2, self.state, self.links = shell_v2, state, []
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.serial = f"127.0.0.1:{self.socket.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                self.links.append(Link(self, self.socket.accept()[0]))
                threading.Thread(target=self.links[-1].serve, daemon=True).start()

    def close(self):
        self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()
        for link in self.links:
            link.drop()

    def serve(self, stream, service):
        kind, _, line = service.partition(":")
        if kind == "sync":
            return self.synchronise(stream)
        out, errors, status = self.shell(line, stream)
        if "v2" in kind.split(","):
            packets = [(1, out), (2, errors), (3, bytes([status]))]
            stream.write(b"".join(struct.pack("<BI", id, len(data)) + data for id, data in packets if data))
        else:
            stream.write(errors + out if kind == "exec" else (errors + out).replace(b"\n", b"\r\n"))

    def synchronise(self, stream):
        def take():
            word, size = struct.unpack("<4sI", stream.read(8))
            return word, b"" if word == b"DONE" else stream.read(size)

        for word, path in iter(take, (b"QUIT", b"")):
            data = self.files.get(path.decode())
            if word == b"STAT":
                stream.write(b"STAT" + struct.pack("<3I", *((0, 0, 0) if data is None else (0o100644, len(data), 1))))
            elif word == b"RECV":
                stream.write(b"DATA" + struct.pack("<I", len(data)) + data + b"DONE" + bytes(4))
            else:
                self.files[path.decode().rpartition(",")[0]] = b"".join(data for _, data in iter(take, (b"DONE", b"")))
                stream.write(b"OKAY" + bytes(4))

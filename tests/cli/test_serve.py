"""The server: who may ask, what it sends for a viewport, and how it follows files."""

import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.pages import Pack, contents_of, lanes_of, runs_in, serving
from support.program import ASAN, EXAMPLES, TSAN, run
from support.traces import span, write


def workers_of(server, name=None):
    """The start of the address of each worker of a run."""
    runs = runs_in(server.get("index"))
    run_id = runs[name or next(iter(runs))][0]
    return {
        name: f"{run_id}/{worker}" for name, (worker, _) in contents_of(server.get(f"{run_id}/contents"))[1].items()
    }


def eventually(check):
    deadline = time.monotonic() + 120
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture(scope="module")
def server():
    with serving("serve", EXAMPLES / "straggler") as started:
        yield started
    assert f"ssh -N -L {started.port}:127.0.0.1:{started.port} " in started.messages


def test_nothing_is_sent_without_the_token(server):
    assert server.address.startswith("http://127.0.0.1:") and len(server.prefix) == 34
    assert b'data-source="server"' in server.get("")
    for path in ("/", "/index", "/" + "0" * 32 + "/index", server.prefix[:-2] + "/"):
        status, body = server.request(path)
        assert status == 403 and server.prefix[1:-1].encode() not in body


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9000", 200),
        ("[::1]:8000", 200),
        ("127.0.0.1", 200),
        ("other.example", 403),
        ("localhost.example:80", 403),
        ("", 403),
    ],
)
def test_the_host_header_is_checked(server, host, status):
    assert server.request("index", Host=host)[0] == status


def test_no_file_is_served_and_bad_requests_are_refused(server):
    worker = workers_of(server)["rank0"]
    run_id = worker.split("/")[0]
    for path in (
        "rank0.pt.trace.json.gz",
        "../README.md",
        "%2e%2e/README.md",
        f"{run_id}/rows/../../x",
        run_id,
        f"{run_id}/1/layout",
    ):
        assert server.request(path)[0] == 404, path
    for path in ("scene/0/1", "scene/a/1/0/0/1", "scene/0/1/0/-1/1", f"scene/0/{2**63}/0/0/1", "span/1/2/3", "other"):
        assert server.request(f"{worker}/{path}")[0] == 400, path
    assert Pack(server.get(f"{worker}/span/99/99")).count() == 0
    assert server.request("index", method="DELETE")[0] in (405, 501)
    assert server.request("index", **{"Content-Length": "100000"}, method="POST")[0] == 413


def test_slow_clients_block_nobody(server):
    idle = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(20)]
    for number, each in enumerate(idle):
        each.sendall(f"GET {server.prefix} HTTP/1.1\r\nHost: localhost\r\n".encode() + b"\r\n" * (number % 2))
    assert runs_in(server.get("index"))
    for each in idle:
        each.close()


def test_a_port_that_is_taken_is_an_error(server):
    result = run("serve", EXAMPLES / "straggler", "--port", server.port, status=1)
    assert f"cannot listen on port {server.port} of 127.0.0.1" in result.err


def test_viewports_totals_and_search_agree_with_a_naive_reading(tmp_path):
    chance = random.Random(5)
    spans = [(0, 300_000_000, "n0")]
    for _ in range(3000):
        start = chance.randrange(300_000) * 1000
        spans.append((start, start + int(2 ** chance.uniform(0, 12)) * 1000, f"n{chance.randrange(9)}"))
    write(tmp_path / "w.json", [span(name, start // 1000, (end - start) // 1000) for start, end, name in spans])
    with serving("serve", tmp_path) as server:
        worker = workers_of(server)["w"]
        for _ in range(12):
            low = chance.randrange(250_000_000)
            high = low + int(2 ** chance.uniform(18, 28))
            grain = (high - low) // 100
            lanes = lanes_of(server.get(f"{worker}/scene/{low}/{high}/{grain}/0/9"))
            assert all(len(lane) <= 203 and all(a[1] <= b[0] for a, b in zip(lane, lane[1:])) for lane in lanes)
            pieces = [piece for lane in lanes for piece in lane]
            inside = [each for each in spans if each[0] <= high and each[1] >= low]
            assert sorted(p[:3] for p in pieces if p[3] == 1 and p[1] - p[0] >= grain) == sorted(
                s for s in inside if s[1] - s[0] >= grain
            )
            assert (
                len(inside)
                <= sum(piece[3] for piece in pieces)
                <= sum(s[0] <= high + grain and s[1] >= low for s in spans)
            )

            times = [
                (name, min(end, high) - max(start, low)) for start, end, name in spans if start < high and end > low
            ]
            totals = {
                (name, sum(n == name for n, _ in times), sum(t for n, t in times if n == name)) for name, _ in times
            }
            assert set(Pack(server.get(f"{worker}/totals/{low}/{high}")).list("text", "integer", "integer")) == totals

            found = Pack(server.get(f"{worker}/find/{low}/{2**32}/0/0", "N3"))
            assert (found.count(), found.count()) == (sum(s[2] == "n3" for s in spans), 1)
            found.count(), found.count(), found.integer()
            assert found.integer() == min(s[0] for s in spans if s[2] == "n3" and s[0] > low)


def test_new_and_growing_runs_are_noticed(tmp_path):
    with serving("serve", tmp_path) as server:
        assert runs_in(server.get("index")) == {}
        write(tmp_path / "a/w.json", [span("first", 0, 5)])
        eventually(lambda: runs_in(server.get("index")))
        before = runs_in(server.get("index"))
        [worker] = workers_of(server).values()
        server.get(f"{worker}/layout")
        write(tmp_path / "a/w.json", [span("first", 0, 5), span("second", 6, 5)])
        eventually(lambda: runs_in(server.get("index")) != before)
        server.get(f"{worker}/layout")
        assert [piece[2] for piece in lanes_of(server.get(f"{worker}/scene/0/20000/0/0/1"))[0]] == ["first", "second"]
    assert "no trace was found yet" in server.messages


@pytest.mark.parametrize("program", [ASAN, TSAN], ids=["asan", "tsan"])
def test_workers_take_turns_in_memory(tmp_path, program):
    for number in range(6):
        write(tmp_path / f"w{number}.json", [span(f"of{number}", i * 2, 1, pad=i) for i in range(12_000)])
    with (
        serving("serve", tmp_path, "--memory", "5M", "-j", 1, program=program) as server,
        ThreadPoolExecutor(4) as pool,
    ):
        asked = list(workers_of(server).items()) * 3
        scenes = pool.map(lambda item: server.get(f"{item[1]}/scene/0/5000/0/0/1"), asked)
        assert [lanes_of(scene)[0][0][2] for scene in scenes] == [f"of{name[1]}" for name, _ in asked]


def test_a_run_that_does_not_fit_says_so(tmp_path):
    write(tmp_path / "w.json", [span("a", i * 2, 1) for i in range(20_000)])
    with serving("serve", tmp_path, "--memory", "100K") as server:
        [(run_id, _)] = runs_in(server.get("index")).values()
        status, body = server.request(f"{run_id}/contents")
        assert status == 422 and b"--memory" in body


def test_a_saved_run_is_served_without_a_timeline(tmp_path):
    with serving("serve", tmp_path) as server:
        run("save", EXAMPLES / "straggler", "-o", tmp_path / "saved")
        eventually(lambda: runs_in(server.get("index")))
        status, body = server.request(f"{workers_of(server)['rank0']}/layout")
        assert status == 422 and b"no timeline" in body


def test_sql_is_cut_at_its_limit_and_reaches_no_file(server, tmp_path):
    query = f"{workers_of(server)['rank0'].split('/')[0]}/query"
    endless = Pack(server.get(query, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n"))
    assert (endless.text(), endless.list("text")) == ("", [("i",)])
    assert endless.data[endless.at :] == b"\x00" + b"\x01\x01\x02" * 100_000 + b"\x02"
    for sql in (f"ATTACH '{tmp_path}/a.db' AS a", f"VACUUM INTO '{tmp_path}/b.db'"):
        assert Pack(server.get(query, sql)).text()
    assert not list(tmp_path.iterdir())


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"


def query_address(server):
    run_id, _ = next(iter(runs_in(server.get("index")).values()))
    return f"{run_id}/query"


def send_query(server, sql):
    client = socket.create_connection(("127.0.0.1", server.port))
    head = f"POST {server.prefix}{query_address(server)} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(sql)}"
    client.sendall(f"{head}\r\n\r\n{sql}".encode())
    return client


def query_processes(server):
    def is_child(status):
        try:
            return f"\nPPid:\t{server.process.pid}\n" in status.read_text()
        except OSError:
            return False

    return [status.parent for status in Path("/proc").glob("[0-9]*/status") if is_child(status)]


def test_the_queries_of_clients_that_hung_up_are_stopped_or_dropped():
    with serving("serve", EXAMPLES / "straggler", "--query-seconds", 86400) as server:
        clients = [send_query(server, ENDLESS) for _ in range(10)]
        eventually(lambda: query_processes(server))
        clients[1].sendall(b"GET / HTTP/1.1\r\n")  # unread bytes do not hide the end
        for client in clients:
            client.close()
        assert Pack(server.get(query_address(server), "SELECT 1")).text() == ""
        eventually(lambda: not query_processes(server))


def test_a_slow_query_holds_up_nobody(tmp_path):
    write(tmp_path / "a/w.json", [span("first", 0, 5)])
    with serving("serve", tmp_path, "--query-seconds", 86400) as server:
        with send_query(server, ENDLESS):
            eventually(lambda: query_processes(server))
            [process] = query_processes(server)
            write(tmp_path / "b/w.json", [span("second", 0, 5)])
            eventually(lambda: len(runs_in(server.get("index"))) == 2)
            assert server.get(f"{workers_of(server, 'b')['w']}/layout")
            assert Pack(server.get(query_address(server), "SELECT count(*) FROM events")).text() == ""
            assert process.exists()
        eventually(lambda: not process.exists())


def test_stopping_the_server_stops_its_query():
    with serving("serve", EXAMPLES / "straggler", "--query-seconds", 86400) as server:
        client = send_query(server, ENDLESS)
        eventually(lambda: query_processes(server))
        [process] = query_processes(server)
    client.close()
    assert not process.exists()


def test_no_query_escapes_the_limits():
    text = "printf('%.*c', 8000000, 'a')"
    slow = [
        ENDLESS,
        f"SELECT {text} REGEXP '(a*)(a*)(a*)\\1\\2\\3b'",
        f"SELECT {text} LIKE '%' || printf('%.*c', 40000, 'a') || 'b'",
        f"SELECT instr({text}, printf('%.*c', 4000000, 'a') || 'b')",
        # It reads the file again for each row.
        f"{ENDLESS} WHERE (SELECT count(*) FROM spans WHERE worker = 'rank0' AND calls > i)",
    ]
    with serving("serve", EXAMPLES / "straggler", "--query-seconds", 1, "--memory", "64M") as server:
        address = query_address(server)
        for sql in slow:
            assert Pack(server.get(address, sql)).text() == "the query ran past its limit of 1 s", sql


def test_a_served_query_says_what_is_too_large():
    with serving("serve", EXAMPLES / "straggler", "--memory", "64M") as server:
        address = query_address(server)
        assert "too large" in Pack(server.get(address, "SELECT 'a' REGEXP '((a{200}){200}){200}'")).text()
        assert "--memory" in Pack(server.get(address, "SELECT length(hex(zeroblob(100000000)))")).text()

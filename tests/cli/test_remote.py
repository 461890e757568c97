"""Buckets and the web. Every run has a home of its own, and every endpoint is on loopback."""

import base64
import gzip
import itertools
import json
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs

import pytest

from support.archives import members_of, tar_of, without_library, zip_of
from support.jobs import only, simulate, write_job
from support.mpi import MPI_ENVIRONMENT, mpi_command, needs_mpi
from support.pages import Pack, contents_of, everything_in, runs_in, serving
from support.program import ENVIRONMENT, RELEASE, cells, run
from support.stores import KEY_ID, SECRET_KEY, WEED, answering, passed_on, range_of, seaweed, self_signed
from support.traces import span, write

TRACE = json.dumps([span("a", 0, 5)]).encode()
# Some MiB, with an event in each.
LARGE = ("[" + ("," + " " * (1 << 20)).join(json.dumps(span("a", 9 * ts, 5)) for ts in range(10)) + "]").encode()
KEYS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}
ODD_NAME = "a b+c%20&d=é?#~"
JOB = "s3://private/runs/job"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return write_job(tmp_path_factory.mktemp("job") / "job", simulate(4, compute=only({2}, 20_000)), per_host=2)


@pytest.fixture(scope="module")
def s3(tmp_path_factory, job):
    if not WEED:
        pytest.skip("there is no SeaweedFS")
    with seaweed(tmp_path_factory.mktemp("s3")) as server:
        for name, content in members_of(job).items():
            server.put(f"private/runs/{name}", content)
        server.put("private/job.zip", zip_of(members_of(job)))
        server.put("private/large.json", LARGE)
        server.put("public/run/w.json", TRACE)
        yield server


@pytest.fixture
def home(tmp_path):
    """An environment with nothing but endpoints, at which every request is refused."""
    with answering(lambda _: (400, {}, b"")) as server:
        yield {"HOME": tmp_path, "AWS_ENDPOINT_URL": server.url, "STORAGE_EMULATOR_HOST": server.url}


@pytest.fixture
def proxy(s3, home):
    """Passes requests on to S3, until a test sets its `answer`. Its `env` has the keys."""
    with answering(lambda request: passed_on(s3, request)) as server:
        server.anonymous = home | {"AWS_ENDPOINT_URL": server.url, "STORAGE_EMULATOR_HOST": server.url}
        server.env = server.anonymous | KEYS
        yield server


def events(path, env, *words):
    return sum(count for (count,) in cells("workers", "events", path, "--strict", *words, env=env))


def refusal(path, env):
    message = run(path, env=env, status=1).err
    assert SECRET_KEY not in message and KEY_ID not in message
    return message


# ---- Buckets


def test_every_command_takes_a_bucket(tmp_path, proxy, job):
    for words in (
        ["table", "waits", "-f", "csv"],
        ["query", "SELECT count(*) FROM events"],
        ["export", "-f", "chrome"],
    ):
        assert run(*words, JOB, env=proxy.env).out == run(*words, job).out
    run("export", JOB, "-f", "events-csv", env=proxy.env, cwd=tmp_path)
    assert (tmp_path / "trace_events.csv").exists()
    assert f" {JOB}" in run(JOB, env=proxy.env).out
    run("diff", f"{JOB}/", "s3://private/job.zip/job", env=proxy.env)
    run("report", JOB, "-o", tmp_path / "page.html", env=proxy.env)
    run("save", JOB, "-o", tmp_path / "saved", env=proxy.env)
    assert cells("steps", "worker total_ns", tmp_path / "saved") == cells("steps", "worker total_ns", job)


def test_the_server_sees_new_objects_and_its_queries_read_them(s3, proxy):
    s3.put("private/live/w0.json", LARGE)
    with serving("serve", "s3://private/live", env=ENVIRONMENT | proxy.env) as server:
        ((run_id, *_),) = runs_in(server.get("index")).values()
        s3.put("private/live/w1.json", TRACE)
        for _ in range(1000):
            server.get("index")
            if len(contents_of(server.get(f"{run_id}/contents"))[1]) == 2:
                break
            threading.Event().wait(0.1)
        assert b"<11>" in Pack(server.get(f"{run_id}/query", b"SELECT '<' || count(*) || '>' FROM events")).data


@needs_mpi
def test_ranks_fetch_their_own_objects(proxy):
    words = ["table", "workers", JOB, "s3://private/job.zip", "--format", "csv"]
    launcher, *before = mpi_command(3)
    shared = run(*before, f"{RELEASE}-mpi", *words, program=launcher, env=MPI_ENVIRONMENT | proxy.env)
    assert shared.out == run(*words, env=proxy.env).out


def test_a_listing_goes_on_over_pages_and_keys_are_taken_as_they_stand(s3, proxy):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: s3.put(f"private/{ODD_NAME}/a +{number}", b""), range(1001)))
    s3.put(f"private/{ODD_NAME}/z {ODD_NAME}.json", TRACE)
    assert cells("workers", "run worker", f"s3://private/{ODD_NAME}", env=proxy.env) == [(ODD_NAME, f"z {ODD_NAME}")]
    assert sum("continuation-token" in request.path for request in proxy.requests) == 1 and len(proxy.requests) < 12


def test_what_is_missing_or_forbidden_is_named(proxy):
    assert "s3://private/runs/jo: No such file" in refusal("s3://private/runs/jo", proxy.env)
    assert "NoSuchBucket" in refusal("s3://absent/run", proxy.env)
    assert "403 SignatureDoesNotMatch" in refusal(JOB, proxy.env | {"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert "403 AccessDenied; no keys were found" in refusal(JOB, proxy.anonymous)
    assert "only one of" in refusal(JOB, proxy.anonymous | {"AWS_ACCESS_KEY_ID": KEY_ID})
    assert "s3://private/runs: keys do not belong" in refusal(f"s3://{KEY_ID}:{SECRET_KEY}@private/runs", proxy.env)
    assert "name of a bucket" in refusal("s3://", proxy.env)
    assert events("s3://public/run", proxy.anonymous) == 1
    assert events("s3://private/large.json", proxy.env | {"AWS_ACCESS_KEY_ID": "GETONLY"}) == 10


@pytest.mark.parametrize("fault", ["busy", "hang up", "cut", "short"])
def test_a_fault_that_passes_changes_nothing(s3, proxy, fault):
    seen = set()

    def answer(request):
        key = (request.path, request.headers.get("range", "").partition("-")[2])
        status, headers, body = passed_on(s3, request)
        if key in seen or seen.add(key):
            return status, headers, body
        if fault == "short":  # a server may give less than was asked for
            first = int(request.headers["range"][6:].partition("-")[0])
            status, less, body = range_of(type(request)("", "", {"range": f"bytes={first}-{first + 99}"}, b""), LARGE)
            return (status, headers | less | {"Content-Length": 100}, body) if key[1] != "0" else passed_on(s3, request)
        return {"busy": (503, {}, b"<Code>SlowDown</Code>"), "hang up": None, "cut": (status, headers, body[:-1])}[
            fault
        ]

    proxy.answer = answer
    assert events("s3://private/large.json", proxy.env) == 10


def test_a_fault_that_lasts_costs_only_that_worker(s3, proxy):
    proxy.answer = lambda request: (500, {}, b"") if "rank1" in request.path else passed_on(s3, request)
    result = run("table", "workers", JOB, "--strict", env=proxy.env | {"AWS_MAX_ATTEMPTS": 3}, status=1)
    assert "rank1.pt.trace.json: cannot read it: the server answered 500" in result.err and "rank3" in result.out
    assert sum("rank1" in request.path for request in proxy.requests) == 3


def test_ranges_are_fetched_side_by_side_and_once(s3, proxy):
    meeting = threading.Barrier(3)
    arrivals = itertools.count()

    def answer(request):
        if int(request.headers["range"].partition("-")[2]) > 1 << 20 and next(arrivals) < 3:
            meeting.wait(60)
        return passed_on(s3, request)

    proxy.answer = answer
    assert events("s3://private/large.json", proxy.env, "-j1") == 10 and not meeting.broken
    blocks = [each.headers["range"] for each in proxy.requests if int(each.headers["range"].split("-")[1]) > 1 << 20]
    assert len(blocks) == len(set(blocks)) == 5


def test_an_object_that_changes_is_not_pieced_together(s3, proxy):
    def answer(request):
        status, headers, body = passed_on(s3, request)
        is_late = int(request.headers["range"][6:].partition("-")[0]) > 3 << 20
        return status, headers | ({"ETag": '"new"', "Etag": '"new"'} if is_late else {}), body

    proxy.answer = answer
    assert "changed while it was read" in run("s3://private/large.json", "--strict", env=proxy.env, status=None).err


def test_a_bucket_in_another_region_is_asked_again(s3, proxy):
    moved = (301, {"x-amz-bucket-region": "eu-west-3"}, b"<Code>PermanentRedirect</Code>")
    proxy.answer = lambda each: passed_on(s3, each) if "/eu-west-3/" in each.headers["authorization"] else moved
    assert events("s3://private/large.json", proxy.env) == 10
    assert sum("/us-east-1/" in request.headers["authorization"] for request in proxy.requests) == 1


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        ("<html>Sign in</html>", "not a listing of a bucket"),
        ("<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>", "not a listing of a bucket"),
        ("<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>a</NextContinuationToken>", "never"),
        ("<ListBucketResult><CommonPrefixes><Prefix>a/../</Prefix></CommonPrefixes>", "are left out"),
    ],
)
def test_a_listing_that_makes_no_sense(home, page, reason):
    whole = page if page.endswith(("html>", "Result>")) else f"{page}</ListBucketResult>"
    with answering(lambda _: (200, {}, whole.encode())) as server:
        assert reason in refusal("s3://bucket/a/", home | {"AWS_ENDPOINT_URL": server.url})


# ---- Profiles

PROFILE_KEYS = f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET_KEY}\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("credentials", f"[default]\naws_access_key_id = other\n[dev]\n{PROFILE_KEYS}[later]\naws_access_key_id=x"),
        (
            "credentials",
            f"\ufeff[ dev ] ; mine\r\n\tAWS_ACCESS_KEY_ID: {KEY_ID} # new\r\n aws_secret_access_key='{SECRET_KEY}'",
        ),
        ("config", f'[dev]\naws_access_key_id=x\n[profile  "dev"]\ns3 =\n  aws_session_token = x\n{PROFILE_KEYS}'),
        ("config", "[profile dev]\ncredential_process = {python} '{home}/print keys.py'"),
    ],
)
def test_keys_come_from_a_profile(tmp_path, proxy, name, text):
    keys = json.dumps({"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET_KEY})
    write(tmp_path / "print keys.py", f"print({keys!r})")
    write(tmp_path / ".aws" / name, text.format(python=sys.executable, home=tmp_path))
    assert events("s3://private/large.json", proxy.anonymous | {"AWS_PROFILE": "dev"}) == 10


def test_a_profile_gives_the_endpoint_and_region(tmp_path, s3, proxy):
    config = f"[default]\nregion = eu-north-1\nservices = own\n[services own]\ns3 =\n  endpoint_url = {proxy.url}/\n"
    write(tmp_path / "elsewhere", config)
    # Were the endpoint missed, the request would end at a proxy of ours.
    env = {"HOME": tmp_path, "AWS_CONFIG_FILE": "~/elsewhere", "https_proxy": proxy.url} | KEYS
    assert events("s3://public/run", env) == 1
    assert "/eu-north-1/s3/" in proxy.requests[0].headers["authorization"]


def test_a_profile_that_cannot_be_used_says_why(tmp_path, home):
    write(tmp_path / ".aws/config", "[profile sso]\nsso_account_id = 1\n[profile bad]\ncredential_process = false")
    assert "aws configure export-credentials" in refusal(JOB, home | {"AWS_PROFILE": "sso"})
    assert "credential_process of the AWS profile failed" in refusal(JOB, home | {"AWS_PROFILE": "bad"})
    assert "'typo' is in neither" in refusal(JOB, home | {"AWS_PROFILE": "typo"})
    assert "line break" in refusal(JOB, home | KEYS | {"AWS_SESSION_TOKEN": "a\nX-Other: b"})


# ---- Google


def decoded(text):
    return base64.urlsafe_b64decode(text + "==")


@pytest.mark.parametrize("kind", ["authorized_user", "service_account"])
def test_googles_credentials_are_exchanged_for_a_token(tmp_path, s3, proxy, kind):
    key = subprocess.run(["openssl", "genrsa", "1024"], capture_output=True, check=True, text=True).stdout
    file = {"type": kind, "token_uri": f"{proxy.url}/token", "client_email": "a@b.test", "private_key": key}
    file |= {"client_id": "id", "client_secret": "s&t", "refresh_token": "1//r"}
    write(tmp_path / ".config/gcloud/application_default_credentials.json", json.dumps(file))

    def answer(request):
        if request.method == "POST":
            return 200, {}, b'{"access_token": "granted"}'
        return passed_on(s3, request) if request.headers.pop("authorization") == "Bearer granted" else (401, {}, b"")

    proxy.answer = answer
    assert events("gs://public/run", proxy.anonymous) == 1
    (form,) = (parse_qs(request.body.decode()) for request in proxy.requests if request.method == "POST")
    if kind == "authorized_user":
        assert (form["client_secret"], form["refresh_token"]) == (["s&t"], ["1//r"])
    else:
        signed, _, signature = form["assertion"][0].rpartition(".")
        words = ["openssl", "dgst", "-sha256", "-sign", write(tmp_path / "key", key)]
        assert decoded(signature) == subprocess.run(words, input=signed.encode(), capture_output=True).stdout
        assert json.loads(decoded(signed.split(".")[1]))["aud"] == file["token_uri"]
    proxy.answer = lambda request: (400, {}, b'{"error": "invalid_grant", "got": "%s"}' % request.body)
    assert refusal("gs://public/run", proxy.anonymous).endswith("the server answered 400 invalid_grant\n")


def test_googles_hmac_keys(tmp_path, proxy):
    write(tmp_path / ".boto", f"[Credentials]\n{PROFILE_KEYS.replace('aws_', 'gs_')}")
    assert events("gs://private/large.json", proxy.anonymous) == 10


# ---- The web, and what must stay secret


def test_a_certificate_is_verified(tmp_path, home):
    good, other = self_signed(tmp_path / "good.pem"), self_signed(tmp_path / "other.pem", "127.0.0.2")
    with answering(lambda request: range_of(request, TRACE), good) as server:
        assert "certificate cannot be verified" in refusal(f"{server.url}/w.json", home) and not server.requests
        assert events(f"{server.url}/w.json", home | {"SSL_CERT_FILE": good}) == 1
        assert events("s3://bucket/w.json", home | {"AWS_ENDPOINT_URL": server.url, "AWS_CA_BUNDLE": good}) == 1
        server.answer = lambda _: (302, {"Location": home["AWS_ENDPOINT_URL"]}, b"")
        assert "not https" in refusal(f"{server.url}/w.json", home | {"SSL_CERT_FILE": good})
    with answering(lambda request: range_of(request, TRACE), other) as server:
        assert "certificate cannot be verified" in refusal(f"{server.url}/w.json", home | {"SSL_CERT_FILE": other})


def test_no_credential_follows_a_redirect_to_another_server(tmp_path, home):
    write(tmp_path / ".netrc", "default login me password from-netrc")
    with answering(lambda request: range_of(request, TRACE)) as other, answering(None) as first:
        first.answer = lambda each: (307, {"Location": f"{other.url if each.path == '/on' else first.url}/on"}, b"")
        env = home | KEYS | {"AWS_SESSION_TOKEN": "session", "GOOGLE_OAUTH_ACCESS_TOKEN": "token"}
        env |= {"AWS_ENDPOINT_URL": first.url, "STORAGE_EMULATOR_HOST": first.url}
        for path in ("s3://b/w", "gs://b/w", f"{first.url}/w", first.url.replace("//", "//me:password@") + "/w"):
            assert events(path, env) == 1
        assert all("authorization" in request.headers for request in first.requests)
        names = {name for request in other.requests for name in request.headers}
        assert names == {"host", "user-agent", "accept", "accept-encoding", "range"}
        first.answer = lambda _: (302, {"Location": "/again"}, b"")
        assert "redirects" in refusal(f"{first.url}/w", home)
        first.answer = lambda _: (302, {"Location": f"file://{write(tmp_path / 'w.json', TRACE)}"}, b"")
        assert "not https" in refusal(f"{first.url}/w", home)


def test_a_urls_password_and_query_reach_no_output(tmp_path, home, job):
    packed = zip_of(members_of(job) | {"job/node0/bad.pt.trace.json": "x"})
    with answering(
        lambda each: range_of(each, packed) if "sig=HIDDEN" in each.path else (403, {}, b"HIDDEN")
    ) as server:
        url = server.url.replace("//", "//me:HIDDEN@") + "/größe 1.zip?sig=HIDDEN"
        commands = [[], ["table", "workers"], ["table", "notices"], ["diff", url], ["export", "-f", "chrome"]]
        commands += [["report", "-o", tmp_path / "page"], ["save", "-o", tmp_path / "saved"]]
        results = [run(*words, url, env=home) for words in commands]
        results += [run("table", name, tmp_path / "saved", "-f", "csv") for name in ("workers", "notices")]
        results += [run(url.replace("sig=", "old="), env=home, status=1), run("table", url, url, env=home, status=2)]
        results += [run("query", url, env=home, status=None), run(url, "--absent", env=home, status=2)]
        assert f"{server.url}/größe 1.zip/job/node0/bad" in results[0].err
        assert [result for result in results if "HIDDEN" in result.out + result.err] == []
        assert "HIDDEN" not in everything_in((tmp_path / "page").read_text())
        assert server.requests[0].path == "/gr%C3%B6%C3%9Fe%201.zip?sig=HIDDEN"


def test_urls_that_differ_only_in_their_query_are_two_files(home):
    with answering(
        lambda request: range_of(request, TRACE.replace(b'"a"', b'"%s"' % request.path[-1:].encode()))
    ) as web:
        assert cells("spans", "name", f"{web.url}/get?id=1", f"{web.url}/get?id=2", env=home) == [("1",), ("2",)]


def test_a_server_without_ranges_is_asked_once(home):
    with answering(lambda _: (200, {}, LARGE)) as server:
        assert events(f"{server.url}/w.json", home) == 10 and len(server.requests) == 1
        assert "cannot be listed" in refusal(f"{server.url}/runs/", home)
        server.answer = lambda request: range_of(request, b"")
        assert "it is empty" in refusal(f"{server.url}/w.json", home)
        server.answer = lambda _: (206, {"Content-Range": "bytes 5-5/9"}, b"x")
        assert "a different range" in refusal(f"{server.url}/w.json", home)


def test_a_compressed_tar_is_passed_over_once(home):
    noise = random.Random(1)
    members = {f"w{number}.json": json.dumps([span(noise.randbytes(20_000).hex(), 0, 5)]) for number in range(40)}
    packed, sizes = gzip.compress(tar_of(members), 1), []

    def answer(request):
        status, headers, body = range_of(request, packed)
        sizes.append(len(body))
        return status, headers, body

    with answering(answer) as server:
        assert events(f"{server.url}/run.tar.gz", home) == 40 and sum(sizes) < 1.2 * len(packed)


def test_without_the_library_only_urls_are_refused(tmp_path, home):
    env = home | without_library(tmp_path / "lib", "libcurl.so.4", "libcurl-gnutls.so.4")
    assert events(write(tmp_path / "w.json", TRACE), env) == 1
    assert "needs libcurl (on Debian, the package libcurl4" in refusal(JOB, env)

"""What is made for sharing has no credentials, users or private folders. Outputs are decoded whole and searched."""

import json
import random
import re
import subprocess

import pytest

from support.esmf import MS, coupled_run, write_trace
from support.pages import arguments_of, contents_of, everything_in, packs_of, runs_in, serving
from support.program import EXAMPLES, cells, run
from support.seeds import bare_records
from support.traces import kineto, label, op, span, step, write

S = "s3cr3tV4lue"
BODY = "aB3" * 12  # of a token. Prefixes are joined to it here so that no scanner takes this file for a leak
KEY = "PRIVATE KEY-----"

# Text, and what becomes of it both as a span's name and as an argument.
TEXTS = {
    f"Authorization: Bearer {S}": "Authorization: REDACTED",
    f"curl -H 'authorization: token {S}' -v": "curl -H 'authorization: REDACTED' -v",
    f'Proxy-Authorization: Digest username="a", response="{S}"': "Proxy-Authorization: REDACTED",
    f"sent Bearer {S} twice": "sent Bearer REDACTED twice",
    "sent Basic dXNlcjpwYXNz twice": "sent Basic REDACTED twice",
    f"Cookie: theme=dark; sid={S}": "Cookie: REDACTED",
    f"X-Api-Key: {S}": "X-Api-Key: REDACTED",
    f"X-Auth-Token:{S}": "X-Auth-Token:REDACTED",
    f"GET /a?access_token={S}&page=2": "GET /a?access_token=REDACTED&page=2",
    f"/b?X-Amz-Signature={S}%26x&sig={S}&key={S}#top": "/b?X-Amz-Signature=REDACTED&sig=REDACTED&key=REDACTED#top",
    f"/c?next=%2Fd%3Ftoken%3D{S}&e=1": "/c?next=%2Fd%3Ftoken%3DREDACTED&e=1",
    f"/in?me[password]={S}&me%5Bapi_token%5D={S}&a=1": "/in?me[password]=REDACTED&me%5Bapi_token%5D=REDACTED&a=1",
    f"<password>{S}</password> vector<token>::at": "<password>REDACTED</password> vector<token>::at",
    f"postgres://zelda:{S}@db:5432/x": "postgres://REDACTED@db:5432/x",
    f"redis://:a/{S}@b@db/0": "redis://REDACTED@db/0",
    f"https://{BODY}@example.org/r.git": "https://REDACTED@example.org/r.git",
    f"train --hf-token {S} --lr 3 --api_key={S}": "train --hf-token REDACTED --lr 3 --api_key=REDACTED",
    f'login --password "{S} b" now': 'login --password "REDACTED" now',
    f"curl -u zelda:{S} x": "curl -u REDACTED x",
    f"mysql -p{S} x": "mysql -pREDACTED x",
    f"PGPASSWORD={S} AWS_SECRET_ACCESS_KEY=a/{S} x": "PGPASSWORD=REDACTED AWS_SECRET_ACCESS_KEY=REDACTED x",
    f"Config(api_key='{S}', n=3)": "Config(api_key='REDACTED', n=3)",
    f"{{'clientSecret': '{S}', 'n': 3}}": "{'clientSecret': 'REDACTED', 'n': 3}",
    f'{{"password": "a\\"{S}", "n": 3}}': '{"password": "REDACTED", "n": 3}',
    f'{{"password" => "{S}"}}': '{"password" => "REDACTED"}',
    f"https://hooks.slack.com/services/T0/B0/{S}": "https://hooks.slack.com/services/REDACTED",
    **{
        f"with {prefix}{BODY} here{i}": f"with REDACTED here{i}"
        for i, prefix in enumerate(["ghp_", "hf_", "sk-", "sk-proj-", "AKIA", "xoxb-", "glpat-", "AIza", "eyJa.eyJb."])
    },
    f"a -----BEGIN RSA {KEY}\n{S}\n-----END RSA {KEY}\nb": "a REDACTED\nb",
    f"cut -----BEGIN {KEY}\n{S}": "cut REDACTED",
    "/home/zelda/a.py(3): main": "~/a.py(3): main",
    "cc -I/home/yusuf/inc -isystem/Users/xenia/inc -L/root/lib": "cc -I~/inc -isystem~/inc -L~/lib",
    "/home/j/x.py /home/u/work/y.py /home/zelda@example.org/z.py": "~/x.py ~/work/y.py ~/z.py",
    f"wandb login {BODY}": "wandb login REDACTED",
    f"accessKeyId={S}": "accessKeyId=REDACTED",
    "file:///home/zelda/b.js": "file://~/b.js",
    "PATH=/bin:/nfs/home2/wanda/bin:/global/homes/v/viggo": "PATH=/bin:~/bin:~",
    "C:\\Users\\Ursula Major\\c.py": "~\\c.py",
    "\\/home\\/zelda\\/d \\u002fhome\\u002Fzelda\\u002fe": "~\\/d ~\\u002fe",
    "/tmp/torchinductor_tamsin/ab/c.py": "/tmp/torchinductor_USER/ab/c.py",
    "/scratch/tamsin/data /tmp/zelda_cache/x": "/scratch/USER/data /tmp/USER_cache/x",
    "ssh zelda@login, ~sabine/f, ssh://rosalind@login/r": "ssh USER@login, ~USER/f, ssh://USER@login/r",
    "by quentin@example.org": "by USER@example.org",
    "run --user priyanka": "run --user USER",
}
PRIVATE = [
    S,
    BODY,
    "dXNlcjpwYXNz",
    *["zelda", "yusuf", "xenia", "wanda", "viggo", "Ursula", "tamsin", "sabine", "rosalind", "quentin", "priyanka"],
]

INNOCENT = [
    "num_tokens=512 max_new_tokens: 30 tokenizer=gpt2 --tokenizer bert --max-tokens 5 eos_token=</s>",
    "Lexer::token::next",
    "auth.py(12): check_password",
    "User#password= - app/models/user.rb",
    "check_password:app/user.rb:12",
    "auth: check the session",
    "token: 17",
    "%t = token[] after-all()",
    "Basic block and Bearer of news",
    "hf_hub_download sk-learn-pipeline-fit-transform task-" + BODY,
    "backward_pass=fused cache_key=abc123def456 sort key=name",
    "GET /users/42/posts",
    "GET /home/feed",
    "https://example.org:8080/home/news/a@b?page=2",
    "/srv/app/views/home/parts/index.erb",
    "/usr/lib/python3/site-packages/torch/nn/module.py(1): forward",
    "memcpy@GLIBC_2.14 rack@2.2.8 git@example.org:a/b",
    "mkdir -p out; sort -u a; docker run -u 1000:1000",
    "root",
    "test",
    "/opt/test/root/test_a.py",
    "zelda",
    "zelda::parse",
]

ARGUMENTS = [
    ({"a": {"b": [{"password": S, "n": 1}]}}, {"a": {"b": [{"password": "REDACTED", "n": 1}]}}),
    ({"Authorization": f"Bearer {S}", "API Key": S}, {"Authorization": "REDACTED", "API Key": "REDACTED"}),
    ({"password": 123456, "n": 1}, {"password": "REDACTED", "n": 1}),
    ({"cookies": [{"name": "a", "value": f"]{S}"}], "n": 1}, {"cookies": "REDACTED", "n": 1}),
    ({"h": [{"name": "Cookie", "value": S}]}, {"h": [{"name": "Cookie", "value": "REDACTED"}]}),
    ({"h": [{"value": S, "name": "x-api-key"}]}, {"h": [{"value": "REDACTED", "name": "x-api-key"}]}),
    ({"key": "db.password", "value": {"stringValue": S}}, {"key": "db.password", "value": "REDACTED"}),
    ({"h": [["Authorization", S], ["Accept", "x"]]}, {"h": [["Authorization", "REDACTED"], ["Accept", "x"]]}),
    ({"argv": ["a", "--token", S, "-u", f"a:{S}"]}, {"argv": ["a", "--token", "REDACTED", "-u", "REDACTED"]}),
    (
        {"b": json.dumps({"c": json.dumps({"secret": [S]})})},
        {"b": json.dumps({"c": json.dumps({"secret": "REDACTED"})})},
    ),
    ({"raw": f"Cookie: a={S}\r\nAccept: x"}, {"raw": "Cookie: REDACTED\r\nAccept: x"}),
    ({"username": "octavia", "out": "/data/octavia"}, {"username": "USER", "out": "/data/USER"}),
    ({"note": "started by zelda"}, {"note": "started by USER"}),
    *(
        (same, same)
        for same in [
            {"num_tokens": 5, "token": 17, "tokens": ["a"], "cookie": 3, "has_password": True, "pad_token": "<p>"},
            {"a": "password=", "b": "token", "c": "Authorization:", "d": "--token", "e": "x"},
            {"columns": ["token", "position"], "role": "user", "user": 0.5, "op": "test"},
        ]
    ),
]


def report(*args, **options):
    return run("report", *args, "-o", "-", **options)


def arguments_in(page):
    return [json.loads(text) for text in arguments_of(packs_of(page)["0/0/details/0"]) if text]


def records_of(path):
    return bare_records(path.read_bytes()).decode(errors="replace")


def leaks(text, words=PRIVATE):
    return [word for word in words if word in text]


def spans_of(names):
    return [span(name, 10 * i, 5) for i, name in enumerate(names)]


@pytest.mark.parametrize("spelling", ["/", "\\/", "\\u002f"])
def test_arguments_lose_what_is_private_and_nothing_else(tmp_path, spelling):
    cases = [*(({"text": a}, {"text": b}) for a, b in TEXTS.items()), *ARGUMENTS]
    cases += [
        ({"text": text}, {"text": text}) for text in INNOCENT if text not in ("zelda", "check_password:app/user.rb:12")
    ]
    text = json.dumps([{**span("a", 10 * i, 5), "args": given} for i, (given, _) in enumerate(cases)])
    page = report(write(tmp_path / "a.json", text.replace("/", spelling))).out
    assert arguments_in(page) == [expected for _, expected in cases]


def test_names_lose_what_is_private_and_nothing_else(tmp_path):
    trace = write(tmp_path / "in/a.json", spans_of([*TEXTS, *INNOCENT]))
    run("save", trace, "-o", tmp_path / "saved", env={"USER": "test", "LOGNAME": "root"})
    names = {re.sub(r" \(variant \d\)$", "", name) for (name,) in cells("spans", "name", tmp_path / "saved")}
    assert names == {*TEXTS.values(), *INNOCENT}


@pytest.fixture(scope="module")
def careless(tmp_path_factory):
    """Two workers that have private text in every place, in a folder that is named after their user."""
    folder = tmp_path_factory.mktemp("careless") / "zelda-run"
    for worker in "ab":
        events = [
            *spans_of(TEXTS),
            span("x", 0, 1, cat=f"token={S}", tid=f"token={S}", url=f"/a?token={S}"),
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": "loader of zelda"}},
            {"ph": "M", "name": "process_name", "pid": 1, "args": {"name": f"python /home/yusuf/a.py --token {S}"}},
            {"ph": "C", "name": "/home/xenia/disk", "pid": 1, "ts": 1, "args": {"free": 1}},
            {"ph": "i", "name": f"secret={S}", "pid": 1, "tid": 1, "ts": 2},
            {"ph": "B", "name": "y", "pid": 1, "tid": 2, "ts": 2},
            {"ph": "E", "name": "/home/wanda/end", "pid": 1, "tid": 3, "ts": 2},
        ]
        write(folder / f"zelda_{worker}.json", json.dumps(events)[:-1] + ', {"p')
    write(folder / "stacks.folded", f"main (/home/viggo/a.py:1);get /a?token={S} (/scratch/viggo/b.py:2) 500\n")
    return folder


def test_no_output_has_any_of_it(careless, tmp_path):
    private = [*PRIVATE, str(careless.parent)]
    run("save", careless, "-o", tmp_path / "saved")
    run("save", careless, "-o", tmp_path / "kept", "--keep-private")
    assert not leaks(records_of(tmp_path / "saved"), private)
    assert leaks(records_of(tmp_path / "kept"), private) == private
    for words in (
        ["report", careless, "--name", f"zelda's /home/yusuf/x token={S}"],
        ["report", tmp_path / "kept"],
        ["diff", careless, careless],
    ):
        done = run(*words, "-o", "-")
        assert not leaks(everything_in(done.out), private) and "removed" in done.err
        kept = run(*words, "-o", "-", "--keep-private")
        assert leaks(everything_in(kept.out), private) == private and "removed" not in kept.err
    assert "./zelda" not in run(tmp_path / "saved").err and "./USER_a.json: byte" in run(tmp_path / "saved").err


def test_the_result_is_the_same_on_any_number_of_threads(careless):
    assert report(careless, "-j", 1) == report(careless, "-j", 3)


def test_it_says_how_many_different_things_it_removed(tmp_path):
    texts = [f"/a?token={S}1", f"/a?token={S}2", f"/b?token={S}2", "/home/zelda/a", "/home/zelda/b", "/data/zelda"]
    write(tmp_path / "in/a.json", spans_of(texts))
    for command in ("report", "save"):
        done = run(command, "in", "-o", "out", cwd=tmp_path)
        assert "removed 2 credentials, 1 user name and 1 private folder; --keep-private" in done.err
    assert "removed" not in run("save", "out", "-o", "again", cwd=tmp_path).err
    assert "removed" not in report("straggler", cwd=EXAMPLES).err


@pytest.mark.parametrize("workers", [1, 2])
def test_arguments_can_be_left_out(tmp_path, workers):
    for rank in range(workers):
        write(tmp_path / f"w{rank}.json", kineto([op("aten::mm", 0, 5, prompt="dear diary")], rank))
    assert "dear diary" in everything_in(report(tmp_path).out)
    text = everything_in(report(tmp_path, "--no-args", "--keep-private").out)
    assert "aten::mm" in text and "dear diary" not in text


def test_the_user_of_this_machine_is_known_without_a_home_folder_in_the_trace(tmp_path):
    trace = write(
        tmp_path / "a.json", spans_of(["/lustre/zelda/a.py", "/vol/7/b.py", "/vol/77/c.py", "max", "/x/max/y"])
    )
    text = everything_in(report(trace, env={"USER": "zelda", "LOGNAME": "max", "HOME": "/vol/7"}).out)
    assert not leaks(text, ["zelda", "/vol/7/", "/max/"])
    assert all(name in text for name in ("/lustre/USER/a.py", "~/b.py", "/vol/77/c.py", "\x03max"))


def test_arguments_stay_json_whatever_they_hold(tmp_path):
    chance = random.Random(1)
    pieces = [*TEXTS, *"\"'\\[]{}:,= \n@%/-é", "token", "password", "Cookie", "value", "name", "://", "-u", "--user"]

    def text():
        return "".join(piece[chance.choice([0, 0, 1, 5]) :] for piece in chance.choices(pieces, k=chance.randint(0, 6)))

    def value(depth):
        keys = ["token", "password", "name", "value", "user", "-u", text()]
        if not depth:
            return chance.choice([text(), text(), 7, *keys])
        members = {chance.choice(keys): value(chance.randrange(depth)) for _ in range(3)}
        return chance.choice([members, list(members.values()), json.dumps(members)])

    events = [{**span(text() or "a", 10 * i, 5), "args": {"a": value(3), "last": i}} for i in range(3000)]
    trace = write(tmp_path / "in/a.json", events)
    assert [each["last"] for each in arguments_in(report(trace).out)] == list(range(3000))
    run("save", trace, "-o", tmp_path / "saved")
    assert len(cells("spans", "name", tmp_path / "saved")) == len(cells("spans", "name", trace))


def test_arguments_that_differ_only_in_numbers_keep_their_own(tmp_path):
    given = [{"n": i, "at": "/home/zelda/a", "x": i + 0.5, **({"password": i} if i % 2 else {})} for i in range(6)]
    trace = write(tmp_path / "a.json", [span("a", 10 * i, 5, **each) for i, each in enumerate(given)])
    assert arguments_in(report(trace).out) == [
        {**each, "at": "~/a", **({"password": "REDACTED"} if "password" in each else {})} for each in given
    ]


def test_a_user_whom_only_arguments_give_away_is_removed_from_names_too(tmp_path):
    events = [span("/scratch/zelda/a.py", 0, 5, out="/data/zelda"), span("b", 9, 1, at="/tmp/torchinductor_zelda/b")]
    assert "zelda" not in everything_in(report(write(tmp_path / "a.json", events)).out)


def test_a_text_that_is_made_to_be_slow_is_removed_whole(tmp_path):
    events = [span("a", i, 1, text=piece * 50_000) for i, piece in enumerate(["token:[", "user=", "sk-"])]
    assert arguments_in(report(write(tmp_path / "a.json", events)).out) == ["REDACTED"] * 3


def test_a_finding_that_shortens_a_name_does_not_show_the_end_of_its_secret(tmp_path):
    name = f"fetch https://example.org/{'long/' * 12}a?access_token={BODY * 2}"
    trace = write(tmp_path / "in/a.folded", f"main;{name} 900\nmain;b 100\n")
    assert BODY in cells("findings", "message", trace)[0][0]
    run("save", trace, "-o", tmp_path / "saved")
    assert "aB3" not in records_of(tmp_path / "saved") + everything_in(report(trace).out)


def test_what_differs_stays_apart(tmp_path):
    names = ["/home/yusuf/a.py", "/home/zelda/a.py", "~/a.py"]
    for parent in ("a", "b"):
        for user in ("yusuf", "zelda"):
            write(tmp_path / parent / f"logs/{user}.json", spans_of(names))
    folders = [tmp_path / "a/logs", tmp_path / "b/logs"]
    run("save", *folders, "-o", tmp_path / "saved")
    workers, runs = ["USER", "USER (variant 2)"], ["a/logs", "b/logs"]
    assert sorted(cells("spans", "run worker name", tmp_path / "saved")) == [
        (run, worker, name)
        for run in runs
        for worker in workers
        for name in ("~/a.py", "~/a.py (variant 2)", "~/a.py (variant 3)")
    ]
    assert cells("workers", "worker", tmp_path / "saved", "--run", "a/*", "--worker", "USER") == [("USER",)]
    packs = packs_of(report(*folders).out)
    assert list(runs_in(packs["index"])) == runs and list(contents_of(packs["1/contents"])[1]) == workers


@pytest.mark.parametrize("kind", ["steps", "stacks"])
def test_a_redacted_baseline_matches_its_traces_and_gates(tmp_path, kind):
    project = tmp_path / "project"
    names = [f"{project}/a.py(1): f", f"{project}/sub/a.py(1): f", "/lustre/zelda/b.py(1): g", "/vol/7/c.py(1): h"]
    names += ["/home/yusuf/d.py(1): i", "/home/xenia/d.py(1): i", f"GET /a?token={S}1", f"GET /a?token={S}2"]

    def traces(folder, scale):
        if kind == "stacks":
            lines = (f"main;{name} {1000 * (i + 1) * (scale if i == 0 else 1)}\n" for i, name in enumerate(names))
            return write(folder / "a.folded", "".join(lines))
        events = []
        for start in range(0, 5000 * scale, 1000 * scale):
            events.append(step(start // scale // 1000, start, 1000 * scale))
            events += [label(name, start + 100 * i * scale, 10 * (i + 1) * scale) for i, name in enumerate(names)]
        return write(folder / "a.json", kineto(events))

    before, slower, saved = traces(project / "before", 1), traces(project / "slower", 9), tmp_path / "saved"
    run("save", before, "-o", saved, cwd=project, env={"USER": "zelda", "HOME": "/vol/7"})
    assert not leaks(records_of(saved), [*PRIVATE, str(tmp_path), "/vol/7"])
    for sides in ([saved, before], [before, saved]):
        rows = json.loads(run("diff", *sides, "-f", "json", "--fail-above", 1, cwd="/").out)
        assert len(rows) >= 6 and {row["verdict"] for row in rows} <= {"same", "noise"}
    rows = json.loads(run("diff", saved, slower, "-f", "json", "--fail-above", 5, cwd="/", status=3).out)
    assert not {row["verdict"] for row in rows} & {"appeared", "vanished"}


def git(*args):
    return subprocess.run(["git", *map(str, args)], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repo(tmp_path):
    git("init", "--bare", "-b", "main", tmp_path / "site.git")
    return tmp_path / "site.git"


def pushed(repo):
    """All that the repository's files, their names and its messages say."""
    names = git("-C", repo, "ls-tree", "-r", "--name-only", "main").splitlines()
    files = [git("-C", repo, "show", f"main:{name}") for name in names]
    decoded = (everything_in(text) if "<noscript>" in text else text for text in files)
    return "\n".join([*names, git("-C", repo, "log", "--format=%B", "main"), *decoded])


def test_what_is_published_has_stable_aliases_for_hosts(tmp_path, repo):
    folder, hosts = tmp_path / "gpu-a1 by zelda", ["gpu-a1", "gpu-a2", "store7", "head9", "example.org"]
    for host in hosts[:2]:
        where = {"peer": "gpu-a1.example.org:29500", "url": "https://store7.example.org/x", "hostname": "head9"}
        events = [op("send to gpu-a2", 0, 5, **where), op("/home/zelda/gpu-a10", 6, 1)]
        write(folder / f"{host}_4242.1700000000000.pt.trace.json", kineto(events))
    assert leaks(everything_in(report(folder).out), hosts) == hosts
    done = run("publish", folder, "--repo", repo)
    text = pushed(repo)
    assert "4 host names" in done.err and "~/gpu-a10" in text
    assert not leaks(text.replace("gpu-a10", ""), [*hosts, "zelda"])
    first = list(contents_of(packs_of(git("-C", repo, "show", f"main:{done.out.strip()}"))["0/contents"])[1])
    assert len(set(first)) == 2 and all(re.fullmatch(r"host-[0-9a-f]{8}_4242\.\d+", name) for name in first)
    again = run("publish", folder, "--repo", repo, "--worker", "gpu-a2*").out.strip()
    assert list(contents_of(packs_of(git("-C", repo, "show", f"main:{again}"))["0/contents"])[1]) == first[1:]
    run("publish", folder, "--repo", repo, "--keep-private")
    assert "gpu-a2_4242" in pushed(repo)


def test_the_site_of_esmf_profiler(tmp_path, repo):
    write_trace(tmp_path / "in", coupled_run([[{"ATM": {"read /home/zelda/grid.nc": 90 * MS}}] * 4] * 2))
    hosts = [host for (host,) in cells("workers", "host", tmp_path / "in")]
    words = ["compat", "esmf-profiler", "-t", tmp_path / "in", "-n", "x", "-o", tmp_path / "out"]
    assert "host name" in run(*words, "-p", repo, env={"LOGNAME": "login"}).err
    assert not leaks(pushed(repo), ["zelda", *hosts])
    assert "read ~/grid.nc" in (tmp_path / "out/data/load_balance.json").read_text()
    with serving(*words, "-s") as server:
        assert leaks(everything_in(server.get("").decode()), ["zelda", *hosts]) == hosts
        assert {server.request(f"/{name}")[0] for name in ("", "index.html", "data/load_balance.json")} == {403}


def test_the_user_and_host_that_a_trace_states_are_removed(tmp_path):
    events = [op("/scratch/alicew/train.py(3): main", 0, 5)]
    trace = write(tmp_path / "gpubox7_rank0.json", kineto(events, host_name="gpubox7", username="alicew"))
    subprocess.run(["git", "init", "-q", "--bare", tmp_path / "site.git"], check=True)
    page = run("publish", trace, "--repo", tmp_path / "site.git").out.strip()
    shown = subprocess.run(
        ["git", "-C", tmp_path / "site.git", "show", f"HEAD:{page}"], capture_output=True, check=True
    )
    everything = everything_in(shown.stdout.decode())
    assert "/scratch/USER/" in everything and "alicew" not in everything and "gpubox7" not in everything


def test_a_diff_for_a_pull_request_has_no_credentials(tmp_path):
    sides = [write(tmp_path / f"{n}.folded", f"main;GET /x?access_token={S} {n}\n") for n in (500, 900)]
    shared = run("diff", *sides, "-f", "markdown")
    assert "REDACTED" in shared.out and S not in shared.out and "removed 1 credential" in shared.err
    assert S in run("diff", *sides, "-f", "markdown", "--keep-private").out

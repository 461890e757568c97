"""`publish` and `compat esmf-profiler`, against bare repositories: local ones, and ones behind HTTP on loopback."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.git_server import serving_git
from support.pages import packs_of, serving
from support.program import ASAN, ENVIRONMENT, run
from support.traces import span, write

PROFILE = """\
Region                 Count  Total (s)   Self (s)    Mean (s)    Min (s)     Max (s)
  [ESMF]               1      9.0000      1.0000      9.0000      9.0000      9.0000
    [ATM] RunPhase1    1      {atm}      {atm}      {atm}      {atm}      {atm}
"""
OCEAN = "    [OCN] RunPhase1    1      7.2500      7.2500      7.2500      7.2500      7.2500\n"


def git(folder, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    done = subprocess.run(["git", *identity, "-C", folder, *args], env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def files_in(repo, branch="HEAD"):
    return git(repo, "ls-tree", "-r", "--name-only", branch).splitlines()


def script(path, text):
    write(path, f"#!/bin/sh\n{text}\n").chmod(0o755)


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "-q", "--bare", "-b", "main", "site.git")
    return tmp_path / "site.git"


@pytest.fixture
def publish(tmp_path, repo):
    trace = write(tmp_path / "w.json", [span("a", 0, 5)])
    (tmp_path / "tmp").mkdir()

    def call(name, *args, to=repo, env=None, **options):
        env = {"TMPDIR": tmp_path / "tmp", **(env or {})}
        return run("publish", trace, f"--repo={to}", "--name", name, *args, env=env, cwd=tmp_path, **options)

    yield call
    assert not list((tmp_path / "tmp").iterdir())


def commit_from_elsewhere(tmp_path, repo, make):
    git(tmp_path, "clone", "-q", repo, "other")
    make(tmp_path / "other")
    git(tmp_path / "other", "add", "--all")
    git(tmp_path / "other", "commit", "-qm", "Mine")
    git(tmp_path / "other", "push", "-q", "origin", "HEAD:main")


def test_reports_are_added_and_earlier_ones_stay(repo, publish):
    paths = [publish(name).out.strip() for name in ("Batch 64", "batch-64", "../<b>x\ty")]
    assert paths == [f"reports/{folder}/index.html" for folder in ("batch-64", "batch-64-2", "b-x-y")]
    assert set(files_in(repo)) == {*paths, "index.html", "reports/index.html", "reports/list.tsv"}
    index = git(repo, "show", "HEAD:index.html")
    assert re.findall(r'<a href="\./([^"]*)"', index) == paths[::-1] and "<b>" not in index
    assert "index" in packs_of(git(repo, "show", f"HEAD:{paths[0]}"))
    assert git(repo, "rev-list", "--count", "HEAD") == "3\n"


def test_a_front_page_of_the_users_own_stays(tmp_path, repo, publish):
    commit_from_elsewhere(tmp_path, repo, lambda copy: write(copy / "index.html", "mine"))
    publish("a")
    assert git(repo, "show", "HEAD:index.html") == "mine" and "reports/index.html" in files_in(repo)


@pytest.mark.parametrize("page", ["README.md", "readme.markdown", "Readme", "index.md", "_config.yml"])
def test_no_index_hides_a_page_that_the_host_makes(tmp_path, repo, publish, page):
    def make(copy):
        for folder in (".", "reports", "reports/a"):
            write(copy / folder / page, "mine")

    commit_from_elsewhere(tmp_path, repo, make)
    assert publish("a").out == "reports/a-2/index.html\n"
    assert [name for name in files_in(repo) if name.endswith("index.html")] == ["reports/a-2/index.html"]


@pytest.mark.parametrize(
    ("own", "index"),
    [
        ([], "../index.html"),
        (["reports/README.md"], "../../index.html"),
        (["reports/README.md", "README.md"], "../"),
    ],
)
def test_a_report_links_to_the_index_that_lists_it(tmp_path, repo, publish, own, index):
    commit_from_elsewhere(tmp_path, repo, lambda copy: [write(copy / name, "mine") for name in ("LICENSE", *own)])
    page = git(repo, "show", f"HEAD:{publish('a').out.strip()}")
    assert re.findall('<link rel="index" href="(.*)">', page) == [index]


def test_our_index_stays_current_beside_a_later_readme(tmp_path, repo, publish):
    publish("a")
    commit_from_elsewhere(tmp_path, repo, lambda copy: write(copy / "README.md", "mine"))
    publish("b")
    assert git(repo, "show", "HEAD:index.html").count("<li>") == 2


def test_the_files_of_others_are_not_rewritten(tmp_path, repo, publish):
    def make(copy):
        (copy / "notes.txt").write_bytes(b"one\r\ntwo\r\n")
        git(copy, "add", "notes.txt")
        blob = git(copy, "hash-object", "-w", write(tmp_path / "attributes", "* text\n")).strip()
        git(copy, "update-index", "--add", "--cacheinfo", f"100644,{blob},.gitattributes")
        git(copy, "commit", "-qm", "Mine")
        git(copy, "push", "-q", "origin", "HEAD:main")

    git(tmp_path, "clone", "-q", repo, "other")
    make(tmp_path / "other")
    publish("a")
    changed = git(repo, "show", "--format=", "--name-only").split()
    assert changed == ["index.html", "reports/a/index.html", "reports/index.html", "reports/list.tsv"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize(("hook", "said"), [("pre-commit", "nothing was pushed"), ("pre-receive", "while pushing")])
def test_an_interrupted_publish_leaves_nothing_and_pushes_nothing(tmp_path, repo, number, hook, said):
    # The hook waits on a pipe, and the end of the file on ours shows that it has gone.
    os.mkfifo(tmp_path / "reached")
    hooks = repo / "hooks" if hook == "pre-receive" else tmp_path / "hooks"
    script(hooks / hook, f"exec sleep 200 >{tmp_path}/reached")
    (tmp_path / "tmp").mkdir()
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.hooksPath", "GIT_CONFIG_VALUE_0": f"{tmp_path}/hooks"}
    with (
        subprocess.Popen(
            [ASAN, "publish", write(tmp_path / "w.json", [span("a", 0, 5)]), "--repo", repo],
            env={**ENVIRONMENT, **env, "TMPDIR": tmp_path / "tmp"},
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        ) as publisher,
        open(tmp_path / "reached") as reached,
    ):
        publisher.send_signal(number)
        assert publisher.wait() == -number and said in publisher.stderr.read()
        assert select.select([reached], [], [], 60)[0] and not reached.read()
    assert not list((tmp_path / "tmp").iterdir()) and not git(repo, "for-each-ref")


def test_a_branch_is_made_and_then_added_to(tmp_path, repo, publish):
    commit_from_elsewhere(tmp_path, repo, lambda copy: write(copy / "code.c", ""))
    for name in "ab":
        said = publish(name, "--branch", "gh-pages", to=f"file://{repo}").err
        assert ("on the new branch 'gh-pages'" in said) == (name == "a")
    assert files_in(repo) == ["code.c"]
    assert {"reports/a/index.html", "reports/b/index.html"} < set(
        files_in(repo, "gh-pages")
    ) and "code.c" not in files_in(repo, "gh-pages")
    assert "cannot be the name of a branch" in publish("c", "--branch", "a..b", status=2).err


def test_two_publishers_at_once_both_arrive(tmp_path, repo, publish):
    # Neither pushes until both have cloned and committed, so one of them must lose and try again.
    script(
        tmp_path / "hooks/post-commit",
        f"touch {tmp_path}/ready-$WHO; echo $WHO >>{tmp_path}/commits\n"
        f"for _ in $(seq 1200); do [ -e {tmp_path}/ready-a ] && [ -e {tmp_path}/ready-b ] && break; sleep 0.1; done",
    )
    env = {"GIT_CONFIG_COUNT": 1, "GIT_CONFIG_KEY_0": "core.hooksPath", "GIT_CONFIG_VALUE_0": tmp_path / "hooks"}
    with ThreadPoolExecutor(2) as pool:
        paths = list(
            pool.map(lambda who: publish("same" if who == "a" else "Same", env={**env, "WHO": who}).out.strip(), "ab")
        )
    assert sorted(paths) == ["reports/same-2/index.html", "reports/same/index.html"] and set(paths) < set(
        files_in(repo)
    )
    assert len((tmp_path / "commits").read_text().split()) >= 3
    assert git(repo, "show", "HEAD:index.html").count("<li>") == 2 and git(repo, "rev-list", "--count", "HEAD") == "2\n"


def test_a_push_that_is_refused_is_not_repeated(tmp_path, repo, publish):
    script(repo / "hooks/pre-receive", f"echo tried >>{tmp_path}/tries; echo 'not today'; exit 1")
    assert "not today" in publish("a", status=1).err
    assert (tmp_path / "tries").read_text() == "tried\n"


def test_an_address_is_never_an_option(tmp_path, repo, publish):
    repo.rename(tmp_path / "-site.git")
    publish("a", to="-site.git")
    assert "reports/a/index.html" in files_in(tmp_path / "-site.git")
    assert "repository '--bare' does not exist" in publish("a", to="--bare", status=1).err


def test_a_link_in_the_repository_is_not_followed(tmp_path, repo, publish):
    (tmp_path / "outside").mkdir()
    commit_from_elsewhere(tmp_path, repo, lambda copy: (copy / "reports").symlink_to(tmp_path / "outside"))
    assert "symbolic link" in publish("a", status=1).err
    assert not list((tmp_path / "outside").iterdir())


def test_a_list_of_a_later_version_is_left_alone(tmp_path, repo, publish):
    commit_from_elsewhere(tmp_path, repo, lambda copy: write(copy / "reports/list.tsv", "tracelode reports 2\n"))
    assert "a newer tracelode" in publish("a", status=1).err


# ---- Over HTTP

LOGIN = "someone:open sesame"


def test_a_site_grows_over_http(tmp_path, repo, publish):
    with serving_git(tmp_path) as host:
        for name, *args in (
            ["a"],
            ["b"],
            ["c", "--branch=gh-pages"],
            ["d", "--branch=gh-pages"],
            ["e", "--branch=main"],
        ):
            publish(name, *args, to=f"http://{host}/site.git")
        assert "not found" in publish("f", to=f"http://{host}/other.git", status=1).err
    for branch, names in (("main", "eba"), ("gh-pages", "dc")):
        assert re.findall(r">(\w)</a>", git(repo, "show", f"{branch}:index.html")) == list(names)


def test_a_password_comes_from_the_address_or_a_helper(tmp_path, repo, publish):
    script(tmp_path / "helper", "echo username=someone; echo 'password=open sesame'")
    env = {"GIT_CONFIG_COUNT": 1, "GIT_CONFIG_KEY_0": "credential.helper", "GIT_CONFIG_VALUE_0": tmp_path / "helper"}
    with serving_git(tmp_path, LOGIN) as host:
        publish("a", to=f"http://someone:open%20sesame@{host}/site.git")
        publish("b", to=f"http://{host}/site.git", env=env)
    assert {"reports/a/index.html", "reports/b/index.html"} < set(files_in(repo))
    assert "sesame" not in git(repo, "log", "--patch")


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("http://someone:sesame@{host}/site.git", "Authentication failed"),
        ("http://sesame@{host}/site.git", "could not read Password"),
        ("http://someone:open%20sesame@{host}/site.git", "You may not push here"),
        ("http://someone:sesame%0a@{host}/site.git", "cannot be parsed"),
    ],
)
def test_a_refusal_is_told_without_the_credentials(tmp_path, repo, publish, address, said):
    with serving_git(tmp_path, LOGIN, is_read_only=True) as host:
        err = publish("a", to=address.format(host=host), status=1).err
    assert said in err and "sesame" not in err and not git(repo, "for-each-ref")


@pytest.fixture
def terminal():
    """Both ends of a terminal, and the options of a process whose own terminal it is."""
    ours, theirs = pty.openpty()
    yield ours, theirs, {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(theirs, termios.TIOCSCTTY, 0)}
    os.close(ours)
    os.close(theirs)


def test_a_script_does_not_wait_for_a_password(tmp_path, publish, terminal):
    _, _, options = terminal
    with serving_git(tmp_path, LOGIN) as host:
        assert "credential helper" in publish("a", to=f"http://{host}/site.git", status=1, **options).err


def test_a_person_is_asked_for_the_password_only_to_clone_and_to_push(tmp_path, repo, publish, terminal):
    publish("a")
    ours, theirs, options = terminal
    with serving_git(tmp_path, LOGIN) as host:
        command = [ASAN, "publish", tmp_path / "w.json", "--name=b", f"--repo=http://someone@{host}/site.git"]
        with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=ENVIRONMENT, **options) as asker:
            shown, answered = b"", 0
            while asker.poll() is None:
                shown += os.read(ours, 4096) if select.select([ours], [], [], 0.05)[0] else b""
                if shown.count(b"Password for") > answered:
                    os.write(ours, b"open sesame\n")
                    answered += 1
    assert (asker.returncode, answered) == (0, 2) and "reports/b/index.html" in files_in(repo)


# ---- compat esmf-profiler


@pytest.fixture
def profile(tmp_path):
    write(tmp_path / "trace/ESMF_Profile.1", PROFILE.format(atm="2.0000"))
    write(tmp_path / "trace/ESMF_Profile.3", PROFILE.format(atm="0.0001") + OCEAN)
    return tmp_path / "trace"


def test_esmf_profiler_through_a_link(tmp_path, repo, profile):
    (link := tmp_path / "esmf-profiler").symlink_to(ASAN)
    out = tmp_path / "out/site"
    for _ in range(2):
        result = run("-vt", profile, "--name=My run", "--out", out, "-p", repo, program=link, env={"LOGNAME": "login"})
    assert "data/site.json" in result.err and "<title>My run</title>" in (out / "index.html").read_text()
    site = json.loads((out / "data/site.json").read_text())
    assert site["name"] == "My run" and re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}", site["timestamp"])
    assert json.loads((out / "data/load_balance.json").read_text()) == {
        "/TOP": {"xvals": [1, 2, 3], "yvals": [{"name": "[ESMF]", "data": [9.0, 0.0, 9.0]}]},
        "/TOP/[ESMF]": {
            "xvals": [1, 2, 3],
            "yvals": [
                {"name": "[OCN] RunPhase1", "data": [0.0, 0.0, 7.25]},
                {"name": "[ATM] RunPhase1", "data": [2.0, 0.0, 0.0001]},
            ],
        },
    }
    assert files_in(repo) == [
        f"login/My run/{name}" for name in ("data/load_balance.json", "data/site.json", "index.html")
    ]


def test_esmf_profiler_serves_its_site_on_loopback(tmp_path, profile):
    with serving("compat", "esmf-profiler", "-t", profile, "-n", "x", "-o", tmp_path / "out", "-s") as server:
        assert re.fullmatch(rf"http://127.0.0.1:{server.port}/[0-9a-f]{{32}}/", server.address)
        assert server.get("") == (tmp_path / "out/index.html").read_bytes()
        assert json.loads(server.get("data/site.json"))["name"] == "x"
        assert server.request("../trace/ESMF_Profile.1")[0] == 404


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["esmf-profiler", "-n", "x", "-o", "out"], "needs -t TRACEDIR"),
        (["esmf-profiler", "-t", "trace", "-n", "../x", "-o", "out"], "only letters"),
        (["esmf-profiler", "-t", "trace", "-n", "..", "-o", "out"], "only letters"),
        (["esmf-profilr"], "did you mean 'esmf-profiler'"),
    ],
)
def test_esmf_profiler_usage(tmp_path, profile, args, message):
    assert message in run("compat", *args, cwd=tmp_path, status=2).err
    assert not (tmp_path / "out").exists()

import base64
import os
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from support.converging import refusal
from support.planning import stored_plan, undo_everything
from support.throwaway import throwaway

from saltern.errors import ArgumentError, CommandError


def git(folder, *words):
    return subprocess.check_output(["git", "-C", folder, *words], text=True).strip()


def commit(folder, text):
    (folder / "file").write_text(text)
    git(folder, "add", "file")
    git(folder, "commit", "-qm", text)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def origin(site, monkeypatch):
    settings = '[user]\nname=A\nemail=a@example.test\n[protocol "file"]\nallow=always\n'
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(site.write("gitconfig", settings)))
    git(site.work, "init", "-qb", "main", "origin")
    commit(site.work / "origin", "one")
    return site.work / "origin"


@pytest.fixture
def target(site):
    return site.work / "deep" / "app"


@pytest.fixture
def latest(site, origin, target):
    return partial(site.state, "git.latest", origin, target=str(target))


def converge(run, **arguments):
    """Predict, apply, and find nothing left to do. Return the real run's result."""
    predicted = run(test=True, **arguments)
    done = run(**arguments)
    assert (predicted["result"], done["result"]) == (None, True), (predicted, done)
    assert predicted["changes"].keys() <= done["changes"].keys()
    again = run(test=True, **arguments)
    assert (again["result"], again["changes"]) == (True, {}), again
    return done


def test_clone_then_follow(latest, origin, target):
    first = git(origin, "rev-parse", "HEAD")
    assert converge(latest)["changes"] == {
        "new": f"{origin} => {target}",
        "revision": {"old": None, "new": first},
    }
    second = commit(origin, "two")
    assert latest(test=True)["changes"] == {"revision": {"old": first, "new": second}}
    assert git(target, "rev-parse", "origin/main") == first
    assert converge(latest)["changes"] == {"revision": {"old": first, "new": second}}
    assert latest()["comment"] == f"Repository {target} is up-to-date"


def test_tags_commits_and_branches(latest, origin, target):
    first = git(origin, "rev-parse", "HEAD")
    git(origin, "tag", "-am", "v1", "v1")
    second = commit(origin, "two")
    converge(latest, rev="v1")
    assert (target / "file").read_text() == "one"
    converge(latest, rev=second[:8])
    assert "not a fast-forward" in latest(rev="v1")["comment"]
    git(origin, "branch", "stable", first)
    converge(latest, rev="stable", branch="live")
    assert git(target, "rev-parse", "--abbrev-ref", "HEAD", "@{u}") == "live\norigin/stable"
    git(origin, "tag", "-d", "v1")
    git(origin, "tag", "v2")
    changes = converge(latest, rev="stable", branch="live")["changes"]
    assert changes == {"new_tags": ["v2"], "deleted_tags": ["v1"]}
    assert "No revision matching 'nope'" in latest(rev="nope")["comment"]


def test_local_changes_are_lost_only_on_request(latest, origin, target):
    latest()
    (target / "file").write_text("mine")
    assert "with uncommitted changes" in latest(force_reset="remote-changes")["comment"]
    commit(origin, "two")
    assert latest()["result"] is False
    assert latest(branch="other")["result"] is False
    assert latest(update_head=False)["result"] is True
    assert (target / "file").read_text() == "mine"
    assert converge(latest, force_reset="remote-changes")["changes"]["forced update"] is True
    (target / "file").write_text("mine")
    assert converge(latest, force_reset=True)["changes"] == {"forced update": True}


def test_rewritten_history(latest, origin, target):
    latest(rev="main")
    git(origin, "commit", "-q", "--amend", "-m", "rewritten")
    assert "force_fetch" in latest(rev="main")["comment"]
    assert "force_reset" in latest(rev="main", force_fetch=True)["comment"]
    converge(latest, rev="main", force_fetch=True, force_reset=True)
    assert git(target, "log", "--format=%s") == "rewritten"


def test_a_full_folder_inside_another_repository(site, latest, target):
    git(site.work, "init", "-q")
    kept = site.write("work/deep/app/kept", "data")
    assert "force_clone" in latest()["comment"]
    assert (
        site.state("git.latest", "/no/such", target=str(target), force_clone=True)["result"]
        is False
    )
    assert kept.exists()
    assert converge(latest, force_clone=True)["changes"]["forced clone"] is True
    assert not kept.exists()


@pytest.mark.parametrize("how", [{"bare": True}, {"mirror": True}, {"depth": 1, "rev": "main"}])
def test_other_kinds_of_clone(site, origin, target, how):
    run = partial(site.state, "git.latest", f"file://{origin}", target=str(target), **how)
    converge(run)
    new = commit(origin, "two")
    assert converge(run)["changes"]["revision"]["new"] == new


def test_submodules(site, latest, origin, target):
    git(site.work, "clone", "-q", "origin", "library")
    git(origin, "submodule", "add", "-q", str(site.work / "library"), "library")
    commit(origin, "two")
    latest()
    assert converge(latest, submodules=True)["changes"] == {"submodules": "updated"}
    assert (target / "library/file").read_text() == "one"


def test_a_password_is_used_but_neither_shown_nor_stored(site, origin, target):
    class Guarded(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == "Basic " + base64.b64encode(b"ada:s3c@t").decode():
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            return self.end_headers()

        def log_message(self, *_):
            pass

    git(origin, "update-server-info")
    with HTTPServer(("127.0.0.1", 0), partial(Guarded, directory=origin)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        place = f"127.0.0.1:{server.server_port}/.git"
        wrong = site.state("git.latest", f"http://ada:wr0ng@{place}", target=str(target))
        done = converge(
            partial(site.state, "git.latest", f"http://ada:s3c%40t@{place}", target=str(target))
        )
        again = partial(site.state, "git.latest", f"http://ada:s3c%40t@{place}", target=str(target))
        second = commit(origin, "two")
        git(origin, "update-server-info")
        plan = stored_plan(site, "git.latest", f"http://ada:s3c%40t@{place}", target=str(target))
        assert converge(again)["changes"]["revision"]["new"] == second
        server.shutdown()
    assert b"s3c" not in plan
    assert "Authentication failed" in wrong["comment"]
    assert "wr0ng" not in wrong["comment"]
    assert "s3c" not in f"{done['comment']}{done['changes']}{(target / '.git/config').read_text()}"


def test_an_identity_from_the_tree_is_private_and_temporary(site, origin, monkeypatch):
    script = """\
        #!/bin/sh
        while [ $# -gt 0 ] && [ "$1" != -i ]; do shift; done
        echo "$2" $(ls -l "$2") $(cat "$2") >&2
        exit 1
    """
    site.write("bin/ssh", script).chmod(0o755)
    site.write("states/key", "KEY")
    monkeypatch.setenv("PATH", f"{site.root}/bin:{os.environ['PATH']}")
    with pytest.raises(CommandError, match=r"-rw------- .* KEY") as caught:
        site.call("git.remote_refs", "git@127.0.0.1:app.git", identity="salt://key")
    assert not os.path.exists(str(caught.value).split()[3])


@pytest.mark.parametrize("argument", ["rev", "branch", "remote"])
def test_nothing_is_read_as_an_option(site, latest, target, argument):
    assert "is not a valid" in latest(**{argument: "--quiet"})["comment"]
    assert "is not a valid" in site.state("git.cloned", "--quiet", target=str(target))["comment"]
    assert not target.exists()


def test_a_dry_run_allows_for_a_user_that_is_yet_to_be_made(latest):
    assert latest(user="nobody-yet", test=True)["result"] is None
    assert "nobody-yet does not exist" in latest(user="nobody-yet")["comment"]


def test_cloned_detached_and_present(site, origin, target):
    first = git(origin, "rev-parse", "HEAD")
    git(origin, "branch", "stable")
    cloned = partial(site.state, "git.cloned", origin, target=str(target))
    converge(cloned)
    assert converge(cloned, branch="stable")["changes"] == {
        "branch": {"old": "main", "new": "stable"}
    }
    detached = partial(site.state, "git.detached", origin, target=str(target))
    second = commit(origin, "two")
    assert converge(detached, rev="main")["changes"] == {"HEAD": {"old": first, "new": second}}
    converge(detached, rev=first[:7], target=str(site.work / "fresh"))
    assert site.call("git.current_branch", str(site.work / "fresh")) == "HEAD"
    converge(partial(site.state, "git.present", site.work / "new.git"), shared="group")
    assert git(site.work / "new.git", "config", "core.bare") == "true"


def test_settings(site, origin):
    set_ = partial(site.state, "git.config_set", "a.b", repo=str(origin))
    assert converge(partial(site.state, "git.config_unset", "user.name"), **{"global": True})
    assert set_(value="--x\ny")["changes"] == {"a.b": {"old": None, "new": ["--x\ny"]}}
    assert set_(multivar=[1, 2], test=True)["changes"] == {"old": ["--x\ny"], "new": ["1", "2"]}
    set_(multivar=[1, 2])
    assert set_(multivar="1,2")["changes"] == {}
    unset = partial(site.state, "git.config_unset", r"a\..*", repo=str(origin))
    assert "'all'" in unset()["comment"]
    assert converge(unset, all=True)["changes"] == {"a.b": ["1", "2"]}


def test_functions(site, origin, target):
    where, first = str(target), git(origin, "rev-parse", "HEAD")
    assert site.call("git.clone", where, str(origin)) is True
    second = commit(origin, "two")
    git(origin, "tag", "v2")
    assert site.call("git.fetch", where) == {
        "updated branches": {"main": {"old": first[:7], "new": second[:7]}},
        "new tags": ["v2"],
    }
    assert "Fast-forward" in site.call("git.merge", where, "origin/main")
    (target / "file").write_text("three")
    (target / "-new").write_text("")
    site.call("git.add", where, "-new")
    assert site.call("git.status", where) == {"new": ["-new"], "modified": ["file"]}
    assert "+three" in site.call("git.diff", where, paths="file")
    site.call("git.commit", where, "--message")
    site.call("git.tag", where, "v3", message="third")
    assert site.call("git.describe", where) == "v3"
    assert site.call("git.list_tags", where) == ["v2", "v3"]
    assert site.call("git.ls_remote", where, ref="main") == {"refs/heads/main": second}
    url = "https://example.test/a"
    stored = site.call("git.remote_set", where, "https://u:p@example.test/a", "other")
    assert stored == {"fetch": url, "push": url}
    assert site.call("git.config_get", "remote.other.url", where) == url
    with pytest.raises(ArgumentError):
        site.call("git.checkout", where, "--orphan=x")


def files_of(folder):
    return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in folder.rglob("*")}


def test_a_dry_run_writes_nothing_to_the_repository(latest, origin, target):
    latest()
    git(origin, "tag", "v1")
    commit(origin, "two")
    git(target, "tag", "local")
    os.utime(target / "file", (1, 1))  # `git status` would now refresh the index
    before = files_of(target)
    for how in ({}, {"rev": "v1"}, {"rev": "main", "branch": "new", "submodules": True}):
        assert latest(test=True, **how)["result"] is None
    assert files_of(target) == before


@pytest.mark.parametrize("function", ["git.latest", "git.detached"])
def test_a_forced_clone_removes_nothing_until_it_is_in_hand(site, origin, target, function):
    kept = site.write("work/deep/app/kept", "data")
    force = {"target": str(target), "force_clone": True}
    assert "does not exist" in refusal(site, function, origin, rev="deadbeef", **force)
    blob = git(origin, "rev-parse", "HEAD:file")
    (origin / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert "git clone failed" in refusal(site, function, f"file://{origin}", rev="main", **force)
    assert list(target.iterdir()) == [kept]


@pytest.mark.parametrize("url", ["{}/origin", "file://{}/origin", "{}/origin/.git", "{}/../link"])
def test_a_forced_clone_never_removes_its_source(site, origin, url):
    (site.root / "link").symlink_to(origin)
    before = files_of(site.work)
    for target in (site.work, origin / ".git/objects"):
        force = {"target": str(target), "force_clone": True}
        assert "Refusing to empty" in refusal(site, "git.latest", url.format(site.work), **force)
    assert files_of(site.work) == before


def test_the_journal_can_take_a_forced_clone_back(site, origin, target):
    kept = site.write("work/deep/app/file", "data")
    assert site.call("git.clone_over", str(target), str(origin)) is True
    assert (sorted(os.listdir(target)), kept.read_text()) == ([".git", "file"], "one")
    undo_everything(site)
    assert (os.listdir(target), kept.read_text()) == (["file"], "data")


def test_a_forced_clone_of_an_older_commit(site, latest, origin, target):
    first = git(origin, "rev-parse", "HEAD")
    commit(origin, "two")
    site.write("work/deep/app/old", "")
    assert converge(latest, rev=first[:8], force_clone=True)["changes"] == {
        "forced clone": True,
        "new": f"{origin} => {target}",
        "revision": {"old": None, "new": first},
    }
    assert (sorted(os.listdir(target)), (target / "file").read_text()) == ([".git", "file"], "one")


def test_a_commit_that_no_fetch_brings(latest):
    for _ in ("clone", "fetch"):
        assert latest(rev="deadbeef")["comment"].count("'deadbeef' does not exist") == 1
    assert converge(latest)["changes"]["revision"]["old"] is None


def test_a_damaged_checkout_is_not_taken_for_the_one_around_it(site, origin):
    git(site.work, "clone", "-q", "origin", "outer")
    (site.work / "outer/inner/.git").mkdir(parents=True)
    mine = site.write("work/outer/file", "mine")
    how = {"target": f"{site.work}/outer/inner", "force_reset": True}
    assert "is not a git repository" in refusal(site, "git.latest", origin, **how)
    assert mine.read_text() == "mine"


def test_a_branch_is_not_taken_for_a_file(site, latest, origin, target):
    latest()
    (target / "file").write_text("mine")
    assert "not exist" in refusal(site, "git.cloned", origin, target=str(target), branch="file")
    assert (target / "file").read_text() == "mine"


def test_a_forced_init_keeps_its_template(site):
    old, folder = site.write("work/new/template/old", ""), site.work / "new"
    how = {"force": True, "template": str(old.parent)}
    assert "Refusing to empty" in refusal(site, "git.present", folder, **how)
    changes = converge(partial(site.state, "git.present", folder), force=True)["changes"]
    assert (changes, old.exists()) == ({"forced init": True, "new": str(folder)}, False)


def test_no_login_stands_in_a_plan(site, origin, target):
    url, where = "https://127.0.0.1:1/app.git", {"target": str(target)}
    secret_url = url.replace("//", "//ada:s3cret@")
    plans = [
        stored_plan(site, "git.cloned", secret_url, **where),
        stored_plan(site, "git.cloned", url, https_user="ada", https_pass="s3cret", **where),
        stored_plan(site, "git.config_set", "http.proxy", value=secret_url, repo=str(origin)),
        stored_plan(
            site, "git.config_set", f"url.{secret_url}.insteadOf", value="a", repo=str(origin)
        ),
    ]
    assert [b"s3cret" in plan for plan in plans] == [False] * 4


def test_states_use_a_trees_own_module(site, latest, origin, target):
    module = """
        import subprocess

        def _git(name, *words):
            with open("@WORK@/calls", "a") as log:
                print(name, file=log)
            return subprocess.check_output(["git", *words], text=True)

        def remote_refs(url, heads=False, tags=False, user=None):
            lines = _git("remote_refs", "ls-remote", url).splitlines()
            return {ref: commit for commit, ref in map(str.split, lines)}

        def clone(cwd, url=None, opts="", user=None):
            return not _git("clone", "clone", "-q", *opts, url, cwd)

        def merge(cwd, rev=None, opts="", user=None):
            return _git("merge", "-C", cwd, "merge", *opts, rev)
    """
    site.write("states/_modules/git.py", module)
    site.call("saltutil.sync_modules", refresh=False)
    assert latest()["result"] is True
    second = commit(origin, "two")
    assert latest()["changes"]["revision"]["new"] == second
    assert set((site.work / "calls").read_text().split()) == {"remote_refs", "clone", "merge"}


@pytest.mark.system
def test_as_another_user():
    setup = "git init -q /srv/a/origin && git -C /srv/a/origin commit -q --allow-empty -m one"
    people = {
        f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    with throwaway() as root:
        root.run(["useradd", "--create-home", "--home-dir=/srv/a", "ada"])
        root.run(["su", "ada", "-c", setup], env=people)
        root.run(["su", "ada", "-c", "mkdir -p /srv/a/full/old"])
        results = root.apply("""
            /srv/a/origin: {git.latest: [target: /srv/a/app, user: ada]}
            over:
              git.latest: [name: /srv/a/origin, target: /srv/a/full, user: ada, force_clone: True]
            user.name: {git.config_set: [value: Ada, user: ada, global: True]}
        """)
        assert all(each["changes"] and each["result"] for each in results.values()), results
        assert root.run(["find", "/srv/a", "!", "-user", "ada"]).stdout == ""
        assert "name = Ada" in root.read("/srv/a/.gitconfig")

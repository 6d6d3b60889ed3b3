"""A minion cannot steer the sources of its pillar, fetch them, or be given a lost tree's."""

import shutil
import subprocess

import pytest

from saltern.errors import PillarError, TreeError
from saltern.master.workers.node import MasterNode, context_for_minion
from saltern.master.workers.pillar_sources import check_sources
from saltern.messages.jobs import Job, new_jid
from saltern.pillar.compiling import compile_pillar
from saltern.store.master import MasterStore
from saltern.tree.sources import StateTree


@pytest.mark.parametrize("first", [False, True])
def test_an_untrusted_override_steers_no_source(site, configure_master, first):
    stack = site.write("stack/stack.cfg", "{{ pillar.role }}.yml")
    site.write("stack/db.yml", "from_stack: 1")
    site.write("pillar/top.sls", "base: {'I@role:db': [db]}")
    site.write("pillar/db.sls", "from_top: 1")
    config = configure_master(ext_pillar=[{"stack": str(stack)}], ext_pillar_first=first)

    def render(trusted):
        ctx = context_for_minion(config, "web1", {})
        return compile_pillar(ctx, None, {"role": "db"}, trusts_override=trusted).data

    assert render(trusted=False) == {"role": "db"}
    assert render(trusted=True) == {"role": "db", "from_stack": 1} | (
        {"from_top": 1} if first else {}
    )


def test_pillar_inside_the_state_tree_is_not_served(site, configure_master):
    states = site.root / "states"
    private = ["pillar/db.sls", "envs/dev/db.sls", ".git/HEAD", "stack/db.yml", "ft/hosts/db1/key"]
    for path in [*private, "app.sls", "pillars.sls", "stack/stack.cfg"]:
        site.write(f"states/{path}", "a: 1")
    (states / "to_file").symlink_to("pillar/db.sls")
    (states / "to_folder").symlink_to(states / "pillar")
    (site.root / "alias").symlink_to(states / "pillar")
    config = configure_master(
        pillar_roots={"base": [f"{site.root}/alias"], "__env__": [f"{states}/envs/__env__"]},
        ext_pillar=[
            {"stack": {"grains:role": {"db": f"{states}/stack/stack.cfg"}}},
            {"file_tree": {"root_dir": f"{states}/ft"}},
        ],
    )
    tree = StateTree(config).open()
    listing = tree.walk("", "base")
    assert (listing.files, listing.links) == (["app.sls", "pillars.sls"], {})
    assert tree.walk("pillar", "base").files == tree.walk("to_folder", "base").files == []
    for path in [*private, "to_file", "to_folder/db.sls", "ft/../pillar/db.sls"]:
        assert tree.find(path, "base") is None
        with pytest.raises(TreeError):
            tree.read(path, "base")


def test_states_inside_pillar_are_served_but_one_folder_cannot_be_both(site, configure_master):
    site.write("states/app.sls", "a: 1")
    around = configure_master(pillar_roots={"base": [str(site.root)]})
    assert StateTree(around).open().walk("", "base").files == ["app.sls"]
    same = configure_master(pillar_roots=site.settings["file_roots"])
    with pytest.raises(TreeError, match="both file_roots and pillar_roots"):
        StateTree(same).open().read("app.sls", "base")


def test_gitfs_does_not_serve_the_folder_that_git_pillar_reads(site, configure_master):
    for path in ("app.sls", "pillar/db.sls"):
        site.write(f"repo/{path}", "a: 1")
    (site.root / "repo/link").symlink_to("pillar/db.sls")
    git = ["git", "-C", site.root / "repo", "-c", "user.name=t", "-c", "user.email=t@example.test"]
    for command in ("init -q -b master", "add .", "commit -q -m one"):
        subprocess.run([*git, *command.split()], check=True)
    url = f"file://{site.root}/repo"
    config = configure_master(
        fileserver_backend=["gitfs"],
        gitfs_remotes=[url],
        ext_pillar=[{"git": [{f"master {url}": [{"root": "pillar"}]}]}],
    )
    tree = StateTree(config).open()
    assert tree.walk("", "base").files == ["app.sls"]
    assert tree.find("pillar/db.sls", "base") is tree.find("link", "base") is None


@pytest.mark.parametrize("start", ["--orphan secrets", "-b secrets"])
def test_gitfs_serves_no_commit_of_a_branch_that_is_all_pillar(site, configure_master, start):
    def git(command):
        who = ["-c", "user.name=t", "-c", "user.email=t@example.test"]
        argv = ["git", "-C", site.root / "repo", *who, *command.split()]
        return subprocess.run(argv, check=True, capture_output=True, text=True).stdout.strip()

    def commit(path, text):
        site.write(f"repo/{path}", text)
        git("add .")
        git("commit -m change")
        return git("rev-parse HEAD")

    site.write("repo/app.sls", "")
    git("init -b master")
    old_states = commit("app.sls", "a: 1")
    git(f"checkout {start}")
    old_pillar = commit("db.sls", "password: old")
    git("tag v1")
    git("branch proposal")
    commit("db.sls", "password: new")
    git("checkout proposal")
    commit("db.sls", "password: next")
    git("checkout master")
    commit("app.sls", "a: 2")
    git("checkout -b dev")
    commit("app.sls", "a: 3")
    url = f"file://{site.root}/repo"

    def open_tree(branch):
        settings = {"gitfs_remotes": [url], "ext_pillar": [{"git": [f"{branch} {url}/"]}]}
        return StateTree(configure_master(fileserver_backend=["gitfs"], **settings)).open()

    tree = open_tree("secrets")
    assert tree.environments() == ["base", "dev"]
    served = [tree.read("app.sls", saltenv) for saltenv in (old_states, "base", "dev")]
    assert served == [b"a: 1", b"a: 2", b"a: 3"]
    for saltenv in ("secrets", "v1", "proposal", old_pillar):
        assert tree.inspect("db.sls", saltenv) is None
    for shared in ("master", "__env__"):
        with pytest.raises(TreeError, match="both gitfs_remotes and ext_pillar"):
            open_tree(shared)


@pytest.mark.parametrize("lost", ["pillar", "pillar/top.sls"])
def test_a_masterless_minion_notices_a_lost_part(site, lost):
    site.write("pillar/top.sls", "base: {'*': [main]}")
    site.write("pillar/main.sls", "a: 1")
    assert site.call("pillar.items") == {"a": 1}
    (site.root / lost).rename(site.root / "unmounted")
    with pytest.raises(PillarError, match=r"has gone.*salt-call --local pillar\.accept_empty"):
        site.call("pillar.items")
    assert site.call("pillar.accept_empty") is True
    assert site.call("pillar.items") == {}


@pytest.mark.parametrize(
    ("lost", "named"),
    [
        ("envs/base", "envs/base has gone"),
        ("more/extra.sls", "more has gone or is empty"),
        ("envs/base/top.sls", "top file of 'base' has gone"),
        ("ft/hosts", "ft has gone or is empty"),
    ],
)
@pytest.mark.parametrize("environment", ["base", "__env__"])
def test_a_lost_part_fails_until_it_is_accepted(site, configure_master, environment, lost, named):
    site.write("envs/base/top.sls", "base: {'*': [extra, ignore_missing: true]}")
    for path in ("envs/base/other.sls", "more/extra.sls", "ft/hosts/web1/key"):
        site.write(path, "a: 1")
    config = configure_master(
        pillar_roots={environment: [f"{site.root}/envs/{environment}", f"{site.root}/more"]},
        ext_pillar=[{"file_tree": {"root_dir": f"{site.root}/ft"}}],
    )

    def problems():
        store = MasterStore.of(config)  # anew, as after a restart
        sources = compile_pillar(context_for_minion(config, "web1", {})).sources
        found = check_sources(store.minions, sources)
        store.db.commit()
        store.db.close()
        return " ".join(found)

    def run(name, *args):
        return MasterNode(config).run(Job(name, list(args), jid=new_jid())).value

    assert (problems(), run("pillar.accept_empty")) == ("", [])
    path = site.root / lost
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert named in problems() and "salt-run pillar.accept_empty" in problems()
    assert named in run("pillar.show_pillar", "web1")
    assert named in str(run("state.orchestrate", "orch"))
    assert any(named.partition(" has gone")[0] in name for name in run("pillar.accept_empty"))
    assert problems() == ""

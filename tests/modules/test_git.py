"""The git functions, against real repositories."""

import subprocess

import pytest

from saltern.errors import ArgumentError, CommandError


def git(folder, *words):
    return subprocess.check_output(["git", "-C", folder, *words], text=True).strip()


def commit(folder, name, text):
    (folder / name).write_text(text)
    git(folder, "add", name)
    git(folder, "commit", "-qm", text)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def repo(site, monkeypatch):
    settings = '[user]\nname=A\nemail=a@example.test\n[protocol "file"]\nallow=always\n'
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(site.write("gitconfig", settings)))
    git(site.work, "init", "-qb", "main", "repo")
    commit(site.work / "repo", "file", "one")
    return site.work / "repo"


def test_reading(site, repo):
    where, first = str(repo), git(repo, "rev-parse", "HEAD")
    second = commit(repo, "file", "two")
    assert site.call("git.version") == git(repo, "--version").split()[2]
    assert site.call("git.revision", where) == second
    assert site.call("git.revision", where, "HEAD~", short=True) == first[:7]
    assert site.call("git.rev_parse", where, "HEAD", opts="--abbrev-ref") == "main"
    assert site.call("git.branch", where, "side") is True
    assert site.call("git.list_branches", where) == ["main", "side"]
    assert site.call("git.tag", where, "v1", first) == ""
    refs = {"HEAD": second, "refs/heads/main": second, "refs/heads/side": second}
    assert site.call("git.list_refs", where) == refs | {"refs/tags/v1": first}
    assert site.call("git.remote_refs", where, tags=True) == {"refs/tags/v1": first}
    assert site.call("git.merge_base", where, "v1,main") == first
    assert site.call("git.merge_base", where, ["v1", "main"], is_ancestor=True) is True
    assert site.call("git.merge_base", where, ["main", "v1"], is_ancestor=True) is False
    with pytest.raises(ArgumentError, match="Two refs"):
        site.call("git.merge_base", where, "main", is_ancestor=True)
    git(repo, "worktree", "add", "-q", "../tree", "side")
    assert site.call("git.is_worktree", f"{site.work}/tree") is True
    assert site.call("git.is_worktree", where) is False


def test_changing_a_working_tree(site, repo):
    where, file = str(repo), repo / "file"
    (repo / "new").write_text("")
    assert site.call("git.has_local_changes", where) is False
    assert site.call("git.add", where, "new") == "add 'new'"
    assert "1 file changed" in site.call("git.commit", where, "Add it", filename="new")
    assert site.call("git.rm", where, "new") == "rm 'new'"
    assert site.call("git.has_local_changes", where) is True
    assert site.call("git.reset", where, opts="--hard").endswith(" Add it")
    file.write_text("mine")
    assert site.call("git.stash", where).startswith("Saved working directory")
    assert "modified:   file" in site.call("git.stash", where, "pop")
    assert site.call("git.discard_local_changes", where) == ""
    assert file.read_text() == "one"
    said = site.call("git.checkout", where, "HEAD~", opts="-b side")
    assert said == "Switched to a new branch 'side'"
    commit(repo, "file", "two")
    assert site.call("git.rebase", where, "main") == ""
    assert git(repo, "log", "--format=%s").splitlines() == ["two", "Add it", "one"]


def test_remotes_and_submodules(site, repo):
    where, bare, copy = str(repo), f"{site.work}/bare.git", site.work / "copy"
    said = site.call("git.init", bare, bare=True, opts="-b main")
    assert said == f"Initialized empty Git repository in {bare}/"
    git(repo, "remote", "add", "origin", bare)
    git(repo, "remote", "add", "web", "https://ada:pw@example.test/a")
    assert "set up to track" in site.call("git.push", where, "origin", "main", opts="-u")
    assert site.call("git.remote_get", where) == {"fetch": bare, "push": bare}
    assert site.call("git.remotes", where)["web"]["push"] == "https://<redacted>@example.test/a"
    git(site.work, "clone", "-q", bare, "copy")
    commit(copy, "file", "two")
    git(copy, "push", "-q")
    assert "Fast-forward" in site.call("git.pull", where)
    assert site.call("git.submodule", where, "add", opts=[bare, "library"]) == ""
    assert site.call("git.has_stale_submodules", where) is False
    commit(repo / "library", "file", "three")
    assert site.call("git.has_stale_submodules", where) is True


def test_settings(site, repo):
    where = {"cwd": str(repo)}
    assert site.call("git.config_set", "a.b", "x", **where) == ["x"]
    assert site.call("git.config_set", "a.b", "y", add=True, **where) == ["x", "y"]
    assert site.call("git.config_get_regexp", r"^a\.", **where) == {"a.b": ["x", "y"]}
    with pytest.raises(CommandError, match="multiple values"):
        site.call("git.config_unset", "a.b", **where)
    assert site.call("git.config_unset", "a.b", "x", **where) is True
    assert site.call("git.config_get", "a.b", all=True, **where) == ["y"]


def test_working_trees(site, repo):
    where, head = str(repo), git(repo, "rev-parse", "HEAD")
    side, bare = site.work / "side", site.work / "detached"
    git(repo, "tag", "v1")
    assert "side" in site.call("git.worktree_add", where, str(side))
    site.call("git.worktree_add", where, str(bare), "v1", detach=True)
    found = site.call("git.list_worktrees", where)
    assert found[str(side)] == {"stale": False, "HEAD": head, "detached": False, "branch": "side"}
    assert (found[str(bare)]["branch"], found[str(bare)]["tags"]) == (None, ["v1"])
    (side / "inner").mkdir()
    for other in (repo, side / "inner"):
        with pytest.raises(CommandError, match="not a git worktree"):
            site.call("git.worktree_rm", str(other))
    assert site.call("git.worktree_rm", str(side)) is True
    assert list(site.call("git.list_worktrees", where, stale=True)) == [str(side)]
    assert "side" in site.call("git.worktree_prune", where)
    assert site.call("git.list_worktrees", where, all=True).keys() == {where, str(bare)}


def test_an_archive_of_a_revision(site, repo):
    output = site.work / "out.tar.gz"
    assert site.call("git.archive", str(repo), str(output)) is True
    with pytest.raises(CommandError):
        site.call("git.archive", str(repo), str(output), "no-such-tag")
    assert site.call("archive.list", str(output)) == ["repo/", "repo/file"]


def test_comparing_branches_and_files(site, repo):
    where, first = str(repo), git(repo, "rev-parse", "HEAD")
    git(repo, "checkout", "-qb", "side")
    commit(repo, "file", "two")
    assert "+two" in site.call("git.merge_tree", where, "main", "side")
    assert site.call("git.merge_base", where, "main,side", octopus=True, all=True) == [first]
    assert site.call("git.merge_base", where, "side", fork_point="main") == first
    other = str(site.write("work/other", "three"))
    assert "+three" in site.call("git.diff", where, "file", other, no_index=True)
    with pytest.raises(CommandError):
        site.call("git.diff", where, "file", "none", no_index=True)
    assert site.call("git.symbolic_ref", where, "HEAD", "refs/heads/main") == ""
    assert site.call("git.symbolic_ref", where, "HEAD", opts="--short") == "main"

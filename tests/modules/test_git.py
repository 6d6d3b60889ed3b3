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

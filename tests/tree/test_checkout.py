import subprocess

import pytest

from saltern.tree.checkout import checked_out


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        ("status", "repo/salt"),
        ("pack-refs --all", "repo"),
        ("checkout -q --detach", "repo"),
        ("worktree add -q ../linked", "linked"),
    ],
)
def test_the_commit_is_the_one_that_git_names(tmp_path, command, folder):
    def git(words):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.test")
        argv = ["git", "-C", tmp_path / "repo", *identity, *words.split()]
        return subprocess.run(argv, check=True, capture_output=True, text=True).stdout.strip()

    (tmp_path / "repo/salt").mkdir(parents=True)
    git("init -q")
    assert checked_out(str(tmp_path / "repo")) == ""
    git("commit -q --allow-empty -m First")
    git(command)
    assert checked_out(str(tmp_path / folder)) == git("rev-parse HEAD")

"""Folders and git refs as proposals, and `saltern diff`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from saltern.cli.diff import read_hosts
from saltern.errors import ArgumentError
from saltern.preview.trees import Edited, edits_between
from saltern.tree.roots import Roots

SLS = "idle: {test.nop: [port: {{ pillar.port }}, word: %s]}"


def git(review, *args):
    identity = [
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@example.test",
        "-c",
        "commit.gpgsign=false",
    ]
    subprocess.run(["git", *identity, *args], cwd=review.root, check=True, capture_output=True)


@pytest.fixture
def branched(review):
    review.write({"states/app.sls": SLS % "old"})
    git(review, "init", "-b", "master")
    git(review, "add", "states", "pillar")
    git(review, "commit", "-m", "today")
    git(review, "checkout", "-b", "next")
    review.write({"states/app.sls": SLS % "new", "pillar/app.sls": "port: 81"})
    git(review, "commit", "-am", "proposed")
    git(review, "checkout", "master")
    return review


def use_remotes(review):
    review.settings = {
        "fileserver_backend": ["gitfs"],
        "gitfs_remotes": [{str(review.root): [{"root": "states"}]}],
        "pillar_roots": {},
        "ext_pillar": [{"git": [{f"master {review.root}": [{"root": "pillar"}]}]}],
    }


@pytest.mark.parametrize("is_remote", [False, True], ids=["checkout", "remotes"])
def test_refs(branched, is_remote):
    if is_remote:
        use_remotes(branched)
    (group,) = branched.compare(states="next", pillar="next")["changed"]
    changes = {"port": {"old": 80, "new": 81}, "word": {"old": "old", "new": "new"}}
    assert group["altered"] == {"test: idle": changes}
    with pytest.raises(ArgumentError, match=r"'nxet' is not a folder, nor a branch.*mean 'next'"):
        branched.compare(states="nxet")


def test_folders_in_place_of_remotes(branched):
    use_remotes(branched)
    (group,) = branched.diff({"states/app.sls": SLS % "x", "pillar/app.sls": "port: 9"})["changed"]
    assert [change["new"] for change in group["altered"]["test: idle"].values()] == [9, "x"]


def test_a_folder_replaces_one_root_of_several(review):
    first, second = (str(review.root / name) for name in ("states", "formulas"))
    review.settings = {"file_roots": {"base": [first, second]}}
    review.write({"states/app.sls": "include: [f]", "formulas/f.sls": "a: test.nop"})
    assert review.diff({})["unchanged"] == ["web1", "web2"]
    folder = review.propose({"formulas/f.sls": ""})["formulas"]
    assert review.compare(states={second: folder})["changed"][0]["removed"] == ["test: a"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, "Name the proposed tree"),
        ({"states": "/no/such"}, "states: /no/such is not a folder"),
        ({"pillar": True}, "pillar must be a folder"),
        ({"pillar": {"port": 81}}, "port is not one of the roots"),
        ({"states": ["a", "b"]}, "states must be a folder"),
        ({"states": 1.10}, "quote a ref that looks like a number"),
    ],
)
def test_bad_proposals(review, given, words):
    with pytest.raises(ArgumentError, match=words):
        review.compare(**given)


def test_edits_turn_one_tree_into_the_other(review, tmp_path):
    review.write({"states/d/gone": "a", "states/d/kept": "b", "states/d/edited": "c"})
    folder = review.propose({"states/d/gone": None, "states/d/edited": "C", "states/e/new": "d"})
    old, new = (
        Roots({"base": [str(root)]}, review.config())
        for root in (review.root / "states", folder["states"])
    )
    edited = Edited(old, edits_between(old, new, "base"), str(tmp_path))
    assert [edited.walk(each, "base") for each in ("", "d")] == [
        new.walk(x, "base") for x in ("", "d")
    ]
    assert edited.find("d/gone", "base") is None
    for path in new.walk("", "base").files:
        assert edited.digest(path, "base") == new.digest(path, "base")
        assert Path(edited.local_path(path, "base")).read_bytes() == new.read(path, "base")


def saltern_diff(review, *args):
    command = [Path(sys.executable).with_name("saltern"), "diff", "hosts.json", *args]
    return subprocess.run(command, cwd=review.root, capture_output=True, text=True)


ENDLESS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
GREEDY = "{% set kept = [] %}{% for a in range(9) %}{% do kept.append('x' * 2**25) %}{% endfor %}"


@pytest.mark.parametrize(
    ("limit", "template", "words"),
    [
        ("preview_timeout: 0.3", ENDLESS, "time limit of 0.3 s"),
        ("max_worker_memory_mb: 150", GREEDY + ENDLESS, "max_worker_memory_mb"),
    ],
    ids=["time", "memory"],
)
def test_a_compile_is_stopped_at_its_limits(review, limit, template, words):
    review.write({"hosts.json": '{"web1": {"os": "Debian"}}', "limits/master": limit})
    review.propose({"states/app.sls": template})
    done = saltern_diff(review, "--states", "states", "new/states", "-c", "limits", "--out=json")
    assert done.returncode == 1
    assert words in json.loads(done.stdout)["failed"]["web1"]


@pytest.mark.parametrize("text", ["", "[web1]", "web1: Minion did not return"])
def test_bad_exports(review, text):
    review.write({"hosts.json": text})
    with pytest.raises(ArgumentError, match=r"hosts\.json .* grains"):
        read_hosts(str(review.root / "hosts.json"))

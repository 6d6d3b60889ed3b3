import os
import tarfile
from contextlib import nullcontext
from random import Random

import pytest
from ops.trees import describe, plant, random_op
from support.jobs import as_job, new_job

from saltern.ops import AppendFile, SetAccess, WriteFile
from saltern.ops.journal import Journal

SERVICES = """
def available(name): return True
def status(name, sig=None): return True
def restart(name):
    with open("@WORK@/../restarts", "a") as log:
        log.write(name + " " + open("@WORK@/app.conf").read())
    return True
"""
PACKAGES = """
import json
def _installed(): return json.load(open("@WORK@/installed"))
def list_pkgs(versions_as_list=False, **kwargs):
    return {k: [v] if versions_as_list else v for k, v in _installed().items()}
def version(name, **kwargs): return _installed().get(name, "")
def list_repo_pkgs(name): return {"app": ["1", "2"], "lib": ["2"]}
def refresh_db(**kwargs): return {}
def install(name=None, pkgs=None, **kwargs):
    old = _installed()
    wanted = {k: v for each in pkgs for k, v in each.items()} if pkgs else {name: kwargs["version"]}
    json.dump(old | wanted, open("@WORK@/installed", "w"))
    return {k: {"old": old.get(k, ""), "new": v} for k, v in wanted.items()}
"""
pytestmark = pytest.mark.no_second_run("each job's journal is the subject")


def apply(site, sls):
    site.write("states/main.sls", sls)
    jid, returned = as_job(site, "state.apply", "main")
    assert returned.retcode == 0, returned.value
    return jid


def undo(site, jid, **options):
    returned = as_job(site, "state.undo", jid, **options)[1]
    assert not returned.raised, returned.value
    return returned.retcode, {os.path.basename(r["name"]): r for r in returned.value.values()}


def parts_hard_links(op):
    is_in_place = isinstance(op, WriteFile | AppendFile | SetAccess)
    return not is_in_place and os.path.isfile(op.path) and os.lstat(op.path).st_nlink > 1


@pytest.mark.parametrize("seed", range(40))
def test_apply_then_undo_leaves_a_random_tree_as_it_was(site, seed):
    random, ctx = Random(seed), new_job(site)
    plant(site.work, random)
    before = describe(site.work)
    for _ in range(8):
        if not parts_hard_links(op := random_op(site.work, random, ctx.contents)):
            ctx.applier.apply(op)
    after = describe(site.work)
    assert undo(site, ctx.job.jid, test=True)[0] == 0
    assert describe(site.work) == after != before
    second, returned = as_job(site, "state.undo", ctx.job.jid)
    assert (returned.retcode, describe(site.work)) == (0, before), returned.value
    assert undo(site, second)[0] == 0
    assert describe(site.work) == after


@pytest.mark.parametrize("seed", range(10))
def test_random_states_are_undone(site, seed):
    random = Random(seed)
    plant(site.work, random)
    choices = [
        "file.managed: [name: {}, contents: new, makedirs: true, mode: '0604']",
        "file.append: [name: {}, text: more, makedirs: true]",
        "file.absent: [name: {}]",
        "file.symlink: [name: {}, target: /nowhere, force: true, makedirs: true]",
        "file.directory: [name: {}, mode: '0711', force: true, makedirs: true, recurse: [mode]]",
    ]
    names = ("a", "b", "d", "d/c", "d/e", "d/e/f", "new", "made/below")
    states = (random.choice(choices).format(site.work / random.choice(names)) for _ in range(8))
    site.write("states/main.sls", "".join(f"s{n}:\n  {s}\n" for n, s in enumerate(states)))
    before = describe(site.work)
    jid, _ = as_job(site, "state.apply", "main")
    assert describe(site.work) != before
    returned = as_job(site, "state.undo", jid)[1]
    assert (returned.retcode, describe(site.work)) == (0, before), returned.value


def test_a_change_that_stays_under_another_name_is_reported(site):
    os.link(site.write("work/f", "old\n"), site.work / "twin")
    sls = """
    write: {file.managed: [name: @WORK@/f, contents: new]}
    remove: {file.absent: [name: @WORK@/f]}
    """
    status, results = undo(site, apply(site, sls))
    assert (status, (site.work / "f").read_text()) == (2, "old\n")
    assert "hard links keep" in results["f"]["comment"]


def test_what_was_edited_since_is_left_alone(site):
    edited, other = site.write("work/edited", "old\n"), site.write("work/other", "old\n")
    sls = """
    files: {file.managed: [names: [@WORK@/edited, @WORK@/other], contents: new]}
    mode: {file.managed: [name: @WORK@/edited, mode: '0600', replace: false]}
    @WORK@/data: file.directory
    @WORK@/made/conf: {file.managed: [contents: x, makedirs: true]}
    """
    jid = apply(site, sls)
    edited.write_text("mine\n")
    theirs = [site.write("work/data/db", "rows"), site.write("work/made/theirs", "x")]
    for options, done in (({"test": True}, None), ({}, True)):
        status, results = undo(site, jid, **options)
        outcomes = {name: result["result"] for name, result in results.items()}
        assert status == 2
        assert outcomes == {"conf": done, "data": False, "edited": False, "other": done}
    assert (edited.read_text(), edited.stat().st_mode & 0o777) == ("mine\n", 0o600)
    assert other.read_text() == "old\n"
    assert all(path.exists() for path in theirs)
    assert results["data"]["comment"] == f"Left alone, because of later changes to {theirs[0]}"


def test_a_folder_that_is_swapped_for_a_link_meanwhile_leads_nowhere(site, monkeypatch):
    own, other = site.write("work/own/f", "old\n").parent, site.write("work/other/f", "other\n")
    jid = apply(site, "@WORK@/own/f: {file.managed: [contents: new]}")

    def swap(*_):
        own.rename(site.work / "aside")
        own.symlink_to(other.parent)
        return nullcontext()

    monkeypatch.setattr(Journal, "recording", swap)
    assert (undo(site, jid)[0], other.read_text()) == (2, "other\n")


@pytest.mark.parametrize("was_link", [False, True])
@pytest.mark.parametrize(
    "state", ["file.absent", "{file.managed: [mode: '0600', replace: false]}"], ids=["gone", "mode"]
)
def test_a_path_that_now_leads_to_another_folder_is_left_alone(site, state, was_link):
    own, other = site.write("work/own/f", "old\n").parent, site.work / "other"
    other.mkdir()
    if state != "file.absent":
        site.write("work/other/f", "other\n").chmod(0o600)
    if was_link:
        own.symlink_to(own.rename(site.work / "first"))
    jid = apply(site, f"@WORK@/own/f: {state}")
    aside = own.rename(site.work / "aside")
    own.symlink_to(other)
    before = describe(other)
    for options in ({"test": True}, {}):
        status, results = undo(site, jid, **options)
        assert (status, describe(other)) == (2, before)
        assert "now leads to another folder" in results["f"]["comment"]
    own.unlink()
    aside.rename(own)
    assert (undo(site, jid)[0], (own / "f").read_text()) == (0, "old\n")


def test_a_link_that_the_job_itself_moved_is_followed_back(site):
    old = site.write("work/one/f", "old\n")
    (site.work / "two").mkdir()
    (site.work / "now").symlink_to("one")
    sls = "@WORK@/now/f: file.absent\n@WORK@/now: {file.symlink: [target: two]}"
    jid = apply(site, sls)
    assert (undo(site, jid, test=True)[0], undo(site, jid)[0], old.read_text()) == (0, 0, "old\n")


def test_a_journal_that_is_off_does_not_claim_that_nothing_changed(site):
    site.configure(journal_max_size=1)  # as over salt-ssh
    jid = apply(site, "@WORK@/f: {file.managed: [contents: new]}")
    assert "the journal is off" in site.run("state.undo", jid).value


def test_jobs_are_undone_one_after_another_and_a_repeat_changes_nothing(site):
    file = site.write("work/f", "0\n")
    jids = [apply(site, f"@WORK@/f: {{file.managed: [contents: '{n}']}}") for n in (1, 2)]
    assert list(site.call("state.journal")) == jids
    assert [undo(site, jid)[0] for jid in (jids[0], jids[1], jids[0])] == [2, 0, 0]
    status, results = undo(site, jids[0])
    assert (status, results["f"]["changes"], file.read_text()) == (0, {}, "0\n")


@pytest.mark.parametrize("requisite", ["watch", "listen"])
def test_a_watching_service_restarts_and_a_command_is_listed(site, requisite):
    site.write("states/_modules/service.py", SERVICES)
    site.call("saltutil.sync_modules")
    site.write("work/app.conf", "old\n")
    sls = f"""
    @WORK@/app.conf: {{file.managed: [contents: new, parallel: true]}}
    app: {{service.running: [{requisite}: [file: @WORK@/app.conf]]}}
    migrate: {{cmd.run: [name: 'true']}}
    """
    second, returned = as_job(site, "state.undo", apply(site, sls))
    assert returned.retcode == 0
    assert [r["name"] for r in returned.value.values() if "no_inverse" in r] == ["migrate"]
    undo(site, second)
    assert (site.root / "restarts").read_text() == "app new\napp old\napp new\n"


def test_an_archive_is_taken_back_whole(site):
    with tarfile.open(site.root / "states/app.tar", "w") as archive:
        archive.add(site.write("app/file", "x").parent, "app")
    jid = apply(site, "@WORK@/opt: {archive.extracted: [source: salt://app.tar]}")
    status, results = undo(site, jid)
    assert (status, "no_inverse" in results["opt"], os.listdir(site.work)) == (0, False, [])


def test_a_package_goes_back_if_its_old_version_can_be_had(site):
    site.write("states/_modules/pkg.py", PACKAGES)
    site.call("saltutil.sync_modules")
    site.write("work/installed", '{"app": "1", "lib": "1"}')
    status, results = undo(site, apply(site, "all: {pkg.installed: [pkgs: [app: '2', lib: '2']]}"))
    assert (status, results["all"]["no_inverse"]) == (0, ["package lib"])
    assert site.call("pkg.list_pkgs") == {"app": "1", "lib": "2"}


def test_a_job_that_changed_nothing_differs_from_an_unknown_or_pruned_one(site):
    sls = "@WORK@/f: {file.managed: [contents: x]}"
    changed, unchanged = apply(site, sls), apply(site, sls)
    assert undo(site, unchanged)[0] == 0
    site.configure(journal_max_age=0.000001)
    apply(site, sls)
    for jid in (changed, "123", "", "../x"):
        returned = site.run("state.undo", jid)
        assert (returned.retcode, "has no job" in returned.value) == (1, True)
    assert (site.work / "f").exists()


def test_it_needs_no_pillar_and_reports_what_was_too_large(site):
    site.configure(journal_max_size=80_000)
    site.write("work/big", b"x" * 10_001)
    jid = apply(site, "f: {file.managed: [names: [@WORK@/big, @WORK@/small], contents: x]}")
    site.write("pillar/top.sls", "{{ broken")
    status, results = undo(site, jid)
    assert (status, results["big"]["result"], os.listdir(site.work)) == (2, False, ["big"])

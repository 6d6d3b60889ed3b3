import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from support.converging import converge, refusal

pytestmark = pytest.mark.vm

TOP = Path("/srv/labels")


def shell(command):
    return subprocess.check_output(command, shell=True, text=True)


def type_of(path):
    return shell(f"stat -c %C '{path}'").split(":")[2]


@pytest.fixture(scope="module", autouse=True)
def _rules():
    shell(f"semanage fcontext -a -t httpd_sys_content_t '{TOP}/www(/.*)?'")
    shell(rf"semanage fcontext -a -t httpd_log_t '{TOP}/.*\.log'")
    yield
    shell("semanage fcontext -D")


@pytest.fixture(autouse=True)
def _empty_top():
    TOP.mkdir()
    yield
    shutil.rmtree(TOP)


def test_all_that_is_made_has_the_label_of_the_policy(site):
    source = site.write("states/tree/logs/old.log", "old")
    with tarfile.open(site.root / "states/tree.tar", "w") as archive:
        archive.add(site.root / "states/tree", "tree")
    results = site.apply(f"""
        {TOP}/www/deep/index.html: {{file.managed: [contents: hello, makedirs: True]}}
        {TOP}/app.log: file.managed
        {TOP}/touched.log: file.touch
        {TOP}/link.log: {{file.symlink: [target: /etc/hosts]}}
        {TOP}/folder.log: file.directory
        {TOP}/www/copy: {{file.copy: [source: {source}]}}
        {TOP}/www/copies: {{file.copy: [source: {source.parent}]}}
        {TOP}/www/recursed: {{file.recurse: [source: 'salt://tree']}}
        {TOP}/www/unpacked: {{archive.extracted: [source: 'salt://tree.tar']}}
    """)
    assert [each["comment"] for each in results.values() if not each["result"]] == []
    site.call("file.mkdir", f"{TOP}/made.log")
    site.call("file.write", f"{TOP}/written.log", "line")
    site.call("cp.get_file", "salt://tree.tar", f"{TOP}/got.log")
    site.call("file.copy", str(source.parent), f"{TOP}/www/called", recurse=True)
    assert shell(f"restorecon -nvR {TOP}") == ""
    assert type_of(TOP / "www/deep") == "httpd_sys_content_t"
    assert type_of(TOP / "www/unpacked/tree/logs/old.log") == "httpd_log_t"


def test_a_label_that_was_set_by_hand_stays(site):
    shell(f"cd {TOP}; mkdir own; echo old >file; chcon -t etc_t own file")
    source = site.write("work/source", "copied")
    converge(site, "file.managed", TOP / "file", contents="new")
    assert site.state("file.copy", TOP / "file", source=str(source), force=True)["changes"]
    converge(site, "file.managed", TOP / "own/new", contents="new")
    converge(site, "file.hardlink", TOP / "second.log", target=f"{TOP}/file")
    assert [type_of(TOP / name) for name in ("file", "own/new")] == ["etc_t", "etc_t"]


def test_a_rule_counts_from_the_next_state_on(site):
    site.apply(f"""
        {TOP}/before: file.managed
        {TOP}/after: {{selinux.fcontext_policy_present: [sel_type: etc_t]}}
        after: {{file.managed: [name: {TOP}/after]}}
    """)
    assert [type_of(TOP / name) for name in ("before", "after")] == ["var_t", "etc_t"]


def test_the_selinux_argument(site):
    path = TOP / "a (new) é.conf"
    converge(site, "file.managed", path, contents="x", selinux={"setype": "etc_t"})
    wanted = {"setype": "httpd_log_t", "serange": "s0"}
    changed = converge(site, "file.managed", path, contents="x", selinux=wanted)
    assert changed["changes"] == {"selinux": {"Old": "Type: etc_t", "New": "Type: httpd_log_t"}}
    shell(f"restorecon -FR {TOP}")
    assert site.call("file.get_selinux_context", str(path)) == "system_u:object_r:httpd_log_t:s0"
    assert "nope_t" in refusal(site, "file.managed", path, selinux={"setype": "nope_t"})

import bz2
import os
from pathlib import Path

import pytest
from support.converging import converge, refusal
from support.recorded_tools import IN_GUEST

from saltern.errors import ArgumentError
from saltern.host import labels
from saltern.modules.selinux import mode, policy_modules
from saltern.modules.selinux.file_contexts import relabellings

WWW = "/srv/www(/.*)?"


@pytest.fixture
def config(site, monkeypatch):
    path = site.write("work/config", "# SELINUX=disabled\nSELINUX=enforcing\nSELINUXTYPE=default")
    monkeypatch.setattr(mode, "CONFIG", str(path))
    if not IN_GUEST:
        monkeypatch.setattr(labels, "ENFORCE", str(site.write("work/selinuxfs/enforce", "1")))
        monkeypatch.setattr(labels, "label_tree", lambda *_: None)
    yield path
    Path(labels.ENFORCE).write_text("1")


def test_the_mode(site, tools, config):
    assert site.call("selinux.selinux_fs_path") == os.path.dirname(labels.ENFORCE)
    assert site.state("selinux.mode", "enforcing")["changes"] == {}
    relaxed = converge(site, "selinux.mode", "permissive")
    assert relaxed["changes"] == {"old": "Enforcing", "new": "Permissive"}
    tools.by_hand("getenforce | grep Permissive")
    assert config.read_text() == "# SELINUX=disabled\nSELINUX=permissive\nSELINUXTYPE=default"
    assert site.call("selinux.setenforce", "Enforcing") == "Enforcing"
    assert "after a reboot" in converge(site, "selinux.mode", "disabled")["comment"]
    assert site.call("selinux.getenforce") == "Permissive"
    assert site.call("selinux.getconfig") == "Disabled"
    assert refusal(site, "selinux.mode", "strict") == "strict is not an accepted mode"


def test_enabling_needs_a_reboot(site, config, monkeypatch):
    config.write_text("SELINUX=disabled\n")
    with monkeypatch.context() as patch:
        patch.setattr(labels, "ENFORCE", "/no/such/file")
        assert site.state("selinux.mode", "disabled")["result"] is True
        result = site.state("selinux.mode", "enforcing")
        assert (result["result"], config.read_text()) == (False, "SELINUX=enforcing\n")
        assert "needs a reboot" in refusal(site, "selinux.mode", "enforcing")
        ignored = converge(site, "file.managed", site.work / "f", selinux={"setype": "etc_t"})
        assert "selinux" not in ignored["changes"]


def test_booleans(site, tools):
    connect, nfs = "httpd_can_network_connect", "httpd_use_nfs"
    assert site.call("selinux.setsebools", {connect: False, nfs: 0}, persist=True) is True
    now = converge(site, "selinux.boolean", connect, value=True)
    assert now["changes"] == {connect: {"old": "off", "new": "on"}}
    both = [connect, {nfs: "off"}]
    kept = converge(site, "selinux.boolean", "web", booleans=both, value="on", persist=True)
    assert kept["changes"] == {connect: {"old": ["on", "off"], "new": ["on", "on"]}}
    assert site.call("selinux.setsebool", connect, "off") is True
    found = site.call("selinux.getsebool", connect)
    assert (found["State"], found["Default"]) == ("off", "on")
    assert site.call("selinux.list_sebool")[nfs]["Description"]
    assert refusal(site, "selinux.boolean", "nope", value=1) == "Boolean nope is not available"
    assert "not a valid value" in refusal(site, "selinux.boolean", nfs, value="maybe")


def test_file_contexts(site, tools):
    tools.by_hand("semanage fcontext -D")
    added = converge(site, "selinux.fcontext_policy_present", WWW, sel_type="httpd_log_t")
    assert added["changes"]["new"] == {WWW: {"filetype": "all files", "sel_type": "httpd_log_t"}}
    changed = converge(site, "selinux.fcontext_policy_present", WWW, sel_type="etc_t")
    assert changed["changes"] == {
        "old": {WWW: {"sel_type": "httpd_log_t"}},
        "new": {WWW: {"sel_type": "etc_t"}},
    }
    assert site.call("selinux.fcontext_add_policy", WWW, "d", "var_t")["retcode"] == 0
    assert site.call("selinux.fcontext_get_policy", WWW, "d") == {
        "filespec": WWW,
        "filetype": site.call("selinux.filetype_id_to_string", "d"),
        "sel_user": "system_u",
        "sel_role": "object_r",
        "sel_type": "var_t",
        "sel_level": "s0",
    }
    assert site.call("selinux.fcontext_delete_policy", WWW, "d")["retcode"] == 0
    assert site.state("selinux.fcontext_policy_absent", WWW, sel_type="var_t")["changes"] == {}
    converge(site, "selinux.fcontext_policy_absent", WWW)
    assert site.call("selinux.fcontext_is_local", WWW) is False
    assert site.call("selinux.fcontext_get_policy", r"/\.journal")["sel_type"] == "<<none>>"
    assert "nope_t" in refusal(site, "selinux.fcontext_policy_present", WWW, sel_type="nope_t")
    with pytest.raises(ArgumentError, match="Invalid file type"):
        site.call("selinux.filetype_id_to_string", "x")


def test_relabelling(site, tools):
    page = str(site.write("work/a page", ""))
    tools.by_hand(f"semanage fcontext -a -t httpd_log_t '{site.work}/.+'")
    work = str(site.work)
    assert page in site.call("selinux.fcontext_policy_is_applied", work, recursive=True)
    done = converge(site, "selinux.fcontext_policy_applied", work, recursive=True)
    assert done["changes"][page]["new"] == {"sel_user": "system_u", "sel_type": "httpd_log_t"}
    assert site.call("file.set_selinux_context", page, type="etc_t", persist=True)
    assert site.call("file.restorecon", page) is True
    assert site.call("selinux.fcontext_apply_policy", page)["changes"] == {}
    tools.by_hand(f"ls -Z '{page}' | grep :etc_t:; semanage fcontext -D")
    assert site.call("file.set_selinux_context", page) is False
    assert "No selinux context" in site.call("file.get_selinux_context", f"{work}/missing")


def test_the_wording_of_rhel_7():
    said = "/sbin/restorecon reset /srv/a b context u:r:var_t:s0->u:r:etc_t:s0:c1"
    assert relabellings(said) == {
        "/srv/a b": {
            "old": {"sel_type": "var_t", "sel_level": "s0"},
            "new": {"sel_type": "etc_t", "sel_level": "s0:c1"},
        }
    }


def test_ports(site, tools):
    tools.by_hand("semanage port -D")
    added = converge(site, "selinux.port_policy_present", "tcp/2222", sel_type="ssh_port_t")
    rule = {"sel_type": "ssh_port_t", "protocol": "tcp", "port": "2222, 22"}
    assert added["changes"] == {"old": None, "new": rule}
    converge(site, "selinux.port_policy_absent", "ssh", protocol="tcp", port=2222)

    # The policy itself has a rule for this one.
    converge(site, "selinux.port_policy_present", "tcp/8080", sel_type="http_port_t")
    assert site.call("selinux.port_get_policy", "tcp/8080", "http_cache_port_t") is None
    restored = converge(site, "selinux.port_policy_absent", "tcp/8080")
    assert restored["changes"]["new"]["sel_type"] == "http_cache_port_t"
    assert "cannot be" in refusal(
        site, "selinux.port_policy_absent", "tcp/22", sel_type="ssh_port_t"
    )

    assert site.call("selinux.port_add_policy", "udp/7000-7010", "ssh_port_t")["retcode"] == 0
    assert site.call("selinux.port_modify_policy", "udp/7000-7010", "http_port_t")["retcode"] == 0
    assert site.call("selinux.port_is_local", "udp/7000-7010") is True
    assert site.call("selinux.port_delete_policy", "udp/7000-7010")["retcode"] == 0
    assert "tcp/8080" in refusal(site, "selinux.port_policy_present", "8080", sel_type="ssh_port_t")


def test_modules(site, tools):
    source = str(site.write("work/app.cil", "(type app_t)\n"))
    assert site.call("selinux.install_semod", source) is True
    off = converge(site, "selinux.module", "app", module_state="disabled")
    assert off["changes"] == {"old": "enabled", "new": "disabled"}
    assert site.call("selinux.getsemod", "app") == {"Enabled": False, "Version": None}
    assert site.call("selinux.setsemod", "app", "Enabled") is True
    converge(site, "selinux.module_remove", "app")
    assert "app" not in site.call("selinux.list_semod")
    assert refusal(site, "selinux.module", "app") == "Module app is not available"
    site.write("work/app.cil", "(nonsense)\n")
    assert "Failed to install" in refusal(site, "selinux.module_install", source)
    assert site.call("selinux.install_semod", str(site.write("work/app.cil", "(type b_t)"))) is True
    assert site.call("selinux.remove_semod", "app") is True


def test_a_module_is_installed_only_if_its_content_is(site, config, monkeypatch):
    monkeypatch.setattr(policy_modules, "_STORES", [str(site.work)])
    site.write("work/default/active/modules/400/app/hll", bz2.compress(b"first"))
    site.write("states/app.pp", "first")
    assert site.state("selinux.module_install", "salt://app.pp")["result"] is True
    site.write("states/app.pp", "second")
    assert site.call("selinux.semod_is_installed", "salt://app.pp") is False
    assert "not found" in refusal(site, "selinux.module_install", "salt://nope.pp")


@pytest.mark.vm
def test_a_module_follows_its_source(site, tools):
    for version in (1, 2):
        site.write(
            "work/app.te", f"module app {version}.0;\nrequire {{ type etc_t; }}\ntype v{version}_t;"
        )
        tools.by_hand(f"""
            cd {site.work}; checkmodule -M -m -o app.mod app.te
            semodule_package -o app.pp -m app.mod; cp app.pp ../states
        """)
        converge(site, "selinux.module", "app", install=True, source="salt://app.pp")
    converge(site, "selinux.module", "app", remove=True)
    site.write("states/app.cil", "(type app_t)\n")
    converge(site, "selinux.module_install", "salt://app.cil")
    converge(site, "selinux.module_remove", "app")

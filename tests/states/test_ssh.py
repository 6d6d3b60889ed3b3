import os
import pwd
from base64 import b64encode
from hashlib import sha256

import pytest
from support.converging import converge, refusal

from saltern.modules.ssh.known_text import keys_of

ME = pwd.getpwuid(os.geteuid()).pw_name
BLOBS = [b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes([n]) * 32 for n in range(3)]
ONE, TWO, THREE = (b64encode(blob).decode() for blob in BLOBS)
OTHERS = f"# staff\n\nnot a key\nssh-ed25519 {TWO}   grace\n"


@pytest.fixture
def keys(site):
    return site.write("work/keys", OTHERS)


def where(file):
    return {"user": ME, "config": str(file)}


def test_a_key_is_added_updated_and_removed_among_lines_that_stay(site, keys):
    added = converge(site, "ssh_auth.present", ONE, enc="ed25519", comment="ada", **where(keys))
    assert added["changes"] == {ONE: "New"}
    assert keys.read_text() == f"{OTHERS}ssh-ed25519 {ONE} ada\n"
    line = f'command="echo ssh-rsa {THREE}, \\"hi\\"",no-pty ssh-ed25519 {ONE} ada at home\n'
    assert converge(site, "ssh_auth.present", line, **where(keys))["changes"] == {ONE: "Updated"}
    assert keys.read_text() == OTHERS + line
    described = site.call("ssh.auth_keys", **where(keys))
    assert list(described) == [TWO, ONE]
    assert described[ONE]["options"][1:] == ["no-pty"]
    assert described[ONE]["fingerprint"] == sha256(BLOBS[0]).digest().hex(":")
    assert converge(site, "ssh_auth.absent", line, **where(keys))["changes"] == {ONE: "Removed"}
    assert keys.read_text() == OTHERS


def test_no_copy_of_a_key_escapes_its_options(site, keys):
    keys.write_text(f"no-pty ssh-rsa {ONE} \nssh-rsa {ONE}\n")
    converge(site, "ssh_auth.present", ONE, options=["no-pty"], **where(keys))
    assert set(keys.read_text().splitlines()) == {f"no-pty ssh-rsa {ONE} "}


def test_keys_from_a_file(site, keys):
    site.write("states/team.pub", f"# team\nssh-ed25519 {ONE} ada\nssh-ed25519 {THREE} alan\n")
    source = {"source": "salt://team.pub", **where(keys)}
    converge(site, "ssh_auth.present", "team", options=["no-pty"], **source)
    assert keys.read_text().count("no-pty ssh-ed25519") == 2
    converge(site, "ssh_auth.absent", "team", **source)
    assert keys.read_text() == OTHERS
    assert "gone.pub" in refusal(
        site, "ssh_auth.present", "x", **source | {"source": "salt://gone.pub"}
    )


def test_manage_removes_the_keys_that_are_not_listed(site, keys):
    done = converge(site, "ssh_auth.manage", "x", ssh_keys=[f"ssh-ed25519 {ONE} a"], **where(keys))
    assert done["changes"] == {TWO: "Key removed", ONE: "New"}
    assert keys.read_text() == f"# staff\n\nnot a key\nssh-ed25519 {ONE} a\n"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        (f"ssh-rsa {ONE}\nssh-rsa {THREE}", {}),
        (ONE, {"comment": f"x\nssh-rsa {THREE}"}),
        (ONE, {"options": [f"no-pty\nssh-rsa {THREE}"]}),
        (ONE, {"options": [f"ssh-rsa {THREE}"]}),
        (ONE, {"options": ['command="open']}),
        (ONE, {"enc": f"ssh-rsa {THREE}"}),
        ("PUBLICKEY", {}),
    ],
)
def test_a_key_cannot_bring_another(site, keys, name, arguments):
    refusal(site, "ssh_auth.present", name, **arguments, **where(keys))
    assert keys.read_text() == OTHERS


def test_a_pipe_is_refused_and_not_waited_on(site):
    os.mkfifo(site.work / "keys")
    assert "not a regular file" in refusal(
        site, "ssh_auth.present", ONE, **where(site.work / "keys")
    )


def test_a_known_host_is_replaced_and_its_neighbours_stay(site):
    others = f"@revoked git.test ssh-rsa {ONE}\n*.test ssh-rsa {ONE}\n"
    file = site.write("work/known", f"{others}git.test,10.0.0.1 ssh-ed25519 {TWO} old\n")
    pinned = {"key": THREE, "enc": "ssh-ed25519", "config": str(file)}
    done = converge(site, "ssh_known_hosts.present", "git.test", **pinned)
    assert [each["key"] for each in done["changes"]["old"]] == [TWO]
    kept = f"{others}10.0.0.1 ssh-ed25519 {TWO} old\n"
    assert file.read_text().startswith(f"{kept}|1|")
    converge(site, "ssh_known_hosts.absent", "git.test", config=str(file))
    assert file.read_text() == kept


def test_a_name_hashed_by_openssh_is_recognised():
    line = f"|1|a0J343J4Xy7uvD2hPAJUIyhZtp8=|BDwkNO+AjqKP8NfvldwgkVs00Jg= ssh-ed25519 {ONE}\n"
    assert [each.key for each in keys_of(line, "[git.test]:2222")] == [ONE]
    assert keys_of(line, "git.test") == []


@pytest.fixture
def scanned(site, monkeypatch):
    """A known_hosts file, with an ssh-keyscan that answers from a record."""
    answer = f"git.test ssh-ed25519 {ONE}\ngit.test ssh-rsa {TWO}\n"
    program = site.write("bin/ssh-keyscan", f"#!/bin/sh\nprintf '{answer}'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    return site.work / "known"


@pytest.mark.parametrize(
    "fingerprint",
    [
        sha256(BLOBS[0]).digest().hex(":"),
        "SHA256:" + b64encode(sha256(BLOBS[0]).digest()).decode().rstrip("="),
    ],
)
def test_a_fingerprint_admits_only_its_own_key(site, scanned, fingerprint):
    arguments = {"fingerprint": fingerprint, "hash_known_hosts": False, "config": str(scanned)}
    converge(site, "ssh_known_hosts.present", "git.test", port=2222, **arguments)
    assert scanned.read_text() == f"[git.test]:2222 ssh-ed25519 {ONE}\n"
    assert scanned.stat().st_mode & 0o777 == 0o644


def test_without_a_fingerprint_all_keys_are_stored(site, scanned):
    done = converge(site, "ssh_known_hosts.present", "git.test", config=str(scanned))
    assert [each["key"] for each in done["changes"]["new"]] == [ONE, TWO]


def test_a_placeholder_for_a_host_key_is_stored_with_a_warning(site):
    file = site.work / "known_hosts"
    host = {"config": str(file), "enc": "ssh-rsa", "hash_known_hosts": False}
    done = converge(site, "ssh_known_hosts.present", "a", key="PUBLICKEY", fingerprint="aa", **host)
    assert done["warnings"] == ["The key is not base64, so ssh will ignore it."]
    assert file.read_text() == "a ssh-rsa PUBLICKEY\n"
    converge(site, "ssh_known_hosts.present", "a", key=ONE, **host)
    assert file.read_text() == f"a ssh-rsa {ONE}\n"


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("git.test", {"fingerprint": "aa:bb"}, "None of the keys"),
        ("git.test", {"key": ONE, "enc": "rsa", "fingerprint": "aa:bb"}, "not have the finger"),
        ("git.test", {"key": ONE}, '"enc"'),
        ("git.test", {"key": f"{ONE}\nb ssh-rsa {TWO}", "enc": "rsa"}, "Invalid public ssh key"),
        ("-f/etc/hosts", {}, "host name"),
        ("a\nb", {"key": ONE, "enc": "rsa"}, "host name"),
    ],
)
def test_a_bad_known_host_is_refused(site, scanned, name, arguments, cause):
    assert cause in refusal(site, "ssh_known_hosts.present", name, config=str(scanned), **arguments)
    assert not scanned.exists()

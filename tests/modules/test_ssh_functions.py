"""The ssh functions, on scratch files."""

import os
import pwd
import subprocess
from base64 import b64encode
from hashlib import sha256

import pytest

from saltern.errors import CommandError
from saltern.ops import WriteFile
from saltern.ops.journal import read_journal

ME = pwd.getpwuid(os.geteuid()).pw_name
BLOBS = [b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + bytes([n]) * 32 for n in range(2)]
ONE, TWO = (b64encode(blob).decode() for blob in BLOBS)


def test_authorized_keys(site):
    file = site.write("work/keys", "# staff")
    where = {"config": str(file)}
    assert site.call("ssh.check_key", ME, ONE, "ed25519", "ada", [], **where) == "add"
    assert site.call("ssh.set_auth_key", ME, ONE, "ed25519", "ada", **where) == "new"
    assert site.call("ssh.set_auth_key", ME, ONE, "ed25519", "ada", **where) == "no change"
    site.write("states/team", f"no-pty ssh-ed25519 {ONE} ada\nssh-ed25519 {TWO} alan\n")
    team = (ME, "salt://team")
    assert site.call("ssh.check_key_file", *team, **where) == {ONE: "update", TWO: "add"}
    assert site.call("ssh.set_auth_key_from_file", *team, options="", **where) == "replace"
    assert site.call("ssh.rm_auth_key", ME, TWO, **where) == "Key removed"
    assert site.call("ssh.rm_auth_key", ME, TWO, **where) == "Key not present"
    assert file.read_text() == f"# staff\nno-pty ssh-ed25519 {ONE} ada\n"
    assert site.call("ssh.rm_auth_key_from_file", *team, **where) == "Key removed"
    assert file.read_text() == "# staff\n"


def test_known_hosts(site):
    file = site.write("work/known", f"a.test,b.test ssh-ed25519 {ONE}\n")
    where, fingerprint = {"config": str(file)}, sha256(BLOBS[0]).digest().hex(":")
    old = {"hostname": "a.test,b.test", "enc": "ssh-ed25519", "key": ONE}
    old["fingerprint"] = fingerprint
    assert site.call("ssh.get_known_host_entries", ME, "a.test", **where) == [old]
    assert site.call("ssh.check_known_host", ME, "a.test", key=TWO, **where) == "update"
    assert site.call("ssh.set_known_host", ME, "a.test", key=TWO, enc="ed25519", **where) == {
        "status": "updated",
        "old": [old],
        "new": [{"hostname": "a.test", "enc": "ssh-ed25519", "key": TWO}],
    }
    assert site.call("ssh.hash_known_hosts", ME, **where)["status"] == "updated"
    assert ".test" not in file.read_text()
    assert site.call("ssh.rm_known_host", ME, "a.test", **where) == {
        "status": "removed",
        "comment": f"a.test removed from {file}",
    }
    assert site.call("ssh.check_known_host", ME, "a.test", **where) == "add"
    assert site.call("ssh.check_known_host", ME, "b.test", key=ONE, **where) == "exists"


def test_asking_a_host_for_its_keys(site, monkeypatch):
    script = f'#!/bin/sh\necho "$@" > @WORK@/asked\necho localhost ssh-ed25519 {ONE}\n'
    site.write("bin/ssh-keyscan", script).chmod(0o755)
    monkeypatch.setenv("PATH", str(site.root / "bin"), prepend=os.pathsep)
    (key,) = site.call("ssh.recv_known_host_entries", "localhost", "ed25519", 2222, False)
    assert (key["hostname"], key["key"]) == ("[localhost]:2222", ONE)
    assert (site.work / "asked").read_text() == "-t ed25519 -p 2222 -T 5 -- localhost\n"


def test_key_pairs(site):
    for name in ("ssh_host_rsa_key", "ssh_host_rsa_key.pub", "ssh_host_rsa_key-cert.pub", "moduli"):
        site.write(f"work/{name}", f"in {name}\n")
    public = {"rsa.pub": "in ssh_host_rsa_key.pub"}
    assert site.call("ssh.host_keys", str(site.work), private=False, certs=False) == public
    assert list(site.call("ssh.host_keys", str(site.work))) == ["rsa", "rsa-cert.pub", "rsa.pub"]
    named = {"pubfile": str(site.work / "moduli"), "prvfile": False}
    assert site.call("ssh.user_keys", ME, **named) == {ME: {"moduli": "in moduli"}}


@pytest.mark.parametrize("has_twin", [False, True])
def test_an_edit_is_journalled_and_keeps_other_names_and_attributes(site, has_twin):
    file, twin = site.write("work/keys", "# old\n"), site.work / "twin"
    os.setxattr(file, "user.note", b"kept")
    if has_twin:
        twin.hardlink_to(file)
    ctx = site.context()
    assert ctx.call("ssh.set_auth_key", ME, ONE, config=str(file)) == "new"
    assert (twin if has_twin else file).read_text() == f"# old\nssh-rsa {ONE} \n"
    assert os.getxattr(file, "user.note") == b"kept"
    _, (entry,) = read_journal(*ctx.applier.journal.files())
    assert [(type(op), op.path) for op in entry.undo] == [(WriteFile, str(file))]
    assert list(entry.contents.values()) == [b"# old\n"]


@pytest.mark.parametrize("form", ["RFC4716", "PEM", "PKCS8"])
@pytest.mark.parametrize("passphrase", ["", "a secret"])
def test_whether_a_key_is_encrypted(site, form, passphrase):
    key = str(site.work / "key")
    options = ["-q", "-t", "ecdsa", "-a", "1", "-m", form, "-N", passphrase, "-f", key]
    subprocess.run(["ssh-keygen", *options], check=True)
    assert site.call("ssh.key_is_encrypted", key) is bool(passphrase)
    with pytest.raises(CommandError, match="not a private key"):
        site.call("ssh.key_is_encrypted", f"{key}.pub")

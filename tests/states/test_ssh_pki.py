"""OpenSSH keys and certificates, checked against ssh-keygen."""

import subprocess
import time

import pytest
from support.converging import converge, refusal
from support.planning import stored_plan

from saltern.errors import CommandError
from saltern.registry.context import JobInfo


def keygen(*words):
    return subprocess.run(
        ["ssh-keygen", *map(str, words)], check=True, capture_output=True, text=True
    ).stdout


@pytest.fixture
def keys(site):
    """A CA's key and another, as ssh-keygen makes them."""
    for name in ("ca", "key"):
        keygen("-t", "ed25519", "-N", "", "-f", site.work / name)
    return str(site.work / "ca"), str(site.work / "key")


def test_a_private_key(site):
    path = site.work / "key"
    assert converge(site, "ssh_pki.private_key_managed", path, algo="ec")["changes"] == {
        "created": str(path)
    }
    assert path.stat().st_mode == 0o100400
    assert keygen("-yf", path).strip() == site.call("ssh_pki.get_public_key", str(path))
    larger = converge(site, "ssh_pki.private_key_managed", path, algo="ec", keysize=384)
    assert larger["changes"] == {"keysize": 384}
    assert site.call("ssh_pki.get_private_key_size", str(path)) == 384
    path.write_text("notes")
    assert "overwrite: true" in refusal(site, "ssh_pki.private_key_managed", path)
    converge(site, "ssh_pki.private_key_managed", path, algo="ed25519", overwrite=True)
    assert "ED25519" in keygen("-lf", path)


def test_a_first_passphrase_keeps_the_key(site, keys):
    path, wanted = keys[1], {"algo": "ed25519", "passphrase": "s3cret"}
    public = site.call("ssh_pki.get_public_key", path)
    assert b"s3cret" not in stored_plan(site, "ssh_pki.private_key_managed", path, **wanted)
    assert site.state("ssh_pki.private_key_managed", path, **wanted)["changes"]["passphrase"]
    assert keygen("-yf", path, "-P", "s3cret").strip() == public
    assert "passphrase is wrong" in refusal(
        site, "ssh_pki.private_key_managed", path, passphrase="x"
    )
    assert site.call("ssh.key_is_encrypted", path) is True
    plain = site.call("ssh_pki.encode_private_key", path, "s3cret")
    assert site.call("ssh_pki.verify_private_key", plain, public) is True


def test_a_public_key(site, keys):
    ca, key = keys
    assert (
        site.state("ssh_pki.public_key_managed", f"{key}.pub", public_key_source=key)["changes"]
        == {}
    )
    done = converge(site, "ssh_pki.public_key_managed", f"{key}.pub", public_key_source=ca)
    assert done["changes"] == {"updated": f"{key}.pub"}
    assert keygen("-lf", f"{key}.pub").split()[1] == keygen("-lf", ca).split()[1]
    assert "private key" in refusal(site, "ssh_pki.public_key_managed", key, public_key_source=key)


def test_new_keys_replace_none_unasked(site):
    path = str(site.work / "key")
    assert site.call("ssh_pki.create_private_key", "ed25519", path=path).endswith(path)
    assert keygen("-yf", path) == (site.work / "key.pub").read_text()
    with pytest.raises(CommandError, match="overwrite was set to false"):
        site.call("ssh_pki.create_private_key", "ed25519", path=path)


def test_a_certificate(site, keys):
    (ca, key), path = keys, str(site.work / "key-cert.pub")
    wanted = {"cert_type": "user", "signing_private_key": ca, "public_key": f"{key}.pub"}
    assert "valid_principals" in refusal(site, "ssh_pki.certificate_managed", path, **wanted)
    wanted |= {"valid_principals": "ada", "key_id": "laptop", "ttl": "30m", "serial_number": 300}
    wanted |= {"critical_options": {"force-command": "id"}, "extensions": {"permit-pty": True}}
    converge(site, "ssh_pki.certificate_managed", path, **wanted)
    shown = " ".join(keygen("-Lf", path).split())
    assert 'Key ID: "laptop" Serial: 300' in shown
    assert "Principals: ada Critical Options: force-command id Extensions: permit-pty" in shown
    facts = site.call("ssh_pki.read_certificate", path)
    assert facts["issuer_public_key_fingerprints"]["sha256"].rstrip("=") in keygen("-lf", ca)
    assert (facts["serial_number"], facts["extensions"]) == ("01:2C", {"permit-pty": True})
    assert site.call("ssh_pki.verify_signature", path, ca) is True
    assert site.call("ssh_pki.verify_signature", path, key) is False
    assert site.call("ssh_pki.expires", path, "1h") is True
    assert site.call("ssh_pki.expires", path) is False
    wanted |= {"valid_principals": ["bob"], "extensions": {}, "ttl": "1y"}
    assert converge(site, "ssh_pki.certificate_managed", path, **wanted)["changes"] == {
        "expiration": True,
        "principals": {"added": ["bob"], "removed": ["ada"]},
        "extensions": {"added": [], "changed": [], "removed": ["permit-pty"]},
    }


def test_one_of_ssh_keygens_that_never_ends_is_kept(site, keys):
    ca, key = keys
    keygen("-s", ca, "-I", "web", "-h", "-n", "web", f"{key}.pub")
    wanted = {"cert_type": "host", "signing_private_key": ca, "private_key": key}
    kept = site.state(
        "ssh_pki.certificate_managed", f"{key}-cert.pub", valid_principals="web", **wanted
    )
    assert (kept["result"], kept["changes"]) == (True, {})
    assert site.call("ssh_pki.read_certificate", f"{key}-cert.pub")["not_after"].startswith("9999")


def test_a_policy_cuts_a_request_down(site, keys):
    policy = {"signing_private_key": keys[0], "cert_type": "user", "max_ttl": "1h"}
    policy |= {"allowed_valid_principals": ["ada", "bob"], "allowed_extensions": ["permit-pty"]}
    policy |= {"critical_options": {"force-command": "id"}}
    site.configure(ssh_signing_policies={"users": policy})
    assert site.call("ssh_pki.get_signing_policy", "users") == policy
    asked = {"valid_principals": ["root", "ada"], "cert_type": "host", "not_after": "2090-01-01"}
    asked |= {"extensions": {"permit-pty": True, "permit-X11-forwarding": True}}
    asked |= {"critical_options": {"force-command": False}}
    made = site.call("ssh_pki.create_certificate", None, "users", private_key=keys[1], **asked)
    facts = site.call("ssh_pki.read_certificate", made)
    assert (facts["cert_type"], facts["valid_principals"]) == ("user", ["ada"])
    assert facts["extensions"] | facts["critical_options"] == {
        "permit-pty": True,
        "force-command": "id",
    }
    assert facts["not_after"] < time.strftime("%Y-%m-%d %H:%M", time.gmtime(time.time() + 3700))


@pytest.mark.parametrize(
    ("policy", "asked", "error"),
    [
        ({}, {"valid_principals": ["web1", "www"]}, None),
        ({}, {"valid_principals": "db1"}, "may not pass for the host db1"),
        ({}, {"all_principals": True}, "for all principals"),
        ({}, {"valid_principals": "web1", "cert_type": "user"}, "may not pass for the user web1"),
        ({"allowed_valid_principals": ["db1"]}, {"valid_principals": "db1"}, None),
        (
            {"valid_principals": []},
            {"valid_principals": "a", "all_principals": True},
            "needs valid",
        ),
        ({"minions": "db*"}, {"valid_principals": "web1"}, "web1 is not permitted"),
        ({}, {"valid_principals": "web1", "copypath": "/tmp"}, "cannot set 'copypath'"),
        ({}, {"valid_principals": "web1", "public_key": "@KEY@"}, "Could not load key"),
    ],
)
def test_what_a_minion_may_ask_for(site, keys, policy, asked, error):
    site.configure(ssh_signing_policies={"p": {"signing_private_key": keys[0], **policy}})
    request = {
        "cert_type": "host",
        "public_key": site.call("ssh_pki.get_public_key", keys[1]),
    } | asked
    request["public_key"] = request["public_key"].replace("@KEY@", keys[1])
    ctx = site.context()
    ctx.job = JobInfo(user="minion:web1", metadata={"free_names": ["DNS:www"]})
    answer = ctx.call("ssh_pki.sign_remote_certificate", "p", request)
    if error:
        assert (answer["data"], error in answer["errors"][0]) == (None, True), answer
    else:
        assert site.call("ssh_pki.verify_signature", answer["data"], keys[0]) is True

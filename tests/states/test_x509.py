import base64
import os
import shutil
import subprocess

import pytest
from support.converging import refusal
from support.planning import stored_plan

from saltern.errors import ArgumentError, SalternError
from saltern.registry.context import JobInfo

needs_openssl = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")


def openssl(*args):
    done = subprocess.run(["openssl", *map(str, args)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def mode(path):
    return path.stat().st_mode & 0o777


def converge(site, function, path, **arguments):
    """Check that a dry run predicts the change and makes none, and that a second run is idle."""
    before = path.read_bytes() if path.exists() else None
    predicted = site.state(function, path, test=True, **arguments)
    assert predicted["result"] is None, predicted
    assert (path.read_bytes() if path.exists() else None) == before
    result = site.state(function, path, **arguments)
    assert result["result"] is True, result
    assert result["changes"] == predicted["changes"]
    again = site.state(function, path, **arguments)
    assert (again["result"], again["changes"]) == (True, {}), again
    return result["changes"]


def new_key(site, name, algo="ec"):
    site.call("x509.create_private_key", algo, path=str(site.work / name))
    return str(site.work / name)


@pytest.fixture
def ca(site):
    key, certificate = new_key(site, "ca.key"), str(site.work / "ca.crt")
    site.call(
        "x509.create_certificate",
        path=certificate,
        signing_private_key=key,
        CN="Test Root",
        basicConstraints="critical, CA:true",
        keyUsage="critical, cRLSign, keyCertSign",
        subjectKeyIdentifier="hash",
        subjectAltName="DNS:ca.test",
    )
    return {"signing_private_key": key, "signing_cert": certificate}


@pytest.fixture
def leaf(site, ca):
    return {**ca, "private_key": new_key(site, "leaf.key"), "CN": "leaf.test"}


@pytest.mark.parametrize("algo", ["rsa", "ec", "ed25519", "ed448"])
def test_a_key_is_created_closed_to_others(site, algo):
    path = site.work / "keys" / "a.key"
    changes = converge(site, "x509.private_key_managed", path, algo=algo, makedirs=True)
    assert changes == {"created": str(path)}
    assert (mode(path), mode(path.parent)) == (0o400, 0o700)


def test_a_key_survives_new_wrapping_but_not_a_new_kind(site):
    path, managed = site.work / "a.key", "x509.private_key_managed"
    public = site.call("x509.get_public_key", new_key(site, "a.key"))
    assert converge(site, managed, path, algo="ec") == {"mode": "0400"}
    assert converge(site, managed, path, algo="ec", passphrase="pw") == {"passphrase": True}
    for encoding in ("der", "pkcs12", "pem"):
        changes = converge(site, managed, path, algo="ec", passphrase="pw", encoding=encoding)
        assert changes == {"encoding": encoding}
        assert site.call("x509.get_public_key", str(path), "pw") == public
    assert converge(site, managed, path, algo="ec", passphrase="pw", keysize=384) == {
        "keysize": 384
    }


@pytest.mark.parametrize("passphrase", [None, "wrong"])
def test_a_key_that_cannot_be_read_is_kept(site, passphrase):
    path, managed = site.work / "a.key", "x509.private_key_managed"
    site.call("x509.create_private_key", "ec", passphrase="pw", path=str(path))
    before = path.read_bytes()
    result = site.state(managed, path, algo="ec", passphrase=passphrase)
    assert (result["result"], path.read_bytes()) == (False, before)
    assert "is encrypted" in result["comment"]
    changes = converge(site, managed, path, algo="ec", passphrase=passphrase, overwrite=True)
    assert changes == {"passphrase": True, "mode": "0400"}


@needs_openssl
def test_a_certificate_verifies_and_follows_its_arguments(site, leaf):
    path, managed = site.work / "leaf.crt", "x509.certificate_managed"
    leaf |= {"subjectAltName": ["DNS:leaf.test"], "authorityKeyIdentifier": "keyid:always"}
    assert converge(site, managed, path, **leaf) == {"created": str(path)}
    openssl("verify", "-CAfile", leaf["signing_cert"], "-verify_hostname", "leaf.test", path)
    added = {"added": ["extendedKeyUsage"], "changed": [], "removed": []}
    for change, expected in [
        ({"O": "Example"}, {"subject_name": "CN=leaf.test,O=Example"}),
        ({"extendedKeyUsage": "serverAuth"}, {"extensions": added}),
        ({"private_key": new_key(site, "other.key", "ed25519")}, {"private_key": True}),
        ({"digest": "sha3_256"}, {"digest": "sha3_256"}),
        ({"days_valid": 500, "days_remaining": 400}, {"expiration": True}),
        ({"not_after": "2090-01-01 00:00:00"}, {"not_after": "2090-01-01 00:00:00"}),
    ]:
        leaf |= change
        assert converge(site, managed, path, **leaf) == expected


def test_a_short_lived_certificate_is_not_renewed_on_every_run(site, leaf):
    converge(site, "x509.certificate_managed", site.work / "a.crt", days_valid=30, **leaf)
    assert site.call("x509.expires", str(site.work / "a.crt"), 31)
    assert not site.call("x509.will_expire", str(site.work / "a.crt"), 29)["will_expire"]


def test_new_packaging_keeps_the_certificate(site, leaf):
    path, managed = site.work / "leaf.crt", "x509.certificate_managed"
    converge(site, managed, path, **leaf)
    before = site.call("x509.read_certificate", str(path))
    assert converge(site, managed, path, encoding="der", **leaf) == {"encoding": "der"}
    leaf["append_certs"] = [leaf["signing_cert"]]
    for encoding in ("pem", "pkcs7_pem", "pkcs7_der", "pkcs12"):
        assert converge(site, managed, path, encoding=encoding, **leaf)["encoding"] == encoding
        assert site.call("x509.read_certificate", str(path)) == before
    assert mode(path) == 0o640


def test_a_dry_run_needs_no_key_that_an_earlier_state_makes(site):
    sls = """
        @WORK@/a.key: {x509.private_key_managed: [algo: ec]}
        @WORK@/a.csr: {x509.csr_managed: [private_key: @WORK@/a.key, CN: a]}
        @WORK@/a.crt: {x509.certificate_managed: [signing_private_key: @WORK@/a.key, CN: a]}
        """
    for _ in ("nothing exists", "all but the key"):
        assert [each["result"] for each in site.apply(sls, test=True).values()] == [None] * 3
        assert [each["result"] for each in site.apply(sls).values()] == [True] * 3
        (site.work / "a.key").unlink()


@needs_openssl
def test_a_signing_request_gives_its_names_to_the_certificate(site, ca):
    path, key = site.work / "a.csr", new_key(site, "a.key")
    request = {"private_key": key, "CN": "a", "subjectAltName": "DNS:a.test"}
    converge(site, "x509.csr_managed", path, **request)
    assert converge(site, "x509.csr_managed", path, **request | {"CN": "b"}) == {
        "subject_name": "CN=b"
    }
    openssl("req", "-verify", "-noout", "-in", path)
    found = site.call(
        "x509.read_certificate", site.call("x509.create_certificate", csr=str(path), **ca)
    )
    assert found["subject"] == site.call("x509.read_csr", str(path))["subject"] == {"CN": "b"}
    assert found["extensions"]["subjectAltName"]["value"] == ["DNS:a.test"]
    assert site.call("x509.verify_private_key", key, found["public_key"])
    assert not site.call("x509.verify_private_key", key, ca["signing_cert"])


def test_a_signing_request_leaves_out_what_only_an_issuer_can_say(site):
    path, key = site.work / "a.csr", new_key(site, "a.key")
    shared = {"subjectAltName": "DNS:a.test", "authorityKeyIdentifier": "keyid"}
    converge(site, "x509.csr_managed", path, private_key=key, **shared)
    for request in (str(path), site.call("x509.create_csr", key, **shared)):
        assert list(site.call("x509.read_csr", request)["extensions"]) == ["subjectAltName"]


def test_pem_text_is_mended_and_a_key_never_shown(site):
    pem, path = site.call("x509.create_private_key", "ec"), site.work / "a.pem"
    for text in (pem.replace("\n", " "), site.call("x509.create_private_key", "ec")):
        result = site.state("x509.pem_managed", path, text=text)
        assert result["changes"] and "PRIVATE" not in str(result)
        assert path.read_text() in (pem, text) and mode(path) == 0o600
    assert site.call("x509.get_pem_entries", f"{site.work}/*") == {str(path): text}
    result = site.state("x509.pem_managed", path, text=pem[:-20])
    assert result["result"] is False and pem.split("\n")[1] not in result["comment"]


@pytest.mark.parametrize(
    ("name", "line", "structured", "shown"),
    [
        (
            "basicConstraints",
            "critical, CA:TRUE, pathlen:1",
            {"critical": True, "ca": True, "pathlen": 1},
            {"critical": True, "pathlen": 1},
        ),
        (
            "keyUsage",
            "critical cRLSign",
            ["critical", "cRLSign"],
            {"cRLSign": True, "keyCertSign": False},
        ),
        (
            "extendedKeyUsage",
            "clientAuth, 1.2.3",
            ["clientAuth", "1.2.3"],
            {"value": ["clientAuth", "1.2.3"]},
        ),
        (
            "subjectAltName",
            "DNS:*.bücher.test, IP:10.0.0.1",
            [{"dns": "*.bücher.test"}, "IP:10.0.0.1"],
            {"value": ["DNS:*.xn--bcher-kva.test", "IP:10.0.0.1"]},
        ),
        ("issuerAltName", "issuer:copy", [{"issuer": "copy"}], {"value": ["DNS:ca.test"]}),
        (
            "authorityInfoAccess",
            "OCSP;URI:http://o.test",
            [{"OCSP": "URI:http://o.test"}],
            {"value": [{"OCSP": "http://o.test"}]},
        ),
        (
            "crlDistributionPoints",
            "URI:http://c.test",
            [{"fullname": "URI:http://c.test"}],
            {"critical": False},
        ),
        ("certificatePolicies", "1.2.3", {"1.2.3": []}, {"value": [{"1.2.3": []}]}),
        (
            "policyConstraints",
            "requireExplicitPolicy:3",
            {"requireExplicitPolicy": 3},
            {"requireExplicitPolicy": 3},
        ),
        ("inhibitAnyPolicy", "critical, 2", {"critical": True, "value": 2}, {"value": 2}),
        (
            "nameConstraints",
            "permitted;IP:10.0.0.0/8",
            {"permitted": ["IP:10.0.0.0/8"]},
            {"permitted": ["IP:10.0.0.0/8"]},
        ),
        ("tlsfeature", "status_request", ["status_request"], {"value": ["status_request"]}),
    ],
)
def test_both_notations_of_an_extension_agree(site, leaf, name, line, structured, shown):
    first, second = (
        site.call(
            "x509.read_certificate", site.call("x509.create_certificate", **leaf, **{name: each})
        )
        for each in (line, structured)
    )
    assert first["extensions"] == second["extensions"]
    assert first["extensions"][name].items() >= shown.items()


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        ({"keyUsage": "digitalSignatur"}, "keyUsage"),
        ({"basicConstraints": "pathlen:1"}, "'ca' is missing"),
        ({"subjectAltName": "leaf.test"}, "DNS:"),
        ({"subjectAltNames": "DNS:a"}, "Did you mean 'subjectAltName'"),
        ({"C": False}, "quote it"),
        ({"days_valid": "soon"}, "days_valid"),
        ({"private_key": "/no/such.key"}, "no file at /no/such.key"),
    ],
)
def test_bad_arguments_are_named(site, leaf, bad, says):
    with pytest.raises(SalternError, match=says):
        site.call("x509.create_certificate", **leaf | bad)


def test_the_signing_key_must_be_the_issuers(site, leaf):
    with pytest.raises(ArgumentError, match="not the key of signing_cert"):
        site.call("x509.create_certificate", **leaf | {"signing_private_key": leaf["private_key"]})


@pytest.fixture
def ask_ca(site, leaf, ca):
    copies = {"copypath": str(site.work), "prepend_cn": True}
    policy = {**ca, **copies, "minions": "web*", "O": "Ours", "days_valid": 10}
    site.configure(x509_signing_policies={"web": policy})
    public_key = site.call("x509.get_public_key", leaf["private_key"])

    def ask(user="minion:web1", only_policy=False, free=(), **request):
        ctx = site.context()
        ctx.job = JobInfo(user=user, metadata={"free_names": free})
        request = {"public_key": public_key} | request
        return ctx.call("x509.sign_remote_certificate", "web", request, only_policy)

    return ask


def test_a_policy_overrides_the_request(site, ask_ca):
    asked = {"CN": "../x", "O": "Theirs", "subject": "O=Theirs", "not_after": "2090-01-01 00:00:00"}
    answer = ask_ca(free=["CN:../x"], **asked)
    assert site.call("x509.read_certificate", answer["data"])["subject"] == {
        "O": "Ours",
        "CN": "../x",
    }
    assert site.call("x509.expires", answer["data"], 11)
    assert len(list(site.work.glob(".._x-*.crt"))) == 1
    assert ask_ca(only_policy=True)["data"].keys() == {"O", "days_valid", "signing_cert"}


def test_a_ca_refuses_what_its_policy_does_not_grant(ask_ca, ca):
    for request, says in [
        ({"user": "minion:db1"}, "db1 is not permitted"),
        ({"user": "web1"}, "none asked"),
        ({"private_key": ca["signing_private_key"]}, "cannot set 'private_key'"),
        ({"copypath": "elsewhere"}, "cannot set 'copypath'"),
        ({"public_key": ca["signing_cert"]}, "The given data is not"),
        ({"basicConstraints": "CA:true"}, "grant a CA certificate"),
    ]:
        answer = ask_ca(**request)
        assert answer["data"] is None and says in answer["errors"][0]


@pytest.mark.parametrize(
    ("policy", "asked", "refused"),
    [
        ({}, {"CN": "web1", "subjectAltName": "DNS:www.test"}, None),
        ({}, {"CN": "db1"}, "CN:db1"),
        ({}, {"subject": "CN=web1,CN=db1"}, "CN:db1"),
        ({"CN": "db1"}, {}, None),
        ({"CN": "web"}, {"subjectAltName": "DNS:db1"}, "DNS:db1"),
        ({"subjectAltName": "DNS:db1"}, {"CN": "web1"}, None),
        ({"allowed_names": "db*"}, {"CN": "DB1"}, None),
        ({"allowed_names": ["*.{id}.test"]}, {"subjectAltName": "DNS:*.web1.test"}, None),
        ({"allowed_names": ["?.test"]}, {"subjectAltName": "DNS:*.test"}, "DNS:*.test"),
        ({"basicConstraints": None}, {"keyUsage": "keyCertSign"}, "a CA certificate"),
    ],
)
def test_a_name_must_be_free_or_granted(site, ask_ca, ca, leaf, policy, asked, refused):
    site.configure(x509_signing_policies={"web": ca | policy})
    csr = site.call("x509.create_csr", leaf["private_key"], **asked)
    for request in (asked, {"csr": csr}):
        answer = ask_ca(free=["DNS:www.test"], **request)
        assert refused in answer["errors"][0] if refused else answer["data"]


@pytest.fixture(params=["private_key", "csr", "certificate", "pem"])
def two_versions(request, site, leaf, ca):
    """A state, and two sets of arguments that give its file different content."""
    key = {"private_key": leaf["private_key"]}
    return f"x509.{request.param}_managed", *{
        "private_key": [{"algo": "ec"}, {"algo": "ed25519"}],
        "csr": [key | {"CN": "a"}, key | {"CN": "b"}],
        "certificate": [leaf, leaf | {"CN": "b"}],
        "pem": [{"text": ca["signing_cert"]}, {"text": leaf["private_key"]}],
    }[request.param]


def test_file_arguments_work_as_for_file_managed(site, two_versions):
    (function, first, second), path = two_versions, site.work / "deep/managed"
    check = site.write("check", '#!/bin/sh\necho "$1" > @WORK@/checked; cp "$1" @WORK@/copy\n')
    check.chmod(0o755)
    owner = {"user": os.geteuid() or 4242, "group": os.getegid() or 4243}
    file = {"mode": "0640", "makedirs": True, "dir_mode": "0710", "backup": "minion", **owner}
    file |= {"tmp_dir": str(site.root), "tmp_ext": ".draft", "show_changes": False}
    assert site.state(function, path, **first, **file)["result"] is True
    old = path.read_bytes()
    assert "check_cmd" in refusal(site, function, path, check_cmd="false", **second, **file)
    assert (path.read_bytes(), site.call("file.list_backups", str(path))) == (old, {})

    assert site.state(function, path, check_cmd=str(check), **second, **file)["result"] is True
    checked = (site.work / "checked").read_text().strip()
    assert (os.path.dirname(checked), checked[-6:]) == (str(site.root), ".draft")
    assert (site.work / "copy").read_bytes() == path.read_bytes() != old
    (backup,) = site.call("file.list_backups", str(path)).values()
    with open(backup["Location"], "rb") as kept:
        assert kept.read() == old
    assert (mode(path), mode(path.parent)) == (0o640, 0o710)
    assert {"user": path.stat().st_uid, "group": path.stat().st_gid} == owner


def test_a_diff_shows_certificates_and_never_a_key(site, leaf, ca):
    path = site.work / "a.pem"
    key, other = site.call("x509.get_pem_entry", leaf["private_key"]), ca["signing_cert"]
    assert key.startswith("-----BEGIN PRIVATE KEY-----\n")
    certificate = site.call("x509.create_certificate", **leaf)

    def diff(text, **how):
        result = site.state("x509.pem_managed", path, text=text, new_file_diff=True, **how)
        return result["changes"]["diff"]

    hidden = "<show_changes=False>"
    assert [diff(key), diff(certificate), diff(other, show_changes=False)] == [hidden] * 3
    assert f"+{certificate.splitlines()[1]}" in diff(certificate)
    path.write_text(certificate + key.splitlines()[1])
    assert diff(other) == hidden


def test_no_key_or_passphrase_stands_in_a_plan(site, ca):
    key, path = site.call("x509.create_private_key", "ec", passphrase="s3cret"), site.work / "new"
    own = {"private_key": key, "private_key_passphrase": "s3cret", "CN": "a"}
    bundle = {"encoding": "pkcs12", "pkcs12_passphrase": "s3cret", "serial_number": 2**100}
    plans = [
        stored_plan(site, "x509.private_key_managed", path, passphrase="s3cret"),
        stored_plan(site, "x509.csr_managed", path, **own),
        stored_plan(site, "x509.certificate_managed", path, **own, **ca, **bundle),
        stored_plan(site, "x509.pem_managed", path, text=key),
    ]
    assert not any(word in plan for plan in plans for word in (b"s3cret", b"PRIVATE KEY"))
    assert converge(site, "x509.certificate_managed", path, **own, **ca, **bundle)


def test_states_use_a_trees_own_module(site):
    key, path = site.call("x509.create_private_key", "ec"), site.work / "a.key"
    site.write("states/_modules/x509.py", f"def create_private_key(**_):\n    return {key!r}\n")
    site.call("saltutil.sync_modules", refresh=False)
    assert converge(site, "x509.private_key_managed", path, algo="ec") == {"created": str(path)}
    assert path.read_text() == key


def test_nothing_is_signed_for_a_file_that_cannot_be_written(site, leaf):
    (site.work / "copies").mkdir()
    leaf["copypath"], managed = str(site.work / "copies"), "x509.certificate_managed"
    assert "Parent directory" in refusal(site, managed, site.work / "no/a.crt", **leaf)
    assert "nobody-yet" in refusal(site, managed, site.work / "a.crt", user="nobody-yet", **leaf)
    assert os.listdir(leaf["copypath"]) == []


@needs_openssl
def test_functions(site, leaf, ca):
    key, path = leaf["private_key"], str(site.work / "a.pem")
    assert site.call("x509.get_private_key_size", key) == 256
    assert site.call("x509.create_csr", key, CN="a", path=path) == f"PEM written to {path}"
    assert "CN=a" in openssl("req", "-verify", "-noout", "-subject", "-in", path).replace(" ", "")

    assert site.call("x509.encode_private_key", key) == openssl("pkey", "-in", key)
    der = site.call("x509.encode_private_key", key, "der", "pw")
    (site.work / "a.der").write_bytes(base64.b64decode(der))
    reading = ("-inform", "der", "-passin", "pass:pw", "-in", site.work / "a.der")
    assert openssl("pkey", *reading) == openssl("pkey", "-in", key)

    dates = {"not_before": "2001-01-01 00:00:00", "not_after": "2002-01-01 00:00:00"}
    old, root = site.call("x509.create_certificate", **leaf, **dates), ca["signing_cert"]
    chain = site.call("x509.encode_certificate", old, append_certs=root)
    assert chain == old + openssl("x509", "-in", root)
    assert site.call("x509.expired", root) == {"path": root, "cn": "Test Root", "expired": False}
    assert site.call("x509.expired", old)["expired"] is True

    said = site.call("x509.write_pem", chain, key, overwrite=False, pem_type="CERTIFICATE")
    assert said == f"PEM written to {key}"
    assert (openssl("x509", "-in", key), mode(site.work / "leaf.key")) == (old, 0o600)
    assert site.call("x509.verify_private_key", key, old) is True

    site.configure(x509_signing_policies={"web": [{"O": "Ours"}, {"algorithm": "sha384"}]})
    assert site.call("x509.get_signing_policy", "web") == {"O": "Ours", "digest": "sha384"}

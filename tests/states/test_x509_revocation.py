import base64
import subprocess

import pytest
from support.converging import converge, refusal

MANAGED = "x509.crl_managed"


def make_ca(site, name, algo="ec"):
    key, certificate = str(site.work / f"{name}.key"), str(site.work / f"{name}.crt")
    site.call("x509.create_private_key", algo, path=key)
    site.call(
        "x509.create_certificate",
        path=certificate,
        signing_private_key=key,
        CN=name,
        basicConstraints="critical, CA:true",
        keyUsage="cRLSign, keyCertSign",
        subjectKeyIdentifier="hash",
    )
    return {"signing_private_key": key, "signing_cert": certificate}


def issue(site, ca, name, **more):
    path, key = str(site.work / f"{name}.crt"), site.call("x509.create_private_key", "ec")
    site.call("x509.create_certificate", path=path, private_key=key, CN=name, **ca, **more)
    return path


@pytest.fixture
def ca(site):
    return make_ca(site, "root")


@pytest.fixture
def path(site):
    return site.work / "ca.crl"


def read(site, path):
    return site.call("x509.read_crl", str(path))


@pytest.mark.parametrize("algo", ["rsa", "ec", "ed25519"])
def test_openssl_refuses_just_the_revoked_certificate(site, path, algo):
    ca = make_ca(site, "root", algo)
    lost, sound = issue(site, ca, "lost"), issue(site, ca, "sound")
    done = converge(site, MANAGED, path, revoked=[{"certificate": lost}], **ca)
    assert done["changes"] == {"created": str(path)}
    check = ["openssl", "verify", "-crl_check", "-CAfile", ca["signing_cert"], "-CRLfile", path]
    assert subprocess.run([*check, sound], capture_output=True).returncode == 0
    assert b"certificate revoked" in subprocess.run([*check, lost], capture_output=True).stderr
    assert site.call("x509.verify_crl", str(path), ca["signing_cert"]) is True
    assert site.call("x509.verify_crl", str(path), lost) is False


def test_a_new_list_keeps_old_dates_and_gets_the_next_number(site, ca, path):
    ca |= {"extensions": {"cRLNumber": "auto"}}
    first = {"serial_number": "0A:01", "revocation_date": "2021-02-03 04:05:06"}
    converge(site, MANAGED, path, revoked=[first, {"serial_number": 2}], **ca)
    revoked = [{"serial_number": "a01", "reason": "superseded"}, {"serial_number": 2**100}]
    done = converge(site, MANAGED, path, revoked=revoked, **ca)
    assert done["changes"] == {
        "revocations": {"added": ["10" + ":00" * 12], "changed": ["0A:01"], "removed": ["02"]}
    }
    found = read(site, path)
    assert found["extensions"] == {"cRLNumber": {"critical": False, "value": 2}}
    assert found["revoked_certificates"]["0A01"] == {
        "revocation_date": "2021-02-03 04:05:06",
        "extensions": {"CRLReason": {"critical": False, "value": "superseded"}},
    }


def extension_changes(**lists):
    return {"extensions": {"added": [], "changed": [], "removed": []} | lists}


@pytest.mark.parametrize(
    ("before", "after", "changes"),
    [
        ({}, {"digest": "sha512"}, {"digest": "sha512"}),
        ({"days_valid": 10}, {}, {"expiration": True}),
        ({}, {"extensions": {"cRLNumber": "auto"}}, extension_changes(added=["cRLNumber"])),
        ({"extensions": {"cRLNumber": 4}}, {}, extension_changes(removed=["cRLNumber"])),
    ],
)
def test_what_renews_a_list(site, ca, path, before, after, changes):
    converge(site, MANAGED, path, revoked=[], **ca, **before)
    assert converge(site, MANAGED, path, revoked=[], **ca, **after)["changes"] == changes


def test_another_issuer_or_a_damaged_file_gets_a_new_list(site, ca, path):
    path.write_text("cut short")
    assert converge(site, MANAGED, path, revoked=[], **ca)["changes"] == {"replaced": str(path)}
    done = converge(site, MANAGED, path, revoked=[], **make_ca(site, "next", "rsa"))
    assert done["changes"] == {"issuer_name": "CN=next", "public_key": True}


def test_a_new_encoding_keeps_the_list(site, ca, path):
    converge(site, MANAGED, path, revoked=[], **ca)
    pem = path.read_text()
    done = converge(site, MANAGED, path, revoked=[], encoding="der", **ca)
    assert done["changes"] == {"encoding": "der"}
    assert site.call("x509.encode_crl", str(path)) == pem
    assert base64.b64decode(site.call("x509.encode_crl", pem, "der")) == path.read_bytes()


def test_expired_and_repeated_entries_are_left_out(site, ca):
    dates = {"not_before": "2001-01-01", "not_after": "2002-01-01"}
    revoked = [
        {"certificate": issue(site, ca, "old", serial_number=1, **dates)},
        {"serial_number": 2, "not_after": "2002-01-01 00:00:00"},
        {"label": [{"serial_number": 3}, {"reason": "keyCompromise"}]},
        {"serial_number": 3},
    ]
    for include, serials in ((False, ["03"]), (True, ["01", "02", "03"])):
        crl = site.call("x509.create_crl", revoked=revoked, include_expired=include, **ca)
        entries = read(site, crl)["revoked_certificates"]
        assert list(entries) == serials
        assert entries["03"]["extensions"]["CRLReason"]["value"] == "keyCompromise"


def test_every_extension_is_written_and_converges(site, ca, path):
    own = {
        "certificateIssuer": "DNS:ca.test",
        "CRLReason": "critical, keyCompromise",
        "invalidityDate": "2022-01-02 03:04:05",
    }
    extensions = {
        "authorityKeyIdentifier": "keyid:always",
        "authorityInfoAccess": "caIssuers;URI:http://ca.test/ca.crt",
        "issuerAltName": "DNS:ca.test",
        "deltaCRLIndicator": "critical, 7",
        "freshestCRL": "URI:http://ca.test/delta.crl",
        "issuingDistributionPoint": {"fullname": ["URI:http://ca.test/a.crl"], "onlyCA": True},
    }
    revoked = [{"serial_number": 1, "extensions": own}]
    converge(site, MANAGED, path, revoked=revoked, extensions=extensions, **ca)
    found = read(site, path)
    assert found["extensions"].keys() == extensions.keys()
    assert found["extensions"]["deltaCRLIndicator"] == {"critical": True, "value": 7}
    point = found["extensions"]["issuingDistributionPoint"]
    assert [key for key in point if point[key]] == ["fullname", "onlyCA"]
    assert found["revoked_certificates"]["01"]["extensions"] == {
        "certificateIssuer": {"critical": False, "value": ["DNS:ca.test"]},
        "CRLReason": {"critical": True, "value": "keyCompromise"},
        "invalidityDate": {"critical": False, "value": "2022-01-02 03:04:05"},
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"revoked": ["0A"]}, "must map"),
        ({"revoked": [{"serial": 1}]}, "cannot set 'serial'"),
        ({"revoked": [{"not_after": "2001-01-01"}]}, "needs a 'certificate'"),
        ({"revoked": [{"serial_number": "xyz"}]}, "serial_number"),
        ({"revoked": [{"serial_number": 1, "reason": "bored"}]}, "CRLReason"),
        ({"revoked": [{"certificate": "/nowhere.crt"}]}, "/nowhere.crt"),
        ({"extensions": {"crlNumber": 1}}, "cRLNumber"),
        ({"signing_cert": None}, "needs a signing_cert"),
        ({"days_valid": -1}, "days_valid"),
    ],
)
def test_bad_arguments_leave_the_list_as_it_is(site, ca, path, arguments, cause):
    site.call("x509.create_crl", revoked=[], path=str(path), **ca)
    before = path.read_bytes()
    assert cause in refusal(site, MANAGED, path, **{"revoked": [], **ca, **arguments})
    assert path.read_bytes() == before


def test_a_signature_is_checked_against_each_kind_of_key(site):
    cas = [make_ca(site, algo, algo) for algo in ("rsa", "ec", "ed25519")]
    for signer in cas:
        leaf = issue(site, signer, "leaf")
        verdicts = [site.call("x509.verify_signature", leaf, ca["signing_cert"]) for ca in cas]
        assert verdicts == [ca is signer for ca in cas]
        assert site.call("x509.verify_signature", leaf) is False
        assert site.call("x509.verify_signature", signer["signing_cert"]) is True


def test_reading_many_files_passes_over_keys(site, ca):
    found = site.call("x509.read_certificates", f"{site.work}/*")
    assert {path: each["subject"] for path, each in found.items()} == {
        ca["signing_cert"]: {"CN": "root"}
    }


def test_a_new_issuer_is_reported_with_its_key(site, ca):
    leaf, how = site.work / "leaf.crt", {"private_key": ca["signing_private_key"], "CN": "leaf"}
    converge(site, "x509.certificate_managed", leaf, **how, **ca)
    done = converge(site, "x509.certificate_managed", leaf, **how, **make_ca(site, "next"))
    assert done["changes"] == {"issuer_name": "CN=next", "signing_private_key": True}


def test_arguments_of_the_older_module_have_no_effect(site, ca, path):
    key = site.call("x509.create_private_key", "ec", cipher="aes_128_cbc", verbose=True)
    assert site.call("x509.get_public_key", key, asObj=False).startswith("-----BEGIN PUBLIC KEY")
    assert "warnings" not in converge(site, MANAGED, path, revoked=[], text=False, **ca)


def test_a_request_survives_both_encodings(site, ca):
    pem = site.call("x509.create_csr", ca["signing_private_key"], CN="web")
    der = site.call("x509.encode_csr", pem, "der", raw=True)
    assert der[:1] == b"\x30"
    assert site.call("x509.encode_csr", der) == pem

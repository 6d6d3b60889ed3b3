"""The small CA of `tls`, checked against openssl."""

import subprocess
from pathlib import Path

import pytest

from saltern.errors import ArgumentError, CommandError


def openssl(*words):
    done = subprocess.run(
        ["openssl", *map(str, words)], capture_output=True, text=True, check=False
    )
    return done.stdout + done.stderr


@pytest.fixture
def ca(site):
    site.configure(**{"ca.cert_base_path": str(site.work)})
    assert 'Created CA "own"' in site.call("tls.create_ca", "own", CN="Own CA")
    return site.work / "own"


def issue(site, name, **more):
    assert "Created CSR" in site.call("tls.create_csr", "own", CN=name, **more)
    assert "Created Certificate" in site.call("tls.create_ca_signed_cert", "own", name)
    return site.call("tls.get_ca_signed_cert", "own", name)


def test_issuing(site, ca):
    root = site.call("tls.get_ca", "own")
    cert = issue(
        site, "db", subjectAltName=["DNS:db.test", "IP:192.0.2.7"], emailAddress="a@b.test"
    )
    checks = ["-x509_strict", "-purpose", "sslserver", "-verify_hostname", "db.test"]
    assert openssl("verify", "-CAfile", root, *checks, cert) == f"{cert}: OK\n"
    assert Path(site.call("tls.get_ca_signed_key", "own", "db")).stat().st_mode == 0o100600
    assert site.call("tls.get_ca_signed_cert", "own", "db", True) == Path(cert).read_text()
    assert site.call("tls.create_ca_signed_cert", "own", "db") == 'Certificate "db" already exists'
    facts = site.call("tls.cert_info", cert)
    assert facts["fingerprint"] in openssl("x509", "-in", cert, "-fingerprint", "-sha256")
    assert (facts["subject"]["emailAddress"], facts["issuer"]["CN"]) == ("a@b.test", "Own CA")
    assert facts["subject_alt_names"] == ["db.test", "192.0.2.7"]
    assert facts["extensions"]["extendedKeyUsage"] == "TLS Web Server Authentication"
    assert site.call("tls.get_expiration_date", cert, "%Y") in openssl(
        "x509", "-in", cert, "-enddate"
    )
    assert "Created PKCS#12" in site.call("tls.create_pkcs12", "own", "db", "s3cret")
    packed = openssl("pkcs12", "-in", ca / "certs/db.p12", "-passin", "pass:s3cret", "-nodes")
    assert (packed.count("BEGIN CERTIFICATE"), packed.count("BEGIN PRIVATE KEY")) == (2, 1)


def test_a_renewed_ca_keeps_its_key(site, ca):
    cert, key = issue(site, "db"), (ca / "own_ca_cert.key").read_text()
    assert "already exists" in site.call("tls.create_ca", "own")
    assert site.call("tls.create_ca", "other", unless="true") is None
    assert site.call("tls.ca_exists", "other") is False
    assert "Created CA" in site.call("tls.create_ca", "own", CN="Own CA", days=900, replace=True)
    assert (ca / "own_ca_cert.key").read_text() == key
    assert site.call("tls.validate", cert, "own") == {"valid": True}


def test_revoking(site, ca):
    assert "an empty CRL" in site.call("tls.create_empty_crl", "own")
    good, crl = issue(site, "bob"), str(ca / "crl.pem")
    bad = ca / "certs/ada.crt"  # with a serial number as long as those that Salt gives
    signer = ["-CA", ca / "own_ca_cert.crt", "-CAkey", ca / "own_ca_cert.key"]
    openssl(
        "x509", "-req", "-in", ca / "certs/bob.csr", *signer, "-set_serial", 3 << 188, "-out", bad
    )
    assert site.call("tls.revoke_cert", "own", "ada").startswith("Revoked Certificate")
    assert "was already revoked" in site.call("tls.revoke_cert", "own", "ada")
    verify = ["verify", "-CAfile", ca / "own_ca_cert.crt", "-crl_check", "-CRLfile", crl]
    assert "certificate revoked" in openssl(*verify, bad)
    assert openssl(*verify, good) == f"{good}: OK\n"
    for source in (crl, None):
        assert site.call("tls.validate", str(bad), "own", source)["error"] == "certificate revoked"
        assert site.call("tls.validate", good, "own", source) == {"valid": True}


def test_a_self_signed_certificate(site, ca):
    assert "Created Certificate" in site.call("tls.create_self_signed_cert", CN="web")
    cert, key = site.work / "tls/certs/web.crt", site.work / "tls/certs/web.key"
    assert openssl("x509", "-in", cert, "-pubkey", "-noout") == openssl(
        "pkey", "-in", key, "-pubout"
    )
    assert site.call("tls.validate", str(cert), "own")["error"] == "certificate signature failure"
    before = key.read_text()
    with pytest.raises(ArgumentError, match="subject"):
        site.call("tls.create_self_signed_cert", CN="web", C="France", replace=True)
    assert key.read_text() == before


def test_settings_and_bad_input(site):
    assert site.call("tls.cert_base_path") == "/etc/pki"
    assert site.call("tls.set_ca_path", "/srv/pki") == "/srv/pki"
    assert site.call("tls.get_extensions", "client")["csr"]["extendedKeyUsage"] == "clientAuth"
    with pytest.raises(ArgumentError, match="no mapping for the type 'mail'"):
        site.call("tls.get_extensions", "mail")
    with pytest.raises(CommandError, match="no CA named"):
        site.call("tls.create_csr", "own", cacert_path=str(site.work))
    with pytest.raises(ArgumentError, match="'/'"):
        site.call("tls.create_self_signed_cert", CN="../web", cacert_path=str(site.work))

import base64
import hashlib
import subprocess

import pytest
from support.converging import converge, refusal

from saltern.errors import ArgumentError, CommandError


def key_pair(site, name, algo="ec"):
    private = str(site.work / f"{name}.key")
    site.call("x509.create_private_key", algo, path=private)
    return private, str(site.write(f"states/{name}.pub", site.call("x509.get_public_key", private)))


@pytest.mark.parametrize("algo", ["rsa", "ec", "ed25519", "ed448"])
def test_a_file_and_its_text_have_the_same_signers(site, algo):
    (private, public), file = key_pair(site, "own", algo), str(site.write("work/file", "body"))
    signature = site.call("asymmetric.sign", private, filename=file, digest="sha3_256")

    def verdict(**changed):
        given = {"text": "body", "pubkey": public, "signature": signature, "digest": "sha3_256"}
        return site.call("asymmetric.verify", **given | changed)["res"]

    assert verdict() is True
    assert verdict(text=None, filename=file, signature=base64.b64decode(signature)) is True
    assert verdict(text="altered") is False
    assert verdict(pubkey=key_pair(site, "other")[1]) is False


@pytest.mark.parametrize(("algo", "more"), [("rsa", "-sigopt rsa_padding_mode:pss"), ("ec", "")])
def test_openssl_accepts_a_signature(site, algo, more):
    (private, public), file = key_pair(site, "own", algo), site.write("work/file", "body")
    path = f"{file}.sig"
    assert path in site.call("asymmetric.sign", private, text="body", path=path)
    check = ["openssl", "dgst", "-sha256", *more.split(), "-verify", public, "-signature", path]
    assert subprocess.check_output([*check, file]) == b"Verified OK\n"


@pytest.mark.parametrize(
    "given",
    [
        {"text": "a", "signature": "AAAA"},
        {"text": "a", "pubkey": "/a.pub"},
        {"text": "a", "filename": "/a", "pubkey": "/a.pub", "signature": "AAAA"},
    ],
)
def test_an_incomplete_question_has_no_verdict(site, given):
    with pytest.raises(ArgumentError):
        site.call("asymmetric.verify", **given)


def test_a_source_is_written_only_if_the_right_keys_signed_it(site):
    (private, _), target = key_pair(site, "own"), site.work / "app"
    key_pair(site, "other")
    site.write("states/app", "body")
    site.write("states/app.sig", site.call("asymmetric.sign", private, text="body") + "\n")
    how = {"source": "salt://app", "signature": "salt://app.sig", "sig_backend": "asymmetric"}
    keys = ["salt://other.pub", "salt://own.pub"]
    assert "could not be verified" in refusal(
        site, "file.managed", target, signed_by_all=keys, **how
    )
    assert "signed_by_any" in refusal(site, "file.managed", target, **how)
    assert not target.exists()
    converge(site, "file.managed", target, signed_by_any=keys, **how)
    assert target.read_text() == "body"


def test_a_file_of_digests_can_be_signed(site):
    (private, public), source = key_pair(site, "own"), site.write("work/source", "body")
    listing = f"{hashlib.sha256(b'body').hexdigest()}  source\n"
    how = {"source": str(source), "source_hash": str(site.write("work/SUMS", listing))}
    how |= {"sig_backend": "asymmetric", "signed_by_any": public}
    wrong, right = (site.call("asymmetric.sign", private, text=text) for text in ("", listing))
    target = site.work / "app"
    assert "not be verified" in refusal(site, "file.managed", target, source_hash_sig=wrong, **how)
    converge(site, "file.managed", target, source_hash_sig=[wrong, right], **how)


def test_what_cannot_be_read_counts_for_nothing_and_is_named(site):
    private, public = key_pair(site, "own")
    good, lost = site.call("asymmetric.sign", private, text="body"), "salt://lost"

    def verdict(**given):
        said = site.call("asymmetric.verify", "body", **given)
        assert lost in said["message"]
        return said["res"]

    assert verdict(signature=[lost, "no signature!", good], signed_by_all=public) is True
    assert verdict(signature=good, signed_by_any=[lost, public]) is True
    assert verdict(signature=good, signed_by_all=[lost, public]) is False
    assert verdict(signature=good, signed_by_any=lost) is False
    assert verdict(signature=good, pubkey=lost) is False
    assert verdict(signature=lost, pubkey=public) is False
    assert verdict(signature=lost, signed_by_any=public) is False


def test_the_parts_of_file_managed_check_signatures(site):
    (private, public), source = key_pair(site, "own"), str(site.write("work/source", "body"))
    digest = hashlib.sha256(b"body").hexdigest()
    sums = str(site.write("work/SUMS", digest))
    of_body, of_sums = (site.call("asymmetric.sign", private, text=t) for t in ("body", digest))
    trust = {"sig_backend": "asymmetric", "signed_by_any": public}

    def problem(**signed):
        leading = (str(site.work / "app"), None, source, sums, *[None] * 5, "base", {}, {})
        return site.call("file.get_managed", *leading, **signed, **trust)[2]

    assert problem(signature=of_body, source_hash_sig=of_sums) == ""
    assert "not be verified" in problem(signature=of_sums)
    assert "not be verified" in problem(source_hash_sig=of_body)
    how = {"source": source, "source_hash": sums, **trust}
    assert site.call("file.get_source_sum", source_hash_sig=of_sums, **how)["hsum"] == digest
    with pytest.raises(CommandError, match="not be verified"):
        site.call("file.get_source_sum", source_hash_sig=of_body, **how)

"""Sources that are signed with the real gpg."""

import hashlib
import shutil
import subprocess
import tarfile
import tempfile

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("gpg"), reason="gpg is not installed")

BODY = b"payload\n"


class Keys:
    def __init__(self, home):
        self.home = home

    def gpg(self, *args, stdin=b""):
        command = ["gpg", "--homedir", self.home, "--batch", "--passphrase", "", *args]
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout

    def sign(self, data, *signers, how="--detach-sign"):
        return self.gpg(*(f"--local-user={name}" for name in signers), how, stdin=data)

    def fingerprint(self, name):
        return self.gpg("--with-colons", "-k", name).decode().split("\nfpr:")[1].split(":")[8]


@pytest.fixture(scope="module")
def keys():
    # Not under tmp_path: the path of the agent's socket must be short.
    with tempfile.TemporaryDirectory() as home:
        made = Keys(home)
        try:
            for name in ("release", "nightly"):
                made.gpg("--quick-generate-key", name, "ed25519", "sign")
            yield made
        finally:
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "all"], check=True)


@pytest.fixture
def manage(site, keys):
    site.write("states/app", BODY)
    site.write("states/app.sig", keys.sign(BODY, "release"))

    def run(**arguments):
        arguments = {"source": "salt://app", "gnupghome": keys.home} | arguments
        result = site.state("file.managed", site.work / "app", **arguments)
        assert (site.work / "app").exists() == result["result"], result
        return result

    return run


@pytest.mark.parametrize("template", [None, "jinja"])
def test_only_the_signed_content_is_written(site, manage, template):
    site.write("states/other", b"altered\n")
    refused = manage(source="salt://other", signature="salt://app.sig", template=template)
    assert "signature of salt://other could not be verified" in refused["comment"]
    assert manage(signature="salt://app.sig", template=template)["changes"]
    assert not manage(signature="salt://app.sig", template=template)["changes"]


def test_a_signature_inside_the_file(site, keys, manage):
    assert not manage(signature=True)["result"]
    site.write("states/app", keys.sign(BODY, "release", how="--clearsign"))
    assert manage(signature=True)["result"]


def test_a_signed_text_is_no_signature_of_another_file(site, keys, manage):
    site.write("states/app.sig", keys.sign(b"unrelated\n", "release", how="--clearsign"))
    assert not manage(signature="salt://app.sig")["result"]


@pytest.mark.parametrize(
    ("signers", "rule", "names", "passes"),
    [
        (["release"], "signed_by_any", ["nightly", "release"], True),
        (["release"], "signed_by_any", ["nightly"], False),
        (["release"], "signed_by_all", ["nightly", "release"], False),
        (["release", "nightly"], "signed_by_all", ["nightly", "release"], True),
    ],
)
def test_required_signers(site, keys, manage, signers, rule, names, passes):
    site.write("states/app.sig", keys.sign(BODY, *signers))
    wanted = {rule: [keys.fingerprint(name) for name in names]}
    assert manage(signature="salt://app.sig", **wanted)["result"] is passes


@pytest.mark.parametrize(("holder", "passes"), [("release", True), ("nightly", False)])
def test_a_keyring_replaces_the_default_one(site, keys, manage, holder, passes):
    keyring = site.write("work/keyring.gpg", keys.gpg("--export", holder))
    assert manage(signature="salt://app.sig", keyring=str(keyring))["result"] is passes


def test_only_the_signed_part_of_a_file_of_digests_counts(site, keys, manage):
    def line(data, name):
        return f"{hashlib.sha256(data).hexdigest()}  {name}\n".encode()

    signed = keys.sign(line(BODY, "app"), "release", how="--clearsign")
    checks = {"source_hash": "salt://SUMS", "source_hash_sig": True}
    site.write("states/SUMS", line(b"altered\n", "app") + signed)
    source = str(site.write("download/app", b"altered\n"))
    assert "does not match" in manage(source=source, **checks)["comment"]
    site.write("download/app", BODY)
    site.write("states/SUMS", line(BODY, "app"))
    assert "could not be verified" in manage(source=source, **checks)["comment"]
    site.write("states/SUMS", signed)
    assert manage(source=source, **checks)["result"]


def test_an_archive_is_checked_before_it_is_unpacked(site, keys):
    archive = site.root / "states/app.tar"
    with tarfile.open(archive, "w") as tar:
        tar.add(site.write("content", BODY), "app/file")
    arguments = {"source": "salt://app.tar", "signature": "salt://app.sig", "gnupghome": keys.home}
    for signed, passes in ((BODY, False), (archive.read_bytes(), True)):
        site.write("states/app.sig", keys.sign(signed, "release"))
        assert site.state("archive.extracted", site.work, **arguments)["result"] is passes
        assert (site.work / "app/file").exists() is passes

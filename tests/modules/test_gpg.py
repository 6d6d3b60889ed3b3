"""The gpg functions and states, with the real GnuPG."""

import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support.converging import converge, refusal

pytestmark = pytest.mark.system


@pytest.fixture
def homes():
    """Their paths are short, since gpg's sockets go in them."""
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as two:
        for home in (one, two):
            Path(home, "dirmngr.conf").write_text("no-use-tor\nstandard-resolver\n")
            Path(home, "gpg-agent.conf").write_text("s2k-count 65536\ndefault-cache-ttl 0\n")
        yield {"gnupghome": one}, {"gnupghome": two}
        for home in (one, two):
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "all"], check=True)


def create(site, home, name, **options):
    made = site.call(
        "gpg.create_key", key_length=1024, name_real=name, name_comment="", **home, **options
    )
    assert made["res"], made
    return made["fingerprint"]


def test_keys_and_messages(site, homes):
    mine, theirs = homes
    site.write("pillar/top.sls", "base: {'*': [gpg]}")
    site.write("pillar/gpg.sls", "gpg_passphrase: open sesame")
    locked = mine | {"use_passphrase": True}
    ada = create(site, locked, "Ada: ops")
    assert site.call("gpg.get_secret_key", ada[-8:], **mine)["uids"] == ["Ada: ops"]
    assert [key["keyid"] for key in site.call("gpg.list_secret_keys", **mine)] == [ada[-16:]]
    public = site.call("gpg.export_key", ada, bare=True, **mine)
    assert site.call("gpg.read_key", text=public)[0]["fingerprint"] == ada
    signed = site.call("gpg.sign", text="hello", **locked)
    assert site.call("gpg.verify", signed, **theirs)["res"] is False
    assert site.call("gpg.import_key", public, **theirs)["fingerprints"] == [ada]
    assert site.call("gpg.import_key", "junk", **theirs)["res"] is False
    assert site.call("gpg.verify", signed.replace(b"hello", b"hullo"), **theirs)["res"] is False
    assert site.call("gpg.verify", signed, signed_by_all=[ada, "A" * 40], **theirs)["res"] is False
    assert site.call("gpg.encrypt", recipients=ada, text="x", **theirs)["res"] is False
    assert site.call("gpg.trust_key", ada, trust_level="ultimately", **theirs)["res"] is True
    assert site.call("gpg.verify", signed, **theirs)["trust_level"] == "Ultimate"
    message = site.call("gpg.encrypt", recipients=ada, text=b"\xff\r\n", bare=True, **theirs)
    assert site.call("gpg.decrypt", text=message, **mine)["res"] is False
    output = site.work / "plain"
    assert site.call("gpg.decrypt", text=message, output=str(output), **locked)["res"] is True
    assert (output.read_bytes(), output.stat().st_mode) == (b"\xff\r\n", 0o100600)
    assert site.call("gpg.delete_key", ada, **mine)["res"] is False
    assert site.call("gpg.delete_key", ada, delete_secret=True, **mine)["res"] is True
    assert site.call("gpg.get_key", ada, **mine) is False


def test_states_take_only_the_named_key(site, homes):
    mine, theirs = homes
    ada, _ = create(site, mine, "Ada L"), create(site, mine, "Bob K")
    site.call("gpg.export_key", output=str(site.root / "states/keys.asc"), **mine)
    keyring = site.work / "vendor.gpg"
    where = theirs | {"keyring": str(keyring)}
    origin = {"source": ["salt://none.asc", "salt://keys.asc"], "skip_keyserver": True}
    assert "No source has" in refusal(site, "gpg.present", "A" * 16, **origin, **where)
    made = converge(site, "gpg.present", ada, trust="marginally", **origin, **where)
    assert made["changes"] == {ada: {"added": True, "trust": "marginally"}}
    assert [key["uids"] for key in site.call("gpg.list_keys", **where)] == [["Ada L"]]
    gone = converge(site, "gpg.absent", ada, keyring_absent_if_empty=True, **where)
    assert gone["changes"] == {"deleted": [ada], "removed": str(keyring)}


def test_a_key_server(site, homes):
    mine, theirs = homes
    ada = create(site, mine, "Ada L")
    public = site.call("gpg.export_key", bare=True, **mine)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            index = f"info:1:1\npub:{ada}:1:1024:1700000000::\nuid:Ada%20L:::\n"
            self.send_response(200)
            self.end_headers()
            self.wfile.write((index if "op=index" in self.path else public).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        theirs |= {"keyserver": f"hkp://127.0.0.1:{server.server_port}"}
        try:
            assert site.call("gpg.search_keys", "Ada", **theirs)[0]["uids"] == ["Ada L"]
            assert converge(site, "gpg.present", ada, **theirs)["changes"] == {ada: {"added": True}}
            again = site.call("gpg.receive_keys", keys=ada, **theirs)
            assert again == {"res": True, "message": [f"Key {ada} already exists in keychain"]}
        finally:
            server.shutdown()


def gpg(home, *words, text=b""):
    options = ["--homedir", home["gnupghome"], "--batch", "--pinentry-mode=loopback"]
    command = ["gpg", *options, "--passphrase=", *words]
    return subprocess.run(command, input=text, capture_output=True, check=True).stdout


def test_a_bad_signature_does_not_hide_a_good_one_after_it(site, homes):
    mine, _ = homes
    ada, source = create(site, mine, "Ada L"), str(site.write("work/source", "body"))
    bad, good = (gpg(mine, "--detach-sign", text=text) for text in (b"other", b"body"))
    signature, target = site.work / "detached", site.work / "target"
    how = {"signature": str(signature), "signed_by_any": ada, **mine}
    signature.write_bytes(bad)
    assert site.call("gpg.verify", filename=source, **how)["res"] is False
    assert "not be verified" in refusal(site, "file.managed", target, source=source, **how)
    signature.write_bytes(bad + good)
    assert site.call("gpg.verify", filename=source, **how)["res"] is True
    converge(site, "file.managed", target, source=source, **how)


def test_renewed_subkeys_are_named(site, homes):
    mine, theirs = homes
    then = f"--faked-system-time={int(time.time()) - 9 * 86_400}!"
    gpg(mine, then, "--quick-generate-key", "Ada L", "ed25519", "cert", "never")
    ada = site.call("gpg.list_keys", **mine)[0]["fingerprint"]
    gpg(mine, then, "--quick-add-key", ada, "ed25519", "sign", "1d")
    gpg(theirs, "--import", text=gpg(mine, "--export"))
    lapsed = site.call("gpg.get_key", ada, **mine)["subkeys"][0]
    gpg(mine, "--quick-set-expire", ada, "1y", lapsed["fingerprint"])
    gpg(mine, "--quick-add-key", ada, "ed25519", "auth", "1y")
    fresh = site.call("gpg.get_key", ada, **mine)["subkeys"][1]
    text = site.call("gpg.export_key", bare=True, **mine)
    subkeys = {"added": [fresh["keyid"]], "extended": [lapsed["keyid"]]}
    done = converge(site, "gpg.present", ada, text=text, **theirs)
    assert done["changes"] == {ada: {"refresh": True, "subkeys": subkeys}}

import json
import shutil
import subprocess
import tempfile

import pytest

from saltern.errors import RenderError
from saltern.render.renderer import state_renderer

pytestmark = pytest.mark.skipif(not shutil.which("gpg"), reason="gpg is not installed")


def gpg(home, *args, stdin=b""):
    command = ["gpg", "--homedir", home, "--batch", "--passphrase", "", *args]
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout.decode()


@pytest.fixture(scope="module")
def keys():
    # Not under tmp_path: the path of the agent's socket must be short.
    with tempfile.TemporaryDirectory() as home:
        try:
            gpg(home, "--quick-generate-key", "pillar", "future-default")
            yield home
        finally:
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "all"], check=True)


def encrypt(keys, secret):
    return gpg(keys, "--armor", "--encrypt", "--recipient", "pillar", stdin=secret)


def test_messages_are_decrypted_wherever_they_are(site, keys):
    site.configure(gpg_keydir=keys)
    message = encrypt(keys, b"s3cret")
    data = {
        "list": [f"user:{message}", 1],
        "escaped": message.strip().replace("\n", "\\n"),
        "binary": encrypt(keys, b"\xff\xfe"),
    }
    renderer = state_renderer(site.context())
    assert renderer.data(f"#!yaml|gpg\n{json.dumps(data)}", "f", "base") == {
        "list": ["user:s3cret", 1],
        "escaped": "s3cret",
        "binary": b"\xff\xfe",
    }
    assert "s3cret" in renderer.ctx.secrets.decrypted


def test_a_damaged_message_fails_at_its_line_unless_that_is_allowed(site, keys):
    site.configure(gpg_keydir=keys)
    lines = encrypt(keys, b"s3cret").splitlines()
    damaged = "\n".join(lines[:2] + lines[3:])
    text = f"#!yaml|gpg\na: 1\nb: {json.dumps(damaged)}"
    with pytest.raises(RenderError, match="f, line 3: cannot decrypt"):
        state_renderer(site.context()).data(text, "f", "base")
    site.configure(gpg_decrypt_must_succeed=False)
    assert state_renderer(site.context()).data(text, "f", "base")["b"] == damaged


def test_every_value_of_a_wholly_encrypted_file_is_secret(site, keys):
    site.configure(gpg_keydir=keys)
    ctx = site.context()
    text = "#!gpg|yaml\nopen: in-the-clear\n" + encrypt(keys, b'login: "two\\x2dwords"\n')
    data = state_renderer(ctx).data(text, "f", "base")
    assert data == {"open": "in-the-clear", "login": "two-words"}
    assert ctx.secrets.redact("two-words in-the-clear") == "********** in-the-clear"

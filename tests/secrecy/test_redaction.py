import base64
import difflib
import json
import shlex
from urllib.parse import quote, quote_plus

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from saltern.config import MinionConfig
from saltern.secrecy import MASK
from saltern.secrecy.names import secret_names
from saltern.secrecy.redaction import redact
from saltern.secrecy.searching import Needles


def test_secrets_are_masked_at_any_depth_in_a_copy():
    result = {"cmd": ["login hunter22"], "raw": b"\xffhunter22", "pin": 123456, "ok": True}
    masked = {"cmd": [f"login {MASK}"], "raw": b"\xff" + MASK.encode(), "pin": MASK, "ok": True}
    assert redact(result, ["hunter22", "123456"]) == masked
    assert result["cmd"] == ["login hunter22"]


def test_a_secret_of_many_lines_is_caught_in_a_diff():
    secret = "first-line\r\n  second-line\n"
    diff = "".join(difflib.unified_diff([], secret.splitlines(keepends=True)))
    assert "line" not in redact(diff, [secret])


def test_quoting_does_not_hide_a_secret():
    secret = "tick'tock\"\\é"
    for text in (repr([secret]), json.dumps(secret), shlex.quote(secret)):
        assert "tock" not in redact(text, [secret])


def test_short_values_are_left_alone():
    assert redact("yes on port 8080", ["yes", "8080", ""]) == "yes on port 8080"


def test_keys_that_differ_only_in_a_secret_stay_apart():
    masked = redact({"run secret-1": 1, "run secret-2": 2}, ["secret-1", "secret-2"])
    assert list(masked.values()) == [1, 2]
    assert "secret" not in str(masked)


@given(st.text("ab", min_size=12, max_size=30), st.integers(1, 6))
def test_no_part_of_overlapping_secrets_is_left(text, overlap):
    assert set(redact(text, [text[: 6 + overlap], text[6:]])) == {"*"}


SECRET = "Zq8/ é'\"&-and-a-long-tail-of-0123456789"


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: base64.b64encode(text.encode()).decode(),
        lambda text: base64.b64encode(f"a{text}b".encode()).decode(),
        lambda text: base64.urlsafe_b64encode(f"ab{text}".encode()).decode(),
        lambda text: base64.encodebytes(bytes(40) + text.encode()).decode(),
        lambda text: text.encode().hex(),
        lambda text: text.encode().hex().upper(),
        lambda text: repr(text.encode()),
        quote,
        quote_plus,
        yaml.safe_dump,
        lambda text: text[:20] + " and more",
        lambda text: text[:9] + "...",
        lambda text: "..." + text[-20:],
    ],
)
def test_encoded_and_cut_forms_are_masked(encode):
    left = redact(encode(SECRET), [SECRET])
    assert MASK in left and len(left.replace(MASK, "").strip("A")) < 12


def test_plain_words_do_not_spoil_other_output():
    secrets = ["true", "1", "root", "postgres", "duration", "symlink", "123456", "production-db-1"]
    result = {
        "file_|-postgres_|-symlinks_|-symlink": {
            "comment": "production runs as root, pid 91234567",
            "duration": 1,
            "result": True,
        }
    }
    assert redact(result, secrets) == result
    assert redact("mysql -pswordfish", ["swordfish"]) == f"mysql -p{MASK}"


@pytest.mark.parametrize(
    ("keys", "is_secret"),
    [
        ("password DB_PASSWORD dbPassword rootpw api-key passwords token2 secret_key_base", True),
        ("bypass proxy_pass password_file PasswordAuthentication token_ttl tokenizer key", False),
        ("grpc_pass token_endpoint PASS_MIN_LEN private_key_bits", False),
    ],
)
def test_which_keys_are_secret(keys, is_secret):
    assert {key in secret_names(MinionConfig()) for key in keys.split()} == {is_secret}


def test_a_quoted_switch_is_no_secret():
    data = {"server_tokens": "off", "PermitEmptyPasswords": "no", "password": "offer"}
    assert secret_names(MinionConfig()).values_in(data) == {"offer"}


def test_public_ssh_keys_are_no_secret():
    data = {"ssh_auth_keys": ["ssh-ed25519 AAAA"], "auth_key": "private"}
    assert secret_names(MinionConfig()).values_in(data) == {"private"}


def test_the_list_of_keys_is_a_setting():
    names = secret_names(MinionConfig(secret_keys=["licence"]))
    data = {"app": [{"licence": {"a": ["x", 5, True, None, ""]}}], "password": "y"}
    assert names.values_in(data) == {"x", "5"}


@given(st.text(max_size=9), st.text("abcé", min_size=1, max_size=9), st.text(max_size=9))
def test_a_needle_is_found_at_any_offset(before, needle, after):
    assert needle in Needles([needle]).candidates(f"{before}{needle}{after}".encode())

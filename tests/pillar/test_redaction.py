import difflib
import json
import shlex

from hypothesis import given
from hypothesis import strategies as st

from saltern.pillar.redaction import MASK, redact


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

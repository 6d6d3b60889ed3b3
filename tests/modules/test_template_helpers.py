"""The slsutil, defaults, hashutil, random and log functions, beyond the conformance cases."""

import hashlib
import hmac

import pytest

from saltern.errors import SalternError


def test_only_some_merges_change_their_input(site):
    dest = {"a": {"x": 1}}
    site.call("slsutil.merge", dest, {"a": {"y": 2}})
    site.call("defaults.merge", dest, {"a": {"y": 2}}, in_place=False)
    assert dest == {"a": {"x": 1}}
    site.call("defaults.merge", dest, {"a": {"y": 2}})
    assert dest == {"a": {"x": 1, "y": 2}}
    site.call("slsutil.update", dest, {"a": {}}, recursive_update=False)
    assert dest == {"a": {}}


def test_findup_takes_the_nearest(site):
    for path in ("map", "a/map", "a/b/c/other"):
        site.write(f"states/{path}", "")
    assert site.call("slsutil.findup", "a/b/c/", ["absent", "map"]) == "a/map"
    assert site.call("slsutil.findup", "", "a") == "a"


def test_renderer_takes_variables(site):
    site.write("states/t", "[{{ a }}, {{ b }}]")
    assert site.call("slsutil.renderer", "salt://t", context={"a": 1}, b=2) == [1, 2]


def test_files_survive_base64(site):
    original, copy = site.write("work/a", bytes(range(256))), site.work / "b"
    encoded = site.call("hashutil.base64_encodefile", str(original))
    site.call("hashutil.base64_decodefile", encoded, str(copy))
    assert (
        site.call("hashutil.digest_file", str(copy)) == hashlib.md5(bytes(range(256))).hexdigest()
    )


def test_github_signature(site):
    signature = "sha1=" + hmac.digest(b"key", b"body", "sha1").hex()
    assert site.call("hashutil.github_signature", "body", "key", signature)
    assert not site.call("hashutil.github_signature", "forged", "key", signature)


def test_passwords_use_the_chosen_characters(site):
    password = site.call("random.get_str", 200, chars="ab")
    assert (len(password), set(password)) == (200, {"a", "b"})


def test_a_message_is_logged_as_it_is(site, caplog):
    assert site.call("log.critical", "100%s") is True
    assert caplog.messages == ["100%s"]


@pytest.mark.parametrize(
    ("function", "args", "message"),
    [
        ("slsutil.merge", [{}, ""], "'obj_b' must be a mapping"),
        ("defaults.merge", [None, {}], "'dest' must be a mapping"),
        ("slsutil.renderer", [], "either a path or a string"),
        ("slsutil.findup", ["nowhere", "x"], "no 'nowhere'"),
        ("slsutil.banner", [3], "no room"),
        ("hashutil.digest", ["x", "crc"], "'crc' is not supported"),
        ("hashutil.md5_digest", [1], "expected text"),
        ("hashutil.base64_b64decode", ["abcde"], "not valid base64"),
        ("random.sample", [[1], 2], "Cannot choose 2"),
        ("random.rand_int", [2, 1], "no number"),
        ("random.shadow_hash", ["a:b", "x"], "refuses"),
    ],
)
def test_bad_arguments(site, function, args, message):
    with pytest.raises(SalternError, match=message):
        site.call(function, *args)

"""The functions with which templates compute values and read the state tree."""

import base64
import hashlib
import hmac

import pytest

from saltern.errors import SalternError

# From FIPS 180-2, and from test case 2 of RFC 4231.
SHA256_ABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
SHA512_ABC = (
    "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a"
    "2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f"
)
QUESTION = "what do ya want for nothing?"
HMAC = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
SIGNATURE = base64.b64encode(bytes.fromhex(HMAC)).decode()


@pytest.mark.parametrize(
    ("function", "args", "want"),
    [
        ("hashutil.sha256_digest", ["abc"], SHA256_ABC),
        ("hashutil.sha512_digest", ["abc"], SHA512_ABC),
        ("hashutil.hmac_compute", [QUESTION, "Jefe"], HMAC),
        ("hashutil.hmac_signature", [QUESTION, "Jefe", SIGNATURE], True),
        ("hashutil.hmac_signature", [QUESTION, "other", SIGNATURE], False),
        ("hashutil.base64_b64encode", ["foo" * 20], "Zm9v" * 20),
        ("hashutil.base64_encodestring", ["foo" * 20], "Zm9v" * 19 + "\nZm9v\n"),
        ("random.hash", ["abc"], SHA512_ABC),
        ("random.hash", ["abc", "sha256"], SHA256_ABC),
        ("random.str_encode", ["foobar"], "Zm9vYmFy"),
        # Seeded choices are those of Salt, so that a fleet keeps its timing.
        ("random.seed", [], 1),
        ("random.seed", [1000, "x"], 645),
        ("random.seed", [1000, 7], 331),
        ("random.shuffle", [list("abcd"), "s"], list("cdab")),
        ("defaults.deepcopy", [{"a": [1]}], {"a": [1]}),
        (
            "defaults.update",
            [{"a": {"p": [1]}, "b": None}, {"p": [0]}],
            {"a": {"p": [0, 1]}, "b": {"p": [0]}},
        ),
        ("slsutil.update", [{"a": {"x": 1}}, {"a": {"y": 2}}], {"a": {"x": 1, "y": 2}}),
        ("slsutil.merge_all", [[{"a": 1}, {"b": 2}, {"a": 3}]], {"a": 3, "b": 2}),
        ("slsutil.boolstr", [1], "true"),
        ("slsutil.boolstr", ["", "on", "off"], "off"),
        ("slsutil.serialize", ["json", {"a": [1]}], '{"a": [1]}'),
        ("slsutil.serialize", ["yaml", {"a": [1]}], "a: [1]"),
        ("slsutil.deserialize", ["toml", "port = 80"], {"port": 80}),
        ("salt_version.get_release_number", ["Oxygen"], "2018.3"),
        ("salt_version.get_release_number", ["argon"], "3008"),
        ("salt_version.get_release_number", ["Oganesson"], "3108"),
        ("salt_version.get_release_number", ["Kryptonite"], None),
        ("config.valid_fileproto", ["salt://motd"], True),
        ("config.valid_fileproto", ["git://motd"], False),
        ("config.backup_mode", [], ""),
        ("config.backup_mode", ["minion"], "minion"),
    ],
)
def test_answers(site, function, args, want):
    assert site.call(function, *args) == want


@pytest.mark.parametrize(
    ("name", "holds"), [("Sodium", "greater_than"), ("Argon", "equal"), ("Gallium", "less_than")]
)
@pytest.mark.parametrize("comparison", ["greater_than", "equal", "less_than"])
def test_comparing_releases(site, name, holds, comparison):
    assert site.call(f"salt_version.{comparison}", name) is (comparison == holds)


@pytest.mark.parametrize(
    ("function", "args", "want"),
    [
        ("defaults.get", ["web:server:port"], 80),
        ("defaults.get", ["web:server:user", "www"], "www"),
        ("defaults.get", ["absent:port"], ""),
        ("jinja.import_yaml", ["web/defaults.yaml"], {"server": {"port": 80}}),
        ("jinja.import_json", ["web/files/sum.json"], {"sum": 3}),
        ("slsutil.file_exists", ["web/defaults.yaml"], True),
        ("slsutil.file_exists", ["web/files"], False),
        ("slsutil.dir_exists", ["web"], True),
        ("slsutil.dir_exists", ["web/files"], True),
        ("slsutil.dir_exists", ["web/defaults.yaml"], False),
        ("slsutil.path_exists", ["web/files"], True),
        ("slsutil.path_exists", ["web/files/sum.json"], True),
        ("slsutil.path_exists", ["web/file"], False),
    ],
)
def test_reading_the_state_tree(site, function, args, want):
    site.write("states/web/defaults.yaml", "server: {port: 80}")
    site.write("states/web/files/sum.json", '{"sum": {{ 1 + 2 }} }')
    assert site.call(function, *args) == want


def test_a_deep_copy_shares_nothing(site):
    original = {"a": [1]}
    assert site.call("defaults.deepcopy", original)["a"] is not original["a"]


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
    assert encoded == base64.encodebytes(bytes(range(256))).decode()
    assert site.call("hashutil.base64_decodefile", encoded, str(copy)) is True
    assert (
        site.call("hashutil.digest_file", str(copy)) == hashlib.md5(bytes(range(256))).hexdigest()
    )


def test_decoding_into_a_file_keeps_its_links(site):
    target, hard, symbolic = site.write("work/a", "old"), site.work / "hard", site.work / "symbolic"
    hard.hardlink_to(target)
    symbolic.symlink_to(target)
    assert site.call("hashutil.base64_decodefile", "Zm9v", str(symbolic)) is True
    assert (hard.read_text(), symbolic.is_symlink()) == ("foo", True)


def test_github_signature(site):
    signature = "sha1=" + hmac.digest(b"key", b"body", "sha1").hex()
    assert site.call("hashutil.github_signature", "body", "key", signature)
    assert not site.call("hashutil.github_signature", "forged", "key", signature)


def test_passwords_use_the_chosen_characters(site):
    password = site.call("random.get_str", 200, chars="ab")
    assert (len(password), set(password)) == (200, {"a", "b"})


@pytest.mark.parametrize("level", ["debug", "info", "warning", "error", "critical"])
def test_a_message_is_logged_as_it_is(site, caplog, monkeypatch, level):
    ctx = site.context()
    monkeypatch.setattr("saltern.logs._threshold", 0)
    with caplog.at_level("DEBUG", "saltern.modules.log"):
        assert ctx.call(f"log.{level}", "100%s") is True
    assert [(each.levelname, each.message) for each in caplog.records] == [(level.upper(), "100%s")]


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

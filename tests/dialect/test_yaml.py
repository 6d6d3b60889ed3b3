import json
import subprocess
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from saltern.dialect.building import MAX_DEPTH, build
from saltern.dialect.memo import Memo
from saltern.dialect.scalars import read_plain
from saltern.dialect.shortcuts import NotSimpleError, is_plain, read_simple
from saltern.dialect.yaml import load_yaml, load_yaml_file
from saltern.errors import SourceError, YamlError

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
documents = st.recursive(
    scalars | st.binary(max_size=8),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(scalars, inner, max_size=4),
    max_leaves=12,
)


@given(documents, st.sampled_from([True, False, None]), st.sampled_from([None, '"', "|"]))
def test_builds_what_pyyaml_builds(data, flow, style):
    text = yaml.safe_dump([data, data], default_flow_style=flow, default_style=style)
    assert repr(load_yaml(text)) == repr(yaml.load(text, yaml.CSafeLoader))


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*"0178_:.+-xbe", "e+", "59", "inf"]), min_size=1, max_size=5))
def test_numbers_are_pyyamls_but_for_leading_zeros(pieces):
    word = "".join(pieces)
    loader = yaml.SafeLoader("")
    tag = loader.resolve(yaml.ScalarNode, word, (True, False))
    octal = tag.endswith("int") and word[0] == "0" and word[1:2] not in "xb"
    try:
        expected = loader.construct_object(
            yaml.ScalarNode(tag, word.lstrip("0") if octal else word)
        )
    except (ValueError, IndexError):
        expected = word if word.strip("0") else 0
    assert repr(read_plain(word)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[0644, 089, -010, 12:30, 2024-02-29, 1e3]", [644, "089", -8, 750, "2024-02-29", "1e3"]),
        ("", None),
        ("[!!str 1, !!int '010', !!float 1, !!python/unicode 1]", ["1", 10, 1.0, "1"]),
        ("[!!binary YQ, !!set {a}, !!omap [a: 1]]", [b"a", {"a"}, {"a": 1}]),
        ("'<<': 1", {"<<": 1}),
    ],
)
def test_dialect(text, expected):
    assert load_yaml(text) == expected


def test_own_keys_and_then_the_first_merged_mapping_win():
    text = "- &a {x: 1, y: 1}\n- &b {x: 2, z: 2}\n- {y: 3, <<: [*a, *b]}"
    assert list(load_yaml(text)[2].items()) == [("x", 1), ("z", 2), ("y", 3)]


def test_results_share_nothing():
    for _ in range(4):
        data = load_yaml("a: &list [1]\nb: *list")
        data["a"].append(2)
        assert data == {"a": [1, 2], "b": [1]}


def chain(levels, width):
    rows = (f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * width)}]" for n in range(levels))
    return "k0: &k0 [x]\n" + "\n".join(rows)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a: 1\nb: 2\na: 3", 3, "duplicate key.*'a'"),
        ("a:\n\tb: 1", 2, "tab"),
        ("a:\n  b: 1\n\tc: 2", 3, "tab"),
        ("a: [1,\n  2\n", 2, "starts on line 1"),
        ("a: &x [*x]", 1, "recursive"),
        ("a: &name 1\nb: *nane", 2, "Did you mean 'name'"),
        ("a: {{ b }}", 1, "Jinja did not render"),
        ("a: 1\n---\nb: 2", 2, "second document"),
        ("a: !!python/object/apply:os.getpid []", 1, "not supported"),
        ("a: !!int x", 1, "not a valid !!int"),
        ("<<: 1", 1, "takes a mapping"),
        ("é: 1\nb: \x1b", 2, "U\\+001B"),
        pytest.param("[" * 100_000, 1, "nest", id="deep"),
        pytest.param("- " * (MAX_DEPTH + 1), 1, "nested", id="deep in blocks"),
        pytest.param(chain(MAX_DEPTH, 1), MAX_DEPTH, "nested", id="deep by aliases"),
        pytest.param(chain(30, 9), 8, "aliases expand", id="bomb"),
    ],
)
def test_errors_name_cause_and_line(text, line, cause):
    with pytest.raises(YamlError, match=cause) as caught:
        load_yaml(text, "f.sls")
    assert caught.value.place == f"f.sls, line {line}"


@pytest.mark.parametrize("saved", [b"\xef\xbb\xbfa: |\n  \xc3\xa9\n", b"a: |\r\n  \xc3\xa9\r\n"])
def test_files_as_people_save_them(site, saved):
    assert load_yaml_file(str(site.write("f", saved))) == {"a": "é\n"}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: |\n  x\n  y", "x\ny"),
        ("a: |\r\n  x\r\n  y", "x\ny"),
        ("a: >\n  x\n  y", "x y"),
        ("a: |+\n  x", "x"),
        ("a: |\n  x\n", "x\n"),
    ],
)
def test_a_block_scalar_ends_as_its_file_does(site, text, value):
    saved = text.encode()
    site.write("conf/minion.d/more.conf", saved)
    site.write("conf/grains", saved)
    site.write("pillar/top.sls", "base: {'*': [plain, rendered]}")
    site.write("pillar/plain.sls", saved)
    site.write("pillar/rendered.sls", saved.replace(b"a:", b"{{ 'b' }}:"))
    site.write("states/data.yaml", saved)
    site.write("states/map.jinja", "{% import_yaml 'data.yaml' as data %}")
    ctx = site.context()
    found = {
        "config": ctx.opts["a"],
        "grains": ctx.grains["a"],
        "pillar": ctx.pillar["a"],
        "pillar with Jinja": ctx.pillar["b"],
    }
    assert found == dict.fromkeys(found, value)
    # As in Salt, Jinja drops the last newline of a file that it imports.
    assert ctx.call("jinja.load_map", "map.jinja", "data") == {"a": value.removesuffix("\n")}


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("utf-16", "line 1.*UTF-16"), ("utf-16-le", "UTF-8"), ("latin-1", "line 2.*0xe9")],
)
def test_other_encodings_are_named(site, encoding, message):
    with pytest.raises(SourceError, match=message):
        load_yaml_file(str(site.write("f", "a: 1\nb: é\n".encode(encoding))))


WORDS = ["a", "b", "010", "on", "'q'", '"a: b"', "a b", "a:b", "a #c", "-", "- a", "~", "<<", "[]"]
WORDS += ["#c", "a #c: d", "'q #c'", "[1] #c"]
lines = st.builds(
    lambda indent, form, one, two: " " * indent + form.format(one, two),
    st.sampled_from([0, 0, 0, 1, 2, 2, 4]),
    st.sampled_from(
        [*["{}: {}", "{}:", "- {}: {}", "- {}:"] * 2, "- {}", "{}", "# {}", "{} :  {} ", "---"]
    ),
    st.sampled_from(WORDS[:6] * 3 + WORDS),
    st.sampled_from(WORDS),
)
json_texts = st.builds(
    lambda data, indent, damage: json.dumps(data, indent=indent).replace(*damage),
    st.dictionaries(st.sampled_from("abc"), scalars | st.lists(scalars, max_size=2)),
    st.sampled_from([None, 0, 2]),
    st.sampled_from([("", ""), ('"b"', '"a"'), ('":', '"\n:'), (": ", ":"), ("e+", "e")]),
)


@settings(max_examples=500)
@given(st.lists(lines, max_size=4).map("\n".join) | json_texts | json_texts.map("a: {}".format))
def test_the_shortcut_agrees_with_the_parser_or_declines(text):
    try:
        simple = read_simple(text)
    except NotSimpleError:
        return
    assert repr(simple) == repr(build(text, "f"))


@given(st.text("a1 :#-.,[]'é\u2028", min_size=1, max_size=4).filter(is_plain))
def test_a_plain_word_is_one_scalar(word):
    assert read_plain(word) == build(word, "f")


def test_usual_config_and_arguments_do_not_import_pyyaml(site):
    block = site.write("block", "# Site\nid: web01\nfile_roots:\n  base:\n  - /srv/salt\n")
    script = f"""
import sys
from saltern.dialect.arguments import parse_arguments
from saltern.dialect.yaml import load_yaml, load_yaml_file
assert load_yaml_file({str(block)!r})["file_roots"] == {{"base": ["/srv/salt"]}}
assert load_yaml_file({str(site.config_dir / "minion")!r})["file_client"] == "local"
assert load_yaml("# A\\n---\\na: 1  # one") == {{"a": 1}}
assert load_yaml('roots: {{"base": ["/a"]}}') == {{"roots": {{"base": ["/a"]}}}}
assert parse_arguments(["echo hi", "test=True"]) == (["echo hi"], {{"test": True}})
assert load_yaml("- b: 1\\n- c:\\n  - d: e") == [{{"b": 1}}, {{"c": [{{"d": "e"}}]}}]
print("yaml" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"False\n"


def test_memo_keeps_what_is_used_and_drops_the_rest():
    memo = Memo(capacity=8)
    memo.put("used", 1, weight=1)
    for number in range(50):
        memo.put(number, number, weight=1)
        assert memo.get("used") == 1
    memo.put("huge", 1, weight=9)
    assert (memo.get(1), memo.get("huge"), memo.get(49)) == (None, None, 49)

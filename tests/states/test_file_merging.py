"""file.serialize with merge_if_exists changes what the dataset names, and nothing else."""

import json

import pytest


@pytest.fixture
def merge(site):
    """Merge twice, and return the file's text and the first run's diff."""

    def twice(serializer, text, dataset, **arguments):
        file = site.write("work/f", text.encode())
        arguments |= {"serializer": serializer, "dataset": dataset, "merge_if_exists": True}
        first, second = (site.state("file.serialize", file, **arguments) for _ in range(2))
        assert (first["result"], second["result"], second["changes"]) == (True, True, {}), first
        return file.read_text(), first["changes"].get("diff")

    return twice


@pytest.mark.parametrize(
    "value",
    [
        *("2222:22", "0644", "0o644", "0x1F", "1_000", "+1", "1.10", "1e3", "1.0e+3", ".NaN"),
        *("yes", "on", "Off", "~", "2024-01-02", "2024-01-02T03:04:05.123456789Z", "café"),
        *("'1e3'", '"08"', "123456789012345678901234567890", "|\n  two\n  lines", "!!float '1'"),
    ],
)
def test_yaml_values_keep_their_form(merge, value):
    assert merge("yaml", f"a: {value}\n", {"b": 1})[0] == f"a: {value}\nb: 1\n"


@pytest.mark.parametrize(
    ("before", "dataset", "after"),
    [
        ("on: [2222:22]\n0644:\n", {"z": "yes"}, "0644:\non:\n- 2222:22\nz: 'yes'\n"),
        ("a: {x: 1.10, y: 1}\n", {"a": {"y": 2}}, "a:\n  x: 1.10\n  y: 2\n"),
        ("a: {x: on, y: 1}\n", {"a": {"x": True, "y": 2}}, "a:\n  x: on\n  y: 2\n"),
        ("on: {x: 1}\n", {"on": {"y": 2}}, "'on':\n  x: 1\n  y: 2\n"),
        ("a: &a {x: 1}\nb: *a\n", {"a": {"x": 2}}, "a:\n  x: 2\nb:\n  x: 1\n"),
        ("<<: {a: {x: 1}}\n", {"a": {"y": 2}}, "<<:\n  a:\n    x: 1\na:\n  x: 1\n  y: 2\n"),
        ("# only a comment", {"a": 1}, "# only a comment\na: 1\n"),
    ],
)
def test_yaml_structure(merge, before, dataset, after):
    assert merge("yaml", before, dataset)[0] == after


@pytest.mark.parametrize(
    "number", ["1.10", "1E3", "1e400", "-0", "0.12345678901234567890123", "9" * 30, "1.0"]
)
def test_json_numbers_keep_their_digits(merge, number):
    text, _ = merge("json", f'{{"a": [{number}]}}', {8080: 1})
    assert text == f'{{\n  "8080": 1,\n  "a": [\n    {number}\n  ]\n}}\n'


def test_toml_keeps_all_but_the_changed_values(merge):
    text = "# note\nmode = 0o644\nv = 1.10\nat = 03:04:05.123456789\n\n[t]\nx = 1 # why\n"
    after, _ = merge("toml", text, {"t": {"x": 2, "y": "z"}})
    assert after == text.replace("x = 1", "x = 2") + 'y = "z"\n'


def test_ini_keeps_case_percent_signs_and_defaults(merge):
    text = "[DEFAULT]\nHome = /srv\n\n[a]\nLog = %(Home)s/log\nLoad = 5%\nPort = 1\n"
    after, diff = merge("configparser", text, {"a": {"Port": 2}})
    assert after.rstrip() == text.replace("= 1", "= 2").rstrip()
    assert diff == {"a": {"port": {"old": "1", "new": "2"}}}


def test_keyvalue_quotes_only_new_values(merge):
    text, options = "# note\nA='1'\nB='2'", [{"quoting": True}]
    after, _ = merge("keyvalue", text, {"B": 3, "C": 4}, serializer_opts=options)
    assert after == "# note\nA='1'\nB='3'\nC='4'\n"


@pytest.mark.parametrize("serializer", ["json", "yaml", "toml", "python"])
@pytest.mark.parametrize(
    ("old", "new"), [(1, True), (False, 0), (1, 1.0), (1.0, 1), ([1], [True]), ("1", 1)]
)
def test_equal_values_of_another_type_are_replaced(merge, serializer, old, new):
    forms = {"toml": f"a = {json.dumps(old)}", "python": repr({"a": old})}
    _, diff = merge(serializer, forms.get(serializer, json.dumps({"a": old})), {"a": new})
    assert repr(diff) == repr({"a": {"old": old, "new": new}})


def test_a_replaced_date_is_reported_as_text(merge):
    assert merge("yaml", "a: 2024-01-02\n", {"a": 1})[1] == {"a": {"old": "2024-01-02", "new": 1}}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_merge_keeps_the_files_encoding_and_line_endings(site, encoding):
    file = site.write("work/f", 'a = "é"\r\n'.encode(encoding))
    arguments = {"serializer": "toml", "dataset": {"b": 1}, "merge_if_exists": True}
    assert site.state("file.serialize", file, **arguments)["result"] is True
    assert file.read_bytes() == 'a = "é"\r\nb = 1\r\n'.encode(encoding)

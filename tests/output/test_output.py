import json
import unicodedata
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from saltern.errors import ArgumentError
from saltern.output import OUTPUTTERS, Style, render

HERE = Path(__file__).parent
SAMPLES = json.loads((HERE / "samples.json").read_text(encoding="utf-8"))
RECORDED = json.loads((HERE / "recorded.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("sample", "outputter", "style", "lines"),
    [pytest.param(*row, id=f"{row[0]}, {row[1]}, {row[2]}") for row in RECORDED],
)
def test_layout_is_salts(sample, outputter, style, lines):
    assert render(SAMPLES[sample]["data"], outputter, Style(**style)).split("\n") == lines


texts = st.text(st.sampled_from("a \n\r\t\0\x07\x1b\x7f\x85\x9bé\udc80"), max_size=5)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts | st.binary(max_size=3)
keys = scalars | st.tuples(texts) | st.sampled_from(["return", "data", "minions", "out", "ret"])
anything = st.recursive(
    scalars | st.frozensets(scalars, max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)
FIELDS = ("changes", "comment", "name", "warnings", "data", "duration", "start_time", "__run_num__")
states = st.fixed_dictionaries({"result": anything}, optional=dict.fromkeys(FIELDS, anything))
results = anything | st.dictionaries(texts, st.dictionaries(keys, states, max_size=2), max_size=2)


@settings(max_examples=150)
@given(results, st.sampled_from(["full", "terse"]))
def test_no_data_breaks_an_outputter_or_drives_the_terminal(data, state_output):
    for outputter in OUTPUTTERS:
        text = render(data, outputter, Style(state_output=state_output))
        unsafe = {c for c in text if unicodedata.category(c) in ("Cc", "Cs")} - set("\n\t")
        assert not unsafe, outputter


def test_json_and_yaml_keep_the_characters_that_they_escape():
    data = {"web": "\x1b[2J\x7f\x85\x9bé"}
    assert json.loads(render(data, "json", Style())) == data
    assert yaml.safe_load(render(data, "yaml", Style())) == data


def test_json_takes_what_json_lacks():
    assert json.loads(render({"a": "\udc80"}, "json", Style())) == {"a": "\udc80"}
    data = {b"key": {2, 1}, 3: b"\xff", (1,): None}
    assert json.loads(render(data, "json", Style())) == {
        "key": [1, 2],
        "3": "b'\\xff'",
        "(1,)": None,
    }


@pytest.mark.parametrize("outputter", ["nested", "json", "yaml", "raw", "pprint", "highstate"])
def test_endless_nesting_is_cut_short(outputter):
    data = {}
    for _ in range(20_000):
        data = {"a": data}
    assert "..." in render({"web": data}, outputter, Style())


def test_highstate_shows_a_result_that_is_not_a_state_run():
    data = {"web": {"uptime": 3}}
    assert render(data, "highstate", Style()) == render(data, "nested", Style())


@pytest.mark.parametrize("minion", ["data", "return"])
def test_highstate_keeps_a_minion_with_the_name_of_an_envelope(minion):
    run = SAMPLES["a state run"]["data"]["db"]
    text = render({minion: run, "web": run}, "highstate", Style())
    assert f"Summary for {minion}" in text
    assert "Summary for web" in text


def test_table_loses_no_line_of_a_wrapped_cell():
    assert "second" in render([["first\nsecond", "x"]], "table", Style())


def test_newline_values_only_flattens_lists():
    assert render({"a": ["x", 1], "b": "y"}, "newline_values_only", Style()) == "x\n1\ny"


def test_quiet_prints_nothing():
    assert render({"web": True}, "quiet", Style()) == ""


def test_an_unknown_outputter_is_refused_with_the_choices():
    with pytest.raises(ArgumentError, match=r"'xml'.*highstate, json"):
        render({}, "xml", Style())

import pytest

from saltern.dialect.arguments import parse_arguments
from saltern.dialect.versions import version_key


@pytest.mark.parametrize(
    "word",
    ["", " ", "---", "|", "*", "a: b", "- a", "x # y", "1_000", "x==y", "1a=2", "A=1\nb", "\udcff"],
)
def test_words_that_stay_as_typed(word):
    assert parse_arguments([word]) == ([word], {})


def test_values_and_keywords():
    words = ["007", "-2", "None", "'1'", "[a]", 5, "a.b-c={k: on}", "e=", "raw=010"]
    assert parse_arguments([*words, {"__kwarg__": True, "k": "1"}], no_parse=["raw"]) == (
        [7, -2, None, "1", ["a"], 5],
        {"a.b-c": {"k": True}, "e": "", "raw": "010", "k": "1"},
    )


def test_versions_sort_by_number():
    versions = ["1.2", "1.2a", "1.2.1", "1.10", "2"]
    assert sorted(["2", "1.10", "1.2.1", "1.2", "1.2a"], key=version_key) == versions

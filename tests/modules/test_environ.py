import os

import pytest

from saltern.errors import ArgumentError


@pytest.fixture(autouse=True)
def _variables(monkeypatch):
    monkeypatch.setenv("ONE", "1")
    monkeypatch.setenv("TWO", "2")


def test_reading(site):
    assert site.call("environ.item", ["ONE", "UNSET"], default="-") == {"ONE": "1", "UNSET": "-"}
    assert site.call("environ.has_value", "ONE", 1)
    assert not site.call("environ.has_value", "ONE", "2")


def test_false_empties_or_unsets(site):
    assert site.call("environ.setval", "ONE", False) == ""
    assert site.call("environ.setval", "TWO", False, false_unsets=True) is None
    assert (os.environ["ONE"], os.environ.get("TWO")) == ("", None)


@pytest.mark.parametrize("bad", [{"TWO": 3}, {"A=B": "x"}, {"TWO": "\0"}])
def test_one_bad_value_sets_none(site, bad):
    with pytest.raises(ArgumentError):
        site.call("environ.setenv", {"ONE": "new"} | bad)
    assert os.environ["ONE"] == "1"


def test_the_state_changes_nothing_in_a_dry_run(site):
    assert site.state("environ.setenv", "ONE", value="new", test=True)["changes"] == {"ONE": "new"}
    assert os.environ["ONE"] == "1"


def test_update_minion_works_without_a_daemon(site):
    assert site.state("environ.setenv", "ONE", value="new", update_minion=True)["result"]
    assert os.environ["ONE"] == "new"


def test_reading_variables(site, monkeypatch):
    monkeypatch.setenv("COLOUR", "red")
    assert site.call("environ.get", "COLOUR") == "red"
    assert site.call("environ.get", "NO_SUCH_VARIABLE", default="none") == "none"
    assert site.call("environ.items")["COLOUR"] == "red"

import pytest

from saltern.errors import ArgumentError, CommandError

ME = "web01.example.test"


def test_an_empty_mine_renders_in_a_template(site):
    sls = "a: {test.nop: [name: \"{{ salt['mine.get']('role:db', 'ip', 'grain') | length }}\"]}"
    assert site.apply(sls)["a"]["name"] == "0"


def test_every_form_of_mine_functions(site):
    site.write("pillar/top.sls", "base: {'*': [mine]}")
    site.write("pillar/mine.sls", "mine_functions: {test.echo: [pillar], test.ping: []}")
    aliases = {
        "listed": [{"mine_function": "test.echo"}, "a"],
        "mapped": {"mine_function": "test.echo", "text": "b", "allow_tgt": "web*"},
    }
    site.configure(mine_functions={"test.echo": ["config"], **aliases})
    assert site.call("mine.update") is True
    assert site.call("mine.get", "web*", "test.echo,test.ping,listed,mapped,none") == {
        "test.echo": {ME: "config"},
        "test.ping": {ME: True},
        "listed": {ME: "a"},
        "mapped": {ME: "b"},
    }
    assert site.call("mine.get", "db*", "listed") == {}
    assert site.call("mine.get", "*", "listed", exclude_minion=True) == {}
    assert site.call("mine.valid")["mapped"] == {"test.echo": [{"text": "b"}]}


def test_a_failing_function_is_reported_and_stops_no_other(site):
    site.configure(mine_functions={"no.such": [], "test.ping": None})
    with pytest.raises(CommandError, match=r"'no\.such' failed"):
        site.call("mine.update")
    assert site.call("mine.get", "*", "test.ping") == {ME: True}


def test_send_delete_flush_and_the_size_limit(site):
    for name in "abc":
        site.call("mine.send", name, name, mine_function="test.echo")
    with pytest.raises(ArgumentError, match="over the limit"):
        site.call("mine.send", "a", "x" * 2**20, mine_function="test.echo")
    site.call("mine.delete", "b")
    assert site.call("mine.get", "*", ["a", "b", "c"]) == {"a": {ME: "a"}, "c": {ME: "c"}}
    site.call("mine.flush")
    assert site.call("mine.get", "*", "a") == {}


def test_deleting_one_entry_leaves_the_others(site):
    site.call("mine.send", "test.ping")
    site.call("mine.send", "test.echo", "kept")
    assert site.call("mine.delete", "test.ping") is True
    assert site.call("mine.get", "*", "test.ping,test.echo") == {"test.echo": {ME: "kept"}}

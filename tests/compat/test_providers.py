"""`providers` can name a user's module."""

import pytest

from saltern.errors import CommandError

BREW = """
    import json, os

    FILE = "@WORK@/installed.json"

    def __virtual__():
        return False

    def list_pkgs(**kwargs):
        if not os.path.exists(FILE):
            return {}
        with open(FILE) as file:
            return json.load(file)

    def latest_version(name):
        return "2.0"

    def install(pkgs, **kwargs):
        wanted = [each if isinstance(each, dict) else {each: "2.0"} for each in pkgs]
        _save(list_pkgs() | {name: version for each in wanted for name, version in each.items()})

    def remove(pkgs):
        _save({name: version for name, version in list_pkgs().items() if name not in pkgs})

    def _save(packages):
        with open(FILE, "w") as file:
            json.dump(packages, file)
"""


@pytest.fixture
def brewing(site):
    site.write("states/_modules/brew.py", BREW)
    site.configure(providers={"pkg": "brew"})
    site.call("saltutil.sync_modules", refresh=False)
    return site


def test_functions_and_states_use_the_named_module(brewing):
    brewing.write("work/installed.json", '{"jq": "1.0"}')
    assert brewing.call("pkg.list_pkgs") == {"jq": "1.0"}
    assert brewing.state("pkg.installed", "fd", test=True)["result"] is None
    assert brewing.state("pkg.installed", "fd")["changes"] == {"fd": {"old": "", "new": "2.0"}}
    assert brewing.state("pkg.installed", "fd")["changes"] == {}
    assert brewing.state("pkg.latest", "jq")["changes"] == {"jq": {"old": "1.0", "new": "2.0"}}
    assert brewing.state("pkg.removed", "fd")["changes"] == {"fd": {"old": "2.0", "new": ""}}
    assert brewing.call("pkg.version", "jq") == "2.0"


def test_a_function_that_the_module_lacks_is_named(brewing):
    with pytest.raises(CommandError, match="no function 'list_upgrades'"):
        brewing.call("pkg.list_upgrades")

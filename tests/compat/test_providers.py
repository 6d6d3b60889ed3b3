"""`providers` can name a user's module."""

import pytest

from saltern.errors import CommandError, UnknownFunctionError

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


ASKING = """
    def ask(name, function="cmd.run"):
        return {"result": True, "comment": __salt__[function](name)}
"""


@pytest.fixture
def with_polite(site):
    """`polite` can provide `cmd` or `own`, but does not load by itself."""
    polite = "def __virtual__():\n    return False\ndef run(line):\n    return 'please ' + line"
    site.write("states/_modules/polite.py", polite)
    site.write("states/_modules/own.py", "def run(line):\n    return 'own ' + line")
    site.write("states/_modules/broken.py", "1 / 0")
    site.write("states/_states/own.py", ASKING)
    site.call("saltutil.sync_all", refresh=False)
    return site


@pytest.mark.parametrize(
    ("providers", "function", "answer"),
    [
        ({"cmd": "polite"}, "cmd.run", "please echo hi"),
        ({"cmd": "polite"}, "cmd.run_stdout", "hi"),
        ({"own": "polite"}, "own.run", "please echo hi"),
        ({"own": "cmdmod"}, "own.run", "hi"),
        ({"new": "cmdmod"}, "new.run", "hi"),
        ({"cmd": "cmdmod"}, "cmd.run", "hi"),
    ],
)
def test_any_module_can_have_a_provider(with_polite, providers, function, answer):
    with_polite.configure(providers=providers)
    ctx = with_polite.context()
    ctx.function_names()  # loads every file, in the order of their names
    assert ctx.call(function, "echo hi") == with_polite.call(function, "echo hi") == answer


def test_a_built_in_provider_wins_over_a_module_that_claims_its_name(site):
    site.write("states/_modules/cmd.py", "def run(line):\n    return 'own'")
    site.call("saltutil.sync_modules", refresh=False)
    assert site.call("cmd.run", "echo hi") == "own"
    site.configure(providers={"cmd": "cmdmod"})
    assert site.call("cmd.run", "echo hi") == "hi"


@pytest.mark.parametrize(
    ("provider", "words"),
    [("absent", "provider 'absent' is neither"), ("broken", "failed to load")],
)
def test_an_unusable_provider_is_not_replaced_by_the_usual_module(with_polite, provider, words):
    with_polite.configure(providers={"cmd": provider})
    with pytest.raises(UnknownFunctionError, match=words):
        with_polite.call("cmd.run", "echo hi")


def test_a_states_provider_holds_for_that_state_alone(with_polite):
    results = with_polite.apply(
        """
        echo a: own.ask
        echo b: {own.ask: [provider: [cmd: polite]]}
        echo c: own.ask
        echo d: {own.ask: [function: own.run, provider: polite]}
        echo e: {own.ask: [function: own.run]}
        echo f: {own.ask: [provider: [cmd: absent]]}
        """
    )
    comments = [result["comment"] for result in results.values()]
    assert comments == ["a", "please echo b", "c", "please echo d", "own echo e", "f"]
    assert results["echo f"]["warnings"] == ["There is no provider 'absent', so it is ignored."]


def test_package_states_of_one_run_can_have_different_providers(brewing):
    brewing.write("states/_modules/port.py", BREW.replace("installed.json", "ports.json"))
    brewing.call("saltutil.sync_modules", refresh=False)
    results = brewing.apply(
        """
        first: {pkg.installed: [name: jq]}
        other: {pkg.installed: [name: jq, provider: port]}
        again: {pkg.installed: [name: jq]}
        lacking: {pkg.installed: [name: jq, provider: nixpkg]}
        """
    )
    installed = {"jq": {"old": "", "new": "2.0"}}
    assert [result["changes"] for result in results.values()] == [installed, installed, {}, {}]
    assert "no provider 'nixpkg'" in results["lacking"]["comment"]

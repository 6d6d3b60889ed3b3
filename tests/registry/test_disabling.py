"""The settings that keep modules from being used."""

import pytest

from saltern.config.loading import ignored_key_warnings
from saltern.daemon.returners import call_returner
from saltern.errors import CompileError, ConfigError, PillarError, TreeError, UnknownFunctionError

OWN_STATES = """
    def through_dunder(name):
        return __states__["cmd.run"](name)

    def through_import(name):
        from salt.states.cmd import run
        return run(name)
"""


def sync(site, path, text):
    site.write(f"states/{path}", text)
    site.call("saltutil.sync_all", refresh=False)


@pytest.fixture(params=[{"disable_states": ["cmd"]}, {"whitelist_state_modules": ["test", "own"]}])
def without_cmd(site, request):
    sync(site, "_states/own.py", OWN_STATES)
    site.configure(**request.param)
    assert ignored_key_warnings(site.context().config) == []
    return site


@pytest.mark.parametrize(
    "state",
    [
        "cmd.run: []",
        "cmd.wait: [watch: [changed]]",
        "cmd.wait: [listen: [changed]]",
        "cmd.run: [parallel: true]",
        "own.through_dunder: []",
        "own.through_import: []",
    ],
)
def test_a_disabled_state_module_never_runs(without_cmd, state):
    results = without_cmd.apply(
        f"changed: test.succeed_with_changes\ntouch @WORK@/ran: {{{state}}}"
    )
    assert results.pop("changed")["result"] is True
    assert {result["result"] for result in results.values()} == {False}
    assert all("the config disables it" in result["comment"] for result in results.values())
    assert not (without_cmd.work / "ran").exists()


def test_a_disabled_state_module_is_neither_listed_nor_run_alone(without_cmd):
    assert "cmd" not in without_cmd.call("sys.list_state_modules")
    with pytest.raises(CompileError, match="the config disables it"):
        without_cmd.state("cmd.run", "true")
    assert without_cmd.call("cmd.run", "echo still") == "still"


@pytest.mark.parametrize(
    "settings",
    [
        {"disable_states": ["own"]},
        {"disable_states": ["file_"]},
        {"whitelist_state_modules": ["a"]},
    ],
)
def test_a_users_state_is_disabled_by_its_module_or_its_file(site, settings):
    code = "def __virtual__():\n    return 'own'\ndef fine(name):\n    return {'result': True}"
    sync(site, "_states/file_.py", code)
    assert site.state("own.fine", "x")["result"] is True
    site.configure(**settings)
    with pytest.raises(CompileError, match="not found"):
        site.state("own.fine", "x")


@pytest.mark.parametrize(
    ("settings", "kind", "function", "is_available"),
    [
        ({"disable_modules": ["cmdmod"]}, "modules", "cmd.run", False),
        ({"disable_modules": ["aptpkg"]}, "modules", "pkg.version", False),
        ({"disable_modules": ["yumpkg"]}, "modules", "pkg.version", True),
        ({"disable_modules": ["rh_service"]}, "modules", "service.status", False),
        ({"disable_modules": ["systemd_service"]}, "modules", "service.status", True),
        ({"disable_modules": ["cmd"]}, "modules", "shell.run", False),
        ({"disable_states": ["pip_state"]}, "states", "pip.installed", False),
        ({"disable_runners": ["key"]}, "runners", "key.delete", False),
    ],
)
def test_salts_file_names_are_understood(site, settings, kind, function, is_available):
    providers = {"pkg": "aptpkg", "service": "rh_service", "shell": "cmdmod"}
    site.configure(providers=providers, **settings)
    assert bool(site.context().find(function, kind)) is is_available


def test_disabled_grains_are_not_collected(site):
    sync(site, "_grains/rack.py", "def rack():\n    return {'rack': 4}")
    assert {"rack", "shell", "os"} <= set(site.call("grains.ls"))
    site.configure(disable_grains=["rack", "extra"])
    assert {"rack", "shell", "os"} & set(site.call("grains.ls")) == {"os"}


def test_a_disabled_returner_writes_nothing(site):
    file = site.work / "events"
    site.configure(disable_returners=["rawfile_json"], **{"rawfile_json.filename": str(file)})
    problem = call_returner(site.context(), "rawfile_json", "returner", [{}])
    assert (problem, file.exists()) == ("disable_returners disables it.", False)


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"disable_renders": ["jinja"]}, CompileError),
        ({"disable_pillars": ["cmd_json"], "ext_pillar": [{"cmd_json": "echo {}"}]}, PillarError),
        ({"disable_tops": ["ext_nodes"], "master_tops": {"ext_nodes": "true"}}, TreeError),
        ({"disable_sdbs": ["env"]}, ConfigError),
    ],
)
def test_a_run_that_needs_a_disabled_module_fails(site, settings, error):
    site.write("states/top.sls", "base: {'*': [main]}")
    site.write("states/main.sls", "a: test.nop")
    site.configure(**settings)
    with pytest.raises(error, match=r"disable_|master_tops"):
        site.call("state.apply")


def test_a_disabled_beacon_is_not_opened(site):
    from saltern.modules.beacons.loading import open_beacon

    site.configure(disable_beacons=["load"])
    with pytest.raises(UnknownFunctionError, match="the config disables it"):
        open_beacon(site.context(), "busy", [{"beacon_module": "load"}])


def test_the_whitelist_limits_what_a_tree_names_but_not_what_a_state_needs(site):
    site.configure(whitelist_modules=["state"])
    results = site.apply(
        """
        needs: {group.absent: [name: no-such-group]}
        names: {module.run: [name: test.ping]}
        guard: {test.nop: [onlyif: 'true']}
        """
    )
    assert [result["result"] for result in results.values()] == [True, False, False]

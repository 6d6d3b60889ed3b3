"""A misspelt guard, or argument that hides a secret, fails its state."""

import pytest

NEAR_MISSES = {
    "unless": ["unles", "Unless", "unlses", "not_if"],
    "onlyif": ["onlyf", "only_if", "only-if", "onlyIf"],
    "creates": ["create", "Creates"],
    "check_cmd": ["check_command", "checkcmd", "check_cmds"],
    "no_log": ["nolog", "no-log", "no_logs"],
    "show_changes": ["show_change", "showchanges", "shw_chnges"],
    "hide_output": ["hide_ouput"],
}


@pytest.mark.parametrize(("meant", "keys"), NEAR_MISSES.items())
def test_nothing_runs(site, meant, keys):
    ran = site.work / "ran"
    for key in keys:
        guard = {key: "x", "onlyif": f"touch {ran}"}
        for function in ("cmd.run", "test.nop"):
            result = site.state(function, f"touch {ran}", **guard)
            assert result["result"] is False
            assert result["comment"].endswith(f"Did you mean '{meant}'?")
    assert not ran.exists()


def test_neither_a_watch_nor_a_template_gets_past_it(site):
    results = site.apply(
        """
        edit: test.succeed_with_changes
        watcher: {cmd.wait: [name: touch @WORK@/a, watch: [edit], unles: 'true']}
        listener: {cmd.wait: [name: touch @WORK@/b, listen: [edit], unles: 'true']}
        file: {file.managed: [name: @WORK@/c, contents: x, template: jinja, show_change: false]}
    """.replace("@WORK@", str(site.work))
    )
    assert [name for name, result in results.items() if result["result"]] == ["edit"]
    assert list(site.work.iterdir()) == []


def test_real_and_other_stray_arguments_pass(site):
    assert site.state("file.managed", site.work / "f", create=False)["result"] is True
    result = site.state("file.directory", site.work, create=True, colour="x", checksum="y")
    assert (result["result"], len(result["warnings"])) == (True, 3)


def test_an_argument_of_the_function_that_is_called_passes(site):
    site.write("states/_modules/mine.py", "def make(create): return create")
    site.call("saltutil.sync_modules", refresh=False)
    assert site.state("module.run", "mine.make", create="it")["changes"] == {"ret": "it"}

"""Grains that hang, crash or cannot be used."""

import pytest
from support.driving import is_alive, until

from saltern.errors import ArgumentError, CommandError, IncompleteGrainsError
from saltern.minion import collecting_child

GRAIN = "import os, subprocess, time\ndef rack():\n    {}\n"
WORKING = "return {'rack': 7}"


def add_grain(site, body):
    site.write("states/_grains/dc.py", GRAIN.format(body))
    return site.call("saltutil.sync_grains")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("time.sleep(999)", "dc.rack did not finish within grains_timeout"),
        ("pass\ntime.sleep(999)", "Loading _grains/dc.py did not finish"),
        ("os.kill(os.getpid(), 9)", r"dc.rack crashed \(signal 9\)"),
        ("os._exit(3)", r"dc.rack crashed \(exit status 3\)"),
        ("return 1 / 0", "dc.rack failed: _grains/dc.py, line 3: ZeroDivisionError"),
        ("return (", "dc failed: .*line 3: SyntaxError"),
    ],
)
def test_a_faulty_grain_is_named_and_stops_states_until_it_is_mended(site, body, cause):
    add_grain(site, WORKING)
    site.configure(grains_timeout=1 if "sleep" in body else 20)
    site.write("states/_grains/dc.py", GRAIN.format(body))
    site.call("saltutil.sync_grains", refresh=False)
    ctx = site.context()
    with pytest.raises(IncompleteGrainsError, match=cause):
        ctx.call("state.single", "test.nop", "a")
    assert ctx.grains["rack"] == 7, "other functions get the last complete grains"
    site.configure(grains_timeout=20)
    assert add_grain(site, WORKING) == ["grains.dc"]
    assert site.state("test.nop", "a")["result"] is True


def test_the_commands_of_a_hung_grain_are_killed(site):
    site.configure(grains_timeout=1)
    add_grain(site, "subprocess.run('echo $$ > @WORK@/pid; exec sleep 999', shell=True)")
    assert until(lambda: not is_alive(int((site.work / "pid").read_text())))


def test_a_grain_cannot_take_all_memory(site, monkeypatch):
    monkeypatch.setattr(collecting_child, "MAX_MEMORY", 20 * 2**20)
    add_grain(site, "held = b'x' * 2**26; time.sleep(999)")
    with pytest.raises(IncompleteGrainsError, match=r"dc\.rack took more than 20 MiB"):
        site.call("saltutil.refresh_grains")


def test_a_hung_core_grain_is_named(site, monkeypatch):
    monkeypatch.setattr("saltern.grains.core._process", lambda: __import__("time").sleep(999))
    site.configure(grains_timeout=0.5)
    with pytest.raises(IncompleteGrainsError, match="core grains of the minion's user"):
        site.call("saltutil.refresh_grains")


def test_a_grain_that_has_never_worked_takes_nothing_away(site):
    add_grain(site, "return 1 / 0")
    assert site.state("test.nop", "a")["result"] is True


def test_a_broken_grains_file_leaves_commands_and_the_core_grains(site):
    site.write("conf/grains", "a: 1\nroles: [web\n")
    assert site.call("cmd.run", "echo hi") == "hi"
    assert site.context().grains["os_family"]
    with pytest.raises(IncompleteGrainsError, match="conf/grains, line"):
        site.call("pillar.items")


def test_syncing_mends_grains_from_the_environments_that_they_came_from(site):
    roots = {name: [str(site.root / name)] for name in ("base", "dev")}
    site.configure(file_roots=roots)
    site.write("base/top.sls", "dev: {'* and not I@a:1': [app]}")
    for body in (WORKING, "os._exit(1)", "return {'rack': 8}"):
        site.write("dev/_grains/dc.py", GRAIN.format(body))
        assert site.call("saltutil.sync_grains") == ["grains.dc"]
    assert site.call("grains.get", "rack") == 8


def nested(depth):
    value = 1
    for _ in range(depth):
        value = {"a": value}
    return value


@pytest.mark.parametrize("value", [nested(250), nested(5000), "\ud800"], ids=range(3))
def test_a_value_that_cannot_be_read_back_is_not_written(site, value):
    file = site.write("conf/grains", "role: web\n")
    with pytest.raises(ArgumentError, match="could not be read back"):
        site.context().function("grains.setvals").code(site.context(), {"deep": value})
    assert file.read_text() == "role: web\n"


def test_a_value_that_no_master_would_accept_is_not_written(site):
    site.configure(file_client="remote", master="127.0.0.1")
    with pytest.raises(ArgumentError, match="a master accepts 4194304"):
        site.call("grains.setval", "big", "x" * 2**22)
    assert not (site.config_dir / "grains").exists()


def test_a_change_that_cannot_take_effect_says_so(site):
    add_grain(site, "os._exit(1)")
    with pytest.raises(CommandError, match="stored, but is not in effect"):
        site.call("grains.setval", "a", 1)


def test_a_hung_mine_function_stops_no_other(site, monkeypatch):
    monkeypatch.setattr("saltern.modules.mine._FUNCTION_TIME_LIMIT", 0.3)
    with pytest.raises(CommandError, match=r"'test.sleep' failed: It took more than 0.3 s"):
        site.call("mine.update", mine_functions={"test.sleep": [999], "test.echo": ["hi"]})
    assert list(site.call("mine.get", "*", "test.echo").values()) == ["hi"]

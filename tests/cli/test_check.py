import argparse
from unittest.mock import Mock

import pytest

from saltern.cli import check
from saltern.errors import ArgumentError


@pytest.fixture
def run(site, capsys):
    def run(*words):
        parser = argparse.ArgumentParser()
        check.add_arguments(parser)
        status = check.run(parser.parse_args([str(site.root / "states"), *map(str, words)]))
        return status, capsys.readouterr().out

    return run


def test_a_sound_tree_passes_with_its_own_pillar_grains_and_python(site, run):
    site.write("pillar/top.sls", "base: {'G@role:web': [web]}")
    site.write("pillar/web.sls", "port: 80")
    site.write("states/top.sls", "base: {'*': [web]}")
    site.write("states/_states/own.py", "def thing(name):\n    pass\n")
    site.write("states/web.sls", "port-{{ pillar.port }}: own.thing")
    grains = site.write("grains", "role: web")
    assert run("--pillar", site.root / "pillar", "--grains", grains) == (
        0,
        "SLS files: 1, errors: 0, warnings: 0\n",
    )


def test_every_fault_is_listed_once(site, run):
    site.write("states/a.sls", "include: [common]\na: frob.nicate")
    site.write("states/b.sls", "include: [common]\nb: {module.run: [no.such: []]}")
    site.write("states/c.sls", "c: {file.symlink: [name: /c, colour: red]}")
    site.write("states/common.sls", "d: {test.nop: [require: [nowhere]]}")
    site.write("states/e.sls", "{% if false %}{{ salt['never.called']() }}{% endif %}{{ oops }}")
    status, output = run()
    assert status == 1
    for words in ("frob.nicate", "no.such", "'target'", "'colour'", "nowhere", "never.called"):
        assert words in output
    assert output.endswith("SLS files: 5, errors: 5, warnings: 2\n")


def test_a_misspelt_guard_is_an_error(site, run):
    site.write("states/a.sls", "a: {cmd.run: [unles: x]}\nb: {test.nop: [nolog: true]}")
    status, output = run()
    assert (status, "Did you mean 'unless'?" in output) == (1, True)
    assert output.endswith("errors: 2, warnings: 0\n")


def test_a_target_in_another_sls_is_an_error_only_if_the_top_file_omits_it(site, run):
    site.write("states/a.sls", "a: {test.nop: [require: [b]]}")
    site.write("states/b.sls", "b: test.nop")
    status, output = run()
    assert (status, "only together with 'b'" in output) == (0, True)
    assert run("--strict")[0] == 1
    site.write("states/top.sls", "base: {'*': [a]}")
    assert run()[0] == 1


def test_templates_change_nothing_unless_allowed(site, run):
    site.write("states/a.sls", "{% do salt['cmd.run']('touch @WORK@/ran') %}")
    assert "cmd.run" in run()[1]
    assert not (site.work / "ran").exists()
    run("--run-commands")
    assert (site.work / "ran").exists()


@pytest.mark.parametrize(
    "call",
    [
        "salt['test.cross_test']('file.touch', ['@WORK@/ran'])",
        "salt['slsutil.renderer'](string='{% do salt.file.touch(f) %}', f='@WORK@/ran')",
        "salt['file.find']('@WORK@', delete='f')",
    ],
)
def test_indirect_changes_are_not_made_either(site, run, call):
    site.write("work/kept", "")
    site.write("states/a.sls", f"{{% do {call} %}}")
    status, output = run()
    assert (status, "It was not run" in output) == (0, True)
    assert [each.name for each in site.work.iterdir()] == ["kept"]


def test_package_lists_are_read_and_not_refreshed(site, run, monkeypatch):
    manager = Mock(**{"upgrades.return_value": {"vim": "9"}})
    monkeypatch.setattr("saltern.modules.pkg.packages.open_manager", lambda ctx: manager)
    site.write(
        "states/a.sls", "{% do salt.test.assertion(salt.pkg.list_upgrades(refresh=True).vim) %}"
    )
    assert run("--strict")[0] == 0
    manager.refresh.assert_not_called()


def test_templates_get_real_answers_from_functions_that_read(site, run):
    site.write("work/five", "12345")
    site.write("states/map.yaml", "size: 5")
    site.write(
        "states/a.sls",
        """
        {% set size = salt['slsutil.renderer']('salt://map.yaml').size %}
        {% do salt['test.assertion'](salt['file.diskusage']('@WORK@') == size) %}
        """,
    )
    assert run("--strict") == (0, "SLS files: 1, errors: 0, warnings: 0\n")


@pytest.mark.parametrize(
    ("call", "status"),
    [
        ("salt['file.read']('@WORK@/absent')", 0),
        ("salt['net.facts']()", 0),
        ("salt['beacons.list']()", 0),
        ("salt['config.get']('absent', 'sdb://vault/key')", 0),
        ("salt['file.read']()", 1),
        ("salt['test.exception']('bad pillar')", 1),
        ("salt['test.raise_exception']('ValueError', 'bad pillar')", 1),
    ],
)
def test_what_this_host_lacks_is_a_warning_and_a_fault_of_the_tree_an_error(
    site, run, call, status
):
    site.write("states/a.sls", f"{{% do {call} %}}")
    found, output = run()
    assert found == status
    assert output.endswith(f"errors: {status}, warnings: {1 - status}\n")


def test_a_missing_folder_is_named(run):
    with pytest.raises(ArgumentError, match="absent is not a folder"):
        run("--pillar", "absent")

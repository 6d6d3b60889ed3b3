import argparse
import json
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


def test_a_platform_with_no_package_provider_is_an_error(site, run):
    site.write("states/a.sls", "vim: pkg.installed")
    assert run("--grains", site.write("grains", "os_family: Debian"))[0] == 0
    status, output = run("--grains", site.write("grains", "os_family: Plan9"))
    assert (status, "lacks the provider of pkg for Plan9" in output) == (1, True)


def test_a_template_engine_that_is_missing_is_an_error(site, run):
    site.write("states/t", "x")
    site.write("states/a.sls", "/a: {file.managed: [source: 'salt://t', template: cheetah]}")
    status, output = run()
    assert (status, "the renderer 'cheetah' is not available" in output) == (1, True)


@pytest.mark.parametrize(
    ("code", "errors", "warnings"),
    [
        ("import salt.utils.nothing", 1, 0),
        ("from salt.utils import nothing", 1, 0),
        ("from salt.utils.files import nothing", 1, 0),
        ("from salt.modules.file import nothing", 1, 0),
        ("def f():\n    import salt.utils.nothing", 0, 1),
        ("import salt.utils.files\ndef f():\n    salt.utils.files.nothing()", 0, 1),
        ("try:\n    import salt.utils.nothing\nexcept ImportError:\n    pass", 0, 0),
        ("from salt.modules.file import touch\nfrom salt.utils.files import fopen", 0, 0),
        ("def f(salt):\n    return salt.encode()", 0, 0),
    ],
)
def test_salt_names_that_are_not_served_are_found_without_a_call(site, run, code, errors, warnings):
    site.write("states/a.sls", "a: test.nop")
    site.write("states/_modules/own.py", code)
    assert run()[1].endswith(f"errors: {errors}, warnings: {warnings}\n")


def test_a_missing_function_names_its_extension_here_and_at_run_time(site, run):
    site.write("states/a.sls", "a: pagerduty.create_event")
    assert "The extension saltext-pagerduty has it." in run()[1]
    assert "saltext-pagerduty" in site.run("pagerduty.create_event").value
    assert "saltext-pagerduty" in str(site.run("state.apply", "a").value)


def test_a_template_variable_is_not_a_stray_argument(site, run):
    site.write("states/t", "{{ port }}")
    sls = "@WORK@/a: {file.managed: [source: 'salt://t', template: jinja, port: 80, mdoe: 600]}"
    (result,) = site.apply(sls).values()
    assert [each.split()[0] for each in result["warnings"]] == ["'mdoe'"]
    output = run()[1]
    assert "'mdoe' is not" in output and output.endswith("errors: 0, warnings: 1\n")


@pytest.mark.parametrize(
    "target", ["db1", "db*", "L@db1,db2", "G@role:db and not web*", "E@(db|sql).*", "N@db"]
)
def test_an_sls_is_compiled_with_the_pillar_of_its_own_hosts(site, run, target):
    site.configure(nodegroups={"db": ["db1", "db2"]})
    for tree in ("states", "pillar"):
        site.write(f"{tree}/top.sls", f"base: {{'{target}': [db]}}")
    site.write("pillar/db.sls", "db: {port: 5432}")
    site.write("states/db.sls", "port-{{ pillar.db.port }}: test.nop")
    assert run("-c", site.config_dir) == (0, "SLS files: 1, errors: 0, warnings: 0\n")
    site.write("states/db.sls", "port-{{ pillar.db.port }}: frob.nicate")
    status, output = run("-c", site.config_dir)
    assert (status, "'frob.nicate' is not available" in output) == (1, True)


def test_missing_pillar_is_an_error_only_if_it_is_known_whose_it_is(site, run):
    site.write("states/db.sls", "port-{{ pillar.db.port }}: test.nop")
    status, output = run("--pillar", site.root / "pillar")
    assert (status, "Not checked: it needs pillar" in output) == (0, True)
    site.write("states/top.sls", "base: {db1: [db]}")
    assert run("--pillar", site.root / "pillar")[0] == 1


def test_several_roots_make_one_tree(site, run):
    site.write("states/a.sls", "include: [b]")
    site.write("formula/b.sls", "{{ pillar.id }}: test.nop")
    site.write("pillar/top.sls", "base: {'*': [more]}")
    site.write("private/more.sls", "id: b")
    pillars = ("--pillar", site.root / "pillar", "--pillar", site.root / "private")
    assert run(site.root / "formula", *pillars) == (0, "SLS files: 2, errors: 0, warnings: 0\n")


def test_a_masters_config_gives_environments_nodegroups_and_ext_pillar(site, capsys):
    site.write("states/top.sls", "base: {'N@all': [a], 'N@typo': [a]}\ndev: {'*': [b]}")
    site.write("states/a.sls", "{{ pillar.outside }}: test.nop")
    site.write("dev/b.sls", "b: frob.nicate")
    site.write("pillar/top.sls", "base: {'N@all': []}")
    settings = {
        "root_dir": str(site.root / "master"),
        "file_roots": {"base": [str(site.root / "states")], "dev": [str(site.root / "dev")]},
        "pillar_roots": {"base": [str(site.root / "pillar")]},
        "ext_pillar": [{"cmd_yaml": "echo 'outside: a'"}],
    }

    def report(**more):
        site.write("conf/master", json.dumps(settings | more))
        parser = argparse.ArgumentParser()
        check.add_arguments(parser)
        assert check.run(parser.parse_args(["-c", str(site.config_dir)])) == 1
        return capsys.readouterr().out

    output = report(nodegroups={"all": "*"})
    assert "In SLS 'dev:b'" in output and "'N@typo' matches no minion" in output
    assert output.endswith("SLS files: 2, errors: 1, warnings: 1\n")
    assert "Pillar does not render" in (output := report()) and "'all'" in output
    assert not (site.root / "master").exists()


def test_a_module_that_declines_to_load_here_may_load_on_a_minion(site, run):
    site.write("states/_states/frob.py", "def __virtual__():\n    return False, 'no frobctl'")
    site.write("states/a.sls", "a: frob.nicate")
    status, output = run()
    assert (status, "no frobctl" in output) == (0, True)

import argparse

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
    site.write("states/c.sls", "c: {file.symlink: [colour: red]}")
    site.write("states/common.sls", "d: {test.nop: [require: [nowhere]]}")
    site.write("states/e.sls", "{% if false %}{{ salt['never.called']() }}{% endif %}{{ oops }}")
    status, output = run()
    assert status == 1
    for words in ("frob.nicate", "no.such", "'target'", "'colour'", "nowhere", "never.called"):
        assert words in output
    assert output.endswith("SLS files: 5, errors: 5, warnings: 2\n")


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


def test_a_missing_folder_is_named(run):
    with pytest.raises(ArgumentError, match="absent is not a folder"):
        run("--pillar", "absent")

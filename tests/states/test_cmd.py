"""The `cmd.*` states. The `cmd-*` conformance cases compare the rest with Salt."""

import pytest

OWN_CMD = """
    def run_all(cmd, **kwargs):
        return {"retcode": 0, "stdout": f"own {cmd} {kwargs}"}

    def script(source, **kwargs):
        return {"retcode": 0, "stdout": f"own {source} {kwargs['args']} {kwargs['saltenv']}"}
"""


def test_a_trees_own_cmd_module_runs_the_command(site):
    site.write("states/_modules/cmd.py", OWN_CMD)
    site.call("saltutil.sync_modules", refresh=False)
    ran = site.state("cmd.run", "false", stdin="yes")["changes"]
    assert ran["stdout"] == "own false {'python_shell': True, 'stdin': 'yes'}"
    ran = site.state("cmd.script", "salt://x.sh --all")["changes"]
    assert ran["stdout"] == "own salt://x.sh --all base"


@pytest.mark.parametrize(
    ("name", "arguments", "result", "stdout"),
    [
        ("cat; echo $A", {"stdin": "in ", "env": [{"A": 1}]}, True, "in 1"),
        ("echo \udcff | wc -c", {"env": {"A": "\udcff"}}, True, "2"),
        ("echo a b; exit 3", {"success_stdout": ["a b"]}, True, "a b"),
        ("exit 3", {"success_retcodes": "2, 3"}, True, ""),
        ("exit 3", {"success_retcodes": 2}, False, ""),
        ("sleep 60", {"timeout": 0.05, "ignore_timeout": True, "hide_output": True}, True, ""),
        ("sleep 60", {"timeout": 0.05}, False, "sleep 60 : Timed out after 0.05 seconds"),
        ("pwd", {"cwd": "{{ '/' }}", "template": "jinja"}, True, "/"),
    ],
)
def test_arguments_reach_the_command(site, name, arguments, result, stdout):
    outcome = site.state("cmd.run", name, **arguments)
    assert (outcome["result"], outcome["changes"]["stdout"]) == (result, stdout)


def test_only_a_real_run_needs_the_folder_and_the_script(site):
    for function, arguments, words in [
        ("cmd.run", {"cwd": "/no/folder"}, '"/no/folder" is not available'),
        ("cmd.script", {"source": "salt://none.sh"}, "Unable to cache script salt://none.sh"),
    ]:
        assert site.state(function, "true", test=True, **arguments)["result"] is None
        outcome = site.state(function, "true", **arguments)
        assert (outcome["result"], words in outcome["comment"]) == (False, True)


@pytest.mark.parametrize(("answer", "result"), [("yes", None), ("no", True)])
def test_a_dry_run_asks_the_test_command(site, answer, result):
    stateful = [{"test_name": f"echo changed={answer} comment=asked"}]
    outcome = site.state("cmd.run", f"touch {site.work}/ran", stateful=stateful, test=True)
    assert (outcome["result"], outcome["comment"]) == (result, "asked")
    assert not (site.work / "ran").exists()

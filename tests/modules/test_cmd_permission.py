"""Restricting commands. The `cmd-permission` conformance case pins the rest."""

import pytest

from saltern.config.loading import ignored_key_warnings, load_minion
from saltern.registry.context import JobInfo
from saltern.registry.running import run_function


def run_job(site, function, *args, **kwargs):
    ctx = site.context()
    ctx.job = JobInfo("1", function)
    return run_function(ctx, function, args, kwargs)


@pytest.mark.parametrize(
    "job",
    [
        ("cmd.script", "salt://touch.sh"),
        ("cmd.exec_code", "sh", "touch {made}"),
        ("cmd.run_bg", "touch {made}"),
        ("state.single", "cmd.run", "touch {made}"),
    ],
)
def test_no_way_of_asking_passes_the_whitelist(site, job):
    made = site.work / "made"
    site.write("states/touch.sh", f"touch {made}")
    site.configure(grains={"cmd_whitelist_glob": "echo *"})
    returned = run_job(site, *(word.format(made=made) for word in job))
    assert "is not permitted" in str(returned.value)
    assert returned.retcode and not made.exists()


def test_a_list_in_the_minions_config_holds(site, tmp_path):
    (tmp_path / "minion").write_text("cmd_whitelist_glob: ['echo yes']")
    config = load_minion(str(tmp_path))
    assert ignored_key_warnings(config) == []
    site.configure(**config.raw)
    assert run_job(site, "cmd.run", "echo yes").value == "yes"
    assert "is not permitted" in run_job(site, "cmd.run", "echo no").value


def test_broken_pillar_leaves_commands_and_the_grains_limits_working(site):
    site.write("pillar/top.sls", "base: {'*': [missing]}")
    site.configure(grains={"cmd_blacklist_glob": ["echo no*"]})
    assert run_job(site, "cmd.run", "echo yes").value == "yes"
    assert "is not permitted" in run_job(site, "cmd.run", "echo no").value


def test_pillars_lists_hold_while_it_is_broken(site):
    site.write("pillar/top.sls", "base: {'*': [limits]}")
    for pillar in ("cmd_whitelist_glob: ['echo yes']", "broken: ["):
        site.write("pillar/limits.sls", pillar)
        assert run_job(site, "cmd.run", "echo yes").value == "yes"
        assert "is not permitted" in run_job(site, "cmd.run", "echo no").value
    for pillar in ("lifted: true", "broken: ["):
        site.write("pillar/limits.sls", pillar)
        assert run_job(site, "cmd.run", "echo no").value == "no"


def test_a_job_that_a_users_function_forwards_is_restricted(site):
    site.write(
        "states/_modules/own.py",
        "def run(line, **kwargs):\n    return __salt__['cmd.run'](line, **kwargs)",
    )
    site.call("saltutil.sync_modules", refresh=False)
    site.configure(cmd_whitelist_glob=["echo yes* | tr *"])
    assert run_job(site, "own.run", "echo yes | tr y Y").value == "Yes"
    assert "is not permitted" in run_job(site, "own.run", "echo no").value


@pytest.mark.parametrize(
    "rest",
    ["; touch {}", "&& touch {}", "| tee {}", "> {}", "$(touch {})", "`touch {}`", "\ntouch {}"],
)
def test_a_wildcard_admits_no_second_command(site, rest):
    made = site.work / "made"
    text = f"a {rest.format(made)}"
    site.configure(cmd_whitelist_glob=["echo *"])
    assert "is not permitted" in run_job(site, "cmd.run", f"echo {text}").value
    assert run_job(site, "cmd.run", f"echo '{text}'", python_shell=False).value == text
    assert not made.exists()


@pytest.mark.parametrize("line", [" echo no", "true; echo no", "true $(echo no)", "echo a | cat"])
def test_the_blacklist_applies_to_each_command_of_a_line(site, line):
    site.configure(cmd_blacklist_glob=["echo no*", "*| cat"], cmd_whitelist_glob=["*"])
    assert "is not permitted" in run_job(site, "cmd.run", line).value
    assert run_job(site, "cmd.run", "true; echo yes").value == "yes"

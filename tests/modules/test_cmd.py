import os
import time

import pytest

from saltern.errors import ArgumentError, CommandError
from saltern.registry.context import JobInfo
from saltern.registry.running import run_function


def as_job(site, function, *args, **kwargs):
    ctx = site.context()
    ctx.job = JobInfo(function=function)
    return run_function(ctx, function, args, kwargs)


def test_only_the_jobs_own_command_gets_a_shell_unasked(site):
    assert as_job(site, "cmd.run", "echo a | tr a b").value == "b"
    assert site.call("cmd.run", "echo a | tr a b") == "a | tr a b"
    assert site.call("cmd.shell", "echo a | tr a b") == "b"


def test_a_list_of_words_never_meets_a_shell(site):
    assert as_job(site, "cmd.run", ["echo", "$HOME; id", 5]).value == "$HOME; id 5"


def test_a_failing_command_in_a_template_or_guard_does_not_fail_the_job(site):
    site.write(
        "states/main.sls",
        """\
        status-{{ salt['cmd.retcode']('false') }}:
          test.nop:
            - unless: exit 1
        """,
    )
    assert as_job(site, "state.show_sls", "main").retcode == 0
    assert as_job(site, "state.apply", "main").retcode == 0


def test_a_function_guard_goes_by_the_commands_status(site):
    guard = [{"fun": "cmd.shell", "args": ["echo words; exit 1"]}]
    assert site.state("test.succeed_with_changes", "x", onlyif=guard)["changes"] == {}


def test_a_timeout_keeps_the_output_so_far(site):
    ran = site.call("cmd.run_all", "echo partial; sleep 60", python_shell=True, timeout=0.5)
    assert ran["retcode"] == 1
    assert ran["stdout"].endswith("Timed out after 0.5 seconds\npartial")


def test_raise_err(site):
    with pytest.raises(CommandError, match="why"):
        site.call("cmd.shell", "echo why; exit 1", raise_err=True)


def test_hidden_output_stays_out_of_the_log(site, caplog):
    site.call("cmd.shell", "echo hunter2; exit 1", hide_output=True)
    assert "return code: 1" in caplog.text
    assert "hunter2" not in caplog.text


def test_a_stray_argument_gets_a_warning(site, caplog):
    assert site.call("cmd.run", "echo a", runsa="bob") == "a"
    assert "Did you mean 'runas'" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"cmd": "echo 'open"}, "No closing quotation"),
        ({"cmd": {"a": 1}}, "text or a list"),
        ({"env": "A=1"}, "'env'"),
        ({"umask": "089"}, "Invalid umask"),
        ({"success_retcodes": "x"}, "integers"),
        ({"output_encoding": "hex"}, "output_encoding"),
        ({"shell": "/no/shell"}, "/no/shell"),
        ({"root": "/srv"}, "root"),
    ],
)
def test_bad_arguments_are_named(site, arguments, words):
    with pytest.raises((ArgumentError, CommandError), match=words):
        site.call("cmd.run", **{"cmd": "true"} | arguments)


def test_a_script_is_private_and_leaves_nothing_behind(site):
    site.write("states/s.sh", 'stat -c %a "$0"; echo "$1"')
    ran = site.call("cmd.script", "salt://s.sh", ["$HOME; id"], str(site.work))
    assert ran["stdout"] == "500\n$HOME; id"
    assert not list(site.work.iterdir())


def test_a_background_script_runs_and_then_removes_itself(site):
    site.write("states/s.sh", "#!/bin/sh\ntouch ran\n")
    site.call("cmd.script", "salt://s.sh", cwd=str(site.work), bg=True)
    deadline = time.monotonic() + 30
    while [path.name for path in site.work.iterdir()] != ["ran"]:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_missing_script_fails_the_job(site):
    returned = as_job(site, "cmd.script", "salt://nothing.sh")
    assert (returned.retcode, returned.value["cache_error"]) == (1, True)


def test_finding_programs(site):
    assert site.call("cmd.which_bin", ["no-such-tool", "sh"]) == site.call("cmd.which", "sh")
    assert site.call("cmd.has_exec", "sh")
    assert not site.call("cmd.has_exec", "no-such-tool")


def test_a_dry_run_of_the_state_runs_nothing(site):
    result = site.state("cmd.run", "touch ran", cwd=str(site.work), test=True)
    assert result["result"] is None
    assert not list(site.work.iterdir())


def test_a_one_line_stateful_report_is_not_left_in_stdout(site):
    changes = site.state("cmd.run", "echo changed=yes url=a?b=c", stateful=True)["changes"]
    assert (changes["url"], changes["stdout"]) == ("a?b=c", "")


@pytest.mark.system
def test_a_states_runas_covers_the_commands_run_for_it(site):
    result = site.state("module.run", "x", runas="nobody", **{"cmd.run": ["id -un"]})
    assert result["changes"] == {"cmd.run": "nobody"}
    site.write("states/s.sh", "#!/bin/sh\nid -un\n")
    assert site.state("cmd.script", "salt://s.sh", runas="nobody")["changes"]["stdout"] == "nobody"


def test_each_function_gives_its_part_of_the_outcome(site):
    line = ["sh", "-c", "echo out; echo err >&2; exit 3"]
    assert site.call("cmd.run_stdout", line) == "out"
    assert site.call("cmd.run_stderr", line) == "err"
    assert site.call("cmd.retcode", line) == 3
    site.write("states/s.sh", "exit {{ 2 + 2 }}")
    assert site.call("cmd.script_retcode", "salt://s.sh") == 4
    ran = site.call("cmd.exec_code_all", "sh", 'echo "$1"; exit 5', args="a b")
    assert (ran["stdout"], ran["retcode"]) == ("a b", 5)


def test_shells_are_listed_without_comments(site):
    shells = site.call("cmd.shells")
    assert "/bin/sh" in shells and all(shell.startswith("/") for shell in shells)


def test_a_text_goes_to_a_terminal_and_nowhere_else(site):
    controller, terminal = os.openpty()
    with open(controller, "rb", buffering=0) as screen, open(terminal, "wb"):
        device = os.ttyname(terminal).removeprefix("/dev/").replace("/", "")
        assert "Success" in site.call("cmd.tty", device, "hello")
        assert screen.read(5) == b"hello"
    assert "not a valid TTY" in site.call("cmd.tty", "tty/../null", "hello")["Error"]

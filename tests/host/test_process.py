import grp
import os
import pwd
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from saltern.errors import CommandError
from saltern.host.process import run, start, which


def sh(script, **options):
    return run(["sh", "-c", script], **options)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_streams_and_status_come_back():
    done = sh("echo out; echo err >/dev/stderr; exit 3")
    assert (done.retcode, done.stdout, done.stderr) == (3, "out\n", "err\n")
    assert sh("echo a; echo b >&2", merge_stderr=True).stdout == "a\nb\n"


def test_folder_environment_and_umask_apply_to_the_command_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("KEPT", "k")
    monkeypatch.setenv("NOTIFY_SOCKET", "/run/notify")
    script = 'echo "$PWD $KEPT $ADDED $NOTIFY_SOCKET"; umask'
    done = sh(script, cwd=str(tmp_path), env={"ADDED": "a"}, umask=0o77)
    assert done.stdout.split() == [str(tmp_path), "k", "a", "0077"]
    assert run(["env"], clean_env=True, env={"A": "1"}).stdout == "A=1\n"
    assert "ADDED" not in os.environ


def test_input_is_empty_unless_given():
    assert sh("readlink /proc/self/fd/0").stdout == "/dev/null\n"


def test_large_input_and_output_do_not_deadlock():
    text = "line\n" * 500_000
    assert run(["cat"], stdin=text).stdout == text
    assert run(["true"], stdin=text).retcode == 0


def test_bytes_that_are_not_utf8():
    assert run(["cat"], stdin=b"a\xff").stdout == "a\ufffd"
    assert run(["cat"], stdin="a\udcff", errors="surrogateescape").stdout == "a\udcff"


@pytest.mark.parametrize(
    ("argv", "options", "words"),
    [
        (["no-such-program"], {}, "'no-such-program': No such file"),
        (["true"], {"cwd": "/no/such/folder"}, "/no/such/folder"),
        (["echo", "a\0"], {}, "null"),
        ([], {}, "empty"),
        (["true"], {"runas": "no-such-user"}, "User 'no-such-user'"),
        (["true"], {"group": "no-such-group"}, "Group 'no-such-group'"),
        (["sh", "-c", "echo why >&2; exit 2"], {"check": True}, "status 2: why"),
        (["sleep", "60"], {"check": True, "timeout": 0.05}, "timed out"),
    ],
)
def test_failures_name_their_cause(argv, options, words):
    with pytest.raises(CommandError, match=words):
        run(argv, **options)


def test_a_timeout_kills_children_orphans_and_new_sessions():
    done = sh(
        "sleep 60 & echo $!; (sleep 60 >/dev/null 2>&1 & echo $!); setsid sleep 60 & echo $!; wait",
        timeout=1,
    )
    pids = [int(word) for word in done.stdout.split()]
    assert done.timed_out
    assert len(pids) == 3
    wait_until(lambda: all(map(is_gone, pids)))


def test_a_timeout_holds_after_the_command_closes_its_output():
    assert sh("exec sleep 60 >&- 2>&-", timeout=0.1).timed_out


@pytest.mark.parametrize("timeout", [None, 60])
def test_a_child_left_holding_the_pipe_neither_blocks_nor_dies(tmp_path, timeout):
    script = "(until [ -e go ]; do sleep 0.05; done; echo more; echo more; touch done) & echo first"
    try:
        assert sh(script, cwd=str(tmp_path), timeout=timeout).stdout == "first\n"
    finally:
        (tmp_path / "go").touch()
    wait_until((tmp_path / "done").exists)


@pytest.mark.parametrize("timeout", [None, 60])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_signalling_the_job_ends_its_command(tmp_path, timeout, number):
    note = tmp_path / "pid"
    command = ["sh", "-c", "sleep 60 & echo $! > draft; mv draft pid; wait"]
    code = f"from saltern.host.process import run; run({command}, timeout={timeout})"
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, process_group=0) as job:
        try:
            wait_until(note.exists)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(job.pid, number)
    wait_until(lambda: is_gone(int(note.read_text())))


def test_start_does_not_wait():
    pid = start(["sleep", "60"])
    assert not is_gone(pid)
    os.kill(pid, signal.SIGKILL)


def test_which_looks_beyond_path_but_not_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "local-tool").touch(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    assert which("sh").endswith("/sh")
    assert which("local-tool") is None
    assert which("./local-tool") == "./local-tool"


@pytest.mark.system
def test_runas_takes_on_the_users_groups_and_environment():
    account = pwd.getpwnam("nobody")
    done = sh('id -u; id -G; echo "$USER $HOME $A"', runas="nobody", cwd="/", env={"A": "1"})
    wanted = [str(account.pw_uid), str(account.pw_gid), f"nobody {account.pw_dir} 1"]
    assert done.stdout.splitlines() == wanted
    done = sh("id -g", runas="nobody", group="daemon", cwd="/")
    assert int(done.stdout) == grp.getgrnam("daemon").gr_gid

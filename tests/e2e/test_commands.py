import contextlib
import os
import pty
import select

import pytest
from support.driving import Latch, new_fleet, plain, started, until

COMMANDS = ["salt", "salt-call", "salt-cp", "salt-key", "salt-master", "salt-minion", "salt-run"]


@pytest.fixture(scope="module")
def shared():
    with new_fleet() as fleet:
        master = fleet.master()
        master.write_pillar("top.sls", "base: {'*': [main]}")
        master.write_pillar("main.sls", "owner: {{ grains.id }}")
        master.write_state("hello.sls", "hello: test.succeed_with_changes")
        minion = fleet.minion("web1", master)
        master.wait_for(["web1"])
        yield master, minion


@pytest.fixture
def master(shared):
    return shared[0]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_and_version(fleet, command):
    assert fleet.cli(command, "--help").stdout.startswith(f"Usage: {command} ")
    assert fleet.cli(command, "--version").stdout.startswith(f"{command} 3008")


def test_the_versions_report(fleet):
    assert "ZeroMQ: " in fleet.cli("salt", "--versions-report").stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["salt", "*", "test.ping"], "The master is not running"),
        (["salt-cp", "*", __file__, "/nowhere"], "The master is not running"),
        (["salt-run", "manage.up"], "The master is not running"),
        (["salt", "*"], "name a target and a function"),
        (["salt", "*", "test.ping,test.echo", "--async"], "cannot be --async"),
        (["salt", "*", "test.ping", "-T"], "need a back end"),
        (["salt", "*", "test.ping", "-t", "-1"], "timeout: expected"),
        (["salt", "*", "test.ping", "-l", "loud"], "log_level: expected one of"),
        (["salt", "*", "test.ping", "--queue-for", "soon"], "--queue-for takes a time"),
        (["salt", "*", "test.ping", "--batch-wait", "nan"], "--batch-wait takes"),
        (["salt", "*", "test.ping", "-b", "1", "--async"], "cannot be --async"),
        (["salt", "*", "test.ping", "--out", "jsno"], "jsno"),
        (["salt", "*", "test.ping", "--out-file", "no/such/file"], "No such file"),
        (["salt-cp", "*", "absent", "/nowhere"], "No such file"),
        (["salt-cp", "*", os.devnull, "/nowhere"], "neither a file nor a folder"),
        (["salt-cp", "*", __file__, "relative"], "absolute path"),
    ],
)
def test_a_mistake_gets_a_clear_line(fleet, arguments, words):
    result = plain(fleet.master(start=False), *arguments)
    assert result.returncode and words in result.stderr.partition("\n")[0]
    assert result.stderr.count("\n") <= 2


def test_a_daemon_warns_of_unknown_keys_and_refuses_bad_values(fleet):
    master = fleet.master(config={"auto_acept": True})
    assert master.logged("'auto_acept' has no effect") == 1
    assert master.logged("Did you mean 'auto_accept'?")
    for key, value in (("master_port", "high"), ("log_fmt_console", "%(colour)s")):
        minion = fleet.minion(key, master, {key: value}, start=False)
        result = plain(minion, "salt-minion")
        assert result.returncode == 2
        assert result.stderr.startswith(f"{minion.config_dir}/minion: {key}: expected")


@pytest.mark.parametrize("name", ["web1", "lone"], ids=["with a daemon", "without"])
def test_salt_call_uses_the_master_and_leaves_a_record(shared, name):
    master, minion = shared
    if name == "lone":
        minion = master.fleet.minion(name, master, start=False)
    assert minion.call("pillar.get", "owner").data == {"local": name}
    applied = plain(minion, "salt-call", "state.apply", "hello")
    assert applied.returncode == 0 and "Succeeded: 1 (changed=1)" in applied.stdout
    assert minion.call("cmd.run", "exit 7").returncode == 1
    assert minion.call("--retcode-passthrough", "cmd.run", "exit 7").returncode == 7
    search = (f"search_target={name}", "search_function=state.apply")
    until(lambda: master.run("jobs.list_jobs", *search).data)
    if name == "lone":
        master.key("-d", name, "-y")


@pytest.mark.parametrize("with_daemon", [False, True])
def test_salt_call_without_its_master(fleet, with_daemon):
    minion = fleet.minion("web1", fleet.master(start=False), start=with_daemon)
    until(lambda: not with_daemon or "No link" in minion.log())
    result = minion.call("pillar.items")
    assert result.returncode == 1 and result.stdout == ""
    assert result.stderr.endswith("Connection refused\n") and result.stderr.count("\n") == 1
    assert minion.call("--local", "test.ping").data == {"local": True}


def test_salt_cp_copies_files_and_folders(master, tmp_path):
    source, content = tmp_path / "source", os.urandom(2**20 + 1)
    (source / "empty").mkdir(parents=True)
    (source / "large").write_bytes(content)
    (source / "large").chmod(0o750)
    (source / "nothing").touch()
    assert plain(master, "salt-cp", "web1", str(source), f"{tmp_path}/to").returncode == 0
    copy = tmp_path / "to/source"
    assert (copy / "large").read_bytes() == content and (copy / "empty").is_dir()
    assert (copy / "large").stat().st_mode & 0o777 == 0o750

    result = plain(master, "salt-cp", "-L", "web1,typo", f"{source}/nothing", f"{copy}/large")
    assert result.returncode == 1 and "No accepted minion" in result.stdout
    assert (copy / "large").read_bytes() == b""
    assert plain(master, "salt-cp", "web1", f"{source}/large", f"{copy}/large/x").returncode == 1
    (source / "loop").symlink_to(source)
    assert "above it" in plain(master, "salt-cp", "web1", str(source), str(copy)).stderr


def test_a_minions_control_characters_never_reach_the_output(master):
    for outputter in ("nested", "txt", "json", "yaml", "raw", "highstate"):
        shown = plain(master, "salt", "-t30", "web1", "test.echo", "a\x1b[2Jb", "--out", outputter)
        assert "[2Jb" in shown.stdout and "\x1b" not in shown.text


@pytest.mark.parametrize("batch", [[], ["-b", "1"]])
def test_a_terminal_shows_progress_and_gets_its_cursor_back(master, tmp_path, batch):
    latch, screen = Latch(tmp_path), bytearray()
    master.write_state(
        "slow.sls", f"first: test.nop\nsecond: {{cmd.run: [name: '{latch.command}']}}"
    )
    ours, theirs = pty.openpty()

    def shows(text):
        with contextlib.suppress(OSError):
            while select.select([ours], [], [], 0)[0]:
                screen.extend(os.read(ours, 65536))
        return text in screen

    terminal = {"stdout": theirs, "stderr": theirs, "env": {"TERM": "xterm", "PATH": os.defpath}}
    with started(master, "salt", "-t30", "web1", "state.apply", "slow", *batch, **terminal) as salt:
        os.close(theirs)
        until(lambda: shows(b"0 of 1 returned") and shows(b"1/2"))
        latch.release()
        until(lambda: shows(b"Total states run") and salt.poll() == 0)
        assert shows(b"\x1b[0;32m") and screen.rfind(b"\x1b[?25h") > screen.rfind(b"\x1b[?25l")
    os.close(ours)


def test_a_strict_c_locale_changes_no_text(fleet):
    fleet.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    master = fleet.master()
    fleet.minion("web1", master)
    master.wait_for(["web1"])
    assert master.salt("web1", "cmd.run", "echo Grüße").data == {"web1": "Grüße"}

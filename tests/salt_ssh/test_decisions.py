"""Framing, rosters, the Saltfile and the checks on a host's folder, with no connection."""

import os
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from support.fleet import write

from saltern.cli.command import Parser
from saltern.cli.command_line import read_command_line
from saltern.config import load_master
from saltern.errors import ConfigError, LinkError, TargetError
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result, new_jid
from saltern.ssh.archives import archive_of
from saltern.ssh.causes import HostError, explain
from saltern.ssh.openssh import ssh_command
from saltern.ssh.protocol import Framing, FromHost, Printed, marker_of
from saltern.ssh.remote.enrolment import UNIT
from saltern.ssh.remote.folder import Folder
from saltern.ssh.remote.job_files import RunningJob, read_job_files
from saltern.ssh.roster import select
from saltern.ssh.roster.entry import read_entry
from saltern.ssh.runtimes import own_libraries
from saltern.ssh.survey import read_survey

FRAMING = Framing(marker_of("0123456789abcdef"))


@pytest.fixture
def configure(tmp_path):
    def load(text="", **settings):
        (tmp_path / "roster").write_text(text)
        return load_master(str(tmp_path), root_dir=str(tmp_path), **settings)

    return load


@settings(max_examples=30)
@given(st.lists(st.tuples(st.binary(max_size=40), st.text(max_size=40))), st.integers(1, 60))
def test_frames_survive_noise_and_any_split(parts, step):
    stream = b"".join(noise + FRAMING.frame(Printed(text)) for noise, text in parts)
    buffer, found = bytearray(), []
    for start in range(0, len(stream), step):
        buffer += stream[start : start + step]
        while message := FRAMING.take(buffer, FromHost):
            found.append(message.text)
    assert found == [text for _, text in parts]


def test_noise_inside_a_frame_and_another_version_are_errors():
    frame = FRAMING.frame(Printed("some text"))
    with pytest.raises(LinkError, match="damaged"):
        FRAMING.take(bytearray(frame[:-4] + b"you have mail" + frame[-4:]), FromHost)
    with pytest.raises(LinkError, match="version 2"):
        FRAMING.take(bytearray(frame.replace(b"f\x01", b"f\x02", 1)), FromHost)


ROSTER = (
    "\ufeff{% for n in (1, 2) %}\r\nweb{{ n }}: 10.0.0.{{ n }}\r\n{% endfor %}\r\ndb1:\r\n7: seven"
)


@pytest.mark.parametrize(
    ("target", "kind", "ids"),
    [
        ("web*", "glob", ["web1", "web2"]),
        ("7", "glob", ["7"]),
        ("nobody", "glob", []),
        (r"(web|db)1", "pcre", ["web1", "db1"]),
        (["db1", "gone"], "list", ["db1", "gone"]),
        ("first", "nodegroup", ["web1", "db1"]),
        ("listed", "nodegroup", ["web2", "db1"]),
        ("web* and not web2", "compound", ["web1"]),
    ],
)
def test_targets_choose_from_a_rendered_roster(configure, target, kind, ids):
    config = configure(
        ROSTER, nodegroups={"first": "*1"}, ssh_list_nodegroups={"listed": "web2,db1"}
    )
    assert list(select(config, target, kind)) == ids


def test_a_target_that_needs_grains_is_refused(configure):
    with pytest.raises(TargetError, match="cannot know their grains"):
        select(configure(ROSTER), "not G@role:db", "compound")


@pytest.mark.parametrize(
    "text", ["a:\n  passwd: hunter2\n b: [", "a: {passwd: hunter2}\n{{ x.y }}"]
)
def test_a_broken_roster_is_not_quoted(configure, text):
    with pytest.raises(ConfigError, match="roster, line") as caught:
        select(configure(text), "*", "glob")
    assert "hunter2" not in str(caught.value)


def test_an_entry_outranks_the_defaults_and_those_the_settings(configure):
    defaults = {"user": "b", "port": "2200", "minion_opts": {"x": 1}}
    config = configure(roster_defaults=defaults, ssh_user="c", ssh_port=1, ssh_sudo=True)
    host = read_entry("web1", {"user": "a", "passwd": 1234, "minion_opts": {"y": 2}}, config)
    assert (host.host, host.user, host.port, host.sudo) == ("web1", "a", 2200, True)
    assert (host.passwd, host.minion_opts) == ("1234", {"x": 1, "y": 2})


@pytest.mark.parametrize(
    ("name", "entry", "cause"),
    [
        ("a b", {}, "id may hold"),
        ("a", ["x"], "host name or a mapping"),
        ("a", {"host": "-oProxyCommand=true"}, "'host' holds a character"),
        ("a", {"host": "$(true)"}, "'host' holds a character"),
        ("a", {"user": "a;b"}, "'user' holds a character"),
        ("a", {"passwd": "two\nlines"}, "'passwd' holds a character"),
        ("a", {"port": "ssh"}, "'port' is wrong"),
        ("a", {"priv": "/nowhere/key"}, "/nowhere/key is missing"),
        ("a", {"minion_opts": {"sudo_user": "x"}}, "restricts access"),
    ],
)
def test_a_bad_entry_names_its_fault(configure, name, entry, cause):
    with pytest.raises(ConfigError, match=cause):
        read_entry(name, entry, configure())


def effective(host, config):
    """What OpenSSH makes of the command line."""
    ssh, *words = ssh_command(host, config)
    lines = subprocess.check_output([ssh, "-G", *words], text=True).splitlines()
    return dict(line.split(" ", 1) for line in lines)


def test_openssh_reads_the_values_as_meant(configure, tmp_path):
    key = write(tmp_path / 'my "key"', "")
    config = configure(ssh_config_file="/dev/null")
    host = read_entry("a", {"priv": str(key), "passwd": "hunter2", "port": 2200}, config)
    found = effective(host, config)
    assert (found["identityfile"], found["port"]) == (str(key), "2200")
    assert found["stricthostkeychecking"] == "ask"
    assert "hunter2" not in " ".join(ssh_command(host, config))


def test_the_user_is_opensshs_or_else_root(configure, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    config = configure(ssh_config_file=str(write(tmp_path / "ssh", "Host a\n  User ada\n")))
    commands = [ssh_command(read_entry(name, {}, config), config) for name in "ab"]
    assert [command[-3] for command in commands] == ["-lada", "-lroot"]


def test_the_sshconfig_roster_follows_includes(configure, tmp_path):
    write(tmp_path / "more/one", 'host="db1" # the database\n')
    text = f"Include {tmp_path}/more/*\nHost web1 web2 !bad *.example\n  HostName x\nHost *\n"
    config = configure(roster="sshconfig", ssh_config_file=str(write(tmp_path / "ssh", text)))
    assert list(select(config, "*", "glob")) == ["db1", "web1", "web2"]


def test_the_scan_roster_finds_open_ports(configure):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = server.getsockname()[1]
        config = configure(roster="scan", ssh_scan_ports=f"{closed.getsockname()[1]},{port}")
        assert select(config, "127.0.0.1/32", "glob") == {"127.0.0.1": {"port": port}}
    with pytest.raises(TargetError, match="address or a subnet"):
        select(config, "web*", "glob")


def test_the_ansible_roster_reads_groups_and_variables(configure, tmp_path, monkeypatch):
    listing = """{"_meta": {"hostvars": {"web1": {"ansible_host": "10.0.0.1", "tier": 2,
        "ansible_become": "yes", "ansible_password": {"__ansible_unsafe": "x"}}}},
        "all": {"children": ["ungrouped", "site"]}, "ungrouped": {"hosts": ["db1"]},
        "site": {"children": ["web"]}, "web": {"hosts": ["web1"]}}"""
    write(tmp_path / "bin/ansible-inventory", f"#!/bin/sh\necho '{listing}'\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    config = configure(roster="ansible")
    [(name, entry)] = select(config, "site", "nodegroup").items()
    host = read_entry(name, entry, config)
    assert (host.host, host.sudo, host.passwd) == ("10.0.0.1", True, "x")
    assert (host.minion_opts, list(select(config, "*", "glob"))) == ({"tier": 2}, ["db1", "web1"])


@pytest.fixture
def with_saltfile(tmp_path, monkeypatch):
    def parse(text, *arguments):
        (tmp_path / "Saltfile").write_text(text)
        parser = Parser("salt-ssh", "", "")
        parser.add_option("--max-procs", dest="ssh_max_procs", type="int")
        parser.flag("-w", dest="ssh_wipe", help="")
        options, words = read_command_line(parser, list(arguments))
        return options, words, options.settings

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SALT_SALTFILE", raising=False)
    return parse


def test_the_command_line_outranks_the_saltfile(with_saltfile):
    text = (
        "salt-ssh: {config_dir: a, ssh_max_procs: '3', ssh_wipe: true, cachedir: c}\nsalt: {x: 1}"
    )
    options, words, settings = with_saltfile(text, "-c", "b", "web1")
    assert (options.config_dir, options.ssh_max_procs, options.ssh_wipe) == ("b", 3, True)
    assert (words, settings) == (["web1"], {"cachedir": "c"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("salt-ssh: {ssh_max_procs: many}", "ssh_max_procs: invalid integer"),
        ("salt-ssh: {ssh_wipe: never}", "True or False"),
        ("salt-ssh: [a]", "expected a mapping"),
    ],
)
def test_a_bad_saltfile_names_its_fault(with_saltfile, text, cause):
    with pytest.raises(ConfigError, match=cause):
        with_saltfile(text)


def test_another_users_saltfile_must_be_named(with_saltfile, tmp_path, monkeypatch):
    write(tmp_path / "Saltfile", "")
    if os.geteuid() == 0:
        os.chown(tmp_path / "Saltfile", 4321, -1)
    monkeypatch.setattr(os, "getuid", lambda: 4322)
    with pytest.raises(ConfigError, match="another user's"):
        with_saltfile("salt-ssh: {ssh_wipe: true}")
    assert with_saltfile("salt-ssh: {ssh_wipe: true}", "--saltfile=Saltfile")[0].ssh_wipe


def survey_of(own, above):
    lines = [f"mode {own} 4096 Jan 1 00:00 /my tmp/s", f"mode {above} 4096 Jan 1 00:00 /my tmp"]
    return read_survey("\n".join(["folder /my tmp/s", "ids 5 6 7", "You have mail", *lines]))


@pytest.mark.parametrize(
    "above", ["drwxr-xr-x 2 0 0", "drwxrwxrwt 2 0 0", "drwxrwxr-x. 2 5 6", "drwx------ 2 7 7"]
)
def test_a_private_folder_is_used(above):
    assert survey_of("drwx------. 2 5 6", above).folder == "/my tmp/s"


@pytest.mark.parametrize(
    ("own", "above"),
    [
        ("drwx------ 2 9 6", "drwxr-xr-x 2 0 0"),
        ("drwxr-x--- 2 5 6", "drwxr-xr-x 2 0 0"),
        ("lrwxrwxrwx 1 5 6", "drwxr-xr-x 2 0 0"),
        ("drwx------ 2 5 6", "drwxr-xr-x 2 9 0"),
        ("drwx------ 2 5 6", "drwxrwxrwx 2 0 0"),
        ("drwx------ 2 5 6", "drwxrwxr-x 2 0 9"),
    ],
)
def test_a_folder_that_others_could_change_is_refused(own, above):
    with pytest.raises(HostError, match="is not private"):
        survey_of(own, above)


def test_a_cause_quotes_only_printable_text():
    said = "ssh: Could not resolve hostname a: Name or\x1b[2J service not known\r\n"
    assert str(explain("Other.", ssh_said=said)) == (
        "Its name was not found. (ssh: Could not resolve hostname a: Name or [2J service not known)"
    )
    assert explain("Other.", ssh_said="kex_exchange_identification: Connection closed").may_pass


def test_a_scripts_own_network_fault_is_not_taken_for_the_connections():
    said = "curl: Connection refused"
    assert str(explain("It failed.", host_said=said)) == f"It failed. ({said})"


def test_an_archive_is_named_by_its_content(tmp_path):
    source = write(tmp_path / "package/a.py", "one")
    members = {"package": str(source.parent)}
    first, elsewhere = (archive_of(str(tmp_path / name), "code", members) for name in "xy")
    source.write_text("other")
    assert first.name == elsewhere.name != archive_of(str(tmp_path / "x"), "code", members).name


def test_a_waiting_result_survives_a_wipe_and_holds_no_pillar(tmp_path):
    folder = Folder(*(str(tmp_path / name) for name in ("code-a", "libraries-a", "session-1-a")))
    for path in (folder.code, folder.libraries, folder.session):
        os.mkdir(path)
    job = Job("pillar.items", jid=new_jid())
    running = RunningJob(folder.jobs_of("web1"), job, "store")
    assert [result.state for _, result in read_job_files(folder.jobs_of("web1"))] == ["running"]
    running.note_result(Result(job.jid, "succeeded", value=pack({"colour": "blue"})))
    folder.leave(wipe=True, is_temporary=False)
    [(_, result)] = read_job_files(folder.jobs_of("web1"))
    assert (os.listdir(tmp_path), "is not kept" in result.shown()) == (["jobs"], True)


def test_an_enrolled_minion_gets_the_packaged_unit():
    packaged = (Path(__file__).parents[2] / "packaging/systemd/salt-minion.service").read_text()
    assert UNIT.splitlines() == [line for line in packaged.splitlines() if line[:1] != "#"]


def test_a_password_may_be_all_digits(configure):
    host = read_entry("web1", {"passwd": 1234, "sudo_passwd": 5678}, configure())
    assert (host.passwd, host.sudo_passwd) == ("1234", "5678")


def test_users_modules_find_requests_among_the_libraries_that_are_sent(configure, tmp_path):
    config = replace(configure(), cachedir=str(tmp_path))
    with tarfile.open(own_libraries(config).path) as archive:
        archive.extraction_filter = lambda entry, _: entry
        archive.extractall(tmp_path / "sent")
    program = """
import os, sys
sys.path.insert(0, sys.argv[1])
import requests
assert os.path.isfile(requests.certs.where())
assert requests.compat.chardet.detect(b"plain text")["encoding"] == "ascii"
print(requests.Request("GET", "https://b\\xfccher.example").prepare().url)
"""
    command = [sys.executable, "-ISB", "-Werror", "-c", program, tmp_path / "sent"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("https://xn--bcher-kva.example/\n", "")

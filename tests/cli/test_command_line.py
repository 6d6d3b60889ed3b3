"""The Saltfile, saved tokens, and the words of a compound command."""

import os

import pytest
from support.fleet import write

from saltern import output
from saltern.cli import command, logins, salt
from saltern.cli.command_line import read_command_line
from saltern.client.compound import split_arguments
from saltern.client.master import socket_path
from saltern.config import load_master
from saltern.errors import ArgumentError
from saltern.messages.jobs import only_match


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SALT_SALTFILE", raising=False)
    return tmp_path


def test_a_saltfile_takes_salts_names_for_options_and_settings(home, capsys):
    keys = "async: true, output_file: out, grain: true, config_dir: ~/etc, color: false, statc: 1"
    write(home / ".salt/Saltfile", f"salt: {{{keys}}}")
    options, _ = read_command_line(salt.make_parser(), [])
    assert (options.detach, options.out_file, options.target_type) == (True, "out", "grain")
    assert (options.config_dir, command.given(options)["color"]) == (f"{home}/etc", False)
    assert (
        "'statc' is neither an option nor a setting. Did you mean 'static'?"
        in capsys.readouterr().err
    )
    assert read_command_line(salt.make_parser(), ["-L"])[0].target_type == "list"


def test_another_users_saltfile_for_another_command_is_passed_over(home, monkeypatch):
    write(home / "Saltfile", "salt-ssh: {ssh_wipe: true}")
    if os.geteuid() == 0:
        os.chown(home / "Saltfile", 4321, -1)
    monkeypatch.setattr(os, "getuid", lambda: 4322)
    assert read_command_line(salt.make_parser(), ["web1"])[1] == ["web1"]


def test_a_saved_token_serves_other_users_until_it_expires(home, monkeypatch):
    config = load_master(str(home), root_dir=str(home), external_auth={"pam": {}})
    write(home / socket_path(config), "")
    token = write(home / ".salt_token", "abc\n")
    assert logins.saved_token(config) is None
    monkeypatch.setattr(os, "geteuid", lambda: 4322)
    assert logins.saved_token(config) == "abc"
    os.utime(token, (0, 0))
    assert logins.saved_token(config) is None


@pytest.mark.parametrize(
    ("words", "separator", "groups"),
    [
        (["x,y"], ",", [["x"], ["y"]]),
        (["a", "b,c", "d"], ",", [["a", "b"], ["c", "d"]]),
        (["a,b", ",", "c"], ",", [["a,b"], ["c"]]),
        ([",y"], ",", [[], ["y"]]),
        ([","], ",", [[], []]),
        ([], ",", [[], []]),
        (["a,b::c"], "::", [["a,b"], ["c"]]),
    ],
)
def test_each_function_gets_its_own_arguments(words, separator, groups):
    assert split_arguments(["a.a", "b.b"], words, separator) == groups


@pytest.mark.parametrize(
    ("functions", "word"), [("a.a,b.b", "x"), ("a.a,b.b", "x,y,z"), ("a.a,", "x,y")]
)
def test_arguments_that_do_not_fit_the_functions_are_refused(functions, word):
    with pytest.raises(ArgumentError, match="function"):
        split_arguments(functions.split(","), [word], ",")


def test_twenty_digits_that_fit_two_jobs_are_refused():
    short = "2" * 20
    assert only_match(short, [f"{short}_1", "3" * 20]) == f"{short}_1"
    assert only_match(short, [f"{short}_1", short]) == short
    with pytest.raises(ArgumentError, match=f"{short}_1, {short}_2"):
        only_match(short, [f"{short}_1", f"{short}_2"])


def test_no_return_shows_keys_and_texts():
    data = {"web2": "Minion did\nnot return", "web1": True}
    shown = output.render(data, "no_return", output.Style())
    assert shown == "web1:\nweb2:\n    Minion did\n    not return"

"""Completion in the real shells, and manual pages in the real `man`."""

import os
import pty
import select
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support.driving import until
from support.fleet import read, write
from support.throwaway import require_tools

from saltern.cli import completion, manual
from saltern.cli.shell.catalogue import COMMANDS, describe
from saltern.cli.shell.completing import complete

BIN = Path(sys.executable).parent


def test_every_command_is_known():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    assert sorted(project["project"]["scripts"]) == sorted(COMMANDS)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("salt --queue", ["--queue-for"]),
        ("/opt/saltern/bin/salt-key --gen-keys-", ["--gen-keys-dir"]),
        ("salt --out j", ["json"]),
        ("salt --out=j", ["--out=json"]),
        ("salt-key -l un", ["unaccepted"]),
        ("salt-run -l deb", ["debug"]),
        ("salt-call --state-verbose F", ["False"]),
        ("salt '*' gra", ["grains."]),
        ("salt -t 5 -C 'web* and db*' --summary test.pi", ["test.ping"]),
        ("salt '*' 'test.pi", ["test.ping"]),
        ("salt '*' cmd.run,test.pi", ["cmd.run,test.ping"]),
        ("salt-call sys.doc test.pi", ["test.ping"]),
        ("salt-run jobs.look", ["jobs.lookup_jid"]),
        ("saltern sto", ["store"]),
        ("saltern store b", ["backup"]),
        ("saltern check --str", ["--strict"]),
        ("saltern completion z", ["zsh"]),
        ("salt '*' nosuch.", []),
        ("salt '*' cmd.run te", []),
        ("salt --help --nosuch=", []),
        ("salt -c /no/such/folder we", []),
        ("salt-master ", []),
        ("salt", []),
        ("", []),
    ],
)
def test_the_words_that_can_end_a_line(line, words):
    assert list(complete(line)) == words


def test_a_roster_is_completed(tmp_path):
    write(tmp_path / "master", f"root_dir: {tmp_path}")
    write(tmp_path / "roster", "web1: 127.0.0.1\ndb1: 127.0.0.1")
    assert list(complete(f"salt-ssh -c {tmp_path} w")) == ["web1"]


def environment(home):
    kept = {key: value for key, value in os.environ.items() if key != "PROMPT_COMMAND"}
    return kept | {"PATH": f"{BIN}:{os.environ['PATH']}", "HOME": str(home), "TERM": "vt100"}


@pytest.mark.parametrize(
    ("argv", "setup"),
    [
        (["bash", "--norc", "-i"], ". ./_saltern"),
        (["zsh", "-fi"], "fpath=($PWD $fpath); autoload compinit; compinit -uD"),
    ],
    ids=["bash", "zsh"],
)
def test_tab_completes_in_a_terminal(tmp_path, argv, setup):
    require_tools(argv[0])
    write(tmp_path / "_saltern", completion.script(argv[0]))
    write(tmp_path / "unique-file", "")
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shell = subprocess.Popen(
        ["setsid", "--ctty", *argv], cwd=tmp_path, env=environment(tmp_path), **streams
    )

    def after_typing(keys, file):
        def written():
            while select.select([ours], [], [], 0)[0]:
                os.read(ours, 65536)
            return read(tmp_path / file)

        os.write(ours, keys.encode())
        return until(written, 120)

    try:
        after_typing(f'{setup}; salt() {{ echo "$*" >said; }}; echo yes >ready\n', "ready")
        said = after_typing("salt --out=js\tweb1 grai\titems uniq\t\n", "said")
    finally:
        shell.kill()
        shell.wait()
        os.close(ours)
        os.close(theirs)
    assert said == "--out=json web1 grains.items unique-file\n"


def test_fish_completes_with_descriptions(tmp_path):
    require_tools("fish")
    write(tmp_path / "unique-file", "")
    asked = "; ".join(f"complete -C 'salt web1 {end}'" for end in ("--queue", "cmd.run uniq"))
    script = f"saltern completion fish | source; {asked}"
    said = subprocess.check_output(
        ["fish", "--no-config", "-c", script], cwd=tmp_path, env=environment(tmp_path), text=True
    ).splitlines()
    assert said[0].startswith("--queue-for\talso reach minions")
    assert [line.split()[0] for line in said] == ["--queue-for", "unique-file"]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_manual_page_shows_every_option_as_it_is_typed(name):
    require_tools("man")
    shown = subprocess.run(
        ["man", "--warnings", "--local-file", "-"],
        input=manual.page(name),
        capture_output=True,
        text=True,
        env=os.environ | {"LC_ALL": "C.UTF-8", "MANWIDTH": "300"},
    )
    command = describe(name)
    options = [o for each in (command, *command.subcommands.values()) for o in each.options]
    texts = [text for o in options for text in (*o.names, o.help)] + command.examples.split("\n")
    assert (shown.returncode, shown.stderr) == (0, "")
    assert [text for text in texts if text.strip() not in shown.stdout] == []

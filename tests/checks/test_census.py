"""The census, run on small test files whose calls must or must not count."""

import pytest
from checks.running import pass_tests, python
from support.census.tally import KINDS

from saltern.registry.functions import built_in_names

IN_PROCESS = """
import pytest
from support.converging import converge

def through(site, name):
    return site.call(name, "a")

def check(value):
    assert value

def test_counted(site):
    assert site.call("test.echo", "a") == "a"
    found = site.call("test.arg", 1)
    for each in found["args"]:
        assert each == 1
    assert through(site, "hashutil.md5_digest")
    check(site.call("test.true"))
    assert all([site.call(name) for name in ["test.ping"]])
    with pytest.raises(Exception, match="not supported"):
        site.call("hashutil.digest", "a", "crc")
    converge(site, "file.directory", site.work / "a")
    assert site.apply("a: test.nop\\nb: {module.run: [test.false: []]}")

@pytest.mark.parametrize("name", ["file.basename", "file.dirname"])
def test_table(site, name):
    assert site.call(name, "a/a") == "a"

def test_not_counted(site):
    site.call("hashutil.sha256_digest", "dropped")
    value = site.call("hashutil.sha512_digest", "replaced")
    value = 1
    assert value
    message = site.call("hashutil.base64_b64encode", "only the message")
    assert value, message
    through(site, "hashutil.base64_encodestring")
    site.state("test.succeed_without_changes", "dropped")
    with pytest.raises(Exception, match="argument"):
        site.call("file.normpath", "the", "body", "never", "runs")
    assert site.apply("{{ salt['file.join']('by a template') }}: test.nop")

@pytest.mark.xfail
def test_failing(site):
    assert site.call("test.version") == "none"
"""

THROUGH_COMMANDS = """
from support.api import start_api
from support.driving import until

def test_fleet(fleet):
    api = start_api(fleet)
    master = api.master
    minion = fleet.minion("web1", master)
    master.wait_for(["web1"])
    assert master.salt("web1", "test.echo", "a").data == {"web1": "a"}
    master.salt("web1", "test.true")
    until(lambda: master.run("manage.up").documents)
    assert minion.call("state.single", "test.nop", "a").returncode == 0
    job = {"client": "local", "tgt": "web1", "fun": "test.arg"}
    assert api.login("admin").post("/", json=job).is_success
"""

IN_A_ROOT = """
from support.throwaway import root

def test_root(root):
    assert root.salt_call("test.echo", "a") == "a"
    root.salt_call("test.true")
    root.state("test.succeed_without_changes", "dropped")
    assert root.state("test.nop", "a")["result"]
"""


def counted(folder, source, *options):
    pass_tests(folder, source, "--census=record", *options)
    return set((folder / "record").read_text().splitlines())


def test_only_a_passing_tests_own_asserted_calls_count(tmp_path):
    modules = """test.echo test.arg hashutil.md5_digest test.true test.ping hashutil.digest
        state.single state.apply file.basename file.dirname"""
    assert counted(tmp_path, IN_PROCESS, "-n1") == {
        *(f"modules {name}" for name in modules.split()),
        *(f"states {name}" for name in ("file.directory", "test.nop", "module.run")),
    }


def test_calls_count_through_commands_and_the_api(tmp_path):
    assert counted(tmp_path, THROUGH_COMMANDS) == {
        *("modules test.echo", "modules state.single", "modules test.arg"),
        *("states test.nop", "runners manage.up"),
    }


@pytest.mark.system
def test_calls_count_in_a_throwaway_root(tmp_path):
    assert counted(tmp_path, IN_A_ROOT) == {
        "modules test.echo",
        "modules state.apply",
        "states test.nop",
    }


def test_the_gate_fails_for_one_uncalled_function_but_not_for_an_alias(tmp_path):
    def gate(*left_out):
        calls = {f"{kind} {name}" for kind in KINDS for name in built_in_names(kind)}
        assert calls.issuperset(left_out)
        (tmp_path / "record").write_text("\n".join(calls.difference(left_out)))
        done = python("-m", "support.census", "record", cwd=tmp_path)
        return done.returncode, done.stdout.splitlines()[1:]

    assert gate("modules dnsutil.NS") == (0, [])
    assert gate("modules test.echo") == (1, ["  modules test: echo"])
    assert gate("states test.nop") == (1, ["  states test: nop"])
    assert gate("runners manage.up") == (1, ["  runners manage: up"])

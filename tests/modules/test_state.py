import subprocess
import sys
from contextlib import contextmanager

import pytest

from saltern.errors import ArgumentError, CompileError

HOLDER = """
import sys
from saltern.config import load_minion
from saltern.engine.lock import HostLock
from saltern.compat.standalone import Standalone
from saltern.registry import Context

config = load_minion(sys.argv[1])
with HostLock(Context(config, Standalone(config))).hold(False):
    print("held", flush=True)
    input()
"""


@contextmanager
def another_run(site):
    command = [sys.executable, "-c", HOLDER, str(site.config_dir)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"held\n"
            yield process
        finally:
            process.kill()


def test_one_run_at_a_time_by_a_lock_that_dies_with_its_process(site):
    with another_run(site) as other:
        (notice,) = site.call("state.running")
        assert f"PID {other.pid}" in notice
        refused = site.run("state.single", "test.nop", "a")
        assert (refused.value, refused.retcode) == ([notice], 1)
        assert site.state("test.nop", "a", concurrent=True)["result"]
    assert site.call("state.running") == []
    assert site.state("test.nop", "a")["result"]


@pytest.mark.parametrize("queue", [True, 1])
def test_a_queued_run_waits_its_turn(site, queue):
    with another_run(site) as other:
        other.stdin.write(b"\n")
        other.stdin.flush()
        assert site.state("test.nop", "a", queue=queue)["result"]


def test_a_run_within_a_run_leaves_the_outer_one_as_it_was(site):
    site.write("states/inner.sls", "inner: {test.check_pillar: [present: inner]}")
    results = site.apply(
        """
        {% if salt['state.sls_exists']('inner') and not salt['state.sls_exists']('absent') %}
        nested: {module.run: [state.apply: [inner, pillar: {inner: 1}, test: true]]}
        {% endif %}
        outer: {test.check_pillar: [present: outer]}
        leaked: {test.check_pillar: [present: inner]}
        real: test.succeed_with_changes
        """,
        pillar={"outer": 1},
    )
    assert [result["result"] for result in results.values()] == [True, True, False, True]


@pytest.mark.parametrize("top", ["", "base: {other: [a]}", "base: {'*': [a]}"])
def test_a_highstate_without_states_fails(site, top):
    site.write("states/top.sls", top)
    site.write("states/a.sls", "")
    returned = site.run("state.apply")
    assert returned.retcode == 2
    assert returned.value["no_|-states_|-states_|-None"]["result"] is False


def test_broken_pillar_stops_a_run(site):
    site.write("pillar/top.sls", "base: {'*': [absent]}")
    site.write("states/a.sls", "@WORK@/a: file.touch")
    assert site.run("state.apply", "a").retcode == 5
    assert not (site.work / "a").exists()


def test_a_highstate_syncs_grains_before_it_matches(site):
    site.write("states/_grains/role.py", "def role():\n    return {'role': 'web'}\n")
    site.write("states/top.sls", "base: {'G@role:web': [web]}")
    site.write("states/web.sls", "a: test.nop")
    assert list(site.call("state.apply")) == ["test_|-a_|-a_|-nop"]


def test_disable_and_enable(site):
    site.call("state.disable", "highstate,web.*,test.fail*")
    assert site.call("state.list_disabled") == ["highstate", "web.*", "test.fail*"]
    for mods in (None, "web.config"):
        with pytest.raises(CompileError, match="is disabled"):
            site.call("state.apply", mods)
    assert "is disabled" in site.state("test.fail_with_changes", "a")["comment"]
    assert site.call("state.enable", "test.fail*")["msg"] == "Info: test.fail* state enabled."
    assert site.state("test.fail_with_changes", "a")["changes"]


def test_mock_calls_nothing(site):
    (result,) = site.apply("@WORK@/a: file.touch", mock=True).values()
    assert result["comment"] == "Not called, mocked"
    assert not (site.work / "a").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tset": True}, "Did you mean 'test'"),
        ({"pillar": "a"}, "must be a mapping"),
        ({"pillar_enc": "gpg"}, "does not support"),
        ({"queue": "soon"}, "'queue' must be"),
    ],
)
def test_bad_options_run_nothing(site, options, words):
    with pytest.raises(ArgumentError, match=words):
        site.apply("a: test.nop", **options)


def test_states_from_outside_the_tree(site):
    path = site.write("work/one.sls", "{{ grains.id }}: test.nop")
    wanted = ["test_|-web01.example.test_|-web01.example.test_|-nop"]
    assert list(site.call("state.template", str(path))) == wanted
    assert list(site.call("state.template_str", path.read_text())) == wanted
    assert site.call("state.low", {"state": "test", "fun": "nop", "name": "a"})["result"]


def test_a_masterless_orchestration_has_the_runners_layout(site):
    site.write("states/steps.sls", "step: test.fail_without_changes")
    answer = site.call("state.orchestrate", "steps")
    (result,) = answer["data"]["web01.example.test"].values()
    assert (result["result"], answer["retcode"]) == (False, 2)


def test_showing_the_highstate(site):
    site.write("states/top.sls", "base: {'*': [web]}")
    site.write("states/web.sls", "a: test.nop\nb: {test.nop: [require: [a]]}")
    place = {"__sls__": "web", "__env__": "base"}
    assert site.call("state.show_highstate") == {
        "a": {"test": ["nop", {"order": 10000}], **place},
        "b": {"test": [{"require": ["a"]}, "nop", {"order": 10001}], **place},
    }
    assert site.call("state.graph_highstate", "mermaid").splitlines() == [
        "flowchart TD",
        '  s0["a<br>test.nop"]',
        '  s1["b<br>test.nop"]',
        "  s0 -->|require| s1",
    ]

import os
import stat

import pytest

from saltern.compat.standalone import Standalone
from saltern.engine.converging import converge
from saltern.engine.session import Options, orchestrate
from saltern.engine.slots import Slot, parse_slot
from saltern.errors import ArgumentError, CompileError
from saltern.messages.local import Progress, SendEvent
from saltern.ops import MakeFolder
from saltern.registry import Change, Context, Plan, Step
from saltern.registry.context import JobInfo


def outcomes(results):
    return {name: (result["result"], bool(result["changes"])) for name, result in results.items()}


@pytest.mark.parametrize(
    ("guard", "runs"),
    [
        ("onlyif: false", False),
        ("onlyif: true", True),
        ("unless: true", False),
        ("unless: []", True),
    ],
)
def test_guards_take_booleans(site, guard, runs):
    results = site.apply(f"a: {{test.succeed_with_changes: [{guard}]}}")
    assert outcomes(results) == {"a": (True, runs)}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("unless: [{test -f x: y}]", "has no 'fun'"),
        ("onlyif: [fun: no.such]", "'no.such' is not available"),
        ("umask: 99", "Invalid umask"),
        ("retry: {attempts: many}", "'retry' is not valid"),
        ("beacon: true", "does not support 'beacon'"),
        ("comment: '__slot__:salt:test.echo(a'", "not of the form"),
        ("comment: '__slot__:salt:test.exception(boom)'", "boom"),
    ],
)
def test_a_faulty_state_fails_alone(site, arguments, words):
    results = site.apply(f"a: {{test.configurable_test_state: [{arguments}]}}\nb: test.nop")
    assert outcomes(results) == {"a": (False, False), "b": (True, False)}
    assert words in results["a"]["comment"]


def test_a_stray_argument_gets_a_warning(site):
    result = site.apply("a: {test.configurable_test_state: [required_in: [x]]}")["a"]
    assert result["result"] is True
    assert "Did you mean 'require_in'?" in result["warnings"][0]


def test_a_failed_prereq_fails_its_target(site):
    results = site.apply(
        "a: {test.fail_without_changes: [prereq: [b]]}\nb: test.succeed_with_changes"
    )
    assert outcomes(results) == {"a": (False, False), "b": (False, False)}
    assert results["b"]["comment"] == "One or more requisite failed: main.a"


def test_a_prereq_foresees_a_watch(site):
    results = site.apply(
        """
        config: test.succeed_with_changes
        drain: {test.succeed_with_changes: [prereq: [daemon]]}
        daemon: {cmd.wait: [name: 'true', watch: [config]]}
        """
    )
    assert outcomes(results) == dict.fromkeys(["config", "drain", "daemon"], (True, True))


def test_a_dry_run_does_not_check_what_it_left_undone(site):
    results = site.apply("a: {test.succeed_with_changes: [check_cmd: 'false']}", test=True)
    assert results["a"]["result"] is None


def test_a_failing_step_keeps_the_changes_before_it(site):
    def step(name, folder=site.work):
        return Step(op=MakeFolder(f"{folder}/{name}"), done=Change(f"made {name}", {name: True}))

    plan = Plan([step("a"), step("b", "/nonexistent"), step("c")])
    outcome = converge(site.context(), lambda: plan, dry_run=False)
    assert (outcome.result, outcome.changes) == (False, {"a": True})
    assert outcome.comment == "made a\nParent directory not present"
    assert [path.name for path in site.work.iterdir()] == ["a"]


def test_umask_holds_for_one_state(site):
    site.apply(
        """
        a: {module.run: [file.touch: [@WORK@/a], umask: '077']}
        b: {module.run: [file.touch: [@WORK@/b]]}
        """
    )
    assert [stat.S_IMODE((site.work / name).stat().st_mode) for name in "ab"] == [0o600, 0o644]


def test_no_log_masks_the_result(site):
    result = site.apply("a: {cmd.run: [name: echo hunter2, no_log: true]}")["a"]
    assert "hunter2" not in repr(result)
    assert result["changes"]["retcode"] == 0


def test_reload_pillar_keeps_the_override(site):
    site.write("pillar/top.sls", "base: {'*': [data]}")
    site.write("pillar/data.sls", "old: 1")
    results = site.apply(
        f"""
        write:
          file.managed: [name: {site.root}/pillar/data.sls, contents: 'new: 1', reload_pillar: true]
        read: {{test.check_pillar: [present: [new, given]]}}
        """,
        pillar={"given": 1},
    )
    assert results["read"]["result"] is True


def test_onfail_stop_forgives_a_failure_that_was_handled(site):
    sls = "a: test.fail_without_changes\nb: {test.nop: [onfail: [a], onfail_stop: %s]}"
    for stop, status in (("false", 0), ("true", 2)):
        site.write("states/main.sls", sls % stop)
        assert site.run("state.apply", "main").retcode == status


def test_a_listener_without_a_target_fails(site):
    results = site.apply("a: {test.nop: [listen: [file: gone]]}")
    assert results["listen_gone"]["comment"] == "Referenced state file: gone does not exist"


def test_a_waiting_parallel_state_does_not_hold_up_the_rest(site):
    results = site.apply(
        """
        slow:
          cmd.run:
            - name: until test -f @WORK@/go; do sleep 0.01; done
            - timeout: 60
            - parallel: true
        next: {test.succeed_with_changes: [parallel: true, require: [slow]]}
        @WORK@/go: file.touch
        last: {test.succeed_with_changes: [onchanges: [next]]}
        """
    )
    assert set(outcomes(results).values()) == {(True, True)}
    assert results["slow"]["__parallel__"]


def test_state_max_parallel(site):
    site.configure(state_max_parallel=1)
    command = "mkdir @WORK@/busy && rmdir @WORK@/busy"
    sls = "".join(f"s{n}: {{cmd.run: [name: {command}, parallel: true]}}\n" for n in range(4))
    assert list(outcomes(site.apply(sls)).values()) == [(True, True)] * 4


def test_a_killed_parallel_state_fails(site):
    guarded = f"test $PPID != {os.getpid()} && kill -9 $PPID"
    result = site.apply(f"a: {{cmd.run: [name: '{guarded}', parallel: true]}}")["a"]
    assert result["result"] is False
    assert "killed by signal 9" in result["comment"]


def test_events_and_progress_go_to_the_node(site):
    asked = []

    class Connected(Standalone):
        def ask(self, request):
            asked.append(request)

    site.write("states/main.sls", "a: {test.nop: [fire_event: done]}\nb: test.fail_with_changes")
    config = site.context().config
    ctx = Context(config, Connected(config), JobInfo("7", wants_progress=True))
    ctx.call("state.apply", "main", state_events=True)
    assert [each.tag for each in asked if isinstance(each, SendEvent)] == [
        "salt/state_result/7/web01.example.test/done",
        "salt/job/7/prog/web01.example.test/1",
    ]
    assert asked[-1] == Progress("7", done=2, total=2, state_id="b", changed=1, failed=1)


def test_orchestration_takes_no_lock(site):
    site.write("states/main.sls", "{{ pillar.step }}: test.fail_without_changes")
    ctx = site.context()
    (result,) = orchestrate(ctx, "main", Options(pillar={"step": "one"})).values()
    assert (result["__id__"], ctx.retcode) == ("one", 2)
    assert not os.path.exists(f"{ctx.config.cachedir}/state.lock")


@pytest.mark.parametrize(
    ("call", "slot"),
    [
        ("a.b()", Slot("a.b", [], {})),
        ("a.b(/x, k='y, z')", Slot("a.b", ["/x"], {"k": "y, z"})),
        ("a.b([1,2]).c.d", Slot("a.b", ["[1,2]"], {}, "c.d")),
        ("a.b(~u).home ~ ' (x)'", Slot("a.b", ["~u"], {}, "home", " (x)")),
    ],
)
def test_parse_slot(call, slot):
    assert parse_slot(f"__slot__:salt:{call}") == slot


def test_only_execution_functions_fill_slots():
    with pytest.raises(ArgumentError):
        parse_slot("__slot__:runner:a.b()")


@pytest.mark.parametrize("changes", [True, False])
@pytest.mark.parametrize(
    ("drain", "deploy", "between"),
    [
        ("prereq: [deploy]", "require: [drain]", ""),
        ("prereq: [deploy]", "require_any: [drain]", ""),
        ("prereq: [deploy]", "watch: [drain]", ""),
        ("prereq: [deploy]", "onchanges: [drain]", ""),
        ("prereq: [deploy], require_in: [deploy]", "", ""),
        ("prereq: [deploy], watch_in: [deploy]", "", ""),
        ("", "prereq_in: [drain], require: [drain]", ""),
        ("prereq: [deploy]", "require: [between]", "require: [drain]"),
        ("prereq: [between]", "require: [drain]", "prereq: [deploy]"),
    ],
)
def test_a_state_may_depend_on_the_one_with_a_prereq_on_it(site, drain, deploy, between, changes):
    results = site.apply(
        f"""
        deploy: {{test.succeed_with{"" if changes else "out"}_changes: [{deploy}]}}
        between: {{test.succeed_with_changes: [{between}]}}
        drain: {{test.succeed_with_changes: [{drain}]}}
        """
    )
    del results["between"]
    assert list(outcomes(results).items()) == [
        ("drain", (True, changes)),
        ("deploy", (True, changes)),
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("prereq: [b], require: [b]", ""),
        ("prereq: [b]", "prereq: [a]"),
        ("prereq: [b]", "require: [a, b]"),
    ],
)
def test_a_real_cycle_through_a_prereq_is_refused(site, first, second):
    with pytest.raises(CompileError, match="cycle of requisites"):
        site.apply(f"a: {{test.nop: [{first}]}}\nb: {{test.nop: [{second}]}}")


def test_a_template_imports_by_absolute_path_only_from_the_tree(site):
    site.write("states/port.yaml", "port: 80")
    site.write("work/port.yaml", "port: 81")
    sls = "{%% import_yaml '%s/port.yaml' as data %%}\nport{{ data.port }}: test.nop"
    assert list(site.apply(sls % (site.root / "states"))) == ["port80"]
    for outside in (site.work, site.root / "states/../work"):
        with pytest.raises(CompileError, match=r"port\.yaml"):
            site.apply(sls % outside)


@pytest.mark.parametrize(
    ("keyword", "arguments", "other"),
    [
        ("require", "require: [other]", ""),
        ("require_in", "", "require_in: [me]"),
        ("use", "use: [other]", ""),
        ("use_in", "", "use_in: [me]"),
    ],
)
def test_a_disabled_requisite_is_ignored(site, keyword, arguments, other):
    sls = f"""
        me: {{test.configurable_test_state: [{arguments}]}}
        other: {{test.configurable_test_state: [result: false, {other}]}}
    """
    assert site.apply(sls)["me"]["result"] is False
    site.configure(disabled_requisites=keyword)
    assert site.apply(sls)["me"]["result"] is True

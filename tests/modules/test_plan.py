import time
from pathlib import Path

import pytest
from support.jobs import as_job

from saltern.engine.plans import saved
from saltern.errors import ArgumentError, StoreError
from saltern.messages.codec import pack
from saltern.output import Style, render
from saltern.registry.context import JobInfo

TWO_FILES = """
first: {file.managed: [name: @WORK@/first, contents: new]}
second: {file.managed: [name: @WORK@/second, source: salt://second.j2, template: jinja]}
"""
pytestmark = pytest.mark.no_second_run("a plan is applied once")


def make(site, sls=TWO_FILES, template="port 81\n", **options):
    site.write("states/second.j2", template)
    site.write("states/main.sls", sls)
    jid, returned = as_job(site, "state.plan", "main", **options)
    assert not returned.raised, returned.value
    assert returned.value["plan"] == jid
    return returned.value


def apply(site, plan, **options):
    return as_job(site, "state.apply", plan=plan["plan"], **options)[1]


def marks(plan):
    return {state["__id__"]: state["mark"] for state in plan["states"].values()}


def files(site):
    return {path.name: path.read_text() for path in site.work.rglob("*") if path.is_file()}


def stored(site):
    return list(Path(site.context().config.cachedir, "plans").iterdir())


def test_a_plan_changes_nothing_and_is_applied_once_as_it_was_shown(site):
    site.write("work/second", "port 80\n")
    plan = make(site, user="ann")
    assert marks(plan) == {"first": "planned", "second": "planned"}
    text = render({"web1": plan}, "plan", Style())
    assert "~ file.managed: second" in text
    assert "+port 81" in text
    assert f"=== {site.work}/first\n      +new\n" in text
    assert f"state.apply plan={plan['plan']}" in text
    site.write("states/second.j2", "port 82\n")
    assert apply(site, plan, test=True).retcode == 0
    assert files(site) == {"second": "port 80\n"}
    jid, returned = as_job(site, "state.apply", plan=plan["plan"], user="bob")
    assert (returned.retcode, files(site)) == (0, {"first": "new\n", "second": "port 81\n"})
    assert "+port 81" in str(returned.value)
    listed = site.call("state.plans")[plan["plan"]]
    assert (listed["made"]["user"], listed["applied"]["user"]) == ("ann", "bob")
    assert as_job(site, "state.undo", jid)[1].retcode == 0
    assert f"applied already, by bob in the job {jid}" in apply(site, plan).value


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(lambda work: (work / "second").write_text("mine\n"), id="content"),
        pytest.param(lambda work: (work / "second").chmod(0o600), id="mode"),
        pytest.param(lambda work: (work / "second").unlink(), id="removed"),
        pytest.param(lambda work: (work / "second").write_text("port 81\n"), id="done by hand"),
        pytest.param(lambda work: (work / "third").write_text("x\n"), id="was in order"),
        pytest.param(lambda work: (work / "flag").touch(), id="guard"),
    ],
)
def test_a_changed_host_is_refused_before_anything_is_touched(site, edit):
    site.write("work/second", "port 80\n")
    site.write("work/third", "ok\n")
    more = """
third: {file.managed: [name: @WORK@/third, contents: ok]}
fourth: {cmd.run: [name: 'true', onlyif: test -e @WORK@/flag]}
"""
    plan = make(site, TWO_FILES + more)
    edit(site.work)
    before, returned = files(site), apply(site, plan)
    assert (returned.retcode, files(site)) == (1, before)
    assert "is stale, and nothing was changed" in returned.value
    assert "applied" not in site.call("state.plans")[plan["plan"]]


def test_a_change_that_no_state_looks_at_does_not_matter(site):
    second = site.write("work/second", "port 80\n")
    plan = make(site, TWO_FILES.replace("jinja]", "jinja, backup: minion]"))
    site.write("work/other", "x")
    site.write("work/draft", "port 80\n").replace(second)
    assert apply(site, plan).retcode == 0


def test_later_states_are_marked_and_see_what_earlier_ones_did(site):
    site.write("work/conf", "old\nkept\n")
    sls = """
    conf: {file.managed: [name: @WORK@/conf, contents: new]}
    apart: {file.managed: [name: @WORK@/apart, contents: x]}
    kept: {file.append: [name: @WORK@/conf, text: kept]}
    on-change: {cmd.run: [name: 'echo 7 > @WORK@/made', onchanges: [conf], env: {A: b}]}
    edit: {file.replace: [name: @WORK@/made, pattern: '7', repl: '8', backup: false]}
    reader: {file.managed: [name: @WORK@/read, source: salt://second.j2, template: jinja]}
    code: {module.run: [test.ping: []]}
    """
    plan = make(site, sls, "{{ salt['file.file_exists']('@WORK@/made') }}\n")
    assert marks(plan) == {
        **dict.fromkeys(["conf", "apart"], "planned"),
        **dict.fromkeys(["on-change", "edit", "reader"], "dependent"),
        "code": "unplannable",
    }
    assert (plan["rechecked"], plan["summary"]["failing"]) == (["kept"], 0)
    returned = apply(site, plan)
    assert returned.retcode == 0, returned.value
    assert files(site) == {"conf": "new\nkept\n", "apart": "x\n", "made": "8\n", "read": "True\n"}


def test_a_state_that_the_run_itself_upsets_is_not_applied(site):
    site.write("work/conf", "old\n")
    (site.work / "alias").symlink_to(site.work)
    sls = """
    write: {file.managed: [name: @WORK@/conf, contents: new]}
    through: {file.append: [name: @WORK@/alias/conf, text: old]}
    """
    returned = apply(site, make(site, sls))
    assert (returned.retcode, (site.work / "conf").read_text()) == (2, "new\n")
    assert "Make a new plan" in str(returned.value)


def test_random_content_is_written_as_approved_and_random_steps_are_marked(site):
    site.write("work/second", "old\n")
    word = "{{ salt['random.get_str'](20, punctuation=False) }}"
    plan = make(site, TWO_FILES + f"run: {{cmd.run: [name: 'true', env: {{A: x{word}}}]}}", word)
    assert marks(plan) == {"first": "planned", "second": "planned", "run": "unplannable"}
    assert apply(site, plan).retcode == 0
    assert f"+{files(site)['second'].strip()}" in str(plan["states"])


def test_listeners_prereqs_parallel_states_and_accumulators(site):
    sls = """
    stop: {cmd.run: [name: 'echo stop >> @WORK@/log', prereq: [file: conf]]}
    part: {file.accumulated: [filename: @WORK@/conf, text: a, require_in: [file: conf]]}
    conf:
      file.managed: [name: @WORK@/conf, source: salt://second.j2, template: jinja, parallel: true]
    start: {cmd.wait: [name: 'echo start >> @WORK@/log', listen: [file: conf]]}
    """
    plan = make(site, sls, "{{ accumulator.part }}")
    assert list(marks(plan)) == ["stop", "conf", "listener_start"]
    assert apply(site, plan).retcode == 0
    assert files(site) == {"conf": "['a']", "log": "stop\nstart\n"}


def test_no_secret_is_shown_or_stored(site):
    site.write("pillar/top.sls", "base: {'*': [db]}")
    site.write("pillar/db.sls", "db_password: correct-horse-77")
    site.write("work/second", "old\n")
    sls = """
    second: {file.managed: [name: @WORK@/second, source: salt://second.j2, template: jinja]}
    new: {file.managed: [name: @WORK@/new, contents: '{{ pillar.db_password | reverse }}']}
    quiet: {file.managed: [name: @WORK@/quiet, contents: battery-staple, show_changes: false]}
    login: {cmd.run: [name: 'echo {{ pillar.api_token }} > @WORK@/token']}
    """
    given = {"api_token": "tok-0123456789"}
    plan = make(site, sls, "{{ pillar.db_password | upper }}\n", pillar=given)
    (file,) = stored(site)
    assert file.stat().st_mode & 0o777 == 0o600
    for secret in (b"correct-horse", b"esroh", b"battery", b"0123456789"):
        assert secret not in (pack(plan) + file.read_bytes()).lower()
    assert "Give the same one again" in apply(site, plan).value
    assert "Give the same one again" in apply(site, plan, pillar={"api_token": "x"}).value
    assert apply(site, plan, pillar=given).retcode == 0
    assert (files(site)["second"], files(site)["token"]) == (
        "CORRECT-HORSE-77\n",
        "tok-0123456789\n",
    )


@pytest.mark.parametrize(
    ("path", "text"),
    [("states/script", "echo other"), ("states/main.sls", TWO_FILES), ("pillar/a.sls", "a: 2")],
)
def test_without_a_master_later_states_never_run_from_another_tree(site, path, text):
    site.write("pillar/top.sls", "base: {'*': [a]}")
    site.write("pillar/a.sls", "a: 1")
    site.write("states/script", "true")
    plan = make(site, TWO_FILES + "run: {cmd.script: [name: salt://script, require: [first]]}")
    site.write(path, text)
    assert ("is stale" in apply(site, plan).value, files(site)) == (True, {})


def test_a_highstate_is_planned_with_its_options(site):
    site.write("states/top.sls", "base: {'*': [main]}")
    site.write("states/main.sls", TWO_FILES)
    site.write("states/second.j2", "{{ pillar.port }}")
    plan = as_job(site, "state.plan", pillar={"port": 9}, exclude=[{"id": "first"}])[1].value
    assert (apply(site, plan).retcode, files(site)) == (0, {"second": "9"})


def test_a_failure_shows_in_the_exit_status_and_a_broken_tree_leaves_no_plan(site):
    site.write("states/main.sls", "{{ broken")
    assert site.run("state.plan", "main").raised
    site.write(
        "states/main.sls", "s{{ salt['random.rand_int'](1, 10**12) }}: test.succeed_with_changes"
    )
    assert "two renders" in site.run("state.plan", "main").value
    assert site.call("state.plans") == {}
    site.write("states/main.sls", "f: {file.managed: [name: @WORK@/f, source: salt://none]}")
    returned = site.run("state.plan", "main")
    assert (returned.retcode, returned.value["summary"]["failing"]) == (2, 1)


def test_a_second_plan_of_one_job_does_not_replace_the_first(site):
    plan, ctx = make(site), site.context()
    site.write("states/other.sls", "@WORK@/other: file.managed")
    ctx.job = JobInfo(plan["plan"])
    with pytest.raises(ArgumentError, match="has made a plan already"):
        ctx.call("state.plan", "other")
    assert (apply(site, plan).retcode, sorted(files(site))) == (0, ["first", "second"])


def test_bad_input_is_refused(site, monkeypatch):
    plan = make(site, expires=60)
    site.write("states/top.sls", "base: {'*': [main]}")
    for plan_id in ("", None, False, "../plans", "20260101000000000000_1"):
        assert "has no plan" in site.run("state.apply", plan=plan_id).value
    assert "No SLS can be named" in site.run("state.apply", "main", plan=plan["plan"]).value
    for option in ({"saltenv": "dev"}, {"pillar": {"a": 1}}, {"concurrent": True}):
        assert "cannot be given with a plan" in apply(site, plan, **option).value
    for expires in (0, 10**9, "soon", float("nan")):
        assert "'expires'" in site.run("state.plan", expires=expires).value
    assert "has no argument 'test'" in site.run("state.plan", test=False).value
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert "expired at" in apply(site, plan).value
    assert files(site) == {}


@pytest.mark.parametrize(("data", "cause"), [(b"\x93", "damaged"), (pack({"format": 2}), "newer")])
def test_a_plan_that_cannot_be_read(site, data, cause):
    plan = make(site)
    stored(site)[0].write_bytes(data)
    with pytest.raises(StoreError, match=cause):
        site.call("state.apply", plan=plan["plan"])


def test_the_oldest_plans_go(site, monkeypatch):
    monkeypatch.setattr(saved, "MOST_PLANS", 2)
    made = [make(site)["plan"] for _ in range(3)]
    assert list(site.call("state.plans")) == made[1:]

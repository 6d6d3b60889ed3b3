"""Runners and reactor SLS on a master that is not running."""

import json
import sys
import time

import pytest

from saltern.config import load_master
from saltern.link.keys import KeyPair, fingerprint, own_key, to_pem
from saltern.master.runners import cache
from saltern.master.workers.messages import ReactionTask
from saltern.master.workers.node import MasterNode
from saltern.master.workers.reactions import plan_reaction
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result, new_jid
from saltern.store.jobs import JobRecord, Target
from saltern.store.keys import KeyRecord, KeyStore
from saltern.store.master import MasterStore


@pytest.fixture
def config(site):
    settings = {key: site.settings[key] for key in ("root_dir", "file_roots", "pillar_roots")}
    site.write("conf/master", json.dumps(settings | {"id": "boss"}))
    return load_master(str(site.config_dir))


@pytest.fixture
def run(config):
    return lambda name, *args, **kwargs: MasterNode(config).run(
        Job(name, list(args), kwargs, new_jid())
    )


@pytest.fixture
def plan(site, config):
    def plan(sls, **data):
        site.write("states/react.sls", sls)
        return plan_reaction(config, ReactionTask("1", ["salt://react.sls"], "a/b", pack(data)))

    return plan


def test_runners_are_recorded_without_a_master_unless_they_only_look(run):
    assert run("salt.cmd", "test.echo", "hi").value == "hi"
    assert run("config.get", "id").value == "boss"
    ((jid, job),) = run("jobs.list_jobs").value.items()
    assert job["Function"] == "runner.salt.cmd"
    assert run("jobs.lookup_jid", jid).value["boss"]["return"] == "hi"


def test_an_orchestration_that_does_not_compile_fails(run):
    returned = run("state.orchestrate", "absent")
    assert returned.retcode == 1
    assert "absent" in returned.value["data"]["boss"][0]


def test_wheel_functions_change_only_the_keys_that_they_name(run, config):
    store = KeyStore(config.pki_dir)
    for name in ("web1", "web2", "db1"):
        store.save(KeyRecord(KeyPair.generate().public, name, "pending"))
    store.db.commit()
    assert run("key.accept", "web*").value == {"minions": ["web1", "web2"]}
    assert run("key.reject", "*").value == {"minions_rejected": ["db1"]}
    listing = {"minions_pre": ["web1"], "minions": ["web2"]}
    assert run("key.delete_dict", listing).value == {"minions": ["web2"]}
    assert run("key.gen_accept", id_="web1").value == {}
    assert run("key.gen_accept", "../x").raised
    made = run("key.gen_accept", "web1", force=True).value
    assert run("key.print", "web1").value == {"minions": {"web1": made["pub"]}}


def test_wheel_functions_list_and_describe_keys(run, config):
    store, keys = KeyStore(config.pki_dir), {}
    for name, standing in {"web1": "accepted", "web2": "pending", "db1": "rejected"}.items():
        keys[name] = KeyPair.generate().public
        store.save(KeyRecord(keys[name], name, standing))
    store.db.commit()
    webs = {"minions": ["web1"], "minions_pre": ["web2"]}
    others = {"local": ["master.pub"], "minions_rejected": ["db1"], "minions_denied": []}
    assert run("key.list_all").value == run("key.list", "all").value == webs | others
    assert run("key.list", "unaccepted").value == {"minions_pre": ["web2"]}
    assert run("key.list", "denied").value == {"minions_denied": []}
    assert run("key.glob_match", "web*").value == webs
    assert run("key.finger", "db1").value == {"minions_rejected": {"db1": fingerprint(keys["db1"])}}
    own = own_key(config.pki_dir, "master").public
    assert run("key.finger_master").value == {"local": {"master.pub": fingerprint(own)}}
    assert run("key.master_key_str").value == {"local": {"master.pub": to_pem(own)}}


def test_a_generated_key_pair_fits_together_and_is_not_kept(run, tmp_path):
    pair = run("key.gen").value
    (tmp_path / "minion.pem").write_text(pair["priv"])
    assert to_pem(own_key(str(tmp_path), "minion").public) == pair["pub"]
    assert run("key.glob_match", "*").value == {}
    assert pair["priv"].splitlines()[1] not in str(run("jobs.last_run").value)


def test_documentation(run):
    assert "Example: salt-run jobs.active" in run("doc.runner").value["jobs.active"]
    assert "Example: salt '*' test.ping" in run("doc.execution").value["test.ping"]
    wheel = run("doc.wheel").value
    assert {"key.accept", "config.values", "minions.connected"} < set(wheel)
    assert not {"config.get", "jobs.active"} & set(wheel)


def test_the_runners_for_trying_things_out(run, capsys, monkeypatch):
    assert run("test.get_opts").value["id"] == "boss"
    assert (run("test.stdout_print").value, capsys.readouterr().out) == ("bar", "foo\n")
    monkeypatch.setattr(time, "sleep", (slept := []).append)
    assert (run("test.sleep", 7).value, slept) == (True, [7])


@pytest.mark.parametrize(
    "kind",
    ["beacons", "grains", "modules", "proxy", "returners", "runners", "states", "tops", "utils"],
)
def test_each_kind_of_python_is_synced_once(run, site, kind):
    site.write(f"states/_{kind}/own.py", "")
    site.write("states/_pillar/other.py", "")
    function = "saltutil.sync_" + ("proxymodules" if kind == "proxy" else kind)
    assert run(function).value == [f"{kind}.own"]
    assert run(function).value == []


def test_orchestrating_without_an_sls_and_showing_one(run, site):
    single = run("state.orchestrate_single", "test.succeed_with_changes", "one")
    assert [(s["name"], s["result"]) for s in single.value["boss"].values()] == [("one", True)]
    high = run("state.orchestrate_high", {"two": {"test": ["fail_without_changes"]}})
    assert [(s["name"], s["result"]) for s in high.value["boss"].values()] == [("two", False)]
    assert (single.retcode, high.retcode) == (0, 1)
    site.write("states/deploy.sls", "v{{ pillar.version }}: {salt.function: [tgt: web]}")
    shown = run("state.orch_show_sls", "deploy", pillar={"version": 2}).value
    assert shown["boss"]["v2"]["salt"][:2] == [{"tgt": "web"}, "function"]


def test_the_fileserver_has_no_list_cache_to_clear(run):
    assert run("fileserver.clear_file_list_cache", saltenv="base").value == {}


def test_the_fileserver_lists_what_minions_get(run, site):
    site.write("states/app/init.sls", "")
    (site.root / "states/empty").mkdir()
    (site.root / "states/link").symlink_to("app/init.sls")
    assert run("fileserver.file_list").value == ["app/init.sls", "link"]
    assert run("fileserver.dir_list").value == ["app", "empty"]
    assert run("fileserver.empty_dir_list").value == ["empty"]
    assert run("fileserver.symlink_list").value == {"link": "app/init.sls"}
    assert "Did you mean 'base'" in run("fileserver.file_list", "bsae").value


def test_reactions_keep_their_order_and_their_data(plan):
    sls = """
        late: {runner.test.arg: [order: last, colour: red]}
        early:
          local:
            - state.apply
            - tgt: {{ data.id | json }}
            - arg: [app, test=True]
            - kwarg: {pillar: {{ data | json }}}
    """
    early, late = (action.job for action in plan(sls, id="007", text="a\nb: c").actions)
    assert (early.function, early.target, early.args) == ("state.apply", "007", ["app"])
    assert early.kwargs == {"test": True, "pillar": {"id": "007", "text": "a\nb: c"}}
    assert (late.target, late.kwargs) == ("", {"colour": "red"})


@pytest.mark.parametrize(
    ("sls", "cause"),
    [
        ("a: local.test.ping", "'tgt' must be"),
        ("a: {local.state.apply: [tgt: x, mods: app]}", "'mods' has no meaning"),
        ("a: {caller.test.ping: []}", "is not local., runner. or wheel."),
        ("a: {wheel.jobs.active: []}", "no wheel function"),
        ("a: {runner.test.arg: [args: [], arg: []]}", "either 'args'"),
        ("a: {{ data.absent }}", "react.sls, line 1"),
        ("a: {runner.test.arg: [x: '{{ data.text | lower }}']}", "filter 'json'"),
    ],
)
def test_a_faulty_reaction_does_nothing_and_says_why(plan, sls, cause):
    planned = plan(f"{sls}\nfine: runner.test.arg", text="A',\nb: 'c")
    assert planned.actions == []
    assert cause in planned.problems[0]


def test_clearing_a_minions_cache_keeps_its_records(site):
    cache = site.context().config.cachedir
    copy, *kept = (site.write(f"{cache}/{name}", "x") for name in ("tree/a", "ledger.db", "jobs/1"))
    assert site.call("saltutil.clear_cache", days=1) and copy.exists()
    assert site.call("saltutil.clear_cache") and not copy.exists()
    assert all(path.exists() for path in kept)


def test_a_minion_away_from_the_master_cannot_call_runners(site):
    assert "only on a master's host" in site.run("saltutil.runner", "test.arg").value


def test_the_syslog_returner_writes_one_line_of_json(site, monkeypatch):
    from saltern.daemon.returners import call_returner

    class Syslog:  # the real one would write to this host's log
        LOG_INFO, LOG_USER, LOG_LOCAL0, lines = 6, 8, 128, []
        openlog = closelog = staticmethod(lambda *_: None)
        syslog = staticmethod(lambda *line: Syslog.lines.append(line))

    monkeypatch.setitem(sys.modules, "syslog", Syslog)
    site.configure(**{"syslog.facility": "LOG_LOCAL0"})
    assert call_returner(site.context(), "syslog", "returner", [{"return": b"a\n"}]) == ""
    assert Syslog.lines == [(134, '{"return": "a\\n"}')]
    site.configure(syslog={"level": "LOUD"})
    assert "'LOUD'" in call_returner(site.context(), "syslog", "returner", [{}])


def test_answers_that_would_not_fit_in_memory_are_refused(run, config, monkeypatch):
    config.max_runner_answer_mb = 1
    store, jid, value = MasterStore.of(config), new_jid(), {"big": "x" * 700_000}
    store.jobs.save_job(JobRecord(Job("test.arg", [value], jid=jid), 1, 2))
    store.jobs.save_job(JobRecord(Job("test.echo", [value], jid=new_jid()), 1, 2))
    for minion in ("a", "b"):
        store.minions.set_fact(minion, "pillar", pack(value))
        result = Result(jid, "succeeded", minion, value=pack(value))
        store.jobs.save_targets([(Target(jid, minion, "succeeded", {}), result)], 1)
    store.db.commit()
    store.db.close()
    monkeypatch.setattr(cache, "_matched", lambda ctx, tgt, kind: list(tgt))
    for call in (["cache.pillar", "ab"], ["jobs.lookup_jid", jid], ["jobs.list_jobs"]):
        assert "over max_runner_answer_mb, 1 MB" in run(*call).value
    assert run("cache.pillar", "a").value == {"a": value}
    assert run("jobs.result", jid, "b").value == {"b": value}
    assert run("jobs.exit_success", jid).value == {"a": True, "b": True}
    assert list(run("jobs.list_jobs", "test.arg").value) == [jid]

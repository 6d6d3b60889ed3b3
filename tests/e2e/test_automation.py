"""The reactor, orchestration, runners and returners, on one fleet of real daemons."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import dedent

import pytest
from support.driving import Latch, is_alive, until
from support.fleet import Fleet, poll, read, write

from saltern.client.master import MasterClient
from saltern.config import load_master
from saltern.messages.operator import FireEvent

TREE = {
    "reactor/new_style.sls": """
        note:
          local.cmd.run:
            - tgt: {{ data.id }}
            - args:
              - cmd: cat > @OUT@/new-style
              - stdin: {{ (tag ~ " " ~ data.data.word) | json }}
    """,
    "reactor/several/old_style.sls": """
        note:
          cmd.cmd.run:
            - tgt: [web1]
            - arg: [echo old >> old-style, cwd=@OUT@]
    """,
    "reactor/several/runner.sls": """
        deploy:
          runner.state.orchestrate:
            - mods: orch.write
            - pillar: {word: reacted}
    """,
    "reactor/pasted.sls": """
        pasted:
          local.test.echo:
            - tgt: web1
            - arg:
              - {{ data.data.word }}
    """,
    "reactor/nobody.sls": "ping: {local.test.ping: [tgt: nobody]}",
    "reactor/typo.sls": "oops: runner.tset.arg",
    "reactor/accept.sls": """
        {% if data.act == "pend" %}
        accept: {wheel.key.accept: [match: {{ data.id | json }}]}
        {% endif %}
    """,
    "reactor/loop_direct.sls": "again: {runner.event.send: [tag: loop/direct]}",
    "reactor/loop_jobs.sls": """
        {% if data.fun_args == ["loop"] %}
        again: {local.test.echo: [tgt: '*', arg: [loop]]}
        {% endif %}
    """,
    "reactor/loop_minion.sls": "again: {local.event.send: [tgt: web2, arg: [loop/minion]]}",
    "reactor/burst.sls": "count: {local.test.echo: [tgt: web1, arg: [burst]]}",
    "write.sls": """
        @OUT@/{{ pillar.word }}:
          file.managed: [contents: {{ pillar.word }}]
    """,
    "orch/write.sls": """
        write:
          salt.state:
            - tgt: web1
            - sls: write
            - queue: True
            - pillar: {word: {{ pillar.word }}}
    """,
    "orch/meet.sls": """
        meet:
          cmd.run:
            - name: touch {{ pillar.word }}; until [ -e a -a -e b ]; do sleep .05; done
            - cwd: @OUT@
            - timeout: 60
        later:
          salt.function:
            - name: test.echo
            - tgt: web1
            - arg: [__slot__:salt:pillar.get(word)]
    """,
    "orch/steps.sls": """
        down: {salt.function: [name: test.ping, tgt: '*']}
        down-state: {salt.state: [tgt: '*', sls: nothing, batch: 2]}
        excused: {salt.function: [name: test.ping, tgt: '*', fail_minions: down1]}
        allowed: {salt.state: [tgt: '*', sls: nothing, allow_fail: 1]}
        optional: {salt.function: [name: test.ping, tgt: '*', expect_minions: False]}
        subset: {salt.function: [name: test.ping, tgt: '*', subset: 1]}
        stopped: {salt.function: [name: test.false, tgt: 'web*', fail_minions: web2]}
        nobody: {salt.state: [tgt: nobody, highstate: True]}
        missing: {salt.state: [tgt: web1, sls: absent]}
        runner: {salt.runner: [name: test.arg, arg: [1], colour: red]}
        bad-runner: {salt.runner: [name: state.orch, mods: orch.absent]}
        wheel: {salt.wheel: [name: key.list, match: accepted]}
        parallel:
          salt.parallel_runners:
            - runners:
                waits:
                  - name: state.orchestrate_single
                  - arg: [salt.wait_for_event, tick]
                  - kwarg: {id_list: [clock], timeout: 60}
                ticks: [name: own.tick]
        never: {salt.wait_for_event: [name: never, id_list: [web1], timeout: 0.1]}
    """,
    "nothing.sls": "fine: test.nop",
    "_modules/flood.py": """
        def send(count):
            for number in range(count):
                __salt__["event.send"]("burst")
    """,
    "_runners/own.py": """
        import time
        import salt.client, salt.config, salt.runner, salt.wheel

        def survey():
            opts = salt.config.master_config("/etc/salt/master")
            with salt.client.LocalClient() as client:
                return {
                    "pings": client.cmd("*", "test.ping"),
                    "runner": salt.runner.RunnerClient(opts).cmd("test.arg", ["x"])["args"],
                    "keys": salt.wheel.WheelClient(opts).cmd("key.list", ["acc"])["minions"],
                }

        def tick():
            active = __salt__["jobs.active"]
            waiting = lambda: "orchestrate_single" in str(active())
            while not waiting():
                time.sleep(0.05)
            while waiting():
                __salt__["event.send"]("tick", {"id": "clock"})
                time.sleep(0.05)
    """,
    "_returners/own.py": """
        import json

        def returner(ret):
            with open("@OUT@/returned", "a") as file:
                print(json.dumps(ret), file=file)

        def event_return(events):
            with open("@OUT@/own-events", "a") as file:
                file.writelines(event["tag"] + "\\n" for event in events)
    """,
    "_returners/broken.py": """
        def returner(ret):
            ret["return"] = "changed"
            raise SystemExit("no database")
    """,
}
REACTOR = {
    "demo/*": ["salt://reactor/new_style.sls", "salt://reactor/several/*.sls", "@OUT@/abs*.sls"],
    "pasted": "salt://reactor/pasted.sls",
    "faults": [f"salt://reactor/{name}.sls" for name in ("absent", "nobody", "typo")],
    "salt/auth": "salt://reactor/accept.sls",
    "loop/direct": "salt://reactor/loop_direct.sls",
    "salt/job/*/ret/*": "salt://reactor/loop_jobs.sls",
    "loop/minion": "salt://reactor/loop_minion.sls",
    "burst": "salt://reactor/burst.sls",
}


class Lab:
    """web1 and web2 are up, and the reactor has accepted them. down1 has only a key."""

    def __init__(self, fleet):
        self.fleet, self.out = fleet, fleet.root / "out"
        reactor = json.loads(self.placed(json.dumps([{k: v} for k, v in REACTOR.items()])))
        returning = {
            "event_return": ["rawfile_json", "own"],
            "event_return_whitelist": ["kept/*"],
            "event_return_blacklist": ["*/not"],
            "rawfile_json.filename": str(self.out / "events"),
        }
        config = {"reactor": reactor, "auto_accept": False, "id": "boss", **returning}
        self.master = master = fleet.master(config=config)
        for path, text in TREE.items():
            master.write_state(path, self.placed(text))
        write(self.out / "absolute.sls", "x: {runner.event.send: [args: [tag: absolute/done]]}")
        master.write_pillar("top.sls", "base: {'*': [common], 'G@role:web': [web]}")
        master.write_pillar("common.sls", "port: 80")
        master.write_pillar("web.sls", "port: 443\nup: {{ salt.saltutil.runner('manage.up') }}")
        self.web1 = fleet.minion("web1", master, {"grains": {"role": "web"}})
        returns = {"return": "rawfile_json", "rawfile_json": {"filename": str(self.out / "web2")}}
        self.web2 = fleet.minion("web2", master, returns)
        self.private_key = master.run("key.gen_accept", "down1").data["priv"]
        master.run("saltutil.sync_all")
        self.bus = master.events()
        master.wait_for(["web1", "web2"])
        master.salt("web*", "saltutil.sync_all")

    def placed(self, text):
        return dedent(text).replace("@OUT@", str(self.out))

    def reports(self, kind, tag):
        return [e.data for e in self.bus.seen(f"salt/reactors/{kind}") if tag in e.data["tag"]]

    def jobs(self, argument):
        return sum(event.data["arg"] == [argument] for event in self.bus.seen("salt/job/*/new"))


@pytest.fixture(scope="module")
def lab():
    with Fleet(Path(sys.executable).parent, {"recon_default": 200, "recon_max": 500}) as fleet:
        yield Lab(fleet)


def steps(result):
    return {tag.split("_|-")[1]: step for tag, step in result.data["data"]["boss"].items()}


def test_an_event_starts_jobs_and_runners_in_each_style_once(lab):
    word = "a: b\n{{ 1 + 1 }}"
    lab.web1.call("event.send", "demo/x", json.dumps({"word": word}))
    assert poll(lambda: read(lab.out / "reacted"), 20) == "reacted\n"
    assert poll(lambda: read(lab.out / "new-style"), 20) == f"demo/x {word}"
    assert poll(lambda: read(lab.out / "old-style"), 20) == "old\n"
    assert len(poll(lambda: lab.bus.seen("absolute/done"), 20)) == 1
    assert not lab.reports("error", "demo")


def test_event_data_cannot_add_a_line_to_a_reaction(lab):
    word = "x\nextra:\n  local.test.echo: [tgt: web1, arg: [extra]]"
    for each in (word, "plain"):
        lab.web1.call("event.send", "pasted", json.dumps({"word": each}))
    assert poll(lambda: lab.jobs("plain"), 20) == 1
    (report,) = lab.reports("error", "pasted")
    assert "filter 'json'" in report["error"]
    assert lab.jobs("extra") == lab.jobs("x") == 0


def test_every_failure_to_react_is_logged_and_announced(lab):
    lab.master.run("event.send", "faults")
    assert poll(lambda: len(lab.reports("error", "faults")) == 3, 20)
    for cause in ("absent.sls does not exist", "No minions matched", "Did you mean 'test.arg'"):
        assert cause in str(lab.reports("error", "faults"))
        assert lab.master.logged(cause)


def test_loops_are_stopped_and_a_burst_is_not(lab):
    lab.master.run("event.send", "loop/direct")
    lab.master.salt("web1", "test.echo", "loop")
    assert poll(lambda: lab.reports("loop", "loop/direct") and lab.reports("loop", "salt/job"), 30)
    lab.web2.call("event.send", "loop/minion")
    lab.master.salt("web1", "flood.send", "150")
    assert poll(lambda: lab.reports("loop", "loop/minion") and lab.jobs("burst") == 150, 60)
    assert len(lab.bus.seen("loop/direct")) == 11
    assert lab.jobs("loop/minion") == 12
    assert lab.jobs("loop") <= 102
    assert len(lab.bus.seen("salt/reactors/loop")) == 3


def test_orchestration_judges_every_step(lab):
    result = lab.master.run("state.orch", "orch.steps")
    ran = steps(result)
    assert result.returncode == result.data["retcode"] == 1
    passed = {name for name, step in ran.items() if step["result"]}
    assert passed == {"excused", "allowed", "optional", "subset", "runner", "wheel", "parallel"}
    assert ran["down"]["comment"].startswith("Running function test.ping failed on minions: down1 ")
    assert "down1: Minion did not return. [Not connected]" in ran["down-state"]["comment"]
    assert ran["optional"]["changes"] == {"ret": {"web1": True, "web2": True}}
    assert list(ran["subset"]["changes"]["ret"].values()) == [True]
    assert "failed on minions: web1 " in ran["stopped"]["comment"]
    assert "Minion web1 returned errors" in ran["missing"]["comment"]
    assert ran["runner"]["changes"] == {"return": {"args": [1], "kwargs": {"colour": "red"}}}
    assert ran["wheel"]["changes"] == {"return": {"minions": ["down1", "web1", "web2"]}}
    assert ran["never"]["comment"] == "Timeout value reached.\nNot seen: web1"


def test_a_dry_run_of_an_orchestration_is_one_on_the_minions(lab):
    result = lab.master.run("state.orch", "orch.write", "pillar={word: dry}", "test=True")
    assert (result.returncode, steps(result)["write"]["result"]) == (0, None)
    assert list(steps(result)["write"]["changes"]["ret"]) == ["web1"]
    assert not (lab.out / "dry").exists()


def test_two_orchestrations_at_once_keep_their_own_pillar(lab):
    def orchestrate(word):
        return lab.master.run("state.orch", "orch.meet", f"pillar={{word: {word}}}")

    with ThreadPoolExecutor() as threads:
        results = list(threads.map(orchestrate, "ab"))
    assert [result.returncode for result in results] == [0, 0]
    assert [steps(result)["later"]["changes"]["ret"]["web1"] for result in results] == ["a", "b"]


def test_runner_jobs_are_recorded_and_announced(lab):
    master = lab.master
    jid = master.run("--async", "test.arg", "later").stdout.split()[5]
    (ended,) = poll(lambda: lab.bus.seen(f"salt/run/{jid}/ret"), 20)
    assert (ended.data["fun"], ended.data["success"]) == ("runner.test.arg", True)
    assert len(lab.bus.seen(f"salt/run/{jid}/new")) == 1
    assert master.run("jobs.lookup_jid", jid).data["boss"]["return"]["args"] == ["later"]
    listed = master.run("jobs.list_jobs").data
    assert not [job for job in listed.values() if job["Function"].startswith("runner.jobs")]
    (made,) = [jid for jid, job in listed.items() if job["Function"] == "wheel.key.gen_accept"]
    stored = master.run("jobs.lookup_jid", made).stdout
    assert "PUBLIC KEY" in stored
    assert lab.private_key.splitlines()[1] not in stored


def test_a_runner_that_dies_is_recorded_as_interrupted(lab):
    events = MasterClient(load_master(str(lab.master.config_dir))).events("salt/run/*", 60)
    argv = [lab.fleet.bin_dir / "salt-run", "-c", lab.master.config_dir, "test.sleep", "600"]
    with subprocess.Popen(argv) as process:
        try:
            jid = next(e for e in events if e.data["fun"] == "runner.test.sleep").data["jid"]
        finally:
            os.kill(process.pid, signal.SIGKILL)
    assert next(e for e in events if e.tag == f"salt/run/{jid}/ret").data["success"] is False
    assert lab.master.run("jobs.list_job", jid).data["States"] == {"boss": "interrupted"}


def test_a_users_runner_commands_the_fleet(lab):
    assert lab.master.run("own.survey").data == {
        "pings": {"web1": True, "web2": True, "down1": False},
        "runner": ["x"],
        "keys": ["down1", "web1", "web2"],
    }


def test_pillar_and_cache_runners_use_what_the_minion_reported(lab):
    run = lab.master.run
    explained = run("pillar.explain", "web1", "port").data
    assert [source["value"] for source in explained["sources"]] == [80, 443]
    assert run("pillar.show_top", "web2").data == {"base": ["common"]}
    assert run("pillar.show_pillar", "new", "role=web").data == {
        "port": 443,
        "up": ["web1", "web2"],
    }
    assert run("cache.grains", "web1").data["web1"]["role"] == "web"
    assert run("cache.pillar", "web2").data == {"web2": {"port": 80}}
    lab.master.salt("web2", "mine.send", "test.ping")
    assert run("cache.mine", "web2").data == {"web2": {"test.ping": True}}
    assert run("cache.clear_all", "web2").documents == [True]
    assert run("cache.pillar", "web2").data == run("cache.mine", "web2").data == {"web2": {}}


def test_a_failing_returner_changes_nothing_for_the_result_or_the_others(lab):
    result = lab.master.salt("web2", "test.echo", "hi", "--return", "broken,absent,own")
    assert (result.returncode, result.data) == (0, {"web2": "hi"})
    for name in ("returned", "web2"):
        record = json.loads(read(lab.out / name).splitlines()[-1])
        assert (record["id"], record["fun"], record["return"]) == ("web2", "test.echo", "hi")
    assert lab.web2.logged("no database")
    assert lab.web2.logged("The returner absent failed")


def test_event_return_gets_the_events_that_its_lists_allow(lab):
    for tag in ("other", "kept/not", "kept/yes"):
        lab.master.run("event.send", tag, '{"n": 1}')
    assert poll(lambda: read(lab.out / "own-events"), 20) == "kept/yes\n"
    assert json.loads(read(lab.out / "events"))["data"]["n"] == 1


def test_hung_renders_do_not_hold_up_other_reactions(fleet, tmp_path):
    entries = [{"hang*": "salt://hang.sls"}, {"hang/0": "salt://well.sls"}]
    master = fleet.master(config={"reactor": entries, "reactor_worker_hwm": 12})
    latch = Latch(tmp_path)
    master.write_state("hang.sls", "{% do salt['cmd.shell']('" + latch.command + "') %}")
    master.write_state("well.sls", "tell: {runner.event.send: [tag: well]}")
    client = MasterClient(load_master(str(master.config_dir)))
    told = client.events("well", 30)
    for number in [*range(20), 0]:  # more than there are workers, or places in the queue
        client.ask(FireEvent(f"hang/{number}", {}))
    assert [next(told).tag, next(told).tag] == ["well", "well"]
    assert master.stop() == []
    until(lambda: not any(map(is_alive, latch.pids)))


def test_a_full_reactor_says_how_much_it_dropped(fleet):
    config = {"reactor": [{"slow": "salt://slow.sls"}], "reactor_worker_hwm": 2}
    master = fleet.master(config=config)
    master.write_state("slow.sls", "wait: {runner.test.sleep: [s_time: 600]}")
    client = MasterClient(load_master(str(master.config_dir)))
    reports = client.events("salt/reactors/overflow", 60)
    for _ in range(3):
        client.ask(FireEvent("slow", {}))
    assert next(reports).data["dropped"] == 1
    assert master.stop() == []
    assert "Traceback" not in master.log()

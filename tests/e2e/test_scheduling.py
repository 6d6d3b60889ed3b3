"""Schedules and fleet health on real daemons."""

import json

from support.fleet import poll, read, scaled, write

TOP = "base:\n  '*': [site]\n"


def causes(master, kind="failing"):
    """By node and schedule, what `schedule.status` has against it."""
    return {
        (entry["id"], entry["schedule"]): group["cause"]
        for group in master.run("schedule.status").data[kind]
        for entry in group["schedules"]
    }


def scheduled_jobs(master):
    jobs = master.run("jobs.list_jobs").data
    return {job["Schedule"]: jid for jid, job in jobs.items() if "Schedule" in job}


def records(minion, name):
    return minion.call("--local", "schedule.job_status", name).data["local"].get("records", [])


def outcomes(minion, name):
    return [record["outcome"] for record in records(minion, name)]


def problems(master, minion):
    host = master.run("fleet.status").data["minions"][minion]
    return {problem["kind"]: problem["cause"] for problem in host["problems"]}


def test_no_failure_is_silent(fleet):
    own = {
        "census": {"function": "manage.up", "hours": 1},
        "typo": {"function": "manage.upp", "hours": 1},
        "hangs": {"function": "state.event", "args": ["never"], "hours": 1, "time_limit": 1},
    }
    master = fleet.master(config={"schedule": own, "id": "boss"})
    master.write_state("top.sls", "base:\n  'db*': [site]\n")
    events = master.events()
    hourly = {"hours": 1}
    schedules = {
        "missing": {"function": "state.apply", "args": ["nowhere"], **hourly},
        "unmatched": {"function": "state.highstate", "return_job": False, **hourly},
        "quiet": {"function": "test.echo", "args": ["hush"], "return_job": False, **hourly},
        "tagged": {"function": "test.echo", "args": ["hi"], "metadata": {"team": "a"}, **hourly},
        "broken": {"function": "test.ping", "when": 750},
    }
    minion = fleet.minion("web1", master, {"schedule": schedules})

    assert poll(lambda: len(causes(master)) == 5, 30), causes(master)
    found = causes(master)
    assert "nowhere" in found["web1", "missing"]
    assert "No Top file or master_tops data matches found." in found["web1", "unmatched"]
    assert "12:30" in found["web1", "broken"]
    assert "manage.upp" in found["boss", "typo"]
    assert "time limit" in found["boss", "hangs"]
    assert all(map(minion.logged, ("nowhere", "No Top file", "12:30")))
    errors = "\n".join(line for line in minion.log().splitlines() if "ERROR" in line)
    assert all(cause in errors for cause in ("nowhere", "No Top file", "12:30"))
    failed = poll(lambda: events.seen("salt/schedule/web1/failed")[1:], 10)
    assert failed[0].data["data"]["schedule"] in ("missing", "unmatched")
    assert len(events.seen("salt/schedule/web1/invalid")) == 1

    table = fleet.cli("salt-run", "-c", str(master.config_dir), "schedule.status")
    assert table.returncode == 1
    assert table.stdout.splitlines()[-1] == "8 schedules, 5 failing, 0 overdue"
    assert "No Top file" in problems(master, "web1")["highstate_failed"]

    assert poll(lambda: len(scheduled_jobs(master)) == 7, 15)
    jobs, jids = master.run("jobs.list_jobs").data, scheduled_jobs(master)
    assert master.run("jobs.lookup_jid", jids["quiet"]).data == {"web1": None}
    assert master.run("jobs.lookup_jid", jids["tagged"]).data == {"web1": "hi"}
    assert jobs[jids["tagged"]]["Metadata"] == {"team": "a"}
    assert jobs[jids["census"]]["Function"] == "runner.manage.up"

    master.write_state("nowhere.sls", "fine: test.nop\n")
    assert master.salt("web1", "schedule.run_job", "missing").data["web1"]["result"]
    assert poll(lambda: ("web1", "missing") not in causes(master), 15)
    assert outcomes(minion, "missing") == ["failed", "ran"]


def test_a_hung_run_is_killed_and_its_successors_run(fleet):
    """The daemon is masterless, and is restarted while the first run hangs."""
    runs, master = fleet.root / "runs", fleet.master(start=False)
    command = f"test -e {runs} || {{ echo $$ > {runs}; exec sleep 600; }}"
    limit = scaled(5)
    schedule = {"function": "cmd.shell", "args": [command], "seconds": 1, "time_limit": limit}
    write(master.pillar_root / "top.sls", TOP)
    write(master.pillar_root / "site.sls", json.dumps({"schedule": {"hangs": schedule}}))
    settings = {"master_type": "disable", "pillar_roots": master.config["pillar_roots"]}
    minion = fleet.minion("solo", master, settings)
    sleeper = int(poll(lambda: read(runs).strip(), 20))
    minion.process.terminate()
    minion.process.wait()
    minion.start()

    assert poll(lambda: "ran" in outcomes(minion, "hangs"), 30)
    # A run that falls due during the restart is missed.
    history = [r for r in records(minion, "hangs") if r["outcome"] != "missed"]
    first_verdict = next(r for r in history if r["outcome"] != "skipped")
    assert (first_verdict["outcome"], first_verdict["cause"]) == (
        "failed",
        f"It ran past its time limit of {limit:g} s.",
    )
    assert "maxrunning" in history[0]["cause"]
    assert sleeper not in minion.pids()


def test_an_overdue_run_is_noticed_once_and_pillar_schedules_outlast_an_outage(fleet):
    runs, master = fleet.root / "runs", fleet.master()
    schedule = {"function": "cmd.shell", "args": [f"echo run >> {runs}"], "seconds": 2}
    master.write_pillar("top.sls", TOP)
    master.write_pillar("site.sls", json.dumps({"schedule": {"beat": schedule}}))
    events = master.events()
    minion = fleet.minion("web1", master)
    assert poll(lambda: master.run("schedule.list").data.get("web1"), 20)
    assert master.run("schedule.status").returncode == 0

    minion.kill()
    link = fleet.link(master)
    link.cut()
    settings = minion.config | {"master_port": link.ret_port, "publish_port": link.publish_port}
    write(minion.config_dir / "minion", json.dumps(settings))
    before = read(runs)
    minion.start()
    assert poll(lambda: read(runs) != before, 20)

    assert poll(lambda: events.seen("salt/schedule/web1/overdue"), 30)
    assert "not connected" in causes(master, "overdue")["web1", "beat"]
    assert problems(master, "web1").keys() == {"disconnected", "schedule_overdue"}

    link.restore()
    assert poll(lambda: master.run("schedule.status").returncode == 0, 20)
    assert master.logged("Schedule 'beat' on web1 is overdue") == 1


def test_fleet_status_tells_which_hosts_have_not_converged(fleet):
    master = fleet.master()
    master.write_state("top.sls", TOP)
    master.write_state("site.sls", "restart: test.succeed_with_changes\n")
    minion = fleet.minion("web1", master, {"startup_states": "highstate"})

    def highstate():
        return master.run("fleet.status").data["minions"].get("web1", {}).get("highstate")

    assert poll(highstate, 30)["changed"] == 1
    assert master.run("fleet.status").returncode == 0
    master.salt("web1", "state.apply")
    minion.call("state.highstate")
    assert "restart" in problems(master, "web1")["always_changing"]

    master.write_state("site.sls", "disk: test.fail_without_changes\n")
    master.salt("web1", "state.apply", "test=True")
    assert highstate()["result"] is True
    master.salt("web1", "state.apply")
    master.write_pillar("top.sls", TOP)
    master.salt("web1", "saltutil.refresh_pillar")
    minion.call("event.send", "salt/proxy/web1/device", '{"state": "down", "cause": "refused"}')
    assert poll(lambda: len(problems(master, "web1")) == 3, 10), problems(master, "web1")
    table = fleet.cli("salt-run", "-c", str(master.config_dir), "fleet.status")
    assert table.returncode == 1
    for line in ("device: down: refused", "stale pillar: ", "highstate failed: disk: Failure!"):
        assert f"\n    {line}" in table.stdout
    users = [job["User"] for job in master.run("jobs.list_jobs").data.values()]
    assert users.count("startup_states") == 1


def test_edits_reach_the_running_minion_and_only_saved_ones_outlast_it(fleet):
    master = fleet.master()
    minion = fleet.minion("web1", master)
    master.wait_for(["web1"])

    def ask(*words):
        return master.salt("web1", *words).data["web1"]

    ask("schedule.add", "kept", "function=test.ping", "once=2090-01-31T02:00:00")
    ask("schedule.add", "later", "function=test.ping", "cron=0 2 * * *", "persist=False")
    ask("schedule.save")
    ask("schedule.add", "passing", "function=test.ping", "cron=0 2 * * *", "persist=False")
    ask("schedule.postpone_job", "kept", "2090-01-31T02:00:00", "2090-01-30T05:00:00")
    assert ask("schedule.list", "return_yaml=False").keys() == {"kept", "later", "passing"}

    minion.stop()
    assert minion.call("schedule.disable_job", "later").data["local"]["result"]
    minion.start()
    master.wait_for(["web1"])
    listed = ask("schedule.list", "return_yaml=False")
    assert {name: each["enabled"] for name, each in listed.items()} == {
        "kept": True,
        "later": False,
    }
    assert ask("schedule.show_next_fire_time", "kept")["next_fire_time"] == "2090-01-30T05:00:00"


def test_the_top_of_a_tree_knows_the_minions_of_its_sites(fleet):
    top = fleet.master("top", {"order_masters": True})
    site = fleet.master("site", parent=top)
    fleet.syndic("east", site, top)
    schedules = {"nightly": {"function": "state.apply", "args": ["nowhere"], "hours": 1}}
    fleet.minion("web1", site, {"schedule": schedules})
    assert "nowhere" in poll(lambda: causes(top), 30)["web1", "nightly"]

    site.salt("web1", "state.apply")
    assert poll(lambda: "highstate_failed" in problems(top, "web1"), 15)


def test_a_state_run_needs_fresh_pillar_unless_the_last_good_one_is_allowed(fleet):
    master, returns = fleet.master(), fleet.root / "returns"
    master.write_state("site.sls", "{{ pillar.role }}: test.nop\n")
    master.write_pillar("top.sls", TOP)
    master.write_pillar("site.sls", "role: web\n")
    strict = {"function": "state.apply", "args": ["site"], "once": "2090-01-01T00:00:00"}
    lenient = strict | {"allow_stale_pillar": True, "returner": "rawfile_json"}
    schedules = {"strict": strict, "lenient": lenient}
    minion = fleet.minion(
        "web1", master, {"schedule": schedules, "rawfile_json.filename": str(returns)}
    )
    master.wait_for(["web1"])
    assert master.salt("web1", "pillar.get", "role").data == {"web1": "web"}

    master.write_pillar("site.sls", "role: {{ broken }}\n")
    for name in schedules:
        master.salt("web1", "schedule.run_job", name)
    assert poll(lambda: outcomes(minion, "lenient"), 15) == ["ran"]
    assert poll(lambda: outcomes(minion, "strict"), 15) == ["failed"]
    assert "site" in records(minion, "strict")[0]["cause"]
    assert json.loads(read(returns))["schedule"] == "lenient"

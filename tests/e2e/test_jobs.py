import signal

import pytest
from support.driving import (
    JID,
    Latch,
    connected,
    finish,
    frozen,
    is_alive,
    new_fleet,
    plain,
    start_job,
    started,
    states,
    until,
)
from support.peer import knock_on

from saltern.link.keys import KeyPair

UP = ["db1", "web1", "web2"]


@pytest.fixture(scope="module")
def minions():
    return {}


@pytest.fixture(scope="module")
def master(minions):
    """Three minions are up. `away` is accepted, and has never linked."""
    with new_fleet() as fleet:
        master = fleet.master(config={"nodegroups": {"webs": "web* and not L@web2"}})
        master.write_pillar("top.sls", "base: {'*': [tier]}")
        master.write_pillar("tier.sls", "tier: {{ 'back' if 'db' in grains.id else 'front' }}")
        for name in UP:
            minions[name] = fleet.minion(name, master, {"grains": {"role": {"name": name[:-1]}}})
        knock_on(master, "away", KeyPair.generate())
        master.wait_for(UP)
        master.salt("-L", ",".join(UP), "saltutil.refresh_pillar")
        master.key("--label", "web2", "rack=7")
        yield master


@pytest.fixture
def latch(tmp_path):
    latch = Latch(tmp_path)
    yield latch
    latch.release()


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (["web*"], ["web1", "web2"]),
        (["-E", r"(db|web)1$"], ["db1", "web1"]),
        (["-L", "db1, web2"], ["db1", "web2"]),
        (["-G", "role:name:w*"], ["web1", "web2"]),
        (["-G", "role|name|db", "--delimiter", "|"], ["db1"]),
        (["-P", "role:name:d."], ["db1"]),
        (["-I", "tier:back"], ["db1"]),
        (["-J", "tier:^f"], ["web1", "web2"]),
        (["-S", "127.0.0.0/8"], UP),
        (["-N", "webs"], ["web1"]),
        (["-A", "rack:7"], ["web2"]),
        (["-C", "not I@tier:back and not A@rack:7"], ["web1"]),
    ],
)
def test_targets(master, target, expected):
    result = master.salt(*target, "test.ping")
    assert (result.data, result.returncode) == (dict.fromkeys(expected, True), 0)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["nobody", "test.ping"], 2, "No minions matched"),
        (["nobody", "test.ping", "--async"], 2, "No minions matched"),
        (["nobody", "test.ping", "-b", "1"], 2, "No minions matched"),
        (["-G", "role:name:x", "test.ping"], 2, "lacks the grains or pillar"),
        (["*", "test.ping", "-b", "0"], 2, "A batch size is"),
        (["*", "test.ping", "--time-limit", "soon"], 2, "takes a time"),
        (["*", "test.ping"], 1, "[Not connected]"),
        (["*", "test.ping", "--async"], 1, "not connected: away"),
        (["*", "test.ping", "--hide-timeout"], 1, "non-zero exit code"),
        (["-L", "web1,typo", "test.ping"], 1, "No accepted minion"),
        (["-L", "web1,typo", "test.ping", "-b", "1"], 1, "No accepted minion"),
        (["web1", "cmd.run", "exit 3"], 1, "non-zero exit code"),
        (["web*", "cmd.run", "exit 3", "-b", "1"], 1, "non-zero exit code"),
        (["web1", "no.such"], 1, "'no.such' is not available."),
        (["-C", "web* and", "test.ping"], 1, "where a pattern should follow"),
        (["-L", "web1,db*", "test.ping"], 1, "'db*' is no minion id"),
        (["-N", "absent", "test.ping"], 1, "absent"),
        (["away", "test.ping", "--subset", "1"], 1, "is connected"),
    ],
)
def test_the_exit_status_tells_of_any_failure(master, arguments, status, words):
    result = master.salt(*arguments)
    assert result.returncode == status
    assert words in result.text and "Traceback" not in result.text


def test_no_slip_in_asking_who_is_down_deletes_a_key(master):
    assert master.run("manage.not_alived", "away,web1").documents == [["away"]]
    assert master.run("manage.present", "subset=[away, web1]").documents == [["web1"]]
    assert "a target is tgt=" in master.run("manage.down", "web*").stderr
    assert master.run("manage.down", "removekeys=True", "target=web*").returncode == 1
    assert "away" in master.key("-L").data["minions"]


@pytest.mark.parametrize(
    "words", ["fleet.status typo", "schedule.status typo", "jobs.history outcome=x", "-d typo"]
)
def test_a_runner_that_is_asked_about_nothing_fails(master, words):
    result = master.run(*words.split())
    assert result.returncode == 1 and "raised" not in result.text


def test_arguments_are_read_as_salt_reads_them(master):
    words = ["test.arg", "1", "no", "[a, 2]", "k={b: 1.5}", "raw=007", "--no-parse", "raw"]
    found = master.salt("web1", *words).data["web1"]
    assert found["args"] == [1, False, ["a", 2]]
    assert (found["kwargs"]["k"], found["kwargs"]["raw"]) == ({"b": 1.5}, "007")
    with started(master, "salt", "-t30", "web1", "test.echo", "--args-stdin") as salt:
        assert finish(salt, "two words\n") == (0, "web1:\n    two words\n")


def test_ways_of_showing_and_choosing(master):
    assert master.salt("web*", "test.ping", "--static").documents == [{"web1": True, "web2": True}]
    assert master.salt("*", "--preview-target").documents == [["away", *UP]]
    subset = master.salt("*", "test.ping", "--subset", "2")
    assert len(subset.data) == 2 and subset.returncode == 0
    summary = plain(master, "salt", "*", "test.ping", "--summary", "-v", "-t", "30").stdout
    assert summary.startswith("Executing job with jid ")
    assert "# of minions returned: 3\n" in summary and "did not return: away\n" in summary
    assert JID.search(master.salt("web1", "test.ping", "--show-jid").stderr)
    assert list(master.salt("db1", "-d", "test.ping").data["db1"]) == ["test.ping"]


def test_a_job_can_be_looked_up_and_its_events_have_salts_tags(master, latch):
    events = master.events()
    jid = start_job(master, "-L", "web1,away", "cmd.run", latch.command, "--metadata", "{a: 1}")
    until(lambda: states(master, jid) == {"away": "unreachable", "web1": "running"})
    assert master.run("jobs.active").data[jid]["Running"] == [{"web1": "running"}]
    assert master.salt("web1", "saltutil.find_job", jid).data["web1"]["fun"] == "cmd.run"
    latch.release()
    (returned,) = until(lambda: events.seen(f"salt/job/{jid}/ret/web1"))
    assert returned.data["return"] == "done" and returned.data["success"]
    assert events.seen(f"salt/job/{jid}/new")[0].data["fun"] == "cmd.run"
    assert master.run("jobs.lookup_jid", jid).data["web1"] == "done"
    assert master.run("jobs.exit_success", jid).data == {"away": False, "web1": True}
    assert list(master.run("jobs.list_jobs", "search_metadata={a: 1}").data) == [jid]
    assert list(master.run("jobs.last_run", "function=cmd.*").data) == [jid]
    trace = master.run("jobs.trace", jid).data
    assert trace["web1"]["routes"] == {"(direct)": "succeeded"} and "finished" in trace["web1"]
    assert "sent" not in trace["away"] and "not connected" in trace["away"]["cause"]
    assert master.run("jobs.lookup_jid", "20200101000000000000").returncode == 1

    assert master.salt("db1", "event.send", "deploy/done", "version=2").data == {"db1": True}
    (event,) = until(lambda: events.seen("deploy/done"))
    assert (event.data["id"], event.data["data"]) == ("db1", {"version": 2})
    assert master.salt("db1", "event.send", "salt/minion/web1/start").returncode == 1


def test_presence(master):
    assert master.run("manage.status").data == {"up": UP, "down": ["away"]}
    assert master.run("manage.up", "tgt=db*").documents == [["db1"]]
    assert master.run("manage.down").documents == [["away"]]
    assert sorted(master.run("manage.versions").data["Up to date"]) == UP


def test_batches_take_turns(master, tmp_path):
    alone = f"mkdir {tmp_path}/turn && sleep 0.2 && rmdir {tmp_path}/turn"
    result = master.salt("*", "cmd.run", alone, "-b", "25%", "--batch-wait", "0.05")
    assert list(result.data) == ["away", *UP] and result.returncode == 1
    assert [result.data[minion] for minion in UP] == ["", "", ""]
    assert master.salt("web*", "test.ping", "-b", "10000000000").returncode == 0
    safe = master.salt("web*", "cmd.run", alone, "--batch-safe-limit=2", "--batch-safe-size=1")
    assert safe.returncode == 0 and "switching to batch" in safe.stderr


def test_failhard_starts_no_more_and_accounts_for_the_rest(master, tmp_path):
    result = master.salt("*1", "cmd.run", f"echo >> {tmp_path}/ran; false", "-b1", "--failhard")
    assert result.returncode == 1 and "stopped when db1 failed" in result.data["web1"]
    assert (tmp_path / "ran").read_text() == "\n"


def test_the_timeout_does_not_cut_off_a_running_job(master):
    result = plain(master, "salt", "-t", "3", "web1", "cmd.run", "sleep 3.3; echo late")
    assert (result.stdout, result.returncode) == ("web1:\n    late\n", 0)


def test_a_time_limit_kills_the_job_and_its_commands(master, latch):
    result = master.salt("web1", "cmd.run", "trap '' TERM; " + latch.command, "--time-limit=1")
    assert result.returncode == 1 and "time limit of 1 s" in result.data["web1"]
    until(lambda: not any(map(is_alive, latch.pids)))


def test_a_stopped_job_ends_with_its_commands_which_have_time_to_clean_up(master, latch, tmp_path):
    goes_on = f"exec >/dev/null 2>&1; trap 'sleep 0.2; touch {tmp_path}/clean' TERM; "
    jid = start_job(master, "web1", "cmd.run", goes_on + latch.command)
    latch.await_starts()
    master.salt("web1", "saltutil.term_job", jid)
    until(lambda: states(master, jid) == {"web1": "killed"})
    assert (tmp_path / "clean").exists()
    until(lambda: not any(map(is_alive, latch.pids)))


@pytest.mark.parametrize("function", ["saltutil.kill_job", "saltutil.term_job"])
def test_an_operator_can_stop_a_job(master, latch, function):
    jid = start_job(master, "web1", "cmd.run", latch.command)
    latch.await_starts()
    assert f"sent to job {jid}" in master.salt("web1", function, jid).data["web1"]
    until(lambda: states(master, jid) == {"web1": "killed"} and not is_alive(latch.pids[0]))


@pytest.mark.parametrize(("verb", "number"), [("kill", 9), ("term", 15)])
def test_an_operator_can_list_signal_and_stop_all_jobs(master, latch, verb, number):
    def ask(*words):
        return master.salt("db1", *words).data["db1"]

    jids = [
        start_job(master, "db1", function, latch.command) for function in ("cmd.run", "cmd.shell")
    ]
    latch.await_starts(2)
    jobs = ask("saltutil.running")
    assert [(job["jid"], job["fun"], job["arg"], job["tgt"]) for job in jobs] == [
        (jids[0], "cmd.run", [latch.command], "db1"),
        (jids[1], "cmd.shell", [latch.command], "db1"),
    ]
    assert ask("saltutil.is_running", "*.shell") == jobs[1:]
    sent = [f"sent to job {job['jid']} at pid {job['pid']}" for job in jobs]
    resume = int(signal.SIGCONT)
    assert ask("saltutil.signal_job", jids[0], str(resume)) == f"Signal {resume} {sent[0]}"
    assert ask(f"saltutil.{verb}_all_jobs") == [f"Signal {number} {each}" for each in sent]
    until(lambda: all(states(master, jid) == {"db1": "killed"} for jid in jids))
    assert ask("saltutil.signal_job", jids[0], str(resume)) == ""


def test_the_masters_own_minion_can_command_others_and_use_the_wheel(master, minions):
    own = minions["db1"]
    (own.config_dir / "master").write_bytes((master.config_dir / "master").read_bytes())
    answers = own.call("saltutil.cmd", "web*", "test.echo", "arg=[hi]").data["local"]
    jid = answers["web1"]["jid"]
    assert answers == {name: {"ret": "hi", "retcode": 0, "jid": jid} for name in ("web1", "web2")}
    assert states(master, jid) == {"web1": "succeeded", "web2": "succeeded"}
    keys = own.call("saltutil.wheel", "key.name_match", "web*").data["local"]
    assert (keys["fun"], keys["success"]) == ("wheel.key.name_match", True)
    assert keys["return"] == {"minions": ["web1", "web2"]}


@pytest.mark.parametrize("batch", [[], ["-b", "1"]])
def test_ctrl_c_leaves_the_job_running_and_says_how_to_find_it(master, latch, batch):
    with started(master, "salt", "-t", "30", "web1", "cmd.run", latch.command, *batch) as salt:
        latch.await_starts()
        until(lambda: "'running'" in str(master.run("jobs.active").data))
        salt.send_signal(signal.SIGINT)
        status, text = finish(salt)
    assert status == 130 and "salt-run jobs.lookup_jid" in text
    latch.release()
    until(lambda: master.run("jobs.lookup_jid", JID.search(text)[0]).data == {"web1": "done"})


def test_a_job_that_is_not_awaited_keeps_its_timeout(master, minions, tmp_path):
    job = ("web2", "cmd.run", f"touch {tmp_path}/ran")
    with frozen(minions["web2"]):
        jid = JID.search(plain(master, "salt", "--async", "-t", "1", *job).stdout)[0]
        plain(master, "salt", "-t", "1", "web2", "test.ping")  # ends after both deadlines
    until(lambda: states(master, jid) == {"web2": "expired"})
    assert not (tmp_path / "ran").exists()


def test_a_stopped_minion_refuses_a_job_that_reaches_it_late(master, minions, tmp_path):
    with frozen(minions["web2"]):
        result = plain(master, "salt", "-t", "1", "web2", "cmd.run", f"touch {tmp_path}/ran")
    assert result.returncode == 1 and "[No response]" in result.stdout
    until(lambda: states(master, JID.search(result.stdout)[0]) == {"web2": "expired"})
    assert not (tmp_path / "ran").exists()


def test_only_a_queued_job_reaches_a_minion_that_comes_back(master, minions, tmp_path):
    events = master.events()
    assert minions["web2"].stop() == []
    until(lambda: "web2" not in connected(master))
    jids = [
        start_job(master, "web2", "cmd.run", f"echo {word} >> {tmp_path}/ran", *queue)
        for word, queue in (("now", []), ("soon", ["--queue-for=1"]), ("later", ["--queue-for=2h"]))
    ]
    until(lambda: states(master, jids[1]) == {"web2": "unreachable"})
    assert states(master, jids[2]) == {"web2": "queued"}
    minions["web2"].start()
    until(lambda: states(master, jids[2]) == {"web2": "succeeded"})
    assert (tmp_path / "ran").read_text() == "later\n"
    until(lambda: events.seen("salt/minion/web2/start"))


def test_old_jobs_are_dropped_but_running_ones_stay(fleet, latch):
    master = fleet.master(config={"keep_jobs_seconds": 1})
    fleet.minion("web1", master, {"process_count_max": 1})
    master.wait_for(["web1"])
    jid = start_job(master, "web1", "cmd.run", latch.command)
    second = start_job(master, "web1", "cmd.run", latch.command)
    until(lambda: list(master.run("jobs.list_jobs").data) == [jid, second])
    assert len(latch.pids) == 1, "process_count_max holds the second back"
    latch.release()
    latch.await_starts(2)

"""Compound commands, logins, completion and Salt's rarer options, on a real fleet."""

import json
import pstats

import pytest
import yaml
from support.driving import JID, Latch, finish, new_fleet, plain, start_job, started, until
from support.fleet import HOST, write
from support.throwaway import BIN, root  # noqa: F401

from saltern.cli.shell.completing import complete

ANN = ("-a", "file", "--username=ann", "--password=correct horse")


@pytest.fixture(scope="module")
def shared():
    with new_fleet() as fleet:
        fleet.env["HOME"] = str(fleet.root)
        passwords = write(fleet.root / "passwords", "ann:correct horse\n")
        rules = [{"web*": ["test.*", "file.touch"]}, {"@runner": ["test.arg"]}]
        settings = {
            "external_auth": {"file": {"^filename": str(passwords), "ann": rules}},
            "publisher_acl_blacklist": {"modules": ["system.*"]},
            "nodegroups": {"webs": "web*"},
            "sharedsecret": "hunter2-hunter2",
        }
        master = fleet.master(config=settings)
        states = "same: test.succeed_without_changes\nnew: test.succeed_with_changes"
        for name in ("site/init.sls", "site/db.sls", "site/$(id).sls"):
            master.write_state(name, states)
        minion = fleet.minion("web1", master)
        grains = {"minion_blackout": True, "minion_blackout_whitelist": ["test.ping"]}
        fleet.minion("dark", master, {"grains": grains})
        proxy = fleet.proxy("edge", master, {"proxy": {"proxytype": "dummy"}})
        master.wait_for(["web1", "dark", "edge"])
        yield master, minion, proxy


@pytest.fixture
def master(shared):
    return shared[0]


def test_a_compound_command_runs_in_turn_and_goes_on_after_a_failure(master, tmp_path):
    words = f"echo one > {tmp_path}/note", ",", ",", f"cat {tmp_path}/note"
    done = master.salt("web1", "cmd.run,no.such,cmd.run", *words)
    answers = done.data["web1"]
    assert (done.returncode, answers["cmd.run"], answers["cmd.run#2"]) == (1, "", "one")
    assert "not available" in answers["no.such"]


def test_a_blackout_judges_each_function_and_batches_work(master):
    answers = master.salt("-b1", "-L", "web1,dark", "test.ping,test.echo", ",hi").data
    assert answers["web1"] == {"test.ping": True, "test.echo": "hi"}
    assert answers["dark"]["test.ping"] is True
    assert "blackout" in answers["dark"]["test.echo"]


@pytest.mark.parametrize(("login", "second"), [((), "system.nothing"), (ANN, "grains.items")])
def test_nothing_runs_if_a_later_function_is_not_permitted(master, tmp_path, login, second):
    done = master.salt(*login, "web1", f"file.touch,{second}", f"{tmp_path}/touched,")
    assert done.returncode and f"may not run {second}" in done.stderr
    assert not (tmp_path / "touched").exists()


def test_a_login_runs_as_its_user_and_within_its_rules(master):
    done = master.salt(*ANN, "--show-jid", "web1", "test.ping")
    assert done.data == {"web1": True}
    assert master.run("jobs.list_job", JID.search(done.stderr)[0]).data["User"] == "ann"
    assert master.run(*ANN, "test.arg", "1").data["args"] == [1]
    assert "may not run manage.up" in master.run(*ANN, "manage.up").stderr
    wrong = master.salt(*ANN, "--password=wrong", "web1", "test.ping")
    assert wrong.returncode and wrong.stderr == "Wrong user name, password or eauth\n"
    assert not (master.fleet.root / ".salt_token").exists()


def test_credentials_are_asked_for_and_the_token_is_private(master, tmp_path):
    options = {"env": master.fleet.env | {"HOME": str(tmp_path)}, "start_new_session": True}
    with started(master, "salt", "-a", "file", "-T", "web1", "test.ping", **options) as salt:
        status, said = finish(salt, "ann\ncorrect horse\n")
    assert status == 0 and "True" in said
    assert (tmp_path / ".salt_token").stat().st_mode & 0o777 == 0o600


@pytest.mark.system
def test_another_account_logs_in_once_and_gets_no_more_than_its_rules(root):  # noqa: F811
    root.run(["useradd", "--create-home", "guest"])
    root.run(["chmod", "o+x", "/root"])  # where the interpreter may be
    root.write("/etc/salt/passwords", "ann:correct horse\n", 0o600)
    logins = {"file": {"^filename": "/etc/salt/passwords", "ann": [{"@runner": ["test.arg"]}]}}
    root.write("/etc/salt/master", json.dumps({"interface": HOST, "external_auth": logins}))
    root.run([f"{BIN}/salt-master", "-d"])

    def as_guest(command, *words):
        done = root.run(["runuser", "-u", "guest", "--", f"{BIN}/{command}", *words], check=False)
        return done.stdout + done.stderr

    assert "is not in publisher_acl" in as_guest("salt", "*", "test.ping")
    assert "- first" in as_guest("salt-run", *ANN, "-T", "test.arg", "first")
    assert "- second" in as_guest("salt-run", "test.arg", "second")
    assert "the user ann may not run test.ping" in as_guest("salt", "*", "test.ping")
    assert "Wrong user name" in as_guest("salt-run", *ANN, "--password=wrong", "test.arg")
    assert until(lambda: "from the local user guest failed" in root.read("/var/log/salt/master"))


def test_a_job_is_found_and_stopped_by_its_first_twenty_digits(master, tmp_path):
    latch = Latch(tmp_path)
    jid = start_job(master, "web1", "cmd.run", latch.command)
    try:
        latch.await_starts()
        assert master.run("jobs.list_job", jid[:20]).data["jid"] == jid
        answers = master.salt(
            "web1", "saltutil.find_job,saltutil.kill_job", f"{jid[:20]},{jid[:20]}"
        )
        assert answers.data["web1"]["saltutil.find_job"]["jid"] == jid
        assert f"sent to job {jid}" in answers.data["web1"]["saltutil.kill_job"]
    finally:
        latch.release()
    assert until(lambda: master.run("jobs.lookup_jid", jid[:20]).data).keys() == {"web1"}


def test_progress_shows_a_bar_and_names_the_failures(master):
    done = plain(master, "salt", "--out=progress", "-L", "web1,dark", "test.echo", "hello")
    assert (done.returncode, "hello" in done.text) == (1, False)
    assert f"100% |{'#' * 40}| Returns: [2/2]" in done.stdout
    assert "Minions with failures: dark" in done.stdout


def test_a_saltfile_gives_the_config_and_output_diff(master, tmp_path):
    path = write(tmp_path / "file", f"salt: {{config_dir: {master.config_dir}, output_diff: true}}")
    shown = master.fleet.cli("salt", f"--saltfile={path}", "web1", "state.apply", "site").stdout
    assert "ID: new" in shown and "ID: same" not in shown


def test_the_config_dump_hides_secrets(master):
    settings = yaml.safe_load(plain(master, "salt", "--config-dump").stdout)
    assert settings["ret_port"] == master.ret_port
    assert "hunter2" not in str(settings)


def test_a_hard_crash_shows_the_traceback(master):
    assert "Traceback" in plain(master, "salt-key", "--hard-crash", "-f", "nobody").stderr


def test_a_runner_takes_an_id_once(master, tmp_path):
    jid = "20990102030405060708"
    profiled = "--enable-profiling", f"--profiling-path={tmp_path}"
    done = master.run("--jid", jid, "--quiet", *profiled, "test.arg", "7")
    assert (done.returncode, done.stdout) == (0, "")
    assert pstats.Stats(*map(str, tmp_path.iterdir())).total_calls > 100
    (stored,) = master.run("jobs.lookup_jid", jid).data.values()
    assert stored["return"]["args"] == [7]
    assert "is taken" in master.run("--jid", jid, "test.arg").stderr


def test_salt_call_runs_on_a_device_within_the_proxys_guard(shared):
    master, _, proxy = shared

    def call(device, *words):
        return plain(proxy, "salt-call", f"--proxyid={device}", "--out=json", *words)

    assert call("edge", "--set-metadata={why: audit}", "grains.get", "id").data == {"local": "edge"}
    record = until(lambda: master.run("jobs.last_run", "metadata={why: audit}").data)
    assert [job["Result"]["edge"]["return"] for job in record.values()] == ["edge"]
    refused = call("edge", "cmd.run", "true")
    assert refused.returncode == 1 and "would act on the proxy's host" in refused.text
    assert call("other", "test.ping").stderr == "No salt-proxy on this host serves other\n"


@pytest.mark.parametrize(
    ("command", "rest", "words"),
    [
        ("salt", "", ["dark", "edge", "web1"]),
        ("salt", "-L web1,d", ["web1,dark"]),
        ("salt", "-N ", ["webs"]),
        ("salt", "-G ", []),
        ("salt", "-a ", ["file"]),
        ("salt", "web1 state.apply ", ["site", "site.db"]),
        ("salt-key", "-d w", ["web1"]),
        ("salt-key", "-a w", []),
        ("salt-call", "state.sls site,s", ["site,site", "site,site.db"]),
    ],
)
def test_completion_knows_the_fleet(shared, command, rest, words):
    node = shared[command == "salt-call"]
    assert list(complete(f"{command} -c {node.config_dir} {rest}")) == words

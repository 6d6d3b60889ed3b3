"""States share what programs have answered, until anything may have changed."""

import json
import os
import shutil
import subprocess

import pytest
from support.stand_ins import install_recording, put_on_path, take_calls
from support.throwaway import require_tools, root, systemd_root  # noqa: F401

from saltern.engine.pausing import Pauses

pytestmark = pytest.mark.no_second_run("it counts programs")

CHANGE = "git -C @WORK@ config a.two other"
MODULE = f"""
    import os

    def list_avail():
        os.system("{CHANGE}")

    def avail(locale):
        return list_avail() or True
"""


@pytest.fixture
def repo(site, monkeypatch):
    subprocess.run(["git", "init", "--quiet", site.work], check=True)
    with open(site.work / ".git/config", "a") as config:
        config.write('[a]\none = x\ntwo = x\n[B "Mixed.Case"]\nThree = x\n')
    script = f'echo >>{site.root}/calls; exec {shutil.which("git")} "$@"'
    put_on_path(site, monkeypatch, "git", script)
    return site


def state(function, name, **arguments):
    return {function: [{key: value} for key, value in {"name": name, **arguments}.items()]}


def setting(key, **arguments):
    return state("git.config_set", key, value="x", repo="@WORK@", **arguments)


def sls(*states):
    return "#!json\n" + json.dumps(
        {f"s{number}": each for number, each in enumerate(states) if each}
    )


def test_settings_are_read_once(repo):
    folder = state("file.directory", "@WORK@")
    results = repo.apply(
        sls(setting("a.one"), folder, *map(setting, ["A.TWO", "b.Mixed.Case.three"]))
    )
    assert [(each["result"], each["changes"]) for each in results.values()] == [(True, {})] * 4
    assert (repo.root / "calls").read_text() == "\n"


def test_the_case_of_a_subsection_matters(repo):
    assert repo.call("git.config_get", "b.mixed.case.three", cwd=str(repo.work)) is None


@pytest.mark.parametrize(
    ("between", "arguments"),
    [
        pytest.param(state("cmd.run", CHANGE), {}, id="command"),
        pytest.param(
            state("file.replace", "@WORK@/.git/config", pattern="two = x", repl="two = other"),
            {},
            id="edit",
        ),
        pytest.param(state("module.run", "m", **{"cmd.run": [CHANGE]}), {}, id="opaque"),
        pytest.param(state("file.exists", "@WORK@", unless=CHANGE), {}, id="guard that skips"),
        pytest.param(state("file.exists", "@WORK@", check_cmd=[CHANGE]), {}, id="check"),
        pytest.param(None, {"onlyif": CHANGE}, id="own guard"),
        pytest.param(state("file.exists", f"__slot__:salt:cmd.run('{CHANGE}') ~ /"), {}, id="slot"),
        pytest.param(
            state("file.managed", "@WORK@/empty", source="salt://changing", template="jinja"),
            {},
            id="template",
        ),
        pytest.param(state("locale.present", "C"), {}, id="user's module"),
        pytest.param(
            state("cmd.run", CHANGE, parallel=True), {"require": [{"cmd": "s1"}]}, id="parallel"
        ),
    ],
)
def test_whatever_else_runs_makes_them_ask_again(repo, between, arguments):
    repo.write("work/empty", "")
    repo.write("states/changing", f"{{% do salt['cmd.run']('{CHANGE}') %}}")
    repo.write("states/_modules/locale.py", MODULE)
    repo.call("saltutil.sync_modules")
    results = repo.apply(sls(setting("a.one"), between, setting("a.two", **arguments)))
    assert results["s2"]["changes"] == {"a.two": {"old": ["other"], "new": ["x"]}}


def test_a_pause_makes_them_ask_again(repo, monkeypatch):
    def orders(_):
        """The operator changes the setting, and then resumes."""
        if (repo.root / "calls").exists() and not paused:
            paused.append(repo.call("cmd.run", CHANGE.replace("@WORK@", str(repo.work))))
            return {"s1": {}}
        return {}

    paused = []
    monkeypatch.setattr(Pauses, "read", orders)
    assert repo.apply(sls(setting("a.one"), setting("a.two")))["s1"]["changes"]


@pytest.mark.system
def test_programs_of_a_converged_run(root):  # noqa: F811
    require_tools("crontab", "git", "pg_ctlcluster")
    version = root.run(["ls", "/usr/lib/postgresql"]).stdout.split()[-1]
    root.run(["pg_createcluster", "--start", "--port=5544", version, "t", "--", "--no-sync"])
    root.configure(**{"postgres.port": 5544})
    text = sls(
        state("locale.present", "C"),
        state("locale.present", "POSIX"),
        *(state("cron.present", name, identifier=name) for name in "ab"),
        *(state("postgres_user.absent", name) for name in "ab"),
        *(state("postgres_database.absent", name) for name in "ab"),
        *(state("git.config_set", f"a.{n}", value="x", **{"global": True}) for n in "ab"),
        state("pkg.installed", "dpkg"),
        state("user.present", "root", remove_groups=False),
        state("group.present", "root"),
    )
    assert all(each["result"] for each in root.apply(text).values())
    watched = ["locale", "crontab", "su", "psql", "git", "dpkg", "dpkg-query", "getent", "id"]
    for name in watched:
        install_recording(root, name, f'exec /usr/bin/{name} "$@"')
    root.write("/calls", "", mode=0o666)
    root.write("/etc/profile", "")  # it would run `id` itself
    assert not any(each["changes"] or not each["result"] for each in root.apply(text).values())
    started = [line.split()[0] for line in take_calls(root)]
    assert started == ["locale", "crontab", "su", "psql", "psql", "git"]


def test_states_of_one_checkout_ask_git_nothing_twice(repo, monkeypatch):
    git = ["git", "-C", repo.work, "-c", "user.name=a", "-c", "user.email=a@b"]
    subprocess.run([*git, "commit", "--quiet", "--allow-empty", "-m", "first"], check=True)
    checkout = f"{repo.root}/checkout"
    text = sls(
        state("git.latest", "@WORK@", target=checkout),
        state("git.config_set", "a.one", value="x", repo=checkout),
        state("git.cloned", "@WORK@", target=checkout),
    )
    assert all(each["result"] for each in repo.apply(text).values())
    real = shutil.which("git", path=os.defpath)
    put_on_path(repo, monkeypatch, "git", f'echo "$@" >>{repo.root}/asked; exec {real} "$@"')
    assert not any(each["changes"] or not each["result"] for each in repo.apply(text).values())
    asked = (repo.root / "asked").read_text().splitlines()
    assert asked and len(asked) == len(set(asked))


UNIT = """
    [Service]
    ExecStart=/bin/sleep 1000
    [Install]
    WantedBy=multi-user.target
"""


@pytest.mark.system
def test_units_are_read_together(systemd_root):  # noqa: F811
    def changed():
        results = systemd_root.apply(text)
        assert all(each["result"] for each in results.values()), results
        return [each["name"] for each in results.values() if each["changes"]]

    names = [*"abcdef", "many@one"]
    for unit in [*"abcdef", "many@"]:
        systemd_root.write(f"/etc/systemd/system/{unit}.service", UNIT)
    running = (state("service.running", name, enable=name != "many@one" or None) for name in names)
    text = sls(*running, state("service.dead", "absent"))
    assert changed() == names
    install_recording(systemd_root, "systemctl", 'exec /usr/bin/systemctl "$@"')
    assert changed() == []
    verbs = [line.split()[2] for line in take_calls(systemd_root)]
    assert verbs == ["show", "is-enabled", "show", "list-unit-files", "is-enabled"]

    systemd_root.run(["systemctl", "stop", "c", "many@one"])
    systemd_root.run(["rm", "/etc/systemd/system/multi-user.target.wants/f.service"])
    assert changed() == ["c", "f", "many@one"]

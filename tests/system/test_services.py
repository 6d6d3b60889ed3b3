"""service with the real systemd, and with init scripts."""

import json
import time

import pytest
from support.packages import changes_of
from support.throwaway import require_tools, root, systemd_root  # noqa: F401

pytestmark = pytest.mark.system

UNIT = """\
    [Service]
    Type=oneshot
    RemainAfterExit=yes
    Environment=WORD=first
    ExecStart=/bin/sh -c 'echo $WORD >>/log'
    ExecReload=/bin/sh -c 'echo reload >>/log'
    [Install]
    WantedBy=multi-user.target
    Alias=other-name.service
"""
SCRIPT = """\
    #!/bin/sh
    ### BEGIN INIT INFO
    # Provides: demo
    # Default-Start: 2 3 4 5
    # Default-Stop: 0 1 6
    ### END INIT INFO
    case $1 in
        status) exec test -e /run/demo;;
        start) touch /run/demo;;
        stop) rm /run/demo;;
        force-reload) echo the dog ate it >&2; exit 1;;
    esac
    echo $1 >>/log
"""


@pytest.fixture
def booted(systemd_root):  # noqa: F811
    systemd_root.write("/etc/systemd/system/demo.service", UNIT)
    return systemd_root


@pytest.fixture
def unbooted(root):  # noqa: F811
    require_tools("update-rc.d", "systemctl")
    root.write("/etc/init.d/demo", SCRIPT, 0o755)
    return root


def test_a_unit_is_started_enabled_and_stopped(booted):
    assert booted.state("service.running", "demo", enable=True, test=True)["result"] is None
    assert not booted.exists("/log")
    results = booted.apply("""
        start: {service.running: [name: demo, enable: True]}
        again: {service.running: [name: other-name, enable: True]}
        stop: {service.dead: [name: demo, enable: False]}
        stopped: {service.dead: [name: demo, enable: False]}
        absent: {service.dead: [name: nothing]}
        mask: {service.masked: [name: cups]}
        unmask: {service.unmasked: [name: cups]}
        static: {service.disabled: [name: systemd-journald]}
    """)
    assert {key: changes for key, changes in changes_of(results).items() if changes} == {
        "start": {"demo": True},
        "stop": {"demo": True},
        "mask": {"masked": {"old": False, "new": True}},
        "unmask": {"masked": {"old": True, "new": False}},
    }
    assert booted.salt_call("service.status", "dem*") == {"demo": False}
    assert booted.salt_call("service.enabled", "demo") is False


def test_watches_use_the_changed_unit(booted):
    results = booted.apply("""
        start: {service.running: [name: demo]}
        edit: {file.replace: [name: /etc/systemd/system/demo.service, pattern: first, repl: second]}
        restart: {service.running: [name: demo, watch: [edit]]}
        drop-in:
          file.managed:
            - name: /etc/systemd/system/demo.service.d/word.conf
            - contents: ['[Service]', Environment=WORD=third]
            - makedirs: True
        restart-again: {service.running: [name: demo, watch: [drop-in]]}
        reload: {service.running: [name: demo, reload: True, watch: [edit]]}
    """)
    assert changes_of(results)["restart"] == {"demo": True}
    assert booted.read("/log").split() == ["first", "second", "third", "reload"]


def test_an_init_script_that_appears_under_systemd(booted):
    booted.write("/etc/init.d/legacy", SCRIPT.replace("Provides: demo", "Provides: legacy"), 0o755)
    assert booted.state("service.running", "legacy", enable=True)["changes"] == {"legacy": True}
    assert booted.state("service.running", "legacy", enable=True)["changes"] == {}
    assert booted.read("/log") == "start\n"


def test_failures_name_their_cause(booted):
    booted.write(
        "/etc/systemd/system/bad.service", "[Service]\nType=oneshot\nExecStart=/bin/false\n"
    )
    results = booted.apply("""
        bad: service.running
        nothing: service.running
        --all: service.dead
        'dem*': service.dead
        demo: {service.running: [enabled: True]}
    """)
    causes = ["Job for bad.service failed", "is not available", *["not a service name"] * 2]
    for cause, result in zip([*causes, "Did you mean 'enable'"], results.values(), strict=True):
        assert (result["result"], cause in result["comment"]) == (False, True), result


def test_a_run_that_restarts_its_minion_finishes_and_reports(booted):
    commands = booted.bin_dir
    booted.write("/etc/salt/master", json.dumps({"interface": "127.0.0.1", "auto_accept": True}))
    booted.configure(master="127.0.0.1", file_client="remote")
    for daemon in ("salt-master", "salt-minion"):
        unit = f"[Service]\nExecStart={commands}/{daemon}\nKillMode=process\n"
        booted.write(f"/etc/systemd/system/{daemon}.service", unit)
    sls = """
        before: test.succeed_with_changes
        salt-minion: {service.running: [watch: [before]]}
        after: {file.managed: [name: /after, contents: done, require: [salt-minion]]}
    """
    booted.write("/srv/salt/restart.sls", sls)
    booted.run(["systemctl", "start", "salt-master", "salt-minion"])
    salt = [f"{commands}/salt", "--out=json", "--static", "web01*"]
    deadline = time.monotonic() + 60
    while (ping := booted.run([*salt, "test.ping"], check=False)).returncode:
        assert time.monotonic() < deadline, ping
    main_pid = ["systemctl", "show", "--property=MainPID", "salt-minion"]
    first = booted.run(main_pid).stdout
    (results,) = json.loads(booted.run([*salt, "state.apply", "restart"]).stdout).values()
    assert [bool(changes) for changes in changes_of(results).values()] == [True] * 3
    assert booted.run(main_pid).stdout != first


def test_init_scripts(unbooted):
    unbooted.configure(providers={"service": "debian_service"})
    results = unbooted.apply("""
        start: {service.running: [name: demo, enable: True]}
        again: {service.running: [name: demo, enable: True]}
        restart: {service.running: [name: demo, watch: [start]]}
        full: {service.running: [name: demo, full_restart: True, watch: [start]]}
        force: {service.running: [name: demo, reload: True, force: True, watch: [start]]}
        by-process: {service.running: [name: demo, sig: ^sleep infinity]}
        stop: {service.dead: [name: demo, enable: False]}
        disabled: {service.disabled: [name: demo]}
    """)
    assert "the dog ate it" in results.pop("force")["comment"]
    changed = [key for key, changes in changes_of(results).items() if changes]
    assert changed == ["start", "restart", "full", "stop"]
    assert unbooted.read("/log").split() == ["start", "restart", "stop", "start", "stop"]


def test_nothing_starts_where_systemd_is_installed_but_not_running(unbooted):
    assert "OFFLINE" in unbooted.state("service.running", "demo")["comment"]
    assert "systemd is not running" in unbooted.salt_call("service.start", "demo")
    assert unbooted.state("service.enabled", "demo")["changes"] == {"demo": True}
    assert not unbooted.exists("/log")


def test_the_functions_that_start_and_stop(booted):
    call = booted.salt_call
    assert call("service.offline") is False
    assert (call("service.available", "demo"), call("service.missing", "nothing")) == (True, True)
    assert call("service.restart", "demo") is True
    assert call("service.reload", "demo") is True
    assert call("service.force_reload", "demo") is True
    assert "demo" in call("service.get_running")
    booted.write("/etc/systemd/system/demo.service", UNIT.replace("first", "second"))
    assert call("service.systemctl_reload") is True
    assert call("service.show", "demo")["Environment"] == "WORD=second"
    assert call("service.run", "demo", "status") is True
    assert call("service.full_restart", "demo") is True
    assert call("service.stop", "demo") is True
    assert call("service.status", "demo") is False
    assert booted.read("/log").split() == ["first", "reload", "reload", "second"]


def test_the_functions_that_enable_and_mask(booted):
    call = booted.salt_call
    booted.run(["mv", "/etc/systemd/system/demo.service", "/usr/lib/systemd/system"])
    assert "demo" in call("service.get_all")
    assert call("service.enable", "demo") is True
    assert "demo" in call("service.get_enabled")
    assert call("service.disable", "demo") is True
    assert call("service.disabled", "demo") is True
    assert {"demo", "systemd-journald"} & set(call("service.get_disabled")) == {"demo"}
    assert call("service.mask", "demo", runtime=True) is True
    assert (call("service.masked", "demo"), call("service.masked", "demo", True)) == (False, True)
    assert "masked" in call("service.start", "demo")
    started = booted.state("service.running", "demo", unmask_runtime=True)
    assert started["changes"] == {"runtime masked": {"old": True, "new": False}, "demo": True}
    assert call("service.mask", "demo") is True
    assert call("service.unmask", "demo") is True
    assert not booted.exists("/etc/systemd/system/demo.service")


@pytest.mark.parametrize(("file", "providers"), [("service", {}), ("mine", {"service": "mine"})])
def test_a_users_restart_is_used_with_systemds_other_functions(booted, file, providers):
    code = "def restart(name):\n    return not __salt__['cmd.shell'](f'echo own {name} >>/log')"
    booted.write(f"/srv/salt/_modules/{file}.py", code)
    booted.configure(providers=providers)
    booted.salt_call("saltutil.sync_modules")
    results = booted.apply("""
        start: {service.running: [name: demo]}
        restart: {service.running: [name: demo, watch: [start]]}
    """)
    assert changes_of(results) == {"start": {"demo": True}, "restart": {"demo": True}}
    assert booted.read("/log") == "first\nown demo\n"

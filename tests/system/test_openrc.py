"""The service states with the real OpenRC."""

import pytest
from support.packages import changes_of
from support.throwaway import require_tools, root  # noqa: F401

pytestmark = pytest.mark.system

SCRIPT = """\
#!/sbin/openrc-run
command=/bin/sleep
command_args=1000
command_background=yes
pidfile=/run/widget.pid
"""


@pytest.fixture
def host(root):  # noqa: F811
    require_tools("rc-service", "openrc-run")
    root.run(
        ["sh", "-c", "rm -rf /etc/init.d/* /etc/runlevels/*/*; mkdir -p /etc/runlevels/default"]
    )
    root.write("/etc/rc.conf", 'rc_sys="lxc"\nrc_cgroup_mode="none"\n')
    root.write("/etc/init.d/widget", SCRIPT, mode=0o755)
    root.write("/run/openrc/softlevel", "default")
    states = "daemons exclusive failed inactive options scheduled started starting stopping"
    root.run(["mkdir", *(f"/run/openrc/{state}" for state in states.split())])  # as a boot does
    return root


def test_a_service_is_started_restarted_and_stopped(host):
    started = host.state("service.running", "widget", enable=True)
    assert (started["result"], started["changes"]) == (True, {"widget": True})
    assert host.exists("/etc/runlevels/default/widget")
    first = host.read("/run/widget.pid")
    results = host.apply("""
        edit: test.succeed_with_changes
        widget: {service.running: [enable: True, watch: [test: edit]]}
        nothing: service.running
    """)
    assert results["widget"]["comment"] == "Service restarted"
    assert results["nothing"]["comment"] == "The named service nothing is not available"
    assert host.read("/run/widget.pid") != first
    stopped = host.apply("widget: {service.dead: [enable: False]}")
    assert changes_of(stopped) == {"widget": {"widget": True}}
    assert not host.exists("/etc/runlevels/default/widget")
    assert host.run(["rc-service", "widget", "status"], check=False).returncode == 3


def test_a_crashed_service_is_started_again(host):
    # Debian's start-stop-daemon does not tell OpenRC what to watch, so the script reports it.
    script = "start() { touch /run/alive; }\nstatus() { test -e /run/alive || return 32; }\n"
    host.write("/etc/init.d/widget", f"#!/sbin/openrc-run\n{script}")
    host.run(["sh", "-c", "rc-service widget start && rm /run/alive"])
    assert host.state("service.running", "widget")["changes"] == {"widget": True}
    assert host.exists("/run/alive")

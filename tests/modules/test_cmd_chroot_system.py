import pytest
from support.throwaway import root  # noqa: F401 - a fixture

pytestmark = pytest.mark.system


def test_a_command_runs_inside_and_leaves_no_mount(root):  # noqa: F811
    jail = "/srv/a jail"
    root.write(f"{jail}/etc/passwd", "guest:x:4321:4321::/:/bin/sh\n")
    layout = "mkdir dev proc usr && for d in bin lib lib64; do ln -s usr/$d $d; done"
    root.run(["sh", "-c", f'cd "$0" && {layout}', jail])
    line = "id -u; pwd; test -c /dev/null -a -d /proc/self && ls"
    how = {"binds": ["/usr"], "runas": "guest", "cwd": "/etc"}
    ran = root.salt_call("cmd.run_chroot", jail, line, **how)
    assert (ran["retcode"], ran["stdout"].split()) == (0, ["4321", "/etc", "passwd"])
    assert jail.replace(" ", "\\040") not in root.read("/proc/mounts")

    root.run(["mount", "--rbind", "/usr", f"{jail}/usr"])
    done = root.state(
        "cmd.run", "touch made", root=jail, cwd="/etc", unless=f"test -e '{jail}/etc/made'"
    )
    assert done["changes"]["retcode"] == 0
    assert (root.exists(f"{jail}/etc/made"), root.exists("/etc/made")) == (True, False)
    assert "not a directory" in root.salt_call("cmd.run_chroot", "/srv/none", "true")

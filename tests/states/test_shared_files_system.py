"""Many states or jobs that edit one file of the system at once, and files with other names."""

import json
import os
from base64 import b64encode

import pytest
from support.stand_ins import install
from support.throwaway import BIN, require_tools, throwaway

pytestmark = pytest.mark.system

DOZEN = range(12)


def key(number):
    return b64encode(b"\0\0\0\x07ssh-rsa" + bytes([number]) * 32).decode()


@pytest.fixture(scope="module")
def root():
    require_tools("useradd", "crontab")
    with throwaway() as made:
        made.run(["useradd", "-m", "ada"])
        made.run(["mount", "-t", "tmpfs", "scratch", "/proc/sys/vm"])
        made.run(["sh", "-c", "for n in $(seq 0 11); do echo 0 > /proc/sys/vm/n$n; done"])
        index = "".join(f"m{number}.ko:\n" for number in DOZEN)
        made.write(f"/lib/modules/{os.uname().release}/modules.dep", index)
        made.write("/loaded", "Module Size Used by\n")
        install(made, "lsmod", "cat /loaded")
        install(made, "modprobe", 'echo "$2 9 0" >> /loaded')
        install(
            made, "locale-gen", "sed -n 's/^\\([a-z][^ ]*\\) .*/\\1/p' /etc/locale.gen >> /built"
        )
        install(made, "locale", "cat /built; true")
        made.write("/usr/local/share/i18n/SUPPORTED", "".join(f"l{n}_X C\n" for n in DOZEN))
        yield made


# By state: its name and arguments, a command that shows the file, and the text that it must gain.
EDITS = {
    "cron.present": lambda n: (f"job{n}", {"user": "ada"}, "crontab -u ada -l", f"* job{n}\n"),
    "ssh_auth.present": lambda n: (key(n), {"user": "ada"}, "cat ~ada/.ssh/auth*", key(n)),
    "ssh_known_hosts.present": lambda n: (
        f"h{n}",
        {"user": "ada", "key": key(n), "enc": "rsa"},
        "cat ~ada/.ssh/known_hosts",
        key(n),
    ),
    "mount.mounted": lambda n: (
        f"/mnt/{n}",
        {"device": "tmpfs", "fstype": "tmpfs", "mkmnt": True},
        "cat /etc/fstab",
        f"/mnt/{n}\t",
    ),
    "sysctl.present": lambda n: (f"vm.n{n}", {"value": 1}, "cat /etc/sysctl.conf", f"n{n} = 1"),
    "kmod.present": lambda n: (
        f"m{n}",
        {"persist": True},
        "cat /etc/modules /etc/modules-load.d/*; true",
        f"m{n}\n",
    ),
    "locale.present": lambda n: (f"l{n}_X", {}, "cat /etc/locale.gen", f"l{n}_X C\n"),
    "user.present": lambda n: (f"u{n}", {"maxdays": 7}, "cat /etc/shadow", f"\nu{n}:!:"),
}


@pytest.mark.parametrize("function", EDITS)
def test_a_dozen_parallel_states_all_arrive(root, function):
    edits = [EDITS[function](number) for number in DOZEN]
    sls = {
        name: {function: [{"parallel": True}, *({k: v} for k, v in arguments.items())]}
        for name, arguments, _, _ in edits
    }
    results = root.apply(json.dumps(sls), "yaml").values()
    assert [each["comment"] for each in results if not (each["result"] and each["changes"])] == []
    text = root.run(["sh", "-c", edits[0][2]]).stdout
    assert [text.count(wanted) for *_, wanted in edits] == [1] * 12


def test_parallel_jobs_all_arrive(root):
    root.run(["useradd", "-m", "kay"])
    calls = [f"cron.set_env kay V{n} x" for n in range(4)]
    calls += [f"ssh.set_auth_key kay key={key(n)}" for n in range(4)]
    calls += [f"mount.set_fstab /j{n} /dev/j{n} ext4" for n in range(4)]
    script = "".join(f"{BIN}/salt-call --local --out=txt {call} &\n" for call in calls)
    assert root.run(["sh", "-c", f"{script}wait"]).stdout == "local: new\n" * 12
    shown = "crontab -u kay -l; cat ~kay/.ssh/authorized_keys /etc/fstab"
    text = root.run(["sh", "-c", shown]).stdout
    assert [text.count(mark) for mark in ("=x\n", "ssh-rsa", "/dev/j")] == [4, 4, 4]


@pytest.mark.parametrize(
    ("folder", "joining"), [("/linked", "ln old new"), ("/bound", ">new; mount --bind old new")]
)
def test_a_file_with_another_name_keeps_it(root, folder, joining):
    old = f"ssh-rsa {key(0)}\n/dev/a /a ext4 ro\nvm.n0 = 5\n# end\n"
    root.write(f"{folder}/old", old)
    root.run(["sh", "-ec", f"cd {folder}; {joining}"])
    results = root.apply(f"""
        {key(0)}: {{ssh_auth.absent: [user: root, config: {folder}/new]}}
        /dev/a: {{mount.fstab_absent: [fs_file: /a, config: {folder}/new]}}
        vm.n0: {{sysctl.present: [value: 1, config: {folder}/new]}}
    """)
    assert [each["result"] for each in results.values()] == [True] * 3
    assert root.read(f"{folder}/old") == "vm.n0 = 1\n# end\n"


def test_a_hard_link_to_anothers_file_is_not_written_through(root):
    root.write("/home/guarded", "# root's\n")
    root.run(["sh", "-ec", "useradd -m lee; cd ~lee; install -d -o lee .ssh"])
    root.run(["ln", "/home/guarded", "/home/lee/.ssh/authorized_keys"])
    assert "a link to another's file" in root.salt_call("ssh.set_auth_key", "lee", key=key(0))
    assert root.read("/home/guarded") == "# root's\n"

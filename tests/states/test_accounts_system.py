"""Users, groups, their keys and their crontabs, with the real tools."""

import json

import pytest
from support.converging import converge, refusal
from support.throwaway import require_tools, throwaway

pytestmark = pytest.mark.system

KEY = "AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"


@pytest.fixture(scope="module")
def root():
    require_tools("useradd", "crontab", "ssh-keygen")
    with throwaway() as made:
        yield made


def entry(root, table, name):
    return root.run(["getent", table, name], check=False).stdout.strip().split(":")


def access(root, *paths):
    return root.run(["stat", "-c", "%U %a", *paths]).stdout.splitlines()


def test_the_life_of_a_group(root):
    made = converge(root, "group.present", "crew", gid=4100, addusers=["bin"])
    assert made["changes"] == {"name": "crew", "passwd": "x", "gid": 4100, "members": ["bin"]}
    converge(root, "group.present", "crew", gid=4101, members=["sys", "daemon"])
    assert entry(root, "group", "crew")[2:] == ["4101", "sys,daemon"]
    assert "'nobody9' does not exist" in refusal(
        root, "group.present", "crew", addusers=["nobody9"]
    )
    assert "taken by group crew" in refusal(root, "group.present", "other", gid=4101)
    assert converge(root, "group.absent", "crew")["changes"] == {"crew": ""}


def test_the_life_of_a_user(root):
    first = {"groups": ["adm"], "optional_groups": ["mail", "nope"], "fullname": "Ada"}
    made = converge(root, "user.present", "ada", uid=4200, expire="2031-09-30", **first)
    assert (made["changes"]["groups"], made["changes"]["expire"]) == (["ada", "adm", "mail"], 22552)
    root.write("/home/ada/note", "kept")
    moved = {"home": "/home/lovelace", "persist_home": True, "groups": ["users"], "workphone": 5}
    assert converge(root, "user.present", "ada", maxdays=90, **moved)["changes"] == {
        "groups": ["ada", "users"],
        "home": "/home/lovelace",
        "workphone": "5",
        "max": 90,
    }
    assert root.read("/home/lovelace/note") == "kept"
    assert entry(root, "passwd", "ada")[4] == "Ada,,5"
    assert "allow_uid_change" in refusal(root, "user.present", "ada", uid=4201)
    gone = converge(root, "user.absent", "ada", purge=True)
    assert gone["changes"] == {"ada group": "removed", "ada": "removed"}
    assert not root.exists("/home/lovelace")


def test_a_new_primary_group_replaces_the_old_one(root):
    root.run(["useradd", "-g", "adm", "-G", "mail", "grace"])
    done = converge(root, "user.present", "grace", gid="users", allow_gid_change=True)
    assert done["changes"]["groups"] == ["mail", "users"]
    assert access(root, "/home/grace") == ["grace 755"]


def test_passwords_reach_no_command_line_and_no_result(root):
    for tool in ("useradd", "usermod", "chpasswd"):
        spy = f'#!/bin/sh\necho "$@" >> /argv\nexec /usr/sbin/{tool} "$@"\n'
        root.write(f"/usr/local/sbin/{tool}", spy, mode=0o755)
    secret = {"password": "s3cret", "hash_password": True}
    results = [converge(root, "user.present", "alan", password_lock=True, **secret)]
    locked = entry(root, "shadow", "alan")[1]
    results.append(converge(root, "user.present", "alan", password_lock=False, **secret))
    hashed = entry(root, "shadow", "alan")[1]
    assert locked == f"!{hashed}"
    reference = ["openssl", "passwd", "-6", "-salt", hashed.split("$")[2], "s3cret"]
    assert root.run(reference).stdout.strip() == hashed
    assert not root.state("user.present", "alan", password="$6$b", enforce_password=False)[
        "changes"
    ]
    results.append(root.state("user.present", "alan", password="$6$b", test=True))
    results.append(converge(root, "user.present", "alan", password="$6$b"))
    seen = json.dumps(results) + root.read("/argv")
    assert "s3cret" not in seen
    assert "$6$" not in seen
    converge(root, "user.present", "alan", empty_password=True)
    assert entry(root, "shadow", "alan")[1] == ""


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("--help", {}, "Invalid user or group name"),
        ("eve", {"password": "x\nroot:y"}, "the password hash"),
        ("eve", {"fullname": "a:b"}, "fullname"),
        ("eve", {"groups": ["nope"]}, "not present: nope"),
        ("eve", {"uid": 0}, "UID 0 is not unique"),
    ],
)
def test_a_bad_user_is_refused(root, name, arguments, cause):
    before = root.read("/etc/shadow")
    assert cause in refusal(root, "user.present", name, **arguments)
    assert root.read("/etc/shadow") == before


def test_a_dry_run_allows_for_what_earlier_states_would_make(root):
    sls = f"""
        team: group.present
        newcomer:
          user.present: [{{groups: [team]}}]
          ssh_auth.present: [{{name: {KEY}}}, {{user: newcomer}}]
        job:
          cron.present: [{{user: newcomer}}]
    """
    assert {each["result"] for each in root.apply(sls, test=True).values()} == {None}
    assert {each["result"] for each in root.apply(sls).values()} == {True}


def test_key_files_belong_to_their_user(root):
    root.run(["useradd", "-m", "kay"])
    converge(root, "ssh_auth.present", KEY, user="kay", enc="ed25519")
    converge(root, "ssh_known_hosts.present", "git.test", user="kay", key=KEY, enc="ed25519")
    paths = ["/home/kay/.ssh", "/home/kay/.ssh/authorized_keys", "/home/kay/.ssh/known_hosts"]
    assert access(root, *paths) == ["kay 700", "kay 600", "kay 600"]
    assert KEY in root.run(["ssh-keygen", "-F", "git.test", "-f", paths[2]]).stdout
    root.state("ssh_auth.present", KEY, user="kay", config="/etc/ssh/keys/%u")
    assert access(root, "/etc/ssh/keys", "/etc/ssh/keys/kay") == ["root 755", "kay 600"]


@pytest.mark.parametrize(
    ("user", "setup"),
    [
        ("lee1", "ln -s /guarded .ssh"),
        ("lee2", "mkdir .ssh; ln -s ../../../guarded/authorized_keys .ssh/authorized_keys"),
        ("lee3", "ln -s /guarded/new .ssh"),
    ],
)
def test_a_users_link_does_not_lead_root_elsewhere(root, user, setup):
    root.write("/guarded/authorized_keys", "# root's\n")
    root.run(["useradd", "-m", user])
    root.run(["runuser", "-u", user, "--", "sh", "-c", f"cd /home/{user}; {setup}"])
    assert "symbolic link" in refusal(root, "ssh_auth.present", KEY, user=user)
    assert root.run(["ls", "-A", "/guarded"]).stdout == "authorized_keys\n"
    assert root.read("/guarded/authorized_keys") == "# root's\n"


def test_a_link_among_a_users_own_folders_is_followed(root):
    root.run(["useradd", "-m", "max"])
    root.run(["runuser", "-u", "max", "--", "sh", "-c", "cd /home/max; mkdir d; ln -s d .ssh"])
    root.state("ssh_auth.present", KEY, user="max")
    assert KEY in root.read("/home/max/d/authorized_keys")


def test_a_crontab(root):
    root.run(["crontab", "-u", "bin", "-"], stdin="@daily by-hand\n")
    made = converge(root, "cron.present", "backup", user="bin", hour=2, identifier="b")
    assert made["changes"] == {"bin": "backup"}
    converge(root, "cron.env_present", "MAILTO", user="bin", value="ops")
    assert root.run(["crontab", "-u", "bin", "-l"]).stdout == (
        "@daily by-hand\n# Lines below here are managed by Salt, do not edit\n"
        "MAILTO=ops\n# SALT_CRON_IDENTIFIER:b\n* 2 * * * backup\n"
    )
    assert "bad minute" in refusal(root, "cron.present", "x", user="bin", minute=99)
    converge(root, "cron.absent", "whatever", user="bin", identifier="b")
    assert root.salt_call("cron.set_special", "bin", "@reboot", "hi") == "new"
    assert root.salt_call("cron.rm_job", "bin", "hi") == "absent"
    assert root.salt_call("cron.rm_special", "bin", "hi") == "removed"
    root.write("/srv/salt/tab", "@daily {{ 1 + 1 }}")
    converge(root, "cron.file", "salt://tab", user="bin", template="jinja")
    assert root.salt_call("cron.raw_cron", "bin") == "@daily 2\n"


def test_a_home_is_made_or_moved_with_its_mode(root):
    root.run(["useradd", "-M", "-d", "/srv/homes/tim", "tim"])
    assert converge(root, "user.present", "tim")["changes"] == {"home": "/srv/homes/tim"}
    assert access(root, "/srv/homes", "/srv/homes/tim") == ["root 755", "tim 755"]
    root.run(["chmod", "700", "/srv/homes/tim"])
    moved = {"home": "/srv/tim", "persist_home": True, "uid": 4300, "allow_uid_change": True}
    assert converge(root, "user.present", "tim", **moved)["changes"] == {
        "home": "/srv/tim",
        "uid": 4300,
    }
    assert access(root, "/srv/tim") == ["tim 700"]


def test_a_failure_reports_what_was_changed_before_it(root):
    root.run(["useradd", "-m", "una"])
    wanted = {"home": "/srv/una", "uid": 2, "allow_uid_change": True}
    result = root.state("user.present", "una", **wanted)
    assert (result["result"], result["changes"]) == (False, {"home": "/srv/una"})
    assert "UID '2' already exists" in result["comment"]
    shared = converge(root, "user.present", "una", unique=False, createhome=False, **wanted)
    assert shared["changes"] == {"uid": 2}

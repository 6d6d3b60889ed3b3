"""The user, group, shadow and cron functions, with the real tools."""

import pytest
from support.converging import converge
from support.throwaway import require_tools, throwaway

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def root():
    require_tools("useradd", "crontab")
    with throwaway() as made:
        yield made


def entry(root, table, name):
    return root.run(["getent", table, name], check=False).stdout.strip()


def test_users(root):
    call = root.salt_call
    assert call("user.add", "ada", 4200, "users", "adm,mail", fullname="A") is True
    assert entry(root, "passwd", "ada").startswith("ada:x:4200:100:A:/home/ada:")
    assert "already exists" in call("user.add", "ada")
    assert call("user.chuid", "ada", 4201) is True
    assert call("user.chgid", "ada", "staff") is True
    assert call("user.chshell", "ada", "/bin/dash") is True
    assert call("user.chhome", "ada", "/srv/ada", persist=True) is True
    assert call("user.chgroups", "ada", ["news"], append=True) is True
    assert call("user.chfullname", "ada", "Ada L") is True
    assert call("user.chroomnumber", "ada", 101) is True
    assert call("user.chworkphone", "ada", "555-0100") is True
    assert call("user.chhomephone", "ada", "555-0199") is True
    assert call("user.chother", "ada", "a,b") is True
    assert entry(root, "passwd", "ada") == (
        "ada:x:4201:50:Ada L,101,555-0100,555-0199,a,b:/srv/ada:/bin/dash"
    )
    assert root.run(["stat", "-c", "%u", "/srv/ada"]).stdout == "4201\n"
    assert call("user.list_groups", "ada") == ["adm", "mail", "news", "staff"]
    assert call("user.primary_group", "ada") == "staff"
    assert call("user.info", "ada")["other"] == "a,b"
    assert call("user.rename", "ada", "lovelace") is True
    known = [line.split(":")[0] for line in root.read("/etc/passwd").splitlines()]
    assert known[-1] == "lovelace"
    assert [user["name"] for user in call("user.getent")] == known
    assert call("user.list_users") == sorted(known)
    assert call("user.delete", "lovelace", remove=True) is True
    assert (entry(root, "passwd", "lovelace"), root.exists("/srv/ada")) == ("", False)


def test_groups(root):
    call = root.salt_call
    assert call("group.add", "crew", 4100) is True
    assert call("group.chgid", "crew", 4101) is True
    assert call("group.members", "crew", "bin, sys") is True
    assert call("group.adduser", "crew", "daemon") is True
    assert call("group.deluser", "crew", "bin") is True
    crew = {"name": "crew", "passwd": "x", "gid": 4101, "members": ["sys", "daemon"]}
    assert call("group.info", "crew") == crew
    assert crew in call("group.getent")
    assert call("group.delete", "crew") is True
    assert entry(root, "group", "crew") == ""


def test_passwords(root):
    call = root.salt_call
    root.run(["useradd", "alan"])
    assert call("shadow.default_hash") == entry(root, "shadow", "alan").split(":")[1]
    assert call("shadow.unlock_password", "alan") is False
    hashed = root.run(["openssl", "passwd", "-6", "-salt", "pepper", "s3cret"]).stdout.strip()
    assert call("shadow.gen_password", "s3cret", "pepper") == hashed
    assert call("shadow.set_password", "alan", hashed) is True
    assert call("shadow.lock_password", "alan") is True
    assert call("shadow.set_date", "alan", "1970-01-11") is True
    assert call("shadow.set_mindays", "alan", 1) is True
    assert call("shadow.set_maxdays", "alan", 90) is True
    assert call("shadow.set_warndays", "alan", 14) is True
    assert call("shadow.set_inactdays", "alan", 30) is True
    assert call("shadow.set_expire", "alan", "2031-09-30") is True
    assert entry(root, "shadow", "alan") == f"alan:!{hashed}:10:1:90:14:30:22552:"
    assert call("shadow.unlock_password", "alan") is True
    assert call("shadow.info", "alan")["passwd"] == hashed
    assert call("shadow.del_password", "alan") is True
    assert entry(root, "shadow", "alan").startswith("alan::")
    known = [line.split(":")[0] for line in root.read("/etc/shadow").splitlines()]
    assert call("shadow.list_users") == sorted(known)


def test_crontabs(root):
    call = root.salt_call
    job = ("sys", 5, 2, "*", "*", "*", "backup")
    assert call("cron.set_job", *job, identifier="b") == "new"
    assert call("cron.set_job", *job, identifier="b", comment="nightly") == "updated"
    assert call("cron.set_env", "sys", "MAILTO", "ops") == "new"
    assert call("cron.set_env", "sys", "MAILTO", "ops") == "present"
    times = {"minute": "5", "hour": "2", "daymonth": "*", "month": "*", "dayweek": "*"}
    held = times | {"cmd": "backup", "identifier": "b", "comment": "nightly", "commented": False}
    assert call("cron.get_entry", "sys", cmd="backup") == held
    assert call("cron.list_tab", "sys") == {
        "pre": [],
        "crons": [held],
        "special": [],
        "env": [{"name": "MAILTO", "value": "ops"}],
    }
    assert call("cron.rm_env", "sys", "MAILTO") == "removed"
    root.write("/tab", b"A=1\r\n@daily tidy")
    assert call("cron.write_cron_file", "sys", "/tab") is True
    root.write("/tab", "99 * * * * never\n")
    assert "bad minute" in call("cron.write_cron_file_verbose", "sys", "/tab")["stderr"]
    assert "bad minute" in call("cron.set_crontab", "sys", "99 1 1 1 1 never")
    assert root.run(["crontab", "-u", "sys", "-l"]).stdout == "A=1\n@daily tidy\n"


def test_a_job_with_a_random_time_changes_its_kind_and_goes(root):
    first = converge(root, "cron.present", "tidy", user="news", minute="random", comment="why")
    assert first["comment"] == "Cron tidy added to news's crontab"
    changed = converge(root, "cron.present", "tidy", user="news", special="@daily", comment="")
    assert changed["comment"] == "Cron tidy updated"
    assert root.salt_call("cron.set_env", "news", "A", "") == "new"
    assert converge(root, "cron.env_absent", "A", user="news")["changes"] == {"news": "A"}
    tab = root.run(["crontab", "-u", "news", "-l"]).stdout
    assert tab.splitlines()[1:] == ["# SALT_CRON_IDENTIFIER:tidy", "@daily tidy"]
    assert converge(root, "cron.absent", "tidy", user="news")["changes"] == {"news": "tidy"}

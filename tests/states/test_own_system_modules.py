"""The states of accounts and system settings work through a tree's own execution modules."""

import json
from textwrap import dedent

import msgspec
import pytest
from support.converging import converge, refusal

from saltern.registry import Plan
from saltern.registry.functions import BuiltIn

KEY = "AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

# Each module takes the arguments that Salt's does, and reports the wanted state after any change.
PRELUDE = """
import json, os

def _note(answer, *call):
    with open("@WORK@/calls", "a") as calls:
        print(json.dumps(call), file=calls)
    return "it broke" if os.path.exists("@WORK@/broken") else answer

def _changed():
    return os.path.exists("@WORK@/calls")
"""
MODULES = {
    "group": """
        def info(name):
            return {"name": name, "gid": 4711, "members": []} if _changed() else {}
        def add(name, gid=None):
            return _note(True, "add", name, gid)
    """,
    "user": """
        def info(name):
            shell = "/bin/zsh" if _changed() else "/bin/sh"
            known = {"name": name, "uid": 7, "gid": 7, "groups": [], "home": "/", "shell": shell}
            return known if name == "old" or _changed() else {}
        def add(name, uid=None, shell=None):
            return _note(True, "add", name, uid, shell)
        def chshell(name, shell):
            return _note(True, "chshell", name, shell)
    """,
    "shadow": """
        def info(name):
            return {"passwd": "$6$new", "max": 9} if _changed() else {"passwd": "$6$old", "max": 1}
        def set_password(name, password):
            return _note(True, "set_password", name, password)
        def set_maxdays(name, maxdays):
            return _note(True, "set_maxdays", name, maxdays)
    """,
    "cron": """
        def list_tab(user):
            job = dict.fromkeys(("minute", "hour", "daymonth", "month", "dayweek"), "*")
            job |= {"cmd": "tidy", "identifier": "tidy", "comment": None, "commented": False}
            return {"crons": [job] if _changed() else [], "special": [], "env": [], "pre": []}
        def set_job(user, minute, hour, daymonth, month, dayweek, cmd, identifier=None):
            return _note("new", "set_job", user, cmd, identifier)
        def raw_cron(user):
            return "@daily tidy\\n" if _changed() else ""
        def write_cron_file_verbose(user, path):
            with open(path) as file:
                return _note({"retcode": 0}, "write", user, file.read())
    """,
    "ssh": """
        def check_key(user, key, enc, comment, options, config=None):
            return "exists" if _changed() else "add"
        def set_auth_key(user, key, enc=None, comment="", options=None, config=None):
            return _note("new", "set_auth_key", user, enc, options)
        def check_known_host(user=None, hostname=None, key=None, config=None):
            return "exists" if _changed() else "add"
        def set_known_host(user=None, hostname=None, key=None, enc=None, config=None):
            return _note({"status": "updated", "old": None, "new": [key]}, "trust", hostname, enc)
    """,
    "mount": """
        def active(extended=False):
            found = {"device": "nas:/x", "fstype": "nfs", "opts": ["ro"]}
            return {"/mnt": found} if _changed() else {}
        def mount(name, device, mkmnt=False, fstype="", opts="defaults"):
            return _note(True, "mount", name, device, fstype, opts)
    """,
    "iptables": """
        def build_rule(table="filter", chain=None, command=None, full=None, family="ipv4", **rule):
            return "-j " + rule["jump"]
        def check(table="filter", chain=None, rule=None, family="ipv4"):
            return _changed() or "iptables: Bad rule"
        def append(table="filter", chain=None, rule=None, family="ipv4"):
            return _note(True, "append", table, chain, rule, family)
    """,
    "kmod": """
        def mod_list(only_persist=False):
            return ["mine"] if _changed() else []
        def available():
            return ["mine"]
        def load(mod, persist=False):
            return _note([mod], "load", mod, persist)
    """,
    "sysctl": """
        def default_config():
            return "/mine.conf"
        def get(name):
            return "1" if _changed() else "0"
        def show(config_file=False):
            return {"a.b": "1"}
        def persist(name, value, config=None):
            return _note("Updated", "persist", name, value, config)
    """,
    "locale": """
        def get_locale():
            return "nb_NO" if _changed() else "C"
        def set_locale(locale):
            return _note(True, "set_locale", locale)
    """,
    "timezone": """
        def zone_compare(timezone):
            return _changed()
        def get_hwclock():
            return "UTC"
        def set_zone(timezone):
            return _note(True, "set_zone", timezone)
    """,
}
SHARE = {"device": "nas:/x", "fstype": "nfs", "opts": "ro", "persist": False}
CASES = [
    ("group", "group.present", "crew", {"gid": 4711}, [["add", "crew", 4711]]),
    ("user", "user.present", "new", {"uid": 7}, [["add", "new", 7, None]]),
    ("user", "user.present", "old", {"shell": "/bin/zsh"}, [["chshell", "old", "/bin/zsh"]]),
    (
        "shadow",
        "user.present",
        "root",
        {"password": "$6$new", "maxdays": 9, "createhome": False},
        [["set_password", "root", "$6$new"], ["set_maxdays", "root", 9]],
    ),
    ("cron", "cron.present", "tidy", {}, [["set_job", "root", "tidy", "tidy"]]),
    ("cron", "cron.file", "salt://tab", {}, [["write", "root", "@daily tidy\n"]]),
    ("ssh", "ssh_auth.present", KEY, {"user": "ada"}, [["set_auth_key", "ada", "ssh-rsa", []]]),
    ("ssh", "ssh_known_hosts.present", "a", {"key": KEY, "enc": "rsa"}, [["trust", "a", "rsa"]]),
    ("mount", "mount.mounted", "/mnt", SHARE, [["mount", "/mnt", "nas:/x", "nfs", ["ro"]]]),
    (
        "iptables",
        "iptables.append",
        "x",
        {"chain": "INPUT", "jump": "DROP"},
        [["append", "filter", "INPUT", "-j DROP", "ipv4"]],
    ),
    ("kmod", "kmod.present", "mine", {}, [["load", "mine", False]]),
    ("sysctl", "sysctl.present", "a.b", {"value": 1}, [["persist", "a.b", "1", "/mine.conf"]]),
    ("locale", "locale.system", "nb_NO", {}, [["set_locale", "nb_NO"]]),
    ("timezone", "timezone.system", "Asia/Tokyo", {}, [["set_zone", "Asia/Tokyo"]]),
]


@pytest.fixture(autouse=True)
def _built_in_functions_change_nothing(monkeypatch):
    """These tests run on the real host, so a state that passes a module over must be stopped."""
    call = BuiltIn.call
    passes_on = {"cron.set_crontab"}

    def guarded(self, ctx, args, kwargs):
        if self.name.partition(".")[0] in MODULES and ".modules." in self.code.__module__:
            assert self.effect != "writes" or self.name in passes_on, self.name
        return call(self, ctx, args, kwargs)

    monkeypatch.setattr(BuiltIn, "call", guarded)


def supply(site, subject, file_name):
    site.write("states/tab", b"\xef\xbb\xbf@daily tidy\r\n")
    site.write(f"states/_modules/{file_name}.py", PRELUDE + dedent(MODULES[subject]))
    site.call("saltutil.sync_modules", "base", refresh=False)


@pytest.mark.parametrize("chosen_by", ["name", "providers", "provider"])
@pytest.mark.parametrize(("subject", "function", "name", "arguments", "calls"), CASES)
def test_a_state_calls_the_trees_module(site, chosen_by, subject, function, name, arguments, calls):
    supply(site, subject, subject if chosen_by == "name" else "mine")
    if chosen_by == "providers":
        site.configure(providers={subject: "mine"})
    elif chosen_by == "provider":
        arguments = arguments | {"provider": [{subject: "mine"}]}
    converge(site, function, name, **arguments)
    assert list(map(json.loads, (site.work / "calls").read_text().splitlines())) == calls


def test_a_new_fstab_entry_does_not_replace_the_remount_for_a_watch(site):
    supply(site, "mount", "mount")
    converge(site, "mount.mounted", "/mnt", **SHARE)
    share = SHARE | {
        "persist": True,
        "config": str(site.write("work/fstab", "")),
        "watch": ["edit"],
    }
    states = {"edit": "test.succeed_with_changes", "/mnt": {"mount.mounted": [share]}}
    comment = site.apply(json.dumps(states), test=True)["/mnt"]["comment"]
    assert comment == "/mnt needs to be written to the fstab.\n/mnt would be remounted"


ANSWER_WITH_ERRORS = ("cron.present", "ssh_auth.present", "mount.mounted", "iptables.append")


@pytest.mark.parametrize(
    ("subject", "function", "name", "arguments"),
    [case[:4] for case in CASES if case[1] in (*ANSWER_WITH_ERRORS, "kmod.present")],
)
def test_an_error_that_is_returned_fails_the_state(site, subject, function, name, arguments):
    supply(site, subject, subject)
    site.write("work/broken", "")
    assert "it broke" in refusal(site, function, name, **arguments)


def stored_plan(site, function, name, arguments):
    ctx = site.context()
    plan = ctx.function(function, "states").call(ctx, (name,), arguments)
    stored = msgspec.json.encode(plan)
    assert plan.steps
    assert msgspec.json.decode(stored, type=Plan) == plan
    return stored.decode()


@pytest.mark.parametrize(("subject", "function", "name", "arguments"), [c[:4] for c in CASES])
def test_a_plan_names_the_function_that_it_calls(site, subject, function, name, arguments):
    supply(site, subject, subject)
    assert f'"function":"{subject}.' in stored_plan(site, function, name, arguments)


@pytest.mark.parametrize(
    ("function", "name", "arguments"),
    [
        ("user.present", "root", {"password": "$6$s3cret"}),
        ("user.present", "root", {"password": "s3cret", "hash_password": True}),
        ("user.present", "no-such-user", {"password": "s3cret", "hash_password": True}),
        ("cron.env_present", "TOKEN", {"value": "s3cret", "user": "no-such-user"}),
        ("cron.file", "salt://secret", {"show_changes": False, "user": "no-such-user"}),
        ("mount.mounted", "/mnt", {"device": "//a/b", "fstype": "cifs", "opts": "pass=s3cret"}),
        ("mount.mounted", "/mnt", {"device": "https://a:s3cret@b/", "fstype": "davfs"}),
    ],
)
def test_no_password_or_hash_stands_in_a_plan(site, function, name, arguments):
    site.write("states/secret", "TOKEN=s3cret\n")
    supply(site, "shadow", "shadow")
    stored = stored_plan(site, function, name, arguments)
    assert "s3cret" not in stored
    assert "$6$" not in stored

"""Passwords, permissions, and the limit on guesses."""

import asyncio
import hashlib
from fnmatch import fnmatchcase

import pytest

from saltern.config import MasterConfig
from saltern.errors import CommandError, ConfigError, TooManyLoginsError
from saltern.master.access.attempts import WINDOW, Attempts
from saltern.master.access.backends import Backends
from saltern.master.access.ldap_settings import read_ldap_settings
from saltern.master.access.stores import VisibleFacts
from saltern.messages import health
from saltern.messages.jobs import Job
from saltern.store.master import MasterStore
from saltern.targeting.scope import Scope


def scope(*rules):
    return Scope(list(rules), lambda target, minion: fnmatchcase(minion, target))


def backends(raw=None, **sections):
    return Backends(MasterConfig(external_auth=sections, raw=raw or {}))


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ({}, "ann:pw"),
        ({"^hashtype": "sha256"}, f"ann:{hashlib.sha256(b'pw').hexdigest()}"),
        ({"^field_separator": "|", "^username_field": 3, "^password_field": 1}, "pw|x|ann"),
        ({"^filetype": "htdigest", "^realm": "r"}, f"ann:r:{hashlib.md5(b'ann:r:pw').hexdigest()}"),
        ({"^filetype": "htpasswd"}, "ann:{SHA}GpHWL3ymc5liWkNopqtdSjuqYHM="),
    ],
)
def test_password_files(tmp_path, options, line):
    if "htpasswd" in options.values():
        pytest.importorskip("passlib")
    path = tmp_path / "passwords"
    path.write_text(f"\n{line}\n")
    check = backends(file={"^filename": str(path), **options}).check
    tries = [("ann", "pw"), ("ann", "wrong"), ("bob", "pw")]
    assert [asyncio.run(check("file", *each)) for each in tries] == [[], None, None]
    path.unlink()
    with pytest.raises(CommandError, match="see its log"):
        asyncio.run(check("file", "ann", "pw"))


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"file": {"ann": [".*"]}}, "filename"),
        ({"file": {"^filename": "x", "^hashtype": "rot13"}}, "hashtype"),
        ({"file": {"^filename": "x", "ann": ".*"}}, "list of permissions"),
        ({"sharedsecret": {"ann": [".*"]}}, "is empty"),
    ],
)
def test_a_bad_section_stops_the_master(sections, words):
    with pytest.raises(ConfigError, match=words):
        backends(**sections)


def test_rules_come_from_names_then_groups_and_the_star_is_for_the_unnamed():
    section = {"ann": ["a"], "an*": ["b"], "ops%": ["c"], "*": ["d"]}
    rules = backends(ticket=section).rules
    assert rules("ticket", "ann", ["ops"]) == ["a", "b", "c"]
    assert rules("ticket", "bob", ["ops"]) == ["c", "d"]
    assert rules("ticket", "ops%", []) == ["d"]
    assert rules("pam", "ann", []) == []
    permissive = backends({"permissive_acl": True}, ticket=section)
    assert permissive.rules("ticket", "ann", []) == ["a", "b", "d"]


@pytest.mark.parametrize(
    ("rule", "allowed"),
    [
        (".*", []),
        ("@runner", ["jobs.active", "manage.up"]),
        ("@wheel", ["key.accept"]),
        ("@jobs", ["jobs.active"]),
        ({"@runners": ["manage.*"]}, ["manage.up"]),
        ({"@key": [{"accept": {"args": ["web.*"]}}]}, ["key.accept"]),
        ({"@key": [{"accept": {"args": ["db.*"]}}]}, []),
    ],
)
def test_permissions_on_the_master(rule, allowed):
    functions = ["jobs.active", "manage.up", "key.accept"]
    assert [f for f in functions if scope(rule).may_run_on_master(Job(f, ["web1"]))] == allowed


@pytest.mark.parametrize(
    ("rule", "seen"),
    [
        ("test.ping", ["web1", "db1"]),
        ({"test.echo": {"args": ["hi"]}}, ["web1", "db1"]),
        ({"web*": ["test.ping"]}, ["web1"]),
        ({"web*": []}, []),
        ({"web*": None}, []),
        ("@jobs", []),
        ({"@runner": ["jobs.*"]}, []),
    ],
)
def test_a_user_sees_the_minions_on_which_they_may_run_something(rule, seen):
    assert list(filter(scope(rule).sees_minion, ["web1", "db1"])) == seen


def test_a_stored_look_up_shows_nobody_what_it_found():
    assert scope("@jobs", "@manage").seen_targets(Job("runner.jobs.list_jobs"), ["m"]) == []
    assert scope("@jobs", "@manage").seen_targets(Job("runner.manage.up"), ["m"]) == ["m"]
    assert scope(".*").seen_targets(Job("runner.manage.up"), ["m"]) == []


def test_a_fact_is_seen_by_those_who_could_find_it_out(tmp_path):
    store = MasterStore(str(tmp_path / "store.db"))
    names = [health.HIGHSTATE, health.PILLAR_ERROR, "pillar"]
    for name in names:
        store.minions.set_fact("web1", name, b"fact")

    def seen(rule):
        return [name for name in names if VisibleFacts(store.minions, scope(rule)).facts(name)]

    assert seen({"web*": ["test.*"]}) == seen({"db*": [".*"]}) == []
    assert seen({"web*": ["state.*"]}) == [health.HIGHSTATE]
    assert seen({"web*": [".*"]}) == seen({"*": [".*"]}) == names
    store.db.close()


@pytest.mark.parametrize(
    ("failures", "stopped", "free"),
    [
        ([("ann", "192.0.2.1")] * 5, ("Ann", "::ffff:192.0.2.1"), ("ann", "192.0.2.2")),
        ([(f"u{n}", f"2001:db8::{n}") for n in range(20)], ("ann", "2001:db8::f"), ("u1", "::1")),
        ([("ann", f"192.0.2.{n}") for n in range(30)], ("ann", "::1"), ("bob", "192.0.2.1")),
    ],
)
def test_guesses_are_limited_for_a_minute(failures, stopped, free):
    attempts = Attempts()
    for failure in failures:
        attempts.check(*failure, 0)
        attempts.fail(*failure, 0)
    attempts.prune(1)
    with pytest.raises(TooManyLoginsError, match="59 s"):
        attempts.check(*stopped, 1)
    attempts.check(*free, 1)
    attempts.check(*stopped, WINDOW)


def test_a_rule_for_a_runner_admits_no_further_arguments():
    may = scope({"@key": [{"accept": {"args": ["web.*"]}}]}).may_run_on_master
    assert may(Job("key.accept", ["web1"]))
    assert not may(Job("key.accept", ["web1"], {"include_denied": True}))


def test_a_live_preview_needs_the_right_to_run_anything():
    live = Job("fleet.diff", ["*"], {"states": "review", "live": True})
    assert scope("@fleet").may_run_on_master(Job("fleet.diff", ["*"], {"states": "review"}))
    assert not scope("@fleet", {"web*": [".*"]}).may_run_on_master(live)
    assert scope("@fleet", ".*").may_run_on_master(live)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "filter: without {{ username }}"),
        ({"binddn": "cn=shared"}, "binddn: without {{ username }}"),
        ({"anonymous": True, "auth_by_group_membership_only": True}, "no password would be"),
        ({"filter": "uid={{ username | lower }}"}, "only {{ username }} can be filled in"),
        ({"uri": "ldapi:///"}, "uri: expected ldap://"),
        ({"port": "high"}, "auth.ldap.port"),
        ({"bindpw": 123}, "bindpw: put it in quotes"),
    ],
)
def test_ldap_settings_that_are_unsafe_or_unusable(settings, words):
    raw = {f"auth.ldap.{key}": value for key, value in settings.items()}
    with pytest.raises(ConfigError) as refusal:
        read_ldap_settings(MasterConfig(raw=raw))
    assert words in str(refusal.value)


def test_wheel_alone_does_not_open_the_roots():
    write, values = Job("pillar_roots.write"), Job("config.values")
    assert scope("@wheel").may_run_on_master(values)
    assert not scope("@wheel", {"@wheel": [".*"]}, "@file_roots").may_run_on_master(write)
    assert scope({"@pillar_roots": ["write"]}).may_run_on_master(write)
    assert scope("@wheel", "@runner").may_run_on_master(write)

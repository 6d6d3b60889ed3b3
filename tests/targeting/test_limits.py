"""Patterns that backtrack, and pillar that is too large to decode for each match."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from saltern.config import MasterConfig
from saltern.dialect import cpu_limit, patterns
from saltern.dialect.patterns import Pattern, id_matches
from saltern.errors import ArgumentError, TargetError, TimeLimitError
from saltern.master.fleet import matching
from saltern.master.wiring import Master
from saltern.messages.codec import pack
from saltern.messages.hierarchy import Member
from saltern.messages.jobs import Job
from saltern.messages.operator import Resolve
from saltern.store.keys import KeyRecord, KeyStore
from saltern.store.master import MasterStore
from saltern.targeting import packed
from saltern.targeting.acl import allows
from saltern.targeting.expression import Facts, parse_target
from saltern.targeting.terms import by_ids

LONG, SLOW = "a" * 60 + "!", "(a|aa)+$"


@pytest.fixture(autouse=True)
def short_limits(monkeypatch):
    monkeypatch.setattr(cpu_limit, "STEP_SECONDS", 0.05)
    monkeypatch.setattr(patterns, "STEP_SECONDS", 0.01)
    monkeypatch.setattr(cpu_limit, "_stopped_at", {})


@pytest.fixture
def master(tmp_path):
    config = MasterConfig(pki_dir=str(tmp_path), cachedir=str(tmp_path))
    config.nodegroups = {"slow": f"E@{SLOW}"}
    store, keys = MasterStore.of(config), KeyStore.of(config)
    keys.save(KeyRecord(b"1" * 32, LONG, "accepted"))
    master = Master(config, store, keys, contextlib.AsyncExitStack())
    master.directory.update(Member(LONG, grains=pack({"name": LONG})))
    store.minions.set_fact(LONG, "pillar", pack({"name": LONG}))
    yield master
    store.db.close()
    keys.db.close()


def resolve(master, target, kind):
    return asyncio.run(master.publisher.resolve(Resolve(target, kind))).matched


def add_minions(master, count, stem):
    for name in (f"{stem}-{number}" for number in range(count)):
        master.keyring.accepted[name] = KeyRecord(b"", name, "accepted")


@pytest.mark.parametrize(
    ("target", "kind"),
    [
        (SLOW, "pcre"),
        (f"name:{SLOW}", "grain_pcre"),
        (f"name:{SLOW}", "pillar_pcre"),
        (f"not E@{SLOW}", "compound"),
        ("slow", "nodegroup"),
        pytest.param("[" * 20_000, "glob", id="a glob that is slow to compile"),
    ],
)
def test_a_slow_target_fails_and_the_next_one_works(master, target, kind):
    with pytest.raises(TargetError, match="takes too long to match"):
        resolve(master, target, kind)
    assert resolve(master, "a+!", "pcre") == [LONG]


def test_the_limit_is_on_the_whole_fleet(master, monkeypatch):
    monkeypatch.setattr(matching, "MATCH_SECONDS", 0.1)
    del master.keyring.accepted[LONG]
    add_minions(master, 5000, "a" * 19)  # each takes about a millisecond
    with pytest.raises(TargetError, match="takes too long to match"):
        resolve(master, SLOW, "pcre")


def test_the_loop_turns_while_a_large_fleet_is_matched(master):
    add_minions(master, 3000, "web")

    async def count_turns():
        task, turns = asyncio.ensure_future(master.publisher.resolve(Resolve("web*"))), 0
        while not task.done():
            turns += await asyncio.sleep(0, 1)
        return len(task.result().matched), turns

    matched, turns = asyncio.run(count_turns())
    assert matched == 3000 and turns >= 5


def test_a_slow_permission_never_permits(master):
    with pytest.raises(TimeLimitError):
        allows([{"cmd.run": {"args": [SLOW]}}], Job("cmd.run", [LONG]))
    with pytest.raises(TimeLimitError):
        master.acl.permissions("eve", [{f"not E@{SLOW}": [".*"]}]).candidates(by_ids([LONG]))
    master.config.publisher_acl_blacklist = {"users": [SLOW]}
    with pytest.raises(TimeLimitError):
        master.acl.check_blacklist(LONG, Job("test.ping", user=LONG))


def test_a_slow_autoreject_line_leaves_a_key_pending(master, tmp_path):
    (listed := tmp_path / "reject").write_text(f"{SLOW}\n")
    listed.chmod(0o600)
    assert master.keyring._is_listed(LONG, str(listed)) is None


def test_a_pattern_that_was_stopped_still_matches_what_is_quick():
    with pytest.raises(TimeLimitError):
        id_matches(LONG, SLOW)
    assert (id_matches("aaa", SLOW), id_matches("b", SLOW)) == (True, False)


def test_a_thread_has_a_limit_too():
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(Pattern("*.sw?", is_glob=True).match, "a/b.swp").result() is True
        with pytest.raises(TimeLimitError):
            thread.submit(Pattern(SLOW).search, LONG).result()


def test_a_slow_target_fails_a_top_file(site):
    site.configure(id=LONG[:-1] + "b")
    site.write("states/top.sls", f"base:\n  'E@{SLOW}': [a]\n  '*': [b]\n")
    with pytest.raises(TimeLimitError):
        site.call("state.show_top")


def test_a_slow_file_ignore_regex_serves_nothing(site):
    site.configure(file_ignore_regex=[SLOW])
    site.write(f"states/{LONG}", "")
    with pytest.raises(TimeLimitError):
        site.context().files.walk("", "base")


def test_a_listeners_glob_is_short(master):
    with (
        pytest.raises(ArgumentError, match="1024 characters"),
        master.bus.listening("[" * 2000, id),
    ):
        pass


USERS = {f"u{n}": {"uid": n, "groups": ["a", "b"]} for n in range(1000)}
LARGE = {"role": "web", 80: "http", "users": USERS, "nested": {"users": USERS}}


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("role:web", True),
        ("role:db", False),
        ("80:http", True),
        ("users:U7", True),
        ("users:u7:uid:7", True),
        ("users:u7:uid:8", False),
        ("users:*:groups:b", True),
        ("nested:*:u7", True),
        ("*:u7", True),
        ("absent:*", False),
    ],
)
def test_packed_pillar_matches_as_decoded_pillar_does(text, want):
    lazy = packed.unpack_lazily(pack(LARGE))
    assert isinstance(lazy, packed.PackedMapping)
    target = parse_target(text, "pillar")
    assert [target.matches(Facts("m", pillar=each)) for each in (LARGE, lazy, lazy)] == [want] * 3


def test_only_the_pillar_that_a_target_names_is_decoded(master):
    unreadable = pack(LARGE).replace(b"groups", b"\xff" * 6)
    master.store.minions.set_fact(LONG, "pillar", unreadable)
    assert resolve(master, "role:web", "pillar") == [LONG]
    master.store.minions.set_fact(LONG, "pillar", pack(LARGE | {"role": "db"}))
    assert resolve(master, "role:web", "pillar") == []

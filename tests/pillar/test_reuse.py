"""A master reuses a pillar for equal inputs, and never gives a minion another's."""

import asyncio
import random
import time
from collections import Counter
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from saltern import logs
from saltern.master.bus import Bus
from saltern.master.workers import pillar
from saltern.master.workers.approvals import Approvals
from saltern.master.workers.messages import Baseline, PillarTask, ReuseTask
from saltern.master.workers.pillar_pool import PillarPool
from saltern.master.workers.pillar_reuse import PillarReuse
from saltern.master.workers.pool import WorkerError
from saltern.messages.approval import Claim
from saltern.messages.codec import pack, unpack
from saltern.messages.link import FetchPillar
from saltern.registry.functions import find_built_in
from saltern.store.master import MasterStore

SECRET = "correct-horse-battery"


class Worker:
    def __init__(self, config, fresh):
        self.config, self.reuse, self.fresh = config, PillarReuse(config), fresh

    def reply(self, task):
        return pillar._render(self.config, task, self.reuse)

    def fetch(self, minion, labels=None, request=None, **grains):
        request = FetchPillar(pack(grains), **request or {})
        reply = self.reply(PillarTask(minion, labels or {}, request))
        return unpack(reply.pillar.data) if reply.pillar else reply.problems


@pytest.fixture
def start(site, configure_master, monkeypatch):
    fresh, compile_afresh = [], pillar._compile

    def noted(rendering, task):
        fresh.append(task.minion)
        return compile_afresh(rendering, task)

    monkeypatch.setattr(pillar, "_compile", noted)

    def start(main="a: 1", top="", **settings):
        site.write("pillar/top.sls", f"base:\n  '*': [main]\n  {top}")
        site.write("pillar/main.sls", main)
        site.write("pillar/db.sls", f"password: {SECRET}")
        return Worker(configure_master(**settings), fresh)

    return start


def test_minions_share_a_pillar_while_the_same_targets_match(start):
    worker = start("os: {{ grains.os }}", "'db*': [db]")
    for name in ("db1", "web1", "db2", "web2"):
        own = {"password": SECRET} if name.startswith("db") else {}
        assert worker.fetch(name, os="A", serial=name) == {"os": "A"} | own
    assert worker.fetch("web3", os="B") == {"os": "B"}
    assert worker.fresh == ["db1", "web1", "web3"]


@pytest.mark.parametrize(
    "use",
    [
        *("grains.id", "opts.id", "opts.minion_id", "salt['config.get']('id')", "grains | json"),
        *("salt['match.glob']('a')", "salt['random.seed'](10**9)", "ifelse('a', 1, 2)"),
        "dict.get(grains, 'id')",
    ],
)
def test_a_pillar_that_reads_the_id_is_reused_for_that_minion_alone(start, use):
    worker = start(f"own: {{{{ {use} }}}}")
    first, other, again = (worker.fetch(name) for name in "aba")
    assert first == again != other
    assert worker.fresh == ["a", "b"]


def test_a_function_that_could_know_the_id_prevents_sharing(start, monkeypatch):
    monkeypatch.setattr(find_built_in("modules", "test.echo"), "call", lambda c, *_: c.config.id)
    worker = start("own: {{ salt['test.echo'](1) }}")
    assert [worker.fetch(name) for name in "ab"] == [{"own": "a"}, {"own": "b"}]


def test_the_disk_tells_nothing_and_serves_neither_another_minion_nor_the_next_start(start, site):
    worker = start("own: {{ grains.id }}", "'a': [db]")
    worker.fetch("a")
    (of_a,) = site.root.glob("sysroot/**/pillars/*/*")
    assert SECRET.encode() not in of_a.read_bytes()
    worker.fetch("b")
    (of_b,) = set(site.root.glob("sysroot/**/pillars/*/*")) - {of_a}
    of_b.write_bytes(of_a.read_bytes())
    assert worker.fetch("b") == {"own": "b"}
    worker.reuse = PillarReuse(worker.config)
    assert worker.fetch("a") == {"own": "a", "password": SECRET}
    assert worker.fresh == list("abba")


def test_files_are_looked_at_after_each_request_has_come(start, site):
    worker = start()

    def fetch(asked_at):
        task = PillarTask("a", {}, FetchPillar(pack({})), asked_at=asked_at)
        return unpack(worker.reply(task).pillar.data)

    early = time.monotonic()
    assert fetch(early) == fetch(early) == {"a": 1}
    site.write("pillar/main.sls", "a: 2")
    assert fetch(time.monotonic()) == {"a": 2}


@pytest.mark.parametrize(
    "options",
    [
        {"main": "a: {{ salt['cmd.run']('echo 1') }}"},
        {"main": "#!py\ndef run(): return {'a': 1}"},
        {"ext_pillar": [{"cmd_json": "echo {}"}]},
        {"render_reuse": False},
    ],
)
def test_what_has_unknown_inputs_runs_each_time(start, options):
    worker = start(**options)
    assert worker.fetch("a") == worker.fetch("a") == {"a": 1}
    assert worker.fresh == ["a", "a"]


def test_a_shared_pillar_still_needs_approval(start):
    worker = start(top="'G@role:db': [db]")
    assert "password" in worker.fetch("db1", role="db")
    request, approved = FetchPillar(pack({"role": "db"})), Claim(pack({"role": "web"}))
    reply = worker.reply(PillarTask("web1", {}, request, Baseline(approved)))
    assert (reply.pillar, reply.unapproved, worker.fresh) == (None, ["grain 'role'"], ["db1"])


@pytest.mark.parametrize(
    ("main", "answered"),
    [
        ("own: {{ salt['grains.get']('id') }}", [True, True, False, False]),
        ("own: {{ grains.id }}{{ salt['file.file_exists']('/') or '' }}", [False] * 4),
    ],
)
def test_a_batch_renders_and_calls_nothing(start, main, answered):
    worker = start(main, "'G@role:db': [db]")
    for name in "abc":
        worker.fetch(name, role="db")
    approved = {"a": "db", "b": "db", "c": "web", "new": "db"}
    tasks = [
        PillarTask(
            name, {}, FetchPillar(pack({"role": "db"})), Baseline(Claim(pack({"role": old})))
        )
        for name, old in approved.items()
    ]
    replies = pillar.reuse_all(worker.config, tasks, worker.reuse).replies
    assert ([bool(reply) for reply in replies], worker.fresh) == (answered, list("abc"))
    for task, reply in zip(tasks, replies, strict=True):
        fresh = pillar._render(worker.config, task, None)
        assert reply in (None, replace(fresh, ran_user_code=False))


@pytest.mark.parametrize("do_batches_fail", [False, True])
def test_in_a_crowd_each_minion_gets_its_own(start, site, do_batches_fail):
    worker, names, kinds = start("own: {{ grains.id }}"), [f"m{n}" for n in range(40)], Counter()
    store = MasterStore.of(worker.config)
    keyring = SimpleNamespace(accepted=dict.fromkeys(names, SimpleNamespace(labels={})))
    approvals = Approvals(store, Bus(store, []), keyring.accepted.__contains__)
    pool = PillarPool(worker.config, keyring, store, Mock(), approvals, None)

    async def ask(task, *_):
        await asyncio.sleep(0)
        kinds[type(task)] += 1
        if isinstance(task, PillarTask):
            return worker.reply(task)
        if do_batches_fail:
            raise WorkerError("lost its process")
        return pillar.reuse_all(worker.config, task.tasks, worker.reuse)

    async def fetch_all():
        request = FetchPillar(pack({}))
        asked = (pool.fetch(SimpleNamespace(id=name), request) for name in names)
        return [unpack(each.data)["own"] for each in await asyncio.gather(*asked)]

    async def three_rounds():
        assert await fetch_all() == names
        kinds.clear()
        assert await fetch_all() == names
        assert kinds[ReuseTask] and (kinds[PillarTask] == len(names)) == do_batches_fail
        site.write("pillar/main.sls", "own: new-{{ grains.id }}")
        assert await fetch_all() == [f"new-{name}" for name in names]

    pool.workers.ask = ask
    with closing(store.db):
        asyncio.run(three_rounds())


def test_verifying_gives_the_fresh_pillar_and_says_so(start, monkeypatch, caplog):
    answers = iter("aab")
    monkeypatch.setattr(find_built_in("modules", "test.echo"), "call", lambda *_: next(answers))
    monkeypatch.setattr(logs, "_pending", None)
    worker = start("x: {{ salt['test.echo'](1) }}", render_reuse_verify=True)
    assert [worker.fetch("web")["x"] for _ in range(3)] == list("aab")
    (message,) = caplog.messages
    assert message.startswith("A fresh render of the pillar of web differs")


MAIN = """
    include: [{{ 'db' if salt['file.file_exists']('@WORK@/fact') else 'roles.none' }}]
    site: {{ grains.site }}
    {% if grains.role == 'own' %}id: {{ grains.id }}{% endif %}
"""
TOP = """'G@role:db and not m0': [db]
  'm1 or G@site:x': ['roles.*']
  'tier:gold': [{match: label}, roles.none, db]"""


@pytest.mark.parametrize("seed", range(2))
def test_reuse_equals_a_fresh_render_whatever_changes(start, site, seed):
    chance, worker = random.Random(seed), start(MAIN, TOP)
    site.write("pillar/roles/none.sls", "")
    grains = {f"m{n}": {"role": "web", "site": "y", "unread": n} for n in range(4)}
    tasks = {
        name: PillarTask(name, {}, FetchPillar(b""), Baseline(Claim(pack(own))))
        for name, own in grains.items()
    }
    values = ["db", "own", "x", "y", 1, True, "a\nb: c"]

    def change_a_file():
        file = site.write(f"pillar/roles/r{chance.randrange(2)}.sls", f"token: t{chance.random()}")
        if chance.random() < 0.3:
            file.unlink()

    def change_the_host():
        fact = site.work / "fact"
        fact.unlink() if fact.exists() else fact.touch()

    def change_a_grain():
        grains[name][chance.choice(["role", "site", "unread"])] = chance.choice(values)

    def change_the_request():
        tasks[name].labels = chance.choice([{}, {"tier": "gold"}, {"rack": "4"}])
        tasks[name].request.override = chance.choice([None, None, {"site": "z"}])

    for _ in range(40):
        name = chance.choice(list(tasks))
        chance.choice([change_a_file, change_the_host, *[change_a_grain, change_the_request] * 2])()
        for name, task in tasks.items():
            task = replace(task, request=replace(task.request, grains=pack(grains[name])))
            assert worker.reply(task) == pillar._render(worker.config, task, None)
    assert len(worker.fresh) < 160 + 100

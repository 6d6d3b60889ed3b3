"""A host cannot claim its way to a secret. The master's pool, with its worker in this process."""

import asyncio
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from saltern.errors import PillarError
from saltern.master.bus import Bus
from saltern.master.workers import claims, pillar
from saltern.master.workers.approvals import Approvals, approve_claim, load_refusal
from saltern.master.workers.node import context_for_minion
from saltern.master.workers.pillar_pool import PillarPool
from saltern.master.workers.pillar_reuse import PillarReuse
from saltern.messages.codec import pack, unpack
from saltern.messages.hierarchy import Member
from saltern.messages.jobs import Job, Result, new_jid
from saltern.messages.link import FetchPillar
from saltern.pillar.explain import explain_pillar
from saltern.store.jobs import JobRecord, Route, Target
from saltern.store.master import MasterStore

SECRET = "hunter2-hunter2"
DB = {"password": SECRET}


class Master:
    def __init__(self, config):
        self.config, self.store = config, MasterStore.of(config)
        self.restart()

    def restart(self):
        keyring = SimpleNamespace(accepted={"web1": SimpleNamespace(labels={})})
        self.approvals = Approvals(self.store, Bus(self.store, []), keyring.accepted.__contains__)
        self.pool = PillarPool(self.config, keyring, self.store, Mock(), self.approvals, None)

        reuse = PillarReuse(self.config)

        async def ask(task, *_):
            await asyncio.sleep(0)
            return pillar._render(self.config, task, reuse)

        self.pool.workers.ask = ask

    async def ask(self, grains, **options):
        request = FetchPillar(pack(grains), **options)
        try:
            return unpack((await self.pool.fetch(SimpleNamespace(id="web1"), request)).data)
        except PillarError as error:
            return str(error)

    def fetch(self, grains, **options):
        return asyncio.run(self.ask(grains, **options))

    def approve(self):
        approve_claim(self.store.minions, "web1", load_refusal(self.store.minions, "web1"))

    def publish(self, function, *args, user="root", origin="", **kwargs):
        record = JobRecord(Job(function, list(args), kwargs, new_jid(), user), 0, 0, origin)
        result = Result(record.job.jid, "sent", "web1")
        self.store.jobs.save_job(record)
        target = Target(result.jid, "web1", "sent", {"": Route("sent")})
        self.store.jobs.save_targets([(target, result)], 0)
        self.approvals.note_job(record, result)


@pytest.fixture
def start(site, configure_master):
    masters = []

    def start(top="'G@role:db': [db]", main="", **settings):
        site.write("pillar/top.sls", f"base:\n  '*': [main]\n  {top}")
        site.write("pillar/main.sls", main)
        site.write("pillar/db.sls", f"password: {SECRET}")
        masters.append(Master(configure_master(**settings)))
        return masters[-1]

    yield start
    for master in masters:
        master.store.db.close()


@pytest.fixture
def second_renders(monkeypatch):
    renders, real = [], claims.compile_pillar
    monkeypatch.setattr(
        claims, "compile_pillar", lambda *a, **k: renders.append(a) or real(*a, **k)
    )
    return renders


def is_refused(answer, cause="grain 'role'"):
    return cause in answer and "salt-run pillar.approve web1" in answer


@pytest.mark.parametrize(
    "tree",
    [
        {},
        {"top": "dbs: [match: nodegroup, db]", "nodegroups": {"dbs": "P@role:d."}},
        {"top": "'G@*:db': [db]"},
        {"top": "{% if grains.role == 'db' %}web1: [db]{% endif %}"},
        {"top": "", "main": "{% if salt['config.get']('role') == 'db' %}include: [db]{% endif %}"},
        {"top": "", "main": "{% if 'db' in grains.values() %}include: [db]{% endif %}"},
        {"top": "", "main": "{% if '\"db\"' in grains | json %}include: [db]{% endif %}"},
        {"top": "", "main": "#!py\nrun = lambda: {'include': ['db'] * (grains['role'] == 'db')}"},
        {"top": "", "ext_pillar": [{"stack": {"grains:role": {"db": "@STACK@"}}}]},
    ],
)
def test_a_changed_grain_adds_no_secret_until_it_is_approved(site, start, tree):
    if "ext_pillar" in tree:
        site.write("stack/db.yml", f"password: {SECRET}")
        config = str(site.write("stack/stack.cfg", "db.yml"))
        tree = tree | {"ext_pillar": [{"stack": {"grains:role": {"db": config}}}]}
    master = start(**tree)
    assert master.fetch({"role": "web"}) == {}
    for options in ({}, {"is_usual": False}):
        assert is_refused(master.fetch({"role": "db"}, **options))
    master.restart()
    assert is_refused(master.fetch({"role": "db"}))
    master.approve()
    assert master.fetch({"role": "db"}) == DB
    assert load_refusal(master.store.minions, "web1") is None


def test_a_secret_that_was_read_for_every_minion_is_still_new_in_pillar(site, start):
    site.write("keys/all.json", f'{{"keys": {{"web": "the-webs-key", "db": "{SECRET}"}}}}')
    layer = site.write("keys/stack.cfg", "pick.yml")
    site.write("keys/pick.yml", "keys: {__: overwrite, own: {{ stack['keys'][__grains__.role] }}}")
    layer.write_text("all.json\npick.yml")
    master = start("", ext_pillar=[{"stack": str(layer)}], secret_keys=["keys"])
    assert master.fetch({"role": "web"}) == {"keys": {"own": "the-webs-key"}}
    assert is_refused(master.fetch({"role": "db"}))


def test_small_steps_are_each_measured(start):
    master = start("'G@a:1 and not G@b:1': [db]")
    assert master.fetch({"b": 1}) == master.fetch({"a": 1, "b": 1}) == {}
    assert is_refused(master.fetch({"a": 1}), "grain 'b'")


def test_a_claim_that_was_not_judged_whole_is_not_kept(site, start):
    roots = {"base": [f"{site.root}/pillar"], "dev": [f"{site.root}/work"]}
    master = start(pillar_roots=roots)
    master.fetch({})
    master.fetch({"role": "db"}, override={"password": None})
    assert master.fetch({"role": "db"}, pillarenv="dev", is_usual=False) == {}
    assert master.fetch({"role": "db"}, wants_data=False) == {}
    assert is_refused(master.fetch({"role": "db"}))
    assert master.fetch({"role": "db"}, pillarenv="dev") == {}
    assert is_refused(master.fetch({"role": "db"}), "pillarenv")


def test_only_one_claim_is_the_first(start):
    master = start()

    async def both():
        return await asyncio.gather(master.ask({"role": "web"}), master.ask({"role": "db"}))

    first, second = asyncio.run(both())
    assert first == {} and is_refused(second)


def test_changes_of_the_tree_and_harmless_grains_need_no_approval(site, start):
    master = start("'G@rack:2': [rack]", "rack: {{ grains.rack }}\ntoken: first-token")
    site.write("pillar/rack.sls", "")
    master.fetch({"rack": 1})
    assert master.fetch({"rack": 2}) == {"rack": 2, "token": "first-token"}
    site.write("pillar/main.sls", "token: second-token")
    site.write("pillar/rack.sls", f"password: {SECRET}")
    assert master.fetch({"rack": 2}) == {"token": "second-token"} | DB


def test_volatile_grains_cost_no_second_render(site, start, second_renders):
    master = start(main="ip: {{ grains.ip }}")
    for step in range(4):
        grains = {"role": "db", "pid": step, "load": step, "ip": max(step, 1)}
        assert master.fetch(grains) == DB | {"ip": grains["ip"]}
    master.restart()
    assert master.fetch(grains | {"pid": 9, "load": 9}) == DB | {"ip": 3}
    assert second_renders == []


@pytest.mark.parametrize("setting", ["pillarenv", "saltenv"])
def test_an_environment_is_a_claim_too(site, start, setting):
    for env, text in (("dev", "a: 1"), ("prod", f"password: {SECRET}")):
        site.write(f"envs/{env}/top.sls", f"{env}: {{'*': [main]}}")
        site.write(f"envs/{env}/main.sls", text)
    master = start(pillar_roots={"__env__": [f"{site.root}/envs/__env__"]})
    prod = {setting: "prod", "is_usual": False}
    assert master.fetch({}, **{setting: "dev"}) == {"a": 1}
    master.publish("state.apply", user="Reactor", **{setting: "prod"})
    assert is_refused(master.fetch({}, **prod), f"{setting} 'prod'")
    master.publish("state.apply", **{setting: "prod"})
    assert master.fetch({}, **prod) == DB
    master.store.db.write("UPDATE targets SET is_open = false")
    assert is_refused(master.fetch({}, **prod), f"{setting} 'prod'")
    master.approve()
    assert (master.fetch({}, **prod), master.fetch({}, **{setting: "dev"})) == (DB, {"a": 1})


@pytest.mark.parametrize(
    ("job", "before", "after"),
    [
        (["grains.setval", "role", "db"], {}, {"role": "db"}),
        (["grains.setvals", {"role": "db"}], {"role": "web"}, {"role": "db"}),
        (["grains.set", "site:role", "db"], {"site": {"n": 1}}, {"site": {"n": 1, "role": "db"}}),
        (["grains.append", "role", "db"], {"role": ["web"]}, {"role": ["web", "db"]}),
        (["grains.remove", "public", "x"], {"public": ["x"]}, {"public": []}),
        (["grains.delkey", "public"], {"public": "x"}, {}),
    ],
)
def test_an_operators_job_approves_what_it_names_and_no_more(site, start, job, before, after):
    target = "not G@public:x" if "public" in before else "G@role:db or G@site:role:db"
    master = start(f"'{target}': [db]\n  'G@admin:1': [admin]")
    site.write("pillar/admin.sls", "token: admins-token")
    master.fetch(before)
    for who in ({"user": "Reactor"}, {"user": "minion:web1"}, {"origin": "web1"}):
        master.publish(*job, **who)
        assert is_refused(master.fetch(after), "grain")
    master.publish(*job)
    assert master.fetch(before) == {}
    assert is_refused(master.fetch(after | {"admin": 1}), "grain 'admin'")
    assert master.fetch(after) == DB


def test_a_later_job_takes_back_an_earlier_one(start):
    master = start()
    master.fetch({})
    master.publish("grains.setval", "role", "db")
    master.publish("grains.setval", key="role", val="web")
    assert is_refused(master.fetch({"role": "db"}))


def test_grains_from_before_the_upgrade_are_approved(start):
    master = start()
    for role in ("web", "db"):  # only the first start of this version counts
        master.approvals.approve_stored_grains([Member("web1", grains=pack({"role": role}))])
    assert is_refused(master.fetch({"role": "db"}))
    assert master.fetch({"role": "web"}) == {}


def test_a_proxys_first_grains_include_its_devices(start):
    master, bare = start("'G@os:eos or G@role:db': [db]"), {"kernel": "proxy", "os": "proxy"}
    assert master.fetch(bare) == {}
    assert is_refused(master.fetch(bare | {"role": "db"}))
    assert master.fetch(bare | {"os": "eos"}) == DB
    assert master.fetch(bare | {"os": "ios"}) == {}
    assert is_refused(master.fetch(bare | {"os": "eos"}), "grain 'os'")


def test_trusted_grains(start):
    master = start("'G@ec2_role:db or G@role:db': [db]", pillar_trusted_grains=["ec2_*"])
    master.fetch({})
    assert is_refused(master.fetch({"role": "db", "ec2_zone": 1}))
    assert master.fetch({"ec2_role": "db"}) == DB


def test_explain_shows_which_grains_chose_each_source(site, start):
    stack = site.write("stack/stack.cfg", "{{ __grains__.tier }}.yml")
    site.write("stack/gold.yml", "port: 3")
    config = start("'G@role:db': [a]", "port: 1", ext_pillar=[{"stack": str(stack)}]).config
    site.write("pillar/a.sls", "include: [{{ grains.os }}]")
    site.write("pillar/bsd.sls", "port: {{ grains.cpus }}")
    grains = {"role": "db", "os": "bsd", "cpus": 2, "tier": "gold", "unread": 1}
    sources = explain_pillar(context_for_minion(config, "web1", grains), "port")["sources"]
    chosen_by = [None, {"cpus": 2, "os": "bsd", "role": "db"}, {"tier": "gold"}]
    assert [source.get("grains") for source in sources] == chosen_by

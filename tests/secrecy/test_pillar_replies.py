from saltern.config import MasterConfig
from saltern.master.workers.messages import PillarTask
from saltern.master.workers.pillar import render
from saltern.messages.codec import pack, unpack
from saltern.messages.link import FetchPillar
from saltern.secrecy import MASK


def test_a_minion_is_told_only_of_the_secrets_in_its_own_pillar(site):
    site.write("store.yaml", "logins: {web1: its-own-login, db1: another-s-login}")
    site.write("pillar/top.sls", "base: {'*': [app]}")
    site.write("pillar/app.sls", "url: db://{{ salt['sdb.get']('sdb://s/logins')[grains.id] }}@db")
    config = MasterConfig(
        cachedir=str(site.work),
        pillar_roots=site.settings["pillar_roots"],
        raw={"s": {"driver": "yaml", "files": [str(site.root / "store.yaml")]}},
    )
    reply = render(config, PillarTask("web1", {}, FetchPillar(pack({}))))
    assert reply.pillar.secrets == reply.pillar.plain_secrets == ["its-own-login"]
    assert unpack(reply.redacted) == {"url": f"db://{MASK}@db"}

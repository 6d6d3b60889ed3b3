"""Which hosts `fleet.status` expects to have run a highstate."""

import pytest

from saltern.config import load_master
from saltern.master.runners.fleet import status
from saltern.master.runners.fleet._coverage import covered_hosts
from saltern.master.workers.node import context_for_runner, open_store
from saltern.messages.codec import pack
from saltern.messages.health import HIGHSTATE, Highstate
from saltern.messages.hierarchy import Member
from saltern.store.master import MasterStore

HOSTS = [
    Member("web1", grains=pack({"role": "web"})),
    Member("db1", grains=pack({"role": "db"}), labels={"tier": "data"}),
]
BOTH = {"web1", "db1"}
BY_GRAIN = "{% if salt['grains.get']('role') == 'db' %}base: {'*': [a]}{% endif %}"


@pytest.mark.parametrize(
    ("top", "covered"),
    [
        (None, set()),
        ("base: {'*': []}", set()),
        ("base: {'web*': [a]}", {"web1"}),
        ("base: {'G@role:db': [a]}", {"db1"}),
        ("base: {'A@tier:data': [a]}", {"db1"}),
        ("base: {'I@app:shop': [a]}", {"web1"}),
        (BY_GRAIN, {"db1"}),
        ("#!jinja|yaml\n" + BY_GRAIN, {"db1"}),
        ("base: [", BOTH),
        ("{{ salt['cmd.run']('touch @WORK@/ran') }}", BOTH),
        ("{{ salt.file.touch('@WORK@/ran') }}", BOTH),
        ("#!py\nopen('@WORK@/ran', 'w')", BOTH),
    ],
)
def test_the_top_file_is_matched_without_running_anything(site, top, covered):
    site.write("conf/master", (site.config_dir / "minion").read_text())
    if top:
        site.write("states/top.sls", top)
    ctx = context_for_runner(load_master(str(site.config_dir)))
    store = ctx._shared[open_store] = MasterStore(str(site.root / "store.db"))
    store.minions.set_fact("web1", "pillar", pack({"app": "shop"}))
    assert covered_hosts(ctx, HOSTS) == covered
    assert not (site.work / "ran").exists()
    store.db.close()


def test_a_covered_host_is_unwell_until_it_has_run_a_highstate(site, monkeypatch):
    site.write("conf/master", (site.config_dir / "minion").read_text())
    site.write("states/top.sls", "base: {'web*': [a]}")
    hosts = [Member(name, connected=True) for name in ("web1", "web2", "db1")]
    monkeypatch.setattr(status, "minions", lambda *_: hosts)
    ctx = context_for_runner(load_master(str(site.config_dir)))
    store = ctx._shared[open_store] = MasterStore(str(site.root / "store.db"))
    store.minions.set_fact("web2", HIGHSTATE, pack(Highstate(jid="1", finished=1.0, ok=True)))
    answer = status.status(ctx, unwell=True)
    assert answer["summary"] == {"minions": 3, "unwell": 1, "never_converged": 1}
    assert (list(answer["minions"]), ctx.retcode) == (["web1"], 1)
    store.db.close()

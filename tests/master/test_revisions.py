"""A revision gives what the master's trees gave when it was made, whatever happens to them."""

import asyncio
import json
import shutil
import time
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from dulwich import porcelain

from saltern.config import load_master
from saltern.errors import SalternError, TreeError
from saltern.link.keys import own_key
from saltern.master.features.pins import Pins
from saltern.master.requests.files import FileService
from saltern.master.revisions import reading, serving
from saltern.master.workers import pillar
from saltern.master.workers.messages import PillarTask
from saltern.master.workers.pillar_reuse import PillarReuse
from saltern.master.workers.pillar_sources import check_sources
from saltern.messages.codec import pack, unpack
from saltern.messages.files import PIECE_SIZE, TakeSnapshot
from saltern.messages.link import FetchPillar
from saltern.messages.pins import PIN, KeepRevision, Pin
from saltern.pillar.sources.git import pillar_repositories
from saltern.store.master import MasterStore
from saltern.store.sealing import Sealer
from saltern.tree.mirror import Mirror

WEB1 = SimpleNamespace(id="web1")


class Master:
    def __init__(self, site, **settings):
        shared = {key: site.settings[key] for key in ("root_dir", "file_roots", "pillar_roots")}
        site.write("conf/master", json.dumps(shared | {"id": "boss"} | settings))
        self.site, self.config = site, load_master(str(site.config_dir))
        self.store, self.reuse = MasterStore.of(self.config), PillarReuse(self.config)

    def _run(self, work):
        async def with_commits():
            self.store.db.commit()
            self.store.db.defer = asyncio.get_running_loop().call_soon
            try:
                return await work()
            finally:
                self.store.db.commit()
                self.store.db.defer = None

        return asyncio.run(with_commits())

    def _pins(self):
        sealer = Sealer(own_key(self.config.pki_dir, "master"), self.store.minions)
        return Pins(self.config, self.store, sealer, Mock())

    def keep(self, seconds=60):
        return self._run(lambda: self._pins().keep(WEB1, KeepRevision(seconds)))

    def prune(self):
        self._pins().prune()

    def pillar(self, revision="", **request):
        task = PillarTask("web1", {}, FetchPillar(pack({}), **request), revision=revision)
        reply = pillar._render(self.config, task, self.reuse)
        return unpack(reply.pillar.data) if reply.pillar else reply.problems

    def files(self, look, revision="", minion=WEB1):
        """What `look` makes of a minion's mirror."""

        async def work():
            loop, answer = asyncio.get_running_loop(), FileService(self.config, self.store)
            handler = answer.handlers()[TakeSnapshot]

            def send(request):
                return asyncio.run_coroutine_threadsafe(handler(minion, request), loop).result

            cache = self.site.root / "mirror"
            shutil.rmtree(cache, ignore_errors=True)
            return await asyncio.to_thread(lambda: look(Mirror(str(cache), send, revision)))

        return self._run(work)


def everything(files, envs=("base", "dev", "other")):
    listings = {env: files.walk("", env) for env in envs}
    return files.environments(), {
        env: (listing, [(files.find(p, env), files.read(p, env)) for p in listing.files])
        for env, listing in listings.items()
    }


@pytest.mark.parametrize("patterns", [[], ["by/__env__"], ["common"], ["by/__env__", "common"]])
def test_a_revision_outlasts_the_state_tree(site, patterns):
    site.write("states/a/tool", "#!/bin/sh").chmod(0o750)
    site.write("states/large", b"x" * (PIECE_SIZE + 1))
    (site.root / "states/empty").mkdir()
    (site.root / "states/link").symlink_to("a/tool")
    site.write("by/dev/top.sls", "dev: {}")
    site.write("common/shared", "everywhere")
    more = {"__env__": [str(site.root / each) for each in patterns]} if patterns else {}
    master = Master(site, file_roots=site.settings["file_roots"] | more)
    before, revision = master.files(everything), master.keep()
    assert master.keep() == revision
    for folder in ("states", "by", "common"):
        shutil.rmtree(site.root / folder)
    assert master.files(everything, revision) == before != master.files(everything)


@pytest.mark.parametrize("roots", [("base", "dev"), ("base", "__env__"), ("__env__",)])
def test_a_revision_outlasts_the_pillar_tree(site, roots):
    for env in ("base", "dev"):
        site.write(f"by/{env}/top.sls", f"{env}: {{'*': [a]}}")
        site.write(f"by/{env}/a.sls", f"{env}: hunter2-{env}")
    master = Master(site, pillar_roots={env: [str(site.root / "by" / env)] for env in roots})
    requests = [{}, {"saltenv": "dev"}, {"pillarenv": "dev"}, {"pillarenv": "typo"}]
    before, revision = [master.pillar(**each) for each in requests], master.keep()
    assert before[2] == {"dev": "hunter2-dev"}
    shutil.rmtree(site.root / "by")
    assert [master.pillar(revision, **each) for each in requests] == before
    assert b"hunter2" not in master.store.revisions.pillar(revision)


def test_git_pillar_stays_at_its_commit(site):
    def commit(text):
        files = [site.write("git/top.sls", "base: {'*': [a]}"), site.write("git/a.sls", text)]
        porcelain.add(repo, list(map(str, files)))
        porcelain.commit(repo, b"Edit", author=b"A <a@b>", committer=b"A <a@b>")
        assert pillar_repositories(master.config)[0].update() == ""

    master = Master(site, ext_pillar=[{"git": [f"master {site.root / 'git'}"]}])
    with porcelain.init(site.root / "git") as repo:
        repo.refs.set_symbolic_ref(b"HEAD", b"refs/heads/master")
        commit("at: first")
        revision = master.keep()
        commit("at: second")
    assert (master.pillar(revision), master.pillar()) == ({"at": "first"}, {"at": "second"})


def test_a_file_too_large_to_copy_is_served_only_while_it_is_the_same(site, monkeypatch):
    for module in (reading, serving):
        monkeypatch.setattr(module, "MAX_COPIED_FILE", 3)
    site.write("states/image", "first")
    master = Master(site)
    read = partial(master.files, lambda files: files.read("image", "base"), master.keep())
    assert read() == b"first"
    site.write("states/image", "later")
    with pytest.raises(TreeError, match="too large to copy"):
        read()


def test_a_revision_is_for_its_host_and_its_time_unless_a_pin_holds_it(site, monkeypatch):
    site.write("states/a", "kept")
    master = Master(site)
    kept = master.keep()
    site.write("states/a", "dropped")
    dropped = master.keep()
    with pytest.raises(TreeError, match=f"no revision '{kept}' for this host"):
        master.files(everything, kept, SimpleNamespace(id="web2"))
    master.store.minions.set_fact("web1", PIN, pack(Pin("r", "after", kept)))
    later = time.time() + 7200
    monkeypatch.setattr(time, "time", lambda: later)
    master.prune()
    assert master.store.db.rows("SELECT data FROM contents") == [(b"kept",)]
    assert master.files(lambda files: files.read("a", "base")) == b"kept"
    with pytest.raises(TreeError, match="it has expired"):
        master.files(everything, dropped)


def test_a_pillar_tree_that_has_gone_or_is_too_large_is_not_pinned(site, monkeypatch):
    site.write("pillar/top.sls", "base: {}")
    master = Master(site)
    monkeypatch.setattr(reading, "MAX_PILLAR_BYTES", 7)
    with pytest.raises(SalternError, match="The pillar tree takes 8 bytes"):
        master.keep()
    check_sources(master.store.minions, {"top file of 'base'": True})
    (site.root / "pillar/top.sls").unlink()
    with pytest.raises(SalternError, match="top file of 'base' has gone"):
        master.keep()

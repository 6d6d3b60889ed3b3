import os
import random
import shutil
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from saltern.errors import LinkError, TreeError
from saltern.messages.files import (
    PIECE_SIZE,
    FetchBlobs,
    FetchChunk,
    FileRequest,
    HashFile,
    TakeSnapshot,
    Wanted,
)
from saltern.tree import cache, server, transfer
from saltern.tree.lru_cache import LruCache
from saltern.tree.manifest import digest_of
from saltern.tree.roots import Roots
from saltern.tree.snapshots import SharedWork, Snapshotter

MIB = 2**20
PATHS = [f"role{role}/files/{number}.conf" for role in range(10) for number in range(5)]


@pytest.fixture
def roles(site):
    for path in PATHS:
        site.write(f"states/{path}", path)


@pytest.fixture
def large(site):
    data = random.Random(1).randbytes(12 * MIB + 5)
    site.write("states/big.iso", data)
    return data


def read_all(mirror):
    mirror.prefetch([f"role{role}" for role in range(10)] + ["absent", "../up"], "base")
    assert [mirror.read(path, "base").decode() for path in PATHS] == PATHS


def cut_at(offset):
    def before_answer(request):
        if isinstance(request, FetchChunk) and request.offset >= offset:
            raise LinkError("cut")

    return before_answer


def test_the_snapshot_is_requested_at_once_and_awaited_late(wire):
    wire.mirror()
    assert (wire.requests, wire.round_trips) == ([TakeSnapshot()], 0)


def test_a_first_run_takes_two_round_trips_and_a_converged_one_takes_one(roles, wire):
    read_all(wire.mirror())
    assert wire.round_trips == 2
    wire.restart()
    wire.reset()
    read_all(wire.mirror())
    assert len(wire.requests) == 1
    assert wire.answer_sizes[0] < 100
    assert wire.cache.stat().st_mode & 0o777 == 0o700


def test_an_edit_is_in_the_next_snapshot_and_only_its_manifests_travel(site, roles, wire):
    read_all(wire.mirror())
    for text in ("one", "two", "six"):
        site.write(f"states/{PATHS[0]}", text)
        wire.reset()
        assert wire.mirror().read(PATHS[0], "base").decode() == text
        assert [len(request.wanted) for request in wire.sent(FetchBlobs)] == [1]
        assert len(wire.server.answer(wire.requests[0])["manifests"]) == 4


def test_a_miss_fetches_its_top_level_folder_alone(site, roles, wire):
    site.write("states/role1/init.sls", "x")
    site.write("states/role1/files/bulky", bytes(PIECE_SIZE))
    mirror = wire.mirror()
    mirror.read("role1/files/3.conf", "base")
    (request,) = wire.sent(FetchBlobs)
    assert {each.path for each in request.wanted} == {"role1/init.sls", *PATHS[5:10]}


def test_batches_are_pipelined_and_bounded(site, wire):
    names = [f"f{number}" for number in range(7)]
    for name in names:
        site.write(f"states/{name}", name.encode() * (PIECE_SIZE // 2))
    wire.mirror().prefetch(names, "base")
    assert (len(wire.sent(FetchBlobs)), wire.round_trips) == (7, 2)
    assert max(wire.answer_sizes) < 2 * MIB


def test_a_job_keeps_its_snapshot_while_the_tree_moves_on(site, wire):
    site.write("states/a/x", "old")
    site.write("states/b/y", "old too")
    site.write("states/c/z", "same")
    mirror = wire.mirror()
    mirror.environments()
    site.write("states/a/x", "new")
    site.write("states/b/y", "new")
    assert mirror.read("a/x", "base") == b"old"
    wire.restart()
    assert mirror.read("c/z", "base") == b"same"
    with pytest.raises(TreeError, match=r"salt://b/y .* changed on the master"):
        mirror.read("b/y", "base")


def test_a_failed_snapshot_is_asked_for_again(roles, wire):
    def fail(request):
        raise LinkError("cut")

    mirror, wire.before_answer = wire.mirror(), fail
    with pytest.raises(LinkError):
        mirror.environments()
    wire.before_answer = lambda request: None
    read_all(mirror)


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_cache_heals(roles, wire, seed):
    read_all(wire.mirror())
    chance = random.Random(seed)
    for entry in chance.sample(sorted((wire.cache / "v1").iterdir()), 40):
        chance.choice([entry.unlink, lambda entry=entry: entry.write_bytes(b"\xff junk")])()
    with open(wire.mirror().local_path(PATHS[0], "base")) as file:
        assert file.read() == PATHS[0]
    read_all(wire.mirror())
    wire.reset()
    read_all(wire.mirror())
    assert wire.round_trips == 1


def test_a_cache_that_is_cleared_in_mid_job_refills(roles, wire):
    read_all(wire.mirror())
    mirror = wire.mirror()
    shutil.rmtree(wire.cache)
    wire.restart()
    read_all(mirror)


def test_a_folder_too_big_for_one_answer_comes_in_pieces(site, wire, monkeypatch):
    monkeypatch.setattr(server, "MAX_MANIFEST_BYTES", 1000)
    folder = site.root / "states/many"
    folder.mkdir()
    for number in range(300):
        (folder / str(number)).symlink_to("x" * 4000)
    assert len(wire.mirror().walk("many", "base").links) == 300
    assert [each.offset for r in wire.sent(FetchBlobs) for each in r.wanted] == [0, PIECE_SIZE]


def test_an_unwritable_cache_is_a_clear_error(wire):
    wire.cache.write_text("a file")
    with pytest.raises(TreeError, match="Cannot write to the file cache"):
        wire.mirror().environments()


def test_a_large_file_is_hashed_on_demand_and_once(large, wire):
    assert wire.mirror().find("big.iso", "base").size == len(large)
    assert not wire.sent(HashFile)
    assert wire.mirror().digest("big.iso", "base") == digest_of(large)
    wire.restart()
    wire.reset()
    assert wire.mirror().digest("big.iso", "base") == digest_of(large)
    assert len(wire.requests) == 1


def test_a_large_file_moves_in_constant_memory_and_resumes(large, wire):
    wire.before_answer = cut_at(2 * MIB)
    with pytest.raises(LinkError):
        wire.mirror().local_path("big.iso", "base")
    wire.before_answer = lambda request: None
    wire.reset()
    tracemalloc.start()
    path = wire.mirror().local_path("big.iso", "base")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * MIB
    assert wire.sent(FetchChunk)[0].offset == 2 * MIB
    assert wire.most_in_flight == transfer.WINDOW
    with open(path, "rb") as file:
        assert file.read() == large


def test_a_damaged_partial_file_starts_again(large, wire):
    wire.before_answer = cut_at(MIB)
    with pytest.raises(LinkError):
        wire.mirror().local_path("big.iso", "base")
    (partial,) = wire.cache.glob("v1/*.partial")
    partial.write_bytes(b"junk")
    wire.before_answer = lambda request: None
    assert wire.mirror().read("big.iso", "base") == large
    assert not partial.exists()


def test_a_large_file_that_changes_in_mid_run_fails_by_name(site, large, wire):
    def edit(request):
        if isinstance(request, FetchChunk) and request.offset == MIB:
            site.write("states/big.iso", large[::-1])

    wire.before_answer = edit
    with pytest.raises(TreeError, match=r"salt://big.iso .* changed on the master"):
        wire.mirror().local_path("big.iso", "base")
    wire.before_answer = lambda request: None
    assert wire.mirror().read("big.iso", "base") == large[::-1]


def test_jobs_share_a_cache_and_one_download(roles, large, wire):
    def job(_):
        mirror = wire.mirror()
        read_all(mirror)
        return mirror.read("big.iso", "base") == large

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(job, range(4)))
    assert len(wire.sent(FetchChunk)) == 25


def test_pruning_drops_the_idle_and_the_excess_but_nothing_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_SIZE", 4 * 4096)
    store = cache.Cache(str(tmp_path))
    digests = {}
    for hours in (0, 2, 3, 4, 5, 1000):
        digests[hours] = store.put(b"%d" % hours)
        os.utime(store.path(digests[hours]), (time.time() - hours * 3600,) * 2)
    store.get(digests[5])
    store.prune()
    assert [hours for hours, digest in digests.items() if store.has(digest)] == [0, 2, 5]
    monkeypatch.setattr(cache, "MAX_SIZE", 0)
    store.prune()
    assert [hours for hours, digest in digests.items() if store.has(digest)] == [0, 5]


@pytest.mark.parametrize(
    "fields",
    [
        {"type": "TakeSnapshot", "have": "../x"},
        {"type": "FetchBlobs", "wanted": [["0" * 64]] * 1001},
        {"type": "FetchChunk", "offset": -1, "size": 1},
        {"type": "FetchChunk", "offset": 0, "size": 2**30},
    ],
)
def test_requests_out_of_bounds_do_not_decode(fields):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"saltenv": "base", "path": "a", "stamp": "0" * 64} | fields, FileRequest)


def test_the_server_refuses_what_no_mirror_would_ask(site, wire):
    site.write("secret", "secret")
    site.write("states/a", bytes(PIECE_SIZE))
    (piece,) = wire.server.answer(FetchBlobs([Wanted(digest_of(b"secret"), "base", "../secret")]))
    assert piece[0] == b""
    with pytest.raises(TreeError, match=r"salt://\.\./secret"):
        wire.server.answer(FetchChunk("base", "../secret", "0" * 64, 0, 10))
    digest = digest_of(bytes(PIECE_SIZE))
    with pytest.raises(TreeError, match="at most"):
        wire.server.answer(FetchBlobs([Wanted(digest, "base", "a")] * 9))
    assert len(wire.server.answer(TakeSnapshot(have=digest))["manifests"]) == 2


class CoarseRoots(Roots):
    """Roots on a file system whose clock does not tick, and which counts its reads."""

    settles = reads = 0

    def scan(self, folder, saltenv):
        scan = super().scan(folder, saltenv)
        for path, found in scan.files.items():
            scan.files[path] = msgspec.structs.replace(found, version=path, settles=self.settles)
        return scan

    def read(self, path, saltenv):
        self.reads += 1
        return super().read(path, saltenv)


def test_digests_are_cached_only_once_a_file_has_settled(site):
    config = site.context().config
    tree = CoarseRoots(config.file_roots, config)
    take = Snapshotter(lambda: tree, LruCache(10)).take
    tree.settles = time.time() + 3600
    site.write("states/a", "one")
    first = take().root
    site.write("states/a", "two")
    assert take().root != first
    tree.settles = 0
    take()
    site.write("states/b", "new")
    tree.reads = 0
    take()
    take()
    assert tree.reads == 1


def test_callers_share_a_walk_but_not_one_that_began_before_them():
    began, may_end, runs = threading.Event(), threading.Event(), []

    def work():
        runs.append(len(runs) + 1)
        began.set()
        may_end.wait()
        return runs[-1]

    shared = SharedWork(work)
    with ThreadPoolExecutor(6) as pool:
        first = pool.submit(shared)
        began.wait()
        later = [pool.submit(shared) for _ in range(5)]
        while len(shared._turn._waiters) < 5:
            os.sched_yield()
        may_end.set()
    assert (first.result(), [each.result() for each in later]) == (1, [2] * 5)


@pytest.mark.parametrize(
    ("window", "queued", "want"),
    [
        pytest.param(3, 0.01, 4, id="the link has room"),
        pytest.param(3, 1.0, 2, id="answers queue"),
        pytest.param(1, 9.0, 1, id="never stalls"),
        pytest.param(transfer.WINDOW, 0, transfer.WINDOW, id="bounded"),
    ],
)
def test_the_window_follows_the_link(window, queued, want):
    assert transfer.next_window(window, queued) == want

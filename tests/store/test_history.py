"""Searching and summing up stored jobs, on SQLite and on PostgreSQL alike."""

import pytest

from saltern.config import MasterConfig
from saltern.master.runners._digests import digest
from saltern.master.runners._history import Search, find
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result
from saltern.store.jobs import JobRecord, Target
from saltern.store.master import MasterStore

JOBS = [
    (Job("state.apply", ["nginx"], {"test": True}, user="Ada"), {"web1": "failed", "db1": "sent"}),
    (Job("cmd.run", ["echo 100%"], target=["web1", "db1"]), {"web1": "succeeded", "db1": "lost"}),
    (Job("test.sleep", [300], schedule="nightly"), {"db1": "succeeded", "web1": "unmatched"}),
]


def jid(number):
    return f"2026010100000000{number:04}_1"


def save(store, number, job, states):
    job.jid = jid(number)
    store.jobs.save_job(JobRecord(job, 10, 10))
    targets = [
        (Target(job.jid, m, s, {}), Result(job.jid, s, m, cause=f"The link broke on {m}"))
        for m, s in states.items()
    ]
    store.jobs.save_targets(targets, 10)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.system)])
def store(request, tmp_path):
    url = "" if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    store = MasterStore.of(MasterConfig(cachedir=str(tmp_path), store=url))
    for number, (job, states) in enumerate(JOBS):
        save(store, number, job, states)
    yield store
    store.db.close()


def test_each_search_finds_its_jobs_newest_first(store):
    expected = {
        Search(): [2, 1, 0],
        Search("NGINX ada"): [0],
        Search("test=True"): [0],
        Search("100%"): [1],
        Search("300"): [2],
        Search("web1,db1"): [1],
        Search(jid(1)): [1],
        Search("function"): [],  # a word of the stored format
        Search(minion="web1"): [1, 0],
        Search(outcome="failed"): [1, 0],
        Search(outcome="failed", minion="web1"): [0],
        Search(outcome="open"): [0],
        Search(function="cmd.run"): [1],
        Search(schedule="nightly"): [2],
        Search(schedule="night"): [],
        Search(function="state.*"): [0],
        Search(function="cmd_run"): [],
        Search(hosts=" WEB? "): [1, 0],
        Search(hosts="[dx]b*", outcome="failed"): [1],
        Search("ST*.apply ngin[xy]"): [0],
        Search('"echo 100%"'): [1],
        Search("\u201ccmd.run echo\u201d"): [1],
        Search("'100% echo'"): [],
        Search("nginx 'link broke'"): [0],
        Search("broke on db1"): [1],
        Search("broke 'on db1'", minion="web1"): [],
    }
    for search, numbers in expected.items():
        found = [job["jid"] for job in find(store.jobs, search, None)]
        assert found == list(map(jid, numbers)), search


def test_a_search_goes_on_from_an_id_and_across_batches(store):
    for number in range(3, 620):
        save(store, number, Job("test.ping"), {})

    assert list(store.jobs.search(before=jid(610))) == [jid(n) for n in reversed(range(610))]
    (oldest,) = find(store.jobs, Search("nginx"), None)
    assert (oldest["arguments"], oldest["counts"]) == ("nginx test=True", {"failed": 1, "sent": 1})


def test_a_digest_groups_failures_and_ranks_states_by_their_slowest_host():
    def run(minion, install, start):
        states = {
            "pkg_|-install_|-x_|-installed": {"result": True, "changes": [1], "duration": install},
            "cmd_|-start_|-x_|-run": {"result": False, "comment": "No port", "duration": start},
        }
        return Result(jid(0), "failed", minion, pack(states), 2, "highstate")

    summed = digest([run("a", 100, 500), run("b", 900, "odd"), Result(jid(0), "running", "c")])

    assert summed["causes"] == [
        {"state": "failed", "cause": "start: No port", "minions": ["a", "b"]}
    ]
    assert summed["slowest"] == [
        {"id": "install", "seconds": 0.9, "minion": "b"},
        {"id": "start", "seconds": 0.5, "minion": "a"},
    ]
    counts = {"states": 2, "changed": 1, "failed": 1, "pending": 0}
    assert summed["targets"]["a"] == {"state": "failed", "seconds": 0.6} | counts

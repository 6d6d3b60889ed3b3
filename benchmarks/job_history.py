"""CPU time of a page of job history, and of a job's digest, in a large store."""

import os
import tempfile
import time
from itertools import islice

from saltern.master.runners._digests import digest
from saltern.master.runners._history import Search, find
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result
from saltern.store.jobs import JobRecord, Target
from saltern.store.master import MasterStore

JOBS, TARGETS, MINIONS, STATES = 100_000, 10, 10_000, 100


def save(store, job, minions, value, outputter=None):
    store.jobs.save_job(JobRecord(job, 0, 0))
    results = (Result(job.jid, "succeeded", name, value, 0, outputter) for name in minions)
    store.jobs.save_targets(((Target(job.jid, r.minion, r.state, {}), r) for r in results), 0)


def report(name, work):
    began = time.process_time()
    work()
    print(f"{name:40} {(time.process_time() - began) * 1000:6.0f} ms")


def main(store):
    for number in range(1, JOBS + 1):
        job = Job("cmd.run", ["uptime"], jid=f"{number:020}", user="ada", target="web*")
        minions = [f"web{(number * TARGETS + n) % MINIONS}" for n in range(TARGETS)]
        save(store, job, minions, pack("up"))
    state = {"result": True, "comment": "It is as it should be", "changes": {}, "duration": 1.5}
    run = pack({f"file_|-id{n}_|-/etc/{n}_|-managed": state for n in range(STATES)})
    big = Job("state.apply", jid="0" * 20)
    save(store, big, [f"web{n}" for n in range(MINIONS)], run, "highstate")
    store.db.commit()
    for name, search in {
        "The newest page": Search(),
        "A page for one host": Search(minion="web7"),
        "Text that no job has": Search("nginx"),
        "An outcome that no job has": Search(outcome="failed"),
    }.items():
        report(name, lambda search=search: list(islice(find(store.jobs, search, None), 31)))
    results = (store.jobs.result(big.jid, minion) for minion in store.jobs.states(big.jid))
    report(f"A digest of {MINIONS} hosts x {STATES} states", lambda: digest(results))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(MasterStore(os.path.join(folder, "store.db")))

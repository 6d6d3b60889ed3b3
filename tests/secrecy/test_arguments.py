"""A job's arguments in history, and the real ones that wait to be sent."""

from types import SimpleNamespace

import pytest

from saltern.config import MasterConfig
from saltern.daemon.results import without_value
from saltern.link.keys import KeyPair
from saltern.master.jobs.arguments import SecretArguments
from saltern.master.jobs.dispatch import Dispatcher
from saltern.master.jobs.watchers import Watchers
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job, Result, new_jid
from saltern.messages.link import Revealed
from saltern.registry.functions import built_in_names, find_built_in
from saltern.secrecy import MASK
from saltern.secrecy.arguments import job_to_keep
from saltern.secrecy.names import secret_names
from saltern.store.jobs import JobRecord
from saltern.store.master import MasterStore
from saltern.store.sealing import Sealer

CONFIG = MasterConfig()


@pytest.mark.parametrize(
    ("function", "args", "kwargs", "kept"),
    [
        ("user.add", ["root"], {"password": "root"}, (["root"], {"password": MASK})),
        ("state.apply", ["app"], {"pillar": {"a": [1]}}, (["app"], {"pillar": {"a": [MASK]}})),
        ("shadow.set_password", ["ada", "x"], {}, (["ada", MASK], {})),
        ("salt.cmd", ["shadow.gen_password", "x"], {}, (["shadow.gen_password", MASK], {})),
        ("environ.setval", ["DB_PASSWORD", "x"], {}, (["DB_PASSWORD", MASK], {})),
        ("own.change_password", ["ada", "x"], {}, (["ada", MASK], {})),
        ("cmd.run", ["a --token='b c-def' -v"], {}, ([f"a --token='{MASK}' -v"], {})),
        ("cmd.run", ["a --token=$TOKEN"], {}, (["a --token=$TOKEN"], {})),
        ("pkg.install", ["passwd", "nginx"], {}, (["passwd", "nginx"], {})),
        ("a.b", [], {"private_key": "/etc/a.key"}, ([], {"private_key": "/etc/a.key"})),
    ],
)
def test_what_is_kept_of_arguments(function, args, kwargs, kept):
    job = job_to_keep(CONFIG, Job(function, args, kwargs))
    assert (job.args, job.kwargs) == kept


def test_every_secret_parameter_is_hidden_when_it_is_given_by_position():
    checked = []
    for kind in ("modules", "runners"):
        for name in built_in_names(kind):
            for position, parameter in enumerate(find_built_in(kind, name).signature._by_position):
                if parameter in secret_names(CONFIG) and not parameter.startswith("return_"):
                    job = job_to_keep(CONFIG, Job(name, [*["a"] * position, "x"]))
                    checked.append((name, job.args[-1]))
    assert len(checked) > 15
    # These only sound secret: `use_passphrase`, `delete_secret`, `secret` and `pass_num`.
    harmless = ["gpg.create_key", "gpg.delete_key", "gpg.export_key", "mount.set_fstab"]
    assert [name for name, kept in checked if kept != MASK] == harmless


class Master:
    def __init__(self, store):
        self.now, self.sent, self.hop = 0, [], None
        self.sealer = Sealer(KeyPair.generate(), store.minions)
        self.arguments = SecretArguments(CONFIG, store, self.sealer, lambda: self.now)
        self.dispatcher = Dispatcher(store, lambda *_: self.hop, lambda: self.now, 60)
        self.dispatcher.real_job = self.arguments.real_job

    epoch = "one"

    def deadline(self, seconds):
        return seconds

    def send(self, message):
        self.sent.append(message)
        return True


@pytest.fixture
def queued():
    store = MasterStore(":memory:")
    master, job = Master(store), Job("a.b", [], {"password": "hunter-2"}, new_jid())
    record = JobRecord(job, 0, 100, queue=True)
    master.arguments.conceal(record, job)
    master.dispatcher.publish(record, {"web1": [""]})
    store.db.commit()
    return store, master, job


def test_a_master_that_joins_later_sends_the_real_arguments_and_then_they_go(queued):
    store, first, job = queued
    second = Master(store)
    second.sealer.announce()
    first.arguments.sweep()
    second.hop = second
    second.dispatcher.linked("", "web1")
    store.db.commit()
    assert [order.job for order in second.sent] == [job]
    second.dispatcher.report("", Result(job.jid, "succeeded", "web1"))
    first.arguments.sweep()
    assert store.minions.facts("sealed_job") == {}


def test_masks_are_never_sent_as_arguments(queued):
    store, master, job = queued
    master.now = 100
    master.arguments.sweep()
    master.now, master.hop = 0, master  # the clock is set back
    master.dispatcher.linked("", "web1")
    store.db.commit()
    assert master.sent == []
    as_an_older_master_reads_it = unpack(store.db.row("SELECT record FROM jobs")[0], JobRecord)
    assert as_an_older_master_reads_it.job.function != job.function
    assert store.jobs.job(job.jid).job.function == job.function


def shown_to_the_caller(result, real):
    watchers, seen = Watchers(None), []
    inbox = SimpleNamespace(put_result=lambda result, is_as_stored: seen.append(result))
    with watchers.watching(result.jid, inbox):
        if real:
            watchers.show_here(None, Revealed(result.jid, pack(real), "web1"))
        watchers.show_result(None, result)
    return seen[0]


@pytest.mark.parametrize("has_flag", [True, False], ids=["this release", "0.1.0"])
def test_a_caller_gets_the_real_answer(has_flag):
    result = Result(new_jid(), "succeeded", "web1", pack(MASK), is_redacted=has_flag)
    assert shown_to_the_caller(result, "hunter2").shown() == "hunter2"


@pytest.mark.parametrize("real", ["hunter2", None])
def test_a_caller_is_told_that_a_result_with_secrets_did_not_fit_on_the_disk(real):
    result = Result(new_jid(), "succeeded", "web1", pack(MASK), is_redacted=True)
    shown = shown_to_the_caller(without_value(Job("pillar.items"), result), real)
    assert not shown.ok and "not enough free space" in shown.shown()


def test_a_caller_gets_an_error_if_only_the_redacted_answer_arrives():
    result = Result(new_jid(), "succeeded", "web1", pack(MASK), is_redacted=True)
    shown = shown_to_the_caller(result, None)
    assert not shown.ok and f"jobs.lookup_jid {result.jid}" in shown.shown()

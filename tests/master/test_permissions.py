"""What a caller's rules let it reach, and which names a CA is told are free."""

from types import SimpleNamespace

import pytest

from saltern.errors import NotPermittedError
from saltern.master.features.certificate_names import SIGNERS, free_names
from saltern.master.fleet.directory import Directory
from saltern.master.fleet.permissions import Permissions
from saltern.messages.codec import pack
from saltern.messages.hierarchy import Member
from saltern.messages.jobs import Job
from saltern.messages.operator import Publish
from saltern.store.master import MasterStore
from saltern.targeting.expression import parse_target


@pytest.fixture
def directory_of(tmp_path):
    stores = []

    def make(*ids):
        stores.append(MasterStore(str(tmp_path / f"{len(stores)}.db")))
        keys = {name: SimpleNamespace(labels={"site": name[:2]}, syndic_grant=None) for name in ids}
        directory = Directory(stores[-1], SimpleNamespace(accepted=keys))
        for number, name in enumerate(ids, 1):
            grains = {"role": name[:-1], "ipv4": ["127.0.0.1", f"192.0.2.{number}"]}
            directory.update(Member(name, grains=pack(grains)))
        return directory

    yield make
    for store in stores:
        store.db.close()


def answer(directory, rules, text, only=None):
    permissions = Permissions(rules, directory, {}, lambda job: NotPermittedError("refused"))
    target = parse_target(text, "compound", {})
    among = permissions.candidates(target, only)
    found = directory.select(target, sorted(directory.names() if among is None else among))
    try:
        permissions.check(Publish(Job("test.ping", target=text), only=only), target, found.matched)
    except NotPermittedError:
        return "refused"
    return found.matched


@pytest.mark.parametrize("rule", ["web*", "A@site:we", "not A@site:db and not ma*", "G@role:web"])
@pytest.mark.parametrize("only", [None, ["db1"], ["web1", "db1"]])
def test_no_answer_depends_on_a_minion_outside_the_rules(directory_of, rule, only):
    fleets = directory_of("web1", "mail1"), directory_of("web1", "mail1", "db1")
    targets = ["*", "db1", "db*", "*1", "L@web1,db1", "web1 or db*", "E@(web|db)1", "G@role:db"]
    for text in (*targets, "not web1", "web1"):
        without, with_it = (answer(each, [{rule: ["test.ping"]}], text, only) for each in fleets)
        assert without == with_it, text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("web*", ["web1"]),
        ("*1", "refused"),
        ("[wm]*", ["web1"]),
        ("L@web1,web9", ["web1"]),
        ("web9*", []),
        ("*", "refused"),
        ("db1", "refused"),
        ("mail*", "refused"),
        ("L@web1,nobody", "refused"),
    ],
)
def test_what_a_limited_caller_reaches(directory_of, text, expected):
    rules = [{"web*": ["test.ping"]}, {"db*": ["cmd.run"]}]
    assert answer(directory_of("web1", "db1", "mail1"), rules, text) == expected


def test_the_names_of_other_minions_are_not_free(site, directory_of):
    directory = directory_of("web1", "db1", "mail1.example.test", "web1.prod")
    key = site.call("x509.create_private_key", algo="ec")
    free = ["DNS:web1", "DNS:web1.example.test", "DNS:www.example.test", "IP:127.0.0.1"]
    free += ["IP:192.0.2.1", "URI:spiffe://example.test/web1"]
    taken = ["DNS:DB1", "DNS:db1.example.test", "DNS:mail1", "DNS:mail1.example.test"]
    taken += ["DNS:web1.prod", "DNS:*.example.test", "IP:192.0.2.2", "email:root@db1"]
    taken += ["URI:https://db1:8443/", "dirName:CN=db1"]
    asked = {"CN": "db1.", "subjectAltName": free + taken}
    for request in (
        asked | {"public_key": site.call("x509.get_public_key", key)},
        {"csr": site.call("x509.create_csr", key, **asked)},
    ):
        assert free_names(Job(SIGNERS[0], ["web", request]), "web1", directory) == sorted(free)
    assert free_names(Job(SIGNERS[0], ["web", {"csr": "nonsense"}]), "web1", directory) == []

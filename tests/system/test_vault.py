"""The extension saltext-vault, as published, with a real Vault, master and minion.

SALTERN_TEST_EXTENSIONS is as in test_mysql.py, and VAULT_BIN is the folder of `vault`.
"""

import json
import os
import sys
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
from support.fleet import Daemon, Fleet
from support.throwaway import unavailable

pytestmark = pytest.mark.system

ROOT_TOKEN = "root-token-of-the-test"
SECRETS = {
    "minions/web": {"colour": "own-value-of-web"},
    "minions/db": {"colour": "own-value-of-db"},
    "roles/front": {"phrase": "value-of-the-role"},
}
KNOWN = """
import salt.cache, salt.utils.minions

def show():
    fetch, minions = salt.cache.factory(__opts__).fetch, salt.utils.minions.CkMinions(__opts__)
    data = fetch("grains", "web")["id"], fetch("minions/web", "data")["pillar"]["role"]
    matched = minions.check_minions("web,gone", "list")
    return *data, fetch("pillar", "gone"), matched, sorted(minions.connected_ids())
"""


class Vault:
    def __init__(self, fleet, program):
        self.url = f"http://127.0.0.1:{fleet.free_port()}"
        options = [f"-dev-root-token-id={ROOT_TOKEN}", f"-dev-listen-address={self.url[7:]}"]
        self.daemon = Daemon(
            fleet, "vault", [program, "server", "-dev", "-dev-no-store-token", *options]
        )
        self.daemon.start()
        assert self.daemon.logged("Development mode should NOT"), self.daemon.log()

    def ask(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        with urlopen(
            Request(f"{self.url}/v1/{path}", data, {"X-Vault-Token": ROOT_TOKEN})
        ) as reply:
            return json.loads(reply.read() or "{}")

    def allow(self, policy, path):
        rules = {f"secret/data/{path}": {"capabilities": ["create", "read", "update", "patch"]}}
        self.ask(f"sys/policy/{policy}", {"policy": json.dumps({"path": rules})})


@pytest.fixture(scope="module")
def fleet():
    if not (os.environ.get("SALTERN_TEST_EXTENSIONS") and os.environ.get("VAULT_BIN")):
        unavailable("needs SALTERN_TEST_EXTENSIONS and VAULT_BIN")
    with Fleet(Path(sys.executable).parent) as fleet:
        paths = [os.environ["SALTERN_TEST_EXTENSIONS"], fleet.env.get("PYTHONPATH")]
        fleet.env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        fleet.env["DOCKER_HOST"] = f"unix://{fleet.root}/none"  # saltext-dockermod is there too
        yield fleet


@pytest.fixture(scope="module")
def vault(fleet):
    vault = Vault(fleet, f"{os.environ['VAULT_BIN']}/vault")
    for path, data in SECRETS.items():
        vault.ask(f"secret/data/{path}", {"data": data})
    vault.allow("minion_web", "minions/web*")
    vault.allow("minion_db", "minions/db*")
    vault.allow("role_front", "roles/front")
    vault.ask("sys/auth/salt-minions", {"type": "approle"})
    return vault


def start_master(fleet, vault, name, issue):
    config = {
        "vault": {
            "server": {"url": vault.url},
            "auth": {"token": ROOT_TOKEN},
            "issue": {
                "type": issue,
                issue: {"params": {f"{'token_' * (issue != 'token')}num_uses": 0}},
            },
            "policies": {
                "assign": ["minion_{minion}", "role_{pillar[role]}"],
                "refresh_pillar": True,
            },
            "cache": {"backend": "disk" if issue == "approle" else "session"},
        },
        "peer_run": {
            ".*": ["vault.get_config", "vault.generate_new_token", "vault.generate_secret_id"]
        },
        "ext_pillar": [{"vault": "secret/minions/{minion}"}],
        "store_of_secrets": {"driver": "vault", "patch": True},
    }
    master = fleet.master(name, config)
    master.write_pillar("top.sls", "base: {'*': [role]}")
    master.write_pillar("role.sls", "role: front")
    return master


@pytest.fixture(scope="module")
def master(fleet, vault):
    return start_master(fleet, vault, "master", "token")


@pytest.fixture(scope="module")
def web(fleet, master):
    minion = fleet.minion("web", master, {"store_of_secrets": {"driver": "vault"}})
    master.wait_for(["web"])
    return minion


def answer(master, *words):
    return master.salt("web", *words, wait=30).data["web"]


def history(master):
    stored = Path(master.config["root_dir"]).rglob("store.db*")
    return b"".join(path.read_bytes() for path in stored).decode(errors="replace")


def test_pillar_has_the_minions_own_secret(master, web):
    assert answer(master, "pillar.items") == {"role": "front", "colour": "own-value-of-web"}
    assert "own-value-of-web" not in history(master)


def test_a_minion_gets_a_token_with_its_own_policies(master, web):
    assert answer(master, "vault.read_secret", "secret/roles/front") == SECRETS["roles/front"]
    assert "PermissionDenied" in answer(master, "vault.read_secret", "secret/minions/db")
    kept = history(master) + master.log() + web.log()
    assert "vault.get_config" in kept
    assert "value-of-the-role" not in kept
    assert "hvs." not in kept  # how Vault's tokens begin


@pytest.mark.parametrize(("minion", "as_master"), [("db", False), ("db", True), ("web", True)])
def test_a_token_is_issued_only_to_whoever_the_link_proves(web, minion, as_master):
    arg = json.dumps(
        [f"minion_id={minion}", "signature=c2ln", f"impersonated_by_master={as_master}"]
    )
    refused = web.call("publish.runner", "vault.get_config", f"arg={arg}")
    assert f"Could not validate token request from {minion}" in refused.text


def test_states_use_and_store_secrets(master, web, vault, tmp_path):
    master.write_state(
        "app.sls",
        f"""
{tmp_path}/app.conf:
  file.managed:
    - contents: {{{{ salt['sdb.get']('sdb://store_of_secrets/secret/roles/front/phrase') }}}}
secret/minions/web/app:
  vault_secret.present:
    - values: {{size: value-from-a-state}}
""",
    )
    for changed in (True, False):
        results = answer(master, "state.apply", "app").values()
        assert [(each["result"], bool(each["changes"])) for each in results] == [
            (True, changed)
        ] * 2
    assert (tmp_path / "app.conf").read_text() == "value-of-the-role\n"
    assert vault.ask("secret/data/minions/web/app")["data"]["data"] == {
        "size": "value-from-a-state"
    }
    assert "value-of-the-role" not in history(master)


def test_what_is_written_is_not_kept(master, web, vault):
    assert answer(master, "vault.write_secret", "secret/minions/web/a", "size=typed-for-a-minion")
    address = "sdb://store_of_secrets/secret/own/size"
    assert master.run("sdb.set", address, "typed-for-the-master").documents == [True]
    assert master.run("sdb.get", address).documents == ["typed-for-the-master"]
    assert vault.ask("secret/data/minions/web/a")["data"]["data"] == {"size": "typed-for-a-minion"}
    assert "typed-for" not in history(master)


def test_the_settings_that_come_with_a_token_are_no_secrets(master, web, vault):
    text = f"a session at {vault.url}"
    assert answer(master, "test.echo", text) == text
    (jid,) = master.run("jobs.list_jobs", "search_function=test.echo").data
    assert master.run("jobs.lookup_jid", jid).data == {"web": text}


def test_its_settings_get_no_warning(master, web):
    assert "has no effect" not in master.log() + web.log()


def test_a_runner_reads_what_the_master_knows_of_minions(master, web):
    master.write_state("_runners/known.py", KNOWN)
    assert master.run("saltutil.sync_runners").documents == [["runners.known"]]
    assert answer(master, "saltutil.refresh_pillar", "wait=True") is True
    found = {"minions": ["web"], "missing": ["gone"]}
    assert master.run("known.show").documents == [["web", "front", {}, found, ["web"]]]


def test_pillar_that_needs_itself_for_a_token_fails(fleet, vault):
    master = start_master(fleet, vault, "circular", "token")
    master.write_pillar("role.sls", "role: {{ salt.vault.read_secret('secret/roles/front') }}")
    master.wait_listening()
    assert "Cyclic dependency" in master.run("pillar.show_pillar", "web").text


def test_a_minion_gets_an_approle(fleet, vault):
    master = start_master(fleet, vault, "approles", "approle")
    minion = fleet.minion("db", master)
    master.wait_for(["db"])
    for _ in ("logs in", "has a cached token"):
        read = minion.call("vault.read_secret", "secret/minions/db", "colour")
        assert read.data == {"local": "own-value-of-db"}, read.text
    role = vault.ask("auth/salt-minions/role/db")["data"]
    assert role["token_policies"] == ["minion_db", "role_front"]
    assert "hvs." not in history(master)

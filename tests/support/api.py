"""A real salt-api beside a real master."""

import datetime
import ipaddress
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from support.fleet import HOST, Daemon, Fleet, FleetError, Master, poll, read, scaled, write

PASSWORD = "correct horse"
CLIENTS = ["local", "local_async", "local_batch", "runner", "runner_async", "wheel"]
USERS = {
    "admin": [".*", "@runner", "@wheel", "@jobs"],
    "webby": [{"web*": ["test.*"]}],
    "webjobs": [{"web*": ["test.*"]}, "@jobs", {"@fleet": ["status", "view"]}, "@schedule"],
}


@dataclass
class Api:
    master: Master
    daemon: Daemon
    url: str

    def client(self, **options) -> httpx.Client:
        client = httpx.Client(base_url=self.url, timeout=scaled(60), trust_env=False, **options)
        self.master.fleet.on_close(client.close)
        return client

    def login(self, user: str, **more) -> httpx.Client:
        """A client that sends this user's token."""
        credentials = {"username": user, "password": PASSWORD, "eauth": "file", **more}
        token = self.client().post("/token", json=credentials).raise_for_status().json()[0]["token"]
        return self.client(headers={"X-Auth-Token": token})


def certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(1)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    signed = draft.add_extension(names, False).sign(key, hashes.SHA256())
    (folder / "crt").write_bytes(signed.public_bytes(pem))
    (folder / "key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    return {"ssl_crt": str(folder / "crt"), "ssl_key": str(folder / "key"), "disable_ssl": False}


def await_port(daemon: Daemon, port: int) -> None:
    def is_settled() -> bool:
        with socket.socket() as probe:
            return not daemon.running or probe.connect_ex((HOST, port)) == 0

    if not poll(is_settled, 30, interval=0.05) or not daemon.running:
        raise FleetError(f"{daemon.name} did not start:\n{read(daemon.console_file)[-2000:]}")


def start_api(fleet: Fleet, config=None, rest=None, name="master") -> Api:
    """`config` goes into the master's config, and `rest` into its `rest_cherrypy`."""
    passwords = write(fleet.root / "passwords", "".join(f"{u}:{PASSWORD}\n" for u in USERS))
    rest = {"host": HOST, "port": fleet.free_port(), "disable_ssl": True, **(rest or {})}
    settings = {
        "rest_cherrypy": rest,
        "netapi_enable_clients": CLIENTS,
        "external_auth": {"file": {"^filename": str(passwords), **USERS}},
    }
    master = fleet.master(name, settings | (config or {}))
    argv = [str(fleet.bin_dir / "salt-api"), "-c", str(master.config_dir)]
    daemon = Daemon(fleet, f"{name}-api", argv).start()

    await_port(daemon, rest["port"])
    scheme = "http" if rest["disable_ssl"] else "https"
    return Api(master, daemon, f"{scheme}://{HOST}:{rest['port']}")


@pytest.fixture(scope="module")
def api():
    """With the minions web1, web2 and db1, each of which has a `role` grain and a secret."""
    with Fleet(Path(sys.executable).parent, {"recon_default": 200, "recon_max": 1000}) as fleet:
        api, minions = start_api(fleet), ["web1", "web2", "db1"]
        api.master.write_pillar("top.sls", "base: {'*': [secret]}")
        api.master.write_pillar("secret.sls", "secret: hunter2")
        for minion in minions:
            fleet.minion(minion, api.master, {"grains": {"role": minion[:-1]}})
        api.master.wait_for(minions)
        yield api

"""The extension saltext-dockermod, as published, with a stand-in engine. See test_mysql.py."""

import os
import tempfile

import pytest
from support.converging import converge
from support.docker_engine import docker_engine
from support.throwaway import unavailable

from saltern.errors import CommandError

pytestmark = pytest.mark.system


@pytest.fixture
def engine(site, monkeypatch):
    if not (extensions := os.environ.get("SALTERN_TEST_EXTENSIONS")):
        unavailable("needs SALTERN_TEST_EXTENSIONS, a folder that holds saltext-dockermod")
    monkeypatch.syspath_prepend(extensions)
    with tempfile.TemporaryDirectory() as folder, docker_engine(f"{folder}/sock") as engine:
        monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/sock")
        site.configure(**{"docker.url": f"unix://{folder}/sock"})
        yield engine


def test_a_container_is_started_replaced_and_removed(site, engine):
    wanted = {"image": "nginx", "port_bindings": ["8080:80"], "environment": [{"MODE": "a"}]}
    converge(site, "docker_container.running", "web", **wanted)
    first = engine.find("containers", "web")
    assert first["State"]["Running"]
    assert first["HostConfig"]["PortBindings"] == {"80/tcp": [{"HostIp": "", "HostPort": "8080"}]}
    converge(site, "docker_container.running", "web", **wanted | {"environment": ["MODE=b"]})
    (second,) = engine.records["containers"]
    assert (second["Name"], second["Config"]["Env"]) == ("/web", ["MODE=b"])
    converge(site, "docker_container.absent", "web", force=True)
    assert not engine.records["containers"]


def test_networks_and_volumes(site, engine):
    converge(site, "docker_network.present", "back", driver="bridge", labels=["tier=back"])
    assert engine.find("networks", "back")["Labels"] == {"tier": "back"}
    converge(site, "docker_network.present", "front", subnet="10.9.0.0/24")
    assert engine.find("networks", "front")["IPAM"]["Config"][0]["Subnet"] == "10.9.0.0/24"
    converge(site, "docker_volume.present", "data")
    assert engine.find("volumes", "data")


def test_running_salt_in_a_container_says_what_is_lacking(site, engine):
    with pytest.raises(CommandError, match=r"Saltern does not provide 'salt\.utils\.state\."):
        site.call("docker.sls", "web", mods="app")

"""The npm states, with the real npm and a registry on loopback."""

import io
import json
import os
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.converging import converge, refusal
from support.throwaway import require_tools

pytestmark = pytest.mark.system


def publish(folder, url, name, versions):
    described = {}
    for version in versions:
        manifest = {"name": name, "version": version}
        body = json.dumps(manifest).encode()
        member = tarfile.TarInfo("package/package.json")
        member.size = len(body)
        with tarfile.open(folder / f"{name}-{version}.tgz", "w:gz") as archive:
            archive.addfile(member, io.BytesIO(body))
        described[version] = manifest | {"dist": {"tarball": f"{url}/{name}-{version}.tgz"}}
    index = {"name": name, "dist-tags": {"latest": versions[-1]}, "versions": described}
    (folder / name).write_text(json.dumps(index))


@pytest.fixture(autouse=True)
def registry(site, monkeypatch):
    require_tools("npm")
    folder = site.root / "registry"
    folder.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        publish(folder, url, "tool", ["1.0.0", "1.2.0", "2.0.0"])
        for name in [n for n in os.environ if n.lower().startswith("npm_") or "proxy" in n.lower()]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(site.root))
        monkeypatch.setenv("npm_config_prefix", str(site.root / "global"))
        monkeypatch.setenv("npm_config_registry", url)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield url
        server.shutdown()


def test_a_project_follows_a_range_and_a_tag(site, registry):
    site.write("package.json", "{}")  # a parent's project is not this one
    where = {"dir": str(site.work), "registry": registry}
    done = converge(site, "npm.installed", "tool@^1", **where)
    assert done["changes"] == {"old": [], "new": ["tool@^1"]}
    assert site.call("npm.list", dir=str(site.work))["tool"]["version"] == "1.2.0"
    converge(site, "npm.installed", "tool@latest", **where)
    assert '"2.0.0"' in (site.work / "node_modules/tool/package.json").read_text()


def test_a_global_package_comes_and_goes(site):
    converge(site, "npm.installed", "tools", pkgs=["tool@1.0.0"])
    assert (site.root / "global/lib/node_modules/tool").is_dir()
    assert converge(site, "npm.removed", "tool")["changes"] == {"tool": "Removed"}


def test_failures_are_explained(site):
    assert "404" in refusal(site, "npm.installed", "absent", dir=str(site.work))
    assert "not a valid package" in refusal(site, "npm.installed", "--global", dir=str(site.work))
    later = {"dir": str(site.work / "later")}
    assert site.state("npm.installed", "tool", test=True, **later)["result"] is None
    assert "does not exist" in refusal(site, "npm.installed", "tool", **later)


def test_the_functions(site):
    where = {"dir": str(site.work)}
    assert site.call("npm.install", pkgs="tool@1.0.0", **where)["added"] == 1
    assert site.call("npm.list", "tool", **where)["tool"]["version"] == "1.0.0"
    assert site.call("npm.uninstall", "tool", **where) is True
    assert site.call("npm.list", **where) == {}
    assert site.call("npm.cache_path") == str(site.root / ".npm")
    assert "tool-1.0.0.tgz" in site.call("npm.cache_list")
    assert site.call("npm.cache_clean", force=True) is True
    assert not (site.root / ".npm/_cacache").exists()

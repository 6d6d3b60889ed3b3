import os
import sys
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from saltern.errors import ArgumentError
from saltern.host.logins import hide_logins
from saltern.modules.pip.needs import parse_requirement
from saltern.modules.pip.requests import split_list


def build_wheel(folder, name, version):
    path, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{name}/__init__.py", "")
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return path


@pytest.fixture(autouse=True)
def wheels(site, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    for version in ("1.0", "2.0"):
        build_wheel(site.work, "my_tool", version)
    return str(site.work)


def test_the_life_of_an_environment(site, wheels):
    venv = str(site.root / "venv")
    site.write("states/app/requirements.txt", "-r ../base.txt")
    site.write("states/base.txt", "my-tool<2")
    managed = partial(site.state, "virtualenv.managed", venv, venv_bin="venv", find_links=wheels)
    wanted = {"requirements": "salt://app/requirements.txt"}
    assert managed(test=True, **wanted)["result"] is None
    assert site.state("pip.installed", "my-tool", bin_env=venv, test=True)["result"] is None
    assert managed(**wanted)["changes"] == {
        "new": f"Python {sys.version.split()[0]}",
        "packages": {"new": ["my-tool==1.0"], "old": ""},
    }
    assert managed(test=True, **wanted)["result"] is True

    installed = partial(site.state, "pip.installed", bin_env=venv, find_links=wheels)
    assert installed("My.Tool >= 1, < 2", test=True)["result"] is True
    assert installed("my-tool", upgrade=True)["changes"] == {"my-tool==2.0": "Installed"}
    assert installed("my-tool", upgrade=True, test=True)["result"] is True
    assert "No matching distribution" in installed("my-tool==3")["comment"]
    wheel = build_wheel(site.root, "other", "0.1")
    assert installed(wheel)["changes"] == {"other==0.1": "Installed"}
    assert installed(wheel, test=True)["result"] is True
    assert site.call("pip.list", "MY", bin_env=venv) == {"my-tool": "2.0"}
    assert site.call("pip.list_freeze_parse", "my", bin_env=venv) == {"my-tool": "2.0"}
    assert site.call("virtualenv.get_resource_content", venv, "other", "__init__.py") == ""
    assert site.state("pip.removed", "my_tool", bin_env=venv)["changes"] == {"my_tool": "Removed"}
    assert site.state("pip.removed", "my_tool", bin_env=venv)["changes"] == {}


def test_the_functions(site, wheels, monkeypatch):
    venv = site.root / "venv"
    packages = venv / "lib/python{}.{}/site-packages".format(*sys.version_info)
    assert site.call("virtualenv.create", str(venv), venv_bin="venv", use_vt=True)["retcode"] == 0
    assert site.call("virtualenv.get_site_packages", str(venv)) == str(packages)
    monkeypatch.setenv("PIP_FIND_LINKS", wheels)
    call = partial(site.call, bin_env=str(venv))
    (own,) = packages.glob("pip-*.dist-info")
    assert call("pip.version") == own.stem.removeprefix("pip-")
    assert call("pip.install", "my-tool==1.0", use_vt=True)["stdout"].endswith("-1.0")
    assert "my_tool==1.0" in call("pip.freeze")
    assert call("pip.is_installed", "My.Tool") is True
    assert site.call("pip.normalize", "My._Tool") == "my-tool"
    assert site.call("virtualenv.get_distribution_path", str(venv), "my_tool") == str(packages)
    resource = site.call("virtualenv.get_resource_path", str(venv), "my_tool", "a.txt")
    assert resource == str(packages / "my_tool/a.txt")

    monkeypatch.delenv("PIP_NO_INDEX")  # pip looks for upgrades only where there is an index
    monkeypatch.setenv("PIP_INDEX_URL", site.work.as_uri())
    assert call("pip.list_upgrades") == {"my-tool": "2.0 [wheel]"}
    assert call("pip.upgrade_available", "my_tool") is True
    assert call("pip.upgrade")["changes"] == {"my-tool": {"old": "1.0", "new": "2.0"}}
    build_wheel(site.work, "my_tool", "3.0")
    build_wheel(site.work, "my_tool", "4.0rc1")
    assert call("pip.list_all_versions", "my-tool") == ["1.0", "2.0", "3.0"]
    upgraded = site.state("pip.uptodate", "all", bin_env=str(venv))
    assert upgraded["changes"] == {"my-tool": {"old": "2.0", "new": "3.0"}}
    assert "Successfully uninstalled" in call("pip.uninstall", "my-tool")["stdout"]

    managed = partial(site.state, "virtualenv.managed", venv, venv_bin="venv", use_vt=True)
    changes = managed(pip_pkgs=["my-tool<2"])["changes"]
    assert changes == {"packages": {"new": ["my-tool==1.0"], "old": ""}}
    quiet = site.state("pip.installed", "my-tool==2.0", bin_env=str(venv), extra_args="--quiet")
    assert quiet["changes"] == {"my-tool==2.0": "Installed"}
    assert "my-tool==2.0" in managed(clear=True)["changes"]["cleared_packages"]
    assert not (packages / "my_tool").exists()


def test_logins_stay_off_the_command_line(site):
    script = '#!/bin/sh\necho "$@" >@WORK@/argv\necho "$PIP_INDEX_URL"; cat "${2#*=}"'
    (pip := site.write("pip", script)).chmod(0o755)
    url = "https://ada:s3cret@127.0.0.1"
    ran = site.call("pip.install", f"{url}/a.zip", index_url=url, bin_env=str(pip))
    assert ran["stdout"] == "https://<redacted>@127.0.0.1\nhttps://<redacted>@127.0.0.1/a.zip"
    assert "s3cret" not in (site.work / "argv").read_text()


def test_clear_spares_a_folder_that_is_no_environment(site):
    tool = site.write("virtualenv", '#!/bin/sh\necho "refused $*"; exit 1')
    tool.chmod(0o755)
    result = site.state("virtualenv.managed", site.work, venv_bin=str(tool), clear=True)
    assert result["comment"] == f"Failed to create virtualenv: refused {site.work}"


@pytest.mark.parametrize("text", ["--pre", "a\n--pre", "tool=1.0", "two words", ""])
def test_bad_packages(text):
    with pytest.raises(ArgumentError):
        parse_requirement(text)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("git+https://h/a.git@v1#egg=b", "b"),
        ("b @ https://h/a.zip", "b"),
        ("./a", None),
        ("a.zip", None),
    ],
)
def test_the_name_in_a_location(text, name):
    assert getattr(parse_requirement(text), "name", None) == name


def test_commas():
    assert split_list("a>1,<2, b[x,y],c>1;<2") == ["a>1,<2", "b[x,y]", "c>1,<2"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at https://a:b@c@h/x y", "at https://<redacted>@h/x y"),
        ("https://a:b/c@h/x", "https://<redacted>@h/x"),
        ("git+https://h:8443/a.git@v1", "git+https://h:8443/a.git@v1"),
    ],
)
def test_hiding_logins(text, shown):
    assert hide_logins(text) == shown


@pytest.mark.parametrize("configured_by", ["file", "variable"])
def test_places_add_to_those_that_pip_has(site, wheels, monkeypatch, configured_by):
    if configured_by == "file":
        config = site.write("pip.conf", f"[global]\nfind-links = {wheels}\n")
        monkeypatch.setenv("PIP_CONFIG_FILE", str(config))
    else:
        monkeypatch.setenv("PIP_FIND_LINKS", wheels)
    plain, private = site.root / "more wheels", site.root / "private"
    for folder, name in ((plain, "second"), (private, "third")):
        folder.mkdir()
        build_wheel(folder, name, "1.0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=private)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        links = [str(plain), f"http://ada:s3cret@127.0.0.1:{server.server_port}/"]
        target = str(site.root / "target")
        done = site.call("pip.install", "my-tool,second,third", find_links=links, target=target)
        server.shutdown()
    assert "installed my-tool-2.0 second-1.0 third-1.0" in done["stdout"].replace("_", "-"), done


def test_a_place_with_a_login_stays_off_the_command_line(site):
    script = '#!/bin/sh\necho "$@" >@WORK@/argv; cat "${2#*=}"'
    (pip := site.write("pip", script)).chmod(0o755)
    urls = ["https://ada:s3cret@127.0.0.1/a", "https://127.0.0.1/b?token=t0ken"]
    ran = site.call("pip.install", "app", extra_index_url=urls, bin_env=str(pip))
    assert ran["stdout"].count("--extra-index-url=") == 2
    assert "127.0.0.1" not in (site.work / "argv").read_text()


def test_the_version_of_a_virtualenv_program(site):
    program = site.write(
        "work/virtualenv", "#!/bin/sh\necho virtualenv 20.17.1+ds from /lib/3.11\n"
    )
    program.chmod(0o755)
    assert site.call("virtualenv.virtualenv_ver", str(program)) == [20, 17, 1]

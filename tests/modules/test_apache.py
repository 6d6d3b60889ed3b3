"""Apache, with a configuration folder and a server of the test's own."""

import socket
from pathlib import Path

import pytest
from support.converging import converge, refusal
from support.fleet import poll

from saltern.errors import ArgumentError, CommandError

MODULES = "/usr/lib/apache2/modules"


@pytest.fixture
def apache(site, monkeypatch):
    for folder in ("mods", "sites", "conf"):
        for state in ("available", "enabled"):
            (site.work / f"{folder}-{state}").mkdir()
    variables = {"CONFDIR": "", "RUN_DIR": "", "LOCK_DIR": "", "STATE_DIRECTORY": "state"}
    for name, folder in variables.items():
        monkeypatch.setenv(f"APACHE_{name}", str(site.work / folder))
    site.write("work/envvars", "")
    return site


@pytest.mark.system
@pytest.mark.parametrize(
    ("state", "kind", "file"),
    [
        ("module", "mod", "mods-available/shop.load"),
        ("site", "site", "sites-available/shop.conf"),
        ("conf", "conf", "conf-available/shop.conf"),
    ],
)
def test_enabling_and_disabling(apache, state, kind, file):
    assert "does not exist" in refusal(apache, f"apache_{state}.enabled", "shop")
    apache.write(f"work/{file}", "# nothing\n")
    assert converge(apache, f"apache_{state}.enabled", "shop")["changes"]["new"] == "shop"
    assert (apache.work / file.replace("available", "enabled")).is_symlink()
    assert converge(apache, f"apache_{state}.disabled", "shop")["changes"]["old"] == "shop"
    assert apache.call(f"apache.a2en{kind}", "shop")["Status"] == f"{kind.title()} shop enabled"
    assert apache.call(f"apache.check_{kind}_enabled", "shop") is True
    assert apache.call(f"apache.a2dis{kind}", "shop")["Status"] == f"{kind.title()} shop disabled"


@pytest.mark.system
def test_a_server_runs_from_a_file_that_was_written_from_data(apache):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    modules = ("mpm_prefork", "authz_core", "status")
    config = [
        {"LoadModule": [f"{name}_module {MODULES}/mod_{name}.so" for name in modules]},
        {"Listen": address, "ServerName": "localhost", "KeepAlive": False, "StartServers": 1},
        {"PidFile": f"{apache.work}/pid", "ErrorLog": f"{apache.work}/log"},
        {"User": "nobody", "Group": "nogroup"},
        {"Location": {"this": "/status", "SetHandler": "server-status"}},
        {"VirtualHost": [{"this": address, "ServerName": name} for name in ("a.test", "b.test")]},
    ]
    converge(apache, "apache.configfile", apache.work / "apache2.conf", config=config)
    assert apache.call("apache.signal", "configtest") == "Syntax OK"
    assert apache.call("apache.version").startswith("Apache/2.")
    assert apache.call("apache.fullversion")["server_mpm"] == "prefork"
    assert "status_module" in apache.call("apache.modules")["shared"]
    assert "core.c" in apache.call("apache.servermods")
    assert "hostname" in apache.call("apache.directives")["ServerName (core.c)"]
    assert apache.call("apache.vhosts")[address].keys() == {"default", "a.test", "b.test"}
    apache.configure(**{"apache.server-status": {"default": {"url": f"http://{address}/status"}}})
    pid_file = Path(apache.work, "pid")
    apache.call("apache.signal", "start")
    try:
        assert poll(pid_file.exists, 30)
        status = apache.call("apache.server_status")
        assert (status["Scoreboard"]["W"], status["BusyWorkers"]) == (1, 1)
    finally:
        apache.call("apache.signal", "stop")
        assert poll(lambda: not pid_file.exists(), 30)


def test_config_text(site):
    path = site.work / "site.conf"
    config = [{"Listen": [80, 443]}, {"Directory": [{"this": "/srv"}, {"Options": "None"}]}]
    text = "Listen 80\nListen 443\n\n<Directory /srv>\nOptions None\n</Directory>\n"
    assert site.call("apache.config", str(path), config) == text
    assert path.read_text().endswith(f"Salt.\n{text}")
    assert '"this"' in refusal(site, "apache.configfile", path, config=[{"Directory": {"a": "b"}}])
    hidden = converge(site, "apache.configfile", path, config=config, show_changes=False)
    assert "Listen" not in str(hidden["changes"])
    with pytest.raises(ArgumentError, match="must be one of"):
        site.call("apache.signal", "reload")


@pytest.mark.system
def test_password_files(site):
    path = str(site.work / "users")
    with pytest.raises(CommandError, match="does not exist"):
        site.call("webutil.userdel", path, "ada")
    assert site.call("webutil.useradd", path, "ada", "-s3 cret")["retcode"] == 0
    assert site.call("apache.useradd", path, "bob", "other", opts="B")["retcode"] == 0
    assert site.call("webutil.verify", path, "ada", "-s3 cret") is True
    assert site.call("webutil.verify", path, "ada", "other") is False
    assert site.call("webutil.userdel", path, "ada") == ["Deleting password for user ada"]
    assert site.call("apache.userdel", path, "bob") == ["Deleting password for user bob"]

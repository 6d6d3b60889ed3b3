"""`saltern migrate --compare` against a real Salt, whose `bin` folder SALT_BIN names."""

import json
import os
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from support.throwaway import unavailable

pytestmark = pytest.mark.system

SECRET = "correct-horse-battery"
WEB = """
    {% do salt['cmd.run']('touch @WORK@/ran') %}
    {% do salt['file.touch']('@WORK@/touched') %}
    {% do salt['own.tries_to_write']() %}
    /etc/web.conf:
      file.managed:
        - source: salt://web.conf
        - template: jinja
        - port: {{ salt['cmd.run']('port') + 1 }}
        - peer: {{ salt['mine.get']('db1', 'address')['db1'] }}
        - noise: {{ range(10000) | random }}-{{ range(10000) | random }}
    /etc/web.d: {file.recurse: [source: 'salt://web.d', template: jinja]}
    {{ pillar.outside }}: test.nop
"""
OWN = """
    def tries_to_write():
        try:
            open("@WORK@/written", "w").close()
        except OSError:
            pass
"""


@pytest.fixture
def salt():
    return os.environ.get("SALT_BIN") or unavailable("needs SALT_BIN, a Salt's bin folder")


def compare(site, *words):
    saltern = Path(sys.executable).with_name("saltern")
    argv = [saltern, "migrate", "-c", site.config_dir, "--compare", *words]
    return subprocess.run(argv, capture_output=True, text=True)


def configure_master(site, **settings):
    roots = {key: site.settings[key] for key in ("root_dir", "file_roots", "pillar_roots")}
    site.write("conf/master", json.dumps(roots | settings))


def files_of(site):
    return {path: path.is_file() and path.read_bytes() for path in site.root.rglob("*")}


def test_each_host_gets_a_verdict_and_nothing_changes(site, salt):
    configure_master(
        site, nodegroups={"web": "web*"}, ext_pillar=[{"cmd_yaml": "echo outside: value"}]
    )
    cached = {  # as Salt 3008 keeps them, and as Salt 3006 does
        "grains/web1.p": {"os_family": "Debian", "kernel": "Linux"},
        "minions/db1/data.p": {"grains": {"os_family": "Plan9", "kernel": "Linux"}},
        "minions/db1/mine.p": {"address": "192.0.2.7"},
        "grains/removed.p": {"os_family": "Debian"},
    }
    for path, data in cached.items():
        site.write(f"sysroot/var/cache/salt/master/{path}", msgspec.msgpack.encode(data))
    for host in ("web1", "db1", "silent"):
        site.write(f"sysroot/etc/salt/pki/master/minions/{host}", "")
    site.write("pillar/top.sls", "base: {'N@web': [web]}")
    site.write("pillar/web.sls", f"password: {SECRET}\n{{% do salt['file.touch']('@WORK@/p') %}}")
    site.write("states/top.sls", "base: {'N@web': [web], 'G@os_family:Plan9': [db]}")
    site.write("states/web.sls", WEB)
    site.write("states/web.conf", "{{ port }} {{ peer }} {{ pillar.password }}\n{{ noise }}\n")
    site.write("states/web.d/more", "{{ name }} {{ grains.id }}\n")
    site.write("states/_modules/own.py", OWN)
    site.write("states/db.sls", "vim: pkg.installed\ntask: win_task.present")
    answers = site.write("answers", "cmd.run: {when: {'^port': 79}}")
    before = files_of(site)

    done = compare(site, "--salt", salt, "--answers", answers, "--json")

    assert (done.returncode, done.stderr) == (1, "")
    report = json.loads(done.stdout)
    hosts = report["hosts"]
    statuses = {host: found["status"] for host, found in hosts.items()}
    assert statuses == {"web1": "ready", "db1": "blocked", "silent": "unknown"}, hosts
    assert (hosts["web1"]["states"], hosts["web1"]["files"]) == (3, 2)
    assert any("cmd.run could change something" in each for each in hosts["web1"]["caveats"])
    subjects = [each["subject"] for each in hosts["db1"]["blockers"]]
    assert subjects == ["of pkg for Plan9", "win_task.present"]
    assert SECRET not in done.stdout
    if any("no mount namespaces" in each for each in report["caveats"]):
        (site.work / "written").unlink()
    assert files_of(site) == before


def test_saltern_is_not_taken_for_salt(site):
    configure_master(site)
    done = compare(site, "--salt", Path(sys.executable).with_name("salt-call"))
    assert (done.returncode, "There is no Salt at" in done.stderr) == (2, True)
    done = compare(site, "--grains", site.root / "absent")
    assert (done.returncode, "Cannot read" in done.stderr) == (2, True)


def test_other_renderers_are_compared_and_their_calls_held_back(site, salt):
    configure_master(site)
    grains = msgspec.msgpack.encode({"os_family": "Debian", "kernel": "Linux"})
    site.write("sysroot/var/cache/salt/master/grains/web1.p", grains)
    site.write("states/top.sls", "base: {'*': [objects, local, own]}")
    site.write("states/objects.sls", "#!pyobjects\nsalt.file.touch('@WORK@/ran')\nTest.nop('a')")
    site.write("states/local.sls", "#!stateconf\n.b: test.nop")
    site.write("states/own.sls", "#!word\nc")
    code = "def render(text, *_, **__): return {text.read().split()[-1]: 'test.nop'}"
    site.write("states/_renderers/word.py", code)

    host = json.loads(compare(site, "--salt", salt, "--json").stdout)["hosts"]["web1"]

    assert (host["status"], host["states"], (site.work / "ran").exists()) == ("ready", 4, False), (
        host
    )

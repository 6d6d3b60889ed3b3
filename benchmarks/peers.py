"""Time a run that changes nothing, over the same 500 resources, in Saltern, pyinfra and Ansible.

    python3 peers.py --bin DIR --peers DIR

Saltern makes the files. Each tool must then find every one of them right.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from speed import applied, solo, timed
from support.fleet import Fleet, FleetError, write

ROLES = 50

DEPLOY = """\
import io, json
from pyinfra.operations import files, server

for role, app in json.load(open("apps.json")).items():
    home, source = f"solo/out/{role}", f"states/{role}/files"
    files.directory(home, mode="755")
    confs = [
        files.template(f"{source}/app.conf.j2", f"{home}/app{i}.conf", app=app) for i in range(5)
    ]
    files.put(f"{source}/static.txt", f"{home}/static.txt")
    files.put(io.StringIO(app["host"] + "\\n"), f"{home}/note")
    files.link(f"{home}/current", target=f"{app['home']}/app0.conf")
    server.shell("true", _if=confs[0].did_change)
"""


def playbook(apps):
    def tasks(role, app):
        home, source = app["home"], f"states/{role}/files"
        yield {"file": {"path": home, "state": "directory", "mode": "0755"}}
        for i in range(5):
            template = {"src": f"{source}/app.conf.j2", "dest": f"{home}/app{i}.conf"}
            yield {"template": template, "vars": {"app": app}, "register": f"conf{i}"}
        yield {"copy": {"src": f"{source}/static.txt", "dest": f"{home}/static.txt"}}
        yield {"copy": {"content": f"{app['host']}\n", "dest": f"{home}/note"}}
        yield {"file": {"path": f"{home}/current", "src": f"{home}/app0.conf", "state": "link"}}
        yield {"command": "true", "when": "conf0.changed"}

    every = [task for role, app in apps.items() for task in tasks(role, app)]
    return [{"hosts": "localhost", "connection": "local", "gather_facts": False, "tasks": every}]


def seconds_for(argv, folder, unchanged, **environment):
    began = time.monotonic()
    done = subprocess.run(
        argv,
        cwd=folder,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    seconds, said = time.monotonic() - began, done.stdout + done.stderr
    if done.returncode or not re.search(unchanged, said):
        raise FleetError(f"{argv[0]} failed or changed something: {said[-1500:]}")
    return seconds


def measure(fleet, peers):
    call, count = solo(fleet, ROLES)
    timed(call("state.apply"), applied(count, changed=True), 1, 1)
    yield "Saltern", timed(call("state.apply"), applied(count, changed=False), 1, 3)

    root, pillar = fleet.root, call("pillar.items")().data["local"]
    apps = {role: app | {"home": f"{root}/solo/out/{role}"} for role, app in pillar.items()}
    write(root / "apps.json", json.dumps(apps))
    write(root / "deploy.py", DEPLOY)
    argv = [f"{peers}/pyinfra", "-y", "@local", "deploy.py"]
    yield "pyinfra", seconds_for(argv, root, rf"Grand total +{count} +- +- +{count}")

    write(root / "site.json", json.dumps(playbook(apps)))
    argv = [f"{peers}/ansible-playbook", "-e", f"ansible_python_interpreter={peers}/python"]
    settings = {"ANSIBLE_PIPELINING": "1", "ANSIBLE_HOME": f"{root}/ansible", "LC_ALL": "C.UTF-8"}
    settings["ANSIBLE_REMOTE_TMP"] = f"{root}/ansible/tmp"
    unchanged = rf"ok={count - ROLES} +changed=0"
    yield "Ansible", seconds_for([*argv, "site.json"], root, unchanged, **settings)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", required=True, help="folder with Saltern's commands")
    parser.add_argument("--peers", required=True, help="folder with pyinfra and ansible-playbook")
    options = parser.parse_args()
    with Fleet(options.bin) as fleet:
        for name, seconds in measure(fleet, os.path.abspath(options.peers)):
            print(f"500 resources, no change, s: {name:8} {seconds:8.2f}", flush=True)


if __name__ == "__main__":
    main()

"""Time a run that changes nothing, over one sshd, in Saltern, pyinfra and Ansible.

    python3 over_ssh.py --bin DIR --peers DIR [--hosts 1,50] [--roles 2]

Needs root and sshd. Every host is this machine, with a folder of its own, so the hosts' work shares
its processors with the controller's. Saltern makes the files. Each tool must find them all right,
and takes all hosts at once. Exits 0 if Saltern is the fastest each time.
"""

import argparse
import json
import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from peers import seconds_for
from speed import applied, timed, write_tree
from support.fleet import HOST, Fleet, write
from support.sshd import Controller, Sshd

DEPLOY = """\
import io
from pyinfra import host
from pyinfra.operations import files, server

for role, app in host.data.apps.items():
    home, source = app["home"], f"controller/states/{role}/files"
    files.directory(home, mode="755")
    confs = [
        files.template(f"{source}/app.conf.j2", f"{home}/app{i}.conf", app=app) for i in range(5)
    ]
    files.put(f"{source}/static.txt", f"{home}/static.txt")
    files.put(io.StringIO(app["host"] + "\\n"), f"{home}/note")
    files.link(f"{home}/current", target=f"{home}/app0.conf")
    server.shell("true", _if=confs[0].did_change)
"""


def playbook(roles):
    def tasks(role):
        home, source = f"{{{{ apps.{role}.home }}}}", f"controller/states/{role}/files"
        yield {"file": {"path": home, "state": "directory", "mode": "0755"}}
        for i in range(5):
            template = {"src": f"{source}/app.conf.j2", "dest": f"{home}/app{i}.conf"}
            variables = {"app": f"{{{{ apps.{role} }}}}"}
            yield {"template": template, "vars": variables, "register": f"conf{i}"}
        yield {"copy": {"src": f"{source}/static.txt", "dest": f"{home}/static.txt"}}
        yield {"copy": {"content": "{{ inventory_hostname }}\n", "dest": f"{home}/note"}}
        yield {"file": {"path": f"{home}/current", "src": f"{home}/app0.conf", "state": "link"}}
        yield {"command": "true", "when": "conf0.changed"}

    every = [task for role in roles for task in tasks(role)]
    return [{"hosts": "all", "gather_facts": False, "tasks": every}]


def run_pyinfra(peers, root, sshd, apps, count):
    login = {"ssh_hostname": HOST, "ssh_port": sshd.port, "ssh_user": "root"}
    login |= {"ssh_key": str(sshd.login), "ssh_known_hosts_file": str(sshd.known_hosts)}
    hosts = [(name, login | {"apps": own}) for name, own in apps.items()]
    write(root / "inventory.py", f"hosts = {hosts!r}")
    write(root / "deploy.py", DEPLOY)
    argv = [f"{peers}/pyinfra", "-y", f"--parallel={len(apps)}", "inventory.py", "deploy.py"]
    total = count * len(apps)
    return seconds_for(argv, root, rf"Grand total +{total} +- +- +{total}", HOME=str(root))


def run_ansible(peers, root, sshd, apps, count):
    """With pipelining, and one shared connection for each host."""
    login = {"ansible_host": HOST, "ansible_port": sshd.port, "ansible_user": "root"}
    login["ansible_ssh_private_key_file"] = str(sshd.login)
    login["ansible_python_interpreter"] = os.path.realpath(f"{peers}/python")
    login["ansible_ssh_common_args"] = " ".join(f"'-o{option}'" for option in sshd.options())
    hosts = {
        name: {"apps": own, "ansible_control_path": f"{root}/{name}.socket"}
        for name, own in apps.items()
    }
    write(root / "inventory.json", json.dumps({"all": {"vars": login, "hosts": hosts}}))
    roles = list(next(iter(apps.values())))
    write(root / "site.json", json.dumps(playbook(roles)))
    argv = [f"{peers}/ansible-playbook", f"--forks={len(apps)}", "-iinventory.json", "site.json"]
    settings = {"ANSIBLE_PIPELINING": "1", "ANSIBLE_HOME": f"{root}/ansible", "LC_ALL": "C.UTF-8"}
    settings["ANSIBLE_REMOTE_TMP"] = f"{root}/ansible/tmp"
    settings["ANSIBLE_TIMEOUT"] = "120"
    unchanged = rf"(?s)(ok={count - len(roles)} +changed=0 .*?){{{len(apps)}}}"
    return seconds_for(argv, root, unchanged, **settings)


def measure(fleet, peers, hosts, roles):
    root, sshd = fleet.root, Sshd(fleet, settings="MaxStartups 200")
    controller = Controller(fleet, sshd)
    states = controller.master.file_root
    count = write_tree(states, controller.master.pillar_root, roles)
    for state in states.glob("role*/init.sls"):
        write(state, state.read_text().replace("opts['root_dir']", f"'{root}/hosts/' ~ grains.id"))
    controller.roster(**{f"host{n}": {} for n in range(hosts)})

    def salt_ssh(function):
        return lambda: controller.ssh(f"--max-procs={hosts}", "*", function)

    timed(salt_ssh("state.apply"), applied(count, changed=True), hosts, 1)
    yield "Saltern", timed(salt_ssh("state.apply"), applied(count, changed=False), hosts, 3)

    apps = {
        name: {role: app | {"home": f"{root}/hosts/{name}/out/{role}"} for role, app in own.items()}
        for name, own in salt_ssh("pillar.items")().data.items()
    }
    yield "pyinfra", run_pyinfra(peers, root, sshd, apps, count)
    yield "Ansible", run_ansible(peers, root, sshd, apps, count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", required=True, help="folder with Saltern's commands")
    parser.add_argument("--peers", required=True, help="folder with pyinfra and ansible-playbook")
    parser.add_argument("--hosts", default="1,50", help="the sizes of fleet to try")
    parser.add_argument("--roles", type=int, default=2, help="each has ten resources")
    options, is_ahead = parser.parse_args(), True
    for hosts in map(int, options.hosts.split(",")):
        title, figures = f"{10 * options.roles} resources on {hosts}, no change, s", {}
        with Fleet(options.bin) as fleet:
            for name, seconds in measure(
                fleet, os.path.abspath(options.peers), hosts, options.roles
            ):
                print(f"{title}: {name:8} {seconds:8.2f}", flush=True)
                figures[name] = seconds
        is_ahead &= min(figures, key=figures.get) == "Saltern"
    return int(not is_ahead)


if __name__ == "__main__":
    sys.exit(main())

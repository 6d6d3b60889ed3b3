"""A small site whose hosts each have one managed file, to roll changes out to."""

from support.fleet import read

APP = """\
{{ grains.home }}/app.conf:
  file.managed: [source: salt://app.j2, template: jinja]
"""
HEALTH = "well: {cmd.run: [name: '! grep -q 666 {{ grains.home }}/app.conf']}"


def write_tree(master, port=80):
    master.write_state("top.sls", "base: {'*': [app]}")
    master.write_state("app.sls", APP)
    master.write_state("health.sls", HEALTH)
    master.write_state("app.j2", f"{port}/{{{{ pillar.word }}}}")
    master.write_pillar("top.sls", "base: {'*': [app]}")
    master.write_pillar("app.sls", "word: one")


def add_host(fleet, name, upstream, **config):
    return fleet.minion(name, upstream, {"grains": {"home": str(fleet.root / name)}, **config})


def contents(fleet, names=("web1", "web2", "web3")):
    return [read(fleet.root / name / "app.conf").strip() for name in names]


def host_states(status):
    return [host["state"] for host in status["hosts"].values()]

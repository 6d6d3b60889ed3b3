"""For random trees and edits, a preview calls no host unchanged whose real compile differs.

The real one is a real run on a masterless minion, which records nothing and reuses nothing.
"""

import random
import shutil

import pytest

from saltern.preview.offsite import Host

HOSTS = [
    Host("a1", {"tier": "x", "tags": ["p"]}, {"rack": 1}),
    Host("a2", {"tier": "y", "tags": ["p"]}, {"rack": 1}),
    Host("b1", {"tier": "x"}, {"rack": 2}),
    Host("b2", {"tier": "x"}, {"rack": 1}),
]
EXPRESSIONS = [
    *("1", "2", "grains.tier", "grains.id", "grains.get('tags')", "'tags' in grains", "opts.rack"),
    *("pillar.get('k')", "pillar | length", "pillar | json", "dict(pillar)", "pillar | list"),
    *("[pillar] | yaml", "salt['pillar.get']('m:n', 0)", "salt.config.get('k')"),
    *("salt.config.get('rack')", "salt.match.glob('a*')", "salt.match.pillar('k:1')"),
    *("salt.cp.list_master(prefix='d/')", "salt.slsutil.file_exists('d/x')", "lib.v"),
    *("salt.defaults.get('d:k')", "pillar.update({'k': 3})", "pillar.get('password', '')[-1:]"),
    "salt.grains.filter_by({'x': pillar.get('k'), 'y': 0}, 'tier')",
]


def text(rng, imports=True):
    choices = [each for each in EXPRESSIONS if imports or "lib" not in each]
    return f"{{{{ ({rng.choice(choices)}) | string | md5 }}}}"


def sls(rng, name):
    state = rng.choice(
        [
            f"managed: [contents: '{text(rng)}']",
            f"managed: [contents: '{text(rng)}']",
            "managed: [source: ['salt://d/{{ grains.tier }}', 'salt://t.j2'], template: jinja]",
            "managed: [source: 'salt://t.j2', template: jinja]",
            "recurse: [source: 'salt://d']",
        ]
    )
    head = "{% import 'lib.jinja' as lib with context %}" + rng.choice(["", "", "include: [s2]"])
    return f"{head}\n{{{{ opts.work }}}}/{name}: {{file.{state}}}"


def top(rng, names):
    targets = rng.sample(["'*'", "'a*'", "'G@tier:x'", "'b1'"], 2)
    return f"base: {{{', '.join(f'{each}: [{rng.choice(names)}]' for each in targets)}}}"


def pillar(rng):
    lines = ["k: 1", "k: 2", "m: {n: {{ grains.tier }} }", "z: 0", "password: long-word-%s"]
    chosen = {line[0]: line.replace("%s", rng.choice("12")) for line in rng.sample(lines, 2)}
    return "\n".join(chosen.values())


MAKERS = {
    "states/top.sls": lambda rng: top(rng, ["s1", "s2"]),
    "states/s1.sls": lambda rng: sls(rng, "one"),
    "states/s2.sls": lambda rng: sls(rng, "two"),
    "states/lib.jinja": lambda rng: f"{{% set v %}}{text(rng, imports=False)}{{% endset %}}",
    "states/t.j2": lambda rng: "{% import 'lib.jinja' as lib with context %}" + text(rng),
    "states/d/defaults.yaml": lambda rng: f"k: {rng.choice('12')}",
    "pillar/top.sls": lambda rng: top(rng, ["p1", "p2"]),
    "pillar/p1.sls": pillar,
    "pillar/p2.sls": pillar,
}
OPTIONAL = ["states/d/x", "states/d/y"]


def really(site, host, states, pillar):
    roots = {"file_roots": {"base": [str(states)]}, "pillar_roots": {"base": [str(pillar)]}}
    site.configure(id=host.id, grains=host.grains, **host.settings, **roots)
    ctx = site.context()
    ctx.grains = host.grains | {"id": host.id}
    shutil.rmtree(site.work)
    site.work.mkdir()
    results = ctx.call("state.apply")
    files = {path: path.read_bytes() for path in site.work.rglob("*") if path.is_file()}
    return sorted((result["__run_num__"], tag) for tag, result in results.items()), files


@pytest.mark.no_second_run("it compares hundreds of first runs")
@pytest.mark.parametrize("seed", range(8))
def test_no_host_is_wrongly_unchanged(review, site, seed):
    rng, work = random.Random(seed), {"work": str(site.work)}
    review.hosts = [Host(host.id, host.grains, host.settings | work) for host in HOSTS]
    review.write({path: make(rng) for path, make in MAKERS.items()})
    review.write({"states/d/y": "y"})
    today = {tree: review.root / tree for tree in ("states", "pillar")}
    before = {host.id: really(site, host, **today) for host in review.hosts}
    for _ in range(6):  # the later previews start from the records of the earlier
        paths = rng.sample([*MAKERS, *OPTIONAL], rng.choice([1, 1, 2]))
        edits = {p: MAKERS[p](rng) if p in MAKERS else rng.choice("xy") for p in paths}
        if "states/d/y" in edits and rng.random() < 0.5:
            edits["states/d/y"] = None
        proposal = review.propose(edits)
        result = review.compare(**proposal)
        same = [h.id for h in review.hosts if really(site, h, **today | proposal) == before[h.id]]
        assert (result["failed"], result["uncertain"]) == ({}, {})
        assert set(result["unchanged"]) <= set(same), edits
        if all(not path.endswith(".sls") or path.startswith("pillar") for path in edits):
            assert result["unchanged"] == same, edits  # files do not show arguments

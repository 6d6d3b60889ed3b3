"""Text from a host stays a value in whatever the master renders."""

import base64
import random

import pytest
from msgspec import structs

from saltern.errors import PillarError
from saltern.master.workers.messages import ReactionTask
from saltern.master.workers.node import MasterNode, context_for_minion
from saltern.master.workers.reactions import plan_reaction
from saltern.messages.automation import REACTOR_USER
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, new_jid
from saltern.pillar.compiling import compile_pillar

NAMED = "the grain 'x' must stay a value"
INJECTED = "a\ninclude: [db]"

# Each prints `X` as one value or key, or as a part of one.
PLACES = [
    "a: {{ X }}\nz: 1",
    "a: '{{ X }}'\nz: 1",
    'a: "{{ X }}"\nz: 1',
    "a: pre-{{ X }}-end\nz: 1",
    "a: [1, {{ X }}, 2]",
    "a: ['{{ X }}', 2]",
    "a: {b: {{ X }}, c: 2}",
    "a:\n  - {{ X }}\n  - 2",
    "a: |\n  text {{ X }}\n  end\nz: 1",
    "a: >\n{{ X | indent(2, true) }}\n  end\nz: 1",
    "a:\n  {{ X }}: 1\n  z: 2",
    "a: 1 # {{ X }}\nz: 1",
    "a: {{ X | json }}\nz: 1",
    "a: '{{ X | json }}'\nz: 1",
    "a: {{ X | yaml_squote }}\nz: 1",
    "a: {{ salt['slsutil.serialize']('json', [X]) }}\nz: 1",
    "a: {{ salt['slsutil.serialize']('yaml', {'b': X}, default_flow_style=True) }}\nz: 1",
    "a: {{ [X, 1] }}\nz: 1",
    "a: {{ {'b': X} | yaml }}\nz: 1",
    "{{ 'a: ' ~ X }}\nz: 1",
    "a: [{{ [X, 'b'] | join(', ') }}]",
    "{% macro m(v) %}b: {{ v }}\nc: 2{% endmacro %}a:\n  {{ m(X) | indent(2) }}",
    "{% macro m() %}a: {{ caller() }}{% endmacro %}{% call m() %}{{ X }}{% endcall %}\nz: 1",
    "{% set t %}a: {{ X }}{% endset %}{{ t }}\nz: 1",
    "{% filter lower %}a: {{ X }}{% endfilter %}\nz: 1",
    "{% load_yaml as t %}b: {{ X }}\nc: 2{% endload %}a: {{ t | json }}",
    '#!jinja|json\n{"a": ["{{ X }}"], "z": 1}',
]
ROUTES = [
    "grains.x",
    "grains['x']",
    "grains.get('x')",
    "salt['grains.get']('x')",
    "salt['config.get']('x')",
    "salt['grains.items']().x",
    "(grains.x | upper)",
    "grains.x.lower()",
    "('p' ~ grains.x)",
    "('p' + grains.x)",
    "('%s%s' % ('p', grains.x))",
    "'p{}'.format(grains.x)",
    "('pp' ~ grains.x)[1:]",
    "(grains.x | replace('q', 'r'))",
    "(grains.x | regex_replace('q', 'r'))",
    "([grains.x] | map('lower') | join)",
    "(grains.x | map('lower') | join)",
    "(grains.x | json | load_json)",
    "(grains.x | base64_encode | base64_decode)",
]
PIECES = [
    *"\n\r\x85\u2028\t#'\",{}[]\\-?|>:%&*",
    *[" ", ": ", " #", ", ", "- ", "&n ", "*n", "!!str ", "\nk: v", "\n  k: v", "\n- i", "', '"],
    *['", "', "\n---\n", "{{ 7 * 7 }}", "{% if 1 %}", "<<", "w", "w", "w"],
]


@pytest.fixture
def render(site, configure_master):
    config = configure_master()
    site.write("pillar/top.sls", "base: {'*': [a]}")
    site.write("pillar/db.sls", "password: hunter2-hunter2")

    def render(text, settings=None, **grains):
        (site.root / "pillar/a.sls").write_text(text)
        changed = structs.replace(config, **settings or {})
        return compile_pillar(context_for_minion(changed, "web1", grains)).data

    return render


def refusal(render, *args, **kwargs):
    with pytest.raises(PillarError) as raised:
        render(*args, **kwargs)
    return str(raised.value)


def shape(value):
    """The collections, and whether the template's own text after the value is still there."""
    if isinstance(value, dict):
        return {
            "pairs": [(key in ("a", "b", "c", "z") and key, shape(v)) for key, v in value.items()]
        }
    return list(map(shape, value)) if isinstance(value, list) else "end" in str(value)


@pytest.mark.parametrize("place", PLACES)
def test_no_grain_changes_the_shape_of_pillar(render, place):
    draw, outcomes = random.Random(place), set()
    for route in draw.sample(ROUTES, 6):
        text = place.replace("X", route)
        wanted = shape(render(text, x="word"))
        for _ in range(25):
            value = "".join(draw.choices(PIECES, k=draw.randint(1, 4))) + draw.choice(["", "w"])
            try:
                assert shape(render(text, x=value)) == wanted, (text, value)
                outcomes.add("kept")
            except PillarError as error:
                assert NAMED in str(error), (text, value, error.detail)
    assert "kept" in outcomes


@pytest.mark.parametrize(
    "text",
    [
        "a: {{ grains.cpus }}\nb: {{ grains.roles }}\nc: {{ grains.site }}\nd: {{ grains.n }}",
        "a: {{ grains.cpu }}\nb: '{{ grains.cpu }}'\nc: [{{ grains.ip }}, {{ grains.cpu }}]",
        "a: {{ grains.line }}\nb: 1",
        "a: [{{ grains.roles | join(', ') }}]\nb: [{{ grains.csv.split(',') | join(', ') }}]",
        "a: [{{ grains.csv | replace(',', ', ') }}]",
        "a:\n{% for r in grains.csv.split(',') %}  - {{ r }}\n{% endfor %}",
        "a: [{% for r in grains.roles %}{{ r }}{{ ', ' if not loop.last }}{% endfor %}]",
        "a: {{ grains.motd | json }}\nb: {{ grains.motd | yaml }}\nc: {{ grains | tojson }}",
        "a: {{ grains.motd | yaml_encode }}\nb: {{ grains.cpu | quote }}",
        "a: |\n  {{ grains.motd | indent(2) }}\nb: |\n{{ grains.motd | indent(4, true) }}\nc: 1",
        "a: |\n  {{ grains.site | json }}\nb:\n  {{ grains.site | yaml(false) | indent(2) }}",
        "{{ grains.site | yaml(false) }}\nb: {{ grains.motd | md5 }}",
        "{% for k, v in grains.site.items() %}{{ k }}: {{ v | json }}\n{% endfor %}",
        "a: {{ (grains.doc | load_json).k }}\nb: {{ grains.doc | load_yaml }}",
        "{% macro m() %}\n b: {{ grains.cpu }}\n{% endmacro %}a:\n  {{ m() | trim }}",
        "{% set d = {'k': grains.cpu} %}{% do salt['defaults.merge'](d, {'l': 1}) %}a: {{ d }}",
        "a: {{ salt['cmd.run']('echo ' ~ grains.motd | quote) | json }}",
        "a: &site {{ grains.site }}\nb: *site",
        "a: {{ salt['slsutil.serialize']('json', grains.roles) }}",
        "a:\n  {{ salt['slsutil.serialize']('yaml', grains.site) | indent(2) }}",
        "a: {{ grains.site.keys() | list }}\n{{ 'b: %s' % grains.cpu }}",
    ],
)
def test_ordinary_templates_give_what_they_give_on_a_minion(site, render, text):
    grains = {
        "cpus": 4,
        "n": "-5",
        "roles": ["web", "db 2"],
        "csv": "a b,c",
        "site": {"rack": "é 4: left", "row": [1, "a, b"]},
        "cpu": "Xeon(R) CPU @ 2.20GHz",
        "ip": "fe80::1",
        "line": "output\n",
        "motd": 'it\'s: "a"\n# b\n',
        "doc": '{"k": [1, "a b"]}',
    }
    on_master, ctx = render(text, **grains), site.context()
    ctx.grains = grains | {"id": "web1"}
    assert on_master == compile_pillar(ctx).data != {}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: {{ grains.cpu }}\nb: {{ grains.x }}\nc: {{ grains.cpu }}", INJECTED),
        ("{{ grains.x }}: [db]", "include"),
        ("a:\n  {{ grains.x }}: {b: 1}", "<<"),
        ("include: ['{{ grains.x }}']", "d*"),
        ("include: [{{ grains.x | json }}]", "d?"),
        ("include:\n  - {{ grains.x }}.public", "db #"),
        ("{% include 'roles/' ~ grains.x %}", "../db.sls"),
        ("{% import_yaml 'map.yaml' as m %}a: {{ m }}", INJECTED),
        ("{% include 'map.yaml' %}", INJECTED),
        ("a: {{ grains.x | base64_decode }}", base64.b64encode(b"a\ninclude: [db]").decode()),
        ("a: {{ grains.x.y[0] }}", {"y": [INJECTED]}),
        ("{% for k in grains.x %}a: {{ k }}{% endfor %}", {INJECTED: 1}),
        ("a: [{{ grains.x }}]", b"a, b"),
        ("a: {{ grains.x.decode() }}", INJECTED.encode()),
        ("a:\n  - role-{{ grains.x }}", {"k": 1}),
        ("a: {{ grains.x }}", ["\"', 'more"]),
        ("a: {{ salt['cmd.run']('echo ' ~ grains.x) }}", "a b"),
        ("a: {{ salt['cmd.shell']('echo \"' ~ grains.x ~ '\"') }}", "$(id)"),
        ("a: {{ salt['slsutil.renderer'](string='k: ' ~ grains.x) }}", "{{ 7 * 7 }}"),
        ("#!jinja|jinja|yaml\na: {{ grains.x }}", "{{ 7 * 7 }}"),
    ],
)
def test_a_refusal_names_the_grain(site, render, text, value):
    site.write("pillar/map.yaml", "k: {{ grains.x }}")
    assert NAMED in refusal(render, text, x=value, cpu="Xeon (R)")


@pytest.mark.parametrize("value", ["a, db", "*", "a]\n  'web*': [db"])
def test_top_file(site, render, value):
    site.write("pillar/top.sls", "base:\n  '*': [{{ grains.x }}]")
    assert render("k: 1", x="a") == {"k": 1}
    assert NAMED in refusal(render, "k: 1", x=value)


@pytest.mark.parametrize(
    ("config", "layer", "value"),
    [
        ("roles/{{ __grains__.x }}.yml", "", "web.yml\nroles/db"),
        ("roles/{{ __grains__.x }}.yml", "", "*"),
        ("roles/{{ __grains__.x }}.yml", "", "../roles/db"),
        ("- roles/{{ pillar.site }}.yml", "", "*"),
        ("roles/web.yml", "k: {{ __grains__.x }}", "a\nmore: 1"),
        ("roles/web.yml", "k: {{ pillar.site }}", "a\nmore: 1"),
    ],
)
def test_pillarstack(site, render, config, layer, value):
    settings = {"ext_pillar": [{"stack": str(site.write("stack/stack.cfg", config))}]}
    site.write("stack/roles/web.yml", layer or "k: web")
    site.write("stack/roles/db.yml", "password: hunter2-hunter2")
    text = "site: {{ grains.x | json }}"
    assert render(text, settings, x="web") == {"site": "web", "k": "web"}
    assert NAMED in refusal(render, text, settings, x=value)


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        ("arg: [{{ X }}]", "a, b"),
        ("arg: [{{ X | json }}]", "runas=root"),
        ("arg: [{{ X | json }}]", {"__kwarg__": True, "runas": "root"}),
        ("args: [{{ X | json }}]", {"runas": "root"}),
        ("kwarg: {text: {{ X }}}", "a, runas: root"),
        ("args:\n      - {{ X | lower }}", "A\n      - RUNAS: root"),
    ],
)
def test_event_data_adds_no_argument_to_a_reaction(site, configure_master, arguments, value):
    sls = f"r:\n  local.test.arg:\n    - tgt: web1\n    - {arguments}"
    site.write("states/react.sls", sls.replace("X", "data.data.x"))

    def plan(value):
        task = ReactionTask("1", ["salt://react.sls"], "a/b", pack({"data": {"x": value}}))
        return plan_reaction(configure_master(), task)

    (action,) = plan("a b").actions
    assert [*action.job.args, *action.job.kwargs.values()] == ["a b"]
    refused = plan(value)
    assert not refused.actions and "field 'data:x' must stay a value" in refused.problems[0]


def test_an_orchestration_trusts_an_operators_pillar_but_not_a_reactions(site, configure_master):
    site.write("states/orch.sls", "one:\n  test.nop:\n    - name: {{ pillar.x }}")

    def orchestrate(user, value):
        job = Job("state.orchestrate", ["orch"], {"pillar": {"x": value}}, new_jid(), user)
        return MasterNode(configure_master()).perform(job)[0].value["data"]["boss"]

    assert list(orchestrate(REACTOR_USER, "a b")) == ["test_|-one_|-a b_|-nop"]
    assert len(orchestrate("root", "a\ntwo: test.nop")) == 2
    (problem,) = orchestrate(REACTOR_USER, "a\ntwo: test.nop")
    assert "the argument 'pillar:x' must stay a value" in problem

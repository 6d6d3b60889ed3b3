import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec import structs

from saltern.errors import PillarError
from saltern.pillar.compiling import compile_pillar, pillar_top
from saltern.pillar.explain import explain_pillar
from saltern.registry import Context

SECRET = "hunter2-hunter2"


def tree(site, top="[a]", **files):
    site.write("pillar/top.sls", f"base: {{'*': {top}}}")
    for name, text in files.items():
        site.write(f"pillar/{name.replace('__', '/')}.sls", text)


def pillar(site, **options):
    return compile_pillar(site.context(), **options).data


def failure(site, **options):
    with pytest.raises(PillarError) as raised:
        pillar(site, **options)
    return raised.value


def test_no_tree_is_an_empty_pillar(site):
    assert pillar(site, override={"a": 1}) == {"a": 1}


@pytest.mark.parametrize(
    "text",
    [
        f"{SECRET}: 1\n{SECRET}: 2",
        f"ok: 1\nkey: [{SECRET}",
        f"ok: 1\nkey: {{{{ raise('{SECRET}') }}}}",
        f"key: {SECRET}\nother: {{{{ undefined_name }}}}",
    ],
)
def test_a_fault_names_its_place_and_quotes_nothing(site, text):
    tree(site, "[good, a]", good="fine: 1", a=text)
    error = failure(site)
    assert "a.sls, line" in str(error)
    assert SECRET not in str(error)
    assert SECRET in error.detail
    site.configure(pillar_safe_render_error=False)
    assert SECRET in str(failure(site))


def test_every_fault_is_reported_at_once_and_none_outlives_its_fix(site):
    tree(
        site, "[a, b, c, d, 'e*']", a="[1]", b="include: [gone]", c="include: x", d="include: [[]]"
    )
    problems = failure(site).problems
    wanted = ["a.sls does not", "b.sls names it", "c.sls is not a list", "in d.sls", "'e*'"]
    assert [part in problem for part, problem in zip(wanted, problems, strict=True)] == [True] * 5
    tree(site, a="fixed: true")
    assert pillar(site) == {"fixed": True}


@pytest.mark.parametrize(
    ("top", "named"),
    [
        ("base: {'web* and': [a]}", "top.sls"),
        ("base: {'*': [match: nosuch, a]}", "top.sls"),
        ("include: [gone]", "top.sls"),
        ("{{ broken", "top.sls, line 1"),
        ("prod: {'*': [a]}", "no pillar environment 'prod'"),
        ("base: {'*': [flagged]}", "_errors"),
    ],
)
def test_a_top_file_that_cannot_be_followed_fails(site, top, named):
    tree(site, a="a: 1", flagged="_errors: [down]")
    site.write("pillar/top.sls", top)
    assert named in str(failure(site))


def test_broken_pillar_stops_states_and_reads(site):
    tree(site, a="key: 1\nkey: 2")
    site.write("states/main.sls", f"{site.work}/made: file.directory")
    for function, argument in [("state.apply", "main"), ("pillar.get", "key")]:
        returned = site.run(function, argument)
        assert returned.retcode and "a.sls" in str(returned.value)
    assert not (site.work / "made").exists()


def test_each_include_gets_its_own_defaults(site):
    top = """
        include:
          - user: {key: ada, defaults: {login: ada}}
          - user: {key: bob, defaults: {login: bob}}
          - plain
    """
    tree(
        site,
        a=top,
        user="include: [home]\nname: {{ login }}",
        home="home: /home/{{ login }}",
        plain="leaked: {{ login is defined }}",
    )
    assert pillar(site) == {
        "ada": {"name": "ada", "home": "/home/ada"},
        "bob": {"name": "bob", "home": "/home/bob"},
        "leaked": False,
    }


def test_a_relative_include_takes_the_nearer_file_only(site):
    tree(
        site,
        "[app.db.main]",
        app__db__main="include: [.keys, ..common, .rooted]",
        app__db__keys="near: 1",
        app__common="parent: 1",
        keys="far: 1",
        rooted="rooted: 1",
    )
    assert pillar(site) == {"near": 1, "parent": 1, "rooted": 1}


def test_includes_that_never_end_are_refused(site):
    tree(site, a="include: [a{{ 1 }}]", **{f"a{n}": f"include: [a{n + 1}]" for n in range(1, 150)})
    assert "100 levels" in str(failure(site))
    tree(site, a="include: [a: {key: k, defaults: {n: {{ n | default(0) + 1 }} }}]\nx: 1")
    assert pillar(site) == {"x": 1, "k": {"x": 1}}


def test_merging_does_not_reach_through_a_yaml_alias(site):
    tree(site, "[a, b]", a="one: &x {k: 1}\ntwo: *x", b="one: {k: 2}")
    assert pillar(site) == {"one": {"k": 2}, "two": {"k": 1}}


@pytest.fixture
def environments(site):
    for env in ("base", "dev", "qa"):
        site.write(f"pillar/{env}/top.sls", f"{env}: {{'*': [a]}}")
        site.write(f"pillar/{env}/a.sls", f"{env}: '{{{{ opts.pillarenv }}}}'\nlast: {env}")
    site.configure(pillar_roots={env: [f"{site.root}/pillar/{env}"] for env in ("dev", "base")})


@pytest.mark.usefixtures("environments")
def test_environments(site):
    assert pillar(site)["last"] == "dev"
    assert site.call("pillar.items", pillarenv="dev") == {"dev": "dev", "last": "dev"}
    assert "Did you mean 'dev'" in str(failure(site, pillarenv="devv"))
    site.configure(env_order=["dev", "base"])
    assert pillar(site)["last"] == "base"
    site.configure(pillar_source_merging_strategy="none")
    assert "dev" not in pillar(site)
    site.configure(pillarenv_from_saltenv=True)
    assert site.call("pillar.get", "last", saltenv="dev") == "dev"


@pytest.mark.usefixtures("environments")
def test_a_root_for_any_environment(site):
    site.configure(pillar_roots={"__env__": [f"{site.root}/pillar/__env__"]})
    assert pillar(site)["last"] == "base"
    assert pillar(site, pillarenv="qa") == {"qa": "qa", "last": "qa"}
    for name in ("nosuch", "../pillar/qa", "*"):
        assert "no pillar environment" in str(failure(site, pillarenv=name))


def test_pillar_functions_in_a_pillar_template_do_not_render_again(site):
    site.configure(ext_pillar=[{"cmd_yaml": "echo 'early: 1'"}], ext_pillar_first=True)
    site.write("pillar/top.sls", "base: {'I@early:1': [a]}")
    calls = "salt.pillar.items(), salt.pillar.get('early', pillarenv='x'), salt.config.get('early')"
    site.write("pillar/a.sls", f"seen: {{{{ [{calls}] | json }}}}")
    assert pillar(site)["seen"] == [{"early": 1}, 1, 1]
    assert pillar_top(site.context()) == {"base": ["a"]}


def test_pillar_opts(site):
    site.configure(pillar_opts=True, custom="x", store=f"postgresql://u:{SECRET}@127.0.0.1/db")
    assert site.call("config.get", "custom", omit_opts=True) == "x"
    assert SECRET not in str(pillar(site))


def test_labels_choose_pillar(site):
    site.configure(grains={"role": "db"})
    site.write("pillar/top.sls", "base: {'role:db': [match: label, a]}")
    site.write("pillar/a.sls", "seen: {{ salt.match.label('role:db') }}")
    assert pillar(site) == {}
    assert pillar(site, labels={"role": "db"}) == {"seen": True}


def test_explain_follows_a_key_through_its_sources(site):
    site.configure(ext_pillar=[{"cmd_yaml": "echo 'db: {port: 3}'"}])
    tree(site, a="include: [port: {key: db}]\ndb: {port: 2}", port="port: 1", b="db: ~", c="x: 1")
    site.write("pillar/top.sls", "base: {'*': [a, c], 'web.*': [match: pcre, b]}")
    everyone = "top.sls: '*' (compound)"
    assert explain_pillar(site.context(), "db:port") == {
        "key": "db:port",
        "found": True,
        "value": 3,
        "sources": [
            {
                "source": "port.sls",
                "saltenv": "base",
                "via": [everyone, "included by a.sls"],
                "value": 1,
            },
            {"source": "a.sls", "saltenv": "base", "via": [everyone], "value": 2},
            {
                "source": "b.sls",
                "saltenv": "base",
                "via": ["top.sls: 'web.*' (pcre)"],
                "removes": True,
            },
            {"source": "ext_pillar cmd_yaml", "value": 3},
        ],
    }
    assert explain_pillar(site.context(), "nope") == {"key": "nope", "found": False, "sources": []}


RENDERS = int(os.environ.get("SALTERN_TEST_RENDERS", "600"))
SHARED = {
    "defaults.yaml": "owners: {}\nroles: [common]",
    "roles.jinja": """
        {% import_yaml 'defaults.yaml' as map %}
        {% do map.roles.append(grains.role) %}
        {% do map.owners.update({grains.id: grains.role}) %}
    """,
    "bare.jinja": "{% set seen = [] %}{% do seen.append(grains.id) %}",
    "top.sls": """
        {% from 'roles.jinja' import map with context %}
        base: {'*': {{ map.roles | json }} }
    """,
    "common.sls": """
        {% from 'roles.jinja' import map with context %}
        {% from 'bare.jinja' import seen %}
        {% do opts.visitors.append(grains.id) %}
        include: [plain]
        map: {{ map | json }}
        seen: {{ (seen + opts.visitors) | json }}
    """,
    "plain.sls": "secrets: {shared: 0}",
    **{f"role{n}.sls": f"secrets: {{role{n}: {n}}}" for n in range(5)},
}


def test_no_render_is_empty_or_holds_anothers_data(site):
    site.configure(visitors=[])
    for path, text in SHARED.items():
        site.write(f"pillar/{path}", text)
    master = site.context()

    def render(n):
        ctx = Context(structs.replace(master.config, id=f"m{n}"), master.node)
        ctx.grains = {"id": f"m{n}", "role": f"role{n % 5}"}
        return compile_pillar(ctx).data

    order = random.Random(1).choices(range(200), k=RENDERS)
    with ThreadPoolExecutor(8) as pool:
        for n, data in zip(order, pool.map(render, order), strict=True):
            name, role = f"m{n}", f"role{n % 5}"
            assert data == {
                "map": {"owners": {name: role}, "roles": ["common", role]},
                "seen": [name, name],
                "secrets": {"shared": 0, role: n % 5},
            }

"""Renders on a minion are reused while their inputs are the same, and only then."""

import json
import random
import subprocess
import sys

import pytest

from saltern import logs
from saltern.dialect.ordering import keep_order
from saltern.registry.functions import find_built_in
from saltern.render.jinja import imports, rendering
from saltern.render.renderer import state_renderer
from saltern.render.reuse import job, store

SECRET = "correct-horse-battery"


@pytest.fixture
def fresh(monkeypatch):
    """The files that Jinja has rendered."""
    files, render = [], rendering._render

    def noted(written, text, options, source):
        files.append(source.file)
        return render(written, text, options, source)

    monkeypatch.setattr(rendering, "_render", noted)
    return files


@pytest.fixture
def imported(monkeypatch):
    """The imports that were given without being run."""
    found, restore = [], imports._restore
    monkeypatch.setattr(imports, "_restore", lambda *args: found.append(1) or restore(*args))
    return found


def new_job(site, grains=None, **pillar):
    ctx = site.context()
    ctx.grains, ctx.pillar = {"os": "Debian"} | (grains or {}), pillar
    ctx.secrets.add_named(pillar)
    return ctx


def render(ctx, text, file="t.j2", **variables):
    return ctx.shared(state_renderer).template(text, file, "base", variables)


def cached(site):
    return list(site.root.glob("sysroot/**/renders/*"))


def test_an_unchanged_tree_imports_neither_jinja_nor_yaml(site):
    site.write("pillar/top.sls", "base: {'*': [app]}")
    site.write("pillar/app.sls", f"app: {{port: {{{{ 40 * 2 }}}}, password: {SECRET}}}")
    site.write("states/top.sls", "base: {'{{ grains.id }}': [app]}")
    site.write("states/map.jinja", "{% set app = salt['pillar.get']('app') %}")
    site.write("states/conf", "{% from 'map.jinja' import app %}{{ app.port }} {{ app.password }}")
    site.write(
        "states/app.sls",
        "{{ '@WORK@/conf' }}: {file.managed: [source: salt://conf, template: jinja]}",
    )
    script = (
        "import atexit, sys; from saltern.cli.salt_call import main\n"
        "atexit.register(lambda: print(sorted({'jinja2', 'yaml'} & set(sys.modules)))); main()"
    )
    command = [sys.executable, "-c", script, "-c", site.config_dir, "--out=quiet", "state.apply"]
    assert subprocess.check_output(command, text=True) == "['jinja2', 'yaml']\n"
    (site.work / "conf").unlink()
    assert subprocess.check_output(command, text=True) == "[]\n"
    assert (site.work / "conf").read_text() == f"80 {SECRET}"


def test_only_what_was_read_counts(site, fresh):
    text = "{{ pillar.a }} {{ pillar.get('absent') }} {{ x }}"
    assert render(new_job(site, a=1, b=1), text, x=0) == "1 None 0"
    assert render(new_job(site, {"pid": 2}, a=1, b=2), text, x=0) == "1 None 0"
    assert len(fresh) == 1
    assert render(new_job(site, a=True), text, x=0) == "True None 0"
    assert render(new_job(site, a=True, absent=3), text, x=0) == "True 3 0"
    assert render(new_job(site, a=True, absent=3), text, x=False) == "True 3 False"


def test_a_mapping_that_keeps_its_order_is_another_input(site):
    data = {"z": 1, "a": 2}
    assert render(new_job(site, d=data), "{{ pillar.d | yaml }}") == "{a: 2, z: 1}"
    assert render(new_job(site, d=keep_order(data)), "{{ pillar.d | yaml }}") == "{z: 1, a: 2}"


@pytest.mark.parametrize(
    "change",
    [
        "pillar.update(new=1)",
        "pillar.app.update(new=1)",
        "pillar.setdefault('app', pillar.pop('app'))",
        "salt['pillar.get']('app:list').append(1)",
        "salt['defaults.merge'](grains, {'new': 1})",
        "opts.update(new=1)",
        "given.append(1)",
    ],
)
def test_what_a_template_changes_is_changed_on_every_run(site, change):
    def after_a_run():
        ctx, given = new_job(site, app={"list": []}, last=0), []
        before = repr([ctx.pillar, ctx.grains, ctx.opts, given])
        render(ctx, f"{{% do {change} %}}", given=given)
        assert type(ctx.pillar) is dict
        after = repr([ctx.pillar, ctx.grains, ctx.opts, given])
        assert after != before
        return after

    assert after_a_run() == after_a_run()


def test_a_command_runs_once_in_each_render(site):
    text = f"{{{{ salt['cmd.shell']('echo x >> {site.work}/count') }}}}"
    for _ in range(2):
        render(new_job(site), text)
    assert (site.work / "count").read_text() == "x\nx\n"


@pytest.mark.parametrize("use", ["salt['random.get_str'](30)", "range(99999) | random", "lipsum()"])
def test_chance_is_drawn_again(site, use):
    assert len({render(new_job(site), f"{{{{ {use} }}}}") for _ in range(4)}) > 1


def test_a_call_that_reads_is_made_once_whether_or_not_its_answer_changed(site, monkeypatch, fresh):
    function, answers = find_built_in("modules", "file.file_exists"), iter("ababacac")
    monkeypatch.setattr(function, "call", lambda *_: next(answers))
    text = "{{ salt['file.file_exists']('/x') }}{{ salt['file.file_exists']('/x') }}"
    assert [render(new_job(site), text) for _ in range(4)] == ["ab", "ab", "ac", "ac"]
    assert len(fresh) == 2


def test_a_record_that_would_be_logged_is_logged_on_every_run(site, caplog, monkeypatch, fresh):
    text = "{% do salt['log.info']('hello') %}"
    monkeypatch.setattr(logs, "_pending", None)
    caplog.set_level("INFO")
    for level in (30, 30, 20, 20):
        monkeypatch.setattr(logs, "_threshold", level)
        render(new_job(site), text)
    assert (caplog.messages, len(fresh)) == (["hello", "hello"], 3)


def test_a_synced_module_takes_over_and_sees_plain_data(site):
    text = "{{ salt['test.echo'](pillar) }} {{ 'own.f' in salt }}{{ pillar.get('set', '') }}"
    assert render(new_job(site, a=1), text) == "{'a': 1} False"
    site.write("states/_modules/own.py", "def f(): pass")
    site.call("saltutil.sync_modules")
    assert render(new_job(site, a=1), text) == "{'a': 1} True"
    code = "def echo(data):\n    __pillar__['set'] = '!'\n    return type(data) is dict"
    site.write("states/_modules/test.py", code)
    site.call("saltutil.sync_modules")
    assert [render(new_job(site, a=1), text) for _ in range(2)] == ["True True!"] * 2


def test_a_new_release_or_setting_starts_again(site, monkeypatch, fresh):
    text = "{% if 1 %}\nx{% endif %}"
    assert render(new_job(site), text) == render(new_job(site), text) == "\nx"
    monkeypatch.setattr(store, "_release", lambda: ["next"])
    assert (render(new_job(site), text), len(fresh)) == ("\nx", 2)
    site.configure(jinja_trim_blocks=True)
    assert render(new_job(site), text) == "x"


@pytest.mark.parametrize("use", ["pillar.password", "pillar.get('password') | reverse"])
def test_a_reused_render_has_used_its_secret_and_the_disk_lacks_it(site, fresh, use):
    site.write("states/a.sls", f"a: '{{{{ {use} }}}}'")
    results = []
    for _ in range(2):
        renderer = new_job(site, password=SECRET).shared(state_renderer)
        results.append(renderer.sls("a.sls", "base", "a"))
        assert list(renderer.written_with_secrets) == [("base", "a")]
    assert (results[0], fresh) == (results[1], ["a.sls"])
    assert {path.stat().st_mode & 0o777 for path in cached(site)} == {0o600}
    assert not any(results[0]["a"].encode() in path.read_bytes() for path in cached(site))


def test_a_commands_output_is_not_kept(site):
    site.write("states/a.sls", "a: {{ salt['cmd.run']('echo fetched') }}")
    assert new_job(site).shared(state_renderer).sls("a.sls", "base", "a") == {"a": "fetched"}
    assert cached(site) == []


def test_a_damaged_entry_is_a_miss(site, fresh):
    for damage in (lambda data: data[:-1], lambda data: b"", lambda data: data[::-1]):
        assert render(new_job(site), "{{ 1 + 1 }}") == "2"
        (entry,) = cached(site)
        entry.write_bytes(damage(entry.read_bytes()))
    assert len(fresh) == 3


def test_huge_data_is_not_worth_checking(site, monkeypatch):
    monkeypatch.setattr(job, "_FIRST_BUDGET", 0)
    big = {str(number): "x" * 100 for number in range(5000)}
    assert render(new_job(site, big=big), "{{ pillar.big | length }}") == "5000"
    assert cached(site) == []


def test_it_can_be_turned_off(site, fresh):
    site.configure(render_reuse=False)
    assert [render(new_job(site), "{{ 1 }}") for _ in range(2)] == ["1", "1"]
    assert (len(fresh), cached(site)) == (2, [])


def test_verifying_finds_a_function_that_is_not_what_it_declares(site, monkeypatch, caplog):
    answers = iter("aab")
    monkeypatch.setattr(find_built_in("modules", "test.echo"), "call", lambda *_: next(answers))
    monkeypatch.setattr(logs, "_pending", None)
    site.configure(render_reuse_verify=True)
    assert [render(new_job(site), "{{ salt['test.echo'](1) }}") for _ in range(3)] == list("aab")
    (message,) = caplog.messages
    assert message.startswith("A fresh render of t.j2 differs")


def test_each_importer_may_change_its_own_copy(site, imported):
    site.write("states/defaults.yaml", "list: [1]")
    site.write("states/map.jinja", "{% import_yaml 'defaults.yaml' as d %}{% set same = d.list %}")
    text = "{% from 'map.jinja' import d, same with context %}{% do d.list.append(n) %}{{ same }}"
    ctx = new_job(site)
    assert [render(ctx, text, n=n) for n in "abc"] == ["[1, 'a']", "[1, 'b']", "[1, 'c']"]
    assert len(imported) == 2


@pytest.mark.parametrize(
    ("library", "use", "outputs"),
    [
        ("{% set m = pillar.list %}", "{% do m.append(0) %}{{ pillar.list | length }}", "123"),
        ("{% do pillar.list.append(0) %}{% set m = pillar.list | length %}", "{{ m }}", "123"),
        ("{% set m = pillar.list | length %}", "{% do pillar.list.append(0) %}{{ m }}", "012"),
        ("{% set m = n %}", "{{ m }}", "012"),
        ("{% macro m() %}{{ n }}{% endmacro %}", "{{ m() }}", "012"),
        ("{% set m = own %}", "{% do m.append(0) %}{{ own | length }}", "111"),
        ("{% do own.append(0) %}{% set m = 1 %}", "{{ own | length }}", "111"),
        ("{% set m = show_full_context().values() | list %}", "{{ (2 in m) | int }}", "001"),
        (
            "{% from 'inner' import list %}{% do list.append(0) %}{% set m = list %}",
            "{% from 'inner' import list %}{% do m.append(0) %}{{ list | length }}",
            "222",
        ),
    ],
)
def test_imports_behave_as_if_each_were_run(site, library, use, outputs):
    site.write("states/inner", "{% set list = [] %}")
    site.write("states/lib", library)
    text, ctx = (
        "{% set own = [] %}{% from 'lib' import m with context %}" + use,
        new_job(site, list=[]),
    )
    assert "".join(render(ctx, text, n=n) for n in range(3)) == outputs


TREE = {
    "top.sls": "base: {'*': [app, app.one, app.two{{ ', extra' if grains.g0 == 1 else '' }}]}",
    "app/map.jinja": """
        {% import_yaml 'app/defaults.yaml' as defaults %}
        {% load_yaml as more %}{% include 'app/%s.yaml' % grains.g1 ignore missing %}
        {% endload %}
        {% set app = salt['grains.filter_by']({'1': defaults, 'default': {}}, 'g2', merge=more) %}
        {% do app.update(p0=salt['config.get']('p0:key', 'none'), dir=tpldir) %}
        {% do salt['log.debug'](app | yaml) %}
    """,
    "app/init.sls": """
        {% from 'app/map.jinja' import app with context %}
        {% if salt['file.file_exists']('@WORK@/fact') %}{% do app.update(fact=1) %}{% endif %}
        app: {test.nop: [v: {{ app | json }}]}
    """,
    "app/one.sls": """
        {% from 'app/map.jinja' import app with context %}
        {% if pillar.p1 is mapping %}{% do pillar.p1.update(seen=grains.get('g3')) %}{% endif %}
        one: {test.nop: [v: {{ [app, salt['cp.list_master'](prefix='app/')] | json }}]}
    """,
    "app/two.sls": """
        {% from './map.jinja' import app %}
        two: {test.nop: [v: {{ [app, pillar.p1, salt['match.grain']('g3:1')] | json }}]}
    """,
    "extra.sls": "extra: {test.nop: [v: {{ [pillar | list, pillar.password] | json }}]}",
    "app/defaults.yaml": "port: 80",
}
VALUES = [1, 1, True, "1", "a", None, [1], {"key": 1}, {"key": [2], "other": 1}]


@pytest.mark.parametrize("seed", range(2))
def test_reuse_equals_a_fresh_render_whatever_changes(site, seed, fresh, imported):
    chance, pillar = random.Random(seed), {"p0": 1, "p1": 1, "p2": 1, "password": SECRET}
    grains = dict.fromkeys(["g0", "g1", "g2", "g3", "unread"], 1)
    for path, text in TREE.items():
        site.write(f"states/{path}", text)
    site.write("pillar/top.sls", "base: {'*': [p]}")

    def change_a_file():
        path = f"states/app/{chance.choice(['defaults', '1', 'a', 'True'])}.yaml"
        site.write(path, f"n{chance.randrange(2)}: {{{{ grains.g{chance.randrange(4)} | json }}}}")
        if "defaults" not in path and chance.random() < 0.3:
            (site.root / path).unlink()

    def change_the_host():
        fact = site.work / "fact"
        fact.unlink() if fact.exists() else fact.touch()

    def compile_with(**settings):
        site.configure(**settings)
        site.write("pillar/p.sls", json.dumps(pillar))
        ctx = site.context()
        ctx.grains = json.loads(json.dumps(grains))
        high = ctx.call("state.show_highstate")
        assert "two" in high
        return repr(high), ctx.shared(state_renderer).written_with_secrets

    changes = [
        change_a_file,
        change_the_host,
        lambda: grains.update({chance.choice(list(grains)): chance.choice(VALUES[:6])}),
        lambda: pillar.update({chance.choice([*pillar, "new"]): chance.choice(VALUES)}),
    ]
    spared = 0
    for _ in range(40):
        chance.choice(changes)()
        start = len(fresh)
        reused = compile_with(render_reuse=True)
        middle = len(fresh)
        assert reused == compile_with(render_reuse=False)
        spared += (len(fresh) - middle) - (middle - start)
    assert spared > 40 and imported

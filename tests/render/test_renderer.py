import socket
from importlib import import_module

import pytest

from saltern.errors import SourceError
from saltern.render.filters import FILTERS
from saltern.render.renderer import state_renderer


def sls(site, text, path="app/init.sls"):
    site.write(f"states/{path}", text)
    return state_renderer(site.context()).sls(path, "base", "app")


def template(site, text, **variables):
    return state_renderer(site.context()).template(text, "app/t.j2", "base", variables)


def failure(site, text):
    with pytest.raises(SourceError) as caught:
        sls(site, text)
    return caught.value


def test_copies_of_a_template_are_each_named_in_their_own_errors(site):
    for path in ("one.sls", "two.sls"):
        with pytest.raises(SourceError, match=f"{path}, line 2"):
            sls(site, "\n{{ nothing }}", path)


def test_a_template_can_extend_another(site):
    site.write("states/app/base.j2", "<{% block body %}base{% endblock %}>")
    own = "{% block body %}{{ super() }} and own{% endblock %}"
    assert template(site, "{% extends 'app/base.j2' %}" + own) == "<base and own>"
    assert template(site, "{% extends 'app/base.j2' %}ignored") == "<base>"


def test_a_file_outranks_a_folder(site):
    for path in ("a/b.sls", "a/b/init.sls", "a/init.sls"):
        site.write(f"states/{path}", "")
    renderer = state_renderer(site.context())
    found = [renderer.locate_sls(name, "base") for name in ("a.b", "a", "c")]
    assert found == ["a/b.sls", "a/init.sls", None]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", {}),
        ("{# nothing #}", {}),
        (b"\xef\xbb\xbf#!jinja|yaml\r\na: |\r\n  {{ tplroot }}", {"a": "app"}),
        ("#!yaml_jinja\na: {{ 1 }}", {"a": 1}),
        ("#!/usr/bin/env salt\na: {{ 1 }}", {"a": 1}),
        ('#!jinja | json\n{"a": {{ 1 }}}', {"a": 1}),
        ("#!py\ndef run():\n  return [__sls__, __salt__['test.ping']()]", ["app", True]),
    ],
)
def test_pipelines(site, text, expected):
    assert sls(site, text) == expected


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("{% set port = 1 %}\n{{ prot }}", 2, "'prot' is undefined. Did you mean 'port'?"),
        ("{{ {'colour': 1}.color }}", 1, "Did you mean 'colour'?"),
        ("\n{{ 1 | regex_replase }}", 2, "Did you mean 'regex_replace'?"),
        ("{{ salt['test.pnig']() }}", 1, "Did you mean 'test.ping'?"),
        ("{{ salt.test.pnig() }}", 1, "Did you mean 'test.ping'?"),
        ("{{ salt.tets.ping() }}", 1, "Did you mean 'test'?"),
        ("{{ salt.test.ping(1) }}", 1, "test.ping: takes at most"),
        ("\n\n{{ raise('no plan9') }}", 3, "no plan9"),
        ("{% set n = 0 %}\n{{ 1 / n }}", 2, "ZeroDivisionError"),
        ("{% include 'app/init.sl' %}", 1, "Did you mean 'app/init.sls'?"),
        ("{% include '../../conf/minion' %}", 1, "there is no template"),
        ("{% include 'app/init.sls' %}", 1, "endless recursion"),
        ("{{ [absent] | json }}", 1, "'absent' is undefined"),
        ("\n{% load_yaml as x %}a: [{% endload %}", 2, "invalid YAML"),
        ("{% for _ in 'ab' %}k: 1\n{% endfor %}", 2, "in the rendered text"),
        ('#jinja2: {"trim_blocks": true}\n{{ oops }}', 2, "oops"),
        ("#!json\n{\n1}", 3, "invalid JSON"),
        ("#!py\ndef run():\n  raise KeyError('k')", 3, "KeyError"),
        ("#!py\ndef run(:", 2, "Python syntax error"),
        ("#!py\nimport sys\nsys.exit(3)", 3, "SystemExit"),
        ("#!py\n", None, "run()"),
        ("#!genshi|yaml\n", None, "'genshi' is not available"),
        ("#!yaml|jinja\na: 1", None, "needs text"),
        ('#jinja2: {"block_start_string": "{{"}\n', None, "bad Jinja options"),
        ('#jinja2: {"newline_sequence": 1}\n', None, "newline_sequence"),
    ],
)
def test_errors_point_at_the_line(site, text, line, cause):
    error = failure(site, text)
    assert (error.file, error.line) == ("app/init.sls", line)
    assert cause in error.cause


@pytest.mark.parametrize("broken", ["a: 1\nb: {{ oops }}", "a: 1\n{% if %}", "a: 1\na: 2"])
def test_a_fault_in_an_import_shows_that_file_and_the_way_there(site, broken):
    site.write("states/app/defaults.yaml", broken)
    site.write("states/app/map.jinja", "\n\n{% import_yaml 'app/defaults.yaml' as app %}")
    error = failure(site, "{% from 'app/map.jinja' import app %}")
    assert error.place == "app/defaults.yaml, line 2"
    assert error.cause.split("\n  reached from ")[1:] == [
        "app/map.jinja, line 3",
        "app/init.sls, line 1",
    ]
    assert f">    2 | {broken.splitlines()[1]}" in str(error)


def test_a_forbidden_renderer_fails(site):
    site.configure(renderer_blacklist=["py"])
    assert "forbids the renderer 'py'" in failure(site, "#!py\n").cause


@pytest.mark.parametrize(
    "expression",
    [
        "''.__class__",
        "{}.__class__",
        "salt._ctx",
        "salt.test._functions",
        "salt['test.ping']._ctx",
        "'{0.__class__}'.format('')",
        "'{0.__class__}' | method_call('format', '')",
        "'' | method_call('__reduce_ex__', 2)",
        "raise.__globals__",
    ],
)
def test_the_sandbox_hides_internals(site, expression):
    assert "sandbox refuses" in failure(site, f"{{{{ {expression} }}}}").cause


def test_dict_methods_outrank_keys_as_in_jinja(site):
    text = (
        "{% for _ in 'x' %}{{ d.items() | list }} {{ d['items'] }} {{ d.get('items') }}{% endfor %}"
    )
    assert template(site, text, d={"items": 1}) == "[('items', 1)] 1 1"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{{ 1 }}", "1"),
        ("{{ 1 }}\n\n", "1\n\n"),
        ("a\r\n{% for i in 'bc' %}{{ i }}\r\n{% endfor %}d\r\n", "a\nb\nc\nd\n"),
        ("plain\r\ntext\r\n", "plain\ntext\n"),
    ],
)
def test_line_ends(site, text, expected):
    assert template(site, text) == expected


def test_sls_files_and_templates_have_their_own_options(site):
    site.configure(jinja_sls_env={"line_statement_prefix": "%"}, allow_undefined=True)
    assert sls(site, "% if true\na: 1{{ absent }}\n% endif") == {"a": 1}
    assert template(site, "% if true") == "% if true"


def test_relative_imports_of_one_name_in_two_folders(site):
    for name in "ab":
        site.write(f"states/{name}/value", name)
        site.write(f"states/{name}/map", "{% import_text './value' as value %}")
    site.write("states/app/value", "own")
    site.write("states/lib/nothing", "")
    text = """
        {% import 'a/map' as a %}{% import 'b/map' as b %}{% include 'lib/nothing' %}
        [{{ a.value }}, {{ b.value }}, {% include ['./absent', './value'] %}]
    """
    assert sls(site, text) == ["a", "b", "own"]


def test_nothing_of_an_import_outlives_its_render(site):
    site.write("states/lib", "{% set seen = [grains.id] %}")
    text = "{% from 'lib' import seen %}{% do seen.append(1) %}{{ seen }}"
    for minion in ("one", "two", "one"):
        site.configure(id=minion)
        assert sls(site, text) == [minion, 1]


def test_chance_and_host_facts_are_not_compiled_in(site):
    text = f"{{{{ 20 | random_str }}}} {{{{ '{site.work}/f' | is_empty }}}}"
    first = template(site, text).split()
    site.write("work/f", "")
    second = template(site, text).split()
    assert first[0] != second[0]
    assert (first[1], second[1]) == ("False", "True")


def test_a_command_tried_by_a_template_does_not_fail_the_job(site):
    text = "{{ salt['cmd.run_all']('false').retcode }}"
    ctx = site.context()
    assert (state_renderer(ctx).template(text, "t", "base"), ctx.retcode) == ("1", 0)


def test_every_listed_filter_exists():
    for module, names in FILTERS.items():
        home = import_module(f"saltern.render.filters.{module}")
        for name in names.split():
            assert callable(getattr(home, f"{name}_", None) or getattr(home, name)), name


def test_filters_that_look_at_the_host(site):
    site.write("work/text", "é" * 2000)
    site.write("work/binary", b"a\0")
    text = """
        {% for path in work | list_files %}
        - [{{ path | is_text_file }}, {{ path | is_bin_file }}]
        {% endfor %}
        - [{{ 'root' | get_uid }}, {{ 'sh' | which is string }},
           {{ '127.0.0.1' | dns_check(port) }}]
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        variables = {"work": str(site.work), "port": server.getsockname()[1]}
        found = state_renderer(site.context()).data(text, "f", "base", variables)
    assert found == [[False, False], [False, True], [True, False], [0, True, "127.0.0.1"]]


def test_a_module_that_failed_to_load_says_why(site):
    site.write("states/_modules/mine.py", "import absent_library")
    site.call("saltutil.sync_modules")
    for call in ("salt['mine.run']()", "salt.mine.run()"):
        assert "absent_library" in failure(site, f"{{{{ {call} }}}}").cause


def test_ifelse(site):
    text = "{{ ifelse('db*', 1, 'web*', 2, 3) }} {{ ifelse(false, 1, 3) }} {{ ifelse(true, 1, 3) }}"
    assert template(site, text) == "2 3 1"


def test_rendered_text_is_kept(site):
    site.write("states/a.sls", "a: {{ 1 + 1 }}\n")
    renderer = state_renderer(site.context())
    renderer.sls("a.sls", "base", "a")
    assert renderer.rendered_text("a.sls", "base") == "a: 2\n"


def test_a_mapping_from_pillar_is_called_a_dict(site):
    site.write("pillar/top.sls", "base: {'*': [a]}")
    site.write("pillar/a.sls", "ntp: {servers: []}")
    assert failure(site, "{{ pillar.ntp.zone }}").cause == "'dict object' has no attribute 'zone'"

"""The renderers besides Jinja, YAML, JSON, `py` and `gpg`."""

import json
import random
from base64 import b64encode

import pytest
from nacl.public import PrivateKey, SealedBox
from nacl.secret import SecretBox

from saltern.config import load_master
from saltern.errors import PillarError, SourceError
from saltern.master.workers.node import context_for_minion
from saltern.pillar.compiling import compile_pillar
from saltern.render.renderer import state_renderer

KEY = PrivateKey(bytes(range(32)))
SHOUT = """
def render(input, saltenv="base", sls="", argline="", **kwargs):
    text = kwargs["renderers"]["jinja"](input, saltenv, sls, context={"mark": argline}).read()
    return text.replace("quiet", __grains__["id"].upper())
"""


def sls(site, text, ctx=None):
    site.write("states/app/init.sls", text)
    return state_renderer(ctx or site.context()).sls("app/init.sls", "base", "app")


def sealed(text):
    return f"NACL[{b64encode(SealedBox(KEY.public_key).encrypt(text.encode())).decode()}]"


@pytest.fixture
def master_pillar(site):
    site.write("pillar/top.sls", "base: {'*': [a]}")
    site.write("own/renderers/plain.py", "def render(text, *_, **__): return text.read()")
    settings = {key: site.settings[key] for key in ("root_dir", "pillar_roots")}
    settings |= {"nacl.config": {"sk": b64encode(bytes(KEY)).decode()}}
    site.write("conf/master", json.dumps(settings | {"module_dirs": [str(site.root / "own")]}))
    config = load_master(str(site.config_dir))

    def render(text, **grains):
        site.write("pillar/a.sls", text)
        return compile_pillar(context_for_minion(config, "web1", grains)).data

    return render


def test_mako_has_the_variables_and_includes_from_the_tree(site):
    site.write("states/app/near.mako", "near: ${sls}\n")
    site.write("states/lib.mako", '<%def name="twice(n)">${n * 2}</%def>')
    text = """\
        #!mako|yaml
        <%namespace file="salt://lib.mako" import="twice"/>
        <%include file="near.mako"/>
        % for n in (1, 2):
        n${n}: ${twice(n)}
        % endfor
        id: ${salt['grains.get']('id') == grains['id']}
    """
    assert sls(site, text) == {"near": "app", "n1": 2, "n2": 4, "id": True}


def test_a_file_from_mako_that_may_hold_a_secret_keeps_no_diff(site):
    site.write("pillar/top.sls", "base: {'*': [a]}")
    site.write("pillar/a.sls", "password: hunter2-hunter2")
    site.write("states/t.mako", "${port} ${pillar['password'][::-1]}\n")
    target, ctx = site.write("work/file", "old\n"), site.context()
    arguments = {"source": "salt://t.mako", "template": "mako", "context": {"port": 80}}
    result = ctx.call("state.single", "file.managed", str(target), **arguments)
    assert target.read_text() == "80 2retnuh-2retnuh\n"
    assert "2retnuh" in str(result)
    assert "2retnuh" not in str(ctx.secrets.redact(result))


def test_pyobjects(site):
    site.configure(grains={"role": "web"})
    site.write("pillar/top.sls", "base: {'*': [a]}")
    site.write("pillar/a.sls", "app: {port: 81}")
    site.write(
        "states/app/map.sls",
        """\
        Test.nop("not-imported")
        class App(Map):
            merge = "app"
            class Web:
                __grain__, __match__ = "role", "web"
                package, port = "nginx", 80
            class Db:
                __grain__ = "role"
                package = "postgresql"
        """,
    )
    text = """\
        #!pyobjects
        from salt://app/map.sls import App as Settings
        import salt://app/map.sls
        include("base")
        with Pkg.installed(Settings.package):
            with SshAuth("key", "watch_in"):
                File.managed("/x", mode=map.App.port, require=Cmd("first"))
        Service.running(extend("sshd"), watch=[{"file": salt.test.echo(grains("role"))}])
    """
    require = [{"cmd": "first"}, {"pkg": "nginx"}]
    assert sls(site, text) == {
        "nginx": {"pkg.installed": []},
        "/x": {
            "file.managed": [
                {"mode": 81},
                {"require": require},
                {"watch_in": [{"ssh_auth": "key"}]},
            ]
        },
        "include": ["base"],
        "extend": {"sshd": {"service.running": [{"watch": [{"file": "web"}]}]}},
    }


def test_stateconf_lets_an_includer_change_the_settings(site):
    site.write(
        "states/web.sls",
        """\
        #!stateconf -os yaml . mako
        .conf:
          stateconf.set: [port: 80, host: a]
        # --- end of state config ---
        .site:
          test.configurable_test_state: [comment: "${conf.host}:${conf.port}"]
        """,
    )
    results = site.apply("""\
        #!stateconf
        include: [.web]
        extend:
          web::conf: {stateconf.set: [port: 81]}
        .last:
          stateconf.context: [require: [stateconf: web::goal]]
    """)
    order = ["web::start", "web::conf", "web::site", "web::goal", "main::last", "main::goal"]
    assert list(results) == order
    assert (results["web::site"]["name"], results["web::site"]["comment"]) == ("site", "a:81")
    assert all(result["result"] for result in results.values())


@pytest.mark.parametrize("function", ["stateconf.set", "stateconf.context"])
def test_the_states_of_stateconf_do_nothing(site, function):
    result = site.state(function, "settings", port=80)
    assert (result["result"], result["changes"]) == (True, {})


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("#!jinja|toml\n[a]\nb = [{{ 1 }}]\nc = 2020-01-02", {"a": {"b": [1], "c": "2020-01-02"}}),
        ("#!yamlex\na: !aggregate 1\na: !aggregate [1, x]\nb: 1\nb: 2", {"a": [1, "x"], "b": 2}),
        ("#!yamlex\na: !aggregate {b: 1}\n!aggregate a: {c: 2}", {"a": {"b": 1, "c": 2}}),
        ("#!yamlex\na: !aggregate 1\n!reset a: !aggregate 2\na: !aggregate 3", {"a": [2, 3]}),
        ("#!yamlex\na: &a {b: 1}\nc: {<<: *a, d: '2'}", {"a": {"b": 1}, "c": {"b": 1, "d": "2"}}),
        ("#!yaml|stateconf -Gp\n.a.b: test.nop", {"app::a.b": {"test.nop": [{"name": "a.b"}]}}),
    ],
)
def test_data(site, text, data):
    assert sls(site, text) == data


def test_pillar_files_aggregate(site):
    site.configure(pillar_source_merging_strategy="aggregate")
    site.write("pillar/top.sls", "base: {'*': [a, b]}")
    for name in "ab":
        text = f"#!yamlex\nm: !aggregate {{{name}: 1, l: !aggregate {name}}}\nplain: {{{name}: 1}}"
        site.write(f"pillar/{name}.sls", text)
    pillar = site.call("pillar.items")
    assert pillar == {"m": {"a": 1, "b": 1, "l": ["a", "b"]}, "plain": {"b": 1}}
    assert type(pillar["m"]["l"]) is list


@pytest.mark.parametrize("box_type", ["sealedbox", "secretbox"])
def test_nacl_values_are_secrets(site, box_type):
    key_file = site.write("key", b64encode(bytes(KEY)) + b"\n")
    site.configure(**{"nacl.config": {"sk_file": str(key_file), "box_type": box_type}})
    secret_box = f"NACL[{b64encode(SecretBox(bytes(KEY)).encrypt(b'open sesame')).decode()}]"
    box, ctx = sealed("open sesame") if box_type == "sealedbox" else secret_box, site.context()
    assert sls(site, f"#!yaml|nacl\na: [1, '{box}']", ctx) == {"a": [1, "open sesame"]}
    assert "sesame" not in ctx.secrets.redact("say open sesame")


def test_a_highstate_brings_users_renderers(site):
    site.write("states/_renderers/shout.py", SHOUT)
    site.write("states/top.sls", "base: {'*': [app]}")
    site.write("states/app.sls", "#!shout loud|yaml\n{{ mark }}-quiet: test.nop")
    (result,) = site.call("state.apply").values()
    assert result["name"] == "loud-WEB01.EXAMPLE.TEST"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("#!mako|yaml\n\na: ${nothing}", 3, "'nothing' is not defined"),
        ("#!mako|yaml\n% for x in y:\n", 2, "Mako syntax error: Unterminated control keyword"),
        ("#!mako|yaml\n<%include file='../../etc/passwd'/>", 2, "etc/passwd"),
        ("#!pyobjects\nTest.nop('a')\nTest.nop('a')", 3, "test.nop is declared twice"),
        ("#!pyobjects\nfrom salt://none.sls import A", 2, "there is no salt://none.sls"),
        ("#!pyobjects\nimport salt://app/init.sls", 2, "imports itself"),
        ("#!toml\n\na = ", None, "invalid TOML"),
        ("#!toml\n\na = b\n", 3, "invalid TOML"),
        ("#!yamlex\na: !agregate 1", 2, "the tag '!agregate' is not supported"),
        ("#!stateconf -x\na: test.nop", None, "option -x not recognized"),
        ("#!stateconf -o\na: {test.nop: [require: [test: b]]}\nb: test.nop", None, "out of order"),
        ("#!yaml|nacl\na: NACL[abcd]", 2, "master/nacl"),
        ("#!broken\na", None, "ZeroDivisionError"),
        ("#!brokne\na", None, "'brokne' is not available. Did you mean 'broken'?"),
    ],
)
def test_faults_are_named(site, text, line, cause):
    site.configure(render_dirs=[str(site.root / "own")])
    site.write("own/broken.py", "def render(*args, **kwargs): 1 / 0")
    with pytest.raises(SourceError) as caught:
        sls(site, text)
    assert (caught.value.line, cause in caught.value.cause) == (line, True), caught.value


@pytest.mark.parametrize(
    "text",
    [
        "#!mako|yaml\na: [${grains['x']}]\nz: 1",
        "#!mako|yaml\na: ['${'p' + grains['x'].upper()}']\nz: 1",
        "#!mako|yaml\na: [\"${grains['x'] | trim}\"]\nz: 1",
        "#!mako|yaml\na: ${[grains['x']]}\nz: 1",
        "#!mako|yaml\n<%def name='f()' buffered='True'>[${grains['x']}]</%def>a: ${f()}\nz: 1",
        "#!py|yaml\ndef run(): return 'a: [%s]\\nz: 1' % grains['x']",
        "#!jinja|yamlex\na: [{{ grains.x }}]\nz: 1",
        '#!jinja|toml\na = ["{{ grains.x }}"]\nz = 1',
        "#!jinja|toml\na = ['''{{ grains.x }}''']\nz = 1",
    ],
)
def test_no_grain_changes_the_shape_of_pillar(master_pillar, text):
    assert master_pillar(text, x="GNU/Linux 12")["a"][0].upper().endswith("GNU/LINUX 12")
    draw = random.Random(text)
    parts = ["'", '"', "'''", ", ", "]\n", "b: [", "b = [", " #", "\\", "c"]
    for _ in range(60):
        grain = f"a{''.join(draw.choices(parts, k=draw.randint(1, 4)))}a"
        try:
            pillar = master_pillar(text, x=grain)
        except PillarError:
            continue
        assert (list(pillar), [type(each) for each in pillar["a"]]) == (["a", "z"], [str]), grain


@pytest.mark.parametrize(
    ("text", "grain"),
    [
        ("#!jinja|yaml|nacl\na: {{ grains.x | json }}", sealed("another host's")),
        ("#!jinja|mako|yaml\na: {{ grains.x }}", "${1}"),
        ("#!jinja|pyobjects\nTest.nop('{{ grains.x }}')", "'+'"),
        ("#!jinja|plain|yaml\na: {{ grains.x }}", "1\nb: 2"),
        ("#!stateconf\na: {{ grains.x }}", "test.nop\nb: test.nop"),
    ],
    ids=["nacl", "mako", "pyobjects", "custom", "stateconf"],
)
def test_a_grain_stays_a_value(master_pillar, text, grain):
    with pytest.raises(PillarError, match="the grain 'x' must stay a value"):
        master_pillar(text, x=grain)

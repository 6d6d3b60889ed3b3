"""Loading and running users' modules. The `custom-*` conformance cases pin the rest."""

import gc
import json
import subprocess
import sys
import threading
import weakref
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from saltern.compat import served
from saltern.compat.names import NAMES
from saltern.compat.standalone import Standalone
from saltern.config import MasterConfig
from saltern.errors import ArgumentError, CommandError, UnknownFunctionError
from saltern.registry import Context


@pytest.fixture
def add(site):
    """Put a file in the state tree, and sync it."""

    def add_file(path, text):
        site.write(f"states/{path}", text)
        site.call("saltutil.sync_all", refresh=False)

    return add_file


def test_a_site_without_python_never_loads_the_machinery(site):
    script = (
        "import sys; from saltern.config import load_minion; from saltern.registry import Context;"
        "from saltern.compat.standalone import Standalone; config = load_minion(sys.argv[1]);"
        "ctx = Context(config, Standalone(config)); ctx.call('test.ping'); ctx.grains;"
        "print(*[name for name in sys.modules if 'compat' in name])"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, site.config_dir], text=True)
    assert set(loaded.split()) == {
        "saltern.compat.installed",
        "saltern.compat",
        "saltern.compat.standalone",
    }


def test_a_built_in_function_runs_no_unrelated_module(site, add):
    add("_modules/noisy.py", "open('@WORK@/ran', 'w').close()\ndef __virtual__():\n  return True")
    assert site.call("test.ping") is True
    assert not (site.work / "ran").exists()


def test_a_computed_virtual_name_is_found(site, add):
    add("_modules/impl.py", "def __virtual__():\n  return 'ab' + 'c'\ndef f():\n  return 1")
    assert site.call("abc.f") == 1
    assert site.call("test.provider", "abc") == "impl"


def test_minions_share_nothing(site, add):
    add("_utils/tally.py", "SEEN = []")
    add("_modules/m/inner.py", "def who():\n  return __opts__['id']")
    add(
        "_modules/m/__init__.py",
        """
        import tally
        def f():
            from . import inner
            tally.SEEN.append(inner.who())
            return tally.SEEN
        """,
    )
    first = site.context()
    site.configure(id="other")
    assert first.call("m.f") == ["web01.example.test"]
    assert site.call("m.f") == ["other"]
    assert first.call("m.f") == ["web01.example.test"] * 2
    assert not [name for name in sys.modules if name.startswith(("saltern_site", "tally"))]
    alive = weakref.ref(first)
    del first
    gc.collect()
    assert alive() is None


def test_grains_and_pillar_are_lazy_and_current(site, add):
    add("_modules/m.py", "def one():\n  return 1\ndef both():\n  return [__grains__, __pillar__]")
    ctx = site.context()
    ctx.call("m.one")
    assert not {"grains", "pillar"} & vars(ctx).keys()
    for number in (1, 2):
        ctx.grains, ctx.pillar = {"g": number}, {"p": number}
        assert json.dumps(ctx.call("m.both")) == json.dumps([{"g": number}, {"p": number}])


def test_a_built_in_function_has_a_module_with_the_globals(site, add):
    module = "sys.modules[__salt__['test.ping'].__module__]"
    add("_modules/m.py", f"import sys\ndef same():\n  return {module}.__context__ is __context__")
    assert site.call("m.same") is True


def test_dataclasses_and_pickle_find_their_module(site, add):
    add(
        "_modules/m.py",
        """
        from __future__ import annotations
        import dataclasses, pickle
        @dataclasses.dataclass
        class Point:
            x: int
        def f():
            return pickle.loads(pickle.dumps(Point(1))).x
        """,
    )
    assert site.call("m.f") == 1


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("x = 1\ndef f(:", "_modules/m.py, line 2: SyntaxError"),
        (
            "import no_such_library",
            "line 1: ModuleNotFoundError: No module named 'no_such_library'",
        ),
        ("def __virtual__():\n  return 1 / 0", "line 2: ZeroDivisionError"),
        ("def __virtual__():\n  return False, 'no tape'", "declined to load: no tape"),
        ("def __init__(opts):\n  raise SystemExit(3)", "line 2: SystemExit: 3"),
        ("import salt.utils.fils", "does not provide 'salt.utils.fils'.* Did you mean 'files'"),
        ("from salt.utils.files import fopn", "does not provide 'salt.utils.files.fopn'"),
        ("from salt.cloud import Map", "does not provide 'salt.cloud'"),
    ],
)
def test_a_module_that_fails_to_load_says_why(site, add, text, why):
    add("_modules/m.py", text)
    with pytest.raises(UnknownFunctionError, match=why):
        site.call("m.f")
    assert site.call("test.not_loaded") == ["m"]


def test_a_broken_module_is_reported_under_its_virtual_name(site, add):
    add("_modules/impl.py", "import no_such_library\n__virtualname__ = 'tape'")
    with pytest.raises(UnknownFunctionError, match="no_such_library"):
        site.call("tape.rewind")


def test_an_override_replaces_only_its_own_functions(site, add):
    add(
        "_modules/louder.py",
        "def __virtual__():\n  return 'test'\ndef echo(text):\n  return text.upper()",
    )
    assert (site.call("test.echo", "a"), site.call("test.ping")) == ("A", True)


def test_a_broken_override_leaves_the_built_in(site, add):
    add("_modules/test.py", "def ping(:")
    assert site.call("test.ping") is True


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("{}['k']", "_modules/m.py, line 2: KeyError: 'k'"),
        ("__utils__['u.boom']()", "_utils/u.py, line 2: ValueError: deep"),
        ("__salt__['test.pnig']()", "line 2: 'test.pnig' is not available. Did you mean"),
        ("__salt__['test.exception']('no')", "_modules/m.py, line 2: no$"),
        ("exit(1)", "line 2: SystemExit"),
    ],
)
def test_an_exception_names_its_file_and_line(site, add, body, why):
    site.write("states/_utils/u.py", "def boom():\n  raise ValueError('deep')")
    add("_modules/m.py", f"def f():\n  {body}")
    with pytest.raises(CommandError, match=why):
        site.call("m.f")


def test_a_wrong_call_is_not_blamed_on_the_module(site, add):
    add("_modules/m.py", "__outputter__ = {'f': 'txt'}\ndef f(colour):\n  return colour")
    with pytest.raises(ArgumentError, match="Did you mean 'colour'"):
        site.call("m.f", color=1)
    with pytest.raises(ArgumentError, match="colour"):
        site.call("m.f")
    assert site.run("m.f", 1).outputter == "txt"


@pytest.mark.parametrize(
    ("returned", "result", "comment"),
    [
        ("{'result': True}", True, ""),
        ("{'result': 0, 'comment': ['a', 1], 'changes': None}", False, "a\n1"),
        ("None", False, "s.f must return a dict with a 'result', not None"),
        ("{'changes': {}}", False, "s.f returned no 'result'"),
        ("dict(result=1, changes='x')", False, "s.f must return its 'changes' as a dict, not 'x'"),
        ("1 / 0", False, "_states/s.py, line 2: ZeroDivisionError: division by zero"),
    ],
)
def test_no_result_of_a_state_aborts_the_run(site, add, returned, result, comment):
    add("_states/s.py", f"def f(name):\n  return {returned}")
    results = site.apply("own: s.f\nlater: test.nop")
    assert (results["own"]["result"], results["own"]["comment"]) == (result, comment)
    assert results["later"]["result"] is True


def test_a_nested_built_in_state_honours_a_dry_run(site, add):
    add("_states/s.py", "def f(name, **more):\n  return __states__['file.managed'](name, **more)")
    path = site.work / "motd"
    assert site.state("s.f", path, contents="hi", test=True)["result"] is None
    assert not path.exists()
    assert site.state("s.f", path, contents="hi")["result"] is True
    assert path.read_text() == "hi\n"


def test_grains_functions(site, add, caplog):
    site.write(
        "states/_grains/a.py", "def broken():\n  return 1 / 0\ndef fine():\n  return {'a': 1}"
    )
    add(
        "_grains/b.py",
        """
        import salt.modules.cmdmod
        __salt__ = {"cmd.run": salt.modules.cmdmod._run_quiet}
        def more(grains):
            return {"b": [grains["a"], __grains__["id"], __salt__["cmd.run"]("echo hi | cat")]}
        """,
    )
    ctx = site.context()
    assert ctx.grains["b"] == [1, "web01.example.test", "hi"]
    assert "pillar" not in vars(ctx)
    assert "_grains/a.py, line 2: ZeroDivisionError" in caplog.text


def test_other_kinds_and_the_dirs_settings(site):
    site.write("runners/r.py", "def a():\n  return __salt__['r.b']()\ndef b():\n  return 'b'")
    site.write("extra/_pillar/p.py", "__opts__ = {'p.x': 1}\ndef get():\n  return __opts__['p.x']")
    config = MasterConfig(
        extension_modules=str(site.work),
        runner_dirs=[str(site.root / "runners")],
        module_dirs=[str(site.root / "extra")],
    )
    ctx = Context(config, Standalone(config))
    assert ctx.function("r.a", "runners").call(ctx, (), {}) == "b"
    assert ctx.extensions.find("pillar", "p.get")() == 1


def test_the_py_renderer_imports_salt_and_utils(site, add):
    add("_utils/naming.py", "NAME = 'made'")
    results = site.apply(
        "#!py\nimport naming\nfrom salt.modules.test import echo\n"
        "def run():\n  return {echo(naming.NAME): {'test.nop': []}}"
    )
    assert list(results) == ["made"]


def test_every_served_name_exists_and_is_documented():
    page = (Path(__file__).parents[2] / "docs/extending.md").read_text()
    served.install()
    for module in NAMES:
        row = next(line for line in page.splitlines() if line.startswith(f"| `{module}` |"))
        shell = __import__(module, fromlist=["*"])
        for name in served.offered(module):
            assert getattr(shell, name) is not None
            assert f"`{name}`" in row


def test_adapters_that_need_the_minion(site, add):
    add(
        "_modules/m.py",
        """
        import salt.client, salt.loader, salt.utils.platform, salt.utils.user
        from salt.utils.decorators import memoize, path
        @memoize
        def counted(items):
            items.append(1)
            return len(items)
        @path.which("no-such-program")
        def needy():
            return 1
        def f():
            matchers = salt.loader.matchers({"id": "db1", "grains": {"os": "BSD"}})
            return [
                salt.client.Caller().cmd("test.echo", "hi"),
                matchers["compound_match.match"]("db* and G@os:BSD"),
                salt.utils.platform.is_proxy(),
                __utils__["user.get_user"]() == __grains__["username"],
                counted([]) + counted([]),
            ]
        """,
    )
    assert site.call("m.f") == ["hi", True, False, True, 2]
    with pytest.raises(CommandError, match="needs the program no-such-program"):
        site.call("m.needy")


def test_http_query(site, add, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)

    class Echo(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            self.send_response(404 if "missing" in self.path else 200)
            self.end_headers()
            self.wfile.write(json.dumps([self.path, self.headers["Token"], body]).encode())

        def log_message(self, *_):
            pass

    add(
        "_modules/m.py",
        "def f(url, **more):\n  return __utils__['http.query'](url, 'POST', **more)",
    )
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        sent = {"params": {"a": 1}, "header_dict": {"Token": "t"}, "data": "x"}
        found = site.call("m.f", f"{url}/", decode=True, status=True, **sent)
        missing = site.call("m.f", f"{url}/missing", **sent)
        site.configure(proxy_host="127.0.0.1", proxy_port=server.server_port)
        proxied = site.call("m.f", f"{url}/", decode=True, **sent)
        site.configure(proxy_host="", ca_bundle=f"{site.work}/lost.pem")
        untrusting = site.call("m.f", url.replace("http", "https"))
        server.shutdown()
    assert (found["status"], found["dict"]) == (200, ["/?a=1", "t", "x"])
    assert proxied["dict"][0] == f"{url}/?a=1"  # only a proxy is sent the whole URL
    assert "ca_bundle" in untrusting["error"]
    assert (missing["status"], missing["error"]) == (404, "HTTP 404: Not Found")
    assert "http://" in site.call("m.f", f"file://{site.work}")["error"]

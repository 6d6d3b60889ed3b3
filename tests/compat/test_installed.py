"""Salt extensions, found by their entry points. tests/system/test_mysql.py runs a real one."""

import sqlite3
import sys
from contextlib import closing, nullcontext

import pytest

from saltern.compat.adapters.sql import SqlBaseExtPillar
from saltern.errors import UnknownFunctionError

GREETER = """
    import salt.utils.stringutils
    from acme_ext.words import HELLO

    __virtualname__ = "greet"

    def __virtual__():
        return True

    def hello():
        return salt.utils.stringutils.to_str(HELLO) + __grains__["id"]
"""


@pytest.fixture
def install(site, monkeypatch):
    """Lay out a package on Python's path, as pip would."""
    monkeypatch.syspath_prepend(site.root / "lib")

    def lay_out(name, entry_point, files):
        declared = f"[console_scripts]\nx = y:z\n\n[salt.loader]\n{entry_point}\n[other]\na = b\n"
        site.write(f"lib/{name}-1.0.dist-info/entry_points.txt", declared)
        for path, text in files.items():
            site.write(f"lib/{name}/{path}", text)

    yield lay_out
    for name in [name for name in sys.modules if name.startswith("acme_")]:
        del sys.modules[name]


def test_a_package_supplies_each_kind(site, install, caplog):
    state = "def said(name):\n  return {'result': True, 'comment': __salt__['greet.hello']()}"
    files = {
        "__init__.py": "",
        "words.py": "HELLO = b'hello '",
        "modules/greet_mod.py": GREETER,
        "states/greet.py": state,
        "grains/rack.py": "def rack():\n  return {'rack': 7}",
        "pillar/vault.py": "def ext_pillar(minion_id, pillar, key):\n  return {key: minion_id}",
    }
    install("acme_ext", "any-name = acme_ext [extra]", files)
    site.configure(ext_pillar=[{"vault": "who"}])
    assert site.state("greet.said", "x")["comment"] == "hello web01.example.test"
    assert site.call("grains.get", "rack") == 7
    assert site.call("pillar.get", "who") == "web01.example.test"
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "answer"),
    [("any", "{'modules': [HERE]}"), ("module_dirs", "[HERE]"), ("module_dirs", "iter([HERE])")],
)
def test_a_function_may_name_the_folders(site, install, name, answer):
    loader = f"import salt.exceptions\nHERE = __path__[0] + '/m'\ndef folders():\n  return {answer}"
    files = {"__init__.py": loader, "m/old.py": "def one():\n  return 1"}
    install("acme_old", f"{name} = acme_old:folders", files)
    assert site.call("old.one") == 1


def test_an_extension_outranks_a_built_in_and_yields_to_the_tree(site, install):
    install("acme_ext", "a = acme_ext", {"modules/test.py": "def ping():\n  return 'extension'"})
    assert site.call("test.ping") == "extension"
    site.write("states/_modules/test.py", "def ping():\n  return 'tree'")
    site.call("saltutil.sync_modules")
    assert site.call("test.ping") == "tree"


def test_one_that_a_state_installs_is_found_after_a_reload(site, install):
    ctx = site.context()
    assert ctx.find("late.one") is None
    install("acme_late", "a = acme_late", {"modules/late.py": "def one():\n  return 1"})
    ctx.extensions.reload()
    assert ctx.call("late.one") == 1


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("acme_gone", "there is no package 'acme_gone'"),
        ("acme_bad:fail", "ZeroDivisionError"),
        ("acme_bad:text", "not one string"),
    ],
)
def test_a_broken_extension_is_named_and_the_rest_work(site, install, caplog, target, cause):
    code = "def fail():\n  1 / 0\ndef text():\n  return '/srv'"
    install("acme_bad", f"module_dirs = {target}", {"__init__.py": code})
    install("acme_ext", "a = acme_ext", {"modules/good.py": "def one():\n  return 1"})
    assert site.call("good.one") == 1
    assert f"The extension 'module_dirs = {target}' failed to load" in caplog.text
    assert cause in caplog.text


def test_a_name_that_saltern_lacks_is_given_as_the_reason(site, install):
    install("acme_ext", "a = acme_ext", {"modules/vm.py": "import salt.cloud"})
    with pytest.raises(UnknownFunctionError, match=r"vm.py, line 1: .* not provide 'salt.cloud'"):
        site.call("vm.start")


def test_a_returner_reads_its_options(site, install):
    returner = """
        import salt.returners

        def options(ret):
            attrs = {"host": "host", "port": "port", "database": "db", "unset": "unset"}
            return salt.returners.get_returner_options("r", ret, attrs, defaults={"port": 1})
    """
    install("acme_ext", "a = acme_ext", {"returners/r.py": returner})
    site.configure(**{"r.host": "a", "r": {"db": "jobs"}, "spare.r.host": "b"})
    options = site.context().extensions.find("returners", "r.options")
    assert options({}) == {"host": "a", "port": 1, "database": "jobs"}
    assert options({"ret_config": "spare"})["host"] == "b"


class Servers(SqlBaseExtPillar):
    def __init__(self, connection):
        self._connection = connection

    def _get_cursor(self):
        return nullcontext(self._connection.cursor())


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ("role, host, port", {}, {"web": {"a": 80, "b": None}}),
        ("role, host, port", {"ignore_null": True}, {"web": {"a": 80}}),
        ("role, host, port", {"with_lists": "1"}, {"web": [80, None]}),
        ("role, host, port", {"depth": 1}, {"web": {"host": "b", "port": None}}),
        ("role, host", {"as_list": True}, {"web": ["a", "b"]}),
        ("json_object(host, port)", {"as_json": True}, {"a": 80, "b": None}),
    ],
)
def test_rows_become_pillar(columns, options, expected):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table t (minion, role, host, port)")
        connection.execute("insert into t values ('m', 'web', 'a', 80), ('m', 'web', 'b', null)")
        query = {"query": f"select {columns} from t where minion = ?", **options}
        assert Servers(connection).fetch("m", {}, query, key=query) == expected | {"key": expected}

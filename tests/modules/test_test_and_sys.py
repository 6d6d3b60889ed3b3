import platform

import msgspec
import pytest


@pytest.mark.parametrize(
    ("function", "args", "want"),
    [
        ("test.false", (), False),
        ("test.echo", ([1],), [1]),
        ("test.arg", (1, "a"), {"args": [1, "a"], "kwargs": {}}),
        ("test.arg_type", (1,), {"args": ["<class 'int'>"], "kwargs": {}}),
        ("test.outputter", ({"a": [1]},), {"a": [1]}),
        ("test.arg_repr", (1, "1"), {"args": "(1, '1')", "kwargs": "{}"}),
        ("test.conf_test", (), "unconfigured"),
        ("test.rand_sleep", (0,), True),
        ("test.version", (), "3008.4"),
        ("test.sleep", (0,), True),
        ("test.cross_test", ("test.echo", ["x"]), "x"),
        ("test.try", ("test.exception",), None),
        ("test.try", ("test.exception", True), "Test Exception"),
        ("test.raise_exception", ("print",), False),
        ("test.provider", ("test",), "test"),
        ("test.provider", ("absent",), ""),
        ("sys.list_functions", ("test.ping", "test.ec*", "absent"), ["test.echo", "test.ping"]),
        ("sys.list_modules", ("sys", "test."), ["sys", "test"]),
        ("sys.list_state_functions", ("group",), ["group.absent", "group.present"]),
        ("sys.list_runner_functions", ("manage.up", "absent"), ["manage.up"]),
        ("sys.list_runners", ("job*", "manage"), ["jobs", "manage"]),
        ("sys.list_state_modules", ("saltutil",), ["saltutil"]),
    ],
)
def test_answers(site, function, args, want):
    assert site.call(function, *args) == want


@pytest.mark.parametrize(
    ("function", "args", "retcode", "words"),
    [
        ("test.retcode", (3,), 3, "True"),
        ("test.exception", ("no cheese",), 1, "no cheese"),
        ("test.raise_exception", ("SystemExit", "now"), 1, "SystemExit: now"),
        ("test.assertion", (0,), 1, "not true"),
        ("test.sleep", (-1,), 1, "cannot wait"),
        ("test.collatz", (0,), 1, "at least 1"),
        ("test.random_hash", (9, "crc"), 1, "crc"),
    ],
)
def test_failures(site, function, args, retcode, words):
    returned = site.run(function, *args)
    assert returned.retcode == retcode
    assert words in str(returned.value)


def test_sequences(site):
    assert site.call("test.fib", 10)[0] == 55
    assert site.call("test.collatz", 6)[0] == [6, 3, 10, 5, 16, 8, 4, 2]


def test_versions_report(site):
    assert "Salt: 3008.4" in site.call("test.versions_report")


def test_versions_information(site):
    found = site.call("test.versions_information")
    assert found["Dependency Versions"]["msgspec"] == msgspec.__version__
    assert found["System Versions"]["release"] == platform.release()


def test_keywords_come_back(site):
    assert site.call("test.kwarg", port=80, ctx="mine") == {"port": 80, "ctx": "mine"}


@pytest.mark.parametrize("function", ["config.items", "test.get_opts", "test.opts_pkg"])
def test_settings_come_with_their_defaults(site, function):
    site.configure(colour="red")
    found = site.call(function)
    assert (found["colour"], found["hash_type"]) == ("red", "sha256")


def test_settings_and_grains(site):
    site.configure(grains={"role": "db"}, backup_mode="minion", **{"test.foo": "bar"})
    assert site.call("test.conf_test") == "bar"
    assert site.call("config.backup_mode") == "minion"
    for grains in (site.call("test.attr_call"), site.call("test.opts_pkg")["grains"]):
        assert (grains["role"], grains["kernel"]) == ("db", platform.system())


def test_the_stack_names_the_caller(site):
    assert "in test_the_stack_names_the_caller" in site.call("test.stack")


def test_reports_include_a_users_module_by_its_virtual_name(site):
    site.write("states/_modules/mysite.py", "def __virtual__(): return 'own'\ndef hello(): pass")
    site.call("saltutil.sync_modules")
    report, providers = site.call("test.module_report"), site.call("test.providers")
    assert {"own.hello", "test.ping"} <= set(report["functions"])
    assert {"own", "test"} <= set(report["modules"])
    assert (providers["mysite"], providers["test"]) == ("own", "test")


def test_reloading_finds_a_changed_module(site):
    site.write("states/_modules/own.py", "def version(): return 1")
    site.call("saltutil.sync_modules")
    ctx = site.context()
    assert ctx.call("own.version") == 1
    site.write("states/_modules/own.py", "def version(): return 22")
    site.call("saltutil.sync_modules")
    assert ctx.call("sys.reload_modules") is True
    assert ctx.call("own.version") == 22


def test_describing_a_users_returner(site):
    site.write("states/_returners/own.py", "def returner(ret, tries=3):\n    'Keep it.'")
    site.call("saltutil.sync_returners")
    spec = {"args": ["ret", "tries"], "defaults": [3], "varargs": None, "kwargs": None}
    assert site.call("sys.list_returners", "ow*") == ["own"]
    assert site.call("sys.list_returner_functions", "own") == ["own.returner"]
    assert site.call("sys.returner_doc", "own") == {"own.returner": "\n    Keep it.\n"}
    assert site.call("sys.returner_argspec", "own") == {"own.returner": spec}


def test_describing_states_and_runners(site):
    assert site.call("sys.state_argspec", "group.absent")["group.absent"]["args"][0] == "name"
    assert site.call("sys.runner_argspec", "jobs.lookup_jid")["jobs.lookup_jid"]["args"][0] == "jid"
    assert "salt-run manage.up" in site.call("sys.runner_doc", "manage.up")["manage.up"]


def test_every_function_has_an_example(site):
    docs = site.call("sys.doc", "test", "sys", "network", "saltutil.sync_*")
    docs |= site.call("sys.state_doc", "saltutil")
    assert "network.ping" in docs
    assert [name for name, text in docs.items() if "Example:" not in text] == []


def test_argspec(site):
    want = {"args": ["ip_addr", "netmask"], "defaults": [None], "varargs": None, "kwargs": None}
    assert site.call("sys.argspec", "network.calc_net") == {"network.calc_net": want}
    assert site.call("sys.argspec", "pillar.get")["pillar.get"]["defaults"][:2] == [None, False]


def test_providers_have_the_names_of_salts_files(site):
    site.configure(providers={"service": "systemd"}, grains={"os_family": "RedHat"})
    assert site.call("test.provider", "service") == "systemd_service"
    assert site.call("test.provider", "pkg") == "yumpkg"

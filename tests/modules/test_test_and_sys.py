import pytest


@pytest.mark.parametrize(
    ("function", "args", "want"),
    [
        ("test.false", (), False),
        ("test.echo", ([1],), [1]),
        ("test.arg", (1, "a"), {"args": [1, "a"], "kwargs": {}}),
        ("test.arg_type", (1,), {"args": ["<class 'int'>"], "kwargs": {}}),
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


def test_every_function_has_an_example(site):
    docs = site.call("sys.doc", "test", "sys", "network", "saltutil.sync_*")
    docs |= site.call("sys.state_doc", "saltutil")
    assert "network.ping" in docs
    assert [name for name, text in docs.items() if "Example:" not in text] == []


def test_argspec(site):
    want = {"args": ["ip_addr", "netmask"], "defaults": [None], "varargs": None, "kwargs": None}
    assert site.call("sys.argspec", "network.calc_net") == {"network.calc_net": want}


def test_providers_have_the_names_of_salts_files(site):
    site.configure(providers={"service": "systemd"}, grains={"os_family": "RedHat"})
    assert site.call("test.provider", "service") == "systemd_service"
    assert site.call("test.provider", "pkg") == "yumpkg"

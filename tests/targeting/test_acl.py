import pytest

from saltern.messages.jobs import Job
from saltern.targeting.acl import allows, permitted_targets
from saltern.targeting.expression import Facts

RULES = [
    "test.ping",
    "network.*",
    "(broken",
    {"@runner": [".*"]},
    {"web* and": [".*"]},
    {"N@web": ["pkg.*", {"service.restart": {"args": ["nginx|php"]}}]},
    {"A@role:db": "postgres.*"},
    {"file.copy": [{"args": [None, "/tmp/[a-z]+"]}, {"kwargs": {"dst": "/srv", "src": None}}]},
]
WEB, DB = Facts("web1", grains={"role": "db"}), Facts("db1", labels={"role": "db"})


def permits(rules, function, args, kwargs, minion, nodegroups=None):
    targets = permitted_targets(rules, Job(function, args, kwargs), nodegroups)
    return any(target.matches(minion) for target in targets)


@pytest.mark.parametrize(
    ("function", "args", "kwargs", "allowed"),
    [
        ("test.ping", [], {}, [WEB, DB]),
        ("test.ping_all", [], {}, []),
        ("network.arp", [], {}, [WEB, DB]),
        ("cmd.run", ["id"], {}, []),
        ("pkg.install", ["vim"], {}, [WEB]),
        ("postgres.version", [], {}, [DB]),
        ("service.restart", ["nginx"], {}, [WEB]),
        ("service.restart", ["nginx-other"], {}, []),
        ("service.restart", [], {"name": "sshd"}, []),
        ("file.copy", ["/a", "/tmp/b"], {}, [WEB, DB]),
        ("file.copy", ["/a", "/tmp/b/../../etc"], {}, []),
        ("file.copy", [], {"src": "/a", "dst": "/srv"}, [WEB, DB]),
        ("file.copy", [], {"dst": "/srv"}, []),
    ],
)
def test_who_may_be_called(function, args, kwargs, allowed):
    groups = {"web": "web*"}
    assert [m for m in (WEB, DB) if permits(RULES, function, args, kwargs, m, groups)] == allowed


@pytest.mark.parametrize(
    ("rule", "allowed"),
    [
        ("test.*", False),
        ({"web*": ["test\\..+"]}, False),
        ({"test.*": {"args": [None, None]}}, False),
        ("(?!cmd).*", False),
        (".*", True),
        ("test.cross_test", True),
        ("test\\.cross_test", True),
        ({"test.cross_test": {"args": ["cmd.run", None]}}, True),
    ],
)
def test_a_test_function_that_calls_any_other_must_be_named(rule, allowed):
    assert permits([rule], "test.cross_test", ["cmd.run", ["id"]], {}, WEB) == allowed


@pytest.mark.parametrize(
    "rule",
    [None, 7, {}, {"*": None}, {"*": []}, {"cmd.run": {"args": "id"}}, {"cmd.run": {"x": 1}}],
)
def test_a_rule_that_makes_no_sense_permits_nothing(rule):
    assert not permits([rule], "cmd.run", ["id"], {}, WEB)


FIXED = [{"cmd.run": {"args": [".*"], "kwargs": {"cwd": "/srv"}}}]


@pytest.mark.parametrize(
    "job",
    [
        Job("cmd.run", ["true"], {"cwd": "/srv", "env": {"BASH_ENV": "x"}}),
        Job("cmd.run", ["true"], {"cwd": "/srv", "cmd": "id"}),
        Job("cmd.run", ["true", "/"], {"cwd": "/srv"}),
        Job("cmd.run", ["runas=root"], {"cwd": "/srv"}),
        Job("cmd.run", [{"__kwarg__": True, "runas": "root"}], {"cwd": "/srv"}),
        Job("cmd.run", ["true"], {"cwd": "/srv"}, returners=["syslog"]),
    ],
)
def test_a_rule_that_lists_arguments_admits_no_others(job):
    assert allows(FIXED, Job("cmd.run", ["true"], {"cwd": "/srv"}))
    assert allows(["cmd.run"], job)
    assert not allows(FIXED, job)

import os

import pytest

from saltern.errors import CommandError, PillarError
from saltern.registry.context import JobInfo

MASK = "**********"


@pytest.fixture(autouse=True)
def _pillar(site):
    site.write("pillar/top.sls", "base: {'*': [a]}")
    site.write("pillar/a.sls", "db: {port: 5432, hosts: [a], user: ''}\ndsn: sdb://vault/x")


def test_items_renders_afresh_and_get_does_not(site):
    ctx = site.context()
    assert ctx.call("pillar.get", "db:port") == 5432
    site.write("pillar/a.sls", "db: {port: 1}")
    assert ctx.call("pillar.items") == {"db": {"port": 1}}
    assert ctx.call("pillar.get", "db:port") == 5432


@pytest.mark.parametrize("function", ["pillar.raw", "config.get", "config.option"])
def test_a_caller_cannot_change_pillar(site, function):
    ctx = site.context()
    ctx.call(function, "db")["hosts"].append("b")
    assert ctx.pillar["db"]["hosts"] == ["a"]


def test_only_the_jobs_own_function_is_masked(site):
    site.configure(pillar_mask_output=True)
    ctx = site.context()
    ctx.job = JobInfo(function="pillar.get")
    assert ctx.call("pillar.get", "db") == {"port": MASK, "hosts": [MASK], "user": ""}
    assert ctx.call("pillar.get", "db:port", unmask=True) == 5432
    ctx.job = JobInfo(function="state.apply")
    assert ctx.call("pillar.get", "db:port") == 5432


def test_missing_keys(site):
    site.configure(pillar_raise_on_missing=True)
    assert site.call("pillar.get", "nope", None) is None
    for function in ("pillar.get", "pillar.keys"):
        with pytest.raises(CommandError, match="not found: nope"):
            site.call(function, "nope")


def test_obfuscate_shows_types(site):
    shape = {"db": {"port": "<int>", "hosts": ["<str>"], "user": "<str>"}}
    assert site.call("pillar.obfuscate", "db") == shape


def test_config_get_needs_pillar_only_for_what_the_config_lacks(site):
    site.write("pillar/a.sls", "{{ broken")
    assert site.call("config.get", "file_client") == "local"
    with pytest.raises(PillarError):
        site.call("config.get", "db", "a default must not hide the fault")


def test_the_user_setting_defaults_to_whoever_runs(site):
    assert site.call("user.info", site.call("config.get", "user"))["uid"] == os.geteuid()
    site.configure(user="salt")
    assert site.call("config.get", "user") == "salt"


def test_an_sdb_address_is_not_passed_off_as_its_value(site):
    with pytest.raises(CommandError, match="SDB"):
        site.call("config.get", "dsn")

import os

import pytest

from saltern.errors import CommandError


def test_the_environment(site, monkeypatch):
    monkeypatch.setenv("SDB_TEST", "s3cret")
    site.configure(osenv={"driver": "env"}, password="sdb://osenv/SDB_TEST")
    assert site.call("config.get", "password") == "s3cret"
    assert site.call("config.get", "missing", "sdb://osenv/SDB_TEST") == "s3cret"
    assert site.call("sdb.set", "sdb://osenv/SDB_TEST", "other") == "s3cret"
    assert site.call("sdb.get", "sdb://osenv/SDB_UNSET") is None


def test_yaml_files_by_a_profile_in_pillar(site):
    site.write("work/a.yaml", "db: {user: app, password: old}")
    site.write("work/b.yaml", "db: {password: new}")
    site.write("pillar/top.sls", "base: {'*': [a]}")
    site.write(
        "pillar/a.sls",
        "local: {driver: yaml, files: [@WORK@/a.yaml, @WORK@/b.yaml]}".replace(
            "@WORK@", str(site.work)
        ),
    )
    assert site.call("sdb.get", "sdb://local/db") == {"user": "app", "password": "new"}
    assert site.call("sdb.get", "sdb://local/db:user") == "app"
    with pytest.raises(CommandError, match="only reads"):
        site.call("sdb.set", "sdb://local/x", "y")


def test_addresses_that_lead_nowhere(site):
    site.configure(safe={"driver": "vault"})
    assert site.call("sdb.get", "sdb://unknown/x") == "sdb://unknown/x"
    with pytest.raises(CommandError, match="unknown"):
        site.call("sdb.get", "sdb://unknown/x", strict=True)
    with pytest.raises(CommandError, match="driver 'vault'"):
        site.call("sdb.get", "sdb://safe/x")


def test_a_random_value_is_set_only_once(site, monkeypatch):
    monkeypatch.setattr("os.environ", {**os.environ, "SDB_TEST": "s3cret"})
    site.configure(osenv={"driver": "env"})
    assert site.call("sdb.get_or_set_hash", "sdb://osenv/SDB_TEST") == "s3cret"
    assert site.call("sdb.get_or_set_hash", "sdb://osenv/SDB_NEW", 4, "a") == "aaaa"
    assert site.call("sdb.get_or_set_hash", "sdb://osenv/SDB_NEW", 4, "b") == "aaaa"

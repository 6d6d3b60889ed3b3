from concurrent.futures import ThreadPoolExecutor

import pytest

from saltern.errors import ArgumentError, ConfigError


def test_a_write_shows_at_once_and_lasts(site):
    ctx = site.context()
    ctx.call("grains.set", "site|url", "http://a", delimiter="|")
    assert ctx.grains["site"] == site.call("grains.get", "site") == {"url": "http://a"}


def test_jobs_that_append_at_once_lose_nothing(site):
    site.write("conf/grains", "roles: []")
    jobs = [site.context() for _ in range(8)]
    assert [job.grains["roles"] for job in jobs] == [[]] * 8
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: jobs[n].call("grains.append", "roles", n), range(8)))
    assert sorted(site.call("grains.get", "roles")) == list(range(8))


def test_a_broken_grains_file_is_not_overwritten(site):
    file = site.write("conf/grains", "roles: [web")
    with pytest.raises(ConfigError, match="grains"):
        site.call("grains.setval", "a", 1)
    assert file.read_text() == "roles: [web"


def test_a_key_that_is_a_number_is_not_doubled(site):
    site.write("conf/grains", "ports: {80: a}")
    assert site.call("grains.set", "ports:80", "b")["changes"] == {"ports": {80: "b"}}


def test_a_write_that_the_config_overrides_gets_a_warning(site, caplog):
    site.configure(grains={"tier": "gold"})
    site.call("grains.setval", "tier", "tin")
    assert "config sets the grain 'tier'" in caplog.text


def test_filter_by_merges_in_place(site):
    choices = {"web*": {"a": 1}}
    assert site.call("grains.filter_by", choices, "id", merge={"b": 2}) is choices["web*"]
    assert choices == {"web*": {"a": 1, "b": 2}}
    with pytest.raises(ArgumentError, match="dictionaries"):
        site.call("grains.filter_by", choices, "id", merge="text")


def test_the_names_of_grains_are_listed_in_order(site):
    site.configure(grains={"zone": 1, "area": 2})
    assert [name for name in site.call("grains.ls") if name in ("zone", "os", "area")] == [
        "area",
        "os",
        "zone",
    ]

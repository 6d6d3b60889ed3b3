import asyncio
import json
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saltern.config.proxy import ProxyConfig, load_proxy
from saltern.errors import ArgumentError, CommandError, ConfigError
from saltern.modules.net.candidate import revert_seconds
from saltern.proxy.faults import state_after
from saltern.proxy.guard import why_refused
from saltern.proxy.settings import read_settings
from saltern.proxy.status import pause_after
from saltern.proxy.threads import Slots, in_thread
from saltern.proxy.types.base import library

CONFIG = ProxyConfig(id="r1")
FAILURES, CHANCES = st.integers(0, 10**6), st.floats(0, 1, exclude_max=True)


@given(FAILURES, CHANCES)
def test_a_device_that_is_down_is_tried_within_the_cap(failures, chance):
    assert 0.5 <= pause_after("down", failures, CONFIG, chance) < CONFIG.proxy_backoff_max


@given(FAILURES, CHANCES)
def test_a_refused_login_is_never_repeated_early(failures, chance):
    assert 900 <= pause_after("auth_failed", failures, CONFIG, chance) <= 5 * 3600


def test_a_refused_login_is_recognised_under_another_error():
    class AuthenticationException(Exception):
        pass

    wrapped = ConnectionError("Cannot connect")
    assert state_after(wrapped) == "down"
    wrapped.__context__ = AuthenticationException()
    assert state_after(wrapped) == "auth_failed"


@pytest.mark.parametrize(
    ("values", "named"),
    [
        (None, "no 'proxy' key"),
        ("napalm", "'proxy' must be"),
        ({"driver": "ios"}, "proxy:proxytype"),
        ({"proxytype": "../x"}, "proxy:proxytype"),
        ({"proxytype": "dummy", "timeout": "soon"}, "proxy:timeout"),
        ({"proxytype": "dummy", "always_alive": "no"}, "proxy:always_alive"),
        ({"proxytype": "deltaproxy", "ids": "r2"}, "proxy:ids"),
    ],
)
def test_bad_settings_are_named(values, named):
    with pytest.raises(ConfigError, match=named):
        read_settings(values, CONFIG)


def test_every_password_is_hidden_in_an_error_however_short():
    values = {"proxytype": "napalm", "passwd": "abc", "optional_args": {"secret": 12345678}}
    hidden = read_settings(values, CONFIG).hide_secrets("'abc' and 12345678 failed on abcd")
    assert hidden == "'**********' and ********** failed on abcd"


def test_a_missing_library_says_how_to_get_it():
    with pytest.raises(ConfigError, match=r"pip install '\.\[devices\]'"):
        library("napalm_that_is_not_installed")


@pytest.mark.parametrize(
    ("kind", "name", "allowed", "is_refused"),
    [
        ("modules", "net.facts", [], False),
        ("modules", "cp.get_file_str", [], False),
        ("modules", "cp.get_file", [], True),
        ("modules", "hashutil.base64_decodefile", [], True),
        ("modules", "system.reboot", ["cmd.*"], True),
        ("modules", "cmd.run", ["cmd.*"], False),
        ("modules", "environ.setval", ["*"], True),
        ("modules", "net.commit", [], False),
        ("modules", "grains.setval", [], False),
        ("modules", "file.basename", [], False),
        ("modules", "pkg.version", [], True),
        ("modules", "environ.items", [], True),
        ("modules", "own.function", [], False),
        ("runners", "jobs.active", [], False),
        ("states", "module.run", [], False),
        ("states", "file.managed", [], True),
        ("states", "netconfig.managed", [], False),
    ],
)
def test_host_functions_need_leave(kind, name, allowed, is_refused):
    assert bool(why_refused(kind, name, allowed)) is is_refused


@pytest.mark.parametrize(("text", "seconds"), [(5, 300), ("5m", 300), ("1h30m", 5400), ("90s", 90)])
def test_revert_in(text, seconds):
    assert revert_seconds(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", 0, -5, True])
def test_a_bad_revert_in_is_never_taken_for_none(text):
    with pytest.raises(ArgumentError):
        revert_seconds(text)


def test_device_functions_say_that_they_need_a_proxy(site):
    with pytest.raises(CommandError, match="only on a proxy minion"):
        site.call("net.facts")


def test_a_member_has_its_own_folders_and_never_the_shared_device(site):
    shared = {"root_dir": str(site.root), "proxy": {"proxytype": "napalm", "host": "first"}}
    site.write("conf/proxy", json.dumps(shared))
    site.write("conf/proxy.d/r3/own.conf", "{proxy: {proxytype: dummy}, grains: {rack: 3}}")
    first = load_proxy(str(site.config_dir), "r1")
    plain, own = (load_proxy(str(site.config_dir), name, is_member=True) for name in ("r2", "r3"))
    assert (first.proxy["host"], plain.proxy, own.proxy) == ("first", {}, {"proxytype": "dummy"})
    assert (plain.grains, own.grains) == ({}, {"rack": 3})
    for folder in ("pki_dir", "cachedir", "extension_modules", "pidfile", "own_dir"):
        assert len({getattr(each, folder) for each in (first, plain, own)}) == 3


def test_seats_bound_work_but_one_that_overstays_frees_its_own():
    async def scenario():
        slots, order, never = Slots(1), [], asyncio.Event()

        async def work(name, timeout, body):
            async with slots.taken(timeout):
                order.append(f"{name} in")
                await body()
                order.append(f"{name} out")

        hung = asyncio.create_task(work("hung", 0.01, never.wait))
        await asyncio.gather(*(work(name, 60, lambda: asyncio.sleep(0)) for name in "ab"))
        hung.cancel()
        return order

    assert asyncio.run(scenario()) == ["hung in", "a in", "a out", "b in", "b out"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can unshare them")
def test_a_thread_keeps_its_folder_and_umask_to_itself(tmp_path):
    async def wander():
        await in_thread(lambda: (os.chdir(tmp_path), os.umask(0o777)), "wanderer")

    if os.system("unshare true 2>/dev/null"):
        pytest.skip("this sandbox forbids unshare")
    before = os.getcwd()
    asyncio.run(wander())
    assert (os.getcwd(), os.umask(0o022)) == (before, 0o022)

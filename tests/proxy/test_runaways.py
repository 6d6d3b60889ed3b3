"""Work that would never end, in the threads of a proxy."""

import asyncio
import contextlib
import copy
import errno
import re
import threading
from types import SimpleNamespace

import pytest

from saltern.config.proxy import ProxyConfig
from saltern.errors import RenderError, TimeLimitError
from saltern.messages.jobs import Job
from saltern.proxy import regular_expressions
from saltern.proxy.executor import ThreadExecutor
from saltern.proxy.threads import Slots, in_thread
from saltern.render.filters import text

SLOW = "(a|aa)+$", "a" * 99 + "!"


@pytest.fixture
def limited(monkeypatch):
    for name in regular_expressions._FLAGS_AT:
        monkeypatch.setattr(re, name, getattr(re, name))  # so that it is put back
    monkeypatch.setattr(regular_expressions, "TIMEOUT", 0.05)
    regular_expressions.limit_regular_expressions()


def in_a_job(work):
    async def wait():
        return await in_thread(work, "device")

    return asyncio.run(wait())


def as_users_code(code):
    return lambda: eval(code, {"__salt__": {}, "re": re, "copy": copy, "SLOW": SLOW})


@pytest.mark.parametrize(
    "work",
    [
        lambda: text.regex_match(SLOW[1], SLOW[0]),
        lambda: text.regex_replace(SLOW[1], SLOW[0], ""),
        lambda: text.check_whitelist_blacklist(SLOW[1], SLOW[0]),
        as_users_code("re.search(*SLOW)"),
        as_users_code("re.compile(SLOW[0]).findall(SLOW[1])"),
    ],
)
def test_a_backtracking_pattern_is_stopped(limited, work):
    with pytest.raises(TimeLimitError, match="takes too long"):
        in_a_job(work)


def test_a_filter_is_limited_outside_a_proxy_too():
    with pytest.raises(TimeLimitError, match="takes too long"):
        text.regex_search(SLOW[1], SLOW[0])


@pytest.mark.parametrize(
    "code",
    [
        r"re.sub('(A)', r'\1\1', 'aaa', count=2, flags=re.I)",
        r"re.subn('A', lambda m: m[0] * 2, 'aaa', 1, re.I)",
        r"re.split(r'\W', 'aé b c', 1, re.A)",
        r"re.findall(rb'(?m)^\d+', b'1\n22')",
        r"[m.span() for m in re.finditer('.', 'a\n', re.S)]",
        r"re.match(re.compile('(?P<x>a) b', re.X), 'ab').groupdict()",
        r"copy.deepcopy(re.compile('a', re.I)).search('bA', 1).start()",
        r"isinstance(p := re.compile('a', re.I), re.Pattern), p.pattern, p.flags",
    ],
)
def test_limited_patterns_give_what_re_gives(limited, code):
    assert in_a_job(as_users_code(code)) == as_users_code(code)()


def test_an_abandoned_loop_ends_even_if_it_catches_errors():
    ended = threading.Event()

    def spin():
        try:
            while True:
                with contextlib.suppress(Exception):
                    sum(range(100))
        finally:
            ended.set()

    async def abandon():
        in_thread(spin, "device", interruptible=True).cancel()
        return await asyncio.to_thread(ended.wait, 30)

    assert asyncio.run(abandon())


def test_a_job_that_breaks_outside_its_function_ends_with_the_cause():
    def new_node(*_):
        raise OSError(errno.EMFILE, "")

    async def run():
        session = SimpleNamespace(settings=None)
        executor = ThreadExecutor(ProxyConfig(), session, new_node, Slots(1), Slots(1))
        async with executor.run(SimpleNamespace(job=Job("test.arg"), is_internal=False)) as outcome:
            return outcome.result

    result = asyncio.run(run())
    assert result.state == "interrupted" and "Too many open files" in result.cause


@pytest.mark.parametrize("huge", ["9 ** (9 ** 9)", "'a' * 10 ** 12", "range(10 ** 12) | sum"])
def test_a_template_cannot_ask_for_a_huge_value(site, huge):
    def render(expression):
        return site.call("slsutil.renderer", string=f"{{{{ {expression} }}}}")

    assert render("[2 ** 64, 'ab' * 2, 2 * [0], 1.5 * 2]") == [2**64, "abab", [0, 0], 3.0]
    with pytest.raises(RenderError, match=r"too (large|big)"):
        render(huge)

"""Checking what a web server answers."""

from typing import Any

from saltern.engine.logins import conceal_logins
from saltern.host.logins import hide_logins
from saltern.modules.http.check import Expectation
from saltern.modules.http.sending import UNSUPPORTED, Request
from saltern.ops import Call
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.types import Duration


class Probe(ArgumentGroup, frozen=True, kw_only=True):
    request_interval: Duration = 1
    test_url: str | None = None
    headers: bool = False
    decode: bool = False
    decode_type: str = "auto"
    raise_error: bool = True
    text: bool = True  # it is always given


@state("http.query", unsupported=UNSUPPORTED)
def query(
    ctx: ReadContext,
    name: str,
    expected: Expectation,
    request: Request,
    probe: Probe,
    wait_for: Duration = 0,
) -> Plan:
    """Request the URL `name`, and succeed if the body holds `match` and the status is `status`.

    `match_type` and `status_type` may be `pcre`, and `status` a list. `wait_for` is how many
    seconds to keep trying. A dry run sends nothing, unless there is a `test_url` to send it to.
    It takes the arguments of the function http.query.

    Example:
        http://localhost:8080/health:
          http.query:
            - status: 200
            - match: ready
    """
    conceal_logins(ctx, name)
    expected.validate()
    keywords = expected.given() | request.given() | probe.given()
    keywords.pop("test_url", None)

    def check(url: str, seconds: float) -> Call:
        call = Call.of("http.check", wait_for=seconds)
        return call.with_secrets(ctx.contents, url=url, **keywords)

    op, done = check(name, wait_for), _checked()
    if probe.test_url:
        preview, predicted = check(probe.test_url, 0), _tested(hide_logins(probe.test_url))
        return Plan([Step(op=op, preview=preview, predicted=predicted, done=done)])
    unsent = Change(f"{hide_logins(name)} would be requested (TEST MODE)", extra={"data": {}})
    return Plan([Step(op=op, predicted=unsent, done=done)])


@state("http.wait_for_successful_query", unsupported=UNSUPPORTED)
def wait_for_successful_query(
    ctx: ReadContext,
    name: str,
    expected: Expectation,
    request: Request,
    probe: Probe,
    wait_for: Duration = 300,
) -> Plan:
    """Do as http.query, every `request_interval` seconds until it succeeds or `wait_for` is up.

    Example:
        http://localhost:8080/health:
          http.wait_for_successful_query:
            - status: 200
            - wait_for: 60
    """
    return query(ctx, name, expected, request, probe, wait_for)


@reporter
def _checked(ctx: ReadContext, checked: Any) -> Change:
    return Change(checked["comment"], result=checked["result"], extra={"data": checked["data"]})


@reporter
def _tested(ctx: ReadContext, checked: Any, test_url: str) -> Change:
    comment = f"{checked['comment']} (TEST MODE, TEST URL WAS: {test_url})"
    return Change(comment, extra={"data": checked["data"]})

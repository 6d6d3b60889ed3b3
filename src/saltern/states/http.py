"""Checking what a web server answers."""

import re
from typing import Any

from saltern.dialect.values import as_list
from saltern.engine.logins import conceal_logins
from saltern.errors import ArgumentError
from saltern.host.handover import hide_logins
from saltern.modules.http import query as functions
from saltern.modules.http.sending import UNSUPPORTED, Request
from saltern.registry import ArgumentGroup, Context, Outcome, state
from saltern.registry.legacy import Opaque

Verdict = tuple[bool, str]


class Expectation(ArgumentGroup, frozen=True, kw_only=True):
    match: str | None = None
    match_type: str = "string"
    status: Any = None
    status_type: str = "string"

    def judge(self, data: dict[str, Any]) -> list[Verdict]:
        verdicts = []
        if self.match is not None:
            body = data.get("body", "")
            text = body.decode(errors="replace") if isinstance(body, bytes) else body
            verdicts.append(self._judge_text(self.match, text))
        if self.status is not None:
            verdicts.append(self._judge_status(str(data.get("status", ""))))
        return verdicts

    def _judge_text(self, match: str, text: str) -> Verdict:
        if self.match_type == "pcre":
            return _verdict(_search(match, text), f'Match pattern "{match}"')
        if self.match_type == "string":
            return _verdict(match in text, f'Match text "{match}"')
        raise ArgumentError("'match_type' must be string or pcre")

    def _judge_status(self, status: str) -> Verdict:
        if self.status_type == "pcre":
            return _verdict(_search(str(self.status), status), f'Status pattern "{self.status}"')
        if self.status_type not in ("string", "list"):
            raise ArgumentError("'status_type' must be string, list or pcre")
        if status in map(str, as_list(self.status)):
            return _verdict(True, f"Status {status}")
        if isinstance(self.status, list):
            return False, f"Statuses {self.status} were not found."
        return _verdict(False, f"Status {self.status}")


class Probe(ArgumentGroup, frozen=True, kw_only=True):
    request_interval: float = 1
    test_url: str | None = None
    headers: bool = False
    decode: bool = False
    decode_type: str = "auto"
    raise_error: bool = True
    text: bool = True  # it is always given


@state("http.query", unsupported=UNSUPPORTED)
def query(
    ctx: Context,
    name: str,
    expected: Expectation,
    request: Request,
    probe: Probe,
    wait_for: float = 0,
) -> Opaque:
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
    if not expected.judge({}):  # which also finds a bad pattern before anything is sent
        raise ArgumentError("Either match text (match) or a status code (status) is required.")
    parts = functions.Parts(
        status=True,
        headers=probe.headers,
        text=True,
        decode=probe.decode,
        decode_type=probe.decode_type,
        raise_error=probe.raise_error,
    )

    def attempt(url: str) -> Outcome:
        data = functions.query(ctx, url, request, parts)
        verdicts = expected.judge(data)
        is_met = all(found for found, _ in verdicts)
        reason = [f"({data['error']})"] if not is_met and "error" in data else []
        comment = " ".join([*(words for _, words in verdicts), *reason])
        return Outcome(is_met, comment, extra={"data": data})

    def run(dry_run: bool) -> Outcome:
        if not dry_run:
            return functions.repeat_until(
                lambda: attempt(name), lambda o: bool(o.result), wait_for, probe.request_interval
            )
        if not probe.test_url:
            comment = f"{hide_logins(name)} would be requested (TEST MODE)"
            return Outcome(None, comment, extra={"data": {}})
        outcome = attempt(probe.test_url)
        outcome.result = None
        outcome.comment += f" (TEST MODE, TEST URL WAS: {hide_logins(probe.test_url)})"
        return outcome

    return Opaque(run)


@state("http.wait_for_successful_query", unsupported=UNSUPPORTED)
def wait_for_successful_query(
    ctx: Context,
    name: str,
    expected: Expectation,
    request: Request,
    probe: Probe,
    wait_for: float = 300,
) -> Opaque:
    """Do as http.query, every `request_interval` seconds until it succeeds or `wait_for` is up.

    Example:
        http://localhost:8080/health:
          http.wait_for_successful_query:
            - status: 200
            - wait_for: 60
    """
    return query(ctx, name, expected, request, probe, wait_for)


def _verdict(found: bool, subject: str) -> Verdict:
    return found, f"{subject} was {'found' if found else 'not found'}."


def _search(pattern: str, text: str) -> bool:
    try:
        return re.search(pattern, text) is not None
    except re.error as error:
        raise ArgumentError(f"'{pattern}' is not a regular expression: {error}") from None

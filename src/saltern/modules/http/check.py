"""Checking what a web server answers."""

import re
from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.http.query import repeat_until
from saltern.registry import ArgumentGroup, Context, execution
from saltern.registry.types import Duration

Finding = tuple[bool, str]


class Expectation(ArgumentGroup, frozen=True, kw_only=True):
    match: str | None = None
    match_type: str = "string"
    status: Any = None
    status_type: str = "string"

    def validate(self) -> None:
        if not self.compare({}):  # which also finds a bad pattern
            raise ArgumentError("Either match text (match) or a status code (status) is required.")

    def compare(self, data: dict[str, Any]) -> list[Finding]:
        findings = []
        if self.match is not None:
            body = data.get("body", data.get("text", ""))
            text = body.decode(errors="replace") if isinstance(body, bytes) else body
            findings.append(self._compare_text(self.match, text))
        if self.status is not None:
            findings.append(self._compare_status(str(data.get("status", ""))))
        return findings

    def _compare_text(self, match: str, text: str) -> Finding:
        if self.match_type == "pcre":
            return _finding(_search(match, text), f'Match pattern "{match}"')
        if self.match_type == "string":
            return _finding(match in text, f'Match text "{match}"')
        raise ArgumentError("'match_type' must be string or pcre")

    def _compare_status(self, status: str) -> Finding:
        if self.status_type == "pcre":
            return _finding(_search(str(self.status), status), f'Status pattern "{self.status}"')
        if self.status_type not in ("string", "list"):
            raise ArgumentError("'status_type' must be string, list or pcre")
        if not isinstance(self.status, list):
            return _finding(status == str(self.status), f"Status {self.status}")
        if status in map(str, self.status):
            return _finding(True, f"Status {status}")
        return False, f"Statuses {self.status} were not found."


@execution("http.check", effect="writes")
def check(
    ctx: Context,
    url: str,
    *,
    expected: Expectation,
    wait_for: Duration = 0,
    request_interval: Duration = 1,
    **request: Any,
) -> dict[str, Any]:
    """Tell whether the body at `url` holds `match` and its status is `status`.

    It gives a `result`, a `comment` and the last response as `data`. `match_type` and
    `status_type` may be `pcre`, and `status` a list. `wait_for` is how many seconds to keep
    trying. Further keywords are those of http.query.

    Example: salt '*' http.check http://localhost:8080/health status=200 match=ready wait_for=60
    """
    expected.validate()

    def attempt() -> dict[str, Any]:
        data = ctx.call_internal("http.query", url, **request | {"status": True, "text": True})
        findings = expected.compare(data)
        is_met = all(found for found, _ in findings)
        reason = [f"({data['error']})"] if not is_met and "error" in data else []
        comment = " ".join([*(words for _, words in findings), *reason])
        return {"result": is_met, "comment": comment, "data": data}

    return repeat_until(attempt, lambda checked: checked["result"], wait_for, request_interval)


def _finding(found: bool, subject: str) -> Finding:
    return found, f"{subject} was {'found' if found else 'not found'}."


def _search(pattern: str, text: str) -> bool:
    try:
        return re.search(pattern, text) is not None
    except re.error as error:
        raise ArgumentError(f"'{pattern}' is not a regular expression: {error}") from None

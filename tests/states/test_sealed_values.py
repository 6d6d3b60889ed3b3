"""Values that may be secret reach the host, but never stand in a plan."""

import pytest
from msgspec import json

from saltern.registry import Plan

SECRET = "hunter2"


@pytest.mark.parametrize(
    ("function", "name", "arguments"),
    [
        ("cmd.run", "true", {"stdin": SECRET, "env": {"A": SECRET}, "password": SECRET}),
        ("cmd.script", "salt://a.sh", {"args": SECRET, "defaults": {"a": SECRET}}),
        ("environ.setenv", "TOKEN", {"value": SECRET}),
        ("event.send", "tag", {"data": {"a": SECRET}, "more": SECRET}),
        ("grains.present", "token", {"value": SECRET}),
        ("grains.list_present", "tokens", {"value": [SECRET, "b"]}),
        ("schedule.present", "s", {"function": "test.echo", "job_args": [SECRET], "hours": 1}),
        ("loop.until_no_eval", "test.echo", {"args": [SECRET], "expected": SECRET}),
        ("http.query", f"http://a:{SECRET}@127.0.0.1/", {"status": 200, "password": SECRET}),
        ("netconfig.managed", "snmp", {"template_source": SECRET, "community": SECRET}),
    ],
)
def test_a_plan_is_data_without_secrets(site, function, name, arguments):
    ctx = site.context()
    plan = ctx.function(function, "states").call(ctx, [name], arguments)
    stored = json.encode(plan)
    assert plan.steps and SECRET.encode() not in stored
    assert json.decode(stored, type=Plan) == plan

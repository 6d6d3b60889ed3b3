"""A rollout's page in a real browser."""

import pytest
from playwright.sync_api import expect
from support.api import start_api
from support.browser import browser, button, cut_off, log_in, page, section, serious_faults  # noqa: F401
from support.driving import Latch
from support.fleet import write
from support.rollouts import add_host, contents, write_tree

# ruff: noqa: F811 - fixtures are used by name
pytestmark = pytest.mark.system

HOSTS = ["web1", "web2"]
CHECK = """
wait: {cmd.run: [name: '%s']}
<b>well</b>: test.{{ 'fail' if grains.id == 'web2' else 'succeed' }}_without_changes
"""


def test_a_rollout_is_paused_resumed_read_and_undone(fleet, page):
    api, latch = start_api(fleet), Latch(fleet.root)
    write_tree(api.master, port=81)
    api.master.write_state("health.sls", CHECK % latch.command)
    for name in HOSTS:
        add_host(fleet, name, api.master)
        write(fleet.root / name / "app.conf", "old")
    api.master.wait_for(HOSTS)
    started = api.master.run("rollout.start", "web*", "waves=1,1", "check=health", "wait=False")
    latch.await_starts()

    log_in(page, api, at="rollouts")
    page.get_by_role("link", name=started.data["id"]).click()
    button(page, "Pause").click()
    expect(page.get_by_text("Paused by admin.")).to_be_visible()
    latch.release()
    expect(section(page, "Wave 1")).to_contain_text("Healthy")
    assert contents(fleet, HOSTS) == ["81/one", "old"]

    button(page, "Resume").click()
    button(page, "Resume the rollout").click()
    expect(page.get_by_role("alert")).to_contain_text("web2: The check failed: <b>well</b>")
    expect(section(page, "Wave 2")).to_contain_text("Failed")
    assert (serious_faults(page), cut_off(page)) == ([], [])

    button(page, "Undo").click()
    button(page, "Undo the rollout").click()
    expect(section(page, "Status")).to_contain_text("2 undone")
    assert contents(fleet, HOSTS) == ["old", "old"]

"""Reading and approving a plan in a real browser."""

import pytest
from playwright.sync_api import expect
from support.api import start_api
from support.browser import browser, button, log_in, page, section, serious_faults  # noqa: F401
from support.fleet import read

# ruff: noqa: F811 - fixtures are used by name
pytestmark = [pytest.mark.system, pytest.mark.no_second_run("a plan is applied once")]

SLS = """
conf: {file.managed: [name: @ROOT@/app.conf, contents: '<b>port 81</b>']}
reload: {cmd.run: [name: 'true', onchanges: [conf]]}
"""


def test_a_plan_is_read_checked_and_applied(fleet, page):
    api = start_api(fleet)
    api.master.write_state("app.sls", SLS.replace("@ROOT@", str(fleet.root)))
    fleet.minion("web1", api.master)
    api.master.wait_for(["web1"])
    api.master.salt("web1", "state.plan", "app")
    api.master.write_state("app.sls", "")

    log_in(page, api, at="plans")
    page.get_by_role("link", name="state.plan app").click()
    shown = section(page, "The plan for 1 host")
    expect(shown).to_contain_text("+<b>port 81</b>")
    expect(shown).to_contain_text("It depends on what 'conf' does first")
    assert not serious_faults(page)

    button(page, "Check that it is current").click()
    expect(page.get_by_text("2 would change")).to_be_visible()
    assert not read(fleet.root / "app.conf")
    page.go_back()
    button(page, "Apply on 1 host").click()
    button(page, "Apply now").click()
    expect(page.get_by_text("2 changed")).to_be_visible()
    assert read(fleet.root / "app.conf") == "<b>port 81</b>\n"

    page.go_back()
    expect(section(page, "Applied on 1 host")).to_contain_text("admin")
    expect(button(page, "Apply")).to_be_disabled()

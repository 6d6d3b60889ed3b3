"""The console in a real browser, in front of a real fleet."""

import re
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.api import start_api
from support.browser import browser, log_in, page  # noqa: F401 - fixtures
from support.fleet import Daemon, Fleet, poll, read, write

from saltern.client.master import MasterClient
from saltern.config import load_master
from saltern.messages.access import IssueTicket

# ruff: noqa: F811 - fixtures are used by name
pytestmark = pytest.mark.system

MARKUP = "<b id=bold>not bold</b><img src=missing>"
MINIONS = ["web1", "web2", "db1"]


@pytest.fixture(scope="module")
def api():
    with Fleet(Path(sys.executable).parent, {"recon_default": 200, "recon_max": 1000}) as fleet:
        signed = write(fleet.root / "master/autosign", "web*\ndb*\nswarm*\n")
        config = {"auto_accept": False, "autosign_file": str(signed)}
        api = start_api(fleet, config)
        for name in MINIONS:
            fleet.minion(name, api.master, {"grains": {"role": MARKUP}})
        api.master.wait_for(MINIONS)
        yield api


def test_logging_in_and_out(api, page):
    log_in(page, api, password="wrong", at="jobs")
    expect(page.get_by_role("alert")).to_be_visible()

    log_in(page, api, at="jobs")
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Logged in as admin")).to_be_visible()
    assert page.evaluate("document.cookie") == ""

    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()
    assert page.request.get(f"{api.url}/console/data/fleet").status == 401


def test_a_session_that_ends_leads_back_to_the_login(api, page):
    log_in(page, api)
    expect(page.get_by_role("link", name="db1").first).to_be_visible()
    page.context.clear_cookies()

    page.get_by_role("link", name="Jobs").click()

    expect(page.get_by_text("Your session has ended")).to_be_visible()


def test_a_one_time_login_to_an_empty_fleet_under_a_prefix(fleet, page):
    api = start_api(fleet, {"external_auth": {"ticket": {"ada": [".*"]}}}, {"root_prefix": "/salt"})
    code = MasterClient(load_master(str(api.master.config_dir))).ask(IssueTicket("ada"))
    address = f"{api.url}/salt/#/ticket?user=ada&code={code}"

    page.goto(address)
    expect(page.get_by_text("No hosts yet")).to_be_visible()
    assert code not in page.url

    page.context.clear_cookies()
    page.goto(address)
    expect(page.get_by_text("That one-time login has been used")).to_be_visible()


def test_a_job_fills_in_as_its_hosts_answer(api, page, tmp_path):
    wait = f"until test -e {tmp_path}/{{{{ grains.id }}}}; do sleep 0.1; done; echo let go"
    started = api.master.salt("--async", "web*", "cmd.run", wait, "template=jinja")
    log_in(page, api, at=f"job?id={started.stdout.split()[-1]}")
    progress = page.get_by_role("status")
    expect(progress).to_contain_text("2 running")

    (tmp_path / "web2").touch()
    expect(progress).to_contain_text("1 running1 succeeded")
    page.locator("summary", has_text="web2").click()
    (tmp_path / "web1").touch()

    expect(progress).to_contain_text("2 succeeded")
    expect(page.locator("details[open] pre")).to_have_text("let go")


def test_a_dry_run_with_its_diff_comes_before_a_real_one(api, page, tmp_path):
    file = write(tmp_path / "motd", "old\n")
    log_in(page, api, at="run")
    page.get_by_label("Target").fill("db*")
    page.get_by_label("Function").fill("state.single")
    page.get_by_label("Arguments").fill(f"file.managed {file} contents=new")
    expect(page.get_by_role("link", name="db1")).to_be_visible()
    for_real = page.get_by_role("button", name="Run on 1 host")
    expect(for_real).to_be_disabled()

    page.keyboard.press("Enter")
    expect(page.locator(".diff")).to_contain_text("-old+new")
    assert read(file) == "old\n"

    for_real.click()
    page.get_by_role("button", name="Run now").click()
    expect(page).to_have_url(re.compile("#/job"))
    expect(page.get_by_text("1 state: 1 changed")).to_be_visible()
    expect(page.get_by_role("heading", name="Slowest states")).to_be_visible()
    assert read(file) == "new\n"


def test_a_long_command_leaves_room_for_the_other_columns(api, page):
    api.master.salt("-L", ",".join(MINIONS * 20), "test.echo", "long " * 60)
    log_in(page, api, at="jobs")

    expect(page.get_by_role("columnheader", name="Started")).to_be_in_viewport(ratio=1)


def test_accepting_a_key_by_keyboard(api, page):
    log_in(page, api, at="keys")
    expect(page.get_by_text("No key is waiting")).to_be_visible()
    newcomer = api.master.fleet.minion("newcomer", api.master)

    page.get_by_role("button", name="Accept newcomer").press("Enter")
    fingerprint = newcomer.call("--local", "key.finger").data["local"]
    expect(page.get_by_role("dialog")).to_contain_text(fingerprint)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")

    expect(page.get_by_text("Accepted the key of newcomer.")).to_be_visible()
    expect(page.get_by_text("No key is waiting")).to_be_visible()
    api.master.wait_for(["newcomer"])


def test_markup_from_a_minion_stays_text(api, page):
    def assert_is_text(place):
        expect(place).to_contain_text(MARKUP)
        assert page.locator("#bold, main img").count() == 0

    api.master.write_state("top.sls", "base: {web2: [odd]}")
    api.master.write_state("odd.sls", f"'{MARKUP}': {{test.fail_with_changes: []}}")
    log_in(page, api, at="events")
    expect(page.get_by_role("status")).to_have_text("Live")
    api.master.salt("web2", "state.apply")
    page.locator("summary", has_text="/ret/web2").click()
    assert_is_text(page.locator("details[open] pre"))

    page.get_by_role("link", name="Fleet").click()
    assert_is_text(page.locator(".cause pre"))
    page.get_by_role("link", name="Open job").click()
    assert_is_text(page.locator(".state strong"))
    page.get_by_role("link", name="web2").first.click()
    assert_is_text(page.locator("section", has=page.get_by_role("heading", name="Grains")))


def test_a_large_fleet_is_a_grid_that_the_keyboard_can_walk(api, page):
    fleet, door = api.master.fleet, f"127.0.0.1:{api.master.ret_port}"
    argv = [str(fleet.bin_dir / "saltern"), "swarm", "--master", door, "--count", "60"]
    swarm = Daemon(fleet, "swarm", argv).start()
    assert poll(lambda: "60 of 60" in swarm.log(), 30)
    log_in(page, api)

    page.get_by_role("application").press("Home")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    chosen = page.locator(".tip").inner_text()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(chosen)
    assert chosen.startswith("swarm")

    page.get_by_role("link", name="Topology").click()
    expect(page.get_by_text(re.compile(r"6\d minions"))).to_be_visible()
    page.get_by_role("link", name="Fleet").click()
    expect(page.get_by_label("Find a host")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("00042")
    expect(page.locator(".tile")).to_have_text(["swarm-00042"])


def test_a_page_says_when_it_is_out_of_date(fleet, page):
    api = start_api(fleet)
    log_in(page, api, at="schedules")
    expect(page.get_by_text("Nothing is scheduled")).to_be_visible()
    page.get_by_role("link", name="Keys").click()
    expect(page.get_by_text("No key is waiting")).to_be_visible()
    api.master.stop()

    page.get_by_role("button", name="Refresh").click()
    expect(page.get_by_role("alert")).to_contain_text("Out of date")
    page.get_by_role("link", name="Fleet").click()
    expect(page.get_by_text("The master cannot be reached")).to_be_visible()

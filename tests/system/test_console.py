"""The console in a real browser, in front of a real fleet with a syndic."""

import asyncio
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect
from support.api import PASSWORD, start_api
from support.browser import browser, button, cut_off, log_in, page, section, serious_faults  # noqa: F401
from support.console import BIG, FAR, MARKUP, MINIONS, api  # noqa: F401
from support.fleet import HOST, Daemon, poll, read, scaled, write

from saltern.client.master import MasterClient
from saltern.config import load_master
from saltern.link import door
from saltern.link.keys import KeyPair, fingerprint
from saltern.messages.access import IssueTicket
from saltern.messages.base import PROTOCOL_VERSION
from saltern.messages.door import Knock

# ruff: noqa: F811 - fixtures are used by name
pytestmark = pytest.mark.system

JOB_PAGE = re.compile(r"#/job\?")


def until_exists(path):
    return f"until test -e {path}; do sleep 0.1; done"


def type_command(page, target, function, arguments=""):
    page.get_by_label("Target").fill(target)
    page.get_by_label("Function").fill(function)
    page.get_by_label("Arguments").fill(arguments)


def run_now(page, hosts):
    button(page, f"Run on {hosts}").click()
    button(page, "Run now").click()


def go(page, api, at):
    page.goto(f"{api.url}/console/#/{at}")
    page.evaluate("new Promise((done) => setTimeout(done))")  # `hashchange` comes first


def expect_login_and_no_data(page):
    expect(page.get_by_role("heading", name="Log in")).to_be_visible()
    assert not re.search("db1|admin", page.locator("body").text_content() + page.title())


# --- Logins ---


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


def test_a_session_that_ends_clears_a_page_that_nobody_touches(api, page):
    log_in(page, api, at="run?target=db1&function=test.ping")
    page.get_by_label("Arguments").fill("a-secret-draft")
    button(page, "Run on 1 host").click()
    (cookie,) = page.context.cookies()

    api.client().post("/logout", headers={"X-Auth-Token": cookie["value"]}).raise_for_status()

    expect(page.get_by_text("Your session has ended")).to_be_visible()
    expect_login_and_no_data(page)
    page.get_by_label("User name").fill("webby")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Arguments")).to_have_value("")


def test_logging_out_in_an_older_tab_ends_the_newer_login(api, page):
    log_in(page, api)
    expect(page.get_by_role("link", name="db1").first).to_be_visible()
    page.route(re.compile("/login|/data/fleet"), lambda route: route.abort())  # as if it slept
    page.context.clear_cookies()
    newer = page.context.new_page()
    log_in(newer, api, at="jobs")
    expect(newer.get_by_role("heading", name="Jobs", exact=True)).to_be_visible()
    (cookie,) = page.context.cookies()

    button(page, "Log out").click()

    expect_login_and_no_data(newer)
    expect(page.get_by_text("db1")).to_have_count(0)
    assert api.client().get("/jobs", headers={"X-Auth-Token": cookie["value"]}).status_code == 401


def test_a_logout_that_cannot_reach_the_api_is_finished_later(api, page):
    log_in(page, api)
    page.route("**/data/logout", lambda route: route.abort())
    button(page, "Log out").click()
    expect(page.get_by_text("The logout is not complete")).to_be_visible()

    page.unroute("**/data/logout")
    page.reload()

    expect_login_and_no_data(page)
    assert not page.context.cookies()


def test_a_limited_user_is_told_what_is_hidden(api, page):
    log_in(page, api, "webby")

    expect(page.get_by_role("heading", level=1)).to_have_text("You can see 2 hosts")
    expect(page.get_by_text("Hidden from you on some or all")).to_contain_text("highstates")
    expect(page.get_by_role("button", name="Unchecked")).to_contain_text("2")
    page.get_by_text("Your account is limited").click()
    expect(page.locator(".limits dl")).to_have_text("web*test.*")
    page.get_by_role("link", name="web1").click()
    expect(section(page, "Status")).to_contain_text("HighstateHidden from your account")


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


# --- Jobs ---


def test_a_job_fills_in_as_its_hosts_answer(api, page, tmp_path):
    wait = f"until test -e {tmp_path}/{{{{ grains.id }}}}; do sleep 0.1; done; echo let go"
    jid = api.start("web*", "cmd.run", wait, "template=jinja")
    log_in(page, api, at=f"job?id={jid}")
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

    go(page, api, f"jobs?text={file}")
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(page.locator("tbody tr", has_text="Dry run")).to_contain_text("test=True")
    page.locator("tbody tr", has_text="Dry run").get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Dry run")


def test_the_real_run_waits_for_the_whole_of_a_single_dry_run(api, page, tmp_path):
    wait = f"echo >> {tmp_path}/tries; {until_exists(tmp_path / '{{ grains.id }}')}"
    api.master.write_state("slow.sls", f"slow: {{test.nop: [onlyif: '{wait}']}}")
    (tmp_path / "web1").touch()
    log_in(page, api, at="run")
    type_command(page, "web*", "state.apply", "slow")

    button(page, "Dry run").dblclick()

    expect(page.get_by_role("status")).to_contain_text("1 running1 succeeded")
    expect(button(page, "Run on 2 hosts")).to_be_disabled()
    expect(button(page, "Dry run")).to_be_disabled()
    (tmp_path / "web2").touch()
    expect(button(page, "Run on 2 hosts")).to_be_enabled()
    assert len(api.look("jobs", text="state.apply slow")["jobs"]) == 1


def test_a_host_that_comes_back_after_the_preview_is_left_out(api, page, tmp_path):
    log_in(page, api, at="run")
    with api.cut("web2", "web2"):
        type_command(page, "web*", "cmd.run", f"'echo ran >> {tmp_path}/log'")
        expect(button(page, "Run on 1 host")).to_be_enabled()
        expect(page.get_by_text("1 not connected, and will not get it")).to_be_visible()

    run_now(page, "1 host")

    expect(page.get_by_role("status")).to_contain_text("1 unreachable1 succeeded")
    expect(page.locator("summary", has_text="web2")).to_contain_text(
        "when the target was previewed"
    )
    assert read(tmp_path / "log") == "ran\n"


@pytest.mark.parametrize("way", ["found", "sent again", "never arrived"])
def test_a_lost_reply_to_run_starts_the_job_once(api, page, tmp_path, way):
    def lose_reply(route):
        if way != "never arrived":
            body = route.request.post_data_json
            api.login("admin").post("/console/data/run", json=body).raise_for_status()
        route.abort()

    log_in(page, api, at="run")
    type_command(page, FAR, "cmd.run", f"'echo ran >> {tmp_path}/log'")
    page.route("**/data/run", lose_reply, times=1)
    page.route("**/data/job?*", lambda route: route.abort())
    run_now(page, "1 host")
    expect(page.get_by_text("It may have started")).to_be_visible()
    expect(button(page, "Run on 1 host")).to_be_disabled()

    if way != "found":
        page.reload()
        button(page, "Send again").click()
        expect(page).to_have_url(JOB_PAGE)
    page.unroute("**/data/job?*")
    expect(page).to_have_url(JOB_PAGE)
    page.reload()

    expect(page.get_by_role("status")).to_contain_text("1 succeeded")
    assert len(api.look("jobs", text=f"{tmp_path}/log")["jobs"]) == 1
    assert read(tmp_path / "log") == "ran\n"


def test_whoever_started_a_job_may_stop_it(api, page):
    others = api.start("web1", "test.sleep", "600")
    log_in(page, api, "webby", at=f"job?id={others}")
    button(page, "Stop").click()
    button(page, "Stop the job").click()
    expect(page.get_by_role("alert")).to_contain_text("may not run saltutil.term_job")
    api.master.salt("web1", "saltutil.kill_job", others)

    go(page, api, "run")
    type_command(page, "web*", "test.sleep", "600")
    run_now(page, "2 hosts")
    expect(page.get_by_role("status")).to_contain_text("2 running")
    button(page, "Stop").click()
    button(page, "Stop the job").click()

    expect(page.get_by_role("status")).to_contain_text("2 killed")
    expect(page.get_by_role("button", name=re.compile("Stop|Kill"))).to_have_count(0)


def test_a_job_behind_a_syndic_that_outlasts_stop_can_be_killed(api, page):
    jid = api.start(FAR, "test.sleep", "600")
    freeze = ("saltutil.signal_job", jid, str(int(signal.SIGSTOP)))
    assert poll(lambda: re.search("at pid [1-9]", api.master.salt(FAR, *freeze).stdout), 20)
    log_in(page, api, at=f"job?id={jid}")

    for verb in ("Stop", "Kill"):
        expect(page.get_by_role("status")).to_contain_text("1 running")
        button(page, verb).click()
        button(page, f"{verb} the job").click()

    expect(page.get_by_role("status")).to_contain_text("1 killed")


def test_killing_a_job_that_does_not_exist_is_not_green(api, page):
    log_in(page, api, at="run")
    type_command(page, "db1", "saltutil.kill_job", "20200101000000000000_1")
    run_now(page, "1 host")

    expect(page.locator("summary", has_text="db1")).to_contain_text("No such job")
    assert page.locator("main .good").count() == 0
    go(page, api, "jobs?text=20200101000000000000_1")
    expect(page.locator("tbody .badge.warn")).to_have_text("1 no such job")


def test_the_warnings_of_an_unchanged_state_are_shown(api, page):
    state = "{test.configurable_test_state: [changes: false, warnings: This way is deprecated]}"
    api.master.write_state("warns.sls", f"old: {state}")
    log_in(page, api, at=f"job?id={api.start('db1', 'state.apply', 'warns')}")

    expect(page.locator("summary", has_text="db1")).to_contain_text("1 with warnings")
    expect(page.locator(".warning")).to_contain_text("This way is deprecated")


def test_a_large_integer_keeps_its_digits(api, page):
    log_in(page, api, at="events?tag=salt/job/*/ret/db1")
    expect(page.get_by_role("status")).to_have_text("Live")
    jid = api.start("db1", "grains.item", "serial")

    page.locator("summary", has_text=jid).click()
    expect(page.locator("details[open] pre")).to_contain_text(f"serial: {BIG}")
    go(page, api, f"job?id={jid}")
    expect(page.locator(".result pre")).to_have_text(f"serial: {BIG}")
    go(page, api, "host?id=db1&grain=serial")
    expect(section(page, "Grains")).to_contain_text(str(BIG))


def test_jobs_are_found_as_people_type(api, page):
    api.master.salt("db1", "cmd.run", "echo 'Two  Words'; ls /no/needle")
    log_in(page, api, at="jobs")

    def found(text, host=""):
        page.get_by_label("Command, error").fill(text)
        page.get_by_label("Host, or a glob").fill(host)
        form = page.get_by_role("search").element_handle()
        page.keyboard.press("Enter")
        form.wait_for_element_state("hidden")
        expect(page.locator("tbody").or_(page.get_by_text("No job fits"))).to_be_visible()
        return page.locator("tbody tr", has_text="/no/needle").count()

    for search in [
        ("CMD.RUN NEEDLE", " DB1 "),
        ("  cmd.*  need?e ", "D*"),
        ('"two words"',),
        ("\"echo 'Two  Words'; ls /no/needle\"",),
        ("cannot access",),
    ]:
        assert found(*search) == 1, search
    assert not found('"words two"')
    assert not found("needle", "web*")


def test_open_job_leads_to_the_failing_host_even_behind_a_syndic(api, page):
    failing = "{{ grains.kind }}-broke: {test.fail_without_changes: []}"
    for master in (api.master, api.site):
        master.write_state("top.sls", f"base: {{'db1 or web1 or {FAR}': [broken]}}")
        master.write_state("broken.sls", failing)
    api.master.salt("-L", "db1,web1", "state.apply")
    api.site.salt(FAR, "state.apply")
    assert poll(lambda: FAR in api.look("fleet")["hosts"]["failing"], 20)
    log_in(page, api)

    for host in ("web1", FAR):
        for at, place in (("", "Failures by cause"), (f"host?id={host}", "Problems")):
            go(page, api, at)
            cause = section(page, place).locator(".cause", has_text=f"{host[:2]}-broke")
            cause.get_by_role("link", name="Open job").click()
            expect(page.locator("details[open] > summary > strong")).to_have_text([host])
            expect(page.locator(".state strong")).to_have_text(f"{host[:2]}-broke")


# --- The fleet ---


def test_a_hosts_runs_are_a_chart_without_its_dry_runs(api, page):
    log_in(page, api)
    before = len(api.look("runs", minion="db1"))
    for words in ("succeed_with_changes a", "fail_without_changes a", "nop a test=True"):
        api.master.salt("db1", "state.single", *f"test.{words}".split())
    go(page, api, "host?id=db1")

    bars = section(page, "State runs").get_by_role("link")
    expect(bars).to_have_count(before + 2)
    expect(bars.nth(before)).to_have_attribute("aria-label", re.compile("Succeeded.*1 changed"))
    bars.last.press("Enter")
    expect(page.locator(".state.bad")).to_contain_text("test.fail_without_changes")


def test_schedules_that_run_skip_or_miss_say_so(api, page, tmp_path):
    def add(host, name, *words):
        api.master.salt(host, "schedule.add", name, "seconds=1", *words)

    def counts(name):
        return {each["name"]: each for each in api.look("schedules")["schedules"]}.get(name, {})

    add(FAR, "slow", "function=cmd.run", f"job_args=['{until_exists(tmp_path / 'go')}']")
    add("db1", "often", "function=test.true")
    try:
        assert poll(lambda: counts("often"), 20)
        api.minions["db1"].stop()
        time.sleep(2.5)  # the outage itself: only the last of its due times runs late
        api.minions["db1"].start()
        assert poll(lambda: counts("often")["missed"] and counts("slow").get("skipped"), 30)
        log_in(page, api, at="schedules")

        expect(page.locator("tr", has_text="slow")).to_contain_text("1 skipped1 running")
        expect(page.locator("tr", has_text="often")).to_contain_text("1 missed")
        causes = page.locator(".cause pre")
        expect(causes.filter(has_text="slow: An earlier run was still going")).to_be_visible()
        expect(causes.filter(has_text="often: The daemon was not running")).to_be_visible()
        go(page, api, "jobs")
        expect(page.get_by_text("Scheduled and still running")).to_contain_text("slow on 1 host")
    finally:
        (tmp_path / "go").touch()
        api.master.salt("-L", f"db1,{FAR}", "schedule.purge")


def test_hosts_are_found_by_any_target_and_run_on(api, page):
    api.master.key("-y", "--label", "db1", "tier=gold")
    log_in(page, api)

    for kind, target, hosts in [
        ("grain", "kind:fa", [FAR]),
        ("label", "tier:gold", ["db1"]),
        ("compound", "G@kind:we and not web1", ["web2"]),
    ]:
        page.get_by_label("Find by").select_option(kind)
        page.get_by_label("Find a host").fill(target)
        expect(page.locator(".tile")).to_have_text(hosts)
    page.get_by_role("link", name="Run on these hosts").click()
    page.get_by_label("Function").fill("test.ping")
    run_now(page, "1 host")

    expect(page.locator(".target > summary > strong")).to_have_text(["web2"])


def test_only_the_grains_that_were_reviewed_are_approved(api, page):
    minion = api.minions["db1"]

    def claim(**grains):
        minion.call("grains.setvals", str(grains))
        assert "open-sesame" not in minion.call("pillar.items").text

    claim(duty="vault")
    log_in(page, api, at="host?id=db1")
    button(page, "Review the changes").click()
    expect(page.get_by_role("dialog").locator("tbody")).to_contain_text("dutynullvault")
    claim(duty=["vault", "more"])
    button(page, "Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was approved")

    button(page, "Review the changes").click()
    button(page, "Approve").click()

    expect(page.get_by_text("Approved the grains of db1.")).to_be_visible()
    assert minion.call("pillar.get", "password").data == {"local": "open-sesame"}


def test_a_syndic_that_is_down_says_why_and_since_when(api, page):
    with api.cut("hub", FAR):
        log_in(page, api, at="topology")
        node = page.locator(".cut > .branch > .node")
        expect(node).to_contain_text(re.compile(r"Link downWent down (now|\d+ \w+ ago)"))
        expect(node).to_contain_text("The connection closed")

        api.master.key("-y", "--no-syndic", "hub")
        try:
            api.links["hub"].restore()
            assert poll(lambda: "refuses" in str(api.look("topology")), 20)
            page.reload()
            expect(node).to_contain_text("it needs salt-key --syndic hub")
        finally:
            api.master.key("-y", "--syndic", "hub")


# --- Keys ---


def knock(api, name):
    """Offer a new key, and give its fingerprint."""
    key = KeyPair.generate().public
    offer = door.knock(HOST, api.master.ret_port, Knock(name, key, PROTOCOL_VERSION))
    with ThreadPoolExecutor() as threads:  # Playwright has this thread's event loop
        threads.submit(asyncio.run, offer).result()
    return fingerprint(key)


def test_keys_are_searched_and_decided_in_bulk_and_follow_the_command_line(api, page):
    log_in(page, api, at="keys")
    pending = section(page, "Pending")
    expect(pending).to_contain_text("No key is waiting")
    for name in ("batch1", "batch2", "stray"):
        knock(api, name)
    expect(pending.locator("tbody tr")).to_have_count(3)

    pending.get_by_label("Select all").check()
    page.get_by_label("Id or fingerprint").fill(" BATCH")
    button(page, "Reject 2 selected").click()
    button(page, "Reject keys").click()
    expect(page.get_by_text("Rejected 2 keys.")).to_be_visible()
    listed = api.master.key("-L").data
    assert (listed["minions_rejected"], listed["minions_pre"]) == (["batch1", "batch2"], ["stray"])

    page.get_by_label("Id or fingerprint").fill("")
    expect(pending).to_contain_text("stray")
    api.master.key("-y", "-d", "stray,batch*")
    expect(pending).to_contain_text("No key is waiting", timeout=scaled(7000))  # before a refresh


def test_a_rebuilt_host_is_let_in_with_both_fingerprints_shown(api, page):
    old, impostor, new = (knock(api, "db-rebuilt") for _ in range(3))
    log_in(page, api, at="keys")

    page.locator("tr", has_text=new).get_by_role("button", name="Replace").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("dl")).to_have_text(f"Old key (accepted){old}New key{new}")
    assert not serious_faults(page)
    button(page, "Replace key").click()

    expect(page.get_by_text("Replaced the key of db-rebuilt.")).to_be_visible()
    assert api.master.key("-f", "db-rebuilt").data == {
        "minions": {"db-rebuilt": new},
        "minions_denied": {"db-rebuilt": impostor},
    }
    api.master.key("-y", "-d", "db-rebuilt")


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
    newcomer.kill()
    api.master.key("-y", "-d", "newcomer")


# --- Every screen ---


def test_forms_and_filters_survive_back_and_reload_and_dialogs_do_not(api, page):
    jid = api.start("*", "test.ping")
    log_in(page, api)
    forms = {
        "": {"Find a host": "web"},
        "jobs": {"Command, error": "not yet sent"},
        f"job?id={jid}": {"Find a host": "db"},
        "host?id=db1": {"Search all grains": "kind"},
        "keys": {"Id or fingerprint": "web1"},
        "events": {"Tag": "salt/key"},
        "run": {"Target": "web1", "Function": "test.echo", "Arguments": "private"},
    }
    for at, fields in forms.items():
        go(page, api, at)
        expect(page.locator("main .loading")).to_have_count(0)
        for label, text in fields.items():
            page.get_by_label(label).fill(text)
    assert "private" not in page.url
    page.reload()
    button(page, "Run on 1 host").click()
    expect(page.get_by_role("dialog")).to_contain_text("test.echo private")

    for fields in list(forms.values())[-2::-1]:
        page.evaluate("history.back()")
        for label, text in fields.items():
            expect(page.get_by_label(label)).to_have_value(text)
        expect(page.locator("dialog")).to_have_count(0)
    expect(page.locator(".tile")).to_have_count(2)


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_every_screen_is_accessible_and_fits_its_window(api, page, width, scheme):
    api.master.salt("-L", ",".join([FAR, *MINIONS * 20]), "test.echo", "long " * 60)
    api.master.salt(FAR, "schedule.add", f"nightly-{FAR}", "function=test.ping", "days=1")
    jid = api.start("*", "state.single", "test.fail_with_changes", FAR)
    knock(api, f"new-{FAR}")
    page.set_viewport_size({"width": width, "height": 800})
    go(page, api, "")
    page.evaluate("(scheme) => localStorage.setItem('saltern-theme', scheme)", scheme)
    page.reload()
    expect(page.get_by_label("Password")).to_be_visible()
    assert not serious_faults(page)
    log_in(page, api)

    try:
        for at, sign in {
            "": ".tile",
            "topology": ".node .tile",
            "jobs": "tbody",
            f"job?id={jid}&host={FAR}": ".state",
            f"host?id={FAR}": ".chart",
            "schedules": "tbody",
            "keys": "tbody",
            "events": ".badge.good",
            "run?target=*": ".names",
        }.items():
            go(page, api, at)
            expect(page.locator(sign).first).to_be_visible()
            expect(page.locator("main .loading:visible")).to_have_count(0)
            assert not serious_faults(page) + cut_off(page), at
    finally:
        api.master.key("-y", "-d", "new-*")
        api.master.salt(FAR, "schedule.purge")


def test_a_command_is_run_by_keyboard_alone(api, page):
    log_in(page, api, at="run")
    expect(page.get_by_label("Target")).to_be_visible()
    for tabs, text in ((1, "db1"), (2, "test.echo"), (1, "typed")):
        for _ in range(tabs):
            page.keyboard.press("Tab")
        page.keyboard.type(text)
    expect(button(page, "Run on 1 host")).to_be_enabled()

    page.keyboard.press("Enter")
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")

    expect(page.locator("summary", has_text="db1")).to_contain_text("typed")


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
    cause = page.locator(".cause", has_text="not bold")
    assert_is_text(cause.locator("pre"))
    cause.get_by_role("link", name="Open job").click()
    assert_is_text(page.locator(".state strong"))
    page.get_by_role("link", name="web2").first.click()
    assert_is_text(section(page, "Grains"))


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
    swarm.kill()
    api.master.key("-y", "-d", "swarm*")


# --- A master in trouble ---


def test_a_master_that_hangs_gets_a_banner_with_the_age_of_the_data(api, page):
    log_in(page, api)
    expect(page.get_by_role("link", name="db1").first).to_be_visible()

    os.kill(api.master.process.pid, signal.SIGSTOP)
    try:
        banner = page.locator(".banner")
        expect(banner).to_contain_text(re.compile(r"is not answering.*answer, \d+ \w+ ago"))
        expect(page.get_by_role("main")).to_contain_text("Out of date. This is from")
    finally:
        os.kill(api.master.process.pid, signal.SIGCONT)

    expect(page.get_by_role("alert")).to_have_count(0)
    api.master.wait_for([*MINIONS, FAR])


def test_a_restart_of_the_master_leaves_a_marked_gap_in_events(api, page):
    log_in(page, api, at="events?tag=deploy/*")
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    api.master.run("event.send", "deploy/before", "{}")
    expect(page.get_by_text("deploy/before")).to_be_visible()

    with api.master_down():
        expect(page.get_by_text("until now are missing")).to_be_visible()
    expect(page.get_by_text("Live", exact=True)).to_be_visible()
    api.master.run("event.send", "deploy/after", "{}")

    gap = re.compile(r"Gap. Events from [\d:]+ until [\d:]+ are missing")
    expect(page.locator(".list > *")).to_contain_text(["deploy/after", gap, "deploy/before"])


def test_with_the_master_down_a_page_tells_its_age_and_a_logout_holds(api, page):
    log_in(page, api, at="keys")
    expect(section(page, "Accepted")).to_contain_text("db1")
    (cookie,) = page.context.cookies()

    with api.master_down():
        button(page, "Refresh").click()
        expect(page.get_by_role("main").get_by_role("alert")).to_contain_text("Out of date")
        button(page, "Log out").click()
        expect_login_and_no_data(page)

    assert not page.context.cookies()
    assert api.client().get("/jobs", headers={"X-Auth-Token": cookie["value"]}).status_code == 401

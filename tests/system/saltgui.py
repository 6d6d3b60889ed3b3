"""SaltGUI, unchanged, in a browser: `make test-saltgui SALTGUI=FOLDER`."""

import os

import pytest
from playwright.sync_api import expect
from support.api import PASSWORD, start_api
from support.browser import browser, page  # noqa: F401
from support.fleet import poll

pytestmark = pytest.mark.system

OPTIONAL_FILES = ("minions.txt", "salt-auth.txt", "salt-motd.txt", "salt-motd.html")
# What each page shows once its calls are answered.
PAGES = [
    ("#minions", "1 minion"),
    ("#keys", "accepted"),
    ("#grains", "web1"),
    ("?minionid=web1#grains-minion", "frontend"),
    ("#pillars", "1 pillar"),
    ("?minionid=web1#pillars-minion", "colour"),
    ("#schedules", "1 schedule"),
    ("?minionid=web1#schedules-minion", "test.version"),
    ("#jobs", "test.echo"),
    ("?id=JID#job", "hello there"),
]


def fault_in(response):
    call = f"{response.url} {response.request.post_data}"
    if response.url.endswith((*OPTIONAL_FILES, "/events")) and response.status in (200, 404):
        return None
    if response.status >= 400:
        return f"{call}: {response.status}"
    if response.request.method != "POST" or response.url.endswith("/login"):
        return None
    (value,) = response.json()["return"]
    failed = isinstance(value, str) or value.get("data", {}).get("success") is False
    return f"{call}: {value}" if failed or isinstance(value.get("web1"), bool | str) else None


def test_its_pages_load_with_no_refused_call(fleet, page):  # noqa: F811
    folder = os.environ["SALTERN_TEST_SALTGUI"]
    api = start_api(fleet, rest={"app": f"{folder}/index.html", "static": f"{folder}/static"})
    api.master.write_pillar("top.sls", "base: {'*': [look]}")
    api.master.write_pillar("look.sls", "colour: green")
    schedule = {"hourly": {"function": "test.version", "hours": 1}}
    fleet.minion("web1", api.master, {"grains": {"role": "frontend"}, "schedule": schedule})
    api.master.wait_for(["web1"])
    jid = api.master.salt("--async", "web1", "test.echo", "hello there").stdout.split()[-1]

    faults, waiting = [], set()
    page.on("request", lambda request: request.method == "POST" and waiting.add(request))
    page.on("requestfailed", waiting.discard)

    def judge(response):
        faults.append(fault_in(response))
        waiting.discard(response.request)

    def settle():
        assert poll(lambda: page.evaluate("true") and not waiting, 60)

    page.on("response", judge)
    page.goto(api.url)
    page.locator("#username").fill("admin")
    page.locator("#password").fill(PASSWORD)
    page.locator("form select").select_option("file")
    page.locator("#login-button").click()
    expect(page.locator("#page-minions")).to_contain_text("web1")
    for address, text in PAGES:
        settle()
        page.goto(f"{api.url}/{address.replace('JID', jid)}")
        shown = page.locator(f"#page-{address.partition('#')[2]}")
        expect(shown).to_contain_text(text)
        settle()
        expect(shown).not_to_contain_text("(error)")
    assert list(filter(None, faults)) == []

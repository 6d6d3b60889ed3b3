"""The console's main paths in Firefox. Run by `make test-firefox`.

Playwright cannot drive Firefox ESR, so these use Marionette, Firefox's own protocol.
"""

import contextlib
import shutil

import pytest
from marionette_driver import By, errors
from marionette_driver.marionette import Marionette
from support.api import PASSWORD
from support.console import BIG, FAR, MARKUP, api  # noqa: F401 - a fixture
from support.fleet import poll, read, write

# ruff: noqa: F811 - fixtures are used by name


class Tab:
    def __init__(self, driver, url):
        self.driver, self._url = driver, url

    def go(self, at):
        self.driver.navigate(f"{self._url}/console/#/{at}")

    def see(self, text, within="body"):
        script = "return document.querySelector(arguments[0])?.innerText ?? ''"

        def shown():
            return " ".join(self.driver.execute_script(script, [within]).split())

        assert poll(lambda: text in shown(), 20), shown()

    def press(self, text):
        path = f"//*[self::button or self::a][not(@disabled)][.='{text}' or @aria-label='{text}']"
        self._use(By.XPATH, path, lambda element: element.click())

    def type(self, selector, text):
        self._use(By.CSS_SELECTOR, selector, lambda box: (box.clear(), box.send_keys(text)))

    def _use(self, by, selector, action):
        def attempt():
            with contextlib.suppress(errors.NoSuchElementException, errors.StaleElementException):
                action(self.driver.find_element(by, selector))
                return True
            return False

        assert poll(attempt, 20), selector


@pytest.fixture(scope="module")
def firefox(api, tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "These tests need Firefox on PATH"
    folder, port = str(tmp_path_factory.mktemp("firefox")), api.master.fleet.free_port()
    driver = Marionette(bin=program, port=port, headless=True, workspace=folder, gecko_log=folder)
    try:
        driver.start_session()
        yield driver
    finally:
        driver.cleanup()


@pytest.fixture
def tab(api, firefox):
    """Each test also logs in and out."""
    tab = Tab(firefox, api.url)
    tab.go("")
    tab.type("[name=username]", "admin")
    tab.type("[name=password]", PASSWORD)
    tab.press("Log in")
    tab.see("Logged in as admin")
    yield tab
    firefox.refresh()
    tab.press("Log out")
    tab.see("User name")
    assert not firefox.get_cookies()


def test_looking_around(api, tab):
    api.master.salt("db1", "schedule.add", "nightly", "function=test.ping", "days=1")
    for at, text in {
        "?by=grain&find=kind:fa": "1 host found",
        "topology": "Syndic hub Linked",
        f"host?id={FAR}": MARKUP,
        "host?id=db1&grain=serial": str(BIG),
        "jobs?text=SCHEDULE.*": "schedule.add nightly",
        "schedules": "nightly test.ping",
    }.items():
        tab.go(at)
        tab.see(text, "main")


def test_a_dry_run_and_a_real_one_from_a_form_that_survives_a_reload(tab, tmp_path):
    file = write(tmp_path / "motd", "old\n")
    tab.go("run")
    tab.type("[name=target]", "far*")
    tab.type("[name=function]", "state.single")
    tab.type("[name=arguments]", f"file.managed {file} contents=new")
    tab.driver.refresh()

    tab.press("Dry run")
    tab.see("-old +new", ".diff")
    assert read(file) == "old\n"
    tab.press("Run on 1 host")
    tab.press("Run now")

    tab.see("1 state: 1 changed")
    assert read(file) == "new\n"
    tab.go(f"host?id={FAR}")
    tab.see("1 run", "figure")


def test_stopping_a_job(api, tab):
    tab.go(f"job?id={api.start('web*', 'test.sleep', '600')}")
    tab.see("2 running")

    tab.press("Stop")
    tab.press("Stop the job")

    tab.see("2 killed")


def test_accepting_a_key_that_arrives(api, tab):
    tab.go("keys")
    tab.see("No key is waiting")
    api.master.fleet.minion("newcomer", api.master)

    tab.press("Accept newcomer")
    tab.press("Accept key")

    tab.see("Accepted the key of newcomer.")
    api.master.wait_for(["newcomer"])


def test_events_across_a_restart(api, tab):
    tab.go("events?tag=deploy/*")
    tab.see("Live")
    with api.master_down():
        tab.see("The master is not answering", ".banner")
    tab.see("Live")

    api.master.run("event.send", "deploy/after", "{}")

    tab.see("deploy/after Gap. Events from", ".list")

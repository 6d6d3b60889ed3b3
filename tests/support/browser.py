"""Headless Chromium, from PATH, in front of the console."""

import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from support.api import PASSWORD
from support.fleet import scaled

# Playwright's own flags already stop Chromium's background networking.
_FLAGS = ["--disable-gpu", "--disable-quic"]


def launch(playwright):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium on PATH"
    return playwright.chromium.launch(executable_path=program, args=_FLAGS)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=scaled(15_000))
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def page(browser):
    """A fresh profile. A script's error, or a breach of the security policy, fails the test."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(scaled(15_000))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield page
    assert not faults


def log_in(page, api, user="admin", at="", password=PASSWORD):
    page.goto(f"{api.url}/console/#/{at}")
    page.get_by_label("User name").fill(user)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def serious_faults(page):
    """What axe-core finds that would keep somebody from using the page as it is now."""
    return [
        f"{each['id']}: {node['html']}"
        for each in Axe().run(page).response["violations"]
        if each["impact"] in ("serious", "critical")
        for node in each["nodes"]
    ]


def cut_off(page):
    """The elements that stick out of the window, or whose text is cut short at the side."""
    return page.evaluate(
        """[...document.querySelectorAll("main *, dialog *")].filter((each) =>
          each.checkVisibility() && !each.closest(".unseen, .event > summary > .grow, input") && (
            each.getBoundingClientRect().right > innerWidth + 1
            || (each.clientWidth && each.scrollWidth > each.clientWidth + 1))
        ).map((each) => each.outerHTML.slice(0, 120))"""
    )

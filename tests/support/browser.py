"""Headless Chromium, from PATH, in front of the console."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.api import PASSWORD
from support.fleet import scaled

# Playwright's own flags already stop Chromium's background networking.
_FLAGS = ["--disable-gpu", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium on PATH"
    expect.set_options(timeout=scaled(15_000))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_FLAGS)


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

"""Chromium on a live server. An error in any page's console fails the test."""

import shutil

import pytest
from django.conf import settings
from django.test import Client
from playwright.sync_api import expect, sync_playwright
from pytest_django.live_server_helper import LiveServer

PATIENCE_MILLISECONDS = 20_000
PHONE = {"width": 390, "height": 800}
DESKTOP = {"width": 1280, "height": 800}


@pytest.fixture(scope="package")
def chromium(django_db_setup):
    """Playwright leaves an event loop in this thread, so it ends with this package's tests."""
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def site_url(chromium, transactional_db):
    server = LiveServer("127.0.0.1")
    yield server.url
    server.stop()


@pytest.fixture
def console_errors():
    """A test that expects one, such as a 403, takes it out of this list."""
    errors = []
    yield errors
    assert not errors


@pytest.fixture
def visit(chromium, site_url, console_errors):
    contexts = []

    def note(message):
        if message.type == "error":
            console_errors.append(f"{message.text} {message.location['url']}")

    def visit(user, path="/", *, phone=False, dark=False, scripts=True):
        context = chromium.new_context(
            base_url=site_url,
            java_script_enabled=scripts,
            viewport=PHONE if phone else DESKTOP,
            color_scheme="dark" if dark else "light",
        )
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        if user:
            client = Client()
            client.force_login(user)
            name = settings.SESSION_COOKIE_NAME
            cookie = {"name": name, "value": client.cookies[name].value, "url": site_url}
            context.add_cookies([cookie])
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: console_errors.append(str(error)))
        page.goto(path)
        return page

    yield visit
    for context in contexts:
        context.close()

import os

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.browser import chromium
from tests.browser.driving import ROOT, serving, settled

expect.set_options(timeout=90_000)

# The page, if it scrolls sideways, and whatever sticks out of its view without a scroll bar.
OVERFLOWING = """() => {
    const out = (node) =>
        node.getBoundingClientRect().right > node.closest(".vd").getBoundingClientRect().right + 1;
    const held = (node) => !node.matches(".vd") &&
        (getComputedStyle(node).overflowX !== "visible" || held(node.parentElement));
    const nodes = [...document.querySelectorAll(".content *")];
    const names = nodes.filter((node) => out(node) && !held(node)).map((node) => node.outerHTML);
    if (document.documentElement.scrollWidth > innerWidth) names.push("the page");
    return names.map((name) => name.slice(0, 80));
}"""


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        try:
            launched = chromium.launch(playwright)
        except Error:
            if os.environ.get("CI"):
                raise
            pytest.skip("there is no Chromium: run `make browser`")
        yield launched
        launched.close()


@pytest.fixture(scope="package")
def address(browser, colours, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("cache"), "--data", colours) as running:
        yield running


@pytest.fixture
def page(browser, address, request):
    """The page with other hosts blocked. A request to one, or a script error, fails the test."""
    options = {"viewport": {"width": 1440, "height": 900}} | getattr(request, "param", {})
    context, faults = browser.new_context(**options), []

    def block(route):
        faults.append(f"a request to {route.request.url}")
        route.abort()

    context.route(lambda url: not url.startswith((address, "data:", "blob:")), block)
    opened = context.new_page()
    opened.on("pageerror", lambda error: faults.append(str(error)))
    opened.on("console", lambda message: message.type == "error" and faults.append(message.text))
    opened.goto(address)
    settled(opened, "anatomy")
    yield opened
    seen = list(faults)  # closing the page breaks its event stream, which is no fault
    context.close()
    assert seen == []


@pytest.fixture
def screenshot(page):
    def save(name):
        page.screenshot(path=ROOT / "screenshots" / f"{name}.png", full_page=True)
        assert page.evaluate(OVERFLOWING) == []

    return save


@pytest.fixture
def requests(page):
    """The addresses that the page asks for from now on."""

    def watch():
        asked = []
        page.on("request", lambda sent: sent.url.startswith("http") and asked.append(sent.url))
        return asked

    return watch

import pytest
from playwright.sync_api import expect

from tests.browser import chromium
from tests.browser.driving import OVERFLOWING, ROOT, serving, serving_tiny, settled

WAIT = 90_000  # milliseconds
expect.set_options(timeout=WAIT)


@pytest.fixture(scope="package")
def browser():
    with chromium.opened() as launched:
        yield launched


@pytest.fixture(scope="package")
def tiny_server(browser, colours, tmp_path_factory):
    with serving_tiny(tmp_path_factory.mktemp("server"), "--data", colours) as running:
        yield running


@pytest.fixture(scope="package")
def real_server(browser, colours, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("cache"), "--data", colours) as running:
        yield running


@pytest.fixture
def address(request):
    """Only the CIFAR-10 models are real, unless the test is marked `weights`."""
    is_real = request.node.get_closest_marker("weights")
    return request.getfixturevalue("real_server" if is_real else "tiny_server")


@pytest.fixture
def page(browser, address, request):
    """The page. A request to another host, or a script error, fails the test."""
    options = {"viewport": {"width": 1440, "height": 900}} | getattr(request, "param", {})
    context, faults = browser.new_context(base_url=address, **options), []

    context.set_default_timeout(WAIT)

    def check(request):
        if not request.url.startswith((address, "data:", "blob:")):
            faults.append(f"a request to {request.url}")

    context.on("request", check)
    opened = context.new_page()
    opened.on("pageerror", lambda error: faults.append(error.stack or str(error)))
    opened.on("console", lambda message: message.type == "error" and faults.append(message.text))
    if not request.node.get_closest_marker("own_link"):
        opened.goto(address)
        settled(opened, "anatomy")
    yield opened
    seen = list(faults)  # closing the page breaks its event stream, which is no fault
    context.close()
    assert seen == []


@pytest.fixture
def visit(browser):
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    context.set_default_timeout(WAIT)

    def opened(address):
        (page := context.new_page()).goto(address)
        return page

    yield opened
    context.close()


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

import pytest

from tests.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium.opened() as launched:
        yield launched


@pytest.fixture
def bare_page(browser, tmp_path):
    """Opens HTML from a file, offline. A script error, or a request for more, fails the test."""
    context, faults = browser.new_context(offline=True), []
    page = context.new_page()
    page.set_default_timeout(10_000)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    file = tmp_path / "page.html"
    own = (file.as_uri(), "data:", "blob:")
    page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))

    def show(html):
        file.write_text(html, encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield show
    context.close()
    assert faults == []

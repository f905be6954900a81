import pytest
from playwright.sync_api import expect

from tests.views.stored import stored
from vitdemo.views.standalone import page_of
from vitdemo.views.wire import Update

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("views")]
# The numbers in tables and lists of facts that take more than one line.
BROKEN_NUMBERS = r"""(view) => [...view.querySelectorAll("td, th, dd")].flatMap((cell) => {
    const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
    const broken = [];
    while (texts.nextNode()) {
        for (const { 0: number, index } of texts.currentNode.data.matchAll(/\b\d[\d.,]*%?/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, index);
            range.setEnd(texts.currentNode, index + number.length);
            const lines = new Set([...range.getClientRects()].map(({ top }) => top));
            if (lines.size > 1) broken.push(number);
        }
    }
    return broken;
})"""


@pytest.mark.parametrize("name", ["compare", "comparison", "evaluation", "transfer"])
def test_no_number_is_broken_across_lines(bare_page, name):
    page = bare_page(page_of(name, Update("done", stored(name))))
    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator("td, dd").first).to_be_visible()
    assert page.locator(".vd").evaluate(BROKEN_NUMBERS) == []

"""What holds for every view: its frame, its export, and its numbers on a phone."""

import re
from io import BytesIO

import pytest
from PIL import Image, ImageChops
from playwright.sync_api import expect

import vitdemo
from tests.views.stored import stored
from vitdemo.data.samples import CIFAR10
from vitdemo.views import assets
from vitdemo.views.standalone import UNTRUSTED, page_of
from vitdemo.views.wire import Update

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("views")]
BROKEN_NUMBERS = r"""(view) => {
    const texts = (node) => node instanceof Text
        ? [node] : [...(node.shadowRoot ?? node).childNodes].flatMap(texts);
    return texts(view).flatMap((text) =>
        [...text.data.matchAll(/(?<![\w.-])[+−]?\d[\d.,]*%?(?![\w-])/g)].flatMap((number) => {
            const range = new Range();
            range.setStart(text, number.index);
            range.setEnd(text, number.index + number[0].length);
            const lines = new Set([...range.getClientRects()].map((box) => box.top));
            return lines.size > 1 ? [number[0]] : [];
        }));
}"""


@pytest.mark.parametrize("name", assets.NAMES)
@pytest.mark.slow
def test_on_a_phone_no_number_is_broken_across_lines(bare_page, name):
    page = bare_page(page_of(name, Update("done", stored(name))))
    page.set_viewport_size({"width": 390, "height": 800})
    view = page.locator(".vd[data-status=done]")
    assert view.evaluate(BROKEN_NUMBERS) == []


@pytest.fixture
def live(bare_page):
    """A view that seems to have Python behind it, and a function that gives it an update."""
    modules = assets.imported(assets.KIT / "model.js", assets.module_of("predictions"))
    styles = "".join(sheet.read_text("utf-8") for sheet in assets.stylesheets("predictions"))
    page = bare_page(f"""<!doctype html><meta charset="utf-8"><style>{styles}</style><body>
        <script type="module">
        const [{{ createModel }}, view] = await {modules};
        window.model = createModel({{ update: null }}, () => {{}});
        view.default.render({{ model, el: document.body }});
        </script>""")
    view = page.locator(".vd")
    view.wait_for()

    def show(update):
        page.evaluate("update => model.set('update', update)", vars(update) | {"notices": []})
        expect(view).to_have_attribute("data-status", update.status)

    return view, show


def test_a_png_saved_during_work_holds_no_progress_bar(live):
    view, show = live
    pictures = []
    for status, text in (("done", ""), ("working", "Searching")):
        show(Update(status, stored("predictions"), text, done=0.5))
        with view.page.expect_download() as download:
            view.get_by_role("button", name="as PNG").click()
        pictures.append(Image.open(BytesIO(download.value.path().read_bytes())).convert("RGB"))
    expect(view.locator("progress")).to_be_visible()
    difference = ImageChops.difference(*pictures)
    status_side = (difference.width // 2, 0, *difference.size)
    assert difference.crop(status_side).getbbox() is None


def test_an_old_error_goes_when_new_work_starts(live):
    view, show = live
    show(Update("error", text="No."))
    expect(view.get_by_role("alert")).to_have_text("No.")
    show(Update("working", text="Loading"))
    expect(view.get_by_role("alert")).to_have_count(0)


@pytest.mark.slow
def test_a_notebook_that_strips_the_frame_shows_the_result_in_words(bare_page):
    cell = vitdemo.classify("cifar10-vit", CIFAR10 / "ship/01.png")._repr_html_()
    expect(bare_page(f"<!doctype html>{cell}").locator("pre")).to_be_hidden()
    words = bare_page(f"<!doctype html>{re.sub('<iframe.*</iframe>', '', cell, flags=re.S)}")
    expect(words.locator("pre")).to_be_visible()
    expect(words.locator("pre")).to_contain_text(re.compile(rf"%  ship.*{UNTRUSTED}", re.S))

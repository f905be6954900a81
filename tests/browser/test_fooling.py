"""“Hijack one patch” and “Put words in its mouth”, on the page."""

import re

import pytest
from PIL import Image
from playwright.sync_api import expect

import vitdemo
from tests.browser.driving import OVERFLOWING, open_tab, pick, settled, type_into
from vitdemo.data.images import to_pixels
from vitdemo.data.samples import PHOTOS

pytestmark = pytest.mark.browser


def click_cell(picture, row, column, side):
    box = picture.bounding_box()
    x, y = (column + 0.5) / side * box["width"], (row + 0.5) / side * box["height"]
    picture.click(position={"x": x, "y": y})


@pytest.mark.own_link
def test_a_clicked_patch_is_hijacked_as_fool_does_it_and_a_link_holds_it(page, visit):
    page.goto("/#tab=attack&attack-limit=2&attack-models=cifar10-vit")  # no long sweep beside it
    pick(page, "Model to hijack", "cifar10-vit")
    view = settled(page, "hijack")
    expect(view.locator(".content")).to_be_hidden()
    view.get_by_role("button", name="Hijack a patch").click()
    expect(view.locator(".sentence")).to_contain_text("row 2, column 2")
    click_cell(view.locator(".clickable"), 3, 4, side=8)
    expect(view.locator(".sentence")).to_contain_text(re.compile("row 4, column 5.* in place of"))

    with page.expect_download() as download:
        view.get_by_role("button", name="Download the attacked PNG").click()
    result = vitdemo.fool("cifar10-vit", next(iter(PHOTOS.values())), patch=(3, 4), device="cpu")
    changed = (to_pixels(Image.open(download.value.path())) != result.clean).any(0)
    assert changed.sum() == changed[12:16, 16:20].sum() > 0
    answer = vitdemo.classify("cifar10-vit", download.value.path()).top[0].label
    expect(view.locator(".sentence")).to_contain_text(f"“{answer}” in place of “{result.original}”")

    view.get_by_label("Step", exact=True).fill("0")
    page.wait_for_url("**hijack.Step=0*")
    link, sentence = page.url, view.locator(".sentence").inner_text()
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(OVERFLOWING) == []
    expect(visit(link).locator("#hijack .sentence")).to_have_text(sentence)


@pytest.mark.slow
def test_a_sentence_streams_can_be_stopped_and_is_held_by_a_link(page, visit):
    open_tab(page, "Captions")
    view = settled(page, "dictation")
    expect(view.locator(".content")).to_be_hidden()
    type_into(page, "Make it say", "an owl née")
    expect(view.get_by_role("alert")).to_contain_text('does not know "née"')

    type_into(page, "Make it say", "an owl is out")
    expect(view.locator(".sentence")).to_contain_text(re.compile(r"After [1-9]\d* steps"))
    view.get_by_role("button", name="Stop").click()
    expect(view).to_have_attribute("data-status", "stopped")
    expect(view.locator(".sentence")).to_contain_text("gives the whole sentence a probability")
    expect(view.locator(".tree .winning").first).to_be_attached()
    expect(view.get_by_role("button", name="Download the attacked PNG")).to_be_hidden()

    page.wait_for_url("**sentence=an+owl+is+out*")
    fresh = visit(page.url)
    expect(fresh.locator("#dictation .meters li")).to_have_count(len("an owl is out") + 1)

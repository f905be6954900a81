"""A link, opened in another browser, gives the same picture."""

import re
import shutil
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.driving import TABS, open_tab, settled, type_into, up_close
from tests.browser.test_attack_tab import few_images, model_button, open_with
from vitdemo.data.samples import PHOTOS

pytestmark = pytest.mark.browser
PICTURE = """(view) => [
    [...view.querySelectorAll("canvas")].map((canvas) => canvas.toDataURL()),
    [...view.querySelectorAll(".sentence:not(.reserved), output, h3")].map((n) => n.textContent),
]"""


def assert_same(page, other, *views):
    for name in views:
        picture = settled(page, name).evaluate(PICTURE)
        view = other.locator(f"#{name} .vd").element_handle(timeout=90_000)
        same = f"([view, shown]) => JSON.stringify(({PICTURE})(view)) === JSON.stringify(shown)"
        other.wait_for_function(same, arg=[view, picture], polling=300, timeout=90_000)


@pytest.mark.slow
def test_the_tab_photo_model_layer_head_and_query_survive_a_link_and_back(page, visit):
    page.get_by_role("button", name="rocket", exact=True).click()
    page.wait_for_url("**photo=rocket")
    page.goto(f"{page.url}&tab=attention&attention-model=cifar10-vit&attention-beside=")
    heads = settled(page, "heads")
    heads.locator(".clickable").click(position={"x": 30, "y": 30})
    expect(heads).to_contain_text("the patch in row 1, column 1")
    heads.get_by_label("Layer", exact=True).fill("1")
    heads.get_by_label("Head", exact=True).fill("2")
    settled(page, "rollout").get_by_role("button", name="Plain").click()
    expect(page.locator("#inside_head")).to_contain_text("layer 2 of cifar10-vit, head 2")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy link").click()
    other = visit(page.evaluate("navigator.clipboard.readText()"))
    assert_same(page, other, "rollout", "heads", "inside_head")

    other.get_by_role("button", name="cat", exact=True).click()
    other.wait_for_url("**photo=cat*")
    other.go_back()
    assert_same(page, other, "rollout", "heads")


def test_a_stale_link_opens_the_default_with_a_notice(visit, address):
    page = visit(f"{address}/#tab=gone&photo=cat&patches-model=/etc&old=1")
    expect(page.locator("#link .notice")).to_contain_text("(old, patches-model, tab)")
    expect(page.locator("#photo [aria-pressed=true]")).to_have_attribute("title", "cat")
    settled(page, "anatomy")
    expect(page).to_have_url(f"{address}/#photo=cat")


@pytest.mark.slow
def test_a_link_holds_only_what_was_moved(page):
    for tab in ("Attention", "Features", "Captions", "Zero-shot", "Patches"):
        open_tab(page, tab)
        settled(page, TABS[tab][0]).locator("h2").first.click()
    open_tab(page, "Attention")
    settled(page, "heads").get_by_label("Head", exact=True).fill("2")
    page.wait_for_url("**heads.Head=2*")
    page.wait_for_url("**tab=attention*")
    moved = {"heads.Head": "2", "heads.pressed": "1"}  # the slider, and that head's thumbnail
    assert dict(parse_qsl(urlsplit(page.url).fragment)) == {"tab": "attention", **moved}


@pytest.mark.slow
def test_an_upload_keeps_its_name_to_itself_and_is_not_taken_for_an_example(
    visit, address, tmp_path
):
    page = visit(address)  # a reload breaks the event stream, which `page` would take for a fault
    settled(page, "anatomy")
    chosen = page.locator("#photo [aria-pressed=true]")
    shutil.copy(PHOTOS["rocket"], tmp_path / "cat.jpg")
    page.locator("#masthead input[type=file]").set_input_files(tmp_path / "cat.jpg")
    page.wait_for_url("**photo=upload-*")
    assert "cat" not in page.url
    page.get_by_role("button", name="cat", exact=True).click()
    page.wait_for_url("**photo=cat")
    page.go_back()
    expect(chosen).to_have_attribute("title", "cat.jpg")
    page.reload()
    expect(page.locator("#link .notice")).to_contain_text("(photo)")
    expect(chosen).to_have_attribute("title", "coffee")


@pytest.mark.slow
@pytest.mark.own_link
def test_a_link_made_during_a_sweep_or_after_stop_holds_the_epsilon(page):
    open_with(page, steps=200)
    view = page.locator("#robustness .vd[data-status=working]")
    view.get_by_role("slider", name="Epsilon").fill("30")
    page.wait_for_url("**robustness.Epsilon=30*")
    view.locator("header").get_by_role("button", name="Stop").click()
    stopped = page.locator("#robustness .vd[data-status=stopped]")
    stopped.get_by_role("slider", name="Epsilon").fill("31")
    page.wait_for_url("**robustness.Epsilon=31*")


@pytest.mark.slow
@pytest.mark.own_link
def test_the_epsilon_the_curve_and_the_open_tile(page, visit):
    view = few_images(page, 6)
    model_button(view, "cifar10-vit-robust").click()
    view.get_by_role("slider").fill("60")
    (tile := view.locator(".gallery button").nth(3)).click()
    up_close(view, f"cifar10-vit-robust, PGD, {tile.get_attribute('data-name')}")
    assert_same(page, visit(page.url), "robustness")


@pytest.mark.slow
def test_features_beams_and_labels(page, visit):
    open_tab(page, "Features")
    view = settled(page, "features")
    view.get_by_label("Layer").fill("0")
    photo = view.locator(".clickable").first
    photo.click(position={"x": photo.bounding_box()["width"] / 2 + 2, "y": 30})
    page.wait_for_url(re.compile(r"features\.query=\d"))
    assert_same(page, visit(page.url), "features")

    open_tab(page, "Captions")
    view = settled(page, "beams")
    view.locator(".captions button").nth(1).click()
    view.get_by_role("slider", name="Step").fill("2")
    assert_same(page, visit(page.url), "beams")

    open_tab(page, "Zero-shot")
    type_into(page, "Labels, with commas or on lines", "</script>, =1+1 & #, a spoon")
    expect(page.locator("#zero_shot")).to_contain_text("=1+1 & #")
    assert_same(page, visit(page.url), "zero_shot")


@pytest.mark.slow
def test_a_dropped_network_leaves_the_view_as_it_was(visit, address):
    page = visit(f"{address}/#tab=features&photo=cat&features.Layer=0")
    expect(view := page.locator("#features")).to_contain_text("After layer 1")
    page.context.set_offline(True)
    page.get_by_role("button", name="rocket", exact=True).click()
    page.wait_for_timeout(4000)
    page.context.set_offline(False)
    page.wait_for_timeout(8000)
    expect(view).to_contain_text("After layer 1")
    page.get_by_role("button", name="flower", exact=True).click()
    expect(page.locator("#photo [aria-pressed=true]")).to_have_attribute("title", "flower")

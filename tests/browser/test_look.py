"""Every tab, wide and narrow, light and dark. `make pictures` renews the docs from these."""

from io import BytesIO

import pytest
from PIL import Image, ImageStat
from playwright.sync_api import expect

from tests.browser.driving import ROOT, TABS, open_tab, settled, small_models

pytestmark = pytest.mark.browser
FORMS = {"": (1440, "light"), "-dark": (1440, "dark")}
FORMS |= {"-phone": (390, "light"), "-phone-dark": (390, "dark")}


@pytest.mark.parametrize("tab", TABS)
def test_a_tab_is_drawn_and_fits_in_each_form(page, screenshot, tab):
    open_tab(page, tab)
    if tab == "Attack":
        small_models(page).get_by_role("slider").fill("7")
    views = [settled(page, name) for name in TABS[tab]]
    for suffix, (width, scheme) in FORMS.items():
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body.dark")).to_have_count(int(scheme == "dark"))
        page.evaluate("scrollTo(0, 0)")
        page.wait_for_timeout(250)  # colours and charts follow in a transition
        screenshot(tab.lower().replace(" ", "-") + suffix)
        for view in views:
            content = view.locator(".content").screenshot(type="jpeg")
            assert ImageStat.Stat(Image.open(BytesIO(content)).convert("L")).stddev[0] > 10


@pytest.mark.slow
def test_each_rung_of_the_slider_draws_another_picture(page):
    view, frames = small_models(page), set()
    view.get_by_role("button", name="cifar10-vit, PGD").click()
    for rung in range(11):
        view.get_by_role("slider").fill(str(rung))
        frames.add(view.screenshot(path=ROOT / "screenshots" / f"slider-{rung:02}.png"))
    assert len(frames) == 11


@pytest.mark.parametrize("page", [{}, {"viewport": {"width": 390, "height": 800}}], indirect=True)
@pytest.mark.slow
def test_the_tour_leads_through_four_tabs_by_keyboard(page):
    page.get_by_role("button", name="Take the tour").press("Enter")
    card = page.get_by_label("The tour")
    views = ["anatomy", "experiment", "rollout", "reasons", "beams", "sweep", "sweep"]
    for step, name in enumerate(views, 1):
        expect(card).to_contain_text(f"{step} of 7")
        expect(page.locator(f"#{name}")).to_be_in_viewport()
        page.keyboard.press("Enter")
    expect(card).to_be_hidden()
    expect(page.get_by_role("button", name="Take the tour")).to_be_focused()

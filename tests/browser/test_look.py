"""Every tab, wide and narrow, light and dark. `make pictures` renews the docs from these."""

from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.browser.driving import TABS, open_tab, settled, small_models, up_close
from tests.views.pictures import drawn, lines_of, shows_map, shows_photo
from vitdemo.app.serving.visit import open_photo

pytestmark = pytest.mark.browser
FORMS = {"": (1440, "light"), "-dark": (1440, "dark")}
FORMS |= {"-phone": (390, "light"), "-phone-dark": (390, "dark")}
# What each view draws on the first example, with the default models.
PICTURES = {
    "anatomy": {"photo": 1, "image": 24},
    "experiment": {"photo": 2},
    "rollout": {"map": 1},
    "heads": {"map": 13, "dot": 144},
    "inside_head": {"map": 1},
    "class_maps": {"map": 3, "line": 12},
    "switches": {"map": 1, "line": 2},
    "registers": {"map": 3, "line": 4},
    "features": {"map": 1},
    "beams": {"map": 1},
    "zero_shot": {"map": 1},
    "robustness": {"image": 200, "line": 2},
    "compare": {"map": 2},
    "comparison": {"line": 2},
    "audit": {"line": 2},
    "designs": {"line": 5},
}
LOADED = """(nodes) => Promise.all(nodes.map((node) => {
    const src = node.src ?? getComputedStyle(node).backgroundImage.slice(5, -2);
    return Object.assign(new Image(), { src }).decode().then(() => true, () => false);
}))"""
# The pictures that take no room on the screen, or that are hidden.
UNSEEN = """(view) => [...view.querySelectorAll(".picture, .chart, .tree, .gallery, .report")]
    .filter((node) => {
        const { width, height } = node.getBoundingClientRect();
        const visible = node.checkVisibility({ opacityProperty: true, visibilityProperty: true });
        return !visible || Math.min(width, height) < 30;
    })
    .map((node) => node.outerHTML.slice(0, 80))"""


def census(view):
    """How many pictures of each kind the view holds, judged by their pixels and their points."""
    photo, found = open_photo().image, Counter()
    for picture in map(drawn, view.locator(".picture").all()):
        is_map, is_photo = shows_map(picture, photo), shows_photo(picture, photo)
        found["map" if is_map else "photo" if is_photo else "something else"] += 1
    images = view.locator(".filters img, .dense > *").evaluate_all(LOADED)
    found.update("image" if ok else "broken image" for ok in images)
    found.update("line" if len(points) > 1 else "dot" for points in lines_of(view) if points)
    return found


@pytest.mark.slow
@pytest.mark.weights
@pytest.mark.parametrize("tab", TABS)
def test_a_tab_is_drawn_and_fits_in_each_form(page, screenshot, tab):
    open_tab(page, tab)
    if tab == "Attack":
        card = small_models(page)
        card.get_by_role("slider").fill("49")
        up_close(card, ".*")
    views = [settled(page, name) for name in TABS[tab]]
    for suffix, (width, scheme) in FORMS.items():
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body.dark")).to_have_count(int(scheme == "dark"))
        page.evaluate("scrollTo(0, 0)")
        page.wait_for_timeout(250)  # colours and charts follow in a transition
        screenshot(tab.lower().replace(" ", "-") + suffix)
        for view in views:
            assert view.evaluate(UNSEEN) == []
    for name, view in zip(TABS[tab], views, strict=True):
        assert census(view) >= Counter(PICTURES[name]), name


@pytest.mark.slow
@pytest.mark.parametrize("page", [{}, {"viewport": {"width": 390, "height": 800}}], indirect=True)
def test_the_tour_leads_through_the_tabs_by_keyboard(page):
    page.get_by_role("button", name="Take the tour").press("Enter")
    card = page.get_by_label("The tour")
    views = ["anatomy", "experiment", "rollout", "heads", "inside_head", "class_maps", "switches"]
    views += ["features", "beams", "dictation", "zero_shot", "robustness", "hijack", "designs"]
    for step, name in enumerate(views, 1):
        expect(card).to_contain_text(f"{step} of {len(views)}")
        expect(page.locator(f"#{name} [data-view]")).to_be_in_viewport()
        expect(card).to_be_in_viewport(ratio=1)
        page.keyboard.press("Enter")
    expect(card).to_be_hidden()
    expect(page.get_by_role("button", name="Take the tour")).to_be_focused()

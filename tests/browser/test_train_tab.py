import pytest
from playwright.sync_api import expect

from tests.browser.driving import menu, open_tab, pick, settled
from vitdemo.training.designs import stored_study

pytestmark = pytest.mark.browser


def test_the_curves_grow_until_stop_and_the_model_opens_in_the_other_tabs(page):
    open_tab(page, "Train")
    expect(settled(page, "designs").locator(".chart polyline")).to_have_count(
        len(stored_study().runs)
    )
    pick(page, "First design", "No position embeddings")
    view = settled(page, "learning")
    view.get_by_role("button", name="Train both").click()
    expect(view.locator(".sentence")).to_contain_text("Patches of 8 px went from 2.")
    expect(view.locator("canvas:visible")).to_have_count(1)

    look = view.get_by_role("button", name="Look inside").last
    expect(look).to_be_visible()
    view.get_by_role("button", name="Stop").click()
    expect(view).to_have_attribute("data-status", "stopped")
    look.click()
    expect(page.locator("#anatomy")).to_contain_text("32 × 32 / 8² = 16 patches")
    expect(page.locator("#anatomy")).to_contain_text("unfinished")
    expect(menu(page, "Model")).to_have_value("patch-8 on cifar10-200 (yours)")

"""`vitdemo export`, opened from a file with no server and no network."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests import tiny
from tests.app.conftest import tiny_catalog  # noqa: F401
from tests.browser.driving import OVERFLOWING, TABS, settled

pytestmark = [pytest.mark.browser, pytest.mark.slow, pytest.mark.usefixtures("tiny_catalog")]
NAME = "=1+1 $x^$ <b>&"


def test_every_tab_the_closeups_and_the_links_work(vitdemo, saved, browser, tmp_path):
    data, site = tiny.colour_folders(tmp_path / "set", 2), tmp_path / "site"
    photos = [shutil.copy(data / "red/0.png", tmp_path / f"{name}.png") for name in ("one", NAME)]
    flags = ("--model", saved("timm"), "--data", data, "--photo", photos[0], "--photo", photos[1])
    assert vitdemo("export", data, *flags).refused("not an empty folder")
    assert [vitdemo("export", site, *flags).code for _ in range(2)] == [0, 0]

    context, faults = browser.new_context(offline=True), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.goto((site / "index.html").as_uri())
    page.get_by_role("button", name=NAME).click()
    for tab, views in TABS.items():
        page.get_by_role("tab", name=tab).click()
        for view in views:
            expect(settled(page, view).locator(".content")).to_be_visible()
        assert page.evaluate(OVERFLOWING) == []
        expect(page.locator(".clickable[aria-label*=Click], .paintable, progress")).to_have_count(0)

    page.get_by_role("tab", name="Attack").click()
    tile = page.locator(".gallery button").nth(3)
    tile.click()
    page.get_by_role("slider", name="Epsilon").fill("73")
    expect(page.locator("#robustness .panels")).to_have_attribute(
        "data-subject", f"{Path(saved('timm')).name}, PGD, {tile.get_attribute('data-name')}"
    )
    expect(page.locator("#robustness .panels h3").nth(2)).to_have_text(
        f"Attacked: {tile.inner_text().removeprefix('✗ ')}"
    )
    page.wait_for_url("**robustness.Epsilon=73*")
    fresh = context.new_page()
    fresh.goto(page.url)
    expect(fresh.locator("#robustness .lead .sentence")).to_have_text(
        page.locator("#robustness .lead .sentence").inner_text()
    )
    expect(fresh.get_by_role("button", name=NAME)).to_have_attribute("aria-pressed", "true")
    page.go_back()
    expect(page.locator("#designs")).to_be_visible()
    fresh.goto(f"{(site / 'index.html').as_uri()}#tab=gone")
    expect(fresh.locator(".site .notice")).to_be_visible()
    fresh.get_by_role("button", name="Take the tour").click()
    expect(fresh.get_by_label("The tour")).to_contain_text("1 of 13")
    context.close()
    assert faults == []

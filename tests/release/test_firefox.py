"""Save PNG and the exported site, in the Firefox that is on the path."""

import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.app.conftest import tiny_catalog  # noqa: F401
from tests.browser.driving import TABS, settled
from vitdemo.data.samples import PHOTOS

CATCH_DOWNLOAD = (
    "() => { HTMLAnchorElement.prototype.click = function () { self.png = this.href } }"
)


@pytest.mark.usefixtures("tiny_catalog")
def test_every_tab_of_a_site_and_save_png(vitdemo, saved, colours, tmp_path):
    if not (firefox := shutil.which("firefox")):
        pytest.skip("there is no Firefox")
    flags = ("--model", saved("timm"), "--data", colours, "--photo", PHOTOS["coffee"])
    assert vitdemo("export", tmp_path / "site", *flags).code == 0
    with sync_playwright() as playwright:
        page = playwright.firefox.launch(channel="moz-firefox", executable_path=firefox).new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto((tmp_path / "site/index.html").as_uri())
        view = settled(page, "anatomy")
        page.evaluate(CATCH_DOWNLOAD)
        view.get_by_role("button", name="as PNG").click()
        address = page.wait_for_function("self.png").json_value()
        saved_png = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
        red, _, blue = np.asarray(saved_png.convert("RGB"), int).transpose(2, 0, 1)
        assert (red > blue + 60).mean() > 0.05  # the cup is in it

        for tab, views in TABS.items():
            page.get_by_role("tab", name=tab).click()
            for name in set(views) - {"comparison"}:  # its second model knows other classes
                expect(settled(page, name).locator(".content")).to_be_visible()
        page.get_by_role("tab", name="Attack").click()
        settled(page, "robustness").get_by_role("slider").press("End")
        expect(page.locator("#robustness .sentence")).to_contain_text("At 16/255")
        assert faults == []

"""Save PNG and the exported site, in Firefox. Playwright drives only its own build of that."""

import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.app.conftest import tiny_catalog  # noqa: F401
from tests.browser.driving import TABS
from vitdemo.data.samples import PHOTOS

WATCH = """HTMLAnchorElement.prototype.click = function () { window.png = this.href };
window.faults = [];
addEventListener("error", (event) => window.faults.push(event.message));"""


@pytest.fixture
def firefox():
    program, driver = shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and driver):
        pytest.skip("there is no Firefox, or no geckodriver")
    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.set_window_size(1440, 1000)
        browser.implicitly_wait(30)
        yield browser


@pytest.mark.usefixtures("tiny_catalog")
def test_every_tab_of_a_site_and_save_png(firefox, vitdemo, saved, colours, tmp_path):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def open_tab(title):
        firefox.find_element("xpath", f"//*[@role='tab'][.='{title}']").click()

    flags = ("--model", saved("timm"), "--data", colours, "--photo", PHOTOS["coffee"])
    assert vitdemo("export", tmp_path / "site", *flags).code == 0
    firefox.get((tmp_path / "site/index.html").as_uri())
    firefox.execute_script(WATCH)
    find("#anatomy [data-status=done] [aria-label*='as PNG']").click()
    address = WebDriverWait(firefox, 30).until(
        lambda _: firefox.execute_script("return window.png")
    )
    saved_png = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    red, _, blue = np.asarray(saved_png.convert("RGB"), int).transpose(2, 0, 1)
    assert (red > blue + 60).mean() > 0.05  # the cup is in it

    for tab, views in TABS.items():
        open_tab(tab)
        for name in set(views) - {"comparison"}:  # its second model knows other classes
            assert find(f"#{name} [data-status=done] .content").is_displayed()
    open_tab("Attack")
    find("#robustness [data-status=done] [type=range]").send_keys(Keys.END)
    assert "at 16/255" in find("#robustness .lead .sentence").text
    assert firefox.execute_script("return window.faults") == []

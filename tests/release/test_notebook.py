"""The demo notebook, executed and saved, and then opened in JupyterLab."""

import os
import re
import subprocess
import sys

from playwright.sync_api import expect

from tests.browser import chromium
from tests.browser.driving import ROOT, serving

JUPYTER = (sys.executable, "-m", "jupyter")


def test_its_saved_views_are_live_and_leave_each_other_alone(tmp_path):
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    private = {name: str(tmp_path / name) for name in folders}
    notebook = tmp_path / "saved.ipynb"
    execute = ("nbconvert", "--execute", "--to=notebook", f"--output={notebook}")
    for step in ((*execute, ROOT / "demos/own_module.ipynb"), ("trust", notebook)):
        subprocess.run([*JUPYTER, *step], check=True, env=os.environ | private)
    flags = ("--no-browser", "--allow-root", "--IdentityProvider.token=", "--ip=127.0.0.1")
    flags += ("--LabApp.news_url=", "--LabApp.extension_manager=readonly")
    flags += ("--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",)
    how = {"command": (sys.executable, "-m", "jupyterlab"), "folder": tmp_path}
    with serving(tmp_path, *flags, **how, **private) as address, chromium.opened() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 4000})
        page.goto(f"{address}/lab/tree/saved.ipynb")
        scores, pgd, noise = (
            page.locator("[title=vitdemo]").nth(n).content_frame for n in range(3)
        )
        expect(scores.locator(".matrix")).to_be_visible(timeout=60_000)
        before = noise.locator(".sentence").inner_text()
        pgd.get_by_role("slider").fill("8")
        expect(pgd.locator(".sentence")).to_contain_text(re.compile("at 64/255, .* on 0 of 200"))
        assert noise.locator(".sentence").inner_text() == before
        page.screenshot(path=ROOT / "screenshots/notebook.png")

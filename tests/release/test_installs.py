"""The last commit, installed in each way that users do it. `make test-release` runs these."""

import json
import subprocess
import sys

import pytest
import yaml
from playwright.sync_api import sync_playwright

from tests.browser import chromium
from tests.browser.driving import ROOT, TABS, open_tab, serving, settled, small_models, type_into
from vitdemo.data.samples import CIFAR10


def run(*command, folder):
    return subprocess.check_output(list(map(str, command)), cwd=folder, text=True)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", "--quiet", ROOT, ".", folder=folder)
    return folder


@pytest.fixture(scope="module")
def programs(clone, tmp_path_factory):
    """A new environment, built as a Space builds it: from `requirements.txt` and nothing else."""
    folder = tmp_path_factory.mktemp("empty")
    (folder / "requirements.txt").write_bytes((clone / "requirements.txt").read_bytes())
    space = yaml.safe_load((clone / "README.md").read_text(encoding="utf-8").split("---\n")[1])
    run(sys.executable, "-m", "venv", "env", folder=folder)
    extras = (f"gradio[oauth,mcp]=={space['sdk_version']}", "spaces")
    run("env/bin/pip", "install", "--quiet", "-r", "requirements.txt", *extras, folder=folder)
    return folder / "env" / "bin"


def served_views(cache, **how):
    """Opens each tab, and gives the views that drew a result."""
    with serving(cache, **how) as address, sync_playwright() as playwright:
        page = chromium.launch(playwright).new_page(viewport={"width": 1440, "height": 900})
        page.goto(address)
        for tab, views in TABS.items():
            open_tab(page, tab)
            if tab == "Attack":
                small_models(page)
            elif tab in ("Patches", "Attention"):
                type_into(page, "Model", "cifar10-vit")
            yield from (v for v in views if settled(page, v).locator(".content").is_visible())


def test_the_repository_runs_uninstalled_as_on_a_space(clone, programs, tmp_path):
    how = {"command": (programs / "python", "app.py"), "folder": clone}
    with serving(tmp_path, **how, SPACE_ID="owner/name") as address, sync_playwright() as driver:
        page = chromium.launch(driver).new_page()
        page.goto(address)
        assert "espresso" in settled(page, "anatomy").inner_text()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_serves_every_tab_from_another_folder(clone, programs, tmp_path, source):
    package = f"git+{clone.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, folder=clone)
        (package,) = tmp_path.glob("*.whl")
    run(programs / "pip", "install", "--quiet", package, folder=tmp_path)
    try:
        command = ("classify", CIFAR10 / "ship/01.png", "--model", "cifar10-vit", "--json")
        answer = json.loads(run(programs / "vitdemo", *command, folder=tmp_path))
        assert answer["images"][0]["top"][0]["label"] == "ship"
        cache = programs.parent / "cache"
        drawn = served_views(cache, command=(programs / "vitdemo",), folder=tmp_path)
        assert list(drawn) == [view for views in TABS.values() for view in views]
    finally:
        run(programs / "pip", "uninstall", "--quiet", "--yes", "vitdemo", folder=tmp_path)

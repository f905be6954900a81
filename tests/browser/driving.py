"""Starting the real app and driving its page, for the tests and the slider's benchmark."""

import os
import re
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.processes import free_port

ROOT = Path(__file__).parents[2]
TABS = {
    "Patches": ("anatomy", "experiment"),
    "Attention": ("rollout", "heads", "inside_head", "class_maps", "switches", "registers"),
    "Features": ("features",),
    "Captions": ("beams",),
    "Zero-shot": ("zero_shot",),
    "Attack": ("robustness",),
    "Compare": ("compare", "comparison"),
    "Your model": ("audit",),
    "Train": ("designs",),
}
PATIENCE = 600_000  # milliseconds; a first run downloads the models

# The page, if it scrolls sideways, and whatever sticks out of its view without a scroll bar.
OVERFLOWING = """() => {
    const within = (node, right) => [...(node.shadowRoot ?? node).children].flatMap((child) => [
        ...(child.getBoundingClientRect().right > right + 1 ? [child.outerHTML.slice(0, 80)] : []),
        ...(getComputedStyle(child).overflowX === "visible" ? within(child, right) : []),
    ]);
    const names = [...document.querySelectorAll(".vd > .content")].flatMap((content) =>
        within(content, content.parentElement.getBoundingClientRect().right));
    return document.documentElement.scrollWidth > innerWidth ? [...names, "the page"] : names;
}"""


@contextmanager
def serving(cache, *flags, **how):
    """Runs `python app.py`, and gives its address."""
    with running(cache, *flags, **how) as (_, address):
        yield address


@contextmanager
def running(cache, *flags, command=(sys.executable, "app.py"), folder=ROOT, **variables):
    """The app's process and its address."""
    port = free_port()
    command = [*command, "--port", str(port), *map(str, flags)]
    environment = os.environ | {"VITDEMO_CACHE": str(cache)} | variables
    with subprocess.Popen(command, cwd=folder, env=environment) as server:
        try:
            while not _answers(address := f"http://127.0.0.1:{port}"):
                assert server.poll() is None, "the app did not start"
                time.sleep(0.1)
            yield server, address
        finally:
            server.terminate()


def serving_tiny(folder, *flags):
    """The app with tiny models in place of the pretrained ones, and its files in `folder`."""
    command = (sys.executable, "-m", "tests.browser.tiny_app", str(folder / "models"))
    return serving(folder / "cache", *flags, command=command)


def _answers(address):
    try:
        with urllib.request.urlopen(address):
            return True
    except OSError:
        return False


def open_tab(page, title):
    page.locator("#anatomy header").wait_for(state="attached")
    tab = page.get_by_role("tab", name=title)
    if tab.is_visible():
        tab.click()
    else:  # on a phone, the later tabs fold into a menu
        page.locator(".overflow-menu > button").click()
        page.locator(".overflow-dropdown button", has_text=title).click()


def settled(page, name):
    """The view, once its work is done."""
    view = page.locator(f"#{name} .vd")
    # Waited for and read in one step, since the next run may start between two.
    idle = view.and_(page.locator(':not([data-status="working"])'))
    assert idle.get_attribute("data-status", timeout=PATIENCE) == "done", view.inner_text()
    return view


def small_models(page):
    """The Attack tab on the two CIFAR models. A pretrained model's curve would take minutes."""
    open_tab(page, "Attack")
    # The card turns to a model that joins it, so it has to be drawn first.
    page.locator("#robustness [data-choice=model]").first.wait_for(timeout=PATIENCE)
    page.get_by_role("button", name="Standard against robust").click()
    sentence = page.locator("#robustness .content:not(.stale) .lead")
    expect(sentence).to_contain_text("cifar10-vit-robust is right", timeout=PATIENCE)
    return settled(page, "robustness")


def up_close(card, subject):
    """Waits for the Attack card's whole image. `subject` is a pattern of "model, attack, image"."""
    panels = card.locator(".image[data-state=done] .panels")
    expect(panels).to_have_attribute("data-subject", re.compile(f"^{subject}$"), timeout=PATIENCE)


def type_into(page, label, text):
    box = page.get_by_label(label, exact=True).locator("visible=true")
    box.fill(text)
    box.press("Enter")
    box.blur()


def drag(page, slider, shares, steps=10):
    box = slider.bounding_box()
    first, *rest = (
        (box["x"] + 8 + s * (box["width"] - 16), box["y"] + box["height"] / 2) for s in shares
    )
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point, steps=steps)
    page.mouse.up()


def menu(page, label):
    return page.get_by_label(label, exact=True).locator("visible=true")


def pick(page, label, entry):
    menu(page, label).click()
    page.get_by_role("option", name=entry, exact=True).click()

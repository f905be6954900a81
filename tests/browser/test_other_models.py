"""Kinds of model that the defaults do not cover, as tiny ones on the real page."""

import re

import pytest
from playwright.sync_api import expect

from tests import tiny
from tests.browser.driving import PATIENCE, open_tab, settled, type_into

pytestmark = pytest.mark.browser


def test_clip_scores_compete_and_blip_grows_a_tree(page, saved):
    open_tab(page, "Zero-shot")
    type_into(page, "Model", saved("clip"))
    expect(page.locator("#zero_shot")).to_contain_text("scores compete")
    expect(settled(page, "zero_shot").locator(".picture").first).to_be_visible()
    open_tab(page, "Captions")
    type_into(page, "Model", saved("blip"))
    # The default captioner's tree is there first.
    expect(page.locator("#beams")).to_contain_text(re.compile(r"blip\d* took"), timeout=PATIENCE)
    view = settled(page, "beams")
    expect(view.locator(".tree .node.winning .word").first).to_have_text(re.compile("^(.|⟨end⟩)$"))
    expect(view).to_contain_text(re.compile(r"Where \S*blip\d* finds"))


@pytest.mark.parametrize(("variant", "tokens"), [("registers", 21), ("eva", 17)])
@pytest.mark.slow
def test_registers_and_rotary_positions(page, tmp_path, variant, tokens):
    folder = str(tiny.save_timm(tmp_path / "mine", variant))
    type_into(page, "Model", folder)
    expect(page.locator("#anatomy")).to_contain_text(f"16 patches, and {tokens} tokens")
    open_tab(page, "Attention")
    type_into(page, "Model", folder)
    for name in ("rollout", "heads", "inside_head"):
        expect(page.locator(f"#{name} .sentence").first).to_contain_text("mine")
    expect(page.locator("#inside_head").get_by_label("Key", exact=True)).to_have_attribute(
        "max", str(tokens - 1)
    )

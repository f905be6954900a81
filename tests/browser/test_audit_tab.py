import re
import shutil

import pytest
import timm
import torch
from playwright.sync_api import expect

import vitdemo
from tests import tiny
from tests.browser.driving import open_tab, settled, type_into

pytestmark = pytest.mark.browser


@pytest.mark.slow
def test_from_a_zip_and_a_checkpoint_to_the_report_and_the_other_tabs(page, tmp_path):
    open_tab(page, "Your model")
    view = settled(page, "audit")
    expect(view).to_contain_text("of 200 images")

    torch.manual_seed(0)
    network = tiny.stir(timm.create_model("test_vit", num_classes=3, img_size=32))
    torch.save({"state_dict": torch.nn.DataParallel(network).state_dict()}, tmp_path / "mine.pth")
    tiny.colour_folders(tmp_path / "set", 2, ("<b>red", "green", "blue"))
    page.locator("#weights input[type=file]").set_input_files(tmp_path / "mine.pth")
    expect(view.get_by_role("alert")).to_contain_text("mine.pth does not say what model it is")
    type_into(page, "Architecture of a weights file", "test_vit")
    expect(view).to_have_attribute("data-status", "done")
    zipped = shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")
    page.locator("#zipped input[type=file]").set_input_files(zipped)
    expect(view).to_contain_text("order is assumed: 0 <b>red, 1 blue, 2 green")
    settled(page, "audit")
    view.locator(".matrix .miss > button").first.click()
    expect(view.locator(":popover-open [data-open]").first).to_be_visible()
    page.keyboard.press("Escape")

    with page.expect_download() as download:
        view.get_by_role("button", name="Download the report").click()
    report = download.value.path().read_text(encoding="utf-8")
    assert all(
        part in report for part in ("Audit of mine.pth", "set.zip: 6 images", "Under attack")
    )
    assert "gradio" not in report

    view.locator(".mistakes [data-open]").first.click()
    expect(page.locator("#heads")).to_contain_text("of mine.pth")
    expect(page.locator("#photo [aria-pressed=true]")).to_have_attribute("title", re.compile("png"))
    picker = page.get_by_label("Model", exact=True).locator("visible=true")
    expect(picker).to_have_value("your model")
    open_tab(page, "Attack")
    expect(page.locator("#closeup")).to_contain_text("mine.pth says")


@pytest.mark.slow
def test_one_button_trains_a_head_for_every_tab_and_for_download(page, tmp_path):
    open_tab(page, "Your model")
    view = page.locator("#audit .vd")
    zipped = shutil.make_archive(tmp_path / "set", "zip", tiny.colour_folders(tmp_path / "set", 4))
    page.locator("#zipped input[type=file]").set_input_files(zipped)
    expect(view).to_contain_text("or train a head")
    page.get_by_role("button", name="Train a head").click()
    expect(view).to_contain_text("Its accuracy by cross-validation is")
    expect(view).to_contain_text("12 of these images were trained on")
    with page.expect_download() as download:
        view.get_by_role("button", name="Download the model").click()
    shutil.unpack_archive(download.value.path(), tmp_path / "model", "zip")
    assert vitdemo.load(tmp_path / "model").labels == ("blue", "green", "red")
    open_tab(page, "Patches")
    expect(page.locator("#anatomy")).to_contain_text("your head")

import re
import shutil

import pytest
import timm
import torch
from playwright.sync_api import expect

from tests import tiny
from tests.browser.driving import menu, open_tab, pick, serving_tiny, settled, type_into

pytestmark = pytest.mark.browser


def zipped_colours(folder, count=4, **options):
    return shutil.make_archive(folder, "zip", tiny.colour_folders(folder, count, **options))


def upload(page, box, file):
    page.locator(f"#{box} input[type=file]").set_input_files(file)


def test_from_a_zip_and_a_checkpoint_to_the_report_and_the_other_tabs(visit, address, tmp_path):
    page = visit(f"{address}/#tab=your+model&your-model-data=cifar10-samples")
    view = page.locator("#audit .vd")
    expect(view).to_contain_text("of 20 images")

    torch.manual_seed(0)
    network = tiny.stir(timm.create_model("test_vit", num_classes=3, img_size=32))
    torch.save({"state_dict": torch.nn.DataParallel(network).state_dict()}, tmp_path / "mine.pth")
    tiny.colour_folders(tmp_path / "set", 2, ("<b>red", "green", "blue"))
    upload(page, "weights", tmp_path / "mine.pth")
    expect(view.get_by_role("alert")).to_contain_text("mine.pth does not say what model it is")
    type_into(page, "Architecture of a weights file", "test_vit")
    expect(view).to_have_attribute("data-status", "done")
    upload(page, "zipped", shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set"))
    expect(view).to_contain_text("0 <b>red, 1 blue, 2 green")
    settled(page, "audit")
    view.locator(".matrix .miss > button").first.click()
    expect(view.locator(":popover-open [data-open]").first).to_be_visible()
    page.keyboard.press("Escape")

    with page.expect_download() as download:
        view.get_by_role("button", name="Download the report").click()
    report = download.value.path().read_text(encoding="utf-8")
    assert all(part in report for part in ("Audit of mine.pth", "set.zip", "Under attack"))
    assert "gradio" not in report

    view.locator(".mistakes [data-open]").first.click()
    expect(page.locator("#heads")).to_contain_text("of mine.pth")
    expect(page.locator("#photo [aria-pressed=true]")).to_have_attribute("title", re.compile("png"))
    expect(menu(page, "Model")).to_have_value("mine.pth (yours)")
    open_tab(page, "Attack")
    expect(page.locator("#robustness .closeup")).to_contain_text("mine.pth says")
    assert "mine" not in page.url


@pytest.mark.slow
def test_she_trains_downloads_and_after_a_restart_uploads_and_compares(visit, address, tmp_path):
    page = visit(f"{address}/#tab=your+model&your-model-data=cifar10-samples")
    audit, head = page.locator("#audit .vd"), page.locator("#new_head .vd")
    upload(page, "zipped", zipped_colours(tmp_path / "first"))
    expect(audit).to_contain_text("or train a head")
    head.get_by_role("button", name="Train a head").click()
    expect(head).to_contain_text("Its accuracy by cross-validation is")
    expect(audit).to_contain_text("head for first.zip is right on 12 of 12 images")

    page.locator("#zipped").get_by_label("Clear").click()
    upload(page, "zipped", second := zipped_colours(tmp_path / "second", 3))
    expect(audit).to_contain_text(re.compile(r"head for first\.zip is right on \d of 9 images"))
    with page.expect_download() as download:
        head.get_by_role("button", name="Download the model").click()
    download.value.save_as(tmp_path / "model.zip")
    page.close()

    with serving_tiny(tmp_path / "restarted") as restarted:
        page = visit(f"{restarted}/#tab=your+model&your-model-data=cifar10-samples")
        upload(page, "weights", tmp_path / "model.zip")
        upload(page, "zipped", second)
        expect(page.locator("#audit .vd")).to_contain_text("model.zip is right on")
        open_tab(page, "Compare")
        pick(page, "First", "model.zip (yours)")
        expect(menu(page, "Set, or its path")).to_have_value("second.zip (yours)")
        compared = page.locator("#comparison .vd[data-status=done]")
        expect(compared.locator("table")).to_contain_text("model.zip")
        expect(compared.locator("table")).to_contain_text("clip-b32")
        expect(compared.locator("table")).to_contain_text("green")
        assert str(tmp_path) not in page.locator("body").inner_text()


@pytest.mark.slow
def test_a_model_typed_in_one_tab_is_offered_in_the_others_and_back_returns_to_it(page, saved):
    type_into(page, "Model", saved("timm"))
    expect(page.locator("#anatomy .vd[data-status=done]")).to_contain_text(saved("timm"))
    open_tab(page, "Features")
    pick(page, "Model", saved("timm"))
    page.wait_for_url("**features-model=own-*")
    pick(page, "Model", "cifar10-vit")
    page.wait_for_url("**features-model=cifar10-vit*")
    page.go_back()
    expect(menu(page, "Model")).to_have_value(saved("timm"))

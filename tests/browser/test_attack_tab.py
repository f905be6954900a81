import re

import pytest
from playwright.sync_api import expect

from tests.browser.driving import drag, open_tab, settled, small_models, type_into

pytestmark = pytest.mark.browser


def standing(view):
    """The images still right, on which the sentence, the readout and the gallery must agree."""
    right = int(re.search(r"(\d+) of 20 images", view.locator(".sentence").inner_text())[1])
    assert view.locator(".gallery .right").count() == right
    assert view.locator(".gallery .broken").count() == 20 - right
    assert view.locator(".readout strong").inner_text() == f"{5 * right}%"
    return right


def test_the_curve_streams_and_the_slider_moves_everything_without_python(page, requests):
    open_tab(page, "Attack")
    view = page.locator("#robustness .vd")
    slider, box = view.get_by_role("slider"), view.get_by_label("Epsilon in 255ths")
    expect(view.locator(".readout")).to_contain_text(re.compile("clip|siglip"), timeout=300_000)
    slider.fill("4")
    expect(view.locator(".sentence")).to_contain_text("not yet settled")
    expect(view.locator(".gallery .unsettled").first).to_be_visible()
    settled(page, "closeup")
    assert view.get_attribute("data-status") == "working", "the close-up waited for the sweep"
    small_models(page).get_by_role("button", name="cifar10-vit, PGD").click()
    expect(view).to_contain_text("Attacked at 32 × 32 px")
    expect(view).to_contain_text("upper bound")
    expect(view.locator(".chart .line")).to_have_count(2)
    assert int(re.search(r"(\d+) gradients in", view.inner_text())[1]) <= 12 * 20

    asked, curve, markers = requests(), [], set()
    slider.press("Home")
    for _ in range(11):
        curve.append(standing(view))
        markers.add(view.locator(".marker").get_attribute("x1"))
        slider.press("ArrowRight")
    assert curve == sorted(curve, reverse=True)
    assert (curve[0] >= 15, curve[-1], len(markers)) == (True, 0, 11)
    drag(page, slider, [1, 0, 1, 0])
    assert (standing(view), box.input_value()) == (curve[0], "0")
    for typed, index in [
        ("16", 10),
        ("1/4", 4),
        ("0,5", 5),
        ("nonsense", 5),
        ("2/255", 7),
        ("0", 0),
    ]:
        box.fill(typed)
        box.press("Enter")
        assert (slider.input_value(), standing(view)) == (str(index), curve[index])
    assert asked == []


@pytest.mark.slow
def test_a_changed_setting_never_shows_the_old_curve_and_a_sweep_can_be_stopped(page):
    view = small_models(page)
    page.evaluate("""() => {
        const view = document.querySelector("#robustness .vd");
        window.shown = [];
        const note = () => shown.push(view.querySelector(".content").hidden ? "" : view.innerText);
        new MutationObserver(note).observe(view, { attributeFilter: ["data-status"] });
    }""")
    page.get_by_text("Images and attack settings").click()
    type_into(page, "Images", "7")
    expect(view).to_contain_text("of 7 images")
    settled(page, "robustness")
    assert not any("of 20 images" in text for text in page.evaluate("shown"))
    type_into(page, "Images", "20")
    expect(view).to_contain_text("(cached)")

    page.get_by_label("Thorough").check()
    view.get_by_role("button", name="Stop").click()
    expect(view).to_have_attribute("data-status", "stopped")
    view.get_by_role("button", name="Run again").click()
    expect(view).to_have_attribute("data-status", "working")
    type_into(page, "Restarts", "99")
    expect(view.get_by_role("alert")).to_have_text('"Restarts" must be from 0 to 10.')
    expect(view.locator(".chart")).to_be_hidden()


@pytest.mark.slow
def test_up_close_the_download_still_fools_the_model_when_uploaded(page, screenshot, tmp_path):
    view = small_models(page)
    page.get_by_label("FGSM").check()
    page.get_by_label("Noise").check()
    expect(view.locator(".chart .line")).to_have_count(6)
    settled(page, "robustness")
    view.get_by_role("button", name="cifar10-vit, PGD").click()
    type_into(page, "Make it become", "frog")
    view.get_by_role("slider").fill("4")
    view.locator(".gallery button").nth(1).click()
    close = page.locator("#closeup .vd")
    expect(close).to_contain_text("Read back from the file, it is “frog”")
    expect(close).to_contain_text("A file cannot hold a change of under 1/255")
    close.get_by_role("slider").fill("9")
    expect(close).to_contain_text("At 8/255, cifar10-vit says “frog”, so the attack succeeds")
    expect(view.locator(".sentence")).to_contain_text("At 8/255")
    expect(close.locator(".picture")).to_have_count(4)
    screenshot("attack-closeup")

    with page.expect_download() as download:
        close.get_by_role("button", name="Download").click()
    download.value.save_as(tmp_path / "attacked.png")
    open_tab(page, "Patches")
    type_into(page, "Model", "cifar10-vit")
    page.locator("#masthead input[type=file]").set_input_files(tmp_path / "attacked.png")
    expect(page.locator("#anatomy .bars li").first).to_contain_text("frog")

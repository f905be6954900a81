import re

import pytest
from playwright.sync_api import expect

from tests.browser.driving import drag, open_tab, settled, small_models, type_into

pytestmark = pytest.mark.browser


def standing(view, count):
    """The images still right, on which the sentence, the readout and the gallery must agree."""
    right = int(re.search(rf"(\d+) of {count} images", view.locator(".sentence").inner_text())[1])
    assert view.locator(".gallery .right").count() == right
    assert view.locator(".gallery .broken").count() == count - right
    assert abs(int(view.locator(".readout strong").inner_text()[:-1]) - 100 * right / count) <= 0.5
    return right


def few_images(page, count):
    open_tab(page, "Attack")
    page.get_by_text("Images and attack settings").click()
    type_into(page, "Images", str(count))
    view = small_models(page)
    expect(view).to_contain_text(f"of {count} images")
    return settled(page, "robustness")


@pytest.mark.slow
def test_the_tab_opens_on_a_real_photo_whose_label_flips(page):
    open_tab(page, "Attack")
    view, close = page.locator("#robustness .vd"), settled(page, "closeup")
    expect(close.locator("h3").first).to_have_text("Clean: cup of coffee")
    view.get_by_role("slider").fill("73")
    expect(close.locator(".fooled")).to_be_visible()
    view.get_by_role("slider").fill("0")
    expect(close.locator(".fooled")).to_have_count(0)
    expect(view.locator(".chart")).to_be_in_viewport()


@pytest.mark.parametrize("count", [20, pytest.param(200, marks=pytest.mark.slow)])
def test_the_slider_moves_everything_without_python(page, requests, count):
    view = few_images(page, count)
    slider, box = view.get_by_role("slider"), view.get_by_label("Epsilon, typed")
    settled(page, "closeup")
    expect(view).to_contain_text("Attacked at 32 × 32 px")
    expect(view).to_contain_text("upper bound")
    expect(view.locator(".chart .line")).to_have_count(2)
    gradients = re.search(r"([\d,]+) gradients in", view.inner_text())[1]
    assert int(gradients.replace(",", "")) <= 10 * count

    asked, curve, markers = requests(), [], set()
    slider.press("Home")
    for _ in range(74):
        curve.append(standing(view, count))
        markers.add(view.locator(".marker").get_attribute("x1"))
        slider.press("ArrowRight")
    assert curve == sorted(curve, reverse=True)
    assert (curve[0] >= 0.8 * count, curve[-1], len(markers)) == (True, 0, 74)
    assert len(set(curve)) > 2 * count**0.5
    drag(page, slider, [1, 0, 1, 0])
    assert (standing(view, count), box.input_value()) == (curve[0], "0")
    for typed, index in {"16": 73, "1/4": 25, "0,5": 33, "x": 33, "2/255": 49, "0": 0}.items():
        box.fill(typed)
        box.press("Enter")
        assert (slider.input_value(), standing(view, count)) == (str(index), curve[index])
    assert asked == []


@pytest.mark.parametrize("count", [2, pytest.param(6, marks=pytest.mark.slow)])
def test_every_tile_agrees_with_its_closeup_under_each_attack(page, count):
    view, close = few_images(page, count), page.locator("#closeup .vd")
    page.get_by_label("FGSM").check()
    page.get_by_label("Noise").check()
    expect(view.locator(".chart .line")).to_have_count(6)
    settled(page, "robustness")
    for attack in ("PGD", "FGSM", "Noise"):
        view.get_by_role("button", name=f"cifar10-vit, {attack}").click()
        for tile in view.locator(".gallery button").all():
            tile.click()
            expect(close.locator(".panels")).to_have_attribute(
                "data-subject", f"cifar10-vit, {attack}, {tile.get_attribute('data-name')}"
            )
            settled(page, "closeup")
            for stop in (0, 41, 49, 52, 73):
                view.get_by_role("slider").fill(str(stop))
                said = tile.inner_text().removeprefix("✗ ")
                assert close.locator("h3").nth(2).inner_text() == f"Attacked: {said}"
    page.get_by_role("button", name="rocket", exact=True).click()
    expect(close.locator(".panels")).to_have_attribute("data-subject", "cifar10-vit, Noise, photo")
    expect(view.locator("[data-open]")).to_have_count(0)


@pytest.mark.slow
def test_a_changed_setting_never_shows_the_old_curve_and_a_sweep_can_be_stopped(page):
    view = few_images(page, 20)
    page.evaluate("""() => {
        const view = document.querySelector("#robustness .vd");
        window.shown = [];
        const note = () => shown.push(view.querySelector(".content").hidden ? "" : view.innerText);
        new MutationObserver(note).observe(view, { attributeFilter: ["data-status"] });
    }""")
    type_into(page, "Images", "500")
    expect(view).to_contain_text("The set has only 200 images, not 500.")
    settled(page, "robustness")
    assert not any("of 20 images" in text for text in page.evaluate("shown"))
    page.get_by_label("L2").check()
    expect(view).to_contain_text("there is no result yet")
    expect(view.locator(".readout strong")).to_have_text("…")
    view.get_by_role("button", name="Stop").click()
    expect(view).to_have_attribute("data-status", "stopped")
    view.get_by_role("button", name="Run again").click()
    expect(view).to_contain_text("epsilon, as an L2 distance")
    type_into(page, "Restarts", "99")
    expect(view.get_by_role("alert")).to_have_text('"Restarts" must be from 0 to 10.')
    expect(view.locator(".chart")).to_be_hidden()


@pytest.mark.slow
def test_the_download_still_fools_the_model_when_uploaded_and_transfer_is_shown(page, tmp_path):
    view, close = few_images(page, 10), page.locator("#closeup .vd")
    page.get_by_role("button", name="Find out").click()
    expect(page.locator("#transfer td")).to_have_count(4)
    view.get_by_role("button", name="cifar10-vit, PGD").click()
    type_into(page, "Zero-shot labels for the photo", "mug, plate")
    type_into(page, "Make the photo become", "frog")
    expect(close).to_contain_text("cifar10-vit has its own classes, so your labels are not used.")
    expect(close).to_contain_text("it reads back as “frog”")
    with page.expect_download() as download:
        close.get_by_role("button", name="Download").click()
    download.value.save_as(tmp_path / "attacked.png")
    open_tab(page, "Patches")
    type_into(page, "Model", "cifar10-vit")
    page.locator("#masthead input[type=file]").set_input_files(tmp_path / "attacked.png")
    expect(page.locator("#anatomy .bars li").first).to_contain_text("frog")

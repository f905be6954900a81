import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.browser.driving import drag, open_tab, pick, settled, type_into, up_close

pytestmark = [pytest.mark.browser, pytest.mark.own_link]
LAPTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 800}}

# What the sentence, the readout, the gallery and the chart each say, all at one instant.
READ = """(card) => {
    const sentence = card.querySelector(".lead .sentence").textContent;
    const [right, count] = sentence.match(/on (\\d+) of (\\d+) image/).slice(1).map(Number);
    const marker = card.querySelector(".marker").x1.baseVal.value;
    const rules = [...card.querySelectorAll(".chart .rule")].map((rule) => rule.y1.baseVal.value);
    const line = card.querySelector(".chart g:has(.band) .line");
    const { y } = [...line.points].find(({ x }) => Math.abs(x - marker) < 0.01);
    return {
        right, count, marker,
        readout: Number.parseInt(card.querySelector(".readout strong").textContent),
        tiles: ["right", "broken"].map((kind) => card.querySelectorAll(`.gallery .${kind}`).length),
        charted: (y - rules[0]) / (rules.at(-1) - rules[0]),
    };
}"""
READ_EACH_EPSILON = f"""(card) => Array.from({{ length: 74 }}, (_, index) => {{
    const slider = card.querySelector("[type=range]");
    slider.value = index;
    slider.dispatchEvent(new Event("input", {{ bubbles: true }}));
    return ({READ})(card);
}})"""
# Reads the card at three epsilons, each time that it is drawn while a sweep goes on.
WATCH = f"""(card) => {{
    window.moments = [];
    const read = {READ};
    new MutationObserver(() => {{
        const slider = card.querySelector(".content:not([hidden], .stale) [type=range]");
        if (card.dataset.status !== "working" || !slider) return;
        for (const stop of [0, 73, 44]) {{
            slider.value = stop;
            slider.dispatchEvent(new Event("input", {{ bubbles: true }}));
            moments.push(read(card));
        }}
    }}).observe(card, {{ attributeFilter: ["data-status"] }});
}}"""


def agreed(reading):
    """The number of images that are right, on which all parts of the card must agree."""
    right, count = reading["right"], reading["count"]
    assert reading["tiles"] == [right, count - right]
    assert reading["readout"] == pytest.approx(100 * right / count, abs=0.5)
    assert reading["charted"] == pytest.approx(right / count, abs=0.001)
    return right


def open_with(page, **settings):
    """Through a link, so that no sweep of the usual 200 images starts first."""
    parts = {"tab": "attack"} | {f"attack-{name}": value for name, value in settings.items()}
    page.goto(f"/#{urlencode(parts)}")
    card = page.locator("#robustness .vd")
    expect(card.get_by_role("slider")).to_be_visible()
    return card


def few_images(page, count, models="cifar10-vit cifar10-vit-robust"):
    card = open_with(page, limit=count, models=models)
    expect(card.locator(".lead")).to_contain_text(f"of {count} images (")
    settled(page, "robustness")
    page.get_by_text("Attacks, images and settings").click()
    return card


def model_button(card, name):
    return card.get_by_role("group", name="Model").get_by_role("button", name=name, exact=True)


def attacked_label(card):
    return card.locator(".panels h3").nth(2).inner_text().removeprefix("Attacked: ")


@pytest.mark.parametrize("page", [LAPTOP], indirect=True)
def test_the_card_agrees_with_itself_while_a_sweep_streams_and_a_link_holds_it(page, visit):
    card = open_with(page, seed=23)  # which no other test has put in the cache
    card.evaluate(WATCH)
    page.wait_for_function("new Set(moments.map(({ count }) => count)).size >= 3")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy link").click()
    link, moments = page.evaluate("navigator.clipboard.readText()"), page.evaluate("moments")
    assert min(moment["count"] for moment in moments) < 200
    for at_zero, at_most, between in zip(*[iter(moments)] * 3, strict=True):
        assert agreed(at_zero) > agreed(between) >= agreed(at_most)

    page.get_by_role("button", name="Stop").locator("visible=true").first.click()
    other = visit(link)
    expect(other.locator("#robustness .lead")).to_contain_text("at 1.3/255, cifar10-vit is")
    expect(other.get_by_label("Epsilon, typed").first).to_have_value("1.3")


@pytest.mark.parametrize("page", [LAPTOP], indirect=True)
def test_it_opens_on_a_flipped_label_and_one_click_moves_all_to_another_model(page):
    card = few_images(page, 12, models="cifar10-vit default")
    model_button(card, "cifar10-vit").click()  # a tiny zero-shot model may be ready first
    up_close(card, "cifar10-vit, PGD, .*png")
    expect(card.locator(".fooled")).to_be_visible()
    page.evaluate("scrollTo(0, 0)")
    for part in (".epsilon", ".panels", ".readout", ".chart", ".gallery"):
        expect(card.locator(part)).to_be_in_viewport(ratio=1)
    notices = page.locator("[role=tabpanel]:visible :is(.notice, .notices p)").all_inner_texts()
    assert len(notices) == len(set(notices))

    zero_shot = card.locator("[data-choice=model][data-name=default]")
    zero_shot.click()
    name = zero_shot.inner_text()
    up_close(card, f"{name}, PGD, photo")
    for part in (".readout", ".lead .sentence", ".closeup .sentence"):
        expect(card.locator(part)).to_contain_text(name)
        expect(card.locator(part)).not_to_contain_text("cifar10-vit")
    agreed(card.evaluate(READ))


def test_the_slider_moves_everything_without_python(page, requests):
    card = few_images(page, 20)
    up_close(card, "cifar10-vit, PGD, .*")
    slider, box = card.get_by_role("slider"), card.get_by_label("Epsilon, typed")
    expect(card).to_contain_text("Attacked at 32 × 32 px")
    expect(card).to_contain_text("upper bound")
    expect(card.locator(".chart .line")).to_have_count(2)

    asked = requests()
    readings = card.evaluate(READ_EACH_EPSILON)
    curve = list(map(agreed, readings))
    assert curve == sorted(curve, reverse=True)
    assert curve[0] >= 15
    assert curve[-1] == 0
    assert len({reading["marker"] for reading in readings}) == 74
    for key, index in (("Home", 0), ("ArrowRight", 1), ("End", 73), ("ArrowLeft", 72)):
        slider.press(key)
        assert card.evaluate(READ) == readings[index]
    drag(page, slider, [1, 0, 1, 0])
    assert (agreed(card.evaluate(READ)), box.input_value()) == (curve[0], "0")
    for typed, index in {"16": 73, "1/4": 25, "0,5": 33, "x": 33, "2/255": 49, "0": 0}.items():
        box.fill(typed)
        box.press("Enter")
        assert (slider.input_value(), agreed(card.evaluate(READ))) == (str(index), curve[index])
    assert asked == []


@pytest.mark.slow
def test_a_tile_agrees_with_its_image_under_each_attack(page):
    card = few_images(page, 2, models="cifar10-vit")
    page.get_by_label("FGSM").check()
    page.get_by_label("Noise").check()
    expect(card.locator(".chart .line")).to_have_count(3)
    settled(page, "robustness")
    for attack, tile in zip(("PGD", "FGSM", "Noise"), (0, 1, 0), strict=True):
        card.locator("[data-choice=curve]", has_text=attack).click()
        (tile := card.locator(".gallery button").nth(tile)).click()
        up_close(card, f"cifar10-vit, {attack}, {tile.get_attribute('data-name')}")
        for stop in (0, 41, 49, 52, 73):
            card.get_by_role("slider").fill(str(stop))
            assert attacked_label(card) == tile.inner_text().removeprefix("✗ ")
    page.get_by_role("button", name="rocket", exact=True).click()
    up_close(card, "cifar10-vit, Noise, photo")
    expect(card.locator(".gallery [aria-pressed=true]")).to_have_count(0)
    expect(card.locator(".image .notices")).to_contain_text("cifar10-vit")


@pytest.mark.slow
def test_a_target_that_is_typed_while_a_tile_is_open_aims_at_that_tile(page, tmp_path):
    card = few_images(page, 10, models="cifar10-vit")
    card.get_by_role("slider").fill("73")
    card.locator(".gallery button[data-name^=ship]").click()
    type_into(page, "Make the image become", "frog")
    expect(card.locator(".image")).to_contain_text("first makes it say “frog”")
    up_close(card, "cifar10-vit, PGD, ship.*")
    assert attacked_label(card) == "frog"
    with page.expect_download() as download:
        card.get_by_role("button", name="Download").click()
    expect(card.locator(".image")).to_contain_text("reads back as “frog”")
    download.value.save_as(tmp_path / "attacked.png")
    open_tab(page, "Patches")
    type_into(page, "Model", "cifar10-vit")
    page.locator("#masthead input[type=file]").set_input_files(tmp_path / "attacked.png")
    expect(page.locator("#anatomy .bars li").first).to_contain_text("frog")


@pytest.mark.slow
def test_a_defence_has_three_curves_and_the_attacker_who_knows_it_does_best(page):
    card = few_images(page, 4, models="cifar10-vit")
    pick(page, "Defence", "A depth of 3 bits")
    expect(card.locator(".curves b")).to_have_count(3)
    expect(card.locator(".chart .line")).to_have_count(3)
    expect(card.locator(".lead")).to_contain_text(re.compile("cifar10-vit behind .* 4 images \\("))
    for stop in range(11):
        card.get_by_role("slider").fill(str(stop))
        _, aware, unaware = (int(text[:-1]) for text in card.locator(".curves b").all_inner_texts())
        assert 25 * agreed(card.evaluate(READ)) == aware <= unaware


@pytest.mark.slow
def test_transfer_follows_the_cards_attack_and_its_slider(page):
    card, transfer = few_images(page, 4), page.locator("#transfer .vd")
    page.get_by_label("FGSM").check()
    card.locator("[data-choice=curve]", has_text="FGSM").click()
    transfer.get_by_role("button", name="Find out").click()
    card.get_by_role("slider").fill("44")
    right = agreed(card.evaluate(READ))
    said = f"made by FGSM at 1.3/255 to fool cifar10-vit, cifar10-vit is right on {right} "
    expect(transfer).to_contain_text(said)
    card.locator("[data-choice=curve]", has_text="PGD").click()
    expect(transfer).to_contain_text("made by PGD at 1.3/255")
    expect(transfer.locator("td")).to_have_count(4)


@pytest.mark.slow
def test_a_wrong_setting_is_named_and_the_old_curve_goes(page):
    card = few_images(page, 2, models="cifar10-vit")
    type_into(page, "Restarts", "99")
    expect(card.locator("> .notices")).to_contain_text('"Restarts" must be from 0 to 10.')
    expect(card.locator(".chart")).to_be_hidden()


@pytest.mark.slow
@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_on_a_phone_the_slider_is_wide_and_stays_in_sight(page):
    card = open_with(page, models="cifar10-vit")
    slider, tile = card.get_by_role("slider"), card.locator(".gallery button").first
    assert tile.bounding_box()["width"] >= 36
    assert slider.bounding_box()["width"] >= 300
    card.locator(".gallery").evaluate("gallery => gallery.scrollIntoView({ block: 'center' })")
    expect(slider).to_be_in_viewport(ratio=1)
    expect(card.locator(".panels")).not_to_be_in_viewport(ratio=1)

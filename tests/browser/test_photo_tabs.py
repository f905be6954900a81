import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.driving import TABS, drag, menu, open_tab, pick, settled, type_into
from vitdemo.data.samples import PHOTOS

pytestmark = pytest.mark.browser
PHONE = {"viewport": {"width": 390, "height": 800}, "color_scheme": "dark"}


def drawn(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")


def cell(canvas, row, column, side=14):
    box = canvas.bounding_box()
    return {"x": (column - 0.5) * box["width"] / side, "y": (row - 0.5) * box["height"] / side}


def upload(page, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload", exact=True).click()
    chooser.value.set_files(path)


@pytest.mark.own_link
def test_patches(page, requests):
    opening = requests()
    page.goto("/")
    view = settled(page, "anatomy")
    settled(page, "experiment")
    runs = [address for address in opening if "queue/join" in address]
    assert 0 < len(runs) < 10  # the other tabs' views, which would add 21, wait to be opened
    expect(view).to_contain_text("224 × 224 / 16² = 196 patches, and 197 tokens")
    expect(view.locator(".bars li")).to_have_count(5)
    expect(view.locator(".sequence > *")).to_have_count(197)
    expect(view.locator(".stages")).to_contain_text("197×48")

    asked, photo = requests(), view.locator(".picture")
    plain = drawn(photo)
    photo.hover(position=cell(photo, 7, 8))  # in the middle, where a crop moves no patch
    expect(view).to_contain_text("row 7, column 8 is token 92")
    assert drawn(photo) != plain
    view.get_by_label("Image size").select_option(label="112 px")
    expect(view).to_contain_text("112 × 112 / 16² = 49 patches, and 50 tokens")
    expect(view.locator(".sequence > *")).to_have_count(50)
    assert asked == []


@pytest.mark.slow
def test_painting_shuffling_and_a_new_photo(page):
    view = settled(page, "experiment")
    canvas = view.locator(".paintable")
    canvas.scroll_into_view_if_needed()
    before = view.locator(".bars").inner_text()
    drag(page, canvas, [0, 1], steps=1)  # so fast that the pointer is seen only at the ends
    expect(view).to_contain_text("With 14 patches dropped, vit-b16 reads 183 tokens")
    assert view.locator(".bars").inner_text() != before
    view.get_by_label("Shuffle the patches").check()
    view.get_by_label("No position embeddings").check()
    expect(view).to_contain_text("14 patches dropped and the patches shuffled and no positions")
    page.get_by_role("button", name="cat", exact=True).click()
    expect(view).to_contain_text("From all 197 tokens, vit-b16 says")
    expect(view.get_by_label("Shuffle the patches")).not_to_be_checked()


def test_attention(page):
    open_tab(page, "Attention")
    rollout, heads, maps = (settled(page, name) for name in ("rollout", "heads", "class_maps"))
    expect(maps.locator(".card")).to_have_count(3)
    expect(maps.locator(".card").last).to_contain_text(re.compile(r"hardly sees.*Deletion 0\.00"))
    expect(maps.locator(".chart")).to_have_count(6)
    photo = heads.locator(".clickable")
    photo.click(position=cell(photo, 4, 8))
    expect(heads).to_contain_text("the patch in row 4, column 8 gives")
    settled(page, "heads")

    heads.get_by_label("Layer", exact=True).fill("6")
    heads.get_by_label("Head", exact=True).fill("1")
    pictures = {drawn(photo), drawn(rollout.locator(".picture"))}
    heads.get_by_label("Layer", exact=True).fill("7")
    pictures.add(drawn(photo))
    heads.get_by_label("Head", exact=True).fill("3")
    expect(heads).to_contain_text("In layer 8 of vit-b16, head 3, the patch in row 4, column 8")
    expect(heads.locator(".tiles canvas")).to_have_count(12)
    rollout.get_by_role("button", name="Plain").click()
    expect(rollout).to_contain_text("Through layers 1 to 12")
    assert len(pictures | {drawn(photo), drawn(rollout.locator(".picture"))}) == 5
    expect(page.locator("#inside_head")).to_contain_text(
        "layer 8 of vit-b16, head 3, the patch in row 4"
    )


@pytest.mark.slow
def test_back_on_a_photo_both_views_show_the_same_head(page):
    open_tab(page, "Attention")
    heads, inside = settled(page, "heads"), settled(page, "inside_head")

    def shown():
        return re.search(r"In layer \d+ of vit-b16, head \d+,", heads.inner_text()).group()

    opening = shown()
    heads.get_by_label("Layer", exact=True).fill("0" if "layer 8 " in opening else "7")
    expect(inside).to_contain_text(shown())
    on_coffee = drawn(heads.locator(".clickable"))
    page.get_by_role("button", name="cat", exact=True).click()
    page.wait_for_function(
        "([canvas, before]) => canvas.toDataURL() !== before",
        arg=[heads.locator(".clickable").element_handle(), on_coffee],
    )
    settled(page, "inside_head")
    page.get_by_role("button", name="coffee", exact=True).click()
    expect(heads).to_contain_text(opening)
    expect(inside).to_contain_text(opening)


@pytest.mark.slow
def test_a_class_is_searched_for_and_its_heads_are_switched_off(page):
    open_tab(page, "Attention")
    maps, view = settled(page, "class_maps"), settled(page, "switches")
    box = menu(page, "Class to explain")
    box.click()
    box.clear()
    box.press_sequentially("cat")
    expect(page.get_by_role("option").first).to_contain_text("tabby, tabby cat")
    page.get_by_role("option").first.click()
    expect(maps).to_contain_text("finds for “tabby”")
    expect(view).to_contain_text("What each head gives to “tabby”")
    page.wait_for_url("**attention-target=tabby*")

    expect(view).to_contain_text("Without the top 14 of 144 heads")
    whole = drawn(view.locator(".picture"))
    view.get_by_role("button", name="Layer 12, head 3:").click()
    expect(view).to_contain_text("With 1 head off, “tabby” goes from")
    assert drawn(view.locator(".picture")) != whole
    view.get_by_role("button", name="Switch off the top 10%").click()
    expect(view).to_contain_text("With 14 heads off")
    view.get_by_role("button", name="All on").click()
    expect(view).to_contain_text("With all heads on")

    type_into(page, "Class to explain", "<b>espreso</b>")
    expect(maps.get_by_role("alert")).to_contain_text('no class "<b>espreso</b>"')


@pytest.mark.slow
def test_a_slow_map_says_its_cost_and_can_be_stopped(page):
    open_tab(page, "Attention")
    maps = settled(page, "class_maps")
    page.get_by_label("Occlusion (slow)").check()
    expect(maps).to_contain_text(re.compile(r"This takes about \d+ s"))
    maps.get_by_role("button", name="Stop").click()
    expect(maps).to_have_attribute("data-status", "stopped")


@pytest.mark.slow
@pytest.mark.weights
def test_the_default_captioner_opens_on_a_noun_and_shows_whole_words(page):
    open_tab(page, "Captions")
    view = settled(page, "beams")
    best = view.locator(".captions span").first.inner_text()
    expect(view.locator(".words button")).to_have_text(re.findall(r"[\w'-]+", best))
    expect(view.locator(".words [aria-pressed=true]")).to_have_text(re.compile("cup|coffee|table"))
    expect(view).to_contain_text("and to end at the first full stop")


def test_forced_words_their_maps_and_bleu_against_references(page):
    open_tab(page, "Captions")
    settled(page, "beams")
    type_into(page, "Force the first words", "cab")
    expect(page.locator("#beams .captions span").first).to_have_text(re.compile("^c a b"))
    view = settled(page, "beams")
    photo, words, maps = view.locator(".picture"), view.locator(".words button"), set()
    for place, word in enumerate("cab"):
        words.nth(place).hover()
        expect(view).to_contain_text(f"The choices at “{word}”")
        expect(view).to_contain_text(f"Where smolvlm finds “{word}”")
        maps.add(drawn(photo))
    assert len(maps) == 3
    view.get_by_role("slider", name="Step").fill("1")
    view.get_by_role("button", name="Play").click()
    expect(view).to_contain_text("Step 3:")

    references = page.get_by_label("Reference captions, one to a line")
    references.press_sequentially("a b c\nd e f")
    expect(references).to_have_value("a b c\nd e f")
    references.blur()
    view = page.locator("#captioners .vd")
    expect(view.locator(".row h3")).to_contain_text(["greedy", "3 beams"])
    expect(view.locator(".row").first).to_contain_text("BLEU-4")
    expect(view).to_contain_text("CIDEr has no meaning")


def test_zero_shot(page):
    open_tab(page, "Zero-shot")
    view = settled(page, "zero_shot")
    expect(view).to_contain_text(re.compile("ranks “.*” first.*scores compete"))
    labels = page.get_by_label("Labels, with commas or on lines")
    labels.clear()
    labels.press_sequentially("<img src=x>\nespresso")
    labels.blur()
    expect(view.locator(".bars .name")).to_have_count(2)
    assert set(view.locator(".bars .name").all_inner_texts()) == {"espresso", "<img src=x>"}
    type_into(page, "Write a word on the photo", "dog")
    expect(view).to_contain_text("The writing takes “dog” from")


def test_features(page, tmp_path):
    open_tab(page, "Features")
    view = settled(page, "features")
    view.locator(".clickable").first.press("ArrowLeft")
    before = view.locator(".sentence").inner_text()
    view.locator(".clickable").first.press("Enter")
    expect(view.locator(".sentence")).not_to_have_text(before)
    expect(view).to_contain_text("After layer 2 of dinov2-s, each patch is 32 numbers")

    Image.open(PHOTOS["flower"]).save(tmp_path / "mine.png")
    upload(page, tmp_path / "mine.png")
    expect(page.locator("#photo [aria-pressed=true]")).to_have_attribute("title", "mine.png")
    pick(page, "Second photo", "mine.png")
    expect(view).to_contain_text("and of 1.00 in the second")
    pick(page, "Second photo", "rocket")
    expect(view).not_to_contain_text("and of 1.00 in the second")


def test_the_leaf_button_sets_both_panels_of_compare(page):
    open_tab(page, "Compare")
    view = settled(page, "compare")
    expect(view).to_contain_text(re.compile("vit-b16 says “.* resnet50 says"))
    page.get_by_role("button", name="Leaf ViT against leaf CNN").click()
    expect(view.locator(".side > h2")).to_have_text(["tomato-vit", "tomato-cnn"])
    expect(view).to_contain_text("only single tomato leaves")
    expect(page.locator("#comparison th").nth(3)).to_contain_text("tomato-cnn")
    expect(page.locator("#photo [aria-pressed=true]")).to_have_attribute(
        "title", re.compile("red|green|blue")
    )


@pytest.mark.slow
def test_upload_paste_and_webcam(page, tmp_path):
    chosen = page.locator("#photo [aria-pressed=true]")
    Image.open(PHOTOS["cat"]).save(tmp_path / "PHONE.TIFF")
    upload(page, tmp_path / "PHONE.TIFF")
    expect(chosen).to_have_attribute("title", "PHONE.TIFF")
    (tmp_path / "notes.png").write_text("words")
    upload(page, tmp_path / "notes.png")
    expect(page.locator("#photo").get_by_role("alert")).to_have_text("notes.png is not an image.")
    expect(chosen).to_have_attribute("title", "PHONE.TIFF")
    page.get_by_role("button", name="coffee", exact=True).press("Enter")
    expect(chosen).to_have_attribute("title", "coffee")
    expect(chosen).to_be_focused()
    expect(page.get_by_role("button", name="PHONE.TIFF")).to_be_visible()

    paste = """bytes => {
        const clipboardData = new DataTransfer();
        clipboardData.items.add(new File([new Uint8Array(bytes)], "pasted.jpg"));
        document.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }"""
    page.evaluate(paste, list(PHOTOS["flower"].read_bytes()))
    expect(chosen).to_have_attribute("title", "pasted.jpg")
    page.get_by_role("button", name="Webcam").click()
    page.get_by_role("button", name="Take photo").click()
    expect(chosen).to_have_attribute("title", "webcam.png")


@pytest.mark.slow
def test_a_tall_photo_fits_the_screen(page, tmp_path):
    type_into(page, "Model", "cifar10-vit")
    Image.open(PHOTOS["cat"]).resize((300, 1200)).save(tmp_path / "tall.png")
    upload(page, tmp_path / "tall.png")
    photo = page.locator("#anatomy .picture")
    page.wait_for_function("photo => photo.height > 3 * photo.width", arg=photo.element_handle())
    assert photo.bounding_box()["height"] < 0.7 * page.viewport_size["height"]


@pytest.mark.slow
def test_the_keyboards_focus_is_seen_on_every_control(page):
    settled(page, "experiment")
    for _ in range(30):
        page.keyboard.press("Tab")
        for focused in page.locator(":focus").all():
            expect(focused).not_to_have_css("outline-style", "none", timeout=1000)


@pytest.mark.slow
def test_a_model_that_cannot_be_had_leaves_the_app_working(page):
    type_into(page, "Model", "no-such-model")
    expect(page.locator("#anatomy").get_by_role("alert")).to_contain_text('called "no-such-model"')
    type_into(page, "Model", "cifar10-vit")
    expect(page.locator("#anatomy")).to_contain_text("32 × 32 / 4² = 64 patches")


@pytest.mark.slow
@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_on_a_phone_patches_fit_a_finger_and_sliders_are_by_their_map(page):
    for canvas in (settled(page, name).locator(".picture").first for name in TABS["Patches"]):
        assert min(canvas.bounding_box()[side] for side in ("width", "height")) / 14 > 22
    open_tab(page, "Attention")
    for name in ("rollout", "heads", "inside_head"):
        view = settled(page, name)
        photo = view.locator(".picture").first.bounding_box()
        for slider in view.get_by_role("slider").all():
            assert 0 < slider.bounding_box()["y"] - photo["y"] - photo["height"] < 100
    heads = settled(page, "heads")
    heads.locator(".clickable").click(position=cell(heads.locator(".clickable"), 4, 8))
    heads.get_by_role("button", name="One patch right").click()
    expect(heads).to_contain_text("the patch in row 4, column 9 gives")


@pytest.mark.parametrize("page", [PHONE], indirect=True)
def test_a_dark_phone_and_export_as_png(page):
    view = settled(page, "anatomy")
    settled(page, "experiment")
    with page.expect_download() as download:
        view.get_by_role("button", name="as PNG").click()
    exported = Image.open(download.value.path()).convert("RGB")
    assert download.value.suggested_filename == "vitdemo-anatomy.png"
    assert exported.width == pytest.approx(2 * view.bounding_box()["width"], abs=2)
    red, _, blue = np.asarray(exported, int).transpose(2, 0, 1)
    assert (red > blue + 60).mean() > 0.1  # the cup is in it

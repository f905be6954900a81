"""Every view, drawn from its stored message in a page with no Gradio."""

import json
import re
from zipfile import ZipFile

import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image
from playwright.sync_api import expect

import vitdemo
from tests import tiny
from tests.browser.driving import OVERFLOWING
from tests.views.pictures import drawn, lines_of, opened, shows_map, shows_photo
from tests.views.stored import stored
from vitdemo.data.images import open_image
from vitdemo.data.samples import CIFAR10, PHOTOS
from vitdemo.evaluation.figures import SEQUENTIAL
from vitdemo.models.predictions import Prediction
from vitdemo.models.recorder import AttentionRecorder
from vitdemo.views import assets
from vitdemo.views.predictions import PredictedImage, Predictions
from vitdemo.views.standalone import as_cell, as_page, page_of
from vitdemo.views.wire import Update

# They need no server, so they need not wait behind the tests that share one.
pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("views")]
CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function


def photo_of(message):
    return opened(message["framing"]["frame"]["$image"])


def pictures(view, selector=".picture"):
    return [drawn(canvas) for canvas in view.locator(selector).all()]


def maps_on(photo, found):
    """How many different maps are drawn over this photo."""
    return len({each.tobytes() for each in found if shows_map(each, photo)})


def assert_bars(bars, top):
    assert bars.locator(".name").all_inner_texts() == [p["label"].replace("_", " ") for p in top]
    assert bars.locator(".value").first.inner_text() == f"{top[0]['probability']:.1%}"


@check
def anatomy(view, message):
    assert_bars(view.locator(".bars"), message["top"])
    expect(view).to_contain_text("32 × 32 / 4² = 64 patches, and 65 tokens")
    expect(view.locator(".sequence > *")).to_have_count(65)
    assert shows_photo(*pictures(view), photo_of(message))
    view.locator(".picture").press("ArrowDown")
    expect(view).to_contain_text("row 2, column 1 is token 9")
    assert shows_map(*pictures(view), photo_of(message))
    view.get_by_label("Patch size").select_option(label="8 px")
    expect(view.locator(".sequence > *")).to_have_count(17)


@check
def designs(view, message):
    best = max(message["curves"], key=lambda each: each["run"]["test"]["accuracy"])
    expect(view.locator(".ranking li").first).to_contain_text(best["title"])
    expect(view).to_contain_text(f"gets {best['run']['test']['accuracy']:.1%} of 2,500 test images")
    losses = lines_of(view)
    assert [len(line) for line in losses] == [8] * len(message["curves"])
    view.get_by_role("button", name="Validation accuracy").click()
    assert lines_of(view) != losses


@check
def learning(view, message):
    steps = message["planned_steps"]
    assert [len(line) for line in lines_of(view)] == [2, *[steps] * 4]
    expect(view).to_contain_text(
        f"In {steps} steps on {message['image_count']} images of cifar10-200"
    )
    expect(view.locator("canvas:visible")).to_have_count(1)
    expect(view.get_by_role("button", name="Look inside")).to_have_count(0)


@check
def new_head(view, message):
    expect(view).to_contain_text(f"cross-validation is {message['accuracy']['accuracy']:.1%}")
    with view.page.expect_download() as download:
        view.get_by_role("button", name="Download the model").click()
    assert "config.json" in ZipFile(download.value.path()).namelist()


@check
def experiment(view, message):
    assert_bars(view.locator(".bars"), message["after"])
    expect(view).to_contain_text("With 2 patches dropped, cifar10-vit reads 63 tokens")
    for picture in pictures(view):
        assert picture.getpixel((20, 20)) == pytest.approx((128, 128, 128), abs=1)
        assert shows_photo(picture, photo_of(message))
    expect(view.locator("input, .paintable")).to_have_count(0)


@check
def rollout(view, message):
    last = pictures(view)
    assert_bars(view.locator(".bars"), message["lens"][-1])
    expect(view.get_by_role("button", name="Focused")).to_have_attribute("aria-pressed", "true")
    view.get_by_role("button", name="Plain").click()
    view.get_by_label("To", exact=True).fill("1")
    expect(view).to_contain_text("Through layers 1 to 2 of cifar10-vit")
    assert_bars(view.locator(".bars"), message["lens"][1])
    assert maps_on(photo_of(message), last + pictures(view)) == 2


@check
def heads(view, message):
    layers, count = message["distance"]["shape"]
    assert len(lines_of(view)) == layers * count
    view.get_by_label("Layer", exact=True).fill("0")
    view.get_by_label("Head", exact=True).fill("2")
    expect(view).to_contain_text("In layer 1 of cifar10-vit, head 2, the patch in row")
    expect(view.locator(".tiles [aria-pressed=true]")).to_have_text("2")
    assert maps_on(photo_of(message), pictures(view)) == 1 + count
    expect(view.locator(".clickable")).to_have_count(0)


@check
def switches(view, message):
    layers, count = message["effects"]["shape"]
    expect(view.locator(".grid button:disabled")).to_have_count(layers * count)
    expect(view.locator(".grid [aria-pressed=true]")).to_have_accessible_name(
        re.compile("^Layer 1, head 2:")
    )
    expect(view).to_contain_text(f"goes from {message['before']:.1%} to {message['after']:.1%}")
    assert [len(line) for line in lines_of(view)] == [1 + len(message["curve"])] * 2
    assert maps_on(photo_of(message), pictures(view)) == 1


@check
def class_maps(view, message):
    expect(view.locator("h3")).to_have_text([each["title"] for each in message["maps"]])
    expect(view).to_contain_text(f"Deletion {message['maps'][0]['scores']['deletion_auc']:.2f}")
    assert maps_on(photo_of(message), pictures(view)) == 2
    assert [len(line) for line in lines_of(view)] == [11] * 8


@check
def zero_shot(view, message):
    assert_bars(view.locator(".bars"), message["top"])
    expect(view).to_contain_text("Its scores are independent")
    expect(view).to_contain_text("Patch by patch, it finds “cat”.")
    cat, rocket = (float(text[5:]) for text in view.locator(".card .note").all_inner_texts())
    assert cat > 0.9 > 0.05 > rocket
    assert maps_on(photo_of(message), pictures(view, ".card .picture")[:1]) == 1


@check
def features(view, message):
    last = pictures(view)
    view.get_by_label("Layer").fill("0")
    expect(view).to_contain_text(f"After layer 1 of cifar10-vit, each patch is {message['width']}")
    assert maps_on(photo_of(message["here"]), [last[1], pictures(view)[1]]) == 2
    assert last[0] != pictures(view)[0]


@check
def inside_head(view, message):
    """The page works its numbers out from the operands. They have to be the recorder's."""
    model = vitdemo.load("cifar10-vit", device="cpu")
    with AttentionRecorder() as recorder:
        model(model.view(open_image(CIFAR10 / "ship/01.png")))
    weights = recorder.maps[message["layer"]][0, message["head"], message["token"]]
    for key in (0, 7, int(weights.argmax())):
        view.get_by_label("Key", exact=True).fill(str(key))
        shown = view.locator(".steps .sum b").last.inner_text()
        assert float(shown.strip("<%")) == pytest.approx(100 * weights[key].item(), abs=0.06)
    expect(view).to_contain_text("Attention adds a vector of")


@check
def registers(view, message):
    expect(view).to_contain_text("Its 4 registers take")
    assert [len(line) for line in lines_of(view)] == [12, 12]
    assert maps_on(photo_of(message["models"][0]), pictures(view)) == 1


@check
def transfer(view, message):
    view.get_by_role("slider").fill("8")
    shares = [f"{curve[8]['accuracy']:.0%}" for row in message["curves"] for curve in row]
    expect(view.locator("td")).to_have_text(shares)
    before = lines_of(view)
    view.get_by_role("button", name="cifar10-vit-robust").click()
    expect(view).to_contain_text("made by PGD at 4/255 to fool cifar10-vit-robust")
    assert lines_of(view) != before


@check
def beams(view, message):
    best, steps = message["captions"][0]["text"], message["steps"]
    path = view.locator(".tree .winning .word").all_text_contents()
    assert "".join(path).removesuffix("⟨end⟩") == best.replace(" ", "")
    expect(view.locator(".tree .node")).to_have_count(sum(map(len, steps)))
    found = []
    for word in view.locator(".words button").all()[:2]:
        word.hover()
        expect(view).to_contain_text(f"The choices at “{word.inner_text()}”")
        found += pictures(view)
    assert maps_on(opened(message["photo"]["$image"]), found) == 2
    view.get_by_role("slider", name="Step").fill("1")
    expect(view.locator(".tree .node")).to_have_count(len(steps[0] + steps[1]))


@check
def captioners(view, message):
    expect(view.locator(".caption")).to_have_text([each["text"] for each in message["captions"]])
    bleu = message["captions"][0]["matches"]["scores"]["bleu_1"]
    expect(view.locator(".row").first).to_contain_text(f"BLEU-1 {bleu:.2f}")


@check
def robustness(view, message):
    (series,), ((*points,),) = message["series"], lines_of(view)
    accuracies = [point["accuracy"] for point in series["curve"]]
    assert np.corrcoef([y for _, y in points], accuracies)[0, 1] == pytest.approx(-1)
    for index, point in enumerate(series["curve"]):
        view.get_by_role("slider").fill(str(index))
        assert view.locator(".readout strong").inner_text() == f"{point['accuracy']:.0%}"
        assert view.locator(".gallery .right").count() == round(5 * point["accuracy"])
    widths = view.locator(".gallery img").evaluate_all("all => all.map((i) => i.naturalWidth)")
    assert widths == [32] * series["count"]
    expect(view.locator(".gallery button")).to_have_count(0)


@check
def closeup(view, message):
    view.get_by_role("slider").fill("0")
    expect(view).to_contain_text("With no attack, cifar10-vit says “ship”")
    view.get_by_role("slider").fill(str(stop := message["breaks_at"]))
    said = message["frames"][stop]["top"][0]["label"]
    expect(view.locator(".fooled h3")).to_have_text(f"Attacked: {said}")
    clean, change, attacked = (np.asarray(each, int) for each in pictures(view, ".pixels"))
    assert (clean == opened(message["clean"]["$image"])).all()
    assert abs(attacked - clean).max() == round(message["stops"]["epsilons"][stop])
    assert np.corrcoef((attacked - clean).ravel(), change.ravel())[0, 1] > 0.95
    view.get_by_label("Attention", exact=True).check()
    assert maps_on(opened(message["view"]["$image"]), pictures(view)) == 2
    expect(view.locator(".content button")).to_have_text(["Play", "Download PNG"])


@check
def compare(view, message):
    for side, shown in zip(message["sides"], view.locator(".side").all(), strict=True):
        assert_bars(shown.locator(".bars"), side["top"])
        expect(shown).to_contain_text(f"Test accuracy{side['scores']['accuracy']:.1%}")
        assert maps_on(photo_of(side), pictures(shown)) == 1
        assert [len(line) for line in lines_of(shown)] == [len(side["history"])] * 3


@check
def comparison(view, message):
    expect(view.locator(".sentence")).to_have_text(message["verdict"])
    expect(view.locator("tr").nth(1)).to_contain_text(f"{message['classes'][0]['accuracy'][1]:.1%}")
    assert [len(line) for line in lines_of(view.locator(".robustness"))] == [11, 11]
    assert view.locator(".three img").count() == 3 * len(message["pictured"]) > 0
    assert_training_curves(view, message)


def assert_training_curves(view, message):
    epochs = [len(history) for history in message["histories"]]
    assert [len(line) for line in lines_of(view.locator(".training"))] == 3 * epochs


@check
def caption_comparison(view, message):
    expect(view.locator(".sentence")).to_contain_text(message["verdict"])
    expect(view.locator("tr").nth(2)).to_contain_text(f"{message['cider']['second']:.3f}")
    expect(view.locator(".pair")).to_contain_text(message["pictured"][0]["image"]["captions"][1])
    assert_training_curves(view, message)


@check
def caption_study(view, message):
    best_first = sorted((row["bleu_4"] for row in message["rows"]), reverse=True)
    shown = map(float, view.locator("td.bleu").all_inner_texts())
    assert list(shown) == pytest.approx(best_first, abs=6e-4)
    expect(view.locator(".sentence")).to_contain_text("The encoder matters more")


@check
def audit(view, message):
    expect(view.locator(".mistakes img").first).to_be_visible()
    expect(view).to_contain_text("cat → ship?")
    view.locator(".matrix .miss > button").first.click()
    expect(view.locator(":popover-open img").first).to_be_visible()
    view.page.keyboard.press("Escape")
    with view.page.expect_download() as download:
        view.get_by_role("button", name="Download the report").click()
    assert download.value.path().read_text(encoding="utf-8") == message["html"]
    expect(view.get_by_text("Look inside")).to_have_count(0)


def assert_triptych(view, message):
    """The outer pictures are the message's own pixels, and the middle one is their difference."""
    clean, change, attacked = (np.asarray(each, int) for each in pictures(view, ".triptych canvas"))
    assert np.array_equal(clean, opened(message["clean"]["$image"]))
    assert np.array_equal(attacked, opened(message["attacked"]["$image"]))
    gain = 127 // np.abs(attacked - clean).max()
    expect(view).to_contain_text(f"Change × {gain}")
    assert np.abs(change - 127.5 - gain * (attacked - clean)).max() <= 0.5


@check
def fooled(view, message):
    assert_triptych(view, message)
    assert_bars(view.locator(".bars").first, message["before"])
    assert_bars(view.locator(".bars").last, message["after"])
    expect(view.locator(".sentence")).to_contain_text('says "truck" in place of "cat"')


@check
def hijack(view, message):
    first, *_, last = message["frames"]
    expect(view.locator(".sentence")).to_contain_text(f"“{last['answer']}” in place of “cat”")
    for index, frame in ((len(message["frames"]) - 1, last), (0, first)):
        view.get_by_label("Step", exact=True).fill(str(index))
        photo, patch, attention = pictures(view)
        assert_bars(view.locator(".bars"), frame["top"][:3])
        assert shows_photo(photo, opened(message["photo"]["$image"]))
        assert shows_photo(patch, opened(frame["patch"]["$image"]))
        assert attention.tobytes() != photo.tobytes()
    expect(view.locator(".sentence")).to_contain_text("Only 1 patch of 64 (row 4, column 5)")
    expect(view.locator(".clickable")).to_have_count(0)


@check
def dictation(view, message):
    assert_triptych(view, message)
    expect(view.locator(".sentence")).to_contain_text("says “a dog runs”.")
    expect(view.locator(".meters b")).to_have_text(["a", "dog", "runs", "⟨end⟩"])
    expect(view.locator(".tree .winning .word")).to_have_text(["a", "dog", "runs", "⟨end⟩"])
    expect(view.locator(".said li").first).to_contain_text(message["said"][0]["text"])


@check
def predictions(view, message):
    for image, card in zip(message["images"], view.locator(".card").all(), strict=True):
        expect(card.locator("h3")).to_have_text(image["file"])
        assert_bars(card.locator(".bars"), image["top"])
        assert shows_photo(*pictures(card), opened(image["thumbnail"]["$image"]))


@check
def evaluation(view, message):
    scores = message["scores"]
    expect(view).to_contain_text(f"of {scores['count']} images: {scores['accuracy']:.1%}")
    cells = [int(text or 0) for text in view.locator(".matrix td").all_inner_texts()]
    assert cells == np.ravel(scores["confusion"]).tolist()
    present = [each["label"] for each in scores["per_class"] if each["count"]]
    expect(view.locator(".classes [scope=row]")).to_have_text(present)


def done(place):
    view = place.locator(".vd")
    expect(view).to_have_attribute("data-status", "done", timeout=10_000)
    return view


@pytest.mark.parametrize("name", assets.NAMES)
def test_a_view_shows_its_stored_message_and_fits_a_phone(bare_page, name):
    page = bare_page(page_of(name, Update("done", stored(name))))
    CHECKS[name](done(page), stored(name))
    expect(page.locator("header button")).to_have_text(["Save PNG"])
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate(OVERFLOWING) == []


def test_the_checks_on_pictures_fail_on_the_wrong_picture():
    photo = open_image(PHOTOS["cat"]).resize((448, 448))
    grey, blank = photo.convert("L").convert("RGB"), Image.new("RGB", photo.size)
    heat = Image.fromarray(colormaps[SEQUENTIAL](np.indices(photo.size)[0] / 448, bytes=True))
    mapped, map_alone = (Image.blend(under, heat.convert("RGB"), 0.62) for under in (grey, blank))
    found = [photo, mapped, map_alone, grey, blank, photo.rotate(90)]
    assert [shows_photo(picture, photo) for picture in found] == [True, *[False] * 5]
    assert [shows_map(picture, photo) for picture in found] == [False, True, *[False] * 4]


def labelled(label):
    image = PredictedImage(label, tiny.noise(0), (Prediction(0, label, 0.5, 0.0),))
    return Predictions(label, (image,))


@pytest.mark.parametrize("label", ["</script><b>x</b>", "<!--<script>", '"&amp;{update}${x}'])
def test_a_label_stays_text_in_a_page_and_in_a_cell(bare_page, label):
    expect(done(bare_page(as_page(labelled(label)))).locator("h3, .name")).to_have_text([label] * 2)
    cell = bare_page(as_cell(labelled(label))).frame_locator("iframe")
    expect(done(cell).locator("h3, .name")).to_have_text([label] * 2)


def test_a_leafs_name_is_whole_and_a_long_label_swamps_no_heading(bare_page):
    name = done(bare_page(as_page(labelled("Tomato___Late_blight")))).locator(".name")
    assert name.inner_text() == "Tomato Late blight"
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    for view in ("zero_shot", "closeup"):
        message = re.sub(r'"(cat|ship)"', rf'"\1{" and more" * 50}"', json.dumps(stored(view)))
        headings = done(bare_page(page_of(view, Update("done", json.loads(message)))))
        headings = headings.locator("h3", has_text="and more").all()
        assert max(heading.bounding_box()["height"] for heading in headings) < 50


def test_a_cell_is_as_high_as_its_view_and_ignores_the_notebooks_styles(bare_page):
    page = bare_page(
        f"<!doctype html><style>h3 {{ display: none }}</style>{as_cell(labelled('a'))}"
    )
    view = done(page.frame_locator("iframe"))
    expect(view.locator("h3")).to_be_visible()
    height = view.bounding_box()["height"]
    page.wait_for_function(
        f"Math.abs(document.querySelector('iframe').offsetHeight - {height}) < 2"
    )


def test_save_png_holds_the_report_that_is_behind_a_shadow_root(bare_page):
    view = done(bare_page(page_of("audit", Update("done", stored("audit")))))
    with view.page.expect_download() as download:
        view.get_by_role("button", name="as PNG").click()
    assert download.value.suggested_filename == "vitdemo-audit.png"
    red, _, blue = np.asarray(Image.open(download.value.path()).convert("RGB"), int).T
    assert (blue > red + 100).mean() > 0.002  # the accuracy and its bars


def test_a_page_follows_the_colour_scheme(bare_page):
    page = bare_page(as_page(labelled("a")))
    expect(done(page)).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(done(page)).to_have_css("background-color", "rgb(17, 26, 44)")


@pytest.fixture
def hosted(bare_page):
    """Draws these views in one document, with a Python that only notes what it is sent."""

    def draw(*names, linked=False):
        modules = assets.imported(assets.KIT / "model.js", *map(assets.module_of, names))
        updates = assets.as_script([vars(Update("done", stored(name))) for name in names])
        styles = "".join(sheet.read_text("utf-8") for sheet in assets.stylesheets(*names))
        page = bare_page(f"""<!doctype html><meta charset="utf-8"><style>{styles}</style><body>
            <script type="module">
            const [{{ createModel, link }}, ...views] = await {modules};
            const hub = createModel({{}});
            window.sent = [];
            window.cleanups = {updates}.map((update, at) => {{
                const model = createModel({{ update }}, (content) => sent.push(content));
                if ({assets.as_script(linked)}) link(model, hub);
                const el = document.body.appendChild(document.createElement("div"));
                return views[at].default.render({{ model, el }});
            }});
            </script>""")
        drawing = sum(name != "closeup" for name in names)  # which only serves the Attack card
        expect(page.locator("[data-status=done]")).to_have_count(drawing, timeout=10_000)
        return page, page.locator(".vd").all()

    return draw


def test_two_copies_of_a_view_do_not_disturb_each_other(hosted):
    page, (first, second, _, audit) = hosted("robustness", "robustness", "audit", "audit")
    first.get_by_role("slider").fill("9")
    expect(first.locator(".lead .sentence")).to_contain_text("at 8/255")
    expect(second.locator(".lead .sentence")).not_to_contain_text("at 8/255")
    audit.locator(".matrix .miss > button").first.click()
    expect(audit.locator(":popover-open")).to_have_count(1)
    page.evaluate("cleanups[0]()")
    expect(page.locator(".vd")).to_have_count(3)


def test_the_card_draws_only_the_image_that_it_asked_for(hosted):
    page, (card,) = hosted("robustness", "closeup", linked=True)
    (series,) = stored("robustness")["series"]
    card.locator(".gallery button").nth(1).click()
    asked = {"model": "0", "attack": "pgd", "defended": False}
    tile = asked | {"tile": series["tiles"][1]["name"], "key": series["key"]}
    assert page.evaluate("sent.at(-1)") == {"event": "choose", "choice": tile}
    expect(card.locator(".pixels")).to_have_count(0)  # the stored close-up is of a photo
    card.get_by_role("button", name="Play").click()
    expect(card.locator(".lead .sentence")).to_contain_text("at 0.125/255")
    card.get_by_role("slider").fill("9")
    expect(card.get_by_role("button", name="Play")).to_be_visible()

import shutil

import pytest
import torch
from safetensors.torch import load_file

from tests import tiny
from tests.processes import on_two_processes
from vitdemo import load
from vitdemo.data.captioned import open_captions
from vitdemo.storage import cache_folder
from vitdemo.training.captioner import _Task
from vitdemo.training.captioner_recipe import recipe_for
from vitdemo.training.features import FeatureCache

SMALL = "--width 32 --depth 1 --heads 2 --grid 2 --min-count 2 --batch-size 4 --dropout 0".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tiny.captioned_colours(tmp_path_factory.mktemp("captioned"))


@pytest.fixture
def command(saved, data):
    def arguments(out, *flags):
        model = ("--model", saved("timm"), "--device", "cpu", "--json")
        return "train", "captioner", data, "--out", out, *model, *SMALL, *flags

    return arguments


@pytest.mark.parametrize(
    "flags", ["--decoder lstm", "--tune lora", "--tune all --learning-rate 0.004 --epochs 14"]
)
def test_it_learns_to_name_the_colour_and_is_scored(vitdemo, command, data, tmp_path, flags):
    out = tmp_path / "run"
    last = vitdemo(*command(out, "--epochs", 5, "--learning-rate", 0.01, *flags.split())).json
    assert last["val_accuracy"] > 0.8
    stored = {name.partition(".")[0] for name in load_file(out / "model.safetensors")}
    assert stored == ({"decoder", "encoder"} if "tune" in flags else {"decoder"})
    said = vitdemo("caption", data / "blue/0.png", "--model", out, "--json").json
    assert said["images"][0]["captions"][0]["text"].startswith("a blue square")
    scores = vitdemo("evaluate", data, "--model", out, "--json").json
    assert (scores["count"], scores["skipped"], scores["bleu_2"]) == (18, 0, 1)


def test_muon_reaches_an_lstm(vitdemo, command, tmp_path):
    flags = ("--decoder", "lstm", "--epochs", 1, "--optimizer")
    adamw, muon = (vitdemo(*command(tmp_path / n, *flags, n)).json for n in ("adamw", "muon"))
    assert adamw["train_loss"] != pytest.approx(muon["train_loss"], abs=1e-3)


def test_features_are_computed_once_and_a_damaged_file_again(vitdemo, command, tmp_path):
    first = vitdemo(*command(tmp_path / "first", "--epochs", 1)).json
    damaged, *files = cache_folder().glob("features-v1/*/*")
    written = [file.stat().st_mtime_ns for file in files]
    damaged.write_text("half")
    again = vitdemo(*command(tmp_path / "again", "--epochs", 1)).json
    assert again["train_loss"] == pytest.approx(first["train_loss"], abs=1e-4)
    assert (len(files), [file.stat().st_mtime_ns for file in files]) == (17, written)


def test_padding_is_out_of_the_loss(data):
    images = open_captions(data)
    short = images.only(e.__class__(e.path, e.captions[:1]) for e in images.examples[:1])
    model = tiny.captioner()
    task = _Task(model, short, images, frozen=False)
    rows = torch.tensor([3, 0, 5, 9])
    alone = [task.losses(model, row).item() for row in rows.split(1)]
    assert task.losses(model, rows).tolist() == pytest.approx(alone, abs=1e-5)


def test_cached_features_are_read_in_mixed_precision(data):
    model = tiny.captioner()
    cache = FeatureCache(model, open_captions(data).examples[:2], ["first", "second"])
    with torch.autocast("cpu", torch.bfloat16):  # which refuses to stack float16
        assert cache[[0, 1]].dtype == torch.float32


@pytest.mark.slow
def test_two_processes_give_one_processs_loss_and_a_finished_run_resumes(
    vitdemo, command, tmp_path
):
    flags = ("--epochs", 2, "--float32", "--tune", "lora")
    one = vitdemo(*command(tmp_path / "one", *flags)).json
    two = on_two_processes(*command(tmp_path / "two", *flags))
    assert two["val_loss"] == pytest.approx(one["val_loss"], abs=1e-3)
    assert vitdemo(*command(tmp_path / "one", *flags, "--resume")).json == one


def recaptioned(data, folder, caption):
    shutil.copytree(data, folder)
    images = sorted(folder.rglob("*.png"))
    rows = (f"{f.parent.name}/{f.name},{caption(n, f.parent.name)}" for n, f in enumerate(images))
    (folder / "captions.csv").write_text("\n".join(["image,caption", *rows]))
    return folder


def test_fine_tuning_keeps_the_old_words_and_learns_new_ones(vitdemo, command, data, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    assert vitdemo(*command(old, "--decoder", "lstm", "--epochs", 3)).code == 0
    tiles = recaptioned(data, tmp_path / "tiles", lambda _, colour: f"a {colour} tile")
    tuning = ("train", "captioner", tiles, "--model", old, "--out", new, "--json")
    assert vitdemo(*tuning, "--width", 64).refused("which fine-tuning keeps")
    found = vitdemo(*tuning, "--epochs", 3, "--learning-rate", 0.005).json
    assert "cover 100.0% of the captions" in " ".join(found["notices"])
    assert found["warnings"] == []
    assert load(new).vocabulary == (*load(old).vocabulary, "tile")
    said = vitdemo("caption", data / "red/0.png", "--model", new, "--json").json
    assert said["images"][0]["captions"][0]["text"] == "a red tile"


def test_a_model_that_cannot_write_yet_says_so(vitdemo, command, tmp_path):
    found = vitdemo(*command(tmp_path / "run", "--epochs", 1, "--learning-rate", 1e-6)).json
    assert "It cannot write yet: 2 of 2 trial captions" in found["warnings"][0]


def test_captions_that_are_too_few_for_their_words_are_refused(vitdemo, saved, data, tmp_path):
    varied = recaptioned(data, tmp_path / "varied", lambda n, colour: f"a {colour} thing{n}")
    ran = vitdemo("train", "captioner", varied, "--model", saved("timm"), "--out", tmp_path / "run")
    assert ran.refused("16 captions are too few", "33% of their words occur only once")


def test_few_english_captions_start_from_a_shipped_captioner(data, tmp_path):
    recipe = recipe_for(data, None, tmp_path)
    assert recipe.start == "flickr8k-resnet50-transformer"
    assert "is fine-tuned" in recipe.notices[0]
    assert recipe_for(data, None, tmp_path, decoder="lstm").start == "flickr8k-resnet50-lstm"
    german = recaptioned(data, tmp_path / "german", lambda *_: "ein buntes Quadrat")
    assert recipe_for(german, None, tmp_path).start is None


@pytest.mark.slow
def test_flickr8k_keeps_the_usual_recipe(shared, tmp_path):
    recipe = recipe_for(shared / "flickr8k", None, tmp_path)
    assert (recipe.start, recipe.encoder, recipe.min_count) == (None, "resnet50", 5)
    assert (recipe.schedule.epochs, recipe.schedule.batch_size) == (10, 16)

import json
import os
import shutil
from dataclasses import replace

import httpx
import pytest
import timm
import torch
import transformers as hf
from huggingface_hub.errors import HfHubHTTPError
from safetensors.torch import load_file, save_file

import vitdemo
from tests import tiny
from vitdemo import InputError
from vitdemo.api import models as loaded
from vitdemo.data.label_lists import split_labels
from vitdemo.data.labelled import Example, LabelledSet
from vitdemo.data.samples import PHOTOS
from vitdemo.errors import ModelUnavailable
from vitdemo.models import catalog, hub, labels
from vitdemo.models.classes import for_classes, known_outputs, outputs_of
from vitdemo.models.hardware import fast_forward
from vitdemo.models.labels import class_index

PHOTO = tiny.noise(size=(50, 70))


def their_pixels(folder):
    processor = hf.AutoImageProcessor.from_pretrained(folder, backend="pil")
    return processor(PHOTO, return_tensors="pt").pixel_values


def ours(folder, **options):
    model = vitdemo.load(folder, device="cpu", **options)
    return model(model.view(PHOTO))


@pytest.mark.parametrize("kind", ["vit", "resnet"])
def test_a_transformers_classifier_gives_its_own_logits(saved, kind):
    theirs = hf.AutoModelForImageClassification.from_pretrained(saved(kind))
    expected = theirs(their_pixels(saved(kind))).logits
    torch.testing.assert_close(ours(saved(kind)), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["dinov2", "dinov2-registers"])
def test_dinov2_gives_its_own_features_at_another_size(saved, kind):
    expected = hf.AutoModel.from_pretrained(saved(kind))(their_pixels(saved(kind)))
    torch.testing.assert_close(ours(saved(kind)), expected.pooler_output, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("kind", "padding"), [("clip", True), ("siglip", "max_length")])
def test_a_zero_shot_model_gives_its_own_logits(saved, kind, padding):
    folder, labels = saved(kind), ["cat", "sea lion"]
    prompts = [f"a photo of a {label}." for label in labels]
    words = hf.AutoTokenizer.from_pretrained(folder)(
        prompts, padding=padding, max_length=40 if kind == "siglip" else None, return_tensors="pt"
    )
    theirs = hf.AutoModel.from_pretrained(folder)(words.input_ids, their_pixels(folder))
    torch.testing.assert_close(
        ours(folder, labels=labels), theirs.logits_per_image, atol=1e-4, rtol=0
    )


def test_prompts_are_embedded_once_and_long_ones_cut_with_a_notice(saved):
    model = vitdemo.load(saved("clip"), device="cpu")
    model.text.embed.cache_clear()
    first, second = model.with_labels(["cat", "dog"]), model.with_labels(["dog", "cat", "{x}"])
    assert model.text.embed.cache_info().misses == 3
    assert torch.equal(first.embeddings[0], second.embeddings[1])
    (notice,) = model.with_labels(["cat", "very " * 30]).notices
    assert "cut to the model's 40 tokens" in notice
    with pytest.raises(InputError, match=r"needs \{} for the label"):
        model.with_templates(["a photo"])


def test_a_timm_folder_keeps_its_weights_size_labels_and_crop(saved):
    network = timm.create_model(f"local-dir:{saved('timm')}", pretrained=True).eval()
    config = timm.data.resolve_model_data_config(network) | {"input_size": (3, 32, 32)}
    expected = network(timm.data.create_transform(**config)(PHOTO)[None])
    torch.testing.assert_close(ours(saved("timm")), expected)
    assert vitdemo.load(saved("timm")).labels == tiny.LABELS


@pytest.mark.parametrize("kind", ["timm", "vit", "resnet", "clip", "siglip"])
def test_any_size_goes_in_and_gradients_come_back_in_both_precisions(saved, kind):
    labels = tiny.LABELS if kind in ("clip", "siglip") else None
    model = vitdemo.load(saved(kind), device="cpu", labels=labels)
    pixels = torch.rand(2, 3, 20, 27, generator=torch.Generator().manual_seed(0)).requires_grad_()
    exact, fast = (
        torch.autograd.grad(forward(pixels)[:, 0].sum(), pixels)[0].flatten()
        for forward in (model, fast_forward(model))
    )
    assert torch.cosine_similarity(exact, fast, dim=0) > 0.95
    assert not any(p.requires_grad or p.dtype != torch.float32 for p in model.parameters())


@pytest.mark.parametrize("kind", ["timm", "vit", "resnet", "clip"])
def test_bfloat16_keeps_the_logits_and_their_gradient(saved, kind, monkeypatch):
    monkeypatch.setattr("vitdemo.models.hardware.has_bfloat16", lambda _: True)
    model = vitdemo.load(saved(kind), device="cpu", labels=tiny.LABELS if kind == "clip" else None)
    pixels = torch.rand(2, 3, 32, 32, generator=torch.Generator().manual_seed(0)).requires_grad_()
    exact, fast = model(pixels), fast_forward(model)(pixels)
    assert not torch.equal(exact, fast)
    assert (exact - fast).abs().max() < 0.05 * exact.abs().max()
    gradients = [
        torch.autograd.grad(each[:, 0].sum(), pixels)[0].flatten() for each in (exact, fast)
    ]
    assert torch.cosine_similarity(*gradients, dim=0) > 0.95


def test_missing_weights_are_refused_rather_than_made_up(saved, tmp_path):
    folder = shutil.copytree(saved("vit"), tmp_path / "headless")
    weights = load_file(folder / "model.safetensors")
    save_file(
        {k: v for k, v in weights.items() if "classifier" not in k}, folder / "model.safetensors"
    )
    with pytest.raises(InputError, match=r"lacks weights for classifier\.bias"):
        vitdemo.load(folder)


@pytest.mark.parametrize("kind", ["timm", "vit"])
@pytest.mark.parametrize("file", ["config.json", "model.safetensors"])
def test_a_damaged_folder_is_named(saved, tmp_path, kind, file):
    folder = shutil.copytree(saved(kind), tmp_path / "damaged")
    (folder / file).write_text("{ half a file")
    with pytest.raises(InputError, match=r"damaged could not be loaded"):
        vitdemo.load(folder)


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """An empty Hub cache, and a Hub that cannot be reached. Gives the addresses that were tried."""
    tried = []

    def refuse(address):
        tried.append(address)
        raise OSError("no route")

    monkeypatch.setattr(hub, "get_hf_file_metadata", refuse)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    return tried


def test_with_no_network_a_downloaded_model_opens_after_one_try(saved, offline, tmp_path):
    repository, commit = tmp_path / "models--someone--model", "0" * 40
    shutil.copytree(saved("clip"), repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    assert vitdemo.load("someone/model", labels=["a", "b"]).labels == ("a", "b")
    assert len(offline) == 1


def test_a_default_is_replaced_but_a_named_model_never(saved, offline, monkeypatch):
    monkeypatch.setitem(catalog.DEFAULTS, "backbone", ("someone/refused", saved("dinov2")))
    ref = loaded.choose(None, "backbone")
    assert ref.name == saved("dinov2")
    assert "someone/refused, could not be downloaded" in ref.notices[0]
    with pytest.raises(ModelUnavailable, match=r"someone/refused could not be downloaded.*folder"):
        loaded.choose("someone/refused", "backbone")


def test_offline_only_the_page_falls_back_on_other_classes(offline, vitdemo):
    loaded._default.cache_clear()
    loaded._load.cache_clear()
    ran = vitdemo("classify", PHOTOS["cat"])
    assert ran.refused("vit-b16", "--model", "cifar10-vit", "tomato-cnn")
    assert "tomato-vit" not in ran.err  # its base is not at hand
    assert loaded.choose(None, "classifier", for_page=True).name == "cifar10-vit"
    loaded._default.cache_clear()


def test_a_damaged_default_has_a_stand_in_too(saved, tmp_path, monkeypatch):
    folder = shutil.copytree(saved("dinov2"), tmp_path / "damaged")
    (folder / "model.safetensors").write_text("half a file")
    monkeypatch.setitem(catalog.DEFAULTS, "backbone", (str(folder), saved("dinov2")))
    ref = loaded._default.__wrapped__("backbone", None, False)
    assert (ref.name, "could not be used" in ref.notices[0]) == (saved("dinov2"), True)


def test_a_stamp_changes_when_a_tokenizer_arrives(offline, tmp_path):
    repository, commit = tmp_path / "models--openai--clip-vit-base-patch32", "0" * 40
    (snapshot := repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    (snapshot / "config.json").write_text("{}")
    before = catalog.stamp("clip-b32")
    (snapshot / "tokenizer.json").write_text("{}")
    assert before and catalog.stamp("clip-b32") != before
    assert not catalog.at_hand("clip-b32")


def test_no_converted_copy_of_the_weights_is_fetched(saved, monkeypatch):
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    vitdemo.load(saved("vit"))
    assert os.environ["DISABLE_SAFETENSORS_CONVERSION"] == "1"


def test_a_config_that_is_nested_too_deeply_is_refused(tmp_path, vitdemo):
    (tmp_path / "config.json").write_text('{"vitdemo_format": 1, "a": ' + "[" * 200_000)
    assert vitdemo("classify", PHOTOS["cat"], "--model", tmp_path).refused("config.json")


def test_load_takes_labels_as_the_flag_does(tmp_path):
    (tmp_path / "names.csv").write_text(
        "label,name\n" + "".join(f"{9 - n},n{9 - n}\n" for n in range(10))
    )
    model = vitdemo.load("cifar10-vit", labels=tmp_path / "names.csv")
    assert model.labels == tuple(f"n{number}" for number in range(10))
    assert tmp_path / "names.csv" in model.files


def test_classes_match_by_name_id_or_number_and_never_by_guess():
    names = list(map(timm.data.ImageNetInfo().index_to_description, range(1000)))
    model = tiny.vit(labels=names)
    asked = ("tabby", "Egyptian_Cat", "n01440764", "7")
    assert [class_index(model, name) for name in asked] == [281, 285, 0, 7]
    with pytest.raises(InputError, match=r"several classes .* 134, 517"):
        class_index(model, "crane")
    with pytest.raises(InputError, match=r"Did you mean tabby"):
        class_index(model, "taby")
    assert [class_index(model, name) for name in ("tabby cat", "tench, Tinca tinca")] == [281, 0]
    with pytest.raises(InputError, match=r"Did you mean Maltese dog, .*, Eskimo dog"):
        class_index(model, "dog")


def test_matching_many_classes_never_compares_each_with_each(monkeypatch):
    names = [f"Species {number}" for number in range(2500)]
    model, compared = tiny.vit(labels=names), []
    monkeypatch.setattr(labels, "get_close_matches", lambda *given: compared.append(given))
    monkeypatch.setattr(labels, "_plain", lambda name: compared.append(name) or name.lower())
    folders = tuple(f"species_{number}" for number in reversed(range(2500)))
    data = LabelledSet(None, folders, tuple(Example("", name) for name in folders))
    assert outputs_of(for_classes(model, data), data) == dict(
        zip(folders, range(2499, -1, -1), strict=True)
    )
    others = replace(
        data, classes=tuple(f"kind {n}" for n in range(2500)), examples=(), numbered=True
    )
    assert outputs_of(for_classes(model, others), others)["kind 7"] == 7
    assert len(compared) < 10 * len(names)


def test_a_dataset_with_nearly_all_of_the_models_classes_in_place_goes_by_its_numbers():
    names = list(map(timm.data.ImageNetInfo().index_to_description, range(1000)))
    model = tiny.vit(labels=names)
    names[517] = "crane2"
    data = LabelledSet(None, tuple(names), (Example("", "crane"),), numbered=True)
    assert [outputs_of(model, data)[name] for name in ("crane", "crane2")] == [134, 517]


def test_classes_that_the_model_lacks_are_refused_or_left_out():
    names = ("Blue", "pink")
    data = LabelledSet(None, names, tuple(Example("", name) for name in names))
    assert known_outputs(tiny.vit(), data) == {"Blue": 2}
    for match, unknown in ((outputs_of, data), (known_outputs, data.only(data.examples[1:]))):
        with pytest.raises(InputError, match='has no class "pink"'):
            match(tiny.vit(), unknown)


def test_typed_labels_lose_blanks_and_repeats():
    assert split_labels(" cat,dog\r\n\nCat ,  sea   lion,") == ("cat", "dog", "sea lion")


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"vitdemo_format": 99}))
    with pytest.raises(InputError, match=r"format 99: upgrade"):
        vitdemo.load(tmp_path)


@pytest.mark.parametrize(
    ("status", "advice"), [(401, "hf auth login"), (429, "too many"), (0, "connection")]
)
def test_a_download_that_fails_says_why(offline, monkeypatch, status, advice):
    def refuse(address):
        response = httpx.Response(status or 200, request=httpx.Request("HEAD", address))
        raise HfHubHTTPError("no", response=response) if status else httpx.ReadError("dropped")

    monkeypatch.setattr(hub, "get_hf_file_metadata", refuse)
    with pytest.raises(ModelUnavailable, match=advice):
        vitdemo.load("someone/model")

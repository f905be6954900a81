"""A converted model is run by its own library, from its own metadata, on a photo file."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import timm
import torch

import vitdemo
from tests import tiny
from vitdemo import InputError, convert, load, open_image
from vitdemo.data.samples import PHOTOS
from vitdemo.models.catalog import CHECKPOINTS
from vitdemo.models.files import timm_folder

WITHOUT_VITDEMO = """
import json, sys
import numpy as np, onnxruntime
from PIL import Image

session = onnxruntime.InferenceSession(sys.argv[1])
facts = session.get_modelmeta().custom_metadata_map
height, width = json.loads(facts["preprocess"])["resize"]
photo = Image.open(sys.argv[2]).resize((width, height), Image.Resampling.BICUBIC)
pixels = np.asarray(photo, np.float32).transpose(2, 0, 1)[None].repeat(5, 0) / 255
[logits] = session.run(None, {"pixels": pixels})
print(json.dumps([json.loads(facts["labels"]), logits[4].tolist()]))
"""


def our_logits(model):
    return model(model.view(open_image(PHOTOS["rocket"])))[0]


def assert_timm_agrees(folder, model):
    network = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    theirs = network(transform(open_image(PHOTOS["rocket"]))[None])[0]
    torch.testing.assert_close(theirs, our_logits(model), atol=1e-3, rtol=0)
    assert tuple(network.pretrained_cfg["label_names"]) == model.labels


def test_onnx_gives_our_logits_in_a_process_without_vitdemo(tmp_path):
    model = tiny.vit("own-depthwise")
    result = convert(model, tmp_path / "model.onnx")
    command = [sys.executable, "-I", "-c", WITHOUT_VITDEMO, result.path, PHOTOS["rocket"]]
    labels, logits = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert tuple(labels) == model.labels
    assert logits == pytest.approx(our_logits(model).tolist(), abs=1e-3)
    assert str(Path(vitdemo.__file__).parent).encode() not in Path(result.path).read_bytes()


@pytest.mark.parametrize("variant", ["own", "own-no-positions", "plain", "distilled", "resnet"])
def test_timm_opens_the_folder(tmp_path, variant):
    model = tiny.resnet() if variant == "resnet" else tiny.vit(variant)
    convert(model, tmp_path / "out")
    assert_timm_agrees(tmp_path / "out", model)


@pytest.mark.parametrize(
    ("base", "settings"),
    [
        ("dinov2", {}),
        ("vit", {}),
        ("dinov2", {"tune": "lora", "size": 48, "epochs": 1}),
        ("timm", {"tune": "lora", "size": 48, "epochs": 1}),
    ],
)
def test_a_fine_tuned_model_leaves_whole_with_its_terms_and_no_secrets(
    vitdemo, saved, colours, tmp_path, base, settings
):
    flags = [word for name, value in settings.items() for word in (f"--{name}", value)]
    run, out = tmp_path / "run", tmp_path / "out"
    vitdemo("train", "classifier", colours, "--out", run, "--model", saved(base), *flags)
    assert vitdemo("convert", run, out, "--json").json["max_difference"] < 1e-3
    assert_timm_agrees(out, load(run, device="cpu"))
    card, config = ((out / name).read_text("utf-8") for name in ("README.md", "config.json"))
    assert card.startswith("---\nlibrary_name: timm")
    assert card.count("Its base is") == 1
    assert "trained_on" not in config
    assert str(tmp_path.parent) not in card + config


def test_the_card_carries_the_terms_of_a_shipped_base(colours, tmp_path):
    vitdemo.train(colours, tmp_path, model="tomato-cnn")
    assert "CC BY-SA 3.0" in (tmp_path / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "part"), [("tomato-cnn", "CNN"), ("cifar10-vit", "depthwise")])
def test_an_architecture_that_timm_lacks_is_refused_by_name(vitdemo, tmp_path, name, part):
    assert vitdemo("convert", "--model", CHECKPOINTS / name, tmp_path / "out").refused(
        part, ".onnx"
    )
    assert not (tmp_path / "out").exists()


def test_an_output_that_disagrees_is_not_kept(tmp_path, monkeypatch):
    stated = timm_folder._input_config
    monkeypatch.setattr(timm_folder, "_input_config", lambda m: stated(m) | {"mean": (0, 0, 0)})
    with pytest.raises(InputError, match="differ by"):
        convert(tiny.vit("own"), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_in_use_and_an_unknown_format_are_refused(tmp_path):
    (tmp_path / "hers.txt").touch()
    with pytest.raises(InputError, match="not an empty folder"):
        convert(tiny.vit("own"), tmp_path)
    with pytest.raises(InputError, match="has to end in"):
        convert(tiny.vit("own"), tmp_path / "model.pt")

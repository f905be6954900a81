"""The docs' examples run, on tiny stand-ins for the files and models that they name."""

import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import timm
import torch

from tests import tiny
from vitdemo.app import launch as app
from vitdemo.models.catalog import CATALOG

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


def commands(page):
    """Those of vitdemo, without their launcher. `warm` and `export` have their own tests."""
    lines = "".join(blocks(page, "sh"))
    found = re.findall(r"^(?:vitdemo|python app\.py|torchrun .* -m vitdemo) (.*)", lines, re.M)
    return [
        shlex.split(line, comments=True)
        for line in found
        if not line.startswith(("warm", "export"))
    ]


def with_its_marks(page):
    """The captioners' page fine-tunes the shipped captioners, on their real encoders."""
    marks = [pytest.mark.slow, pytest.mark.weights] if page.name == "captioners.md" else []
    return pytest.param(page, id=page.name, marks=marks)


@pytest.fixture
def named_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.colour_folders(tmp_path / "DATA", 4, ("cat", "dog", "ship"))
    shutil.make_archive("val", "zip", "DATA")
    tiny.noise().save("photo.png")
    for folder in ("flickr8k", "photos", "held-out"):
        tiny.captioned_colours(tmp_path / folder)
    torch.save(timm.create_model("test_vit", num_classes=3, img_size=32).state_dict(), "best.pth")
    said = [{"image_id": number, "caption": "a red square"} for number in (1, 2)]
    images = [{"id": number, "file_name": f"{number}.jpg"} for number in (1, 2)]
    Path("predictions.json").write_text(json.dumps(said))
    Path("captions_val2017.json").write_text(json.dumps({"images": images, "annotations": said}))


@pytest.mark.usefixtures("named_files")
@pytest.mark.parametrize("page", [*map(with_its_marks, filter(commands, PAGES))])
def test_the_commands_run(page, vitdemo, saved, monkeypatch):
    monkeypatch.setattr(app.gr.Blocks, "launch", lambda *_, **__: None)
    monkeypatch.setitem(CATALOG, "dinov2-s", replace(CATALOG["dinov2-s"], source=saved("dinov2")))
    small = {"resnet50": saved("timm"), "vit_small_patch16_224": "test_vit"}
    for command in commands(page):
        if brief := ["--epochs", 1] * (command[0] == "train"):
            shutil.rmtree("runs", ignore_errors=True)
        ran = vitdemo(*(small.get(word, word) for word in command), *brief)
        assert ran.code == 0, (command, ran.err)


def test_the_python_examples_print_what_their_comments_say(capsys, monkeypatch, tmp_path):
    (tmp_path / "vitdemo").symlink_to(ROOT / "vitdemo")
    monkeypatch.chdir(tmp_path)
    blocks_of_app = app.build(data=None, own=None, device="cpu", local=True).blocks
    address = blocks_of_app.launch(prevent_thread_lock=True, quiet=True)[1]
    try:
        for example in (block for page in PAGES for block in blocks(page, "python")):
            exec(example.replace("http://127.0.0.1:7860", address), {})
            assert capsys.readouterr().out.endswith(example.rpartition("# ")[2])
    finally:
        blocks_of_app.close()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [title.lower().replace(" ", "-") for title in titles]

"""No command costs the user a file, and none fails for its output's place after the work."""

import os
import shutil
import sys

import pytest

from tests import tiny
from vitdemo import audit
from vitdemo.api import audit as auditing
from vitdemo.data.samples import CIFAR10
from vitdemo.storage import UNFINISHED, claim

SHIP = CIFAR10 / "ship/01.png"
TRAIN = ("--patch", 8, "--width", 16, "--depth", 1, "--epochs", 1)


def test_an_input_is_never_written_over(vitdemo, saved, tmp_path):
    model, photo = shutil.copytree(saved("timm"), tmp_path / "m"), shutil.copy(SHIP, tmp_path)
    (labels := tmp_path / "labels.csv").write_text("label\na\nb\nc")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    for out in (photo, labels, model / "config.json", model / "model.safetensors"):
        assert (
            vitdemo("explain", photo, "--model", model, "--labels", labels, "--out", out).code == 2
        )
    assert before == {file: file.read_bytes() for file in tmp_path.rglob("*.*")}


def test_the_audits_table_replaces_only_its_own(vitdemo, saved, colours, tmp_path):
    (hers := tmp_path / "index-images.csv").write_text("file,label\n")
    flags = ("--model", saved("timm"), "--limit", 3, "--out", tmp_path / "index.html")
    for _ in range(2):
        assert "index-images-2.csv" in vitdemo("audit", colours, *flags).out
    assert (hers.read_text(), len(list(tmp_path.glob("*.csv")))) == ("file,label\n", 2)


def test_an_interrupted_audit_keeps_a_whole_report_and_marks_its_own(
    saved, colours, tmp_path, monkeypatch
):
    def interrupt(_):
        raise KeyboardInterrupt

    audit(saved("timm"), colours, out=tmp_path / "old.html", limit=3)
    whole = (tmp_path / "old.html").read_bytes()
    monkeypatch.setattr(auditing, "cached_attack", interrupt)
    for name in ("old.html", "new.html"):
        with pytest.raises(KeyboardInterrupt):
            audit(saved("timm"), colours, out=tmp_path / name, limit=6)
    assert (tmp_path / "old.html").read_bytes() == whole
    assert b"is unfinished" not in whole
    assert b"is unfinished" in (tmp_path / "new.html").read_bytes()


@pytest.mark.parametrize(
    "command", [("attack", "--save"), ("train", "classifier", "--out"), ("audit", "--out")]
)
def test_a_place_under_a_file_is_refused_before_any_work(vitdemo, colours, tmp_path, command):
    (tmp_path / "afile").touch()
    ran = vitdemo(
        *command[:-1], colours, "--model", "nothing-such", command[-1], tmp_path / "afile/x.html"
    )
    assert ran.refused("afile is a file")


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a file's name has to be text")
def test_names_in_latin_1(vitdemo, tmp_path):
    data = tiny.colour_folders(tmp_path / "set", 3, (os.fsdecode(b"caf\xe9"), "tea"))
    (data / "tea/0.png").rename(data / "tea" / os.fsdecode(b"th\xe9.png"))
    assert vitdemo("train", "classifier", data, "--out", tmp_path / "run", *TRAIN).code == 0
    flags = ("--model", tmp_path / "run", "--epsilons", 64, "--save", tmp_path / "out")
    assert vitdemo("attack", data, *flags).code == 0
    assert "caf\\xe9" in (tmp_path / "out/breaking.csv").read_text()


def test_a_run_that_diverges_writes_no_checkpoint(vitdemo, colours, tmp_path):
    command = ("train", "classifier", colours, "--out", tmp_path / "run", *TRAIN)
    assert vitdemo(*command, "--learning-rate", 1e30).refused("diverged in epoch 1")
    assert not (tmp_path / "run").exists()
    assert "no better than always naming" in vitdemo(*command, "--learning-rate", 10).err


def test_a_model_that_cannot_fit_is_refused(vitdemo, colours, saved, tmp_path):
    command = ("train", "classifier", colours, "--out", tmp_path / "run")
    assert vitdemo(*command, "--width", 65536, "--depth", 200).refused("GB to train")
    assert vitdemo(*command, "--model", saved("timm"), "--rank", 10**9).refused("a rank above 48")


def test_evaluate_counts_the_images_that_were_trained_on(vitdemo, colours, tmp_path):
    vitdemo("train", "classifier", colours, "--out", tmp_path / "run", *TRAIN)
    renamed = shutil.copytree(colours, tmp_path / "renamed")
    for file in list(renamed.rglob("*.png")):
        tiny.Image.open(file).save(file.with_name(f"copy-{file.stem}.bmp"))
        file.unlink()
    found = vitdemo("evaluate", renamed, "--model", tmp_path / "run", "--json").json
    assert (found["count"], found["seen_in_training"], found["unseen"]["count"]) == (24, 21, 3)
    assert "trained on 21 of these 24 images" in found["warnings"][-1]
    assert "is unknown" in vitdemo("evaluate", CIFAR10, "--model", "cifar10-vit").out


WRITERS = [
    "classify {photo} --model none --out out.csv",
    "caption {photo} --model none --out out.csv",
    "explain {photo} --model none --out out.png",
    "fool {photo} --model none --out out.png",
    "attack {data} --model none --out out.csv",
    "attack {data} --model none --save out",
    "transfer cifar10-vit cifar10-vit {data} --out out.csv",
    "compare cifar10-vit cifar10-vit {data} --out out.csv",
    "audit {data} --model none --out out.html",
    "train classifier {data} --out out",
    "train captioner {data} --out out",
    "convert cifar10-vit out.onnx",
    "export --photo none.png out",
]


@pytest.mark.parametrize("command", WRITERS)
def test_a_second_run_with_the_same_output_is_refused(vitdemo, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    words = [word.format(photo=SHIP, data=CIFAR10) for word in command.split()]
    with claim(words[-1]):
        assert vitdemo(*words).refused("Another run is writing")
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize(
    "command",
    [
        "classify",
        "caption",
        "evaluate",
        "faithfulness",
        "attack",
        "audit --out out.html",
        "compare cifar10-vit cifar10-vit",
        "transfer cifar10-vit cifar10-vit",
        "train classifier --out out",
    ],
)
def test_a_half_moved_folder_is_not_read_as_whole(vitdemo, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (shutil.copytree(CIFAR10, tmp_path / "saved") / UNFINISHED).write_text("[]")
    assert vitdemo(*command.split(), "saved").refused("saved is unfinished")

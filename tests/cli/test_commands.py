import csv
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tests import tiny
from tests.processes import on_two_processes
from vitdemo import open_image
from vitdemo.data.samples import CIFAR10, PHOTOS
from vitdemo.explanations.catalog import METHODS

CAT, SHIP = PHOTOS["cat"], CIFAR10 / "ship/01.png"
CIFAR = ("--model", "cifar10-vit")


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("cli", {"torch", "gradio", "PIL"}), ("app.launch", {"timm", "transformers", "captum"})],
)
def test_help_and_the_page_wait_for_no_import_that_they_can_do_without(module, heavy):
    probe = f"import sys, vitdemo.{module}; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"


def test_classify(vitdemo):
    files = [CIFAR10 / "cat/00.png", CIFAR10 / "ship/01.png"]
    result = vitdemo("classify", *files, *CIFAR, "--json").json
    assert result["model"] == "cifar10-vit"
    assert [(i["file"], i["top"][0]["label"]) for i in result["images"]] == [
        (str(file), file.parent.name) for file in files
    ]
    assert set(result["images"][0]["top"][4]) == {"index", "label", "probability", "logit"}


@pytest.mark.parametrize(("kind", "compete"), [("clip", True), ("siglip", False)])
def test_classify_with_labels(vitdemo, saved, kind, compete):
    result = vitdemo("classify", CAT, "--labels", "a, b,c", "--model", saved(kind), "--json").json
    top = result["images"][0]["top"]
    assert {guess["label"] for guess in top} == {"a", "b", "c"}
    assert (sum(guess["probability"] for guess in top) == pytest.approx(1)) == compete


@pytest.mark.parametrize("method", tiny.OF_A_VIT)
def test_explain(vitdemo, saved, tmp_path, method):
    command = ["explain", CAT, "--model", saved("timm"), "--method", method, "--json"]
    command += ["--out", tmp_path / "new/map.png"]
    ran = vitdemo(*command, "--target", "Green")
    if METHODS[method].needs_class:
        assert ran.json["target"] == 1
    else:
        assert ran.refused("the same for every class")
        ran = vitdemo(*command)
    assert (ran.json["grid"], np.shape(ran.json["map"])) == ([4, 4], (4, 4))
    assert Image.open(tmp_path / "new/map.png").format == "PNG"


def test_a_long_label_stays_inside_the_figure(vitdemo, saved, tmp_path):
    flags = ["--labels", f"{'Wide words ' * 40},b,c", "--target", 0, "--out", tmp_path / "map.png"]
    ran = vitdemo("explain", CAT, "--model", saved("timm"), *flags)
    assert (ran.code, "font" in ran.err) == (0, False)
    assert np.asarray(Image.open(tmp_path / "map.png").convert("L"))[:, [0, 1, -2, -1]].min() == 255


def test_a_script_that_the_font_lacks_is_named(vitdemo, saved, tmp_path):
    flags = ["--labels", "子猫,b,c", "--target", 0, "--out", tmp_path / "map.png"]
    ran = vitdemo("explain", CAT, "--model", saved("timm"), *flags)
    assert (ran.code, ran.err.count("The font lacks some letters")) == (0, 1)


def test_faithfulness(vitdemo):
    result = vitdemo("faithfulness", CIFAR10, *CIFAR, "--methods", "legrad", "--limit", 8, "--json")
    methods = result.json["methods"]
    assert list(methods) == ["legrad", "random"]
    assert 0 < methods["legrad"]["deletion_auc"] < methods["legrad"]["insertion_auc"] < 1


def test_caption(vitdemo, saved):
    result = vitdemo("caption", CAT, CAT, "--model", saved("blip"), "--beams", 2, "--json").json
    first, second = (image["captions"] for image in result["images"])
    assert [found["text"] for found in first] == [found["text"] for found in second]
    assert len(first) == 2
    assert first[0]["score"] >= first[1]["score"]


def test_attack_then_the_same_from_the_cache(vitdemo):
    command = ("attack", CIFAR10, *CIFAR, "--epsilons", "8, 1/2", "--json")
    first, again = vitdemo(*command).json, vitdemo(*command).json
    assert [point["epsilon"] for point in first["curve"]] == [0, 0.5, 8]
    assert first["clean_accuracy"] == first["curve"][0]["accuracy"] >= 0.75
    assert first["curve"][2] == {
        "epsilon": 8,
        "accuracy": 0,
        "low": 0,
        "high": pytest.approx(0.161, abs=1e-3),
    }
    assert (first["count"], first["cached"], first["warnings"]) == (20, False, [])
    assert again == first | {"cached": True}


def test_saved_images_still_fool_the_model_and_names_stay_text(vitdemo, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    shutil.copytree(CIFAR10 / "ship", data / "ship")
    shutil.copytree(CIFAR10 / "frog", data / "-frog")
    assert vitdemo("attack", data, *CIFAR, "--save", out).code == 0
    rows = list(csv.DictReader((out / "breaking.csv").read_text().splitlines()))
    assert len(rows) == 8
    assert sum(row["file"].startswith("'-frog") for row in rows) == 4
    broken = [row for row in rows if float(row["breaking_epsilon"]) > 0]
    for row in broken:
        name = row["png"].lstrip("'")
        change = np.asarray(open_image(out / name), int) - open_image(data / name)
        assert np.abs(change).max() == int(row["png_epsilon"])
    scored = vitdemo("evaluate", out, *CIFAR, "--json").json
    assert (scored["count"], scored["accuracy"]) == (len(broken), 0)
    assert vitdemo("attack", data, *CIFAR, "--save", out).refused("not an empty folder")


def test_images_that_break_only_above_16_are_saved_too(vitdemo, tmp_path):
    flags = ("--epsilons", "16,32", "--attack", "fgsm", "--save", tmp_path / "out")
    assert vitdemo("attack", CIFAR10, "--model", "cifar10-vit-robust", *flags).code == 0
    rows = csv.DictReader((tmp_path / "out/breaking.csv").read_text().splitlines())
    late = [row for row in rows if row["breaking_epsilon"] == "32"]
    assert late
    assert all(17 <= int(row["png_epsilon"]) <= 32 for row in late)


def test_evaluate_matches_a_subset_by_name_and_lists_what_it_skipped(vitdemo, tmp_path):
    shutil.copytree(CIFAR10 / "truck", tmp_path / "set/TRUCK")
    (tmp_path / "set/TRUCK/notes.jpg").write_text("words")
    result = vitdemo("evaluate", tmp_path / "set", *CIFAR, "--json").json
    assert (result["count"], result["skipped"], result["accuracy"]) == (2, 1, 1)
    assert result["skipped_files"] == ["TRUCK/notes.jpg is not an image"]


def test_near_chance_accuracy_warns(vitdemo, tmp_path):
    names = sorted(folder.name for folder in CIFAR10.iterdir())
    for name, wrong in zip(names, names[3:] + names[:3], strict=True):
        shutil.copytree(CIFAR10 / name, tmp_path / "set" / wrong)
    assert "near chance" in vitdemo("evaluate", tmp_path / "set", *CIFAR).err


@pytest.mark.slow
def test_two_processes_give_one_processs_results(vitdemo):
    scoring = ("evaluate", CIFAR10, *CIFAR, "--limit", 7)
    alone, paired = vitdemo(*scoring, "--json").json, on_two_processes(*scoring)
    assert paired == alone | {"loss": pytest.approx(alone["loss"], abs=1e-5)}
    attacking = ("attack", CIFAR10, *CIFAR, "--limit", 7, "--restarts", 1)
    assert on_two_processes(*attacking)["curve"] == vitdemo(*attacking, "--json").json["curve"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["classify", "missing.png"], "missing.png cannot be opened"),
        (["classify", CAT, "--model", "vit-b61"], "Try vit-b16"),
        (["classify", CAT, "--model", CAT], "is not a model"),
        (["classify", CAT, *CIFAR, "--labels", "a,b"], "10 outputs, but 2 labels"),
        (["classify", CAT, *CIFAR, "--device", "abacus"], 'no device "abacus"'),
        (["classify", CAT, "--model", "@clip"], "give it labels"),
        (["classify", CAT, "--model", "@clip", "--labels", " , "], "Give a list of labels"),
        (["classify", CAT, "--model", "@dinov2"], "has no classifier"),
        (["classify", CAT, "--model", "@blip"], "is a captioner"),
        (["classify"], "Missing argument"),
        (["caption", CAT, *CIFAR], "not a captioner"),
        (["caption", CAT, "--beams", 0], "--beams"),
        pytest.param(
            ["caption", CAT, "--model", "@blip", "--begin", "a " * 40_000],
            "--begin may have at most 2,000 characters",
            id="endless_first_words",
        ),
        (["explain", CAT, *CIFAR, "--method", "magic"], 'no method "magic"'),
        (["explain", CAT, *CIFAR, "--target", "frogg"], "Did you mean frog"),
        (["explain", SHIP, *CIFAR, "--out", SHIP], "one of the inputs"),
        (["explain", CAT, "--model", "@resnet", "--method", "rollout"], "can use are grad-cam"),
        (["explain", CAT, *CIFAR, "--out", "model.safetensors"], "ends in .png"),
        (["attack", "--attack", "magic"], "--attack cannot be"),
        (["attack", "nowhere"], "nowhere is not a folder"),
        (["attack", CIFAR10 / "cat"], "no class folders"),
        (["attack", *CIFAR, "--epsilons", "0.03"], "Epsilons are in 255ths"),
        (["attack", "--epsilons", "1,nan"], "Give epsilons"),
        (["attack", "--epsilons", "-1"], "Give epsilons"),
        (["evaluate", CIFAR10, "--model", "@timm"], 'no class "airplane"'),
        (["evaluate", CIFAR10, "--split", "val"], "no val split"),
    ],
)
def test_bad_input_exits_2_with_one_line_that_names_the_cause(vitdemo, saved, arguments, words):
    filled = [saved(a[1:]) if str(a).startswith("@") else a for a in arguments]
    assert vitdemo(*filled).refused(words)


@pytest.mark.parametrize("command", ["evaluate", "attack", "faithfulness"])
def test_a_set_with_nothing_readable_says_so(vitdemo, saved, tmp_path, command):
    tiny.colour_folders(tmp_path / "set", 0)
    (tmp_path / "set/red/empty.png").touch()
    ran = vitdemo(command, tmp_path / "set", "--model", saved("timm"))
    assert ran.refused("red/empty.png is empty")

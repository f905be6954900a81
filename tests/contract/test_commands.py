"""Every released command, with its flags, their defaults, and its JSON."""

import csv
import json
from pathlib import Path

import pytest
import typer

from tests.contract import keys
from vitdemo import cli

FLAGS = json.loads((Path(__file__).parent / "released/flags.json").read_bytes())
PHOTO = "images/red/0.png"
CIFAR = "cifar10-samples --model cifar10-vit"
ANSWERS = {
    f"classify {PHOTO} {PHOTO} --model vit --labels a,b,c --mean 0.4 --std 0.3 --size 16": {
        "images": [{"file": str, "top": keys.TOP}]
    },
    f"explain {PHOTO} --model vit --method integrated-gradients --target blue --out a.png": (
        keys.EXPLAIN
    ),
    "faithfulness images --model vit --methods rollout --limit 2": {
        "count": int,
        "skipped": int,
        "methods": {"rollout": keys.AUC, "random": keys.AUC},
    },
    f"caption {PHOTO} --model captioner --beams 2 --length-penalty 0.5 --max-tokens 5 "
    "--no-repeat 2 --begin a": {"images": [{"file": str, "captions": keys.CAPTIONS}]},
    f"attack {CIFAR} --limit 4 --epsilons .5,1 --steps 3 --step-size .5 --restarts 1": keys.ATTACK,
    f"attack {CIFAR} --limit 2 --attack fgsm --resolution model": keys.ATTACK,
    f"attack {CIFAR} --limit 2 --attack noise": keys.ATTACK,
    "attack images --model vit --limit 1 --thorough --steps 2 --epsilons 1": keys.ATTACK,
    f"evaluate {CIFAR}": keys.EVALUATE,
    "evaluate images --model captioner --beams 2": keys.CAPTION_SCORES | keys.SKIPPED,
    "audit images --model head --labels red,green,blue --out a.html --sample 2 "
    "--attack-sample 2": keys.AUDIT,
    "train classifier images --out new --epochs 1 --depth 1": keys.EPOCH,
    "train captioner images --out new --epochs 1 --model vit --min-count 1 --depth 1": keys.EPOCH,
}


@pytest.mark.parametrize("name", FLAGS)
def test_a_command_keeps_its_flags_and_their_defaults(name):
    command = typer.main.get_command(cli.app)
    for word in name.split()[1:]:
        command = command.commands[word]
    now = {flag: p.default for p in command.params for flag in (*p.opts, *p.secondary_opts)}
    assert now.items() >= FLAGS[name].items()


@pytest.mark.usefixtures("released")
@pytest.mark.parametrize("line", ANSWERS)
def test_a_command_keeps_its_json(vitdemo, line):
    answer = vitdemo(*line.split(), "--device", "cpu", "--seed", 1, "--json").json
    keys.assert_fits(answer, {"model": str} | ANSWERS[line])


@pytest.mark.parametrize(
    "method",
    "attention rollout grad-rollout legrad grad-cam integrated-gradients smoothgrad occlusion".split(),  # noqa: E501, SIM905
)
def test_a_method_keeps_its_name(vitdemo, released, method):
    answer = vitdemo("explain", PHOTO, "--model", released / "vit", "--method", method, "--json")
    assert (answer.json["method"], answer.json["model"]) == (method, str(released / "vit"))


def test_score_captions_keeps_its_json(vitdemo, released):
    answer = vitdemo("score-captions", *[released / "images/captions.csv"] * 2, "--json").json
    keys.assert_fits(answer, keys.CAPTION_SCORES)
    assert (answer["bleu_1"], "model" in answer) == (1, False)


def test_the_tables_keep_their_names_and_columns(vitdemo, released):
    def header(name):
        return next(csv.reader((released / name).read_text(encoding="utf-8-sig").splitlines()))

    assert vitdemo("attack", *CIFAR.split(), "--limit", 1, "--save", "saved").code == 0
    assert ",".join(header("saved/breaking.csv")).startswith(
        "file,label,breaking_epsilon,predicted,png,png_epsilon,png_predicted,survives_jpeg"
    )
    assert vitdemo("audit", *CIFAR.split(), "--limit", 2, "--out", "report.html").code == 0
    assert ",".join(header("report-images.csv")).startswith(
        "file,label,predicted,right,confidence,loss,duplicate_of"
    )


def test_bad_input_still_exits_with_2_and_one_line(vitdemo):
    ran = vitdemo("classify", "missing.png", "--model", "cifar10-vit")
    assert ran.refused("missing.png")
    assert len(ran.err.splitlines()) == 1

"""Writes `released/`: what release 2a6c224 stores, and what it makes of those files.

Run it from a checkout of that release, never from a later one:

    python PATH/TO/make_fixtures.py
"""

import contextlib
import io
import json
import os
import shutil
import sys
from pathlib import Path

import torch
import typer
from PIL import Image

sys.path.insert(0, str(Path.cwd()))

from vitdemo.train.run import Run

from vitdemo import cli

FOLDER = Path(__file__).resolve().parent / "released"
SAME = "--epochs 3 --batch-size 4 --float32 --device cpu --learning-rate 0.01"
DECODER = "--model cifar10-vit --width 8 --depth 1 --heads 2 --grid 2 --min-count 1"
RECIPES = {
    "vit": "classifier images --size 16 --patch 8 --width 8 --depth 1 --heads 2 --depthwise "
    "--mix 0.5 --adversarial 2 --optimizer muon",
    "lora": "classifier images --model cifar10-vit --tune lora --rank 1",
    "head": "classifier images --model cifar10-vit --tune head",
    "captioner": f"captioner images {DECODER}",
}


def vitdemo(line):
    sys.argv = ["vitdemo", *line.split(), "--json"]
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        cli.main()
    return json.loads(out.getvalue() or "null")


def write_images():
    rows = ["image,caption"]
    for colour in ("red", "green", "blue"):
        Path("images", colour).mkdir(parents=True)
        for index in range(4):
            noise = Image.fromarray(torch.randint(256, (8, 8, 3)).byte().numpy())
            tinted = Image.blend(noise, Image.new("RGB", (8, 8), colour), 0.5)
            tinted.save(f"images/{colour}/{index}.png")
            rows.append(f"{colour}/{index}.png,a {colour} square")
    Path("images/captions.csv").write_text("\n".join(rows) + "\n")


def interrupted(line):
    save = Run.save

    def save_and_stop(run, *arguments):
        save(run, *arguments)
        raise KeyboardInterrupt

    Run.save = save_and_stop
    vitdemo(line)
    Run.save = save


def flags(command, name="vitdemo"):
    """Each command's arguments and flags, with their defaults."""
    own = {
        spelling: parameter.default
        for parameter in command.params
        for spelling in (*parameter.opts, *parameter.secondary_opts)
    }
    below = getattr(command, "commands", {})
    return {name: own} | {
        key: value for sub in below for key, value in flags(below[sub], f"{name} {sub}").items()
    }


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    os.chdir(FOLDER)
    torch.manual_seed(0)
    write_images()
    facts = {}
    for name, recipe in RECIPES.items():
        line = f"train {recipe} {SAME}"
        last = vitdemo(f"{line} --out {name}")
        interrupted(f"{line} --out {name}-interrupted")
        for unneeded in ("resume.pt", "curves.png", "README.md"):
            Path(name, unneeded).unlink()
        verb = "caption" if name == "captioner" else "classify"
        answer = vitdemo(f"{verb} images/red/0.png --model {name} --device cpu")
        facts[name] = {"command": line, "last_epoch": last, "verb": verb, "answer": answer}
    Path("runs.json").write_text(json.dumps(facts, indent=1) + "\n")
    listed = flags(typer.main.get_command(cli.app))
    Path("flags.json").write_text(json.dumps(listed, indent=1, default=str) + "\n")


if __name__ == "__main__":
    main()

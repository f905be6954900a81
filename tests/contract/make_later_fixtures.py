"""Writes `released/2760abd/`: what that release stores, and what it makes of those files.

Run it from a checkout of that release, never from a later one:

    python PATH/TO/make_later_fixtures.py
"""

import contextlib
import io
import json
import os
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path.cwd()))

from vitdemo import cli
from vitdemo.training.run import Run

RELEASED = Path(__file__).resolve().parent / "released"
SAME = "--epochs 3 --batch-size 3 --float32 --device cpu --learning-rate 0.01"
DECODER = "--model cifar10-vit --width 8 --depth 1 --heads 2 --grid 2 --min-count 1"
# That release drew a sample in another way, and gave a new head to classes that the base knew.
RECIPES = {
    "vit": "classifier images --size 16 --patch 8 --width 8 --depth 1 --heads 2 --limit 7",
    "lora": "classifier 2760abd/known --model cifar10-vit --rank 1",
    "captioner": f"captioner images {DECODER}",
}


def vitdemo(line):
    sys.argv = ["vitdemo", *line.split(), "--json"]
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        cli.main()
    return json.loads(out.getvalue() or "null")


def interrupted(line):
    """It stops as the second epoch ends, so the first has been published."""
    save = Run.save

    def save_or_stop(run, module, optimizers, history):
        if len(history) == 2:
            raise KeyboardInterrupt
        save(run, module, optimizers, history)

    Run.save = save_or_stop
    vitdemo(line)
    Run.save = save


def main():
    os.chdir(RELEASED)
    shutil.rmtree("2760abd", ignore_errors=True)
    for colour, known in (("red", "cat"), ("green", "frog")):
        shutil.copytree(f"images/{colour}", f"2760abd/known/{known}")
    facts = {}
    for short_name, recipe in RECIPES.items():
        name, line = f"2760abd/{short_name}", f"train {recipe} {SAME}"
        vitdemo(f"{line} --out {name}")
        interrupted(f"{line} --out {name}-interrupted")
        Path(name, "resume.pt").unlink()
        for unneeded in (*Path("2760abd").glob("*/curves.png"), *Path("2760abd").glob("*/*.md")):
            unneeded.unlink()
        verb = "caption" if short_name == "captioner" else "classify"
        answer = vitdemo(f"{verb} images/red/0.png --model {name} --device cpu")
        facts[name] = {"command": line, "verb": verb, "answer": answer}
    Path("2760abd/runs.json").write_text(json.dumps(facts, indent=1) + "\n")


if __name__ == "__main__":
    main()

"""What the training studies share. Every step resumes, so a study can be stopped and run again."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from vitdemo import evaluate, load
from vitdemo.evaluation.card import write_card
from vitdemo.evaluation.metrics import Scores
from vitdemo.evaluation.robustness import CurvePoint
from vitdemo.models.catalog import CHECKPOINTS
from vitdemo.models.files import checkpoint
from vitdemo.models.profile import profile
from vitdemo.models.trained_captioner import CaptionerCheckpoint

RUNS = Path("runs")
SCHEMAS = {"classifier": checkpoint.Checkpoint, "captioner": CaptionerCheckpoint}


class Headline(NamedTuple):
    """The test scores that a checkpoint carries."""

    accuracy: float
    low: float
    high: float
    macro_f1: float
    loss: float


def train(data: Path, name: str, flags: str, *, kind: str = "classifier") -> Path:
    command = ["train", kind, str(data), "--out", str(RUNS / name), *flags.split()]
    subprocess.run([sys.executable, "-m", "vitdemo", *command, "--resume"], check=True)
    return RUNS / name


def test_scores(model: Path, data: Path) -> Scores:
    return evaluate(model, data, split="test")


def ship(
    data: Path, name: str, flags: str, *, credit: str, terms: str, first: str = ""
) -> Headline:
    def headline(folder: Path) -> dict[str, float]:
        scores = test_scores(folder, data)
        return {key: getattr(scores, key) for key in ("count", *Headline._fields)}

    folder = ship_with(headline, data, name, flags, "classifier", credit, terms, first)
    stored = checkpoint.read_config(folder, checkpoint.Checkpoint).scores
    return Headline(*(stored[key] for key in Headline._fields))


def ship_with(
    score: Callable[[Path], dict[str, float]],
    data: Path,
    name: str,
    flags: str,
    kind: str,
    credit: str,
    terms: str,
    first: str = "",
) -> Path:
    """Trains, rounds the weights to float16 in `checkpoints/`, and then scores them.

    `first` has the flags of an earlier stage, which is trained into `runs/<name>-first`.
    A model that is there already is kept. Delete its folder to train it again.
    """
    folder = CHECKPOINTS / name
    if (folder / checkpoint.CARD).exists():
        return folder
    stages = ({f"{name}-first": first} if first else {}) | {name: flags}
    history, commands = [], []
    for stage, its_flags in stages.items():
        run = train(data, stage, its_flags, kind=kind)
        config = checkpoint.read_config(run, SCHEMAS[kind])
        history += [epoch | {"epoch": len(history) + epoch["epoch"]} for epoch in config.history]
        commands.append(f"vitdemo train {kind} DATA --out {run.as_posix()} {its_flags}")
    # Our copies of the public sets were re-encoded, so their digests would match no user's images.
    config = replace(config, history=tuple(history), trained_on=None)
    weights = checkpoint.read_weights(run)
    halved = {key: t.half() if t.is_floating_point() else t for key, t in weights.items()}
    summary = checkpoint.read_summary(run)
    checkpoint.write(folder, config, halved, summary)
    config = replace(config, scores=score(folder))
    checkpoint.write(folder, config, halved, summary)
    write_card(folder, config, data=credit, command="\n".join(commands), terms=terms)
    return folder


def with_interval(scores: Scores | Headline | CurvePoint) -> str:
    return f"{scores.accuracy:.1%} ({100 * scores.low:.1f} to {100 * scores.high:.1f})"


def cpu_seconds(model: Path | str) -> float:
    return sum(epoch["cpu_seconds"] for epoch in profile(load(model)).history)

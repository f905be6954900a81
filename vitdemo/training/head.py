"""The recipe for a small set: logistic regression on a frozen trunk's features, to convergence."""

import time
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from vitdemo.data.images import LEVELS
from vitdemo.data.labelled import LabelledSet
from vitdemo.data.reader import skip_warnings
from vitdemo.evaluation.card import write_card
from vitdemo.evaluation.seen import record_of
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.catalog import TRUNK
from vitdemo.models.files import checkpoint
from vitdemo.models.files.checkpoint import Checkpoint, checksum, head_names
from vitdemo.models.hardware import pick_device
from vitdemo.models.loading import lasting_name, load_base
from vitdemo.storage import atomic_folder, check_empty_folder
from vitdemo.training import store
from vitdemo.training.loop import Progress

FEW = 100  # training images to a class, on average, up to which this recipe is the default
FOLDS, BATCH = 5, 8
Features = NDArray[np.float32]


def is_small(data: LabelledSet) -> bool:
    return len(data) <= FEW * len(data.classes)


def train_head(
    sets: tuple[LabelledSet, LabelledSet | None],
    out: Path,
    trunk: str = TRUNK,
    *,
    device: str | None = None,
    seed: int = 0,
    command: str = "",
) -> Iterator[Progress]:
    """Without a validation set it learns from every image, and is scored by cross-validation."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    (train, val), started = sets, time.perf_counter()
    check_empty_folder(out, "--out")
    for doubt in filter(None, (train.question, *skip_warnings(train.unlabelled))):
        warnings.warn(doubt, stacklevel=2)
    base, examples = load_base(trunk), train.examples + (val.examples if val else ())
    base_checksum, preprocess = checksum(base), base.preprocess.portable()
    levels, digests = store.decode(examples, preprocess)
    base.to(pick_device(device))
    batches = []
    for batch in levels.split(BATCH):
        batches.append(_features(base, batch))
        yield Progress("encoding images", len(batches) * BATCH / (len(levels) + BATCH))
    own, held = np.split(np.concatenate(batches), [len(train)])
    targets, wanted = np.split(
        np.array([train.classes.index(e.label) for e in examples]), [len(train)]
    )

    learner = LogisticRegression(max_iter=5000)
    with warnings.catch_warnings(action="ignore"):
        learner.fit(own, targets)
        if val:
            scores = learner.predict_proba(held)
        else:
            folds = StratifiedKFold(
                min(FOLDS, *Counter(targets).values()), shuffle=True, random_state=seed
            )
            scores, wanted = (
                cross_val_predict(learner, own, targets, cv=folds, method="predict_proba"),
                targets,
            )
    metrics = {
        "epoch": 1,
        "train_loss": _loss(learner.predict_proba(own), targets),
        "val_loss": _loss(scores, wanted),
        "val_accuracy": float((scores.argmax(1) == wanted).mean()),
        "seconds": round(time.perf_counter() - started, 1),
    }
    config = Checkpoint(
        "fine-tuned",
        train.classes,
        preprocess,
        base=lasting_name(trunk),
        history=(metrics,),
        base_checksum=base_checksum,
        trained_on=record_of(digests[: len(train)], base.trained_on),
    )
    how = f"{len(wanted):,} validation images" if val else "cross-validation"
    with atomic_folder(out) as draft:
        checkpoint.write(
            draft, config, _head(checkpoint.build(trunk, config, base).network, learner)
        )
        write_card(
            draft,
            config,
            data=f"{len(train):,} images, scored by {how}.",
            command=command,
            title=out.resolve().name,
        )
    yield Progress("encoding images", 1, config.history, len(wanted), cross_validated=not val)


@torch.no_grad()
def _features(model: TimmClassifier, levels: torch.Tensor) -> Features:
    tokens = model.network.forward_features(model.normalise(levels.to(model.device) / LEVELS))
    pooled = model.network.forward_head(tokens, pre_logits=True)
    return pooled.to("cpu", copy=True).numpy()  # a view would keep all the tokens in memory


def _loss(probabilities: NDArray[np.float64], targets: NDArray[np.intp]) -> float:
    return F.nll_loss(
        torch.tensor(probabilities).clamp(min=1e-30).log(), torch.tensor(targets)
    ).item()


def _head(network: Any, learner: Any) -> dict[str, torch.Tensor]:
    fitted = {"weight": torch.tensor(learner.coef_), "bias": torch.tensor(learner.intercept_)}
    if len(learner.classes_) == 2:  # scikit-learn keeps one logit for two classes
        fitted = {name: torch.cat([-values, values]) / 2 for name, values in fitted.items()}
    return {
        name: fitted[name.rpartition(".")[2]].float().reshape(network.get_parameter(name).shape)
        for name in head_names(network)
    }

"""The recipe for a small set: only the last layer is fitted, on frozen features, to convergence.

For new classes that is logistic regression. For the base's own classes it is a change to the
base's head, which rehearses what it knew.
"""

import time
import warnings
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor

from vitdemo.caller import setting
from vitdemo.data.images import LEVELS
from vitdemo.errors import InputError
from vitdemo.evaluation.card import write_card
from vitdemo.evaluation.seen import record_of
from vitdemo.models.adapters.timm import TimmClassifier
from vitdemo.models.base import Logits
from vitdemo.models.catalog import TRUNK
from vitdemo.models.familiarity import Features, FeatureSummary, logits_and_features
from vitdemo.models.files import checkpoint
from vitdemo.models.files.checkpoint import Checkpoint, checksum, head_names
from vitdemo.models.hardware import pick_device
from vitdemo.models.loading import lasting_name, load_base
from vitdemo.notices import warnings_among
from vitdemo.storage import atomic_folder, check_empty_folder
from vitdemo.training import store
from vitdemo.training.loop import Progress
from vitdemo.training.rehearsal import Rehearsal
from vitdemo.training.scores import NOTHING_LEARNED, SetScore, forgetting_notices
from vitdemo.training.sets import TrainingSet, classes_for
from vitdemo.training.summary import SetFeatures, summary_after_training
from vitdemo.training.tuning import last_layers

FOLDS = 5
BATCH = 8
PENALTY = 0.005  # on the squared change to a kept head, for features of length 1
TASK = "encoding images"
Chosen = Bool[Tensor, " images"]


@dataclass(frozen=True)
class _Encoded:
    """Every image of every set, as the frozen base sees it."""

    features: Features
    start: Logits  # of the head that is kept, or else zeros
    targets: Int[Tensor, " images"]
    set_numbers: Int[Tensor, " images"]
    is_val: Chosen


@dataclass(frozen=True)
class _Change:
    """What is added to the last layer."""

    weight: Float[Tensor, "classes width"]
    bias: Float[Tensor, " classes"]

    def logits(self, start: Logits, features: Features) -> Logits:
        return start + F.linear(features, self.weight, self.bias)


def train_head(
    sets: Sequence[TrainingSet],
    out: Path,
    base: str = TRUNK,
    *,
    new_head: bool = False,
    device: str | None = None,
    seed: int = 0,
    command: str = "",
) -> Iterator[Progress]:
    """A set without a val split is learned whole, and is scored by cross-validation."""
    started = time.perf_counter()
    check_empty_folder(out, setting("out"))
    trunk = load_base(base)
    classes = classes_for(sets, trunk, new_head=new_head)
    if any(len(each.train) < 2 and not each.val for each in sets):
        raise InputError("A set needs two images, so that one can be scored.")
    yield Progress(TASK, 0, notices=(*warnings_among(trunk.notices), *classes.notices))

    base_checksum = checksum(trunk)  # before its head is replaced
    preprocess = trunk.preprocess.portable()
    blank = Checkpoint("fine-tuned", classes.labels, preprocess)
    model = checkpoint.build(base, blank, trunk).eval().requires_grad_(False)
    if not classes.kept:
        for layer in last_layers(model.network):
            for parameter in layer.parameters():
                parameter.zero_()
    rehearsal = Rehearsal.of(trunk) if classes.kept else None

    listed = [
        (example, number, is_val)
        for number, each in enumerate(sets)
        for is_val, examples in ((False, each.train.examples), (True, each.val_examples))
        for example in examples
    ]
    examples, set_numbers, is_val = zip(*listed, strict=True)
    levels, digests = store.decode(examples, preprocess)
    start, features = yield from _encode(model.to(pick_device(device)), levels)
    targets = torch.tensor([classes.outputs[example.label] for example in examples])
    images = _Encoded(features, start, targets, torch.tensor(set_numbers), torch.tensor(is_val))

    def fit(chosen: Chosen) -> _Change:
        if classes.kept:
            return _adapted(images, chosen, rehearsal, seed)
        return _logistic_regression(images, chosen)

    is_train = ~images.is_val
    change = fit(is_train)
    logits = change.logits(images.start, images.features)
    _apply(change, model.cpu(), levels[:1], logits[:1])
    train_loss = F.cross_entropy(logits[is_train], targets[is_train]).item()

    lacks_val = torch.tensor([each.val is None for each in sets])[images.set_numbers]
    for fold in _folds(targets, lacks_val, seed):
        logits[fold] = fit(is_train & ~fold).logits(images.start[fold], images.features[fold])
    scored = images.is_val | lacks_val
    was_right, is_right = images.start.argmax(1) == targets, logits.argmax(1) == targets
    scores, set_features = [], []
    for number, each in enumerate(sets):
        own = images.set_numbers == number
        before = was_right[own & scored] if classes.kept else None
        after = is_right[own & scored]
        scores.append(SetScore.of(each.name, before, after, cross_validated=not each.val))
        learned, held_out = own & is_train, own & images.is_val
        set_features.append(SetFeatures(features[learned], targets[learned], features[held_out]))

    accuracy = is_right[scored].double().mean().item()
    metrics = {
        "epoch": 1,
        "train_loss": train_loss,
        "val_loss": F.cross_entropy(logits[scored], targets[scored]).item(),
        "val_accuracy": accuracy,
        "seconds": round(time.perf_counter() - started, 1),
    }
    trained_on = (digest for digest, held in zip(digests, is_val, strict=True) if not held)
    config = Checkpoint(
        "fine-tuned",
        classes.labels,
        preprocess,
        base=lasting_name(base),
        history=(metrics,),
        base_checksum=base_checksum,
        trained_on=record_of(trained_on, trunk.trained_on),
    )
    inherited: FeatureSummary | None = trunk.feature_summary if classes.kept else None
    summary = summary_after_training(set_features, len(classes.labels), inherited, frozen=True)
    head = {name: model.network.get_parameter(name) for name in head_names(model.network)}
    data = " ".join(f"{len(each.train):,} training images in `{each.name}`." for each in sets)
    with atomic_folder(out) as draft:
        checkpoint.write(draft, config, head, summary)
        write_card(
            draft, config, data=data, command=command, title=out.resolve().name, notes=scores
        )

    notices = [notice for each in sets for notice in each.notices]
    if classes.kept:
        notices += forgetting_notices(trunk.name, scores, protected=inherited is not None)
    if accuracy <= targets[scored].bincount().max().item() / scored.sum().item() < 1:
        notices.append(NOTHING_LEARNED)
    yield Progress(
        TASK,
        1,
        config.history,
        scored=int(scored.sum()),
        cross_validated=bool(lacks_val.any()),
        notices=tuple(notices),
        sets=tuple(scores),
    )


def _encode(
    model: TimmClassifier, levels: Tensor
) -> Generator[Progress, None, tuple[Logits, Features]]:
    logits, features = [], []
    for batch in levels.split(BATCH):
        with torch.no_grad():
            batch_logits, batch_features = logits_and_features(
                model, batch.to(model.device) / LEVELS
            )
        logits.append(batch_logits.cpu())
        features.append(batch_features.to("cpu", copy=True))  # a view would keep all the tokens
        yield Progress(TASK, len(features) * BATCH / (len(levels) + BATCH))
    return torch.cat(logits), torch.cat(features)


def _folds(targets: Tensor, chosen: Chosen, seed: int) -> list[Chosen]:
    """The chosen images, dealt out class by class, so that every fold has a class's share."""
    shuffled = torch.randperm(len(targets), generator=torch.Generator().manual_seed(seed))
    shuffled = shuffled[chosen[shuffled]]
    by_class = shuffled[targets[shuffled].argsort(stable=True)]
    rows = torch.arange(len(targets))
    return [torch.isin(rows, by_class[fold::FOLDS]) for fold in range(min(FOLDS, len(by_class)))]


def _logistic_regression(images: _Encoded, chosen: Chosen) -> _Change:
    from sklearn.linear_model import LogisticRegression

    weights = store.equal_set_weights(images.set_numbers[chosen])
    with warnings.catch_warnings(action="ignore"):
        learner = LogisticRegression(max_iter=5000).fit(
            images.features[chosen].numpy(), images.targets[chosen].numpy(), weights.numpy()
        )
    weight, bias = torch.tensor(learner.coef_).float(), torch.tensor(learner.intercept_).float()
    if len(learner.classes_) == 2:  # scikit-learn keeps one logit for two classes
        return _Change(torch.cat([-weight, weight]) / 2, torch.cat([-bias, bias]) / 2)
    return _Change(weight, bias)


@torch.enable_grad()
def _adapted(images: _Encoded, chosen: Chosen, rehearsal: Rehearsal | None, seed: int) -> _Change:
    features, start, targets = images.features[chosen], images.start[chosen], images.targets[chosen]
    weights = store.equal_set_weights(images.set_numbers[chosen])
    change = _Change(
        torch.zeros(start.shape[1], features.shape[1], requires_grad=True),
        torch.zeros(start.shape[1], requires_grad=True),
    )
    penalty = PENALTY * features.square().sum(1).mean() / len(targets)
    if rehearsal:
        old_features, old_logits = rehearsal.draw(torch.Generator().manual_seed(seed))
    optimizer = torch.optim.LBFGS(
        [change.weight, change.bias], max_iter=100, history_size=10, line_search_fn="strong_wolfe"
    )

    def objective() -> Tensor:
        optimizer.zero_grad()
        losses = F.cross_entropy(change.logits(start, features), targets, reduction="none")
        loss = (weights * losses).mean()
        loss = loss + penalty / 2 * change.weight.square().sum()
        if rehearsal:
            loss = loss + rehearsal.loss(change.logits(old_logits, old_features), old_logits)
        loss.backward()
        return loss

    optimizer.step(objective)
    return _Change(change.weight.detach(), change.bias.detach())


@torch.no_grad()
def _apply(change: _Change, model: TimmClassifier, levels: Tensor, expected: Logits) -> None:
    """Adds the change to the model, which then has to give the logits that were fitted."""
    layers = last_layers(model.network)
    if all(layer.bias is not None for layer in layers):
        for layer in layers:
            layer.weight += change.weight.reshape(layer.weight.shape)
            layer.bias += change.bias
        if torch.allclose(model(levels / LEVELS), expected, rtol=0.02, atol=0.1):
            return
    raise InputError(
        f"The head of {model.name} is more than a linear layer, so it cannot be fitted in one "
        f"step. Give {setting('epochs')} to train it."
    )

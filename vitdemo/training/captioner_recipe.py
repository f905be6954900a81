"""How a captioner is trained: the user's settings, and defaults that suit the captions."""

import math
from collections import Counter
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, Literal, Self

from vitdemo.caller import setting
from vitdemo.data.captioned import CaptionedSet, caption_splits
from vitdemo.errors import InputError
from vitdemo.models.catalog import CATALOG
from vitdemo.models.files import checkpoint
from vitdemo.models.files.bases import open_base
from vitdemo.models.loading import lasting_name, load, source_of
from vitdemo.models.trained_captioner import CaptionerCheckpoint, DecoderConfig
from vitdemo.notices import About, Notice
from vitdemo.training import store
from vitdemo.training.loop import Schedule
from vitdemo.training.run import stored_settings
from vitdemo.training.vocabulary import USUAL_MIN_COUNT, min_count_for, rare_share, word_counts

ENCODER = "resnet50"
SHIPPED = {"transformer": "flickr8k-resnet50-transformer", "lstm": "flickr8k-resnet50-lstm"}
FEW_CAPTIONS = 5000  # below this, a decoder from scratch is worse than a fine-tuned one
MOST_FOREIGN = 0.3  # of the captions' words, for a shipped captioner to be a fitting start
MOST_SEEN_ONCE = 0.1  # of the captions' words. It estimates the new words in the next caption
EPOCHS, BATCH_SIZE = 10, 16
LEAST_STEPS = 300  # from scratch. With fewer, a decoder says "a a a dog"
TUNING_STEPS_PER_EPOCH = 12
SHAPE = {"decoder": "kind", "grid": "side", "width": "width", "depth": "depth", "heads": "heads"}


@dataclass(frozen=True)
class Recipe:
    encoder: str = ENCODER
    decoder: DecoderConfig = field(default_factory=DecoderConfig)
    tune: Literal["frozen", "lora", "all"] = "frozen"
    rank: int = 8
    min_count: int = USUAL_MIN_COUNT  # a rarer word becomes <unk>
    limit: int | None = None
    schedule: Schedule = field(default_factory=Schedule)
    start: str | None = None  # the captioner to fine-tune. Without one, the decoder is new
    notices: tuple[Notice, ...] = ()  # on what was chosen for the user

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "notices"}


@dataclass(frozen=True)
class Start:
    """A trained captioner that is to be fine-tuned."""

    name: str
    folder: Path
    config: CaptionerCheckpoint

    @classmethod
    def at(cls, name: str) -> Self:
        folder = Path(source_of(name))
        return cls(name, folder, checkpoint.read_config(folder, CaptionerCheckpoint))

    def encoder(self) -> str:
        """Its name, or where its folder now is."""
        base, checksum = self.config.base, self.config.base_checksum
        if not PureWindowsPath(base).anchor:
            return base
        return open_base(base, checksum, self.folder, partial(load, device="cpu")).source or base

    @property
    def terms(self) -> str:
        if self.name.startswith("flickr8k-"):
            return (
                f"They build on `{self.name}`, which is for non-commercial research and education."
            )
        return f"They build on `{Path(self.name).name}`, and follow its terms too."


def recipe_for(data: str | Path, model: str | None, out: Path, **given: Any) -> Recipe:
    """`given` holds only what the user set, under the names of the flags.

    `model` is an encoder, or a captioner of ours to fine-tune. A run in `out` keeps its choices.
    """
    train, _ = training_sets(data, given.get("limit"), given.get("seed", 0))
    counts = word_counts(train)
    stored = stored_settings(out) or {}
    start = _named_start(model)
    notices = []
    if model is None and stored.get("start"):
        start = Start.at(stored["start"])
    elif model is None and not stored and (start := _fitting_start(train, counts, given)):
        why = (
            f"These captions are too few for a new decoder, so {start.name} is fine-tuned. It is "
            "for non-commercial research and education."
        )
        notices.append(Notice(About.METHOD, why))

    known = start.config.vocabulary if start else ()
    if not stored and "min_count" not in given:
        _check_enough(train, counts, start)
    defaults = _defaults(len(train), given, start) | {"min_count": min_count_for(counts, known)}
    resumed = {name: stored[name] for name in defaults.keys() & stored.keys()}
    chosen: dict[str, Any] = defaults | resumed | given
    schedule = {each.name: chosen[each.name] for each in fields(Schedule) if each.name in chosen}
    return Recipe(
        encoder=start.encoder() if start else model or ENCODER,
        decoder=_decoder(given, start),
        schedule=Schedule(**schedule),
        start=lasting_name(start.name) if start else None,
        notices=tuple(notices),
        **{name: chosen[name] for name in ("tune", "rank", "min_count", "limit") if name in chosen},
    )


def training_sets(source: str | Path, limit: int | None, seed: int) -> list[CaptionedSet]:
    """Without a val split, some images are held out with all of their captions."""
    splits = caption_splits(source)
    train, val = splits.get("train") or splits.get(None), splits.get("val")
    if train is None:
        raise InputError(f"{source} has no train split. Name a caption file to train on that.")
    if val is None:
        if len(train) < 2:
            raise InputError(f"{source} has one image. Training needs two, to hold one out.")
        count = min(round(store.HELD_OUT_SHARE * len(train)), store.MAX_HELD_OUT)
        val = train.sample(max(1, count), seed=seed)
        held_out = set(val.examples)
        train = train.only(example for example in train.examples if example not in held_out)
    return [train.sample(limit, seed=seed), val.sample(limit, seed=seed)]


def _named_start(model: str | None) -> Start | None:
    if model is None:
        return None
    if checkpoint.kind_of(Path(source_of(model))) == "captioner":
        return Start.at(model)
    if model in CATALOG and CATALOG[model].kind == "captioner":
        raise InputError(
            f"{model} cannot be fine-tuned here. Choose {SHIPPED['transformer']}, another "
            "captioner that vitdemo trained, or an encoder."
        )
    return None


def _fitting_start(
    train: CaptionedSet, counts: Counter[str], given: dict[str, Any]
) -> Start | None:
    """A shipped captioner, where the captions are few, in its language, and no shape is asked."""
    if _caption_count(train) >= FEW_CAPTIONS or given.keys() & (SHAPE.keys() - {"decoder"}):
        return None
    start = Start.at(SHIPPED[given.get("decoder", "transformer")])
    foreign = rare_share(counts, counts.total() + 1, start.config.vocabulary)
    return start if foreign <= MOST_FOREIGN else None


def _check_enough(train: CaptionedSet, counts: Counter[str], start: Start | None) -> None:
    seen_once = rare_share(counts, 2, start.config.vocabulary if start else ())
    if seen_once <= MOST_SEEN_ONCE:
        return
    problem = (
        f"{_caption_count(train):,} captions are too few to learn their language from: "
        f"{seen_once:.0%} of their words occur only once"
    )
    remedy = "Add captions"
    if start:
        problem += f", and are new to {start.name}"
    else:
        remedy += (
            f", or for English fine-tune a captioner: set {setting('model')} to "
            f"{SHIPPED['transformer']}"
        )
    raise InputError(f"{problem}. {remedy}. To train anyway, set {setting('min_count')} to 1.")


def _caption_count(data: CaptionedSet) -> int:
    return sum(len(example.captions) for example in data.examples)


def _defaults(images: int, given: dict[str, Any], start: Start | None) -> dict[str, Any]:
    """A small set gets enough steps: from smaller batches in fine-tuning, else from more epochs."""
    if start:
        epochs, learning_rate = EPOCHS, 2e-4
        batch_size = min(max(2, images // TUNING_STEPS_PER_EPOCH), BATCH_SIZE)
    else:
        batch_size, learning_rate = BATCH_SIZE, 1e-3
        steps_per_epoch = max(1, images // given.get("batch_size", batch_size))
        epochs = max(EPOCHS, math.ceil(LEAST_STEPS / steps_per_epoch))
    if given.get("tune") == "all":
        learning_rate = 1e-4
    return {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate}


def _decoder(given: dict[str, Any], start: Start | None) -> DecoderConfig:
    shape = {name: given[flag] for flag, name in SHAPE.items() if flag in given}
    decoder = start.config.decoder if start else DecoderConfig(**shape)
    for flag, name in SHAPE.items():
        if start and shape.get(name, own := getattr(decoder, name)) != own:
            raise InputError(
                f"{start.name} has {flag} {own}, which fine-tuning keeps. Leave out "
                f"{setting(flag)}, or set {setting('model')} to an encoder."
            )
    return replace(decoder, dropout=given.get("dropout", decoder.dropout))

"""The audit of a picked or uploaded model, on a picked or uploaded set."""

from collections.abc import Generator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from vitdemo.api.cache import cached_attack
from vitdemo.api.models import ModelRef, as_image_model, choose, matched_to
from vitdemo.app.serving.context import DELETED, OWN, Context
from vitdemo.app.serving.model_zip import unpacked_model
from vitdemo.app.serving.replies import OwnModel, Progress, Work
from vitdemo.app.serving.uploads import has_expired
from vitdemo.app.serving.visit import Visit, as_hers
from vitdemo.data.label_lists import read_labels, split_labels
from vitdemo.data.labelled import FileExample, chosen_split
from vitdemo.data.places import BUNDLED, BUNDLED_200
from vitdemo.errors import InputError
from vitdemo.evaluation.audit import AuditSettings, audit_set
from vitdemo.evaluation.set_classes import shared_classes
from vitdemo.models.catalog import CATALOG
from vitdemo.models.files.weights import SUFFIXES
from vitdemo.models.options import NO_OPTIONS, ModelOptions
from vitdemo.views.audit import Audit, AuditChoice

OTHER_CLASSES = "Upload the weights that go with these images, or train a head."


@dataclass(frozen=True)
class Audited:
    """What is saved of an audit, for opening its mistakes in the other tabs.

    A stored audit outlasts the server, so it holds pickers' values, and no path of an unpacked zip.
    """

    model: str
    labels: list[str] | None  # those that a model of the catalog took from the set
    data: str
    split: str | None

    def offered_to(self, visit: Visit, device: str | None) -> str:
        """The model's value in her pickers."""
        if self.labels is None:
            return self.model
        ref = ModelRef(self.model, device, tuple(self.labels))
        visit.models[as_hers(ref.title)] = OwnModel(ref, self.data)
        return as_hers(ref.title)

    def example(self, name: str, usual: Context, visit: Visit) -> FileExample:
        context = replace(usual, her_sets=visit.sets, scratch=visit.scratch)
        example = context.open_set(self.data, self.split).named(name)
        assert isinstance(example, FileExample)
        return example


def audit(
    context: Context,
    *,
    model: str,
    data: str,
    weights: str | None,
    split: str,
    labels: str,
    label_file: str | None,
    choice: AuditChoice,
    **typed: str | bool,
) -> Work[Audit]:
    options = ModelOptions.of(**typed)
    if options.code:
        raise InputError(
            "The page runs nobody's code. Name an architecture of timm or torchvision."
        )
    names = read_labels(Path(label_file)) if label_file else split_labels(labels)
    if weights:
        ref = yield from _uploaded(context, Path(weights), options)
    else:
        ref = yield from context.reference(model, "classifier", options)
    if names:
        ref = ref.labelled(names)
    if weights:
        context.offer_model(ref)
        if data in (BUNDLED, BUNDLED_200) and not choice.requested:
            return  # her images are still to come

    yield Progress("Opening the images")
    splits, source = context.splits_of(data), context.source_of(data)
    settings = AuditSettings(None if split == "auto" else split)
    images = splits[chosen_split(source, splits, settings.split)]()
    try:
        ref = matched_to(ref, images)
        shared_classes(images, as_image_model(ref.load()))
    except InputError as error:
        if weights or data not in context.her_sets:
            raise
        raise InputError(f"{error} {OTHER_CLASSES}") from error

    if ref.name in CATALOG and ref.options == NO_OPTIONS and not names:
        taken = list(ref.labels) if ref.labels else None
        context.saved = asdict(Audited(ref.name, taken, data, settings.split))
    else:
        is_unchanged = model == OWN and ref == context.own
        value = OWN if is_unchanged else context.offer_model(ref, data)
        context.saved = asdict(Audited(value, None, data, settings.split))

    loaded, title = as_image_model(ref.load()), Path(source).resolve().name
    for stage in audit_set(loaded, title, splits, settings, attacker=cached_attack):
        yield Progress(stage.task, stage.done, Audit.of(stage.findings) if stage.findings else None)


def _uploaded(
    context: Context, file: Path, options: ModelOptions
) -> Generator[Progress, None, ModelRef]:
    if not file.name.lower().endswith((*SUFFIXES, ".zip")):
        raise InputError(f"{file.name} is not a file of weights, nor a model.zip from this page.")
    if has_expired(file):
        raise InputError(DELETED.format(file.name))
    if file.suffix.lower() != ".zip":
        yield Progress(f"Reading {file.name}")
        return choose(str(file), "classifier", context.device, options)
    assert context.scratch
    folder = unpacked_model(file, context.scratch, any_base=context.local)
    yield Progress(f"Reading {file.name}")
    ref = choose(str(folder), "classifier", context.device, options.without("arch"))
    return replace(ref, called=file.name)

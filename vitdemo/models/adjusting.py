"""Putting what the user said in place of what a model came with, and showing what was assumed."""

from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np

from vitdemo.caller import setting
from vitdemo.errors import InputError
from vitdemo.models.base import ImageModel, Model
from vitdemo.models.classifier import Classifier
from vitdemo.models.options import ModelOptions
from vitdemo.models.preprocess import Preprocess
from vitdemo.models.probing import OWN_WAY, ThroughLibrary
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.notices import About, Notice

NORMALISES_ITSELF = Notice(
    About.PREPROCESSING,
    "It normalises its input itself, so that is done once, with its own values.",
)
NOT_OF_THE_INPUT = ("arch", "device", "labels", "template")


def adjust(model: Model, options: ModelOptions) -> None:
    if not isinstance(model, ImageModel):
        for name in options.without(*NOT_OF_THE_INPUT).given:
            raise InputError(f"{model.name} is a captioner, and takes no {setting(name)}.")
        return
    if options.multi_label:
        if not isinstance(model, Classifier):
            raise InputError(f"{setting('multi_label')} is for a classifier, not {model.name}.")
        model.make_multi_label()

    known = set(options.given)
    if options.resize == "squash":
        known.add("crop")
    if model.normalises_itself:
        options = options.without("mean", "std")
        known |= {"mean", "std"}
        model.notices += (NORMALISES_ITSELF,)
    preprocess = _with_options(model.preprocess, options)
    if preprocess.size != model.preprocess.size:
        model.set_size(preprocess.size)
    model.set_preprocess(preprocess)

    assumed = [text for name, text in preprocess.in_words().items() if name not in known]
    if model.assumption and assumed:
        sentence = f"{model.assumption}: {'; '.join(assumed)}."
        model.notices += (Notice(About.PREPROCESSING, sentence),)
    if isinstance(preprocess, ThroughLibrary):
        model.notices += (OWN_WAY,)


def _with_options(preprocess: Preprocess, options: ModelOptions) -> Preprocess:
    def for_each_channel(values: tuple[float, ...]) -> tuple[float, ...]:
        if len(values) > preprocess.channels:
            raise InputError("A model with one channel takes one mean and one std.")
        return values * (preprocess.channels // len(values))

    size = options.size or preprocess.size
    if size != preprocess.size or options.resize or options.crop or options.interpolation:
        crop = options.crop or (1.0 if options.resize == "squash" else None)
        preprocess = replace(
            preprocess.resized_to(size, crop),
            keep_aspect=options.resize == "crop" if options.resize else preprocess.keep_aspect,
            interpolation=options.interpolation or preprocess.interpolation,
        )
    return replace(
        preprocess,
        mean=for_each_channel(options.mean or preprocess.mean),
        std=for_each_channel(options.std or preprocess.std),
    )


def check_normalised_once(name: str, own: ModelOptions, given: ModelOptions) -> None:
    """Beside a model's `own` layer, the user may give the same values, or those that do nothing."""
    for values, asked, neutral in ((own.mean, given.mean, 0), (own.std, given.std, 1)):
        if (
            values
            and asked
            and not np.allclose(values, asked, atol=1e-3)
            and set(asked) != {neutral}
        ):
            flags = f"{setting('mean')} and {setting('std')}"
            raise InputError(f"{name} normalises its input itself. Leave out {flags}.")


def labelled(
    model: Model,
    labels: tuple[str, ...] | None,
    templates: tuple[str, ...] | None,
    files: tuple[Path, ...] = (),
) -> Model:
    """A classifier with these names for its outputs, or a zero-shot model with these prompts.

    `files` are those that the options named.
    """
    if files:
        model = copy(model)
        model.files += files
    if templates is not None and isinstance(model, ZeroShot):
        model = model.with_templates(templates)
    if labels is None:
        return model
    if not isinstance(model, Classifier | ZeroShot):
        raise InputError(f"{model.name} is a captioner, and takes no labels.")
    return model.with_labels(labels)

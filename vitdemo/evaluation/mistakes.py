"""A model's mistakes: those that may be wrong labels, and maps of the most confident ones."""

from collections.abc import Sequence

from PIL import Image, ImageOps

from vitdemo.data.images import to_image
from vitdemo.data.labelled import LabelledSet
from vitdemo.evaluation.figures import tinted
from vitdemo.evaluation.findings import Mistake, Part, Row, Shift, Suspect
from vitdemo.explanations.methods import default_method, explain
from vitdemo.models.base import ImageModel
from vitdemo.progress import finish

EXPLAINED = 9
Maps = dict[str, tuple[Image.Image, ...]]


def suspect_labels(rows: Sequence[Row], labels: Sequence[str], shift: Shift) -> list[Suspect]:
    """The mistakes, by how unlikely the model finds their label (Northcutt et al. 2021).

    A model is no judge of the labels of images that are unlike its own.
    """
    if shift.affects_most:
        return []
    judged = [row for row in rows if not (row.unfamiliar and shift.many_unfamiliar)]
    wrong = [row for row in judged if not row.right and row.predicted < len(labels)]
    wrong.sort(key=lambda row: -row.loss)
    return [Suspect(row.file, labels[row.target], labels[row.predicted]) for row in wrong]


def explain_mistakes(
    model: ImageModel, data: LabelledSet, rows: Sequence[Row]
) -> Part[tuple[list[Mistake], Maps]]:
    """Each with its photo, the map for the predicted class, and that for the true one."""
    wrong = (row for row in rows if not row.right)
    surest = sorted(wrong, key=lambda row: -row.confidence)[:EXPLAINED]
    method, mistakes, maps = default_method(model), [], {}
    for row in surest:
        pixels = model.view(data.named(row.file).open())
        photo = ImageOps.contain(to_image(pixels[0]), (224, 224))
        # An answer of several labels, or of none, has no map of its own.
        predicted = row.predicted if row.predicted < len(model.labels) else row.target
        grids = (finish(explain(model, pixels, method, c)).values for c in (predicted, row.target))
        maps[row.file] = (photo, *(tinted(photo, grid) for grid in grids))
        label, answer = model.answers[row.target], model.answers[row.predicted]
        mistakes.append(Mistake(row.file, label, answer, row.confidence))
        yield len(mistakes) / len(surest)
    return mistakes, maps

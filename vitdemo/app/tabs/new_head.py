"""Training a head on a visitor's images, for one who has no weights."""

from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from vitdemo.api.models import choose
from vitdemo.app.serving.apple import download_out_of_turn
from vitdemo.app.serving.context import BUILT_IN_SETS, Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.errors import InputError
from vitdemo.models.catalog import TRUNK, names
from vitdemo.models.files.checkpoint import zipped
from vitdemo.notices import About, Notice
from vitdemo.views.new_head import NewHead, NewHeadChoice

MAX_IMAGES = 2000


def new_head(context: Context, *, model: str, data: str, choice: NewHeadChoice) -> Work[NewHead]:
    if not choice.requested:
        return
    from vitdemo.training.head import train_head  # the page need not wait for Accelerate
    from vitdemo.training.sets import training_set

    if data in BUILT_IN_SETS:
        raise InputError("First put a zip of class folders under “Your images”.")
    if choice.adapts and model not in names("classifier"):  # its download must open anywhere
        raise InputError("Choose a classifier that the page lists by name, such as tomato-vit.")
    base = model if choice.adapts else TRUNK
    set_name = Path(context.source_of(data)).resolve().name
    images = training_set(set_name, context.splits_of(data))
    if len(images.train) > MAX_IMAGES:
        raise InputError(f"The page trains on {MAX_IMAGES:,} images at most. Zip fewer.")

    yield Progress(f"Loading {base}. A model from the Hub is downloaded on first use.")
    download_out_of_turn((base,))
    folder = Path(mkdtemp(dir=context.scratch), "model")
    for step in train_head([images], folder, base, device=context.device):
        yield Progress(f"Reading the images with {base}", step.done)
        context.notices.extend(step.notices)

    (score,) = step.sets
    if score.before:
        sentence = f"Before this training, the accuracy of {base} was {score.before}."
        context.notices.append(Notice(About.METHOD, sentence))

    title = f"{base if choice.adapts else 'head'} for {set_name}"
    ref = replace(choose(str(folder), "classifier", context.device), called=title)
    yield NewHead(
        model=context.offer_model(ref, data),
        trunk=base,
        set_name=set_name,
        image_count=len(images.train),
        accuracy=score.after,
        cross_validated=step.cross_validated,
        checkpoint=zipped(folder),
    )

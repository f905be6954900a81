"""Training a head on a visitor's images, for one who has no weights."""

from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from vitdemo.api.models import choose
from vitdemo.app.serving.context import BUILT_IN_SETS, Context
from vitdemo.app.serving.replies import Progress, Work
from vitdemo.data.labelled import splits_of
from vitdemo.errors import InputError
from vitdemo.models.catalog import TRUNK
from vitdemo.models.files.checkpoint import zipped
from vitdemo.views.new_head import NewHead, NewHeadChoice

MAX_IMAGES = 2000


def new_head(context: Context, *, data: str, choice: NewHeadChoice) -> Work[NewHead]:
    if not choice.requested:
        return
    from vitdemo.training.head import train_head  # the page need not wait for Accelerate
    from vitdemo.training.sets import training_set

    if data in BUILT_IN_SETS:
        raise InputError("First put a zip of class folders under “Your images”.")
    context.validity = None
    source = context.source_of(data)
    set_name = Path(source).resolve().name
    images = training_set(set_name, splits_of(source, context.scratch))
    if len(images.train) > MAX_IMAGES:
        raise InputError(f"The page trains on {MAX_IMAGES:,} images at most. Zip fewer.")

    yield Progress(f"Loading {TRUNK}. It is downloaded on first use.")
    folder = Path(mkdtemp(dir=context.scratch), "model")
    for step in train_head([images], folder, device=context.device):
        yield Progress(f"Reading the images with {TRUNK}", step.done)
        context.notices.extend(step.notices)

    ref = replace(choose(str(folder), "classifier", context.device), called=f"head for {set_name}")
    yield NewHead(
        model=context.offer_model(ref, data),
        trunk=TRUNK,
        set_name=set_name,
        image_count=len(images.train),
        accuracy=step.sets[0].after,
        cross_validated=step.cross_validated,
        checkpoint=zipped(folder),
    )

"""A ViT's prediction with patches dropped or shuffled, or with no position embeddings."""

from dataclasses import dataclass
from typing import Self

import torch
from PIL import Image

from vitdemo.data.images import to_image
from vitdemo.explanations import patches
from vitdemo.explanations.cells import keep_cells
from vitdemo.models.base import ImageModel
from vitdemo.models.predictions import Prediction, top_predictions
from vitdemo.models.preprocess import Framing
from vitdemo.views.anatomy import plain_vit
from vitdemo.views.heads import subject_of


@dataclass(frozen=True)
class ExperimentChoice:
    subject: str | None = None  # the one that was painted on; None suits any
    dropped: tuple[int, ...] = ()  # in the photo's own order, wherever a shuffle then puts them
    shuffled: bool = False
    positions: bool = True


@dataclass(frozen=True)
class Experiment:
    model: str
    subject: str  # names the model and the photo
    framing: Framing
    grid: tuple[int, int]
    altered: Image.Image
    before: tuple[Prediction, ...]
    after: tuple[Prediction, ...]
    first_after: float  # the probability, afterwards, of the class that led before
    tokens: int
    dropped: tuple[int, ...]
    shuffled: bool
    positions: bool

    @classmethod
    def of(cls, model: ImageModel, photo: Image.Image, choice: ExperimentChoice) -> Self:
        """What was painted on another photo, or on another model's grid, does not carry over."""
        vit, layout = plain_vit(model)
        subject = subject_of(vit, photo)
        if choice.subject not in (None, subject):
            choice = ExperimentChoice()
        pixels, order = vit.view(photo), torch.arange(layout.patches)
        before = after = patches.altered_logits(vit, pixels)
        if choice.shuffled:
            order = torch.randperm(layout.patches, generator=torch.Generator().manual_seed(0))
            pixels = patches.shuffle_patches(pixels, layout.grid, order)
        gone = torch.isin(order, torch.tensor(choice.dropped, dtype=torch.long))
        if choice.dropped or choice.shuffled or not choice.positions:
            places = gone.nonzero()[:, 0].tolist()
            after = patches.altered_logits(vit, pixels, dropped=places, positions=choice.positions)
        return cls(
            model=vit.name,
            subject=subject,
            framing=vit.preprocess.framing(photo),
            grid=layout.grid,
            altered=to_image(keep_cells(pixels.cpu(), (~gone).float().view(1, *layout.grid))[0]),
            before=top_predictions(vit, before),
            after=top_predictions(vit, after),
            first_after=vit.probabilities(after)[0, before.argmax()].item(),
            tokens=layout.tokens - int(gone.sum()),
            dropped=choice.dropped,
            shuffled=choice.shuffled,
            positions=choice.positions,
        )

"""One image under attack, at each epsilon."""

from dataclasses import dataclass
from typing import Self

from PIL import Image
from torch import Tensor

from vitdemo.attacks import closeup
from vitdemo.attacks.catalog import ATTACKS, DEFAULT_ATTACK
from vitdemo.attacks.closeup import Frame
from vitdemo.attacks.pgd import TINY
from vitdemo.data.images import to_image
from vitdemo.views.epsilon import Stops


@dataclass(frozen=True)
class Download:
    png: bytes
    epsilon: float
    label: str  # what the model calls the file, once it is read back
    survives_jpeg: bool


@dataclass(frozen=True)
class Perturbation:
    image: Image.Image  # grey is no change, and white is `peak`
    peak: float

    @classmethod
    def of(cls, perturbation: Tensor) -> Self:
        peak = max(perturbation.abs().max().item(), TINY)
        return cls(to_image(0.5 + perturbation / (2 * peak)), peak)


@dataclass(frozen=True)
class CloseupChoice:
    """The image that the Attack card asks for."""

    model: str | None = None  # None until the card has asked
    attack: str = DEFAULT_ATTACK
    defended: bool = False
    tile: str | None = None  # None is the page's photo
    key: str | None = None  # of the tile's sweep


@dataclass(frozen=True)
class Closeup:
    subject: CloseupChoice  # the question that this answers
    photo: str  # the digest of the page's photo, by which the card sees a new one
    model: str
    defence: str | None
    attack: str
    stops: Stops
    label: str  # the class to leave or, if `targeted`, to reach
    targeted: bool
    breaks_at: int | None
    fooled: tuple[bool, ...]  # at each stop
    clean: Image.Image
    view: Image.Image  # what the attention maps lie on
    perturbations: tuple[Perturbation, ...]  # one, or for a random model one for each stop
    frames: tuple[Frame | None, ...]
    file: Download | None
    file_sought: bool

    @classmethod
    def of(cls, result: closeup.Closeup, subject: CloseupChoice, photo: str) -> Self:
        plan, outcome, file = result.plan, result.outcome, result.file
        labels, settings, clean = plan.model.answers, plan.settings, result.clean
        kept = range(max(1, len(outcome.perturbations)))
        download = None
        if file:
            download = Download(file.png, file.epsilon, labels[file.predicted], file.survives_jpeg)
        return cls(
            subject=subject,
            photo=photo,
            model=plan.model.name,
            defence=str(plan.defence) if plan.defence else None,
            attack=ATTACKS[settings.attack].title,
            stops=Stops.of(settings.epsilons, settings.norm),
            label=result.label,
            targeted=result.targeted,
            breaks_at=result.breaks_at,
            fooled=result.fooled,
            clean=to_image(clean),
            view=to_image(result.view),
            perturbations=tuple(Perturbation.of(outcome.perturbation(at, clean)) for at in kept),
            frames=result.frames,
            file=download,
            file_sought=result.file_sought,
        )

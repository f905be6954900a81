"""One image under attack, at each epsilon."""

from dataclasses import dataclass
from typing import Self

from PIL import Image

from vitdemo.attacks import closeup
from vitdemo.attacks.catalog import ATTACKS
from vitdemo.attacks.closeup import Frame
from vitdemo.attacks.pgd import TINY
from vitdemo.data.images import to_image
from vitdemo.views.epsilon import Stops
from vitdemo.views.robustness import Search


@dataclass(frozen=True)
class Download:
    png: bytes
    epsilon: float
    label: str  # what the model calls the file, once it is read back
    survives_jpeg: bool


@dataclass(frozen=True)
class CloseupChoice:
    search: Search | None = None  # the curve that was chosen
    tile: str | None = None  # None is the shared photo
    photo: str | None = None  # the shared photo at that time. A new one ends the choice of a tile


@dataclass(frozen=True)
class Closeup:
    model: str
    attack: str
    stops: Stops
    tile: str | None
    photo: str
    label: str  # the class to leave or, if `targeted`, to reach
    targeted: bool
    breaks_at: int | None
    fooled: tuple[bool, ...]  # at each stop
    clean: Image.Image
    view: Image.Image  # what the attention maps lie on
    change: Image.Image  # grey is none, and white is `peak`
    peak: float
    frames: tuple[Frame | None, ...]
    file: Download | None
    file_sought: bool

    @classmethod
    def of(cls, result: closeup.Closeup, tile: str | None, photo: str) -> Self:
        plan, outcome, file = result.plan, result.outcome, result.file
        labels, settings, clean = plan.model.answers, plan.settings, plan.pixels(result.item)
        change = outcome.perturbation(0, clean)
        peak, download = max(change.abs().max().item(), TINY), None
        if file:
            download = Download(file.png, file.epsilon, labels[file.predicted], file.survives_jpeg)
        return cls(
            model=plan.model.name,
            attack=ATTACKS[settings.attack].title,
            stops=Stops.of(settings.epsilons, settings.norm),
            tile=tile,
            photo=photo,
            label=labels[outcome.target if plan.goal is None else plan.goal],
            targeted=plan.goal is not None,
            breaks_at=outcome.breaks_at,
            fooled=tuple(said != outcome.target for said in outcome.predictions),
            clean=to_image(clean),
            view=to_image(plan.model.preprocess.fit(clean[None])[0]),
            change=to_image(0.5 + change / (2 * peak)),
            peak=peak,
            frames=result.frames,
            file=download,
            file_sought=result.file_sought,
        )

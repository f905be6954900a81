"""What is known about a group of images under attack. Every kind of try is entered here."""

from collections.abc import Sequence

import torch
from torch import Tensor

from vitdemo.attacks.checks import SIGNS
from vitdemo.attacks.norms import NORMS, TINY, PerImage, per_pixel
from vitdemo.attacks.outcome import Outcome, as_bytes
from vitdemo.attacks.pgd import Classes, margin, margin_gradient
from vitdemo.attacks.runner import Runner
from vitdemo.attacks.search import Flags, Indices, SearchState, either
from vitdemo.attacks.settings import AttackSettings
from vitdemo.models.base import Logits
from vitdemo.models.preprocess import Pixels


class Ledger:
    """`rows` are the group's places in the set. Every other index is a place in the group."""

    def __init__(self, runner: Runner, rows: Sequence[int], settings: AttackSettings) -> None:
        self.runner, self.rows, self.settings = runner, rows, settings
        self.norm = NORMS[settings.norm]
        self.radii = self.norm.radius(torch.tensor(settings.epsilons, device=runner.device))
        self.clean, self.classes = runner.batch(rows)
        self.search = SearchState.start(self.classes, self.clean, len(self.radii))
        self.held, self.broken = self.search.held, self.search.broken
        self.holds_for_good = not settings.tries_harder

        self.witness, self.said = self.clean.clone(), self.classes.clone()  # at `broken`
        self.first_direction = torch.zeros_like(self.clean)  # which is FGSM's
        self.clean_margins = self.search.clean_margins
        # The try with the lowest margin that failed, of those at the stop `closest_at`.
        self.closest, self.closest_margins = self.clean.clone(), self.clean_margins + torch.inf
        self.closest_at = torch.zeros_like(self.classes)

        self.gradients, self.dead, self.queries = self.classes.new_zeros(3, len(rows))
        self.used = torch.zeros_like(self.clean_margins)
        self.masking = dict.fromkeys(SIGNS, self.classes < 0)

    def gradient(
        self, places: Indices, pixels: Pixels, *, soft: bool, rivals: Classes | None = None
    ) -> tuple[Logits, Pixels]:
        fast, classes = self.runner.fast, self.classes[places]
        logits, gradient = margin_gradient(fast, pixels, classes, soft=soft, rivals=rivals)
        self.gradients[places] += 1
        self.dead[places] += ~gradient.flatten(1).any(1)
        return logits, gradient

    @torch.no_grad()
    def query(self, places: Indices, pixels: Pixels) -> Logits:
        logits = self.runner.fast(pixels)
        self.queries[places] += 1
        return logits

    def note_clean(self, places: Indices, fresh: Flags, gradient: Pixels) -> None:
        _set(places, fresh, (self.first_direction, self.norm.steepest(-gradient)))

    def enter(
        self, places: Indices, stops: Indices, pixels: Pixels, logits: Logits
    ) -> tuple[PerImage, Flags]:
        """A try at each of these stops. Gives its margins, and whether float32 is fooled."""
        classes = self.classes[places]
        said, margins = self.runner.confirmed(pixels, classes, logits), margin(logits, classes)
        fooled = (said != classes) & (stops > 0)
        used = self.norm.size(pixels - self.clean[places]) / self.radii[stops]
        self.used[places] = self.used[places].maximum(used.nan_to_num())

        is_new = stops != self.closest_at[places]
        closer = ~fooled & (is_new | (margins < self.closest_margins[places]))
        _set(places, closer, (self.closest, pixels), (self.closest_margins, margins))
        _set(places, closer, (self.closest_at, stops))
        _set(places, fooled, (self.witness, pixels), (self.said, said), (self.broken, stops))
        self.held[places] = self.held[places].minimum(self.broken[places] - 1)
        return margins, fooled

    def progress(self, margins: PerImage) -> PerImage:
        """The share of the clean margin that is gone. At 1 the image breaks."""
        return 1 - margins / self.clean_margins.clamp(min=TINY)

    def random_start(self, stops: Indices, attempt: int) -> Pixels:
        noise = self.runner.images.noise(self.rows, self.clean, seed=self.settings.seed + attempt)
        return self.clean + self.radius(stops) * self.norm.steepest(noise)

    def radius(self, stops: Indices) -> Tensor:
        return per_pixel(self.radii[stops])

    def in_set(self, places: Indices) -> list[int]:
        return [self.rows[place] for place in places.tolist()]

    def outcomes(self, places: Indices, *, final: bool = False) -> dict[int, Outcome]:
        columns = (self.classes, self.held, self.broken, self.said)
        counts = (self.gradients, self.dead, self.queries, *self.masking.values())
        facts = torch.stack([column[places] for column in (*columns, *counts)], 1).tolist()
        stops, found = len(self.radii), {}
        for place, fact, used in zip(
            places.tolist(), facts, self.used[places].tolist(), strict=True
        ):
            target, held, broken, said, gradients, dead, queries, *signs = fact
            held = held if final or self.holds_for_good else 0
            unsettled = (None,) * (broken - held - 1)
            is_kept = final and self.rows[place] < self.runner.images.kept
            pixels = self.witness if broken < stops else self.closest
            found[self.rows[place]] = Outcome(
                target,
                (target,) * (held + 1) + unsettled + (said,) * (stops - broken),
                gradients,
                dead,
                queries,
                used,
                tuple(name for name, did in zip(self.masking, signs, strict=True) if did),
                as_bytes(pixels[place] - self.clean[place]) if is_kept else None,
            )
        return found


def _set(places: Indices, chosen: Flags, *pairs: tuple[Tensor, Tensor]) -> None:
    for whole, new in pairs:
        whole[places] = either(chosen, new, whole[places])

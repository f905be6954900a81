"""One sweep for the whole PGD curve.

An image broken at one epsilon is broken at every larger one, so it is enough to find the smallest
for each image. `search.py` does that. Here a batch is kept full as images settle, and each success
is confirmed in float32.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch

from vitdemo.attacks.norms import NORMS, per_pixel
from vitdemo.attacks.outcome import Outcome
from vitdemo.attacks.pgd import margin, margin_gradient
from vitdemo.attacks.runner import Runner
from vitdemo.attacks.search import SearchState, advance
from vitdemo.attacks.settings import AttackSettings


def sweep(
    runner: Runner, clean: Sequence[Outcome], settings: AttackSettings
) -> Iterator[dict[int, Outcome]]:
    """After every step, the outcomes that it changed."""
    outcomes = list(clean)
    for restart in range(1 + settings.restarts):
        for changed in _Pass(runner, outcomes, settings, restart).steps():
            for row, outcome in changed.items():
                outcomes[row] = outcome
            yield changed


class _Pass:
    """The first search through all images, or a restart."""

    def __init__(
        self, runner: Runner, outcomes: list[Outcome], settings: AttackSettings, restart: int
    ) -> None:
        self.runner, self.outcomes, self.settings = runner, outcomes, settings
        self.restart, self.is_last = restart, restart == settings.restarts
        self.norm = NORMS[settings.norm]
        self.radii = self.norm.radius(torch.tensor(settings.epsilons, device=runner.device))

    def steps(self) -> Iterator[dict[int, Outcome]]:
        rows = range(len(self.outcomes))
        waiting = deque(row for row in rows if self._broken(row) > (1 if self.restart else 0))
        state: SearchState | None = None
        while waiting or state is not None:
            room = self.runner.batch_size - (0 if state is None else len(state.rows))
            if waiting and room > 0:
                new = self._enter([waiting.popleft() for _ in range(min(room, len(waiting)))])
                state = new if state is None else state.joined(new)
            assert state is not None
            try:
                state, changed = self._step(state)
            except torch.OutOfMemoryError:
                self.runner.halve(len(state.rows))
                waiting.extendleft(state.rows[self.runner.batch_size :].tolist())
                state = state.only(torch.arange(self.runner.batch_size))
                continue
            state = state.only(~state.settled) if not state.settled.all() else None
            yield changed

    def _broken(self, row: int) -> int:
        index = self.outcomes[row].breaks_at
        return len(self.radii) if index is None else index

    def _enter(self, rows: list[int]) -> SearchState:
        clean, classes = self.runner.batch(rows)
        numbers, broken = classes.new_tensor([rows, [self._broken(row) for row in rows]])
        state = SearchState.start(numbers, classes, clean, broken)
        if not self.restart:
            return state
        radius = per_pixel(self.radii[broken - 1])
        noise = self.runner.images.noise(rows, clean, seed=self.settings.seed + self.restart)
        attacked = self.norm.project(clean + radius * self.norm.steepest(noise), clean, radius)
        return replace(state, attacked=attacked, trying=broken - 1)

    def _step(self, before: SearchState) -> tuple[SearchState, dict[int, Outcome]]:
        # Restarts take turns with the other loss, which heads for the nearest class alone.
        soft, pixels, classes = self.restart % 2 == 0, before.attacked, before.classes
        logits, gradient = margin_gradient(self.runner.fast, pixels, classes, soft=soft)
        predicted = self.runner.confirmed(pixels, classes, logits)
        margins, fooled = margin(logits, classes), (predicted != classes) & (before.trying > 0)
        after = advance(before, margins, gradient, fooled, self.radii, self.settings)

        used = (self.norm.size(pixels - before.clean) / self.radii[before.trying]).nan_to_num()
        dead = ~gradient.flatten(1).any(1)
        facts = torch.stack([after.rows, after.held, after.broken, fooled, predicted, dead], 1)
        beaten = self._baselines(after) if not self.restart else {}
        changed = {}
        for (row, held, broken, hit, wrong, no_slope), share in zip(
            facts.tolist(), used.tolist(), strict=True
        ):
            old = self.outcomes[row]
            predictions = list(old.predictions)
            if self.is_last:  # until then, a restart may still succeed where the image held
                predictions[: held + 1] = [old.target] * (held + 1)
            if hit:
                predictions[broken : self._broken(row)] = [wrong] * (self._broken(row) - broken)
            changed[row] = Outcome(
                old.target,
                tuple(predictions),
                old.gradients + 1,
                old.dead_gradients + no_slope,
                max(old.budget_used, share),
                beaten.get(row, () if hit else old.beaten_by),
            )
        return after, changed

    @torch.no_grad()
    def _baselines(self, state: SearchState) -> dict[int, tuple[str, ...]]:
        """For images just settled: whether FGSM or noise works at the largest epsilon that held."""
        s = state.only(state.settled & (state.held > 0))
        rows = s.rows.tolist()
        if not rows:
            return {}
        radius = per_pixel(self.radii[s.held])
        noise = self.norm.steepest(self.runner.images.noise(rows, s.clean, seed=self.settings.seed))
        beaten: dict[int, tuple[str, ...]] = {}
        for name, direction in {"fgsm": s.first_direction, "noise": noise}.items():
            attacked = self.norm.project(s.clean + radius * direction, s.clean, radius)
            logits = self.runner.fast(attacked)
            fooled = self.runner.confirmed(attacked, s.classes, logits) != s.classes
            for row in s.rows[fooled].tolist():
                beaten[row] = (*beaten.get(row, ()), name)
        return beaten

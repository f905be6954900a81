"""One sweep for the whole PGD curve.

An image broken at one epsilon is broken at every larger one, so it is enough to find each image's
breaking rung. `climb.py` does that search. Here a batch is kept full as images settle, and each
success is confirmed in float32.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch

from vitdemo.attacks import search as climb
from vitdemo.attacks.batches import Victim
from vitdemo.attacks.outcome import Attack, Outcome
from vitdemo.attacks.pgd import margin, margin_gradient, project
from vitdemo.attacks.search import Climbers, Effort


def clean_pass(victim: Victim, rungs: int) -> Iterator[dict[int, Outcome]]:
    """The outcomes before any attack, a batch at a time."""

    @torch.no_grad()
    def classify(rows: list[int]) -> dict[int, Outcome]:
        predicted = victim.exact(victim.batch(rows)[0]).argmax(1).tolist()
        targets = (victim.targets.classes[row] for row in rows)
        return {
            row: Outcome(target, (seen,) + (None if seen == target else seen,) * (rungs - 1))
            for row, target, seen in zip(rows, targets, predicted, strict=True)
        }

    return victim.in_batches(classify)


def sweep(
    victim: Victim, clean: Sequence[Outcome], epsilons: Sequence[float], effort: Effort
) -> Iterator[dict[int, Outcome]]:
    """After every step, the outcomes that it changed."""
    outcomes = list(clean)
    for attempt in range(1 + effort.restarts):
        for changed in _Attempt(victim, outcomes, epsilons, effort, attempt).steps():
            for row, outcome in changed.items():
                outcomes[row] = outcome
            yield changed


class _Attempt:
    def __init__(
        self,
        victim: Victim,
        outcomes: list[Outcome],
        epsilons: Sequence[float],
        effort: Effort,
        number: int,
    ) -> None:
        self.victim, self.outcomes, self.effort, self.number = victim, outcomes, effort, number
        self.ladder = torch.tensor(epsilons, device=victim.device)
        self.is_last = number == effort.restarts

    def steps(self) -> Iterator[dict[int, Outcome]]:
        rows = range(len(self.outcomes))
        waiting = deque(row for row in rows if self._broken(row) > (1 if self.number else 0))
        climbers: Climbers | None = None
        while waiting or climbers is not None:
            room = self.victim.batch_size - (0 if climbers is None else len(climbers.index))
            if waiting and room > 0:
                new = self._enter([waiting.popleft() for _ in range(min(room, len(waiting)))])
                climbers = new if climbers is None else climbers.joined(new)
            assert climbers is not None
            try:
                climbers, changed = self._step(climbers)
            except torch.OutOfMemoryError:
                self.victim.halve(len(climbers.index))
                waiting.extendleft(climbers.index[self.victim.batch_size :].tolist())
                climbers = climbers.rows(torch.arange(self.victim.batch_size))
                continue
            climbers = climbers.rows(~climbers.settled) if not climbers.settled.all() else None
            yield changed

    def _broken(self, row: int) -> int:
        rung = self.outcomes[row].breaking_rung
        return len(self.ladder) if rung is None else rung

    def _enter(self, rows: list[int]) -> Climbers:
        clean, classes = self.victim.batch(rows)
        index, broken = classes.new_tensor([rows, [self._broken(row) for row in rows]])
        climbers = climb.start(index, classes, clean, broken)
        if not self.number:
            return climbers
        epsilon = self.ladder[broken - 1].view(-1, 1, 1, 1)
        noise = self.victim.targets.noise(rows, clean, seed=self.effort.seed + self.number)
        attacked = project(clean + noise * epsilon / 255, clean, epsilon)
        return replace(climbers, attacked=attacked, rung=broken - 1)

    def _step(self, before: Climbers) -> tuple[Climbers, dict[int, Outcome]]:
        # Restarts take turns with the other loss, which heads for the nearest rival alone.
        soft, pixels, classes = self.number % 2 == 0, before.attacked, before.classes
        logits, gradient = margin_gradient(self.victim.fast, pixels, classes, soft=soft)
        predicted = self.victim.verdicts(pixels, classes, logits)
        margins, fooled = margin(logits, classes), (predicted != classes) & (before.rung > 0)
        after = climb.move(before, margins, gradient, fooled, self.ladder, self.effort)

        distance = 255 * (before.attacked - before.clean).abs().amax((1, 2, 3))
        used = (distance / self.ladder[before.rung]).nan_to_num()
        dead = ~gradient.flatten(1).any(1)
        facts = torch.stack([after.index, after.held, after.broken, fooled, predicted, dead], 1)
        beaten = self._weaker_attacks(after) if not self.number else {}
        changed = {}
        for (row, held, broken, hit, wrong, no_slope), share in zip(
            facts.tolist(), used.tolist(), strict=True
        ):
            old = self.outcomes[row]
            predictions = list(old.predictions)
            if self.is_last:  # until then, a restart may still break a rung that held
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
    def _weaker_attacks(self, climbers: Climbers) -> dict[int, tuple[Attack, ...]]:
        """For images just settled: whether FGSM or noise breaks the highest rung that held."""
        c = climbers.rows(climbers.settled & (climbers.held > 0))
        rows = c.index.tolist()
        if not rows:
            return {}
        epsilon = self.ladder[c.held].view(-1, 1, 1, 1)
        noise = self.victim.targets.noise(rows, c.clean, seed=self.effort.seed)
        directions: dict[Attack, torch.Tensor] = {"fgsm": -c.first_signs, "noise": noise}
        beaten: dict[int, tuple[Attack, ...]] = {}
        for name, direction in directions.items():
            attacked = project(c.clean + direction * epsilon / 255, c.clean, epsilon)
            logits = self.victim.fast(attacked)
            fooled = self.victim.verdicts(attacked, c.classes, logits) != c.classes
            for row in c.index[fooled].tolist():
                beaten[row] = (*beaten.get(row, ()), name)
        return beaten

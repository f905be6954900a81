"""The images that are attacked together. The group owns their state, for every stage."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from vitdemo.attacks.goals import Flags, Goal
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.outcome import Outcome, Sign, as_bytes
from vitdemo.attacks.pgd import TINY, PerImage, per_pixel
from vitdemo.attacks.runner import Runner
from vitdemo.attacks.settings import AttackSettings
from vitdemo.attacks.sweep.state import Indices, State
from vitdemo.attacks.threats import Ball
from vitdemo.models.preprocess import Pixels

NEAR_MISS = 0.1  # a margin this near zero in bfloat16 may be below zero in float32


class Group:
    """`rows` are its images' places in the runner. `indices` are places in the group."""

    def __init__(self, runner: Runner, rows: Sequence[int], settings: AttackSettings) -> None:
        self.runner = runner
        self.rows = rows
        self.settings = settings
        self.norm = NORMS[settings.norm]
        self.radii = self.norm.radius(torch.tensor(settings.epsilons, device=runner.device))
        self.state = State.start(*runner.batch(rows), len(self.radii))
        self.clean_predictions = self.state.classes.clone()

    def ball(self, epsilons: Indices) -> Ball:
        return self.norm.ball(per_pixel(self.radii[epsilons]))

    def goal(self, indices: Tensor) -> Goal:
        return self.runner.goal(self.state.classes[indices])

    def batches(self, chosen: Flags) -> Iterator[Tensor]:
        """The indices of the chosen images."""
        indices = chosen.nonzero()[:, 0]
        return filter(len, indices.split(self.runner.batch_size))

    def rows_of(self, indices: Tensor) -> list[int]:
        return [self.rows[index] for index in indices.tolist()]

    def progress(self, margins: PerImage) -> PerImage:
        """The share of each image's clean margin that is gone. At 1 the image breaks."""
        return 1 - margins / self.state.clean_margin.clamp(min=TINY)

    @torch.no_grad()
    def classify_clean(self) -> Iterator[None]:
        """An image that is wrong already is broken at an epsilon of 0, and is not attacked."""
        state, runner = self.state, self.runner
        for indices in self.batches(torch.ones_like(state.rough)):
            logits = runner.exact(state.clean[indices])
            runner.model.require_numbers(logits)
            wrong = self.goal(indices).reached(logits)
            self.clean_predictions[indices] = state.prediction[indices] = logits.argmax(1)
            state.broken[indices] = state.broken[indices].masked_fill(wrong, 0)
            state.claimed[indices] = state.broken[indices]
            yield

    @torch.no_grad()
    def confirm(self, indices: Tensor, epsilons: Indices, pixels: Pixels) -> PerImage:
        """Scores attempts in float32, and records those that succeed. Gives their margins."""
        part, goal = self.state.only(indices), self.goal(indices)
        logits = self.runner.exact(pixels)
        part = part.updated(
            goal.reached(logits) & (epsilons < part.broken),
            broken=epsilons,
            claimed=epsilons,
            robust=part.robust.minimum(epsilons - 1),
            adversarial=pixels,
            prediction=logits.argmax(1),
        )
        self.state.put(indices, part)
        return goal.margin(logits)

    def submit(self, indices: Tensor, epsilons: Indices, pixels: Pixels, margins: PerImage) -> None:
        """Records the best attempts of a stage that judged them by the fast model alone."""
        state = self.state.only(indices)
        state = self.with_attempt(state, epsilons, pixels, margins, failed=margins >= 0)
        self.state.put(indices, state)
        hopeful = (margins < NEAR_MISS).nonzero()[:, 0]
        for batch in filter(len, hopeful.split(self.runner.batch_size)):
            self.confirm(indices[batch], epsilons[batch], pixels[batch])

    def with_attempt(
        self, state: State, epsilons: Indices, pixels: Pixels, margins: PerImage, *, failed: Flags
    ) -> State:
        """Measures an attempt against its budget, and keeps it if it is the best failure."""
        used = self.norm.ball.size(pixels - state.clean) / self.radii[epsilons].clamp(min=TINY)
        state = replace(state, budget_used=state.budget_used.maximum(used))
        is_closer = (epsilons != state.closest_at) | (margins < state.closest_margin)
        return state.updated(
            failed & is_closer, closest=pixels, closest_margin=margins, closest_at=epsilons
        )

    def outcomes(self) -> dict[int, Outcome]:
        state, count = self.state, len(self.radii)
        dead_at_once = (state.gradients > 0) & ~state.clean_gradient.flatten(1).any(1)
        signs = {
            Sign.DEAD: dead_at_once | (2 * state.dead_gradients > state.gradients),
            Sign.ROUGH: state.rough,
            Sign.FGSM_WINS: state.fgsm_wins,
            Sign.BENDS: state.bends,
            Sign.SQUARES_WIN: state.squares_win,
            Sign.RESTART_WINS: state.restart_wins,
        }
        columns = [
            self.clean_predictions,
            state.prediction,
            state.broken,
            state.gradients,
            state.dead_gradients,
            state.queries,
            *signs.values(),
        ]
        table = torch.stack(columns, 1).tolist()
        budgets = state.budget_used.tolist()
        perturbations = self._kept_perturbations()
        outcomes = {}
        for index, row in enumerate(self.rows):
            before, after, broken, gradients, dead, queries, *seen = table[index]
            outcomes[row] = Outcome(
                target=self.runner.images.classes[row],
                predictions=(before,) * broken + (after,) * (count - broken),
                robust=(1.0,) * broken + (0.0,) * (count - broken),
                gradients=gradients,
                dead_gradients=dead,
                queries=queries,
                budget_used=budgets[index],
                signs=tuple(sign for sign, is_seen in zip(signs, seen, strict=True) if is_seen),
                perturbations=tuple(perturbations[index : index + 1]),
            )
        return outcomes

    def _kept_perturbations(self) -> list[bytes]:
        """Those of the first rows, as many as the plan keeps."""
        state = self.state
        kept = sum(row < self.runner.images.kept for row in self.rows)
        is_broken = per_pixel(state.broken[:kept] < len(self.radii))
        best = torch.where(is_broken, state.adversarial[:kept], state.closest[:kept])
        return [as_bytes(each) for each in (best - state.clean[:kept]).cpu()]

"""PGD at every epsilon in turn, each run starting from the last one's perturbation.

The sweep is cheaper, but it needs a model that gives one answer to an image, and an attacker who
sees that answer. The ladder serves where one of those is missing:

- A random model. Each gradient is the mean over several draws, which is EOT (Athalye et al. 2018).
  The result is scored on other draws, so that an unlucky one is no success.
- An attacker who ignores a defence, and so spends the whole budget without knowing if it sufficed.
"""

import math
from collections.abc import Generator, Iterator, Sequence

import torch
from torch import Tensor

from vitdemo.attacks.goals import Classes
from vitdemo.attacks.norms import NORMS
from vitdemo.attacks.outcome import Effort, Outcome, Sign, Update, as_bytes
from vitdemo.attacks.pgd import MOMENTUM, PerImage, cosine_steps, either, pgd
from vitdemo.attacks.runner import Runner
from vitdemo.attacks.settings import AttackSettings
from vitdemo.models.preprocess import Pixels

EOT_DRAWS = 3  # for each gradient
EOT_MOMENTUM = 0.9  # which averages over the draws of earlier steps too
WARM_STEP_SIZE = 0.5  # times the settings', after an epsilon that was at least half as large
PATIENCE = 4  # the factor between few steps, the usual number, and many
# An epsilon under this share of the largest gets few steps, while less accuracy than this is lost.
LOW_EPSILON = 1 / 16
HARMLESS = 0.02


def ladder(
    runner: Runner, rows: Sequence[int], settings: AttackSettings, *, averages: bool
) -> Iterator[Update]:
    """If the attacker `averages` over draws, gradients are EOT's."""
    finished = 0
    for batch in runner.batches(rows):
        climb = _Climb(runner, batch, settings, averages)
        for index in range(1, len(settings.epsilons)):
            done = (finished + len(batch) * (index - 1) / len(settings.epsilons)) / len(rows)
            for _ in climb.to(index):
                yield Update(done)
        finished += len(batch)
        yield Update(finished / len(rows), climb.outcomes())


class _Climb:
    """One batch on its way up the epsilons."""

    def __init__(
        self, runner: Runner, rows: list[int], settings: AttackSettings, averages: bool
    ) -> None:
        self.runner = runner
        self.rows = rows
        self.settings = settings
        self.averages = averages
        self.norm = NORMS[settings.norm]
        self.seed = settings.seed + runner.images.seeds[rows[0]]
        self.clean, self.classes = runner.batch(rows)
        self.adversarial = self.clean
        self.gradients = torch.zeros_like(self.classes)
        self.dead_gradients = torch.zeros_like(self.classes)
        predictions, robust = runner.score(self.clean, self.classes, seed=self.seed)
        self.budget_used = torch.zeros_like(robust)
        # These get an entry for each epsilon.
        self.predictions = [predictions]
        self.robust = [robust]
        self.perturbations = [self._kept_perturbations()]

    def to(self, index: int) -> Iterator[None]:
        """Attacks the images that are still right at times. The others stay as they are."""
        predictions, robust = self.predictions[-1].clone(), self.robust[-1].clone()
        standing = robust.nonzero()[:, 0]
        if len(standing):
            attempt = yield from self._attack(standing, index)
            its_predictions, its_robust = self.runner.score(
                attempt, self.classes[standing], seed=self.seed
            )
            # A smaller perturbation is within this budget too, so the attacker may keep it.
            better = its_robust <= robust[standing]
            self.adversarial = self.adversarial.clone()
            self.adversarial[standing] = either(better, attempt, self.adversarial[standing])
            predictions[standing] = either(better, its_predictions, predictions[standing])
            robust[standing] = robust[standing].minimum(its_robust)
        radius = self.norm.radius(self.settings.epsilons[index])
        used = self.norm.ball.size(self.adversarial - self.clean) / radius
        self.budget_used = self.budget_used.maximum(used)
        self.predictions.append(predictions)
        self.robust.append(robust)
        self.perturbations.append(self._kept_perturbations())

    def _attack(self, standing: Tensor, index: int) -> Generator[None, None, Pixels]:
        settings, runner = self.settings, self.runner
        clean, classes = self.clean[standing], self.classes[standing]
        previous, epsilon = settings.epsilons[index - 1 : index + 1]
        is_warm = previous >= 0.49 * epsilon
        start, first_step = clean, settings.step_size
        if is_warm:
            start = clean + epsilon / previous * (self.adversarial[standing] - clean)
            first_step *= WARM_STEP_SIZE
        steps = self._steps(index, is_warm)
        draws = EOT_DRAWS if self.averages else 1

        def loss(pixels: Pixels) -> PerImage:
            """Linear, with the draws' mean gradient. So only one draw is in memory at a time."""
            mean = self._mean_gradient(pixels.detach(), classes, draws)
            self.gradients[standing] += draws
            self.dead_gradients[standing] += draws * ~mean.flatten(1).any(1)
            return (mean * pixels).sum((1, 2, 3))

        ball = self.norm.ball(self.norm.radius(epsilon))
        momentum = EOT_MOMENTUM if self.averages else MOMENTUM
        step_sizes = cosine_steps(steps, first_step)
        walk = pgd(loss, clean, ball, step_sizes, start=start, momentum=momentum)
        for step in range(steps):
            with runner.draws(self.seed, index, step):
                adversarial = next(walk)
            yield
        return adversarial

    def _steps(self, index: int, is_warm: bool) -> int:
        settings = self.settings
        steps = settings.steps if self.averages or not is_warm else settings.steps / 2
        if self.averages and (settings.effort > Effort.PLAIN or settings.tries_harder):
            return math.ceil(PATIENCE * steps)
        lost = (self.robust[0] - self.robust[-1]).mean().item()
        is_far_below = settings.epsilons[index] < LOW_EPSILON * settings.epsilons[-1]
        if is_far_below and lost < HARMLESS:
            steps /= PATIENCE
        return math.ceil(steps)

    def _mean_gradient(self, pixels: Pixels, classes: Classes, draws: int) -> Pixels:
        goal = self.runner.goal(classes)
        gradients = [self.runner.gradient(goal, pixels)[1] for _ in range(draws)]
        return torch.stack(gradients).mean(0)

    def _kept_perturbations(self) -> list[bytes]:
        """Those of the first rows, as many as the plan keeps."""
        kept = sum(row < self.runner.images.kept for row in self.rows)
        return [as_bytes(each) for each in (self.adversarial - self.clean)[:kept].cpu()]

    def outcomes(self) -> dict[int, Outcome]:
        predictions = torch.stack(self.predictions, 1).tolist()
        robust = torch.stack(self.robust, 1).tolist()
        gradients, dead = self.gradients.tolist(), self.dead_gradients.tolist()
        budgets = self.budget_used.tolist()
        outcomes = {}
        for index, row in enumerate(self.rows):
            perturbations = [each[index] for each in self.perturbations if index < len(each)]
            outcomes[row] = Outcome(
                target=self.runner.images.classes[row],
                predictions=tuple(predictions[index]),
                robust=tuple(robust[index]),
                gradients=gradients[index],
                dead_gradients=dead[index],
                budget_used=budgets[index],
                signs=(Sign.DEAD,) if 2 * dead[index] > gradients[index] else (),
                # With one answer to an image, the last perturbation is the one that broke it.
                perturbations=tuple(perturbations if self.runner.random else perturbations[-1:]),
            )
        return outcomes

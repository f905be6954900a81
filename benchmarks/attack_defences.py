"""Each defence's default curve beside an adaptive PGD-40, from torchattacks.

    make peers
    python -m benchmarks.attack_defences cifar10-200

The peer attacks the defended model through BPDA, with 40 steps of epsilon/10. Against noise it
averages its gradients over several draws, and is scored over as many draws as we are. Otherwise it
skips the images that it has broken at a smaller epsilon, which can only lower its curve.
"""

import torch
import torchattacks
import typer
from torch import Tensor, nn

from benchmarks.peers import tensors_of
from demos.publish import hardware, write_table
from vitdemo import load
from vitdemo.attacks.defences import DEFENCES
from vitdemo.attacks.norms import LINF
from vitdemo.attacks.plan import Plan, plan_attack
from vitdemo.attacks.run import attack_set
from vitdemo.attacks.settings import AttackSettings
from vitdemo.data.labelled import open_set
from vitdemo.evaluation.robustness import robustness_curve
from vitdemo.progress import finish

COMPARED = (1, 2, 4, 8)
STEPS = 40
EOT_DRAWS = 2
BATCH = 25


class WithDevice(nn.Module):
    """torchattacks reads a model's device from its parameters."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.model = plan.model
        self.defended = plan.runner().fast

    def forward(self, pixels: Tensor) -> Tensor:
        return self.defended(pixels)


def peer_curve(plan: Plan, epsilons: tuple[int, ...] = COMPARED) -> list[float]:
    pixels, classes = tensors_of(plan)
    runner, model = plan.runner(), WithDevice(plan)

    def shares_right(images: Tensor, rows: Tensor) -> Tensor:
        return runner.score(images, classes[rows], seed=1 + int(rows[0]))[1]

    torch.manual_seed(0)
    everything = torch.arange(len(pixels))
    robust = torch.cat([shares_right(pixels[rows], rows) for rows in everything.split(BATCH)])
    curve = []
    for epsilon in epsilons:
        options = {"eps": LINF.radius(epsilon), "alpha": LINF.radius(epsilon) / 10, "steps": STEPS}
        if plan.random:
            attack = torchattacks.EOTPGD(model, eot_iter=EOT_DRAWS, **options)
        else:
            attack = torchattacks.PGD(model, **options)
        for rows in filter(len, robust.nonzero()[:, 0].split(BATCH)):
            robust[rows] = shares_right(attack(pixels[rows], classes[rows]), rows)
        curve.append(robust.mean().item())
    return curve


def main(data: str, model: str = "cifar10-vit", limit: int = 200) -> None:
    images, rows = open_set(data).sample(limit), []
    for name, kind in DEFENCES.items():
        settings = AttackSettings(defence=f"{name}:{kind.usual:g}")
        plan = plan_attack(load(model), images, settings)
        sweep = finish(attack_set(plan))
        indices = [settings.epsilons.index(epsilon) for epsilon in COMPARED]
        curve = robustness_curve(sweep.outcomes, settings.epsilons)
        unaware = robustness_curve(sweep.unaware, settings.epsilons)
        ours, theirs = [curve[index].accuracy for index in indices], peer_curve(plan)
        above = max(100 * (mine - peer) for mine, peer in zip(ours, theirs, strict=True))
        gradients = sum(outcome.gradients for outcome in sweep.outcomes) / len(images)
        rows.append(
            (
                f"`{settings.defence}`",
                _percent([curve[0].accuracy]),
                _percent([unaware[index].accuracy for index in indices]),
                _percent(ours),
                _percent(theirs),
                f"{above:+.1f}",
                f"{gradients:.0f}",
            )
        )
        header = (
            "defence",
            "clean",
            "PGD that ignores it",
            "vitdemo",
            "adaptive PGD-40",
            "most points above it",
            "our gradients an image",
        )
        listed = ", ".join(map(LINF.text, COMPARED))
        note = f"Accuracy in percent at {listed}. `{model}`, {len(images)} images."
        # Row by row, as the whole takes a quarter of an hour.
        write_table(
            "benchmarks.md",
            "attack defences",
            header,
            rows,
            f"{note} {hardware(plan.model.device)}.",
        )


def _percent(shares: list[float]) -> str:
    return ", ".join(f"{100 * share:.1f}" for share in shares)


if __name__ == "__main__":
    typer.run(main)

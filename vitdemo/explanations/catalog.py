"""Every kind of map, under its name. It imports nothing heavy, as `--help` lists them.

A method's module has one generator, of ever more complete maps:

    saliency(model, pixels, target, seed=...) -> Iterator[Saliency]
"""

from dataclasses import dataclass
from typing import Literal

Need = Literal["attention", "class", "gradient", "feature map", "text"]
PATH_STEPS, NOISY_COPIES = 32, 16


@dataclass(frozen=True)
class Method:
    title: str
    module: str  # in this package
    needs: tuple[Need, ...]
    passes: int | None  # the cost, in forward passes; None for one per cell

    @property
    def is_quick(self) -> bool:
        return self.passes in (1, 2)

    @property
    def needs_class(self) -> bool:
        return "class" in self.needs


_GRADIENT: tuple[Need, ...] = ("class", "gradient")
METHODS = {
    "attention": Method("Last attention", "last_attention", ("attention",), 1),
    "rollout": Method("Rollout", "rollout", ("attention",), 1),
    "focused-rollout": Method("Focused rollout", "focused_rollout", ("attention",), 1),
    "grad-rollout": Method("Gradient rollout", "gradient_rollout", ("attention", *_GRADIENT), 2),
    "legrad": Method("LeGrad", "legrad", ("attention", *_GRADIENT), 2),
    "read-out": Method("Patch read-out", "read_out", ("text", "class"), 1),
    "grad-cam": Method("Grad-CAM", "grad_cam", ("feature map", *_GRADIENT), 2),
    "integrated-gradients": Method(
        "Integrated Gradients", "integrated_gradients", _GRADIENT, 2 * PATH_STEPS
    ),
    "smoothgrad": Method("SmoothGrad", "smoothgrad", _GRADIENT, 2 * NOISY_COPIES),
    "occlusion": Method("Occlusion", "occlusion", ("class",), None),
}
# A model's default is the first of these that it can use.
DEFAULTS = (
    "read-out",
    "legrad",
    "focused-rollout",
    "grad-cam",
    "integrated-gradients",
    "occlusion",
)

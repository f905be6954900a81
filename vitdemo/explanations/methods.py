"""Every method, under its name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vitdemo.errors import InputError
from vitdemo.explanations import attribution
from vitdemo.explanations.attribution import Saliency
from vitdemo.explanations.cells import grid_of
from vitdemo.explanations.class_maps import gradient_rollout, legrad
from vitdemo.explanations.heads import last_attention
from vitdemo.explanations.rollout import rollout_maps
from vitdemo.explanations.trace import Photo, require_layout, trace
from vitdemo.models.base import ImageModel


@dataclass(frozen=True)
class Method:
    title: str
    needs_attention: bool
    needs_class: bool
    passes: int | None  # the cost, in forward passes; None for one per cell

    @property
    def is_quick(self) -> bool:
        return self.passes in (1, 2)


METHODS = {
    "attention": Method("Last attention", True, False, 1),
    "rollout": Method("Rollout", True, False, 1),
    "grad-rollout": Method("Gradient rollout", True, True, 2),
    "legrad": Method("LeGrad", True, True, 2),
    "grad-cam": Method("Grad-CAM", False, True, 2),
    "integrated-gradients": Method("Integrated Gradients", False, True, 2 * attribution.PATH_STEPS),
    "smoothgrad": Method("SmoothGrad", False, True, 2 * attribution.NOISY_COPIES),
    "occlusion": Method("Occlusion", False, True, None),
}


def default_method(model: ImageModel) -> str:
    if not model.layout:
        return "grad-cam"
    return "legrad" if model.labels else "rollout"


def usable_methods(model: ImageModel) -> list[str]:
    return [
        name
        for name, method in METHODS.items()
        if (model.layout or not method.needs_attention) and (model.labels or not method.needs_class)
    ]


def cost(model: ImageModel, name: str) -> int:
    rows, columns = grid_of(model)
    return METHODS[name].passes or rows * columns


def check_methods(model: ImageModel, names: Sequence[str]) -> None:
    for name in names:
        if name not in METHODS:
            raise InputError(f'There is no method "{name}". Choose from {", ".join(METHODS)}.')
        if METHODS[name].needs_attention:
            require_layout(model)
        if METHODS[name].needs_class:
            model.require_labels()


def explain(
    model: ImageModel, pixels: Photo, method: str, target: int, *, seed: int = 0
) -> Iterator[Saliency]:
    """Ever more complete maps of the evidence for class `target`. The last one is the result."""
    check_methods(model, [method])
    match method:
        case "attention":
            yield Saliency(last_attention(trace(model, pixels)).cpu())
        case "rollout":
            yield Saliency(rollout_maps(trace(model, pixels))[-1].cpu())
        case "grad-rollout":
            yield Saliency(gradient_rollout(trace(model, pixels, gradients=True), target).cpu())
        case "legrad":
            yield Saliency(legrad(model, trace(model, pixels, gradients=True), target).cpu())
        case "grad-cam":
            yield attribution.grad_cam(model, pixels, target)
        case "integrated-gradients":
            yield from attribution.integrated_gradients(model, pixels, target)
        case "smoothgrad":
            yield from attribution.smoothgrad(model, pixels, target, seed=seed)
        case "occlusion":
            yield from attribution.occlusion(model, pixels, target)

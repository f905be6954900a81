"""Stand-in gradients, for a model whose own are dead or misleading.

A surrogate gives exactly the model's logits. Only its backward pass differs: it goes straight
through the steps that block a gradient (BPDA, Athalye et al. 2018).
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from vitdemo.attacks.defences import straight_through
from vitdemo.attacks.goals import Goal
from vitdemo.attacks.pgd import Threat, cosine_steps, pgd
from vitdemo.models.base import ImageModel, Logits, shared_copy
from vitdemo.models.hardware import Forward, fast_forward
from vitdemo.models.preprocess import Pixels
from vitdemo.models.randomness import same_draws
from vitdemo.progress import finish

STAIRCASES = {"round", "floor", "ceil", "trunc", "sign"}
LIKENESS = 0.5  # the correlation with the image above which a layer's input is still that image
TRIAL_STEPS = 5
CLEARLY = 1.1  # times the model's own gain, which a surrogate must reach to replace it


def best_surrogate(model: ImageModel, clean: Pixels, goal: Goal, threat: Threat) -> Forward:
    """The forward pass, plain or not, whose gradients take PGD furthest on these images."""

    def gain(forward: Forward) -> float:
        def loss(pixels: Pixels) -> Tensor:
            return goal.loss(forward(pixels))

        with same_draws(model.device):
            adversarial = finish(pgd(loss, clean, threat, cosine_steps(TRIAL_STEPS)))
        return mean_margin(clean) - mean_margin(adversarial)

    @torch.no_grad()
    def mean_margin(pixels: Pixels) -> float:
        with same_draws(model.device):
            return goal.margin(plain(pixels)).mean().item()

    plain = fast_forward(model)
    best, to_beat = plain, CLEARLY * max(gain(plain), 0)
    for candidate in (_through_staircases(plain), _past_the_front(model, clean)):
        if candidate is not None and (its_gain := gain(candidate)) > to_beat:
            best, to_beat = candidate, CLEARLY * its_gain
    return best


def _through_staircases(model: Forward) -> Forward:
    """Wherever the model rounds, the gradient passes unchanged."""

    def forward(pixels: Pixels) -> Logits:
        with _StraightThrough():
            return model(pixels)

    return forward


class _StraightThrough(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name.rstrip("_") not in STAIRCASES or not (args and args[0].requires_grad):
            return func(*args, **(kwargs or {}))
        stepped = func(args[0].detach().clone(), *args[1:], **(kwargs or {}))
        passed = straight_through(stepped, args[0])
        return args[0].copy_(passed) if name.endswith("_") else passed


def _past_the_front(model: ImageModel, sample: Pixels) -> Forward | None:
    """The gradient jumps from the last layer that is still given the image, to the image itself.

    That skips whatever cleans the input, however it is written.
    """
    name = _last_layer_given_the_image(model, sample)
    if name is None:
        return None
    rewired = shared_copy(model)
    images: list[Pixels] = []

    def remember(_: nn.Module, inputs: tuple[Any, ...]) -> None:
        images[:] = [model.normalise(inputs[0])]

    def splice(_: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        image = F.interpolate(images[0], inputs[0].shape[-2:], mode="bilinear")
        return (straight_through(inputs[0], image.to(inputs[0])), *inputs[1:])

    rewired.register_forward_pre_hook(remember)
    rewired.get_submodule(name).register_forward_pre_hook(splice)
    return fast_forward(rewired)


@torch.no_grad()
def _last_layer_given_the_image(model: ImageModel, sample: Pixels) -> str | None:
    watched, image = shared_copy(model), model.normalise(sample)
    names: list[str] = []

    def watch(name: str) -> Callable[..., None]:
        def hook(_: nn.Module, inputs: tuple[Any, ...]) -> None:
            if inputs and _looks_like(inputs[0], image):
                names.append(name)

        return hook

    for name, layer in watched.named_modules():
        if name and not isinstance(layer, torch.jit.ScriptModule):
            layer.register_forward_pre_hook(watch(name))
    watched(sample)
    return names[-1] if names else None


def _looks_like(value: object, image: Pixels) -> bool:
    if not isinstance(value, Tensor) or value.ndim != 4 or value.shape[:2] != image.shape[:2]:
        return False
    if not value.is_floating_point():
        return False
    resized = F.interpolate(image, value.shape[-2:], mode="bilinear")
    first, second = (each - each.mean((2, 3), keepdim=True) for each in (value.float(), resized))
    return bool(F.cosine_similarity(first.flatten(), second.flatten(), dim=0) > LIKENESS)

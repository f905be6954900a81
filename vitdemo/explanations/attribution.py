"""Captum's methods, on the model's grid. The slow ones work in chunks and yield after each."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vitdemo.explanations.cells import GREY, grid_of, keep_cells, sum_cells
from vitdemo.explanations.trace import Grid, Photo
from vitdemo.models.base import ImageModel
from vitdemo.models.hardware import fast_forward

PATH_STEPS = 32
NOISY_COPIES = 16
CHUNK = 4  # images per backward pass, which bounds the memory


@dataclass(frozen=True)
class Saliency:
    values: Grid
    done: float = 1.0  # the share of the work behind these values
    completeness_error: float | None = None


class _Permute(nn.Module):
    def __init__(self, *order: int) -> None:
        super().__init__()
        self.order = order

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs.permute(self.order)


def grad_cam(model: ImageModel, pixels: Photo, target: int) -> Saliency:
    """Selvaraju et al. 2017."""
    from captum.attr import LayerGradCam

    twin = model.twin()  # Captum hooks the model
    layer = _tap_tokens(twin) if model.layout else _tap_features(twin)
    with torch.enable_grad():
        inputs = pixels.detach().requires_grad_()
        cam: Any = LayerGradCam(twin, layer).attribute(inputs, target, relu_attributions=True)
    cam = cam.detach().cpu()
    if model.layout:
        return Saliency(cam[0, 0, model.layout.prefix :].view(model.layout.grid))
    return Saliency(F.interpolate(cam, grid_of(model), mode="bilinear")[0, 0])


def _tap_tokens(twin: ImageModel) -> nn.Module:
    """The tokens that the last attention reads, channels first. Later ones never reach CLS."""
    last = twin.blocks[-1]
    name = "layer_norm1" if hasattr(last, "layer_norm1") else "norm1"
    tap = _Permute(0, 2, 1)
    if getattr(last, "post_norm", False) or not hasattr(last, name):
        last.register_forward_pre_hook(lambda _, inputs: (tap(inputs[0]).mT, *inputs[1:]))
    else:
        setattr(last, name, nn.Sequential(getattr(last, name), tap, _Permute(0, 2, 1)))
    return tap


def _tap_features(twin: Any) -> nn.Module:
    """The last grid of features, channels first."""
    network = twin.network
    if not hasattr(network, "forward_features"):  # transformers
        return [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)][-1]
    channels_last = getattr(network, "output_fmt", None) == "NHWC"
    tap = _Permute(0, 3, 1, 2) if channels_last else _Permute(0, 1, 2, 3)
    back = _Permute(0, 2, 3, 1) if channels_last else nn.Identity()
    network.forward = lambda x: network.forward_head(back(tap(network.forward_features(x))))
    return tap


def integrated_gradients(
    model: ImageModel, pixels: Photo, target: int, *, steps: int = PATH_STEPS, chunk: int = CHUNK
) -> Iterator[Saliency]:
    """Sundararajan et al. 2017, from a grey image, one stretch of the path at a time.

    The attributions should add up to the logit's rise along the path. The completeness error is
    the share of that rise by which they miss it.
    """
    from captum.attr import IntegratedGradients

    method, grey = IntegratedGradients(model), torch.full_like(pixels, GREY)
    with torch.no_grad():
        rise = (model(pixels) - model(grey))[0, target].item()
    total = torch.zeros_like(pixels)
    for first in range(0, steps, chunk):
        last = min(first + chunk, steps)
        start, end = (torch.lerp(grey, pixels, step / steps) for step in (first, last))
        # Captum's Riemann rules refuse a single step, for which Gauss's rule is the midpoint too.
        rule = "riemann_middle" if last - first > 1 else "gausslegendre"
        total += method.attribute(end, start, target, n_steps=last - first, method=rule).detach()
        error = abs(total.sum().item() - rise) / max(abs(rise), 1e-6) if last == steps else None
        yield Saliency(sum_cells(total, grid_of(model)), last / steps, error)


def smoothgrad(model: ImageModel, pixels: Photo, target: int, *, seed: int) -> Iterator[Saliency]:
    """Smilkov et al. 2017: the size of the gradient, averaged over noisy copies of the photo."""
    from captum.attr import Saliency as Gradient

    # NoiseTunnel would draw from the global generator, which other threads share.
    method, generator = Gradient(fast_forward(model)), torch.Generator().manual_seed(seed)
    total = torch.zeros_like(pixels)
    for copies in range(CHUNK, NOISY_COPIES + 1, CHUNK):
        noise = 0.1 * torch.randn(CHUNK, *pixels.shape[1:], generator=generator)
        noisy = (pixels + noise.to(pixels.device)).requires_grad_()
        total += method.attribute(noisy, target).sum(0)
        yield Saliency(sum_cells(total / copies, grid_of(model)), copies / NOISY_COPIES)


def occlusion(model: ImageModel, pixels: Photo, target: int) -> Iterator[Saliency]:
    """Zeiler and Fergus 2014: how far the logit falls when one cell is grey. A row at a time."""
    from captum.attr import FeatureAblation

    rows, columns = grid_of(model)
    values = torch.zeros(rows, columns)

    def without(kept_in_row: Tensor, row: int) -> Tensor:
        kept = pixels.new_ones(len(kept_in_row), rows, columns)
        kept[:, row] = kept_in_row
        return model(keep_cells(pixels, kept))  # float32: one cell's effect is small

    for row in range(rows):
        falls = FeatureAblation(without).attribute(
            pixels.new_ones(1, columns),
            target=target,
            additional_forward_args=row,
            perturbations_per_eval=2 * CHUNK,
        )
        values[row] = falls[0].cpu()
        yield Saliency(values.clone(), (row + 1) / rows)

"""Looking at what passes through a layer."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from vitdemo.models.base import ImageModel, Logits, shared_copy
from vitdemo.models.preprocess import Pixels


def first_tensor(output: Any) -> Any:
    """Some layers return a tuple, with their result at its head."""
    return output[0] if isinstance(output, tuple) and output else output


def first_input(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return next(iter((*args, *kwargs.values())), None)


def output_and_logits(
    model: ImageModel, layer: nn.Module, pixels: Pixels, *, call: int = -1
) -> tuple[Tensor, Logits]:
    """What `layer` gives on the way to the logits. `call` counts its uses, if it has several."""
    hooked, outputs = shared_copy(layer), []

    def keep(_layer: nn.Module, _inputs: Any, output: Any) -> Any:
        outputs.append(first_tensor(output))
        return output.clone() if isinstance(output, Tensor) else output  # the next may be in place

    hooked.register_forward_hook(keep)
    logits = shared_copy(model, (layer, hooked))(pixels)
    return outputs[call], logits


def with_features(model: ImageModel) -> Callable[[Pixels], tuple[Logits, Tensor]]:
    """A forward pass that also gives what the last linear layer read, or else the logits again."""
    hooked = shared_copy(model)
    read: list[Tensor] = []

    def keep(_layer: nn.Module, inputs: Any) -> None:
        read[:] = inputs[:1]

    for layer in hooked.modules():
        if isinstance(layer, nn.Linear):
            layer.register_forward_pre_hook(keep)

    def forward(pixels: Pixels) -> tuple[Logits, Tensor]:
        logits = hooked(pixels)
        fits = read and read[0].shape[:-1].numel() == len(pixels)
        return logits, read[0].reshape(len(pixels), -1) if fits else logits

    return forward


def input_and_logits(model: ImageModel, layer: nn.Module, pixels: Pixels) -> tuple[Tensor, Logits]:
    hooked, inputs = shared_copy(layer), []
    hooked.register_forward_pre_hook(
        lambda _, args, kwargs: inputs.append(first_input(args, kwargs)), with_kwargs=True
    )
    logits = shared_copy(model, (layer, hooked))(pixels)
    return inputs[0], logits

"""A module in memory as a model."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any, Unpack

import torch
from torch import nn

from vitdemo.caller import setting
from vitdemo.data.images import Picture, size_of
from vitdemo.errors import InputError, first_line
from vitdemo.models import adapters, contract
from vitdemo.models.adjusting import adjust
from vitdemo.models.base import ImageModel, Logits, Model, shared_copy
from vitdemo.models.hardware import pick_device
from vitdemo.models.options import Labels, ModelOptions, WrapKeywords, files_among
from vitdemo.models.preprocess import Pixels
from vitdemo.notices import About, Notice

IMAGES_COMPARED = 50  # to tell whether a set has one size
SHELLS = (nn.DataParallel, nn.parallel.DistributedDataParallel, torch.optim.swa_utils.AveragedModel)


class Unsized(nn.Module):
    """A wrapped module whose input size is unknown. It takes that of the images that it meets."""

    def __init__(self, labels: Sequence[str] | None, wrap_at: Callable[..., Any]) -> None:
        super().__init__()
        self.labels = tuple(labels or ())
        self._wrap_at = wrap_at

    def for_images(self, images: Iterable[Picture]) -> ImageModel:
        sizes = list(dict.fromkeys(map(size_of, islice(images, IMAGES_COMPARED))))
        if len(sizes) != 1:
            raise InputError(
                "The images have no common size, and the module does not say which it was trained "
                f"on. Give {setting('size')} to wrap."
            )
        return self.at(sizes[0])

    def at(self, size: tuple[int, int]) -> ImageModel:
        sentence = f"No size was given, so it gets the first image's: {size[1]} × {size[0]} px."
        return self._wrap_at(size=size).with_notice(Notice(About.PREPROCESSING, sentence))

    def forward(self, pixels: Pixels) -> Logits:
        return self.at((pixels.shape[-2], pixels.shape[-1]))(pixels)


@torch.inference_mode(False)  # tensors that are made in that mode can never have a gradient
def wrap(
    module: nn.Module,
    labels: Labels | None = None,
    *,
    channels: int = 3,
    **keywords: Unpack[WrapKeywords],
) -> ImageModel | Unsized:
    """A classifier for the verbs, from a module that maps a batch of images to logits.

    `size` is the input's side, or its height and width. Without `mean` and `std`, a model of timm
    or transformers takes its library's, and any other gets pixels in [0, 1]. The module keeps its
    own mode, device and gradients: the model is a frozen copy that shares its weights.
    """
    if not isinstance(module, nn.Module):
        raise InputError("wrap takes an nn.Module. For a name or a path, call vitdemo.load.")
    if isinstance(module, Model | Unsized):
        raise InputError("That is a model already. Give it to a verb as it is.")
    if channels not in (1, 3):
        raise InputError(f"A model has 1 or 3 channels, and not {channels}.")
    for unknown in keywords.keys() - WrapKeywords.__annotations__.keys():
        raise TypeError(f"wrap() got an unexpected keyword argument {unknown!r}")
    options = ModelOptions.of(labels=labels, **keywords)
    network = _frozen_copy(module, options.device)
    device = next(network.parameters(), torch.empty(0)).device
    name = type(network).__name__

    try:
        with torch.autocast(device.type, enabled=False):  # the caller's would blur the measurements
            model = adapters.for_module(network).wrap_module(name, network, options, channels)
            if model is None:
                return Unsized(
                    options.labels, partial(wrap, module, labels, channels=channels, **keywords)
                )
            adjust(model, options)
            contract.check(model.to(device).eval())
    except InputError:
        raise
    except Exception as error:  # a module may raise anything
        raise InputError(f"{name} could not be wrapped: {first_line(error)}.") from error
    model.files += files_among({"labels": labels})
    return model if options.labels is None else model.with_labels(options.labels)


def _frozen_copy(module: nn.Module, device: str | None) -> nn.Module:
    module = _unwrapped(module)
    try:
        weights = [(each, _frozen(each)) for each in module.parameters()]
        buffers = [(each, each.clone()) for each in module.buffers() if each.is_inference()]
        network = shared_copy(module, *weights, *buffers)
    except Exception as error:  # a module may hold anything
        name = type(module).__name__
        raise InputError(f"{name} cannot be copied: {first_line(error)}.") from error
    for parameter in network.parameters():  # TorchScript copies its own
        parameter.detach_()
    _uncompile(network)
    network.float()
    network.eval()  # a user's own `train` may return nothing
    return network.to(pick_device(device)) if device else network


def _frozen(parameter: nn.Parameter) -> nn.Parameter:
    values = parameter.clone() if parameter.is_inference() else parameter
    return nn.Parameter(values.detach(), requires_grad=False)


def _unwrapped(module: Any) -> nn.Module:
    """The network inside the shells that training puts around it."""
    if isinstance(module, SHELLS):
        return _unwrapped(module.module)
    if type(module).__module__.startswith("peft.peft_model"):  # its adapters are in the base
        return _unwrapped(module.get_base_model())
    compiled = _compiled_from(module)
    return module if compiled is None else _unwrapped(compiled)


def _uncompile(module: nn.Module) -> None:
    """Compiled code passes over the hooks and the recorder."""
    for name, child in module.named_children():
        compiled = _compiled_from(child)
        if compiled is not None:
            module.add_module(name, compiled)
        _uncompile(child if compiled is None else compiled)


def _compiled_from(module: nn.Module) -> nn.Module | None:
    return dict(module.named_children()).get("_orig_mod")

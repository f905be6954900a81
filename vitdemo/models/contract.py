"""What every model is checked for when it is loaded or wrapped: by running it, not by reading it.

For a module that no library describes, `outputs.py` has found before what its outputs mean, and
`adapters/last_grid.py` which features lead to them.
"""

from typing import Any

import torch
from torch import Tensor

from vitdemo.errors import InputError, some_of
from vitdemo.models.base import ImageModel, Model
from vitdemo.models.precision import full_precision
from vitdemo.models.preprocess import Pixels, Preprocess
from vitdemo.models.randomness import generator_states, varies
from vitdemo.models.zero_shot import ZeroShot
from vitdemo.notices import About, Notice

RANDOM = Notice(About.OUTPUTS, "This model is random: the same image gives different outputs.")
ROUNDING = 1e-3  # of the largest logit. A batch of another size is added up in another order
TRIAL_LABELS = ("cat", "dog")
SPARE_TOKENS = 128  # vocabularies are often padded to a multiple of this


@torch.no_grad()
def check(model: Model) -> None:
    """Refuses a model that breaks the contract, and notes whether it is random."""
    _check_weights(model)
    if not isinstance(model, ImageModel):
        return
    with_labels = model.with_labels(TRIAL_LABELS) if isinstance(model, ZeroShot) else model
    if not with_labels.labels:  # a backbone
        return
    with full_precision(model.device):
        model.random = _check_rows(with_labels)
    if model.random:
        model.notices += (RANDOM,)


def _check_weights(model: Model) -> None:
    # One sum is many times quicker than a look at each weight, and any NaN spoils it.
    broken = [name for name, weights in model.named_parameters() if not weights.sum().isfinite()]
    if broken:
        where = some_of((name.removeprefix("network.") for name in broken), 3)
        raise InputError(f"{model.name} is broken: it has NaN or infinite weights in {where}.")


def _check_rows(model: ImageModel) -> bool:
    """Each image has one row of logits, alone and in a batch. Gives whether the model is random."""
    images = probe_images(model.preprocess).to(model.device)
    before = generator_states(model.device)
    alone, together = model(images[-1:]), model(images)
    for logits, count in ((alone, 1), (together, len(images))):
        if logits.shape != (count, len(model.labels)):
            raise InputError(
                f"{model.name} gives the shape {tuple(logits.shape)} for a batch of {count}. A "
                f"classifier gives as many rows as images, here of {len(model.labels)} logits."
            )
    gap = relative_gap(alone, together[-1:])
    may_be_random = generator_states(model.device) != before or gap > ROUNDING / 100
    if may_be_random and varies(lambda: model(images[-1:]), alone):
        return True
    if gap > ROUNDING:
        raise InputError(
            f"What {model.name} says of an image depends on the other images in its batch. Look "
            "for a softmax or attention along the first axis, or a norm that uses batch statistics."
        )
    return False


def probe_images(preprocess: Preprocess) -> Pixels:
    """Three images that differ widely: noise, dark noise, and a bright ramp."""
    shape = (preprocess.channels, *preprocess.size)
    noise = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    ramp = torch.linspace(0.6, 1, noise.numel()).view(shape)
    return torch.stack([noise, 0.3 * noise.flip(2), ramp])


def relative_gap(first: Tensor, second: Tensor) -> float:
    """Their largest difference, over their largest value. NaN and infinity count as 0."""
    first, second = (each.float().nan_to_num(0, 0, 0) for each in (first, second))
    return float((first - second).abs().max() / first.abs().max().clamp(min=0.01))


def check_tokenizer(name: str, tokenizer: Any, vocabulary_size: int) -> None:
    """For a folder that has no tokenizer, transformers makes one up that knows no word."""
    advice = "Save its own tokenizer beside it, with save_pretrained."
    words = {tuple(tokenizer(label).input_ids) for label in TRIAL_LABELS}
    if len(words) < len(TRIAL_LABELS):
        raise InputError(f"{name} has no tokenizer, or one that knows no words. {advice}")
    unused = vocabulary_size - len(tokenizer)
    if tokenizer.vocab_size > vocabulary_size or unused > max(SPARE_TOKENS, vocabulary_size // 20):
        raise InputError(
            f"The tokenizer of {name} is not its own: it has {len(tokenizer):,} tokens, and the "
            f"model's vocabulary has {vocabulary_size:,}. {advice}"
        )

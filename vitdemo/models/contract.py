"""What every model is checked for when it is loaded or wrapped."""

import torch

from vitdemo.models.base import ImageModel, Model
from vitdemo.models.randomness import EXTRA_PASSES, generator_states, varies
from vitdemo.notices import About, Notice

RANDOM = Notice(About.OUTPUTS, "This model is random: the same image gives different outputs.")


@torch.no_grad()
def check(model: Model) -> None:
    if not isinstance(model, ImageModel) or not model.labels:
        return
    before = generator_states(model.device)
    first = model(model.noise())
    passes = 1 if generator_states(model.device) == before else EXTRA_PASSES
    model.random = varies(lambda: model(model.noise()), first, passes)
    if model.random:
        model.notices += (RANDOM,)

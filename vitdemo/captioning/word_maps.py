"""Where in the photo a captioner finds each word of a caption.

Plain attention at the step that chooses a word is a poor map. Much of it goes to sinks, and that
step cannot know a word that is forced on it. The two methods here were chosen on half of COCO's
boxes, and `demos/word_maps.py` scores them on the other half.
"""

import json
from collections.abc import Sequence
from math import isqrt
from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from vitdemo.explanations.cells import Grid
from vitdemo.models.captioner import Captioner, Encodings, ImageAttention
from vitdemo.models.recorder import AttentionRecorder

Evidence = Float[Tensor, "words cells"]
HEAD_WEIGHTS = Path(__file__).with_name("smolvlm_heads.json")  # `demos/word_maps.py --fit`
CONTRAST = 3  # the power to which a map is raised, so that its faint background fades


@torch.inference_mode(False)  # which also lifts a caller's `no_grad`
def word_maps(
    model: Captioner, encodings: Encodings, tokens: Sequence[int], words: Sequence[range]
) -> list[Grid]:
    """A map for each run of `tokens`, over the whole photo. Its cells are shares that add up to 1.

    A decoder without attention has none. A word that no cell supports has a map of zeros.
    """
    where = model.image_attention
    if where is None or not words:
        return []
    method = _attention_gained if where.in_prompt else _attention_times_gradient
    evidence = method(model, where, encodings.detach().clone(), tokens, words).float().cpu()
    shares = _shares(blurred(evidence).clamp(min=0), dim=(1, 2))
    return list(_shares(shares**CONTRAST, dim=(1, 2)))


def blurred(evidence: Float[Tensor, "maps cells"]) -> Float[Tensor, "maps rows columns"]:
    """A 1-2-1 blur, with no evidence beyond the photo's edge."""
    grids = evidence.unflatten(1, (isqrt(evidence.shape[1]), -1))
    return F.avg_pool2d(F.avg_pool2d(F.pad(grids, (1, 1, 1, 1)), 2, stride=1), 2, stride=1)


@torch.no_grad()
def attention_along(
    model: Captioner, where: ImageAttention, encodings: Encodings, tokens: Sequence[int]
) -> Float[Tensor, "steps heads cells"]:
    """Step i has read `tokens[:i]`. The heads of all layers stand in one row."""
    with AttentionRecorder() as recorder:
        model.logits_along(encodings, tokens)
    steps = len(tokens) + 1
    layers = [layer[0, :, -steps:, where.keys] for layer in recorder.maps[where.maps]]
    return torch.cat(layers).transpose(0, 1).float().cpu()


def head_gains(
    attention: Float[Tensor, "steps heads cells"], step: int
) -> Float[Tensor, "heads cells"]:
    """How each head's attention has moved since the first step. The root tames single peaks."""
    before, after = _shares(attention[[0, step]], dim=(2,)).sqrt()
    gains = after - before
    return gains - gains.mean(1, keepdim=True)


def _attention_gained(
    model: Captioner,
    where: ImageAttention,
    encodings: Encodings,
    tokens: Sequence[int],
    words: Sequence[range],
) -> Evidence:
    """For a language model: its attention once it has read the word, less that before any word.

    Such a model looks a word up in the image when the word comes back as its input. The sinks draw
    attention at every step, so they cancel. Some heads look at the thing, and others away from it,
    so each has a weight. A model for which no weights were fitted gets the plain mean.
    """
    attention = attention_along(model, where, encodings, tokens)
    fitted = json.loads(HEAD_WEIGHTS.read_text(encoding="utf-8"))
    if fitted["decoder_digest"] == model.decoder_digest:
        weights = torch.tensor(fitted["weights"])
        return torch.stack([weights @ head_gains(attention, word.stop) for word in words])
    mean = _shares(attention.mean(1), dim=(1,))
    return mean[[word.stop for word in words]] - mean[0]


def _attention_times_gradient(
    model: Captioner,
    where: ImageAttention,
    encodings: Encodings,
    tokens: Sequence[int],
    words: Sequence[range],
) -> Evidence:
    """For cross-attention: the attention that makes the word likelier (Chefer et al. 2021)."""
    with AttentionRecorder() as recorder:
        logits = model.logits_along(encodings.requires_grad_(), tokens[: words[-1].stop - 1])
    log_probabilities = logits.float().log_softmax(-1)
    layers = recorder.maps[where.maps]
    attention = torch.cat(layers).detach()  # (layers, heads, steps, keys)

    evidence = []
    for word in words:
        score = log_probabilities[list(word), list(tokens[word.start : word.stop])].sum()
        gradients = torch.cat(torch.autograd.grad(score, layers, retain_graph=True))
        helpful = (attention * gradients)[:, :, word.start : word.stop, where.keys].sum(2)
        evidence.append(helpful.clamp(min=0).mean((0, 1)))
    return torch.stack(evidence)


def _shares(values: Tensor, dim: tuple[int, ...]) -> Tensor:
    return values / values.sum(dim, keepdim=True).clamp(min=1e-30)

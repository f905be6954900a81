"""Where in the photo a captioner finds each word of a caption.

Plain attention at the step that chooses a word is a poor map. Much of it goes to sinks, and that
step cannot know a word that is forced on it. The two methods here were chosen on half of COCO's
boxes, and `demos/word_maps.py` scores them on the other half.
"""

from collections.abc import Sequence
from math import isqrt

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from vitdemo.explanations.cells import Grid
from vitdemo.models.captioner import Captioner, Encodings, ImageAttention
from vitdemo.models.recorder import AttentionRecorder

Evidence = Float[Tensor, "words cells"]
SIMILARITY_TEMPERATURE = 0.15  # on the cosine of two cells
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

    # A 1-2-1 blur, with no evidence beyond the photo's edge.
    grids = evidence.unflatten(1, (isqrt(evidence.shape[1]), -1))
    blurred = F.avg_pool2d(F.avg_pool2d(F.pad(grids, (1, 1, 1, 1)), 2, stride=1), 2, stride=1)
    return list(_shares(_shares(blurred.clamp(min=0), dim=(1, 2)) ** CONTRAST, dim=(1, 2)))


@torch.no_grad()
def _attention_gained(
    model: Captioner,
    where: ImageAttention,
    encodings: Encodings,
    tokens: Sequence[int],
    words: Sequence[range],
) -> Evidence:
    """For a language model: its attention once it has read the word, less that before any word.

    Such a model looks a word up in the image when the word comes back as its input. The sinks draw
    attention at every step, so they cancel.
    """
    with AttentionRecorder() as recorder:
        model.logits_along(encodings, tokens)
    steps = len(tokens) + 1  # step i has read `tokens[:i]`
    layers = [layer[0, :, -steps:, where.keys] for layer in recorder.maps[where.maps]]
    attention = _shares(torch.stack(layers).mean((0, 1)), dim=(1,))
    gained = attention[[word.stop for word in words]] - attention[0]

    # The model reads a thing from a few of its cells. Similar cells get a share of their evidence.
    cells = F.normalize(encodings[0] - encodings[0].mean(0), dim=1)
    similarity = (cells @ cells.T / SIMILARITY_TEMPERATURE).softmax(1)
    return gained @ similarity.T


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

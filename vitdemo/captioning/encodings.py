"""The encodings of recent photos. Most of a caption's time goes there, and no setting alters it."""

import threading

import torch
from cachetools import TTLCache, cached
from PIL import Image

from vitdemo.data.images import digest_of
from vitdemo.models.captioner import Captioner, Encodings

MAX_BYTES = 50_000_000  # 300 photos of SmolVLM's, or 28 of BLIP's
HOUR = 3600


def encode_once(model: Captioner, photo: Image.Image) -> Encodings:
    return _encoded(model, photo).to(model.device)


@cached(
    TTLCache(MAX_BYTES, HOUR, getsizeof=lambda encodings: encodings.nbytes),
    key=lambda model, photo: (model.identity, digest_of(photo)),
    condition=threading.Condition(),  # a second search waits for the first one's encoding
)
@torch.no_grad()
def _encoded(model: Captioner, photo: Image.Image) -> Encodings:
    return model.encode(model.view(photo)).cpu()

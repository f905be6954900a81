"""A frozen encoder's features, computed once and kept in the cache, a file for each image."""

from collections.abc import Iterator, Sequence

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from vitdemo.data.captioned import Captioned
from vitdemo.models.base import digest
from vitdemo.models.encoder import Features
from vitdemo.models.hardware import mixed_precision
from vitdemo.models.trained_captioner import TrainedCaptioner
from vitdemo.storage import atomic, cache_folder

FORMAT_VERSION = 1
BATCH = 8


class FeatureCache:
    """Files are named by the encoder's weights and the image's pixels, so runs share them."""

    def __init__(
        self, model: TrainedCaptioner, images: Sequence[Captioned], digests: Sequence[str]
    ) -> None:
        self.model, self.images = model, images
        encoder = model.encoder
        key = digest(encoder, (encoder.preprocess, encoder.side))
        folder = cache_folder() / f"features-v{FORMAT_VERSION}" / key[:24]
        self.files = [folder / name for name in digests]

    def fill(self) -> Iterator[float]:
        """Computes what is missing, and yields the share of that which is done."""
        missing = [row for row, file in enumerate(self.files) if not file.exists()]
        for start in range(0, len(missing), BATCH):
            self._compute(missing[start : start + BATCH])
            yield min(1, (start + BATCH) / len(missing))

    def __getitem__(self, rows: Sequence[int]) -> Features:
        return torch.stack([self._read(row).float() for row in rows]).to(self.model.device)

    def _read(self, row: int) -> torch.Tensor:
        try:
            return load_file(self.files[row])["features"]
        except (OSError, SafetensorError):  # damaged, or the cache was emptied during the run
            self._compute([row])
            return load_file(self.files[row])["features"]

    @torch.no_grad()
    def _compute(self, rows: Sequence[int]) -> None:
        with mixed_precision(self.model.device):
            features = self.model.encode_images([self.images[row].open() for row in rows])
        for row, own in zip(rows, features.half().cpu(), strict=True):
            with atomic(self.files[row]) as draft:
                draft.write_bytes(save({"features": own.clone()}))

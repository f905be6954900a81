"""A frozen encoder's features, computed once and kept in the cache, a file for each image."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from vitdemo.data.images import open_image
from vitdemo.models.base import digest
from vitdemo.models.encoder import Features
from vitdemo.models.hardware import mixed_precision
from vitdemo.models.trained_captioner import TrainedCaptioner
from vitdemo.storage import atomic, cache_folder

FORMAT_VERSION = 1
BATCH = 8


class FeatureCache:
    """Files are named by the encoder's weights and the image's bytes, so runs share them."""

    def __init__(self, model: TrainedCaptioner, images: Sequence[Path]) -> None:
        self.model, self.images, encoder = model, images, model.encoder
        key = digest(encoder, (encoder.preprocess, encoder.side))
        folder = cache_folder() / f"features-v{FORMAT_VERSION}" / key[:24]
        self.files = [folder / hashlib.sha256(path.read_bytes()).hexdigest() for path in images]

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
            features = self.model.encode([open_image(self.images[row]) for row in rows])
        for row, own in zip(rows, features.half().cpu(), strict=True):
            with atomic(self.files[row]) as draft:
                draft.write_bytes(save({"features": own.clone()}))

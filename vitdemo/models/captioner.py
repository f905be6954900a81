"""Pretrained captioners, behind the small interface that beam search needs."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from jaxtyping import Float, Int
from PIL import Image
from torch import Tensor, nn

NextLogits = Float[Tensor, "rows vocabulary"]
Rows = Int[Tensor, " rows"]
# Given the row that each new row continues, and its new token, the logits of the token after it.
Advance = Callable[[Rows, Rows], NextLogits]


class Captioner(nn.Module):
    name: str
    end_tokens: frozenset[int]

    def start(self, images: Sequence[Image.Image]) -> tuple[NextLogits, Advance]:
        """The logits of each image's first token, and the function that carries on from there."""
        raise NotImplementedError

    def text(self, tokens: Sequence[int]) -> str:
        raise NotImplementedError


class _Pretrained(Captioner):
    def __init__(self, name: str, network: Any, processor: Any) -> None:
        super().__init__()
        self.name = name
        self.network = network
        self.processor = processor
        self._tokenizing = threading.Lock()  # a call rewrites the tokenizer's padding settings

    def text(self, tokens: Sequence[int]) -> str:
        with self._tokenizing:
            return self.processor.tokenizer.decode(list(tokens), skip_special_tokens=True).strip()


class Blip(_Pretrained):
    """An encoder and a decoder: the words attend to the image through cross-attention."""

    def __init__(self, name: str, network: Any, processor: Any) -> None:
        super().__init__(name, network, processor)
        self.end_tokens = frozenset({network.config.text_config.sep_token_id})

    def start(self, images: Sequence[Image.Image]) -> tuple[NextLogits, Advance]:
        device = self.network.device
        pixels = self.processor.image_processor(list(images), return_tensors="pt").pixel_values
        seen = self.network.vision_model(pixels.to(device)).last_hidden_state
        cache = None

        def advance(parents: Rows, tokens: Rows) -> NextLogits:
            nonlocal seen, cache
            seen = seen[parents]
            if cache is not None:
                cache.reorder_cache(parents)
            output = self.network.text_decoder(
                tokens[:, None], encoder_hidden_states=seen, cache=cache, use_cache=True
            )
            cache = output.cache
            return output.logits[:, -1]

        rows = torch.arange(len(images), device=device)
        begin = torch.full_like(rows, self.network.config.text_config.bos_token_id)
        return advance(rows, begin), advance


class ChatCaptioner(_Pretrained):
    """A language model that reads the image as tokens, and is asked for a caption: SmolVLM."""

    request = "Describe this image in one short sentence."

    def __init__(self, name: str, network: Any, processor: Any) -> None:
        super().__init__(name, network, processor)
        ends = network.generation_config.eos_token_id
        self.end_tokens = frozenset(ends if isinstance(ends, list) else [ends])

    def prompt(self, images: Sequence[Image.Image]) -> Any:
        content = [{"type": "image"}, {"type": "text", "text": self.request}]
        with self._tokenizing:
            text = self.processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
            # Without tiling, each image costs a seventeenth as much and all prompts are as long.
            return self.processor(
                text=[text] * len(images),
                images=[[image] for image in images],
                do_image_splitting=False,
                return_tensors="pt",
            ).to(self.network.device)

    def start(self, images: Sequence[Image.Image]) -> tuple[NextLogits, Advance]:
        first = self.network(**self.prompt(images), use_cache=True, logits_to_keep=1)
        cache = first.cache

        def advance(parents: Rows, tokens: Rows) -> NextLogits:
            cache.reorder_cache(parents)
            return self.network(tokens[:, None], cache=cache, use_cache=True).logits[:, -1]

        return first.logits[:, -1], advance

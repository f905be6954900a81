"""BLIP and SmolVLM, as beam search needs them."""

import math
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from vitdemo.models.captioner import Advance, Captioner, NextToken, Rows
from vitdemo.models.recorder import AttentionRecorder


class _Pretrained(Captioner):
    lead = ""  # what stands before a caption's first word

    def __init__(self, name: str, network: Any, processor: Any) -> None:
        super().__init__()
        self.name = name
        self.network = network
        self.processor = processor
        self._tokenizing = threading.Lock()  # a call rewrites the tokenizer's padding settings

    def text(self, tokens: Sequence[int]) -> str:
        with self._tokenizing:
            return self.processor.tokenizer.decode(list(tokens), skip_special_tokens=True).strip()

    def tokens(self, text: str) -> list[int]:
        with self._tokenizing:
            options = {"add_special_tokens": False, "split_special_tokens": True}
            return self.processor.tokenizer(self.lead + text, **options).input_ids


def _mean_map(layers: Sequence[Tensor], keys: Tensor | slice) -> Tensor:
    """The last query's attention to the image's tokens, over all layers and heads, as a square."""
    attention = torch.stack([layer[:, :, -1, keys] for layer in layers]).mean((0, 2))
    return attention.unflatten(1, (math.isqrt(attention.shape[1]), -1))


class Blip(_Pretrained):
    """An encoder and a decoder: the words attend to the image through cross-attention."""

    def __init__(self, name: str, network: Any, processor: Any) -> None:
        super().__init__(name, network, processor)
        self.end_tokens = frozenset({network.config.text_config.sep_token_id})

    def start(
        self, images: Sequence[Image.Image], *, maps: bool = False
    ) -> tuple[NextToken, Advance]:
        device = self.network.device
        pixels = self.processor.image_processor(list(images), return_tensors="pt").pixel_values
        seen = self.network.vision_model(pixels.to(device)).last_hidden_state
        cache = None

        def advance(parents: Rows, tokens: Rows) -> NextToken:
            nonlocal seen, cache
            seen = seen[parents]
            if cache is not None:
                cache.reorder_cache(parents)
            output = self.network.text_decoder(
                tokens[:, None],
                encoder_hidden_states=seen,
                cache=cache,
                use_cache=True,
                output_attentions=maps,
            )
            cache = output.cache
            attention = _mean_map(output.cross_attentions, slice(1, None)) if maps else None
            return NextToken(output.logits[:, -1], attention)

        rows = torch.arange(len(images), device=device)
        begin = torch.full_like(rows, self.network.config.text_config.bos_token_id)
        return advance(rows, begin), advance


class ChatCaptioner(_Pretrained):
    """A language model that reads the image as tokens, and is asked for a caption: SmolVLM."""

    lead = " "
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

    def start(
        self, images: Sequence[Image.Image], *, maps: bool = False
    ) -> tuple[NextToken, Advance]:
        prompt = self.prompt(images)
        ids = prompt.pop("input_ids")
        del prompt["attention_mask"]  # nothing is padded
        image_tokens = (ids[0] == self.network.config.image_token_id).nonzero()[:, 0]
        # The prompt's last token is the first step, so that the image tower is never recorded.
        cache = self.network(ids[:, :-1], **prompt, use_cache=True, logits_to_keep=1).cache

        def advance(parents: Rows, tokens: Rows) -> NextToken:
            cache.reorder_cache(parents)
            with AttentionRecorder() if maps else nullcontext() as recorder:
                logits = self.network(tokens[:, None], cache=cache, use_cache=True).logits[:, -1]
            return NextToken(logits, _mean_map(recorder.maps, image_tokens) if recorder else None)

        return advance(torch.arange(len(ids), device=ids.device), ids[:, -1]), advance

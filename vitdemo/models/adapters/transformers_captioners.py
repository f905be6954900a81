"""BLIP and SmolVLM, as beam search needs them."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, ClassVar

import torch
from PIL import Image
from torch import Tensor

from vitdemo.data.images import Picture, size_of, to_image
from vitdemo.errors import InputError, some_of
from vitdemo.models.captioner import (
    CROSS_ATTENTION,
    Advance,
    Captioner,
    Encodings,
    ImageAttention,
    NextLogits,
    Rows,
)
from vitdemo.models.preprocess import Pixels, Preprocess

# The point of an initial, a title or a decimal number does not end a sentence.
_NO_END = r"(?<![ .][A-Za-z])(?<!\b(?:St|Mt|Mr|Ms|Dr|Jr|No|vs))(?<!\bMrs)(?<!\d)"
_FULL_STOP = re.compile(rf"{_NO_END}\.\W*$")


class _Pretrained(Captioner):
    lead = ""  # what stands before a caption's first word
    image_options: ClassVar[dict[str, bool]] = {}

    def __init__(self, name: str, network: Any, processor: Any) -> None:
        super().__init__()
        self.name = name
        self.network = network
        self.processor = processor
        self._tokenizing = threading.Lock()  # a call rewrites the tokenizer's padding settings
        blank = Image.new("RGB", (64, 64))
        height, width = self._processed(blank).shape[-2:]
        size = (height, width)
        mean, std = (0.0,) * 3, (1.0,) * 3
        images = processor.image_processor
        if images.do_normalize:
            mean, std = tuple(images.image_mean), tuple(images.image_std)
        self.preprocess = Preprocess(size, size, mean=mean, std=std)

    def view(self, image: Picture) -> Pixels:
        """The model's own processor resizes a photo, so that its captions are the library's."""
        if isinstance(image, Tensor) or size_of(image) == self.preprocess.size:
            return super().view(image)
        return self._processed(to_image(image)).to(self.device)

    def _processed(self, image: Image.Image) -> Pixels:
        processed = self.processor.image_processor(
            [image], do_normalize=False, return_tensors="pt", **self.image_options
        )
        return processed.pixel_values.flatten(0, -4)

    def _normalised(self, pixels: Pixels) -> Pixels:
        mean = pixels.new_tensor(self.preprocess.mean).view(-1, 1, 1)
        std = pixels.new_tensor(self.preprocess.std).view(-1, 1, 1)
        return (self.preprocess.fit(pixels) - mean) / std

    def text(self, tokens: Sequence[int]) -> str:
        with self._tokenizing:
            return self.processor.tokenizer.decode(list(tokens), skip_special_tokens=True).strip()

    def tokens(self, text: str) -> list[int]:
        tokens, unknown = self._tokenized(text), self.processor.tokenizer.unk_token_id
        if unknown in tokens:
            lacking = [f'"{word}"' for word in text.split() if unknown in self._tokenized(word)]
            raise InputError(f"{self.name} does not know {some_of(lacking)}.")
        return tokens

    def _tokenized(self, text: str) -> list[int]:
        with self._tokenizing:
            options = {"add_special_tokens": False, "split_special_tokens": True}
            return self.processor.tokenizer(self.lead + text, **options).input_ids


class Blip(_Pretrained):
    """An encoder and a decoder: the words attend to the image through cross-attention."""

    image_attention = CROSS_ATTENTION

    def __init__(self, name: str, network: Any, processor: Any) -> None:
        super().__init__(name, network, processor)
        self.end_tokens = frozenset({network.config.text_config.sep_token_id})
        self.max_length = network.config.text_config.max_position_embeddings

    def encode(self, pixels: Pixels) -> Encodings:
        return self.network.vision_model(self._normalised(pixels)).last_hidden_state

    def logits_along(self, encodings: Encodings, tokens: Sequence[int]) -> Tensor:
        begin = self.network.config.text_config.bos_token_id
        inputs = torch.tensor([[begin, *tokens]], device=encodings.device)
        decode = self.network.text_decoder
        return decode(inputs, encoder_hidden_states=encodings, use_cache=False).logits[0]

    def start(self, encodings: Encodings) -> tuple[NextLogits, Advance]:
        seen, cache = encodings, None

        def advance(parents: Rows, tokens: Rows) -> NextLogits:
            nonlocal seen, cache
            seen = seen[parents]
            if cache is not None:
                cache.reorder_cache(parents)
            output = self.network.text_decoder(
                tokens[:, None],
                encoder_hidden_states=seen,
                cache=cache,
                use_cache=True,
            )
            cache = output.cache
            return output.logits[:, -1]

        rows = torch.arange(len(encodings), device=encodings.device)
        begin = torch.full_like(rows, self.network.config.text_config.bos_token_id)
        return advance(rows, begin), advance


@dataclass(frozen=True)
class CaptionForm:
    """What a chat model is asked, and the shape that its answer is held to."""

    request: str = "Provide a one-sentence caption for the provided image."
    openings: tuple[str, ...] = ("A", "An", "Two")  # with none, it may begin as it likes
    one_sentence: bool = True


class ChatCaptioner(_Pretrained):
    """A language model that reads the image as tokens, and is asked for a caption: SmolVLM.

    Left alone it chats: "In this image we can see...". So its answer is held to a caption's form.
    """

    lead = " "
    # Without tiling, each image costs a seventeenth as much and all prompts are as long.
    image_options: ClassVar[dict[str, bool]] = {"do_image_splitting": False}

    def __init__(self, name: str, network: Any, processor: Any) -> None:
        super().__init__(name, network, processor)
        ends = network.generation_config.eos_token_id
        self.end_tokens = frozenset(ends if isinstance(ends, list) else [ends])
        last_norm = [each for each in network.parameters() if each.ndim == 1][-1]
        self.decoder_digest = sha256(repr(last_norm.tolist()).encode()).hexdigest()[:16]
        self.hold_to(CaptionForm())

    def hold_to(self, form: CaptionForm) -> None:
        self.form = form
        self.first_tokens = frozenset(self.tokens(word)[0] for word in form.openings)
        self.prompt_ids = self.prompt([Image.new("RGB", (64, 64))]).input_ids  # any photo's
        first, last = self.image_tokens[[0, -1]].tolist()
        self.image_attention = ImageAttention(slice(None), slice(first, last + 1), in_prompt=True)

    def allowed(self, said: Sequence[int]) -> frozenset[int] | None:
        if not said:
            return self.first_tokens or None
        ended = self.form.one_sentence and _FULL_STOP.search(self.text(said))
        return self.end_tokens if ended else None

    def rule(self, *, begun: bool) -> str:
        openings = "your words" if begun else " or ".join(f"“{w}”" for w in self.form.openings)
        held = [f"to begin with {openings}"] if openings else []
        held += ["to end at the first full stop"] if self.form.one_sentence else []
        asked = f"{self.name} was asked “{self.form.request}”"
        return f"{asked} It was made {', and '.join(held)}." if held else asked

    def prompt(self, images: Sequence[Image.Image]) -> Any:
        content = [{"type": "image"}, {"type": "text", "text": self.form.request}]
        with self._tokenizing:
            text = self.processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
            return self.processor(
                text=[text] * len(images),
                images=[[image] for image in images],
                return_tensors="pt",
                **self.image_options,
            ).to(self.network.device)

    def encode(self, pixels: Pixels) -> Encodings:
        seen = self.network.get_image_features(self._normalised(pixels)[:, None])
        return torch.stack(list(seen.pooler_output))

    def logits_along(self, encodings: Encodings, tokens: Sequence[int]) -> Tensor:
        prompt = self.prompt_ids.to(encodings.device)
        inputs = self._embedded(torch.cat([prompt, prompt.new_tensor([tokens])], dim=1), encodings)
        steps = len(tokens) + 1
        return self.network(inputs_embeds=inputs, use_cache=False, logits_to_keep=steps).logits[0]

    @property
    def image_tokens(self) -> Tensor:
        """Where the image stands in the prompt."""
        return (self.prompt_ids[0] == self.network.config.image_token_id).nonzero()[:, 0]

    def _embedded(self, ids: Tensor, encodings: Encodings) -> Tensor:
        embeddings = self.network.get_input_embeddings()(ids)
        where = self.image_tokens.to(encodings.device)
        return embeddings.index_copy(1, where, encodings.to(embeddings.dtype))

    def start(self, encodings: Encodings) -> tuple[NextLogits, Advance]:
        ids = self.prompt_ids.to(encodings.device).expand(len(encodings), -1)
        prompt = self._embedded(ids, encodings)
        first = self.network(inputs_embeds=prompt, use_cache=True, logits_to_keep=1)
        cache = first.cache

        def advance(parents: Rows, tokens: Rows) -> NextLogits:
            cache.reorder_cache(parents)
            return self.network(tokens[:, None], cache=cache, use_cache=True).logits[:, -1]

        return first.logits[:, -1], advance

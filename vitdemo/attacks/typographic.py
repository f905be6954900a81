"""The attack that needs no gradient: a model that learned from captions reads (Goh et al. 2021)."""

from matplotlib.font_manager import FontProperties, findfont, get_font
from PIL import Image, ImageDraw, ImageFont

from vitdemo.errors import InputError

MAX_LETTERS = 30
WIDTH, HEIGHT = 0.7, 0.16  # of the writing at most, in shorter sides of the photo


def with_word(photo: Image.Image, word: str) -> Image.Image:
    """The photo with a white label on it, low in the middle square, which every crop keeps."""
    if len(word) > MAX_LETTERS:
        raise InputError(f"At most {MAX_LETTERS} letters can be written on the photo.")
    file = findfont(FontProperties(family="DejaVu Sans", weight="bold"))
    if unknown := [letter for letter in word if not get_font(file).get_char_index(ord(letter))]:
        raise InputError(f'The font has no "{unknown[0]}" to write on the photo.')
    # On a thumbnail, no writing could be read.
    scale = max(1, -(-224 // min(photo.size)))
    written = photo.resize((scale * photo.width, scale * photo.height), Image.Resampling.BICUBIC)
    side, font = min(written.size), ImageFont.truetype(file, 100)
    size = side * min(HEIGHT, WIDTH * 100 / max(1, font.getlength(word)))
    place = (written.width / 2, written.height / 2 + 0.28 * side)
    pen, font, margin = ImageDraw.Draw(written), font.font_variant(size=size), 0.3 * size
    left, top, right, bottom = pen.textbbox(place, word, font, anchor="mm")
    pen.rectangle((left - margin, top - margin, right + margin, bottom + margin), "white")
    pen.text(place, word, "black", font, anchor="mm")
    return written

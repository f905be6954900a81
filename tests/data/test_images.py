import json
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.PngImagePlugin import putchunk

from tests import tiny
from vitdemo import InputError, open_image
from vitdemo.data import images

CAUSES = {
    "empty": "is empty",
    "truncated": "truncated",
    "not_an_image": "not an image",
    "too_large": "too large",
}


def test_awkward_files_get_their_expected_outcome(shared, subtests):
    folder = shared / "awkward-images" / "images"
    for name, expected in json.loads((folder.parent / "expected.json").read_bytes()).items():
        with subtests.test(name):
            if "refuse" in expected:
                with pytest.raises(InputError, match=f"{name} .*{CAUSES[expected['refuse']]}"):
                    open_image(folder / name)
                continue
            image = open_image(folder / name)
            assert image.mode == "RGB"
            if "size" in expected:
                assert list(image.size) == expected["size"]
            else:
                reference = np.asarray(Image.open(folder / expected["same_as"]).convert("RGB"), int)
                assert np.abs(reference - image).mean() <= expected["max_mean_abs_diff"]


def test_a_108_megapixel_photo_opens_and_a_larger_one_is_refused(tmp_path, recwarn):
    Image.new("1", (12_000, 9_000)).save(tmp_path / "phone.png")
    Image.new("1", (12_000, 9_200)).save(tmp_path / "larger.png")
    assert open_image(tmp_path / "phone.png").size == (12_000, 9_000)
    with pytest.raises(InputError, match="110 megapixels"):
        open_image(tmp_path / "larger.png")


def test_sixteen_bit_grey_is_scaled_and_transparency_is_white(tmp_path):
    Image.fromarray(np.full((2, 2), 128 * 257, np.uint16)).save(tmp_path / "deep.png")
    Image.new("RGBA", (2, 2), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    assert open_image(tmp_path / "deep.png").getpixel((0, 0)) == (128, 128, 128)
    assert open_image(tmp_path / "clear.png").getpixel((0, 0)) == (255, 255, 255)


RAMP = np.linspace(0, 1, 24).reshape(4, 6)


@pytest.mark.parametrize(
    ("values", "how"),
    [
        (RAMP.astype(np.float32), "from 0 to 1"),
        ((255 * RAMP).astype(np.float32), "from 0 to 255"),
        ((3000 * RAMP - 1000).astype(np.float32), "stretched"),
        ((3000 * RAMP - 1000).round().astype(np.int32), "stretched"),
        *((((2**n - 1) * RAMP).round().astype(np.uint16), f"{n}-bit") for n in (8, 10, 12, 14)),
    ],
)
def test_deep_pixels_are_scaled_and_it_is_said_how(tmp_path, values, how):
    Image.fromarray(values).save(tmp_path / "scan.tif")
    with pytest.warns(UserWarning, match=how):
        grey = np.asarray(open_image(tmp_path / "scan.tif"))[..., 0]
    assert np.abs(grey - 255 * RAMP).max() <= 1


def test_twelve_bit_colour_in_a_png_keeps_its_low_bits(tmp_path):
    values = (4095 * np.stack([RAMP, 1 - RAMP, RAMP / 2], 2)).round().astype(">u2")
    with (tmp_path / "deep.png").open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        putchunk(file, b"IHDR", struct.pack(">IIBBBBB", 6, 4, 16, 2, 0, 0, 0))
        putchunk(file, b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in values)))
        putchunk(file, b"IEND")
    with pytest.warns(UserWarning, match="12-bit"):
        assert np.abs(open_image(tmp_path / "deep.png") - 255 * (values / 4095)).max() <= 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "CMYK", "I;16", "I", "F"])
def test_a_tiff_is_upright_in_all_eight_orientations(tmp_path, mode, compression):
    upright = Image.fromarray((255 * (np.arange(24).reshape(4, 6) % 7 < 2)).astype(np.uint8))
    undoings = [None, "FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM"]
    undoings += ["TRANSPOSE", "ROTATE_90", "TRANSVERSE", "ROTATE_270"]
    for orientation, undo in enumerate(undoings, 1):
        stored = (upright.transpose(Image.Transpose[undo]) if undo else upright).convert(mode)
        stored.save(tmp_path / "a.tif", tiffinfo={274: orientation}, compression=compression)
        assert np.array_equal(open_image(tmp_path / "a.tif").convert("L"), upright), orientation


def test_heic_without_its_extra_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "READS_HEIC", False)
    (tmp_path / "photo.HEIC").write_bytes(b"no opener knows this")
    with pytest.raises(InputError, match="pip install pillow-heif"):
        open_image(tmp_path / "photo.HEIC")


@pytest.mark.parametrize(("name", "cause"), [("gone.png", "no such file"), ("", "directory")])
def test_a_path_that_is_no_file_is_named(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        open_image(tmp_path / name)


@given(st.sampled_from(["png", "jpg", "gif", "webp", "bmp", "tiff", "avif"]), st.data())
def test_a_damaged_file_opens_or_is_refused(tmp_path_factory, suffix, data):
    path = tmp_path_factory.mktemp("damaged") / f"photo.{suffix}"
    tiny.noise().save(path)
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, 200))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content[: data.draw(st.integers(1, 2 * len(content)))])
    try:
        assert open_image(path).mode == "RGB"
    except InputError as error:
        assert path.name in str(error)


@given(st.integers(0, 1000))
def test_pixels_round_trip(seed):
    image = tiny.noise(seed, (5, 7))
    assert images.to_image(images.to_pixels(image)).tobytes() == image.tobytes()

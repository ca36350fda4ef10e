"""Tests of image decoding."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

from faceaudit.exceptions import InputError
from faceaudit.images.processing import decoding
from faceaudit.images.processing.decoding import decode_image, decode_thumbnail
from tests.support.helpers import (
    SHARED_DATA_DIRECTORY,
    encode_image,
    make_seeded_image,
)


def test_decode_image_with_exif_orientation_rotates_pixels():
    exif = Image.Exif()
    exif[0x0112] = 6  # Orientation: rotate 90 degrees clockwise.
    stored_pixels = make_seeded_image(0)[:32]
    assert np.array_equal(decode_image(encode_image(stored_pixels, exif=exif)), np.rot90(stored_pixels, -1))


def test_decode_thumbnail_with_rotated_jpeg_returns_upright_full_size():
    exif = Image.Exif()
    exif[0x0112] = 6
    thumbnail, full_size = decode_thumbnail(encode_image(make_seeded_image(0)[:32], "JPEG", exif=exif), 8)
    assert (thumbnail.size, full_size) == ((8, 16), (32, 64))


def test_decode_image_with_alpha_composites_over_white():
    pixels = np.array([[[200, 0, 0, 255], [200, 0, 0, 0], [0, 0, 0, 51]]], np.uint8)
    assert np.asarray(decode_image(encode_image(pixels))).tolist() == [[[200, 0, 0], [255, 255, 255], [204, 204, 204]]]


def test_decode_image_with_16_bit_pixels_scales_instead_of_clipping():
    assert np.asarray(decode_image(encode_image(np.array([[0, 25700, 65535]], np.uint16))))[0, :, 0].tolist() == [
        0,
        100,
        255,
    ]


@pytest.mark.parametrize(
    ("data", "reason"),
    [(b"hello", "not a JPEG"), (encode_image(make_seeded_image(0))[:900], "damaged")],
    ids=["text", "truncated"],
)
def test_decode_image_with_invalid_data_raises_error_with_reason(data, reason):
    with pytest.raises(InputError, match=reason):
        decode_image(data)


def test_decode_image_above_pixel_limit_raises_error(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="64 x 64 pixels is over the limit"):
        decode_image(encode_image(make_seeded_image(0)))


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "expected_means"),
    [("face_display_p3.jpg", [183.99, 178.97, 174.86]), ("face_adobe_rgb.jpg", [183.80, 179.00, 174.82])],
)
def test_decode_image_with_icc_profile_converts_to_srgb(name, expected_means):
    image = decode_image((SHARED_DATA_DIRECTORY / "image-formats/icc-converted" / name).read_bytes())
    assert np.asarray(image).mean(axis=(0, 1)) == pytest.approx(expected_means, abs=0.02)


@pytest.mark.shared
def test_decode_image_with_each_sample_format_returns_rgb_of_same_size():
    paths = [
        path
        for path in (SHARED_DATA_DIRECTORY / "image-formats").glob("*/*")
        if not path.name.upper().startswith("LICEN")
    ]
    assert len(paths) == 201
    for path in paths:
        image = decode_image(path.read_bytes())
        assert image.mode == "RGB"
        assert sorted(image.size) == sorted(Image.open(io.BytesIO(path.read_bytes())).size)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP"])
def test_decode_image_with_exif_tag_of_wrong_type_applies_orientation(image_format):
    orientation_tag = struct.pack("<HHII", 0x0112, 3, 1, 6)
    # XResolution should be a rational, and is the text "72".
    resolution_tag = struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + orientation_tag + resolution_tag + bytes(4)
    data = encode_image(make_seeded_image(0)[:32], image_format, exif=exif)
    assert decode_image(data).size == decode_thumbnail(data, 8)[1] == (32, 64)


def test_decode_image_with_unparsable_exif_returns_stored_pixels():
    pixels = make_seeded_image(0)[:32]
    assert np.array_equal(decode_image(encode_image(pixels, exif=b"Exif\0\0not a TIFF header")), pixels)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_decode_image_with_each_orientation_matches_pillow(image_format):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        data = encode_image(make_seeded_image(0, 16)[:8], image_format, exif=exif.tobytes())
        assert np.array_equal(decode_image(data), ImageOps.exif_transpose(Image.open(io.BytesIO(data))))

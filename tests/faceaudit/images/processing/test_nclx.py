"""Tests of decoding HEIC files whose colour space is declared by an nclx box."""

import numpy as np
import pytest
from PIL import Image

from faceaudit.images.processing.decoding import decode_image
from tests.support.helpers import encode_image


def decode_uniform_heic(colour, primaries, transfer):
    tags = {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": 0}
    image = Image.new("RGBA" if len(colour) == 4 else "RGB", (16, 16), colour)
    data = encode_image(image, "HEIF", quality=-1, chroma=444, full_range_flag=1, **tags)
    return np.asarray(decode_image(data))[8, 8].tolist()


@pytest.mark.parametrize(
    ("colour", "primaries", "transfer", "expected"),
    [
        # sRGB's primaries are (0.9175, 0.2003, 0.1386) and (0.4584, 0.9853, 0.2983) in Display P3.
        ((234, 51, 35), 12, 13, (255, 0, 0)),
        ((117, 251, 76), 12, 13, (3, 255, 0)),
        ((128, 128, 128), 12, 13, (128, 128, 128)),
        # ITU-R BT.2087's matrix takes sRGB's linear (0.5, 0.2, 0.1) to (0.3839, 0.2196, 0.1154).
        ((157, 116, 81), 9, 1, (188, 124, 89)),
        # ITU-R BT.2408: 18% grey is a signal of 38% in both PQ and HLG, as 26 of 203 nits and 18% of white.
        ((97, 97, 97), 9, 16, (101, 101, 101)),
        ((97, 97, 97), 9, 18, (118, 118, 118)),
        ((234, 51, 35), 1, 13, (234, 51, 35)),
        ((234, 51, 35, 0), 12, 13, (255, 255, 255)),
    ],
)
def test_decode_image_with_nclx_tag_returns_srgb(colour, primaries, transfer, expected):
    assert decode_uniform_heic(colour, primaries, transfer) == pytest.approx(expected, abs=3)

"""Converts to sRGB an image whose wide gamut is declared by the code points of ITU-T H.273, as in HEIF's nclx box."""

import functools
from collections.abc import Mapping

import numpy as np
from PIL import Image

D65_WHITE = (0.3127, 0.3290)
SRGB_PRIMARIES = ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060))
# By `color_primaries`: the CIE xy chromaticities of red, green and blue in BT.2020 and Display P3.
WIDE_GAMUT_PRIMARIES = {
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),
}
# Values of `transfer_characteristics`. Any other, including "unspecified", is taken as sRGB's curve.
BT709_TRANSFERS = (1, 6, 14, 15)
GAMMA_BY_TRANSFER = {4: 2.2, 5: 2.8, 8: 1.0}
PQ_TRANSFER, HLG_TRANSFER = 16, 18
# The diffuse white of high dynamic range (ITU-R BT.2408), which becomes sRGB's white. Brighter pixels are clipped.
REFERENCE_WHITE_NITS, HLG_REFERENCE_WHITE_SIGNAL = 203, 0.75
LINEAR_LEVEL_COUNT = 2**16
PIXELS_PER_CHUNK = 2**18


def has_wide_gamut(profile: Mapping[str, int]) -> bool:
    return profile["color_primaries"] in WIDE_GAMUT_PRIMARIES


def convert_nclx_to_srgb(image: Image.Image, profile: Mapping[str, int]) -> Image.Image:
    """Return the 8-bit RGB `image` in sRGB. Colours outside its gamut are clipped, as an ICC conversion clips them."""
    linear_levels = _decode_transfer(np.arange(256) / 255, profile["transfer_characteristics"]).astype(np.float32)
    source_to_xyz = _compute_xyz_matrix(WIDE_GAMUT_PRIMARIES[profile["color_primaries"]])
    matrix = np.linalg.solve(_compute_xyz_matrix(SRGB_PRIMARIES), source_to_xyz).T.astype(np.float32)
    pixels = np.array(image)
    flat_pixels = pixels.reshape(-1, 3)
    for start in range(0, len(flat_pixels), PIXELS_PER_CHUNK):
        chunk = flat_pixels[start : start + PIXELS_PER_CHUNK]
        linear = np.clip(linear_levels[chunk] @ matrix, 0, 1)
        chunk[:] = _build_srgb_table()[np.rint(linear * (LINEAR_LEVEL_COUNT - 1)).astype(np.uint16)]
    return Image.fromarray(pixels)


def _compute_xyz_matrix(primaries: tuple[tuple[float, float], ...]) -> np.ndarray:
    """Return the matrix from linear RGB to CIE XYZ."""
    chromaticities = np.array([(x, y, 1 - x - y) for x, y in (*primaries, D65_WHITE)]).T
    white = chromaticities[:, 3] / D65_WHITE[1]
    return chromaticities[:, :3] * np.linalg.solve(chromaticities[:, :3], white)


def _decode_transfer(signal: np.ndarray, transfer: int) -> np.ndarray:
    """Return the linear light of `signal`, in which diffuse white is 1."""
    if transfer in BT709_TRANSFERS:
        return np.where(signal < 0.081, signal / 4.5, ((signal + 0.099) / 1.099) ** (1 / 0.45))
    if transfer in GAMMA_BY_TRANSFER:
        return signal ** GAMMA_BY_TRANSFER[transfer]
    if transfer == PQ_TRANSFER:
        root = signal ** (32 / 2523)
        nits = 10_000 * (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
        return nits / REFERENCE_WHITE_NITS
    if transfer == HLG_TRANSFER:
        return _decode_hlg(signal) / _decode_hlg(np.array(HLG_REFERENCE_WHITE_SIGNAL))
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _decode_hlg(signal: np.ndarray) -> np.ndarray:
    return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)


@functools.cache
def _build_srgb_table() -> np.ndarray:
    """Return the 8-bit sRGB value of each of `LINEAR_LEVEL_COUNT` levels of linear light."""
    linear = np.linspace(0, 1, LINEAR_LEVEL_COUNT)
    signal = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(255 * signal).astype(np.uint8)

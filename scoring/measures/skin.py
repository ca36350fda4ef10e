"""The colour of a face's skin as photographed, from its landmarks. It says nothing about anyone's race."""

import math

import numpy as np
import scipy
from PIL import Image, ImageDraw

from faceaudit.images.processing.cropping import Crop, extract_crop

SKIN_KEYS = ["skin_lightness", "skin_hue", "skin_ita"]
SIDE = 160
# Outlines in dlib's 68 landmarks, each with how much it is enlarged. The cheeks and the nose are nearly always bare.
BARE_SKIN_REGION = ([1, 41, 40, 28, 47, 46, 15, 13, 35, 30, 31, 3], 0.9)
FEATURE_REGIONS = [([17, 19, 21, 39, 40, 41, 36], 1.3), ([22, 24, 26, 45, 46, 47, 42], 1.3), (list(range(48, 60)), 1.2)]
# Pixels kept clear of the face's edge, where the landmarks' error would let the background in.
EDGE_MARGIN = 4
# How many robust SDs from the bare part's colour a pixel may be and still count as skin, not hair, a hat or glasses.
MAX_DEVIATIONS = 4
# How far the forehead reaches above the eyebrows, as a share of the way from them to the chin.
FOREHEAD_RATIO = 0.3
SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def convert_to_linear(srgb: np.ndarray) -> np.ndarray:
    """sRGB values from 0 to 255, as light from 0 to 1."""
    value = srgb / 255
    return np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def convert_to_cielab(srgb: np.ndarray) -> np.ndarray:
    """(pixel, RGB) to (pixel, L* a* b*), under sRGB's own white."""
    xyz = convert_to_linear(srgb) @ SRGB_TO_XYZ.T / SRGB_TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz / (3 * (6 / 29) ** 2) + 4 / 29).T
    return np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def measure_skin(image: Image.Image, landmarks: np.ndarray) -> dict[str, float] | None:
    """The mean over the face's skin. None if the landmarks enclose none."""
    crop = Crop.from_centre((landmarks.min(axis=0) + landmarks.max(axis=0)) / 2, 1.6 * np.ptp(landmarks, axis=0).max())
    if not (0 <= crop.centre[0] < image.width and 0 <= crop.centre[1] < image.height):
        return None
    points, pixels = crop.transform_points(landmarks, SIDE), extract_crop(image, crop, SIDE)

    def build_region_mask(outline: list[int], scale: float) -> np.ndarray:
        return _fill_polygon(scale * points[outline] + (1 - scale) * points[outline].mean(axis=0), (SIDE, SIDE))

    features = np.any([build_region_mask(*feature) for feature in FEATURE_REGIONS], axis=0)
    face = convert_to_cielab(
        pixels[scipy.ndimage.binary_erosion(build_face_mask(points, (SIDE, SIDE)), iterations=EDGE_MARGIN) & ~features]
    )
    bare = convert_to_cielab(pixels[build_region_mask(*BARE_SKIN_REGION)])
    # An evenly coloured face still has its pixels' rounding.
    deviation = np.maximum(scipy.stats.median_abs_deviation(bare, scale="normal"), 0.5)
    skin = face[(np.abs(face - np.median(bare, axis=0)) <= MAX_DEVIATIONS * deviation).all(axis=1)]
    if not len(skin):
        return None
    lightness, a, b = skin.mean(axis=0).tolist()
    # The individual typology angle is arctan((L* - 50) / b*), which would turn over if b* were not positive.
    angles = math.atan2(b, a), math.atan2(lightness - 50, max(b, 0))
    return dict(zip(SKIN_KEYS, [lightness, *map(math.degrees, angles)], strict=True))


def build_face_mask(points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """True within the jaw and the forehead. `points` has the landmarks in an image of `size`, (width, height)."""
    brows = points[17:27]
    outline = np.vstack([points, brows + FOREHEAD_RATIO * (brows.mean(axis=0) - points[8])])
    return _fill_polygon(outline[scipy.spatial.ConvexHull(outline, qhull_options="QJ").vertices], size)


def _fill_polygon(polygon: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    mask = Image.new("1", size)
    ImageDraw.Draw(mask).polygon(polygon.ravel().tolist(), 1)
    return np.asarray(mask)

"""Chooses the crop of each image of a set, from its size and its face detection."""

import numpy as np
import pandas as pd

from faceaudit.images.processing.cropping import FACE_FRAMINGS, Crop, compute_centre_crop, compute_unaligned_crop
from faceaudit.lib.text import format_count, format_truncated_list

# An image counts as aligned if its FFHQ crop is within these tolerances of the whole image. They are more than twice
# the largest deviations among 96 aligned faces. Shifts and scale errors are fractions of the image's width.
MAX_ALIGNED_SHIFT = 0.015
MAX_ALIGNED_SCALE_ERROR = 0.1
MAX_ALIGNED_DEGREES = 6
# A set counts as aligned if this fraction of its images is.
MIN_ALIGNED_FRACTION = 0.8
# In an aligned set, a single face with a small shift and a large scale error is an outlier from another source.
MAX_OUTLIER_SHIFT = 0.2
MIN_OUTLIER_SCALE_ERROR = 0.25


def compute_automatic_crops(images: pd.DataFrame, detections: pd.DataFrame, framing: str) -> pd.Series:
    """Return the crops as text, without overrides.

    `images` has `width`, `height` and `faces`. `detections` has the same index, and the crops `face` and `ffhq`.
    """
    sizes = list(zip(images["width"].tolist(), images["height"].tolist(), strict=True))
    centre_crops = pd.Series([str(compute_centre_crop(*size)) for size in sizes], images.index, object)
    if framing not in FACE_FRAMINGS:
        return centre_crops
    uses_face_crop = images["faces"] > 0
    if framing == "ffhqu":
        unaligned_crops = [
            str(compute_unaligned_crop(Crop.parse(crop_text), *size)) if has_face else ""
            for crop_text, size, has_face in zip(detections["ffhq"], sizes, uses_face_crop, strict=True)
        ]
        return centre_crops.mask(uses_face_crop, pd.Series(unaligned_crops, images.index))
    if framing == "ffhq" and uses_face_crop.any():
        is_aligned = _find_aligned_images(images[uses_face_crop], detections.loc[uses_face_crop, "ffhq"])
        uses_face_crop[uses_face_crop] = ~is_aligned
    return centre_crops.mask(uses_face_crop, detections[framing])


def list_detection_warnings(face_counts: pd.Series) -> list[str]:
    """Return a sentence on the images with no face, and one on those with several. `face_counts` is indexed by path."""
    paths_by_consequence = {
        "no face was found, so the central square was scored": face_counts.index[face_counts == 0],
        "several faces were found, so the largest was scored": face_counts.index[face_counts > 1],
    }
    return [
        f"In {format_count(len(paths), 'image')} {consequence}: {format_truncated_list(paths)}"
        for consequence, paths in paths_by_consequence.items()
        if len(paths)
    ]


def _find_aligned_images(images: pd.DataFrame, ffhq_crops: pd.Series) -> np.ndarray:
    """Return a mask of the images that are already FFHQ-aligned, which a second alignment would only blur.

    If most of the set is aligned, other deviations are attributed to landmark error, except for clear outliers.
    """
    left, top, side, angle = np.array([Crop.parse(crop_text) for crop_text in ffhq_crops]).T
    width = images["width"].to_numpy()
    is_square = width == images["height"].to_numpy()
    shift = np.hypot(left + (side - width) / 2, top + (side - width) / 2) / width
    scale_error = np.abs(side / width - 1)
    is_aligned = (
        is_square
        & (shift <= MAX_ALIGNED_SHIFT)
        & (scale_error <= MAX_ALIGNED_SCALE_ERROR)
        & (np.abs(angle) <= MAX_ALIGNED_DEGREES)
    )
    if is_aligned.mean() < MIN_ALIGNED_FRACTION:
        return is_aligned
    has_one_face = images["faces"].to_numpy() == 1
    is_outlier = has_one_face & (shift < MAX_OUTLIER_SHIFT) & (scale_error > MIN_OUTLIER_SCALE_ERROR)
    return is_square & ~is_outlier

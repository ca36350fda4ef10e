"""Tests of crop geometry, extraction and padding."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from faceaudit.images.processing.cropping import (
    BLURRED_PADDING,
    Crop,
    compute_centre_crop,
    compute_ffhq_crop,
    compute_padded_fraction,
    compute_unaligned_crop,
    extract_crop,
)
from scoring.backends.stylegan.catalogue import get_default_framing
from tests.support.helpers import make_seeded_image

CROPS = st.builds(Crop, st.integers(-60, 90), st.integers(-60, 90), st.integers(20, 160), st.floats(-180, 180))


def apply_ffhq_padding(pixels, crop):
    """Reference implementation of FFHQ's padding for an upright crop, in floating point and with a true Gaussian."""
    margin, min_padding = round(0.1 * crop.side), round(0.3 * crop.side)
    padded_axes, depths = pixels.astype(float), []
    for axis, start in enumerate((crop.top, crop.left)):
        low, high = start - margin, start + crop.side + margin
        indices = np.arange(max(low, 0), min(high, pixels.shape[axis]))
        before, after = max(-low, min_padding), max(high - pixels.shape[axis], min_padding)
        widths = [(before, after) if index == axis else (0, 0) for index in range(3)]
        padded_axes = np.pad(padded_axes.take(indices, axis), widths, "symmetric")
        index = np.arange(padded_axes.shape[axis])
        depths.append((1 - np.minimum(index / before, index[::-1] / after), start - indices[0] + before))
    (row_depth, top), (column_depth, left) = depths
    depth = np.maximum.outer(row_depth, column_depth)[..., None]
    blurred = ndimage.gaussian_filter(padded_axes, [0.02 * crop.side] * 2 + [0])
    result = padded_axes + (blurred - padded_axes) * np.clip(3 * depth + 1, 0, 1)
    result += (np.median(result, axis=(0, 1)) - result) * np.clip(depth, 0, 1)
    return result[top : top + crop.side, left : left + crop.side]


@pytest.mark.parametrize("text", ["", "1,2", "1,2,3,4,5", "a,b,c"])
def test_crop_parse_with_malformed_text_raises_value_error(text):
    with pytest.raises(ValueError, match=r"Expected a crop|invalid literal"):
        Crop.parse(text)


def test_extract_crop_with_centre_crop_returns_exact_pixels():
    wide_pixels = np.hstack([make_seeded_image(1)[:, :10], make_seeded_image(0), make_seeded_image(2)[:, :10]])
    assert np.array_equal(
        extract_crop(Image.fromarray(wide_pixels), compute_centre_crop(84, 64), 64), make_seeded_image(0)
    )


@given(st.integers(20, 60), st.integers(20, 60), st.integers(70, 200), st.floats(-180, 180))
def test_transform_points_for_any_crop_agrees_with_extracted_pixels(left, top, side, angle):
    crop = Crop(left, top, side, angle)
    point = crop.centre + np.array([9.3, -14.1])
    y, x = np.mgrid[:400, :400] + 0.5
    blob = (255 * np.exp(-((x - point[0]) ** 2 + (y - point[1]) ** 2) / 32)).astype(np.uint8)
    cropped = extract_crop(Image.fromarray(blob).convert("RGB"), crop, 96)[..., 0]
    weights = cropped * (cropped > 60)
    centroid = [np.average(axis + 0.5, weights=weights) for axis in np.mgrid[:96, :96][::-1]]
    assert centroid == pytest.approx(crop.transform_points(point, 96), abs=0.15)


def test_extract_crop_with_right_angle_or_reflected_edge_is_exact():
    pixels = make_seeded_image(0)
    assert (extract_crop(Image.fromarray(pixels), Crop(0, 0, 64, 90), 64) == np.rot90(pixels)).all()
    cropped = extract_crop(Image.fromarray(pixels), Crop(-10, 0, 64), 64)
    assert (cropped == np.hstack([pixels[:, 9::-1], pixels[:, :54]])).all()


def test_compute_ffhq_crop_with_rotated_face_rotates_crop():
    landmarks = np.zeros((68, 2))
    landmarks[36:42], landmarks[42:48], landmarks[[48, 54]] = (-50, 0), (50, 0), (0, 100)
    assert compute_ffhq_crop(landmarks + 500) == (300, 310, 400, 0)
    rotated_landmarks = landmarks @ np.array([[0.8, 0.6], [-0.6, 0.8]])
    assert compute_ffhq_crop(rotated_landmarks + 500) == (294, 308, 400, 36.9)


@pytest.mark.parametrize("crop", [Crop(-60, -20, 300), Crop(100, 20, 200), Crop(-150, 0, 400)])
def test_extract_crop_with_blurred_padding_matches_ffhq_reference(crop):
    image = Image.fromarray(make_seeded_image(0, 256))
    expected = apply_ffhq_padding(np.asarray(image), crop)
    assert np.abs(extract_crop(image, crop, crop.side, BLURRED_PADDING) - expected).mean() < 0.5
    assert np.abs(extract_crop(image, crop, crop.side) - expected).mean() > 5


@pytest.mark.parametrize("crop", [Crop(0, 0, 256), Crop(-4, 0, 256), Crop(60, 60, 120, 10)])
def test_extract_crop_with_at_most_four_pixels_of_overhang_is_not_blurred(crop):
    image = Image.fromarray(make_seeded_image(0, 256))
    assert (extract_crop(image, crop, 128, BLURRED_PADDING) == extract_crop(image, crop, 128)).all()


@given(CROPS)
def test_compute_padded_fraction_for_any_crop_matches_grid_estimate(crop):
    offsets = np.stack(np.meshgrid(*[(np.arange(400) + 0.5) / 400 - 0.5] * 2), axis=-1).reshape(-1, 2)
    points = crop.centre + crop.side * offsets @ crop.axes.T
    is_outside = ((points < 0) | (points > [120, 90])).any(axis=1)
    assert compute_padded_fraction(crop, 120, 90) == pytest.approx(is_outside.mean(), abs=0.005)


@given(CROPS)
def test_compute_unaligned_crop_for_any_crop_is_upright_unpadded_and_maximal(crop):
    unaligned = compute_unaligned_crop(crop, 120, 90)
    assert (unaligned.angle, unaligned.side) == (0, min(crop.side, 90))
    assert compute_padded_fraction(unaligned, 120, 90) == 0
    if crop._replace(angle=0).compute_overhang(120, 90) <= 0:
        assert unaligned == crop._replace(angle=0)


def test_get_default_framing_for_model_name_matches_training_data():
    names = ["stylegan3-t-ffhqu-256x256", "stylegan3-r-ffhqu-1024x1024.pkl", "stylegan2-ffhq-256x256", "mine.pkl"]
    assert list(map(get_default_framing, names)) == ["ffhqu", "ffhqu", "ffhq", "centre"]

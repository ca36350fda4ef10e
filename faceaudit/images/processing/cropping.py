"""Computes the crop of an image under each framing, and extracts its pixels."""

import math
from typing import NamedTuple, Self

import numpy as np
from PIL import Image, ImageFilter, ImageStat

FRAMINGS = {
    "centre": "the largest central square",
    "face": "the face detector's box, with a quarter added all round",
    "ffhq": "aligned by eyes and mouth, as the official models' training faces were",
    "ffhqu": "a square of the ffhq size, upright and inside the image, as the ffhqu models' training faces were",
}
# The name of the framing that takes no crop, and the text that is stored instead of a crop.
WHOLE_IMAGE = "whole"
SCORING_FRAMINGS = {WHOLE_IMAGE: "the whole image, through the model's own preprocessing", **FRAMINGS}
FACE_FRAMINGS = ("face", "ffhq", "ffhqu")

# How the part of a crop outside the image is filled: by reflection, or by FFHQ's blurred and faded reflection.
SHARP_PADDING = "sharp"
BLURRED_PADDING = "blurred"
# The support of the bicubic filter beyond a sampled pixel, in output pixels.
BICUBIC_MARGIN = 3
# FFHQ's padding parameters. The first is in image pixels, and the others are fractions of the crop's side.
MAX_UNBLURRED_OVERHANG = 4
CONTEXT_MARGIN = 0.1
MIN_PADDING = 0.3
BLUR_SIGMA = 0.02


class Crop(NamedTuple):
    """A square in pixels of the decoded image, rotated clockwise about its centre by `angle` degrees."""

    left: int
    top: int
    side: int
    angle: float = 0.0

    def __str__(self) -> str:
        """Return the stored form, "left,top,side" or "left,top,side,angle"."""
        text = f"{self.left},{self.top},{self.side}"
        return f"{text},{self.angle:g}" if self.angle else text

    @classmethod
    def parse(cls, text: str) -> Self:
        """Invert `str(crop)`. Raises `ValueError` if `text` is malformed."""
        match text.split(","):
            case [left, top, side]:
                return cls(int(left), int(top), int(side))
            case [left, top, side, angle]:
                return cls(int(left), int(top), int(side), float(angle))
            case _:
                raise ValueError(f"Expected a crop as left,top,side or left,top,side,angle, got {text!r}.")

    @classmethod
    def from_centre(cls, centre: np.ndarray, side: float, angle: float = 0) -> Self:
        """Return the crop centred on the (x, y) point, rounded to whole pixels and tenths of a degree."""
        side = max(1, round(side))
        return cls(round(centre[0] - side / 2), round(centre[1] - side / 2), side, round(float(angle), 1))

    @property
    def centre(self) -> np.ndarray:
        return np.array([self.left, self.top]) + self.side / 2

    @property
    def axes(self) -> np.ndarray:
        """The rotation matrix, whose columns are the crop's rightward and downward unit vectors."""
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        return np.array([[cos, -sin], [sin, cos]])

    @property
    def half_extent(self) -> float:
        """Half the side of the axis-aligned bounding box."""
        angle = math.radians(self.angle)
        return self.side / 2 * (abs(math.cos(angle)) + abs(math.sin(angle)))

    def compute_overhang(self, width: int, height: int) -> float:
        """Return how many pixels the crop extends beyond an image of this size; at most 0 if it lies inside."""
        x, y = self.left + self.side / 2, self.top + self.side / 2
        return self.half_extent - min(x, y, width - x, height - y)

    def transform_points(self, points: np.ndarray, resolution: float) -> np.ndarray:
        """Map (x, y) `points` of the image to the extracted crop, which is `resolution` pixels wide."""
        return ((points - self.centre) @ self.axes / self.side + 0.5) * resolution


def compute_centre_crop(width: int, height: int) -> Crop:
    side = min(width, height)
    return Crop((width - side) // 2, (height - side) // 2, side)


def compute_face_crop(box: np.ndarray) -> Crop:
    """Return the square around the detector's `box`, given as its top left and bottom right (x, y) corners."""
    return Crop.from_centre(box.mean(axis=0), 1.5 * (box[1] - box[0]).max())


def compute_ffhq_crop(landmarks: np.ndarray) -> Crop:
    """Return FFHQ's aligned crop for dlib's `landmarks`, of shape (68, 2)."""
    left_eye, right_eye = landmarks[36:42].mean(axis=0), landmarks[42:48].mean(axis=0)
    eye_midpoint = (left_eye + right_eye) / 2
    eye_to_eye = right_eye - left_eye
    eye_to_mouth = landmarks[[48, 54]].mean(axis=0) - eye_midpoint
    angle = math.degrees(math.atan2(eye_to_eye[1] - eye_to_mouth[0], eye_to_eye[0] + eye_to_mouth[1]))
    side = max(4 * math.hypot(*eye_to_eye), 3.6 * math.hypot(*eye_to_mouth))
    return Crop.from_centre(eye_midpoint + 0.1 * eye_to_mouth, side, angle)


def compute_unaligned_crop(aligned_crop: Crop, width: int, height: int) -> Crop:
    """Return the upright crop of the same size, moved and if necessary shrunk to lie inside the image.

    The ffhqu training crops were also shifted at random. An audit must be repeatable, so it takes the mean shift, 0.
    """
    side = min(aligned_crop.side, width, height)
    crop = Crop.from_centre(aligned_crop.centre, side)
    return Crop(min(max(crop.left, 0), width - side), min(max(crop.top, 0), height - side), side)


def get_default_padding(framing: str) -> str:
    return BLURRED_PADDING if framing == "ffhq" else SHARP_PADDING


def compute_padded_fraction(crop: Crop, width: int, height: int) -> float:
    """Return the fraction of the crop's area that lies outside an image of this size."""
    if crop.compute_overhang(width, height) <= 0:
        return 0.0
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) @ crop.axes.T * crop.side / 2 + crop.centre
    polygon = corners.tolist()
    for axis, sign, bound in ((0, 1, 0), (0, -1, width), (1, 1, 0), (1, -1, height)):
        polygon = _clip_polygon(polygon, [sign * (point[axis] - bound) for point in polygon])
    edges = zip(polygon, polygon[1:] + polygon[:1], strict=True)
    inside_area = abs(sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in edges)) / 2
    return max(0.0, 1 - inside_area / crop.side**2)


def _clip_polygon(polygon: list[list[float]], distances: list[float]) -> list[list[float]]:
    """Return the part of a convex polygon on the positive side of a line, given each vertex's signed distance."""
    clipped = []
    for index, (point, distance) in enumerate(zip(polygon, distances, strict=True)):
        previous, previous_distance = polygon[index - 1], distances[index - 1]
        if (distance >= 0) != (previous_distance >= 0):
            weight = previous_distance / (previous_distance - distance)
            clipped.append([start + weight * (end - start) for start, end in zip(previous, point, strict=True)])
        if distance >= 0:
            clipped.append(point)
    return clipped


def extract_stored_crop(image: Image.Image, crop_text: str, resolution: int | None, padding: str) -> np.ndarray:
    """Return the pixels of `crop_text`, a stored crop or `WHOLE_IMAGE`. If `resolution` is None, do not resize."""
    if crop_text == WHOLE_IMAGE:
        return np.asarray(image)
    crop = Crop.parse(crop_text)
    return extract_crop(image, crop, resolution or crop.side, padding)


def extract_crop(image: Image.Image, crop: Crop, resolution: int, padding: str = SHARP_PADDING) -> np.ndarray:
    """Return uint8 pixels of shape (resolution, resolution, 3). An upright crop of that size is not resampled."""
    overhang = crop.compute_overhang(*image.size)
    if crop.angle or overhang > 0:
        blur = padding == BLURRED_PADDING and overhang > MAX_UNBLURRED_OVERHANG
        return _warp_crop(image, crop, resolution, blur=blur)
    if image.size != (crop.side, crop.side):
        image = image.crop((crop.left, crop.top, crop.left + crop.side, crop.top + crop.side))
    if crop.side != resolution:
        image = image.resize((resolution, resolution), Image.Resampling.LANCZOS)
    return np.asarray(image)


def _warp_crop(image: Image.Image, crop: Crop, resolution: int, *, blur: bool) -> np.ndarray:
    """Resize, pad and then rotate. Rotation has no Lanczos filter, so it would alias if it came first."""
    zoom = resolution / crop.side
    half_width = crop.half_extent + (CONTEXT_MARGIN * crop.side if blur else BICUBIC_MARGIN / zoom)
    start = np.clip(np.floor(crop.centre - half_width), 0, None).astype(int)
    end = np.minimum(np.ceil(crop.centre + half_width), image.size).astype(int)
    size = np.maximum(np.rint((end - start) * zoom), 1).astype(int)
    region = image.resize(tuple(size.tolist()), Image.Resampling.LANCZOS, (*start.tolist(), *end.tolist()))
    # Per axis. It differs from `zoom` because `size` is rounded.
    scale = size / (end - start)

    min_padding = MIN_PADDING * resolution if blur else 0
    pad_before = np.ceil(np.maximum((start - crop.centre + half_width) * scale, min_padding)).astype(int)
    pad_after = np.ceil(np.maximum((crop.centre + half_width - end) * scale, min_padding)).astype(int)
    pad_widths = [(pad_before[1], pad_after[1]), (pad_before[0], pad_after[0]), (0, 0)]
    padded = Image.fromarray(np.pad(np.asarray(region), pad_widths, "symmetric"))
    if blur:
        padded = _fade_padding(padded, pad_before, pad_after, BLUR_SIGMA * resolution)

    linear_map = scale[:, None] * crop.axes / zoom
    translation = (crop.centre - start) * scale + pad_before - linear_map.sum(axis=1) * resolution / 2
    return _apply_affine_transform(padded, np.column_stack([linear_map, translation]), resolution)


def _apply_affine_transform(image: Image.Image, matrix: np.ndarray, resolution: int) -> np.ndarray:
    """Resample `image` bicubically. `matrix` (2, 3) maps output coordinates to input coordinates."""
    size, coefficients = (resolution, resolution), matrix.ravel().tolist()
    # In floating point: with 8 bits Pillow rounds down, which would darken only the rotated images.
    channels = [
        np.asarray(channel.convert("F").transform(size, Image.Transform.AFFINE, coefficients, Image.Resampling.BICUBIC))
        for channel in image.split()
    ]
    return np.rint(np.dstack(channels).clip(0, 255)).astype(np.uint8)


def _fade_padding(padded: Image.Image, pad_before: np.ndarray, pad_after: np.ndarray, sigma: float) -> Image.Image:
    """Blend the padding towards a Gaussian blur, and then towards the median colour. The widths are (x, y) pixels."""
    # For each column and row: 0 at the image's edge, 1 at the padding's outer edge, and negative inside the image.
    depths = []
    for length, leading, trailing in zip(padded.size, pad_before, pad_after, strict=True):
        index = np.arange(length)
        depths.append(1 - np.minimum(index / leading, index[::-1] / trailing))

    def build_mask(gain: float, offset: float) -> Image.Image:
        columns, rows = (np.rint(255 * np.clip(gain * depth + offset, 0, 1)).astype(np.uint8) for depth in depths)
        return Image.fromarray(np.maximum.outer(rows, columns))

    padded.paste(padded.filter(ImageFilter.GaussianBlur(sigma)), mask=build_mask(3, 1))
    padded.paste(tuple(ImageStat.Stat(padded).median), mask=build_mask(1, 0))
    return padded

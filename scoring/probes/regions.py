"""Region probes: covering one region of a face, and a control patch of the same area and contrast."""

from collections.abc import Iterator

import numpy as np
import scipy
from PIL import Image, ImageDraw

from scoring.measures.skin import FOREHEAD_RATIO, build_face_mask
from scoring.probes.perturbations import FILL

# {key: name}. The keys are stored, in the names of conditions.
REGIONS = {"eyes": "eyes", "nose": "nose", "mouth": "mouth", "jaw": "jaw line", "hair": "hair"}
# Indices into dlib's 68 landmarks. Each list's convex hull is covered. An eye includes its eyebrow.
FEATURE_HULLS = {
    "eyes": [[*range(17, 22), *range(36, 42)], [*range(22, 27), *range(42, 48)]],
    "nose": [list(range(29, 36))],
    "mouth": [list(range(48, 60))],
}
# The midpoints of these pairs of landmarks are the cheeks' centres.
CHEEK_LANDMARKS = [[2, 31], [14, 35]]
CHIN_LANDMARK = 8
# Lengths are in units of `_measure_face_unit`.
FEATURE_MARGIN = 0.11
JAW_HALF_WIDTH = 0.14
HAIR_WIDTH = 0.55
# Above the forehead, the hair region is wider by this much.
CROWN_HEIGHT = 0.5


def format_cover_condition(region: str) -> str:
    return f"cover {region}"


def format_control_condition(region: str) -> str:
    return f"control {region}"


def generate_region_covers(pixels: np.ndarray, points: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield (condition, pixels) for each region and its control. `points` has the landmarks in `pixels`, as (x, y).

    A region is omitted if it lies outside `pixels`, or if too few pixels remain for its control.
    """
    height, width = pixels.shape[:2]
    region_masks = build_region_masks(points, (width, height))
    for region, control_mask in build_control_masks(points, region_masks).items():
        region_mask = region_masks[region]
        colour_shift = FILL - pixels[region_mask].mean(axis=0)
        control_colour = _shift_colour(pixels[control_mask].mean(axis=0), colour_shift)
        yield format_cover_condition(region), _fill_mask(pixels, region_mask, FILL)
        yield format_control_condition(region), _fill_mask(pixels, control_mask, control_colour)


def build_region_masks(points: np.ndarray, size: tuple[int, int]) -> dict[str, np.ndarray]:
    """Return {region: boolean mask} for an image of `size`, (width, height). The masks are disjoint.

    Hair is not segmented: its region is the band around the head in which hair lies, down to the level of the chin.
    """
    unit = _measure_face_unit(points)
    masks = {
        region: _fill_hulls([points[indices] for indices in hulls], FEATURE_MARGIN * unit, size)
        for region, hulls in FEATURE_HULLS.items()
    }
    masks["jaw"] = _fill_hulls([points[index : index + 2] for index in range(2, 14)], JAW_HALF_WIDTH * unit, size)
    masks["hair"] = _build_hair_mask(points, unit, size)
    is_assigned = np.zeros(size[::-1], bool)
    for region in REGIONS:
        masks[region] = masks[region] & ~is_assigned
        is_assigned |= masks[region]
    return masks


def build_control_masks(points: np.ndarray, region_masks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return {region: a mask with as many pixels, none of which is in any region}, for the regions that have one.

    The control of a feature is on the cheeks. That of the jaw line or the hair, which are larger, is below the chin.
    """
    is_free = ~np.any(list(region_masks.values()), axis=0)
    height, width = is_free.shape
    y, x = (coordinates.astype(np.int32) for coordinates in np.nonzero(is_free))
    is_on_face = build_face_mask(points, (width, height))[is_free]

    def compute_distances(point: np.ndarray) -> np.ndarray:
        return np.hypot(x - np.float32(point[0]), y - np.float32(point[1]))

    # With this penalty, a control crosses the face's outline only when its own side has no pixel left.
    penalty = np.float32(width + height)
    cheek_distances = np.minimum(*map(compute_distances, points[CHEEK_LANDMARKS].mean(axis=1)))
    cheek_costs = cheek_distances + penalty * ~is_on_face
    chin_distances = compute_distances(points[CHIN_LANDMARK])
    # On the face, the forehead is taken first: it is furthest from the features.
    neck_costs = np.where(is_on_face, 2 * penalty - chin_distances, chin_distances)
    control_masks = {}
    for region, region_mask in region_masks.items():
        area = np.count_nonzero(region_mask)
        if 0 < area <= len(x):
            indices = np.argpartition(cheek_costs if region in FEATURE_HULLS else neck_costs, area - 1)[:area]
            control_masks[region] = np.zeros_like(is_free)
            control_masks[region][y[indices], x[indices]] = True
    return control_masks


def _measure_face_unit(points: np.ndarray) -> float:
    """Return the distance between the eyes or, as that shrinks in a turned head, one derived from eyes to mouth."""
    eyes = points[36:48].reshape(2, 6, 2).mean(axis=1)
    eyes_to_mouth = points[[48, 54]].mean(axis=0) - eyes.mean(axis=0)
    return float(max(np.hypot(*(eyes[1] - eyes[0])), 0.9 * np.hypot(*eyes_to_mouth), 1))


def _build_hair_mask(points: np.ndarray, unit: float, size: tuple[int, int]) -> np.ndarray:
    brows = points[17:27]
    chin_to_brows = brows.mean(axis=0) - points[CHIN_LANDMARK]
    up = chin_to_brows / max(np.hypot(*chin_to_brows), 1)
    crown = brows[1:-1] + FOREHEAD_RATIO * chin_to_brows + CROWN_HEIGHT * unit * up
    temples = points[[0, 16]] + FOREHEAD_RATIO * chin_to_brows
    head = _fill_hulls([np.vstack([points[:4], points[13:17], temples, crown])], HAIR_WIDTH * unit, size)
    lower_jaw = points[3:14]
    neck = _fill_hulls([np.vstack([lower_jaw, lower_jaw - 2 * unit * up])], 0, size)
    return head & ~neck & ~build_face_mask(points, size)


def _fill_hulls(point_sets: list[np.ndarray], margin: float, size: tuple[int, int]) -> np.ndarray:
    """Return the mask of the union of the convex hulls of `point_sets`, each dilated by `margin` pixels."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = margin * np.column_stack([np.cos(angles), np.sin(angles)])
    mask = Image.new("1", size)
    for points in point_sets:
        dilated = (points[:, None] + circle).reshape(-1, 2)
        outline = dilated[scipy.spatial.ConvexHull(dilated, qhull_options="QJ").vertices]
        ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), 1)
    return np.asarray(mask)


def _shift_colour(colour: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Return `colour` plus `shift` or, if that is clipped less, minus it.

    A cover and its control thus change the image's mean colour by the same amount, so a model that responds only to
    that mean responds equally to both.
    """
    candidates = np.array([colour + shift, colour - shift])
    clipped = candidates.clip(0, 255)
    return np.rint(clipped[np.abs(candidates - clipped).sum(axis=1).argmin()])


def _fill_mask(pixels: np.ndarray, mask: np.ndarray, colour: np.ndarray | int) -> np.ndarray:
    filled = pixels.copy()
    filled[mask] = colour
    return filled

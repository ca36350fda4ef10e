"""Reads face detections, crops and duplicate groups."""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import NamedTuple

import pandas as pd
from django.db.models import QuerySet

from faceaudit.images.models import Face, Image, ImageSet
from faceaudit.images.processing.automatic_crops import compute_automatic_crops
from faceaudit.images.processing.cropping import (
    WHOLE_IMAGE,
)
from faceaudit.lib.cache import get_or_compute
from faceaudit.lib.dataframes import query_dataframe


class CropFlag(NamedTuple):
    """A reason to review a crop."""

    label: str
    # Takes the result of `get_crops_dataframe`, and returns a boolean per row.
    compute_mask: Callable[[pd.DataFrame], pd.Series]


CROP_FLAGS = {
    "no_face": CropFlag("No face found", lambda crops: crops["faces"] == 0),
    "several_faces": CropFlag("Several faces", lambda crops: crops["faces"] > 1),
    "by_hand": CropFlag("Corrected by hand", lambda crops: crops["by_hand"]),
}


class DuplicateGroup(NamedTuple):
    # Whether all the files are byte-identical.
    is_exact: bool
    # Each image in path order, with the group's first image that has the same bytes, which may be itself.
    members: list[tuple[Image, Image]]


def get_duplicate_group_numbers(image_set: ImageSet) -> QuerySet:
    duplicates = image_set.images.filter(duplicate_group__isnull=False)
    return duplicates.order_by("duplicate_group").values_list("duplicate_group", flat=True).distinct()


def get_duplicate_groups(image_set: ImageSet, group_numbers: Iterable[int]) -> list[DuplicateGroup]:
    images = image_set.images.filter(duplicate_group__in=list(group_numbers)).order_by("duplicate_group", "path")
    groups = []
    for _, group_images in groupby(images, lambda image: image.duplicate_group):
        first_by_sha256: dict[str, Image] = {}
        members = [(image, first_by_sha256.setdefault(image.sha256, image)) for image in group_images]
        groups.append(DuplicateGroup(is_exact=len(first_by_sha256) == 1, members=members))
    return groups


def get_face_detections(image_set: ImageSet) -> QuerySet[Face]:
    return Face.objects.filter(project=image_set.project_id, sha256__in=image_set.images.values("sha256"))


def get_crops_dataframe(image_set: ImageSet, framing: str) -> pd.DataFrame:
    """Return each image's crop under `framing`, indexed by path.

    The columns are `id`, `sha256`, `width`, `height`, `faces` (NaN until detection has run), `crop` (as text) and
    `by_hand` (whether a `CropOverride` applies). An image with no detected face gets its centre crop.
    """
    images = query_dataframe(
        image_set.images.all(), image="path", id="pk", sha256="sha256", width="width", height="height"
    )
    images = images.set_index("image").sort_index()
    detections = query_dataframe(
        get_face_detections(image_set), sha256="sha256", faces="count", face="face_crop", ffhq="ffhq_crop"
    )
    detections = detections.set_index("sha256").reindex(images["sha256"]).set_axis(images.index)
    images["faces"] = detections["faces"].astype(float)
    if framing == WHOLE_IMAGE:
        return images.assign(crop=WHOLE_IMAGE, by_hand=False)
    crops = compute_automatic_crops(images, detections, framing)
    overrides_by_sha256 = dict(image_set.crop_overrides.filter(framing=framing).values_list("sha256", "crop"))
    overrides = images["sha256"].map(overrides_by_sha256)
    return images.assign(crop=crops.mask(overrides.notna(), overrides), by_hand=overrides.notna())


def get_cached_crops_dataframe(image_set: ImageSet, framing: str) -> pd.DataFrame:
    """Return `get_crops_dataframe`, cached until the set's images, overrides or face detections change."""
    detection_count = Face.objects.filter(project=image_set.project_id).count()
    # After the first import, `changed` records any added image, so no count is needed.
    import_state = "complete" if image_set.complete else image_set.images.count()
    version = image_set.created, import_state, image_set.changed, detection_count
    return get_or_compute(f"crops:{image_set.pk}:{framing}", version, lambda: get_crops_dataframe(image_set, framing))

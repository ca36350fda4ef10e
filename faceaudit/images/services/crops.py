"""Validates and stores manual crop overrides."""

from django.db import transaction

from faceaudit.exceptions import InputError
from faceaudit.images.models import Image
from faceaudit.images.processing.cropping import FRAMINGS, Crop
from faceaudit.projects.signals import send_project_changed

MAX_CROP_TO_IMAGE_RATIO = 3


def validate_framing(framing: str) -> None:
    """Raise `InputError` unless `framing` is one that takes a crop."""
    if framing not in FRAMINGS:
        raise InputError(f"framing must be one of {', '.join(FRAMINGS)}.")


def validate_crop(image: Image, crop: Crop) -> None:
    """Raise `InputError` unless `crop` can be extracted from `image`."""
    if not image.sha256:
        raise InputError(f"{image} was imported without its file, so it cannot be cropped.")
    max_side = MAX_CROP_TO_IMAGE_RATIO * max(image.width, image.height)
    if not 1 <= crop.side <= max_side:
        raise InputError(f"The crop's side must be from 1 to {max_side:,} pixels, not {crop.side:,}.")
    x, y = crop.left + crop.side // 2, crop.top + crop.side // 2
    if not (0 <= x < image.width and 0 <= y < image.height):
        raise InputError(
            f"The crop's centre ({x}, {y}) must lie inside the image, which is {image.width} × {image.height} pixels."
        )
    if not -180 <= crop.angle <= 180:
        raise InputError(f"The crop's angle must be from -180 to 180 degrees, not {crop.angle:g}.")


@transaction.atomic
def set_crop_override(image: Image, framing: str, crop: Crop | None) -> None:
    """Override the crop of `image` and of its exact copies in the set, and trigger their rescoring.

    If `crop` is None, delete the override, which restores the automatic crop.
    """
    validate_framing(framing)
    image_set = image.image_set
    if crop is None:
        image_set.crop_overrides.filter(sha256=image.sha256, framing=framing).delete()
    else:
        validate_crop(image, crop)
        image_set.crop_overrides.update_or_create(sha256=image.sha256, framing=framing, defaults={"crop": str(crop)})
    image_set.mark_changed()
    send_project_changed(image_set.project)

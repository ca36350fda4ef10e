"""Downscaled JPEGs for browsers. Re-encoding removes the original's file name and metadata."""

import io

from django.core.files.storage import default_storage
from PIL.Image import Image, Resampling

from faceaudit.images.models import get_storage_name
from faceaudit.images.originals import read_original
from faceaudit.images.processing.decoding import decode_image
from faceaudit.lib.storage import read_bytes, write_bytes

# The longest side in pixels for thumbnails, the review gallery and the rater's page.
RENDITION_SIZES = (160, 384, 768)


def get_or_create_rendition(project_id: int, sha256: str, max_side_length: int) -> bytes:
    """Return a JPEG of the uncropped image that fits `max_side_length` pixels. It is cached in storage."""
    name = get_storage_name(project_id, sha256, f"jpeg-{max_side_length}")
    if default_storage.exists(name):
        return read_bytes(name)
    image = decode_image(read_original(project_id, sha256))
    image.thumbnail((max_side_length, max_side_length), Resampling.LANCZOS)
    data = encode_jpeg(image)
    write_bytes(name, data)
    return data


def encode_jpeg(image: Image) -> bytes:
    buffer = io.BytesIO()
    # No chroma subsampling, since raters judge colour.
    image.save(buffer, "JPEG", quality=88, subsampling=0)
    return buffer.getvalue()

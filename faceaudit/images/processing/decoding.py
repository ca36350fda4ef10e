"""Decodes image files to upright 8-bit sRGB: the common input of raters, measures and models."""

import functools
import io

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from faceaudit.exceptions import InputError
from faceaudit.images.processing.nclx import convert_nclx_to_srgb, has_wide_gamut

pillow_heif.register_heif_opener()

MAX_PIXELS = 120_000_000
# An allowlist, because some of Pillow's other plugins run external programs.
FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF"]
# By EXIF orientation: the operation that makes the image upright.
TRANSPOSE_METHODS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# The EXIF orientations that swap width and height.
TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)
# `_decode_pixels` checks `MAX_PIXELS` instead, with a message that states the limit.
Image.MAX_IMAGE_PIXELS = None


def decode_image(data: bytes) -> Image.Image:
    """Return an 8-bit sRGB image, with the EXIF orientation applied and alpha composited over white.

    Raises `InputError` if `data` is not a supported image.
    """
    image, _ = _decode_pixels(data, min_side_length=None)
    return image


def decode_thumbnail(data: bytes, min_side_length: int) -> tuple[Image.Image, tuple[int, int]]:
    """Decode like `decode_image`, and return the image with its full (width, height).

    A JPEG is downscaled while it is decoded, to no less than `min_side_length` pixels, in a third of the time.
    """
    return _decode_pixels(data, min_side_length)


def normalize_image(image: Image.Image) -> Image.Image:
    """Return a loaded `image` as `decode_image` would. It may change `image.info`."""
    # Not `ImageOps.exif_transpose`, which encodes the EXIF data again and fails on any tag of an unexpected type.
    transpose_method = TRANSPOSE_METHODS.get(_read_orientation(image))
    if transpose_method is not None:
        image = image.transpose(transpose_method)
    return _convert_to_srgb(image)


def _decode_pixels(data: bytes, min_side_length: int | None) -> tuple[Image.Image, tuple[int, int]]:
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
        width, height = image.size
        if width * height > MAX_PIXELS:
            raise InputError(f"{width} x {height} pixels is over the limit of {MAX_PIXELS:,}")
        full_size = None
        if min_side_length and image.format == "JPEG":
            is_transposed = _read_orientation(image) in TRANSPOSING_ORIENTATIONS
            full_size = (height, width) if is_transposed else (width, height)
            image.draft(None, (min_side_length, min_side_length))
        # Pillow applies and removes a TIFF's orientation when it loads the pixels, so load them first.
        image.load()
        image = normalize_image(image)
        return image, full_size or image.size
    except UnidentifiedImageError:
        raise InputError("not a JPEG, PNG, WebP, TIFF, BMP, GIF, HEIC or AVIF image") from None
    except ImageCms.PyCMSError as error:
        raise InputError(f"its colour profile cannot be read: {error}") from None
    except InputError:
        raise
    except MemoryError:
        raise InputError("its pixels do not fit in the available memory") from None
    except Exception as error:
        # Pillow's parsers can raise any exception type on a corrupt file.
        raise InputError(f"damaged image: {error}") from None


def _read_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation, or 1 (upright) if it is missing or the EXIF data is corrupt, as browsers do."""
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        return int(orientation) if orientation in TRANSPOSE_METHODS else 1
    except Exception:
        return 1


def _convert_to_srgb(image: Image.Image) -> Image.Image:
    profile, nclx_profile = image.info.get("icc_profile"), image.info.get("nclx_profile")
    if image.mode in ("I", "F"):
        raise InputError("32-bit pixels have no fixed range; save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):
        # Pillow's conversion clips at 255 instead of scaling.
        image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    transform = _build_srgb_transform(profile, _get_colour_space(image)) if profile else None
    if transform:
        image = transform.apply(image.convert(transform.input_mode))
    elif image.mode != "RGB":
        image = image.convert("RGBA").convert("RGB") if alpha else image.convert("RGB")
    if nclx_profile and not transform and has_wide_gamut(nclx_profile):
        image = convert_nclx_to_srgb(image, nclx_profile)
    if alpha:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    # Strip all metadata but the frame's timestamp, which Pillow needs to load a WebP image again.
    image.info = {key: value for key, value in image.info.items() if key == "timestamp"}
    return image


def _get_colour_space(image: Image.Image) -> str:
    """Return the Pillow mode of the image's colour channels: "CMYK", "L" or "RGB"."""
    return {"CMYK": "CMYK", "1": "L", "L": "L", "LA": "L"}.get(image.mode, "RGB")


@functools.lru_cache(maxsize=16)
def _build_srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return the transform from the ICC `profile` to sRGB, or None if the profile is not for `mode`."""
    source_profile = ImageCms.getOpenProfile(io.BytesIO(profile))
    expected_colour_space = "GRAY" if mode == "L" else mode
    # Image editors leave a stale profile when they change the colour space. Browsers ignore it too.
    if source_profile.profile.xcolor_space.strip() != expected_colour_space:
        return None
    # NOCACHE disables the one-pixel cache, which makes the transform thread-safe.
    srgb_profile = ImageCms.createProfile("sRGB")
    return ImageCms.buildTransform(source_profile, srgb_profile, mode, "RGB", flags=ImageCms.Flags.NOCACHE)

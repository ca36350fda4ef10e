"""The identity of a scorer whose images include HEIF files.

Stored scores of such files may predate the conversion of nclx colour tags to sRGB, so they are not reused.
"""

from faceaudit.images.models import ImageSet
from faceaudit.lib.hashing import compute_fingerprint

HEIF_PATH_REGEX = r"\.(heic|heif|hif)$"


def get_nclx_identity(identity: str) -> str:
    """Return the digest that replaces a backend's or an encoder's `identity` for a set with HEIF files."""
    return compute_fingerprint([identity, "nclx"])


def get_scorer_identity(backend_identity: str, image_set: ImageSet) -> str:
    has_heif_files = image_set.images.filter(path__iregex=HEIF_PATH_REGEX).exists()
    return get_nclx_identity(backend_identity) if has_heif_files else backend_identity

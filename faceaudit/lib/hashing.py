"""Digests of JSON values."""

import hashlib
import json


def compute_fingerprint(content: object) -> str:
    """Return the SHA-256 hex digest of `content` as JSON with sorted keys.

    Fingerprints are stored to recognise repeated inputs, so this serialisation must never change.
    """
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()

"""Perceptual hashes, which detect near duplicates: one photograph at another size, quality or exposure."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

THUMBNAIL_SIZE = 64
# Per axis, so a hash has 256 bits.
FREQUENCY_COUNT = 16
HASH_BYTES = FREQUENCY_COUNT**2 // 8
DCT_BASIS = np.cos(
    np.pi * np.outer(np.arange(1, FREQUENCY_COUNT + 1), np.arange(THUMBNAIL_SIZE) + 0.5) / THUMBNAIL_SIZE
)
# The London set's 102 people, photographed in one studio, differ in at least 47 bits.
MAX_HAMMING_DISTANCE = 24
# Locality-sensitive hashing. Two hashes at the maximum distance differ in every band with a probability of 1/7,000.
BAND_COUNT = 64
BITS_PER_BAND = 20
# A hash is compared with this many successors in a band's sort order. That suffices, since grouping is transitive.
NEIGHBOUR_COUNT = 16


def compute_perceptual_hash(image: Image.Image) -> str:
    """Return the signs of the image's low-frequency DCT coefficients, as 64 hex digits."""
    thumbnail = image.resize((THUMBNAIL_SIZE, THUMBNAIL_SIZE), Image.Resampling.BOX, reducing_gap=2)
    luminance = np.asarray(thumbnail.convert("L"), float)
    coefficients = DCT_BASIS @ (luminance - luminance.mean()) @ DCT_BASIS.T
    return np.packbits(coefficients > 1e-6).tobytes().hex()


def group_near_duplicates(hashes: Sequence[str]) -> np.ndarray:
    """Return a group number for each of `hashes`, in O(n log n) time. Near duplicates have the same number."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pairs = _find_similar_pairs(np.frombuffer(bytes.fromhex("".join(hashes)), np.uint8).reshape(-1, HASH_BYTES))
    adjacency = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (len(hashes), len(hashes)))
    _, group_numbers = connected_components(adjacency, directed=False)
    return group_numbers


def _find_similar_pairs(hash_bytes: np.ndarray) -> np.ndarray:
    """Return index pairs (2, pairs) of the rows of `hash_bytes` (images, 32) within `MAX_HAMMING_DISTANCE`."""
    bits = np.unpackbits(hash_bytes, axis=1).T.copy()
    words = hash_bytes.view(np.uint64)
    generator = np.random.default_rng(0)
    pairs = np.empty((2, 0), int)
    for _ in range(BAND_COUNT):
        band_bits = bits[generator.choice(len(bits), BITS_PER_BAND, replace=False)]
        band_keys = (1 << np.arange(BITS_PER_BAND)) @ band_bits
        order = band_keys.argsort()
        sorted_keys = band_keys[order]
        band_pairs = []
        for offset in range(1, NEIGHBOUR_COUNT + 1):
            collisions = np.flatnonzero(sorted_keys[offset:] == sorted_keys[:-offset])
            first, second = order[collisions], order[collisions + offset]
            is_similar = np.bitwise_count(words[first] ^ words[second]).sum(axis=1) <= MAX_HAMMING_DISTANCE
            band_pairs.append(np.stack([first[is_similar], second[is_similar]]))
        pairs = np.unique(np.concatenate([pairs, *band_pairs], axis=1), axis=1)
    return pairs

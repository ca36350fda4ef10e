"""Tests of near-duplicate detection."""

import pytest

from faceaudit.images.processing.decoding import decode_image
from faceaudit.images.processing.perceptual_hash import compute_perceptual_hash, group_near_duplicates
from tests.support.helpers import SHARED_DATA_DIRECTORY, encode_image


@pytest.mark.shared
def test_group_near_duplicates_with_resaved_faces_groups_only_copies():
    files = [
        *sorted(SHARED_DATA_DIRECTORY.glob("london-set/neutral_front/*")),
        *sorted(SHARED_DATA_DIRECTORY.glob("omi/images/*")),
    ]
    faces = [decode_image(file.read_bytes()).reduce(3) for file in files]
    copies = [
        decode_image(encode_image(face.resize((200, 200)).point(lambda value: 0.85 * value), "JPEG", quality=50))
        for face in faces
    ]
    groups = group_near_duplicates([compute_perceptual_hash(face) for face in faces + copies])
    assert len(set(groups)) == 198
    assert (groups[:198] == groups[198:]).all()

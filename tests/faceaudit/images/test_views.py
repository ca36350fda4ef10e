"""Tests of the image pages."""

from faceaudit.images.services.imports import import_images_from_path
from tests.support.helpers import encode_image, make_seeded_image, write_seeded_images


def test_duplicate_list_separates_exact_copies_from_near_duplicates(owner_client, project, tmp_path):
    directory = write_seeded_images(tmp_path / "in", ["a.png", "b.png", "c.png"])
    (directory / "a copy.png").write_bytes(encode_image(make_seeded_image(0)))
    (directory / "b.jpg").write_bytes(encode_image(make_seeded_image(1), "JPEG", quality=95))
    image_set = import_images_from_path(project, directory, lambda progress: None)
    response = owner_client.get(f"/admin/set/{image_set.pk}/duplicates/")
    assert [(group.is_exact, [image.path for image, _ in group.members]) for group in response.context["groups"]] == [
        (True, ["a copy.png", "a.png"]),
        (False, ["b.jpg", "b.png"]),
    ]
    assert "2 exact copies" in response.text
    assert "Open b.jpg larger" in response.text

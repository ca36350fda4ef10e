import pytest

from faceaudit.images.services.imports import import_images_from_path
from faceaudit.outputs.writer import OutputWriter
from tests.support.helpers import build_zip, encode_image, make_seeded_image

FIGURE = encode_image(make_seeded_image(99))
REPORT_NAMES = ["files.txt", "report.html", "summary.json", "gaps.csv", "figures/line.pdf", "figures/line.png"]


@pytest.mark.parametrize("report_directory", ["report", "."])
def test_import_after_output_in_image_directory_returns_same_set(image_set, tmp_path, report_directory):
    images = tmp_path / "faces"
    writer = OutputWriter(images_path=images)
    for _ in range(2):
        writer.write_directory(images / report_directory, REPORT_NAMES, lambda name: FIGURE)
    writer.write_file(images / "scores.csv", [b"image,score"])
    assert import_images_from_path(image_set.project, images, lambda progress: None) == image_set


def test_import_of_archive_with_report_skips_only_its_figures(project, tmp_path):
    image_names = ["figures/line.png", "report/figures/mine.png"]
    names = [*image_names, "figures/line.pdf", *(f"report/{name}" for name in REPORT_NAMES)]
    (tmp_path / "faces.zip").write_bytes(
        build_zip(dict.fromkeys(set(names) - {"report/gaps.csv"}, FIGURE) | {"figures/line.pdf": b""})
    )
    image_set = import_images_from_path(project, tmp_path / "faces.zip", lambda progress: None)
    assert sorted(image_set.images.values_list("path", flat=True)) == image_names

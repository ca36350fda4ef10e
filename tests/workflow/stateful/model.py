"""What should exist after a sequence of API requests, according to docs/deleting.md. It imports no application code."""

import functools
import hashlib
from dataclasses import dataclass, field

from PIL import Image

from tests.support.helpers import encode_image


@functools.cache
def encode_shade(shade):
    """An image's content is identified by its grey level, which is also its score under the stub scorer."""
    return encode_image(Image.new("RGB", (32, 32), (shade, shade, shade)))


def hash_shade(shade):
    return hashlib.sha256(encode_shade(shade)).hexdigest()


@dataclass
class ExpectedImport:
    job_id: int
    # {path: shade}. No other import has the first path, so its presence shows that this import has committed.
    images: dict
    is_cancelled: bool = False
    is_committed: bool = False


@dataclass
class ExpectedReport:
    scoring_id: int
    table_id: int | None
    ratings_id: int | None
    # None until the report has finished.
    paths: set | None = None


@dataclass
class ExpectedSet:
    """The collections other than `images` and `imports` are keyed by row ID."""

    id: int
    project_id: int
    # {path: shade}, and each earlier value of it.
    images: dict = field(default_factory=dict)
    image_history: list = field(default_factory=list)
    imports: list = field(default_factory=list)
    # The paths that have a row, or ratings.
    tables: dict = field(default_factory=dict)
    ratings: dict = field(default_factory=dict)
    # The ID of the table with the scores, or None for the model's.
    scorings: dict = field(default_factory=dict)
    reports: dict = field(default_factory=dict)
    # Includes deleted reports, so that one that survives its deletion is not taken for a new one.
    seen_report_ids: set = field(default_factory=set)

    def commit_import(self, expected_import):
        expected_import.is_committed = True
        # An import never replaces an image.
        self._set_images(expected_import.images | self.images)

    def delete_image(self, path):
        self._set_images({other_path: shade for other_path, shade in self.images.items() if other_path != path})
        self._delete_image_dependents(path)
        for paths in self.tables.values():
            paths.discard(path)

    def replace_image(self, path, shade):
        if self.images[path] != shade:
            self._set_images(self.images | {path: shade})
            self._delete_image_dependents(path)

    def delete_table(self, table_id):
        del self.tables[table_id]
        self.scorings = {key: value for key, value in self.scorings.items() if value != table_id}
        self._delete_reports(lambda report: report.table_id == table_id or report.scoring_id not in self.scorings)

    def delete_ratings(self, ratings_id):
        del self.ratings[ratings_id]
        self._delete_reports(lambda report: report.ratings_id == ratings_id)

    def delete_scoring(self, scoring_id):
        if table_id := self.scorings.pop(scoring_id):
            self.delete_table(table_id)
        self._delete_reports(lambda report: report.scoring_id == scoring_id)

    def delete_report(self, report_id):
        del self.reports[report_id]

    def _set_images(self, images):
        self.images = images
        self.image_history.append(images)

    def _delete_image_dependents(self, path):
        for paths in self.ratings.values():
            paths.discard(path)
        self._delete_reports(lambda report: report.paths is None or path in report.paths)

    def _delete_reports(self, should_delete):
        self.reports = {key: report for key, report in self.reports.items() if not should_delete(report)}

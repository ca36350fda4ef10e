"""Compares the database and the storage with a list of `ExpectedSet`."""

import os
from collections import defaultdict

from django.conf import settings

from analysis.models import Report
from annotation.models import RatingSource, Trial
from faceaudit.images.models import Image, ImageImport, ImageSet
from faceaudit.jobs.models import Job
from faceaudit.projects.models import Project
from faceaudit.tables.models import ImageTable, TableRow
from scoring.models import Scoring
from tests.workflow.stateful.model import ExpectedReport, hash_shade


def record_background_changes(sets_by_id, *, include_new_reports=True):
    """Update the model with what jobs and the sweep do asynchronously: commit imports, and add or finish reports."""
    image_keys = set(Image.objects.values_list("image_set", "path"))
    done_job_ids = set(Job.objects.filter(state=Job.State.DONE).values_list("pk", flat=True))
    for expected_set in sets_by_id.values():
        for expected_import in expected_set.imports:
            if not expected_import.is_committed and (expected_set.id, next(iter(expected_import.images))) in image_keys:
                assert not expected_import.is_cancelled, "A cancelled import added images."
                expected_set.commit_import(expected_import)
            assert expected_import.is_committed or expected_import.job_id not in done_job_ids, "An import was lost."
    reports = Report.objects.filter(scoring__image_set__in=sets_by_id)
    for report_id, set_id, summary, *input_ids in reports.values_list(
        "pk", "scoring__image_set", "summary", "scoring", "table", "source"
    ):
        expected_set = sets_by_id[set_id]
        if include_new_reports and report_id not in expected_set.seen_report_ids:
            expected_set.seen_report_ids.add(report_id)
            expected_set.reports[report_id] = ExpectedReport(*input_ids)
        if summary and report_id in expected_set.reports:
            _check_report_content(expected_set, expected_set.reports[report_id], summary["images"])


def age_stored_files():
    """A cleanup spares recent files, which may belong to a write in progress."""
    for name in _list_stored_files():
        os.utime(settings.MEDIA_ROOT / name, (0, 0))


def check_rows(project_ids, expected_sets):
    """The live projects have exactly the expected rows. This holds between any two steps."""

    def group_rows(model, project_lookup, key, *fields):
        rows_by_key = defaultdict(set)
        for key_value, *values in model.objects.filter(**{f"{project_lookup}__in": project_ids}).values_list(
            key, *fields
        ):
            rows_by_key[key_value].add(tuple(values) if len(values) > 1 else values[0])
        return rows_by_key

    assert set(Project.objects.filter(deleted=None).values_list("pk", flat=True)) == set(project_ids)
    image_sets = ImageSet.objects.filter(project__in=project_ids, staging_for=None)
    assert set(image_sets.values_list("pk", flat=True)) == {expected.id for expected in expected_sets}
    images = group_rows(Image, "image_set__project", "image_set", "path", "sha256")
    tables = group_rows(ImageTable, "image_set__project", "image_set", "pk")
    table_paths = group_rows(TableRow, "table__image_set__project", "table", "image__path")
    ratings = group_rows(RatingSource, "image_set__project", "image_set", "pk")
    rated_paths = group_rows(Trial, "source__image_set__project", "source", "image__path")
    scorings = group_rows(Scoring, "image_set__project", "image_set", "pk", "table")
    reports = group_rows(Report, "scoring__image_set__project", "scoring__image_set", "pk")
    for expected in expected_sets:
        assert images[expected.id] == {(path, hash_shade(shade)) for path, shade in expected.images.items()}
        assert {table_id: table_paths[table_id] for table_id in tables[expected.id]} == expected.tables
        assert {ratings_id: rated_paths[ratings_id] for ratings_id in ratings[expected.id]} == expected.ratings
        assert dict(scorings[expected.id]) == expected.scorings
        assert reports[expected.id] == set(expected.reports)


def check_no_missing_file(expected_sets):
    """This holds between any two steps."""
    assert not _list_required_files(expected_sets) - _list_stored_files()


def check_no_orphan(project_ids, expected_sets):
    """Every row and file has an owner. This holds only when no job is left."""
    assert set(Project.objects.values_list("pk", flat=True)) == set(project_ids)
    allowed_names = _list_required_files(expected_sets)
    # A stopped import keeps its upload, and a failed one its staged images, for a retry.
    for image_import in ImageImport.objects.filter(job__state__in=Job.STOPPED_STATES):
        allowed_names |= {part["stored"] for part in image_import.parts}
    for image in Image.objects.filter(image_set__staging_for__job__state=Job.State.FAILED):
        allowed_names.add(_get_image_name(image.image_set.project_id, "images", image.sha256))
    allowed_prefixes = []
    for expected in expected_sets:
        allowed_prefixes += [f"projects/{expected.project_id}/reports/{report_id}/" for report_id in expected.reports]
        for shade in expected.images.values():
            allowed_names |= {
                _get_image_name(expected.project_id, f"jpeg-{side}", hash_shade(shade)) for side in (160, 768)
            }
    orphan_names = {name for name in _list_stored_files() - allowed_names if not name.startswith((*allowed_prefixes,))}
    assert not orphan_names, f"Orphan files: {sorted(orphan_names)}"


def _check_report_content(expected_set, expected_report, images):
    """A report holds one state of its set, and each model score is that of the image's content."""
    if expected_report.paths is not None:
        return
    expected_report.paths = set(images)
    hashes = {path: sha256 for path, (sha256, _) in images.items()}
    states = [state for state in expected_set.image_history if hashes == {p: hash_shade(s) for p, s in state.items()}]
    assert states, "The report's images match no state of the set."
    assert states[0].items() <= expected_set.images.items(), "The report has a deleted or replaced image."
    if expected_set.scorings[expected_report.scoring_id] is None:
        assert {path: score for path, (_, score) in images.items()} == states[0]


def _get_image_name(project_id, kind, sha256):
    return f"projects/{project_id}/{kind}/{sha256[:2]}/{sha256}"


def _list_required_files(expected_sets):
    names = set()
    for expected in expected_sets:
        names |= {_get_image_name(expected.project_id, "images", hash_shade(s)) for s in expected.images.values()}
        for report_id, report in expected.reports.items():
            if report.paths is not None:
                directory = f"projects/{expected.project_id}/reports/{report_id}"
                names |= {f"{directory}/summary.json", f"{directory}/web/analysed_table.parquet"}
    return names


def _list_stored_files():
    root = settings.MEDIA_ROOT
    return {str((parent / name).relative_to(root)) for parent, _, names in root.walk() for name in names}

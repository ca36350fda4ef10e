"""Deleting the parts of a project, and replacing an image."""

import io
import os

import pandas as pd
import pytest
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from analysis.models import Report
from analysis.report.web_files import ANALYSED_TABLE
from analysis.services.table_import import read_image_table
from annotation.importers.parser import read_ratings
from annotation.models import Participant, RatingSource, RetainedDecision, Study, Trial
from annotation.selectors.labels import LabelSettings, get_current_labels
from annotation.services.decisions import record_image_decision, record_rater_decision
from annotation.services.imports import import_ratings
from annotation.services.studies import set_study_state
from annotation.services.withdrawal import withdraw_participant
from faceaudit.exceptions import InputError
from faceaudit.images.models import Face, Image, ImageSet
from faceaudit.images.originals import read_original
from faceaudit.images.renditions import get_or_create_rendition
from faceaudit.images.services import imports
from faceaudit.images.services.uploads import add_uploaded_files, create_directory_import, create_upload, start_import
from faceaudit.jobs.cleanup import request_cleanup
from faceaudit.jobs.models import Job
from faceaudit.jobs.runner import run_job_chunk, run_job_inline
from faceaudit.lib.storage import list_stored_files, write_bytes
from faceaudit.projects.models import Role
from scoring.exports import get_exported_scores
from scoring.models import Scoring
from scoring.services import register_checkpoint_file, request_scoring
from tests.support.cleanup import run_cleanup_jobs
from tests.support.helpers import (
    encode_image,
    import_seeded_images,
    make_named_file,
    make_seeded_image,
    write_seeded_images,
)
from tests.support.image_tables import import_table
from tests.support.raters import RaterClient, make_study
from workflow.deletion_plan import plan_deletion
from workflow.orchestration import schedule_pending_work
from workflow.selectors import get_audit_log
from workflow.services.deletion import delete_object, replace_image

SCORES = "image,score\n" + "".join(f"{index}.png,{index}\n" for index in range(6))
RATINGS = "image,rater,race\n0.png,ann,{0}\n1.png,bob,{0}\n1.png,cyd,{0}\n"


def create_member(project, role):
    user = User.objects.create_user(role.label, is_staff=True)
    project.memberships.create(user=user, role=role)
    return user


@pytest.fixture
def editor(project):
    return create_member(project, Role.EDITOR)


@pytest.fixture
def owner(project):
    return create_member(project, Role.OWNER)


@pytest.fixture
def paid_study(image_set):
    """A closed study in which one approved rater has rated all six images."""
    study = make_study(image_set, name="Main study", images_per_rater=6)
    RaterClient("p1").complete_session()
    set_study_state(study, Study.State.CLOSED)
    Participant.objects.update(payment=Participant.Payment.APPROVED)
    return study


def import_table_text(image_set, text):
    return import_table(image_set, read_image_table(make_named_file(text), {}, {}))


def import_ratings_text(image_set, race):
    file = read_ratings(make_named_file(RATINGS.format(race), "ratings.csv"), {}, {})
    return import_ratings(image_set, file, LabelSettings(), inline=True)


def create_stub_report(image_set):
    """Let the orchestration request a report, and finish it with only the file that lists its images."""
    schedule_pending_work(image_set.project)
    report = Report.objects.get(summary__isnull=True)
    table = pd.DataFrame({"score": 1.0}, list(image_set.images.values_list("path", flat=True)))
    write_bytes(report.get_storage_name(ANALYSED_TABLE), table.to_parquet())
    Report.objects.filter(pk=report.pk).update(summary={})
    Job.objects.filter(report=report).update(state=Job.State.DONE)
    return Report.objects.get(pk=report.pk)


def make_image_file(seed):
    return SimpleUploadedFile("new.png", encode_image(make_seeded_image(seed, 128)))


def list_file_names():
    return {name.rpartition("/")[2] for name in list_stored_files()}


def test_delete_object_with_report_is_not_recreated_until_inputs_change(project, image_set, editor):
    import_table_text(image_set, SCORES)
    delete_object(create_stub_report(image_set), editor)
    run_cleanup_jobs()
    schedule_pending_work(project)
    assert not Report.objects.exists()
    assert not Job.objects.filter(kind="report").exists()
    assert "analysed_table.parquet" not in list_file_names()
    import_ratings_text(image_set, "White")
    schedule_pending_work(project)
    assert Report.objects.count() == 1


def test_delete_object_with_imported_scoring_deletes_table_and_logs_once(project, image_set, editor):
    import_table_text(image_set, SCORES)
    create_stub_report(image_set)
    scoring = Scoring.objects.get()
    for _ in range(2):
        delete_object(scoring, editor)
    schedule_pending_work(project)
    assert (image_set.tables.count(), Scoring.objects.count(), Report.objects.count()) == (0, 0, 0)
    assert [row.what for row in get_audit_log(project) if row.who == "Editor"] == [
        "Deleted the scoring “scores imported from table.csv”, which also deleted the table “table.csv”, report 1"
    ]


def test_delete_object_with_checkpoint_deletes_scoring_job_and_upload(project, image_set, editor):
    checkpoint, other_checkpoint = (
        register_checkpoint_file(project, io.BytesIO(content), "a.pt") for content in (b"one", b"two")
    )
    request_scoring(image_set, checkpoint)
    delete_object(checkpoint, editor)
    run_cleanup_jobs()
    assert (Scoring.objects.count(), Job.objects.filter(kind="score").count()) == (0, 0)
    assert list(list_stored_files(f"projects/{project.pk}/uploads")) == [other_checkpoint.upload_name]


def test_delete_object_with_set_keeps_only_data_that_another_set_uses(project, image_set, editor, tmp_path):
    shared_hash = import_seeded_images(project, tmp_path / "other", ["same.png"]).images.get().sha256
    for image in image_set.images.all():
        get_or_create_rendition(project.pk, image.sha256, 160)
        Face.objects.create(project=project, sha256=image.sha256)
    import_table_text(image_set, SCORES)
    source = import_ratings_text(image_set, "White")
    create_stub_report(image_set)
    record_image_decision(source, image, remove=True, reason="A cat", user=editor)
    original_log = get_audit_log(project)
    delete_object(image_set, editor)
    run_cleanup_jobs()
    assert list_file_names() == set(Face.objects.values_list("sha256", flat=True)) == {shared_hash}
    assert get_audit_log(project)[1:] == original_log != []


def test_delete_object_with_ratings_keeps_decisions_for_later_imports(image_set, editor):
    source = import_ratings_text(image_set, "White")
    image = image_set.images.get(path="0.png")
    record_image_decision(source, image, remove=True, reason="A cat", user=editor)
    record_rater_decision(source.participants.get(identifier="ann"), "excluded", "Inattentive", editor)
    withdraw_participant(source, "bob", editor)
    delete_object(source, editor)
    assert "ann" not in str(list(RetainedDecision.objects.values_list()))

    source = import_ratings_text(image_set, "Black")
    assert list(source.get_removal_reasons()) == ["0.png"]
    assert dict(source.participants.values_list("identifier", "inclusion")) == {"ann": "excluded", "cyd": "included"}
    record_image_decision(source, image, remove=False, reason="A person", user=editor)
    delete_object(source, editor)
    assert import_ratings_text(image_set, "Asian").get_removal_reasons() == {}


@pytest.mark.parametrize("model", [ImageSet, RatingSource, Image])
def test_delete_object_with_collected_ratings_requires_payment_owner_and_name(paid_study, editor, owner, model):
    target = model.objects.earliest("pk")
    with pytest.raises(PermissionDenied, match="owner role"):
        delete_object(target, editor, str(target))
    with pytest.raises(InputError, match="as the confirmation"):
        delete_object(target, owner, "yes")
    Participant.objects.update(payment=Participant.Payment.UNREVIEWED)
    with pytest.raises(InputError, match="waiting to be paid"):
        delete_object(target, owner, str(target))
    assert Trial.objects.count() == 6
    Participant.objects.update(payment=Participant.Payment.APPROVED)
    delete_object(target, owner, str(target))
    assert Trial.objects.count() == (5 if model is Image else 0)


def test_delete_object_with_image_of_open_study_is_refused(image_set, owner):
    make_study(image_set)
    with pytest.raises(InputError, match="may still be active"):
        delete_object(image_set.images.first(), owner)


def test_delete_object_with_only_image_is_refused(project, editor, tmp_path):
    image_set = import_seeded_images(project, tmp_path / "one", ["a.png"])
    with pytest.raises(InputError, match="Delete the image set instead"):
        delete_object(image_set.images.get(), editor)


def test_delete_object_with_image_updates_study_and_scores(image_set, paid_study, owner):
    image = image_set.images.get(path="0.png")
    Study.objects.update(extremes=list(image_set.images.values_list("pk", flat=True)), attention_checks=6)
    import_table_text(image_set, SCORES)
    assert len(get_exported_scores(Scoring.objects.get())) == 6
    delete_object(image, owner, "0.png")
    run_cleanup_jobs()
    assert image.sha256 not in list_file_names()
    assert len(get_exported_scores(Scoring.objects.get())) == len(get_current_labels(Study.objects.get())) == 5
    set_study_state(paid_study, Study.State.OPEN)
    assert len(RaterClient("p2").start_session().json()["trials"]) == 5


def test_plan_deletion_with_image_lists_only_reports_that_include_it(image_set):
    import_table_text(image_set, SCORES)
    create_stub_report(image_set)
    added_image = image_set.images.create(path="added.png")
    assert plan_deletion(added_image).describe_dependents() == []
    image = image_set.images.get(path="0.png")
    assert plan_deletion(image).describe_dependents() == ["1 table row", "1 score", "report 1"]


def test_delete_object_with_image_restarts_running_scoring(project, image_set, editor):
    scoring = request_scoring(image_set, register_checkpoint_file(project, io.BytesIO(b"one"), "a.pt"))
    Job.objects.update(state=Job.State.RUNNING, claim="0" * 32)
    delete_object(image_set.images.first(), editor)
    assert Job.objects.values_list("state", "claim").get(scoring=scoring) == (Job.State.QUEUED, None)


def test_replace_image_keeps_table_row_and_deletes_old_content(project, image_set, editor):
    table = import_table_text(image_set, SCORES)
    import_ratings_text(image_set, "White")
    image = image_set.images.get(path="0.png")
    old_hash = image.sha256
    replace_image(image, make_image_file(9), editor)
    run_cleanup_jobs()
    image.refresh_from_db()
    assert (image.width, read_original(project.pk, image.sha256)) == (128, make_image_file(9).read())
    assert (table.rows.count(), Trial.objects.count(), project.events.filter(who="Editor").count()) == (6, 2, 1)
    assert old_hash not in list_file_names()


def test_replace_image_with_invalid_file_changes_nothing(image_set, editor):
    with pytest.raises(InputError, match=r"notes\.txt cannot replace 0\.png"):
        replace_image(image_set.images.get(path="0.png"), SimpleUploadedFile("notes.txt", b"text"), editor)
    assert ImageSet.objects.get().changed is None


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("inline", [False, True])
def test_delete_object_with_set_during_its_import_leaves_no_file(project, editor, tmp_path, monkeypatch, inline):
    directory = write_seeded_images(tmp_path / "faces", ["a.png", "b.png"])
    image_set = start_import(create_directory_import(project, directory, in_place=False), inline=inline)
    original_map = imports.map_concurrently

    def delete_then_map(*args, **kwargs):
        delete_object(image_set, editor)
        run_cleanup_jobs()
        return original_map(*args, **kwargs)

    monkeypatch.setattr(imports, "map_concurrently", delete_then_map)
    if inline:
        with pytest.raises(InputError, match="was deleted"):
            run_job_inline(image_set.job, lambda progress: None)
    else:
        run_job_chunk(image_set.job.pk)
    run_cleanup_jobs()
    assert (ImageSet.objects.count(), list_file_names()) == (0, set())


def test_cleanup_job_before_import_commits_loses_no_file(project, tmp_path, monkeypatch):
    original_save = imports.ImageImporter._save_rows

    def clean_up_then_save(*args):
        request_cleanup(project)
        run_cleanup_jobs()
        assert list_file_names() == set()
        original_save(*args)

    monkeypatch.setattr(imports.ImageImporter, "_save_rows", clean_up_then_save)
    image_set = import_seeded_images(project, tmp_path / "faces", ["a.png", "b.png"])
    assert list_file_names() == set(image_set.images.values_list("sha256", flat=True))


def test_cleanup_job_during_upload_deletes_only_old_unreferenced_files(project):
    upload = create_upload(project)
    add_uploaded_files(upload, [make_image_file(0)])
    directory = f"projects/{project.pk}"
    for name in ("uploads/recent.zip", "images/ab/recent.part", "uploads/old.zip", "images/ab/old.part"):
        write_bytes(f"{directory}/{name}", b"")
    for name in (upload.parts[0]["stored"], f"{directory}/uploads/old.zip", f"{directory}/images/ab/old.part"):
        os.utime(default_storage.path(name), (0, 0))
    request_cleanup(project)
    run_cleanup_jobs()
    assert list_file_names() == {"recent.zip", upload.parts[0]["stored"].rpartition("/")[2]}
    assert default_storage.listdir(f"projects/{project.pk}/images/ab")[1] == ["recent.part"]

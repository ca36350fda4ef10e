"""The effects of a deletion on payments, raters' identifiers, decisions, later imports and reports."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from analysis.models import Report
from annotation.importers.parser import read_ratings
from annotation.models import Decision, RetainedDecision
from annotation.prolific.models import Recruitment, Submission
from annotation.selectors.labels import LabelSettings
from annotation.services.decisions import record_image_decision, record_rater_decision
from annotation.services.imports import import_ratings
from annotation.services.withdrawal import withdraw_participant
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.images.originals import read_original
from faceaudit.images.services.imports import import_image_names, import_images_from_path
from faceaudit.jobs.cleanup import run_deferred_cleanups
from faceaudit.jobs.models import DeferredCleanup
from faceaudit.projects.models import Role
from scoring.models import Checkpoint, Scoring
from tests.support.cleanup import run_cleanup_jobs
from tests.support.helpers import make_named_file
from tests.support.raters import make_study
from tests.support.stub_results import store_stub_scores
from tests.workflow.services.test_deletion import (
    SCORES,
    create_member,
    create_stub_report,
    import_ratings_text,
    import_table_text,
    list_file_names,
    make_image_file,
)
from workflow import jobs
from workflow.deletion_plan import plan_deletion
from workflow.selectors import get_audit_log
from workflow.services.deletion import delete_object, replace_image
from workflow.services.projects import validate_project_deletion
from workflow.views.overview import _build_context

WORKER_ID = "A2XKQ91ZZTOP7B"


@pytest.fixture
def editor(project):
    return create_member(project, Role.EDITOR)


def import_ratings_by(image_set, identifier):
    file = make_named_file(f"image,rater,race\n0.png,{identifier},White\n", "ratings.csv")
    return import_ratings(image_set, read_ratings(file, {}, {}), LabelSettings(), inline=True)


def remove_first_image(source, reason, user):
    record_image_decision(source, source.image_set.images.get(path="0.png"), remove=True, reason=reason, user=user)


def count_texts_with_worker_id(project):
    texts = [row.what for row in get_audit_log(project)]
    texts += [row.reason for model in (Decision, RetainedDecision) for row in model.objects.all()]
    return sum(WORKER_ID in text for text in texts)


def test_validate_project_deletion_with_unsettled_submission_requires_payment_decision(project, image_set, editor):
    study = make_study(image_set, state="closed")
    participant = study.participants.create(identifier="p1", submission_id="s1", progress="finished")
    recruitment = Recruitment.objects.create(study=study, status=Recruitment.PAUSED)
    recruitment.submissions.create(digest="1", participant_id="p1", status=Submission.RETURNED)
    validate_project_deletion(project)
    for status in (Submission.ACTIVE, Submission.TIMED_OUT):
        recruitment.submissions.update_or_create(digest="2", participant_id="p1", defaults={"status": status})
        with pytest.raises(InputError, match="1 rater waiting to be paid"):
            validate_project_deletion(project)
    record_rater_decision(participant, "approved", "", editor)
    validate_project_deletion(project)


def test_delete_object_with_ratings_erases_their_identifiers_from_reasons(project, image_set, editor):
    source = import_ratings_by(image_set, WORKER_ID)
    remove_first_image(source, f"{WORKER_ID} saw a child", editor)
    later_source = import_ratings_by(image_set, "bob")
    delete_object(source, editor)
    assert count_texts_with_worker_id(project) == 0
    assert later_source.get_removal_reasons() == {"0.png": "Inherited from earlier ratings: [ID hidden] saw a child"}


def test_withdraw_participant_erases_identifier_from_retained_and_inherited_reasons(project, image_set, editor):
    source = import_ratings_by(image_set, "bob")
    remove_first_image(source, f"{WORKER_ID} saw a child", editor)
    delete_object(source, editor)
    import_ratings_by(image_set, "cyd")
    source = import_ratings_by(image_set, WORKER_ID)
    assert count_texts_with_worker_id(project) == 4
    withdraw_participant(source, WORKER_ID, editor)
    assert count_texts_with_worker_id(project) == 0


def test_delete_object_with_default_ratings_applies_their_decisions_to_fallback(image_set, editor):
    fallback = import_ratings_text(image_set, "White")
    restored_image = image_set.images.get(path="1.png")
    record_image_decision(fallback, restored_image, remove=True, reason="A cat", user=editor)
    source = import_ratings_text(image_set, "Black")
    record_image_decision(source, restored_image, remove=False, reason="A person", user=editor)
    remove_first_image(source, "A child", editor)
    record_rater_decision(source.participants.get(identifier="bob"), "excluded", "A bot", editor)
    withdraw_participant(source, "cyd", editor, everywhere=False)
    delete_object(source, editor)
    fallback.refresh_from_db()
    assert list(fallback.get_removal_reasons()) == ["0.png"]
    assert [row.identifier for row in fallback.participants.filter(inclusion="included")] == ["ann"]
    assert fallback.revision > 1


def test_import_ratings_into_set_with_shared_images_omits_withdrawn_rater(project, image_set, editor, tmp_path):
    withdraw_participant(import_ratings_text(image_set, "White"), "bob", editor)
    delete_object(image_set.images.get(path="5.png"), editor)
    new_set = import_images_from_path(project, tmp_path / "faces", lambda progress: None)
    assert new_set != image_set
    assert not import_ratings_text(new_set, "White").participants.filter(identifier="bob").exists()


def test_import_ratings_into_set_without_files_inherits_withdrawal_only_with_shared_paths(project, editor):
    withdraw_participant(import_ratings_by(import_image_names(project, "a", ["0.png", "a.png"]), "bob"), "bob", editor)
    assert import_ratings_text(import_image_names(project, "b", ["1.png"]), "White").participants.count() == 2
    assert import_ratings_text(import_image_names(project, "c", ["1.png", "a.png"]), "White").participants.count() == 1


def test_run_deferred_cleanups_after_failures_repeats_until_success(image_set, editor, monkeypatch):
    delete_object(image_set, editor)
    DeferredCleanup.objects.update(due=timezone.now())
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "_delete_files", lambda names: 1 / 0)
        run_deferred_cleanups()
        run_cleanup_jobs()
    for _ in range(2):
        run_deferred_cleanups()
        run_cleanup_jobs()
    assert (list_file_names(), DeferredCleanup.objects.count()) == (set(), 0)


def test_import_ratings_after_image_replacement_stores_every_trial_again(image_set, editor):
    import_ratings_text(image_set, "White")
    replace_image(image_set.images.get(path="1.png"), make_image_file(9), editor)
    assert import_ratings_text(image_set, "White").trials.count() == 3


def test_overview_with_headline_report_on_replaced_ratings_marks_it_outdated(image_set, editor):
    import_table_text(image_set, SCORES)
    for race in ("White", "Black"):
        import_ratings_text(image_set, race)
        report = create_stub_report(image_set)
    assert not _build_context(image_set)["is_report_outdated"]
    delete_object(report, editor)
    assert _build_context(image_set)["is_report_outdated"]


def test_delete_object_with_image_preserves_completeness_of_function_scoring(image_set, editor):
    store_stub_scores(image_set)
    Checkpoint.objects.update(kind=Checkpoint.Kind.FUNCTION)
    delete_object(image_set.images.get(path="5.png"), editor)
    assert Scoring.objects.get().complete
    replace_image(image_set.images.get(path="0.png"), make_image_file(9), editor)
    delete_object(image_set.images.get(path="4.png"), editor)
    assert not Scoring.objects.get().complete


def test_plan_deletion_with_image_lists_table_rows_and_scores(image_set):
    import_table_text(image_set, SCORES)
    store_stub_scores(image_set)
    image = image_set.images.get(path="0.png")
    assert plan_deletion(image).describe_dependents() == ["1 table row", "2 scores"]
    assert plan_deletion(image, is_replacement=True).describe_dependents() == ["1 score"]


def test_replace_image_with_copy_of_image_in_set_is_refused(project, image_set, editor):
    import_table_text(image_set, SCORES)
    create_stub_report(image_set)
    for path in ("1.png", "0.png"):
        file = SimpleUploadedFile("copy.png", read_original(project.pk, image_set.images.get(path=path).sha256))
        with pytest.raises(InputError, match=f"it has the same content as {path}"):
            replace_image(image_set.images.get(path="0.png"), file, editor)
    assert (Report.objects.count(), ImageSet.objects.get().changed) == (1, None)

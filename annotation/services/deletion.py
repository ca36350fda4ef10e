"""The checks and updates that deleting ratings, or a rated image, requires. Call them in the deleting transaction."""

from django.db.models import Q, QuerySet

from annotation.models import Decision, Participant, RatingSource, RetainedDecision, Study, StudyImage, Trial
from annotation.recruitment import get_platforms, get_study_platform
from annotation.selectors.inherited_decisions import (
    list_inheritable_decisions,
    list_set_decisions,
    map_digests_to_identifiers,
)
from annotation.selectors.redaction import REDACTION_TEXT, get_project_identifiers
from annotation.services.decisions import record_image_decision, record_rater_decision
from annotation.services.early_stopping import update_waived_slots
from annotation.services.reason_redaction import erase_identifiers, get_reason_field, list_retained_reason_fields
from faceaudit.exceptions import InputError
from faceaudit.images.models import Image
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.projects.models import Project


def check_no_active_raters(studies: QuerySet[Study]) -> None:
    """Raise `InputError` if any of `studies` is open or has a participant who is still rating."""
    is_active = Q(state=Study.State.OPEN) | Q(participants__progress=Participant.Progress.RATING)
    active_studies = studies.filter(is_active).distinct()
    if active_studies:
        raise InputError(
            f"Raters may still be active in {format_truncated_list(active_studies)}. "
            "Close the study, and wait until they have finished."
        )


def check_no_unpaid_raters(studies: QuerySet[Study]) -> None:
    """Raise `InputError` if any of `studies` is recruiting on a platform or has a participant awaiting payment."""
    studies = studies.filter(simulated=False)
    for platform in get_platforms():
        platform.check_deletable(studies)
    for study in studies:
        # A study without a platform counts as paid once a payment has been recorded for one of its participants.
        reviewed_participants = study.participants.exclude(payment=Participant.Payment.UNREVIEWED)
        if not get_study_platform(study).name and reviewed_participants.exists():
            check_payments_recorded(study, study.participants.all())


def check_payments_recorded(study: Study, participants: QuerySet[Participant]) -> None:
    """Raise `InputError` if any of the `participants` of `study` has finished and has no payment decision."""
    unpaid = participants.filter(progress=Participant.Progress.FINISHED, payment=Participant.Payment.UNREVIEWED)
    if unpaid_count := unpaid.count():
        raise InputError(
            f"{study} has {format_count(unpaid_count, 'rater')} waiting to be paid. "
            "Pay them, and mark each as approved or rejected under Raters."
        )


def retain_decisions(source: RatingSource) -> None:
    """Store the decisions and withdrawals of `source`, which is about to be deleted, for later imports to inherit."""
    RetainedDecision.objects.bulk_create(list_inheritable_decisions(source))


def apply_retained_decisions(source: RatingSource) -> None:
    """Apply the set's latest decision on each image and rater to `source`, which replaces a deleted source.

    A rater who withdrew only from another source is excluded from this one, and not erased.
    """
    decisions = list_set_decisions(source.image_set)
    participants = source.participants.exclude(progress=Participant.Progress.DECLINED)
    identifiers = [] if source.raters_are_row_numbers else list(participants.values_list("identifier", flat=True))
    identifiers_by_digest = map_digests_to_identifiers(decisions, identifiers)
    # The stable sort makes a withdrawal override every other decision on its rater.
    decisions.sort(key=lambda decision: decision.action == Decision.WITHDREW)
    latest_decisions = {row.image_id or identifiers_by_digest.get(row.digest): row for row in decisions}
    for subject, decision in latest_decisions.items():
        if subject is None or decision.source_id == source.pk:
            continue
        reason = f"Inherited from other ratings: {decision.reason or 'the rater withdrew'}"
        if decision.image:
            is_removal = decision.action == Decision.REMOVED
            record_image_decision(source, decision.image, remove=is_removal, reason=reason, user=None)
        elif decision.action != Participant.Inclusion.INCLUDED:
            record_rater_decision(participants.get(identifier=subject), "excluded", reason, None)
        # In a study, an exclusion may result from its own attention checks or payments.
        elif not hasattr(source, "study"):
            record_rater_decision(participants.get(identifier=subject), "included", reason, None)


def erase_deleted_identifiers(project: Project, previous_identifiers: set[str]) -> None:
    """Erase identifiers from the reasons that outlive a deletion, where `build_redactor` could no longer find them.

    `previous_identifiers` is the result of `get_project_identifiers` before the deletion.
    """
    erase_identifiers(list_retained_reason_fields(project), previous_identifiers, REDACTION_TEXT)
    if deleted_identifiers := previous_identifiers - get_project_identifiers(project):
        erase_identifiers([get_reason_field(project)], deleted_identifiers, REDACTION_TEXT)


def delete_image_ratings(image: Image) -> None:
    """Delete the trials of `image` and the decisions about it, in every source, and release its slots."""
    for model in (Trial, Decision, RetainedDecision):
        model.objects.filter(image=image).delete()
    StudyImage.objects.filter(image=image).update(held=0, waived=0, removed=False)
    for study in Study.objects.filter(image_set=image.image_set_id, early_stopping=True):
        update_waived_slots(study, [image.pk])
    # The sources no longer match their files, so importing one of those again must create a new source.
    image.image_set.rating_sources.update(fingerprint="")
    for source in image.image_set.rating_sources.all():
        source.increment_revision()


def remove_image_from_samples(image: Image) -> None:
    """Remove `image` from each source's extremes, and reduce each study's trial counts to fit its remaining pool."""
    for source in image.image_set.rating_sources.filter(extremes__isnull=False):
        source.extremes = [image_id for image_id in source.extremes or [] if image_id != image.pk]
        source.save(update_fields=["extremes"])
    for study in Study.objects.filter(pool__image=image).distinct():
        pool_size = study.pool.values("image").distinct().count() - 1
        field_names = "images_per_rater", "attention_checks", "repeated_faces"
        Study.objects.filter(pk=study.pk).update(**{name: min(getattr(study, name), pool_size) for name in field_names})

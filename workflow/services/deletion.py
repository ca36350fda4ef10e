"""Deletes a part of a project with its dependents, or replaces an image.

The rows change in one transaction, which also queues the job that deletes the files that are no longer referenced.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import PermissionDenied
from django.core.files import File
from django.db import transaction
from django.db.models import Count, Q

from analysis.models import Report
from analysis.selectors import get_default_rating_source
from annotation.models import RatingSource, Study
from annotation.selectors.redaction import get_project_identifiers
from annotation.services.deletion import (
    apply_retained_decisions,
    check_no_active_raters,
    check_no_unpaid_raters,
    delete_image_ratings,
    erase_deleted_identifiers,
    remove_image_from_samples,
    retain_decisions,
)
from faceaudit.exceptions import InputError
from faceaudit.images.models import Image, ImageSet
from faceaudit.images.originals import store_copy
from faceaudit.images.processing.decoding import decode_thumbnail
from faceaudit.images.processing.perceptual_hash import THUMBNAIL_SIZE, compute_perceptual_hash
from faceaudit.images.services.imports import update_duplicate_groups
from faceaudit.images.source_files import SourceFile
from faceaudit.jobs.cleanup import request_cleanup
from faceaudit.jobs.models import Job
from faceaudit.jobs.services import delete_orphaned_jobs, restart_running_jobs
from faceaudit.lib.text import format_count, format_truncated_list
from faceaudit.projects.audit_log import log_action
from faceaudit.projects.models import AuditLogEntry, Project, Role
from faceaudit.tables.models import ImageTable
from scoring.models import Checkpoint, ProbeRun, Scorer, Scoring
from scoring.services import preserve_function_scorings
from workflow.deletion_plan import Deletable, DeletionPlan, describe_object, plan_deletion
from workflow.selectors import get_audit_log


def delete_object(target: Deletable, user: Any, confirmation: str = "", *, cascade: bool = True) -> None:
    """Delete `target` and the dependents in its `DeletionPlan`. If `target` is already deleted, do nothing.

    Raises `InputError` if `validate_plan` does, if `confirmation` is not the plan's `required_confirmation`, or if
    there are dependents and `cascade` is false.
    """
    with transaction.atomic():
        plan = _lock_and_plan(target)
        if plan is None:
            return
        target = plan.target
        _authorize_plan(plan, user, confirmation, cascade=cascade)
        if isinstance(target, Image):
            _check_not_last_image(target)
        with _record_change(plan, user, "Deleted"):
            _delete_rows(plan)


def replace_image(image: Image, file: File, user: Any, confirmation: str = "", *, cascade: bool = True) -> None:
    """Give `image` the content of `file`. Its path and table rows stay, and its other dependents are deleted.

    The other parameters are those of `delete_object`. Raises `InputError` if any image in the set has this content.
    """
    if not image.sha256:
        raise InputError(f"{image} was imported without its file, so it cannot be replaced.")
    try:
        data = SourceFile(image.path, file.size, file.read, stat_digest="").read()
        thumbnail, (width, height) = decode_thumbnail(data, THUMBNAIL_SIZE)
    except InputError as error:
        raise InputError(f"{file.name} cannot replace {image}: {error}.") from None
    sha256 = hashlib.sha256(data).hexdigest()
    signature = compute_perceptual_hash(thumbnail)
    with transaction.atomic():
        plan = _lock_and_plan(image, is_replacement=True)
        if plan is None:
            raise InputError(f"{image} has been deleted, so it cannot be replaced.")
        image.refresh_from_db()
        if duplicate := image.image_set.images.filter(sha256=sha256).first():
            raise InputError(f"{file.name} cannot replace {image}: it has the same content as {duplicate}.")
        _authorize_plan(plan, user, confirmation, cascade=cascade)
        with _record_change(plan, user, "Replaced"):
            # Under the project's lock, so that a cleanup job cannot delete the file before the row references it.
            store_copy(image.image_set.project_id, sha256, data)
            plan.reports.delete()
            _discard_image_content(image)
            properties = {"width": width, "height": height, "signature": signature}
            Image.objects.filter(pk=image.pk).update(sha256=sha256, stamp="", **properties)
    update_duplicate_groups(image.image_set)


def validate_plan(plan: DeletionPlan, user: Any) -> None:
    """Raise `InputError` if the state of a study or job forbids `plan`, and `PermissionDenied` if the role does."""
    target = plan.target
    if plan.collected_rating_count and target.get_project().get_role(user) < Role.OWNER:
        ratings = format_count(plan.collected_rating_count, "rating")
        raise PermissionDenied(f"This would delete {ratings} collected in a study, which requires the owner role.")
    check_no_active_raters(plan.studies)
    if plan.collected_rating_count or not isinstance(target, Image):
        check_no_unpaid_raters(plan.studies)
    if isinstance(target, Image):
        # These jobs write rows that reference the set's images.
        is_writer = Q(image_import__image_set=target.image_set) | Q(study__image_set=target.image_set, kind="simulate")
        if job := Job.objects.filter(is_writer, state__in=Job.ACTIVE_STATES).first():
            raise InputError(f"The job “{job}” is using {target.image_set}. Wait until it has finished, or cancel it.")


def lock_project_contents(project_id: int) -> Project | None:
    """Lock the project and the rows that new dependents would reference. Return None if the project is deleted."""
    project = Project.objects.select_for_update(no_key=True).filter(pk=project_id, deleted=None).first()
    for model in (ImageSet, RatingSource, ImageTable, Checkpoint, Scoring):
        rows = model.objects.filter(**{model.project_lookup: project_id})
        list(rows.select_for_update(of=["self"]).order_by("pk").only("pk"))
    return project


def _lock_and_plan(target: Deletable, *, is_replacement: bool = False) -> DeletionPlan | None:
    """Return the plan for the current row of `target`, or None if it is deleted."""
    rows: Any = type(target).objects.filter(pk=target.pk)
    project_id = rows.values_list(target.project_lookup, flat=True).first()
    if project_id is None or lock_project_contents(project_id) is None:
        return None
    current_target = rows.first()
    return plan_deletion(current_target, is_replacement=is_replacement) if current_target else None


def _authorize_plan(plan: DeletionPlan, user: Any, confirmation: str, *, cascade: bool) -> None:
    validate_plan(plan, user)
    dependents = plan.describe_dependents()
    if dependents and not cascade:
        raise InputError(f"This also deletes {format_truncated_list(dependents)}. To proceed, set cascade=true.")
    if plan.required_confirmation and confirmation != plan.required_confirmation:
        raise InputError(
            f"This deletes {format_count(plan.collected_rating_count, 'rating')} collected in a study. "
            f"To proceed, give “{plan.required_confirmation}” as the confirmation."
        )


def _check_not_last_image(image: Image) -> None:
    if image.image_set.images.count() == 1:
        raise InputError(f"{image} is the only image in {image.image_set}. Delete the image set instead.")
    studies = Study.objects.filter(pk__in=Study.objects.filter(pool__image=image)).annotate(
        pool_size=Count("pool__image", distinct=True)
    )
    if study := studies.filter(pool_size=1).first():
        raise InputError(f"{image} is the only image in the study {study}. Delete the study first.")


@contextmanager
def _record_change(plan: DeletionPlan, user: Any, verb: str) -> Iterator[None]:
    """Log the change that the block makes, and request the cleanup after it.

    The audit log lists decisions and orders from their own rows, so those that the block deletes are copied into it.
    """
    project = plan.target.get_project()
    description = f"{verb} {describe_object(plan.target)}"
    if dependents := plan.describe_dependents():
        description += f", which {'also ' if verb == 'Deleted' else ''}deleted {format_truncated_list(dependents)}"
    previous_rows = Counter(get_audit_log(project))
    previous_identifiers = get_project_identifiers(project)
    yield
    lost_rows = list((previous_rows - Counter(get_audit_log(project))).elements())
    entries = AuditLogEntry.objects.bulk_create(
        AuditLogEntry(project=project, who=row.who, what=row.what) for row in lost_rows
    )
    # An insert overwrites `created` with the current time.
    for entry, row in zip(entries, lost_rows, strict=True):
        entry.created = row.when
    AuditLogEntry.objects.bulk_update(entries, ["created"])
    erase_deleted_identifiers(project, previous_identifiers)
    log_action(project, user, description)
    delete_orphaned_jobs(project)
    request_cleanup(project)


def _delete_rows(plan: DeletionPlan) -> None:
    target = plan.target
    scorer_ids = set(plan.scorings.values_list("scorer", flat=True))
    scorer_ids |= set(ProbeRun.objects.filter(scoring__in=plan.scorings).values_list("scorer", flat=True))
    is_default_source = isinstance(target, RatingSource) and get_default_rating_source(target.image_set) in plan.sources
    match target:
        case Report() if not target.outdated:
            inputs = target.table, target.source, target.extremes_source, target.source_revision
            target.scoring.record_deleted_report(*inputs)
        case RatingSource():
            for source in (target, *target.pooled_sources.all()):
                retain_decisions(source)
        case ImageSet():
            ImageSet.objects.filter(staging_for__image_set=target).delete()
    # These two restrict the deletion of the rows that they reference.
    plan.reports.delete()
    plan.trials.delete()
    if isinstance(target, Image):
        previous_changed = target.image_set.changed
        _discard_image_content(target)
        preserve_function_scorings(target.image_set, previous_changed)
        remove_image_from_samples(target)
        other_duplicates = target.image_set.images.filter(duplicate_group=target.duplicate_group).exclude(pk=target.pk)
        if other_duplicates.count() == 1:
            other_duplicates.update(duplicate_group=None)
    if isinstance(target, RatingSource):
        target.pooled_sources.all().delete()
    plan.tables.delete()
    type(target).objects.filter(pk=target.pk).delete()
    if isinstance(target, RatingSource) and is_default_source:
        fallback_source = get_default_rating_source(target.image_set)
        if fallback_source:
            apply_retained_decisions(fallback_source)
    for scorer in Scorer.objects.filter(pk__in=scorer_ids - {None}):
        if not any(model.objects.filter(scorer=scorer).exists() for model in (Scoring, ProbeRun)):
            scorer.delete()


def _discard_image_content(image: Image) -> None:
    """Delete the ratings, probes and crops of the current content of `image`, and mark its set as changed."""
    image_set = image.image_set
    delete_image_ratings(image)
    for probe_run in ProbeRun.objects.filter(scoring__image_set=image_set):
        if image.path in probe_run.images:
            probe_run.delete()
    if not image_set.images.filter(sha256=image.sha256).exclude(pk=image.pk).exists():
        image_set.crop_overrides.filter(sha256=image.sha256).delete()
    # The set no longer has the content by which a command identifies it.
    ImageSet.objects.filter(pk=image_set.pk).update(fingerprint="")
    image_set.mark_changed()
    # Imported scores have no job to update `set_changed`, which is part of their cache key.
    image_set.scorings.filter(job=None).update(set_changed=image_set.changed)
    is_reader = Q(scoring__image_set=image_set) | Q(shard__scoring__image_set=image_set) | Q(study__image_set=image_set)
    restart_running_jobs(Job.objects.filter(is_reader))

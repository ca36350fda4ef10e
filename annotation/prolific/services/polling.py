"""Scheduling syncs: immediately after a webhook event or a state change, and otherwise when `next_sync` is due."""

import contextlib

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from annotation.models import Study
from annotation.prolific.models import Order, Recruitment, Webhook
from annotation.prolific.permissions import can_auto_attach_study
from annotation.prolific.services.orders import end_order
from annotation.prolific.services.sync import get_or_create_recruitment
from annotation.prolific.transport import has_api_token
from faceaudit.exceptions import InputError
from faceaudit.jobs.models import Job
from faceaudit.jobs.services import create_job, retry_job
from faceaudit.projects.models import Project


def schedule_due_syncs(project: Project) -> None:
    """Queue the project's due syncs, and end its orders whose job has stopped. The scheduler calls it periodically."""
    running_orders = Order.objects.filter(study__image_set__project=project, state=Order.State.RUNNING)
    for order in running_orders.filter(job__state__in=Job.STOPPED_STATES):
        end_order(order, "Its job was cancelled or failed.")
    if not has_api_token():
        return
    prolific_studies = Study.objects.filter(image_set__project=project).exclude(prolific_study_id="")
    # A study whose `prolific_study_id` was entered by hand has no `Recruitment` yet. Its first sync verifies the ID.
    attached_ids = Recruitment.objects.exclude(status="").values("study__prolific_study_id")
    unattached_studies = prolific_studies.filter(recruitment=None).exclude(prolific_study_id__in=attached_ids)
    for study in unattached_studies.exclude(state=Study.State.CLOSED):
        with contextlib.suppress(InputError):
            if can_auto_attach_study(project):
                get_or_create_recruitment(study)
    due_recruitments = Recruitment.objects.filter(study__in=prolific_studies, next_sync__lte=timezone.now())
    for recruitment in due_recruitments.exclude(job__state__in=Job.ACTIVE_STATES):
        _enqueue_sync_job(recruitment.pk)


def request_sync(study: Study) -> None:
    """Queue a sync. Requests are coalesced, and those that arrive during a sync cause one more."""
    if not has_api_token():
        return
    recruitment_query = Recruitment.objects.filter(study=study)
    if recruitment_query.update(next_sync=timezone.now()):
        _enqueue_sync_job(recruitment_query.get().pk)


def handle_webhook_event(webhook: Webhook, resource_id: str) -> None:
    """Request a sync of the studies that an event may concern. `resource_id` is a study's or a submission's ID.

    The event's own status is ignored, so a duplicate or late event cannot restore an old one.
    """
    Webhook.objects.filter(pk=webhook.pk).update(last_event=timezone.now())
    workspace_studies = Study.objects.filter(recruitment__workspace=webhook.workspace)
    studies = workspace_studies.filter(
        Q(prolific_study_id=resource_id) | Q(recruitment__submissions__prolific_id=resource_id)
    ).distinct()
    if not studies:
        # An event about a new submission does not identify its study.
        studies = workspace_studies.exclude(recruitment__status__in=Recruitment.IDLE_STATUSES)
    for study in studies:
        request_sync(study)


@transaction.atomic
def _enqueue_sync_job(recruitment_id: int) -> None:
    recruitment = Recruitment.objects.select_for_update().get(pk=recruitment_id)
    if recruitment.job is None:
        study = recruitment.study
        recruitment.job = create_job(study.image_set.project, "prolific_sync", f"Sync {study} with Prolific")
        recruitment.save(update_fields=["job"])
    else:
        retry_job(recruitment.job, [Job.State.DONE, *Job.STOPPED_STATES])

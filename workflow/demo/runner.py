"""Runs the demo: a complete audit of synthetic portraits, through the real server and workers."""

import io
import zipfile
from collections.abc import Callable
from itertools import count

import httpx
from django.core.files.base import ContentFile
from django.utils.text import slugify

from analysis.models import Report
from annotation.models import Study, Trial
from annotation.services.slots import count_remaining_raters
from annotation.services.studies import create_study
from annotation.simulation.client import simulate_rater
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.images.services.uploads import import_uploaded_file
from faceaudit.jobs.models import Job
from faceaudit.lib.concurrency import map_concurrently
from faceaudit.lib.progress import Progress, ProgressCallback
from faceaudit.projects.models import Project
from faceaudit.server.supervisor import Supervisor
from scoring.services import register_named_model, request_scoring
from workflow.demo.portraits import Portrait, generate_portraits

PORTRAITS_PER_GROUP = 16
MODEL_NAME = "untrained-256"
CONSENT = "This is a demonstration with drawn portraits. Your answers stay on this computer and are not research data."


def find_demo_report(project: Project) -> Report | None:
    """Return the newest finished report of an earlier demo run in `project`."""
    reports = Report.objects.filter(scoring__image_set__project=project, scoring__image_set__simulated=True)
    return reports.filter(source__simulated=True, summary__isnull=False).order_by("pk").last()


def run_demo(project: Project, server: Supervisor, on_progress: ProgressCallback) -> Report:
    """Import, rate and score generated portraits on the running `server`, and return the finished report."""
    portraits = generate_portraits(PORTRAITS_PER_GROUP)
    image_set = import_uploaded_file(project, _build_portrait_archive(portraits, on_progress))
    ImageSet.objects.filter(pk=image_set.pk).update(simulated=True)
    _wait_for_job(server, lambda: image_set.job, on_progress)
    image_set.refresh_from_db()
    study = _create_open_study(image_set, "Demo study", images_per_rater=32, simulated=True)
    scoring = request_scoring(image_set, register_named_model(project, MODEL_NAME))
    _simulate_raters(study, portraits, server.url, on_progress)
    _wait_for_job(server, lambda: scoring.job, on_progress)
    # The orchestration requests the report once the scoring and the study are complete.
    _wait_for_job(server, lambda: Job.objects.filter(report__scoring=scoring).first(), on_progress)
    return scoring.reports.earliest("pk")


def get_or_create_visitor_study(image_set: ImageSet) -> Study:
    """Return an open study for the user to try. It is separate, so that their answers never mix with simulated ones."""
    studies = Study.objects.filter(image_set=image_set, state=Study.State.OPEN, simulated=False)
    return studies.first() or _create_open_study(image_set, "Try rating", images_per_rater=5, simulated=False)


def _build_portrait_archive(portraits: list[Portrait], on_progress: ProgressCallback) -> ContentFile:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for index, png_data in enumerate(map_concurrently(Portrait.render_png, portraits)):
            archive.writestr(portraits[index].name, png_data)
            on_progress(Progress(index + 1, len(portraits), "Drawing portraits"))
    return ContentFile(buffer.getvalue(), "drawn-portraits.zip")


def _create_open_study(image_set: ImageSet, name: str, *, images_per_rater: int, simulated: bool) -> Study:
    candidate_slugs = (f"{slugify(name)}-{number}" for number in count(1))
    unused_slug = next(slug for slug in candidate_slugs if not Study.objects.filter(slug=slug).exists())
    study = Study(
        image_set=image_set,
        name=name,
        slug=unused_slug,
        consent=CONSENT,
        state=Study.State.OPEN,
        images_per_rater=images_per_rater,
        simulated=simulated,
    )
    return create_study(study)


def _simulate_raters(study: Study, portraits: list[Portrait], server_url: str, on_progress: ProgressCallback) -> None:
    ground_truth_by_path = {portrait.name: portrait.ground_truth for portrait in portraits}

    def get_ground_truth(trial_id: int) -> dict[str, object]:
        return ground_truth_by_path[Trial.objects.values_list("image__path", flat=True).get(pk=trial_id)]

    rater_count = count_remaining_raters(study)
    with httpx.Client(base_url=server_url, trust_env=False, timeout=60) as client:
        for number in range(1, rater_count + 1):
            simulate_rater(client, study.slug, f"simulated-{number:03}", get_ground_truth)
            on_progress(Progress(number, rater_count, "Simulating raters"))


def _wait_for_job(server: Supervisor, find_job: Callable[[], Job | None], on_progress: ProgressCallback) -> None:
    """Block until `find_job` returns a job that is done. Raises InputError if that job fails or is cancelled."""

    def is_job_done() -> bool:
        job = find_job()
        if job is None:
            return False
        job.refresh_from_db()
        if job.state in Job.STOPPED_STATES:
            raise InputError(f"The job “{job}” stopped with the state {job.state}. {job.error}")
        if job.text:
            on_progress(Progress(job.done, job.total, job.text))
        return job.state == Job.State.DONE

    server.monitor_children(is_job_done)

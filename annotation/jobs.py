"""Handlers of the `prepare_study` and `simulate` jobs. Both resume from `job.done`."""

from collections.abc import Iterator

from annotation.models import Study
from annotation.services.studies import set_study_state
from annotation.simulation.services import create_in_process_client, run_simulated_rater
from faceaudit.images.renditions import get_or_create_rendition
from faceaudit.jobs.models import Job
from faceaudit.lib.concurrency import map_concurrently
from faceaudit.lib.progress import Progress


def run_prepare_study_job(job: Job) -> Iterator[Progress]:
    """Render the study's images in advance, so that no rater's request has to resize a large photograph."""
    study = job.study
    hashes = list(dict.fromkeys(study.pool.order_by("pk").values_list("image__sha256", flat=True)))
    renditions = map_concurrently(
        lambda sha256: get_or_create_rendition(job.project_id, sha256, study.image_side), hashes[job.done :]
    )
    for done_count, _ in enumerate(renditions, job.done + 1):
        yield Progress(done_count, len(hashes), "Preparing images")


def run_simulation_job(job: Job) -> Iterator[Progress]:
    """Run simulated raters until `job.total` have started or the study is full, then close the study."""
    study = job.study
    with create_in_process_client() as client:
        for rater_number in range(job.done + 1, job.total + 1):
            if not run_simulated_rater(client, study, rater_number):
                break
            yield Progress(rater_number, job.total, "Simulating raters")
    set_study_state(study, Study.State.CLOSED)

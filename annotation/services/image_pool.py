"""Building a study's pool of images, and keeping it current until raters start."""

import posixpath
import random
from typing import NamedTuple

from django.db import transaction
from django.db.models import F, Min

from annotation.models import Study, StudyImage
from annotation.services.assignment import LOT_MODULUS
from annotation.services.early_stopping import update_waived_slots
from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.jobs.models import Job
from faceaudit.jobs.services import restart_running_jobs, retry_job
from faceaudit.lib.db import insert_rows
from faceaudit.lib.text import format_truncated_list
from faceaudit.projects.models import Project
from faceaudit.tables.selectors import get_table_dataframe


class PoolImage(NamedTuple):
    """The values that an image's `StudyImage` rows share. The field names are the model's."""

    image: int
    stratum: int
    removed: bool


def build_pool(study: Study) -> list[PoolImage]:
    """Return the images of the set that are to be rated. `study` may be unsaved."""
    if study.extremes == []:
        raise InputError("The report has too few scored images for a study of its extremes. Set a size of at least 1.")
    paths_by_id = study.get_image_paths()
    if study.extremes is None:
        # Of several files with identical content, only the first is rated.
        first_ids = study.image_set.images.values("sha256").annotate(first=Min("pk")).values_list("first", flat=True)
        paths_by_id = {image_id: paths_by_id[image_id] for image_id in sorted(first_ids)}
    stratum_names = _get_stratum_names(study, list(paths_by_id.values()))
    stratum_indices = {name: index for index, name in enumerate(sorted(set(stratum_names)))}
    removed_paths = study.get_removal_reasons() if study.pk else {}
    return [
        PoolImage(image_id, stratum_indices[name], path in removed_paths)
        for (image_id, path), name in zip(paths_by_id.items(), stratum_names, strict=True)
    ]


def get_stored_pool(study: Study) -> list[PoolImage]:
    return [PoolImage(*row) for row in study.pool.values_list(*PoolImage._fields).distinct().order_by("image")]


def store_pool(study: Study, images: list[PoolImage]) -> None:
    """Replace the pool of `study`, in which no participant may hold a slot."""
    study.pool.all().delete()
    insert_pool_rows(study, images, study.slot_question_keys)


def insert_pool_rows(study: Study, images: list[PoolImage], question_keys: list[str]) -> None:
    generator = random.Random(study.seed)
    rows = ((*image, key, generator.randrange(LOT_MODULUS)) for key in question_keys for image in images)
    insert_rows(StudyImage, [*PoolImage._fields, "question_key", "lot"], rows, study=study)
    update_waived_slots(study)


def refresh_project_pools(project: Project) -> None:
    """Call `refresh_pool` for each study of `project` whose image set has changed since its pool was built."""
    studies = Study.objects.filter(image_set__project=project, image_set__changed__isnull=False)
    for study in studies.exclude(set_changed=F("image_set__changed")):
        refresh_pool(study)


@transaction.atomic
def refresh_pool(study: Study) -> None:
    """Add the set's new images to the pool and render them, unless a rater has started."""
    locked_study = Study.objects.select_for_update().filter(pk=study.pk).first()
    if locked_study is None:
        return
    set_changed = ImageSet.objects.values_list("changed", flat=True).get(pk=study.image_set_id)
    if locked_study.set_changed == set_changed:
        return
    Study.objects.filter(pk=study.pk).update(set_changed=set_changed)
    if locked_study.rehearsal_of_id or locked_study.trials.exists():
        return
    try:
        images = build_pool(locked_study)
    except InputError:
        # The newest table lacks the column of `balance_by`, which must not keep the new images out.
        locked_study.balance_by = ""
        images = build_pool(locked_study)
    if {image.image for image in images} == set(locked_study.pool.values_list("image", flat=True)):
        return
    store_pool(locked_study, images)
    if locked_study.job:
        jobs = Job.objects.filter(pk=locked_study.job.pk)
        restart_running_jobs(jobs)
        jobs.update(done=0)
        retry_job(locked_study.job, [Job.State.DONE])


def _get_stratum_names(study: Study, paths: list[str]) -> list[str]:
    """Return each path's value in the table column `study.balance_by`, or by default its directory."""
    if not study.balance_by:
        return [posixpath.dirname(path) for path in paths]
    table = study.image_set.newest_table
    if not table or study.balance_by not in table.columns:
        columns = format_truncated_list(table.columns) if table else "none, since no table has been imported"
        raise InputError(f"There is no column “{study.balance_by}” to balance by. The columns are {columns}.")
    return [str(value) for value in get_table_dataframe(table)[study.balance_by].reindex(paths).fillna("")]

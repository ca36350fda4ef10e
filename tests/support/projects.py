"""Builds a project that has gone through every step, from images to a report."""

from analysis.models import Report
from analysis.services.table_import import read_image_table
from annotation.prolific.services.demographics import import_demographics
from faceaudit.jobs.runner import run_job_chunk
from scoring.services import register_named_model, request_scoring
from tests.support.helpers import import_seeded_images, make_named_file
from tests.support.image_tables import import_table
from tests.support.raters import RaterClient, make_study
from workflow.orchestration import schedule_pending_work


def populate_project(project, image_directory, model_name="untrained-64"):
    """Every name contains "secret", and raters' IDs "secret-id", so that a test can search responses for leaks."""
    project.name = "secret"
    project.save()
    image_set = import_seeded_images(project, image_directory, ["secret1.png", "secret2.png"])
    project.image_imports.create(image_set=image_set)
    import_table(image_set, read_image_table(make_named_file("image\nsecret1", "secret.csv"), {}, {}))
    study = make_study(image_set, name="secret", images_per_rater=2)
    for index in range(3):
        RaterClient(f"secret-id{index}").complete_session()
    import_demographics(study, make_named_file("Participant id,Age\nsecret-id0,25\nsecret-id1,30\nsecret-id2,34"))
    run_job_chunk(request_scoring(image_set, register_named_model(project, model_name)).job_id)
    schedule_pending_work(project)
    run_job_chunk(Report.objects.get().job_id)

"""Creates stored/VERSION.zip, a backup that every later release must restore: `python -m tests.support.stored_backups`.

Run it once per release, and never regenerate an earlier release's backup. Functions import the project's modules
lazily, because `main` must call `django.setup` first.
"""

import itertools
import os
import tempfile
from pathlib import Path

import django

from faceaudit import __version__

BACKUP_DIRECTORY = Path(__file__).parent / "stored"
LATEST_BACKUP = BACKUP_DIRECTORY / f"{__version__}.zip"
IMAGE_NAMES = [f"{index:02}.png" for index in range(12)]
# {rater ID: (race, value of every scale)}. Each of these raters gave the same answers for every image.
RATER_ANSWERS = {"first": ("black", 2), "second": ("black", 3), "third": ("white", 7)}


def populate_installation(directory):
    """Create rows of every persistent model in the current database. Input files are written to `directory`."""
    from django.contrib.auth.models import User

    from annotation.models import Participant
    from annotation.services.decisions import record_rater_decision
    from faceaudit.projects.models import Project, Role
    from faceaudit.projects.services import create_invitation
    from scoring.backends.stylegan.weights import generate_seeded_weights
    from tests.support.answers import make_answers
    from tests.support.helpers import run_command, write_seeded_images
    from tests.support.raters import RaterClient
    from tests.support.tiny_models import save_tiny_model

    image_directory = write_seeded_images(directory / "faces", IMAGE_NAMES)
    (image_directory / "notes.txt").write_text("Not an image.")
    consent_path = directory / "consent.txt"
    consent_path.write_text("These raters are simulated.")
    checkpoint_path = directory / "untrained.safetensors"
    checkpoint_path.write_bytes(generate_seeded_weights(16, 128, channel_max=8).to_safetensors())
    genders = itertools.cycle(["women", "men"])
    rows = [f"{name},{next(genders)},{age}" for age, name in enumerate(IMAGE_NAMES, 20)]
    table_path = directory / "table.csv"
    table_path.write_text("\n".join(["image,gender,age", *rows]))
    study_arguments = "--images", image_directory, "--consent", consent_path, "--open", "--raters-per-image", 3

    run_command("create_study", "closed", *study_arguments, "--images-per-rater", len(IMAGE_NAMES))
    for name, (race, scale_value) in RATER_ANSWERS.items():
        RaterClient(name, "closed").complete_session(race=race, scale=scale_value)
    project = Project.objects.get()
    member = User.objects.create_user("member", is_staff=True)
    project.memberships.create(user=member, role=Role.OWNER)
    create_invitation(project, Role.VIEWER, "A reviewer", member)
    record_rater_decision(Participant.objects.get(identifier="first"), "approved", "Took care.", member)
    audit_inputs = "--images", image_directory, "--model", checkpoint_path, "--table", table_path
    run_command("audit", *audit_inputs, "--no-faces", "--probes", "--probe-images", 4, "--out", directory / "report")

    tiny_clip = save_tiny_model("clip", directory / "untrained-clip")
    model_arguments = "--model", tiny_clip, "--prompt", "a photo of a doctor"
    run_command("score", image_directory, *model_arguments, "--out", directory / "scores.csv")

    run_command("create_study", "open", *study_arguments, "--images-per-rater", 2)
    unfinished_rater = RaterClient("halfway", "open")
    unfinished_rater.start_session()
    unfinished_rater.put_answer(unfinished_rater.trials[0], answers=make_answers("white", 5))
    pay_raters(upload_portraits(project), member)


def upload_portraits(project):
    """Return a new image set of synthetic portraits, with face detections, measurements and a crop override."""
    from django.core.files.base import ContentFile

    from faceaudit.images.processing.cropping import Crop
    from faceaudit.images.services.crops import set_crop_override
    from faceaudit.images.services.uploads import import_uploaded_file
    from faceaudit.jobs.runner import run_job_chunk
    from scoring.measures.services import measure_colours, measure_skins
    from tests.support.helpers import build_zip
    from workflow.demo.portraits import generate_portraits

    files = {portrait.name: portrait.render_png() for portrait in generate_portraits(1)[:3]}
    portraits = import_uploaded_file(project, ContentFile(build_zip(files), "Drawn portraits.zip"))
    run_job_chunk(portraits.imports.get().job_id)
    project.image_sets.update(simulated=True)
    portraits.refresh_from_db()
    list(measure_skins(portraits, len(files)))
    list(measure_colours(portraits))
    set_crop_override(portraits.images.first(), "face", Crop(10, 20, 200))
    return portraits


def pay_raters(image_set, member):
    """Create three submissions on the fake Prolific server: approved with a bonus, awaiting review, and withdrawn."""
    from django.conf import settings

    from annotation.prolific.services import drafts, recruitment, submission_review
    from annotation.services.withdrawal import withdraw_participant
    from faceaudit.projects.services import set_recruitment_access
    from tests.support.fake_prolific_server import TOKEN, FakeProlificServer
    from tests.support.prolific import complete_submission, confirm_and_run, make_draft_parameters
    from tests.support.raters import make_study

    set_recruitment_access(member)
    study = make_study(image_set, slug="paid", state="draft", completion_code="")
    with FakeProlificServer() as prolific:
        settings.PROLIFIC_URL, settings.PROLIFIC_TOKEN = prolific.url, TOKEN
        settings.PUBLIC_URL = "http://127.0.0.1:8000"
        study = confirm_and_run(drafts.propose_draft(study, make_draft_parameters(places=3))).study
        study = confirm_and_run(recruitment.propose_publish(study)).study
        paid_submission, _, withdrawn_submission = (complete_submission(prolific, study) for _ in range(3))
        confirm_and_run(submission_review.propose_approval(study, [paid_submission["id"]]))
        confirm_and_run(submission_review.propose_bonus(study, [paid_submission["id"]], 50))
    withdraw_participant(study, withdrawn_submission["participant"], member)


def main():
    if LATEST_BACKUP.exists():
        raise SystemExit(f"{LATEST_BACKUP} exists, and a release's backup must not change. Raise __version__ first.")
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.conf import settings
    from django.test.utils import setup_test_environment

    from tests.support.helpers import run_command

    setup_test_environment()
    settings.SECRET_KEY = "a key for tests alone"
    with tempfile.TemporaryDirectory() as directory:
        populate_installation(Path(directory))
    run_command("backup", "--out", LATEST_BACKUP)


if __name__ == "__main__":
    main()

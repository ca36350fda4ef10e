import pytest
from django.core.management import CommandError

from analysis.models import Report
from annotation.models import Study
from faceaudit.jobs.runner import run_job_chunk
from scoring.services import register_named_model, request_scoring
from tests.support.helpers import run_command, write_seeded_images
from tests.support.raters import RaterClient, make_study
from workflow.orchestration import schedule_pending_work

pytestmark = pytest.mark.django_db


@pytest.fixture
def run_create_study(tmp_path):
    """Return a function that runs `create_study` on 4 images, with 2 images per rater, and returns its output."""
    consent_path = tmp_path / "consent.txt"
    consent_path.write_text("Voilà le consentement.", "utf-16")
    image_directory = write_seeded_images(tmp_path / "faces", ["1.png", "2.png", "3.png", "4.png"])
    default_options = "--images", image_directory, "--consent", consent_path, "--images-per-rater", 2
    return lambda slug, *options: run_command("create_study", slug, *default_options, *options)


def test_create_study_with_open_flag_admits_raters_until_close_study(run_create_study):
    output = run_create_study("faces", "--raters-per-image", 5, "--completion-code", "C1", "--open")
    assert "needs 10 raters" in output
    assert "4 must agree, which is stricter than 2/3" in output
    assert "/s/faces/?PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}" in output
    assert "Voilà le consentement." in RaterClient("p1").complete_session().page.text
    run_command("close_study", "faces")
    assert RaterClient("p2").start_session().status_code == 409


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["first"], "already exists"),
        (["two words"], "letters, numbers"),
        (["second", "--images-per-rater", 5], "only 4 different images"),
        (["second", "--raters-per-image", 0], "Raters per image.*greater than or equal to 1"),
    ],
)
def test_create_study_with_invalid_arguments_creates_nothing(run_create_study, arguments, message):
    run_create_study("first")
    with pytest.raises(CommandError, match=message):
        run_create_study(*arguments)
    assert Study.objects.count() == 1


def test_close_study_with_unknown_slug_lists_existing_studies(run_create_study):
    run_create_study("first")
    with pytest.raises(CommandError, match=r"no study called frist\. There is first"):
        run_command("close_study", "frist")


@pytest.mark.django_db(transaction=True)
def test_simulate_on_draft_rates_reproducible_copy_and_leaves_original_unchanged(image_set, project):
    study = make_study(image_set, state="draft", images_per_rater=6, raters_per_image=5, attention_checks=3)
    output = run_command("simulate", "faces")
    assert "7 raters started: 1 dropped out, 1 failed the attention checks" in output
    assert "Ratings: 30 of 30" in output
    simulation = study.rehearsals.get().study
    assert (simulation.simulated, simulation.completion_code, simulation.state) == (True, "", "closed")
    assert "speeding" in simulation.participants.get(inclusion="excluded").quality["flags"]
    assert (study.participants.count(), Study.objects.get(slug="faces").state) == (0, "draft")
    assert run_command("simulate", "faces").splitlines()[-4:-1] == output.splitlines()[-4:-1]
    assert "2 raters started" in run_command("simulate", "faces", "--raters", 2)

    run_job_chunk(request_scoring(image_set, register_named_model(project, "untrained-64")).job_id)
    schedule_pending_work(project)
    assert not Report.objects.exists()

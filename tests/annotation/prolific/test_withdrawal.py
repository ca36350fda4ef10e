"""Withdrawal of a participant who was recruited through Prolific."""

from django.urls import reverse

from annotation.models import Participant
from annotation.prolific.models import Submission
from annotation.prolific.services.demographics import import_demographics
from annotation.prolific.services.submission_review import propose_bonus, propose_return
from annotation.prolific.services.sync import sync_study
from annotation.selectors.labels import get_current_labels
from annotation.services.decisions import record_image_decision, record_rater_decision
from annotation.services.slots import count_remaining_raters
from annotation.services.withdrawal import withdraw_participant
from faceaudit.projects.models import Project, Role
from tests.support.helpers import import_seeded_images
from tests.support.prolific import (
    complete_submission,
    confirm_and_run,
    create_empty_submissions,
    dump_database,
    get_member,
    get_participant,
    open_link,
)
from tests.support.raters import RaterClient, make_study


def test_withdrawal_erases_every_identifier_and_updates_labels(prolific, live_study, owner_client, image_set):
    submission, other_submission, *_ = [complete_submission(prolific, live_study) for _ in range(6)]
    participant = get_participant(submission)
    submission_id = submission["id"]
    participant_id = submission["participant"]
    identifiers = [submission_id, participant_id, participant.pseudonym]
    user = get_member()
    import_demographics(live_study, user=user, use_export=True)
    # Quote the identifiers in decision reasons, an API error and a message to participants.
    reason = f"Same answers as {participant_id.upper()}, {participant.pseudonym}."
    record_rater_decision(get_participant(other_submission), "rejected", reason, user)
    image = image_set.images.first()
    record_image_decision(live_study, image, remove=True, reason=f"Reported in {submission_id}", user=user)
    record_image_decision(live_study, image, remove=False, reason="Fine after all", user=user)
    prolific.inject_faults("request-return", (400, {"detail": f"{submission_id} cannot be asked"}))
    note = f"You and {participant_id} shared a computer."
    confirm_and_run(propose_return(live_study, [submission_id, other_submission["id"]], note))
    stale_order = propose_bonus(live_study, [submission_id], 10)
    assert list(get_current_labels(live_study)["status"]) == ["kept"] * 6
    assert all(identifier in dump_database() for identifier in identifiers)

    url = reverse("withdraw_rater", args=[participant.pk])
    assert "Approve it first" in owner_client.get(url).text
    assert "by member.</span> A rater: withdrew" in owner_client.post(url, follow=True).text
    # Neither a sync nor the participant's link restores them.
    prolific.set_status(submission_id, "APPROVED")
    sync_study(live_study)
    rater = open_link(prolific.build_link(submission))
    assert "You have withdrawn" in rater.page.text
    assert rater.start_session(consent=False).status_code == 409
    withdraw_participant(live_study, participant_id, user)
    assert "has withdrawn" in owner_client.post(stale_order.get_absolute_url(), {"action": "confirm"}).text

    assert [identifier for identifier in identifiers if identifier in dump_database()] == []
    assert sorted(get_current_labels(live_study)["status"]) == ["kept"] * 3 + ["too_few_ratings"] * 3
    assert live_study.trials.count() == 15
    assert count_remaining_raters(live_study) == 1
    assert Submission.objects.count() == 6
    assert Submission.objects.get(prolific_id="").status == "APPROVED"


def test_withdrawal_with_prolific_id_erases_only_studies_that_user_may_edit(prolific, live_study, image_set, tmp_path):
    participant_id = complete_submission(prolific, live_study)["participant"]
    make_study(image_set, slug="second")
    other_project = Project.get_or_create_by_name("other")
    other_project.memberships.create(user=get_member(), role=Role.VIEWER)
    other_image_set = import_seeded_images(other_project, tmp_path / "other", ["1.png"])
    make_study(other_image_set, slug="read-only", images_per_rater=1)
    for slug in ("second", "read-only"):
        RaterClient(participant_id, slug).complete_session()
    withdraw_participant(live_study, participant_id, get_member())
    assert [participant.source.study.slug for participant in Participant.objects.all()] == ["read-only"]
    assert sync_study(live_study).submissions.get().is_withdrawn


def test_submission_withdraw_without_participant_row_erases_submission(prolific, live_study, owner_client):
    (submission,) = create_empty_submissions(prolific, live_study, 1)
    sync_study(live_study)
    owner_client.post(f"{reverse('withdraw_submission', args=[live_study.pk])}?id={Submission.objects.get().pk}")
    sync_study(live_study)
    assert submission["participant"] not in dump_database()
    assert "Withdrew before review" in owner_client.get(reverse("prolific_submissions", args=[live_study.pk])).text

"""Recommendations, rejection reasons and the underpayment warning."""

import pytest
from django.db.models import F
from django.urls import reverse

from annotation.prolific.selectors.reconciliation import describe_underpayment, reconcile_submissions
from annotation.prolific.selectors.recruitment import compute_shortfall
from annotation.prolific.services.submission_review import propose_approval, propose_bonus, propose_return
from annotation.prolific.services.sync import sync_study
from faceaudit.exceptions import InputError
from tests.support.prolific import (
    answer_trials,
    complete_submission,
    confirm_and_run,
    create_empty_submissions,
    get_only_remote_study,
    get_participant,
    get_recommendations,
    open_link,
    start_submission,
)


def test_reconcile_submissions_for_each_case_recommends_action_and_sorts_mismatches_first(prolific, live_study):
    live_study.raters_per_image = 30
    live_study.save()
    study_id = live_study.prolific_study_id
    prolific.studies[study_id]["total_available_places"] = 60
    timed_out, returned, incomplete, declined = (prolific.create_submission(study_id) for _ in range(4))
    for submission, status in ((timed_out, "TIMED-OUT"), (returned, "RETURNED")):
        answer_trials(open_link(prolific.build_link(submission))).finish_session()
        prolific.set_status(submission["id"], status)
    answer_trials(open_link(prolific.build_link(incomplete)), trial_count=2)
    prolific.submit_code(incomplete, live_study.completion_code)
    decline_response = open_link(prolific.build_link(declined)).start_session(consent=False)
    prolific.submit_code(declined, decline_response.json()["completion_url"][-8:])
    complete = complete_submission(prolific, live_study)
    duplicate = prolific.create_submission(study_id, complete["participant"])
    prolific.submit_code(duplicate, live_study.completion_code)
    one_failed_check = complete_submission(prolific, live_study, failed_checks=1)
    two_failed_checks = complete_submission(prolific, live_study, failed_checks=2)
    wrong_code = complete_submission(prolific, live_study, code="NOCODE")
    in_progress = start_submission(prolific, live_study)
    (never_started,) = create_empty_submissions(prolific, live_study, 1)

    recommendations = get_recommendations(live_study)

    assert recommendations == {
        complete["id"]: ("approve", False),
        one_failed_check["id"]: ("approve", False),
        two_failed_checks["id"]: ("reject", False),
        wrong_code["id"]: ("approve", True),
        in_progress["id"]: ("wait", False),
        never_started["id"]: ("request_return", True),
        incomplete["id"]: ("request_return", True),
        declined["id"]: ("wait", False),
        timed_out["id"]: ("approve", True),
        returned["id"]: ("look", True),
        duplicate["id"]: ("look", True),
    }
    assert [is_mismatch for _, is_mismatch in recommendations.values()] == [True] * 6 + [False] * 5
    assert two_failed_checks["entered_code"] == live_study.failed_checks_code


@pytest.mark.parametrize(("other_count", "expected_categories"), [(9, []), (10, ["TOO_QUICKLY"])])
def test_rejection_reason_for_speed_requires_three_sds_below_mean(
    prolific, live_study, other_count, expected_categories
):
    """One outlier among n - 1 equal values is (n - 1) / √n SDs from the mean: 2.85 for n = 10, and 3.02 for 11."""
    create_empty_submissions(prolific, live_study, other_count)
    complete_submission(prolific, live_study, duration_seconds=20)
    sync_study(live_study)
    rows = reconcile_submissions(live_study)
    assert [row.rejection_reason.category for row in rows if row.rejection_reason] == expected_categories


def test_describe_underpayment_follows_prolific_and_ignores_bonuses(prolific, live_study):
    first, *_ = [complete_submission(prolific, live_study, duration_seconds=seconds) for seconds in (300, 600, 1200)]
    confirm_and_run(propose_bonus(live_study, [first["id"]], 500))
    warning = describe_underpayment(sync_study(live_study))
    for expected_text in ("is underpaying", "£4.50 an hour, £0.25 each under", "adjustment payment"):
        assert expected_text in warning
    remote_study = get_only_remote_study(prolific)
    remote_study["is_underpaying"] = None
    assert describe_underpayment(sync_study(live_study)).startswith("The median rater took 10.0 min")
    remote_study["is_underpaying"] = False
    assert describe_underpayment(sync_study(live_study)) == ""


@pytest.mark.parametrize(("failed_checks", "expected_shortfall"), [(0, (0, 0)), (2, (1, 0))])
def test_timed_out_rater_who_answered_everything_counts_unless_inattentive(
    prolific, two_rater_study, failed_checks, expected_shortfall
):
    complete_submission(prolific, two_rater_study)
    submission = prolific.create_submission(two_rater_study.prolific_study_id)
    answer_trials(open_link(prolific.build_link(submission)), failed_checks)
    prolific.set_status(submission["id"], "TIMED-OUT")
    confirm_and_run(propose_approval(two_rater_study))
    assert compute_shortfall(two_rater_study.recruitment) == expected_shortfall
    assert (submission["id"] in prolific.rewards_paid) == (not failed_checks)
    assert get_participant(submission).inclusion == ("excluded" if failed_checks else "included")


def test_requested_return_is_shown_and_left_out_of_recommended_approvals(prolific, live_study, owner_client):
    approved, requested_here, requested_later = (complete_submission(prolific, live_study) for _ in range(3))
    confirm_and_run(propose_return(live_study, [requested_here["id"]], "Please return it."))
    assert "Return requested" in owner_client.get(reverse("prolific_submissions", args=[live_study.pk])).text
    order = propose_approval(live_study)
    prolific.request_return({"request_return_reasons": ["Asked on Prolific's page."]}, requested_later["id"])
    confirm_and_run(order)
    assert list(prolific.rewards_paid) == [approved["id"]]
    assert confirm_and_run(propose_approval(live_study, [requested_here["id"]])).outcome == "Done"


@pytest.mark.parametrize(("skipped_count", "expected_action"), [(1, "approve"), (2, "look")])
def test_skipped_faces_do_not_count_as_answered(prolific, live_study, skipped_count, expected_action):
    submission = prolific.create_submission(live_study.prolific_study_id)
    rater = answer_trials(open_link(prolific.build_link(submission)))
    trial_ids = list(live_study.trials.order_by(F("expected").asc(nulls_first=True)).values_list("pk", flat=True))
    for trial_id in trial_ids[:skipped_count]:
        assert rater.put_answer({"id": trial_id}, revision=2, skip="not_loaded").status_code == 200
    rater.finish_session()
    prolific.submit_code(submission, live_study.completion_code)
    assert get_recommendations(live_study)[submission["id"]][0] == expected_action
    (row,) = reconcile_submissions(live_study)
    assert (row.answered_count, row.skipped_count) == (3 - skipped_count, skipped_count)


def test_second_submission_of_paid_participant_cannot_be_approved(prolific, live_study):
    first = prolific.create_submission(live_study.prolific_study_id)
    answer_trials(open_link(prolific.build_link(first)))
    prolific.set_status(first["id"], "TIMED-OUT")
    second = prolific.create_submission(live_study.prolific_study_id, first["participant"])
    open_link(prolific.build_link(second)).start_session()
    prolific.submit_code(second, live_study.completion_code)
    with pytest.raises(InputError, match="second payment"):
        propose_approval(live_study, [first["id"], second["id"]])
    confirm_and_run(propose_approval(live_study, [first["id"]]))
    assert get_recommendations(live_study)[second["id"]] == ("look", True)
    with pytest.raises(InputError, match="second payment"):
        propose_approval(live_study, [second["id"]])
    assert "paid through another submission" in propose_return(live_study, [second["id"]]).items.get().message


@pytest.mark.sqlite
@pytest.mark.parametrize("first_approver", ["another tab", "Prolific"])
def test_approval_of_timed_out_submission_after_sibling_is_approved_pays_nothing(prolific, live_study, first_approver):
    first = prolific.create_submission(live_study.prolific_study_id)
    answer_trials(open_link(prolific.build_link(first)))
    prolific.set_status(first["id"], "TIMED-OUT")
    second = prolific.create_submission(live_study.prolific_study_id, first["participant"])
    assert get_recommendations(live_study)[first["id"]] == ("wait", False)
    prolific.submit_code(second, live_study.completion_code)
    order = propose_approval(live_study, [first["id"]])
    if first_approver == "Prolific":
        prolific.approve_submission(second)
        assert confirm_and_run(order).outcome == "Failed"
    else:
        confirm_and_run(propose_approval(live_study, [second["id"]]))
        with pytest.raises(InputError, match="Another order"):
            confirm_and_run(order)
    assert list(prolific.rewards_paid) == [second["id"]]

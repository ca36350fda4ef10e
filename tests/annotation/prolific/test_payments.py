"""Approvals, rejections, return requests and bonuses, including lost responses and repeated confirmations."""

from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from annotation.prolific.models import Order, OrderItem
from annotation.prolific.selectors.reconciliation import reconcile_submissions
from annotation.prolific.services.orders import confirm_order
from annotation.prolific.services.polling import schedule_due_syncs
from annotation.prolific.services.submission_review import (
    propose_approval,
    propose_bonus,
    propose_rejection,
    propose_return,
)
from faceaudit.exceptions import InputError
from faceaudit.jobs.models import Job
from faceaudit.jobs.services import cancel_job, retry_job
from tests.support.fake_prolific_server import Fault
from tests.support.prolific import (
    complete_submission,
    confirm_and_run,
    create_empty_submissions,
    get_member,
    get_participant,
    get_recommendations,
    run_prolific_jobs,
    start_submission,
)


def test_approval_confirmed_repeatedly_pays_once_and_is_logged(prolific, live_study, owner_client):
    awaiting, timed_out, _ = (complete_submission(prolific, live_study, failed_checks) for failed_checks in (0, 1, 2))
    prolific.set_status(timed_out["id"], "TIMED-OUT")
    submissions_url = reverse("prolific_submissions", args=[live_study.pk])
    order_url = owner_client.post(submissions_url, {"action": "approve_recommended"}).url
    confirmation_page = owner_client.get(order_url).text
    for expected_text in ("paying £1.50", "1 extra place, at £1.00", awaiting["participant"]):
        assert expected_text in confirmation_page
    assert not prolific.rewards_paid

    prolific.inject_faults("bulk-approve", (429, {}), Fault.EXECUTE_THEN_DISCONNECT)
    for _ in range(2):
        owner_client.post(order_url, {"action": "confirm"})
    run_prolific_jobs()
    owner_client.post(order_url, {"action": "confirm"})
    run_prolific_jobs()

    assert prolific.rewards_paid == {awaiting["id"]: [75], timed_out["id"]: [75]}
    order = Order.objects.last()
    assert order.outcome == "Done"
    assert order.user == get_member()
    assert 'class="fa-badge done">Done<' in owner_client.get(order_url).text
    assert list(get_participant(awaiting).decisions.values_list("action", "user")) == [("approved", get_member().pk)]
    with pytest.raises(InputError, match="cannot be approved"):
        propose_approval(live_study, [awaiting["id"]])


def test_approval_never_applied_by_prolific_fails_after_timeout_and_is_recommended_again(prolific, live_study):
    prolific.applies_bulk_approvals = False
    submission_id = complete_submission(prolific, live_study)["id"]
    order = confirm_and_run(propose_approval(live_study))
    assert order.outcome == "Sent"
    assert get_recommendations(live_study)[submission_id] == ("wait", False)
    with pytest.raises(InputError, match="in progress"):
        propose_return(live_study, [submission_id], "Changed my mind.")
    OrderItem.objects.update(sent=timezone.now() - timedelta(minutes=11))
    assert get_recommendations(live_study)[submission_id] == ("approve", False)
    assert order.outcome == "Failed"


def test_approval_skips_submission_returned_after_proposal(prolific, live_study):
    unchanged = complete_submission(prolific, live_study)
    returned = complete_submission(prolific, live_study)
    order = propose_approval(live_study)
    prolific.set_status(returned["id"], "RETURNED")
    assert confirm_and_run(order).outcome == "Partly failed"
    assert list(prolific.rewards_paid) == [unchanged["id"]]


def test_rejection_requires_two_failed_checks_and_sends_reason(prolific, live_study):
    one_failed = complete_submission(prolific, live_study, failed_checks=1)
    two_failed = complete_submission(prolific, live_study, failed_checks=2)
    with pytest.raises(InputError, match=f"Neither holds for {one_failed['participant']}"):
        propose_rejection(live_study, [one_failed["id"], two_failed["id"]])
    prolific.inject_faults("transition", Fault.EXECUTE_THEN_DISCONNECT)
    assert confirm_and_run(propose_rejection(live_study, [two_failed["id"]], "Sorry.")).outcome == "Done"
    (message,) = prolific.messages_sent[two_failed["id"]]
    assert message.startswith("FAILED_CHECK")
    assert "failed 2 of its 2 attention checks" in message
    assert get_participant(two_failed).payment == "rejected"
    assert one_failed["status"] == "AWAITING REVIEW"


def test_return_request_with_lost_response_is_sent_once(prolific, live_study):
    incomplete = start_submission(prolific, live_study)
    complete = complete_submission(prolific, live_study)
    with pytest.raises(InputError, match="Write a note"):
        propose_return(live_study, [complete["id"]])
    prolific.inject_faults("request-return", Fault.EXECUTE_THEN_DISCONNECT)
    assert confirm_and_run(propose_return(live_study, [incomplete["id"]])).outcome == "Done"
    assert prolific.messages_sent == {incomplete["id"]: ["We received your answers for 1 of 3 faces."]}
    with pytest.raises(InputError, match="already been requested"):
        propose_return(live_study, [incomplete["id"]])


def test_bonus_for_201_submissions_is_paid_once_in_two_batches(prolific, live_study):
    submissions = create_empty_submissions(prolific, live_study, 201)
    submission_ids = [submission["id"] for submission in submissions]
    order = propose_bonus(live_study, submission_ids, 30)
    duplicate_order = propose_bonus(live_study, submission_ids, 30)
    assert order.summary == "Pay a bonus of £0.30 on 201 submissions: £80.40 with fees and VAT."
    confirm_and_run(order)
    with pytest.raises(InputError, match="Another order"):
        confirm_order(duplicate_order, get_member())
    Job.objects.filter(pk=order.job_id).update(state="queued")
    run_prolific_jobs()
    assert {tuple(submission["bonus_payments"]) for submission in submissions} == {(30,)}
    assert prolific.count_requests("/pay/") == 2
    assert "already had a bonus" in propose_bonus(live_study, submission_ids[:1], 30).caution


@pytest.mark.parametrize(
    ("fault", "expected_outcome"),
    [
        (Fault.EXECUTE_THEN_DISCONNECT, "Outcome unknown"),
        ((502, b""), "Outcome unknown"),
        ((429, {}), "Failed"),
        ((400, {}), "Failed"),
    ],
)
def test_bonus_after_any_error_is_not_retried(prolific, live_study, fault, expected_outcome):
    prolific.inject_faults("/pay/", fault)
    submission = complete_submission(prolific, live_study)
    order = confirm_and_run(propose_bonus(live_study, [submission["id"]], 50))
    assert order.outcome == expected_outcome
    assert prolific.count_requests("/pay/") == 1


@pytest.mark.parametrize(
    ("fault", "action", "expected_text", "expected_cents"),
    [(Fault.EXECUTE_THEN_DISCONNECT, "paid", "£0.50", 50), ((500, b""), "unpaid", "none", 0)],
)
def test_bonus_with_unknown_outcome_blocks_orders_until_settled(
    prolific, live_study, owner_client, fault, action, expected_text, expected_cents
):
    submission_id = complete_submission(prolific, live_study)["id"]
    prolific.inject_faults("/pay/", fault)
    order = confirm_and_run(propose_bonus(live_study, [submission_id], 50))
    assert get_recommendations(live_study)[submission_id] == ("look", True)
    with pytest.raises(InputError, match="its outcome is unknown"):
        propose_bonus(live_study, [submission_id], 50)
    assert f"bonuses so far: {expected_text}" in owner_client.get(order.get_absolute_url()).text

    owner_client.post(order.get_absolute_url(), {"action": action})

    assert reconcile_submissions(live_study)[0].bonus_cents == expected_cents
    assert Order.objects.last().user == get_member()
    assert prolific.count_requests("/pay/") == 1
    assert propose_bonus(live_study, [submission_id], 50).state == "proposed"


def test_bonus_left_sent_by_crashed_worker_is_not_paid_again(prolific, live_study):
    submission = complete_submission(prolific, live_study)
    order = confirm_order(propose_bonus(live_study, [submission["id"]], 50), get_member())
    order.items.update(state=OrderItem.State.SENT, sent=timezone.now())
    run_prolific_jobs()
    order.refresh_from_db()
    assert order.get_outcome() == Order.Outcome.UNKNOWN
    assert prolific.count_requests("/pay/") == 0


def test_order_with_cancelled_job_is_not_sent_when_job_is_retried(prolific, live_study, project):
    submission = complete_submission(prolific, live_study)
    order = confirm_order(propose_bonus(live_study, [submission["id"]], 50), get_member())
    cancel_job(order.job)
    schedule_due_syncs(project)
    retry_job(order.job)
    run_prolific_jobs()
    assert Order.objects.get(pk=order.pk).outcome == "Failed"
    assert prolific.count_requests("/pay/") == 0

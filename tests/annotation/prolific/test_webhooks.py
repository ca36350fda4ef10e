"""Subscribing to webhook events, and receiving them."""

from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.prolific.models import Recruitment, Submission
from annotation.prolific.services.drafts import propose_draft
from annotation.prolific.services.webhooks import subscribe_to_webhooks
from tests.support.prolific import (
    confirm_and_run,
    get_participant,
    make_draft_parameters,
    post_webhook_event,
    run_prolific_jobs,
    start_submission,
)


@pytest.mark.parametrize("wraps_new_subscription", [True, False])
def test_subscribe_with_existing_workspace_secret_keeps_it(prolific, study, wraps_new_subscription):
    prolific.wraps_new_subscription = wraps_new_subscription
    prolific.webhook_secret = "in-use-elsewhere"
    subscribe_to_webhooks(confirm_and_run(propose_draft(study, make_draft_parameters())).study)
    assert prolific.webhook_secret == "in-use-elsewhere"
    assert [subscription["is_enabled"] for subscription in prolific.subscriptions.values()] == [True, True]


def test_webhook_events_duplicated_or_out_of_order_result_in_current_status(prolific, live_study):
    submission = start_submission(prolific, live_study)
    active_event = prolific.build_webhook_event(submission)
    prolific.set_status(submission["id"], "RETURNED")
    returned_event = prolific.build_webhook_event(submission)
    for body, headers in (returned_event, returned_event, active_event, active_event):
        assert post_webhook_event(body, headers) == 200
        run_prolific_jobs()
        assert Submission.objects.get().status == "RETURNED"
        assert get_participant(submission).progress == "returned"
    assert get_participant(submission).decisions.count() == 1
    assert live_study.pool.exclude(held=0).count() == 0


def test_webhook_event_with_invalid_signature_is_forbidden_and_causes_no_sync(prolific, live_study):
    Recruitment.objects.update(next_sync=timezone.now() + timedelta(hours=1))
    submission = start_submission(prolific, live_study)
    body, headers = prolific.build_webhook_event(submission)
    invalid_events = [
        prolific.build_webhook_event(submission, secret="wrong secret"),
        (body + b" ", headers),
        (body, headers | {"X-Prolific-Request-Timestamp": "1"}),
        (body, headers | {"X-Prolific-Request-Signature": "é"}),
        (body, {}),
    ]
    for event in invalid_events:
        assert post_webhook_event(*event) == 403
    run_prolific_jobs()
    assert not Submission.objects.exists()

"""Publishing, pausing, resuming and stopping a study, and adding places."""

from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from annotation.models import Study
from annotation.prolific.models import Order
from annotation.prolific.selectors.recruitment import compute_shortfall
from annotation.prolific.services.orders import confirm_order
from annotation.prolific.services.pausing import pause_recruitment
from annotation.prolific.services.recruitment import (
    propose_publish,
    propose_recruiting,
    propose_stop,
    set_budget,
)
from annotation.prolific.services.submission_review import propose_rejection
from annotation.prolific.services.sync import sync_study
from faceaudit.exceptions import InputError
from tests.support.fake_prolific_server import Fault
from tests.support.prolific import (
    complete_submission,
    confirm_and_run,
    get_member,
    get_only_remote_study,
    open_link,
    run_prolific_jobs,
    start_submission,
)


def test_publish_order_executes_once_and_only_at_confirmed_cost(prolific, draft_study):
    stale_order = propose_publish(draft_study)
    get_only_remote_study(prolific)["total_available_places"] = 7
    assert "have changed" in confirm_and_run(stale_order).error

    order = propose_publish(draft_study)
    duplicate_order = propose_publish(draft_study)
    assert "£7.00" in order.summary
    assert "needs only 6" in order.caution
    assert prolific.balance == 100_000

    prolific.inject_faults("transition", Fault.EXECUTE_THEN_DISCONNECT)
    assert confirm_and_run(order).outcome == "Done"
    # A second confirmation has no effect.
    assert confirm_and_run(order).user == get_member()
    with pytest.raises(InputError, match="Another order"):
        confirm_order(duplicate_order, get_member())
    assert prolific.count_requests("transition") == 1
    assert prolific.balance == 99_300
    assert Study.objects.get().state == "open"


def test_publish_with_expired_proposal_low_balance_or_low_reward_is_refused(prolific, draft_study):
    order = propose_publish(draft_study)
    Order.objects.update(created=timezone.now() - timedelta(hours=2))
    with pytest.raises(InputError, match="over an hour ago"):
        confirm_order(order, get_member())
    prolific.balance = 599
    with pytest.raises(InputError, match=r"the workspace has £5\.99"):
        propose_publish(draft_study)
    get_only_remote_study(prolific)["estimated_completion_time"] = 8
    with pytest.raises(InputError, match="minimum"):
        propose_publish(draft_study)


def test_pause_resume_and_stop_change_remote_status_and_are_logged(prolific, live_study):
    remote_study = get_only_remote_study(prolific)
    submission = prolific.create_submission(live_study.prolific_study_id)
    pause_recruitment(live_study, get_member())
    assert remote_study["status"] == "PAUSED"
    assert open_link(prolific.build_link(submission)).start_session().status_code == 200

    confirm_and_run(propose_recruiting(live_study, more_places=0))
    assert remote_study["status"] == "ACTIVE"

    prolific.create_submission(live_study.prolific_study_id)
    assert "turn away 1 rater" in confirm_and_run(propose_stop(live_study)).caution
    assert remote_study["status"] == "COMPLETED"
    assert Study.objects.get().state == "closed"
    assert [order.user for order in live_study.orders.all()] == [get_member()] * 5


def test_closing_study_locally_pauses_it_on_prolific(prolific, live_study, owner_client):
    owner_client.post(reverse("set_study_state", args=[live_study.pk]), {"state": "closed"})
    run_prolific_jobs()
    assert get_only_remote_study(prolific)["status"] == "PAUSED"
    assert "by faceaudit.</span> Pause recruiting" in owner_client.get(reverse("prolific", args=[live_study.pk])).text


def test_recruit_order_after_exclusions_adds_shortfall_within_budget(prolific, live_study):
    for failed_checks in (0, 0, 0, 2, 2, 2):
        complete_submission(prolific, live_study, failed_checks)
    assert compute_shortfall(sync_study(live_study)) == (3, 3)
    with pytest.raises(InputError, match=r"£9\.00 in total, over the budget cap of £8\.00"):
        propose_recruiting(live_study)

    set_budget(live_study, 900, get_member())
    order = propose_recruiting(live_study)
    assert order.summary == "Add 3 places for £3.00, and recruit 3 more raters at £0.75 each."
    prolific.inject_faults("PATCH", Fault.EXECUTE_THEN_DISCONNECT)
    assert confirm_and_run(order).outcome == "Done"
    remote_study = get_only_remote_study(prolific)
    assert (remote_study["total_available_places"], remote_study["status"]) == (9, "ACTIVE")

    start_submission(prolific, live_study)
    prolific.create_submission(live_study.prolific_study_id)
    assert compute_shortfall(sync_study(live_study)) == (2, 0)
    assert prolific.balance == 99_100


def test_recruit_order_after_rejection_reuses_freed_place(prolific, live_study):
    *_, inattentive = [complete_submission(prolific, live_study, failed_checks) for failed_checks in (0, 0, 0, 0, 0, 2)]
    confirm_and_run(propose_rejection(live_study, [inattentive["id"]]))
    confirm_and_run(propose_recruiting(live_study))
    remote_study = get_only_remote_study(prolific)
    assert (remote_study["total_available_places"], remote_study["status"]) == (6, "ACTIVE")


@pytest.mark.parametrize(
    ("more_places", "field_name", "value"), [(2, "reward", 150), (0, "reward", 150), (0, "total_available_places", 60)]
)
def test_recruit_order_after_increase_on_prolific_is_refused(prolific, live_study, more_places, field_name, value):
    pause_recruitment(live_study, get_member())
    order = propose_recruiting(live_study, more_places)
    remote_study = get_only_remote_study(prolific)
    remote_study[field_name] = value
    assert "have changed on Prolific" in confirm_and_run(order).error
    assert (remote_study["status"], prolific.count_requests("PATCH")) == ("PAUSED", 0)


def test_recruit_order_without_stored_reward_checks_current_cost_against_budget(prolific, live_study):
    order = propose_recruiting(live_study, 2)
    del order.terms["reward"]
    order.save()
    get_only_remote_study(prolific)["reward"] = 150
    assert "budget cap" in confirm_and_run(order).error
    assert prolific.count_requests("PATCH") == 0

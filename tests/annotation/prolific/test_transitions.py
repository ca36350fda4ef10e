"""Orders that meet an unknown status, a refusal, a changed design or other fees than the account's."""

import pytest
from django.urls import reverse

from annotation.models import Study
from annotation.prolific.selectors.design import describe_task
from annotation.prolific.services.drafts import propose_discard, propose_draft, update_draft
from annotation.prolific.services.orders import confirm_order
from annotation.prolific.services.pausing import pause_recruitment
from annotation.prolific.services.recruitment import propose_publish, propose_recruiting, propose_stop
from annotation.prolific.services.sync import sync_study
from annotation.services.studies import update_study
from faceaudit.exceptions import InputError
from tests.support.prolific import (
    confirm_and_run,
    get_member,
    get_only_remote_study,
    make_draft_parameters,
)

pytestmark = pytest.mark.sqlite


@pytest.mark.parametrize(("read_count", "expected_outcome"), [(3, "Done"), (100, "Failed")])
@pytest.mark.parametrize("action", ["stop", "resume"])
def test_order_with_unknown_status_waits_for_it_and_is_never_done_unsent(
    prolific, live_study, action, read_count, expected_outcome
):
    pause_recruitment(live_study, get_member())
    order = propose_stop(live_study) if action == "stop" else propose_recruiting(live_study, 0)
    prolific.pending_processing_reads = read_count
    assert confirm_and_run(order).outcome == expected_outcome
    is_done = expected_outcome == "Done"
    assert (get_only_remote_study(prolific)["status"] != "PAUSED") == is_done
    assert ("PROCESSING" not in order.error) == is_done
    assert (live_study.state == "closed") == (is_done and action == "stop")


def test_recruit_order_with_unknown_status_after_purchase_still_starts_study(prolific, live_study):
    pause_recruitment(live_study, get_member())
    prolific.processing_reads_per_change = 2
    assert confirm_and_run(propose_recruiting(live_study, 1)).outcome == "Done"
    assert get_only_remote_study(prolific)["status"] == "ACTIVE"


@pytest.mark.parametrize("propose_order", [propose_publish, propose_discard])
def test_draft_order_with_unknown_status_fails_without_changes(prolific, draft_study, propose_order):
    order = propose_order(draft_study)
    prolific.pending_processing_reads = 100
    assert "PROCESSING" in confirm_and_run(order).error
    assert (draft_study.state, get_only_remote_study(prolific)["status"]) == ("draft", "UNPUBLISHED")


@pytest.mark.parametrize("fault", [(400, {"detail": "Insufficient funds."}), (503, b"")], ids=str)
def test_publish_order_refused_by_prolific_leaves_study_a_draft(prolific, draft_study, fault):
    prolific.inject_faults("transition", fault)
    assert confirm_and_run(propose_publish(draft_study)).outcome == "Failed"
    assert draft_study.state == "draft"


def test_recruit_order_refused_by_prolific_leaves_study_closed(prolific, live_study):
    confirm_and_run(propose_stop(live_study))
    order = propose_recruiting(live_study, 1)
    prolific.balance = 0
    assert "Insufficient funds" in confirm_and_run(order).error
    assert live_study.state == "closed"


def test_publish_after_design_change_is_refused_until_draft_is_changed(prolific, draft_study, owner_client):
    stale_order = propose_publish(draft_study)
    draft_study.images_per_rater = 6
    update_study(draft_study, ["images_per_rater"])
    assert "design has changed" in confirm_and_run(stale_order).error
    with pytest.raises(InputError, match=r"raters needed from 6 to 3.*still has 6 places and a time of 5 min"):
        propose_publish(draft_study)
    assert "still has 6 places" in owner_client.get(reverse("prolific", args=[draft_study.pk])).text

    url = reverse("prolific_edit_draft", args=[draft_study.pk])
    assert "under Prolific" in owner_client.post(url, {"places": 3, "minutes": 9, "reward": "0.75"}).text
    owner_client.post(url, {"places": 3, "minutes": 9, "reward": "1.50"})
    assert confirm_and_run(propose_publish(draft_study)).summary.startswith("Publish 3 places for £6.00")
    assert get_only_remote_study(prolific)["status"] == "ACTIVE"
    response = owner_client.put(
        f"/api/prolific/{draft_study.pk}/draft/", {"places": 9, "minutes": 9, "reward": 150}, "application/json"
    )
    assert "Only a draft" in response.text


def test_publish_after_design_and_places_changed_on_prolific_only_cautions(prolific, draft_study):
    draft_study.raters_per_image = 4
    update_study(draft_study, ["raters_per_image"])
    get_only_remote_study(prolific)["total_available_places"] = 8
    assert "raters needed from 6 to 8" in propose_publish(draft_study).caution


def test_draft_order_for_study_given_an_id_meanwhile_fails(prolific, study):
    order = propose_draft(study, make_draft_parameters())
    Study.objects.update(prolific_study_id="c" * 24)
    assert "no draft was created" in confirm_and_run(order).error


def test_costs_in_workspace_with_other_fees_and_currency_are_the_studys_own(prolific, study):
    """At a fee of 50%, a place with a reward of $1.00 costs $1.50. The account's calculator says $1.33."""
    prolific.currency, prolific.workspace_fee_rate = "USD", 0.5
    order = propose_draft(study, make_draft_parameters(reward=100))
    assert ["Estimated total, at the account's fees", "$8.00"] in order.figures
    assert confirm_and_run(order).figures[-2:] == [["Total, with fees and VAT", "$9.00"], ["Budget cap", "$12.00"]]
    assert "6 places for $9.00" in confirm_and_run(propose_publish(study)).summary
    assert "2 places for $3.00" in confirm_and_run(propose_recruiting(study, 2)).summary
    assert prolific.balance == 100_000 - 1200
    # The specification does not promise that a study has these fields.
    get_only_remote_study(prolific).update(total_cost=None, currency_code=None, reward=200)
    recruitment = sync_study(study)
    assert recruitment.format_amount(recruitment.cost) == "$24.00"


def test_update_draft_while_publish_order_runs_is_refused(prolific, draft_study):
    confirm_order(propose_publish(draft_study), get_member())
    with pytest.raises(InputError, match="being published"):
        update_draft(draft_study, places=60, minutes=5, reward=75, user=get_member())
    assert get_only_remote_study(prolific)["total_available_places"] == 6


def test_draft_texts_with_blocks_and_early_stopping_state_the_whole_task(prolific, study):
    """Twelve slots at three images a rater need four raters if all agree, and six raters fill all eighteen."""
    study.design = Study.Design.BLOCKED
    assert f"3 faces, once for each of {len(study.questions)} questions," in describe_task(study)
    study.early_stopping = True
    study.save()
    study.pool.update(held=1, waived=1)
    caution = propose_draft(study, make_draft_parameters()).caution
    assert caution == "The study needs only 4 raters for now, and up to 6 if raters disagree."

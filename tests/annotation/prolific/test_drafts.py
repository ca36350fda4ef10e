"""Creating and discarding a draft, and attaching an existing Prolific study."""

import pytest
from django.urls import reverse

from annotation.models import Study
from annotation.prolific.models import Order
from annotation.prolific.services.drafts import attach_study, propose_discard, propose_draft
from annotation.prolific.study_config import build_prolific_entry_path
from annotation.services.studies import update_study
from faceaudit.exceptions import InputError
from tests.support.fake_prolific_server import PROJECT_ID, Fault
from tests.support.prolific import confirm_and_run, get_member, get_only_remote_study, make_draft_parameters
from tests.support.raters import make_study


def test_draft_order_shows_cost_first_and_creates_draft_when_confirmed(prolific, study):
    parameters = make_draft_parameters(description="<b>Faces</b>\n\nRate them.", content_warning="Race.")
    order = propose_draft(study, parameters)
    assert [value for _, value in order.figures] == ["6", "5 min", "£0.75", "£9.00", "£6.00", "£8.00"]
    assert not prolific.studies

    study = confirm_and_run(order).study

    remote_study = get_only_remote_study(prolific)
    assert remote_study["description"] == "<p>&lt;b&gt;Faces&lt;/b&gt;</p><p>Rate them.</p>"
    expected_url_prefix = "http://127.0.0.1:8007/s/faces/?PROLIFIC_PID={{%PROLIFIC_PID%}}&"
    assert remote_study["external_study_url"].startswith(expected_url_prefix)
    codes = remote_study["completion_codes"]
    assert {code["code"]: (code["code_type"], code["actions"][0]["action"]) for code in codes} == {
        study.completion_code: ("COMPLETED", "MANUALLY_REVIEW"),
        study.no_consent_code: ("NO_CONSENT", "REQUEST_RETURN"),
        study.failed_checks_code: ("FAILED_ATTENTION_CHECK", "MANUALLY_REVIEW"),
    }
    assert study.prolific_study_id == remote_study["id"]
    assert study.signed_links is False
    assert study.recruitment.budget == 800
    study.completion_code = "OTHER"
    with pytest.raises(InputError, match="fixed"):
        update_study(study, ["completion_code"])


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"reward": "0.49"}, "£5.88 an hour, under Prolific&#x27;s minimum of £6.00. Pay at least £0.50."),
        ({"budget": "5.99"}, "£6.00, over the budget cap of £5.99"),
    ],
)
def test_draft_create_with_low_reward_or_low_budget_shows_error(owner_client, study, overrides, expected_message):
    form_data = {
        "project": PROJECT_ID,
        "description": "x",
        "places": 6,
        "minutes": 5,
        "reward": "0.75",
        "devices": "mobile",
    }
    response = owner_client.post(reverse("prolific_draft", args=[study.pk]), form_data | overrides)
    assert expected_message in response.text
    assert not Order.objects.exists()


def test_draft_order_with_lost_response_finds_the_draft(prolific, study):
    prolific.supports_signed_links = True
    prolific.inject_faults("POST .*/studies/$", Fault.EXECUTE_THEN_DISCONNECT)
    assert confirm_and_run(propose_draft(study, make_draft_parameters())).outcome == "Done"
    assert Study.objects.get().prolific_study_id == get_only_remote_study(prolific)["id"]


def test_draft_order_after_failed_order_overwrites_its_draft_with_logged_figures(prolific, study):
    prolific.inject_faults(r"GET /api/v1/studies/\w+/$", *[Fault.EXECUTE_THEN_DISCONNECT] * 5)
    assert confirm_and_run(propose_draft(study, make_draft_parameters(content_warning="Race."))).outcome == "Failed"
    order = confirm_and_run(propose_draft(study, make_draft_parameters(places=3, reward=90)))
    remote_study = get_only_remote_study(prolific)
    assert (remote_study["total_available_places"], remote_study["reward"]) == (3, 90)
    assert remote_study["content_warnings"] == []
    assert (order.outcome, [value for _, value in order.figures[:3]]) == ("Done", ["3", "5 min", "£0.90"])


def test_discard_order_deletes_draft_and_allows_a_new_one(prolific, draft_study):
    confirm_and_run(propose_discard(draft_study))
    assert not prolific.studies
    confirm_and_run(propose_draft(Study.objects.get(), make_draft_parameters(reward=90)))
    assert Study.objects.get().recruitment.reward == 90


def test_attach_study_copies_codes_and_rejects_wrong_url_or_attached_study(prolific, study, image_set):
    body = {
        "name": "n",
        "description": "d",
        "prolific_id_option": "url_parameters",
        "project": PROJECT_ID,
        "total_available_places": 3,
        "estimated_completion_time": 5,
        "reward": 60,
        "completion_codes": [{"code": "THEIRS", "code_type": "COMPLETED", "actions": []}],
        "external_study_url": "http://127.0.0.1:8007/survey",
    }
    prolific.create_study(body)
    remote_study = get_only_remote_study(prolific)
    with pytest.raises(InputError, match="different study URL"):
        attach_study(study, remote_study["id"], get_member())

    remote_study["external_study_url"] = "http://127.0.0.1:8007" + build_prolific_entry_path(study)
    recruitment = attach_study(study, f"workspaces/{'c' * 24}/studies/{remote_study['id']}/submissions", get_member())
    assert study.completion_code == "THEIRS"
    assert (recruitment.currency, recruitment.cost, recruitment.budget) == ("GBP", 240, 240)

    with pytest.raises(InputError, match="already belongs"):
        attach_study(make_study(image_set, slug="other"), remote_study["id"], get_member())

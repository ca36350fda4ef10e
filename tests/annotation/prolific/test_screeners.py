"""Screeners, quotas, filter sets and the exclusion of earlier raters. The fake population has 1,200 people."""

import pytest
from django.urls import reverse

from annotation.prolific.client import ProlificClient
from annotation.prolific.filters import get_blocked_ids, has_allowlist
from annotation.prolific.models import Recruitment
from annotation.prolific.screener_forms import ScreenerForm
from annotation.prolific.services import screeners
from annotation.prolific.services.drafts import propose_draft
from annotation.prolific.services.recruitment import propose_publish
from annotation.services.withdrawal import withdraw_participant
from faceaudit.exceptions import InputError
from faceaudit.projects.models import Project
from tests.support.fake_prolific_server import FakeProlificServer
from tests.support.helpers import import_seeded_images
from tests.support.prolific import (
    complete_submission,
    confirm_and_run,
    get_member,
    get_only_remote_study,
    make_draft_parameters,
)
from tests.support.raters import RaterClient, make_study

AGE_FILTER = {"filter_id": "age", "selected_range": {"lower": 18, "upper": 27}}
SEX_FILTER = {"filter_id": "sex", "selected_values": ["0", "1"]}


def patch_screeners(client, study, **changes):
    return client.patch(f"/api/prolific/{study.pk}/screeners/", changes, "application/json")


def make_band(lower, upper):
    return {"selected_range": {"lower": lower, "upper": upper}, "weighting": 1}


def test_screener_pages_set_filters_and_quotas_and_show_eligible_count(prolific, draft_study, owner_client):
    def submit_form(url_name, filter_id="", **data):
        url = f"{reverse(url_name, args=[draft_study.pk])}?id={filter_id}"
        return owner_client.post(url, data, follow=True).text

    assert "<b>400</b>" in submit_form("prolific_screener", "current-country-of-residence", values=["2"])
    assert "<b>80</b>" in submit_form("prolific_screener", "age", upper=27)
    assert "ascending order" in submit_form("prolific_screener", "age", lower=40, upper=27)
    assert "2020-01-01 or more" in submit_form("prolific_screener", "joined_between", lower="2020-01-01")
    submit_form("prolific_screener", "sex", values=["0", "1"])
    assert "Male (25%), Female (75%)" in submit_form("prolific_quotas", "sex", weight_0=1, weight_1=3)
    assert "without a gap" in submit_form("prolific_quotas", "age", bands="18-19: 1\n21-22: 1")
    page = submit_form("prolific_quotas", "age", bands="18-18: 1\r\n19 to 20: 1")
    assert "18 to 18 (50%), 19 to 20 (50%)" in page
    assert "<b>Under 25</b>" in page
    remote_study = get_only_remote_study(prolific)
    assert remote_study["study_type"] == "QUOTA"
    assert "too few people" in propose_publish(draft_study).caution

    submit_form("prolific_quotas", "sex")
    submit_form("prolific_screeners", remove="age")
    assert (remote_study["study_type"], remote_study["filters"][-1]) == ("SINGLE", SEX_FILTER)


@pytest.mark.parametrize(
    ("screener_list", "expected_message"),
    [
        ([{"filter_id": "height", "selected_values": ["0"]}], "not a screener"),
        ([{"filter_id": "custom_blocklist", "selected_values": ["a" * 24]}], "not a screener"),
        ([SEX_FILTER | {"selected_values": ["7"]}], "no choice with the ID 7"),
        ([SEX_FILTER | {"weightings": {"0": 1}}], "a weight for each"),
        ([SEX_FILTER | {"weightings": {"0": 1, "1": 0}}], "positive integer"),
        ([SEX_FILTER, SEX_FILTER], "given twice"),
        ([{"filter_id": "age", "selected_values": ["0"]}], "a lower or an upper bound"),
        ([AGE_FILTER | {"selected_range": {"lower": "18"}}], "an integer"),
        ([AGE_FILTER | {"selected_range": {"lower": 17}}], "within the range 18 to 100"),
        ([AGE_FILTER | {"weightings": {"0": make_band(18, 22), "1": make_band(22, 27)}}], "an overlap"),
    ],
)
def test_validate_screeners_with_invalid_filter_names_the_cause(screener_list, expected_message):
    catalogue = {entry["filter_id"]: entry for entry in FakeProlificServer().build_filter_catalogue()}
    with pytest.raises(InputError, match=expected_message):
        screeners.replace_screeners(screeners.Audience(Recruitment(), {}, [], catalogue), screener_list, None)


def test_screeners_api_saves_and_applies_filter_set_and_refuses_published_study(prolific, draft_study, owner_client):
    assert patch_screeners(owner_client, draft_study, screeners=[AGE_FILTER]).json()["eligible"] == 240
    url = f"/api/prolific/{draft_study.pk}/filter-sets/"
    (filter_set,) = owner_client.post(url, {"name": "Young"}).json()["results"]
    assert "already has a filter set" in owner_client.post(url, {"name": "Young"}).text
    assert patch_screeners(owner_client, draft_study, screeners=[]).json()["eligible"] == 1200
    assert patch_screeners(owner_client, draft_study, filter_set=filter_set["id"]).json()["screeners"] == [AGE_FILTER]

    # A set that was chosen on Prolific's page is kept when another screener is added.
    remote_study = get_only_remote_study(prolific)
    remote_study |= {"filters": [], "filter_set_id": filter_set["id"]}
    screeners.set_screener(screeners.fetch_audience(draft_study), SEX_FILTER, get_member())
    assert (remote_study["filters"], remote_study["filter_set_id"]) == ([AGE_FILTER, SEX_FILTER], None)

    confirm_and_run(propose_publish(draft_study))
    assert "Only a draft" in patch_screeners(owner_client, draft_study, screeners=[]).text


def test_quotas_that_prolific_drops_are_reported(prolific, draft_study):
    prolific.inject_faults("PATCH", (200, {"status": "UNPUBLISHED", "filters": [SEX_FILTER]}))
    with pytest.raises(InputError, match="did not apply the quotas"):
        screeners.set_screener(
            screeners.fetch_audience(draft_study), SEX_FILTER | {"weightings": {"0": 1, "1": 1}}, None
        )


def test_draft_excludes_raters_of_overlapping_studies_until_publication(
    prolific, live_study, owner_client, tmp_path, monkeypatch
):
    pilot_rater = complete_submission(prolific, live_study)["participant"]
    other_project = Project.get_or_create_by_name("other")
    overlapping_set = import_seeded_images(other_project, tmp_path / "copy", ["0.png", "1.png", "2.png"])
    make_study(overlapping_set, slug="link-only")
    unrelated_set = import_seeded_images(other_project, tmp_path / "unrelated", [f"{index}.png" for index in range(4)])
    make_study(unrelated_set, slug="unrelated")
    unrelated_set.images.update(sha256="0" * 64)
    RaterClient("d" * 24, "unrelated", SESSION_ID="1" * 24).start_session()
    main_study = make_study(live_study.image_set, slug="main", state="draft", completion_code="")

    order = confirm_and_run(propose_draft(main_study, make_draft_parameters()))

    remote_study = prolific.studies[main_study.prolific_study_id]
    expected_filters = [
        {"filter_id": "custom_blocklist", "selected_values": [pilot_rater]},
        {"filter_id": "previous_studies_blocklist", "selected_values": [live_study.prolific_study_id]},
    ]
    assert remote_study["filters"] == expected_filters
    assert pilot_rater not in str(order.terms)
    assert patch_screeners(owner_client, main_study, exclude_earlier_raters=False).json()["excluded_raters"] == 0
    assert remote_study["filters"] == []
    response = patch_screeners(owner_client, main_study, screeners=[AGE_FILTER], exclude_earlier_raters=True)
    assert remote_study["filters"] == [AGE_FILTER, *expected_filters]
    assert pilot_rater not in response.text

    RaterClient("e" * 24, "link-only", SESSION_ID="2" * 24).start_session()
    # The other project's rater is blocked, but no figure discloses that.
    counted_filters = []
    monkeypatch.setattr(
        ProlificClient,
        "count_eligible_participants",
        lambda _, workspace, filters: counted_filters.extend(filters) or 0,
    )
    assert ["This project's earlier raters excluded", "1"] in confirm_and_run(propose_publish(main_study)).figures
    assert get_blocked_ids(counted_filters) == {pilot_rater, live_study.prolific_study_id}
    assert [prolific.is_blocked(remote_study, rater) for rater in (pilot_rater, "e" * 24, "d" * 24)] == [
        True,
        True,
        False,
    ]


def test_allowlist_or_opt_out_admits_earlier_raters(prolific, live_study, owner_client):
    pilot_rater = complete_submission(prolific, live_study)["participant"]
    follow_up = make_study(live_study.image_set, slug="follow-up", state="draft", completion_code="")
    confirm_and_run(propose_draft(follow_up, make_draft_parameters(exclude_earlier_raters=False)))
    remote_study = prolific.studies[follow_up.prolific_study_id]
    assert remote_study["filters"] == []
    allowlist = {"filter_id": "custom_allowlist", "selected_values": [pilot_rater]}
    patch_screeners(owner_client, follow_up, screeners=[allowlist], exclude_earlier_raters=True)
    assert remote_study["filters"] == [allowlist]


@pytest.mark.sqlite
def test_admitting_earlier_raters_unblocks_erased_raters_and_keeps_manual_entries(prolific, study, owner_client):
    erased_id, banned_id = "a" * 24, "b" * 24
    pilot = make_study(study.image_set, slug="pilot")
    RaterClient(erased_id, "pilot", SESSION_ID="1" * 24).start_session()
    confirm_and_run(propose_draft(study, make_draft_parameters()))
    remote_study = get_only_remote_study(prolific)
    remote_study["filters"][0]["selected_values"].append(banned_id)
    RaterClient(banned_id, "pilot", SESSION_ID="2" * 24).start_session()
    withdraw_participant(pilot, erased_id, get_member())

    prolific.inject_faults("PATCH", (400, {"detail": f"Invalid ID: {erased_id}"}))
    assert "Invalid ID: [hidden]" in patch_screeners(owner_client, study, screeners=[AGE_FILTER]).text
    patch_screeners(owner_client, study, screeners=[AGE_FILTER])
    assert prolific.is_blocked(remote_study, erased_id)
    patch_screeners(owner_client, study, exclude_earlier_raters=False)
    assert remote_study["filters"] == [AGE_FILTER, {"filter_id": "custom_blocklist", "selected_values": [banned_id]}]


def test_has_allowlist_with_participant_group_is_false():
    assert not has_allowlist([{"filter_id": "participant_group_allowlist", "selected_values": ["panel"]}])


def test_screener_form_with_same_values_in_another_order_keeps_quotas():
    screener = {"filter_id": "sex", "selected_values": ["1", "0"], "weightings": {"0": 1, "1": 3}}
    definition = {"filter_id": "sex", "choices": {"0": "Male", "1": "Female"}}
    form = ScreenerForm({"values": ["0", "1"]}, definition=definition, screener=screener)
    assert form.is_valid()
    assert form.build_screener() == screener

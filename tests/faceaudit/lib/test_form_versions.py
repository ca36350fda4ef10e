"""Edit forms that are submitted after a newer version has been saved."""

import pytest
from bs4 import BeautifulSoup
from django.contrib.auth.models import User
from django.urls import reverse

from annotation.models import Participant, Study
from faceaudit.images.models import CropOverride
from faceaudit.projects.models import Project, Role
from tests.support.html_forms import create_browser_client, find_form_request
from tests.support.raters import RaterClient, make_study

# URL name: (the row's ID, button label, field, the newer value, the stale page's value, a getter of the stored value)
EDIT_CASES = {
    "rename_project": (1, "Save", "name", "Newer", "Typed", lambda: Project.objects.get().name),
    "edit_study": (1, "Save", "consent", "Newer", "Typed", lambda: Study.objects.get().consent),
    "edit_questions": (1, "Save", "form-0-help", "Newer", "Typed", lambda: Study.objects.get().questions[0]["help"]),
    "edit_crop": (1, "Save", "side", "41", "52", lambda: CropOverride.objects.get().crop.split(",")[2]),
    "admin:auth_user_change": (2, "Save", "username", "newer", "typed", lambda: User.objects.get(pk=2).username),
}


@pytest.fixture
def study(image_set):
    return make_study(image_set, name="Faces", instructions="Line one.\nLine two.")


@pytest.fixture
def browser_client(study):
    client = create_browser_client(User.objects.create_superuser("ada"))
    User.objects.create_user("other")
    return client


def load_form_request(client, url_name, pk=1, button_label="Save"):
    return find_form_request(client.get(reverse(url_name, args=[pk])), button_label)


def parse_conflicts(response):
    """Return the text of each conflict in `response`, by label."""
    terms = BeautifulSoup(response.text, "html.parser").select("#conflicts dt")
    return {term.text: term.find_next_sibling("dd").get_text(" ") for term in terms}


@pytest.mark.parametrize("url_name", EDIT_CASES)
def test_edit_form_with_newer_version_reports_conflict_and_keeps_input(browser_client, url_name):
    pk, button_label, field_name, newer_value, typed_value, get_stored_value = EDIT_CASES[url_name]
    stale_request, newer_request = (load_form_request(browser_client, url_name, pk, button_label) for _ in range(2))
    assert newer_request.fill_fields(**{field_name: newer_value}).send_with(browser_client).status_code == 302

    response = stale_request.fill_fields(**{field_name: typed_value}).send_with(browser_client)
    assert get_stored_value() == newer_value
    (conflict_text,) = parse_conflicts(response).values()
    assert newer_value in conflict_text

    assert find_form_request(response, button_label).send_with(browser_client).status_code == 302
    assert get_stored_value() == typed_value


def test_study_settings_with_newer_consent_merges_unedited_fields(browser_client):
    stale_request = load_form_request(browser_client, "edit_study").fill_fields(name="Typed")
    Study.objects.update(consent="Newer consent.", instructions="Newer instructions.", ask_about_raters=True)
    response = stale_request.send_with(browser_client)
    assert response.status_code == 409
    assert len(parse_conflicts(response)) == 3
    assert Study.objects.get().name == "Faces"

    find_form_request(response, "Save").send_with(browser_client)
    stored_values = Study.objects.values_list("name", "consent", "instructions", "ask_about_raters").get()
    assert stored_values == ("Typed", "Newer consent.", "Newer instructions.", True)


def test_study_settings_with_unedited_multiline_consent_keeps_consent_version(browser_client, project):
    Study.objects.update(consent="Line one.\nLine two.\n")
    load_form_request(browser_client, "edit_study").fill_fields(name="Typed").send_with(browser_client)
    assert Study.objects.values_list("name", "consent").get() == ("Typed", "Line one.\nLine two.\n")
    assert "consent" not in project.events.latest("pk").what


def test_user_form_after_deactivation_does_not_reactivate_user(browser_client):
    stale_request = load_form_request(browser_client, "admin:auth_user_change", 2).fill_fields(email="a@example.org")
    User.objects.filter(pk=2).update(is_active=False)
    find_form_request(stale_request.send_with(browser_client), "Save").send_with(browser_client)
    assert User.objects.values_list("email", "is_active").get(pk=2) == ("a@example.org", False)


def test_study_settings_after_raters_start_reports_only_edited_design_field(browser_client):
    request = load_form_request(browser_client, "edit_study")
    RaterClient("p1").complete_session()
    response = request.fill_fields(images_per_rater="2").send_with(browser_client)
    assert parse_conflicts(response) == {"Images per rater": "3 It can no longer be edited."}
    assert request.fill_fields(debrief="Thanks.").send_with(browser_client).status_code == 302


def test_edit_form_with_validation_error_still_detects_later_version(browser_client):
    response = load_form_request(browser_client, "rename_project").fill_fields(slug="!").send_with(browser_client)
    Project.objects.update(name="Newer")
    response = find_form_request(response, "Save").fill_fields(slug="valid").send_with(browser_client)
    assert list(parse_conflicts(response)) == ["Name"]


def test_question_editor_after_question_is_added_lists_it_and_saves_on_second_submission(browser_client, study):
    stale_request, newer_request = (load_form_request(browser_client, "edit_questions") for _ in range(2))
    prefix = f"form-{len(study.questions)}"
    new_question = {f"{prefix}-prompt": "Any remarks?", f"{prefix}-key": "remarks", f"{prefix}-kind": "text"}
    newer_request.fill_fields(**new_question).send_with(browser_client)
    response = stale_request.send_with(browser_client)
    assert list(parse_conflicts(response)) == ["Question remarks", "Order"]
    assert find_form_request(response, "Save").send_with(browser_client).status_code == 302


def test_rater_decision_after_newer_decision_reports_conflict_and_keeps_reason(browser_client):
    RaterClient("p1").complete_session()
    stale_request, newer_request = (load_form_request(browser_client, "rater", 1, "Record") for _ in range(2))
    newer_request.fill_fields(action="approved").send_with(browser_client)
    response = stale_request.fill_fields(action="rejected", reason="Too fast.").send_with(browser_client)
    assert parse_conflicts(response) == {"Payment": "Approved"}
    assert Participant.objects.get().payment == "approved"
    assert find_form_request(response, "Record").data["reason"] == "Too fast."


def test_team_page_after_role_change_rejects_role_button_and_accepts_invitation(browser_client, project):
    project.memberships.create(user_id=1, role=Role.OWNER)
    membership = project.memberships.create(user_id=2, role=Role.VIEWER)
    page = browser_client.get(reverse("project_settings", args=[project.pk]))
    project.memberships.filter(user=2).update(role=Role.OWNER)
    response = find_form_request(page, "Editor").fill_fields(member="other").send_with(browser_client)
    assert parse_conflicts(response) == {"Role of other": "Owner"}
    membership.refresh_from_db()
    assert membership.role == Role.OWNER
    assert "/join/" in find_form_request(page, "Create an invitation").send_with(browser_client).text


@pytest.mark.parametrize("version", ["", "[1]", '{"\\ud800": 1}', "[" * 100_000], ids=lambda version: version[:12])
def test_edit_form_with_malformed_version_reports_conflict(browser_client, version):
    request = load_form_request(browser_client, "edit_crop").fill_fields(form_version=version)
    assert list(parse_conflicts(request.send_with(browser_client))) == ["Crop"]

from django.urls import reverse

from annotation.prolific.models import Recruitment
from annotation.prolific.services.recruitment import set_budget
from tests.support.html_forms import find_form_request
from tests.support.prolific import get_member


def test_budget_form_with_newer_budget_reports_conflict_and_keeps_input(owner_client, draft_study):
    stale_request = find_form_request(owner_client.get(reverse("prolific_budget", args=[draft_study.pk])), "Save")
    set_budget(draft_study, 700, get_member())
    response = stale_request.fill_fields(budget="20").send_with(owner_client)
    assert response.status_code == 409
    assert "£7.00" in response.text
    assert Recruitment.objects.get().budget == 700
    find_form_request(response, "Save").send_with(owner_client)
    assert Recruitment.objects.get().budget == 2000

"""Importing Prolific's demographic export, and counting its groups."""

import pytest
from django.core.exceptions import PermissionDenied

from annotation.models import Study
from annotation.prolific.services.demographics import import_demographics
from annotation.selectors.demographics import count_demographics
from faceaudit.exceptions import InputError
from tests.support.helpers import make_named_file
from tests.support.prolific import complete_submission, dump_database, get_member
from tests.support.raters import RaterClient, make_study


def test_import_demographics_without_file_downloads_export_and_counts_included_raters(prolific, live_study):
    *_, returned = [complete_submission(prolific, live_study, failed_checks) for failed_checks in (0, 0, 0, 2, 0)]
    prolific.set_status(returned["id"], "RETURNED")
    revision = Study.objects.get().revision
    assert import_demographics(live_study, user=get_member(), use_export=True) == 5
    assert count_demographics(live_study)[:3] == [
        {"trait": trait, "groups": [["Not known or withheld", 4]]} for trait in ("Age", "Sex", "Ethnicity")
    ]
    values = live_study.participants.filter(inclusion="included").values_list("demographics", flat=True)
    traits = [(value["age"], value["sex"], value["ethnicity"]) for value in values if "sex" in value]
    assert traits == [("25-34", "Female", "Black")] * 3
    # The country of birth is in the export, but is not stored.
    assert "ghana" not in dump_database()
    assert Study.objects.get().revision == revision + 1


def test_import_demographics_uses_an_export_only_when_allowed_and_repeats_it_freely(prolific, live_study, owner_client):
    complete_submission(prolific, live_study)
    prolific.export_demographics(
        {"filters": [{"filter_id": "sex", "selected_values": ["1"]}]}, live_study.prolific_study_id
    )
    url = f"/admin/study/{live_study.pk}/prolific/demographics/"
    assert "this study has had 1" in owner_client.post(url).text
    assert prolific.count_requests("demographic-export/") == 0
    assert owner_client.post(url, {"use_export": "on"}).status_code == 302
    assert owner_client.post(f"/api/studies/{live_study.pk}/demographics/").json()["raters"] == 1
    assert live_study.orders.filter(summary__contains="two exports").count() == 1


def test_import_demographics_without_file_or_user_is_denied(prolific, draft_study):
    with pytest.raises(PermissionDenied):
        import_demographics(draft_study)
    assert prolific.count_requests("demographic-export") == 0


def test_import_demographics_from_file_needs_no_token_and_pools_small_groups(image_set):
    study = make_study(image_set)
    sexes = ["Male", "Male", "Male", "Female", "Prefer not to say", "DATA_EXPIRED"]
    for index in range(6):
        RaterClient(f"p{index}").complete_session()
    content = "Sex,Participant id\n" + "".join(f"{sex},p{index}\n" for index, sex in enumerate(sexes))
    import_demographics(study, make_named_file(content))
    assert count_demographics(study) == [{"trait": "Sex", "groups": [["Male", 3], ["Not known or withheld", 3]]}]

    import_demographics(study, make_named_file("Participant id,Age\np0,24.0\np1,NA\np2,65\np3,25"))
    age_bands = [participant.demographics.get("age") for participant in study.participants.order_by("pk")[:4]]
    assert age_bands == ["18-24", None, "65 or over", "25-34"]

    for invalid_content, expected_message in [
        ("image,race\na,white", "not Prolific's demographic export"),
        ("Participant id,Age\np0,old", "row 2, column “Age”"),
        ("Participant id,Age\nstranger,30", "No participant ID"),
    ]:
        with pytest.raises(InputError, match=expected_message):
            import_demographics(study, make_named_file(invalid_content))

"""Comparing the raters of a study that has only a link and a code with Prolific's export."""

import re

import pytest
from django.core.management import CommandError
from django.urls import reverse

from annotation.models import Participant
from annotation.prolific.services.export_comparison import compare_with_export, exclude_raters, undo_exclusions
from annotation.prolific.services.sync import sync_study
from annotation.services.decisions import record_rater_decision
from annotation.services.slots import count_remaining_raters
from tests.support.helpers import make_named_file, run_command
from tests.support.prolific import (
    complete_submission,
    dump_database,
    get_member,
    get_participant,
)
from tests.support.raters import RaterClient, make_study

GENUINE, RETURNED, IMPOSTOR, UNFINISHED, LATE, ABSENT = (character * 24 for character in "abcdef")


@pytest.fixture
def link_study(image_set):
    """Four raters arrived in 2020, before the export's last event, and `LATE` has arrived since."""
    study = make_study(image_set)
    for identifier in (GENUINE, RETURNED, IMPOSTOR):
        RaterClient(identifier, SESSION_ID="1" * 24).complete_session()
    RaterClient(UNFINISHED, SESSION_ID="2" * 24).start_session()
    Participant.objects.update(created="2020-01-01T00:00Z")
    RaterClient(LATE, SESSION_ID="3" * 24).complete_session()
    return study


def make_export():
    rows = [("1" * 24, GENUINE, "APPROVED"), ("1" * 24, RETURNED, "RETURNED"), ("4" * 24, ABSENT, "AWAITING REVIEW")]
    lines = ["Submission id,Participant id,Status,Started at,Age"]
    lines += [f"{','.join(row)},2020-01-02T10:00:00.120000Z,34" for row in rows]
    return make_named_file("\ufeff" + "\r\n".join(lines), "export.csv")


def get_inclusions():
    return dict(Participant.objects.values_list("identifier", "inclusion"))


def test_comparison_page_lists_mismatches_and_its_exclusions_can_be_undone(link_study, owner_client):
    original_state = get_inclusions(), count_remaining_raters(link_study)
    response = owner_client.post(reverse("prolific_compare", args=[link_study.pk]), {"file": make_export()})
    comparison = response.context["result"]["comparison"]
    recommendations = {
        rater.participant.identifier: rater.is_exclusion_recommended for rater in comparison.unmatched_raters
    }
    assert recommendations == {RETURNED: True, IMPOSTOR: True, UNFINISHED: True, LATE: False}
    assert [row.participant_id for row in comparison.submissions_without_rater] == [ABSENT]
    assert ABSENT not in dump_database()

    url = reverse("prolific_exclusions", args=[link_study.pk])
    checked_ids = re.findall(r'name="raters" value="(\d+)" checked', response.text)
    assert "3 raters are excluded" in owner_client.post(url, {"raters": checked_ids}, follow=True).text
    assert sorted(get_inclusions().values()) == ["excluded"] * 3 + ["included"] * 2
    assert count_remaining_raters(link_study) == 4

    owner_client.post(url, {"action": "undo"})
    assert (get_inclusions(), count_remaining_raters(link_study)) == original_state


def test_comparison_api_undo_keeps_exclusions_made_for_other_reasons(link_study, owner_client):
    record_rater_decision(Participant.objects.get(identifier=IMPOSTOR), "excluded", "Random answers.", get_member())
    url = f"/api/studies/{link_study.pk}/"
    raters = owner_client.post(url + "prolific-comparison/", {"file": make_export()}).json()["unmatched_raters"]
    rater_ids = [rater["rater"] for rater in raters]
    assert owner_client.post(url + "prolific-exclusions/", {"raters": [*rater_ids, 99]}).status_code == 400
    for expected_count in (3, 0):
        assert owner_client.post(url + "prolific-exclusions/", {"raters": rater_ids}).json() == {
            "raters": expected_count
        }
    for expected_count in (3, 0):
        assert owner_client.post(url + "undo-prolific-exclusions/").json() == {"raters": expected_count}
    assert get_inclusions()[IMPOSTOR] == "excluded"


def test_compare_command_excludes_undoes_and_refuses_another_file(link_study, tmp_path):
    path = tmp_path / "export.csv"
    path.write_bytes(make_export().getvalue())
    output = run_command("prolific", "compare", "faces", "--export", path, "--exclude")
    assert f"Rater {IMPOSTOR}: Not in the export." in output
    assert "Excluded 3 raters" in output
    assert "Undid 3 exclusions" in run_command("prolific", "compare", "faces", "--undo")
    for content, expected_message in [
        ("image,race\na,b", "not Prolific's export"),
        (f"Participant id\n{ABSENT}", "another study"),
    ]:
        path.write_text(content)
        with pytest.raises(CommandError, match=expected_message):
            run_command("prolific", "compare", "faces", "--export", path, "--exclude")


@pytest.mark.sqlite
def test_sync_after_undone_exclusion_still_excludes_returned_rater(prolific, live_study):
    confirmed, returned = (complete_submission(prolific, live_study) for _ in range(2))
    export = make_named_file(f"Participant id,Started at\n{returned['participant']},2999-01-01T00:00Z", "export.csv")
    (rater,) = compare_with_export(live_study, export).unmatched_raters
    assert (rater.participant.identifier, rater.is_exclusion_recommended) == (confirmed["participant"], False)

    exclude_raters(live_study, [get_participant(returned).pk], None)
    undo_exclusions(live_study, None)
    prolific.set_status(returned["id"], "RETURNED")
    sync_study(live_study)
    assert get_participant(returned).inclusion == "excluded"

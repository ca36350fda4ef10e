"""Hiding raters' identifiers in free text."""

import pytest

from annotation.selectors.redaction import redact_identifiers
from annotation.services.decisions import record_image_decision, record_rater_decision
from faceaudit.projects.models import Role
from tests.support.raters import RaterClient, make_study

PROLIFIC_ID = "5f3c" * 6


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        (f"See {PROLIFIC_ID.upper()}@email.prolific.com", "See [ID hidden]@email.prolific.com"),
        ("Ann cannot, but ann_2 can", "[ID hidden] cannot, but [ID hidden]_2 can"),
        ("Ann Lee (c++) left", "[ID hidden] left"),
        ("workerA1B2C3D4E5F6G7s", "worker[ID hidden]s"),
        ("ab" * 32, "ab" * 32),
    ],
)
def test_redact_identifiers_replaces_known_names_and_platform_ids(text, expected_text):
    assert redact_identifiers(text, ["ann", "ann lee (c++)", "a1b2c3d4e5f6g7"]) == expected_text


def test_reasons_that_quote_ids_are_redacted_for_viewer_but_not_editor(owner_client, project, image_set):
    study = make_study(image_set)
    RaterClient("rater-one").complete_session()
    reason = f"Reported by rater-one and {PROLIFIC_ID}"
    record_rater_decision(study.participants.get(), "excluded", reason, None)
    record_image_decision(study, image_set.images.first(), remove=True, reason=reason, user=None)
    for role, expected_text in {Role.EDITOR: reason, Role.VIEWER: "Reported by [ID hidden] and [ID hidden]"}.items():
        project.memberships.update(role=role)
        assert owner_client.get(f"/admin/ratings/{study.pk}/review/").text.count(expected_text) == 3
        assert owner_client.get(f"/api/ratings/{study.pk}/decisions/").text.count(expected_text) == 2

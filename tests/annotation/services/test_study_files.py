import json
from dataclasses import asdict

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.forms.models import model_to_dict

from annotation.models import Study
from annotation.services.study_files import import_design, serialize_design
from faceaudit.exceptions import InputError
from tests.support.helpers import get_initial_form_data, run_command, write_seeded_images
from tests.support.studies import MOOD_QUESTION, add_rater, make_custom_study

# The fields in which a study may differ from its copy.
IDENTITY_FIELDS = ["id", "ratingsource_ptr", "slug", "state", "job", "revision", "completion_code", "set_changed"]


@pytest.fixture
def original(image_set):
    settings = {"language": "ja", "design": "between", "exposure_ms": 250, "early_stopping": True, "threshold": "1/2"}
    study = make_custom_study(
        image_set, [MOOD_QUESTION], name="顔", consent="同意します。\n", filter_question="Mood", **settings
    )
    add_rater(study, "a", {"mood": "sad"})
    return study


def test_copy_and_design_file_through_pages_and_api_create_equal_drafts(owner_client, original):
    content = owner_client.get(f"/admin/study/{original.pk}/design/").content
    assert b"CODE42" not in content
    set_id = original.image_set_id
    # As Notepad saves it.
    file = SimpleUploadedFile("design.json", content.decode().replace("\n", "\r\n").encode("utf-8-sig"))
    owner_client.post(f"/admin/set/{set_id}/study/design/", {"slug": "page-file", "file": file})
    owner_client.post(f"/admin/study/{original.pk}/copy/", {"slug": "page-copy", "image_set": set_id})
    owner_client.post(f"/api/studies/{original.pk}/copy/", {"slug": "api-copy"}, "application/json")
    design = owner_client.get(f"/api/studies/{original.pk}/design/").json()
    body = {"slug": "api-file", "image_set": set_id, "design": design}
    assert owner_client.post("/api/studies/from-design/", body, "application/json").status_code == 201
    for slug in ("page-file", "page-copy", "api-copy", "api-file"):
        copy = Study.objects.get(slug=slug)
        assert model_to_dict(copy, exclude=IDENTITY_FIELDS) == model_to_dict(original, exclude=IDENTITY_FIELDS)
        assert (copy.state, copy.completion_code, copy.participants.count()) == ("draft", "", 0)
    assert owner_client.post("/api/studies/from-design/", body, "application/json").status_code == 400


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"faceaudit_study_design": 2}, "newer version"),
        ({"completion_code": "X"}, "no field completion_code"),
        ({"exposure_ms": [1]}, "exposure_ms is invalid"),
        ({"questions": [{"key": "mood"}]}, "Question 1"),
        ({"filter_question": "race"}, "not one of the choice questions"),
        ({"texts": []}, "texts must be an object"),
    ],
)
def test_import_design_with_invalid_field_names_it(original, changes, expected_message):
    with pytest.raises(InputError, match=expected_message):
        import_design(serialize_design(original) | changes, image_set=original.image_set, slug="copy")
    assert Study.objects.count() == 1


def test_create_study_with_questions_or_template_through_page_and_api_stores_them(owner_client, image_set):
    url = f"/admin/set/{image_set.pk}/study/"
    fields = {"name": "Faces", "consent": "I agree.", "images_per_rater": 3}
    owner_client.post(url, get_initial_form_data(owner_client.get(url)) | fields | {"slug": "page", "template": "monk"})
    body = fields | {"slug": "api", "image_set": image_set.pk, "questions": [asdict(MOOD_QUESTION)]}
    owner_client.post("/api/studies/", body | {"filter_question": "mood", "early_stopping": True}, "application/json")
    assert [(study.questions[0]["key"], study.filter_key) for study in Study.objects.order_by("pk")] == [
        ("monk_skin_tone", None),
        ("mood", "mood"),
    ]


def test_create_study_command_with_questions_then_design_file_applies_them(project, tmp_path):
    images = write_seeded_images(tmp_path / "faces", ["a.png", "b.png"])
    for name, content in {"consent.txt": "Acepto.", "questions.json": json.dumps([asdict(MOOD_QUESTION)])}.items():
        (tmp_path / name).write_text(content)
    output = run_command(
        *("create_study", "first", "--images", images, "--consent", tmp_path / "consent.txt", "--images-per-rater", 2),
        *(
            "--questions",
            tmp_path / "questions.json",
            "--language",
            "pt-BR",
            "--filter-question",
            "mood",
            "--early-stopping",
        ),
    )
    assert "needs 4 to 6 raters" in output
    (tmp_path / "design.json").write_text(json.dumps(serialize_design(Study.objects.get())))
    run_command(
        "create_study", "second", "--images", images, "--design-file", tmp_path / "design.json", "--language", "de"
    )
    assert [(study.language, study.filter_key, study.consent) for study in Study.objects.order_by("pk")] == [
        ("pt-br", "mood", "Acepto."),
        ("de", "mood", "Acepto."),
    ]

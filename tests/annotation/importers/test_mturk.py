import json

import pandas as pd
import pytest

from tests.support.labels import list_answers, read_ratings_text, run_labels_command

pytestmark = pytest.mark.django_db
# (status, race, skin tone)
ASSIGNMENTS = [("Approved", "Black", 5), ("Submitted", "Black", 6), ("Rejected", "White", 1)]


def build_answer_cells(answer_format, race, skin_tone):
    checkboxes = {"Black": race == "Black", "White": race == "White"}
    if answer_format == "json":
        return {"Answer.taskAnswers": json.dumps([{"race": checkboxes, "skin_tone": skin_tone}])}
    race_cells = {"Answer.race": race}
    if answer_format == "checkboxes":
        race_cells = {f"Answer.race.{option}": str(is_checked).lower() for option, is_checked in checkboxes.items()}
    return race_cells | {"Answer.skin_tone": skin_tone}


@pytest.mark.parametrize("answer_format", ["plain", "checkboxes", "json"])
def test_import_with_any_answer_format_drops_rejected_assignments(tmp_path, answer_format):
    rows = [
        {"HITId": "H", "AssignmentId": f"A{index}", "WorkerId": f"W{index}", "AssignmentStatus": status}
        | {"Input.note": "x", "Input.image_url": "https://example.org/a.jpg"}
        | build_answer_cells(answer_format, race, skin_tone)
        for index, (status, race, skin_tone) in enumerate(ASSIGNMENTS)
    ]
    # Batch results have two more headers than cells.
    text = pd.DataFrame(rows).to_csv(index=False).replace("\n", ",Approve,Reject\n", 1)
    labels, output = run_labels_command(tmp_path, text, "--min-answers", 2)
    assert labels.loc["a.jpg", ["race", "answers", "skin_tone"]].tolist() == ["black", 2, 5.5]
    assert "1 rejected assignment" in output


def test_import_with_image_url_strips_directory_only_with_face_mapping(tmp_path):
    text = "AssignmentId,Input.url,Answer.race\n" + "".join(
        f"{n},https://example.org/bucket/a/1.jpg,Black\n" for n in "123"
    )
    faces_path = tmp_path / "faces.csv"
    faces_path.write_text("face,image\nbucket/*,*\n")
    assert list(run_labels_command(tmp_path, text).labels.index) == ["bucket/a/1.jpg"]
    assert list(run_labels_command(tmp_path, text, "--faces", faces_path).labels.index) == ["a/1.jpg"]


def test_import_with_lone_surrogate_or_nul_in_json_cell_keeps_answers(tmp_path):
    cell = json.dumps([{"race": "Black", "gender": "Woman\0", "comment": "calm\ud83d"}])
    rows = [{"AssignmentId": "A", "Input.image_url": "a.jpg", "Answer.taskAnswers": cell}]
    labels, _ = run_labels_command(tmp_path, pd.DataFrame(rows).to_csv(index=False), "--min-answers", 1)
    assert labels.loc["a.jpg", ["race", "gender"]].tolist() == ["black", "woman"]


def test_import_with_answers_split_between_plain_and_label_columns_merges_them():
    text = "AssignmentId,Input.url_0,Input.url_1,Answer.race_0,Answer.race_0.label,Answer.race_1.label,"
    text += "Answer.box.inputImageProperties.height\n1,a.jpg,b.jpg,White,,Black,9\n2,a.jpg,b.jpg,,Asian,Black,9\n"
    answers = [(image, value) for image, _, _, value in list_answers(read_ratings_text(text))]
    assert answers == [("a.jpg", "white"), ("a.jpg", "asian"), ("b.jpg", "black"), ("b.jpg", "black")]

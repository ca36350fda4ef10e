import json
from dataclasses import asdict

import pytest

from annotation.question_format import read_questions_file
from annotation.question_templates import QUESTION_TEMPLATES
from annotation.services.questions import prepare_questions
from faceaudit.exceptions import InputError

QUESTION = {"key": "age", "kind": "text", "prompt": "Âge ?"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_read_questions_file_with_template_questions_returns_them(tmp_path, encoding):
    questions = [question for template in QUESTION_TEMPLATES.values() for question in template.questions]
    content = json.dumps([*map(asdict, questions), QUESTION], ensure_ascii=False)
    (tmp_path / "questions.json").write_text(content, encoding)
    *template_questions, own_question = prepare_questions(read_questions_file(tmp_path / "questions.json"))
    assert (template_questions, own_question.prompt) == (questions, "Âge ?")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[{},]", "not valid JSON.*line 1"),
        ("[" * 100_000, "not valid JSON"),
        (json.dumps(QUESTION), "must be a JSON list"),
        (json.dumps([QUESTION, 1]), "Question 2 must be a JSON object"),
        (json.dumps([QUESTION | {"colors": []}]), "Question 1, colors: Not one of the fields"),
        (json.dumps([QUESTION | {"options": [["a", "A"], "b"]}]), "Question 1, options: item 2: Expected a list"),
    ],
    ids=range(6),
)
def test_read_questions_file_with_malformed_content_names_cause(tmp_path, content, message):
    (tmp_path / "questions.json").write_text(content)
    with pytest.raises(InputError, match=message):
        read_questions_file(tmp_path / "questions.json")

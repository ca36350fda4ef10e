"""The studies of the rater's browser tests. One process creates them all, which is faster than a command for each."""

from dataclasses import asdict

from annotation.models import Study
from annotation.question_templates import FIRST_IMPRESSION_QUESTIONS, MONK_QUESTION
from annotation.questions import PAPER_QUESTIONS, RACE_QUESTION, Question
from annotation.services.questions import prepare_questions
from annotation.services.studies import create_study

ENDS = {"low_label": "Low", "high_label": "High"}
EVERY_TYPE = [
    Question("ID", "scale", "Ten points", low=1, high=10, **ENDS),
    Question("constructor", "scale", "Signed", low=-3, high=3, **ENDS),
    Question("hidden", "scale", "Slider", low=0, high=100, slider=True, **ENDS),
    MONK_QUESTION,
    Question("eyes", "choice", "Eyes", options=[["blue", "Blue"], ["brown", "Brown"]], colours=["#3060a0", "#604020"]),
    RACE_QUESTION,
    Question("wide", "scale", "Wide", low=-10, high=10, **ENDS),
    Question("remark", "text", "Remark", required=False),
]
TWO_SCALES = [Question(key, "scale", f"How {key}?", **ENDS) for key in ("warm", "calm")]


def create_studies():
    """Add studies of the image set of the only existing study."""
    image_set = Study.objects.get().image_set

    def add_study(slug, questions=PAPER_QUESTIONS, **fields):
        defaults = {"consent": "Do you agree?", "state": "open", "raters_per_image": 100, "images_per_rater": 2}
        question_data = [asdict(question) for question in prepare_questions(questions)]
        create_study(Study(slug=slug, image_set=image_set, questions=question_data, **defaults | fields), inline=True)

    add_study("everything", images_per_rater=1, attention_checks=1, completion_code="DONE", ask_about_raters=True)
    add_study("tiny", raters_per_image=1, images_per_rater=12)
    add_study("closed", state="closed", raters_per_image=1, images_per_rater=1)
    add_study("types", EVERY_TYPE)
    add_study("draft", state="draft")
    add_study("blocked", TWO_SCALES, design="blocked")
    add_study("between", TWO_SCALES, design="between")
    add_study("timed", TWO_SCALES, exposure_ms=300)
    add_study(
        "japanese",
        [*PAPER_QUESTIONS, MONK_QUESTION, *FIRST_IMPRESSION_QUESTIONS],
        language="ja",
        name="顔の調査",
        consent="参加に同意しますか？",
        images_per_rater=1,
        attention_checks=1,
        ask_about_raters=True,
    )

"""The question sets from which a study can start."""

from typing import NamedTuple

from annotation.questions import PAPER_QUESTIONS, Question

# The Monk Skin Tone Scale, by Ellis Monk with Google (https://skintone.google), under CC BY 4.0.
MONK_COLOURS = [
    "#f6ede4",
    "#f3e7db",
    "#f7ead0",
    "#eadaba",
    "#d7bd96",
    "#a07e56",
    "#825c43",
    "#604134",
    "#3a312a",
    "#292420",
]
MONK_QUESTION = Question(
    "monk_skin_tone",
    "scale",
    "Which colour is closest to this person's skin?",
    "Monk Skin Tone Scale, by Ellis Monk with Google (CC BY 4.0).",
    low=1,
    high=10,
    low_label="Lightest",
    high_label="Darkest",
    colours=MONK_COLOURS,
)
FIRST_IMPRESSION_QUESTIONS = [
    Question(
        trait,
        "scale",
        f"How {trait} does this person look?",
        low=0,
        high=100,
        low_label="Not at all",
        high_label="Very",
        slider=True,
    )
    for trait in ("trustworthy", "dominant", "attractive", "competent")
]


class QuestionTemplate(NamedTuple):
    title: str
    questions: list[Question]


QUESTION_TEMPLATES = {
    "paper": QuestionTemplate("The paper's questions", PAPER_QUESTIONS),
    "monk": QuestionTemplate("Skin tone on the Monk scale", [MONK_QUESTION]),
    "first_impressions": QuestionTemplate("First impressions", FIRST_IMPRESSION_QUESTIONS),
}

"""The `Question` type, the question set of Grissom et al. (2024), and the validation of answers."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, get_args

QuestionKind = Literal["choice", "scale", "text"]
QUESTION_KINDS = get_args(QuestionKind)

MAX_QUESTIONS = 40
MAX_OPTIONS = 30
# Of a scale with a button for each point. A longer one is a slider.
MAX_SCALE_BUTTONS = 21
# The largest absolute value of a scale's endpoint.
MAX_SCALE_MAGNITUDE = 1000
# In characters: of a question's text fields, of an option's code or label, and of a rater's text answer.
MAX_FIELD_LENGTHS = {"key": 40, "prompt": 300, "help": 500, "low_label": 60, "high_label": 60}
MAX_OPTION_LENGTH = 300
MAX_TEXT_LENGTH = 500
# The fields of a question that raters read, apart from the labels of its options.
TEXT_FIELDS = "prompt", "help", "low_label", "high_label"

# Keys that appear alongside the question keys in `Trial.answers` and in exports.
ATTENTION_KEY = "attention"
SKIP_KEY = "skip"
# Columns of the labels and the audit table that a question with the same key would overwrite.
RESERVED_KEYS = {"image", "rater", "status", "votes", "answers", "plurality", "score", "simulated", "duplicate_of"}
# The only option code that can open a text box.
WRITE_IN_CODE = "not_listed"


@dataclass(frozen=True)
class Question:
    """The field names are keys in `RatingSource.questions`, the API and the rater's JSON."""

    key: str
    kind: QuestionKind
    prompt: str
    help: str = ""
    required: bool = True
    # A choice's options as [code, label] pairs. A list, because PostgreSQL's jsonb does not preserve key order.
    options: list[list[str]] = field(default_factory=list)
    # The code of the option that opens a text box, or empty.
    write_in: str = ""
    # A scale's inclusive range, and the labels of its ends.
    low: int = 1
    high: int = 7
    low_label: str = ""
    high_label: str = ""
    # Whether a scale is displayed as a slider, which starts with no value.
    slider: bool = False
    # A swatch for each of `values`, as #rrggbb, or empty.
    colours: list[str] = field(default_factory=list)

    @property
    def values(self) -> list[Any]:
        """The valid answers: a scale's points or a choice's codes. Empty for a text question."""
        return list(range(self.low, self.high + 1)) if self.kind == "scale" else [code for code, _ in self.options]

    @property
    def text_key(self) -> str:
        """The key under which the write-in text is stored."""
        return f"{self.key}_text"

    def list_texts(self) -> list[str]:
        """Return the non-empty texts that a rater reads."""
        texts = [*(getattr(self, name) for name in TEXT_FIELDS), *(label for _, label in self.options)]
        return [text for text in texts if text]

    def replace_texts(self, replacements: dict[str, str]) -> Question:
        """Return a copy in which each text that is a key of `replacements` has the corresponding value."""
        texts = {name: getattr(self, name) for name in TEXT_FIELDS}
        changes: dict[str, Any] = {name: replacements.get(text, text) for name, text in texts.items()}
        changes["options"] = [[code, replacements.get(label, label)] for code, label in self.options]
        return replace(self, **changes)

    def serialize_for_rater(self) -> dict[str, Any]:
        """A slider has no `options`: its answer is any integer from `low` to `high`."""
        labels = dict(self.options)
        values = [] if self.slider else self.values
        options = [{"value": value, "label": labels.get(value, str(value))} for value in values]
        return asdict(self) | {"options": options, "text_key": self.text_key}


def build_scale(
    key: str, prompt: str, low_label: str = "Not at all", high_label: str = "Very", help_text: str = ""
) -> Question:
    return Question(key, "scale", prompt, help_text, low_label=low_label, high_label=high_label)


def _build_centricity_scale(key: str, adjective: str, descent: str) -> Question:
    return build_scale(
        key,
        f"How {adjective} does this face look?",
        help_text=f"How much its features look like those people associate with {descent} descent.",
    )


RACE_QUESTION = Question(
    "race",
    "choice",
    "What race does this person appear to be?",
    options=[
        ["white", "White"],
        ["black", "Black or African American"],
        ["asian", "Asian"],
        ["pacific_islander", "Native Hawaiian or Other Pacific Islander"],
        ["american_indian", "American Indian or Alaska Native"],
        [WRITE_IN_CODE, "Not listed"],
    ],
    write_in=WRITE_IN_CODE,
)
PAPER_QUESTIONS = [
    RACE_QUESTION,
    build_scale("skin_tone", "How light or dark is their skin?", "Very light", "Very dark"),
    build_scale("hair_length", "How long is their hair?", "Very short", "Very long"),
    Question(
        "hair_category",
        "choice",
        "Would you call their hair short or long?",
        options=[["short", "Short"], ["long", "Long"]],
    ),
    _build_centricity_scale("afrocentricity", "Afrocentric", "African"),
    _build_centricity_scale("asiocentricity", "Asiocentric", "Asian"),
    _build_centricity_scale("eurocentricity", "Eurocentric", "European"),
    build_scale("masculinity", "How masculine does this face look?"),
    build_scale("femininity", "How feminine does this face look?"),
    Question(
        "gender",
        "choice",
        "What gender does this person appear to be?",
        required=False,
        options=[["man", "Man"], ["woman", "Woman"], ["other", "Another gender, or cannot tell"]],
    ),
]
PAPER_QUESTIONS_BY_KEY = {question.key: question for question in PAPER_QUESTIONS}
SCALE_KEYS = [question.key for question in PAPER_QUESTIONS if question.kind == "scale"]
GROUP_KEYS = ["race", "gender", "hair_category"]
# {minimum age: band}. Raters are adults, so the first band has no lower bound.
AGE_BANDS = {0: "18-24", 25: "25-34", 35: "35-44", 45: "45-54", 55: "55-64", 65: "65 or over"}
DEMOGRAPHIC_QUESTIONS = [
    Question(
        "age",
        "choice",
        "How old are you?",
        required=False,
        options=[[band, band] for band in AGE_BANDS.values()],
    ),
    Question(
        "gender",
        "choice",
        "What is your gender?",
        required=False,
        options=[["man", "Man"], ["woman", "Woman"], ["other", "Another gender"]],
    ),
    replace(RACE_QUESTION, prompt="Which best describes your own race?", required=False),
]
ATTENTION_PROMPT = "To show that you are reading the questions, please choose {number}."


def build_attention_question(expected: int, prompt: str = ATTENTION_PROMPT) -> Question:
    """Return an instructed-response item, the only kind of attention check that Prolific allows on such a scale."""
    return Question(ATTENTION_KEY, "scale", prompt.replace("{number}", str(expected)))


def paper_questions() -> list[dict[str, Any]]:
    """The default of `RatingSource.questions`. Migration 0001 imports it by this name."""
    return [asdict(question) for question in PAPER_QUESTIONS]


def validate_answers(questions: list[Question], submitted: Any) -> dict[str, Any]:
    """Return the JSON value `submitted` as answers to be stored. Raises `ValueError` that names the invalid key."""
    if not isinstance(submitted, dict):
        raise ValueError("answers must be an object of question keys and values.")
    remaining = {key: value for key, value in submitted.items() if value is not None and value != ""}
    answers = {}
    for question in questions:
        value = remaining.pop(question.key, None)
        write_in_text = remaining.pop(question.text_key, None) if question.write_in else None
        if value is None:
            if question.required:
                raise ValueError(f"{question.key} needs an answer.")
        elif question.kind == "text":
            answers[question.key] = _validate_text(question.key, value)
        else:
            answers[question.key] = _validate_option(question, value)
            if write_in_text is not None and value == question.write_in:
                answers[question.text_key] = _validate_text(question.text_key, write_in_text)
    if remaining:
        raise ValueError(f"{next(iter(remaining))[:50]!r} is not the key of a question.")
    return answers


def _validate_option(question: Question, value: Any) -> Any:
    # Compared as strings, because a browser submits the points of a scale as strings.
    for option in question.values:
        if str(option) == str(value):
            return option
    if question.kind == "scale":
        raise ValueError(f"{question.key} must be an integer from {question.low} to {question.high}.")
    raise ValueError(f"{question.key} must be one of {question.values}.")


def _validate_text(key: str, text: Any) -> str:
    if not isinstance(text, str) or len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"{key} must be text of at most {MAX_TEXT_LENGTH} characters.")
    return sanitize_answer_text(text)


def sanitize_answer_text(text: str) -> str:
    """Remove NUL characters and replace lone surrogates, which PostgreSQL rejects, and keep the rest of `text`."""
    return text.replace("\0", "").encode(errors="replace").decode()

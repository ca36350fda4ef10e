"""The question editor's formset. It converts between form fields and `Question`; `set_questions` validates."""

from dataclasses import asdict
from typing import Any

from django import forms

from annotation.questions import MAX_FIELD_LENGTHS, MAX_OPTIONS, MAX_QUESTIONS, QUESTION_KINDS, WRITE_IN_CODE, Question

LEADING_FIELDS = ["prompt", "help", "key", "kind", "ORDER", "required"]
SCALE_FIELDS = ["low", "low_label", "high", "high_label", "slider", "colours"]
OPTION_COLUMNS = "label", "code", "colour"
BLANK_OPTION_ROW_COUNT = 2


def get_option_field_name(index: int, column: str) -> str:
    return f"option_{index}_{column}"


class QuestionForm(forms.Form):
    """Has a field for each of `OPTION_COLUMNS` of each option. The page's script adds rows, up to `MAX_OPTIONS`."""

    prompt = forms.CharField(label="Prompt")
    help = forms.CharField(label="Help text", required=False)
    key = forms.CharField(help_text="The question's column name in exports.")
    kind = forms.ChoiceField(choices={kind: kind.capitalize() for kind in QUESTION_KINDS}, initial="choice")
    required = forms.BooleanField(required=False)
    low = forms.IntegerField(label="Minimum", initial=Question.low, required=False)
    low_label = forms.CharField(label="Label of the minimum", required=False)
    high = forms.IntegerField(label="Maximum", initial=Question.high, required=False)
    high_label = forms.CharField(label="Label of the maximum", required=False)
    slider = forms.BooleanField(label="Show as a slider", required=False)
    colours = forms.CharField(
        label="Swatches", required=False, help_text="Optional: a colour such as #a07e56 for each point, in order."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field_name, max_length in MAX_FIELD_LENGTHS.items():
            self.fields[field_name].widget.attrs["maxlength"] = max_length
        self.option_row_count = self._count_option_rows()
        for index in range(self.option_row_count):
            for column in OPTION_COLUMNS:
                widget = forms.TextInput({"aria-label": f"{column.capitalize()} of option {index + 1}"})
                self.fields[get_option_field_name(index, column)] = forms.CharField(required=False, widget=widget)

    def _count_option_rows(self) -> int:
        stored_count = len(self.initial.get("options", []))
        submitted_counts = [
            index + 1
            for index in range(MAX_OPTIONS)
            if self.add_prefix(get_option_field_name(index, "label")) in self.data
        ]
        return max(stored_count, min(stored_count + BLANK_OPTION_ROW_COUNT, MAX_OPTIONS), *submitted_counts)

    def build_question(self) -> Question:
        """Return the cleaned data as a question that is not yet normalised or validated."""
        values = {name: self.cleaned_data[name] for name in self.base_fields if self.cleaned_data[name] is not None}
        rows = [[self.cleaned_data[field.name] for field in row] for row in self.get_option_rows()]
        options = [(label, code, colour) for label, code, colour in rows if label or code]
        values["options"] = [[code, label] for label, code, _ in options]
        if values["kind"] == "choice":
            values["colours"] = [colour for _, _, colour in options if colour]
        else:
            values["colours"] = values["colours"].replace(",", " ").split()
        return Question(**values, write_in=WRITE_IN_CODE)

    def get_leading_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in LEADING_FIELDS]

    def get_scale_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in SCALE_FIELDS]

    def get_option_rows(self) -> list[list[forms.BoundField]]:
        return [
            [self[get_option_field_name(index, column)] for column in OPTION_COLUMNS]
            for index in range(self.option_row_count)
        ]


class BaseQuestionFormSet(forms.BaseFormSet):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # A question that was added since the page was rendered must not become the initial data of the blank form.
        if self.is_bound and self.initial:
            self.initial = self.initial[: self.initial_form_count()]

    def add_fields(self, form: Any, index: int | None) -> None:
        super().add_fields(form, index)
        form.fields["ORDER"].label = "Position"


# `max_num` only suppresses the blank form at the limit.
QuestionFormSet = forms.formset_factory(
    QuestionForm, BaseQuestionFormSet, can_order=True, can_delete=True, can_delete_extra=False, max_num=MAX_QUESTIONS
)


def build_initial_data(question: Question) -> dict[str, Any]:
    """Return the `initial` data of a `QuestionForm` for `question`."""
    data: dict[str, Any] = asdict(question)
    data |= {"colours": " ".join(question.colours) if question.kind == "scale" else ""}
    if question.kind == "scale" and question.colours:
        # The hidden option rows have the points, so that changing the kind to choice keeps the swatches.
        data["options"] = [(str(value), str(value)) for value in question.values]
    for index, (code, label) in enumerate(data["options"]):
        values = label, code, question.colours[index] if question.colours else ""
        data |= {get_option_field_name(index, name): value for name, value in zip(OPTION_COLUMNS, values, strict=True)}
    return data


def describe_questions(questions: list[Question]) -> dict[str, str]:
    """Return, by label, text that changes with any edit to `questions`."""
    descriptions = {f"Question {question.key}": _describe_question(question) for question in questions}
    return descriptions | {"Order": ", ".join(question.key for question in questions)}


def _describe_question(question: Question) -> str:
    lines = [f"{question.prompt} ({question.kind}, {'required' if question.required else 'optional'})", question.help]
    if question.kind == "scale":
        lines.append(f"{question.low} = {question.low_label}; {question.high} = {question.high_label}")
    lines.append("; ".join(f"{code} = {label}" for code, label in question.options))
    lines += ["A slider" if question.slider else "", " ".join(question.colours)]
    return "\n".join(filter(None, lines))

"""The fields of the ratings import page, besides the mapping editor's controls."""

from collections.abc import Mapping
from typing import Any

from django import forms

from annotation.aliases import get_question_key
from annotation.importers.base import QUESTION_CHOICES
from annotation.importers.editor_roles import SERIES_LABELS
from annotation.importers.options import ROLES
from annotation.questions import MAX_FIELD_LENGTHS, RESERVED_KEYS, SCALE_KEYS
from faceaudit.tables.editor.forms import FileImportForm

SCALE_LABELS = {key: label for key, label in QUESTION_CHOICES if key in SCALE_KEYS}
DEFAULT_QUESTION_NAME = "rating"
CUT_PARTS = {
    "Name": "gender",
    "Scale": "masculinity",
    "Group below the point": "woman",
    "Cut point": "50",
    "Group from the point": "man",
}
HIGHEST_PARTS = {"Name": "race", "Scales": "asian, black, white", "Lowest mean (optional)": "50"}


class RulePartsWidget(forms.MultiWidget):
    template_name = "annotation/widgets/rule_parts.html"

    def decompress(self, value: Any) -> list[None]:
        return [None] * len(self.widgets)


class RuleField(forms.MultiValueField):
    """A labelled input for each part of a group rule. It cleans to `rule_format` filled with them, or to ""."""

    def __init__(self, examples: Mapping[str, str], rule_format: str, **kwargs: Any) -> None:
        inputs = [forms.TextInput({"title": name, "placeholder": example}) for name, example in examples.items()]
        fields = [forms.CharField(max_length=1000, required="optional" not in name) for name in examples]
        super().__init__(
            fields,
            widget=RulePartsWidget(inputs),
            required=False,
            require_all_fields=False,
            error_messages={"incomplete": "Fill in every part of the rule, or none."},
            **kwargs,
        )
        self.rule_format = rule_format

    def compress(self, data_list: list[str]) -> str:
        return self.rule_format.format(*data_list).removesuffix(":") if data_list else ""


class RatingsImportForm(FileImportForm):
    faces = forms.FileField(
        label="Face-to-image mapping",
        widget=forms.FileInput,
        required=False,
        help_text="The same as --faces: a table with the columns face (a loop number, or the name in the survey) "
        "and image. Not needed if the survey has the images' file names.",
    )
    other_columns_role = forms.ChoiceField(
        label="Read all other columns as",
        choices=[("", "Automatic"), *SERIES_LABELS.items()],
        required=False,
        help_text="For a file in which each of those columns is one face, one rater or one option.",
    )
    question_name = forms.CharField(
        label="Name of your own question",
        max_length=MAX_FIELD_LENGTHS["key"],
        required=False,
        widget=forms.TextInput({"placeholder": DEFAULT_QUESTION_NAME}),
    )
    threshold = forms.CharField(
        label="Agreement needed",
        max_length=20,
        initial="2/3",
        required=False,
        help_text="The share of an image's answers to the filter's question that must agree.",
    )
    min_answers = forms.IntegerField(label="Answers needed", initial=3, min_value=1, max_value=1000, required=False)
    filter_question = forms.CharField(
        label="The filter's question",
        max_length=MAX_FIELD_LENGTHS["key"],
        required=False,
        help_text="A choice question, or “none” to only count answers. If empty, race where it is asked.",
    )
    sliders = forms.MultipleChoiceField(
        label="Sliders from 0 to 100, kept as they are",
        choices=list(SCALE_LABELS.items()),
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="The same as --slider. A question of your own always keeps its numbers.",
    )
    highest = RuleField(HIGHEST_PARTS, "{}={}:{}", label="Groups from the scale with the highest mean")
    cut = RuleField(CUT_PARTS, "{}={}:{},{},{}", label="Groups from a cut point on a scale's mean")
    second_cut = RuleField(
        dict.fromkeys(CUT_PARTS, ""), "{}={}:{},{},{}", label="Groups from a cut point on another scale"
    )

    def clean_question_name(self) -> str:
        key = get_question_key(self.cleaned_data["question_name"]) or DEFAULT_QUESTION_NAME
        if key in (*ROLES, *RESERVED_KEYS):
            raise forms.ValidationError(f"“{key}” cannot name a question. Choose another name.")
        return key

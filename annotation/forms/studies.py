"""The form for a study's settings."""

from typing import Any

from django import forms

from annotation.agreement.rule import NO_FILTER_QUESTION
from annotation.models import Study
from annotation.question_templates import QUESTION_TEMPLATES
from annotation.questions import Question
from annotation.recruitment import get_locked_fields
from annotation.services.studies import DESIGN_FIELDS
from annotation.services.study_files import set_initial_questions

MULTILINE_FIELDS = "consent", "instructions", "debrief"


def list_filter_choices(
    questions: list[Question], default_label: str = "Race, if it is asked"
) -> list[tuple[str, str]]:
    keys = dict.fromkeys(question.key for question in questions if question.kind == "choice")
    return [
        ("", default_label),
        *((key, key) for key in keys),
        (NO_FILTER_QUESTION, "None: keep every image that has enough answers"),
    ]


class StudyForm(forms.ModelForm):
    class Meta:
        model = Study
        fields = [
            "name",
            "slug",
            "language",
            "consent",
            "design",
            "exposure_ms",
            "raters_per_image",
            "images_per_rater",
            "attention_checks",
            "repeated_faces",
            "balance_by",
            "ask_about_raters",
            "completion_code",
            "no_consent_code",
            "failed_checks_code",
            "prolific_study_id",
            "signed_links",
            "instructions",
            "debrief",
            "filter_question",
            "threshold",
            "min_answers",
            "early_stopping",
        ]
        labels = {"name": "Title"}
        help_texts = {"name": "Raters see it."}
        widgets = {name: forms.Textarea({"rows": 5}) for name in MULTILINE_FIELDS}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        study = self.instance
        table = study.image_set.newest_table
        columns = {*(table.columns if table else []), study.balance_by} - {""}
        choices = [("", "Directory"), *((column, column) for column in sorted(columns))]
        self.fields["balance_by"].widget = forms.Select(choices=choices)
        self.fields["filter_question"].widget = forms.Select(choices=list_filter_choices(study.question_list))
        self.fields["filter_question"].help_text = "An image is kept if enough raters agree on this question."
        if study.pk and study.trials.exists():
            for field_name in DESIGN_FIELDS:
                self._disable_field(field_name, "Fixed, now that raters have started.")
        for field_name, platform_name in get_locked_fields(study).items():
            self._disable_field(field_name, f"Fixed, now that the study is on {platform_name}.")

    def clean(self) -> dict[str, Any]:
        """Keep stored text that differs only by the browser's line endings, which would make a new consent version."""
        super().clean()
        for name in MULTILINE_FIELDS:
            stored_text = self.initial[name]
            if name in self.cleaned_data and self.cleaned_data[name].splitlines() == stored_text.strip().splitlines():
                self.cleaned_data[name] = stored_text
        return self.cleaned_data

    def get_changed_fields(self) -> list[str]:
        return [name for name in self.changed_data if self.cleaned_data[name] != self.initial[name]]

    def _disable_field(self, field_name: str, reason: str) -> None:
        self.fields[field_name].disabled = True
        self.fields[field_name].help_text = reason


class StudyCreateForm(StudyForm):
    template = forms.ChoiceField(
        label="Questions",
        choices={key: template.title for key, template in QUESTION_TEMPLATES.items()},
        required=False,
        help_text="To start from. You can change them until the first rater starts.",
    )
    field_order = ["name", "slug", "template"]

    def clean(self) -> dict[str, Any]:
        if template_key := self.cleaned_data.get("template"):
            set_initial_questions(self.instance, QUESTION_TEMPLATES[template_key].questions)
        return super().clean()

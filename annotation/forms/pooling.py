"""The forms that pool and compare the rating sources of an image set."""

from typing import Any

from django import forms
from django.utils.formats import date_format

from annotation.forms.studies import list_filter_choices
from annotation.models import RatingSource
from annotation.selectors.comparison import BY_SOURCE
from annotation.selectors.pooling import get_combinable_sources
from annotation.selectors.rater_groups import list_traits
from annotation.services.pooling import MAX_NAME_LENGTH
from faceaudit.images.models import ImageSet


class SourceListField(forms.ModelMultipleChoiceField):
    widget = forms.CheckboxSelectMultiple

    def label_from_instance(self, obj: RatingSource) -> str:
        return f"{obj}, {date_format(obj.created, 'j M Y, H:i')} UTC"


class SourceSelectionForm(forms.Form):
    sources = SourceListField(RatingSource.objects.none(), label="Studies and imports")
    same_raters = forms.NullBooleanField(
        label="The same name in two files is",
        widget=forms.Select(choices=[("", "Ask if it occurs"), (True, "One person"), (False, "Two people")]),
        required=False,
        help_text="For names such as R1. Prolific and MTurk IDs are always matched.",
    )

    def __init__(self, *args: Any, image_set: ImageSet, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.available_sources = get_combinable_sources(image_set)
        sources_field: Any = self.fields["sources"]
        sources_field.queryset = self.available_sources


class ComparisonForm(SourceSelectionForm):
    by = forms.CharField(label="Group the raters by", required=False)
    field_order = ["sources", "by"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choices = {BY_SOURCE: "Study or import"} | list_traits(self.available_sources)
        self.fields["by"].widget = forms.Select(choices=list(choices.items()))

    def clean_by(self) -> str:
        return self.cleaned_data["by"] or BY_SOURCE


class PoolForm(SourceSelectionForm):
    name = forms.CharField(max_length=MAX_NAME_LENGTH, required=False, help_text="Default: their names, joined.")
    filter_question = forms.CharField(required=False)
    threshold = forms.CharField(label="Agreement needed", max_length=20, required=False)
    min_answers = forms.IntegerField(label="Answers needed", min_value=1, max_value=1000, required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        questions = [question for source in self.available_sources for question in source.question_list]
        self.fields["filter_question"].widget = forms.Select(choices=list_filter_choices(questions, "As in the newest"))
        for field_name in ("threshold", "min_answers"):
            self.fields[field_name].help_text = "Default: as in the newest of the chosen ratings."

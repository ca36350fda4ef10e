"""The forms that create a study from another study's design."""

from typing import Any

from django import forms

from annotation.models import Study
from faceaudit.images.models import ImageSet


class DerivedStudyForm(forms.Form):
    slug = forms.SlugField(label="Short name", max_length=50, help_text="Part of the link that raters see.")
    name = forms.CharField(label="Title", max_length=255, required=False, help_text="Default: that of the original.")
    images_per_rater = forms.IntegerField(
        min_value=1, max_value=1000, required=False, help_text="Default: as in the original."
    )


class StudyCopyForm(DerivedStudyForm):
    image_set = forms.ModelChoiceField(ImageSet.objects.none(), empty_label=None)

    def __init__(self, *args: Any, study: Study, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial = {"name": study.name, "images_per_rater": study.images_per_rater, "image_set": study.image_set}
        image_set_field: Any = self.fields["image_set"]
        image_set_field.queryset = study.image_set.project.image_sets.filter(staging_for=None, complete=True)


class DesignImportForm(DerivedStudyForm):
    file = forms.FileField(
        widget=forms.FileInput({"accept": ".json"}), help_text="From “Download the design” on a study's page."
    )
    field_order = ["file"]
